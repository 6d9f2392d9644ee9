"""From trees to SymPy's expressions, and from those to text that `prove` reads. No text is ever evaluated."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from gametools.formulas.arithmetic import NumberSystem
from gametools.formulas.evaluation import Evaluator
from gametools.formulas.tree import Node

Expression = Any
"""A SymPy object."""


class Expressions(NumberSystem):
    """SymPy's arithmetic. It takes every term to be defined, and leaves abs, min and max as they are."""

    def number(self, value: Fraction) -> Expression:
        return sympy.Rational(value.numerator, value.denominator)

    def add(self, *terms: Expression) -> Expression:
        return sympy.Add(*terms)

    def multiply(self, *factors: Expression) -> Expression:
        return sympy.Mul(*factors)

    def reciprocal(self, value: Expression) -> Expression:
        return value**-1

    def power(self, base: Expression, exponent: Expression) -> Expression:
        return base**exponent

    def root(self, value: Expression, order: int) -> Expression:
        return value ** sympy.Rational(1, order)

    def exp(self, value: Expression) -> Expression:
        return sympy.exp(value)

    def log(self, value: Expression) -> Expression:
        return sympy.log(value)

    def maximum(self, *values: Expression) -> Expression:
        return sympy.Max(*values, evaluate=all(value.is_Rational for value in values))

    def minimum(self, *values: Expression) -> Expression:
        return sympy.Min(*values, evaluate=all(value.is_Rational for value in values))

    def absolute(self, value: Expression) -> Expression:
        return sympy.Abs(value, evaluate=bool(value.is_Rational))

    def choose(self, truth: Expression, first: Callable[[], Expression], second: Callable[[], Expression]) -> Any:
        if truth in (sympy.true, sympy.false):
            return first() if truth else second()
        return sympy.Piecewise((first(), truth), (second(), True), evaluate=False)

    def compare(self, value: Expression, relation: str) -> Expression:
        return sympy.Rel(value, 0, "==" if relation == "=" else relation, evaluate=bool(value.is_Rational))

    def every(self, truths: list[Expression]) -> Expression:
        return sympy.And(*truths)

    def opposite(self, truth: Expression) -> Expression:
        return sympy.Not(truth)

    def some(self, truths: list[Expression]) -> Expression:
        return sympy.Or(*truths)


def to_expression(term: Node) -> Expression:
    return Evaluator(Expressions(), {stem: sympy.Symbol(stem) for stem in term.stems()}).value(term)


class _Printer(StrPrinter):
    def _print_Exp1(self, _: Expression) -> str:
        return "exp(1)"

    def _call(self, call: Expression) -> str:
        return f"{type(call).__name__.lower()}({self.stringify(sympy.ordered(call.args), ', ')})"

    _print_Abs = _print_Max = _print_Min = _call

    def _print_Piecewise(self, cases: Expression) -> str:
        *guarded, (last, _) = cases.args
        opened = "".join(f"if({self._print(truth)}, {self._print(value)}, " for value, truth in guarded)
        return opened + self._print(last) + ")" * len(guarded)

    def _joined(self, statement: Expression) -> str:
        return f"({self.stringify(statement.args, f' {type(statement).__name__.lower()} ')})"

    _print_And = _print_Or = _joined

    def _print_Relational(self, relation: Expression) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op.replace('==', '=')} {self._print(relation.rhs)}"


def has_text(expression: Expression) -> bool:
    """Whether `prove` would read it rightly. It takes SymPy's I, pi and oo for real symbols."""
    return all(atom.is_Symbol or atom.is_Rational or atom is sympy.E for atom in expression.atoms())


def to_text(expression: Expression) -> str:
    return str(_Printer().doprint(expression))
