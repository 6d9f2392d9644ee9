"""What one point gains, in exact arithmetic. No point is a witness until it has been replayed here."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from gametools.formulas.intervals import Undecided
from gametools.one_round.claims import ArrayGains, Gains
from gametools.one_round.methods.boxes import EnclosedGains
from gametools.one_round.methods.bracket import GoalBracket, GoalPoint
from gametools.one_round.methods.integration import ExactGains
from gametools.one_round.numbers.arrays import Irrationals, Rationals
from gametools.one_round.numbers.slopes import SlopeEnclosures
from gametools.one_round.numbers.terms import Constants, bracket
from gametools.one_round.setting import GameSetting

_MOST_PROFILES_ONE_BY_ONE = 200
_NEGLIGIBLE = Fraction(1, 10**13)


def replayed(setting: GameSetting, point: GoalPoint) -> GoalBracket | None:
    """The point as a witness, or as one at which a formula is undefined. It is None if it cannot be told."""
    player = point.goal.player if point.goal.is_interim else None
    attempts: list[tuple[Gains, Any]] = [(ExactGains(setting, Constants()), bracket)]
    if setting.is_integrated(point.goal):
        attempts.append((EnclosedGains(setting, SlopeEnclosures()), lambda value: value.ends))
    elif player is not None and setting.others(player).size > _MOST_PROFILES_ONE_BY_ONE:
        for arrays in Irrationals(), Rationals():
            attempts.insert(0, (ArrayGains(setting, arrays), lambda value, own=arrays: own.brackets(value)[0][0]))
    for gains, enclosed in attempts:
        with suppress(Undecided):
            top, bottom = gains.ratio(point.goal, point.values)
            if not isinstance(top.defined, bool | np.ndarray):
                continue
            if not np.all(top.defined):
                return GoalBracket(undefined=point, culprit=gains.culprit)
            if min(divisors := enclosed(bottom.number)) <= 0:
                return None
            quotients = [each / divisor for each in enclosed(top.number) for divisor in divisors]
            return GoalBracket(min(quotients), point, max(quotients) - min(quotients), rounding=gains.rounding)
    return None


def with_point(found: GoalBracket, setting: GameSetting, point: GoalPoint, is_fussy: bool = False) -> GoalBracket:
    """``found``, with the point if that is better or undefined. If ``is_fussy``, it must be noticeably better."""
    if (new := replayed(setting, point)) is None:
        return found
    if new.undefined:
        return found if found.undefined else replace(found, undefined=new.undefined, culprit=new.culprit)
    # An enclosure's middle is far closer to the truth than its width says.
    if new.low <= found.low < new.low + new.slack * Fraction(49, 100) and new.slack > _NEGLIGIBLE:
        return replace(found, suspect=point, suspected=new.low + new.slack / 2)
    if new.low <= found.low + is_fussy * _NEGLIGIBLE * min(abs(found.low), Fraction(1)):
        return found
    return replace(found, low=new.low, witness=point, slack=new.slack)
