"""The clients' gradients and losses, for K candidate strategies and R replicates at once.

θ is (K, R, 1, d), or (K, R, N, d) when each client has its own. Each kind of client lays its gradients
(K, R, N, d) out in memory as suits its arithmetic; NumPy keeps that layout through the rest of the round.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.simulation.draws import Draw
from gametools.game.quadratics import Quadratics

Curve = Callable[[Array], Array]
"""Multiplies each client's vector in (K, R, N, d) by the Jacobian of its gradient."""


class Clients(Protocol):
    footprint: int
    """The numbers that one gradient of every client touches."""
    gathered: int
    """The numbers in a replicate's minibatches, which its candidates share."""
    multiplications: int
    """In one gradient of every client."""
    scoring: int
    """The numbers that the final losses touch."""

    def stack(self, theta: Array, candidates: int) -> Array:
        """(K, R, d) with copies of its first candidate added, up to this many."""
        ...

    def gradients(self, theta: Array, draw: Draw) -> tuple[Array, Curve]:
        """A fresh array, which the caller may overwrite, and the Jacobians at θ."""
        ...

    def losses(self, theta: Array) -> Array:
        """The losses that rewards use, from (K, R, d) to (K, R, N)."""
        ...

    def loss_gradient(self, theta: Array, weights: Array) -> Array:
        """The gradient of ``losses(theta) @ weights``."""
        ...


def with_copies(theta: Array, stacked: Array) -> Array:
    stacked[: len(theta)] = theta
    stacked[len(theta) :] = theta[0]
    return stacked


class QuadraticClients:
    """Replicates lie last in memory, so that every operation runs along long rows."""

    def __init__(self, training: Quadratics, scored: Quadratics) -> None:
        self._training, self._scored = training, scored
        self._at_origin = training.gradients(np.zeros(training.anchors.shape[1]))
        self.footprint, self.gathered = training.anchors.size, 0
        self.multiplications = self.scoring = training.curvature.size

    def stack(self, theta: Array, candidates: int) -> Array:
        _, replicates, dimension = theta.shape
        return with_copies(theta, np.empty((dimension, candidates, replicates)).transpose(1, 2, 0))

    def gradients(self, theta: Array, draw: Draw) -> tuple[Array, Curve]:
        gradients = self._curve(theta)
        gradients += self._at_origin if draw.noise is None else draw.noise + self._at_origin
        return gradients, self._curve

    def _curve(self, vectors: Array) -> Array:
        curvature = self._training.curvature
        candidates, replicates, owners, dimension = vectors.shape
        columns = vectors.transpose(2, 3, 0, 1).reshape(owners, dimension, -1)
        if self._training.is_diagonal:
            curved = np.multiply(curvature[:, :, None], columns, order="C")
        elif owners == 1:
            curved = curvature.reshape(-1, dimension) @ columns[0]
        else:
            curved = curvature @ columns
        return curved.reshape(-1, dimension, candidates, replicates).transpose(2, 3, 0, 1)

    def losses(self, theta: Array) -> Array:
        return self._scored.losses(theta)

    def loss_gradient(self, theta: Array, weights: Array) -> Array:
        return self.stack(weights @ self._scored.gradients(theta), len(theta))
