"""Prove or refute an identity or inequality over the reals."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.base.report import Report
from gametools.base.result import Result
from gametools.formulas.infix import CLAIMS, MAX_CHARACTERS, as_typed, parse
from gametools.formulas.operators import requirements
from gametools.formulas.printing import GREEK, formulas, prose_html, prose_text
from gametools.prover.questions import EXIT_CODES, as_texts, checked_timeout
from gametools.prover.worker import decide_within

MAX_SYMBOLS = 200
_NOT_CONSTANTS = ("pi", "π", "inf", "oo")
_LONGEST_PRODUCT = 60
_EULER = re.compile(r"(?<![\w.])e\s*(?:\^|\*\*)|\b(?:exp|log|ln)\s*\(")


@dataclass(frozen=True, kw_only=True, repr=False)
class ClaimResult(Result):
    """What `prove` decided.

    Attributes
    ----------
    verdict
        "proved", "refuted" or "unknown".
    counterexample
        If refuted, each symbol's exact value as text; otherwise None.
    missing_assumptions
        What must be assumed for every term of the claim to be defined.
    reason
        How the claim reads at the counterexample, or why the verdict is unknown.
    warnings
        Where the text may have been read otherwise than it was meant.
    """

    verdict: str
    claim: str
    assumptions: tuple[str, ...]
    symbols: tuple[str, ...]
    counterexample: Mapping[str, str] | None = None
    missing_assumptions: tuple[str, ...] = ()
    reason: str | None = None
    warnings: tuple[str, ...] = ()

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def report(self) -> Report:
        headline, *notes = map(prose_text, self._prose())
        return Report(headline, notes=tuple(notes))

    def _repr_html_(self) -> str:
        headline, *notes = map(prose_html, self._prose())
        claim = [] if self.verdict == "proved" else [prose_html(f"The claim: `{self.claim}`{self._given()}.")]
        return f"<div><p><strong>{headline}</strong></p>{''.join(f'<p>{note}</p>' for note in claim + notes)}</div>"

    def _prose(self) -> list[str]:
        notes = [f"Missing assumption: `{text}`" for text in self.missing_assumptions]
        if self.counterexample and any("CRootOf" in value for value in self.counterexample.values()):
            notes.append("CRootOf(p, k) is the k-th real root of p, counted upwards from 0.")
        if self.verdict == "proved" and (implied := _definedness(self.assumptions)):
            notes.append(f"A comparison in an assumption holds only where it is defined: {implied}.")
        return [self._headline(), *notes, *self.warnings]

    def _given(self) -> str:
        return f" with {formulas(self.assumptions, '; ')}" if self.assumptions else ""

    def _headline(self) -> str:
        if self.verdict == "proved":
            scope = f" for all real {formulas(self.symbols)}" if self.symbols else ""
            return f"Proved: `{self.claim}`{scope}{self._given()}."
        if self.verdict == "unknown":
            return f"Unknown: {self.reason}."
        point = formulas(f"{name} = {value}" for name, value in (self.counterexample or {}).items())
        reading = formulas((self.reason or "").rsplit(" reads ", 1), " reads ")
        return f"Refuted at {point}: there {reading}." if point else f"Refuted: {reading}."


def _definedness(texts: tuple[str, ...]) -> str:
    needs = (need for text in texts for need in requirements(parse(text)) if need.symbols())
    return formulas(dict.fromkeys(map(as_typed, needs)))


def prove(claim: str, assume: str | Iterable[str] | None = (), *, timeout: float = 10.0) -> ClaimResult:
    """Decide whether a claim holds for all real values of its symbols that meet the assumptions.

    Parameters
    ----------
    claim
        An identity or inequality, such as ``"1 - a^2 <= -(a-1)^2"``. It is never run as code.
    assume
        One assumption or several, in the same grammar.
    timeout
        Seconds after which the verdict is "unknown".

    Raises
    ------
    InputError
        If a text cannot be read or is past a limit, or if the assumptions contradict each other.
    """
    texts, seconds = [*as_texts([claim]), *as_texts(assume)], checked_timeout(timeout)
    length = sum(map(len, texts))
    require_at_most(length, MAX_CHARACTERS, "The length of the claim and its assumptions", "Split the claim.")
    names = sorted({name for text in texts for name in parse(text).stems()})
    require_at_most(len(names), MAX_SYMBOLS, "The number of symbols", "Split the claim.")

    answer = decide_within("decide_text", (texts[0], texts[1:]), seconds)
    if answer.verdict == "contradictory":
        raise InputError(
            f"The assumptions contradict each other: no real values satisfy {'; '.join(texts[1:])[:300]}. "
            "Anything would follow from them, so drop or correct one."
        )
    doubts = _misreadings(names)
    if answer.verdict != "proved":  # what holds for a free xy holds for x*y too
        for doubt in doubts:
            warnings.warn(doubt, GametoolsWarning, stacklevel=2)
    return ClaimResult(
        verdict=answer.verdict,
        claim=texts[0],
        assumptions=tuple(texts[1:]),
        symbols=tuple(names),
        counterexample=answer.counterexample,
        missing_assumptions=answer.missing,
        reason=answer.reason,
        warnings=(*doubts, *_lookalikes(texts, names)),
    )


def _misreadings(names: Sequence[str]) -> list[str]:
    """A sentence for each place where an operator seems to be missing."""
    return [
        f"{name} is read as one symbol. If you mean {meant}, write that."
        for name in names
        if name not in GREEK and len(name) <= _LONGEST_PRODUCT and (meant := _other_reading(name, names))
    ]


def _other_reading(name: str, names: Sequence[str]) -> str | None:
    others = [other for other in names if other != name]
    if factors := _factors(name, others):
        return f"the product {'*'.join(factors)}"
    for function in CLAIMS.calls():
        if name.startswith(function) and (factors := _factors(name.removeprefix(function), others)):
            return f"{function}({'*'.join(factors)})"
    if name.isalpha() and any(sorted(other) == sorted(name) for other in others):
        return f"the product {'*'.join(name)}"
    # A power that was pasted from a PDF; x2 beside x1 is a label.
    stem, digit = name[:-1], name[-1]
    numbered = any(other[:-1] == stem and other[-1] in "01" for other in others)
    if digit in "23456789" and not numbered and (factors := _factors(stem, others)):
        return f"{'*'.join(factors)}^{digit}"
    return None


def _factors(word: str, names: Sequence[str]) -> list[str]:
    """Names that spell the word, or none."""
    spelt: dict[int, list[str]] = {0: []}
    for start in range(len(word)):
        for name in names if start in spelt else ():
            if word.startswith(name, start):
                spelt.setdefault(start + len(name), [*spelt[start], name])
    return spelt.get(len(word), [])


def _lookalikes(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    """A sentence for each symbol that looks like a constant, or like another symbol."""
    constants = (*_NOT_CONSTANTS, "e") if any(map(_EULER.search, texts)) else _NOT_CONSTANTS
    notes = [f"{name} is a free symbol here, not a constant." for name in names if name in constants]
    first_of_form: dict[str, str] = {}
    for name in names:
        first = first_of_form.setdefault(unicodedata.normalize("NFKC", name).replace("′", "'"), name)
        if first != name:
            notes.append(f"{first} ({first!a}) and {name} ({name!a}) look alike but are different symbols.")
    return notes
