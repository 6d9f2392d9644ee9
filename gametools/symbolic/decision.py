"""Decide a claim with Z3. Nothing here keeps time: `worker` ends the process at the limit.

A counterexample is a point where the assumptions hold, every term of the claim is defined, and
the claim is false. With none, the claim is proved if the assumptions can hold and imply that
every term is defined.
"""

import random
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import z3
from z3.z3num import Numeral

from gametools.symbolic.encoding import Encoding
from gametools.symbolic.parser import parse
from gametools.symbolic.substitution import RATIONALS, Arithmetic, Irrational, holds_at, value_at
from gametools.symbolic.syntax import Comparison, Connective, Statement, negation, requirements, symbol_names, walk

_SIMPLE_VALUES = tuple(map(Fraction, ("0", "1", "-1", "2", "-2", "1/2", "-1/2", "3", "1/10", "10")))
_NODES_SPENT_ON_SIMPLE_POINTS = 5_000
_FIRST_ATTEMPT_MILLISECONDS = 250
_ALGEBRAICS = Arithmetic(lambda value: Numeral(str(value)), Numeral.root)


def decide(claim_text: str, assumption_texts: list[str]) -> dict[str, Any]:
    """The verdict, or "contradictory", with the fields of a `Proof` that go with it."""
    claim = parse(claim_text)
    assumptions = Connective("and", tuple(map(parse, assumption_texts)))
    needs = requirements(claim)
    refutation = Connective("and", (assumptions, *needs, negation(claim)))
    names = sorted(symbol_names(refutation))

    for point in _simple_points(names, _NODES_SPENT_ON_SIMPLE_POINTS // len(list(walk(refutation)))):
        with suppress(Irrational):
            if holds_at(refutation, point, RATIONALS):
                return _refuted(claim, {name: Numeral(str(value)) for name, value in point.items()})

    encoding = Encoding(names)
    if (model := _solve(encoding, encoding.holds(refutation))) is not None:
        found = {
            name: Numeral(model.eval(variable, model_completion=True).translate(z3.main_ctx()))
            for name, variable in encoding.variables.items()
        }
        if not holds_at(refutation, found, _ALGEBRAICS):
            return {"verdict": "unknown", "reason": "the solver's counterexample failed when substituted back"}
        return _refuted(claim, found)
    if _solve(encoding, encoding.holds(assumptions)) is None:
        return {"verdict": "contradictory"}
    return _proved_if_defined(encoding, encoding.holds(assumptions), needs)


def _proved_if_defined(encoding: Encoding, known: Any, needs: list[Comparison]) -> dict[str, Any]:
    missing = []
    for need in needs:
        if _solve(encoding, z3.And(known, z3.Not(encoding.holds(need)))) is not None:
            missing.append(str(need))
            known = z3.And(known, encoding.holds(need))
    if not missing:
        return {"verdict": "proved"}
    if _solve(encoding, known) is None:
        reason = "the claim is undefined at every point that the assumptions allow"
    else:
        reason = "the claim holds wherever it is defined, but the assumptions allow points where it is not"
    return {"verdict": "unknown", "reason": reason, "missing_assumptions": missing}


def _simple_points(names: list[str], count: int) -> Iterator[dict[str, Fraction]]:
    """Points that a reader can check at a glance, simplest first. They only ever refute."""
    generator = random.Random(0)
    for index in range(count):
        if len(names) == 1:
            yield from ({names[0]: value} for value in _SIMPLE_VALUES[index : index + 1])
        else:
            yield {name: generator.choice(_SIMPLE_VALUES[: 2 + index // 4]) for name in names}


def _solve(encoding: Encoding, formula: Any) -> Any:
    """A model, or None if there is provably none.

    The time that Z3 needs swings with its method and its order of variables, so they take turns.
    """
    attempt = 0
    while True:
        solver = _solver(encoding.context, attempt)
        solver.set(timeout=_FIRST_ATTEMPT_MILLISECONDS * 2 ** min(attempt // 3, 20))
        solver.add(formula, *encoding.root_definitions)
        outcome = solver.check()
        if outcome != z3.unknown:
            return solver.model() if outcome == z3.sat else None
        attempt += 1


def _solver(context: Any, attempt: int) -> Any:
    if attempt % 3 == 1:
        return z3.SolverFor("QF_NRA", context)
    return z3.With(z3.Tactic("qfnra-nlsat", context), shuffle_vars=attempt > 0, seed=attempt).solver()


def _refuted(claim: Statement, point: dict[str, Any]) -> dict[str, Any]:
    failed = claim
    while isinstance(failed, Connective):
        failed = next(part for part in failed.parts if not holds_at(part, point, _ALGEBRAICS))
    left, right = (_shown(value_at(side, point, _ALGEBRAICS)) for side in (failed.left, failed.right))
    return {
        "verdict": "refuted",
        "reason": f"{failed} reads {left} {failed.relation} {right}",
        "counterexample": {name: _exact_text(value) for name, value in point.items()},
    }


def _shown(value: Any) -> str:
    return (
        _exact_text(value)
        if value.is_rational()
        else f"{z3.AlgebraicNumRef(value.ast, value.ctx).as_decimal(12).rstrip('?')}…"
    )


def _exact_text(value: Any) -> str:
    """A fraction, radicals, or ``CRootOf(polynomial, k)``: its k-th real root from below, from 0."""
    if value.is_rational():
        return str(value.as_fraction())
    import sympy

    algebraic = z3.AlgebraicNumRef(value.ast, value.ctx)
    coefficients = [sympy.Rational(str(coefficient)) for coefficient in algebraic.poly()]
    polynomial = sympy.Poly(coefficients[::-1], sympy.Symbol("x")).sqf_part()
    return str(sympy.rootof(polynomial, algebraic.index() - 1))
