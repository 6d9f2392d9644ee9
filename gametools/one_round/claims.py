"""What each claim's gain is, in any kind of number. This is the one statement of the claims that every method uses."""

import math
import numbers
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from gametools.base.errors import InputError
from gametools.formulas.arithmetic import NumberSystem
from gametools.formulas.tree import Node, apply
from gametools.one_round.game import Function, Variable
from gametools.one_round.numbers.arrays import Arrays
from gametools.one_round.numbers.partial import Value
from gametools.one_round.play import OneRoundPlay, Values
from gametools.one_round.setting import GameSetting, Goal

ENTRIES_AT_ONCE = 2**19
_TRUSTED = 1e-11  # the share of a float by which a function's own rounding may have moved it
_ZERO, _ONE = Fraction(0), Fraction(1)


class Gains:
    """For single numbers of the kind ``base``. A subclass says how to average over the others' uniform types.

    Attributes
    ----------
    culprit
        The first term that was found to be undefined.
    rounding
        How far a gain may be off, given the floats that the game's function returned.
    """

    def __init__(self, setting: GameSetting, base: NumberSystem) -> None:
        self.setting, self.game, self.numbers = setting, setting.game, setting.numbers(base)
        self.culprit: str | None = None
        self.rounding = 0.0

    def ratio(self, goal: Goal, values: Values) -> tuple[Value, Value]:
        """What the goal maximises, as a numerator and a denominator. It counts only where the latter is positive."""
        n = self.numbers
        if not goal.is_calibration:
            return n.lift(self.gain(goal, values)), n.lift(_ONE)
        free, charged = (self.gain(goal, {**values, self.game.constant: each}) for each in (_ZERO, _ONE))
        return n.lift(n.add(free, -self.game.epsilon)), n.lift(self._less(free, charged))

    def gain(self, goal: Goal, values: Values) -> Any:
        n, game, player = self.numbers, self.game, goal.player
        if player is None:
            formula, sign = (game.payment, -1) if goal.claim == "budget" else (game.payoff, -1 if game.is_cost else 1)
            return n.multiply(Fraction(sign), n.add(*self.means(formula, list(game.everyone), values)))
        if goal.claim == "range":
            return self._out_of_range(player, values)
        worth = self.expected_utility if goal.is_interim else self.utility

        def gain() -> Any:
            instead = self.outside(player, values) if goal.claim == "ir" else worth(player, values)
            own = game.actions_of(player)
            return self._less(instead, worth(player, {key: values[key] for key in values if key not in own}))

        if not goal.is_interim:
            return gain()
        # Under a joint prior, a type of probability 0 has no expectation.
        return n.choose(n.compare(self._chance(player, values), ">"), gain, lambda: _ZERO)

    def outside(self, player: int, values: Values) -> Any:
        return self._as_utility(*self.means(self.game.outside, [player], values))

    def utility(self, player: int, values: Values) -> Any:
        return self._as_utility(*self.means(self.game.payoff, [player], values))

    def expected_utility(self, player: int, values: Values) -> Any:
        """Given the player's own types, while the others are truthful."""
        weighted = self._weighted(player, values, lambda known: self.over_uniform_types(player, known))
        return self.numbers.multiply(weighted, self.numbers.reciprocal(self._chance(player, values)))

    def over_uniform_types(self, player: int, values: Values) -> Any:
        """The player's mean utility, once the ``values`` have every finite type."""
        return self.utility(player, values)

    def batches(self, player: int) -> Iterator[tuple[Any, Values]]:
        """The others' finite types, with their probability."""
        others = self.setting.others(player)
        return ((others.weight_at(row), others.at(row)) for row in range(others.size))

    def total(self, weight: Any, batch: Any) -> Any:
        return self.numbers.multiply(weight, batch)

    def _chance(self, player: int, values: Values) -> Any:
        """That of the player's types under a joint prior. Independent types have no weight in the player's own mean."""
        return self._weighted(player, values, lambda _: _ONE) if self.setting.joint else _ONE

    def _weighted(self, player: int, values: Values, term: Callable[[Values], Any]) -> Any:
        n = self.numbers

        def share(weight: Any, others: Values) -> Any:
            fits = n.every([n.compare(self._less(values[key], others[key]), "=") for key in others if key in values])
            return self.total(weight, n.choose(fits, lambda: term({**others, **values}), lambda: _ZERO))

        return n.add(*(share(weight, others) for weight, others in self.batches(player)))

    def means(self, formula: Node | Function | None, players: list[int], values: Values) -> list[Any]:
        """A formula's mean over the draws, for each of these players as i."""
        assert formula is not None
        play = OneRoundPlay(self.game, self.numbers, values)
        if isinstance(formula, Node):
            found = [play.mean(formula, player) for player in players]
            self.culprit = self.culprit or play.culprit
            return found
        variables = self.game.types_of(*self.game.everyone) + self.game.actions_of(*self.game.everyone)
        return [self.called(formula, player, {each: play.named(*each) for each in variables}) for player in players]

    def called(self, function: Function, player: int, values: Values) -> Any:
        types, actions = (
            {str(variable): value for variable, value in values.items() if variable.name in table}
            for table in (self.game.types, self.game.actions)
        )
        try:
            result = function(player, types, actions)
        except ZeroDivisionError:
            return self.numbers.reciprocal(_ZERO)
        except KeyError as error:
            raise InputError(f"The function asked for {error}. It is given {', '.join([*types, *actions])}.") from error
        if isinstance(result, numbers.Integral | np.bool_):
            return Fraction(int(result))
        if isinstance(result, Fraction):
            return result
        if not isinstance(result, numbers.Real):
            raise InputError(f"The function must return a number, not {type(result).__name__}.")
        if not math.isfinite(result):
            return self.numbers.reciprocal(_ZERO)
        # A float stands for the simple fraction that it is within rounding of, so that ties stay ties.
        exact = Fraction(float(result))
        simple = exact.limit_denominator(10**5)
        if simple != exact:
            self.rounding = max(self.rounding, _TRUSTED * max(abs(float(result)), 1))
        return simple if abs(simple - exact) <= 1e-14 * abs(exact) else exact

    def _out_of_range(self, player: int, values: Values) -> Any:
        statements = []
        for action in self.game.actions_of(player):
            own = self.game.range_of(action)
            assert own.truthful
            limits = [apply(sign, own.truthful, end) for sign, end in ((">=", own.low), ("<=", own.high)) if end]
            matches = [apply("=", own.truthful, value) for value in own.values or [own.truthful]]
            statements += [*limits, apply("or", *matches)]
        return self.means(apply("if", apply("and", *statements), 0, 1), [player], values)[0]

    def _as_utility(self, value: Any) -> Any:
        return self.numbers.negate(value) if self.game.is_cost else value

    def _less(self, first: Any, second: Any) -> Any:
        return self.numbers.add(first, self.numbers.negate(second))


class ArrayGains(Gains):
    """For arrays with ``width`` entries at most, whose last axis is left for the others' types."""

    def __init__(self, setting: GameSetting, arrays: Arrays, width: int = 1) -> None:
        super().__init__(setting, arrays)
        self.arrays, self.rows_at_once = arrays, max(ENTRIES_AT_ONCE // width, 1)

    def wrapped(self, columns: Values) -> dict[Variable, Value]:
        return {variable: self.numbers.wrap(column) for variable, column in columns.items()}

    def batches(self, player: int) -> Iterator[tuple[Any, Values]]:
        others = self.setting.others(player)
        for rows in others.chunks(self.rows_at_once):
            yield others.weights(self.arrays.for_weights, rows), self.wrapped(others.columns(self.arrays, rows))

    def total(self, weight: Any, batch: Any) -> Any:
        number, defined = self.numbers.lift(batch).number, self.numbers.lift(batch).defined
        defined = defined if isinstance(defined, bool) else np.all(np.atleast_1d(defined), axis=-1, keepdims=True)
        return self.numbers.wrap(self.arrays.total(weight, number), defined)

    def called(self, function: Function, player: int, values: Values) -> Any:
        def one(*point: Fraction) -> Any:
            result = Gains.called(self, function, player, dict(zip(values, point, strict=True)))
            return result if isinstance(result, Fraction) else None

        points = np.broadcast(*(self.arrays.entries(self.numbers.lift(each).number) for each in values.values()))
        results = [one(*point) for point in points]
        index = np.arange(points.size).reshape(points.shape)
        defined = np.array([each is not None for each in results])[index]
        return self.numbers.wrap(self.arrays.column([each or _ZERO for each in results], index), defined)
