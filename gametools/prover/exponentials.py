"""True facts about y = exp(u), as polynomial constraints. A logarithm is the same pair, read backwards.

The solver starts with a few. Whenever it finds a model, it is given the simplest facts that the
model breaks. Each fact holds for all real u, so the choice among them cannot make a proof wrong.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import z3

from gametools.formulas.intervals import enclose
from gametools.formulas.syntax import Number, Operation
from gametools.prover.encoding import Exponential

_FACTS_AT_ONCE = 6
_MOST_FOR_TRIPLES = 6
_HIGHEST_SERIES = 6
_LARGEST_MULTIPLE = 24
_FARTHEST_TANGENT = 800


def _same_sign(first: Any, second: Any) -> Any:
    return z3.And((first > 0) == (second > 0), (first < 0) == (second < 0))


def _above(difference: Any, gap: Any) -> Any:
    """The difference is positive, or 0 where the gap is."""
    return z3.And(difference >= 0, (difference == 0) == (gap == 0))


def first_facts(pairs: Sequence[Exponential]) -> list[Any]:
    """Those that are linear."""
    facts = [z3.And(y > 0, _same_sign(u, y - 1), _above(y - 1 - u, u)) for u, y, _ in pairs]
    facts += [_same_sign(u - v, y - z) for (u, y, _), (v, z, _) in itertools.combinations(pairs, 2)]
    return facts


def further_facts(pairs: Sequence[Exponential]) -> list[list[Any]]:
    """Groups of facts, from the simplest to the hardest."""
    tangents = [_above(1 - y * (1 - u), u) for u, y, _ in pairs]
    chords = [_above(y - z * (1 + u - v), u - v) for (u, y, _), (v, z, _) in itertools.permutations(pairs, 2)]
    ratios = [_same_sign(gap, u) for u, y, _ in pairs for gap in (u * (y + 1) - 2 * (y - 1), y * y - 1 - 2 * u * y)]
    products = []
    for (u, y, _), (v, z, _) in itertools.combinations_with_replacement(pairs, 2):
        products.append(_same_sign(u + v, y * z - 1))
        if len(pairs) <= _MOST_FOR_TRIPLES:
            products += [_same_sign(u + v - w, y * z - x) for w, x, _ in pairs]
    series = [[fact for pair in pairs for fact in _series(pair, order)] for order in range(2, _HIGHEST_SERIES + 1)]
    return [list(_laws(pairs)), tangents, chords, products, ratios, *series]


def _series(pair: Exponential, order: int) -> Iterator[Any]:
    """The signs of the remainders of Taylor's series for exp(u), exp(-u) and log(y)."""
    u, y, _ = pair

    def taylor(x: Any) -> Any:
        return 1 + sum(z3.Product([x] * k) / math.factorial(k) for k in range(1, order + 1))

    logarithm = -sum(z3.Product([1 - y] * k) / k for k in range(1, order + 1))
    for remainder, side in (y - taylor(u), u), (1 - y * taylor(-u), -u), (logarithm - u, -u):
        yield _above(remainder, u) if order % 2 else _same_sign(remainder, side)


def _laws(pairs: Sequence[Exponential]) -> Iterator[Any]:
    """Σ n u has the sign of Π y^n − 1, for any integers n. SymPy only suggests the n that make the sum 0."""
    known = [pair for pair in pairs if pair.source is not None]
    if len(known) < 2:
        return
    import sympy

    from gametools.formulas.expressions import to_expression

    def split(argument: Any) -> Any:
        factors = sympy.factor(argument).as_powers_dict().items()
        primes = [sympy.factorrat(abs(f), limit=1000) if f.is_Rational else {f: 1} for f, _ in factors]
        return sum(n * k * sympy.log(p) for (_, n), each in zip(factors, primes, strict=True) for p, k in each.items())

    sums = [to_expression(pair.source).replace(sympy.log, split) for pair in known if pair.source]
    columns = [sympy.expand(each, force=True).as_coefficients_dict() for each in sums]
    rows = [[column.get(key, 0) for column in columns] for key in dict.fromkeys(itertools.chain(*columns))]
    if not all(sympy.S(entry).is_Rational for row in rows for entry in row):
        return
    for vector in sympy.Matrix(rows).nullspace():
        scale = math.lcm(*(entry.q for entry in vector))
        terms = [(int(entry * scale), pair) for entry, pair in zip(vector, known, strict=True)]
        if max(abs(n) for n, _ in terms) <= _LARGEST_MULTIPLE:
            top, bottom = (math.prod(y for n, (_, y, _) in terms for _ in range(side * n)) for side in (1, -1))
            yield _same_sign(sum(n * pair.exponent for n, pair in terms), top - bottom)


def broken_facts(model: Any, pairs: Sequence[Exponential], groups: list[list[Any]]) -> list[Any]:
    """A few facts that the model breaks. With none, it is as good as these facts can tell."""

    def broken(facts: Any) -> Iterator[Any]:
        return (fact for fact in facts if z3.is_false(model.eval(fact, model_completion=True)))

    for group in groups:
        if found := list(itertools.islice(broken(group), _FACTS_AT_ONCE)):
            return found
    return [fact for pair in pairs for fact in itertools.islice(broken(_local_facts(model, pair)), 1)]


def approximate(model: Any, variable: Any) -> Fraction:
    value = model.eval(variable, model_completion=True)
    return Fraction((value.approx(40) if z3.is_algebraic_value(value) else value).as_fraction())


def _local_facts(model: Any, pair: Exponential) -> Iterator[Any]:
    """Bounds around points ever nearer the model's: exp(c) (1 + d) <= exp(c + d) <= exp(c)/(1 − d)."""
    u, y, _ = pair
    centres = [approximate(model, u)]
    with suppress(ValueError):
        top, bottom = approximate(model, y).as_integer_ratio()
        centres.append(Fraction(math.log(top) - math.log(bottom)))
    for digits in 0, 1, 2, 3, 5, 8, 13, 21, 34:
        near = [round(centre, digits) for centre in centres if abs(centre) <= _FARTHEST_TANGENT]
        facts = []
        for centre in near:
            ends = enclose(Operation("exp", (Number(centre),)), 2 * digits + 4)
            low, high, at = (z3.RealVal(str(Fraction(value)), u.ctx) for value in (*ends, centre))
            facts += [y >= low * (1 + u - at), y * (1 - u + at) <= high]
        if facts:
            yield z3.And(facts)
