"""The clients' losses: the models that they fit to their rows, and quadratics in closed form.

A built-in model is linear: θ holds ``outputs`` rows of weights, and a row of data gets the scores z = θx.
The model says what a row's loss ℓ(z, y) is, with ∂ℓ/∂z (``slope``) and ∂²ℓ/∂z² times a change of the scores
(``hessian_times``). Scores are (..., outputs, n) and targets (..., 1, n).

Quadratic losses, one per client, are

    F_i(θ) = value_i + slope_i′(θ − anchor_i) + ½ (θ − anchor_i)′ H_i (θ − anchor_i)

A quadratic client is anchored at its optimum, with no slope. Ridge clients share a well-conditioned
anchor, since the optimum of a nearly singular loss lies too far away to expand around.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.tables.partition import Partition, Rows

_WELL_CONDITIONED = 1e-6


@dataclass(frozen=True)
class LinearModel(ABC):
    outputs: int = 1
    target_kind: ClassVar[str]
    link_curvature: ClassVar[float]
    """A row's loss has curvature at most this times ‖x‖²."""
    link_slope: ClassVar[float]
    """A row's gradient has norm at most this times ‖x‖."""

    @classmethod
    def for_rows(cls, rows: Partition) -> Self:
        return cls()

    def dimension(self, features: Array) -> int:
        return features.shape[-1] * self.outputs

    @abstractmethod
    def row_losses(self, scores: Array, target: Array) -> Array:
        """(..., 1, n)."""

    @abstractmethod
    def slope(self, scores: Array, target: Array) -> Array: ...

    @abstractmethod
    def hessian_times(self, scores: Array, target: Array, change: Array) -> Array: ...


class Ridge(LinearModel):
    """½ (z − y)²."""

    target_kind = "number"
    link_curvature = 1.0
    link_slope = np.inf

    def row_losses(self, scores: Array, target: Array) -> Array:
        return (scores - target) ** 2 / 2

    def slope(self, scores: Array, target: Array) -> Array:
        return scores - target

    def hessian_times(self, scores: Array, target: Array, change: Array) -> Array:
        return change


class Logistic(LinearModel):
    """The cross-entropy of two classes, 0 and 1."""

    target_kind = "two-classes"
    link_curvature = 0.25
    link_slope = 1.0

    def row_losses(self, scores: Array, target: Array) -> Array:
        margins = scores * (1 - 2 * target)
        return np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))  # np.logaddexp is not vectorised

    def slope(self, scores: Array, target: Array) -> Array:
        return np.tanh(scores / 2) / 2 + (0.5 - target)

    def hessian_times(self, scores: Array, target: Array, change: Array) -> Array:
        return (1 - np.tanh(scores / 2) ** 2) / 4 * change


class Softmax(LinearModel):
    """The cross-entropy of several classes."""

    target_kind = "classes"
    link_curvature = 0.5
    link_slope = 2**0.5

    @classmethod
    def for_rows(cls, rows: Partition) -> Self:
        return cls(len(rows.class_names or ()))

    def row_losses(self, scores: Array, target: Array) -> Array:
        shifted = scores - scores.max(axis=-2, keepdims=True)
        chosen = np.sum(shifted * self._one_hot(target), axis=-2, keepdims=True)
        return np.log(np.exp(shifted).sum(axis=-2, keepdims=True)) - chosen

    def slope(self, scores: Array, target: Array) -> Array:
        errors = self._probabilities(scores)
        errors -= self._one_hot(target)
        return errors

    def hessian_times(self, scores: Array, target: Array, change: Array) -> Array:
        probabilities = self._probabilities(scores)
        weighted = probabilities * change
        return weighted - probabilities * weighted.sum(axis=-2, keepdims=True)

    def _one_hot(self, target: Array) -> Mask:
        classes = np.arange(self.outputs, dtype=np.min_scalar_type(self.outputs))  # small integers compare fastest
        return target.astype(classes.dtype) == classes[:, None]

    @staticmethod
    def _probabilities(scores: Array) -> Array:
        with np.errstate(over="ignore"):
            odds = np.exp(scores)
            totals = odds.sum(axis=-2, keepdims=True)
        # Shifting by the largest score takes two more passes, and is seldom needed.
        safe = float(np.finfo(scores.dtype).max) ** 0.6
        if not 1 / safe < totals.min() <= totals.max() < safe:
            odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
            totals = odds.sum(axis=-2, keepdims=True)
        odds *= 1 / totals
        return odds


MODELS: dict[str, Any] = {"ridge": Ridge, "logistic": Logistic, "softmax": Softmax}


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
    def of_ridge(cls, clients: Sequence[Rows], l2: float) -> "Quadratics":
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


def _stacked_design(rows: Rows, l2: float) -> tuple[Array, Array]:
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
