"""A claim's gain along one type and one action, for pictures. Every other variable stays at the witness."""

from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from gametools.formulas.intervals import Undecided
from gametools.one_round.claims import ArrayGains
from gametools.one_round.game import Variable
from gametools.one_round.methods.bracket import GoalPoint
from gametools.one_round.methods.sampling import SampledGains
from gametools.one_round.numbers.arrays import Rationals
from gametools.one_round.play import Values
from gametools.one_round.setting import GameSetting, Goal

_STEPS, _PROFILES = 80, 2_400


class Slice:
    """It runs through ``type``, if the game has types, and ``action``: the first that the witness changes."""

    def __init__(self, setting: GameSetting, goal: Goal, witness: GoalPoint | None) -> None:
        assert goal.player is not None
        self.setting, self.goal, self.witness, self.player = setting, goal, witness, goal.player
        self._floats, game = SampledGains(setting, _PROFILES), setting.game
        types, actions = game.types_of(self.player), game.actions_of(self.player)
        self.fixed = dict(witness.values) if witness else {each: self._values_of(each)[0] for each in types}
        self.type = max(types, key=lambda each: len(self._values_of(each)) > 1, default=None)
        self.action = max(actions, key=self._is_changed)
        self.rows: list[Values] = (
            [self.fixed | {self.type: x} for x in self._values_of(self.type)] if self.type else [self.fixed]
        )

    def _values_of(self, own_type: Variable) -> list[Fraction]:
        return sorted(self.setting.chances.get(own_type) or _evenly(*self.setting.ends[own_type]))

    def _is_changed(self, action: Variable) -> bool:
        return action in self.fixed and not np.isclose(float(self.fixed[action]), self.truthful(self.fixed, action))

    @np.errstate(all="ignore")
    def _numbers(self, formulas: list[Any], values: Values) -> list[float]:
        return [float(np.ravel(self._floats.of_formula(each, self.player, values))[0]) for each in formulas]

    def truthful(self, values: Values, action: Variable | None = None) -> float:
        return self._numbers([self.setting.game.range_of(action or self.action).truthful], values)[0]

    def actions(self) -> list[Fraction]:
        """An open range is shown around the truthful actions and the witness's."""
        own = self.setting.game.range_of(self.action)
        if own.values:
            return sorted({value for row in self.rows for value in self.setting.values_of(self.action, row)})
        marks = [
            x for row in self.rows for x in (*self._numbers(own.limits, row), self.truthful(row)) if np.isfinite(x)
        ]
        marks += [float(self.fixed[self.action])] if self.action in self.fixed else []
        low, high = min(marks, default=0), max(marks, default=0)
        margin = (high - low) / 2 or max(abs(low), 1)
        return _evenly(Fraction(low - margin * (not own.low)), Fraction(high + margin * (not own.high)))

    @np.errstate(all="ignore")
    def gains(self, row: Values, actions: list[Fraction] | None = None) -> Any:
        """One for each of the ``actions``. It is NaN where it is undefined, or where an action is out of its range."""
        if self.goal.is_interim and not self.setting.has_expectation(row):
            return np.full(len(actions or [0]), np.nan)
        found = None
        if self.setting.game.is_finite:  # floats would break its ties
            with suppress(Undecided):
                exact = ArrayGains(self.setting, Rationals(), len(actions or [0]))
                gain = exact.numbers.lift(exact.gain(self.goal, self._with(exact, row, actions)))
                found = np.where(gain.defined, exact.arrays.entries(gain.number).astype(float), np.nan)
        if found is None:
            found = self._floats.floats(self._floats.gain(self.goal, self._with(self._floats, row, actions)))
        is_legal = [self._is_legal({**row, self.action: each}) for each in actions] if actions else [True]
        return np.where(is_legal, np.ravel(found), np.nan)

    def _with(self, gains: ArrayGains, row: Values, actions: list[Fraction] | None) -> Values:
        if not actions:
            return row
        return {**row, **gains.wrapped({self.action: gains.arrays.column(actions, np.arange(len(actions))[:, None])})}

    def _is_legal(self, values: Values) -> bool:
        for action in self.setting.game.actions_of(self.player):
            if action in values and self.setting.limiting_types(action):
                own, value = self.setting.game.range_of(action), float(values[action])
                limits = self._numbers(own.limits, values)
                is_between = (not own.low or value >= limits[0]) and (not own.high or value <= limits[-1])
                if not (value in limits if own.values else is_between):
                    return False
        return True


def _evenly(low: Fraction, high: Fraction) -> list[Fraction]:
    return [low + (high - low) * step / _STEPS for step in range(_STEPS + 1)]
