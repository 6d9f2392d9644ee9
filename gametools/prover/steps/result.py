"""What `steps` found, in a terminal and as mathematics in a notebook."""

import html
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from gametools.base.report import Report, Table
from gametools.base.result import Result

_EXIT_CODES = {"proved": 0, "refuted": 1, "unknown": 3}


@dataclass(frozen=True)
class Decision:
    verdict: str
    reason: str | None = None
    counterexample: Mapping[str, str] | None = None
    missing: tuple[str, ...] = ()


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
        return _EXIT_CODES[self.verdict]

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
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in (*_EXIT_CODES, "assumed") if counts[verdict])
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
