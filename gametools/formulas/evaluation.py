"""The value of a formula at a point, in any `NumberSystem`, and the exact truth of a statement about numbers.

This shares nothing with the solver's encoding, so it checks each counterexample independently.
"""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from types import MappingProxyType
from typing import Any

from gametools.formulas.arithmetic import COMPARISONS, Exact, NumberSystem
from gametools.formulas.intervals import Enclosure, Undecided, Undefined, ends
from gametools.formulas.operators import OPERATORS, expansion, primitives, rational, requirements
from gametools.formulas.tree import RELATIONS, Node

MAX_DIGITS = 20_000
QUICK_DIGITS = 500
_FIRST_DIGITS = 30

IndexValues = Mapping[str, int]
NO_INDICES: IndexValues = MappingProxyType({})


class Evaluator:
    """Evaluates formulas in an ``arithmetic``, with the value of each name's stem in ``point``.

    A subclass that knows more says so in `meaning` and `members`.
    """

    def __init__(self, arithmetic: NumberSystem, point: Mapping[str, Any] = NO_INDICES) -> None:
        self.arithmetic, self.point = arithmetic, point

    def value(self, node: Node, at: IndexValues = NO_INDICES) -> Any:
        """Where the indices have the values ``at``. Raises `Undefined` or `Undecided` if there is none."""
        operator = OPERATORS[node.op]
        if operator.value is None:
            return self.meaning(node, at)
        if operator.binds:
            operands = [self.value(node.body, {**at, node.index: member}) for member in self.members(node, at)]
        elif operator.is_lazy:
            operands = [partial(self.value, operand, at) for operand in node.args]
        else:
            operands = [self.value(operand, at) for operand in node.args]
        return operator.value(self.arithmetic, *operands)

    def meaning(self, node: Node, at: IndexValues) -> Any:
        """The value of a node for which the table has none."""
        if node.op not in ("number", "name"):
            raise Undecided
        return self.arithmetic.number(node.number) if node.op == "number" else self.point[node.symbol.stem]

    def members(self, node: Node, at: IndexValues) -> Iterable[int]:
        """The values of the index that ``node`` runs over."""
        raise Undecided

    def holds(self, statement: Node) -> bool:
        """A relation holds where it is defined and true; an ``or`` needs one such part."""
        if statement.op not in RELATIONS:
            return (all if statement.op == "and" else any)(map(self.holds, statement.args))
        try:
            truth = self.value(statement)
        except Undefined:
            return False
        if truth is None:
            raise Undecided
        return bool(truth)


def enclose(term: Node, digits: int) -> Any:
    """A fraction or an `Enclosure`, for a term that has no names and is defined."""
    return Evaluator(Exact(digits, is_defined=True)).value(term)


def is_true(statement: Node, max_digits: int = MAX_DIGITS) -> bool:
    """The truth of a statement that has no names. Raises `Undecided` if this many digits do not settle it."""
    if statement.op not in RELATIONS:
        return (all if statement.op == "and" else any)(is_true(part, max_digits) for part in statement.args)
    with suppress(Undecided):
        return Evaluator(Exact()).holds(statement)
    for relation in (*requirements(statement), statement):
        left, right = relation.args
        if not COMPARISONS[relation.op](0 if left == right else sign(left - right, max_digits), 0):
            return False
    return True


def sign(term: Node, max_digits: int = MAX_DIGITS) -> int:
    """The sign of a term that has no names and is defined. Raises `Undecided` if this many digits do not show it.

    An enclosure cannot show by itself that a value is 0, but a nonzero expression in radicals cannot be arbitrarily
    small: see `_separation`.
    """
    gap = _separation(term)
    limit = max_digits if gap < max_digits else QUICK_DIGITS
    digits = _FIRST_DIGITS
    while True:
        with suppress(Undecided):
            low, high = ends(value := enclose(term, digits))
            if low > 0 or high < 0:
                return 1 if low > 0 else -1
            if not isinstance(value, Enclosure) or all(not end or end.adjusted() + 1 < -gap for end in (low, high)):
                return 0
        if digits >= limit:
            raise Undecided
        digits = min(3 * digits, limit)


def _separation(term: Node) -> float:
    """A number s such that the term is 0 or at least 10^-s in size. It is infinite unless the term is in radicals.

    Such a term is U/L, for algebraic integers whose conjugates are at most u and l in size. U has at most D
    conjugates, D being the product of the roots' orders. Unless U = 0 their product is an integer other than 0, so
    |U/L| >= 1/(u^(D-1) l).
    """
    try:
        top, bottom = _heights(term)
    except Undecided:
        return math.inf
    powers = ((part.args[0], rational(part.args[1])) for part in primitives(term) if part.op == "power")
    degree = math.prod(order for _, order in {(base, exponent.denominator) for base, exponent in powers if exponent})
    return 1.001 * ((degree - 1) * top + bottom) + 1 if degree < 10**9 else math.inf


def _heights(term: Node) -> tuple[float, float]:
    """log10 of u and of l, both taken to be at least 1."""
    if expanded := expansion(term):
        return _heights(expanded)
    if term.op == "number":
        return math.log10(max(abs(term.number.numerator), 1)), math.log10(term.number.denominator)
    if term.op == "power" and (exponent := rational(term.args[1])) is not None:
        top, bottom = _heights(term.args[0])
        times, order = exponent.as_integer_ratio()
        top = (top + (order - 1) * bottom) / order  # the root of U/L is that of U L^(order-1), over L
        return (top * times, bottom * times) if times > 0 else (bottom * -times, top * -times)
    if term.op not in ("add", "multiply", "abs", "min", "max"):
        raise Undecided
    tops, bottoms = zip(*map(_heights, term.args), strict=True)
    if term.op == "multiply":
        return sum(tops), sum(bottoms)
    if term.op == "add":
        largest = max(top - bottom for top, bottom in zip(tops, bottoms, strict=True))
        return largest + sum(bottoms) + math.log10(len(tops)), sum(bottoms)
    return max(tops), max(bottoms)  # abs, min and max are ± one of their operands
