"""Equilibria by brute force, and games whose equilibria are known.

reported_games.json holds the payoffs of games on which other solvers failed, as reported by users of
Nashpy and QuantEcon.py. Each entry's ``source`` is the public report that it comes from.
"""

import itertools
import json
from fractions import Fraction
from pathlib import Path

import numpy as np

exact = np.frompyfunc(Fraction, 1, 1)
REPORTED_GAMES = json.loads(Path(__file__).with_name("reported_games.json").read_text())


def as_set(profiles):
    listed = [tuple(tuple(map(Fraction, strategy)) for strategy in profile) for profile in profiles]
    assert len(listed) == len(set(listed)), "an equilibrium is listed twice"
    return set(listed)


def found(result):
    return as_set(equilibrium.exact_strategies for equilibrium in result.equilibria)


def tied_game(seed, most_actions):
    """Few distinct payoffs, so most of these games are degenerate."""
    random = np.random.default_rng(seed)
    return random.integers(0, random.integers(2, 5), (2, *random.integers(1, most_actions + 1, 2)))


def brute_force(payoffs):
    """Every pair of best-response polytope vertices that is an equilibrium."""
    first, second = exact(np.array(payoffs, dtype=object))
    return {
        (x, y)
        for x, y in itertools.product(_vertex_mixtures(second.T), _vertex_mixtures(first))
        if max(first @ y) == x @ first @ y and max(x @ second) == x @ second @ y
    }


def _vertex_mixtures(table):
    table = table - table.min() + 1
    mixtures = set()
    for size in range(1, min(table.shape) + 1):
        subsets = (itertools.combinations(range(count), size) for count in table.shape)
        for rows, columns in itertools.product(*subsets):
            point = exact(np.zeros(table.shape[1], dtype=object))
            point[list(columns)] = _solve_for_ones(table[np.ix_(rows, columns)])
            if point.any() and min(point) >= 0 and max(table @ point) <= 1:
                mixtures.add(tuple(point / point.sum()))
    return mixtures


def _solve_for_ones(matrix):
    """Gauss–Jordan elimination; zero if the matrix is singular."""
    rows = np.column_stack([matrix, [Fraction(1)] * len(matrix)])
    for column in range(len(rows)):
        usable = [row for row in range(column, len(rows)) if rows[row, column]]
        if not usable:
            return Fraction(0)
        rows[[column, usable[0]]] = rows[[usable[0], column]]
        unit = rows[column] / rows[column, column]
        rows -= np.outer(rows[:, column], unit)
        rows[column] = unit
    return rows[:, -1]
