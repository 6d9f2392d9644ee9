"""Branch and bound over fixed scalings: split one round's interval, and prove each side apart.

Where no single proof reaches the witness's gain, one for each part often does. Searching a part may also turn up a
better witness. There are two ways to bound a part, and each suggests where to split it:

- Certificates are cheap, and are tried on many parts at once. On |a| ≥ 1 they fail where flipping a sign nearly ties
  with the witness, so those rounds are split by sign.
- The multiplier program is costly, and suits short games. A part is split in the round where the program's relaxed
  strategy is least like a fixed scaling.
"""

import math
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.checking.exact.ascent import ascend, with_jitter
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.certificates import GENEROUS, SPARING, SWEEPS, certify_rows
from gametools.checking.exact.relaxations import least_along
from gametools.checking.exact.semidefinite import RelaxedStrategy, propose_prices, retreats
from gametools.engines.exact.algebra import norm
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import comparisons
from gametools.proofs.limits import Limits
from gametools.proofs.split import Cover

_SIGNS_AT_ONCE = 4
_FIRST_REVIEW, _PROGRESS = 6, 0.8
"""With programs, each doubling of the parts must leave less than this share of the gap."""

Cut = tuple[int, float]
"""A round, and a threshold for its scaling."""


@dataclass(eq=False)
class _Part:
    """The sequences within ``limits``: the best one found, a bound on all, and where to split them."""

    limits: Limits
    scalings: Array
    bound: float = math.inf
    cuts: tuple[Cut, ...] = ()


def branch_and_bound(bracket: Bracket, most_parts: int, *, with_programs: bool) -> None:
    """Split the parts with the highest bound, until none is above the target or ``most_parts`` have been bounded."""
    cover = Cover(bracket.problem.limits)
    parts, fresh = [], [_Part(bracket.problem.limits, bracket.scalings)]
    tried, review, last_gap = 0, _FIRST_REVIEW, math.inf
    while (tried := tried + len(fresh)) <= most_parts:
        _bound(bracket, fresh, cover, with_programs)
        parts += fresh
        highest = max(part.bound for part in parts)
        worst, gap = [part for part in parts if part.bound == highest], highest - bracket.target
        if gap <= 0 or not all(part.cuts for part in worst):
            break
        if with_programs and len(parts) >= review:
            if not gap < _PROGRESS * last_gap:
                break
            review, last_gap = 2 * review, gap
        parts = [part for part in parts if part not in worst]
        fresh = [side for part in worst for side in _sides(part, cover)]
    bracket.offer_bound(cover.bound())


def _bound(bracket: Bracket, parts: list[_Part], cover: Cover, with_programs: bool) -> None:
    """Search each part, bound it, and choose its cuts."""
    problem = bracket.problem.coupled
    limits = Limits(*(np.hstack([getattr(part.limits, end) for part in parts]) for end in ("low", "high", "gap")))
    starts = limits.nearest(np.column_stack([part.scalings for part in parts]))
    play = problem.baseline.play(ascend(with_jitter(problem.baseline), limits, starts, SWEEPS))
    for scalings, comparison in zip(play.scalings.T, comparisons(play), strict=True):
        bracket.offer_witness(scalings, comparison)
    gains, targets = np.tile([[bracket.gain], [bracket.target]], len(parts))
    bounds, failed = certify_rows(play, limits, gains, targets, [GENEROUS] if with_programs else [SPARING, GENEROUS])
    for row, (part, bound) in enumerate(zip(parts, bounds, strict=True)):
        own = play.of_rows(np.array([row]))
        if not with_programs:
            part.cuts = _nearest_ties(own, part.limits, failed[row])
        elif bound.value > bracket.target and (proposed := propose_prices(own, part.limits)):
            proof, relaxed = proposed
            priced = least_along(problem, retreats(proof), part.limits)
            bound = priced if priced is not None and priced.value < bound.value else bound
            part.cuts = _least_fixed_round(own, part.limits, relaxed)
        part.scalings, part.bound = play.scalings[:, row], bound.value
        if bound.value < math.inf:
            cover.settle(part.limits, bound)


def _sides(part: _Part, cover: Cover) -> list[_Part]:
    """Each cut takes off the side that the part's best sequence is not on, and the next one splits the rest."""
    sides, rest = [], part.limits
    for round_index, threshold in part.cuts:
        below, above = cover.split(rest, round_index, threshold)
        other, rest = (below, above) if part.scalings[round_index] > threshold else (above, below)
        sides.append(other)
    return [_Part(limits, part.scalings) for limits in (*sides, rest)]


def _nearest_ties(play: Play, limits: Limits, failed: int) -> tuple[Cut, ...]:
    """Of the rounds from the one that ``failed`` on, those whose flip loses least beside their curvature."""
    slopes = play.slopes
    loss = ((slopes.curvature - np.abs(slopes.slope)) / np.abs(slopes.curvature))[:, 0]
    candidates = np.flatnonzero((limits.gap[:, 0] > 0) & (np.arange(len(loss)) >= failed))
    order = np.argsort(loss[candidates] * (1 + (candidates - max(failed, 0)) / 4), kind="stable")
    return tuple((round_index, 0.0) for round_index in candidates[order[:_SIGNS_AT_ONCE]].tolist())


def _least_fixed_round(play: Play, limits: Limits, relaxed: RelaxedStrategy) -> tuple[Cut, ...]:
    """The round where the relaxed scaling's spread is worth most, cut near its mean, or by sign if there is a gap."""
    low, high, gap = limits.low[:, 0], limits.high[:, 0], limits.gap[:, 0]
    step = np.minimum(relaxed.spreads, high - low) / 4
    thresholds = np.where(gap > 0, 0, np.clip(play.scalings[:, 0] + relaxed.changes, low + step, high - step))
    stakes = np.nan_to_num(relaxed.spreads**2 * relaxed.energies * norm(play.stakes.stiffness)[:, 0])
    stakes *= (low < thresholds) & (thresholds < high)
    chosen = int(stakes.argmax())
    return ((chosen, float(thresholds[chosen])),) if stakes[chosen] > 0 else ()
