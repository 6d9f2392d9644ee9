"""The bracket over all T scalings: ascend, and try to prove that nothing does better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.checking.exact.ascent import ascend_from_the_end
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.multipliers import DIRECTIONAL, PLAIN, Tuning, choose
from gametools.checking.exact.runaway import offer_runaway_scalings
from gametools.engines.exact.algebra import take_rounds, take_rows
from gametools.engines.exact.play import Baseline, Play
from gametools.engines.exact.rounding import RoundingErrors, comparisons
from gametools.proofs.certificate import Multipliers, certified_bounds, certify
from gametools.proofs.limits import Limits
from gametools.proofs.problem import Bound

SWEEPS = 40
_WORTH_A_TRIAL, _LARGE = 20_000, 200_000
"""Sizes of a form, in entries."""
_MILD = 6
"""Lies up to this size come with payments strong enough for the plain certificate, which costs a third."""


def settle(brackets: Sequence[Bracket], baseline: Baseline, starts: Array, *, prove: bool) -> None:
    """Ascend from each start, keep what is better, and try to prove it best. Rows may share a bracket."""
    limits = brackets[0].problem.limits
    play = ascend_from_the_end(baseline, limits, starts, SWEEPS)
    for bracket, scalings, comparison in zip(brackets, play.scalings.T, comparisons(play), strict=True):
        bracket.offer_witness(scalings, comparison)
    offer_runaway_scalings(brackets, play)
    if not prove:
        return
    # A move too small to count was not kept, and the proof is sharpest around the witness that was.
    witnesses = np.column_stack([bracket.scalings for bracket in brackets])
    if not np.array_equal(witnesses, play.scalings):
        play = baseline.play(witnesses)
    rows = np.flatnonzero([bracket.needs_work for bracket in brackets])
    if len(rows):
        wanting = [brackets[row] for row in rows.tolist()]
        gains, targets = np.transpose([(bracket.gain, bracket.target) for bracket in wanting])
        for bracket, bound in zip(wanting, certify_rows(play.of_rows(rows), limits, gains, targets)[0], strict=True):
            bracket.offer_bound(bound)


def tunings_for(play: Play, limits: Limits) -> Sequence[Tuning]:
    if play.form.gradient.shape[2] > 1:
        return PLAIN
    is_mild = not limits.gap.any() and np.abs(play.scalings).max() < _MILD
    return (*PLAIN[: int(is_mild)], *DIRECTIONAL)


def certify_rows(
    play: Play, limits: Limits, best_gains: Array, targets: Array, tunings: Sequence[Tuning] | None = None
) -> tuple[list[Bound], Indices]:
    """Each row's best bound, trying until it meets the row's target, and how far back any attempt got."""
    errors, count = RoundingErrors.of(play), len(targets)
    best: dict[int, Bound] = {}
    rows, failed = np.arange(count), np.full(count, 2 * play.form.rounds + 2)
    for tuning in tunings or tunings_for(play, limits):
        deficit = np.maximum(best_gains[rows] - play.gains, 0) * (tuning.spending > 0)
        chosen = choose(play, errors, limits, tuning, 0.9 * deficit + tuning.spending * (targets - best_gains)[rows])
        reached: Any = _late_failures(play, errors, limits, chosen, tuning.directional, int(failed[rows].min()) - 8)
        if reached is None:
            bounds, reached = certified_bounds(play, errors, limits, chosen, tuning.directional)
            for row, bound in zip(rows.tolist(), bounds, strict=True):
                best[row] = min(best.get(row, bound), bound, key=lambda each: each.value)
        # In a large game, a failure that another tuning has not moved is not worth a third.
        is_stuck = (np.abs(reached - failed[rows]) <= 2) & (reached >= 0) & (play.form.entries > _LARGE)
        failed[rows] = np.minimum(failed[rows], reached)
        is_open = np.array([best[row].value - best[row].rounding > targets[row] for row in rows.tolist()])
        going = np.flatnonzero(is_open & ~is_stuck)
        if not len(going):
            break
        if len(going) < len(rows):
            play, (errors, limits), rows = play.of_rows(going), take_rows((errors, limits), going), rows[going]
    return [best[row] for row in range(count)], failed


def _late_failures(
    play: Play, errors: RoundingErrors, limits: Limits, chosen: Multipliers, directional: bool, first: int
) -> Indices | None:
    """Where each row's certificate fails, if all fail after round ``first``.

    The recursion runs backwards, so the last rounds alone can show that, at a part of the cost.
    """
    if not play.form.rounds / 3 < first < play.form.rounds or play.form.entries < _WORTH_A_TRIAL:
        return None
    errors, limits, chosen = take_rounds((errors, limits, chosen), slice(first, None))
    fails = ~certify(play.from_round(first), errors, limits, chosen, directional).holds[1:]
    return play.form.rounds - 1 - fails[::-1].argmax(axis=0) if fails.any(axis=0).all() else None
