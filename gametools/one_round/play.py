"""A game's formulas at one choice of types and actions, in any kind of number."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from gametools.formulas.evaluation import NO_INDICES, Evaluator, IndexValues
from gametools.formulas.tree import Node
from gametools.one_round.game import OneRoundGame, Variable, of_player
from gametools.one_round.numbers.partial import Partial, Value

Values = Mapping[Any, Any]
"""A number for each of some `Variable`s, and perhaps for a parameter by its name. An action with none is truthful."""


class OneRoundPlay(Evaluator):
    """``used`` collects the variables whose values were read, and ``culprit`` is the first term that was undefined."""

    arithmetic: Partial

    def __init__(self, game: OneRoundGame, numbers: Partial, values: Values) -> None:
        super().__init__(numbers)
        self.game, self.values = game, values
        self.used: set[Variable] = set()
        self.culprit: str | None = None
        self._known: dict[tuple[Any, int], Any] = {}
        self._variances: dict[str, Any] = {}

    def mean(self, formula: Node, player: int) -> Any:
        """Over the draws, where that ``player`` is i."""
        return self.arithmetic.mean(self.value(formula, {"i": player}), self._variances)

    def value(self, node: Node, at: IndexValues = NO_INDICES) -> Any:
        if not node.index:
            result = super().value(node, at)
        elif (key := (node, at["i"])) in self._known:  # a sum does not depend on the j outside it
            return self._known[key]
        else:
            result = self._known[key] = super().value(node, at)
        if self.culprit is None and isinstance(result, Value) and result.defined is False:
            self.culprit = node.text or None
        return result

    def members(self, node: Node, at: IndexValues) -> Iterable[int]:
        return [player for player in self.game.everyone if not (node.skipped and player == at["i"])]

    def meaning(self, node: Node, at: IndexValues) -> Any:
        if node.op == "number":
            return node.number
        name, whose = self.game.resolve(node.symbol.stem)
        if name not in self.game.declared:
            return Fraction(at[name] if name in ("i", "j") and name != self.game.players else len(self.game.everyone))
        return self.named(name, at[whose] if isinstance(whose, str) else whose)

    def named(self, name: str, player: int) -> Any:
        key = name, player if name in self.game.personal_names else 0
        if key not in self._known:
            self._known[key] = self._evaluated(Variable(*key))
        return self._known[key]

    def _evaluated(self, variable: Variable) -> Any:
        game, (name, player) = self.game, variable
        at = {"i": player}
        if name in game.types or (name in game.actions and variable in self.values):
            self.used.add(variable)
            return self.values[variable]
        if name in game.actions:
            return self.value(of_player(game.actions[name], player).truthful, at)
        if name in game.random:
            label = str(variable) if name.endswith("_i") else name
            mean, variance = (self.value(formula, at) for formula in game.random[name])
            draw, self._variances[label] = self.arithmetic.draw(label, mean, variance)
            return draw
        return self.values[name] if name in self.values else self.value(of_player(game.formulas_of(name), player), at)
