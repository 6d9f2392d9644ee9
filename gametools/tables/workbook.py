"""Tables saved as xlsx workbooks. A formula counts as the value that was saved with it."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import openpyxl

from gametools.base.errors import InputError
from gametools.tables.columns import SHOWN_ZERO, STORED_POINT, UNCALCULATED, quoted, warn
from gametools.tables.options import ReadOptions
from gametools.tables.sheet import HEADER_SEARCH_ROWS, Row, Sheet, filled_rows, find_header, names_found

_SHEET_ROWS = 2**20  # the format's own limit
_AWAITS_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](1|true)|calcOnSave=["'](0|false)""")
_FORMULA = re.compile(rb"[<:]f[ >/]")


def read_workbook(content: bytes, options: ReadOptions, source: str) -> Sheet:
    """The first visible sheet whose header has the most wanted names."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    settings = archive.read("xl/workbook.xml") if "xl/workbook.xml" in archive.namelist() else b""
    if b"/ooxml/spreadsheetml/main" in settings:
        raise InputError(f'{source} is saved as Strict Open XML. Save it as an "Excel Workbook", or as CSV.')

    def opened(values: bool) -> Any:
        return closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=values))

    def rank(sheet: Any) -> tuple[bool, bool, int, bool]:
        top = [cells for _, cells in islice(_rows(sheet), HEADER_SEARCH_ROWS)]
        found = names_found(top[find_header(top, options.wanted)], options.wanted) if top else 0
        return bool(top), sheet.sheet_state == "visible", found, len(top) > 1

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with opened(values=True) as book:
            ranks = {sheet.title: rank(sheet) for sheet in book.worksheets}
            chosen, *rivals = (title for title in ranks if ranks[title] == max(ranks.values()))
            rows = dict(_rows(book[chosen]))
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
        if _AWAITS_CALCULATION.search(settings) and any(map(_FORMULA.search, sheets)):
            with opened(values=False) as book:
                _mark_uncalculated(rows, book[chosen])
    if rivals and rows:
        warn(
            f"{source}: sheet {quoted(chosen)} is read, and {quoted(rivals[0])} is not. "
            "To read another sheet, move it to the front."
        )
    width = max(map(len, rows.values()), default=0)
    return Sheet(
        ((number, cells + [""] * (width - len(cells))) for number, cells in sorted(rows.items()) if any(cells)), source
    )


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs record too small a size, which would cut the table short
    return islice(sheet.iter_rows(), _SHEET_ROWS)


def _rows(sheet: Any) -> Iterator[Row]:
    # A styled cell far to the right would otherwise widen the table.
    return filled_rows("\n".join(map(_text, record)).rstrip().split("\n") for record in _cells(sheet))


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", STORED_POINT)
    if type(value) is int and value >= 0 and re.fullmatch(r"00[-0\\]*", cell.number_format):
        return str(value).rjust(cell.number_format.count("0"), SHOWN_ZERO)
    return "" if value is None else str(value).replace("\n", " ")


def _mark_uncalculated(rows: dict[int, list[str]], sheet: Any) -> None:
    """A program that writes formulas but cannot calculate them saves 0 or nothing for each, unless given a value."""
    formula_rows = defaultdict(list)
    for cell in (cell for record in _cells(sheet) for cell in record if cell.data_type == "f"):
        formula_rows[cell.column - 1].append(cell.row)
    for column, numbers in formula_rows.items():
        for cells in (records := [rows.setdefault(number, []) for number in numbers]):
            cells += [""] * (column + 1 - len(cells))
        if all(cells[column] in ("", "0") for cells in records):
            for cells in records:
                cells[column] = UNCALCULATED
