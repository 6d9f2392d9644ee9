"""Check each step of a LaTeX text."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from gametools.base.errors import InputError, require_at_most
from gametools.base.progress import announce
from gametools.formulas.printing import latex
from gametools.latex.displays import read_document
from gametools.latex.document import MAX_GIVENS, Unposed, steps_in
from gametools.latex.sources import Project
from gametools.latex.tokens import Unreadable, file_of, place
from gametools.prover.questions import as_texts, checked_timeout
from gametools.prover.steps.result import Step, Steps
from gametools.prover.worker import Stopped, decide_within, run_within

_PATIENCE = 20  # the limit is on CPU time, so that a busy machine changes no verdict


def check_steps(text: Project | str, given: str | Iterable[str] | None, timeout: float) -> Steps:
    """The verdict on each step in ``text``, under ``given``, with ``timeout`` seconds for each."""
    givens, seconds = as_texts(given, 'A given must be text, as in "x > 0"'), checked_timeout(timeout)
    require_at_most(len(givens), MAX_GIVENS, "The number of givens", "Keep those that the steps need.")
    document = read_document(text)
    unposed = steps_in(document, givens)
    missing = (piece for piece in document.pieces if piece.kind == "missing")
    notes = tuple(f"The file {piece.text!r}, named at {place(piece.line)}, was not opened." for piece in missing)
    if not unposed:
        raise InputError(" ".join([r"There is no step to check: no display, such as \[ … \], has a relation.", *notes]))
    steps: list[Step] = []
    for each in unposed:
        announce("Checking steps", len(steps), len(unposed))
        steps.append(_checked(each, seconds))
    announce("Checking steps", len(steps), len(unposed))
    claims = (step.verdict for step in steps if step.verdict != "assumed")
    verdict = min(claims, key=["refuted", "unknown", "proved"].index, default="unknown")
    return Steps(verdict=verdict, steps=tuple(steps), notes=notes)


def _checked(unposed: Unposed, seconds: float) -> Step:
    if unposed.role == "definition":
        return Step(
            file=file_of(unposed.line),
            line=int(unposed.line),
            source=unposed.source,
            reading=unposed.reading(),
            verdict="assumed",
        )
    try:
        problems = unposed.problems()
    except Unreadable as error:
        return Step(
            file=file_of(unposed.line),
            line=int(unposed.line),
            source=unposed.source,
            reading=None,
            verdict="unknown",
            reason=str(error),
        )
    assert problems[0].step
    decision = decide_within("decide_step", (problems,), seconds, _PATIENCE)
    if decision.verdict == "refuted":
        decision = replace(decision, reason="the left side is {} and the right side is {}".format(*decision.sides))
        with suppress(Stopped):
            hypothesis = run_within("gametools.prover.hints.missing_hypothesis", (problems[0],), seconds, _PATIENCE)
            decision = replace(decision, missing=(hypothesis,) if hypothesis else ())
    return Step(
        file=file_of(unposed.line),
        line=int(unposed.line),
        source=unposed.source,
        reading=latex(problems[0].step),
        verdict=decision.verdict,
        counterexample=decision.counterexample,
        missing_assumptions=decision.missing,
        reason=decision.reason,
        notes=tuple(unposed.notes(problems[0])),
    )
