"""Facts about exp, log, powers, absolute values and maxima, at the terms that occur.

Those about exp and log come from `reals.exponentials`. One that has a condition is used where the givens settle that.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations_with_replacement, permutations
from typing import Any

from gametools.formulas.arithmetic import Exact
from gametools.formulas.intervals import ends
from gametools.prover.algebraic.facts import Fact
from gametools.prover.algebraic.normal_form import Normaliser
from gametools.prover.algebraic.polynomials import ONE, Atom, Poly
from gametools.prover.reals.exponentials import SIMPLE_FACTS, Above, CurveFact, Provided, linear, products, tangents

_MAX_OF_A_KIND = 6
_DIGITS = 13
_Pair = tuple[Poly, Poly]


def elementary_facts(normal: Normaliser) -> list[Fact]:
    """The facts about the atoms that the ``normal`` form has made."""
    made = list(normal.scalars.made)

    def of_kind(kind: str) -> list[Atom]:
        return [each for each in made if each.kind == kind][:_MAX_OF_A_KIND]

    exps = [(each.parts[0], Poly.of(each)) for each in of_kind("exp")]
    logs = [(Poly.of(each), each.parts[0]) for each in of_kind("log")]
    for each in of_kind("power") if logs else ():  # b^p is exp(p log b)
        base, exponent = each.parts
        logs += [(exponent * log, Poly.of(each)) for log, own in logs[:_MAX_OF_A_KIND] if own == base][:1]
    facts = [*_exponentials([*exps, *logs], normal), *_powers(of_kind("power"), exps, normal)]
    for each in (each for each in made if not each.is_parameter or each.free):
        value, part = Poly.of(each), each.parts[0]
        if each.kind in ("abs", "max"):
            facts += [Fact(value - option) for option in (each.parts if each.kind == "max" else (part, -part))]
        elif each.kind == "inverse":
            facts.append(Fact(value * part - 1, "="))
    return facts


def _exponentials(curve: list[_Pair], normal: Normaliser) -> Iterator[Fact]:
    """The simple facts about exp at the points (u, exp u) of the ``curve``, wherever their conditions are known."""
    for group in SIMPLE_FACTS:
        for fact in group(curve):
            yield from _unconditional(fact, normal, asks=group is not products)
    for u, y in curve:
        if u.constant is not None and abs(u.constant) <= 20:
            yield from _enclosed(y, Exact(_DIGITS).exp(u.constant))
        if y.constant is not None and Fraction(1, 20) <= y.constant <= 20:
            yield from _enclosed(u, Exact(_DIGITS).log(y.constant))
        for root in (each for each in list(normal.scalars.made) if each.kind == "root" and each.parts[0] == y):
            half = [(u * Fraction(1, 2), Poly.of(root))]
            yield from (Fact(fact.difference) for fact in (*linear(half), *tangents(half)) if isinstance(fact, Above))


def _unconditional(fact: CurveFact, normal: Normaliser, asks: bool) -> Iterator[Fact]:
    """What ``fact`` says here. Unless it ``asks``, no sign is put to the solver."""
    first, second = map(Poly.of, fact)
    if isinstance(fact, Provided):
        yield from [Fact(first)] * normal.holds(Fact(second))
    elif isinstance(fact, Above):
        yield Fact(first)
        yield from [Fact(first, ">")] * (second.is_parameter and normal.holds(Fact(second, "!=")))
    elif not (first and second):
        yield Fact(first + second, "=")
    elif second.constant:
        yield Fact(first * second, ">")
    elif asks:
        for one, other in (first, second), (second, first):
            if sign := normal.scalars.sign(other):
                if one.lone is not None:  # the sign of a logarithm, on which later facts depend
                    normal.assume(Fact(one * sign))
                yield Fact(one * sign)
                break


def _enclosed(value: Poly, enclosure: Any) -> list[Fact]:
    low, high = map(Fraction, ends(enclosure))
    return [Fact(value - low), Fact(high - value)]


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
            yield Fact((value - 1) * (sign := normal.scalars.sign(base - 1)))
            if sign and holds(Fact(exponent, ">")) and holds(Fact(base - 1, "!=")):
                yield Fact((value - 1) * sign, ">")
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
        (base, high), (other, low) = first.parts, second.parts
        both, whole = Poly.of(first) * Poly.of(second), (high + low).constant
        if base == other and whole in range(-8, 9) and holds(Fact(base, ">")):
            yield Fact(both - normal.scalars.power(base, int(whole or 0)), "=")
        for third in powers:
            is_product = (
                third.parts == (base * other, high) and low == high and holds(Fact(base)) and holds(Fact(other))
            )
            if is_product or (base == other and third.parts == (base, high + low)):
                yield Fact(both - Poly.of(third), "=")
