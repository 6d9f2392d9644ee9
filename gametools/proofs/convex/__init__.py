"""A proved bound on a client's gain for smooth convex losses. docs/convex.md has the proof; start at ``bound``."""
