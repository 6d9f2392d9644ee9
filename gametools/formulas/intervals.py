"""The sign of a term that has no symbols, by interval arithmetic.

Every end is rounded outwards. `decimal` rounds exp and ln correctly, and a root is checked by
raising it again. An interval cannot show by itself that a value is 0, but a nonzero expression in
radicals cannot be arbitrarily small: see `_separation`.
"""

import decimal
import functools
import math
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from gametools.formulas.substitution import RATIONALS, Irrational, value_at
from gametools.formulas.syntax import Number, Operation, Power, Term, is_transcendental, walk

MAX_DIGITS = 20_000
QUICK_DIGITS = 500
_FIRST_DIGITS = 30


class Undecided(ArithmeticError):
    """No method at hand settles the question."""


class Interval(NamedTuple):
    low: Decimal
    high: Decimal


class _Rounding:
    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.down, self.up, self.fine = (
            decimal.Context(prec=digits + extra, rounding=way, Emin=-(10**15), Emax=10**15)
            for way, extra in ((decimal.ROUND_FLOOR, 0), (decimal.ROUND_CEILING, 0), (decimal.ROUND_HALF_EVEN, 25))
        )
        self.enclose = functools.cache(self._enclose)

    def _enclose(self, term: Term) -> Interval:
        if isinstance(term, Number):
            top, bottom = term.value.as_integer_ratio()
            return Interval(self.down.divide(top, bottom), self.up.divide(top, bottom))
        if isinstance(term, Power):
            return self.power(self.enclose(term.base), *term.exponent.as_integer_ratio())
        assert isinstance(term, Operation)
        parts = [self.enclose(part) for part in term.parts]
        lows, highs = zip(*parts, strict=True)
        low, high = parts[0]
        match term.name:
            case "+":
                return Interval(functools.reduce(self.down.add, lows), functools.reduce(self.up.add, highs))
            case "*":
                return functools.reduce(self.times, parts)
            case "min":
                return Interval(min(lows), min(highs))
            case "max":
                return Interval(max(lows), max(highs))
            case "abs":
                return Interval(max(low, high.copy_negate(), Decimal(0)), max(high, low.copy_negate()))
            case "log" if low <= 0:
                raise Undecided
        function = self.down.exp if term.name == "exp" else self.down.ln
        return Interval(self.down.next_minus(function(low)), self.up.next_plus(function(high)))

    def times(self, first: Interval, second: Interval) -> Interval:
        ends = [(a, b) for a in first for b in second]
        return Interval(min(self.down.multiply(*end) for end in ends), max(self.up.multiply(*end) for end in ends))

    def power(self, base: Interval, times: int, order: int = 1) -> Interval:
        if order > 1:
            base = Interval(self.root(base.low, order).low, self.root(base.high, order).high)
        if times < 0:
            if base.low <= 0 <= base.high:
                raise Undecided
            base = Interval(self.down.divide(1, base.high), self.up.divide(1, base.low))
        result = Interval(Decimal(1), Decimal(1))
        for bit in f"{abs(times):b}":
            result = self.times(result, result)
            result = self.times(result, base) if bit == "1" else result
        return result

    def root(self, value: Decimal, order: int) -> Interval:
        if value <= 0:  # the term is defined, so only rounding put an end below 0
            return Interval(Decimal(0), Decimal(0))
        with decimal.localcontext(self.fine, prec=40):
            guess = ((+value).ln() / order).exp()
        with decimal.localcontext(self.fine):
            for _ in range((self.digits // 15).bit_length()):
                guess += (value / guess ** (order - 1) - guess) / order
            slack = guess.scaleb(3 - self.digits)
        low, high = self.down.subtract(guess, slack), self.up.add(guess, slack)
        if not self.power(Interval(low, low), order).high <= value <= self.power(Interval(high, high), order).low:
            raise Undecided
        return Interval(low, high)


def enclose(term: Term, digits: int) -> Interval:
    """An interval around a term that is defined, worked out to this many digits."""
    try:
        return _Rounding(digits).enclose(term)
    except decimal.DecimalException:
        raise Undecided from None


def sign(term: Term, max_digits: int = MAX_DIGITS) -> int:
    """The sign of a term that is defined. Raises `Undecided` if this many digits do not show it."""
    with suppress(Irrational):
        value = value_at(term, {}, RATIONALS)
        return (value > 0) - (value < 0)
    gap = math.inf if is_transcendental(term) else _separation(term)
    limit = max_digits if gap < max_digits else QUICK_DIGITS
    digits = _FIRST_DIGITS
    while True:
        with suppress(Undecided):
            low, high = enclose(term, digits)
            if low > 0 or high < 0:
                return 1 if low > 0 else -1
            if all(end == 0 or end.adjusted() + 1 < -gap for end in (low, high)):
                return 0
        if digits >= limit:
            raise Undecided
        digits = min(3 * digits, limit)


def _separation(term: Term) -> float:
    """A number s such that the term, which is in radicals, is 0 or at least 10^-s in size.

    The term is U/L, for algebraic integers whose conjugates are at most u and l in size. U has at
    most D conjugates, D being the product of the roots' orders. Unless U = 0 their product is an
    integer other than 0, so |U/L| >= 1/(u^(D-1) l).
    """
    roots = {(part.base, part.exponent.denominator) for part in walk(term) if isinstance(part, Power)}
    degree = math.prod(order for _, order in roots)
    top, bottom = _heights(term)
    return 1.001 * ((degree - 1) * top + bottom) + 1 if degree < 10**9 else math.inf


def _heights(term: Term) -> tuple[float, float]:
    """log10 of u and of l, both taken to be at least 1."""
    if isinstance(term, Number):
        return math.log10(max(abs(term.value.numerator), 1)), math.log10(term.value.denominator)
    if isinstance(term, Power):
        top, bottom = _heights(term.base)
        times, order = term.exponent.as_integer_ratio()
        top = (top + (order - 1) * bottom) / order  # the root of U/L is that of U L^(order-1), over L
        return (top * times, bottom * times) if times > 0 else (bottom * -times, top * -times)
    assert isinstance(term, Operation)
    tops, bottoms = zip(*map(_heights, term.parts), strict=True)
    if term.name == "*":
        return sum(tops), sum(bottoms)
    if term.name == "+":
        largest = max(top - bottom for top, bottom in zip(tops, bottoms, strict=True))
        return largest + sum(bottoms) + math.log10(len(tops)), sum(bottoms)
    return max(tops), max(bottoms)  # abs, min and max are ± one of their parts
