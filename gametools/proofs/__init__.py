"""The only source of bounds: given a game, a witness and multipliers, a bound or a refusal. No search, no solver."""
