"""On |a| ≥ 1, settle the rounds where a flipped sign nearly ties by proving each sign apart."""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.checking.exact.ascent import ascend, with_jitter
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.multipliers import GENEROUS, SPARING
from gametools.checking.exact.open_loop import SWEEPS, certify_rows
from gametools.engines.exact.algebra import take_rows
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import comparisons
from gametools.proofs.limits import Limits
from gametools.proofs.split import Cover

_SPLITS_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class _Leaf:
    limits: Limits
    scalings: Array


def branch(bracket: Bracket, most_leaves: int) -> None:
    """Split until every leaf is proved, or the leaves run out. A leaf may also turn up a better witness."""
    problem = bracket.problem.coupled
    baseline, form = problem.baseline, with_jitter(problem.baseline)
    cover, tried = Cover(problem.limits), 0
    leaves = [_Leaf(problem.limits, bracket.scalings)]
    while leaves and (tried := tried + len(leaves)) <= most_leaves:
        limits = Limits(*(np.hstack([getattr(leaf.limits, end) for leaf in leaves]) for end in ("low", "high", "gap")))
        starts = limits.nearest(np.column_stack([leaf.scalings for leaf in leaves]))
        play = baseline.play(ascend(form, limits, starts, SWEEPS) if tried > 1 else starts)
        for scalings, comparison in zip(play.scalings.T, comparisons(play), strict=True):
            bracket.offer_witness(scalings, comparison)
        gains, targets = np.tile([[bracket.gain], [bracket.target]], len(leaves))
        bounds, failed = certify_rows(play, limits, gains, targets, [SPARING, GENEROUS] if tried > 1 else [SPARING])
        following = []
        for row, (leaf, bound) in enumerate(zip(leaves, bounds, strict=True)):
            if bound.value <= bracket.target:
                cover.settle(leaf.limits, bound)
                continue
            ties = _nearest_ties(play, row, take_rows(limits, [row]), failed[row])
            if not len(ties):
                return
            same, scalings = leaf.limits, play.scalings[:, row]
            for round_index in ties.tolist():
                sides = cover.split(same, round_index)
                opposite, same = sides if scalings[round_index] > 0 else sides[::-1]
                following.append(_Leaf(opposite, scalings))
            following.append(_Leaf(same, scalings))
        leaves = following
    if not leaves:
        bracket.offer_bound(cover.bound())


def _nearest_ties(play: Play, row: int, limits: Limits, failed: int) -> Indices:
    """Of the rounds from the one that failed on, those whose flip loses least beside their curvature."""
    slopes = take_rows(play.slopes, [row])
    loss = ((slopes.curvature - np.abs(slopes.slope)) / np.abs(slopes.curvature))[:, 0]
    is_open = (limits.gap[:, 0] > 0) & (np.arange(len(loss)) >= failed)
    candidates = np.flatnonzero(is_open)
    order = np.argsort(loss[candidates] * (1 + (candidates - max(failed, 0)) / 4), kind="stable")
    return candidates[order[:_SPLITS_AT_ONCE]]
