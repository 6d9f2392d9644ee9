"""Concrete instances of the givens, evaluated exactly. Nothing here is shared with the prover."""
