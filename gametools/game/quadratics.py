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
    from gametools.tables.partition import Rows

_WELL_CONDITIONED = 1e-6


@dataclass(frozen=True, eq=False)
class Quadratics:
    curvature: Array
    """(N, d, d), or (N, d) when every client's is diagonal."""
    anchors: Array
    slopes: Array
    values: Array
    optima: Array
    floors: Array
    """Lower bounds on the losses, which rounding cannot have raised above their minima."""
    slope_sizes: Array
    """The size of the terms that each slope was summed from."""

    @classmethod
    def around(cls, optima: Array, curvature: Array) -> "Quadratics":
        zero = np.zeros(len(optima))
        return cls(_diagonal_if_possible(curvature), optima, np.zeros_like(optima), zero, optima, zero, zero)

    @classmethod
    def of_ridge(cls, clients: Sequence["Rows"], l2: float) -> "Quadratics":
        """F_i = ½ mean (x′θ − y)² + l2/2 ‖θ‖²."""
        designs = [_stacked_design(rows, l2) for rows in clients]
        features, target = (np.concatenate(part) for part in zip(*designs, strict=True))
        anchor = np.linalg.lstsq(features, target, rcond=_WELL_CONDITIONED)[0]
        optima, floors = map(np.array, zip(*(_least_squares(x, y) for x, y in designs), strict=True))
        terms = [np.abs(x).T @ (np.abs(x) @ np.abs(anchor) + np.abs(y)) for x, y in designs]
        return cls(
            curvature=_diagonal_if_possible(np.array([x.T @ x for x, _ in designs])),
            anchors=np.tile(anchor, (len(designs), 1)),
            slopes=np.array([x.T @ (x @ anchor - y) for x, y in designs]),
            values=np.array([np.sum((x @ anchor - y) ** 2) / 2 for x, y in designs]),
            optima=optima,
            floors=floors,
            slope_sizes=np.linalg.norm(terms, axis=1),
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


def _least_squares(features: Array, target: Array) -> tuple[Array, float]:
    """A minimiser of ½ ‖Xθ − y‖², and a floor under the minimum."""
    lengths = np.linalg.norm(features, axis=0)
    used, optimum = lengths > 0, np.zeros(len(lengths))
    scaled = features[:, used] / lengths[used]
    solution, _, _, singular_values = np.linalg.lstsq(scaled, target)
    condition = singular_values[0] / max(singular_values[-1], 1e-300) if used.any() else 1.0
    if condition > 1 / _WELL_CONDITIONED:
        # A direction that least squares drops as flat may still lower the loss, for a large enough lie.
        return np.asarray(np.linalg.lstsq(features, target)[0], float), 0.0
    optimum[used] = solution / lengths[used]
    doubt = 1e-14 * condition * np.linalg.norm(np.abs(scaled) @ np.abs(solution) + np.abs(target))
    return optimum, float(max(np.linalg.norm(scaled @ solution - target) - doubt, 0) ** 2 / 2)


def _diagonal_if_possible(curvature: Array) -> Array:
    if curvature.ndim == 2:
        return curvature
    diagonal = np.diagonal(curvature, axis1=1, axis2=2).copy()
    return diagonal if np.count_nonzero(diagonal) == np.count_nonzero(curvature) else curvature
