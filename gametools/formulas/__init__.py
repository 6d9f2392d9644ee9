"""Formulas as trees: reading, printing and evaluating them."""
