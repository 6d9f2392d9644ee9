"""Derive the game's results from its definition."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gametools.base.errors import InputError, suggest
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.symbolic import mean_game, scalar_game
from gametools.symbolic.derivation import Expression, Step, prose_as_latex


class _Topic(NamedTuple):
    headline: str
    assumptions: tuple[str, ...]
    work: Callable[[], list[Step]]


_TOPICS = {
    "proposition-3": _Topic(
        "Proposition 3: client i scales its sample by c in the mean game, and the others are truthful.",
        mean_game.ASSUMPTIONS[:2],
        mean_game.proposition_3,
    ),
    "payment": _Topic(
        "The mean game under Rule (1) with constant C: client i scales by c, and the others are truthful.",
        mean_game.ASSUMPTIONS,
        mean_game.payment,
    ),
    "equilibrium": _Topic(
        "The mean game's interior equilibrium under Rule (1) with constant C: client i scales by c.",
        mean_game.ASSUMPTIONS,
        mean_game.equilibrium,
    ),
    "budget-balance": _Topic(
        "The sum of Rule (1)'s payments in one round.", mean_game.ASSUMPTIONS[:1], mean_game.budget_balance
    ),
    "two-rounds": _Topic(
        "Two clients with losses (theta - mu_j)^2 / 2 play two rounds from theta = 0, with step gamma, "
        "noise sigma and constants C_1, C_2. Client 0 scales by a_1, then by a_2.",
        (),
        scalar_game.two_rounds,
    ),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Derivation(Result):
    """The steps of a derivation, and its results by name.

    ``results`` holds them as text, ``latex`` as LaTeX, and ``expressions`` as SymPy objects whose
    symbols carry no assumptions.
    """

    topic: str
    assumptions: tuple[str, ...]
    results: Mapping[str, str]
    latex: Mapping[str, str]
    steps: tuple[Step, ...]
    expressions: Mapping[str, Expression] = field(metadata=NOT_IN_JSON)

    def report(self) -> Report:
        lines = [
            f"{number}. {step.explanation}:\n     {_label(step)}{step.text}"
            for number, step in enumerate(self.steps, start=1)
        ]
        assumed = [f"Assumed: {', '.join(self.assumptions)}."] if self.assumptions else []
        others = ", ".join(name for name in _TOPICS if name != self.topic)
        return Report(_TOPICS[self.topic].headline, notes=(*assumed, *lines, "", f"Other topics: {others}."))

    def table(self) -> Table:
        return Table(("result", "expression"), tuple(self.results.items()))

    def to_latex(self) -> str:
        """The steps as a list of displayed formulas. It needs the amsmath package."""
        items = [f"\\item {prose_as_latex(step.explanation)}:\n  \\[ {step.latex} \\]" for step in self.steps]
        assumed = f" Assumed: {', '.join(self.assumptions)}." if self.assumptions else ""
        opening = prose_as_latex(_TOPICS[self.topic].headline + assumed)
        return "\n".join([opening, r"\begin{enumerate}", *items, r"\end{enumerate}", ""])


def _label(step: Step) -> str:
    if step.name is None:
        return ""
    return f"{step.name}: " if step.expression.is_Relational else f"{step.name} = "


def derive(topic: str | None = None) -> Derivation:
    """Work out a result with SymPy: take expectations, differentiate, solve, check the second order.

    Parameters
    ----------
    topic
        "proposition-3" (the default), "payment", "equilibrium", "budget-balance" or "two-rounds".
    """
    name = "proposition-3" if topic is None else str(topic)
    if name not in _TOPICS:
        raise InputError(f"There is no topic {name[:100]!r}. {suggest(name, _TOPICS)}")
    steps = tuple(_TOPICS[name].work())
    named = {step.name: step for step in steps if step.name}
    return Derivation(
        topic=name,
        assumptions=_TOPICS[name].assumptions,
        results={key: step.text for key, step in named.items()},
        latex={key: step.latex for key, step in named.items()},
        steps=steps,
        expressions={key: step.expression for key, step in named.items()},
    )
