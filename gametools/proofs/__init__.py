"""The only source of bounds: given a game, a witness and multipliers, a bound or a refusal. No search, no solver.

Start at ``problem``, which says what a proof is. ``verifier`` lists every kind, and each has a module that states its
claim. Those on the exact engine share ``limits`` and ``riccati``; the one for convex losses is in ``convex``.
"""
