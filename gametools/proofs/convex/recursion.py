"""The backward recursion: a costate λ and a cost-to-go V, such that the rest of the gain is at most λ·δ + V(‖δ‖).

δ is the change of the model from the truthful path. Client i scales its gradient g_i by a, under the step size γ and
the payment constant C. Each loss is F_j = f_j + (m/2)‖θ‖², where f_j is convex with the curvature H_j, and their mean
with H₀. Δd_j is the change of ∇f_j, and E_j = δ·Δd_j ≥ 0. Put h = γ/N, q = 1 − γm and k = C/h².

**The end.** ``Reward`` gives the last λ and V.

**A round** goes from λ′ and V′ after it to λ and V before it (``BackwardStep``). For every ‖δ‖ ≤ r and every allowed
scaling, with δ′ the change of the model before projection,

    the round's gain in payments + λ′·δ′ + V′(‖δ′‖)  ≤  λ·δ + V(r)

The costate makes the terms of first order in δ cancel. With s_i = −1 and s_j = 1/(N − 1) for the others,

    v_j = 2C s_j ḡ_j − hλ′,     λ = λ′ + Σ_j ∇²F_j v_j

What is left is the lie's own gain, −Cn₀² with n₀ = ‖Δd_i‖, and a remainder R. Gradients that change much also
contract much, so a price ν ≥ 0 on the contraction pays for R. With K the losses' ``Expansion.remainder``:

    a truthful step leaves a distance of at most y,   y² = q²r² − cE,   c = γ(2q − γH₀),   E = mean_j E_j
    R ≤ K(r, ν) + ν(q²r² − y²),    where K has the weights  e_j = C s_j (H_j + 2m) − νc/N,  e_i = −2Cm − νc/N

**The lie** needs no grid of its own (``BestLies``). It moves the model by w = h|a − 1|‖g_i‖, and so leads to a distance
of at most y + w. With ĝ the direction of g_i, its own gain is

    a ≥ 1:   w (−λ′·ĝ − 2kh‖g_i‖) − kw²           a ≤ 1:   w (λ′·ĝ + 2kh‖g_i‖) − kw²

Both depend on g_i, whose change n = ‖Δg_i‖ is cut into levels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gametools.base.arrays import Array
from gametools.game.actions import ActionSet
from gametools.game.game import Game
from gametools.proofs.convex.grid import CostToGo, Grid
from gametools.proofs.convex.losses import ConvexLosses
from gametools.proofs.convex.outward import IntervalArray, above, below, summing_error
from gametools.proofs.convex.truthful import TruthfulRound


@dataclass(frozen=True, eq=False)
class Reward:
    """The reward is −Σ_j W_j F_j, on held-out rows where there are some.

    By convexity an ally's loss (W_j > 0) lies above its tangent, and by smoothness a rival's not far above it:

        the reward's change ≤ λ·δ + (Σ_j H_j max(−W_j, 0) − m Σ_j W_j) ‖δ‖²/2,    λ = −Σ_j W_j ∇F_j(θ̄)
    """

    gradient: IntervalArray
    """λ."""
    growth: float
    """The factor of ‖δ‖², or 0 if it is negative."""

    @classmethod
    def of(cls, game: Game, client: int, scored: ConvexLosses, final: IntervalArray) -> Self:
        """That of ``client`` in ``game``, from the ``scored`` losses at the ``final`` truthful model."""
        row = np.eye(1, game.clients, client)[0] if game.reward_weights is None else game.reward_weights[client]
        weights = IntervalArray.of(row) * game.population.loss_scale
        curvature = ((-weights).clip(0) * scored.smoothness - weights * scored.convexity).sum()
        gradient = -(scored.gradients(final) * weights[:, None]).sum(axis=0)
        return cls(gradient, max(float(curvature.high) / 2, 0.0))

    def remainder(self, distances: Array) -> Array:
        """At least the reward's change less ``gradient.middle``·δ, for δ within each of the ``distances``."""
        return above(self.gradient.error * distances + self.growth * distances**2)

    def change(self, distances: Array) -> Array:
        """At least the reward's change, for δ within each of the ``distances``."""
        return above(self.gradient.norm().high * distances + self.growth * distances**2)


class Branch(NamedTuple):
    """For each level of n, some lies gain at most ``offset`` + ``slope``·w − kw², with w from ``least`` to ``most``."""

    slope: Array
    least: Array
    most: Array
    offset: Array


def branches(
    actions: ActionSet,
    costate: Array,
    gradient: IntervalArray,
    changes: Array,
    share: IntervalArray,
    cost: IntervalArray,
) -> Iterator[Branch]:
    """Bounds that together cover every allowed scaling.

    Parameters
    ----------
    actions
        The allowed scalings.
    costate, gradient
        λ′ and ḡ_i.
    changes
        For each level, the most that g_i differs from ḡ_i.
    share, cost
        h and k.
    """
    moves = (share * gradient.norm().widened(changes)).clip(0)  # h‖g_i‖
    zero = np.zeros(len(changes))
    slope = best_alignment(-costate, gradient, changes) - 2 * cost * moves
    yield Branch(slope.high, zero, above((actions.high - 1) * moves.high), zero)
    if actions.low >= 1:
        return
    alignment, most = best_alignment(costate, gradient, changes), above((1 - actions.low) * moves.high)
    if not actions.has_gap:
        yield Branch((alignment + 2 * cost * moves).high, zero, most, zero)
        return
    # A flip has w ≥ 2h‖g_i‖, and is free at that end. All flips up to the level's longest free one count as that one.
    free, shortest = 2 * moves.high, 2 * moves.low
    gain = above(alignment * np.where(alignment > 0, free, shortest))
    if cost.low > 0:  # a = −1 gains 2hλ′·g_i, and going e further adds at most e (λ′·ĝ − 2kh‖g_i‖) − ke²
        linear = (gradient * costate).sum() + IntervalArray.of(costate).norm() * changes
        further = (alignment - cost * shortest).clip(0).square() / (4 * cost.low)
        gain = np.minimum(gain, (2 * share * linear + further).high)
    slope = (alignment + IntervalArray.of(cost.low) * free).high
    offset = gain - (slope - IntervalArray.of(cost.low) * free) * free
    yield Branch(slope, free, np.maximum(most, free), offset.high)


def best_alignment(direction: Array, gradient: IntervalArray, changes: Array) -> Array:
    """At least ``direction``·g/‖g‖ for all g within ``changes`` of ``gradient``: g turns by at most asin(n/‖ḡ‖)."""
    length, size = IntervalArray.of(direction).norm(), IntervalArray.of(gradient.middle).norm()
    if size.low == 0:
        return np.full(len(changes), length.high)
    sine = np.minimum(above((changes + gradient.error) / size.low), 1)
    cosine = (1 - IntervalArray.of(sine).square()).sqrt()
    along = (IntervalArray.of(direction) * gradient.middle).sum() / size
    across = (length.square() - along.square()).sqrt()
    stops_short = (sine < 1) & (along.high < (length * cosine).low)
    return np.where(stops_short, (along * cosine + across * sine).high, length.high)


class ConcaveMajorant:
    """A concave, piecewise linear W with V(z) ≤ W(z) + kz² up to the last node.

    On a cell, kz² lies at most k·width²/4 under its chord. So it is enough that at each node W + kz² is that much above
    the values of both cells that meet there.
    """

    def __init__(self, value: CostToGo, cost: float) -> None:
        """For V = ``value`` and k = ``cost``."""
        from scipy.optimize import isotonic_regression

        nodes, widths = value.nodes, np.diff(value.nodes)
        cells = above(value.values[1:]) + above(cost * widths**2 / 4)
        heights = above(np.maximum(np.append(cells, cells[-1]), np.append(cells[0], cells))) + above(-cost * nodes**2)
        # The hull is only a proposal. It aims a little high, so that the check below seldom has to lift it.
        aims = heights + 64 * summing_error(len(nodes)) * np.maximum.accumulate(np.abs(heights) + cost * nodes**2)
        hull = isotonic_regression(np.diff(aims) / widths, weights=widths, increasing=False)
        self.corners = nodes[hull.blocks]
        self.slopes = np.minimum.accumulate(hull.x[hull.blocks[:-1]])
        # Piece b is intercept_b + slope_b·z. Pieces meet at the corners, so no term of this sum is negative.
        steps = np.cumsum(np.append(0, -np.diff(self.slopes) * self.corners[1:-1]))
        intercepts = aims[0] + IntervalArray.of(steps).widened(summing_error(len(steps)) * steps)
        piece = self.piece_at(nodes)
        shortfall = (heights - intercepts[piece] - IntervalArray.of(self.slopes[piece]) * nodes).high.max()
        self.intercepts = above((intercepts + max(shortfall, 0)).high)

    def piece_at(self, distances: Array) -> np.ndarray:
        """The piece over each of the ``distances``. Any other lies higher there."""
        return np.searchsorted(self.corners[1:-1], distances)


class BestLies:
    """B_level(y): at least the most that a lie's gain and V′(y + w) come to.

    With z = y + w, the sum is at most offset + W(z) + (slope + 2ky) z − slope·y − ky². That is concave in z, and peaks
    at the corner where W's slope passes −(slope + 2ky).

    Parameters
    ----------
    following, grid
        V′, and the grid that extends its nodes.
    lies
        The round's branches.
    cost
        At most k.
    truthful
        The distances y, in rising order.
    """

    def __init__(self, following: CostToGo, grid: Grid, lies: list[Branch], cost: float, truthful: Array) -> None:
        # V′ is flat past its last node, so no lie goes further than it would for its own gain.
        longest = max(_longest_useful(branch, cost) for branch in lies)
        nodes = grid.nodes(above(max(following.nodes[-1], truthful[-1]) + longest))
        self._majorant = ConcaveMajorant(CostToGo(nodes, following(nodes)), cost)
        self._lies, self._truthful = lies, truthful
        self._linear, self._squared = above(2 * cost * truthful), above(-cost * truthful**2)

    def __call__(self, level: int, count: int) -> Array:
        """B of this ``level``, at the first ``count`` of the distances."""
        majorant, y, best = self._majorant, self._truthful[:count], np.full(count, -np.inf)
        for branch in self._lies:
            slope, least, most, offset = (part[level] for part in branch)
            total_slope = above(slope) + self._linear[:count]
            peak = majorant.corners[np.searchsorted(-majorant.slopes, total_slope)]
            z = np.minimum(np.maximum(peak, below(y + least)), above(y + most))
            piece = majorant.piece_at(z)
            total = majorant.intercepts[piece] + above((majorant.slopes[piece] + total_slope) * z) + above(-slope * y)
            best = np.maximum(best, total + self._squared[:count] + above(offset))
        return best


def _longest_useful(branch: Branch, cost: float) -> float:
    unlimited = np.maximum(above(branch.slope / (2 * cost)), branch.least) if cost else np.inf
    return float(np.minimum(unlimited, branch.most).max())


@dataclass(frozen=True, eq=False)
class BackwardStep:
    """One round, from λ′ and V′ to λ and V."""

    played: TruthfulRound
    client: int
    constant: float
    """C."""
    following_costate: Array
    """λ′."""

    @cached_property
    def gradient_costates(self) -> IntervalArray:
        """v, (N, d): what a change of each client's gradient is worth."""
        receipts = self.played.gradients * (self._signs * (2 * self.constant))[:, None]
        return receipts - self.played.share * self.following_costate

    @cached_property
    def costate(self) -> IntervalArray:
        """λ. The round before takes its middle, and V pays for the error."""
        vectors, played = self.gradient_costates, self.played
        penalty = played.losses.convexity * vectors.sum(axis=0)
        return self.following_costate + penalty + played.expansion.hessian_sum(vectors)

    @cached_property
    def contraction_rates(self) -> Array:
        """c on each ball. The step condition keeps the exact one from being negative."""
        played = self.played
        mean_curvature = np.minimum(played.expansion.mean_curvature, played.losses.mean_smoothness)
        rates = (2 * played.contraction - IntervalArray.of(mean_curvature) * played.step_size) * played.step_size
        return rates.clip(0).low

    def remainder(self, prices: Array, distances: Array) -> Array:
        """K for each of the ``prices`` and ``distances``."""
        expansion, count = self.played.expansion, self.played.clients
        balls = expansion.ball_of(distances[-1:])[0] + 1
        curvatures = expansion.curvatures.T[:balls] * (np.arange(count) != self.client)
        receipts = (IntervalArray.of(curvatures) + 2 * self.played.losses.convexity) * self._signs * self.constant
        weights = receipts - IntervalArray.of(prices[:, None, None]) * self.contraction_rates[:balls, None] / count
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
    def _signs(self) -> IntervalArray:
        count = self.played.clients
        return IntervalArray.of(np.where(np.arange(count) == self.client, 1.0 - count, 1.0)) / (count - 1)


def lie_cost(played: TruthfulRound, constant: float) -> IntervalArray:
    """k = C/h², for C = ``constant`` in the round ``played``."""
    return (constant / played.share.square()).clip(0)
