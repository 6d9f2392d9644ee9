"""Check each step of a LaTeX text, and show what was found in a terminal or a notebook."""

import html
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from gametools.base.errors import InputError, require_at_most
from gametools.base.progress import announce
from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.formulas.printing import latex
from gametools.latex.displays import read_document
from gametools.latex.document import MAX_GIVENS, Unposed, steps_in
from gametools.latex.tokens import Unreadable
from gametools.prover.questions import EXIT_CODES, as_texts, checked_timeout
from gametools.prover.worker import Stopped, decide_within, run_within

MAX_CHARACTERS = 1_000_000
_PATIENCE = 20  # the limit is on CPU time, so that a busy machine changes no verdict


@dataclass(frozen=True, kw_only=True)
class Step:
    """One relation of a display.

    Attributes
    ----------
    line
        The line of the file on which its relation sign stands.
    reading
        How it was read, in LaTeX; None if it could not be.
    verdict
        "proved", "refuted" or "unknown" for a claim, and "assumed" for a definition.
    counterexample
        If refuted, each name's exact value as text; otherwise None.
    missing_assumptions
        A given with which it is proved, or a condition that one of its terms needs.
    reason
        The two sides at the counterexample, or why the verdict is unknown.
    notes
        What was taken for granted, or left out, in reading it.
    """

    line: int
    reading: str | None
    verdict: str
    counterexample: Mapping[str, str] | None = None
    missing_assumptions: tuple[str, ...] = ()
    reason: str | None = None
    notes: tuple[str, ...] = ()

    def findings(self) -> list[str]:
        point = "; ".join(f"{name} = {value}" for name, value in (self.counterexample or {}).items())
        found = {
            "proved": [],
            "assumed": [],
            "refuted": [f"Line {self.line} fails{f' at {point}' if point else ''}. There {self.reason}."],
            "unknown": [f"Line {self.line} is unknown: {self.reason}."],
        }[self.verdict]
        return found + [f"Line {self.line} lacks the hypothesis: {text}" for text in self.missing_assumptions]


@dataclass(frozen=True, kw_only=True, repr=False)
class Steps(Result):
    """What `steps` decided.

    Attributes
    ----------
    verdict
        "refuted" if any step is; "proved" if there are claims and all are; otherwise "unknown".
    steps
        Each `Step`, in the file's order.
    notes
        What was left out of the file.
    """

    verdict: str
    steps: tuple[Step, ...]
    notes: tuple[str, ...] = ()

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def report(self) -> Report:
        rows = tuple((step.line, step.verdict, step.reading or "(not read)") for step in self.steps)
        return Report(self._headline(), (Table(("line", "verdict", "reading"), rows),), self._notes())

    def _headline(self) -> str:
        counts = Counter(step.verdict for step in self.steps)
        defined = f"{counts['assumed']} definition{'s' * (counts['assumed'] > 1)}"
        if counts["assumed"] == len(self.steps):
            return f"Unknown: there is no claim to check, only {defined}."
        if self.verdict == "proved":
            held = f"all {counts['proved']} steps hold" if counts["proved"] > 1 else "the one step holds"
            return f"Proved: {held}{f', beside {defined}' if counts['assumed'] else ''}."
        first = next(step.line for step in self.steps if step.verdict == self.verdict)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in (*EXIT_CODES, "assumed") if counts[verdict])
        if self.verdict == "refuted":
            return f"Refuted: the first step that fails is on line {first} ({tally})."
        return f"Unknown: the first step that is not decided is on line {first} ({tally})."

    def _notes(self) -> tuple[str, ...]:
        lines: dict[str, list[int]] = {}
        for step in self.steps:
            for note in step.notes:
                lines.setdefault(note, []).append(step.line)
        shared = (f"{note} ({lines_text(own)})." for note, own in lines.items())
        return (*(finding for step in self.steps for finding in step.findings()), *shared, *self.notes)

    def _repr_html_(self) -> str:
        """Only readings are typeset: they are printed from our own trees. All else is shown as text."""
        rows = (
            f"<tr><td>{step.line}</td><td>{step.verdict}</td><td style='text-align:left'>"
            + (rf"$\displaystyle {html.escape(step.reading)}$" if step.reading else "(not read)")
            + "</td></tr>"
            for step in self.steps
        )
        head = "<thead><tr><th>line</th><th>verdict</th><th style='text-align:left'>reading</th></tr></thead>"
        table = f"<table>{head}<tbody>{''.join(rows)}</tbody></table>"
        return Report(self._headline()).to_html() + table + Report("", notes=self._notes()).to_html()


def lines_text(lines: list[int]) -> str:
    distinct = list(dict.fromkeys(lines))
    return f"line{'s' * (len(distinct) > 1)} {', '.join(map(str, distinct[:8]))}{', …' * (len(distinct) > 8)}"


def check_steps(text: str, given: str | Iterable[str] | None, timeout: float) -> Steps:
    """The verdict on each step in ``text``, under ``given``, with ``timeout`` seconds for each."""
    givens, seconds = as_texts(given, 'A given must be text, as in "x > 0"'), checked_timeout(timeout)
    require_at_most(len(text), MAX_CHARACTERS, "The length of the text", "Split it.")
    require_at_most(len(givens), MAX_GIVENS, "The number of givens", "Keep those that the steps need.")
    document = read_document(text)
    unposed = steps_in(document, givens)
    unread = f"A file named at {lines_text(document.included)} was not opened: check it by itself, with its macros."
    notes = (unread,) * bool(document.included)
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
        return Step(line=unposed.line, reading=unposed.reading(), verdict="assumed")
    try:
        problems = unposed.problems()
    except Unreadable as error:
        return Step(line=unposed.line, reading=None, verdict="unknown", reason=str(error))
    assert problems[0].step
    decision = decide_within("decide_step", (problems,), seconds, _PATIENCE)
    if decision.verdict == "refuted":
        decision = replace(decision, reason="the left side is {} and the right side is {}".format(*decision.sides))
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
