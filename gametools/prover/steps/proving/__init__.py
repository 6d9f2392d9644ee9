"""Proofs of a step for every dimension and every number of terms."""
