"""From a file's rows to its table: the records under their names, without titles, notes and margins.

The rows pass through once, and are never all held as separate cells.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import pandas as pd

from gametools.base.errors import InputError, require_at_most
from gametools.tables.columns import (
    ENCODING,
    MISSING,
    SHOWN_ZERO,
    STORED_POINT,
    and_more,
    looks_numeric,
    name_key,
    quoted,
    quoted_cell,
    require_distinct_names,
    tidy,
    warn,
)
from gametools.tables.numbers import typed_frame
from gametools.tables.options import ReadOptions

MAX_TABLE_ROWS = 10_000_000
MAX_TABLE_COLUMNS = 20_000
MAX_TABLE_CELLS = 100_000_000
HEADER_SEARCH_ROWS = 100
NUMBER = re.compile(rf"[-+−]?[.,]?\d[\d.,{STORED_POINT}]*([eE][-+]?\d+)?")

Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells without the spaces around them."""

_NAME_THEM = "Add a header above it, or give the names in clients.columns."
_ROWS_PER_CHUNK = 200  # few enough to stay in the cache, and to be freed before the garbage collector runs
_NAME_OR_QUOTE = "Name every column, and put quotes around a cell that holds the separator."


@dataclass(frozen=True)
class Sheet:
    """A workbook's has no ``separator``. No cell has a line break."""

    rows: Iterator[Row]
    source: str
    separator: str | None = None
    may_split_decimals: bool = False
    encoding: str | None = None


def require_table_size(rows: int, columns: int, source: str) -> None:
    require_at_most(columns, MAX_TABLE_COLUMNS, f"The number of columns in {source}", "Use fewer columns.")
    require_at_most(rows, MAX_TABLE_ROWS, f"The number of rows in {source}", "Use a sample of them.")
    require_at_most(rows * columns, MAX_TABLE_CELLS, f"The number of cells in {source}", "Use fewer rows.")


def filled_rows(records: Iterable[Iterable[str]]) -> Iterator[Row]:
    for number, record in enumerate(records, 1):
        if any(cells := list(map(str.strip, record))):
            yield number, cells


def table_in(sheet: Sheet, options: ReadOptions) -> pd.DataFrame:
    top, rows = _peek(sheet.rows)
    if not top:
        raise InputError(f"{sheet.source} is empty. Give it a header and at least one row per client.")
    if options.columns:
        place = "clients.columns"
        names, body = _under_given_names(list(map(tidy, options.columns)), rows, sheet)
    else:
        position = find_header(top, options.wanted)
        above = list(islice(rows, position + 1))
        _require_no_data_above(above, sheet.source)
        place = f"{sheet.source}, row {above[-1][0]}"
        names, body = _under_header(top[position], rows, sheet, options)
    numbers, texts = _gather(_rectangular(body, names, sheet.source, options), len(names), sheet.source)
    if not options.columns:
        samples = (text.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS] for text in texts)
        _require_names(names, samples, options.wanted, place)
    require_distinct_names(names, place)
    used = [(name, text) for name, text in zip(names, texts, strict=True) if name or text.strip()]
    columns = {name or f"Unnamed: {index}": text for index, (name, text) in enumerate(used)}
    frame = typed_frame(columns, numbers, sheet.source, options, "." if sheet.separator in (",", " ") else None)
    frame.attrs[ENCODING] = sheet.encoding
    return frame


def names_found(cells: Sequence[str], wanted: Sequence[str]) -> int:
    keys = set(map(name_key, cells))
    return sum(name_key(name) in keys for name in wanted)


def find_header(top: Sequence[Sequence[str]], wanted: Sequence[str]) -> int:
    """The header's position: the first row with the most wanted names that is about as full as the data."""
    counts = list(map(filled, top))
    usual = max(Counter(counts).items(), key=lambda item: item[0] * item[1])[0]
    # One short is a header over a nameless index column, unless that leaves only a title.
    enough = max(usual - 1, min(usual, 2))
    ranks = [
        (names_found(cells, wanted) if count >= min(usual, 2) else 0, count >= enough)
        for cells, count in zip(top, counts, strict=True)
    ]
    at = ranks.index(max(ranks))
    while at + 2 < len(top) and top[at][0] == top[at + 1][0] == "#" and ranks[at + 1][0] == ranks[at][0]:
        at += 1  # NumPy's names are the comment's last line
    is_title = (  # with a separator in it, over a fuller row of names
        at + 2 < len(top)
        and names_found(top[at + 1], wanted) >= names_found(top[at], wanted)
        and counts[at + 1] > counts[at]
        and _numbers(top[at + 1]) == 0 < _numbers(top[at + 2])
    )
    return at + is_title


def _require_no_data_above(top: Sequence[Row], source: str) -> None:
    """The last of these rows is the header."""
    header_row, header = top[-1]
    for row, cells in top[:-1]:
        if filled(cells) < filled(header) or cells[0] == "#":
            continue
        if _numbers(cells) and filled(header) > 2:  # a pair may be a detail such as "Rows, 100"
            raise InputError(
                f"{source}, row {row} looks like data, but the header is in row {header_row}. Move the header above "
                "all the data. If there is no header, give the names in clients.columns."
            )
        warn(f"{source}: the header is taken to be row {header_row}, so row {row} is left out.")


def _require_names(header: Sequence[str], columns: Iterable[Sequence[str]], wanted: Sequence[str], place: str) -> None:
    """Refuse a header that is surely a record, and warn of one that would pass for a record of these columns."""
    numbers = [cell for cell in header if NUMBER.fullmatch(cell)]
    if [cell for cell in header if cell] == [str(index) for index in range(filled(header))]:  # as pandas names them
        return
    if 2 * len(numbers) > filled(header) and not names_found(header, wanted):
        raise InputError(f"{place} holds numbers, not column names. {_NAME_THEM}")
    are_years = len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)
    resembles = False
    for name, cells in zip(header, columns, strict=True):
        if MISSING.fullmatch(name):
            continue
        if 2 * sum(looks_numeric(cell.replace(STORED_POINT, ".")) for cell in cells) <= filled(cells):
            resembles |= name in cells or re.sub(r"\d", "0", name) in {re.sub(r"\d", "0", cell) for cell in cells}
        elif looks_numeric(name):
            resembles |= not are_years
        else:
            return  # a word over numbers is a name
    if resembles:
        warn(f"{place} is read as the header, but looks like a record. If it is one: {_NAME_THEM.lower()}")


def filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _peek(rows: Iterator[Row]) -> tuple[list[list[str]], Iterator[Row]]:
    """The first rows' cells, and all the rows."""
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    return [cells for _, cells in top], chain(top, rows)


def _under_given_names(names: list[str], rows: Iterator[Row], sheet: Sheet) -> tuple[list[str], Iterator[Row]]:
    top, body = _peek(_without_notes(rows, len(names), sheet, has_title=True))
    if top and [name_key(cell) for cell in top[0] if cell] == list(map(name_key, names)):
        next(body)
    used = list(map(any, zip_longest(*top)))
    if sum(used) == len(names):  # the rest are margins
        remaining = iter(names)
        names = [next(remaining) if is_used else "" for is_used in used]
    return names, body


def _under_header(
    cells: list[str], rows: Iterator[Row], sheet: Sheet, options: ReadOptions
) -> tuple[list[str], Iterator[Row]]:
    """Without the # that NumPy puts before the names, or the row names that R puts before the records."""
    names = [tidy(cell.replace(STORED_POINT, ".").replace(SHOWN_ZERO, "")) for cell in cells]
    top, body = _peek(_without_notes(rows, filled(names), sheet))
    surplus = {len(record) - len(names) for record in top}
    if names[0] == "#" and surplus == {-1}:
        return names[1:], body
    if re.match("# (?!of )", names[0]) and names[0] not in (
        *options.wanted,
        *options.ignore,
        *(options.features or ()),
    ):
        return [names[0][2:], *names[1:]], body
    if surplus == {1} and all(names) and any(record[-1] for record in top):
        return names, _without_row_names(body, len(names), sheet)
    return names, body


def _without_notes(rows: Iterator[Row], width: int, sheet: Sheet, has_title: bool = False) -> Iterator[Row]:
    """Leave out comments, and phrases set apart from the table. No record of several columns is a lone phrase."""
    notes, footer = [], ""
    adjacent = 0 if has_title else math.inf  # a later row than this is set apart
    for number, cells in rows:
        if (is_comment := cells[0].startswith("#")) or number > adjacent:
            line = tidy(" ".join(cells))
            is_phrase = filled(cells) == 1 < width and " " in line and not NUMBER.match(line)
            if is_phrase or (cells[0], sheet.separator) == ("#", " "):
                notes.append(f"{sheet.source}, row {number}: {quoted_cell(line)}")
                if adjacent and not is_comment:
                    footer = footer or notes[-1]
                continue
        if footer:
            raise InputError(f"{footer} stands alone among the data. Complete the row or delete it.")
        adjacent = number + 1
        yield number, cells
    if notes:
        warn(f"{notes[0]} is a note, and is left out.{and_more(len(notes) - 1, 'row')}")


def _without_row_names(rows: Iterator[Row], width: int, sheet: Sheet) -> Iterator[Row]:
    first = next(rows)
    labels = []
    for number, (label, *cells) in chain([first], rows):
        labels.append(label)
        yield number, cells
    if labels == [str(row + 1) for row in range(len(labels))]:
        return
    # Between commas and without quotes, a whole number may as well be the first half of 1,5.
    numbers = filter(NUMBER.fullmatch, labels)
    if len(set(labels)) < len(labels) or any(sheet.may_split_decimals or not each.isdigit() for each in numbers):
        place = f"{sheet.source}, row {first[0]}"
        raise InputError(f"{place} has {width + 1} cells, but the header has {width}. {_NAME_OR_QUOTE}")
    warn(f"{sheet.source}: the header is one name short, so the first column is left out as R's row names.")


def _rectangular(rows: Iterator[Row], names: list[str], source: str, options: ReadOptions) -> Iterator[Row]:
    """The rows, each with as many cells as there are names."""
    width = max(index for index, name in enumerate(names, 1) if name or index == 1)
    origin = "clients.columns" if options.columns else "the header"
    blank, short, has_whole_row = [""] * len(names), "", False
    for number, cells in rows:
        if len(cells) < width:
            short = short or (
                f"{source}, row {number} ends before column {quoted(names[len(cells)])}: it has "
                f"{len(cells)} cells, but {origin} has {width}. Complete the row or delete it."
            )
            if options.missing != "drop":
                raise InputError(short)
            yield number, blank  # nothing says which of its cells is the missing one
            continue
        if len(cells) != len(names):
            if past := next(filter(None, cells[len(names) :]), None):
                raise InputError(
                    f"{source}, row {number} has {len(cells)} cells, but {origin} has {width}: "
                    f"{quoted_cell(past)} lies past the last column, {quoted(names[width - 1])}. {_NAME_OR_QUOTE}"
                )
            cells = (cells + blank)[: len(names)]
        has_whole_row = True
        yield number, cells
    if not has_whole_row:
        raise InputError(short or f"{source} has no rows of data under its header. Add them.")


def _gather(rows: Iterator[Row], width: int, source: str) -> tuple[list[int], list[str]]:
    """The rows' numbers, and each column as one string with a cell on each line."""
    require_table_size(0, width, source)
    numbers: list[int] = []
    pieces = []
    while chunk := dict(islice(rows, _ROWS_PER_CHUNK)):
        numbers += chunk
        require_table_size(len(numbers), width, source)
        pieces.append(list(map("\n".join, zip(*chunk.values(), strict=True))))
    return numbers, list(map("\n".join, zip(*pieces, strict=True)))
