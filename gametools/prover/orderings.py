"""Inequalities between rational functions, by difference substitution.

Shift each symbol so that it is at least 0. In the ordering x_1 <= x_2 <= …, write x_k as
t_1 + … + t_k with every t >= 0. A polynomial whose coefficients then have one sign, in every
ordering, has that sign. This settles most symmetric inequalities, where Z3 is slowest.
"""

import math
from contextlib import suppress
from fractions import Fraction
from typing import Any

import sympy

from gametools.formulas import syntax
from gametools.formulas.intervals import Undecided
from gametools.formulas.substitution import RATIONALS, Irrational, Undefined, value_at
from gametools.formulas.syntax import RELATIONS, Comparison, Number, Operation, Power, Statement, Symbol, Term

_MAX_PRODUCTS = 100_000
_MAX_TERMS = 40_000
_Bounds = dict[str, tuple[Fraction, bool]]  # each symbol's lower bound, and whether it is strict


def is_impossible(statement: Statement) -> bool:
    """True only if the statement holds nowhere."""
    bounds: _Bounds = {}
    for part in syntax.conjuncts(statement):
        if isinstance(part, Comparison) and part.relation not in ("=", "!="):
            large, small = (part.left, part.right) if ">" in part.relation else (part.right, part.left)
            if isinstance(large, Symbol) and not syntax.symbol_names(small):
                with suppress(Irrational, Undefined):
                    bound = value_at(small, {}, RATIONALS), "=" not in part.relation
                    bounds[large.name] = max(bound, bounds.get(large.name, bound))
    return _fails(statement, bounds)


def _fails(statement: Statement, bounds: _Bounds) -> bool:
    if not isinstance(statement, Comparison):
        return (any if statement.name == "and" else all)(_fails(part, bounds) for part in reversed(statement.parts))
    names = syntax.symbol_names(statement)
    if not names:
        return False
    ring, *generators = sympy.ring([sympy.Symbol(name) for name in names], sympy.QQ)
    values = {name: x + bounds.get(name, (0,))[0] for name, x in zip(names, generators, strict=True)}
    try:
        top, bottom = _fraction(syntax.difference(statement.left, statement.right), ring, values)
        if top and not all(name in bounds for name in names):
            return False
        strict = all(name in bounds and bounds[name][1] for name in names)
        signs = {a * b for a in _signs(top, strict) for b in _signs(bottom, strict) - {0}} if top else {0}
    except Undecided:
        return False
    return not any(RELATIONS[statement.relation](sign, 0) for sign in signs)


def _times(first: Any, second: Any) -> Any:
    if len(first) * len(second) > _MAX_PRODUCTS:
        raise Undecided
    return first * second


def _fraction(term: Term, ring: Any, values: dict[str, Any]) -> tuple[Any, Any]:
    """A numerator and a denominator, which is not 0 wherever the term is defined."""
    top, bottom = ring.one, ring.one
    match term:
        case Number(value):
            return ring(value.numerator), ring(value.denominator)
        case Symbol(name):
            return values[name], bottom
        case Power(base, exponent) if exponent.denominator == 1:
            above, below = _fraction(base, ring, values)[:: 1 if exponent > 0 else -1]
            for _ in range(abs(exponent.numerator)):
                top, bottom = _times(top, above), _times(bottom, below)
        case Operation("*" | "+", parts):
            top = ring.zero if term.name == "+" else top
            for above, below in (_fraction(part, ring, values) for part in parts):
                top = _times(top, above) if term.name == "*" else _times(top, below) + _times(above, bottom)
                bottom = _times(bottom, below)
        case _:
            raise Undecided
    return top, bottom


def _signs(polynomial: Any, strict: bool) -> set[int]:
    """Every sign that it may take where each variable is at least 0, or above 0 if ``strict``."""
    ring = polynomial.ring
    if len({coefficient > 0 for coefficient in polynomial.values()}) < 2:
        return _term_signs(polynomial, ring.ngens if strict else 0)
    terms = math.comb(max(map(sum, polynomial)) + ring.ngens, ring.ngens)
    orderings, signs = [polynomial], set()
    for each in orderings:  # grows to all the distinct ways to permute the variables
        if len(orderings) * terms > _MAX_TERMS:
            raise Undecided
        for k in range(1, ring.ngens):
            swapped = ring({(*m[: k - 1], m[k], m[k - 1], *m[k + 1 :]): c for m, c in each.items()})
            orderings += [] if swapped in orderings else [swapped]
        for k in range(ring.ngens - 1, 0, -1):
            each = each.compose(ring.gens[k], ring.gens[k] + ring.gens[k - 1])
        signs |= _term_signs(each, int(strict))
        if signs >= {1, -1}:
            raise Undecided
    return signs


def _term_signs(polynomial: Any, positive: int) -> set[int]:
    """The signs of the terms, and 0 unless some term has only the first ``positive`` variables."""
    signs = {1 if coefficient > 0 else -1 for coefficient in polynomial.values()}
    return signs | {0} if all(any(monomial[positive:]) for monomial in polynomial) else signs
