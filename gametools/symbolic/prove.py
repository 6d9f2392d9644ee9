"""Prove or refute an identity or inequality over the reals."""

import numbers
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gametools.base.errors import InputError, require_at_most
from gametools.base.report import Report
from gametools.base.result import Result
from gametools.symbolic.parser import MAX_CHARACTERS, parse
from gametools.symbolic.syntax import requirements, symbol_names
from gametools.symbolic.worker import decide_within

MAX_SYMBOLS = 200
MAX_SECONDS = 86_400

_EXIT_CODES = {"proved": 0, "refuted": 1, "unknown": 3}
_NOT_CONSTANTS = ("pi", "π", "inf", "oo")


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
    """

    verdict: str
    claim: str
    assumptions: tuple[str, ...]
    symbols: tuple[str, ...]
    counterexample: Mapping[str, str] | None = None
    missing_assumptions: tuple[str, ...] = ()
    reason: str | None = None

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.verdict]

    def report(self) -> Report:
        notes = [f"Missing assumption: {text}" for text in self.missing_assumptions]
        if self.counterexample and any("CRootOf" in value for value in self.counterexample.values()):
            notes.append("CRootOf(p, k) is the k-th real root of p, counted upwards from 0.")
        if self.verdict == "proved" and (implied := _definedness(self.assumptions)):
            notes.append(f"A comparison in an assumption holds only where it is defined: {implied}.")
        return Report(self._headline(), notes=(*notes, *_name_warnings(self.symbols)))

    def _headline(self) -> str:
        if self.verdict == "proved":
            scope = f" for all real {', '.join(self.symbols)}" if self.symbols else ""
            given = "; ".join(self.assumptions)
            return f"Proved: {self.claim}{scope}{f' with {given}' if given else ''}."
        if self.verdict == "unknown":
            return f"Unknown: {self.reason}."
        point = ", ".join(f"{name} = {value}" for name, value in (self.counterexample or {}).items())
        return f"Refuted at {point}: there {self.reason}." if point else f"Refuted: {self.reason}."


def _definedness(texts: tuple[str, ...]) -> str:
    needs = (need for text in texts for need in requirements(parse(text)) if symbol_names(need))
    return ", ".join(dict.fromkeys(map(str, needs)))


def _name_warnings(names: tuple[str, ...]) -> list[str]:
    notes = [f"{name} is a free symbol here, not a constant." for name in names if name in _NOT_CONSTANTS]
    first_of_form: dict[str, str] = {}
    for name in names:
        first = first_of_form.setdefault(unicodedata.normalize("NFKC", name), name)
        if first != name:
            notes.append(f"{first} ({first!a}) and {name} ({name!a}) look alike but are different symbols.")
    return notes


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
    texts = _texts(claim, assume)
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
    return Proof(
        verdict=answer["verdict"],
        claim=texts[0],
        assumptions=tuple(texts[1:]),
        symbols=tuple(names),
        counterexample=answer.get("counterexample"),
        missing_assumptions=tuple(answer.get("missing_assumptions", ())),
        reason=answer.get("reason"),
    )


def _texts(claim: str, assume: str | Iterable[str] | None) -> list[str]:
    if isinstance(assume, str) or not isinstance(assume, Iterable):
        assume = [] if assume is None else [assume]
    texts = [claim, *assume]
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f'A claim or assumption must be text, as in "x >= 0", not {type(text).__name__}.')
    return [text.strip() for text in texts]
