"""The paper's figures, each rebuilt from a computation."""
