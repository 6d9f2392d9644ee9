"""Whether linear conditions can all hold, by Fourier–Motzkin elimination in whole numbers.

Following branches asks this thousands of times about a few unknowns, where a call to Z3 costs far more than the answer.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from gametools.one_round.numbers.terms import Condition
from gametools.prover.algebraic.polynomials import Monomial, Poly

_MOST_ROWS = 300
_SIDES = {">": (1,), ">=": (1,), "<": (-1,), "<=": (-1,), "=": (1, -1)}

Row = tuple[frozenset[tuple[Monomial, int]], bool]
"""Monomials with their coefficients, whose sum is at least 0; and whether it is above 0."""


def is_feasible(conditions: Sequence[Condition]) -> bool | None:
    """None if it cannot tell. Each monomial counts as an unknown of its own, so False is right for any conditions."""
    rows = {_row(x.parts[0], side, "=" not in x.op) for x in conditions for side in _SIDES.get(x.op, ())}
    if not (answer := _has_point(rows)):
        return answer
    if any(each.op in ("and", "or") or not _is_linear(each.parts[0]) for each in conditions):
        return None
    # A convex set is not covered by a few planes, unless it lies in one of them.
    for plane in (each.parts[0] for each in conditions if each.op == "!="):
        if all(_has_point(rows | {_row(plane, side, True)}) is False for side in (1, -1)):
            return False
    return True


@lru_cache(2**12)
def _is_linear(value: Poly) -> bool:
    is_plain = all(each.kind in ("fixed", "random") for each in value.atoms)
    return is_plain and all(sum(power for _, power in monomial) <= 1 for monomial in value.terms)


@lru_cache(2**12)
def _row(value: Poly, side: int, is_strict: bool) -> Row:
    scale = side * math.lcm(*(each.denominator for each in value.terms.values()))
    return _reduced({monomial: int(each * scale) for monomial, each in value.terms.items()}, is_strict)


def _reduced(terms: dict[Monomial, int], is_strict: bool) -> Row:
    divisor = math.gcd(*terms.values())
    return frozenset((monomial, each // divisor) for monomial, each in terms.items() if each), is_strict


def _has_point(rows: set[Row]) -> bool | None:
    while counts := Counter((monomial, each > 0) for terms, _ in rows for monomial, each in terms if monomial):
        unknown = min(counts, key=lambda key: counts[key] * counts[key[0], not key[1]])[0]
        if counts[unknown, True] * counts[unknown, False] > _MOST_ROWS:
            return None
        bounds = {row: terms for row in rows if unknown in (terms := dict(row[0]))}
        rows = rows - bounds.keys()
        for (_, is_above), lower in (item for item in bounds.items() if item[1][unknown] > 0):
            for (_, is_below), upper in (item for item in bounds.items() if item[1][unknown] < 0):
                total = {x: upper.get(x, 0) * lower[unknown] - lower.get(x, 0) * upper[unknown] for x in lower | upper}
                rows.add(_reduced(total, is_above or is_below))
    return all(sum(each for _, each in terms) >= is_strict for terms, is_strict in rows)
