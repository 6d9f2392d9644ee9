"""Text that the grammar reads, but perhaps not as its writer meant."""

import re
import unicodedata
from collections.abc import Sequence

from gametools.formulas.parser import FUNCTIONS
from gametools.formulas.typesetting import GREEK

_NOT_CONSTANTS = ("pi", "π", "inf", "oo")
_LONGEST_PRODUCT = 60
_EULER = re.compile(r"(?<![\w.])e\s*(?:\^|\*\*)|\b(?:exp|log|ln)\s*\(")


def misreadings(names: Sequence[str]) -> list[str]:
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
    for function in FUNCTIONS:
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


def lookalikes(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    """A sentence for each symbol that looks like a constant, or like another symbol."""
    constants = (*_NOT_CONSTANTS, "e") if any(map(_EULER.search, texts)) else _NOT_CONSTANTS
    notes = [f"{name} is a free symbol here, not a constant." for name in names if name in constants]
    first_of_form: dict[str, str] = {}
    for name in names:
        first = first_of_form.setdefault(unicodedata.normalize("NFKC", name).replace("′", "'"), name)
        if first != name:
            notes.append(f"{first} ({first!a}) and {name} ({name!a}) look alike but are different symbols.")
    return notes
