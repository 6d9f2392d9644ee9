"""The largest gain of a claim, by the method that suits it, within a time limit."""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from gametools.base.errors import InputError, require_at_most
from gametools.formulas.intervals import Undecided
from gametools.one_round.methods.bracket import GoalBracket, GoalPoint
from gametools.one_round.methods.enumeration import entries, enumerated
from gametools.one_round.methods.replay import replayed
from gametools.one_round.numbers.arrays import Irrationals, Rationals
from gametools.one_round.setting import FEWER, GameSetting, Goal
from gametools.prover.worker import Stopped, run_within

MAX_ENTRIES = 300_000_000
MAX_SLOW_ENTRIES = 1_000_000
"""For irrational numbers that seldom repeat, and for a game that is given by a function."""
_MOST_IRRATIONAL_STEPS = 300_000
_PATIENCE = 6  # seconds on the clock for each CPU second, on a busy machine


def is_enumerable(setting: GameSetting, goals: list[Goal]) -> bool:
    count = sum(entries(setting, goal) for goal in goals)
    if setting.game.has_function:
        require_at_most(count, MAX_SLOW_ENTRIES, f"The number of the function's values for {goals[0].claim}", FEWER)
    return count <= MAX_ENTRIES


def largest(setting: GameSetting, goals: list[Goal], floor: Fraction = Fraction(0)) -> GoalBracket:
    """The most that any of the goals reaches, if that is above ``floor``."""
    if not goals[0].is_calibration and is_enumerable(setting, goals):
        is_small = sum(entries(setting, goal) for goal in goals) <= MAX_SLOW_ENTRIES
        for arrays in Rationals(), Irrationals(math.inf if is_small else _MOST_IRRATIONAL_STEPS):
            with suppress(Undecided):
                return _confirmed(setting, enumerated(setting, goals, arrays, floor))
    seconds = setting.game.timeout
    is_claim = goals[0].claim in setting.game.applicable_claims and not goals[0].is_calibration
    arguments = setting, goals, floor, setting.game.epsilon if is_claim else floor, seconds
    try:
        return run_within(f"{__package__}.narrowing.narrowed", arguments, seconds, _PATIENCE)
    except Stopped as error:
        cause = f"the timeout of {seconds:g} s ran out" if "time" in str(error) else "the solver ran out of memory"
        return replace(error.interim or GoalBracket(floor), obstacle=cause)


def _confirmed(setting: GameSetting, found: GoalBracket) -> GoalBracket:
    """An enumeration's result, with its points replayed one by one."""
    if found.undefined and (fault := replayed(setting, found.undefined)):
        found = replace(found, culprit=fault.culprit)
    if found.witness is None:
        return found
    again = replayed(setting, found.witness)
    if (
        again is None
        or again.witness is None
        or found.high is None
        or abs(again.low - found.low) > 1e-20 * (abs(found.low) + 1)
    ):
        if setting.game.has_function:
            raise InputError("The function gave two values at one point. It must not be random.")
        raise RuntimeError(f"The witness of a gain of {found.low} does not replay.")
    return replace(found, low=again.low, slack=again.slack, high=max(found.high, again.low + again.slack))


def replayed_within(setting: GameSetting, point: GoalPoint) -> GoalBracket | None:
    """`replayed`, in the solver's process if that needs an integral."""
    if not setting.is_integrated(point.goal):
        return replayed(setting, point)
    try:
        return run_within(f"{__package__}.replay.replayed", (setting, point), setting.game.timeout, _PATIENCE)
    except Stopped:
        return None
