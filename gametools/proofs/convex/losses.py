"""What the proof needs to know about the clients' losses, and what that is for quadratic ones.

Client j has F_j = f_j + (m/2)‖θ‖² with f_j convex. For a change δ of θ, Δd_j is the change of ∇f_j, and
E_j = δ·Δd_j ≥ 0. Every bound here is rounded to its safe side. ``classifiers`` and ``declared`` have the other losses.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from gametools.base.arrays import Array
from gametools.game.losses import Quadratics
from gametools.proofs.convex.outward import IntervalArray, above, top_eigenvalues
from gametools.tables.partition import Rows

FARTHEST = 1e30
"""The proof follows no strategy past this distance from the truthful path."""
_ROOM_IN_THE_STEP = 1e-9


class Expansion(ABC):
    """The losses on nested balls around one model, which is known up to an interval."""

    radii: Array = np.array([FARTHEST])
    curvatures: Array
    """(N, balls): H_j, with ‖Δd_j‖² ≤ H_j E_j on the ball."""
    mean_curvature: Array
    """(balls,): H₀, the same for the mean of the f_j."""

    @abstractmethod
    def hessian_sum(self, vectors: IntervalArray) -> IntervalArray:
        """Σ_j ∇²f_j v_j, for ``vectors`` v (N, d)."""

    @abstractmethod
    def remainder(self, vectors: IntervalArray, weights: Array, distances: Array) -> Array:
        """K (prices, distances), at least Σ_j v_j·(Δd_j − ∇²f_j δ) + e_j E_j for every δ within the distance.

        Parameters
        ----------
        vectors
            v, (N, d).
        weights
            e, (prices, balls, N), for the balls up to the first that holds every distance.
        distances
            Each uses the weights of the least ball that holds it.
        """

    def ball_of(self, distances: Array) -> np.ndarray:
        """The index of the least ball that holds each of the ``distances``."""
        return np.searchsorted(self.radii, distances)


class ConvexLosses(ABC):
    convexity: float
    """m."""
    smoothness: Array
    """(N,): H_j for all θ."""
    mean_smoothness: float
    """H₀ for all θ."""
    gradient_bound: float | None = None
    """L ≥ ‖∇f_j‖ for all j and θ, if there is one."""

    @abstractmethod
    def gradients(self, theta: IntervalArray) -> IntervalArray:
        """∇F_j at ``theta``, (N, d)."""

    @abstractmethod
    def around(self, theta: IntervalArray) -> Expansion:
        """The losses near ``theta``."""


class QuadraticLosses(ConvexLosses, Expansion):
    """Losses with ∇F_j = A_j (θ − μ_j) + b_j, for ``hessians`` A, ``anchors`` μ and ``slopes`` b.

    m is at most the least curvature of any client, so ∇²f_j = A_j − mI. That is the same everywhere, so the losses are
    their own expansion, and only the E_j are left in the remainder:  K = r² max(0, λ_max(Σ e_j ∇²f_j)) within the
    distance r. A diagonal A is kept as (N, d).
    """

    def __init__(self, hessians: IntervalArray, anchors: Array, slopes: IntervalArray, longest_step: float) -> None:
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
        return cls(
            IntervalArray.of(quadratics.curvature),
            quadratics.anchors,
            IntervalArray.of(quadratics.slopes),
            longest_step,
        )

    @classmethod
    def of_ridge(cls, clients: Sequence[Rows], l2: float, longest_step: float) -> Self:
        """Ridge with the penalty ``l2`` on the rows of ``clients``, for steps up to ``longest_step``."""
        width = clients[0].features.shape[1]
        grams = [IntervalArray.of(rows.features.T) @ rows.features / len(rows.target) for rows in clients]
        slopes = [IntervalArray.of(-rows.target) @ rows.features / len(rows.target) for rows in clients]
        hessians = IntervalArray.stack(grams) + l2 * np.eye(width)
        return cls(hessians, np.zeros((len(clients), width)), IntervalArray.stack(slopes), longest_step)

    def gradients(self, theta: IntervalArray) -> IntervalArray:
        return self._times(self._hessians, theta - self._anchors) + self._slopes

    def around(self, theta: IntervalArray) -> Expansion:
        return self

    def hessian_sum(self, vectors: IntervalArray) -> IntervalArray:
        return self._times(self._excess, vectors).sum(axis=0)

    def remainder(self, vectors: IntervalArray, weights: Array, distances: Array) -> Array:
        by_client = weights[:, 0].T
        matrices = (self._excess.reshape(len(by_client), -1).T @ by_client).T
        growth = self._top(matrices.reshape(len(weights), *self._excess.low.shape[1:]))
        return above(np.maximum(growth, 0)[:, None] * distances**2)

    def _times(self, matrices: IntervalArray, vectors: IntervalArray) -> IntervalArray:
        return matrices * vectors if self._diagonal else (matrices * vectors[:, None, :]).sum()

    def _top(self, matrices: IntervalArray) -> Array:
        if self._diagonal:
            return matrices.high.max(axis=-1)
        centre = (matrices.middle + matrices.middle.mT) / 2
        frobenius = (matrices - centre).square().sum().sum().sqrt().high
        return top_eigenvalues(centre, frobenius)
