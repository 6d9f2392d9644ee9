"""The exact value of a term, and the truth of a statement, at one point.

This shares nothing with the solver's encoding, so it checks each counterexample independently.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from gametools.formulas.syntax import RELATIONS, Comparison, Number, Power, Statement, Symbol, Term


class Undefined(ArithmeticError):
    """A division by zero, 0^0, a root of a negative number, or a logarithm of one that is not positive."""


class Irrational(ArithmeticError):
    """The value is outside this arithmetic."""


class Arithmetic(NamedTuple):
    """A kind of exact number: how to make one from a fraction, and how to take its n-th root."""

    number: Callable[[Fraction], Any]
    root: Callable[[Any, int], Any]


def _integer_root(value: int, order: int) -> int:
    root = 1 << -(-value.bit_length() // order)
    while root**order > value:  # Newton's iteration, from above
        root = ((order - 1) * root + value // root ** (order - 1)) // order
    if root**order != value:
        raise Irrational
    return root


def _rational_root(value: Fraction, order: int) -> Fraction:
    return Fraction(_integer_root(value.numerator, order), _integer_root(value.denominator, order))


RATIONALS = Arithmetic(Fraction, _rational_root)
_FOLDS: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "*": operator.mul, "min": min, "max": max}


def value_at(term: Term, point: Mapping[str, Any], arithmetic: Arithmetic) -> Any:
    match term:
        case Number(value):
            return arithmetic.number(value)
        case Symbol(name):
            return point[name]
        case Power():
            return _power(term, value_at(term.base, point, arithmetic), arithmetic)
    values = [value_at(part, point, arithmetic) for part in term.parts]
    if term.name == "abs":
        return max(values[0], 0 - values[0])
    if term.name in _FOLDS:
        return functools.reduce(_FOLDS[term.name], values)
    if term.name == "log" and values[0] <= 0:
        raise Undefined
    if (term.name, values[0]) in (("exp", 0), ("log", 1)):
        return 1 - values[0]
    raise Irrational


def _power(power: Power, base: Any, arithmetic: Arithmetic) -> Any:
    if power.requirement and not RELATIONS[power.requirement](base, 0):
        raise Undefined
    times, order = power.exponent.as_integer_ratio()
    if times == 0:
        return arithmetic.number(Fraction(1))
    raised = (arithmetic.root(base, order) if order > 1 else base) ** abs(times)
    return raised if times > 0 else 1 / raised


def holds_at(statement: Statement, point: Mapping[str, Any], arithmetic: Arithmetic) -> bool:
    """A comparison holds where it is defined and true; an ``or`` needs one such part."""
    if isinstance(statement, Comparison):
        try:
            sides = [value_at(side, point, arithmetic) for side in (statement.left, statement.right)]
        except Undefined:
            return False
        return bool(RELATIONS[statement.relation](*sides))
    combine = all if statement.name == "and" else any
    return combine(holds_at(part, point, arithmetic) for part in statement.parts)
