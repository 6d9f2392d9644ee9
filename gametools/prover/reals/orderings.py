"""Inequalities between rational functions, by difference substitution.

Shift each name so that it is at least 0. In the ordering x_1 <= x_2 <= …, write x_k as
t_1 + … + t_k with every t >= 0. A polynomial whose coefficients then have one sign, in every
ordering, has that sign. This settles most symmetric inequalities, where Z3 is slowest.
"""

import math
from fractions import Fraction
from typing import Any

import sympy

from gametools.formulas.arithmetic import COMPARISONS
from gametools.formulas.intervals import Undecided
from gametools.formulas.operators import expansion, rational
from gametools.formulas.tree import RELATIONS, Node, conjuncts

_MAX_PRODUCTS = 100_000
_MAX_TERMS = 40_000
_Bounds = dict[str, tuple[Fraction, bool]]  # each name's lower bound, and whether it is strict


def is_impossible(statement: Node) -> bool:
    """True only if the statement holds nowhere."""
    bounds: _Bounds = {}
    for part in conjuncts(statement):
        if RELATIONS.get(part.op) in (">", ">="):
            small, large = part.ordered()
            if large.op == "name" and (least := rational(small)) is not None:
                bound = least, "=" not in part.op
                bounds[large.symbol.stem] = max(bound, bounds.get(large.symbol.stem, bound))
    return _fails(statement, bounds)


def _fails(statement: Node, bounds: _Bounds) -> bool:
    if statement.op not in RELATIONS:
        return (any if statement.op == "and" else all)(_fails(part, bounds) for part in reversed(statement.args))
    names = statement.stems()
    if not names:
        return False
    ring, *generators = sympy.ring([sympy.Symbol(name) for name in names], sympy.QQ)
    values = {name: x + bounds.get(name, (0,))[0] for name, x in zip(names, generators, strict=True)}
    try:
        top, bottom = _fraction(statement.args[0] - statement.args[1], ring, values)
        if top and not all(name in bounds for name in names):
            return False
        strict = all(name in bounds and bounds[name][1] for name in names)
        signs = {a * b for a in _signs(top, strict) for b in _signs(bottom, strict) - {0}} if top else {0}
    except Undecided:
        return False
    return not any(COMPARISONS[statement.op](sign, 0) for sign in signs)


def _times(first: Any, second: Any) -> Any:
    if len(first) * len(second) > _MAX_PRODUCTS:
        raise Undecided
    return first * second


def _fraction(term: Node, ring: Any, values: dict[str, Any]) -> tuple[Any, Any]:
    """A numerator and a denominator, which is not 0 wherever the term is defined."""
    top, bottom = ring.one, ring.one
    match term.op:
        case "number":
            return ring(term.number.numerator), ring(term.number.denominator)
        case "name":
            return values[term.symbol.stem], bottom
        case "power" if (exponent := rational(term.args[1])) is not None and exponent.denominator == 1:
            above, below = _fraction(term.args[0], ring, values)[:: 1 if exponent > 0 else -1]
            for _ in range(abs(exponent.numerator)):
                top, bottom = _times(top, above), _times(bottom, below)
        case "add" | "multiply":
            top = ring.zero if term.op == "add" else top
            for above, below in (_fraction(part, ring, values) for part in term.args):
                top = _times(top, above) if term.op == "multiply" else _times(top, below) + _times(above, bottom)
                bottom = _times(bottom, below)
        case _ if expanded := expansion(term):
            return _fraction(expanded, ring, values)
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
