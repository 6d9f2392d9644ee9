"""One column of a table: found by its name, and read as numbers or as labels."""

import difflib
import re
import statistics
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.base.errors import GametoolsWarning, InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

IGNORE_IT = "leave the column out with clients.ignore"
FILE_COLUMN = "<file>"  # names the clients, where each has a file of its own
ENCODING = "encoding"  # in a frame's attrs: that of its text, or one for each of its files
UNREAD = "unread"  # in a frame's attrs: the columns kept as text whose numbers may have a decimal comma
STORED_POINT = "\ue000"  # the decimal point of a number that a workbook stores as one: right under either mark
SHOWN_ZERO = "\ue001"  # a leading zero that a workbook's format shows, as in the postcode 02139
UNCALCULATED = "<formula>"  # stands for a workbook's formula that was saved without its value

NO_VALUE = 'has no value, and none is ever filled in. Enter one, or set clients.missing = "drop".'
MISSING = re.compile(
    r"|n/?a|n\.a\.|-?nan|nat|null|<na>|\\n|\?+|\.|\(blank\)|#(n/a|nv|div/0!|name\?|(null|num|ref|value)!|#+)",
    re.IGNORECASE,
)
PLAIN_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)", re.IGNORECASE)
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
)
DATE_OR_TIME = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}(\b|T)|\d{8}T\d|\d{4} ?[年년]"  # 2024-01-02, 2/1/24, 20240102T10
    r"|(19|20)\d\d([-/]|[- ]?[qwm])\d\d?$|(\d\d?[-/]|q[1-4][-/ ]?)(19|20)\d\d$"  # 2024-01, 2024Q1, 01/2024
    rf"|(\w+, )?(\d+(st|nd|rd|th)?[-./ ]*{_MONTH}(\b|\d)|{_MONTH}[-.,/ ]*\d)"  # 2 Jan 2024, Jan-24
    r"|-?\d+:\d\d\b|-?\d+ days?,? \+?\d|PT\d+[HMS]",  # times and durations
    re.IGNORECASE,
)
_ANY_NUMBER = re.compile(r"[-+−–($€£¥ ]{0,4}([.,]?\d[\d.,'’ ]*([eE][+-]?\d+)?|[iI]nf|∞)[-)%$€£¥ ]{0,4}")
_CELLS_ARE_HIDDEN = ContextVar("cells_are_hidden", default=False)

_MOST_COMPARED = 50
_MOST_WARNINGS = 3
_LONGEST_SYMBOL = 2  # case tells symbols apart, such as the genotypes AA and Aa, but seldom words
_PERHAPS_MISSING = frozenset({"NA", "None", "-", "--", "–", "—", "missing", "Missing"})
_NUMERIC_LABEL = re.compile(r"[+-]?([0-9]+([.,][0-9]+)?|\.[0-9]+)(e[+-]?[0-9]{1,3})?")


def tidy(text: str) -> str:
    """The text without what a reader cannot see: odd spacing, and how an accent is encoded."""
    visible = text.replace("\ufeff", "").replace("\u200b", "")
    return " ".join(unicodedata.normalize("NFC", visible).split())


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """What remains of a column's name when case, spaces, hyphens and underscores do not count."""
    return re.sub(r"^# |[ _-]", "", tidy(name)).casefold()


def looks_numeric(text: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(text))


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "…")


@contextmanager
def cells_hidden() -> Iterator[None]:
    """Messages made in this block say where a cell is, but not what it holds, so that they can be saved and sent."""
    token = _CELLS_ARE_HIDDEN.set(True)
    try:
        yield
    finally:
        _CELLS_ARE_HIDDEN.reset(token)


def quoted_cell(text: str) -> str:
    return "'…'" if _CELLS_ARE_HIDDEN.get() else quoted(text)


def and_more(others: int, noun: str) -> str:
    return f" The same goes for {others:,} more {noun}{'s' * (others > 1)}." if others else ""


def warn(message: str) -> None:
    warnings.warn(message, GametoolsWarning, stacklevel=2)


def find_column(names: Sequence[str], wanted: str, key: str) -> int:
    """The position of the column that the scenario's ``key`` names. An exact match goes first."""
    if wanted in names:
        return names.index(wanted)
    matches = [position for position, name in enumerate(names) if name_key(name) == name_key(wanted)]
    if not matches:
        raise InputError(f"{key}: the table has no column {quoted(wanted)}. {suggest(wanted, names)}")
    if len(matches) > 1:
        first, second = (quoted(names[position]) for position in matches[:2])
        raise InputError(f"{key}: {quoted(wanted)} could be {first} or {second}. Spell it as the table does.")
    return matches[0]


def require_distinct_names(names: Sequence[str], place: str) -> None:
    positions: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if name and positions.setdefault(name, position) != position:
            raise InputError(
                f"{place}: columns {positions[name]} and {position} are both named {quoted(name)}. Rename one."
            )


@dataclass(frozen=True)
class Labels:
    """The distinct texts in order of first appearance, and each row's position among them."""

    texts: tuple[str, ...]
    codes: Indices

    def rows_with(self, test: Callable[[str], object]) -> Mask:
        return np.array([bool(test(text)) for text in self.texts], dtype=bool)[self.codes]

    @property
    def are_truths(self) -> bool:
        return all(text.casefold() in ("true", "false") for text in self.texts)

    def in_order(self) -> "Labels":
        """Sorted: as numbers if all are numbers, else alphabetically."""
        numeric = all(map(PLAIN_NUMBER.fullmatch, self.texts))
        order = np.argsort([float(text) for text in self.texts] if numeric else np.array(self.texts, object))
        return Labels(tuple(self.texts[code] for code in order), np.argsort(order)[self.codes])


@dataclass(frozen=True)
class Column:
    """``cells`` is indexed by the row numbers that messages give; ``source`` names the table in them.

    ``is_named`` says that ``clients.features`` or ``clients.labels`` names it, and ``in_labels`` that the second does.
    """

    name: str
    cells: "pd.Series"
    source: str
    is_named: bool = False
    in_labels: bool = False

    def __str__(self) -> str:
        return f"{self.source}, column {quoted(self.name)}"

    def at(self, rows: Mask) -> str:
        """Where the first of these rows is, and what it holds."""
        position = int(rows.argmax())
        text = _cell_text(self.cells.iloc[position])
        row = self.cells.index[position]
        source, row = row if self.cells.index.names == ["file", "row"] else (self.source, row)
        place = f"{source}, row {row}, column {quoted(self.name)}"
        return f"{place}: {quoted_cell(text) if text else 'the cell'}"

    def only(self, rows: Mask) -> "Column":
        return replace(self, cells=self.cells[rows])

    def refuse(self, rows: Mask, fault: str) -> None:
        if rows.any():
            raise InputError(f"{self.at(rows)} {fault}{and_more(int(rows.sum()) - 1, 'row')}")

    @property
    def is_numeric(self) -> bool:
        return self.cells.dtype.kind in "iuf"

    @property
    def is_categorical(self) -> bool:
        """Whether the user has declared the cells to be labels, whatever they look like."""
        return self.in_labels or self.cells.dtype.name == "category"

    @cached_property
    def holds_text(self) -> bool:
        """Whether most filled cells are no numbers. Otherwise a cell of text is taken for a slip."""
        if self.is_numeric:
            return False
        found = self.distinct
        numbers = found.rows_with(lambda text: looks_numeric(text) and not DATE_OR_TIME.match(text))
        return bool(2 * numbers.sum() < (~found.rows_with(MISSING.fullmatch)).sum())

    @cached_property
    def distinct(self) -> Labels:
        """Every cell as tidy text, unchecked. A missing one is empty."""
        import pandas as pd

        # As objects, True and 1 would be one value, and a list could not be hashed.
        cells = self.cells.map(_cell_text) if self.cells.dtype == object else self.cells
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        merged, texts = pd.factorize(np.array([_cell_text(value) for value in values.tolist()], dtype=object))
        return Labels(tuple(texts), merged[codes])

    @cached_property
    def gaps(self) -> Mask:
        """The rows that have no value."""
        if self.is_numeric or self.name == FILE_COLUMN:
            return self.cells.isna().to_numpy()
        # Among codes such as EU and APAC, NA is North America.
        filled = list(filter(None, self.distinct.texts))
        are_codes = len(filled) > 1 and all(re.fullmatch("[A-Z]{2,5}", text) for text in filled)
        return self.distinct.rows_with(lambda text: MISSING.fullmatch(text) and not (are_codes and text == "NA"))

    def numbers(self) -> Array:
        """Every cell as a finite number."""
        values = self.cells.to_numpy(dtype=float, na_value=np.nan) if self.is_numeric else self._parse()
        self.refuse(np.isnan(values), NO_VALUE)
        self.refuse(np.isinf(values), "is not a finite number. Correct it or delete the row.")
        return values

    def _parse(self) -> Array:
        found = self.distinct
        if found.are_truths:
            return found.rows_with(lambda text: text.casefold() == "true").astype(float)
        self.refuse(self.gaps, NO_VALUE)
        self.refuse(
            ~found.rows_with(looks_numeric),
            "is not a number. Correct it or delete the row; if the column holds labels, name it in clients.labels.",
        )
        if (unplain := ~found.rows_with(PLAIN_NUMBER.fullmatch)).any():
            # Where most cells have, say, a decimal comma, the fault is in the one that has something else.
            signs = {text: re.sub(r"[-+−\d.,eE' ]", "", text) for text in found.texts}
            usual = statistics.mode(signs.values())
            odd = found.rows_with(lambda text: signs[text] != usual)
            fault = "cannot be read with the column's other numbers. Write each as a plain number, like -1234.5."
            self.refuse(odd if odd.any() else unplain, fault)
        return np.array([float(text) for text in found.texts])[found.codes]


def labels_of(column: Column) -> Labels:
    """Labels that may be one are never merged, and stay apart without a word only if ``clients.labels`` says so."""
    column.refuse(column.gaps, NO_VALUE)
    labels = column.distinct
    counts = np.bincount(labels.codes)
    # Digits are dropped because "site 1" and "site 2" differ on purpose.
    stems = {text: re.sub(r"\d", "", text[:100]).casefold() for text in labels.texts[: _MOST_COMPARED + 1]}
    common = [text for text, count in zip(stems, counts, strict=False) if count > 1 and len(stems[text]) > 2]
    spellings: dict[str | Decimal, str] = {}
    doubts = {}
    for code in np.argsort(-counts, kind="stable"):  # so that the rarer is blamed
        text = labels.texts[code]
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".,;")
        other = spellings.setdefault(Decimal(key.replace(",", ".")) if _NUMERIC_LABEL.fullmatch(key) else key, text)
        if other == text and text in _PERHAPS_MISSING:
            doubts[code] = "is read as a label like any other, not as a missing value."
        elif other == text:
            for near in common if counts[code] == 1 and len(stems) <= _MOST_COMPARED else ():
                slip, stem = stems[text], stems[near]
                if slip != stem and (stem in slip or difflib.SequenceMatcher(None, slip, stem).ratio() >= 0.75):
                    doubts[code] = f"occurs once and resembles {quoted_cell(near)}, but is read as a label of its own."
        elif _NUMERIC_LABEL.fullmatch(key):
            doubts[code] = f"is the same number as {quoted_cell(other)}, but is read as a label of its own."
        elif other.casefold() == text.casefold() and not labels.are_truths:
            if len(text) > _LONGEST_SYMBOL and not column.is_named:
                mend = "Spell them alike, or name the column in clients.labels."
                column.refuse(labels.codes == code, f"differs only in case from {quoted_cell(other)}. {mend}")
            doubts[code] = f"differs only in case from {quoted_cell(other)}, but is read as a label of its own."
        elif not column.in_labels or labels.are_truths:
            fault = f"is nearly the same as {quoted_cell(other)} in other rows. Spell them alike, or rename one."
            column.refuse(labels.codes == code, fault)
    for code in [] if column.in_labels else list(doubts)[:_MOST_WARNINGS]:
        warn(f"{column.at(labels.codes == code)} {doubts[code]}")
    return labels


def numbers_or_labels(column: Column) -> Array | Labels:
    if column.cells.dtype.kind == "c":
        raise InputError(f"{column} holds complex numbers. Give their two parts a column each.")
    if column.is_categorical:
        return labels_of(column)
    if not column.holds_text:
        return column.numbers()
    if column.distinct.are_truths:
        return column.distinct
    labels = labels_of(column)
    if (numeric := labels.rows_with(looks_numeric)).any() and not column.is_named:
        warn(f"{column.at(numeric)} is a number among text, and is read as one more label.")
    return labels


def _cell_text(cell: object) -> str:
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell + 0.0).removesuffix(".0")
    return "" if cell is None else tidy(str(cell))
