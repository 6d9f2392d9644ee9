"""True facts about exp, for `prove` and for `steps`. A logarithm is the same curve, read backwards.

A *point* of the curve is a pair (u, y) with y = exp(u). The facts are about any points, whose coordinates may be
trees or polynomials. Each holds for all real u, so no choice among them can make a proof wrong.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain, combinations, combinations_with_replacement, permutations
from typing import Any, NamedTuple

from gametools.formulas.arithmetic import Exact
from gametools.formulas.intervals import ends
from gametools.formulas.tree import Node, apply, as_node

_MOST_FOR_TRIPLES = 6
_LARGEST_MULTIPLE = 24

Curve = Sequence[tuple[Any, Any]]


class Above(NamedTuple):
    """``difference`` is never negative, and is 0 exactly where ``gap`` is."""

    difference: Any
    gap: Any

    def statement(self) -> Node:
        return _either_way(self.difference, self.gap, (">", "!="), ("=", "="))


class SameSign(NamedTuple):
    """The two are both positive, both 0 or both negative."""

    first: Any
    second: Any

    def statement(self) -> Node:
        return _either_way(self.first, self.second, (">", ">"), ("=", "="), ("<", "<"))


class Provided(NamedTuple):
    """``difference`` is not negative wherever ``condition`` is not."""

    difference: Any
    condition: Any = 0

    def statement(self) -> Node:
        return apply("or", apply(">=", self.difference, 0), apply("<", self.condition, 0))


CurveFact = Above | SameSign | Provided


def _either_way(first: Any, second: Any, *signs: tuple[str, str]) -> Node:
    return apply("or", *(apply("and", apply(a, first, 0), apply(b, second, 0)) for a, b in signs))


def linear(curve: Curve) -> Iterator[CurveFact]:
    """The curve is positive, rises, and lies above its tangent at 0."""
    for u, y in curve:
        yield from (SameSign(y, 1), SameSign(u, y - 1), Above(y - 1 - u, u))
    yield from (SameSign(u - v, y - z) for (u, y), (v, z) in combinations(curve, 2))


def tangents(curve: Curve) -> Iterator[CurveFact]:
    """It lies above its tangent at each point: at 0, and at every other point."""
    yield from (Above(1 - y * (1 - u), u) for u, y in curve)
    yield from (Above(y - z * (1 + u - v), u - v) for (u, y), (v, z) in permutations(curve, 2))


def products(curve: Curve) -> Iterator[CurveFact]:
    """(u + v, y z) is a point too."""
    for (u, y), (v, z) in combinations_with_replacement(curve, 2):
        yield SameSign(u + v, y * z - 1)
        yield from (SameSign(u + v - w, y * z - x) for w, x in curve if len(curve) <= _MOST_FOR_TRIPLES)


def near_zero(curve: Curve) -> Iterator[CurveFact]:
    """2(y − 1)/(y + 1) ≤ u ≤ (y − 1/y)/2 from u = 0 up; y ≤ 1 + u + u² up to u = 1; and the products' tangents."""
    for u, y in curve:
        yield from (SameSign(u * (y + 1) - 2 * (y - 1), u), SameSign(y * y - 1 - 2 * u * y, u))
        yield Provided(1 + u + u * u - y, 1 - u)
    for (u, y), (v, z) in combinations_with_replacement(curve, 2):
        yield from (Above(y * z - 1 - u - v, u + v), Above(1 - y * z * (1 - u - v), u + v))


def taylor(order: int, curve: Curve) -> Iterator[CurveFact]:
    """The sign of the remainder of Taylor's series for exp(u)."""
    return (_remainder(y - _exp_series(u, order), u, order) for u, y in curve)


def mirrored_taylor(order: int, curve: Curve) -> Iterator[CurveFact]:
    """The same for exp(−u), and for log(y) around 1."""
    for u, y in curve:
        yield _remainder(1 - y * _exp_series(-u, order), -u, order)
        yield _remainder(-u - sum((1 - y) ** k * Fraction(1, k) for k in range(1, order + 1)), -u, order)


def _exp_series(u: Any, order: int) -> Any:
    return 1 + sum(u**k * Fraction(1, math.factorial(k)) for k in range(1, order + 1))


def _remainder(remainder: Any, side: Any, order: int) -> CurveFact:
    return Above(remainder, side) if order % 2 else SameSign(remainder, side)


FACTS: list[Callable[[Curve], Iterator[CurveFact]]] = [
    linear,
    tangents,
    products,
    near_zero,
    *(partial(series, order) for series in (taylor, mirrored_taylor) for order in (2, 3)),
    *(partial(series, order) for order in (4, 5, 6) for series in (taylor, mirrored_taylor)),
]
"""Groups of facts, from the simplest to the hardest."""
SIMPLE_FACTS = FACTS[:6]


def around(centre: Fraction, digits: int, u: Any, y: Any) -> list[CurveFact]:
    """exp(c) (1 + d) ≤ exp(c + d) ≤ exp(c)/(1 − d), with exp(c) enclosed to so many ``digits``."""
    low, high = map(Fraction, ends(Exact(digits).exp(centre)))
    return [Provided(y - (1 + u - centre) * low), Provided(high - y * (1 - u + centre))]


def laws(curve: Curve, sources: Sequence[Node]) -> Iterator[CurveFact]:
    """Σ n u has the sign of Π y^n − 1, for any integers n.

    ``sources`` has a term for each u. From those SymPy only suggests the n that make the sum 0.
    """
    if len(curve) < 2:
        return
    import sympy

    from gametools.formulas.expressions import to_expression

    def split(argument: Any) -> Any:
        factors = sympy.factor(argument).as_powers_dict().items()
        primes = [sympy.factorrat(abs(f), limit=1000) if f.is_Rational else {f: 1} for f, _ in factors]
        return sum(n * k * sympy.log(p) for (_, n), each in zip(factors, primes, strict=True) for p, k in each.items())

    sums = [to_expression(source).replace(sympy.log, split) for source in sources]
    columns = [sympy.expand(each, force=True).as_coefficients_dict() for each in sums]
    rows = [[column.get(key, 0) for column in columns] for key in dict.fromkeys(chain(*columns))]
    if not all(sympy.S(entry).is_Rational for row in rows for entry in row):
        return
    for vector in sympy.Matrix(rows).nullspace():
        scale = math.lcm(*(entry.q for entry in vector))
        terms = [(int(entry * scale), u, y) for entry, (u, y) in zip(vector, curve, strict=True)]
        if max(abs(n) for n, _, _ in terms) <= _LARGEST_MULTIPLE:
            top, bottom = (math.prod(y ** (side * n) for n, _, y in terms if side * n > 0) for side in (1, -1))
            yield SameSign(sum(n * u for n, u, _ in terms), as_node(top) - bottom)
