"""Formulas as trees: the operators, and how to read, print and evaluate them."""
