"""Quadratic losses, one per client.

    F_i(θ) = value_i + slope_i′(θ − anchor_i) + ½ (θ − anchor_i)′ H_i (θ − anchor_i)

A quadratic client is anchored at its optimum, with no slope. Ridge clients share a well-conditioned
anchor, since the optimum of a nearly singular loss lies too far away to expand around.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gametools.base.arrays import Array

if TYPE_CHECKING:
    from gametools.game.partition import Rows

_ANCHOR_CUTOFF = 1e-6


@dataclass(frozen=True, eq=False)
class Quadratics:
    curvature: Array
    """(N, d, d), or (N, d) when every client's is diagonal."""
    anchors: Array
    slopes: Array
    values: Array
    optima: Array
    minima: Array

    @classmethod
    def around(cls, optima: Array, curvature: Array) -> "Quadratics":
        zero = np.zeros(len(optima))
        return cls(_diagonal_if_possible(curvature), optima, np.zeros_like(optima), zero, optima, zero)

    @classmethod
    def of_ridge(cls, clients: Sequence["Rows"], l2: float) -> "Quadratics":
        """F_i = ½ mean (x′θ − y)² + l2/2 ‖θ‖²."""
        designs = [_stacked_design(rows, l2) for rows in clients]
        features, target = (np.concatenate(part) for part in zip(*designs, strict=True))
        anchor = np.linalg.lstsq(features, target, rcond=_ANCHOR_CUTOFF)[0]
        optima = np.array([np.linalg.lstsq(x, y)[0] for x, y in designs])
        return cls(
            curvature=_diagonal_if_possible(np.array([x.T @ x for x, _ in designs])),
            anchors=np.tile(anchor, (len(designs), 1)),
            slopes=np.array([x.T @ (x @ anchor - y) for x, y in designs]),
            values=np.array([np.sum((x @ anchor - y) ** 2) / 2 for x, y in designs]),
            optima=optima,
            minima=np.array(
                [np.sum((x @ at - y) ** 2) / 2 for (x, y), at in zip(designs, optima, strict=True)]
            ),
        )

    @property
    def is_diagonal(self) -> bool:
        return self.curvature.ndim == 2

    @cached_property
    def eigenvalues(self) -> Array:
        return self.curvature if self.is_diagonal else np.asarray(np.linalg.eigvalsh(self.curvature), float)

    def dense_curvature(self) -> Array:
        if self.is_diagonal:
            return self.curvature[:, :, None] * np.eye(self.curvature.shape[1])
        return self.curvature

    def curve(self, offsets: Array) -> Array:
        """H_i times ``offsets[..., i, :]``."""
        if self.is_diagonal:
            return self.curvature * offsets
        return np.einsum("nij,...nj->...ni", self.curvature, offsets, optimize=offsets.size > 10_000)

    def gradients(self, theta: Array) -> Array:
        """From (..., d) to (..., N, d)."""
        return self.curve(theta[..., None, :] - self.anchors) + self.slopes

    def losses(self, theta: Array) -> Array:
        """From (..., d) to (..., N)."""
        offsets = theta[..., None, :] - self.anchors
        return self.values + np.sum(offsets * (self.slopes + self.curve(offsets) / 2), axis=-1)


def _stacked_design(rows: "Rows", l2: float) -> tuple[Array, Array]:
    """X and y such that the client's loss is ½ ‖Xθ − y‖²."""
    count, dimension = rows.features.shape
    features = np.vstack([rows.features / np.sqrt(count), np.sqrt(l2) * np.eye(dimension)])
    return features, np.concatenate([rows.target / np.sqrt(count), np.zeros(dimension)])


def _diagonal_if_possible(curvature: Array) -> Array:
    if curvature.ndim == 2:
        return curvature
    diagonal = np.diagonal(curvature, axis1=1, axis2=2).copy()
    return diagonal if np.count_nonzero(diagonal) == np.count_nonzero(curvature) else curvature
