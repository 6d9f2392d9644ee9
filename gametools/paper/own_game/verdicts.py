"""From a claim's hypotheses and the test of its conclusion to its verdict in one game."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array
from gametools.base.text import number
from gametools.paper.own_game.case import AuditedGame, Hypothesis

_STANDING = ("fedsgd", "training-loss", "strong-convexity")
_THEOREM_6 = (*_STANDING, "rule-1", "theorem-6-constants", "lipschitz", "compact-domain")
_THEOREM_9 = (*_STANDING, "theorem-9-steps", "optimum-inside")
_ERROR = "The error after {}truthful play is at most 16H({}M + M_V ζ²)/(3Nm²(η + T + 1)) + O(1/(NT)) + O(1/T²)."

CLAIMS = {
    "theorem-6": ("No client gains more than √2 L G ε/N.", _THEOREM_6),
    "theorem-6-best-response": ("Each client's best response has distortion at most ε in every round.", _THEOREM_6),
    "proposition-8": (
        "If all are approximately truthful, none pays more than (√2 L G/(Nε)) [ε² + 2ε(HR + σ) + 2ζ² + ρ²].",
        (*_THEOREM_6, "assumption-1", "assumption-2"),
    ),
    "theorem-9": (_ERROR.format("approximately ", "ε² + "), _THEOREM_9),
    "theorem-9-truthful": (_ERROR.format("", ""), _THEOREM_9),
}
"""Each claim's statement and hypotheses."""


class Conclusion(NamedTuple):
    holds: bool | None
    """Shown for every play that the claim covers, broken by ``profile``, or neither."""
    text: str
    profile: Array | None = None


@dataclass(frozen=True, kw_only=True)
class Check:
    """One claim in one game. ``bound`` is infinite past float64, where ``log10_bound`` still has it."""

    id: str
    verdict: str
    statement: str
    actual: float | None = None
    bound: float | None = None
    log10_bound: float | None = None
    evidence: str
    unmet: tuple[str, ...]
    """The hypotheses that fail or are unverified."""
    play: Mapping[int, list[float]] | None = None
    """Each liar's scalings, in the play that breaks the claim."""

    def bound_cell(self) -> float | str | None:
        return f"10^{number(self.log10_bound, 6)}" if self.bound == np.inf else self.bound


@np.errstate(over="ignore")
def from_log10(exponent: float | None) -> float:
    return np.nan if exponent is None else float(np.power(10.0, exponent))


def unsettled(claim: str, unmet: Sequence[Hypothesis], *found: str) -> Check:
    return Check(
        id=claim,
        verdict="not-applicable" if any(each.status == "fails" for each in unmet) else "unknown",
        statement=CLAIMS[claim][0],
        evidence="\n".join([*(f"Hypothesis {each.id} ({each.status}): {each.detail}." for each in unmet), *found]),
        unmet=tuple(each.id for each in unmet),
    )


def judge(
    case: AuditedGame,
    claim: str,
    found: str,
    actual: float | None = None,
    log10_bound: float | None = None,
    conclude: Callable[[], Conclusion] | None = None,
) -> Check:
    """``conclude`` runs only if every hypothesis is verified, so it may rest on them."""
    unmet = case.unmet(CLAIMS[claim][1])
    holds, text, profile = Conclusion(None, "") if unmet or conclude is None else conclude()
    check = unsettled(claim, unmet, found + " That is a sample mean." * case.is_sampled, *filter(None, [text]))
    return replace(
        check,
        verdict=check.verdict if holds is None else "holds-here" if holds else "fails-here",
        actual=actual,
        bound=None if log10_bound is None else from_log10(log10_bound),
        log10_bound=None if log10_bound == -np.inf else log10_bound,
        play=None if profile is None else {i: row.tolist() for i, row in enumerate(profile) if np.any(row != 1)},
    )
