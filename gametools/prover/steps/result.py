"""What `steps` found, and how it is shown in a terminal or a notebook."""

import html
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from gametools.base.report import Cell, Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.prover.questions import EXIT_CODES

VERDICTS = ("proved", "follows", "refuted", "suspect", "unknown", "assumed")
RESTS_ON_CLAIMS = "it rests on the claims at"
_LONGEST_TABLE = 40
_MOST_LISTED = 5
_NOT_READ = "(not read)"


@dataclass(frozen=True)
class Source:
    """A place in the document, and what stands there, as LaTeX with macros expanded or as words.

    ``file`` is relative to the main file, and empty for LaTeX that was given as text. ``line`` is 0 for a given that
    was passed as an argument.
    """

    file: str
    line: int
    text: str = ""

    def __str__(self) -> str:
        return "--given" if not self.line else f"{self.file}:{self.line}" if self.file else f"line {self.line}"


@dataclass(frozen=True, kw_only=True)
class Step:
    """One relation of a display.

    Attributes
    ----------
    file, line
        Where its relation sign stands. The file is relative to the main one.
    source
        The relation as it was written, with macros expanded.
    reading
        How it was read, in LaTeX; None if it could not be.
    verdict
        "proved"; "follows" if the proof rests on something that is not itself established; "refuted"; "suspect" if
        it fails under what was read, and its ``correction`` is proved; "assumed" for a definition or a hypothesis;
        or "unknown".
    uses
        What the proof of the step, or of its correction, rests on.
    unread
        What bears on it, and was not understood.
    correction
        A small edit of a failing step that is proved, as the whole relation in LaTeX.
    counterexample
        If it is refuted or suspect, each name's exact value as text; otherwise None.
    missing_assumptions
        A given with which it is proved, or a condition that one of its terms needs.
    reason
        The two sides at the counterexample, or why the verdict is not "proved".
    notes
        What was taken for granted, or left out, in reading it.
    """

    file: str = ""
    line: int
    source: str = ""
    reading: str | None = None
    verdict: str
    uses: tuple[Source, ...] = ()
    unread: tuple[Source, ...] = ()
    correction: str | None = None
    counterexample: Mapping[str, str] | None = None
    missing_assumptions: tuple[str, ...] = ()
    reason: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def place(self) -> Source:
        return Source(self.file, self.line)


@dataclass(frozen=True, kw_only=True, repr=False)
class Steps(Result):
    """What `steps` decided.

    Attributes
    ----------
    verdict
        "refuted" if any step is; "proved" if there are claims and all are; otherwise "unknown".
    steps
        Each `Step`, in the document's order.
    notes
        What was left out of the document.
    """

    verdict: str
    steps: tuple[Step, ...]
    notes: tuple[str, ...] = ()
    folder: str = field(default="", metadata=NOT_IN_JSON)
    """The path from the working directory to the main file's folder, so that an editor can open a printed place."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def table(self) -> Table:
        if len({step.file for step in self.steps}) > 1:
            rows = tuple((step.file, step.line, step.verdict, step.reading or _NOT_READ) for step in self.steps)
            return Table(("file", "line", "verdict", "reading"), rows)
        return Table(
            ("line", "verdict", "reading"), tuple((s.line, s.verdict, s.reading or _NOT_READ) for s in self.steps)
        )

    def report(self) -> Report:
        """A short derivation shows every step. A paper shows its slips, its counts, and what would unlock most."""
        slips = [step for step in self.steps if step.verdict in ("refuted", "suspect")]
        is_short = len(self.steps) <= _LONGEST_TABLE and len({step.file for step in self.steps}) == 1
        leading = [step for step in slips if step.correction or not is_short]
        lead = "\n".join(line for step in leading for line in self._findings(step)) or None
        if is_short:
            return Report(self._headline(), (self.table(),), self._notes(leading), lead)
        counts = Counter((step.file, step.verdict) for step in self.steps)
        files = dict.fromkeys(step.file for step in self.steps)
        rows: tuple[tuple[Cell, ...], ...] = tuple(
            (file, *(counts[file, verdict] for verdict in VERDICTS)) for file in files
        )
        notes = (
            *self._first_reason(),
            *self._unlocking(),
            *self.notes,
            "--report FILE.html and --json give every step.",
        )
        return Report(self._headline(), (Table(("file", *VERDICTS), rows),), notes, lead)

    def _headline(self) -> str:
        counts = Counter(step.verdict for step in self.steps)
        defined = f"{counts['assumed']} definition{'s' * (counts['assumed'] > 1)}"
        if counts["assumed"] == len(self.steps):
            return f"Unknown: there is no claim to check, only {defined}."
        if self.verdict == "proved":
            held = f"all {counts['proved']} steps hold" if counts["proved"] > 1 else "the one step holds"
            return f"Proved: {held}{f', beside {defined}' if counts['assumed'] else ''}."
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
        worst = next(verdict for verdict in ("refuted", "suspect", "unknown", "follows") if counts[verdict])
        first = next(step for step in self.steps if step.verdict == worst)
        where = f"at {first.place}" if len({step.file for step in self.steps}) > 1 else f"on line {first.line}"
        what = {"refuted": "fails", "suspect": "is suspect", "unknown": "is not decided", "follows": "only follows"}
        return f"{self.verdict.title()}: the first step that {what[worst]} is {where} ({tally})."

    def _path(self, source: Source) -> str:
        return f"{self.folder}{source}" if source.file else str(source).capitalize()

    def _findings(self, step: Step) -> Iterator[str]:
        where = self._path(step.place)
        point = "; ".join(f"{name} = {value}" for name, value in (step.counterexample or {}).items())
        if step.verdict == "refuted":
            yield f"{where}: refuted: it fails{f' at {point}' if point else ''}. There {step.reason}."
        elif step.reason:
            yield f"{where}: {step.verdict}: {step.reason}."
        if step.correction:
            yield f"    read as: {step.reading}"
            yield f"    proved:  {step.correction}"
            yield f"    change:  {_change(step.reading or '', step.correction)}"
        for text in step.missing_assumptions:
            yield f"    it lacks the hypothesis: {text}"

    def _first_reason(self) -> Iterator[str]:
        """Why the first unknown step is so, and the first that follows from a guess of its own."""
        unknown = [step for step in self.steps if step.verdict == "unknown"]
        following = [step for step in self.steps if step.verdict == "follows"]
        following.sort(key=lambda step: (step.reason or "").startswith(RESTS_ON_CLAIMS))
        for step in (*unknown[:1], *following[:1]):
            yield from self._findings(step) if step.reason else ()

    def _unlocking(self) -> Iterator[str]:
        """The hypotheses, and the passages that were not understood, on which most steps wait."""
        waiting = [step for step in self.steps if step.verdict in ("unknown", "follows")]
        lacking = Counter(text for step in waiting for text in step.missing_assumptions)
        for text, count in lacking.most_common(_MOST_LISTED):
            where = self._path(next(step.place for step in waiting if text in step.missing_assumptions))
            yield f"{where}: {_steps(count)} from here on would be helped by `% given: {text}`"
        unread = Counter(source for step in waiting if step.counterexample is None for source in step.unread[:1])
        for source, count in unread.most_common(_MOST_LISTED):
            if count > 1:
                yield f"{self._path(source)}: not fully read, and {_steps(count)} may rest on it: {source.text[:100]}"

    def _notes(self, shown: Collection[Step] = ()) -> tuple[str, ...]:
        lines: dict[str, list[int]] = {}
        for step in self.steps:
            for note in step.notes:
                lines.setdefault(note, []).append(step.line)
        shared = (f"{note} ({_lines_text(own)})." for note, own in lines.items())
        findings = (finding for step in self.steps if step not in shown for finding in self._findings(step))
        return (*findings, *shared, *self.notes)

    def _repr_html_(self) -> str:
        """Only readings are typeset: they are printed from our own trees. All else is shown as text."""
        rows = (
            f"<tr><td>{html.escape(str(step.place))}</td><td>{step.verdict}</td><td style='text-align:left'>"
            + (rf"$\displaystyle {html.escape(step.reading)}$" if step.reading else _NOT_READ)
            + "</td></tr>"
            for step in self.steps
        )
        head = "<thead><tr><th>place</th><th>verdict</th><th style='text-align:left'>reading</th></tr></thead>"
        table = f"<table>{head}<tbody>{''.join(rows)}</tbody></table>"
        return Report(self._headline()).to_html() + table + Report("", notes=self._notes()).to_html()


def _change(written: str, mended: str) -> str:
    """The stretches of ``written`` that differ in ``mended``, with the words around a mere addition or cut."""
    old, new = written.split(), mended.split()
    changes = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        context = kind != "replace" and min(start, new_start, 1)
        after = kind != "replace"
        if kind != "equal":
            parts = old[start - context : end + after], new[new_start - context : new_end + after]
            changes.append("  →  ".join(map(" ".join, parts)))
    return ";  ".join(dict.fromkeys(changes))


def _steps(count: int) -> str:
    return f"{count} step{'s' * (count > 1)}"


def _lines_text(lines: Iterable[int]) -> str:
    distinct = list(dict.fromkeys(lines))
    return f"line{'s' * (len(distinct) > 1)} {', '.join(map(str, distinct[:8]))}{', …' * (len(distinct) > 8)}"
