"""Questions to Z3 about polynomials over the reals, written in SMT-LIB from names of our own."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from typing import Literal

import z3

from gametools.prover.nlsat import nlsat

Answer = tuple[Literal["sat", "unsat", "unknown"], dict[str, Fraction]]
WORK = 60_000
"""Z3's resource units for one unit of effort: unlike seconds, they give the same answer on every machine."""
_MILLISECONDS = 400  # for one unit of effort; Z3 does not count its work on algebraic numbers


@cache
def _method() -> z3.Tactic:
    return nlsat(z3.Context())


def literal(value: Fraction | int) -> str:
    text = (
        f"{abs(value.numerator)}.0" if value.denominator == 1 else f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    )
    return f"(- {text})" if value < 0 else text


def combined(operator: str, operands: Iterable[str], empty: str) -> str:
    """``operator`` applied to the ``operands``, or ``empty`` if there are none."""
    parts = list(operands)
    return f"({operator} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else empty


def solve(variables: Iterable[str], formulas: Iterable[str], effort: float = 1, shorthands: str = "") -> Answer:
    """Whether the ``formulas`` can all hold, and if so a rational point at or very near one where they do.

    ``shorthands`` are definitions that the formulas use. ``effort`` bounds the work.
    """
    names = list(variables)
    solver = _method().solver()
    solver.set(rlimit=int(effort * WORK), timeout=int(effort * _MILLISECONDS))
    declarations = "".join(f"(declare-const {name} Real)" for name in names)
    solver.from_string(declarations + shorthands + "".join(f"(assert {formula})" for formula in formulas))
    try:
        status = solver.check()
    except z3.Z3Exception as error:
        raise MemoryError from error
    if status == z3.unknown:  # Z3 can crash in a context in which a search was cut short
        _method.cache_clear()
    if status != z3.sat:
        return "unsat" if status == z3.unsat else "unknown", {}
    model = solver.model()
    point = dict.fromkeys(names, Fraction(0))
    for variable in model.decls():
        if variable.name() in point:
            value = model[variable]
            point[variable.name()] = Fraction((value.approx(20) if z3.is_algebraic_value(value) else value).as_string())
    return "sat", point
