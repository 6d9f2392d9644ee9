"""Pieces of evidence, and the rules that turn them into a verdict. No verdict is written by hand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.progress import on_progress
from gametools.prover.prove import prove
from gametools.prover.steps import check_steps

SEED = 0
TRIALS = 240
DIMENSIONS = (1, 2, 3, 5)
_ROUNDING = 1e-9

UNCOUNTED_LIES = "flips and later payments"
MIXED_SIGNS = "scalings of mixed sign"
NO_STATIONARY_POINT = "no stationary point in Θ"
BIAS = "biased messages"

Sides = tuple[ArrayLike, ArrayLike]
Drawn = TypeVar("Drawn")


class Evidence(NamedTuple):
    text: str
    """With each computed formula in backticks, for a notebook to typeset."""
    outcome: str
    """Of the statement in ``text``: "proved", "refuted", "supported" or "unknown"."""


class ClaimJudgement(NamedTuple):
    verdict: str
    evidence: str


@dataclass(frozen=True)
class Claim:
    id: str
    statement: str
    examine: Callable[[], ClaimJudgement]
    reconstructed: bool = False
    """The formula was unreadable in the copy at hand, and was rebuilt from the proofs."""
    repairs: str | None = None
    cause: str | None = None
    """The gap in the argument, for a claim that is examined by a counterexample."""


def shown(text: str, claim: Any, assume: Iterable[Any] = ()) -> Evidence:
    """Put a statement about real numbers to the prover."""
    result = prove(str(claim), map(str, assume), timeout=20)
    if result.verdict == "proved":
        return Evidence(f"Proved: {text}.", "proved")
    return Evidence(f"NOT proved: {text}. {result.report().headline}", result.verdict)


def derived(text: str, chain: str, given: Iterable[str]) -> Evidence:
    """Put a ``chain`` of relations in LaTeX, about vectors and expectations, to the checker of steps."""
    with on_progress(None):  # the audit counts claims
        result = check_steps(chain, given, timeout=20)
    if result.verdict == "proved":
        return Evidence(f"Proved: {text}.", "proved")
    # A line that fails leaves the chain's ends undecided.
    return Evidence(f"NOT proved: {text}. {result.report().headline}", "unknown")


def drawn(draw: Callable[[np.random.Generator, int], Drawn]) -> Iterator[Drawn]:
    """What ``draw`` gives for each of the seeded random games, given a generator and a dimension."""
    generator = np.random.default_rng(SEED)
    return (draw(generator, DIMENSIONS[index % len(DIMENSIONS)]) for index in range(TRIALS))


def searched(text: str, sides: Iterable[Sides]) -> Evidence:
    """Test ``left ≤ right``, given the two ``sides`` in each of the `drawn` games."""
    tightest = 0.0
    for index, pair in enumerate(sides):
        left, right = np.broadcast_arrays(*pair)
        if not np.all(left <= right + _ROUNDING * (1 + np.abs(right))):
            # A float is no exact counterexample, so this does not refute.
            return Evidence(f"NOT supported: {text} fails in random game {index} of seed {SEED}.", "unknown")
        tightest = max(tightest, np.max(left / np.maximum(right, 1e3 * _ROUNDING)))
    dimensions = ", ".join(map(str, DIMENSIONS))
    return Evidence(
        f"Searched: {text} held in {TRIALS} random games (dimensions {dimensions}; seed {SEED}), "
        f"using up to {tightest:.0%} of the bound.",
        "supported",
    )


def _finding(verdict: str, evidence: Iterable[Evidence], notes: Iterable[str]) -> ClaimJudgement:
    return ClaimJudgement(verdict, "\n".join([*(piece.text for piece in evidence), *notes]))


def proof(*parts: Evidence, notes: Iterable[str] = ()) -> ClaimJudgement:
    """For parts that together are the claim itself, so that a counterexample to one refutes it."""
    outcomes = {part.outcome for part in parts}
    verdict = "proved" if outcomes == {"proved"} else "refuted" if "refuted" in outcomes else "unknown"
    return _finding(verdict, parts, notes)


def support(*pieces: Evidence, notes: Iterable[str] = ()) -> ClaimJudgement:
    """For steps of an argument and random searches, which never amount to a proof."""
    stands = all(piece.outcome in ("proved", "supported") for piece in pieces)
    return _finding("supported" if stands else "unknown", pieces, notes)


def refutation(*pieces: Evidence, notes: Iterable[str] = ()) -> ClaimJudgement:
    """For an instance whose hypotheses and failing conclusion must all be proved."""
    stands = all(piece.outcome == "proved" for piece in pieces)
    return _finding("refuted" if stands else "unknown", pieces, notes)
