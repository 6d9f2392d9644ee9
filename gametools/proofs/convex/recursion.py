"""One round backwards: from the costate λ′ and the cost-to-go V′ after it, to λ and V before it.

For every ‖δ‖ ≤ r and every allowed scaling, with δ′ the change of the model before projection,

    the round's gain in payments + λ′·δ′ + V′(‖δ′‖)  ≤  λ·δ + V(r)

The costate makes the terms of first order in δ cancel. With s_i = −1 and s_j = 1/(N − 1) for the others,

    v_j = 2C s_j ḡ_j − hλ′,     λ = λ′ + Σ_j ∇²F_j v_j

What is left is the lie's own gain, −Cn₀² with n₀ = ‖Δd_i‖, and a remainder R. Gradients that change much also
contract much, so a price ν ≥ 0 on the contraction pays for R:

    a truthful step leaves a distance of at most y,   y² = q²r² − cE,   c = γ(2q − γH₀),   E = mean_j E_j
    R ≤ K(r, ν) + ν(q²r² − y²),    where K has the weights  e_j = C s_j (H_j + 2m) − νc/N,  e_i = −2Cm − νc/N
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.game.actions import ActionSet
from gametools.proofs.convex.grid import CostToGo, Grid
from gametools.proofs.convex.lies import BestLies, branches
from gametools.proofs.convex.outward import Interval, above, below
from gametools.proofs.convex.truthful import TruthfulRound


@dataclass(frozen=True, eq=False)
class BackwardStep:
    played: TruthfulRound
    client: int
    constant: float
    """C."""
    following_costate: Array
    """λ′."""

    @cached_property
    def gradient_costates(self) -> Interval:
        """v, (N, d): what a change of each client's gradient is worth."""
        receipts = self.played.gradients * (self._signs * (2 * self.constant))[:, None]
        return receipts - self.played.share * self.following_costate

    @cached_property
    def costate(self) -> Interval:
        """λ. The round before takes its middle, and V pays for the error."""
        vectors, played = self.gradient_costates, self.played
        penalty = played.losses.convexity * vectors.sum(axis=0)
        return self.following_costate + penalty + played.expansion.hessian_sum(vectors)

    @cached_property
    def contraction_rates(self) -> Array:
        """c on each ball. The step condition keeps the exact one from being negative."""
        played = self.played
        mean_curvature = np.minimum(played.expansion.mean_curvature, played.losses.mean_smoothness)
        rates = (2 * played.contraction - Interval.of(mean_curvature) * played.step_size) * played.step_size
        return rates.clip(0).low

    def remainder(self, prices: Array, distances: Array) -> Array:
        """K for each of the ``prices`` and ``distances``."""
        expansion, count = self.played.expansion, self.played.clients
        balls = expansion.ball_of(distances[-1:])[0] + 1
        curvatures = expansion.curvatures.T[:balls] * (np.arange(count) != self.client)
        receipts = (Interval.of(curvatures) + 2 * self.played.losses.convexity) * self._signs * self.constant
        weights = receipts - Interval.of(prices[:, None, None]) * self.contraction_rates[:balls, None] / count
        return expansion.remainder(self.gradient_costates, weights.high, distances)

    def cost_to_go(self, following: CostToGo, actions: ActionSet, grid: Grid, nodes: Array) -> CostToGo:
        """V at the ``nodes``, from V′ = ``following``, over the ``actions``, on the levels and prices of ``grid``.

        The change n = ‖Δg_i‖ lies in some level [n⁻, n⁺], and y in some cell (y⁻, y⁺]. Then n₀ ≥ n⁻ − mr,
        n₀ ≤ H_i r and E ≥ n₀²/(N H_i), which rules out levels and cells. Over the rest,

            V(r) = max_level min_ν [ K(r, ν) + νq²r² − Cn₀² + max_cell (B_level(y⁺) − ν(y⁻)²) ]
        """
        played, client = self.played, self.client
        convexity, ball = abs(played.losses.convexity), played.expansion.ball_of(nodes)
        curvature = above(played.expansion.curvatures[client, ball])
        largest_n0 = above(curvature * nodes)
        largest_n = above(largest_n0 + convexity * nodes).max()
        far_matters = actions != ActionSet(low=1.0)
        edges = grid.levels(played.gradient_norms.high[client], largest_n, far_matters)

        cost = lie_cost(played, self.constant)
        lies = branches(actions, self.following_costate, played.gradients[client], edges[1:], played.share, cost)
        cell_ends = above(played.contraction.high * nodes)
        best_lies = BestLies(following, grid, list(lies), float(cost.low), cell_ends)

        prices = grid.prices(float(cost.low))
        paid = above(self.remainder(prices, nodes)) + above(prices[:, None] * cell_ends**2)
        refunds = above(-prices[:, None] * np.append(0, cell_ends[:-1]) ** 2)
        shrinkage = self.contraction_rates[ball] / (played.clients * curvature)
        from_penalty, squares = above(convexity * nodes), above(cell_ends**2)

        values = np.full(len(nodes), -np.inf)
        # Where n⁺ ≤ mr, the next level up has n₀ = 0 as well, and its lies include this level's.
        needed = [*np.searchsorted(from_penalty, edges[1:-1]), len(nodes)]
        for level, (least_n, count) in enumerate(zip(edges[:-1], needed, strict=True)):
            n0 = np.maximum(below(least_n - from_penalty[:count]), 0)
            y_squared = squares[:count] + above(-shrinkage[:count] * n0**2)
            possible = np.flatnonzero((n0 <= largest_n0[:count]) & (y_squared >= 0))
            last_cell = np.minimum(np.searchsorted(cell_ends, above(np.sqrt(y_squared[possible]))), possible)
            cells = above(best_lies(level, count)) + refunds[:, :count]
            over_cells = np.maximum.accumulate(cells, axis=1).take(last_cell, axis=1)
            total = (paid.take(possible, axis=1) + over_cells).min(axis=0) + above(-self.constant * n0[possible] ** 2)
            values[possible] = np.maximum(values[possible], total)
        return CostToGo.tightened(nodes, above(values) + above(self.costate.error * nodes))

    @cached_property
    def _signs(self) -> Interval:
        count = self.played.clients
        return Interval.of(np.where(np.arange(count) == self.client, 1.0 - count, 1.0)) / (count - 1)


def lie_cost(played: TruthfulRound, constant: float) -> Interval:
    """k = C/h², for C = ``constant`` in the round ``played``."""
    return (constant / played.share.square()).clip(0)
