"""The largest games that are accepted."""

MAX_ROUNDS = 100_000
MAX_CLIENTS = 10_000
MAX_DIMENSION = 100_000
MAX_NUMBERS = 100_000_000
"""Entries of any one array that a scenario implies: all curvatures, or all clients' scalings."""
MAX_REPLICATES = 10_000_000
MAX_LOCAL_STEPS = 10_000
MAX_BATCH_SIZE = 1_000_000
MAX_MAGNITUDE = 1e75
"""Of optima, curvatures, noise and starts: a squared gradient is a product of four of them."""
