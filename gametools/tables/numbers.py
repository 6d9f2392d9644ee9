"""Numbers as people write them: decimal points or commas, grouped thousands, currencies and percentages.

A column arrives as one string with a cell on each line, so that a pattern scans it in a single call.
"""

import re
import string
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array

MARKS = (".", ",")
STORED_POINT = "\ue000"
"""The decimal point of a number that a workbook stores as a number. It is right under either mark."""

_OTHER = {".": ",", ",": "."}
_SPELLINGS = {"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "\t": " ", "’": "'"}
_CURRENCIES = "$€£¥₹"


def _misfit_pattern(mark: str) -> re.Pattern[str]:
    """Matches at the start of a line that is neither empty nor a number with this decimal mark."""
    point, comma = f"[{mark}{STORED_POINT}]", re.escape(_OTHER[mark])
    grouped = rf"[1-9]\d{{0,2}}(?:[{comma} ']\d{{3}})+|[1-9]\d?(?:{comma}\d\d)+{comma}\d{{3}}"
    number = rf"[+-]?(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?"
    return re.compile(rf"^(?!(?:{number})?$)", re.MULTILINE | re.ASCII)


_MISFIT = {mark: _misfit_pattern(mark) for mark in MARKS}


@dataclass(frozen=True)
class Numerals:
    """A column of numbers. ``misfits`` has, for each decimal mark, the first cell that it cannot read."""

    text: str
    misfits: dict[str, int | None]
    is_percent: bool = False
    plain: Array | None = None  # the values under a decimal point, where finding them was the quickest test

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which every cell is a number."""
        return [mark for mark in MARKS if self.misfits[mark] is None]

    def first_with(self, marks: Iterable[str]) -> int | None:
        """The first cell that has one of these characters."""
        places = [place for mark in marks if (place := self.text.find(mark)) >= 0]
        return self.text.count("\n", 0, min(places)) if places else None

    def doubtful_grouping(self, mark: str) -> int | None:
        """A cell like 1,250 among numbers below 100, which is as likely a slip for 1.250 as a thousand."""
        grouping = _OTHER[mark]
        if grouping not in self.text or re.search(rf"[{grouping}]\d+[.,]", self.text):
            return None
        others = np.abs(self.read(mark)[[grouping not in cell for cell in self.text.split("\n")]])
        return self.first_with(grouping) if len(others) and (others < 100).all() else None

    def read(self, mark: str) -> Array:
        """The values, with NaN for an empty cell."""
        if self.plain is not None and mark == ".":
            return self.plain
        text = self.text
        for grouping in (_OTHER[mark], " ", "'"):
            text = text.replace(grouping, "")
        cells = text.replace(mark, ".").replace(STORED_POINT, ".").split("\n")
        if self.is_percent:  # shifting the exponent rounds once, as typing the fraction would
            cells = [cell and cell + "e-2" for cell in cells]
        return np.array([cell or "nan" for cell in cells], dtype=float)


def as_numerals(column: str) -> Numerals | None:
    """The column as numbers, or None if some cell is a number under neither decimal mark."""
    if not any(digit in column for digit in string.digits):
        return None
    if not column.encode().translate(None, b"0123456789.eE+-\n"):
        with suppress(ValueError):
            plain = np.array(column.split("\n"), dtype=float)
            return Numerals(column, {".": None, ",": _misfit(column, ",") if "." in column else None}, plain=plain)
    text, is_percent = _undecorated(column)
    misfits = {mark: _misfit(text, mark) for mark in MARKS}
    if None not in misfits.values() and any(
        _MISFIT["."].match(cell) and _MISFIT[","].match(cell) for cell in text.split("\n")
    ):
        return None
    return Numerals(text, misfits, is_percent)


def _misfit(text: str, mark: str) -> int | None:
    found = _MISFIT[mark].search(text)
    return text.count("\n", 0, found.start()) if found else None


def _undecorated(text: str) -> tuple[str, bool]:
    """The bare cells, and whether all were percentages. Two currencies, or a stray %, stay and fail."""
    for spelling, plain in _SPELLINGS.items():
        text = text.replace(spelling, plain)
    if " " in text:
        text = _each(text, r" {2,}", " ")
        text = text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")
    currencies = [sign for sign in _CURRENCIES if sign in text]
    if len(currencies) == 1:
        sign = re.escape(currencies[0])
        text = _each(text, rf"^([-+(]?){sign} ?(?=.)|(?<=\d) ?{sign}(?=\)?$)", r"\1")
    if "(" in text:  # an accountant's negative
        text = _each(text, r"^\((\d.*)\)$", r"-\1")
    if "-\n" in text or text.endswith("-"):
        text = _each(text, r"^(\d.*)-$", r"-\1")
    is_percent = "%" in text and not re.search(r"[^%\n]$|[eE]", text, re.MULTILINE)
    return (_each(text, r"(?<=\d) ?%$", "") if is_percent else text), is_percent


def _each(text: str, pattern: str, replacement: str) -> str:
    return re.sub(pattern, replacement, text, flags=re.MULTILINE)
