"""The constants of logistic and softmax regression: those of one row, and their sums over a client's rows.

**One row.** As a function of its scores z, the loss has the gradient p(z) − y. The scores move by u with ‖u‖ ≤ U, and p
by Δp. For each U and any vector ω, a ``Link`` gives bounds in terms of the Jacobian p′ at z:

    S⁻‖u‖² ≤ u·Δp,    ‖Δp‖² ≤ S⁺ u·Δp,    ω·(Δp − p′u) ≤ skew(ω) u·Δp,    ω·Δp ≤ √(spread(ω) S⁺ u·Δp)

Scores and ω are (n, outputs) for n rows, and the bounds are (balls, n).

**The sums.** The proof asks for each client's curvature H_j, and for a bound K on the error of linearising the
gradients, given vectors v_j and weights e_j (see ``Expansion``). A row has the features ξ and the weight w = 1/(its
owner's rows). When the model moves by δ its scores move by u = δξ, and it sees its owner's vector as ω = v_j ξ. With
κ = e_j + skew(ω), on a ball of radius r:

    H_j = λ_max(Σ w S⁺ ξξ′)
    K ≤ r² max(0, λ_max(Σ w κ S ξξ′)),   S = S⁺ where κ > 0, else S⁻                   tight near the path
    K ≤ Σ w S⁺ spread(ω)/(−4e_j) + r ‖Σ ∇²f_j v_j‖,   if every e_j < 0                  tight far from it
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gametools.base.arrays import Array
from gametools.game.losses import LinearModel
from gametools.proofs.convex.losses import FARTHEST, ConvexLosses, Expansion
from gametools.proofs.convex.outward import IntervalArray, above, below, summing_error, top_eigenvalues
from gametools.tables.partition import Rows

_LEAST_SWING = 1e-3
_FLAT_SCORE = 100.0
_BISECTIONS = 8
_TYPICAL_SWINGS = 0.1 * 1.6 ** np.arange(11)
"""How far a row of mean length may move its logit in each ball but the last."""


class Swing:
    """A bound U (balls, n) on how far a logit moves, and the functions of it that every round needs."""

    def __init__(self, size: Array) -> None:
        self.size = np.maximum(size, _LEAST_SWING)  # a larger ball is sound, and spares the formulas cancellation
        self.decay = IntervalArray.of(-self.size).exp()
        self._mean_decay = (1 - self.decay) / self.size
        # τ = ½ coth(U/2) − 1/U. Under a density whose logarithm has slope at most U, |mean − ½| ≤ τ on [0, 1].
        self.asymmetry = ((1 + self.decay) / (2 * (1 - self.decay)) - 1 / IntervalArray.of(self.size)).high

    def inward_secant(self, odds: IntervalArray) -> IntervalArray:
        """(σ(z) − σ(z − U))/U, where ``odds`` is exp(−z)."""
        return self._mean_decay * (odds / (1 + odds)) / (self.decay + odds)

    def outward_secant(self, odds: IntervalArray) -> IntervalArray:
        """(σ(z + U) − σ(z))/U, where ``odds`` is exp(−z)."""
        return self._mean_decay * (odds / (1 + odds)) / (1 + self.decay * odds)


class Link(ABC):
    logit_per_score: float
    """A logit moves by at most this times ‖u‖."""
    probabilities: IntervalArray

    def __init__(self, scores: IntervalArray, swing: Swing) -> None:
        self._scores, self._swing = scores, swing

    @property
    @abstractmethod
    def secants(self) -> tuple[Array, Array]:
        """S⁻ and S⁺."""

    @abstractmethod
    def jacobian_times(self, omega: IntervalArray) -> IntervalArray:
        """p′ times ``omega``."""

    @abstractmethod
    def skew(self, omega: IntervalArray, balls: int) -> Array:
        """skew(``omega``) on the first few ``balls``."""

    @abstractmethod
    def spread(self, omega: IntervalArray) -> Array:
        """spread(``omega``), (n,)."""

    @abstractmethod
    def labels(self, target: Array) -> Array:
        """y, from the class numbers in ``target``."""


class Sigmoid(Link):
    """p = σ(z). Exactly, Δp − p′u = (χ(u) − p) u Δp, with χ(u) = 1/u − 1/(exp(u) − 1) within τ of ½."""

    logit_per_score = 1.0

    def __init__(self, scores: IntervalArray, swing: Swing) -> None:
        super().__init__(scores, swing)
        both = IntervalArray.stack([scores[:, 0], IntervalArray.of(np.zeros(len(scores.low)))])
        self.probabilities = _softmax(both.T)[:, :1]

    @cached_property
    def secants(self) -> tuple[Array, Array]:
        """Both fall as |z| grows. The secant is least at the far outward end, and has one peak inward, past 0."""
        size, swing = abs(self._scores[:, 0]), self._swing
        least = swing.outward_secant(IntervalArray.of(-size.high).exp()).low
        near = np.minimum(size.low, _FLAT_SCORE)
        odds = IntervalArray.of(-near).exp()
        rises_until = _before_the_peak(near, 1 / (1 + odds))
        peak = _sigmoid_slope(IntervalArray.of(-rises_until).exp()).high
        rising = swing.size <= below(near + rises_until)
        return np.maximum(least, 0), np.where(rising, swing.inward_secant(odds).high, peak)

    def jacobian_times(self, omega: IntervalArray) -> IntervalArray:
        return self.probabilities * (1 - self.probabilities) * omega

    def skew(self, omega: IntervalArray, balls: int) -> Array:
        centre = (omega * (0.5 - self.probabilities)).high[:, 0]
        return above(centre) + above(abs(omega).high[:, 0] * self._swing.asymmetry[:balls])

    def spread(self, omega: IntervalArray) -> Array:
        return omega.square().high[:, 0]

    def labels(self, target: Array) -> Array:
        return target[:, None]


class SoftmaxLink(Link):
    """Along z + su, with means under p(z + su):  u·Δp = ∫ Var u  and  ω·(Δp − p′u) = ∫ (1 − s) E (ω − Eω)(u − Eu)².

    The logit of any set of classes, and the logarithm of Var u, move by at most max u − min u ≤ √2 ‖u‖.
    """

    logit_per_score = above(2**0.5)

    def __init__(self, scores: IntervalArray, swing: Swing) -> None:
        super().__init__(scores, swing)
        self.probabilities = _softmax(scores)

    @cached_property
    def secants(self) -> tuple[Array, Array]:
        """By Gershgorin's discs, p′ ⪯ 2 max p_k(1 − p_k). That is 2σ′ at the logit of the likeliest class."""
        top = np.clip(self.probabilities.low.max(axis=1), 0.5, 1 - 1e-12)
        odds = (1 - IntervalArray.of(top)) / top
        stays_likeliest = odds.high <= self._swing.decay.low
        greatest = np.where(stays_likeliest, 2 * self._swing.inward_secant(odds).high, 0.5)
        return np.zeros_like(greatest), greatest

    def jacobian_times(self, omega: IntervalArray) -> IntervalArray:
        return self.probabilities * (omega - (self.probabilities * omega).sum()[:, None])

    def skew(self, omega: IntervalArray, balls: int) -> Array:
        """ω − Eω ≤ max ω − Eω, which is the range of ω times a probability whose odds grow by at most exp(U)."""
        shortfall = (omega.high.max(axis=1, keepdims=True) - omega).high
        widest = shortfall.max(axis=1)
        share = np.clip(above((self.probabilities * shortfall).sum().high / widest), 1e-12, 1)
        grown = share / (share + (1 - share) * self._swing.decay.low[:balls])
        return above(widest * grown * (0.5 + self._swing.asymmetry[:balls]))

    def spread(self, omega: IntervalArray) -> Array:
        """Δp sums to 0, so any constant may be taken from ω."""
        return (omega - omega.middle.mean(axis=1, keepdims=True)).square().sum().high

    def labels(self, target: Array) -> Array:
        return (target[:, None] == np.arange(self._scores.low.shape[1])).astype(float)


def _softmax(scores: IntervalArray) -> IntervalArray:
    odds = (scores - scores.high.max(axis=1, keepdims=True)).exp()
    return odds / odds.sum()[:, None]


def _sigmoid_slope(odds: IntervalArray) -> IntervalArray:
    return odds / (1 + odds).square()


def _before_the_peak(score: Array, probability: IntervalArray) -> Array:
    """A b ≥ 0 such that σ′(b) is at least the secant from −b to ``score``. No secant from there is steeper."""
    before, after = np.zeros_like(score), score
    for _ in range(_BISECTIONS):
        middle = (before + after) / 2
        odds = IntervalArray.of(-middle).exp()
        rising = (_sigmoid_slope(odds) * (IntervalArray.of(score) + middle) + odds / (1 + odds) - probability).low >= 0
        before, after = np.where(rising, middle, before), np.where(rising, after, middle)
    return before


class ClassifierLosses(ConvexLosses):
    def __init__(self, link: type[Link], model: LinearModel, clients: Sequence[Rows], l2: float) -> None:
        counts = np.array([len(rows.target) for rows in clients])
        self._link, self._outputs, self.convexity = link, model.outputs, l2
        self.features = np.concatenate([rows.features for rows in clients])
        self._target = np.concatenate([rows.target for rows in clients])
        self.owner = np.repeat(np.arange(len(counts)), counts)
        self.row_weights = 1 / IntervalArray.of(counts[self.owner])
        self._owned = [slice(*ends) for ends in itertools.pairwise([0, *np.cumsum(counts)])]
        self.outer = OuterProducts.of(self.features)
        self._lengths = IntervalArray.of(self.features).norm().high
        slopes, mean_slope = self.curvatures(np.full((1, len(self.owner)), model.link_curvature))
        self.smoothness, self.mean_smoothness = slopes[:, 0], float(mean_slope[0])
        shares = self.row_weights * self._lengths
        self.gradient_bound = float(above(model.link_slope * max(shares[own].sum().high for own in self._owned)))
        typical = link.logit_per_score * max(self._lengths.mean(), 1e-20)
        self.radii = np.append(_TYPICAL_SWINGS / typical, FARTHEST)

    def gradients(self, theta: IntervalArray) -> IntervalArray:
        link = self._link_at(theta)
        return self.row_means(link.probabilities - link.labels(self._target)) + self.convexity * theta

    def around(self, theta: IntervalArray) -> Expansion:
        return _ClassifierExpansion(self, self._link_at(theta))

    def curvatures(self, secants: Array) -> tuple[Array, Array]:
        """H_j and H₀, from the rows' greatest ``secants`` (balls, n)."""
        weights = above(self.row_weights.high * secants)
        each = np.array([self.outer[own].top_eigenvalue(weights[:, own]) for own in self._owned])
        return each, above(self.outer.top_eigenvalue(weights) / len(each))

    def row_means(self, slopes: IntervalArray) -> IntervalArray:
        """(N, d): each client's mean of ``slopes`` (n, outputs) times ξ′."""
        weighted = slopes * self.row_weights[:, None]
        return IntervalArray.stack([(weighted[own].T @ self.features[own]).reshape(-1) for own in self._owned])

    def own_scores(self, vectors: IntervalArray) -> IntervalArray:
        """ω (n, outputs), from each client's one of the ``vectors``."""
        parts = [self._scores(vectors[client], own) for client, own in enumerate(self._owned)]
        return IntervalArray(
            np.concatenate([part.low for part in parts]), np.concatenate([part.high for part in parts])
        )

    @cached_property
    def _swing(self) -> Swing:
        return Swing(above(self._link.logit_per_score * self.radii[:, None] * self._lengths))

    def _scores(self, theta: IntervalArray, rows: slice) -> IntervalArray:
        return (theta.reshape(self._outputs, -1) @ self.features[rows].T).T

    def _link_at(self, theta: IntervalArray) -> Link:
        return self._link(self._scores(theta, slice(None)), self._swing)


class _ClassifierExpansion(Expansion):
    def __init__(self, losses: ClassifierLosses, link: Link) -> None:
        self._losses, self._link, self.radii = losses, link, losses.radii
        self.curvatures, self.mean_curvature = losses.curvatures(link.secants[1])

    def hessian_sum(self, vectors: IntervalArray) -> IntervalArray:
        return self._hessian_sum(self._losses.own_scores(vectors))

    def remainder(self, vectors: IntervalArray, weights: Array, distances: Array) -> Array:
        losses, balls, ball = self._losses, weights.shape[1], self.ball_of(distances)
        least, greatest = (secants[:balls] for secants in self._link.secants)
        omega, row_weights = losses.own_scores(vectors), losses.row_weights.high

        kappa = above(weights)[..., losses.owner] + above(self._link.skew(omega, balls))
        growth = losses.outer.top_eigenvalue(above(kappa * row_weights * np.where(kappa > 0, greatest, least)))
        near = above(growth[:, ball] * distances**2)

        paid_for = weights.max(axis=-1) < 0
        rates = np.where(paid_for[..., None], -4 * weights, 1)[..., losses.owner]
        offset = IntervalArray.of(above(row_weights * greatest * self._link.spread(omega) / rates)).sum().high
        slope = self._hessian_sum(omega).norm().high
        far = above(offset)[:, ball] + above(slope * distances)
        return np.where(paid_for[:, ball], np.minimum(near, far), near)

    def _hessian_sum(self, omega: IntervalArray) -> IntervalArray:
        return self._losses.row_means(self._link.jacobian_times(omega)).sum(axis=0)


@dataclass(frozen=True, eq=False)
class OuterProducts:
    """The matrices ξξ′ of some rows ξ."""

    triangles: Array
    """(n, p(p + 1)/2): the entries on and under the diagonal."""
    squared_lengths: Array
    width: int

    @classmethod
    def of(cls, features: Array) -> Self:
        """Those of the rows of ``features``."""
        rows, columns = np.tril_indices(features.shape[1])
        lengths = IntervalArray.of(features).square().sum().high
        return cls(np.ascontiguousarray(features[:, rows] * features[:, columns]), lengths, features.shape[1])

    def __getitem__(self, rows: slice) -> "OuterProducts":
        return OuterProducts(self.triangles[rows], self.squared_lengths[rows], self.width)

    def top_eigenvalue(self, weights: Array) -> Array:
        """At least max(0, λ_max(Σ w ξξ′)), for ``weights`` (..., n)."""
        top, positive = np.zeros(weights.shape[:-1]), ~(weights.max(axis=-1) <= 0)
        weights = weights[positive]
        rows, columns = np.tril_indices(self.width)
        matrices = np.empty((len(weights), self.width, self.width))
        matrices[:, rows, columns] = matrices[:, columns, rows] = weights @ self.triangles
        error = summing_error(len(self.triangles)) * (np.abs(weights) @ self.squared_lengths)
        top[positive] = top_eigenvalues(matrices, error)
        return np.maximum(top, 0)
