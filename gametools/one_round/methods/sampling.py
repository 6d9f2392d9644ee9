"""A search in floating point. It only proposes points, for `replay` to judge.

A point is a number from 0 to 1 for each variable, which stands for a place in its range. The ends are favoured, since
that is where gains are most often largest. Then steps of every size are tried around the best point so far.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from gametools.formulas.arithmetic import Exact
from gametools.formulas.intervals import NoValue, ends
from gametools.formulas.tree import Node, number
from gametools.one_round.claims import ArrayGains, Gains
from gametools.one_round.game import Function, Variable
from gametools.one_round.methods.bracket import GoalBracket, GoalPoint
from gametools.one_round.methods.replay import with_point
from gametools.one_round.numbers.arrays import FloatArrays
from gametools.one_round.play import Values
from gametools.one_round.setting import GameSetting, Goal

BATCH = 256
_PROFILES = 256
_WIDE_BATCHES, _MOST_STEPS, _PATIENCE = 4, 60, 3
_FARTHEST = 0.999  # an open range then reaches 10^9
_DENOMINATORS = (1, 10, 100, 10**3, 10**4, 10**6, 10**9, 10**12, 10**15)

Ratio = Callable[[Values], tuple[Any, Any]]
"""A goal's numerator and denominator, as arrays of floats."""


class SampledGains(ArrayGains):
    """In floats. A mean over uniform types, or over very many finite ones, is that of a fixed, stratified sample."""

    def __init__(self, setting: GameSetting, profiles: int = _PROFILES) -> None:
        super().__init__(setting, FloatArrays())
        self._profiles = profiles
        self._samples: dict[int, tuple[Any, Values]] = {}

    def batches(self, player: int) -> Iterator[tuple[Any, Values]]:
        if player not in self._samples:
            self._samples[player] = self._sample(player)
        yield self._samples[player]

    def _sample(self, player: int) -> tuple[Any, Values]:
        others, hidden = self.setting.others(player), self.setting.uniform_others(player)
        weights = others.weights(self.arrays, rows := np.arange(others.size))
        if others.size > 4 * self._profiles:
            rows = np.searchsorted(np.cumsum(weights), (np.arange(self._profiles) + 0.5) / self._profiles)
            weights = np.full(self._profiles, 1 / self._profiles)
        repeats = math.ceil(self._profiles / len(rows)) if hidden else 1
        columns = others.columns(self.arrays, rows.repeat(repeats))
        generator = np.random.default_rng(0)
        for variable in hidden:
            low, high = map(float, self.setting.ends[variable])
            strata = generator.permuted(np.tile(np.arange(repeats), (len(rows), 1)), axis=1).ravel()
            columns[variable] = low + (high - low) * (strata + generator.uniform(0.4, 0.6, len(strata))) / repeats
        return weights.repeat(repeats) / repeats, self.wrapped(columns)

    def floats(self, value: Any) -> Any:
        """NaN where it is undefined."""
        value = self.numbers.lift(value)
        return np.where(value.defined, value.number, np.nan)

    def called(self, function: Function, player: int, values: Values) -> Any:
        """The function gets each float as the listed value that it stands for."""

        def one(*point: float) -> float:
            exact = rounded(self.setting, dict(zip(values, point, strict=True)), None)
            result = None if exact is None else Gains.called(self, function, player, exact)
            return float(result) if isinstance(result, Fraction) else math.nan

        results = np.vectorize(cache(one), otypes=[float])(*map(self.floats, values.values()))
        return self.numbers.wrap(results, ~np.isnan(results))

    def of_formula(self, formula: Node, player: int, values: Values) -> Any:
        return self.floats(*self.means(formula, [player], values))


class PointSampler:
    """Searches the ranges of the ``variables``, while others have the ``fixed`` values."""

    def __init__(self, gains: SampledGains, variables: Sequence[Variable], fixed: Values | None = None) -> None:
        self.gains, self.variables, self.fixed = gains, variables, fixed or {}
        self._generator = np.random.default_rng(0)

    def values(self, places: Any) -> dict[Variable, Any]:
        """From an array by point and variable."""
        values = dict(self.fixed)
        for variable, place in zip(self.variables, places.T[:, :, None], strict=True):
            values[variable] = self.gains.numbers.wrap(self._value(variable, place, values))
        return values

    def _value(self, variable: Variable, place: Any, values: Values) -> Any:
        own = self.gains.game.range_of(variable)
        # All the reals are searched around the truthful action. Another player's types may have been left out.
        has_types = all(each in values for each in self.gains.game.types_of(variable.player))
        formulas = own.limits or [own.truthful if own.truthful and has_types else number(0)]
        limits = [self.gains.of_formula(each, variable.player, values) for each in formulas]
        if own.values:
            options = np.stack(np.broadcast_arrays(place, *limits)[1:])
            return np.take_along_axis(options, _index(place, len(limits))[None], axis=0)[0]
        if own.low and own.high:
            return limits[0] * (1 - place) + limits[1] * place
        outward = _FARTHEST * (place if own.low else -place if own.high else 2 * place - 1)
        return limits[0] + (outward / (1 - np.abs(outward))) ** 3

    @np.errstate(all="ignore")
    def best(self, objective: Callable[[Values], Any], until: float, start: Any = None) -> tuple[Any, float, Any]:
        """The best place found by the CPU time ``until``, its value, and any place met at which that is NaN."""
        best, most, undefined, idle = start, -math.inf, None, 0
        for step in range(_WIDE_BATCHES + _MOST_STEPS):
            places = self._anywhere() if step < _WIDE_BATCHES or best is None else self._around(best)
            if best is not None:
                places[0] = best
            scores = np.broadcast_to(objective(self.values(places)), (BATCH, 1))[:, 0]
            if undefined is None and np.isnan(scores).any():
                undefined = places[np.isnan(scores).argmax()]
            top = np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf, posinf=-np.inf).argmax()
            idle = 0 if scores[top] - 1e-14 * abs(scores[top]) > most or step < _WIDE_BATCHES else idle + 1
            if math.inf > scores[top] > most:
                best, most = places[top], float(scores[top])
            if idle >= _PATIENCE or time.process_time() > until:
                break
        return best, most, undefined

    def _anywhere(self) -> Any:
        places = np.clip(self._generator.uniform(-0.25, 1.25, (BATCH, len(self.variables))), 0, 1)
        # In half of the points, all the players after the first act alike.
        first: dict[str, int] = {}
        for column, variable in enumerate(self.variables):
            if variable.player != self.variables[0].player:
                places[::2, column] = places[::2, first.setdefault(variable.name, column)]
        return places

    def _around(self, centre: Any) -> Any:
        shape = BATCH, len(centre)
        sizes = 10 ** self._generator.uniform(-12, 0, (BATCH, 1))
        moves = self._generator.random(shape) < self._generator.choice([1, 0.5, 1 / max(len(centre), 1)], (BATCH, 1))
        return np.clip(centre + sizes * moves * self._generator.normal(size=shape), 0, 1)

    @np.errstate(all="ignore")
    def at(self, place: Any) -> dict[Variable, float]:
        floats = self.values(place[None])
        return {each: float(floats[each].number[0, 0]) for each in self.variables}

    def rounded(self, place: Any, denominator: int) -> dict[Variable, Fraction] | None:
        near = self.at(place)
        return rounded(self.gains.setting, near, denominator) if np.isfinite(list(near.values())).all() else None


def _index(place: Any, count: int) -> Any:
    return np.minimum((place * count).astype(int), count - 1)


def rounded(setting: GameSetting, near: Values, denominator: int | None) -> dict[Variable, Fraction] | None:
    """Fractions near these values, each within its range. It is None if a range is undefined there."""
    exact, gains = dict[Variable, Fraction](), Gains(setting, Exact())
    for variable, value in near.items():
        own = setting.game.range_of(variable)
        try:
            limits = [gains.numbers.lift(*gains.means(each, [variable.player], exact)) for each in own.limits]
        except NoValue:
            return None
        inner = [tuple(map(Fraction, ends(limit.number))) for limit in limits]
        if own.values:
            low, high = min(inner, key=lambda option: abs(option[0] - Fraction(value)))
        else:
            simple = Fraction(value).limit_denominator(denominator) if denominator else Fraction(value)
            raised = max(simple, inner[0][1]) if own.low else simple
            low = high = min(raised, inner[-1][0]) if own.high else raised
        if low != high or not all(limit.defined for limit in limits) or (own.low and low < inner[0][1]):
            return None
        exact[variable] = low
    return exact


def sampled(
    setting: GameSetting, goal: Goal, found: GoalBracket, until: float, ratio: Ratio | None = None
) -> GoalBracket:
    """``found``, with the best point that a search finds by the CPU time ``until``.

    A ``ratio`` takes the place of the goal's own, whose means over uniform types are only sampled.
    """
    gains = SampledGains(setting)
    sampler = PointSampler(gains, setting.freedom(goal).variables)

    def objective(values: Values) -> Any:
        top, bottom = ratio(values) if ratio else map(gains.floats, gains.ratio(goal, values))
        return np.where(bottom <= 1e-9, -np.inf, top / bottom)

    place, most, undefined = sampler.best(objective, until)
    if undefined is not None and (values := sampler.rounded(undefined, 1_000)) is not None:
        found = with_point(found, setting, GoalPoint(goal, values))
    tried = []
    for denominator in _DENOMINATORS[1:3] if setting.is_integrated(goal) and not ratio else _DENOMINATORS:
        if most - 1e-14 * max(abs(most), 1) <= found.low:
            break
        if (values := sampler.rounded(place, denominator)) is not None and values not in tried:
            tried.append(values)
            found = with_point(found, setting, GoalPoint(goal, values), is_fussy=True)
    return found
