"""Numbers with unknowns in them, as polynomials in atoms, and the trees that the solver takes.

In this form what a lie does not change cancels from its gain. A branch is an atom that is 1 where its `Condition`
holds and 0 elsewhere. The solver gets that as an `if`, so a game that is linear on each branch stays linear.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from gametools.formulas.arithmetic import COMPARISONS, Exact, NumberSystem
from gametools.formulas.evaluation import NO_INDICES, QUICK_DIGITS, Evaluator, IndexValues, enclose, sign
from gametools.formulas.intervals import Undecided, ends
from gametools.formulas.tree import OPPOSITES, Node, apply, named, number
from gametools.prover.algebraic.polynomials import ONE, ZERO, Atom, Monomial, Poly, added, atom, term

_MOST_PRODUCTS = 2_000  # past it a factor is kept whole, as one atom
_MOST_COUNTED = 200
_DIGITS, _ROUNDED = 40, 15
_SMALL_PRIMES = [n for n in range(2, 200) if all(n % k for k in range(2, n))]
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}


class Condition(NamedTuple):
    """``op`` is "and" or "or" on conditions, or the relation in which its one part stands to 0."""

    op: str
    parts: tuple[Any, ...]


def unknown(name: str, is_integrated: bool = False) -> Poly:
    return Poly.of(atom("random" if is_integrated else "fixed", name))


def has_unknowns(part: Any) -> bool:
    if isinstance(part, Atom):
        return part.kind in ("fixed", "random") or has_unknowns(part.parts)
    inner = part.atoms if isinstance(part, Poly) else part if isinstance(part, tuple) else ()
    return any(map(has_unknowns, inner))


def bracket(value: Poly) -> tuple[Fraction, Fraction]:
    """Fractions around a value that has no unknowns. They are equal if it is shown to be rational."""
    if value.constant is not None:
        return value.constant, value.constant
    low = high = Fraction(0)
    for monomial, scale in value.terms.items():
        least, most = _enclosed(monomial)[:: 1 if scale > 0 else -1]
        low, high = low + least * scale, high + most * scale
    simple = low.limit_denominator(10**12)
    with suppress(Undecided):
        if low <= simple <= high and sign(Trees().of(value) - simple, QUICK_DIGITS) == 0:
            return simple, simple
    return low, high


@lru_cache(2**12)
def _enclosed(monomial: Monomial) -> tuple[Fraction, Fraction]:
    low, high = ends(enclose(Trees().of(term(monomial)), _DIGITS))
    return Fraction(low), Fraction(high)


def rounded_up(value: Poly) -> Poly:
    """With its irrational constant part replaced by a short decimal just above it."""
    constant = Poly({monomial: each for monomial, each in value.terms.items() if not has_unknowns(monomial)})
    if constant.constant is not None:
        return value
    return value - constant + Fraction(math.ceil(bracket(constant)[1] * 10**_ROUNDED), 10**_ROUNDED)


class Terms(NumberSystem):
    """A number is a `Poly`, and a truth a `Condition` or a bool. An undefined term has some value."""

    def number(self, value: Fraction) -> Poly:
        return Poly.of(value)

    def add(self, *terms: Poly) -> Poly:
        return added(terms)

    def multiply(self, *factors: Poly) -> Poly:
        return reduce(self._product, factors)

    def _product(self, first: Poly, second: Poly) -> Poly:
        small, large = sorted((first, second), key=lambda factor: len(factor.terms))
        if len(small.terms) > 1 and len(small.terms) * len(large.terms) > _MOST_PRODUCTS:
            return _made("whole", first) * _made("whole", second)
        return first * second

    def repeated(self, factor: Poly, times: int) -> Poly:
        return self.multiply(*[factor] * times)

    def reciprocal(self, value: Poly) -> Poly:
        if value.constant is not None:
            return Poly.of(value.constant and 1 / value.constant)
        steps = [coefficient for monomial, coefficient in value.terms.items() if monomial]
        is_count = all(each.kind == "delta" for each in value.atoms) and all(step.denominator == 1 for step in steps)
        if is_count and (span := int(sum(map(abs, steps)))) <= _MOST_COUNTED:
            # Case by case, so that sharing a prize among those who tie stays linear.
            least = value.terms.get((), Fraction(0)) + sum(step for step in steps if step < 0)
            counts = (least + more for more in range(span + 1))
            return added(self._indicator(self.compare(value - count, "=")) * (1 / count) for count in counts if count)
        scale = 1 / _leading(value)
        return _made("inverse", value * scale) * scale

    def root(self, value: Poly, order: int) -> Poly:
        if value.constant is not None:
            exact = Exact().root(max(value.constant, Fraction(0)), order)
            if isinstance(exact, Fraction):
                return Poly.of(exact)
        return _made("root", value) if order == 2 else _made("higher root", value, str(order))

    def exp(self, value: Poly) -> Poly:
        return _made("exp", value) if value else ONE

    def log(self, value: Poly) -> Poly:
        return ZERO if value.constant is not None and (value.constant <= 0 or value == ONE) else _made("log", value)

    def maximum(self, *values: Poly) -> Poly:
        if not has_unknowns(values):
            return reduce(self._larger, values)
        return _made("max", *distinct) if (distinct := _in_order(set(values)))[1:] else distinct[0]

    def _larger(self, first: Poly, second: Poly) -> Poly:
        return self.choose(self.compare(first - second, ">="), lambda: first, lambda: second)

    def median(self, *values: Poly) -> Poly:
        return _made("median", *_in_order(values)) if has_unknowns(values) and values[2:] else super().median(*values)

    def compare(self, value: Poly, relation: str) -> Condition | bool:
        if value.constant is not None:
            return COMPARISONS[relation](value.constant, 0)
        if not has_unknowns(value):
            with suppress(Undecided):
                return COMPARISONS[relation](sign(Trees().of(value), QUICK_DIGITS), 0)
        scale = _leading(value)
        return Condition(relation if scale > 0 else _MIRRORED[relation], (value * (1 / scale),))

    def every(self, truths: list[Any]) -> Condition | bool:
        if any(truth is False for truth in truths):
            return False
        open_ones = (truth for truth in truths if truth is not True)
        parts = tuple(dict.fromkeys(x for truth in open_ones for x in (truth.parts if truth.op == "and" else [truth])))
        return Condition("and", parts) if parts[1:] else parts[0] if parts else True

    def opposite(self, truth: Any) -> Condition | bool:
        if isinstance(truth, bool):
            return not truth
        if truth.op in OPPOSITES:
            return Condition(OPPOSITES[truth.op], truth.parts)
        return Condition("or" if truth.op == "and" else "and", tuple(map(self.opposite, truth.parts)))

    def choose(self, truth: Any, first: Callable[[], Poly], second: Callable[[], Poly]) -> Poly:
        if isinstance(truth, bool):
            return first() if truth else second()
        otherwise = second()
        return otherwise + self._indicator(truth) * (first() - otherwise)

    def _indicator(self, truth: Condition | bool) -> Poly:
        return Poly.of(int(truth)) if isinstance(truth, bool) else _made("delta", truth)


class Constants(Terms):
    """For values with no unknowns. A logarithm is split by small primes, so that log(6) − log(2) − log(3) cancels.

    The solver is better served by whole logarithms, as it compares log(x) with the tangent at log(6).
    """

    def log(self, value: Poly) -> Poly:
        if (rest := value.constant) is None or rest <= 0:
            return super().log(value)
        terms = []
        for prime in _SMALL_PRIMES:
            while rest.numerator % prime == 0 or rest.denominator % prime == 0:
                power = -1 if rest.numerator % prime else 1
                terms.append(_made("log", Poly.of(prime)) * power)
                rest /= Fraction(prime) ** power
        return added([*terms, super().log(Poly.of(rest))])


def _made(kind: str, *parts: Any) -> Poly:
    return Poly.of(atom(kind, *parts))


def _leading(value: Poly) -> Fraction:
    return value.terms[max(value.terms)]


def _in_order(values: Any) -> list[Poly]:
    return sorted(values, key=lambda value: sorted(value.terms.items()))


class Trees:
    """Writes polynomials and conditions as trees that are defined everywhere.

    A divisor, a radicand or a logarithm's operand gets a harmless value where it would leave the term undefined. That
    is left out if ``can_hold`` says that it never would.
    """

    def __init__(self, can_hold: Callable[[Node], bool] | None = None) -> None:
        self._can_hold = can_hold
        self._trees: dict[Any, Node] = {}

    def of(self, part: Poly | Condition | Atom | bool) -> Node:
        if isinstance(part, bool):
            return apply("=", 0, int(not part))
        if part not in self._trees:
            write = self._sum if isinstance(part, Poly) else self._atom if isinstance(part, Atom) else self._statement
            self._trees[part] = write(part)  # type: ignore[arg-type]
        return self._trees[part]

    def _statement(self, condition: Condition) -> Node:
        return apply(condition.op, *map(self.of, condition.parts), *[0] * (condition.op in OPPOSITES))

    def _sum(self, value: Poly) -> Node:
        branches: dict[Monomial, list[Node]] = {}
        for monomial, coefficient in value.terms.items():
            factors = [self.of(x) ** power if power > 1 else self.of(x) for x, power in monomial if x.kind != "delta"]
            deltas = tuple(factor for factor in monomial if factor[0].kind == "delta")
            branches.setdefault(deltas, []).append(apply("multiply", coefficient, *factors))
        terms = branches.pop((), [number(0)])
        for deltas, own in branches.items():
            terms.append(apply("if", apply("and", *(self.of(x.parts[0]) for x, _ in deltas)), apply("add", *own), 0))
        return apply("add", *terms)

    def _atom(self, own: Atom) -> Node:
        match own.kind:
            case "fixed" | "random":
                return named(own.parts[0])
            case "whole":
                return self.of(own.parts[0])
            case "inverse":
                return 1 / self._harmless(own.parts[0], "=")
            case "root" | "higher root":
                return self._harmless(own.parts[0], "<") ** Fraction(1, int(own.parts[1]) if own.parts[1:] else 2)
            case "log":
                return apply("log", self._harmless(own.parts[0], "<="))
        return apply(own.kind, *map(self.of, own.parts))

    def _harmless(self, operand: Poly, fault: str) -> Node:
        is_faulty = apply(fault, tree := self.of(operand), 0)
        if operand.constant is not None or (self._can_hold and not self._can_hold(is_faulty)):
            return tree
        return apply("if", is_faulty, 1, tree)


class Remembering(Evaluator):
    """For a tree from `Trees`, which shares its parts."""

    def __init__(self, arithmetic: NumberSystem, point: Mapping[str, Any]) -> None:
        super().__init__(arithmetic, point)
        self._known: dict[int, Any] = {}

    def value(self, node: Node, at: IndexValues = NO_INDICES) -> Any:
        if id(node) not in self._known:
            self._known[id(node)] = super().value(node, at)
        return self._known[id(node)]
