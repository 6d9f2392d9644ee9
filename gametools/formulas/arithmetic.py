"""Kinds of number that a formula can be evaluated in.

Each operator's value is written in the few primitives of `NumberSystem`. So a subclass that gives those for another
kind of number, such as arrays or polynomials, gets every operator.
"""

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from gametools.formulas.intervals import Enclosure, Undecided, Undefined, ends
from gametools.formulas.tree import Node, apply, negation

MAX_ROOT = 100
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_BITS_FOR_A_DIGIT = 4_000  # a power with more bits than this for each digit that is asked for is only enclosed


class NumberSystem:
    """For any numbers that have Python's operators. It has no roots, exp, log or vectors."""

    def number(self, value: Fraction) -> Any:
        return value

    def add(self, *terms: Any) -> Any:
        return reduce(operator.add, terms)

    def multiply(self, *factors: Any) -> Any:
        return reduce(operator.mul, factors)

    def negate(self, value: Any) -> Any:
        return self.multiply(self.number(Fraction(-1)), value)

    def reciprocal(self, value: Any) -> Any:
        self.require(self.compare(value, "!="))
        return 1 / value

    def power(self, base: Any, exponent: Any) -> Any:
        """0⁰ is 1. A power that is not whole needs a base that is not negative."""
        if not isinstance(exponent, Fraction) or exponent.denominator > MAX_ROOT:
            if self.compare(base, "=") is True and self.compare(exponent, ">") is True:
                return base
            return self.exp(self.multiply(exponent, self.log(base)))
        times, order = exponent.as_integer_ratio()
        factor = self.root(base, order) if order > 1 else base
        factor = self.reciprocal(factor) if times < 0 else factor
        return self.repeated(factor, abs(times)) if times else self.number(Fraction(1))

    def repeated(self, factor: Any, times: int) -> Any:
        return factor**times

    def root(self, value: Any, order: int) -> Any:
        raise Undecided

    def exp(self, value: Any) -> Any:
        raise Undecided

    def log(self, value: Any) -> Any:
        raise Undecided

    def maximum(self, *values: Any) -> Any:
        return max(values)

    def minimum(self, *values: Any) -> Any:
        return self.negate(self.maximum(*map(self.negate, values)))

    def absolute(self, value: Any) -> Any:
        return self.maximum(value, self.negate(value))

    def median(self, *values: Any) -> Any:
        """Of an even number of values, the mean of the middle two."""
        ranked: list[Any] = []
        for value in values:  # an insertion sort that needs no branch
            for place, other in enumerate(ranked):
                ranked[place], value = self.minimum(other, value), self.maximum(other, value)
            ranked.append(value)
        below, above = ranked[(len(ranked) - 1) // 2], ranked[len(ranked) // 2]
        return above if len(ranked) % 2 else self.multiply(self.number(Fraction(1, 2)), self.add(below, above))

    def choose(self, truth: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
        """``first()`` where ``truth`` holds, and ``second()`` elsewhere. The branch not taken need not be defined."""
        if not isinstance(truth, bool):
            raise Undecided
        return first() if truth else second()

    def count(self, *truths: Any) -> Any:
        one, zero = self.number(Fraction(1)), self.number(Fraction(0))
        return self.add(zero, *(self.choose(truth, lambda: one, lambda: zero) for truth in truths))

    def dot(self, first: Any, second: Any) -> Any:
        raise Undecided

    def coordinates(self, vector: Any) -> list[Any]:
        raise Undecided

    def length(self, vector: Any) -> Any:
        return self.root(self.dot(vector, vector), 2)

    def transpose(self, matrix: Any) -> Any:
        raise Undecided

    def compare(self, value: Any, relation: str) -> Any:
        """Whether ``value`` stands in ``relation`` to zero."""
        return COMPARISONS[relation](value, 0)

    def every(self, truths: list[Any]) -> Any:
        return all(truths)

    def opposite(self, truth: Any) -> Any:
        return not truth

    def some(self, truths: list[Any]) -> Any:
        return self.opposite(self.every([self.opposite(truth) for truth in truths]))

    def require(self, truth: Any) -> None:
        """Insist on a condition without which a value is undefined."""
        if not truth:
            raise Undefined


class Exact(NumberSystem):
    """Fractions, and an `Enclosure` of so many ``digits`` around what is irrational.

    A truth is True, False, or None where an enclosure leaves it open. If the formula ``is_defined``, a condition
    that is left open is taken to hold.
    """

    def __init__(self, digits: int = 32, is_defined: bool = False) -> None:
        self.digits, self.is_defined = digits, is_defined

    def reciprocal(self, value: Any) -> Any:
        self.require(self.compare(value, "!="))
        return value.reciprocal() if isinstance(value, Enclosure) else 1 / Fraction(value)

    def repeated(self, factor: Any, times: int) -> Any:
        bits = 0 if isinstance(factor, Enclosure) else (factor.numerator * factor.denominator).bit_length() - 1
        return (
            Enclosure.of(factor, self.digits) if bits * times > _BITS_FOR_A_DIGIT * self.digits else factor
        ) ** times

    def root(self, value: Any, order: int) -> Any:
        self.require(self.compare(value, ">="))
        if not isinstance(value, Enclosure):
            root = Fraction(*(_integer_root(part, order) for part in value.as_integer_ratio()))
            if root**order == value:
                return root
        return Enclosure.of(value, self.digits).root(order)

    def exp(self, value: Any) -> Any:
        return Fraction(1) if value == 0 else Enclosure.of(value, self.digits).exp()

    def log(self, value: Any) -> Any:
        self.require(self.compare(value, ">"))
        return Fraction(0) if value == 1 else Enclosure.of(value, self.digits).log()

    def maximum(self, *values: Any) -> Any:
        best = max(values, key=lambda value: ends(value)[0])
        if all(value is best or ends(value)[1] <= ends(best)[0] for value in values):
            return best
        lows, highs = zip(*(ends(Enclosure.of(value, self.digits)) for value in values), strict=True)
        return Enclosure(max(lows), max(highs), self.digits)

    def choose(self, truth: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
        """Where the condition is left open, an enclosure of both branches."""
        if truth is not None:
            return super().choose(truth, first, second)
        try:
            one, other = (Enclosure.of(branch(), self.digits) for branch in (first, second))
        except Undefined:
            raise Undecided from None
        return Enclosure(min(one.low, other.low), max(one.high, other.high), self.digits)

    def compare(self, value: Any, relation: str) -> Any:
        low, high = ends(value)
        truths = {COMPARISONS[relation](each, 0) for each in (low, high, *[0] * (low < 0 < high))}
        return truths.pop() if len(truths) == 1 else None

    def every(self, truths: list[Any]) -> Any:
        return False if False in truths else None if None in truths else True

    def opposite(self, truth: Any) -> Any:
        return None if truth is None else not truth

    def require(self, truth: Any) -> None:
        if truth is False or (truth is None and not self.is_defined):
            raise Undefined if truth is False else Undecided


def _integer_root(value: int, order: int) -> int:
    """Rounded down."""
    root = 1 << -(-value.bit_length() // order)
    while root**order > value:  # Newton's iteration, from above
        root = ((order - 1) * root + value // root ** (order - 1)) // order
    return root


class Symbolic(NumberSystem):
    """Fractions and unknowns. What is not a fraction is a tree, which a solver can take up.

    ``required`` collects the statements that the unknowns must meet.
    """

    def __init__(self) -> None:
        self.required: list[Node] = []

    def _either(self, exact: Callable[..., Any], tree: Callable[..., Node], *values: Any) -> Any:
        known = None if any(isinstance(value, Node) for value in values) else exact(Exact(), *values)
        return known if isinstance(known, Fraction | int) else tree(*values)

    def reciprocal(self, value: Any) -> Any:
        self.require(self.compare(value, "!="))
        return self._either(Exact.reciprocal, lambda x: apply("divide", 1, x), value)

    def repeated(self, factor: Any, times: int) -> Any:
        if times > MAX_ROOT:
            raise Undecided
        return factor**times

    def root(self, value: Any, order: int) -> Any:
        self.require(self.compare(value, ">="))
        return self._either(Exact.root, lambda x, n: apply("power", x, Fraction(1, n)), value, order)

    def exp(self, value: Any) -> Any:
        return self._either(Exact.exp, lambda x: apply("exp", x), value)

    def log(self, value: Any) -> Any:
        self.require(self.compare(value, ">"))
        return self._either(Exact.log, lambda x: apply("log", x), value)

    def maximum(self, *values: Any) -> Any:
        return self._either(Exact.maximum, lambda *x: apply("max", *x), *values)

    def compare(self, value: Any, relation: str) -> Any:
        return apply(relation, value, 0) if isinstance(value, Node) else super().compare(value, relation)

    def every(self, truths: list[Any]) -> Any:
        unsettled = [truth for truth in truths if isinstance(truth, Node)]
        return Node("and", tuple(unsettled)) if unsettled and all(truths) else all(truths)

    def opposite(self, truth: Any) -> Any:
        return negation(truth) if isinstance(truth, Node) else not truth

    def require(self, truth: Any) -> None:
        super().require(truth)
        self.required += [truth] * isinstance(truth, Node)
