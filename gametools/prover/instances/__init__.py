"""Concrete instances of a step's givens, evaluated exactly. Nothing here is shared with the algebraic prover."""
