"""Decide a claim, for `prove`, `derive` and `steps`. Nothing here keeps time: `worker` ends the process at the limit.

A counterexample is a point where the premises hold, every term of the claim is defined, and the claim is false. With
none, the claim is proved if the premises hold at some point and imply that every term is defined.

A claim about real numbers alone goes to `reals`, whichever reader read it. A step with vectors, sums, expectations or
functions is proved in `algebraic`, which puts its questions to `reals`, or refuted in `instances`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from gametools.formulas.arithmetic import MAX_ROOT
from gametools.formulas.infix import MAX_DEGREE, MAX_DIGITS, MAX_EXPONENT, as_typed, parse, size
from gametools.formulas.intervals import Undecided
from gametools.formulas.operators import OPERATORS, rational, requirements
from gametools.formulas.printing import latex
from gametools.formulas.tree import RELATIONS, SCALAR, Node, Symbol, named, negation, replaced
from gametools.latex.problem import StepProblem
from gametools.prover.algebraic.normal_form import MaybeUndefined
from gametools.prover.algebraic.polynomials import Unsupported
from gametools.prover.algebraic.prover import QUICK, THOROUGH, Prover, proves, proves_by_induction
from gametools.prover.instances.description import describe
from gametools.prover.instances.search import Refuter, has_open_field
from gametools.prover.questions import Decision
from gametools.prover.reals.encoding import start_afresh
from gametools.prover.reals.points import Point, sides_at
from gametools.prover.reals.search import satisfy

_CONTRADICTORY = "the givens contradict each other, so anything would follow. Drop or correct one"


def decide_text(claim: str, assumptions: list[str]) -> Decision:
    """For a claim and its assumptions as `prove` reads them."""
    return decide_claim(parse(claim), list(map(parse, assumptions)), as_typed)


def decide_claim(claim: Node, premises: Sequence[Node], show: Callable[[Node], str]) -> Decision:
    """For statements about real numbers. ``show`` writes a relation as its reader would read it."""
    start_afresh()
    needs = requirements(claim)
    try:
        if point := _point_where(*premises, *needs, negation(claim)):
            failed = claim
            while failed.op not in RELATIONS:
                failed = next((part for part in failed.args if point.holds(negation(part))), failed.args[0])
            left, right = sides = sides_at(point, failed)
            return Decision("refuted", f"{show(failed)} reads {left} {failed.op} {right}", point.texts(), sides=sides)
    except Undecided as error:
        with suppress(Undecided):
            return Decision("unknown", str(error), missing=tuple(map(show, _unmet(needs, premises))))
        return Decision("unknown", str(error))
    try:
        if not _point_where(*premises):
            return Decision("contradictory")
        if not (missing := _unmet(needs, premises)):
            return Decision("proved")
        if _point_where(*premises, *missing):
            reason = "the claim holds wherever it is defined, but the assumptions allow points where it is not"
        else:
            reason = "the claim is undefined at every point that the assumptions allow"
        return Decision("unknown", reason, missing=tuple(map(show, missing)))
    except Undecided:
        reason = "there is no counterexample, but it was not shown that the assumptions can hold and define every term"
        return Decision("unknown", reason)


def _point_where(*statements: Node) -> Point | None:
    return satisfy(Node("and", statements))


def _unmet(needs: list[Node], premises: Sequence[Node]) -> list[Node]:
    missing: list[Node] = []
    for need in needs:  # innermost first, so the need's own terms are defined
        if _point_where(*premises, *missing, negation(need)):
            missing.append(need)
    return missing


def decide_step(problems: list[StepProblem]) -> Decision:
    """For the step of the first of the ``problems``. The others hold the givens that are not connected to it."""
    problem, *others = problems
    if stuck := next((other for other in others if not _can_hold(other)), None):
        return _without_instance(stuck)
    decision = _decide_about_numbers(problem) if _is_about_numbers(problem) else _decide_in_general(problem)
    return _despite_other_readings(decision, problem) if decision.verdict == "refuted" else decision


def _is_about_numbers(problem: StepProblem) -> bool:
    """Whether ``problem`` has only relations between unrelated real numbers, within the limits of `prove`."""
    names = {node.symbol for node in problem.nodes if node.symbol}
    is_plain = not problem.ranges and all(g.kind in ("relation", "shape") and not g.quantified for g in problem.givens)
    if not is_plain or any(Symbol(letter) in names for name in names for letter in name.letters):  # x_s may be x_t
        return False
    for node in problem.nodes:
        exponent = rational(node.args[1]) if node.op == "power" else 1
        has_value = node.op in ("number", "name") or OPERATORS[node.op].value
        is_modest = (
            exponent is not None and abs(exponent.numerator) <= MAX_EXPONENT and exponent.denominator <= MAX_ROOT
        )
        if node.shape != SCALAR or not has_value or not is_modest:
            return False
    sizes = (size(node) for node in problem.nodes if node.op in RELATIONS)
    return all(degree <= MAX_DEGREE and digits <= MAX_DIGITS for degree, digits in sizes)


def _decide_about_numbers(problem: StepProblem) -> Decision:
    assert problem.step
    plain = {node: named(str(node.symbol)) for node in problem.nodes if node.op == "name"}
    premises = [replaced(given.terms[0], plain) for given in problem.of_kind("relation")]
    decision = decide_claim(replaced(problem.step, plain), premises, latex)
    return Decision("unknown", _CONTRADICTORY) if decision.verdict == "contradictory" else decision


def _decide_in_general(problem: StepProblem) -> Decision:
    """Cheap attempts come before dear ones, and there is no verdict without an instance of the givens."""
    refuter = Refuter(problem)
    found = refuter.counterexample(thorough=False)
    prover, doubt = None, Decision("unknown", "no proof was found, and no counterexample. Split it into smaller steps")
    if found is None:
        if not refuter.givens_can_hold():
            return _without_instance(problem)
        try:
            prover = Prover(problem)
        except MaybeUndefined as error:
            doubt = Decision("unknown", "the givens do not show that all its terms are defined", missing=(str(error),))
        except Unsupported as error:
            doubt = Decision("unknown", f"no counterexample was found, and the prover stops because {error}")
        if prover and prover.proves(QUICK):
            return Decision("proved")
        found = refuter.counterexample(thorough=True)
    if found is not None:
        values, sides = describe(*found)
        return Decision("refuted", counterexample=values, sides=sides)
    if prover and (proves_by_induction(problem) or proves(problem, THOROUGH)):
        return Decision("proved")
    if prover and has_open_field(problem):
        mend = r"Say what its σ-field holds, as in `x is \mathcal{F}_t-measurable`"
        return Decision("unknown", f"no proof was found. {mend}")
    return doubt


def _despite_other_readings(refutation: Decision, problem: StepProblem) -> Decision:
    """The ``refutation``, if the step fails under every other reading too."""
    for advice, reading in problem.other_readings:
        other = decide_step([reading]) if reading else None
        if reading is None or other is None or other.verdict != "refuted":
            holds = "; then it holds" if other and other.verdict == "proved" else ""
            cause, _, mend = advice.rpartition(". ")
            return Decision("unknown", f"it fails as it was read, but {cause + holds + '. ' + mend if cause else mend}")
        if reading.step == problem.step:  # its instance meets more givens
            refutation = other
    return refutation


@lru_cache(maxsize=256)
def _can_hold(problem: StepProblem) -> bool:
    return Refuter(problem).givens_can_hold()


def _without_instance(problem: StepProblem) -> Decision:
    with suppress(MaybeUndefined, Unsupported):
        if Prover(replace(problem, step=None)).finds_contradiction():
            return Decision("unknown", _CONTRADICTORY)
    return Decision("unknown", "no instance of the givens was found: they may contradict each other")
