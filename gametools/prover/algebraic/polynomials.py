"""Polynomials with rational coefficients, in atoms that may carry indices.

A vector is its coordinate at a free index, so an inner product is a sum like any other, and what is proved holds in
every dimension. The kinds of atom, with their parts:

================================  ====================================================================
index, coordinate                 a label, the first value, the last
fixed, random                     a name's stem, its slots
entry                             such a name, its coordinates
point                             a vector, as the argument of a function
call, gradient, projection        the function's name, a point, the coordinates
opaque                            an operator that has no rule here, its points, the coordinates
length                            the name of a norm that has no formula here, a point
total                             the indices summed over, a monomial
peak                              an index or a coordinate, and the polynomial whose largest value over it this is
expect, conditional               a monomial, the random names that it is conditioned on
delta                             two slots: 1 where they are equal, and 0 elsewhere
inverse, root, abs, sign          a polynomial
exp, log                          a polynomial
power, max                        polynomials
================================  ====================================================================

An inverse, root, logarithm, power or negative exponent is only ever made once it is known to be defined.
"""

from collections.abc import Callable, Iterable, Iterator, Set
from fractions import Fraction
from functools import cache, cached_property
from itertools import count
from typing import Any

MAX_TERMS = 20_000
_NOT_PARAMETERS = ("coordinate", "random", "point", "total", "peak", "expect", "conditional")
_serial = count(1)
_UNIT = Fraction(1)


class Unsupported(Exception):
    """The prover has no rule for this. The message is a clause."""


class Atom(int):
    """Equal atoms are one object. It is a number only so that monomials sort and hash quickly."""

    kind: str
    parts: tuple[Any, ...]
    free: frozenset["Atom"]
    sources: frozenset["Atom"]
    """The random names that it is a function of."""
    height: int
    """The depth of the totals and peaks inside it."""
    is_parameter: bool
    """Whether it is made of fixed numbers alone."""

    @property
    def span(self) -> tuple[Any, ...]:
        """What an index ranges over."""
        return self.kind, *self.parts[1:]

    def __repr__(self) -> str:
        return self.parts[0] if self.kind in ("index", "coordinate") else f"{self.kind}{list(self.parts)}"

    __str__ = __repr__


Monomial = tuple[tuple[Atom, int], ...]


def atoms_in(part: Any) -> Iterator[Atom]:
    """The outermost atoms in an atom, a polynomial or a tuple of them."""
    if isinstance(part, Atom):
        yield part
    elif isinstance(part, Poly):
        yield from part.atoms
    elif isinstance(part, tuple):
        for each in part:
            yield from atoms_in(each)


@cache
def atom(kind: str, *parts: Any) -> Atom:
    new, inner = Atom(next(_serial)), list(atoms_in(parts))
    new.kind, new.parts = kind, parts
    new.free = frozenset().union(*(each.free for each in inner))
    new.sources = frozenset().union(*(each.sources for each in inner))
    new.height = max((each.height for each in inner), default=0) + (kind in ("total", "peak"))
    new.is_parameter = kind not in _NOT_PARAMETERS and all(each.is_parameter for each in inner)
    if kind in ("index", "coordinate"):
        new.free = frozenset([new])
    elif kind in ("total", "peak"):
        new.free -= {*parts[0]}
    elif kind == "point":
        new.free = frozenset(index for index in new.free if index.kind == "index")
    elif kind in ("random", "expect", "conditional"):
        new.sources = frozenset([new] if kind == "random" else parts[1])
    return new


class Poly:
    def __init__(self, terms: dict[Monomial, Fraction]) -> None:
        self.terms = terms

    @staticmethod
    def of(value: "Poly | Atom | Fraction | int") -> "Poly":
        if isinstance(value, Poly):
            return value
        if isinstance(value, Atom):
            return Poly({((value, 1),): _UNIT})
        return Poly({(): _UNIT if value == 1 else Fraction(value)} if value else {})

    @cached_property
    def atoms(self) -> list[Atom]:
        return sorted({each for monomial in self.terms for each, _ in monomial})

    @cached_property
    def free(self) -> frozenset[Atom]:
        return frozenset().union(*(each.free for each in self.atoms))

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    @property
    def is_random(self) -> bool:
        return any(each.sources for each in self.atoms)

    @property
    def is_parameter(self) -> bool:
        return all(each.is_parameter for each in self.atoms)

    @property
    def constant(self) -> Fraction | None:
        return None if self.atoms else self.terms.get((), Fraction(0))

    @property
    def lone(self) -> Atom | None:
        """The atom that this polynomial is, if it is one."""
        return self.atoms[0] if len(self.atoms) == 1 and self == Poly.of(self.atoms[0]) else None

    @cached_property
    def rows(self) -> dict[Monomial, "Poly"]:
        """Each product of atoms that are not parameters, with its coefficient in the parameters."""
        rows: dict[Monomial, dict[Monomial, Fraction]] = {}
        for monomial, coefficient in self.terms.items():
            row = rows.setdefault(tuple(factor for factor in monomial if not factor[0].is_parameter), {})
            row[tuple(factor for factor in monomial if factor[0].is_parameter)] = coefficient
        return {row: Poly(terms) for row, terms in rows.items()}

    def linear(self, moves: Callable[[Atom], bool], image: Callable[[Monomial], "Poly"]) -> "Poly":
        """Under a linear map that gives the ``image`` of each product of atoms that it ``moves``, and no other."""
        moved = set(filter(moves, self.atoms))
        groups: dict[Monomial, dict[Monomial, Fraction]] = {}
        for monomial, coefficient in self.terms.items():
            group = groups.setdefault(tuple(factor for factor in monomial if factor[0] in moved), {})
            group[tuple(factor for factor in monomial if factor[0] not in moved)] = coefficient
        parts = [image(inside) * Poly(outside) for inside, outside in groups.items()]
        return parts[0] if len(parts) == 1 else added(parts)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Poly | Fraction | int") -> "Poly":
        return added([self, Poly.of(other)])

    def __sub__(self, other: "Poly | Fraction | int") -> "Poly":
        return self + -Poly.of(other)

    def __neg__(self) -> "Poly":
        return Poly({monomial: -coefficient for monomial, coefficient in self.terms.items()})

    def __mul__(self, other: "Poly | Fraction | int") -> "Poly":
        right = Poly.of(other).terms
        for poly, scale in (self.terms, right), (right, self.terms):
            if len(scale) == 1 and (number := scale.get(())):
                return Poly(poly if number is _UNIT else {monomial: _times(c, number) for monomial, c in poly.items()})
        if len(self.terms) * len(right) > 10 * MAX_TERMS:
            raise Unsupported(f"it expands to over {MAX_TERMS:,} terms")
        return _collected(
            (monomial, _times(_times(a, b), c))
            for first, a in self.terms.items()
            for second, b in right.items()
            for monomial, c in _product(first, second).terms.items()
        )

    def __rsub__(self, other: Fraction | int) -> "Poly":
        return Poly.of(other) - self

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, exponent: int) -> "Poly":
        return multiplied([self] * exponent)

    def __repr__(self) -> str:
        terms = (" ".join([str(c), *(f"{a}^{e}" for a, e in monomial)]) for monomial, c in self.terms.items())
        return " + ".join(terms) or "0"


ZERO, ONE = Poly.of(0), Poly.of(1)


def term(factors: Iterable[tuple[Atom, int]]) -> Poly:
    """The product of ``factors``, which are part of one monomial."""
    return Poly({tuple(factors): _UNIT})


def unlinked(monomial: Monomial, links: Callable[[Atom], Set[int]]) -> list[Monomial]:
    """The factors of ``monomial``, in groups whose atoms share none of their ``links``."""
    groups: list[tuple[set[int], Monomial]] = []
    for factor in monomial:
        own, factors = {*links(factor[0])}, [factor]
        for group in [group for group in groups if group[0] & own]:
            groups.remove(group)
            own, factors = own | group[0], [*factors, *group[1]]
        groups.append((own, tuple(sorted(factors))))
    return [factors for _, factors in groups]


def added(polys: Iterable[Poly]) -> Poly:
    return _collected(item for poly in polys for item in poly.terms.items())


def multiplied(polys: Iterable[Poly]) -> Poly:
    result = ONE
    for poly in polys:
        result = poly if result is ONE else result * poly
    return result


def _times(first: Fraction, second: Fraction) -> Fraction:
    """Most coefficients are 1, and a product of fractions is slow."""
    return second if first is _UNIT else first if second is _UNIT else first * second


def _collected(items: Iterable[tuple[Monomial, Fraction]]) -> Poly:
    terms: dict[Monomial, Fraction] = {}
    for monomial, coefficient in items:
        terms[monomial] = terms[monomial] + coefficient if monomial in terms else coefficient
    if len(terms) > MAX_TERMS:
        raise Unsupported(f"it expands to over {MAX_TERMS:,} terms")
    return Poly({monomial: coefficient for monomial, coefficient in terms.items() if coefficient})


@cache
def _product(first: Monomial, second: Monomial) -> Poly:
    exponents, squares = dict(first), []
    for each, exponent in second:
        exponents[each] = total = exponents.get(each, 0) + exponent
        if total > 1 and each.kind in ("root", "abs"):
            exponents[each] = total % 2
            squares.append(each.parts[0] ** (total // 2 * (1 + (each.kind == "abs"))))
        elif total > 1 and each.kind == "delta":
            exponents[each] = 1
    return multiplied([term(sorted(item for item in exponents.items() if item[1])), *squares])


def forget_atoms() -> None:
    """Start afresh, so that one step's proof neither depends on the steps before it nor keeps their memory."""
    atom.cache_clear()
    _product.cache_clear()
