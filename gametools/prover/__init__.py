"""Prove or refute a claim."""
