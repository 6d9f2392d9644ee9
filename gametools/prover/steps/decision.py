"""Decide one step: cheap attempts before dear ones, and no verdict without an instance of all the givens."""

from dataclasses import replace
from functools import lru_cache

from gametools.latex.problem import Problem
from gametools.prover.steps.proving.algebra import Unsupported
from gametools.prover.steps.proving.normal import Undefined
from gametools.prover.steps.proving.prover import QUICK, THOROUGH, Prover, proves_by_induction
from gametools.prover.steps.refuting.description import describe
from gametools.prover.steps.refuting.search import Refuter, has_open_field
from gametools.prover.steps.result import Decision


@lru_cache(maxsize=256)
def _can_hold(problem: Problem) -> bool:
    return Refuter(problem).givens_can_hold()


def decide(problems: list[Problem]) -> Decision:
    """The verdict on the step of the first of the ``problems``; the others hold givens that have no bearing on it."""
    problem, refuter = problems[0], Refuter(problems[0])
    if stuck := next((other for other in problems[1:] if not _can_hold(other)), None):
        return _without_instance(stuck)
    found = refuter.counterexample(thorough=False)
    prover, doubt = None, Decision("unknown", "no proof was found, and no counterexample. Split it into smaller steps")
    if found is None:
        if not refuter.givens_can_hold():
            return _without_instance(problem)
        try:
            prover = Prover(problem)
        except Undefined as error:
            doubt = Decision("unknown", "the givens do not show that all its terms are defined", missing=(str(error),))
        except Unsupported as error:
            doubt = Decision("unknown", f"no counterexample was found, and the prover stops because {error}")
        if prover and prover.proves(QUICK):
            return Decision("proved")
        found = refuter.counterexample(thorough=True)
    if found is not None:
        values, sides = describe(*found)
        return _despite_rivals(Decision("refuted", sides, values), problem)
    if prover and (proves_by_induction(problem) or Prover(problem).proves(THOROUGH)):
        return Decision("proved")
    if prover and has_open_field(problem):
        return Decision(
            "unknown", r"no proof was found. Say what its σ-field holds, as in `x is \mathcal{F}_t-measurable`"
        )
    return doubt


def _despite_rivals(refutation: Decision, problem: Problem) -> Decision:
    """The ``refutation``, if the step fails under every other reading too."""
    for reason, rival in problem.rivals:
        other = decide([rival]) if rival else None
        if rival is None or other is None or other.verdict != "refuted":
            holds = "; then it holds" if other and other.verdict == "proved" else ""
            cause, _, mend = reason.rpartition(". ")
            return Decision("unknown", f"it fails as it was read, but {cause + holds + '. ' + mend if cause else mend}")
        if rival.step == problem.step:  # its instance meets more givens
            refutation = other
    return refutation


def _without_instance(problem: Problem) -> Decision:
    try:
        contradicts = Prover(replace(problem, step=None)).finds_contradiction()
    except (Undefined, Unsupported):
        contradicts = False
    if contradicts:
        return Decision("unknown", "the givens contradict each other, so anything would follow. Drop or correct one")
    return Decision("unknown", "no instance of the givens was found: they may contradict each other")
