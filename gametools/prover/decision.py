"""Decide a claim. Nothing here keeps time: `worker` ends the process at the limit.

A counterexample is a point where the assumptions hold, every term of the claim is defined, and
the claim is false. With none, the claim is proved if the assumptions hold at some point and imply
that every term is defined.
"""

from dataclasses import replace
from decimal import Context, Decimal
from typing import Any

from gametools.formulas.intervals import Undecided
from gametools.formulas.parser import parse
from gametools.formulas.syntax import Comparison, Connective, Statement, negation, requirements
from gametools.prover.points import Point
from gametools.prover.satisfying import satisfy


def decide(claim_text: str, assumption_texts: list[str]) -> dict[str, Any]:
    """The verdict, or "contradictory", with the fields of a `Proof` that go with it."""
    claim, assumptions = parse(claim_text), list(map(parse, assumption_texts))
    needs = requirements(claim)
    try:
        if point := _point_where(*assumptions, *needs, negation(claim)):
            return _refuted(claim, point)
    except Undecided as error:
        return {"verdict": "unknown", "reason": str(error)}
    try:
        return _proved_if_defined(assumptions, needs) if _point_where(*assumptions) else {"verdict": "contradictory"}
    except Undecided:
        reason = "there is no counterexample, but it was not shown that the assumptions can hold and define every term"
        return {"verdict": "unknown", "reason": reason}


def _point_where(*statements: Statement) -> Point | None:
    return satisfy(Connective("and", statements))


def _proved_if_defined(assumptions: list[Statement], needs: list[Comparison]) -> dict[str, Any]:
    missing: list[Comparison] = []
    for need in needs:  # innermost first, so the need's own terms are defined
        if _point_where(*assumptions, *missing, negation(need)):
            missing.append(need)
    if not missing:
        return {"verdict": "proved"}
    if _point_where(*assumptions, *missing):
        reason = "the claim holds wherever it is defined, but the assumptions allow points where it is not"
    else:
        reason = "the claim is undefined at every point that the assumptions allow"
    return {"verdict": "unknown", "reason": reason, "missing_assumptions": list(map(str, missing))}


def _refuted(claim: Statement, point: Point) -> dict[str, Any]:
    failed = claim
    while isinstance(failed, Connective):
        failed = next((part for part in failed.parts if point.holds(negation(part))), failed.parts[0])
    # Two sides that differ are shown with enough digits to tell them apart.
    is_tie = point.holds(replace(failed, relation="="))
    for digits in 13, 40, 120, 360:
        left, right = point.shown(failed.left, digits), point.shown(failed.right, digits)
        if is_tie or "…" in (left, right) or _are_apart(left, right, digits):
            break
    reason = f"{failed} reads {left} {failed.relation} {right}"
    return {"verdict": "refuted", "reason": reason, "counterexample": point.texts()}


def _are_apart(left: str, right: str, digits: int) -> bool:
    """Whether two numbers, each a fraction or a decimal that may end in dots, differ in that many digits."""
    context = Context(prec=digits, Emin=-(10**15), Emax=10**15)
    parts = (text.rstrip("…").partition("/") for text in (left, right))
    first, second = (context.divide(Decimal(top), Decimal(bottom or 1)) for top, _, bottom in parts)
    return first != second
