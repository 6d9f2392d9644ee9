"""A one-round game, and what follows from the way that it is written."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from gametools.formulas.tree import Node

CLAIMS = ("bic", "dsic", "ir", "budget")

Function = Callable[[int, Mapping[str, Fraction], Mapping[str, Fraction]], Any]
"""Player i's utility or payment, from i, the types and the actions."""


class Variable(NamedTuple):
    """One player's type or action. ``name`` ends in _i, and as text it is spelt as in ``b_0``."""

    name: str
    player: int

    def __str__(self) -> str:
        return f"{self.name[:-1]}{self.player}"


@dataclass(frozen=True)
class Range:
    """What a type or an action can be: one of the ``values`` or, with none, a number from ``low`` to ``high``."""

    values: tuple[Node, ...] = ()
    low: Node | None = None
    high: Node | None = None
    probabilities: tuple[Node, ...] = ()
    """Those of a type's values, unless they are equal or joint."""
    truthful: Node | None = None
    """An action's claimed play."""

    @property
    def limits(self) -> list[Node]:
        return [*self.values, *filter(None, (self.low, self.high))]


class JointRow(NamedTuple):
    types: dict[Variable, Node]
    probability: Node


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OneRoundGame:
    """A game file's content. `gametools.load` makes one from a file, or from the same tables as a dict.

    A parameter, a type or an action has one entry if it is the same for all, and otherwise one for each player.

    Attributes
    ----------
    tables
        As they were given.
    players
        A number, or the name of one.
    payoff
        Player i's utility or, if it ``is_cost``, minus that. The same goes for ``outside``.
    timeout
        The CPU seconds that the solver gets for each claim.
    symbols
        The names that `derive` keeps: those under ``symbols``, the parameters and the types.
    random
        Each draw's mean and variance.
    """

    tables: Mapping[str, Any]
    players: int | str
    payoff: Node | Function
    is_cost: bool
    payment: Node | Function | None
    outside: Node
    claims: tuple[str, ...]
    epsilon: Fraction
    timeout: float
    constant: str | None
    symbols: tuple[str, ...]
    assumptions: Mapping[str, Node]
    parameters: Mapping[str, tuple[Node, ...]]
    types: Mapping[str, tuple[Range, ...]]
    joint: tuple[JointRow, ...]
    actions: Mapping[str, tuple[Range, ...]]
    random: Mapping[str, tuple[Node, Node]]
    definitions: Mapping[str, Node]
    count: int | None
    """The number of players, unless it is a symbol with no value."""

    def __repr__(self) -> str:
        types = f"types {', '.join(self.types)}" if self.types else "no types"
        actions = f"actions {', '.join(self.actions)}"
        return f"A one-round game of {self.count or self.players} players, with {types} and {actions}"

    @property
    def everyone(self) -> range:
        return range(self.count or 0)

    @property
    def per_player(self) -> list[str]:
        return [name for name in self.symbols if name.endswith("_i")]

    @property
    def applicable_claims(self) -> tuple[str, ...]:
        return tuple(claim for claim in CLAIMS if claim != "budget" or self.payment is not None)

    @property
    def has_function(self) -> bool:
        return callable(self.payoff) or callable(self.payment)

    @property
    def is_finite(self) -> bool:
        return all(each.values for ranges in (*self.types.values(), *self.actions.values()) for each in ranges)

    @cached_property
    def declared(self) -> frozenset[str]:
        return frozenset([*self.symbols, *self.actions, *self.random, *self.definitions])

    @property
    def formulas(self) -> list[Node]:
        """All but those that only a name stands for."""
        payoffs = [each for each in (self.payoff, self.payment, self.outside) if isinstance(each, Node)]
        return [*payoffs, *self.range_formulas]

    @property
    def range_formulas(self) -> list[Node]:
        """Those of the types, the prior and the actions."""
        ranges = [each for entries in (*self.types.values(), *self.actions.values()) for each in entries]
        found = [formula for each in ranges for formula in (*each.limits, *each.probabilities, each.truthful)]
        return [*filter(None, found), *(x for row in self.joint for x in (*row.types.values(), row.probability))]

    def range_of(self, variable: Variable) -> Range:
        return of_player(self.types.get(variable.name) or self.actions[variable.name], variable.player)

    def types_of(self, *players: int) -> list[Variable]:
        return [Variable(name, player) for player in players for name in self.types]

    def actions_of(self, *players: int) -> list[Variable]:
        return [Variable(name, player) for player in players for name in self.actions]

    def resolve(self, written: str) -> tuple[str, str | int]:
        """The name that is meant, and whose it is: that of "i", of "j", or of a player by number."""
        return resolved(written, self.declared)

    def formulas_of(self, name: str) -> tuple[Node, ...]:
        """Those that a definition, a draw or a parameter stands for."""
        if name in self.definitions:
            return (self.definitions[name],)
        return self.random.get(name) or self.parameters.get(name, ())

    def reached(self, formulas: Iterable[Node]) -> Iterator[Node]:
        """Every node of these formulas, and of the definitions, draws and parameters that they use."""
        waiting, seen = list(formulas), set()
        while waiting:
            for node in waiting.pop().walk():
                yield node
                if node.symbol and (name := self.resolve(node.symbol.stem)[0]) not in seen:
                    seen.add(name)
                    waiting += self.formulas_of(name)

    @cached_property
    def personal_names(self) -> set[str]:
        """The names whose value depends on who player i is, whether or not they end in _i."""
        found = {name for name in self.declared if name.endswith("_i")} | ({"i"} - self.declared)
        shared = [name for name in (*self.definitions, *self.random) if name not in found]
        nodes = {name: [node for each in self.formulas_of(name) for node in each.walk()] for name in shared}
        while more := [
            n for n in nodes if n not in found and any(x.skipped or x.symbol.stem in found for x in nodes[n])
        ]:
            found.update(more)
        return found

    @cached_property
    def peers(self) -> list[list[int]]:
        """The players, in groups within which any two can change places."""
        return self._alike_in(self.parameters)

    @cached_property
    def lookalikes(self) -> list[list[int]]:
        """The groups of players who are alike to anyone else, though each may have a cost, say, of its own."""
        theirs = [node for node in self.reached(self.formulas) if self.resolve(node.symbol.stem)[1] != "i"]
        seen = {self.resolve(node.symbol.stem)[0] for node in self.reached([*theirs, *self.range_formulas])}
        return self._alike_in(name for name in self.parameters if name in seen)

    def _alike_in(self, parameters: Iterable[str]) -> list[list[int]]:
        tables = (*(self.parameters[name] for name in parameters), *self.types.values(), *self.actions.values())
        nodes = list(self.reached(self.formulas))
        # The `i` that sum_others skips is not a use of the player's number.
        skips = {id(each) for node in nodes for each in node.skipped}
        written = {node.symbol.stem for node in nodes if id(node) not in skips} - self.declared
        if self.joint or self.has_function or written & {"i", "j"}:
            return [[player] for player in self.everyone]
        singled_out = {self.resolve(name)[1] for name in written}
        groups: dict[Any, list[int]] = {}
        for player in self.everyone:
            key = player if player in singled_out else tuple(of_player(each, player) for each in tables)
            groups.setdefault(key, []).append(player)
        return list(groups.values())


def of_player(entries: tuple[Any, ...], player: int) -> Any:
    return entries[player if len(entries) > 1 else 0]


def resolved(written: str, declared: Iterable[str]) -> tuple[str, str | int]:
    """See `OneRoundGame.resolve`. A name that is declared wins."""
    if written not in declared and (found := re.fullmatch(r"(.*_)(j|0|[1-9][0-9]{0,8})", written)):
        return found[1] + "i", "j" if found[2] == "j" else int(found[2])
    return written, "i"
