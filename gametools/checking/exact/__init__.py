"""Best responses on the exact engine: the searches for witnesses and for multipliers. Start at ``schedule``."""
