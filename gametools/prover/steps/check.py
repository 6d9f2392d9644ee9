"""Check each step of a LaTeX text."""

import numbers
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from gametools.base.errors import InputError, require_at_most
from gametools.base.progress import announce
from gametools.latex.displays import read_document
from gametools.latex.document import MAX_GIVENS, Unposed, steps_in
from gametools.latex.printing import latex
from gametools.latex.tokens import Unreadable
from gametools.prover.steps.result import Decision, Step, Steps, lines_text
from gametools.prover.worker import Stopped, run_within

MAX_CHARACTERS = 1_000_000
MAX_SECONDS = 86_400
_PATIENCE = 20  # the limit is on CPU time, so that a busy machine changes no verdict


def check_steps(text: str, given: str | Iterable[str] | None, timeout: float) -> Steps:
    """The verdict on each step in ``text``, under ``given``, with ``timeout`` seconds for each."""
    givens = (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if wrong := [each for each in givens if not isinstance(each, str)]:
        raise InputError(f'A given must be text, as in "x > 0", not {type(wrong[0]).__name__}.')
    if not isinstance(timeout, numbers.Real) or not 0 < float(timeout) <= MAX_SECONDS:
        raise InputError(f"The timeout is {timeout!r}. Give seconds above 0 and up to {MAX_SECONDS:,}.")
    require_at_most(len(text), MAX_CHARACTERS, "The length of the text", "Split it.")
    require_at_most(len(givens), MAX_GIVENS, "The number of givens", "Keep those that the steps need.")
    document = read_document(text)
    unposed = steps_in(document, givens)
    unread = f"A file named at {lines_text(document.included)} was not opened: check it by itself, with its macros."
    notes = (unread,) * bool(document.included)
    if not unposed:
        raise InputError(" ".join([r"There is no step to check: no display, such as \[ … \], has a relation.", *notes]))
    steps = []
    for each in unposed:
        announce("Checking steps", len(steps), len(unposed))
        steps.append(_checked(each, float(timeout)))
    announce("Checking steps", len(steps), len(unposed))
    claims = (step.verdict for step in steps if step.verdict != "assumed")
    verdict = min(claims, key=["refuted", "unknown", "proved"].index, default="unknown")
    return Steps(verdict=verdict, steps=tuple(steps), notes=notes)


def _checked(unposed: Unposed, seconds: float) -> Step:
    if unposed.role == "definition":
        return Step(line=unposed.line, reading=unposed.reading(), verdict="assumed")
    try:
        problems = unposed.problems()
    except Unreadable as error:
        return Step(line=unposed.line, reading=None, verdict="unknown", reason=str(error))
    assert problems[0].step
    try:
        decision: Decision = run_within(f"{__package__}.decision.decide", (problems,), seconds, _PATIENCE)
    except Stopped as error:
        decision = Decision("unknown", str(error))
    if decision.verdict == "refuted":
        with suppress(Stopped):
            hypothesis = run_within(f"{__package__}.hints.missing_hypothesis", (problems[0],), seconds, _PATIENCE)
            decision = replace(decision, missing=(hypothesis,) if hypothesis else ())
    return Step(
        line=unposed.line,
        reading=latex(problems[0].step),
        verdict=decision.verdict,
        counterexample=decision.counterexample,
        missing_assumptions=decision.missing,
        reason=decision.reason,
        notes=tuple(unposed.notes(problems[0])),
    )
