"""A sweep's rows as a CSV file, and back, even after a spreadsheet has saved it.

Text never starts a formula, and no changed value is taken for a result. A row's checksum covers its values and not
their spelling, so ``FALSE`` and ``1e-2`` pass where a rounded number does not.
"""

import csv
import hashlib
import io
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gametools.base.disk import read_bytes
from gametools.base.errors import InputError
from gametools.base.report import Cell
from gametools.sweeps.code_digest import UNKNOWN
from gametools.sweeps.result import BOOKKEEPING, Row, Rows, result_columns

SWEEP_FORMAT = 1
MAX_SWEEP_BYTES = 1_000_000_000
_REQUIRED_COLUMNS = Row._fields[: Row._fields.index("error") + 1]
"""Any other column that a file lacks is read as empty."""
_NEEDS_A_QUOTE = re.compile(r"\s*[=+\-@'＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")
_FLAGS = {"true": True, "false": False}
_READERS: dict[Any, Callable[[str], Any]] = {
    int | None: lambda cell: int(re.sub(r"\.0*\s*$", "", cell)),
    float | None: float,
    bool | None: lambda cell: _FLAGS[cell.strip().lower()],
}
_FREE_TEXT = ("name", "warning", "error")


@dataclass
class SavedPoint:
    labels: tuple[str, ...]
    rows: Rows
    code_digest: str
    has_checksums: bool = True
    added_cells: dict[int | None, list[str]] = field(default_factory=dict)
    """Each client's cells in the columns that the user added."""


def refusal(subject: Path | str, cause: str) -> InputError:
    return InputError(f"{subject} {cause}. The file is left as it was. Give the sweep another file.")


def read_sweep(
    path: Path, keys: tuple[str, ...], is_ours: Callable[[str, str], bool]
) -> tuple[dict[str, SavedPoint], list[str]]:
    """The points by their ids, and the columns that the user added.

    ``is_ours`` says whether a row with this fingerprint and code digest belongs to the sweep.
    """
    text = read_bytes(path, "the sweep's file", MAX_SWEEP_BYTES).decode("utf-8-sig", "surrogateescape")
    if not text:
        return {}, []
    (_, header), *body = _split(text, path) or [(1, [])]
    results = result_columns(keys)
    places = _places(header, (*keys, *results, *BOOKKEEPING), path)
    others = [place for place in range(len(header)) if place not in places.values()]
    added = [place for place in others if any("".join(cells[place : place + 1]) for _, cells in body)]
    points: dict[str, SavedPoint] = {}
    rows: dict[str, dict[int | None, Row]] = {}
    for line, cells in body:
        cells += [""] * (len(header) - len(cells))
        record = {name: cells[place] for name, place in places.items()}
        point, digest, code = (record.get(name, "").strip() for name in ("point", "checksum", "code_digest"))
        where = f"Line {line} of {path}"
        if any(cells[len(header) :]) or not re.fullmatch("p[0-9a-f]{16}", point):
            raise refusal(where, "is not a sweep's row")
        _require_ours(record, keys, is_ours(record["fingerprint"].strip(), code), path)
        try:
            row = _to_row({name: record.get(name, "") for name in results})
        except ValueError as error:
            raise refusal(where, str(error)) from None
        labels = {key: record[key] for key in keys}
        if digest and digest != checksum(point, labels, row, code):
            raise refusal(where, "has changed since it was written: a spreadsheet rounded a value, or it was edited")
        saved = points.setdefault(point, SavedPoint(tuple(labels.values()), (), code))
        saved.has_checksums &= bool(digest)
        if code != saved.code_digest or (code and not digest):  # it was being computed again, or may have been edited
            saved.code_digest = UNKNOWN
        if added:
            saved.added_cells[row.client] = [cells[place] for place in added]
        rows.setdefault(point, {})[row.client] = row
    for point, saved in points.items():
        saved.rows = tuple(sorted(rows[point].values(), key=lambda row: row.client or 0))
    return points, [header[place] for place in added]


def _split(text: str, path: Path) -> list[tuple[int, list[str]]]:
    """Each whole record that is not blank, with its line. The header shows the separator."""
    header = text.partition("\n")[0]
    if header.endswith(",fingerprint") and not re.search(",s[0-9a-f]{16}$", text[-18:]):
        text = text[: text.rfind("\n") + 1] or text  # a kill may have torn the last row
    separator = max(",;\t", key=header.count)
    spaced = f"{separator} " in header
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=spaced)
    try:
        return [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise refusal(path, f"exists and is not a sweep's file: {error}") from None


def _places(header: list[str], columns: tuple[str, ...], path: Path) -> dict[str, int]:
    spellings = {name.lower(): name for name in columns} | {name: name for name in columns}
    names = [spellings.get(cell.strip()) or spellings.get(cell.strip().lower()) for cell in header]
    if not {"point", "sweep_format", "fingerprint"} <= set(names):
        cause = "its first line must be the header, in UTF-8, with the columns point, sweep_format and fingerprint"
        raise refusal(path, f"exists and is not a sweep's file: {cause}")
    return {name: names.index(name) for name in columns if name in names}


def _require_ours(record: dict[str, str], keys: tuple[str, ...], is_ours: bool, path: Path) -> None:
    if meaning(version := record["sweep_format"]) != SWEEP_FORMAT:
        raise refusal(path, f"has sweep format {version[:20]}, but this gametools reads format {SWEEP_FORMAT}")
    if not is_ours:
        cause = "the scenario, its table or plug-ins, the varied keys, the engine, the effort or the client differ"
        raise refusal(path, f"is from another sweep: {cause}")
    if missing := [name for name in (*keys, *_REQUIRED_COLUMNS) if name not in record]:
        raise refusal(path, f"has lost columns: {', '.join(missing)}")


def to_cell(value: Cell) -> str:
    if not isinstance(value, str):
        return "" if value is None else repr(value)
    return "'" + value if _NEEDS_A_QUOTE.match(value) and not _NEGATIVE_NUMBER.fullmatch(value) else value


def to_lines(records: Iterable[Iterable[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(records)
    return buffer.getvalue().encode(errors="surrogateescape")


def _to_row(cells: Mapping[str, str]) -> Row:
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


def checksum(point: str, labels: Mapping[str, str], row: Row, code_digest: str) -> str:
    """Empty cells do not count, so a later version may add columns."""
    values = row._asdict() | {key: meaning(label) for key, label in labels.items()}
    values["code_digest"] = code_digest or None
    filled = [(name, value + 0.0 if isinstance(value, float) else value) for name, value in sorted(values.items())]
    text = ascii([point, *(pair for pair in filled if pair[1] is not None)])
    return f"c{hashlib.sha256(text.encode()).hexdigest()[:8]}"
