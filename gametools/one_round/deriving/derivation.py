"""A derivation: its steps, its results by name, and how it is shown."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.formulas.expressions import Expression, to_text
from gametools.formulas.printing import formulas, prose_html, prose_latex, prose_text, symbol_latex


@dataclass(frozen=True, kw_only=True)
class DerivationStep:
    """A step with a ``name`` is also a result. ``prose`` is the explanation with its formulas in backticks."""

    explanation: str
    name: str | None
    text: str
    latex: str
    expression: Expression = field(metadata=NOT_IN_JSON)
    prose: str = field(default="", metadata=NOT_IN_JSON)


def step(prose: str, expression: Expression, name: str | None = None) -> DerivationStep:
    names = {symbol: symbol_latex(symbol.name) for symbol in expression.atoms(sympy.Symbol)}
    latex = sympy.latex(expression, symbol_names=names)
    return DerivationStep(
        explanation=prose_text(prose),
        name=name,
        text=to_text(expression),
        latex=latex,
        expression=expression,
        prose=prose,
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Derivation(Result):
    """The steps of a derivation, and its results by name.

    ``results`` holds them as text, ``latex`` as LaTeX, and ``expressions`` as SymPy objects whose
    symbols carry no assumptions. ``missing`` says why each result that is left out could not be given.
    """

    topic: str
    assumptions: tuple[str, ...]
    results: Mapping[str, str]
    latex: Mapping[str, str]
    steps: tuple[DerivationStep, ...]
    missing: Mapping[str, str] = field(default_factory=dict)
    expressions: Mapping[str, Expression] = field(metadata=NOT_IN_JSON)
    opening: tuple[str, ...] = field(default=("",), metadata=NOT_IN_JSON)
    closing: tuple[str, ...] = field(default=(), metadata=NOT_IN_JSON)
    see_also: tuple[str, ...] = field(default=(), metadata=NOT_IN_JSON)

    def report(self) -> Report:
        headline, *opening = map(prose_text, self.opening)
        lines = [
            f"{number}. {step.explanation}:\n     {_label(step)}{step.text}"
            for number, step in enumerate(self.steps, start=1)
        ]
        closing = [*map(prose_text, self.closing), *self.see_also]
        return Report(headline, notes=(*opening, *lines, *([""] if closing else []), *closing))

    def table(self) -> Table:
        return Table(("result", "expression"), tuple(self.results.items()))

    def to_latex(self, **table: Any) -> str:
        """The steps as a list of displayed formulas. It needs the amsmath package.

        With any argument of `Result.to_latex`, it is the table of results instead.
        """
        if table:
            return super().to_latex(**table)
        items = [f"\\item {prose_latex(step.prose)}:\n  \\[ {step.latex} \\]" for step in self.steps]
        opening = " ".join(map(prose_latex, self.opening))
        return "\n".join(
            [opening, r"\begin{enumerate}", *items, r"\end{enumerate}", *map(prose_latex, self.closing), ""]
        )

    def _repr_html_(self) -> str:
        headline, *opening = map(prose_html, self.opening)
        items = "".join(
            f"<li>{prose_html(step.prose)}{f' (<code>{step.name}</code>)' if step.name else ''}:"
            f'<div style="overflow-x: auto">\\[{html.escape(step.latex, quote=False)}\\]</div></li>'
            for step in self.steps
        )
        before, after = (
            "".join(f"<p>{text}</p>" for text in texts) for texts in (opening, map(prose_html, self.closing))
        )
        return f"<div><p><strong>{headline}</strong></p>{before}<ol>{items}</ol>{after}</div>"


def _label(step: DerivationStep) -> str:
    if step.name is None:
        return ""
    return f"{step.name}: " if step.expression.is_Relational else f"{step.name} = "


def derivation(
    topic: str,
    opening: list[str],
    assumptions: Sequence[str],
    steps: list[DerivationStep],
    missing: dict[str, str] | None = None,
) -> Derivation:
    named, missing = {step.name: step for step in steps if step.name}, missing or {}
    lacking = {reason: [name for name in missing if missing[name] == reason] for reason in missing.values()}
    return Derivation(
        topic=topic,
        assumptions=tuple(assumptions),
        results={key: step.text for key, step in named.items()},
        latex={key: step.latex for key, step in named.items()},
        steps=tuple(steps),
        missing={name: prose_text(reason) for name, reason in missing.items()},
        expressions={key: step.expression for key, step in named.items()},
        opening=(*opening, *([f"Assumed: {formulas(assumptions)}."] if assumptions else [])),
        closing=tuple(f"No {' or '.join(names)}: {reason}." for reason, names in lacking.items()),
    )
