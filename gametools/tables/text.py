"""Tables saved as text, with a comma, semicolon, tab, bar or spaces between the cells."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from gametools.base.disk import decode
from gametools.base.errors import InputError
from gametools.tables.layout import (
    HEADER_SEARCH_ROWS,
    Grid,
    Row,
    filled_rows,
    find_header,
    gather,
    names_found,
    require_table_size,
)

_SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie the first wins: the later ones also occur inside cells
_SAMPLE_CHARACTERS = 1_000_000
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1": "a Parquet file",
    b"\x93NUMPY": "a NumPy file",
    b"\x89HDF": "an HDF5 file",
    b"%PDF": "a PDF",
}


def read_delimited(content: bytes, wanted: Sequence[str], source: str) -> Grid:
    for signature, kind in _OTHER_FORMATS.items():
        if content.startswith(signature):
            raise InputError(f"{source} is {kind}. Save the table as CSV or xlsx.")
    _refuse_stray_nul(content, source)
    text = decode(content, source).rstrip("\x1a")  # DOS's end-of-file mark
    if "\0" in text:
        raise InputError(f"{source} is not text. Save the table as CSV or xlsx.")
    lines = text.count("\n") - 1
    require_table_size(lines, 1, source)
    sample = text[:_SAMPLE_CHARACTERS]
    separator = max(_SEPARATORS, key=lambda separator: _fit(sample, separator, wanted))
    if separator != " ":
        require_table_size(lines, 1 + text.count(separator) // max(lines + 2, 1), source)
    records = _records(text, separator, source)
    return gather(filled_rows(records), wanted, source, separator)


def _refuse_stray_nul(content: bytes, source: str) -> None:
    """UTF-16 is full of zero bytes. A few in other text are damage or padding."""
    top = content[:200]
    has_wide_mark = top.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not has_wide_mark and top.count(0) < len(top) / 8 and (place := content.find(0)) >= 0:
        line = content.count(b"\n", 0, place) + 1
        raise InputError(f"{source}, line {line} has a NUL character. Remove it, or save the table as CSV.")


def _fit(sample: str, separator: str, wanted: Sequence[str]) -> tuple[int, bool, int]:
    """How well the separator explains the top of the file: names found, then rows as wide as the header."""
    top: list[Row] = []
    with suppress(csv.Error):
        records = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
        top.extend(islice(filled_rows(records), HEADER_SEARCH_ROWS))
    if not top:
        return 0, False, 0
    position = find_header(top, wanted)
    header = top[position][1]
    matching = sum(len(cells) == len(header) for _, cells in top[position:]) if len(header) > 1 else 0
    if separator == " " and matching < len(top) - position:  # any sentence splits at spaces
        return 0, False, -1
    return names_found(header, wanted), separator != " " and matching > 0, matching or int(separator == ",")


def _records(text: str, separator: str, source: str) -> Iterator[list[str]]:
    # StringIO would hold four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = line = 0
    try:
        for number, cells in enumerate(reader, 1):
            line += 1
            if reader.line_num > line:
                _refuse_swallowed_rows(cells, separator, f"{source}, row {number}")
                line = reader.line_num
            yield cells
    except csv.Error as error:
        raise InputError(
            f"{source}, row {number + 1}: a quotation mark is out of place, or a cell is far too long "
            f'({error}). Close the quotes, and write a quotation mark inside them as "".'
        ) from error


def _refuse_swallowed_rows(cells: list[str], separator: str, place: str) -> None:
    """Two stray quotation marks in one column make a single cell of every row between them."""
    for position, cell in enumerate(cells, 1):
        if "\n" in cell and separator != " " and cell.count(separator) >= len(cells) - 1 > 0:
            first_line = cell.partition("\n")[0].rstrip(separator + " ")
            if first_line.count(separator) == len(cells) - position:
                raise InputError(
                    f"{place}, column {position}: a quotation mark opens a cell that takes in the rows "
                    "below it. Remove the mark, or close it on the same line."
                )
