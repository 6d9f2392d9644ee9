"""Grids of checks: running, storing and resuming them."""
