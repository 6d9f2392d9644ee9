"""The points in a sweep's file, which a spreadsheet may have saved. No changed value is taken for a result."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

from gametools.base.disk import read_bytes
from gametools.base.errors import InputError
from gametools.sweeps.records import checksum, meaning, to_row
from gametools.sweeps.result import BOOKKEEPING, FAILED, FIRST_COLUMNS, Row, Rows, result_columns

SWEEP_FORMAT = 1
MAX_SWEEP_BYTES = 1_000_000_000
_FIRST_WORDS = {"certified", "violated", "no-violation-found", "inconclusive", "exact", "simulation"}


class Entry(NamedTuple):
    labels: tuple[str, ...]
    rows: Rows
    trusted: bool = True


class Saved(NamedTuple):
    entries: dict[str, Entry]
    added_columns: list[str]
    """The user's own, with their cells by point and client."""
    added_cells: dict[tuple[str, int | None], list[str]]


def refusal(subject: Path | str, cause: str) -> InputError:
    return InputError(f"{subject} {cause}. The file is left as it was. Give the sweep another file.")


def read_sweep(path: Path, keys: tuple[str, ...], fingerprint: str) -> Saved:
    text = read_bytes(path, "the sweep's file", MAX_SWEEP_BYTES).decode("utf-8-sig", "surrogateescape")
    if not text:
        return Saved({}, [], {})
    (_, header), *body = _split(text, path) or [(1, [])]
    results = result_columns(keys)
    places = _places(header, (*keys, *results, *BOOKKEEPING), path)
    others = [place for place in range(len(header)) if place not in places.values()]
    added = [place for place in others if any("".join(cells[place : place + 1]) for _, cells in body)]
    saved = Saved({}, [header[place] for place in added], {})
    found: dict[str, tuple[tuple[str, ...], dict[int | None, Row]]] = {}
    unchecked: list[tuple[str, Row]] = []
    for line, cells in body:
        cells += [""] * (len(header) - len(cells))
        record = {name: cells[place] for name, place in places.items()}
        point, where = record["point"].strip(), f"Line {line} of {path}"
        if any(cells[len(header) :]) or not re.fullmatch("p[0-9a-f]{16}", point):
            raise refusal(where, "is not a sweep's row")
        _require_ours(record, keys, fingerprint, path)
        try:
            row = to_row({name: record.get(name, "") for name in results})
        except ValueError as error:
            raise refusal(where, str(error)) from None
        labels = {key: record[key] for key in keys}
        if not record.get("checksum"):
            unchecked.append((point, row))
        elif record["checksum"].strip() != checksum(point, labels, row):
            raise refusal(where, "has changed since it was written: a spreadsheet rounded a value, or it was edited")
        found.setdefault(point, (tuple(labels.values()), {}))[1][row.client] = row
        if added:
            saved.added_cells[point, row.client] = [cells[place] for place in added]
    doubted = _doubted(unchecked)
    for point, (values, rows) in found.items():
        in_order = tuple(sorted(rows.values(), key=lambda row: row.client or 0))
        saved.entries[point] = Entry(values, in_order, point not in doubted)
    return saved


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


def _require_ours(record: dict[str, str], keys: tuple[str, ...], fingerprint: str, path: Path) -> None:
    if meaning(version := record["sweep_format"]) != SWEEP_FORMAT:
        raise refusal(path, f"has sweep format {version[:20]}, but this gametools reads format {SWEEP_FORMAT}")
    if record["fingerprint"].strip() != fingerprint:
        cause = "the scenario, its table or plug-ins, the varied keys, the engine or the client differ"
        raise refusal(path, f"is from another sweep: {cause}")
    if missing := [name for name in (*keys, *FIRST_COLUMNS) if name not in record]:
        raise refusal(path, f"has lost columns: {', '.join(missing)}")


def _doubted(unchecked: list[tuple[str, Row]]) -> set[str]:
    """The points without checksums that show signs of change. A spreadsheet keeps 15 digits at most."""
    numbers = (value for _, row in unchecked for value in row._replace(epsilon=None) if isinstance(value, float))
    rounded = all(value == float(f"{value:.15g}") for value in numbers)
    return {point for point, row in unchecked if row.verdict != FAILED and (rounded or not _is_coherent(row))}


def _is_coherent(row: Row) -> bool:
    if not {row.verdict, row.client_verdict, row.engine} <= _FIRST_WORDS:
        return False
    if row.gain is None or row.reward_gain is None or row.payment_change is None:
        return row.gain is row.reward_gain is row.payment_change
    error = abs(row.reward_gain - row.payment_change - row.gain)
    return not error > 1e-12 * (abs(row.reward_gain) + abs(row.payment_change))
