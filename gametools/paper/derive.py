"""Derive a game's results from its definition."""

import html
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gametools.base.errors import InputError, suggest
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.formulas.expressions import Expression
from gametools.formulas.typesetting import formulas, prose_html, prose_latex, prose_text
from gametools.one_round.derivation import Step
from gametools.one_round.game_file import read_game
from gametools.one_round.incentives import Incentives
from gametools.one_round.premises import Unproved
from gametools.paper import mean_game, scalar_game
from gametools.prover.prove import as_texts

_TOPICS = {
    "proposition-3": "Proposition 3: client `i` scales its sample by `c` in the mean game, "
    "and the others are truthful.",
    "payment": "The mean game under Rule (1) with constant `C`: client `i` scales by `c`, and the others are truthful.",
    "equilibrium": "The mean game's interior equilibrium under Rule (1) with constant `C`: client `i` scales by `c`.",
    "budget-balance": "The sum of Rule (1)'s payments in one round.",
    "two-rounds": "Two clients with losses `(theta - mu_j)^2 / 2` play two rounds from `theta = 0`, with step `gamma`, "
    "noise `sigma` and constants `C_1`, `C_2`. Client 0 scales by `a_1`, then by `a_2`.",
}
_ON_BUNDLED_GAMES = {
    "proposition-3": ("proposition-3", mean_game.proposition_3),
    "payment": ("payment", mean_game.payment),
    "equilibrium": ("payment", mean_game.equilibrium),
}
_WITHOUT_A_GAME = {
    "budget-balance": (("N >= 2",), mean_game.budget_balance),
    "two-rounds": ((), scalar_game.two_rounds),
}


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
    steps: tuple[Step, ...]
    missing: Mapping[str, str] = field(default_factory=dict)
    expressions: Mapping[str, Expression] = field(metadata=NOT_IN_JSON)
    opening: tuple[str, ...] = field(default=("",), metadata=NOT_IN_JSON)
    closing: tuple[str, ...] = field(default=(), metadata=NOT_IN_JSON)

    def report(self) -> Report:
        headline, *opening = map(prose_text, self.opening)
        lines = [
            f"{number}. {step.explanation}:\n     {_label(step)}{step.text}"
            for number, step in enumerate(self.steps, start=1)
        ]
        closing = list(map(prose_text, self.closing))
        if self.topic in _TOPICS:
            closing.append(f"Other topics: {', '.join(name for name in _TOPICS if name != self.topic)}.")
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


def _label(step: Step) -> str:
    if step.name is None:
        return ""
    return f"{step.name}: " if step.expression.is_Relational else f"{step.name} = "


def derive(topic: str | os.PathLike[str] | None = None, assume: str | Iterable[str] | None = ()) -> Derivation:
    """Work out a game's formulas: take expectations, differentiate, solve, and prove the second order.

    Parameters
    ----------
    topic
        The path of a game file, or one of "proposition-3" (the default), "payment", "equilibrium",
        "budget-balance" and "two-rounds".
    assume
        One assumption or several, besides the game's own.
    """
    name, assumed = "proposition-3" if topic is None else str(topic), as_texts(assume)
    if name in _ON_BUNDLED_GAMES:
        file, work = _ON_BUNDLED_GAMES[name]
        game = mean_game.bundled(file, assumed)
        try:
            return _derivation(name, [_TOPICS[name]], game.premises.assumptions, work(game))
        except Unproved as error:
            raise InputError(f"Under these assumptions {prose_text(str(error))}. Leave one out.") from None
    if name in _WITHOUT_A_GAME:
        if assumed:
            raise InputError(f"The topic {name} proves no condition, so it takes no assumption.")
        assumptions, steps = _WITHOUT_A_GAME[name]
        return _derivation(name, [_TOPICS[name]], assumptions, steps())
    if not (os.path.exists(name) or Path(name).suffix or os.sep in name):
        raise InputError(f"There is no topic or game file {name[:100]!r}. {suggest(name, _TOPICS)}")
    try:
        game = Incentives(read_game(name, assumed))
        return _derivation(name, _introduction(game), game.premises.assumptions, *game.steps())
    except RecursionError:
        raise InputError(f"{name} nests its formulas too deeply. Write them flatter.") from None


def _introduction(incentives: Incentives) -> list[str]:
    game, added = incentives.game, incentives.premises.added
    player = "`i`" if isinstance(game.players, str) else "0"
    lines = [f"Player {player} of `{game.players}` chooses `{incentives.action}` to minimise its expected cost."]
    for name in game.per_player if isinstance(game.players, str) else ():
        stem = name[:-1]
        if any(str(symbol) in (f"{stem}bar", f"{stem}var") for symbol in incentives.cost.free_symbols):
            lines.append(
                f"`{stem}bar` is the mean of all the `{stem}j`, and `{stem}var` that of `({stem}j - {stem}bar)^2`."
            )
    if isinstance(game.players, int) and "N" in game.symbols:
        lines.append("`N` is one of the symbols, so it is not the number of players.")
    if added:
        lines.append(f"The game is defined only where {formulas(added)}, so that is assumed.")
    return lines


def _derivation(
    topic: str, opening: list[str], assumptions: Sequence[str], steps: list[Step], missing: dict[str, str] | None = None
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
