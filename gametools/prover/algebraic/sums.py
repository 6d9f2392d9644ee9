"""Sums over an index in one normal form, and the substitution of indices.

Sums are pulled outwards and split into factors that share no index. A total names its indices after its height, so
an inner total never captures an outer one's.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import count, permutations, product
from math import factorial, prod
from typing import Any

from gametools.prover.algebraic.polynomials import (
    ONE,
    ZERO,
    Atom,
    Monomial,
    Poly,
    Unsupported,
    atom,
    forget_atoms,
    multiplied,
    term,
    unlinked,
)

Span = tuple[Any, ...]
_MAX_RENAMINGS = 150


def index(label: str, span: Span) -> Atom:
    return atom(span[0], label, *span[1:])


def unused(prefix: str, span: Span, taken: Iterable[Atom]) -> Atom:
    """The first index over ``span`` whose label starts with ``prefix`` and that is not ``taken``."""
    avoided = set(taken)
    return next(each for number in count() if (each := index(f"{prefix}{number}", span)) not in avoided)


def length(span: Span) -> Poly:
    return span[2] - span[1] + 1


def is_bound(each: Atom) -> bool:
    return each.parts[0][0] == "b"


def delta(first: Poly, second: Poly) -> Poly:
    gap = (first - second).constant
    if gap is not None:
        return ZERO if gap else ONE
    return Poly.of(atom("delta", *sorted((first, second), key=lambda poly: sorted(poly.terms.items()))))


def substitute(poly: Poly, values: Mapping[Atom, Poly | Atom]) -> Poly:
    """``poly`` with ``values`` for its free indices, all at once. The caller keeps them within their ranges."""
    pairs = tuple(sorted((old, Poly.of(new)) for old, new in values.items() if old in poly.free))
    if not pairs:
        return poly
    olds = {old for old, _ in pairs}
    return poly.linear(lambda each: not each.free.isdisjoint(olds), lambda moved: _in_monomial(moved, pairs))


@cache
def _in_monomial(monomial: Monomial, pairs: tuple[tuple[Atom, Poly], ...]) -> Poly:
    factors = []
    for each, exponent in monomial:
        new = _in_atom(each, tuple(pair for pair in pairs if pair[0] in each.free))
        if exponent > 0:
            factors.append(new**exponent)
        elif new.lone is not None and new.lone.kind not in ("root", "abs", "inverse"):
            factors.append(term([(new.lone, exponent)]))
        elif new:
            factors.append(Poly.of(1 / new.constant if new.constant else atom("inverse", new)) ** -exponent)
        else:
            raise Unsupported("a denominator vanishes at one value of an index")
    return multiplied(factors)


@cache
def _in_atom(old: Atom, pairs: tuple[tuple[Atom, Poly], ...]) -> Poly:
    values = dict(pairs)
    if not pairs or old in values:
        return values.get(old, Poly.of(old))

    def inside(part: Any) -> Any:
        if isinstance(part, Atom):
            return substitute(Poly.of(part), values).lone
        if isinstance(part, Poly):
            return substitute(part, values)
        return tuple(map(inside, part)) if isinstance(part, tuple) else part

    if old.kind in ("total", "peak") and any(new.free & {*old.parts[0]} for new in values.values()):
        raise Unsupported("its sums are nested in a way that is not handled")
    if old.kind == "peak":
        return peak(old.parts[0][0], inside(old.parts[1]))
    if old.kind == "total":
        return total(old.parts[0], inside(old.parts[1]))
    parts = inside(old.parts)
    if old.kind == "delta":
        return delta(*parts)
    if old.kind == "entry" and parts[2:] == ("symmetric",):
        parts = (parts[0], tuple(sorted(parts[1])), "symmetric")
    if old.kind == "inverse" and parts[0].lone is not None and parts[0].lone.kind in ("index", "entry"):
        return term([(parts[0].lone, -1)])
    if old.kind == "inverse" and parts[0].constant:
        return Poly.of(1 / parts[0].constant)
    return Poly.of(atom(old.kind, *parts))


def opened(monomial: Monomial, wanted: Callable[[Atom], bool], taken: Iterable[Atom] = ()) -> tuple[list[Atom], Poly]:
    """New indices, and a polynomial whose sum over them is ``monomial``: its ``wanted`` totals are written out."""
    used, factors = {*term(monomial).free, *taken}, []
    indices: list[Atom] = []
    for each, exponent in monomial:
        if each.kind != "total" or exponent < 0 or not wanted(each):
            factors.append(term([(each, exponent)]))
            continue
        for _ in range(exponent):
            names = {}
            for old in each.parts[0]:
                names[old] = unused("n", old.span, used)
                used.add(names[old])
            indices += names.values()
            factors.append(substitute(each.parts[1], names))
    return indices, multiplied(factors)


def total(indices: Iterable[Atom], poly: Poly) -> Poly:
    """The sum of ``poly`` over all the ``indices``, whose ranges are not empty."""
    key = tuple(sorted(indices))
    return poly.linear(lambda each: not each.free.isdisjoint(key), lambda inside: _total(key, inside)) if key else poly


@cache
def _total(indices: tuple[Atom, ...], inside: Monomial) -> Poly:
    """Each factor of ``inside`` has one of the ``indices``."""
    bound = frozenset(indices)
    inner, body = opened(inside, lambda _: True, bound)
    if inner:
        return total([*indices, *inner], body)
    for each, _ in inside:
        for one, other in (each.parts, each.parts[::-1]) if each.kind == "delta" else ():
            if one.lone in bound and one.lone not in other.free and _surely_within(other, one.lone.span):
                return total(bound - {one.lone}, substitute(body, {one.lone: other}))
    groups = map(term, unlinked(inside, lambda each: each.free & bound))
    lengths = (length(each.span) for each in bound - body.free)
    return multiplied([*lengths, *(_closed(group.free & bound, group) for group in groups)])


def _surely_within(value: Poly, span: Span) -> bool:
    lone = value.lone
    return value in span[1:] or (lone is not None and lone.kind == span[0] and lone.span == span)


def _closed(indices: frozenset[Atom], body: Poly) -> Poly:
    """One total, with its indices named in the way that sorts first."""
    height = 1 + max(each.height for each in body.atoms)
    kinds: dict[Span, list[Atom]] = {}
    for each in sorted(indices):
        kinds.setdefault(each.span, []).append(each)
    if prod(factorial(len(olds)) for olds in kinds.values()) > _MAX_RENAMINGS:
        raise Unsupported("it multiplies too many sums together")
    names = [index(f"b{height}.{number}", span) for span, olds in kinds.items() for number in range(len(olds))]
    if (body.free - indices) & {*names}:
        raise Unsupported("its sums are nested in a way that is not handled")
    orders = ([each for olds in order for each in olds] for order in product(*map(permutations, kinds.values())))
    bodies = (substitute(body, dict(zip(order, names, strict=True))) for order in orders)
    return Poly.of(atom("total", tuple(sorted(names)), min(bodies, key=lambda poly: sorted(poly.terms.items()))))


def peak(over: Atom, body: Poly) -> Poly:
    """The largest value of ``body`` over an index, whose range is not empty. Its index is named as a total's is."""
    if over not in body.free:
        return body
    name = index(f"b{1 + max(each.height for each in body.atoms)}.0", over.span)
    if name in body.free - {over}:
        raise Unsupported("its sums are nested in a way that is not handled")
    return Poly.of(atom("peak", (name,), substitute(body, {over: name})))


def coordinates(poly: Poly) -> list[Atom]:
    return sorted(each for each in poly.free if each.kind == "coordinate")


def inner(first: Poly, second: Poly) -> Poly:
    """The inner product of two vectors, or the product of two numbers."""
    return total(coordinates(first), first * second)


def forget() -> None:
    forget_atoms()
    for memory in (_in_monomial, _in_atom, _total):
        memory.cache_clear()
