"""A linear program with free unknowns, solved exactly.

HiGHS finds a vertex in floats. Its tight rows are solved again in fractions, and so are their multipliers. Neither is
returned unless it is checked against every row.
"""

import heapq
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array

from gametools.one_round.numbers.terms import bracket

Number = Any
"""A fraction, or a `Poly` of `Terms` with no unknowns if it is irrational."""

_REFINEMENTS = 4
_TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_FAR = 10**9


class Inequality(NamedTuple):
    """The sum of the ``coefficients`` times their unknowns is at most ``bound``."""

    coefficients: Mapping[int, Fraction]
    bound: Number


class ProgramSolution(NamedTuple):
    """A ``point`` that meets every row, and ``multipliers`` by row, whose sum shows that no point passes ``bound``."""

    point: list[Number] | None = None
    multipliers: dict[int, Fraction] | None = None
    bound: Number = None


def ends(value: Number) -> tuple[Fraction, Fraction]:
    return (value, value) if isinstance(value, Fraction) else bracket(value)


def dot(coefficients: Mapping[int, Fraction], values: Any) -> Number:
    return sum((each * values[place] for place, each in coefficients.items()), Fraction(0))


def maximised(
    objective: Mapping[int, Fraction], rows: Sequence[Inequality], count: int, seconds: float
) -> ProgramSolution:
    """Over ``count`` unknowns. Whatever could not be confirmed is None."""
    entries = [(float(x), index, place) for index, row in enumerate(rows) for place, x in row.coefficients.items()]
    values, *places = zip((0.0, 0, 0), *entries, strict=True)
    matrix: Any = csr_array((np.array(values), (np.array(places[0]), np.array(places[1]))), shape=(len(rows), count))
    costs = np.array([-float(objective.get(place, 0)) for place in range(count)])
    point: list[Number] = [Fraction(0)] * count
    slacks = [ends(row.bound)[0] for row in rows]
    scale = max(map(abs, slacks)) or Fraction(1)
    for _ in range(_REFINEMENTS):
        # Each round solves for a step from the last point, magnified so that floats can see what that point broke.
        room = [float(min(slack / scale, Fraction(_FAR))) for slack in slacks]
        options: Any = {**_TOLERANCES, "time_limit": seconds}
        found: Any = linprog(
            costs / np.abs(costs).max(), matrix, room, bounds=(None, None), method="highs-ds", options=options
        )
        if found.status != 0:
            break
        weights = -found.ineqlin.marginals * np.abs(costs).max()
        tight = sorted(
            np.flatnonzero(found.slack < 1e-9).tolist(), key=lambda at: (not weights[at], len(rows[at].coefficients))
        )
        equations = [
            Inequality(rows[at].coefficients, rows[at].bound - dot(rows[at].coefficients, point)) for at in tight
        ]
        step = _solved(equations, {place: x * float(scale) for place, x in enumerate(found.x) if x})
        point = [value + step.get(place, 0) for place, value in enumerate(point)]
        slacks = [ends(row.bound - dot(row.coefficients, point))[0] for row in rows]
        if (scale := -min(slacks)) <= 0:
            if (multipliers := _multipliers(objective, rows, weights)) is None:
                return ProgramSolution(point)
            return ProgramSolution(point, multipliers, dot(multipliers, [row.bound for row in rows]))
    return ProgramSolution()


def smallest(
    objective: Mapping[int, Fraction], rows: Sequence[Inequality], point: list[Number], seconds: float
) -> list[Number]:
    """Among the points that are as good as this one, that with the least sum of sizes; or else this one."""
    count, one = len(point), Fraction(1)
    as_good = Inequality({place: -each for place, each in objective.items()}, -dot(objective, point))
    sizes = [
        Inequality({place: sign, count + place: -one}, Fraction(0)) for place in range(count) for sign in (one, -one)
    ]
    found = maximised(dict.fromkeys(range(count, 2 * count), -one), [*rows, as_good, *sizes], 2 * count, seconds)
    return (found.point or point)[:count]


def refutation(rows: Sequence[Inequality], count: int, seconds: float) -> dict[int, Fraction] | None:
    """Farkas's multipliers, if any are found: they add up to 1, cancel every unknown, and leave a bound below 0."""
    loosened = [Inequality({**row.coefficients, count: Fraction(-1)}, row.bound) for row in rows]
    least = {count: Fraction(-1)}
    found = maximised(least, [*loosened, Inequality(least, Fraction(0))], count + 1, seconds)
    return found.multipliers if found.multipliers and ends(found.bound)[1] < 0 else None


def _multipliers(
    objective: Mapping[int, Fraction], rows: Sequence[Inequality], near: Any
) -> dict[int, Fraction] | None:
    guess = {index: weight for index, weight in enumerate(near) if weight > 0}
    columns: dict[int, dict[int, Fraction]] = {place: {} for place in objective}
    for index in guess:
        for place, coefficient in rows[index].coefficients.items():
            columns.setdefault(place, {})[index] = coefficient
    equations = [Inequality(column, objective.get(place, Fraction(0))) for place, column in columns.items()]
    weights = _solved(sorted(equations, key=lambda each: len(each.coefficients)), guess)
    if min(weights.values(), default=0) < 0 or any(dot(column, weights) != total for column, total in equations):
        return None
    return {index: weight for index, weight in weights.items() if weight}


def _solved(equations: Sequence[Inequality], guess: Mapping[int, float]) -> dict[int, Number]:
    """Gaussian elimination in the unknowns that have a ``guess``; the others are 0.

    An equation that the earlier ones settle is skipped, and an unknown that stays free is a fraction near its guess.
    """
    pivots: list[tuple[int, dict[int, Fraction], Number]] = []
    order: dict[int, int] = {}
    for coefficients, total in equations:
        if len(pivots) == len(guess):
            break
        row = {place: each for place, each in coefficients.items() if place in guess}
        heapq.heapify(waiting := [order[place] for place in row if place in order])
        while waiting:
            pivot, rest, value = pivots[heapq.heappop(waiting)]
            if factor := row.pop(pivot, 0):
                total -= factor * value
                for place, each in rest.items():
                    if place not in row and place in order:
                        heapq.heappush(waiting, order[place])
                    row[place] = row.get(place, 0) - factor * each
        if row := {place: each for place, each in row.items() if each}:
            pivot, factor = row.popitem()
            order[pivot] = len(pivots)
            pivots.append((pivot, {place: each / factor for place, each in row.items()}, total * (1 / factor)))
    values = {place: Fraction(f"{near:.12g}") for place, near in guess.items() if place not in order}
    for pivot, rest, value in reversed(pivots):
        values[pivot] = value - dot(rest, values)
    return values
