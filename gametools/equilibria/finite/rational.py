"""Exact linear algebra on rows of fractions, paid for from a budget."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gametools.equilibria.finite.budget import Budget
from gametools.equilibria.finite.game import Payoffs

FRACTION_COST = 20
"""One operation on fractions, in operations on integers."""


def as_fractions(table: Payoffs) -> Payoffs:
    return np.fromiter(map(Fraction, table.ravel().tolist()), dtype=object).reshape(table.shape)


def integer_row(entries: Sequence[Fraction], budget: Budget) -> list[int]:
    """The entries times their least common denominator."""
    common = 1
    for denominator in dict.fromkeys(entry.denominator for entry in entries):
        budget.spend_on_integers(1, common.bit_length() + denominator.bit_length())
        common = math.lcm(common, denominator)
    budget.spend_on_integers(len(entries), common.bit_length())
    return [entry.numerator * (common // entry.denominator) for entry in entries]


def null_vector(equations: list[list[int]], unknowns: int, budget: Budget) -> list[int] | None:
    """A solution of ``equations · z = 0`` with a positive sum, if it is the only one up to scale.

    This is Bareiss's elimination, in which every division is exact.
    """
    equations = [*([*row, 0] for row in equations), [1] * unknowns + [-1]]  # the last unknown is the sum
    triangle: list[list[int]] = []
    determinant = 1
    for _ in range(unknowns):
        chosen = next((index for index, row in enumerate(equations) if row[0]), None)
        if chosen is None:
            return None
        pivot, *tail = equations[chosen]
        triangle.append(equations[chosen])
        budget.spend_on_integers(len(equations) * len(tail), pivot.bit_length())
        equations = [
            [(a * pivot - row[0] * b) // determinant for a, b in zip(row[1:], tail, strict=True)]
            for index, row in enumerate(equations)
            if index != chosen
        ]
        determinant = pivot
    if any(row[0] for row in equations):
        return None
    solution = [abs(determinant)]
    for pivot, *tail in reversed(triangle):
        solution.insert(0, -sum(a * z for a, z in zip(tail, solution, strict=True)) // pivot)
    return solution[:-1]
