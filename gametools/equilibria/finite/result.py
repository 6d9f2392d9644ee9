"""The result of ``nash``, and its report."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from gametools.base.report import Cell, Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.base.text import number, printable
from gametools.equilibria.finite.game import FiniteGame
from gametools.equilibria.finite.profiles import NashEquilibrium
from gametools.equilibria.finite.search import Limit
from gametools.tables.summary import DataSummary

_EQUILIBRIA_SHOWN = 20
_LONGEST_FRACTION_SHOWN = 9


@dataclass(frozen=True, kw_only=True, repr=False)
class NashResult(Result):
    """The equilibria of a finite game.

    Attributes
    ----------
    equilibria
        Each confirmed in exact arithmetic. Those that use the fewest actions come first.
    scope
        ``extreme`` for two players, else ``pure``.
    complete
        Whether the stored table was enumerated exhaustively within the scope.
    stopped_by
        Why not: the limit on ``work``, or on the number of ``equilibria``.
    players, actions
        The names as given, in the order that the strategies follow. Tables number blank and repeated ones.
    payoff_source
        ``given`` by the user, ``rounded`` to floats by the exact engine, or ``sampled`` by the simulator.
    engine, grid, scenario
        What a scenario's table was built from; otherwise ``None``.
    data
        The rows and features read from a scenario's own data, if it has any.
    game
        The stored table, for ``write_nfg``. It is not in the JSON.
    """

    equilibria: tuple[NashEquilibrium, ...]
    scope: Literal["extreme", "pure"]
    complete: bool
    stopped_by: Limit | None
    players: tuple[str, ...]
    actions: tuple[tuple[str, ...], ...]
    payoff_source: Literal["given", "rounded", "sampled"]
    engine: str | None
    grid: tuple[float, ...] | None
    scenario: dict[str, Any] | None
    data: DataSummary | None = None
    game: FiniteGame = field(metadata=NOT_IN_JSON)

    def report(self) -> Report:
        tables = (self._table(self.equilibria[:_EQUILIBRIA_SHOWN]),) if self.equilibria else ()
        return Report(self._headline(), tables, (*self._search_notes(), *self._grid_notes()))

    def table(self) -> Table:
        return self._table(self.equilibria)

    def _headline(self) -> str:
        count = len(self.equilibria)
        counted = f"{count:,} {self.scope} {'equilibrium' if count == 1 else 'equilibria'}"
        if not self.complete:
            if not count:
                return "No equilibrium was found, though one exists: the game is too large to enumerate."
            return f"Found {counted}, but the list {'may be' if self.stopped_by == 'work' else 'is'} incomplete."
        subject = {"given": "The game", "rounded": "The grid game", "sampled": "The sampled grid game"}
        return f"{subject[self.payoff_source]} has {f'exactly {counted}' if count else 'no pure equilibrium'}."

    @cached_property
    def _player_labels(self) -> list[str]:
        return _distinct_labels(self.players, "player")

    @cached_property
    def _action_labels(self) -> list[list[str]]:
        return [_distinct_labels(names, "action") for names in self.actions]

    def _table(self, equilibria: tuple[NashEquilibrium, ...]) -> Table:
        texts = [self._strategy_texts(equilibria, player) for player in range(len(self.players))]
        rows: list[tuple[Cell, ...]] = [
            (index, name, texts[player][index], equilibrium.payoffs[player])
            for index, equilibrium in enumerate(equilibria)
            for player, name in enumerate(self._player_labels)
        ]
        columns = ("action", "payoff") if self.grid is None else ("scaling", "utility")
        return Table(("equilibrium", "player", *columns), tuple(rows))

    def _strategy_texts(self, equilibria: tuple[NashEquilibrium, ...], player: int) -> list[str]:
        """Long fractions are rounded, unless different strategies would then read alike."""
        texts = [self._strategy_text(each, player, rounded=True) for each in equilibria]
        if len(set(texts)) == len({each.exact_strategies[player] for each in equilibria}):
            return texts
        return [self._strategy_text(each, player, rounded=False) for each in equilibria]

    def _strategy_text(self, equilibrium: NashEquilibrium, player: int, rounded: bool) -> str:
        parts = []
        for index, exact in enumerate(equilibrium.exact_strategies[player]):
            if exact != "0":
                name = self._action_labels[player][index]
                long = len(exact) > _LONGEST_FRACTION_SHOWN
                share = number(equilibrium.strategies[player][index]) if rounded and long else exact
                parts.append(name if exact == "1" and rounded else f"{name} (p = {share})")
        return ", ".join(parts)

    def _search_notes(self) -> list[str]:
        notes = []
        if len(self.equilibria) > _EQUILIBRIA_SHOWN:
            notes.append(f"The first {_EQUILIBRIA_SHOWN} are shown; --json has all {len(self.equilibria):,}.")
        if self.equilibria:
            notes.append("Each equilibrium listed has zero regret in exact arithmetic.")
        if self.stopped_by == "work":
            notes.append(
                "The exact enumeration reached its limit on work. Every pure equilibrium is listed, but "
                "mixed ones may be missing. Raise --effort, or use fewer actions."
            )
        if self.stopped_by == "equilibria":
            notes.append("The game has more equilibria than a result can hold. Use fewer actions.")
        if len(self.players) > 2:
            notes.append("With more than two players, mixed equilibria are not searched for.")
        return notes

    def _grid_notes(self) -> list[str]:
        if self.scenario is None or self.grid is None:
            return []
        if self.payoff_source == "sampled":
            simulation = self.scenario["simulation"]
            origin = (
                f"The utilities were sampled ({simulation['replicates']:,} replicates, "
                f"seed {simulation['seed']}), and the result is about that table. "
                "Change simulation.seed to see whether it holds."
            )
        else:
            origin = (
                "The utilities were rounded to float64, and the result is about that table. "
                "Those that differ only by rounding count as equal."
            )
        return [
            self._truthful_note(self.grid),
            origin,
            *([self.data.sentence()] if self.data else []),
            "Only constant scalings on the grid were compared; `gametools check` covers other deviations.",
        ]

    def _truthful_note(self, grid: tuple[float, ...]) -> str:
        if 1 not in grid:
            return "Truthful play, a = 1, is not on the grid."
        truthful = (grid.index(1),) * len(self.players)
        gains = [
            (table[(*truthful[:player], action, *truthful[player + 1 :])] - table[truthful], player, action)
            for player, table in enumerate(self.game.payoffs)
            for action in range(len(grid))
        ]
        gain, player, action = max(gains)
        if gain <= 0:
            return "Truthful play is an equilibrium on this grid."
        return (
            f"Truthful play is not an equilibrium on this grid: {self._player_labels[player]} gains {number(gain)} "
            f"with a = {self._action_labels[player][action]}."
        )


def _distinct_labels(names: Sequence[str], kind: str) -> list[str]:
    """The names, with ``kind`` and a number for each that is blank or looks like another."""
    looks = list(map(_appearance, names))
    counts = Counter(looks)
    numbered = [f"{name} [{kind} {index}]" if looks[index] else f"{kind} {index}" for index, name in enumerate(names)]
    labels = [names[index] if look and counts[look] == 1 else numbered[index] for index, look in enumerate(looks)]
    # A given name may itself read "action 0".
    return labels if len(set(map(_appearance, labels))) == len(labels) else numbered


def _appearance(name: str) -> str:
    """What is left to see in a table, where spacing and invisible characters are lost."""
    shown = unicodedata.normalize("NFKC", printable(name))
    return " ".join("".join(character for character in shown if unicodedata.category(character) != "Cf").split())
