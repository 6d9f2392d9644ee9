"""The constants of logistic and softmax regression, summed from those of each row.

A row has the features ξ and the weight w = 1/(its owner's rows). Its scores move by u = δξ, and it sees its owner's
vector v_j as ω = v_j ξ. With the link's bounds, and κ = e_j + skew(ω), on a ball of radius r:

    H_j = λ_max(Σ w S⁺ ξξ′)
    K ≤ r² max(0, λ_max(Σ w κ S ξξ′)),   S = S⁺ where κ > 0, else S⁻                   tight near the path
    K ≤ Σ w S⁺ spread(ω)/(−4e_j) + r ‖Σ ∇²f_j v_j‖,   if every e_j < 0                  tight far from it
"""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.game.losses import LinearModel
from gametools.proofs.convex.assumptions import FARTHEST, ConvexLosses, Expansion
from gametools.proofs.convex.eigenvalues import OuterProducts
from gametools.proofs.convex.links import Link, Swing
from gametools.proofs.convex.outward import Interval, above
from gametools.tables.partition import Rows

_TYPICAL_SWINGS = 0.1 * 1.6 ** np.arange(11)
"""How far a row of mean length may move its logit in each ball but the last."""


class ClassifierLosses(ConvexLosses):
    def __init__(self, link: type[Link], model: LinearModel, clients: Sequence[Rows], l2: float) -> None:
        counts = np.array([len(rows.target) for rows in clients])
        self._link, self._outputs, self.convexity = link, model.outputs, l2
        self.features = np.concatenate([rows.features for rows in clients])
        self._target = np.concatenate([rows.target for rows in clients])
        self.owner = np.repeat(np.arange(len(counts)), counts)
        self.row_weights = 1 / Interval.of(counts[self.owner])
        self._owned = [slice(*ends) for ends in itertools.pairwise([0, *np.cumsum(counts)])]
        self.outer = OuterProducts.of(self.features)
        self._lengths = Interval.of(self.features).norm().high
        slopes, mean_slope = self.curvatures(np.full((1, len(self.owner)), model.link_curvature))
        self.smoothness, self.mean_smoothness = slopes[:, 0], float(mean_slope[0])
        shares = self.row_weights * self._lengths
        self.gradient_bound = float(above(model.link_slope * max(shares[own].sum().high for own in self._owned)))
        typical = link.logit_per_score * max(self._lengths.mean(), 1e-20)
        self.radii = np.append(_TYPICAL_SWINGS / typical, FARTHEST)

    def gradients(self, theta: Interval) -> Interval:
        link = self._link_at(theta)
        return self.row_means(link.probabilities - link.labels(self._target)) + self.convexity * theta

    def around(self, theta: Interval) -> Expansion:
        return _ClassifierExpansion(self, self._link_at(theta))

    def curvatures(self, secants: Array) -> tuple[Array, Array]:
        """H_j and H₀, from the rows' greatest ``secants`` (balls, n)."""
        weights = above(self.row_weights.high * secants)
        each = np.array([self.outer[own].top_eigenvalue(weights[:, own]) for own in self._owned])
        return each, above(self.outer.top_eigenvalue(weights) / len(each))

    def row_means(self, slopes: Interval) -> Interval:
        """(N, d): each client's mean of ``slopes`` (n, outputs) times ξ′."""
        weighted = slopes * self.row_weights[:, None]
        return Interval.stack([(weighted[own].T @ self.features[own]).reshape(-1) for own in self._owned])

    def own_scores(self, vectors: Interval) -> Interval:
        """ω (n, outputs), from each client's one of the ``vectors``."""
        parts = [self._scores(vectors[client], own) for client, own in enumerate(self._owned)]
        return Interval(np.concatenate([part.low for part in parts]), np.concatenate([part.high for part in parts]))

    @cached_property
    def _swing(self) -> Swing:
        return Swing(above(self._link.logit_per_score * self.radii[:, None] * self._lengths))

    def _scores(self, theta: Interval, rows: slice) -> Interval:
        return (theta.reshape(self._outputs, -1) @ self.features[rows].T).T

    def _link_at(self, theta: Interval) -> Link:
        return self._link(self._scores(theta, slice(None)), self._swing)


class _ClassifierExpansion(Expansion):
    def __init__(self, losses: ClassifierLosses, link: Link) -> None:
        self._losses, self._link, self.radii = losses, link, losses.radii
        self.curvatures, self.mean_curvature = losses.curvatures(link.secants[1])

    def hessian_sum(self, vectors: Interval) -> Interval:
        return self._hessian_sum(self._losses.own_scores(vectors))

    def remainder(self, vectors: Interval, weights: Array, distances: Array) -> Array:
        losses, balls, ball = self._losses, weights.shape[1], self.ball_of(distances)
        least, greatest = (secants[:balls] for secants in self._link.secants)
        omega, row_weights = losses.own_scores(vectors), losses.row_weights.high

        kappa = above(weights)[..., losses.owner] + above(self._link.skew(omega, balls))
        growth = losses.outer.top_eigenvalue(above(kappa * row_weights * np.where(kappa > 0, greatest, least)))
        near = above(growth[:, ball] * distances**2)

        paid_for = weights.max(axis=-1) < 0
        rates = np.where(paid_for[..., None], -4 * weights, 1)[..., losses.owner]
        offset = Interval.of(above(row_weights * greatest * self._link.spread(omega) / rates)).sum().high
        slope = self._hessian_sum(omega).norm().high
        far = above(offset)[:, ball] + above(slope * distances)
        return np.where(paid_for[:, ball], np.minimum(near, far), near)

    def _hessian_sum(self, omega: Interval) -> Interval:
        return self._losses.row_means(self._link.jacobian_times(omega)).sum(axis=0)
