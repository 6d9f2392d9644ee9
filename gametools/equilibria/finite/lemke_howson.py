"""Guesses from Lemke–Howson paths in floats, which reach equilibria that use many actions.

A path starts at the origin of both best-response polytopes, lets one action be played without being
a best response, and pivots in each polytope in turn until that action is one or is dropped. Lengths
vary greatly with the action, so all are tried in turn, under varying caps. Nashpy's routine has no cap,
and can pivot for ever once its tableau overflows.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from gametools.base.arrays import Array
from gametools.equilibria.finite.budget import Budget
from gametools.equilibria.finite.proposals import Guess

_PERTURBATION = 1e-9
_SMALLEST_PIVOT = 1e-11
_LEAST_CAP = 32


class _Polytope:
    """A tableau whose variables are labelled by action: the first player's, then the second's."""

    def __init__(self, opponent_payoffs: Array, actions: range, replies: range) -> None:
        # Unequal right-hand sides break the ties on which a path could cycle.
        bounds = 1 + _PERTURBATION * np.random.default_rng(0).random(len(replies))
        self._table = np.column_stack([opponent_payoffs, bounds])
        self._actions, self._replies = actions, replies
        self._basic, self._nonbasic = list(replies), list(actions)

    def enter(self, label: int) -> int | None:
        """Pivot the label in and return the one that leaves, or None if rounding has lost the path."""
        table, column = self._table, self._nonbasic.index(label)
        entering = table[:, column].copy()
        usable = entering > _SMALLEST_PIVOT
        if not usable.any():
            return None
        with np.errstate(all="ignore"):
            row = int(np.where(usable, table[:, -1] / entering, np.inf).argmin())
            table[:, column] = 0
            table[row, column] = 1
            scaled = table[row] / entering[row]
            table -= np.outer(entering, scaled)
        table[row] = scaled
        self._basic[row], self._nonbasic[column] = label, self._basic[row]
        return self._nonbasic[column]

    def guess(self) -> Guess:
        return Guess(
            tuple(sorted(self._actions.index(label) for label in self._basic if label in self._actions)),
            tuple(sorted(self._replies.index(label) for label in self._nonbasic if label in self._replies)),
        )


def lemke_howson(payoffs: Array, budget: Budget) -> Iterator[tuple[Guess, Guess]]:
    unfinished = deque(range(sum(payoffs.shape[1:])))
    turn = 0
    while unfinished:
        label, turn = unfinished.popleft(), turn + 1
        # The multiples run 1, 2, 1, 4, 1, 2, 1, 8, …, so short and long paths get equal shares of the work.
        if guesses := _follow_path(payoffs, label, _LEAST_CAP * (turn & -turn), budget):
            yield guesses
        else:
            unfinished.append(label)


def _follow_path(payoffs: Array, missing: int, cap: int, budget: Budget) -> tuple[Guess, Guess] | None:
    rows, columns = range(payoffs.shape[1]), range(payoffs.shape[1], sum(payoffs.shape[1:]))
    pivot_cost = 30_000 + payoffs.size
    budget.spend(4 * pivot_cost)
    polytopes = _Polytope(payoffs[1].T, rows, columns), _Polytope(payoffs[0], columns, rows)
    label: int | None = missing
    for step in range(cap):
        if label is None:
            break
        budget.spend(pivot_cost)
        label = polytopes[(step + (missing in columns)) % 2].enter(label)
        if label == missing:
            return polytopes[0].guess(), polytopes[1].guess()
    return None
