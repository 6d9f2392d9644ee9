"""Confidence intervals for a gain, from independent, weighted replicates of (reward gain, payment change).

A mean is Σ w x / Σ w, and its error is that of a ratio, by the delta method.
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
    """Standard errors. They are 0 when nothing is random, and infinite when a replicate diverged or none differed."""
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
    """Running moments of (reward gain, payment change, gain, 1) times a weight, in memory that does not grow.

    Powers are taken about one heavy replicate and in units of the largest offset so far, so that they neither
    cancel nor overflow.
    """

    def __init__(self) -> None:
        self._count = 0
        self._pivot, self._sums = np.zeros((2, 4))
        self._unit = np.full(4, np.finfo(float).tiny)
        self._products, self._cubes = np.zeros((4, 4)), np.zeros((4, 4, 4))

    def add(self, reward_gains: Array, payment_changes: Array, weights: Array) -> None:
        if not len(weights):
            return
        values = np.column_stack([reward_gains, payment_changes, reward_gains - payment_changes, np.ones_like(weights)])
        if not self._count:
            self._pivot[:3] = values[weights.argmax(), :3]
        offsets = (values - self._pivot) * weights[:, None]
        unit = np.maximum(self._unit, np.abs(offsets).max(axis=0))
        shrink, offsets = self._unit / unit, offsets / unit
        self._count += len(values)
        self._unit = unit
        self._sums = self._sums * shrink + offsets.sum(axis=0)
        self._products = self._products * np.outer(shrink, shrink) + offsets.T @ offsets
        self._cubes *= np.einsum("i,j,k->ijk", shrink, shrink, shrink)
        self._cubes += (offsets.T[:, None] * offsets.T) @ offsets

    def estimate(self, drawn: int, rounding: float | None = None) -> Estimate:
        """Of ``drawn`` replicates. Survivors say nothing sure about any that were left out.

        Nor does a sample that varies by no more than ``rounding``, which is ``None`` where nothing is left to chance.
        """
        count, weight = max(self._count, 1), self._sums[3] or 1.0
        centre, unit = self._sums[:3] / weight, self._unit[:3] / self._unit[3]
        # To first order, a ratio of sums errs by the mean of these residuals: weight × (value − estimate).
        residuals = np.column_stack([np.eye(3), -centre]) * (count / weight)
        covariance = residuals @ self._products @ residuals.T / count
        spread = np.sqrt(np.maximum(np.diag(covariance), 0))
        third = self._cubes @ residuals[2] @ residuals[2] @ residuals[2] / count
        means = self._pivot[:3] + centre * unit
        telling = self._count == drawn and (rounding is None or spread[2] * unit[2] > rounding)
        errors = spread * unit / math.sqrt(max(count - 1, 1)) if telling else np.full(3, np.inf)
        joint = spread[0] * spread[1]
        return Estimate(
            replicates=self._count,
            reward_gain=float(means[0]) if self._count else -math.inf,
            payment_change=float(means[1]),
            reward_error=float(errors[0]),
            payment_error=float(errors[1]),
            gain_error=float(errors[2]),
            correlation=float(np.clip(covariance[0, 1] / joint, -1, 1)) if joint else 0.0,
            skewness=float(third / spread[2] ** 3) if spread[2] else 0.0,
        )
