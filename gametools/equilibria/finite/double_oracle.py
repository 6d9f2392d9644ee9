"""Guesses from Nashpy's vertex enumeration, on subgames small enough that it is sure to be quick.

A subgame starts from one action each, and grows by the best responses to one of its equilibria, until
that is an equilibrium of the whole game or the subgame is too large. Then the next start is tried.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from gametools.base.arrays import Array
from gametools.equilibria.finite.budget import Budget
from gametools.equilibria.finite.proposals import Guess

MAX_SUBGAME_ACTIONS = 8
"""A polytope of 8 dimensions and 16 facets has at most 660 vertices."""

Actions = tuple[int, ...]

_NEAR = 1e-9
_CALL_COST, _VERTEX_COST = 4e6, 1e5


def double_oracle(payoffs: Array, budget: Budget) -> Iterator[tuple[Guess, Guess]]:
    solved = set()
    for start in range(payoffs.shape[1]):
        rows: Actions = (start,)
        columns: Actions = (int(payoffs[1, start].argmax()),)
        while max(len(rows), len(columns)) <= MAX_SUBGAME_ACTIONS and (rows, columns) not in solved:
            solved.add((rows, columns))
            unstable = []
            for guesses, x, y in _subgame_equilibria(payoffs, rows, columns, budget):
                row, row_regret = _best_response(payoffs[0][:, columns] @ y, rows)
                column, column_regret = _best_response(x @ payoffs[1][rows, :], columns)
                if (regret := max(row_regret, column_regret)) <= _NEAR:
                    yield guesses
                else:
                    unstable.append((regret, row, column))
            if unstable:
                _, row, column = min(unstable)
                rows, columns = tuple(sorted({*rows, row})), tuple(sorted({*columns, column}))


def _best_response(earnings: Array, subgame: Actions) -> tuple[int, float]:
    """The best action of all, and its lead over the best in the subgame."""
    return int(earnings.argmax()), float(earnings.max() - earnings[list(subgame)].max())


def _subgame_equilibria(
    payoffs: Array, rows: Actions, columns: Actions, budget: Budget
) -> Iterator[tuple[tuple[Guess, Guess], Array, Array]]:
    row_vertices = _vertices(payoffs[1].T, rows, columns, budget)
    column_vertices = _vertices(payoffs[0], columns, rows, budget)
    budget.spend(400 * len(row_vertices) * len(column_vertices))
    for row_guess, x in row_vertices.items():
        support, replies = set(row_guess.support), set(row_guess.replies)
        for column_guess, y in column_vertices.items():
            if replies.issuperset(column_guess.support) and support.issubset(column_guess.replies):
                budget.spend(_VERTEX_COST)
                yield (row_guess, column_guess), x, y


def _vertices(opponent_payoffs: Array, actions: Actions, replies: Actions, budget: Budget) -> dict[Guess, Array]:
    """Nashpy's vertices of one best-response polytope.

    Its ``vertex_enumeration`` would build the second polytope again for each vertex of the first.
    """
    from nashpy.polytope import build_halfspaces, non_trivial_vertices
    from scipy.spatial import QhullError

    table = opponent_payoffs[np.ix_(replies, actions)]
    if len(actions) == 1:  # Qhull needs two dimensions
        best = tuple(reply for reply, payoff in zip(replies, table[:, 0], strict=True) if payoff == table.max())
        return {Guess(actions, best): np.ones(1)}
    budget.spend(_CALL_COST)
    try:
        with warnings.catch_warnings(action="ignore"):
            labelled = list(non_trivial_vertices(build_halfspaces(table)))
    except QhullError:
        return {}
    budget.spend(_VERTEX_COST * len(labelled))
    return {
        Guess(
            tuple(action for label, action in enumerate(actions, len(replies)) if label not in labels),
            tuple(reply for label, reply in enumerate(replies) if label in labels),
        ): vertex / vertex.sum()
        for vertex, labels in labelled
    }
