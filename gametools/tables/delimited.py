"""Tables saved as text, with a comma, semicolon, tab, bar or spaces between the cells."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from gametools.base.disk import decode
from gametools.base.errors import InputError
from gametools.tables.columns import quoted, warn
from gametools.tables.header import HEADER_SEARCH_ROWS, Reading, find_header, names_found
from gametools.tables.sheet import TEXT, Sheet, require_table_size

_SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie the first wins: the later ones also occur inside cells
_SAVETXT = re.compile(r"# (?P<names>.+)\n(?P<row>[-+.\de]+(?P<separator>[,;\t ])[-+.\de]+((?P=separator)[-+.\de]+)*)\n")
_SAMPLE_CHARACTERS = 1_000_000
_ROWS_PER_CHUNK, _CELLS_PER_CHUNK = 5_000, 4_000_000


def read_delimited(content: bytes, reading: Reading, source: str) -> Sheet:
    text = decode(content, source, reading.encoding).rstrip("\x1a")  # DOS's end-of-file mark
    if text.startswith("```"):  # copied from Markdown
        text = re.sub(r"(?m)^```\w*$", "", text)
    if (saved := _SAVETXT.match(text)) and saved["separator"] not in saved["names"]:
        names = re.split(r"[,;\s]+", saved["names"])  # NumPy writes them as typed, whatever its delimiter
        if len(names) == saved["row"].count(saved["separator"]) + 1:
            text = saved["separator"].join(names) + text[saved.end("names") :]
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line} has a NUL character. Remove it, or save the table as CSV.")
    sample = text[:_SAMPLE_CHARACTERS]
    if not reading.encoding and (word := re.search("[À-ÿ]{4,}", sample)):
        warn(f'{source}: {quoted(word[0])} looks garbled. If it is, set clients.encoding, as in "windows-1251".')
    tops = {separator: _top(sample, separator) for separator in _SEPARATORS}
    separator = max(tops, key=lambda separator: _fit(tops[separator], separator, reading))
    width = max(map(len, tops[separator]), default=1)
    require_table_size(text.count("\n") - 1, max(map(len, tops[separator][-1:]), default=1), source)
    while True:
        try:
            return _parse(text, separator, width, source)
        except (pd.errors.ParserError, csv.Error) as error:
            if not (wider := re.search(r"saw (\d+)", str(error))):
                line = next((place for place, each in enumerate(text.split("\n"), 1) if each.count('"') % 2), 0)
                raise InputError(
                    f"{source}{f', row {line}' if line else ''}: a quotation mark is out of place, or a cell is far "
                    f'too long ({error}). Close the quotes, and write a quotation mark inside them as "".'
                ) from error
            width = max(int(wider[1]), width + width // 4)


def _top(sample: str, separator: str) -> list[list[str]]:
    """The first filled rows, however ragged they are."""
    top: list[list[str]] = []
    with suppress(csv.Error):
        records = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
        top.extend(islice((cells for cells in records if "".join(cells).strip()), HEADER_SEARCH_ROWS))
    return top


def _fit(top: list[list[str]], separator: str, reading: Reading) -> tuple[int, bool, int]:
    """How well the separator explains the top of the file: names found, then rows as wide as the header."""
    if not top:
        return 0, False, 0
    if reading.columns:
        sizes = [{len(cells), sum(map(bool, cells))} for cells in top]
        return sum(len(reading.columns) in each for each in sizes), False, sum(len(cells) > 1 for cells in top)
    position = find_header(top, reading.wanted)
    header, *body = top[position:]
    widths = [len(header), *(len(cells) for cells in body if cells[0] != "#")]
    if len(set(widths[1:])) == 1 and widths[1] - len(header) == (-1 if header[0] == "#" else 1) and len(header) > 1:
        widths[0] = widths[1]  # NumPy puts a # before the names, and R puts row names before the data
    matching = widths.count(widths[0]) if len(header) > 1 else 0
    if separator == " " and matching < len(widths):  # any sentence splits at spaces
        return 0, False, -1
    return names_found(header, reading.wanted), separator != " " and matching > 0, matching or int(separator == ",")


def _parse(text: str, separator: str, width: int, source: str) -> Sheet:
    require_table_size(0, width, source)
    # Only pandas' Python engine tells a short row from one with empty cells. A row 0 gives it the width.
    stream = io.BytesIO(f"{separator.join('0' * width)}\n{text}".encode())
    options = {"header": None, "dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    size = min(_ROWS_PER_CHUNK, _CELLS_PER_CHUNK // width)
    parts = []
    for chunk in pd.read_csv(stream, sep=separator, engine="python", chunksize=size, **options):  # type: ignore[call-overload]
        present = pd.notna(values := chunk.to_numpy())
        cells = np.strings.strip(np.where(present, values, "").astype(TEXT))
        kept = (cells != "").any(axis=1) & (chunk.index > 0)
        parts.append((cells[kept], chunk.index[kept], present.sum(axis=1)[kept]))
        require_table_size(sum(len(part[1]) for part in parts) - 1, width, source)
    cells, rows, lengths = map(np.concatenate, zip(*parts, strict=True))
    for row, column in np.argwhere(np.strings.find(cells, "\n") >= 0) if '"' in text and separator != " " else ():
        # Two stray quotation marks in one column make a single cell of every row between them.
        cell, after = cells[row, column], lengths[row] - 1 - column
        first_line = cell.partition("\n")[0].rstrip(separator + " ")
        if cell.count(separator) >= lengths[row] - 1 > 0 and first_line.count(separator) == after:
            raise InputError(
                f"{source}, row {rows[row]}, column {column + 1}: a quotation mark opens a cell that takes in "
                "the rows below it. Remove the mark, or close it on the same line."
            )
    cells = np.strings.replace(cells, "\n", " ") if '"' in text else cells
    return Sheet(cells, rows, lengths, separator, source, may_split_decimals=separator == "," and text[:1] != '"')
