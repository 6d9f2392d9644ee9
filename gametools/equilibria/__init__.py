"""Where play ends up: best-response dynamics, and finite games."""
