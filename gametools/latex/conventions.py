"""What the field's words say of a number: a step size is positive, and the δ of "probability 1 − δ" is below 1.

No one states these, so a proof that needs one only *follows*.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gametools.latex.sentences import Sentence
from gametools.latex.statements import lone_name, subject_text, tidy
from gametools.latex.tokens import spelling, split, tokenize

Bounds = tuple[tuple[str, int], ...]
_POSITIVE: Bounds = ((">", 0),)
_NAME = r"§(?P<formula>\d+)§"
_RATES = r"step[ -]?(?:size|length)|learning rate"
_COUNTS = r"number of (?:\w+ )?(?:iterations|rounds|steps|clients|workers|agents|players|samples)|batch[ -]?size"


def _called(nouns: str) -> str:
    return rf"\b(?P<noun>{nouns})s?(?: parameters?)?(?: is)? {_NAME}"


def _said_to_be(nouns: str) -> str:
    return rf"{_NAME} (?:is|be|are|denotes?) (?:an?|the) (?:\w+ )?(?P<noun>{nouns})s?\b"


_NOUNS: dict[str, Bounds] = {
    f"{_RATES}|accuracy|tolerance|radius": _POSITIVE,
    _COUNTS: ((">=", 1),),
    "momentum|discount factor": ((">=", 0), ("<=", 1)),
}
_PATTERNS = {wording(nouns): bounds for nouns, bounds in _NOUNS.items() for wording in (_called, _said_to_be)}
_PATTERNS[rf"{_NAME} ?[-–]* ?(?P<noun>smooth|lipschitz|strongly convex|strong convex)"] = ((">=", 0),)
_SPACE = re.compile(r"\\mathbb \{?R\}?\^\{?([a-zA-Z])(?![a-zA-Z]*[-+_])")
_CONFIDENCE = re.compile(rf"probability (?:of )?(?:at least )?{_NAME}")


class Convention(NamedTuple):
    """``name`` has no index, and stands for its whole family. ``words`` are those that describe it."""

    name: str
    bounds: Bounds
    line: int
    words: str


def family_of(stem: str) -> str:
    """``stem`` without its indices, so that γ and γ_k are one."""
    return re.sub(r"[_^]\{[#,()]+\}", "", stem)


def conventions_in(sentence: Sentence) -> Iterator[Convention]:
    def written(match: re.Match[str]) -> tuple[str, int]:
        piece = sentence.formulas[int(match["formula"])]
        return spelling(tidy(piece.formula.tokens)) if piece.formula else "", piece.line

    for pattern, bounds in _PATTERNS.items():
        for match in re.finditer(pattern, sentence.text, re.IGNORECASE):
            text, line = written(match)
            listed = re.sub(r"^\\\{(.+?)\\\}.*|^\((.+)\)-?$", r"\1\2", text).replace(r"\equiv ", "=")
            for part in split(tokenize(subject_text(tokenize(listed))), ","):
                if name := lone_name(part):
                    yield Convention(family_of(name.stem), bounds, line, match["noun"].lower())
    for piece in (piece for piece in sentence.formulas if piece.kind == "formula"):
        for size in _SPACE.findall(spelling(piece.formula.tokens) if piece.formula else ""):
            yield Convention(size, ((">=", 1),), piece.line, "a dimension")
    for match in _CONFIDENCE.finditer(sentence.text):
        text, line = written(match)
        if text.startswith("1-") and (name := lone_name(tokenize(text[2:]))):
            yield Convention(family_of(name.stem), (*_POSITIVE, ("<", 1)), line, "a chance of failure")
