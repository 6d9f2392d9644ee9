"""Write a goal as a mix of facts, with multipliers that are rational functions of the parameters.

Claim: if goal = Σ λ_k fact_k, where each inequality's λ_k is not negative, then the goal is not negative. It is
positive if some strict fact has a positive λ_k. The *parameters* are the atoms made of fixed numbers alone, and a
*row* is a product of the other atoms, so the equation is one linear equation in the λ_k for each row.

A linear program at one value of the parameters only suggests which facts to use. The multipliers are then solved for
exactly, and Z3 must show that they have the right signs wherever the givens hold. Where they do not, the next program
is run there, until the mixes cover every case.
"""

from collections import Counter
from fractions import Fraction
from functools import cache
from math import prod
from random import Random
from typing import Any

from gametools.formulas.tree import Node, apply, negation
from gametools.prover.algebraic.facts import Fact, Query, connected, reach
from gametools.prover.algebraic.polynomials import ONE, Atom, Monomial, Poly
from gametools.prover.algebraic.scalars import Ring
from gametools.prover.reals.encoding import Answer

_MAX_CASES = 8
_Point = dict[Atom, Fraction]


def is_mix(goal: Fact, facts: list[Fact], parameters: list[Fact], integers: set[Atom]) -> bool:
    """Whether ``goal`` follows linearly from ``facts``, wherever the facts about the ``parameters`` hold."""
    columns = _useful(goal.poly, [fact for fact in facts if not fact.poly.is_parameter and fact.relation != "!="])
    columns.append(Fact(ONE, ">"))
    atoms = reach(each for fact in (goal, *columns) for each in fact.poly.atoms if each.is_parameter)
    query = Query(connected(parameters, atoms), integers)
    for fact in (goal, *columns):
        for coefficient in fact.poly.rows.values():
            query.tree(coefficient)
    random = Random(0)
    for _ in range(_MAX_CASES):
        answer = query.solve(effort=3)
        if answer.status != "sat":
            return answer.status == "unsat"
        point = _generic(query, answer, random)
        support = _support(goal, columns, point)
        if support is None:
            return False
        query.assume(negation(_conditions(goal, support, point, query)))
    return query.solve(effort=3).status == "unsat"


def _useful(goal: Poly, columns: list[Fact]) -> list[Fact]:
    """Without the facts that have a term that nothing else could cancel."""
    while True:
        uses = Counter(row for fact in columns for row in fact.poly.rows)
        kept = [fact for fact in columns if all(not row or uses[row] > 1 or row in goal.rows for row in fact.poly.rows)]
        if len(kept) == len(columns):
            return kept
        columns = kept


def _generic(query: Query, answer: Answer, random: Random) -> _Point:
    """A point like the ``answer``'s with no coincidences: Z3's own choices are full of zeros and ones."""

    def point_of(answer: Answer) -> _Point:
        model = answer.rounded()
        return {each: model.get(name.symbol.stem, Fraction(0)) for each, name in query.trees.items()}

    point, pinned = point_of(answer), list[Node]()
    for each in (each for each in query.trees if each.kind in ("entry", "index")):
        wobble = Fraction(random.randrange(53, 97), 101)
        near = [point[each] * (1 + wobble / 4), point[each] * wobble]
        for value in [Fraction(random.randrange(4, 9))] * (each in query.integers) + [1 + wobble, wobble / 3, *near]:
            pin = apply("=", query.trees[each], value)
            if (answer := query.solve(*pinned, pin, effort=0.3)).status == "sat":
                point, pinned = point_of(answer), [*pinned, pin]
                break
    return point


def _at(poly: Poly, point: _Point) -> float:
    return sum(float(c) * prod(float(point[each]) ** e for each, e in monomial) for monomial, c in poly.terms.items())


def _intricacy(poly: Poly) -> float:
    """A mix of facts with few parameters is the likeliest to hold for all their values."""
    return (
        (len(poly.terms) / len(poly.rows)) ** 2
        * 4.0 ** sum(each.is_parameter for each in poly.atoms)
        / len(poly.rows) ** 0.5
    )


def _support(goal: Fact, columns: list[Fact], point: _Point) -> list[Fact] | None:
    """The facts in one mix that works at ``point``."""
    import numpy as np
    from scipy.optimize import linprog

    rows = {row: k for k, row in enumerate(dict.fromkeys(r for fact in (goal, *columns) for r in fact.poly.rows))}
    signed = [(fact, sign) for fact in columns for sign in ((1, -1) if fact.relation == "=" else (1,))]
    matrix = np.zeros((len(rows), len(signed) + 1))
    for place, (fact, sign) in enumerate([*signed, (goal, 1)]):
        for row, coefficient in fact.poly.rows.items():
            matrix[rows[row], place] = sign * _at(coefficient, point)
    matrix /= np.maximum(abs(matrix).max(axis=0), 1e-9)
    costs = [-1e5 if fact.relation == goal.relation == ">" else _intricacy(fact.poly) for fact, _ in signed]
    result = linprog(costs, A_eq=matrix[:, :-1], b_eq=matrix[:, -1], method="highs-ds", options={"maxiter": 5_000})
    if result.status != 0 or result.x is None:
        return None
    chosen = [fact for (fact, _), weight in zip(signed, result.x, strict=True) if weight > 1e-9]
    return list(dict.fromkeys([*chosen, columns[-1]]))


def _conditions(goal: Fact, support: list[Fact], point: _Point, query: Query) -> Node:
    """A statement in the parameters, wherever which holds the goal is a valid mix of the ``support``."""
    ring = Ring(reach(each for fact in (goal, *support) for each in fact.poly.atoms if each.is_parameter))
    field = ring.ring.to_field()
    divisors: list[Any] = []

    @cache
    def of_atom(each: Atom) -> Any:
        return 1 / exact(each.parts[0]) if each.kind == "inverse" else field(ring.element(Poly.of(each)))

    def exact(poly: Poly) -> Any:
        terms = (
            prod((of_atom(a) ** e for a, e in m), start=field(c.numerator) / c.denominator)
            for m, c in poly.terms.items()
        )
        return sum(terms, field.zero)

    def size(element: Any) -> float:
        below = _at(ring.poly(element.denom), point)
        return abs(_at(ring.poly(element.numer), point) / below) if below else 0.0

    table: dict[Monomial, dict[int, Any]] = {}
    for place, fact in enumerate([*support, goal]):
        for row, coefficient in fact.poly.rows.items():
            table.setdefault(row, {})[place] = exact(coefficient)
    divisors += [entry.denom for entries in table.values() for entry in entries.values()]
    multipliers = _solved([dict(entries) for entries in table.values()], len(support), size)
    claims, strict = [], []
    for place, multiplier in multipliers.items():
        divisors.append(multiplier.denom)
        sign = query.tree(ring.poly(multiplier.numer)) * query.tree(ring.poly(multiplier.denom))
        claims += [apply(">=", sign, 0)] * (support[place].relation != "=")
        strict += [apply(">", sign, 0)] * (support[place].relation == ">")
    for entries in table.values():  # the mix is checked afresh, so nothing rests on the elimination
        mixed = sum((entry * multipliers[k] for k, entry in entries.items() if k in multipliers), field.zero)
        if residual := entries.get(len(support), field.zero) - mixed:
            claims.append(query.statement(Fact(ring.poly(residual.numer), "=")))
    claims += [query.statement(Fact(ring.poly(each), "!=")) for each in dict.fromkeys(divisors) if not each.is_ground]
    claims += [apply("or", *strict)] * (goal.relation == ">")
    return apply("and", *claims)


def _solved(equations: list[dict[int, Any]], count: int, size: Any) -> dict[int, Any]:
    """Gauss–Jordan elimination for ``count`` unknowns, on pivots whose ``size`` at the point is not zero."""
    pivots: dict[int, dict[int, Any]] = {}
    for unknown in range(count):
        options = sorted((each for each in equations if each.get(unknown)), key=len)
        chosen = next((each for each in options if size(each[unknown]) > 1e-10), None)
        if chosen is None:
            continue
        equations = [each for each in equations if each is not chosen]
        pivot = {k: entry / chosen[unknown] for k, entry in chosen.items()}
        for other in (*equations, *pivots.values()):
            if factor := other.get(unknown):
                for k, entry in pivot.items():
                    other[k] = other.get(k, 0) - factor * entry
        pivots[unknown] = pivot
    return {unknown: pivot[count] for unknown, pivot in pivots.items() if pivot.get(count)}
