"""Bounds from ever smaller boxes, for what the solver and the exact integrals cannot do.

They close in on a gain from both sides, and so never show that it is exactly ε.
"""

import heapq
import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from gametools.formulas.intervals import NoValue, Undecided
from gametools.formulas.tree import Node
from gametools.one_round.claims import Gains
from gametools.one_round.numbers.slopes import Side, Sloped, SlopeEnclosures, centre, halves, hull, on_box
from gametools.one_round.numbers.terms import Remembering
from gametools.one_round.play import Values

_BOXES_FOR_A_MEAN, _NEGLIGIBLE = 500, 1e-15


class Patch(NamedTuple):
    """A ``function`` that is defined all over the box with these ``sides``, and counts where the ``limits`` hold."""

    function: Node
    sides: dict[str, Side]
    limits: Sequence[Node] = ()


class Peak(NamedTuple):
    """No value passes ``bound``. The largest that was met is ``value``, at ``place``."""

    bound: Fraction | float
    value: Fraction | float
    place: dict[str, Fraction]


def _enclosed(tree: Node, names: Iterable[str], box: Sequence[Side]) -> Any:
    return Remembering(SlopeEnclosures(), dict(zip(names, on_box(box), strict=True))).value(tree)


def peak(functions: Sequence[Patch], floor: Fraction, width: Fraction, until: float) -> tuple[int, Peak]:
    """Branch and bound on ``functions``, until the CPU time ``until``.

    It ends once the bound is within ``width`` of a value or of ``floor``. The peak comes with its function's index.
    """
    waiting: list[Any] = []
    order, best = itertools.count(), (0, Peak(math.inf, floor, {}))

    def add(index: int, box: list[Side], limits: Sequence[Node]) -> None:
        nonlocal best
        tree, sides, _ = functions[index]
        bound: Fraction | float = math.inf
        spreads = [
            (high - low) / ((whole[1] - whole[0]) or 1) for (low, high), whole in zip(box, sides.values(), strict=True)
        ]
        with suppress(NoValue):
            truths = [_enclosed(each, sides, box) for each in limits]
            if False in truths:
                return None
            limits = [each for each, truth in zip(limits, truths, strict=True) if truth is None]
            found = _enclosed(tree, sides, box)
            is_held = [any(name in each.stems() for each in limits) for name in sides]
            if (face := _uphill_face(box, found, is_held)) != box:
                return add(index, face, limits)
            middle = _enclosed(tree, sides, centre(box))
            if middle.ends[0] > best[1].value and all(_enclosed(each, sides, centre(box)) for each in limits):
                place = {name: side[0] for name, side in zip(sides, centre(box), strict=True)}
                best = index, Peak(math.inf, middle.ends[0], place)
            bound = found.ends[1]
            if found.gradient is not None:
                reaches = [_steepest(found, axis) * (high - low) / 2 for axis, (low, high) in enumerate(box)]
                bound, spreads = min(bound, middle.ends[1] + sum(reaches)), spreads if limits else reaches
        heapq.heappush(waiting, (-bound, next(order), index, box, limits, spreads))
        return None

    for index, function in enumerate(functions):
        add(index, list(function.sides.values()), function.limits)
    while waiting and -waiting[0][0] > best[1].value + width and any(waiting[0][-1]) and time.process_time() < until:
        _, _, index, box, limits, spreads = heapq.heappop(waiting)
        for half in halves(box, spreads.index(max(spreads))):
            add(index, half, limits)
    return best[0], best[1]._replace(bound=-waiting[0][0] if waiting else floor)


def _slopes(found: Sloped, axis: int) -> Side:
    return Sloped((found.gradient or {}).get(axis, Fraction(0)), None).ends


def _steepest(found: Sloped, axis: int) -> Fraction:
    return max(map(abs, _slopes(found, axis)))


def _uphill_face(box: list[Side], found: Sloped, is_held: list[bool]) -> list[Side]:
    """Along an axis on which the function only rises or only falls, it is largest at an end, unless that is held."""
    if found.gradient is None:
        return box
    signs = (_slopes(found, axis) for axis in range(len(box)))
    return [
        (x, y) if held or least < 0 < most else (y, y) if least >= 0 else (x, x)
        for (x, y), (least, most), held in zip(box, signs, is_held, strict=True)
    ]


class EnclosedGains(Gains):
    """For `SlopeEnclosures`, where a mean over the others' uniform types has no exact form."""

    def over_uniform_types(self, player: int, values: Values) -> Any:
        hidden, order = self.setting.uniform_others(player), itertools.count()
        boxes: list[Any] = []

        def utility(box: Sequence[Side]) -> Sloped:
            types = dict(zip(hidden, map(self.numbers.wrap, on_box(box)), strict=True))
            value = self.numbers.lift(self.utility(player, {**values, **types}))
            if value.defined is not True:
                raise Undecided
            return value.number

        def add(box: list[Side], depth: int) -> None:
            share, width = None, math.inf
            with suppress(NoValue):
                share = hull(_mean(utility, box)) * Fraction(1, 2**depth)
                width = float(share.high - share.low)
            heapq.heappush(boxes, (-width, next(order), box, depth, share))

        add([self.setting.ends[each] for each in hidden], 0)
        for _ in range(_BOXES_FOR_A_MEAN // (2 * self.setting.others(player).size)):
            if -boxes[0][0] < _NEGLIGIBLE:
                break
            _, _, box, depth, _ = heapq.heappop(boxes)
            for half in halves(box, depth % len(box)):
                add(half, depth + 1)
        if any(share is None for *_, share in boxes):
            raise Undecided
        return self.numbers.wrap(Sloped(sum(share for *_, share in boxes), {}))


def _mean(function: Callable[[Sequence[Side]], Sloped], box: Sequence[Side]) -> Any:
    """On each side of the centre, an axis adds its slope times an eighth of its length."""
    found = function(box)
    if not found.gradient:
        return found.value
    reaches = (slope * ((box[axis][1] - box[axis][0]) / 8) for axis, slope in found.gradient.items())
    return sum((reach - reach for reach in reaches), function(centre(box)).value)
