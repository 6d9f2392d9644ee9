"""The scalings allowed in each round, and the quadratic inequality that says so.

Around a reference scaling a, every allowed a + b has c₀ + 2c₁b + c₂b² ≥ 0. The proofs add multiples of that to a gain.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import power_of_two
from gametools.engines.exact.arithmetic import Arithmetic
from gametools.game.actions import ActionSet


@dataclass(frozen=True, eq=False)
class Limits:
    """Per round and row: low ≤ a ≤ high and |a| ≥ gap."""

    low: Array
    high: Array
    gap: Array

    @classmethod
    def of(cls, actions: ActionSet, rounds: int) -> "Limits":
        return cls(*(np.full((rounds, 1), float(end)) for end in (actions.low, actions.high, actions.has_gap)))

    def narrowed(self, round_index: int, threshold: float, *, above: bool) -> "Limits":
        """With that round's scaling on one side of the threshold. The two sides together cover everything."""
        low, high, gap = self.low.copy(), self.high.copy(), self.gap.copy()
        in_gap = abs(threshold) < gap[round_index]
        if above:
            low[round_index] = np.maximum(low[round_index], np.where(in_gap, gap[round_index], threshold))
        else:
            high[round_index] = np.minimum(high[round_index], np.where(in_gap, -gap[round_index], threshold))
        return Limits(low, high, np.where((low >= gap) | (high <= -gap), 0, gap))

    def nearest(self, scalings: Array) -> Array:
        outside = np.copysign(np.maximum(np.abs(scalings), self.gap), scalings)
        return np.minimum(np.maximum(outside, self.low), self.high)

    def inequality(self, scalings: Array, numbers: Arithmetic) -> tuple[Array, Array, Array]:
        """c₀, c₁, c₂ such that c₀ + 2c₁b + c₂b² ≥ 0 whenever ``scalings`` + b is allowed.

        That is (a − low)(high − a), with 1 for the factor of an infinite end; or a² − gap².
        """
        has_gap, reference = self.gap > 0, numbers.exactly(scalings)
        low, high = np.where(has_gap, -self.gap, self.low), np.where(has_gap, self.gap, self.high)
        rising, falling = 1.0 * np.isfinite(low), 1.0 * np.isfinite(high)
        above = (reference - np.where(rising, low, 0)) * rising + (1 - rising)
        below = (np.where(falling, high, 0) - reference) * falling + (1 - falling)
        terms = above * below, (rising * below - falling * above) / 2, 0 * reference - rising * falling
        size = power_of_two(np.abs(numbers.midpoint(terms)).max(axis=0))
        factor = np.where(has_gap, -1, 1) * np.maximum(rising, falling) / size
        return terms[0] * factor, terms[1] * factor, terms[2] * factor

    def binds(self, scalings: Array) -> Mask:
        """Where c₀ is zero. A scaling that is only close to an end can still move towards it."""
        return np.where(self.gap > 0, np.abs(scalings) == self.gap, (scalings == self.low) | (scalings == self.high))
