"""Arrays of numbers, in which a game is played at many points at once. Truths are arrays of bools.

Each kind can make a `column` from some values and an array of indices into them, and `total` up its last axis.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gametools.formulas.arithmetic import COMPARISONS, NumberSystem
from gametools.formulas.intervals import Undecided
from gametools.one_round.numbers.terms import Constants, bracket
from gametools.prover.algebraic.polynomials import Poly
from gametools.prover.reals.descent import Floats

_INT64_LIMIT = 2**63
_MOST_BITS = 2_000  # of a common denominator


class Arrays(NumberSystem):
    def column(self, values: Sequence[Fraction], index: Any) -> Any:
        raise NotImplementedError

    def total(self, value: Any) -> Any:
        """Over the last axis, which is kept."""
        raise NotImplementedError

    def brackets(self, value: Any) -> tuple[list[tuple[Fraction, Fraction]], Any]:
        """The least and the most that each distinct entry can be, and an array of indices into those."""
        raise NotImplementedError

    def entries(self, value: Any) -> Any:
        """An array of fractions, and of `Terms` where they are irrational."""
        ends, index = self.brackets(value)
        return np.array([low for low, _ in ends], object)[index]

    def largest(self, value: Any) -> tuple[Any, Fraction, Fraction]:
        """Where an entry is at least the second item, and a bound on all entries."""
        ends, index = self.brackets(value)
        best = max(range(len(ends)), key=ends.__getitem__)
        return index == best, ends[best][0], max(high for _, high in ends)

    def every(self, truths: list[Any]) -> Any:
        return reduce(np.logical_and, truths)

    def opposite(self, truth: Any) -> Any:
        return np.logical_not(truth)


class FloatArrays(Floats, Arrays):
    """For searches, which only propose, and for pictures."""

    def column(self, values: Sequence[Fraction], index: Any) -> Any:
        return np.array([self.number(value) for value in values])[index]

    def total(self, value: Any) -> Any:
        return np.sum(value, axis=-1, keepdims=True)

    def median(self, *values: Any) -> Any:
        return np.median(np.broadcast_arrays(*values), axis=0)


class Ratios(NamedTuple):
    """Whole numbers over one ``denominator``. None is larger in size than ``bound``, which is at least 1."""

    numerators: Any
    denominator: int
    bound: int

    def wide_enough(self, bound: int) -> Any:
        """The numerators, as Python's integers if a result up to ``bound`` could overflow NumPy's."""
        return self.numerators.astype(np.int64 if max(bound, self.bound) < _INT64_LIMIT else object, copy=False)


class Rationals(Arrays):
    """Exact and quick. It raises `Undecided` at an irrational number, or where no common denominator is short."""

    def number(self, value: Fraction) -> Ratios:
        return self.column([value], [0])

    def column(self, values: Sequence[Fraction], index: Any) -> Ratios:
        denominator = _least_common_multiple([value.denominator for value in values])
        numerators = [value.numerator * (denominator // value.denominator) for value in values]
        bound = max(1, *map(abs, numerators))
        return Ratios(np.array(numerators, np.int64 if bound < _INT64_LIMIT else object)[index], denominator, bound)

    def _aligned(self, values: Sequence[Ratios], combine: Callable[..., int]) -> tuple[list[Any], int, int]:
        """Their numerators over one denominator, that denominator, and their bounds as ``combine`` joins them."""
        denominator = _least_common_multiple([value.denominator for value in values])
        scales = [denominator // value.denominator for value in values]
        bound = combine(value.bound * scale for value, scale in zip(values, scales, strict=True))
        arrays = [value.wide_enough(bound) for value in values]
        return [x if scale == 1 else x * scale for x, scale in zip(arrays, scales, strict=True)], denominator, bound

    def add(self, *terms: Ratios) -> Ratios:
        arrays, denominator, bound = self._aligned(terms, sum)
        return Ratios(reduce(np.add, sorted(arrays, key=np.size)), denominator, bound)

    def multiply(self, *factors: Ratios) -> Ratios:
        bound = math.prod(factor.bound for factor in factors)
        product = reduce(np.multiply, (factor.wide_enough(bound) for factor in factors))
        return Ratios(product, math.prod(factor.denominator for factor in factors), bound)

    def repeated(self, factor: Ratios, times: int) -> Ratios:
        return Ratios(factor.wide_enough(bound := factor.bound**times) ** times, factor.denominator**times, bound)

    def reciprocal(self, value: Ratios) -> Ratios:
        ends, index = self.brackets(value)
        return self.column([each and 1 / each for each, _ in ends], index)

    def maximum(self, *values: Ratios) -> Ratios:
        arrays, denominator, bound = self._aligned(values, max)
        return Ratios(reduce(np.maximum, sorted(arrays, key=np.size)), denominator, bound)

    def choose(self, truth: Any, first: Callable[[], Ratios], second: Callable[[], Ratios]) -> Ratios:
        arrays, denominator, bound = self._aligned([first(), second()], max)
        return Ratios(np.where(truth, *arrays), denominator, bound)

    def compare(self, value: Ratios, relation: str) -> Any:
        return COMPARISONS[relation](value.numerators, 0)

    def total(self, value: Ratios) -> Ratios:
        bound = value.bound * value.numerators.shape[-1]
        return Ratios(value.wide_enough(bound).sum(axis=-1, keepdims=True), value.denominator, bound)

    def brackets(self, value: Ratios) -> tuple[list[tuple[Fraction, Fraction]], Any]:
        distinct, index = np.unique(value.numerators, return_inverse=True)
        fractions = (Fraction(each, value.denominator) for each in distinct.tolist())
        return [(each, each) for each in fractions], index.reshape(value.numerators.shape)

    def largest(self, value: Ratios) -> tuple[Any, Fraction, Fraction]:
        most = value.numerators.max()
        return value.numerators == most, *[Fraction(int(most), value.denominator)] * 2  # type: ignore[return-value]


def _least_common_multiple(numbers: list[int]) -> int:
    multiple = 1
    for each in set(numbers):
        if (multiple := math.lcm(multiple, each)).bit_length() > _MOST_BITS and multiple > each:
            raise Undecided
    return multiple


class Irrationals(Arrays):
    """Exact and slow: arrays of `Terms`. Each operation is worked once for each distinct choice of operands."""

    def __init__(self) -> None:
        self._terms = Constants()

    def _each(self, operation: Callable[..., Any], *operands: Any) -> Any:
        return np.frompyfunc(cache(operation), len(operands), 1)(*operands)

    def number(self, value: Fraction) -> Any:
        return self.column([value], [0])

    def column(self, values: Sequence[Fraction], index: Any) -> Any:
        return np.array([Poly.of(value) for value in values], object)[index]

    def add(self, *terms: Any) -> Any:
        return reduce(partial(self._each, self._terms.add), sorted(terms, key=np.size))

    def multiply(self, *factors: Any) -> Any:
        return reduce(partial(self._each, self._terms.multiply), factors)

    def maximum(self, *values: Any) -> Any:
        return reduce(partial(self._each, self._terms.maximum), values)

    def repeated(self, factor: Any, times: int) -> Any:
        return self._each(partial(self._terms.repeated, times=times), factor)

    def reciprocal(self, value: Any) -> Any:
        return self._each(self._terms.reciprocal, value)

    def root(self, value: Any, order: int) -> Any:
        return self._each(partial(self._terms.root, order=order), value)

    def exp(self, value: Any) -> Any:
        return self._each(self._terms.exp, value)

    def log(self, value: Any) -> Any:
        return self._each(self._terms.log, value)

    def choose(self, truth: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
        return np.where(truth, first(), second())

    def compare(self, value: Any, relation: str) -> Any:
        def settled(entry: Poly) -> bool:
            if not isinstance(truth := self._terms.compare(entry, relation), bool):
                raise Undecided
            return truth

        return self._each(settled, value).astype(bool)

    def total(self, value: Any) -> Any:
        rows = [self._terms.add(*row) for row in value.reshape(-1, value.shape[-1])]
        return np.array(rows, object).reshape(*value.shape[:-1], 1)

    def brackets(self, value: Any) -> tuple[list[tuple[Fraction, Fraction]], Any]:
        places: dict[Poly, int] = {}
        index = np.array([places.setdefault(entry, len(places)) for entry in value.flat])
        return [bracket(entry) for entry in places], index.reshape(value.shape)

    def entries(self, value: Any) -> Any:
        return self._each(lambda entry: entry if entry.constant is None else entry.constant, value)
