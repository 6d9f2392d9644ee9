"""The end of the game. The reward is −Σ_j W_j F_j, on held-out rows where there are some.

By convexity an ally's loss (W_j > 0) lies above its tangent, and by smoothness a rival's not far above it:

    the reward's change ≤ λ·δ + (Σ_j H_j max(−W_j, 0) − m Σ_j W_j) ‖δ‖²/2,    λ = −Σ_j W_j ∇F_j(θ̄)
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gametools.base.arrays import Array
from gametools.game.rules import Game
from gametools.proofs.convex.assumptions import ConvexLosses
from gametools.proofs.convex.outward import Interval, above


@dataclass(frozen=True, eq=False)
class Reward:
    gradient: Interval
    """λ."""
    growth: float
    """The factor of ‖δ‖², or 0 if it is negative."""

    @classmethod
    def of(cls, game: Game, client: int, scored: ConvexLosses, final: Interval) -> Self:
        """That of ``client`` in ``game``, from the ``scored`` losses at the ``final`` truthful model."""
        row = np.eye(1, game.clients, client)[0] if game.reward_weights is None else game.reward_weights[client]
        weights = Interval.of(row) * game.population.loss_scale
        curvature = ((-weights).clip(0) * scored.smoothness - weights * scored.convexity).sum()
        gradient = -(scored.gradients(final) * weights[:, None]).sum(axis=0)
        return cls(gradient, max(float(curvature.high) / 2, 0.0))

    def remainder(self, distances: Array) -> Array:
        """At least the reward's change less ``gradient.middle``·δ, for δ within each of the ``distances``."""
        return above(self.gradient.error * distances + self.growth * distances**2)

    def change(self, distances: Array) -> Array:
        """At least the reward's change, for δ within each of the ``distances``."""
        return above(self.gradient.norm().high * distances + self.growth * distances**2)
