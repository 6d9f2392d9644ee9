"""Common factors and irreducible factors of polynomials, through SymPy's polynomial rings."""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from math import gcd, lcm
from typing import Any

from gametools.prover.steps.proving.algebra import ONE, Atom, Poly, added, multiplied, term

_MAX_TERMS_FACTORED = 40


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
