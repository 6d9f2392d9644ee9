"""How the server combines messages."""

AGGREGATORS = ("mean", "median", "trimmed-mean")
