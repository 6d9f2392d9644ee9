"""Enclosures of a function and of its gradient on a box.

By the mean value theorem they bound the function to within the square of the box's width, where intervals alone are
only as good as the width.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

from gametools.formulas.arithmetic import Exact, NumberSystem
from gametools.formulas.intervals import Enclosure, ends

DIGITS = 25
Side = tuple[Fraction, Fraction]
_EXACT, _ZERO = Exact(DIGITS, is_defined=True), Fraction(0)


class Sloped(NamedTuple):
    """Each part is a fraction or an `Enclosure`. The ``gradient`` is by axis, and None if the function may jump."""

    value: Any
    gradient: dict[int, Any] | None

    @property
    def ends(self) -> Side:
        low, high = ends(self.value)
        return Fraction(low), Fraction(high)


def hull(*values: Any) -> Enclosure:
    lows, highs = zip(*(ends(Enclosure.of(value, DIGITS)) for value in values), strict=True)
    return Enclosure(min(lows), max(highs), DIGITS)


def on_box(box: Sequence[Side]) -> list[Sloped]:
    """The coordinates."""
    return [Sloped(x, {}) if x == y else Sloped(hull(x, y), {axis: Fraction(1)}) for axis, (x, y) in enumerate(box)]


def centre(box: Sequence[Side]) -> list[Side]:
    return [((low + high) / 2,) * 2 for low, high in box]


def halves(box: Sequence[Side], axis: int) -> list[list[Side]]:
    low, high = box[axis]
    return [[*box[:axis], side, *box[axis + 1 :]] for side in ((low, (low + high) / 2), ((low + high) / 2, high))]


def _raised(value: Any, times: int) -> Any:
    """An even power is not negative, which a product of enclosures does not know."""
    return _EXACT.repeated(value if times % 2 else _EXACT.maximum(value, -value, _ZERO), times)


class SlopeEnclosures(NumberSystem):
    """A truth is as for `Exact`. The caller sees to it that each operation is defined."""

    def number(self, value: Fraction) -> Sloped:
        return Sloped(value, {})

    def _chained(self, value: Any, *parts: tuple[Sloped, Any]) -> Sloped:
        """From each operand with the derivative in it."""
        gradient: dict[int, Any] = {}
        for operand, derivative in parts:
            if operand.gradient is None:
                return Sloped(value, None)
            for axis, slope in operand.gradient.items():
                gradient[axis] = gradient[axis] + slope * derivative if axis in gradient else slope * derivative
        return Sloped(value, gradient)

    def add(self, *terms: Sloped) -> Sloped:
        return self._chained(_EXACT.add(*(term.value for term in terms)), *((term, 1) for term in terms))

    def multiply(self, *factors: Sloped) -> Sloped:
        return reduce(lambda x, y: self._chained(x.value * y.value, (x, y.value), (y, x.value)), factors)

    def power(self, base: Sloped, exponent: Sloped | Fraction) -> Sloped:
        """An exponent is always a fraction, and as one it allows a base of 0 or less."""
        return super().power(base, exponent.value if isinstance(exponent, Sloped) else exponent)

    def repeated(self, factor: Sloped, times: int) -> Sloped:
        return self._chained(_raised(factor.value, times), (factor, _raised(factor.value, times - 1) * times))

    def reciprocal(self, value: Sloped) -> Sloped:
        inverse = _EXACT.reciprocal(value.value)
        return self._chained(inverse, (value, -inverse * inverse))

    def root(self, value: Sloped, order: int) -> Sloped:
        root = _EXACT.root(value.value, order)
        if value.ends[0] <= 0:  # its slope has no bound there
            return Sloped(root, {} if value.gradient == {} else None)
        return self._chained(root, (value, root * _EXACT.reciprocal(value.value * order)))

    def exp(self, value: Sloped) -> Sloped:
        return self._chained(power := _EXACT.exp(value.value), (value, power))

    def log(self, value: Sloped) -> Sloped:
        return self._chained(_EXACT.log(value.value), (value, _EXACT.reciprocal(value.value)))

    def maximum(self, *values: Sloped) -> Sloped:
        """At a kink the slope lies between those of the operands that can be largest."""
        best = max(values, key=lambda each: ends(each.value)[0])
        rivals = [each for each in values if each is best or ends(each.value)[1] > ends(best.value)[0]]
        if len(rivals) == 1:
            return best
        value, gradients = (
            _EXACT.maximum(*(x.value for x in rivals)),
            [x.gradient for x in rivals if x.gradient is not None],
        )
        if len(gradients) < len(rivals):
            return Sloped(value, None)
        axes = {axis for gradient in gradients for axis in gradient}
        return Sloped(value, {axis: hull(*(each.get(axis, _ZERO) for each in gradients)) for axis in axes})

    def choose(self, truth: Any, first: Callable[[], Sloped], second: Callable[[], Sloped]) -> Sloped:
        if truth is not None:
            return first() if truth else second()
        return Sloped(_EXACT.choose(None, lambda: first().value, lambda: second().value), None)

    def compare(self, value: Sloped, relation: str) -> Any:
        return _EXACT.compare(value.value, relation)

    def every(self, truths: list[Any]) -> Any:
        return _EXACT.every(truths)

    def opposite(self, truth: Any) -> Any:
        return _EXACT.opposite(truth)
