"""Facts about exp, log, powers, absolute values and maxima, at the terms that occur."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations_with_replacement, permutations
from math import ceil, floor

from gametools.prover.steps.exact import Exact, Interval, ends
from gametools.prover.steps.proving.algebra import ONE, ZERO, Atom, Poly
from gametools.prover.steps.proving.encoding import Fact
from gametools.prover.steps.proving.normal import Normaliser

_MAX_OF_A_KIND = 6
_SCALE = 10**12
_Pair = tuple[Poly, Poly]


def elementary_facts(normal: Normaliser) -> list[Fact]:
    """The facts about the atoms that the ``normal`` form has made."""
    made = list(normal.scalars.made)

    def of_kind(kind: str) -> list[Atom]:
        return [each for each in made if each.kind == kind][:_MAX_OF_A_KIND]

    exps = [(each.parts[0], Poly.of(each)) for each in of_kind("exp")]
    logs = [(Poly.of(each), each.parts[0]) for each in of_kind("log")]
    facts = [*_exponentials(exps, logs, normal), *_powers(of_kind("power"), exps, normal)]
    for each in (each for each in made if not each.is_parameter or each.free):
        value, part = Poly.of(each), each.parts[0]
        if each.kind in ("abs", "max"):
            facts += [Fact(value - option) for option in (each.parts if each.kind == "max" else (part, -part))]
        elif each.kind == "inverse":
            facts.append(Fact(value * part - 1, "="))
    return facts


def _exponentials(exps: list[_Pair], logs: list[_Pair], normal: Normaliser) -> Iterator[Fact]:
    """Each pair is a point (u, e^u) on the one curve: (ln w, w) is such a point too."""
    curve, holds = [(ZERO, ONE), *exps, *logs], normal.holds
    for (u, up), (v, down) in permutations(curve, 2):
        yield Fact(up - down * (u - v + 1))  # the curve lies above its tangents
        if (u - v).is_parameter and holds(Fact(u - v, "distinct")):
            yield Fact(up - down * (u - v + 1), ">")
    for (u, first), (v, second) in combinations_with_replacement(curve[1:], 2):
        yield from (Fact(first * second - u - v - 1), Fact(first * second * (u + v - 1) + 1))
        for w, third in curve:
            if u + v == w or first * second == third:
                yield from (Fact(u + v - w, "="), Fact(first * second - third, "="))
    for u, value in curve[1:]:
        yield Fact(value, ">")
        if u.constant is not None and abs(u.constant) <= 20:
            yield from _enclosed(value, Exact().exp(u.constant))
    for u, value in exps:
        quadratic = u * u * Fraction(1, 2) + u + 1
        yield Fact(value - quadratic - u**3 * Fraction(1, 6))
        if holds(Fact(-u)):
            yield Fact(quadratic - value)
        if holds(Fact(ONE - u)):
            yield Fact(u * u + u + 1 - value)
    for log, w in logs:
        roots = [Poly.of(each) for each in normal.scalars.made if each.kind == "root" and each.parts[0] == w]
        yield from (fact for root in roots for fact in (Fact(root * 2 - 2 - log), Fact(root * log - root * 2 + 2)))
        if w.constant is not None and Fraction(1, 20) <= w.constant <= 20:
            yield from _enclosed(log, Exact().log(w.constant))
        elif sign := normal.scalars.sign(w - 1):  # 2(w − 1)/(w + 1) ≤ ln w ≤ (w − 1/w)/2 from w = 1 up
            yield from (Fact((log * (w + 1) - (w - 1) * 2) * sign), Fact((w * w - 1 - w * log * 2) * sign))


def _enclosed(value: Poly, interval: Interval) -> list[Fact]:
    """``value`` lies in ``interval``, whose ends are rounded outwards to keep them short."""
    low, high = (end * _SCALE for end in ends(interval))
    return [Fact(value - Poly.of(Fraction(floor(low), _SCALE))), Fact(Poly.of(Fraction(ceil(high), _SCALE)) - value)]


def _powers(powers: list[Atom], exps: list[_Pair], normal: Normaliser) -> Iterator[Fact]:
    holds = normal.holds
    for each in powers:
        value, (base, exponent) = Poly.of(each), each.parts
        if holds(Fact(exponent, "=")) or base == ONE:
            yield Fact(value - 1, "=")
        if not holds(Fact(base)):
            if holds(Fact(exponent)) and holds(Fact(ONE - base * base)):
                yield from (Fact(ONE - value), Fact(value + 1))
            continue
        yield Fact(value, ">" if holds(Fact(base, ">")) else ">=")
        if holds(Fact(exponent)):
            yield Fact((value - 1) * (base - 1))
            yield Fact((value - 1) * normal.scalars.sign(base - 1))
            # Bernoulli's inequality, which turns round for an exponent between 0 and 1
            if normal.scope.is_integer(exponent) or holds(Fact(exponent - 1)):
                yield Fact(value - 1 - exponent * (base - 1))
            elif holds(Fact(ONE - exponent)):
                yield Fact(exponent * (base - 1) + 1 - value)
            if holds(Fact(exponent - 1)):
                yield Fact((value - base) * normal.scalars.sign(base - 1))
            yield from (Fact(e - value) for u, e in exps if holds(Fact(u - exponent * (base - 1))))
            if exponent.is_parameter and base.is_parameter:
                bound = normal.scalars.make("exp", exponent * (base - 1))
                yield from (Fact(bound - value), Fact(bound * (ONE - exponent * (base - 1)) * -1 + 1))
        if exponent.constant is not None and 0 < exponent.constant.numerator <= 6 >= exponent.constant.denominator:
            yield Fact(value**exponent.constant.denominator - base**exponent.constant.numerator, "=")
    for first, second in permutations(powers, 2):
        (base, high), (other, low) = first.parts, second.parts
        gap, rise = (high - low).constant, Poly.of(first) - Poly.of(second)
        if base == other and gap is not None and gap.denominator == 1 and 0 < gap <= 8:
            yield Fact(Poly.of(first) - base ** int(gap) * Poly.of(second), "=")
        elif base == other and holds(Fact(base, ">")) and holds(Fact(high - low)):
            yield Fact(rise * (base - 1))
        elif gap == 0 and holds(Fact(high)) and holds(Fact(other)) and holds(Fact(base - other)):
            yield Fact(rise)
    for first, second in combinations_with_replacement(powers, 2):
        for third in powers:
            if (
                first.parts[0] == second.parts[0] == third.parts[0]
                and first.parts[1] + second.parts[1] == third.parts[1]
            ):
                yield Fact(Poly.of(first) * Poly.of(second) - Poly.of(third), "=")
