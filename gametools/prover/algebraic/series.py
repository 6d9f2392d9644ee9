"""Relations between sums.

Claim: each always holds. Two sums whose terms agree after a shift of the index differ by terms at their ends, which
gives telescoping. (1 − q) Σ_{t=a}^b q^t = q^a − q^{b+1}. Σ t^k has its closed form up to k = 4, and a sum of a few
terms is written out. A *total* is the atom for a sum.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import permutations
from math import comb

from gametools.prover.algebraic.facts import Fact, is_sum_of_nonnegatives
from gametools.prover.algebraic.normal_form import Normaliser
from gametools.prover.algebraic.polynomials import ONE, ZERO, Atom, Poly, added, term
from gametools.prover.algebraic.sums import length, opened, substitute, total

_SHIFTS = (0, 1, -1, 2, -2)
_MAX_ENDS = 3
_Series = tuple[Atom, Atom, Poly]
"""A total, one of its indices, and its term at that index."""


def series_facts(atoms: Iterable[Atom], normal: Normaliser) -> list[Fact]:
    """The equations among the totals in ``atoms``."""
    series: list[_Series] = []
    for each in sorted({each for each in atoms if each.kind == "total"}):
        indices, body = opened(((each, 1),), lambda _: True)
        series += [(each, t, total({*indices} - {t}, body)) for t in indices if t.kind == "index"]
    facts = [fact for each in series for fact in _closed_form(*each, normal)]
    alike: dict[tuple[str, ...], list[_Series]] = {}
    for whole, t, body in series:
        alike.setdefault(_outline(body, normal.scope.integers), []).append((whole, t, body))
    pairs = (pair for group in alike.values() for pair in permutations(group, 2) if pair[0][0] is not pair[1][0])
    return facts + [
        fact for pair in pairs for relate in (_shifted, _reversed, _partial) for fact in relate(*pair, normal)
    ]


def _inside(poly: Poly) -> Iterator[Poly]:
    """``poly``, and every polynomial that is a part of one of its atoms."""
    yield poly
    waiting: list[object] = list(poly.atoms)
    while waiting:
        part = waiting.pop()
        if isinstance(part, Poly):
            yield from _inside(part)
        elif isinstance(part, Atom | tuple):
            waiting += part.parts if isinstance(part, Atom) else part


def _outline(body: Poly, counts: set[Atom]) -> tuple[str, ...]:
    """What no shift of an index changes: the names and operations in ``body``."""
    atoms = (each for poly in _inside(body) for each in poly.atoms if each.kind not in ("index", "inverse"))
    atoms = (each for each in atoms if each not in counts)
    return tuple(sorted(each.parts[0].parts[0] if each.kind == "entry" else each.kind for each in atoms))


def _is_partial(body: Poly) -> bool:
    factors = (factor for poly in _inside(body) for monomial in poly.terms for factor in monomial)
    return any(exponent < 0 or each.kind in ("inverse", "root", "log", "power") for each, exponent in factors)


def _shifted(first: _Series, second: _Series, normal: Normaliser) -> Iterator[Fact]:
    """If one sum's term at t is the other's at t + shift, the sums differ by terms at their ends."""
    (whole, t, body), (other, s, target) = first, second
    for shift in _SHIFTS:
        below, above = (t.span[1] + shift - s.span[1]).constant, (t.span[2] + shift - s.span[2]).constant
        if below is None or above is None or max(abs(below), abs(above)) > _MAX_ENDS:
            return
        if (s in body.free and s is not t) or substitute(target, {s: Poly.of(t) + shift}) != body:
            continue
        # A term that may be undefined is only taken from inside the sum that has it.
        spare = [length(t.span) - int(max(-below, above, 0)), length(s.span) - int(max(below, -above, 0))]
        if _is_partial(body) and not all(normal.holds(Fact(each)) for each in spare):
            continue
        ends = _run(target, s, s.span[2] + 1, int(above)) - _run(target, s, s.span[1], int(below))
        yield Fact(Poly.of(whole) - Poly.of(other) - ends, "=")


def _reversed(first: _Series, second: _Series, _: Normaliser) -> Iterator[Fact]:
    """The same terms, from the last to the first."""
    (whole, t, body), (other, s, target) = first, second
    is_alike = length(t.span) == length(s.span) and (s is t or s not in body.free) and not _is_partial(body)
    if is_alike and substitute(target, {s: s.span[2] + t.span[1] - Poly.of(t)}) == body:
        yield Fact(Poly.of(whole) - Poly.of(other), "=")


def _partial(first: _Series, second: _Series, normal: Normaliser) -> Iterator[Fact]:
    """Some of the terms, none of which is negative, add up to no more than all."""
    (part, t, body), (whole, s, target) = first, second
    is_alike = s not in body.free and is_sum_of_nonnegatives(body) and substitute(target, {s: t}) == body
    if is_alike and normal.holds(Fact(t.span[1] - s.span[1])) and normal.holds(Fact(s.span[2] - t.span[2])):
        yield Fact(Poly.of(whole) - Poly.of(part))


def _run(body: Poly, t: Atom, start: Poly, count: int) -> Poly:
    """The ``count`` terms from ``start`` up; for a negative count, minus that many below it."""
    terms = added(substitute(body, {t: start + k}) for k in range(min(count, 0), max(count, 0)))
    return terms if count > 0 else -terms


def _closed_form(whole: Atom, t: Atom, body: Poly, normal: Normaliser) -> Iterator[Fact]:
    _, first, last = t.span
    count, lone = length(t.span).constant, body.lone
    if count is not None and 0 < count <= 12:
        yield Fact(Poly.of(whole) - _run(body, t, first, int(count)), "=")
    for degree in (degree for degree in range(1, 5) if body == term([(t, degree)])):
        yield Fact(Poly.of(whole) - _power_sum(degree, last) + _power_sum(degree, first - 1), "=")
    if lone is not None and lone.kind == "power" and t not in lone.parts[0].free:
        base, exponent = lone.parts
        slope = (substitute(exponent, {t: Poly.of(t) + 1}) - exponent).constant
        if slope is not None and slope.denominator == 1 and 0 < abs(slope) <= 4:
            low, high = (substitute(exponent, {t: end}) for end in ((first, last) if slope > 0 else (last, first)))
            ratio, start = base ** abs(int(slope)), _raised(base, low, normal)
            yield Fact((ONE - ratio) * Poly.of(whole) - start + ratio * _raised(base, high, normal), "=")
            yield Fact(ratio * _raised(base, high, normal) - _raised(base, high + abs(int(slope)), normal), "=")


def _raised(base: Poly, exponent: Poly, normal: Normaliser) -> Poly:
    number = exponent.constant
    is_small = number is not None and number.denominator == 1 and 0 <= number <= 12
    return base ** int(number or 0) if is_small else normal.scalars.make("power", base, exponent)


def _power_sum(degree: int, last: Poly) -> Poly:
    """1^degree + … + last^degree, from the telescoping sum of (t + 1)^(degree + 1) − t^(degree + 1)."""
    lower = added(_power_sum(k, last) * comb(degree + 1, k) for k in range(degree)) if degree else ZERO
    return ((last + 1) ** (degree + 1) - 1 - lower) * Fraction(1, degree + 1)
