"""Numbers as people write them: decimal points or commas, grouped thousands, currencies and percentages.

A column arrives as one string with a cell on each line, so that a pattern scans it in a single call.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.tables.columns import MISSING, SHOWN_ZERO, STORED_POINT, UNREAD, quoted, quoted_cell
from gametools.tables.options import ReadOptions, columns_named

MARKS = (".", ",")

_OTHER = {".": ",", ",": "."}
_SPELLINGS = {"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "\t": " ", "’": "'"}
_SPELLINGS |= dict(zip("０１２３４５６７８９．，－＋％", "0123456789.,-+%", strict=True))
_CURRENCIES = "$€£¥₹"
_GAP = f"(?i)^(?:{MISSING.pattern})$"


def _misfit_pattern(mark: str) -> re.Pattern[str]:
    """Matches at the start of a line that is neither empty nor a number with this decimal mark."""
    point, comma = f"[{mark}{STORED_POINT}]", re.escape(_OTHER[mark])
    grouped = rf"[1-9]\d{{0,2}}(?:[{comma} ']\d{{3}})+|[1-9]\d?(?:{comma}\d\d)+{comma}\d{{3}}"
    number = rf"[+-]?(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?"
    return re.compile(rf"^(?!(?:{number})?$)", re.MULTILINE | re.ASCII)


_MISFIT = {mark: _misfit_pattern(mark) for mark in MARKS}


def typed_frame(
    columns: dict[str, str], rows: Sequence[int], source: str, options: ReadOptions, usual_mark: str | None
) -> pd.DataFrame:
    """Floats for each column that is all numbers, and text for the rest and for codes such as 02139.

    ``usual_mark`` is the decimal mark that goes with the file's separator.
    """
    kept = options.kept_as_text(columns)
    columns = {name: text.replace(SHOWN_ZERO, "" if name in kept else "0") for name, text in columns.items()}
    classes = columns_named(options.wanted[:1], columns) if options.is_classifier else set()
    numerals = {name: _Numerals(text, options.missing == "drop") for name, text in columns.items() if name not in kept}
    numerals = {name: column for name, column in numerals.items() if column.are_numbers}
    shown = {column.marks[0] for column in numerals.values() if len(column.marks) == 1}

    def refusal(name: str, offset: int, fault: str) -> InputError:
        index = numerals[name].text.count("\n", 0, offset)
        cell = columns[name].split("\n")[index]
        return InputError(f"{source}, row {rows[index]}, column {quoted(name)}: {quoted_cell(cell)} {fault}")

    def cells(name: str) -> Array | list[str | None]:
        if name not in numerals:
            return _texts(columns[name])
        values = numerals[name].values(options.decimal, shown, usual_mark, partial(refusal, name))
        return _texts(columns[name]) if _spelling_matters(columns[name], values, name in classes) else values

    frame = pd.DataFrame({name: cells(name) for name in columns}, index=pd.Index(rows, name="row"))
    has_points = options.decimal == "." if options.decimal else {*shown, usual_mark} - {None} == {"."}
    frame.attrs[UNREAD] = [
        name
        for name, text in columns.items()
        if name in kept and ("," in text or ("." in text and not has_points)) and "," in _Numerals(text, True).marks
    ]
    return frame


def _texts(text: str) -> list[str | None]:
    return [cell or None for cell in text.replace(STORED_POINT, ".").split("\n")]


def _spelling_matters(text: str, values: Array, are_classes: bool) -> bool:
    """Whether floats would lose a code's leading zeros, or merge two classes, where the text gives the same values."""
    merges = are_classes and len(set(text.split("\n"))) > len(np.unique(values))
    if not merges and not re.search(r"\n0\d", "\n" + text):
        return False
    return np.allclose(pd.to_numeric(pd.Series(_texts(text)), errors="coerce"), values, 1e-12, 0, equal_nan=True)


class _Numerals:
    """A column's bare cells. ``misfits`` has each decimal mark that cannot read them, and where it first fails."""

    def __init__(self, text: str, allow_gaps: bool) -> None:
        self.plain = _plain(text)
        self.text, self.is_percent = text, False
        if not self.plain:
            self.text, self.is_percent = _undecorated(_each(text, _GAP, "") if allow_gaps else text)
        doubted = [_OTHER[mark] for mark in self.plain if mark in text] if self.plain else MARKS
        self.misfits = {mark: found.start() for mark in doubted if (found := _MISFIT[mark].search(self.text))}
        self.marks = [mark for mark in MARKS if mark not in self.misfits]
        self.are_numbers = bool(re.search("[0-9]", self.text)) and (
            bool(self.marks) or not any(all(_MISFIT[m].match(cell) for m in MARKS) for cell in self.text.split("\n"))
        )

    def values(
        self, decimal: str | None, shown: set[str], usual: str | None, refusal: Callable[[int, str], InputError]
    ) -> Array:
        """Under the user's mark, else the only one that fits the column, else the one that other columns show."""
        if not self.marks:
            mark = decimal or max(MARKS, key=self.misfits.__getitem__)
            kind = "point" if mark == "." else "comma"
            fault = f"is not written with a decimal {kind}, as other numbers in the column are. Write them all alike."
            raise refusal(self.misfits[mark], fault)
        if decimal in self.misfits:
            fault = f'is not a number under clients.decimal = "{decimal}". Correct one of them.'
            raise refusal(self.misfits[decimal], fault)
        marked = [offset for mark in MARKS if (offset := self.text.find(mark)) >= 0]
        if decimal or not marked:
            return self._read(decimal or ".")
        candidates = set(self.marks if len(self.marks) == 1 else shown)
        if len(self.marks) > 1 and usual and "," not in self.text:
            candidates.add(usual)
        doubtful = min(marked)
        if len(candidates) == 1:
            values, grouping = self._read(mark := candidates.pop()), _OTHER[mark]
            if (doubtful := self.text.find(grouping)) < 0 or re.search(rf"[{grouping}]\d+[.,]", self.text):
                return values
            # Among numbers below 100, 1,250 is as likely a slip for 1.250 as a thousand.
            others = np.abs(values[[grouping not in cell for cell in self.text.split("\n")]])
            if not len(others := others[~np.isnan(others)]) or (others >= 100).any():
                return values
        raise refusal(
            doubtful,
            "could have a decimal mark or a thousands separator. "
            'Correct it, or set clients.decimal to "." or "," to say which is the decimal mark.',
        )

    def _read(self, mark: str) -> Array:
        if mark in self.plain:
            return self.plain[mark]
        bare = self.text.translate(str.maketrans(mark + STORED_POINT, "..", _OTHER[mark] + " '"))
        exponent = "e-2" * self.is_percent  # shifting the exponent rounds once, as typing the fraction would
        return np.array([cell + exponent if cell else "nan" for cell in bare.split("\n")], dtype=float)


def _plain(text: str) -> dict[str, Array]:
    """The values under the column's one mark, if it has nothing but digits around it. This is the quickest test."""
    mark = "," if "," in text else "."
    if text and not text.encode().translate(None, f"0123456789eE+-\n{mark}".encode()):
        with suppress(ValueError):
            return {mark: np.loadtxt([text.replace(mark, ".").replace("\n", ",")], delimiter=",", ndmin=1)}
    return {}


def _undecorated(text: str) -> tuple[str, bool]:
    """The bare cells, and whether all were percentages. Two currencies, or a stray %, stay and fail."""
    for spelling, plain in _SPELLINGS.items():
        text = text.replace(spelling, plain)
    if "  " in text:
        text = _each(text, r" {2,}", " ")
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
