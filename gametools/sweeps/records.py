"""A sweep's rows as the cells of a CSV file, and back.

Text never starts a formula. A row's checksum covers its values and not their spelling, so ``FALSE``
and ``1e-2`` pass where a rounded number does not.
"""

import csv
import hashlib
import io
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from gametools.base.report import Cell
from gametools.sweeps.result import Row

_NEEDS_A_QUOTE = re.compile(r"\s*[=+\-@'＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")
_FLAGS = {"true": True, "false": False}
_READERS: dict[Any, Callable[[str], Any]] = {
    int | None: lambda cell: int(re.sub(r"\.0*\s*$", "", cell)),
    float | None: float,
    bool | None: lambda cell: _FLAGS[cell.strip().lower()],
}
_FREE_TEXT = ("name", "warning", "error")


def to_cell(value: Cell) -> str:
    if not isinstance(value, str):
        return "" if value is None else repr(value)
    return "'" + value if _NEEDS_A_QUOTE.match(value) and not _NEGATIVE_NUMBER.fullmatch(value) else value


def to_lines(records: Iterable[Iterable[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(records)
    return buffer.getvalue().encode(errors="surrogateescape")


def to_row(cells: Mapping[str, str]) -> Row:
    values: dict[str, Any] = {}
    for name in Row._fields:
        if cell := cells.get(name, "") if name in _FREE_TEXT else cells.get(name, "").strip():
            try:
                values[name] = _READERS.get(Row.__annotations__[name], lambda text: text.removeprefix("'"))(cell)
            except (ValueError, KeyError):
                raise ValueError(f"has {cell[:40]!r} in the column {name}, which no sweep writes there") from None
    return Row(**values)


def meaning(cell: str) -> Cell:
    """The same for every spelling of a number or a flag."""
    for read in int, float:
        with suppress(ValueError):
            number = read(cell)
            return int(number) if number % 1 == 0 else repr(number)
    return str(_FLAGS.get(cell.strip().lower(), cell.strip()))


def checksum(point: str, labels: Mapping[str, str], row: Row) -> str:
    """Empty cells do not count, so a later version may add columns."""
    values = row._asdict() | {key: meaning(label) for key, label in labels.items()}
    filled = [(name, value + 0.0 if isinstance(value, float) else value) for name, value in sorted(values.items())]
    text = ascii([point, *(pair for pair in filled if pair[1] is not None)])
    return f"c{hashlib.sha256(text.encode()).hexdigest()[:8]}"
