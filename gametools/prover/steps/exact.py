"""Exact arithmetic: fractions, and intervals with rational ends around what is irrational."""

from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from math import isqrt
from operator import mul
from typing import Any

from gametools.formulas.intervals import enclose
from gametools.formulas.syntax import Number, Operation

_BITS, _DIGITS = 100, 32
_MAX_EXPONENT = 500


class Rejected(Exception):
    """This instance will not do: a given fails, a term is undefined, or neither can be told."""


@dataclass(frozen=True)
class Interval:
    low: Fraction
    high: Fraction

    def __add__(self, other: Any) -> "Interval":
        low, high = ends(other)
        return Interval(self.low + low, self.high + high)

    def __mul__(self, other: Any) -> Any:
        corners = [a * b for a in (self.low, self.high) for b in ends(other)]
        return _between(min(corners), max(corners))

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __sub__(self, other: Any) -> "Interval":
        return self + -other

    def __rsub__(self, other: Any) -> "Interval":
        return -self + other

    def __str__(self) -> str:
        return f"about {float(self.low):.9g}" if abs(self.low) < 1e300 else "over 1e300 in size"

    __radd__, __rmul__ = __add__, __mul__


def ends(value: Any) -> tuple[Fraction, Fraction]:
    return (
        (value.low, value.high)
        if isinstance(value, Interval)
        else (value, value)
        if isinstance(value, Fraction)
        else (Fraction(value),) * 2
    )


def _between(low: Fraction, high: Fraction) -> Any:
    return low if low == high else Interval(low, high)


def _increasing(name: str, value: Any) -> Any:
    """The function ``name``, which is exp or log, with each end rounded outwards."""
    if max(map(_bits, ends(value))) > 3_000:
        raise Rejected
    low, high = (
        (1 - end,) * 2
        if end == (name == "log")
        else enclose(Operation(name, (Number(end),)), _DIGITS + _bits(end) // 3)
        for end in ends(value)
    )
    return _between(Fraction(low[0]), Fraction(high[1]))


class Exact:
    """A comparison is True, False, or None where an interval leaves it open."""

    def compare(self, value: Any, relation: str) -> Any:
        """Whether ``value`` stands in ``relation`` (>=, >, = or distinct) to zero."""
        low, high = ends(value)
        if relation in (">=", ">"):
            holds = [end > 0 or (end == 0 and relation == ">=") for end in (low, high)]
            return holds[0] if holds[0] == holds[1] else None
        is_zero = True if low == high == 0 else False if low > 0 or high < 0 else None
        return is_zero if relation == "=" else self.negate(is_zero)

    def negate(self, truth: Any) -> Any:
        return None if truth is None else not truth

    def every(self, truths: list[Any]) -> Any:
        return False if False in truths else None if None in truths else True

    def some(self, truths: list[Any]) -> Any:
        return self.negate(self.every([self.negate(truth) for truth in truths]))

    def require(self, truth: Any) -> None:
        if truth is not True:
            raise Rejected

    def reciprocal(self, value: Any) -> Any:
        self.require(self.compare(value, "distinct"))
        low, high = ends(value)
        return _between(1 / high, 1 / low)

    def root(self, value: Any) -> Any:
        self.require(self.compare(value, ">="))

        def rounded(end: Fraction, up: bool) -> Fraction:
            square = end.numerator * end.denominator << 2 * _BITS
            return Fraction(isqrt(square) + (up and isqrt(square) ** 2 != square), end.denominator << _BITS)

        return _between(rounded(ends(value)[0], False), rounded(ends(value)[1], True))

    def maximum(self, first: Any, second: Any) -> Any:
        return _between(*map(max, ends(first), ends(second)))

    def exp(self, value: Any) -> Any:
        if max(map(abs, ends(value))) > _MAX_EXPONENT:
            raise Rejected
        return _increasing("exp", value)

    def log(self, value: Any) -> Any:
        self.require(self.compare(value, ">"))
        return _increasing("log", value)

    def power(self, base: Any, exponent: Any) -> Any:
        """0⁰ is 1. A power that is not whole needs a base that is not negative."""
        if isinstance(exponent, Fraction) and exponent.denominator <= 2:
            if abs(exponent) > _MAX_EXPONENT or (
                isinstance(base, Fraction) and _bits(base) * abs(exponent.numerator) > 10**5
            ):
                raise Rejected
            factor = self.root(base) if exponent.denominator == 2 else base
            factor = self.reciprocal(factor) if exponent < 0 else factor
            return reduce(mul, [factor] * abs(exponent.numerator)) if exponent else Fraction(1)
        if isinstance(base, Fraction | int) and base == 0:
            self.require(self.compare(exponent, ">"))
            return Fraction(0)
        return self.exp(exponent * self.log(base))


def _bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()
