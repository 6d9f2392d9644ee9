"""Intervals around irrational numbers. Every end is rounded outwards.

`decimal` rounds sqrt, exp and ln correctly, and any other root is checked by raising it again.
"""

import decimal
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from functools import cache
from typing import Any


class NoValue(ArithmeticError):
    """A formula gets no value."""


class Undefined(NoValue):
    """It divides by zero, or takes a root of a negative number, or the logarithm of one that is not positive."""


class Undecided(NoValue):
    """The arithmetic at hand does not settle the question."""


@cache
def rounding(digits: int, way: str = ROUND_HALF_EVEN) -> Context:
    return Context(prec=digits, rounding=way, Emin=-(10**15), Emax=10**15, traps=[])


@dataclass(frozen=True)
class Enclosure:
    """A number from ``low`` to ``high``, worked to so many ``digits``. It adds and multiplies with fractions."""

    low: Decimal
    high: Decimal
    digits: int

    def __post_init__(self) -> None:
        if not (self.low.is_finite() and self.high.is_finite()):
            raise Undecided

    @classmethod
    def of(cls, value: "Enclosure | Fraction | int", digits: int) -> "Enclosure":
        if isinstance(value, Enclosure):
            return value
        low, high = (rounding(digits, way).divide(*value.as_integer_ratio()) for way in (ROUND_FLOOR, ROUND_CEILING))
        return cls(low, high, digits)

    @property
    def down(self) -> Context:
        return rounding(self.digits, ROUND_FLOOR)

    @property
    def up(self) -> Context:
        return rounding(self.digits, ROUND_CEILING)

    def __add__(self, other: Any) -> "Enclosure":
        other = Enclosure.of(other, self.digits)
        return Enclosure(self.down.add(self.low, other.low), self.up.add(self.high, other.high), self.digits)

    def __mul__(self, other: Any) -> Any:
        if other == 0:
            return Fraction(0)
        other = Enclosure.of(other, self.digits)
        corners = [(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        low, high = min(self.down.multiply(*c) for c in corners), max(self.up.multiply(*c) for c in corners)
        return Enclosure(low, high, self.digits)

    def __neg__(self) -> "Enclosure":
        return Enclosure(self.high.copy_negate(), self.low.copy_negate(), self.digits)

    def __sub__(self, other: Any) -> "Enclosure":
        return self + -other

    def __rsub__(self, other: Any) -> "Enclosure":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, times: int) -> "Enclosure":
        result = Enclosure.of(1, self.digits)
        for bit in f"{times:b}":
            result = result * result * self if bit == "1" else result * result
        return result

    def __str__(self) -> str:
        return f"about {rounding(9).normalize(self.low):{'f' if abs(self.low.adjusted()) < 9 else 'g'}}"

    def reciprocal(self) -> "Enclosure":
        if self.low <= 0 <= self.high:
            raise Undecided
        return Enclosure(self.down.divide(1, self.high), self.up.divide(1, self.low), self.digits)

    def exp(self) -> "Enclosure":
        return self._widened(self.down.exp(self.low), self.up.exp(self.high))

    def log(self) -> "Enclosure":
        return self._widened(self.down.ln(self.low), self.up.ln(self.high))

    def _widened(self, low: Decimal, high: Decimal) -> "Enclosure":
        """Around ends that were rounded to the nearest."""
        if low.is_nan() or low.is_infinite():
            raise Undecided
        return Enclosure(self.down.next_minus(low), self.up.next_plus(high), self.digits)

    def root(self, order: int) -> "Enclosure":
        """For a number that is not negative, though rounding may have put an end below 0."""
        return Enclosure(self._root(self.low, order).low, self._root(self.high, order).high, self.digits)

    def _root(self, value: Decimal, order: int) -> "Enclosure":
        if value <= 0:
            return Enclosure.of(0, self.digits)
        if order == 2:
            return self._widened(*[self.down.sqrt(value)] * 2)
        with decimal.localcontext(rounding(40)):
            guess = ((+value).ln() / order).exp()
        with decimal.localcontext(rounding(self.digits + 25)):
            for _ in range((self.digits // 15).bit_length()):  # Newton's iteration
                guess += (value / guess ** (order - 1) - guess) / order
            slack = guess.scaleb(3 - self.digits)
        low, high = self.down.subtract(guess, slack), self.up.add(guess, slack)
        below, above = (Enclosure(end, end, self.digits) ** order for end in (low, high))
        if not below.high <= value <= above.low:
            raise Undecided
        return Enclosure(low, high, self.digits)


def ends(value: Any) -> tuple[Any, Any]:
    """The least and the most that a fraction or an `Enclosure` can be."""
    return (value.low, value.high) if isinstance(value, Enclosure) else (value, value)
