"""The largest gain where every variable is finite, from all its points at once.

An array's axes are the player's own types, its own actions, and the profiles of the others.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from gametools.one_round.claims import ArrayGains
from gametools.one_round.game import Variable
from gametools.one_round.methods.bracket import GoalBracket, GoalPoint
from gametools.one_round.numbers.arrays import Arrays
from gametools.one_round.numbers.partial import Value
from gametools.one_round.profiles import Factor, Profiles
from gametools.one_round.setting import GameSetting, Goal


def entries(setting: GameSetting, goal: Goal) -> float:
    """How many utilities the enumeration works out. It is infinite if a range is an interval."""
    own, groups = setting.freedom(goal)
    if setting.is_integrated(goal):
        return math.inf

    def options(variables: list[Variable]) -> int:
        return math.prod(len(setting.game.range_of(each).values) for each in variables)

    rows = math.prod(math.comb(max(options(group[0]) + len(group) - 1, 0), len(group)) for group in groups)
    if goal.player is None:
        return rows * len(setting.game.everyone) or math.inf
    return rows * options(own) * (setting.others(goal.player).size if goal.is_interim else 1) or math.inf


class FiniteGoal:
    """Every point of a goal whose variables are all finite."""

    def __init__(self, setting: GameSetting, goal: Goal, arrays: Arrays) -> None:
        self.goal, (self.own, groups) = goal, setting.freedom(goal)
        self.options = setting.options(self.own)
        self.others = Profiles([Factor(group, setting.options(group[0])) for group in groups])
        self.gains = ArrayGains(setting, arrays, len(self.options))
        types = math.prod(len(setting.chances[each]) for each in self.own if each in setting.chances)
        self.index = np.arange(len(self.options)).reshape(types, -1, 1)
        columns = {}
        for place, variable in enumerate(self.own):
            # Each keeps only the axes along which it changes, which spares most of the work.
            index = self.index[:, :1] if variable in setting.chances else self.index
            index = index if variable in setting.chances or setting.limiting_types(variable) else index[:1]
            columns[variable] = arrays.column([option[place] for option in self.options], index)
        self.own_values = self.gains.wrapped(columns)

    def values(self, rows: Any) -> dict[Variable, Any]:
        return self.own_values | self.gains.wrapped(self.others.columns(self.gains.arrays, rows))

    def first(self, truths: Any, rows: Any) -> GoalPoint:
        """The first point of these ``rows`` at which one of the ``truths`` holds."""
        own, row = divmod(int(np.argmax(np.broadcast_to(truths, (*self.index.shape[:2], len(rows))))), len(rows))
        values = dict(zip(self.own, self.options[own], strict=True)) | self.others.at(int(rows[row]))
        return GoalPoint(self.goal, values)


def enumerated(setting: GameSetting, goals: list[Goal], arrays: Arrays, floor: Fraction) -> GoalBracket:
    """Raises `Undecided` if these ``arrays`` cannot hold the game's numbers."""
    found, high = GoalBracket(floor, method="enumeration"), floor
    for goal in goals:
        grid = FiniteGoal(setting, goal, arrays)
        for rows in grid.others.chunks(grid.gains.rows_at_once):
            gain = grid.gains.numbers.lift(grid.gains.gain(goal, grid.values(rows)))
            if not np.all(gain.defined):
                found = replace(found, undefined=found.undefined or grid.first(np.logical_not(gain.defined), rows))
            where, low, most = arrays.largest(_where_defined(arrays, gain, floor))
            high = max(high, most)
            if low > found.low:
                found = replace(found, low=low, witness=grid.first(where, rows))
        found = replace(found, rounding=max(found.rounding, grid.gains.rounding))
    return replace(found, high=high)


def _where_defined(arrays: Arrays, gain: Value, floor: Fraction) -> Any:
    return (
        gain.number
        if np.all(gain.defined)
        else arrays.choose(gain.defined, lambda: gain.number, lambda: arrays.number(floor))
    )
