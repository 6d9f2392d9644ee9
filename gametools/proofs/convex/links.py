"""One row of a classifier, as a function of its scores z: the loss has the gradient p(z) − y.

The scores move by u with ‖u‖ ≤ U, and p by Δp. A link bounds, for each U, in terms of the Jacobian p′ at z:

    S⁻‖u‖² ≤ u·Δp,    ‖Δp‖² ≤ S⁺ u·Δp,    ω·(Δp − p′u) ≤ skew(ω) u·Δp,    ω·Δp ≤ √(spread(ω) S⁺ u·Δp)

Scores and ω are (n, outputs), and the bounds (balls, n).
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.proofs.convex.outward import Interval, above, below

_LEAST_SWING = 1e-3
_FLAT_SCORE = 100.0
_BISECTIONS = 8


class Swing:
    """A bound U (balls, n) on how far a logit moves, and the functions of it that every round needs."""

    def __init__(self, size: Array) -> None:
        self.size = np.maximum(size, _LEAST_SWING)  # a larger ball is sound, and spares the formulas cancellation
        self.decay = Interval.of(-self.size).exp()
        self._mean_decay = (1 - self.decay) / self.size
        # τ = ½ coth(U/2) − 1/U. Under a density whose logarithm has slope at most U, |mean − ½| ≤ τ on [0, 1].
        self.asymmetry = ((1 + self.decay) / (2 * (1 - self.decay)) - 1 / Interval.of(self.size)).high

    def inward_secant(self, odds: Interval) -> Interval:
        """(σ(z) − σ(z − U))/U, where ``odds`` is exp(−z)."""
        return self._mean_decay * (odds / (1 + odds)) / (self.decay + odds)

    def outward_secant(self, odds: Interval) -> Interval:
        """(σ(z + U) − σ(z))/U, where ``odds`` is exp(−z)."""
        return self._mean_decay * (odds / (1 + odds)) / (1 + self.decay * odds)


class Link(ABC):
    logit_per_score: float
    """A logit moves by at most this times ‖u‖."""
    probabilities: Interval

    def __init__(self, scores: Interval, swing: Swing) -> None:
        self._scores, self._swing = scores, swing

    @property
    @abstractmethod
    def secants(self) -> tuple[Array, Array]:
        """S⁻ and S⁺."""

    @abstractmethod
    def jacobian_times(self, omega: Interval) -> Interval:
        """p′ times ``omega``."""

    @abstractmethod
    def skew(self, omega: Interval, balls: int) -> Array:
        """skew(``omega``) on the first few ``balls``."""

    @abstractmethod
    def spread(self, omega: Interval) -> Array:
        """spread(``omega``), (n,)."""

    @abstractmethod
    def labels(self, target: Array) -> Array:
        """y, from the class numbers in ``target``."""


class Sigmoid(Link):
    """p = σ(z). Exactly, Δp − p′u = (χ(u) − p) u Δp, with χ(u) = 1/u − 1/(exp(u) − 1) within τ of ½."""

    logit_per_score = 1.0

    def __init__(self, scores: Interval, swing: Swing) -> None:
        super().__init__(scores, swing)
        both = Interval.stack([scores[:, 0], Interval.of(np.zeros(len(scores.low)))])
        self.probabilities = _softmax(both.T)[:, :1]

    @cached_property
    def secants(self) -> tuple[Array, Array]:
        """Both fall as |z| grows. The secant is least at the far outward end, and has one peak inward, past 0."""
        size, swing = abs(self._scores[:, 0]), self._swing
        least = swing.outward_secant(Interval.of(-size.high).exp()).low
        near = np.minimum(size.low, _FLAT_SCORE)
        odds = Interval.of(-near).exp()
        rises_until = _before_the_peak(near, 1 / (1 + odds))
        peak = _sigmoid_slope(Interval.of(-rises_until).exp()).high
        rising = swing.size <= below(near + rises_until)
        return np.maximum(least, 0), np.where(rising, swing.inward_secant(odds).high, peak)

    def jacobian_times(self, omega: Interval) -> Interval:
        return self.probabilities * (1 - self.probabilities) * omega

    def skew(self, omega: Interval, balls: int) -> Array:
        centre = (omega * (0.5 - self.probabilities)).high[:, 0]
        return above(centre) + above(abs(omega).high[:, 0] * self._swing.asymmetry[:balls])

    def spread(self, omega: Interval) -> Array:
        return omega.square().high[:, 0]

    def labels(self, target: Array) -> Array:
        return target[:, None]


class SoftmaxLink(Link):
    """Along z + su, with means under p(z + su):  u·Δp = ∫ Var u  and  ω·(Δp − p′u) = ∫ (1 − s) E (ω − Eω)(u − Eu)².

    The logit of any set of classes, and the logarithm of Var u, move by at most max u − min u ≤ √2 ‖u‖.
    """

    logit_per_score = above(2**0.5)

    def __init__(self, scores: Interval, swing: Swing) -> None:
        super().__init__(scores, swing)
        self.probabilities = _softmax(scores)

    @cached_property
    def secants(self) -> tuple[Array, Array]:
        """By Gershgorin's discs, p′ ⪯ 2 max p_k(1 − p_k). That is 2σ′ at the logit of the likeliest class."""
        top = np.clip(self.probabilities.low.max(axis=1), 0.5, 1 - 1e-12)
        odds = (1 - Interval.of(top)) / top
        stays_likeliest = odds.high <= self._swing.decay.low
        greatest = np.where(stays_likeliest, 2 * self._swing.inward_secant(odds).high, 0.5)
        return np.zeros_like(greatest), greatest

    def jacobian_times(self, omega: Interval) -> Interval:
        return self.probabilities * (omega - (self.probabilities * omega).sum()[:, None])

    def skew(self, omega: Interval, balls: int) -> Array:
        """ω − Eω ≤ max ω − Eω, which is the range of ω times a probability whose odds grow by at most exp(U)."""
        shortfall = (omega.high.max(axis=1, keepdims=True) - omega).high
        widest = shortfall.max(axis=1)
        share = np.clip(above((self.probabilities * shortfall).sum().high / widest), 1e-12, 1)
        grown = share / (share + (1 - share) * self._swing.decay.low[:balls])
        return above(widest * grown * (0.5 + self._swing.asymmetry[:balls]))

    def spread(self, omega: Interval) -> Array:
        """Δp sums to 0, so any constant may be taken from ω."""
        return (omega - omega.middle.mean(axis=1, keepdims=True)).square().sum().high

    def labels(self, target: Array) -> Array:
        return (target[:, None] == np.arange(self._scores.low.shape[1])).astype(float)


def _softmax(scores: Interval) -> Interval:
    odds = (scores - scores.high.max(axis=1, keepdims=True)).exp()
    return odds / odds.sum()[:, None]


def _sigmoid_slope(odds: Interval) -> Interval:
    return odds / (1 + odds).square()


def _before_the_peak(score: Array, probability: Interval) -> Array:
    """A b ≥ 0 such that σ′(b) is at least the secant from −b to ``score``. No secant from there is steeper."""
    before, after = np.zeros_like(score), score
    for _ in range(_BISECTIONS):
        middle = (before + after) / 2
        odds = Interval.of(-middle).exp()
        rising = (_sigmoid_slope(odds) * (Interval.of(score) + middle) + odds / (1 + odds) - probability).low >= 0
        before, after = np.where(rising, middle, before), np.where(rising, after, middle)
    return before
