"""The moves that derivations are made of, and the record that they leave."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from gametools.base.result import NOT_IN_JSON
from gametools.base.text import latex_text
from gametools.symbolic.prove import prove

Expression = Any
"""A SymPy object."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """One line of a derivation. A step with a ``name`` is also one of its results."""

    explanation: str
    name: str | None
    text: str
    latex: str
    expression: Expression = field(metadata=NOT_IN_JSON)


_LATEX_NAMES = {
    "mu_bar": r"\bar{\mu}",
    "theta_bar": r"\bar{\theta}",
    "epsilon": r"\varepsilon",
    "others_mean": "M_{-i}",
    "others_squares": "S_{-i}",
    "others_power": "P_{-i}",
}
_SYMBOL = r"\b(?:[A-Za-z]+_\w+|theta|gamma|sigma|[CLNQcz]|i|a(?= =))\b"
_ATOM = rf"(?:{_SYMBOL}|-?\d+)"
_TERM = rf"(?:\({_ATOM}(?:(?:, | - ){_ATOM})+\)|\|{_SYMBOL}\||{_ATOM})"
_FORMULA = re.compile(rf"((?=[(|]?{_SYMBOL}){_TERM}(?:(?: ?(?:>=|[>=/^]) ?| (?={_SYMBOL})){_TERM})*)")


def prose_as_latex(text: str) -> str:
    """An explanation, with its symbols and short formulas set as mathematics."""

    def symbol(match: re.Match[str]) -> str:
        return _LATEX_NAMES.get(match[0]) or str(sympy.latex(sympy.Symbol(match[0])))

    return "".join(
        "$" + re.sub(_SYMBOL, symbol, piece).replace(">=", r"\ge") + "$" if index % 2 else latex_text(piece)
        for index, piece in enumerate(_FORMULA.split(text))
    )


def step(explanation: str, expression: Expression, name: str | None = None) -> Step:
    names = {sympy.Symbol(symbol): latex for symbol, latex in _LATEX_NAMES.items()}
    latex = sympy.latex(expression, symbol_names=names)
    text = f"{expression.lhs} = {expression.rhs}" if expression.is_Equality else str(expression)
    return Step(explanation=explanation, name=name, text=text, latex=latex, expression=expression)


def expectation(expression: Expression, noises: Sequence[Expression]) -> Expression:
    """The mean of a quadratic in uncorrelated noises, each of mean 0 and variance 1."""
    if not noises:
        return expression
    quiet = dict.fromkeys(noises, sympy.S.Zero)
    bends = [expression.diff(noise, 2) for noise in noises]
    if any(sympy.expand(bend).has(*noises) for bend in bends):
        raise ValueError("Two moments of the noise fix only the mean of a quadratic.")
    return expression.xreplace(quiet) + sum(bend.xreplace(quiet) for bend in bends) / 2


def root_of(expression: Expression, unknown: Expression) -> Expression:
    """Where an expression that is affine in ``unknown`` is 0."""
    slope, intercept = sympy.Poly(sympy.numer(sympy.together(expression)), unknown).all_coeffs()
    return sympy.factor(-intercept / slope)


def proved_positive(expression: Expression, assumptions: Iterable[str]) -> Expression:
    """The inequality ``expression > 0``, once the prover has shown it."""
    proof = prove(f"{expression} > 0", assumptions)
    if proof.verdict != "proved":
        raise ArithmeticError(f"{expression} > 0 is {proof.verdict}: {proof.reason}")
    return sympy.Gt(expression, 0, evaluate=False)


def minimise(cost: Expression, choice: Expression, assumptions: Iterable[str]) -> tuple[Expression, list[Step]]:
    """The global minimiser of a quadratic, with its first- and second-order conditions."""
    slope, bend = (sympy.factor(cost.diff(choice, order)) for order in (1, 2))
    return root_of(slope, choice), [
        step(f"The first-order condition in {choice}", sympy.Eq(slope, 0, evaluate=False)),
        step(
            "The second derivative is positive (proved), so its root is the global minimum",
            proved_positive(bend, assumptions),
        ),
    ]
