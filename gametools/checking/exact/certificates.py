"""The main search over fixed scalings: ascend to a witness, and try the open-loop certificate around it.

The certificate's multipliers come from rules of thumb, which need no recursion. A few ``Recipe``s are tried in turn.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.checking.exact.ascent import ascend_from_the_end
from gametools.checking.exact.bracket import Bracket
from gametools.checking.exact.runaway import offer_runaway_scalings
from gametools.engines.exact.algebra import diagonal, inner, lifted, norm, product, take_rounds, take_rows
from gametools.engines.exact.play import Baseline, Play
from gametools.engines.exact.rounding import RoundingErrors, comparisons
from gametools.proofs.certificate import Multipliers, Rounds, certified_bounds, certify
from gametools.proofs.limits import Limits
from gametools.proofs.problem import Bound

SWEEPS = 40
_WORTH_A_TRIAL, _LARGE = 20_000, 200_000
"""Sizes of a form, in entries."""
_MILD = 6
"""Lies up to this size come with payments strong enough for the plain certificate, which costs a third."""

_MARGIN = 1e-3
"""The share of a round's curvature that may pay for what is left of its slope."""


@dataclass(frozen=True)
class Recipe:
    directional: bool
    allowance: float
    """As a share of the round's stiffness."""
    spending: float = 0.0
    """The share of the room between the witness's gain and the target that goes into slack."""


PLAIN = (Recipe(False, 0.2), Recipe(False, 0.5, 0.05), Recipe(False, 0.05, 0.05), Recipe(False, 0.2, 0.9))
SPARING, GENEROUS = Recipe(True, 0.07, 0.05), Recipe(True, 0.25, 0.05)
DIRECTIONAL = (Recipe(True, 0.1), SPARING, GENEROUS, Recipe(True, 0.03, 0.9))


def ascend_and_certify(
    brackets: Sequence[Bracket],
    baseline: Baseline,
    starts: Array,
    *,
    prove: bool,
    worth_retrying: Callable[[], Collection[Bracket]] | None = None,
) -> None:
    """Ascend from each start, keep what is better, and try to prove it best. Rows may share a bracket.

    Once the witnesses are in, ``worth_retrying`` says which brackets get more than one recipe. By default all do.
    """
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
        retried = set(wanting if worth_retrying is None else worth_retrying())
        retries = np.array([bracket in retried for bracket in wanting])
        bounds, _ = certify_rows(play.of_rows(rows), limits, gains, targets, retries=retries)
        for bracket, bound in zip(wanting, bounds, strict=True):
            bracket.offer_bound(bound)


def _recipes_for(play: Play, limits: Limits) -> Sequence[Recipe]:
    if play.form.gradient.shape[2] > 1:
        return PLAIN
    is_mild = not limits.gap.any() and np.abs(play.scalings).max() < _MILD
    return (*PLAIN[: int(is_mild)], *DIRECTIONAL)


def certify_rows(
    play: Play,
    limits: Limits,
    best_gains: Array,
    targets: Array,
    recipes: Sequence[Recipe] | None = None,
    retries: Mask | None = None,
) -> tuple[list[Bound], Indices]:
    """Each row's best bound, and how far back any attempt got.

    A row goes on through the recipes until it meets its target, unless ``retries`` is false for it.
    """
    errors, count = RoundingErrors.of(play), len(targets)
    best: dict[int, Bound] = {}
    rows, failed = np.arange(count), np.full(count, 2 * play.form.rounds + 2)
    for recipe in recipes or _recipes_for(play, limits):
        deficit = np.maximum(best_gains[rows] - play.gains, 0) * (recipe.spending > 0)
        chosen = choose_multipliers(
            play, errors, limits, recipe, 0.9 * deficit + recipe.spending * (targets - best_gains)[rows]
        )
        reached: Any = _late_failures(play, errors, limits, chosen, recipe.directional, int(failed[rows].min()) - 8)
        if reached is None:
            bounds, reached = certified_bounds(play, errors, limits, chosen, recipe.directional)
            for row, bound in zip(rows.tolist(), bounds, strict=True):
                best[row] = min(best.get(row, bound), bound, key=lambda each: each.value)
        # In a large game, a failure that another recipe has not moved is not worth a third.
        is_stuck = (np.abs(reached - failed[rows]) <= 2) & (reached >= 0) & (play.form.entries > _LARGE)
        failed[rows] = np.minimum(failed[rows], reached)
        is_open = np.array([best[row].value - best[row].rounding > targets[row] for row in rows.tolist()])
        going = np.flatnonzero(is_open & ~is_stuck & (retries is None or retries[rows]))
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


def choose_multipliers(
    play: Play, errors: RoundingErrors, limits: Limits, recipe: Recipe, spare_gain: Array
) -> Multipliers:
    """The multipliers of this recipe, in the terms of ``proofs.certificate``. Slacks may add up to ``spare_gain``."""
    form, slopes, stiffness = play.form, play.slopes, play.stakes.stiffness
    binds, (_, linear, square) = limits.binds(play.scalings), limits.inequality(play.scalings, form.numbers)
    binds &= linear != 0
    linear, square, energy = np.where(binds, linear, 1), square * binds, slopes.energy + 1e-300
    error = errors.slopes.slope + np.abs(slopes.slope) * errors.slopes.energy / energy
    pressure = np.where(binds, -slopes.slope * np.sign(linear) - 4 * error, 0)
    most = np.maximum(pressure, 0) / (energy * np.abs(linear))
    least = diagonal(stiffness).min(axis=(-2, -1))
    wanted = np.where(binds, np.maximum(best_price(play, linear, square, least), 0), 0)
    # With no direction of its own, the plain certificate would pay dearly for any slope that the price leaves.
    price = np.minimum(wanted, most) if recipe.directional else most
    scale = norm(stiffness) + 1e-300
    spare = np.minimum(least - square * price, slopes.curvature / energy - square * most)
    allowance = recipe.allowance * np.maximum(spare, 1e-6 * scale)
    budget = np.maximum(spare_gain, 0) / form.rounds
    needed = (np.abs(slopes.slope) + 2 * error) ** 2 / (_MARGIN * np.abs(slopes.curvature) + 1e-300) + 1e-300
    slack = np.maximum(np.where(pressure > 4 * error, 0, needed), budget)
    aligned = slopes.energy > 2e3 * errors.slopes.energy + 1e-270
    if aligned.all() and not recipe.spending:
        return Multipliers(price, slack, allowance, aligned)
    blind = Rounds(play, errors, limits, Multipliers(wanted, slack, allowance, aligned & False), recipe.directional)
    whole = (np.sqrt(blind.remainder_square) + errors.incentive + wanted * errors.gradient) ** 2
    cost = whole / (0.1 * np.maximum(least - square * wanted, 1e-6 * scale)) + 1e-300
    aligned &= cost > budget
    return Multipliers(
        np.where(aligned, price, wanted), np.where(aligned, slack, np.maximum(cost, budget)), allowance, aligned
    )


def best_price(play: Play, linear: Array, square: Array, stiffness: Array) -> Array:
    """The p that minimises ‖K + (p c₁ − a R) G‖² / (R − p c₂), which is about what the round adds to the cost-to-go."""
    gradient = play.form.gradient[..., 1:]
    coupling = play.stakes.coupling[..., 1:] - lifted(play.scalings) * product(play.stakes.stiffness, gradient)
    size = norm(coupling) + 1e-300
    coupling, weight = coupling / lifted(size), inner(gradient, gradient) * linear**2 + 1e-300
    fitted = -inner(coupling, gradient) * linear / weight
    misfit = size * np.sqrt(np.maximum(1 / weight - fitted**2, 0))
    left = np.hypot(stiffness - square * size * fitted, square * misfit)
    return np.nan_to_num(np.where(square == 0, size * fitted, (stiffness - left) / square))
