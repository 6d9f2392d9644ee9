"""Between terms, SymPy's expressions, and text that `prove` reads. No text is ever evaluated."""

from collections.abc import Sequence
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from gametools.formulas.syntax import Number, Power, Symbol, Term, children

Expression = Any
"""A SymPy object."""

_OPERATIONS = {
    "+": sympy.Add,
    "*": sympy.Mul,
    "abs": lambda part: sympy.Abs(part, evaluate=bool(part.is_Rational)),
    "min": lambda *parts: sympy.Min(*parts, evaluate=all(part.is_Rational for part in parts)),
    "max": lambda *parts: sympy.Max(*parts, evaluate=all(part.is_Rational for part in parts)),
    "exp": sympy.exp,
    "log": sympy.log,
}


def combined(term: Term, parts: Sequence[Expression]) -> Expression:
    """The term, given the expressions for its children."""
    match term:
        case Number(value):
            return sympy.Rational(value.numerator, value.denominator)
        case Symbol(name):
            return sympy.Symbol(name)
        case Power(_, exponent):
            return parts[0] ** sympy.Rational(exponent.numerator, exponent.denominator)
    return (_OPERATIONS.get(term.name) or sympy.Function(term.name))(*parts)


def to_expression(term: Term) -> Expression:
    return combined(term, [to_expression(part) for part in children(term)])  # type: ignore[arg-type]


class _Printer(StrPrinter):
    def _print_Exp1(self, _: Expression) -> str:
        return "exp(1)"

    def _call(self, call: Expression) -> str:
        return f"{type(call).__name__.lower()}({self.stringify(sympy.ordered(call.args), ', ')})"

    _print_Abs = _print_Max = _print_Min = _call

    def _print_Relational(self, relation: Expression) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op.replace('==', '=')} {self._print(relation.rhs)}"


def has_text(expression: Expression) -> bool:
    """Whether `prove` would read it rightly. It takes SymPy's I, pi and oo for real symbols."""
    return all(atom.is_Symbol or atom.is_Rational or atom is sympy.E for atom in expression.atoms())


def to_text(expression: Expression) -> str:
    return str(_Printer().doprint(expression))
