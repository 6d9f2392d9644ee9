"""Models that clients fit to their rows.

A built-in model is linear: θ holds ``outputs`` rows of weights, and a row of data gets the scores z = θx.
The model says what a row's loss ℓ(z, y) is, with ∂ℓ/∂z (``slope``) and ∂²ℓ/∂z² times a change of the scores
(``hessian_times``). Scores are (..., outputs, n) and targets (..., 1, n).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from gametools.base.arrays import Array
from gametools.tables.partition import Partition

_SAFE_ODDS = 1e200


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
        return np.logaddexp(0, scores * (1 - 2 * target))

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

    def _one_hot(self, target: Array) -> Array:
        return (target == np.arange(self.outputs, dtype=float)[:, None]).astype(float)

    @staticmethod
    def _probabilities(scores: Array) -> Array:
        with np.errstate(over="ignore"):
            odds = np.exp(scores)
            totals = odds.sum(axis=-2, keepdims=True)
        # Shifting by the largest score takes two more passes, and is seldom needed.
        if not 1 / _SAFE_ODDS < totals.min() <= totals.max() < _SAFE_ODDS:
            odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
            totals = odds.sum(axis=-2, keepdims=True)
        odds *= 1 / totals
        return odds


MODELS: dict[str, Any] = {"ridge": Ridge, "logistic": Logistic, "softmax": Softmax}
