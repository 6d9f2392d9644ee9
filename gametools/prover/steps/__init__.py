"""Check each step of a derivation written in LaTeX."""
