"""Prove or refute an identity or inequality over the reals."""

import numbers
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gametools.base.errors import GametoolsWarning, InputError, require_at_most
from gametools.base.report import Report
from gametools.base.result import Result
from gametools.formulas.misreadings import lookalikes, misreadings
from gametools.formulas.parser import MAX_CHARACTERS, parse
from gametools.formulas.syntax import requirements, symbol_names
from gametools.formulas.typesetting import formulas, prose_html, prose_text
from gametools.prover.worker import decide_within

MAX_SYMBOLS = 200
MAX_SECONDS = 86_400

_EXIT_CODES = {"proved": 0, "refuted": 1, "unknown": 3}


@dataclass(frozen=True, kw_only=True, repr=False)
class Proof(Result):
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
        return _EXIT_CODES[self.verdict]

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
    needs = (need for text in texts for need in requirements(parse(text)) if symbol_names(need))
    return formulas(dict.fromkeys(map(str, needs)))


def prove(claim: str, assume: str | Iterable[str] | None = (), *, timeout: float = 10.0) -> Proof:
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
    texts = as_texts(assume, claim)
    if not isinstance(timeout, numbers.Real) or not 0 < float(timeout) <= MAX_SECONDS:
        raise InputError(f"The timeout is {timeout!r}. Give seconds above 0 and up to {MAX_SECONDS:,}.")
    length = sum(map(len, texts))
    require_at_most(length, MAX_CHARACTERS, "The length of the claim and its assumptions", "Split the claim.")
    names = sorted({name for text in texts for name in symbol_names(parse(text))})
    require_at_most(len(names), MAX_SYMBOLS, "The number of symbols", "Split the claim.")

    answer = decide_within(texts[0], texts[1:], float(timeout))
    if answer["verdict"] == "contradictory":
        raise InputError(
            f"The assumptions contradict each other: no real values satisfy {'; '.join(texts[1:])[:300]}. "
            "Anything would follow from them, so drop or correct one."
        )
    doubts = misreadings(names)
    if answer["verdict"] != "proved":  # what holds for a free xy holds for x*y too
        for doubt in doubts:
            warnings.warn(doubt, GametoolsWarning, stacklevel=2)
    return Proof(
        verdict=answer["verdict"],
        claim=texts[0],
        assumptions=tuple(texts[1:]),
        symbols=tuple(names),
        counterexample=answer.get("counterexample"),
        missing_assumptions=tuple(answer.get("missing_assumptions", ())),
        reason=answer.get("reason"),
        warnings=(*doubts, *lookalikes(texts, names)),
    )


def as_texts(assume: str | Iterable[str] | None, *first: str) -> list[str]:
    """One assumption, several or none as a list, after the texts in ``first``."""
    if isinstance(assume, str) or not isinstance(assume, Iterable):
        assume = [] if assume is None else [assume]
    texts = [*first, *assume]
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f'A claim or assumption must be text, as in "x >= 0", not {type(text).__name__}.')
    return [text.strip() for text in texts]
