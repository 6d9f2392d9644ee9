"""What smoothness, convexity, a Lipschitz constant, a minimiser and a projection say at the points that occur.

Claim: each fact holds for every function on ℝ^d with the stated properties. For two points x and y,

    move = y − x,    rise = F(y) − F(x),    turn = ∇F(y) − ∇F(x),    error = rise − ⟨∇F(x), move⟩,

and likewise with x and y swapped. ``upper`` is a constant L of smoothness, and ``lower`` a constant m of strong
convexity, which is 0 for a function that is only convex.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations

from gametools.prover.algebraic.facts import Fact
from gametools.prover.algebraic.normal_form import Normaliser, Place
from gametools.prover.algebraic.polynomials import ZERO, Atom, Poly
from gametools.prover.algebraic.sums import inner

_HALF = Fraction(1, 2)
_MAX_POINTS = 7


def _square(vector: Poly) -> Poly:
    return inner(vector, vector)


class Function:
    """One function, such as F_i at one index, with what the givens say of it."""

    def __init__(self, name: Atom, normal: Normaliser) -> None:
        self.name, self.normal = name, normal
        self.stated: dict[str, list[Poly]] = {}
        scope = normal.scope
        for given in scope.problem.of_kind(
            "smooth", "convex", "strongly convex", "Lipschitz", "minimizer", "projection"
        ):
            values = scope.match(given.subjects[0], name)
            if values is not None and {*scope.problem.free_indices(given)} <= values.keys():
                term = normal.value(given.terms[0], Place(values, is_given=True)) if given.terms else ZERO
                self.stated.setdefault(given.kind, []).append(term)
        self.minimisers = self.stated.get("minimizer", [])
        self.smoothness = self.stated.get("smooth", [])
        self.convexity = self.stated.get("strongly convex") or self.stated.get("convex", [])
        self.points = list(dict.fromkeys([*self.minimisers, *normal.seen.points[name]]))[:_MAX_POINTS]

    def value(self, point: Poly) -> Poly:
        return self.normal.applied("call", self.name, point)

    def gradient(self, point: Poly) -> Poly:
        return ZERO if point in self.minimisers else self.normal.applied("gradient", self.name, point)

    def facts(self, with_lengths: bool) -> Iterator[Fact]:
        """The facts at each point and each pair of points; ``with_lengths``, also those on unsquared lengths."""
        yield from (Fact(upper - lower) for upper in self.smoothness for lower in self.convexity)
        for x in self.points:
            if "projection" in self.stated:
                continue
            for best in self.minimisers:
                gap = self.value(x) - self.value(best)
                yield Fact(gap)
                # F is least also against the point x − ∇F(x)/L.
                yield from (Fact(gap * upper * 2 - _square(self.gradient(x))) for upper in self.smoothness)
            for bound in self.stated.get("Lipschitz", []):
                yield from self._shorter(self.gradient(x), bound, None, with_lengths)
        for x, y in combinations(self.points, 2):
            yield from (
                self._projected(x, y, with_lengths) if "projection" in self.stated else self._pair(x, y, with_lengths)
            )

    def _shorter(self, short: Poly, factor: Poly, long: Poly | None, with_lengths: bool) -> Iterator[Fact]:
        """‖short‖ ≤ factor ‖long‖, for a factor that is not negative."""
        norm, seen = self.normal.scalars.norm, self.normal.seen
        seen.vectors |= dict.fromkeys([short] if long is None else [short, long])
        yield Fact(factor * factor * (1 if long is None else _square(long)) - _square(short))
        if with_lengths:
            seen.lengths |= dict.fromkeys([short] if long is None else [short, long])
            yield Fact(factor * (1 if long is None else norm(long)) - norm(short))

    def _pair(self, x: Poly, y: Poly, with_lengths: bool) -> Iterator[Fact]:
        move, turn = y - x, self.gradient(y) - self.gradient(x)
        rise = self.value(y) - self.value(x)
        for bound in self.stated.get("Lipschitz", []):
            yield from self._shorter(rise, bound, move, with_lengths)
        for upper in self.smoothness:
            yield from self._shorter(turn, upper, move, with_lengths)
        for error, gain in (rise - inner(move, self.gradient(x)), rise), (inner(move, self.gradient(y)) - rise, -rise):
            start = self.gradient(x if gain is rise else y)
            for upper in self.smoothness:
                yield from (Fact(upper * _HALF * _square(move) + error * sign) for sign in (1, -1))
            for lower in self.convexity:
                yield Fact(error - lower * _HALF * _square(move))
                if lower:  # the lower bound's least value, and the same bound on the conjugate
                    yield Fact(lower * 2 * gain + _square(start))
                    yield Fact(_square(turn) - lower * 2 * error)
                for upper in self.smoothness:  # F − m‖·‖²/2 is convex and (L − m)-smooth
                    yield Fact(upper * 2 * error - _square(turn))
                    yield Fact((upper - lower) * (error * 2 - lower * _square(move)) - _square(turn - lower * move))
        for lower in self.convexity:
            yield Fact(_square(turn) - lower * lower * _square(move))
            for upper in self.smoothness:
                yield Fact((upper + lower) * inner(move, turn) - upper * lower * _square(move) - _square(turn))

    def _projected(self, x: Poly, y: Poly, with_lengths: bool) -> Iterator[Fact]:
        image, other = (self.normal.applied("projection", self.name, point) for point in (x, y))
        yield Fact(inner(x - image, image - other))
        yield Fact(inner(y - other, other - image))
        yield from self._shorter(image - other, Poly.of(1), x - y, with_lengths)
        yield from self._shorter(x - image, Poly.of(1), x - other, with_lengths)
        yield from self._shorter(y - other, Poly.of(1), y - image, with_lengths)


def function_facts(normal: Normaliser, with_lengths: bool) -> list[Fact]:
    """The facts about every function that the ``normal`` form has met; see `Function.facts` for ``with_lengths``."""
    return [fact for name in list(normal.seen.points) for fact in Function(name, normal).facts(with_lengths)]
