"""A proved bound on a client's gain for smooth convex losses. ``bound`` states the argument and drives it.

Read on in this order: ``conditions``, ``truthful``, ``reach``, ``recursion``, ``projection`` and ``grid``. What they
ask of a model is in ``losses``, ``classifiers`` and ``declared``, and ``outward`` is the interval arithmetic.

Throughout, client i of N deviates. A bar marks the truthful path, Δ a change from it, and a prime the next round.
"""
