"""All the ways in which some players' finite types and actions can fall together, as rows of arrays.

Players who can change places are listed in sorted order only, and such a row stands for all its orders.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from gametools.one_round.game import Variable
from gametools.one_round.numbers.arrays import Arrays


@dataclass(frozen=True)
class Factor:
    """Each of the ``members`` takes one of the ``options``: a value for each of its variables, with its chance."""

    members: Sequence[Sequence[Variable]]
    options: Sequence[Sequence[Fraction]]
    chances: Sequence[Fraction] = ()

    @property
    def size(self) -> int:
        return math.comb(len(self.options) + len(self.members) - 1, len(self.members))

    @cached_property
    def choices(self) -> Any:
        """Each member's option, in each row."""
        rows = itertools.combinations_with_replacement(range(len(self.options)), len(self.members))
        return np.fromiter(itertools.chain.from_iterable(rows), np.int32).reshape(-1, len(self.members))

    @cached_property
    def weights(self) -> tuple[list[Fraction], Any]:
        """The distinct chances of rows, each in any order, and which of them each row has."""
        denominator = math.lcm(*(chance.denominator for chance in self.chances))
        numerators = np.array([int(chance * denominator) for chance in self.chances], object)
        weights, run = numerators[self.choices[:, 0]], np.ones(self.size, int)
        for member in range(1, len(self.members)):  # the multinomial coefficient, one member at a time
            run = np.where(self.choices[:, member] == self.choices[:, member - 1], run + 1, 1)
            weights = weights * (member + 1) // run * numerators[self.choices[:, member]]
        distinct, index = np.unique(weights, return_inverse=True)
        return [Fraction(each, denominator ** len(self.members)) for each in distinct], index


class Profiles:
    """Every choice of one row from each factor."""

    def __init__(self, factors: Sequence[Factor]) -> None:
        self.factors = [factor for factor in factors if factor.members[0]]
        self.size = math.prod(factor.size for factor in self.factors)

    def _within_factors(self, rows: Any) -> Iterator[tuple[Factor, Any]]:
        for factor in self.factors:
            rows, own = divmod(rows, factor.size)
            yield factor, own

    def at(self, row: int) -> dict[Variable, Fraction]:
        return {
            variable: value
            for factor, own in self._within_factors(row)
            for member, choice in zip(factor.members, factor.choices[own], strict=True)
            for variable, value in zip(member, factor.options[choice], strict=True)
        }

    def weight_at(self, row: int) -> Fraction:
        chances = (factor.weights[0][factor.weights[1][own]] for factor, own in self._within_factors(row))
        return math.prod(chances, start=Fraction(1))

    def chunks(self, length: int) -> Iterator[Any]:
        return (np.arange(start, min(start + length, self.size)) for start in range(0, self.size, length))

    def columns(self, arrays: Arrays, rows: Any) -> dict[Variable, Any]:
        return {
            variable: arrays.column(values, factor.choices[own, place])
            for factor, own in self._within_factors(rows)
            for place, member in enumerate(factor.members)
            for variable, values in zip(member, zip(*factor.options, strict=True), strict=True)
        }

    def weights(self, arrays: Arrays, rows: Any) -> Any:
        chances = (arrays.column(each.weights[0], each.weights[1][own]) for each, own in self._within_factors(rows))
        return arrays.multiply(arrays.column([Fraction(1)], 0 * rows), *chances)
