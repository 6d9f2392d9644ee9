"""One line of a derivation."""

from dataclasses import dataclass, field

import sympy

from gametools.base.result import NOT_IN_JSON
from gametools.formulas.expressions import Expression, to_text
from gametools.formulas.typesetting import prose_text, symbol_latex


@dataclass(frozen=True, kw_only=True)
class Step:
    """A step with a ``name`` is also a result. ``prose`` is the explanation with its formulas in backticks."""

    explanation: str
    name: str | None
    text: str
    latex: str
    expression: Expression = field(metadata=NOT_IN_JSON)
    prose: str = field(default="", metadata=NOT_IN_JSON)


def step(prose: str, expression: Expression, name: str | None = None) -> Step:
    names = {symbol: symbol_latex(symbol.name) for symbol in expression.atoms(sympy.Symbol)}
    latex = sympy.latex(expression, symbol_names=names)
    return Step(
        explanation=prose_text(prose),
        name=name,
        text=to_text(expression),
        latex=latex,
        expression=expression,
        prose=prose,
    )
