"""``equilibrium``: where best responses lead."""
