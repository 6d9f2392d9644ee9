"""Every extreme equilibrium of a bimatrix game, in exact arithmetic.

With positive payoffs A and B, let P = {x ≥ 0 : B′x ≤ 1} and Q = {y ≥ 0 : Ay ≤ 1}. Scaled to sum to
one, x and y are an equilibrium when each is positive only where the other's constraint is tight, and
an extreme one when both are also vertices. So each vertex x of P names a face of Q, whose vertices
are its partners. P is taken for the player with fewer actions, and the rest of Q is never visited.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from gametools.base.arrays import Indices
from gametools.equilibria.finite.budget import Budget
from gametools.equilibria.finite.game import Payoffs
from gametools.equilibria.finite.polytope import Row, Vertex, face_vertices
from gametools.equilibria.finite.profiles import Profile
from gametools.equilibria.finite.rational import FRACTION_COST, as_fractions, integer_row


def extreme_equilibria(payoffs: Payoffs, ranks: Indices, budget: Budget) -> Iterator[Profile]:
    """Yield them all, or raise ``OutOfWork`` part of the way."""
    if payoffs.shape[1] > payoffs.shape[2]:
        swapped = extreme_equilibria(payoffs[::-1].swapaxes(1, 2), ranks[::-1].swapaxes(1, 2), budget)
        yield from (profile[::-1] for profile in swapped)
        return
    budget.spend_on_integers(4 * FRACTION_COST * payoffs.size, 0)
    row_constraints, column_constraints = _constraints(payoffs[0], budget), _constraints(payoffs[1].T, budget)
    defences = _defences(ranks[0], budget)
    for vertex in face_vertices(column_constraints, (), budget):
        if not vertex.weights or _plays_a_dominated_action(vertex, defences, budget):
            continue
        budget.spend_on_integers(len(row_constraints) * (len(vertex.tight) + 10), 0)
        face = [[row[column] for column in (*vertex.tight, -1)] for row in row_constraints]
        for partner in face_vertices(face, list(vertex.weights), budget):
            yield vertex.weights, {vertex.tight[index]: weight for index, weight in partner.weights.items()}


def _constraints(table: Payoffs, budget: Budget) -> list[Row]:
    """One integer row of "payoff ≤ 1" for each action, with the payoffs mapped to [1, 2].

    Best responses do not change when a column is shifted or the table scaled, so nor does the work.
    """
    exact = as_fractions(table)
    for row in exact:
        budget.spend_on_integers(4 * len(row), max(entry.denominator.bit_length() for entry in row))
    exact = exact - exact.min(axis=0)
    span = exact.max() or 1
    return [integer_row([*(row / span + 1), Fraction(1)], budget) for row in exact]


def _defences(ranks: Indices, budget: Budget) -> list[list[int]]:
    """For actions i and k, the replies against which i does as well as k, as the bits of an integer."""
    budget.spend(len(ranks) ** 2 * (ranks.shape[1] + 500))
    return [
        [int.from_bytes(bits.tobytes(), "little") for bits in np.packbits(row >= ranks, 1, bitorder="little")]
        for row in ranks
    ]


def _plays_a_dominated_action(vertex: Vertex, defences: list[list[int]], budget: Budget) -> bool:
    """Whether an action in use loses to another against all the best replies. Then there is no partner."""
    budget.spend_on_integers(len(vertex.weights) * len(defences) / 4, 0)
    replies = sum(1 << reply for reply in vertex.tight)
    return not all(replies & defended for action in vertex.weights for defended in defences[action])
