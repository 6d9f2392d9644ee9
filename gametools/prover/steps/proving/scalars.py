"""Reciprocals, roots and absolute values in normal form. Each is asked for only where it is defined."""

from collections.abc import Callable
from fractions import Fraction
from math import isqrt

from gametools.prover.steps.proving.algebra import ONE, ZERO, Atom, Poly, Unsupported, atom, multiplied, term
from gametools.prover.steps.proving.encoding import Fact
from gametools.prover.steps.proving.factoring import content, factors
from gametools.prover.steps.proving.sums import coordinates, inner

_SMALL_PRIMES = (2, 3, 5, 7, 11, 13)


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
        return piece * sign if (sign := self.sign(piece)) else self.make("abs", piece)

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

    def norm(self, vector: Poly) -> Poly:
        """The length of a vector, or the absolute value of a number."""
        if not coordinates(vector):
            return self.absolute(vector)
        scale, direction = content(vector)
        along = [{a: e for a, e in m if not coordinates(Poly.of(a))} for m in direction.terms]
        shared = term((a, e) for a, e in along[0].items() if all(m.get(a) == e for m in along))
        direction = Poly({tuple(f for f in m if f[0] not in shared.atoms): c for m, c in direction.terms.items()})
        return self.absolute(scale * shared) * self.make("root", inner(direction, direction))
