"""From a file's cells to its table: the records under their names, without titles, notes and margins."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gametools.base.arrays import Indices, Mask
from gametools.base.errors import InputError, require_at_most
from gametools.tables import header
from gametools.tables.columns import name_key, quoted, require_distinct_names, tidy, warn
from gametools.tables.numbers import STORED_POINT, typed_frame

MAX_TABLE_ROWS = 10_000_000
MAX_TABLE_COLUMNS = 20_000
MAX_TABLE_CELLS = 100_000_000
TEXT = np.dtypes.StringDType()


def require_table_size(rows: int, columns: int, source: str) -> None:
    require_at_most(columns, MAX_TABLE_COLUMNS, f"The number of columns in {source}", "Use fewer columns.")
    require_at_most(rows, MAX_TABLE_ROWS, f"The number of rows in {source}", "Use a sample of them.")
    require_at_most(rows * columns, MAX_TABLE_CELLS, f"The number of cells in {source}", "Use fewer rows.")


@dataclass(frozen=True)
class Sheet:
    """The filled rows' cells as text, their numbers as a spreadsheet shows them, and how many cells each had."""

    cells: Any
    rows: Indices
    lengths: Indices
    separator: str | None
    source: str
    may_split_decimals: bool = False

    def __getitem__(self, kept: slice | Mask) -> "Sheet":
        return replace(self, cells=self.cells[kept], rows=self.rows[kept], lengths=self.lengths[kept])

    def place(self, position: int) -> str:
        return f"{self.source}, row {self.rows[position]}"

    def line(self, position: int) -> str:
        return tidy(" ".join(self.cells[position]))


def table_in(sheet: Sheet, reading: header.Reading) -> pd.DataFrame:
    top = sheet.cells[: header.HEADER_SEARCH_ROWS].tolist()
    if not top:
        raise InputError(f"{sheet.source} is empty. Give it a header and at least one row per client.")
    if reading.columns:
        names, place = list(map(tidy, reading.columns)), "clients.columns"
        body = _without_notes(sheet, len(names), has_title=True)
        if [name_key(cell) for cell in body.cells[:1].ravel() if cell] == list(map(name_key, names)):
            body = body[1:]
        if (used := (body.cells != "").any(axis=0)).sum() == len(names) < len(used):  # the rest are margins
            remaining = iter(names)
            names = [next(remaining) if is_used else "" for is_used in used]
    else:
        position = header.find_header(top, reading.wanted)
        header.require_no_data_above(top[: position + 1], sheet.rows[: position + 1].tolist(), sheet.source)
        names = [tidy(cell.replace(STORED_POINT, ".")) for cell in top[position][: sheet.lengths[position]]]
        place, body = sheet.place(position), _without_notes(sheet[position + 1 :], sum(map(bool, names)))
    if not len(body.rows):
        raise InputError(f"{sheet.source} has no rows of data under its header. Add them.")
    if not reading.columns:
        names, body = _aligned(names, body, reading)
    cells = _rectangular(body, names, reading)
    if not reading.columns:
        header.require_names(names, cells[: header.HEADER_SEARCH_ROWS].T.tolist(), reading.wanted, place)
    require_distinct_names(names, place)
    filled = [(name, column) for name, column in zip(names, cells.T, strict=True) if name or (column != "").any()]
    columns = {name or f"Unnamed: {index}": "\n".join(column.tolist()) for index, (name, column) in enumerate(filled)}
    as_text = [*filter(None, [reading.client_column]), *reading.ignore]
    usual_mark = "." if sheet.separator in (",", " ") else None
    return typed_frame(
        columns, body.rows, sheet.source, as_text, reading.decimal, usual_mark, reading.missing == "drop"
    )


def _without_notes(body: Sheet, width: int, has_title: bool = False) -> Sheet:
    """Leave out comments, and phrases set apart under the table. No record of several columns is a lone phrase."""
    is_note = ((body.cells != "").sum(axis=1) == 1) & (width > 1)
    for position in np.flatnonzero(is_note).tolist():
        is_note[position] = " " in body.line(position) and not header.NUMBER.match(body.line(position))
    first = body.cells[:, 0]
    left_out = (is_note & np.strings.startswith(first, "#")) | ((first == "#") & (body.separator == " "))
    left_out |= np.logical_and.accumulate(is_note | left_out) & has_title
    kept = np.flatnonzero(~left_out)
    for start in kept[1:][is_note[kept[1:]] & (np.diff(body.rows[kept]) > 1)][:1].tolist():
        if not (is_note | left_out)[start:].all():
            text = quoted(body.line(start))
            raise InputError(f"{body.place(start)}: {text} stands alone among the data. Complete the row or delete it.")
        left_out[start:] = True
    if not (count := int(left_out.sum())):
        return body
    more, note = f" The same goes for {count - 1} more." * (count > 1), int(left_out.argmax())
    warn(f"{body.place(note)}: {quoted(body.line(note))} is a note, and is left out.{more}")
    return body[~left_out]


def _aligned(names: list[str], body: Sheet, reading: header.Reading) -> tuple[list[str], Sheet]:
    """Without the # that NumPy puts before the names, or the row names that R puts before the records."""
    if names[0] == "#" and (body.lengths == len(names) - 1).all():
        return names[1:], body
    if re.match("# (?!of )", names[0]) and names[0] not in (*reading.wanted, *reading.ignore):
        return [names[0][2:], *names[1:]], body
    if not ((body.lengths == len(names) + 1).all() and all(names) and (body.cells[:, len(names)] != "").any()):
        return names, body
    labels = body.cells[:, 0].tolist()
    if labels != [str(row + 1) for row in range(len(labels))]:
        # Between commas and without quotes, a whole number may as well be the first half of 1,5.
        numbers = [label for label in labels if header.NUMBER.fullmatch(label)]
        if len(set(labels)) < len(labels) or not all(
            each.isdigit() and not body.may_split_decimals for each in numbers
        ):
            return names, body
        warn(f"{body.source}: the header is one name short, so the first column is left out as R's row names.")
    return names, replace(body, cells=body.cells[:, 1:], lengths=body.lengths - 1)


def _rectangular(body: Sheet, names: list[str], reading: header.Reading) -> Any:
    """The cells, with as many in each row as there are names."""
    width = max(index for index, name in enumerate(names, 1) if name or index == 1)
    origin = "clients.columns" if reading.columns else "the header"
    for row, past in np.argwhere(body.cells[:, len(names) :] != "")[:1].tolist():
        raise InputError(
            f"{body.place(row)} has {body.lengths[row]} cells, but {origin} has {width}: "
            f"{quoted(body.cells[row, len(names) + past])} lies past the last column, {quoted(names[width - 1])}. "
            "Name every column, and put quotes around a cell that holds the separator."
        )
    is_short = body.lengths < width
    if is_short.any() and (reading.missing != "drop" or is_short.all()):
        row = int(is_short.argmax())
        raise InputError(
            f"{body.place(row)} ends before column {quoted(names[body.lengths[row]])}: it has "
            f"{body.lengths[row]} cells, but {origin} has {width}. Complete the row or delete it."
        )
    body.cells[is_short] = ""  # nothing says which of its cells is the missing one
    return body.cells[:, : len(names)]
