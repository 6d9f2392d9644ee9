"""Arrays of numbers, in which a game is played at many points at once. Truths are arrays of bools.

Each kind can make a `column` from some values and an array of indices into them, and `total` up its last axis.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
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

    @property
    def for_weights(self) -> "Arrays":
        return self

    def total(self, weights: Any, value: Any) -> Any:
        """The weighted sum over the last axis, which is kept."""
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

    def total(self, weights: Any, value: Any) -> Any:
        return np.sum(weights * value, axis=-1, keepdims=True)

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

    def total(self, weights: Ratios, value: Ratios) -> Ratios:
        value = self.multiply(weights, value)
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


class Coded(NamedTuple):
    """An array as its distinct ``values``, each a constant of `Terms`, and each entry's place among them."""

    values: list[Poly]
    places: Any


class Irrationals(Arrays):
    """Exact for any numbers, and quick if they repeat: an operation is worked once for each choice of operands.

    It raises `Undecided` once it has met more such choices than its ``budget``.
    """

    def __init__(self, budget: float = math.inf) -> None:
        self._terms, self._budget = Constants(), budget
        self._known: dict[tuple[Any, ...], dict[tuple[Poly, ...], Any]] = {}

    @property
    def for_weights(self) -> Arrays:
        return Rationals()

    def _each(self, operation: Callable[..., Any], operands: Sequence[Coded], *options: Any) -> Coded:
        """For one operand or two."""
        first, last = operands[0], operands[-1]
        codes, places = _distinct(first.places * len(last.values) + last.places if operands[1:] else first.places)
        pairs = (divmod(code, len(last.values)) for code in codes)
        choices = [(first.values[x], last.values[y]) if operands[1:] else (last.values[y],) for x, y in pairs]
        known = self._known.setdefault((operation, *options), {})
        self._budget -= len(new := [choice for choice in choices if choice not in known])
        if self._budget < 0:
            raise Undecided
        known |= {choice: operation(*choice, *options) for choice in new}
        return _merged([known[choice] for choice in choices], places)

    def _folded(self, operation: Callable[..., Any], operands: Sequence[Coded]) -> Coded:
        return reduce(lambda *pair: self._each(operation, pair), sorted(operands, key=lambda each: each.places.size))

    def number(self, value: Fraction) -> Coded:
        return self.column([value], [0])

    def column(self, values: Sequence[Fraction], index: Any) -> Coded:
        used, places = _distinct(np.asarray(index))
        return _merged([Poly.of(values[each]) for each in used], places)

    def add(self, *terms: Coded) -> Coded:
        return self._folded(self._terms.add, terms)

    def multiply(self, *factors: Coded) -> Coded:
        return self._folded(self._terms.multiply, factors)

    def maximum(self, *values: Coded) -> Coded:
        return self._folded(self._terms.maximum, values)

    def repeated(self, factor: Coded, times: int) -> Coded:
        return self._each(self._terms.repeated, [factor], times)

    def reciprocal(self, value: Coded) -> Coded:
        return self._each(self._terms.reciprocal, [value])

    def root(self, value: Coded, order: int) -> Coded:
        return self._each(self._terms.root, [value], order)

    def exp(self, value: Coded) -> Coded:
        return self._each(self._terms.exp, [value])

    def log(self, value: Coded) -> Coded:
        return self._each(self._terms.log, [value])

    def choose(self, truth: Any, first: Callable[[], Coded], second: Callable[[], Coded]) -> Coded:
        one, other = first(), second()
        used, places = _distinct(np.where(truth, one.places, other.places + len(one.values)))
        both = one.values + other.values
        return _merged([both[each] for each in used], places)

    def compare(self, value: Coded, relation: str) -> Any:
        truths = self._each(self._terms.compare, [value], relation)
        if not all(isinstance(truth, bool) for truth in truths.values):
            raise Undecided
        return np.array(truths.values)[truths.places]

    def total(self, weights: Ratios, value: Coded) -> Coded:
        """The weights of equal entries are added first."""
        shares, places = np.broadcast_arrays(weights.wide_enough(weights.bound * weights.numerators.size), value.places)
        rows = np.arange(places[..., :1].size).reshape(places[..., :1].shape)
        codes, groups = _distinct(rows * len(value.values) + places)
        np.add.at(sums := np.zeros(len(codes), shares.dtype), groups.ravel(), shares.ravel())
        terms: list[list[Poly]] = [[] for _ in range(rows.size)]
        for code, share in zip(codes, sums.tolist(), strict=True):
            row, place = divmod(code, len(value.values))
            terms[row].append(value.values[place] * Fraction(share, weights.denominator))
        return _merged([self._terms.add(*each) for each in terms], rows)

    def brackets(self, value: Coded) -> tuple[list[tuple[Fraction, Fraction]], Any]:
        found: Any = self._each(bracket, [value])
        return found.values, found.places

    def entries(self, value: Coded) -> Any:
        return np.array([x if x.constant is None else x.constant for x in value.values], object)[value.places]


def _distinct(codes: Any) -> tuple[list[int], Any]:
    """The whole numbers from 0 up that occur, and where among them each entry is."""
    if codes.max() > 4 * codes.size:
        distinct, places = np.unique(codes, return_inverse=True)
        return distinct.tolist(), places.reshape(codes.shape)
    occurs = np.bincount(codes.ravel()) > 0  # this needs no sorting
    return np.flatnonzero(occurs).tolist(), (np.cumsum(occurs) - 1)[codes]


def _merged(values: list[Any], places: Any) -> Coded:
    distinct: dict[Any, int] = {}
    moved = [distinct.setdefault(value, len(distinct)) for value in values]
    return Coded(list(distinct), places if len(distinct) == len(values) else np.array(moved)[places])
