"""One column of a table: found by its name, and read as numbers or as distinct texts."""

import re
import statistics
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.base.errors import GametoolsWarning, InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

IGNORE_IT = "leave the column out with clients.ignore"
FILE_COLUMN = "<file>"  # names the clients, where each has a file of its own
UNREAD = "unread"  # in a frame's attrs: the columns kept as text whose numbers may have a decimal comma
STORED_POINT = "\ue000"  # the decimal point of a number that a workbook stores as one: right under either mark

NO_VALUE = 'has no value, and none is ever filled in. Enter one, or set clients.missing = "drop".'
MISSING = re.compile(
    r"|n/?a|n\.a\.|-?nan|nat|null|<na>|\\n|\?+|\.|\(blank\)|#(n/a|nv|div/0!|name\?|(null|num|ref|value)!|#+)",
    re.IGNORECASE,
)
_PLAIN_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)", re.IGNORECASE)
_ANY_NUMBER = re.compile(r"[-+−–($€£¥ ]{0,4}([.,]?\d[\d.,'’ ]*([eE][+-]?\d+)?|[iI]nf|∞)[-)%$€£¥ ]{0,4}")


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
        numeric = all(map(_PLAIN_NUMBER.fullmatch, self.texts))
        order = np.argsort([float(text) for text in self.texts] if numeric else np.array(self.texts, object))
        return Labels(tuple(self.texts[code] for code in order), np.argsort(order)[self.codes])


@dataclass(frozen=True)
class Column:
    """``cells`` is indexed by the row numbers that messages give; ``source`` names the table in them."""

    name: str
    cells: "pd.Series"
    source: str

    def __str__(self) -> str:
        return f"{self.source}, column {quoted(self.name)}"

    def at(self, rows: Mask) -> str:
        """Where the first of these rows is, and what it holds."""
        position = int(rows.argmax())
        text = _label(self.cells.iloc[position])
        row = self.cells.index[position]
        source, row = row if self.cells.index.names == ["file", "row"] else (self.source, row)
        place = f"{source}, row {row}, column {quoted(self.name)}"
        return f"{place}: {quoted(text) if text else 'the cell'}"

    def only(self, rows: Mask) -> "Column":
        return Column(self.name, self.cells[rows], self.source)

    def refuse(self, rows: Mask, fault: str) -> None:
        if rows.any():
            raise InputError(f"{self.at(rows)} {fault}{and_more(int(rows.sum()) - 1, 'row')}")

    @property
    def is_numeric(self) -> bool:
        return self.cells.dtype.kind in "iuf"

    @property
    def is_categorical(self) -> bool:
        """Whether the user has declared the cells to be labels, whatever they look like."""
        return self.cells.dtype.name == "category"

    @cached_property
    def distinct(self) -> Labels:
        """Every cell as tidy text, unchecked. A missing one is empty."""
        import pandas as pd

        # As objects, True and 1 would be one value, and a list could not be hashed.
        cells = self.cells.map(_label) if self.cells.dtype == object else self.cells
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        merged, texts = pd.factorize(np.array([_label(value) for value in values.tolist()], dtype=object))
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
            "is not a number. Correct it or delete the row; if the column holds labels, "
            "put a letter in those that are numbers.",
        )
        if (unplain := ~found.rows_with(_PLAIN_NUMBER.fullmatch)).any():
            # Where most cells have, say, a decimal comma, the fault is in the one that has something else.
            signs = {text: re.sub(r"[-+−\d.,eE' ]", "", text) for text in found.texts}
            usual = statistics.mode(signs.values())
            odd = found.rows_with(lambda text: signs[text] != usual)
            fault = "cannot be read with the column's other numbers. Write each as a plain number, like -1234.5."
            self.refuse(odd if odd.any() else unplain, fault)
        return np.array([float(text) for text in found.texts])[found.codes]


def _label(cell: object) -> str:
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell + 0.0).removesuffix(".0")
    return "" if cell is None else tidy(str(cell))
