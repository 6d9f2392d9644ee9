"""Confidence intervals for a gain, from independent replicates of (reward gain, payment change).

An interval is Student's, at the level 1 − (1 − confidence)/statements of Bonferroni. A skewed sample
under-covers on the side of its long tail, so that side alone is widened by the first Cornish–Fisher term,
|skewness| (2t² + 1) / (6√n) standard errors.
"""

import math
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The sample means of a deviation's reward gain and payment change, and how far they can be trusted."""

    replicates: int
    reward_gain: float
    payment_change: float
    reward_error: float
    """Standard errors. They are 0 when nothing is random, and infinite when a replicate diverged."""
    payment_error: float
    gain_error: float
    correlation: float
    """Of the two means, whose covariance is ``correlation * reward_error * payment_error``."""
    skewness: float
    """Of the gain."""

    def interval(self, confidence: float, statements: int = 1) -> tuple[float, float]:
        """For the gain. So many such intervals all hold at once, at this confidence."""
        from scipy.special import stdtrit

        gain = self.reward_gain - self.payment_change
        if self.gain_error == 0:
            return gain, gain
        if math.isinf(self.gain_error):
            return -math.inf, math.inf
        radius = -float(stdtrit(self.replicates - 1, (1 - confidence) / (2 * statements)))
        tail = self.skewness * (2 * radius**2 + 1) / (6 * math.sqrt(self.replicates))
        return gain - (radius - min(tail, 0)) * self.gain_error, gain + (radius + max(tail, 0)) * self.gain_error

    def band(self, multiple: float, confidence: float, statements: int = 1) -> tuple[float, float]:
        """For ``reward_gain − multiple · payment_change``, at all multiples at once: Hotelling's ellipse."""
        from scipy.special import fdtri

        centre = self.reward_gain - multiple * self.payment_change
        if self.reward_error == self.payment_error == 0:
            return centre, centre
        count = self.replicates
        if math.isinf(self.gain_error) or count < 3:
            return -math.inf, math.inf
        payment_error = multiple * self.payment_error
        error = math.hypot(
            self.reward_error - self.correlation * payment_error, math.sqrt(1 - self.correlation**2) * payment_error
        )
        quantile = float(fdtri(2, count - 2, 1 - (1 - confidence) / statements))
        radius = math.sqrt(2 * (count - 1) / (count - 2) * quantile) * error
        return centre - radius, centre + radius


class Tally:
    """Running moments of (reward gain, payment change, gain), in memory that does not grow.

    Powers are taken about the first replicate and in units of the largest offset so far, so that they neither
    cancel nor overflow.
    """

    def __init__(self) -> None:
        self._count = 0
        self._pivot, self._sums, self._cubes = np.zeros((3, 3))
        self._unit = np.full(3, np.finfo(float).tiny)
        self._products = np.zeros((3, 3))

    def add(self, reward_gains: Array, payment_changes: Array) -> None:
        values = np.stack([reward_gains, payment_changes, reward_gains - payment_changes], axis=1)
        if not len(values):
            return
        if not self._count:
            self._pivot = values[0]
        offsets = values - self._pivot
        unit = np.maximum(self._unit, np.abs(offsets).max(axis=0))
        shrink, offsets = self._unit / unit, offsets / unit
        self._count += len(values)
        self._unit = unit
        self._sums = self._sums * shrink + offsets.sum(axis=0)
        self._products = self._products * np.outer(shrink, shrink) + offsets.T @ offsets
        self._cubes = self._cubes * shrink**3 + np.sum(offsets**3, axis=0)

    def estimate(self, drawn: int) -> Estimate:
        """Of ``drawn`` replicates. Survivors say nothing sure about any that were left out."""
        complete = self._count == drawn
        count = max(self._count, 1)
        centre = self._sums / count
        covariance = self._products / count - np.outer(centre, centre)
        spread = np.sqrt(np.maximum(np.diag(covariance), 0))
        third = self._cubes / count - 3 * centre * spread**2 - centre**3
        means = self._pivot + centre * self._unit
        errors = spread * self._unit / math.sqrt(max(count - 1, 1)) if complete else np.full(3, np.inf)
        joint = spread[0] * spread[1]
        return Estimate(
            replicates=self._count,
            reward_gain=float(means[0]) if self._count else -math.inf,
            payment_change=float(means[1]),
            reward_error=float(errors[0]),
            payment_error=float(errors[1]),
            gain_error=float(errors[2]),
            correlation=float(np.clip(covariance[0, 1] / joint, -1, 1)) if joint else 0.0,
            skewness=float(third[2] / spread[2] ** 3) if spread[2] else 0.0,
        )
