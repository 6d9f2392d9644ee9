"""What one point gains, in exact arithmetic. No point is a witness until it has been replayed here."""

import heapq
import itertools
import math
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from gametools.formulas.arithmetic import Exact
from gametools.formulas.intervals import Enclosure, Undecided, ends
from gametools.one_round.claims import ArrayGains, Gains
from gametools.one_round.methods.bracket import Bracket, Point
from gametools.one_round.methods.integration import ExactGains
from gametools.one_round.numbers.arrays import Rationals
from gametools.one_round.numbers.terms import Constants, bracket
from gametools.one_round.play import Values
from gametools.one_round.setting import Setting

_MOST_PROFILES_ONE_BY_ONE = 200
_BOXES, _DIGITS = 1_500, 20
_NEGLIGIBLE = Fraction(1, 10**13)


def replayed(setting: Setting, point: Point) -> Bracket | None:
    """The point as a witness, or as one at which a formula is undefined. It is None if it cannot be told."""
    player = point.goal.player if point.goal.is_interim else None
    attempts: list[tuple[Gains, Any]] = [(ExactGains(setting, Constants()), bracket)]
    if setting.is_integrated(point.goal):
        attempts.append((_EnclosedGains(setting, Exact(_DIGITS)), lambda value: tuple(map(Fraction, ends(value)))))
    elif player is not None and setting.others(player).size > _MOST_PROFILES_ONE_BY_ONE:
        attempts.insert(0, (ArrayGains(setting, Rationals()), lambda value: Rationals().brackets(value)[0][0]))
    for gains, enclosed in attempts:
        with suppress(Undecided):
            top, bottom = gains.ratio(point.goal, point.values)
            if not isinstance(top.defined, bool | np.ndarray):
                continue
            if not np.all(top.defined):
                return Bracket(undefined=point, culprit=gains.culprit)
            if min(divisors := enclosed(bottom.number)) <= 0:
                return None
            quotients = [each / divisor for each in enclosed(top.number) for divisor in divisors]
            return Bracket(min(quotients), point, max(quotients) - min(quotients), rounding=gains.rounding)
    return None


def with_point(found: Bracket, setting: Setting, point: Point, is_fussy: bool = False) -> Bracket:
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


class _EnclosedGains(Gains):
    """For a mean with no exact form: intervals on ever smaller boxes of the others' uniform types."""

    def over_uniform_types(self, player: int, values: Values) -> Any:
        hidden, order = self.setting.uniform_others(player), itertools.count()
        boxes: list[Any] = []

        def add(box: list[tuple[Fraction, Fraction]], depth: int) -> None:
            sides = [Enclosure(Enclosure.of(a, _DIGITS).low, Enclosure.of(b, _DIGITS).high, _DIGITS) for a, b in box]
            share = None
            with suppress(Undecided):
                value = self.numbers.lift(
                    self.utility(player, {**values, **dict(zip(hidden, map(self.numbers.wrap, sides), strict=True))})
                )
                if value.defined is True:
                    share = Enclosure.of(value.number, _DIGITS) * Fraction(1, 2**depth)
            width = Decimal(math.inf) if share is None else share.high - share.low
            heapq.heappush(boxes, (-width, next(order), box, depth, share))

        add([self.setting.ends[each] for each in hidden], 0)
        for _ in range(_BOXES // (2 * self.setting.others(player).size)):
            _, _, box, depth, _ = heapq.heappop(boxes)
            low, high = box[axis := depth % len(box)]
            for half in (low, (low + high) / 2), ((low + high) / 2, high):
                add([*box[:axis], half, *box[axis + 1 :]], depth + 1)
        if any(share is None for *_, share in boxes):
            raise Undecided
        return self.numbers.wrap(sum(share for *_, share in boxes))
