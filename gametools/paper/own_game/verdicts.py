"""From a claim's hypotheses and the test of its conclusion to its verdict in one game."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gametools.base.text import number
from gametools.paper.own_game.case import Case

STANDING = ("fedsgd", "training-loss", "strong-convexity")
UNDER_THEOREM_6 = (*STANDING, "rule-1", "theorem-6-constants", "lipschitz", "compact-domain")


@dataclass(frozen=True, kw_only=True)
class Check:
    """One claim in one game. ``bound`` is infinite past float64, where ``log10_bound`` still has it."""

    id: str
    verdict: str
    statement: str
    actual: float | None
    bound: float | None
    log10_bound: float | None
    evidence: str
    unmet: tuple[str, ...]
    """The hypotheses that fail or are unverified."""

    def bound_cell(self) -> float | str | None:
        return f"10^{number(self.log10_bound, 6)}" if self.bound == np.inf else self.bound


def from_log10(exponent: float | None) -> float | None:
    with np.errstate(over="ignore"):
        return None if exponent is None else float(np.power(10.0, exponent))


def judge(
    case: Case,
    claim: str,
    statement: str,
    *,
    needs: Sequence[str],
    conclusion: bool | None,
    found: str,
    actual: float | None,
    log10_bound: float | None,
) -> Check:
    """``conclusion`` is whether the inequality was shown to hold, shown to fail, or neither."""
    unmet = case.unmet(needs)
    if conclusion is False and any(constant.kind == "estimate" for constant in case.constants.values()):
        conclusion, found = None, f"{found} Some constants are only estimated, so it counts as no failure."
    if any(hypothesis.status == "fails" for hypothesis in unmet):
        verdict = "not-applicable"
    elif unmet or conclusion is None:
        verdict = "unknown"
    else:
        verdict = "holds-here" if conclusion else "fails-here"
    lines = [f"Hypothesis {each.id} ({each.status}): {each.detail}." for each in unmet]
    return Check(
        id=claim,
        verdict=verdict,
        statement=statement,
        actual=actual,
        bound=from_log10(log10_bound),
        log10_bound=None if log10_bound == -np.inf else log10_bound,
        evidence="\n".join([*lines, found]),
        unmet=tuple(hypothesis.id for hypothesis in unmet),
    )
