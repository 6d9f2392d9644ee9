"""`derive`: best responses, thresholds and equilibria as formulas in the symbols of a game."""
