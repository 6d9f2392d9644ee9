"""What the proof needs to know about the clients' losses.

Client j has F_j = f_j + (m/2)‖θ‖² with f_j convex. For a change δ of θ, Δd_j is the change of ∇f_j, and
E_j = δ·Δd_j ≥ 0. Every bound here is rounded to its safe side.
"""

from abc import ABC, abstractmethod

import numpy as np

from gametools.base.arrays import Array
from gametools.proofs.convex.outward import Interval

FARTHEST = 1e30
"""The proof follows no strategy past this distance from the truthful path."""


class Expansion(ABC):
    """The losses on nested balls around one model, which is known up to an interval."""

    radii: Array = np.array([FARTHEST])
    curvatures: Array
    """(N, balls): H_j, with ‖Δd_j‖² ≤ H_j E_j on the ball."""
    mean_curvature: Array
    """(balls,): H₀, the same for the mean of the f_j."""

    @abstractmethod
    def hessian_sum(self, vectors: Interval) -> Interval:
        """Σ_j ∇²f_j v_j, for ``vectors`` v (N, d)."""

    @abstractmethod
    def remainder(self, vectors: Interval, weights: Array, distances: Array) -> Array:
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
    def gradients(self, theta: Interval) -> Interval:
        """∇F_j at ``theta``, (N, d)."""

    @abstractmethod
    def around(self, theta: Interval) -> Expansion:
        """The losses near ``theta``."""
