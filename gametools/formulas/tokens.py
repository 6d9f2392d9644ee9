"""A claim's text cut into numbers, names and operators.

Python's own parser is not used: it reads decimals as floats, refuses ``lambda`` as a name, and
merges names that Unicode normalisation makes equal.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from gametools.base.errors import InputError

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?")
_OPERATOR = re.compile(r"\*\*|[<>=!]=|[-+*/^<>=(),−×·≤≥≠]")
_SUPERSCRIPT = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_PLAIN = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−", "0123456789--")
_SPELLINGS = {"**": "^", "==": "=", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="}
_WORDS = ("and", "or", "not")
_HINTS = {
    "|": "Write abs(x) for |x|, and 'or' between alternatives.",
    "&": "Write 'and' between conditions.",
    "–": "Write - for a minus sign.",
    "√": "Write sqrt(x).",
    **dict.fromkeys("[]{}", "Group with round brackets, and write x_1 for an indexed symbol."),
}


class Token(NamedTuple):
    kind: str  # "number", "name", "superscript", "end", or the operator or word itself
    text: str
    start: int
    end: int


def unreadable(text: str, position: int, problem: str) -> InputError:
    shown = text if len(text) <= 60 else f"…{text[max(position - 30, 0) : position + 30]}…"
    return InputError(f"Cannot read {shown!r} at character {position + 1}: {problem}")


def tokenize(text: str) -> Iterator[Token]:
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        token = _token_at(text, position)
        yield token
        position = token.end
    yield Token("end", "", position, position)


def _token_at(text: str, start: int) -> Token:
    for kind, pattern in ("number", _NUMBER), ("superscript", _SUPERSCRIPT):
        if found := pattern.match(text, start):
            return Token(kind, found[0].translate(_PLAIN), start, found.end())
    if found := _OPERATOR.match(text, start):
        return Token(_SPELLINGS.get(found[0], found[0]), found[0], start, found.end())
    character = text[start]
    if _is_raised(character):
        mend = "Write a power with ^ and a number, as in x^2, and a label with _, as in x_n."
        raise unreadable(text, start, f"the superscript {character!r} could be a power or a label. {mend}")
    if not (character.isalpha() or character == "_"):
        hint = _HINTS.get(character, "Use numbers, names, + - * / ^, comparisons, 'and' and 'or'.")
        raise unreadable(text, start, f"{character!r} has no meaning in a claim. {hint}")
    end = start + 1
    while end < len(text) and _continues_name(text[end]):
        end += 1
    name = text[start:end]
    return Token(name if name in _WORDS else "name", name, start, end)


def _is_raised(character: str) -> bool:
    """Unicode counts ⁿ and ᵀ as letters, and also the ˆ that a PDF gives for ^."""
    return unicodedata.decomposition(character).startswith("<super>") or character in "ˆˇᕽᐟ"


def _continues_name(character: str) -> bool:
    return not _is_raised(character) and (
        character.isalpha() or character in "_0123456789₀₁₂₃₄₅₆₇₈₉'′" or unicodedata.category(character) in ("Mn", "Mc")
    )
