"""Points at which a statement is checked exactly, and how they are written."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Context
from fractions import Fraction
from typing import Any

import z3
from z3.z3num import Numeral

from gametools.formulas import syntax
from gametools.formulas.intervals import MAX_DIGITS, QUICK_DIGITS, Undecided, enclose, sign
from gametools.formulas.substitution import RATIONALS, Arithmetic, Irrational, holds_at, value_at
from gametools.formulas.syntax import RELATIONS, Comparison, Connective, Number, Operation, Power, Statement, Term

_ALGEBRAICS = Arithmetic(lambda value: Numeral(str(value)), Numeral.root)


class TermPoint:
    """Each symbol's value is a term with no symbols, most often a fraction."""

    def __init__(self, values: Mapping[str, Term]) -> None:
        self.values = values
        self.max_digits = QUICK_DIGITS if values else MAX_DIGITS  # a search tries many points

    def holds(self, statement: Statement) -> bool:
        """Whether it is shown that the statement holds here."""
        if isinstance(statement, Connective):
            return (all if statement.name == "and" else any)(map(self.holds, statement.parts))
        with suppress(Undecided):
            return is_true(syntax.substituted(statement, self.values), self.max_digits)
        return False

    def shown(self, term: Term, digits: int) -> str:
        term = syntax.substituted(term, self.values)
        with suppress(Irrational):
            return str(value_at(term, {}, RATIONALS))
        with suppress(Undecided):
            if sign(term, self.max_digits) == 0:
                return "0"
        for worked in 3 * digits, QUICK_DIGITS + digits:
            with suppress(Undecided):
                low, high = map(Context(prec=digits, Emin=-(10**15), Emax=10**15).plus, enclose(term, worked))
                if low == high:
                    return f"{low:g}…"
        return "…"

    def texts(self) -> dict[str, str]:
        return {name: _term_text(value) for name, value in sorted(self.values.items())}


def is_true(statement: Statement, max_digits: int = MAX_DIGITS) -> bool:
    """The truth of a statement with no symbols. Raises `Undecided` if intervals do not settle it."""
    if isinstance(statement, Connective):
        return (all if statement.name == "and" else any)(is_true(part, max_digits) for part in statement.parts)
    return all(
        RELATIONS[each.relation](
            0 if each.left == each.right else sign(syntax.difference(each.left, each.right), max_digits), 0
        )
        for each in (*syntax.requirements(statement), statement)
    )


def _term_text(term: Term) -> str:
    if isinstance(term, Number):
        return str(term.value)
    from gametools.formulas.expressions import to_expression, to_text

    return to_text(to_expression(term))


class AlgebraicPoint:
    """Each symbol's value is one of Z3's real algebraic numbers."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def holds(self, statement: Statement) -> bool:
        return holds_at(statement, self.values, _ALGEBRAICS)

    def shown(self, term: Term, digits: int) -> str:
        value = value_at(term, self.values, _ALGEBRAICS)
        if value.is_rational():
            return str(value.as_fraction())
        number, places = z3.AlgebraicNumRef(value.ast, value.ctx), 2 * digits
        while abs(near := number.approx(places).as_fraction()) < Fraction(1, 10 ** (places - digits - 1)):
            places *= 2  # it is irrational, and so not 0
        return f"{Context(prec=digits).divide(near.numerator, near.denominator):g}…"

    def texts(self) -> dict[str, str]:
        return {name: _exact_text(value) for name, value in sorted(self.values.items())}


Point = TermPoint | AlgebraicPoint


def point_of(model: Any, variables: Mapping[str, Any], statement: Statement) -> Point | None:
    """Z3's model as a point, if the statement does hold there."""
    values = {
        name: Numeral(model.eval(variable, model_completion=True).translate(z3.main_ctx()))
        for name, variable in variables.items()
    }
    points: list[Point] = [AlgebraicPoint(values)]
    if all(value.is_rational() for value in values.values()):
        points.insert(0, TermPoint({name: Number(value.as_fraction()) for name, value in values.items()}))
    return next((point for point in points if point.holds(statement)), None)


def _exact_text(value: Any) -> str:
    """A fraction, radicals, or ``CRootOf(polynomial, k)``: its k-th real root from below, from 0."""
    if value.is_rational():
        return str(value.as_fraction())
    import sympy

    algebraic = z3.AlgebraicNumRef(value.ast, value.ctx)
    coefficients = [sympy.Rational(str(coefficient)) for coefficient in algebraic.poly()]
    polynomial = sympy.Poly(coefficients[::-1], sympy.Symbol("x")).sqf_part()
    return str(sympy.rootof(polynomial, algebraic.index() - 1))


def solve_equations(statement: Statement) -> tuple[Statement, dict[str, Term]]:
    """Solve each equation for a symbol that occurs once in it: no fraction meets ``exp(x) = 2``.

    Wherever the statement returned holds, the given one does, with those terms for the symbols solved.
    """
    pending = syntax.conjuncts(statement)
    kept: list[Statement] = []
    solved: dict[str, Term] = {}
    while pending:
        part = pending.pop(0)
        if not (isinstance(part, Comparison) and part.relation == "=" and (found := _solution(part))):
            kept.append(part)
            continue
        needs = [need for each in (part, *found.values()) for need in syntax.requirements(each)]
        kept, pending = ([syntax.substituted(each, found) for each in group] for group in (kept + needs, pending))
        solved = {name: syntax.substituted(term, found) for name, term in solved.items()} | found
    return Connective("and", tuple(kept)), solved


def _solution(equation: Comparison) -> dict[str, Term]:
    names = [part.name for part in syntax.walk(equation) if isinstance(part, syntax.Symbol)]
    sides = [(equation.left, equation.right), (equation.right, equation.left)]
    for side, other in sorted(sides, key=lambda pair: not isinstance(pair[0], syntax.Symbol)):
        for name in syntax.symbol_names(side):
            if names.count(name) == 1 and (value := _isolated(name, side, other)):
                return {name: value}
    return {}


def _isolated(name: str, side: Term, value: Term) -> Term | None:
    """The symbol's value at which ``side`` is ``value``, wherever both are defined."""
    match side:
        case syntax.Symbol():
            return value
        case Power(base, exponent) if exponent == -1:
            return _isolated(name, base, Power(value, exponent, ""))
        case Operation("exp" | "log", (inner,)):
            return _isolated(name, inner, Operation("log" if side.name == "exp" else "exp", (value,)))
        case Operation("+" | "*", parts):
            inner = next(part for part in parts if name in syntax.symbol_names(part))
            rest = Operation(side.name, tuple(part for part in parts if part is not inner))
            quotient = Operation("*", (value, Power(rest, Fraction(-1), "")))
            return _isolated(name, inner, syntax.difference(value, rest) if side.name == "+" else quotient)
    return None
