"""Derivations and the prover."""
