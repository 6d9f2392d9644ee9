"""Values as the cells of a CSV file, and back. Text never starts a formula, and numbers stay numbers."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gametools.base.report import Cell
from gametools.base.text import printable
from gametools.sweeps.result import Row

MAX_CELL_CHARACTERS = 30_000
"""A spreadsheet's cell holds little more."""

_NEEDS_A_QUOTE = re.compile(r"\s*[=+\-@'＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")
_READERS: dict[Any, Callable[[str], Any]] = {
    int | None: int,
    float | None: float,
    bool | None: {"True": True, "False": False}.__getitem__,
}


def one_line(text: str) -> str:
    """Text as a row holds it. With no line breaks inside rows, a torn row is always the file's last line."""
    line = printable(text).replace("\n", "\\n")
    return line if len(line) <= MAX_CELL_CHARACTERS else line[: MAX_CELL_CHARACTERS - 1] + "…"


def to_cell(value: Cell) -> str:
    if not isinstance(value, str):
        return "" if value is None else repr(value)
    return "'" + value if _NEEDS_A_QUOTE.match(value) and not _NEGATIVE_NUMBER.fullmatch(value) else value


def to_lines(records: Iterable[Iterable[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(records)
    return buffer.getvalue().encode()


def to_row(cells: Mapping[str, str]) -> Row:
    """Raises ``ValueError`` or ``KeyError`` where a cell does not fit its column."""
    values: dict[str, Any] = {
        name: _READERS.get(Row.__annotations__[name], _text)(cell) for name, cell in cells.items() if cell
    }
    return Row(**values)


def _text(cell: str) -> str:
    return cell.removeprefix("'")
