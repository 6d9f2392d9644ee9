"""Models that clients fit to their rows. Each is batched over the leading axes of θ, features and target."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gametools.base.arrays import Array
from gametools.game.partition import Partition


@dataclass(frozen=True)
class Ridge:
    """½ mean (x′θ − y)²."""

    target_kind: ClassVar[str] = "number"
    link_curvature: ClassVar[float] = 1.0
    """A row's loss has curvature at most this times ‖x‖²."""
    link_slope: ClassVar[float] = np.inf
    """A row's gradient has norm at most this times ‖x‖."""

    @classmethod
    def for_rows(cls, rows: Partition) -> "Ridge":
        return cls()

    def dimension(self, features: Array) -> int:
        return features.shape[-1]


@dataclass(frozen=True)
class Logistic:
    """Mean cross-entropy of two classes."""

    target_kind: ClassVar[str] = "two-classes"
    link_curvature: ClassVar[float] = 0.25
    link_slope: ClassVar[float] = 1.0

    @classmethod
    def for_rows(cls, rows: Partition) -> "Logistic":
        return cls()

    def dimension(self, features: Array) -> int:
        return features.shape[-1]


@dataclass(frozen=True)
class Softmax:
    """Mean cross-entropy of several classes."""

    classes: int
    target_kind: ClassVar[str] = "classes"
    link_curvature: ClassVar[float] = 0.5
    link_slope: ClassVar[float] = 2**0.5

    @classmethod
    def for_rows(cls, rows: Partition) -> "Softmax":
        return cls(len(rows.class_names or ()))

    def dimension(self, features: Array) -> int:
        return features.shape[-1] * self.classes


def adapt_model(model: Any, rows: Partition) -> Any:
    return model


MODELS: dict[str, Any] = {"ridge": Ridge, "logistic": Logistic, "softmax": Softmax}
