"""The constants of quadratic losses, with ∇F_j = A_j (θ − μ_j) + b_j.

m is at most the least curvature of any client, so ∇²f_j = A_j − mI. The gradient is linear, so only the E_j are
left in the remainder:  K = r² max(0, λ_max(Σ e_j ∇²f_j)).
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from gametools.base.arrays import Array
from gametools.game.quadratics import Quadratics
from gametools.proofs.convex.assumptions import ConvexLosses, Expansion
from gametools.proofs.convex.eigenvalues import top_eigenvalues
from gametools.proofs.convex.outward import Interval, above
from gametools.tables.partition import Rows

_ROOM_IN_THE_STEP = 1e-9


class QuadraticLosses(ConvexLosses, Expansion):
    """The Hessians are the same everywhere, so the losses are their own expansion. A diagonal is kept as (N, d)."""

    def __init__(self, hessians: Interval, anchors: Array, slopes: Interval, longest_step: float) -> None:
        self._hessians, self._anchors, self._slopes = hessians, anchors, slopes
        self._diagonal = hessians.low.ndim == 2
        mean = hessians.sum(axis=0) / len(anchors)
        least = -float(self._top(-hessians).max())
        # The step condition is γ(λ_max(mean A) + m) ≤ 2, so a long step can count on less of the convexity.
        affordable = (2 - _ROOM_IN_THE_STEP) / longest_step - float(self._top(mean)) if longest_step else least
        self.convexity = min(least, max(affordable, 0.0))
        identity = 1.0 if self._diagonal else np.eye(anchors.shape[1])
        self._excess = hessians - self.convexity * identity
        self.smoothness = above(np.maximum(self._top(self._excess), 0))
        self.mean_smoothness = max(float(self._top(mean - self.convexity * identity)), 0.0)
        self.curvatures, self.mean_curvature = self.smoothness[:, None], np.array([self.mean_smoothness])

    @classmethod
    def given(cls, quadratics: Quadratics, longest_step: float) -> Self:
        """The ``quadratics`` of a scenario, for steps up to ``longest_step``."""
        return cls(Interval.of(quadratics.curvature), quadratics.anchors, Interval.of(quadratics.slopes), longest_step)

    @classmethod
    def of_ridge(cls, clients: Sequence[Rows], l2: float, longest_step: float) -> Self:
        """Ridge with the penalty ``l2`` on the rows of ``clients``, for steps up to ``longest_step``."""
        width = clients[0].features.shape[1]
        grams = [Interval.of(rows.features.T) @ rows.features / len(rows.target) for rows in clients]
        slopes = [Interval.of(-rows.target) @ rows.features / len(rows.target) for rows in clients]
        hessians = Interval.stack(grams) + l2 * np.eye(width)
        return cls(hessians, np.zeros((len(clients), width)), Interval.stack(slopes), longest_step)

    def gradients(self, theta: Interval) -> Interval:
        return self._times(self._hessians, theta - self._anchors) + self._slopes

    def around(self, theta: Interval) -> Expansion:
        return self

    def hessian_sum(self, vectors: Interval) -> Interval:
        return self._times(self._excess, vectors).sum(axis=0)

    def remainder(self, vectors: Interval, weights: Array, distances: Array) -> Array:
        by_client = weights[:, 0].T
        matrices = (self._excess.reshape(len(by_client), -1).T @ by_client).T
        growth = self._top(matrices.reshape(len(weights), *self._excess.low.shape[1:]))
        return above(np.maximum(growth, 0)[:, None] * distances**2)

    def _times(self, matrices: Interval, vectors: Interval) -> Interval:
        return matrices * vectors if self._diagonal else (matrices * vectors[:, None, :]).sum()

    def _top(self, matrices: Interval) -> Array:
        if self._diagonal:
            return matrices.high.max(axis=-1)
        centre = (matrices.middle + matrices.middle.mT) / 2
        frobenius = (matrices - centre).square().sum().sum().sqrt().high
        return top_eigenvalues(centre, frobenius)
