"""Tables saved as xlsx workbooks. A formula counts as the value that was saved with it."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from gametools.base.errors import InputError, require_at_most
from gametools.tables import layout
from gametools.tables.columns import quoted, warn
from gametools.tables.numbers import STORED_POINT

MAX_UNPACKED_BYTES = 1_000_000_000

_SHEET_ROWS = 2**20  # the format's own limit


def read_workbook(content: bytes, wanted: Sequence[str], source: str) -> layout.Grid:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require_at_most(unpacked, MAX_UNPACKED_BYTES, f"The unpacked size in bytes of {source}", "Save it as CSV.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
                return layout.gather(_rows(_choose_sheet(book, wanted, source)), wanted, source, None)
    except (InputError, Warning):
        raise
    except Exception as error:  # a damaged archive or sheet can raise nearly anything
        raise InputError(
            f"{source} cannot be read as an xlsx workbook ({error}). Save the table again as CSV or xlsx."
        ) from error


def _choose_sheet(book: Any, wanted: Sequence[str], source: str) -> Any:
    """The first visible sheet whose header has the most wanted names."""
    ranked = []
    for sheet in book.worksheets:
        top = list(islice(_rows(sheet), layout.HEADER_SEARCH_ROWS))
        if top:
            header = top[layout.find_header(top, wanted)][1]
            ranked.append(((sheet.sheet_state == "visible", layout.names_found(header, wanted), len(top) > 1), sheet))
    if not ranked:
        return book.worksheets[0]
    best = max(rank for rank, _ in ranked)
    chosen, *rivals = (sheet for rank, sheet in ranked if rank == best)
    if rivals:
        warn(
            f"{source}: sheet {quoted(chosen.title)} is read, and {quoted(rivals[0].title)} is not. "
            "To read another sheet, move it to the front."
        )
    return chosen


def _rows(sheet: Any) -> Iterator[layout.Row]:
    sheet.reset_dimensions()  # some programs record too small a size, which would cut the table short
    records = islice(sheet.iter_rows(values_only=True), _SHEET_ROWS)
    return layout.filled_rows([_text(value) for value in record] for record in records)


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", STORED_POINT)
    return "" if value is None else str(value)
