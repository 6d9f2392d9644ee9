"""Points at which a statement is checked exactly, and how they are written. No part of the encoding is used."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import z3
from z3.z3num import Numeral

from gametools.formulas.arithmetic import NumberSystem
from gametools.formulas.evaluation import MAX_DIGITS, QUICK_DIGITS, Evaluator, enclose, is_true, sign
from gametools.formulas.infix import as_typed
from gametools.formulas.intervals import Enclosure, Undecided, rounding
from gametools.formulas.operators import expansion, rational, requirements
from gametools.formulas.tree import RELATIONS, Node, apply, conjuncts, named, number, replaced


class TermPoint:
    """Each name's value is a term with no names, most often a fraction."""

    def __init__(self, values: Mapping[str, Node]) -> None:
        self.values = values
        self.max_digits = QUICK_DIGITS if values else MAX_DIGITS  # a search tries many points
        self._terms = {named(stem): term for stem, term in values.items()}

    @classmethod
    def of(cls, fractions: Mapping[str, Fraction]) -> "TermPoint":
        return cls({stem: number(value) for stem, value in fractions.items()})

    def inserted(self, node: Node) -> Node:
        return replaced(node, self._terms)

    def holds(self, statement: Node) -> bool:
        """Whether it is shown that the statement holds here."""
        if statement.op not in RELATIONS:
            return (all if statement.op == "and" else any)(map(self.holds, statement.args))
        with suppress(Undecided):
            return is_true(self.inserted(statement), self.max_digits)
        return False

    def shown(self, term: Node, digits: int) -> str:
        term = self.inserted(term)
        for worked in 3 * digits, QUICK_DIGITS + digits:
            with suppress(Undecided):
                if not isinstance(value := enclose(term, worked), Enclosure):
                    return str(value)
                if (low := rounding(digits).plus(value.low)) == rounding(digits).plus(value.high):
                    return f"{low:g}…"
                if sign(term, self.max_digits) == 0:
                    return "0"
        return "…"

    def texts(self) -> dict[str, str]:
        return {stem: as_typed(replace(value, text="")) for stem, value in sorted(self.values.items())}


class _Algebraics(NumberSystem):
    """Z3's real algebraic numbers, of which only the arithmetic is used."""

    def number(self, value: Fraction) -> Any:
        return Numeral(str(value))

    def power(self, base: Any, exponent: Any) -> Any:
        return super().power(base, exponent.as_fraction())

    def root(self, value: Any, order: int) -> Any:
        self.require(value >= 0)
        return value.root(order)


class AlgebraicPoint:
    """Each name's value is a fraction, or one of Z3's real algebraic numbers."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = {stem: Numeral(str(x) if isinstance(x, Fraction) else x) for stem, x in values.items()}
        self._evaluator = Evaluator(_Algebraics(), self.values)

    def holds(self, statement: Node) -> bool:
        with suppress(Undecided):
            return self._evaluator.holds(statement)
        return False

    def shown(self, term: Node, digits: int) -> str:
        value = self._evaluator.value(term)
        if value.is_rational():
            return str(value.as_fraction())
        algebraic, places = z3.AlgebraicNumRef(value.ast, value.ctx), 2 * digits
        while abs(near := algebraic.approx(places).as_fraction()) < Fraction(1, 10 ** (places - digits - 1)):
            places *= 2  # it is irrational, and so not 0
        return f"{rounding(digits).divide(near.numerator, near.denominator):g}…"

    def texts(self) -> dict[str, str]:
        return {stem: _exact_text(value) for stem, value in sorted(self.values.items())}


def _exact_text(value: Any) -> str:
    """A fraction, radicals, or ``CRootOf(polynomial, k)``: its k-th real root from below, from 0."""
    if value.is_rational():
        return str(value.as_fraction())
    import sympy

    algebraic = z3.AlgebraicNumRef(value.ast, value.ctx)
    coefficients = [sympy.Rational(str(coefficient)) for coefficient in algebraic.poly()]
    polynomial = sympy.Poly(coefficients[::-1], sympy.Symbol("x")).sqf_part()
    return str(sympy.rootof(polynomial, algebraic.index() - 1))


Point = TermPoint | AlgebraicPoint


def point_of(model: Mapping[str, Any], statement: Node) -> Point | None:
    """Z3's model as a point, if the statement does hold there."""
    values = {stem: model.get(stem, Fraction(0)) for stem in statement.stems()}
    points: list[Point] = [AlgebraicPoint(values)]
    if all(isinstance(value, Fraction) for value in values.values()):
        points.insert(0, TermPoint.of(values))
    return next((point for point in points if point.holds(statement)), None)


def sides_at(point: Point, relation: Node) -> tuple[str, str]:
    """The two sides as text. If they differ, there are enough digits to tell them apart."""
    differ = point.holds(apply("!=", *relation.args))
    for digits in 13, 40, 120, 360:
        left, right = (point.shown(side, digits) for side in relation.args)
        if not differ or "…" in (left, right) or _read(left, digits) != _read(right, digits):
            break
    return left, right


def _read(text: str, digits: int) -> Decimal:
    top, _, bottom = text.rstrip("…").partition("/")
    return rounding(digits).divide(Decimal(top), Decimal(bottom or 1))


def solve_equations(statement: Node) -> tuple[Node, dict[str, Node]]:
    """Solve each equation for a name that occurs once in it: no fraction meets ``exp(x) = 2``.

    Wherever the statement returned holds, the given one does, with those terms for the names solved.
    """
    pending = conjuncts(statement)
    kept: list[Node] = []
    solved: dict[Node, Node] = {}
    while pending:
        part = pending.pop(0)
        if not (part.op == "=" and (found := _solution(part))):
            kept.append(part)
            continue
        needs = [need for each in (part, *found.values()) for need in requirements(each)]
        kept, pending = ([replaced(each, found) for each in group] for group in (kept + needs, pending))
        solved = {name: replaced(term, found) for name, term in solved.items()} | found
    return Node("and", tuple(kept)), {name.symbol.stem: term for name, term in solved.items()}


def _solution(equation: Node) -> dict[Node, Node]:
    stems = [symbol.stem for symbol in equation.symbols()]
    for side, other in sorted([equation.args, equation.args[::-1]], key=lambda pair: pair[0].op != "name"):
        for stem in side.stems():
            if stems.count(stem) == 1 and (value := _isolated(stem, side, other)):
                return {named(stem): value}
    return {}


def _isolated(stem: str, side: Node, value: Node) -> Node | None:
    """The name's value at which ``side`` is ``value``, wherever both are defined."""
    match side.op:
        case "name":
            return value
        case "power" if rational(side.args[1]) == -1:
            return _isolated(stem, side.args[0], 1 / value)
        case "exp" | "log":
            return _isolated(stem, side.body, apply("log" if side.op == "exp" else "exp", value))
        case "add" | "multiply":
            inner = next(part for part in side.args if stem in part.stems())
            rest = side.over(*(part for part in side.args if part is not inner))
            return _isolated(stem, inner, value - rest if side.op == "add" else value / rest)
        case "negate" | "divide":
            return _isolated(stem, expansion(side) or side, value)
    return None
