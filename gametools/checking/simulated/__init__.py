"""Best responses on the simulator: a search on some seeds, and a measurement on fresh ones."""
