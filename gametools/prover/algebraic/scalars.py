"""Reciprocals, roots and absolute values in normal form, and the factoring that they need.

Each is asked for only where it is defined. Equal terms should become the same polynomial, so a product is split
into its factors first: 1/(ab) is (1/a)(1/b), |ab| is |a||b|, and √(a²b) is |a|√b once b is known not to be negative.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import reduce
from math import gcd, isqrt, lcm
from typing import Any

from gametools.prover.algebraic.facts import Fact
from gametools.prover.algebraic.polynomials import ONE, ZERO, Atom, Poly, Unsupported, added, atom, multiplied, term
from gametools.prover.algebraic.sums import coordinates, inner, peak, total

_MAX_TERMS_FACTORED = 40
_SMALL_PRIMES = (2, 3, 5, 7, 11, 13)


class Ring:
    """SymPy's polynomials over the rationals in ``atoms``."""

    def __init__(self, atoms: Iterable[Atom]) -> None:
        from sympy import QQ
        from sympy.polys.rings import PolyRing

        self.atoms = sorted(set(atoms))
        self.ring = PolyRing([f"x{place}" for place in range(len(self.atoms) or 1)], QQ)

    def element(self, poly: Poly) -> Any:
        def exponents(monomial: dict[Atom, int]) -> tuple[int, ...]:
            return tuple(monomial.get(each, 0) for each in self.atoms) or (0,)

        rational = self.ring.domain
        return self.ring({exponents(dict(m)): rational(c.numerator, c.denominator) for m, c in poly.terms.items()})

    def poly(self, element: Any) -> Poly:
        return added(
            multiplied(Poly.of(each) ** power for each, power in zip(self.atoms, powers, strict=False) if power)
            * Fraction(int(coefficient.numerator), int(coefficient.denominator))
            for powers, coefficient in element.terms()
        )


def common_term(poly: Poly, wanted: bool | None = None) -> tuple[Poly, Poly]:
    """A term and a polynomial with coprime whole coefficients, whose product is ``poly``, which is not zero.

    The term has the atoms whose ``is_parameter`` is ``wanted``; by default, any.
    """
    monomials = [dict(monomial) for monomial in poly.terms]
    least = {each: min(m.get(each, 0) for m in monomials) for each in poly.atoms if wanted in (None, each.is_parameter)}
    values = poly.terms.values()
    scale = Fraction(gcd(*(c.numerator for c in values)), lcm(*(c.denominator for c in values)))
    rest = {
        tuple((each, power) for each in poly.atoms if (power := m.get(each, 0) - least.get(each, 0))): c / scale
        for m, c in zip(monomials, values, strict=True)
    }
    if rest[min(rest)] < 0:
        scale, rest = -scale, {monomial: -c for monomial, c in rest.items()}
    return term(item for item in least.items() if item[1]) * scale, Poly(rest)


def content(poly: Poly) -> tuple[Poly, Poly]:
    """The greatest factor of ``poly`` that is made of parameters, and what is left."""
    first, rest = common_term(poly, wanted=True)
    coefficients = list(rest.rows.values())
    if len(coefficients) == 1:
        return first * coefficients[0], term(next(iter(rest.rows)))
    if not 1 < min(len(each.terms) for each in coefficients) <= _MAX_TERMS_FACTORED:
        return first, rest
    ring = Ring(each for coefficient in coefficients for each in coefficient.atoms)
    elements = [ring.element(each) for each in coefficients]
    shared = reduce(lambda a, b: a.gcd(b), elements)
    left = added(ring.poly(element.exquo(shared)) * term(row) for row, element in zip(rest.rows, elements, strict=True))
    scale, left = common_term(left, wanted=True)
    return first * scale * ring.poly(shared), left


def factors(poly: Poly) -> tuple[Fraction, list[tuple[Poly, int]]]:
    """A number, and factors with their exponents, whose product is ``poly``, which is not zero."""
    first, rest = common_term(poly)
    ((monomial, scale),) = first.terms.items()
    found = [(Poly.of(each), exponent) for each, exponent in monomial]
    shared, left = content(rest)
    pieces = [(shared, 1)]
    if len(shared.terms) <= _MAX_TERMS_FACTORED and 1 < max(sum(e for _, e in m) for m in shared.terms) <= 12:
        ring = Ring(shared.atoms)
        number, irreducible = ring.element(shared).factor_list()
        pieces = [(ring.poly(ring.ring(number)), 1), *((ring.poly(each), power) for each, power in irreducible)]
    for piece, exponent in [*pieces, (left, 1)]:
        unit, primitive = common_term(piece)
        ((monomial, number),) = unit.terms.items()
        scale *= number**exponent
        found += [(Poly.of(each), power * exponent) for each, power in monomial]
        found += [(primitive, exponent)] * (primitive != ONE)
    return scale, found


class Scalars:
    """``holds`` says whether a fact is known to follow from the givens. ``made`` lists the atoms made here."""

    def __init__(self, holds: Callable[[Fact], bool]) -> None:
        self.holds = holds
        self.made: dict[Atom, None] = {}

    def make(self, kind: str, *parts: Poly) -> Poly:
        new = atom(kind, *parts)
        self.made[new] = None
        return Poly.of(new)

    def sign(self, poly: Poly) -> int:
        """1 or -1 if ``poly`` is known never to have the other sign; else 0."""
        return 1 if self.holds(Fact(poly)) else -1 if self.holds(Fact(-poly)) else 0

    def power(self, poly: Poly, exponent: int) -> Poly:
        return poly**exponent if exponent >= 0 else self.reciprocal(poly) ** -exponent

    def reciprocal(self, poly: Poly) -> Poly:
        if not poly:
            raise Unsupported("it divides by zero")
        scale, pieces = factors(poly)
        return multiplied(self._inverted(piece) ** e if e > 0 else piece**-e for piece, e in pieces) * (1 / scale)

    def _inverted(self, piece: Poly) -> Poly:
        lone = piece.lone
        if lone is None:
            return self.make("inverse", piece)
        if lone.kind in ("root", "abs"):
            return piece * self.reciprocal(piece * piece)
        return lone.parts[0] if lone.kind == "inverse" else term([(lone, -1)])

    def absolute(self, poly: Poly) -> Poly:
        if not poly:
            return ZERO
        if len(poly.terms) > 1 and poly.is_parameter and (sign := self.sign(poly)):
            return poly * sign
        scale, pieces = factors(poly)
        parts = (self.power(piece if e % 2 == 0 else self._absolute(piece), e) for piece, e in pieces)
        return multiplied(parts) * abs(scale)

    def _absolute(self, piece: Poly) -> Poly:
        return piece * sign if not coordinates(piece) and (sign := self.sign(piece)) else self.make("abs", piece)

    def root(self, poly: Poly) -> Poly:
        """The root of a product is split only if each factor's sign is known: a²b ≥ 0 does not make b ≥ 0."""
        if not poly:
            return ZERO
        scale, pieces = factors(poly)
        signs = [self.sign(piece) if exponent % 2 else 1 for piece, exponent in pieces]
        if not all(signs):
            return self._root_of_number(abs(scale)) * self.make("root", poly * (1 / abs(scale)))
        whole = [self.power(self._absolute(piece), e // 2) for piece, e in pieces if e // 2]
        odd = [self.make("root", piece * sign) for (piece, e), sign in zip(pieces, signs, strict=True) if e % 2]
        return multiplied([self._root_of_number(abs(scale)), *whole, *odd])

    def _root_of_number(self, value: Fraction) -> Poly:
        rest, result = value.numerator * value.denominator, ONE * Fraction(1, value.denominator)
        for prime in _SMALL_PRIMES:
            while rest % prime == 0:
                rest, result = rest // prime, result * self.make("root", Poly.of(prime))
        return result * (isqrt(rest) if isqrt(rest) ** 2 == rest else self.make("root", Poly.of(rest)))

    def norm(self, vector: Poly, kind: str | Atom = "norm") -> Poly:
        """The length of a vector, or the absolute value of a number. ``kind`` is an operator, or a norm's name."""
        if isinstance(kind, Atom) and vector:
            scale, direction = content(vector)
            return self.absolute(scale) * Poly.of(atom("length", kind, atom("point", direction)))
        if not coordinates(vector):
            return self.absolute(vector)
        scale, direction = content(vector)
        along = [{a: e for a, e in m if not coordinates(Poly.of(a))} for m in direction.terms]
        shared = term((a, e) for a, e in along[0].items() if all(m.get(a) == e for m in along))
        direction = Poly({tuple(f for f in m if f[0] not in shared.atoms): c for m, c in direction.terms.items()})
        if kind == "norm":
            return self.absolute(scale * shared) * self.make("root", inner(direction, direction))
        sizes, (row,) = Poly.of(atom("abs", common_term(direction, wanted=True)[1])), coordinates(direction)
        return self.absolute(scale * shared) * (total([row], sizes) if kind == "1-norm" else peak(row, sizes))
