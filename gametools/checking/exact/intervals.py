"""Branch and bound over the scalings' sizes, for short games whose multiplier bound stays above the witness."""

import math
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.checking.exact.ascent import ascend, with_jitter
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.multipliers import GENEROUS
from gametools.checking.exact.open_loop import SWEEPS, certify_rows
from gametools.checking.exact.priced import least_along
from gametools.checking.exact.semidefinite import Proposal, propose_prices
from gametools.engines.exact.algebra import norm
from gametools.engines.exact.play import Play
from gametools.proofs.limits import Limits
from gametools.proofs.split import Cover

_FIRST_REVIEW, _PROGRESS = 6, 0.8
"""Each doubling of the parts must leave less than this share of the gap."""


@dataclass(frozen=True, eq=False)
class _Part:
    limits: Limits
    bound: float
    scalings: Array
    cut: tuple[int, float] | None


def split_intervals(bracket: Bracket, most_leaves: int) -> None:
    """Always split the part with the highest bound, where its relaxed strategy is least like a fixed scaling."""
    problem = bracket.problem.coupled
    cover, form = Cover(problem.limits), with_jitter(problem.baseline)

    def bounded(limits: Limits, start: Array) -> _Part:
        play = problem.baseline.play(ascend(form, limits, limits.nearest(start), SWEEPS))
        if play.gains[0] > bracket.gain:
            bracket.offer_scalings(play.scalings[:, 0])
        (bound,), _ = certify_rows(play, limits, np.array([bracket.gain]), np.array([bracket.target]), [GENEROUS])
        proposal = propose_prices(play, limits) if bound.value > bracket.target else None
        priced = None if proposal is None else least_along(problem, proposal.candidates(), limits)
        bound = priced if priced is not None and priced.value < bound.value else bound
        if bound.value < math.inf:
            cover.settle(limits, bound)
        return _Part(limits, bound.value, play.scalings, None if proposal is None else _cut(play, limits, proposal))

    parts = [bounded(problem.limits, bracket.scalings[:, None])]
    review, last_gap = _FIRST_REVIEW, math.inf
    while len(parts) < most_leaves:
        worst = max(parts, key=lambda part: part.bound)
        if (gap := worst.bound - bracket.target) <= 0 or worst.cut is None:
            break
        if len(parts) >= review:
            if not gap < _PROGRESS * last_gap:
                break
            review, last_gap = 2 * review, gap
        parts.remove(worst)
        parts += [bounded(side, worst.scalings) for side in cover.split(worst.limits, *worst.cut)]
    bracket.offer_bound(cover.bound())


def _cut(play: Play, limits: Limits, proposal: Proposal) -> tuple[int, float] | None:
    """A round, and a threshold within its limits."""
    low, high, gap = limits.low[:, 0], limits.high[:, 0], limits.gap[:, 0]
    relaxed, spreads = play.scalings[:, 0] + proposal.changes, proposal.spreads
    step = np.minimum(spreads, high - low) / 4
    thresholds = np.where(gap > 0, 0, np.clip(relaxed, low + step, high - step))
    stakes = np.nan_to_num(spreads**2 * proposal.energies * norm(play.stakes.stiffness)[:, 0])
    stakes *= (low < thresholds) & (thresholds < high)
    chosen = int(stakes.argmax())
    return (chosen, float(thresholds[chosen])) if stakes[chosen] > 0 else None
