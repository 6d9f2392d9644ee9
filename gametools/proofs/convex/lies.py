"""The best lie of one round, which needs no grid of its own.

A scaling a moves the model by w = h|a − 1|‖g_i‖. With k = C/h², and ĝ the direction of g_i, it adds to the gain

    a ≥ 1:   w (−λ′·ĝ − 2kh‖g_i‖) − kw²           a ≤ 1:   w (λ′·ĝ + 2kh‖g_i‖) − kw²

and leads to a distance of at most y + w, where y is the distance that a truthful message would leave.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array
from gametools.game.actions import ActionSet
from gametools.proofs.convex.grid import CostToGo, Grid
from gametools.proofs.convex.outward import Interval, above, below, summing_error


class Branch(NamedTuple):
    """For each level of n, some lies gain at most ``offset`` + ``slope``·w − kw², with w from ``least`` to ``most``."""

    slope: Array
    least: Array
    most: Array
    offset: Array


def branches(
    actions: ActionSet, costate: Array, gradient: Interval, changes: Array, share: Interval, cost: Interval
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
        linear = (gradient * costate).sum() + Interval.of(costate).norm() * changes
        further = (alignment - cost * shortest).clip(0).square() / (4 * cost.low)
        gain = np.minimum(gain, (2 * share * linear + further).high)
    slope = (alignment + Interval.of(cost.low) * free).high
    offset = gain - (slope - Interval.of(cost.low) * free) * free
    yield Branch(slope, free, np.maximum(most, free), offset.high)


def best_alignment(direction: Array, gradient: Interval, changes: Array) -> Array:
    """At least ``direction``·g/‖g‖ for all g within ``changes`` of ``gradient``: g turns by at most asin(n/‖ḡ‖)."""
    length, size = Interval.of(direction).norm(), Interval.of(gradient.middle).norm()
    if size.low == 0:
        return np.full(len(changes), length.high)
    sine = np.minimum(above((changes + gradient.error) / size.low), 1)
    cosine = (1 - Interval.of(sine).square()).sqrt()
    along = (Interval.of(direction) * gradient.middle).sum() / size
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
        intercepts = aims[0] + Interval.of(steps).widened(summing_error(len(steps)) * steps)
        piece = self.piece_at(nodes)
        shortfall = (heights - intercepts[piece] - Interval.of(self.slopes[piece]) * nodes).high.max()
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
