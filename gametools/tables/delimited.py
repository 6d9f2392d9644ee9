"""Tables saved as text, with a comma, semicolon, tab, bar or spaces between the cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from gametools.base.disk import decode, encoding_of
from gametools.base.errors import InputError
from gametools.tables.options import ReadOptions
from gametools.tables.sheet import (
    HEADER_SEARCH_ROWS,
    Sheet,
    filled,
    filled_rows,
    find_header,
    names_found,
    require_table_size,
)

_SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie the first wins: the later ones also occur inside cells
_SAVETXT = re.compile(r"# (?P<names>.+)\n(?P<row>[-+.\de]+(?P<separator>[,;\t ])[-+.\de]+((?P=separator)[-+.\de]+)*)\n")
_SAMPLE_CHARACTERS = 1_000_000


def read_delimited(content: bytes, options: ReadOptions, source: str) -> Sheet:
    encoding = str(options.encoding or encoding_of(content, source)).lower()
    text = decode(content, source, encoding).rstrip("\x1a")  # DOS's end-of-file mark
    # The csv module has one limit on a cell's length for the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if text.startswith("```"):  # copied from Markdown
        text = re.sub(r"(?m)^```\w*$", "", text)
    if (saved := _SAVETXT.match(text)) and saved["separator"] not in saved["names"]:
        names = re.split(r"[,;\s]+", saved["names"])  # NumPy writes them as typed, whatever its delimiter
        if len(names) == saved["row"].count(saved["separator"]) + 1:
            text = saved["separator"].join(names) + text[saved.end("names") :]
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line} has a NUL character. Remove it, or save the table as CSV.")
    tops = {separator: _top(text[:_SAMPLE_CHARACTERS], separator) for separator in _SEPARATORS}
    separator = max(tops, key=lambda separator: _fit(tops[separator], separator, options))
    require_table_size(text.count("\n") - 1, max(map(len, tops[separator][-1:]), default=1), source)
    rows = filled_rows(_records(text, separator, source))
    is_utf8 = codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig")
    may_split_decimals = separator == "," and text[:1] != '"'
    return Sheet(rows, source, separator, may_split_decimals, "utf-8" if is_utf8 else encoding)


def _top(sample: str, separator: str) -> list[list[str]]:
    """The first filled rows, however ragged they are."""
    top: list[list[str]] = []
    with suppress(csv.Error):
        records = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
        top.extend(islice((cells for _, cells in filled_rows(records)), HEADER_SEARCH_ROWS))
    return top


def _fit(top: list[list[str]], separator: str, options: ReadOptions) -> tuple[int, bool, int]:
    """How well the separator explains the top of the file: names found, then rows as wide as the header."""
    if not top:
        return 0, False, 0
    if options.columns:
        sizes = [{len(cells), filled(cells)} for cells in top]
        return sum(len(options.columns) in each for each in sizes), False, sum(len(cells) > 1 for cells in top)
    position = find_header(top, options.wanted)
    header, *body = top[position:]
    widths = [len(header), *(len(cells) for cells in body if cells[0] != "#")]
    if len(set(widths[1:])) == 1 and widths[1] - len(header) == (-1 if header[0] == "#" else 1) and len(header) > 1:
        widths[0] = widths[1]  # NumPy puts a # before the names, and R puts row names before the data
    matching = widths.count(widths[0]) if len(header) > 1 else 0
    if separator == " " and matching < len(widths):  # any sentence splits at spaces
        return 0, False, -1
    return names_found(header, options.wanted), separator != " " and matching > 0, matching or int(separator == ",")


def _records(text: str, separator: str, source: str) -> Iterator[list[str]]:
    # pandas' C parser pads short rows and passes stray quotation marks. Its other one is this reader, slowed down.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO would hold four bytes a character
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = line = 0
    try:
        for number, cells in enumerate(reader, 1):
            if reader.line_num > (line := line + 1):
                _refuse_swallowed_rows(cells, separator, f"{source}, row {number}")
                cells, line = [cell.replace("\n", " ") for cell in cells], reader.line_num
            yield cells
    except csv.Error as error:
        raise InputError(
            f"{source}, row {number + 1}: a quotation mark is out of place ({error}). "
            'Close the quotes, and write a quotation mark inside them as "".'
        ) from error


def _refuse_swallowed_rows(cells: list[str], separator: str, place: str) -> None:
    """Two stray quotation marks in one column make a single cell of every row between them."""
    for column, cell in enumerate(cells, 1):
        first_line, breaks, _ = cell.partition("\n")
        ends_the_row = first_line.rstrip(separator + " ").count(separator) == len(cells) - column
        if breaks and ends_the_row and separator != " " and cell.count(separator) >= len(cells) - 1 > 0:
            raise InputError(
                f"{place}, column {column}: a quotation mark opens a cell that takes in the rows below it. "
                "Remove the mark, or close it on the same line."
            )
