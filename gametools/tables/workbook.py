"""Tables saved as xlsx workbooks. A formula counts as the value that was saved with it."""

import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import openpyxl

from gametools.tables.columns import STORED_POINT, quoted, warn
from gametools.tables.header import HEADER_SEARCH_ROWS, Reading, Row, find_header, names_found
from gametools.tables.sheet import Sheet, filled_rows

_SHEET_ROWS = 2**20  # the format's own limit


def read_workbook(content: bytes, reading: Reading, source: str) -> Sheet:
    """The first visible sheet whose header has the most wanted names."""

    def rank(sheet: Any) -> tuple[bool, bool, int, bool]:
        top = [cells for _, cells in islice(_rows(sheet), HEADER_SEARCH_ROWS)]
        found = names_found(top[find_header(top, reading.wanted)], reading.wanted) if top else 0
        return bool(top), sheet.sheet_state == "visible", found, len(top) > 1

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
            ranks = {sheet.title: rank(sheet) for sheet in book.worksheets}
            chosen, *rivals = (title for title in ranks if ranks[title] == max(ranks.values()))
            rows = dict(_rows(book[chosen]))
    if rivals and rows:
        warn(
            f"{source}: sheet {quoted(chosen)} is read, and {quoted(rivals[0])} is not. "
            "To read another sheet, move it to the front."
        )
    width = max(map(len, rows.values()), default=0)
    return Sheet(((number, cells + [""] * (width - len(cells))) for number, cells in rows.items()), source)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record too small a size, which would cut the table short
    records = islice(sheet.iter_rows(values_only=True), _SHEET_ROWS)
    # A styled cell far to the right would otherwise widen the table.
    return filled_rows("\n".join(map(_text, record)).rstrip().split("\n") for record in records)


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", STORED_POINT)
    return "" if value is None else str(value).replace("\n", " ")
