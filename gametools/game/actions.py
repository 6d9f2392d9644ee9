"""The scalings that a client may choose in one round."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, Mask
from gametools.base.text import number


@dataclass(frozen=True)
class ActionSet:
    """The interval from ``low`` to ``high``, without (−1, 1) if ``has_gap``. It always holds 1."""

    low: float = -math.inf
    high: float = math.inf
    has_gap: bool = False

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    @property
    def is_single_point(self) -> bool:
        return self.low == self.high

    def contains(self, scalings: ArrayLike) -> Mask:
        values = np.asarray(scalings, dtype=float)
        inside = np.isfinite(values) & (values >= self.low) & (values <= self.high)
        return inside & (np.abs(values) >= 1) if self.has_gap else inside

    def nearest(self, scalings: ArrayLike) -> Array:
        values = np.minimum(np.maximum(scalings, self.low), self.high)
        return np.copysign(np.maximum(np.abs(values), 1.0), values) if self.has_gap else values

    def branch(self, scalings: Array) -> tuple[Array, Array]:
        """The ends of the largest allowed interval around each of these allowed scalings."""
        low, high = np.full(scalings.shape, self.low), np.full(scalings.shape, self.high)
        if self.has_gap:
            return np.where(scalings > 0, 1.0, low), np.where(scalings > 0, high, -1.0)
        return low, high

    def capped(self, largest: float) -> "ActionSet":
        """The part with |a| ≤ ``largest``."""
        return ActionSet(max(self.low, -largest), min(self.high, largest), self.has_gap)

    def __str__(self) -> str:
        if self.has_gap:
            return "|a| ≥ 1" if math.isinf(self.high) else f"1 ≤ |a| ≤ {number(self.high)}"
        if math.isinf(self.high):
            return "any a" if math.isinf(self.low) else f"a ≥ {number(self.low)}"
        lower = "" if math.isinf(self.low) else f"{number(self.low)} ≤ "
        return f"{lower}a ≤ {number(self.high)}"


NAMED_ACTION_SETS = {
    "|a|>=1": ActionSet(has_gap=True),
    "a>=1": ActionSet(low=1.0),
    "a>=0": ActionSet(low=0.0),
    "any": ActionSet(),
}
