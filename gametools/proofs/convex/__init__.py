"""A proved bound on a client's gain for smooth convex losses. Start at ``bound``; docs/convex.md has the whole proof.

Throughout, client i of N deviates. A bar marks the truthful path, Δ a change from it, and a prime the next round.
"""
