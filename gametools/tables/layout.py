"""Finding the header among a sheet's rows, and gathering the cells under it into columns."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from gametools.base.errors import InputError, require_at_most
from gametools.tables.columns import name_key, quoted, require_distinct_names, tidy, warn
from gametools.tables.numbers import STORED_POINT

MAX_TABLE_ROWS = 10_000_000
MAX_TABLE_COLUMNS = 20_000
MAX_TABLE_CELLS = 100_000_000
HEADER_SEARCH_ROWS = 100

_ROWS_PER_CHUNK = 200  # few enough to stay in the cache, and to be freed before the garbage collector runs
_NUMBER = re.compile(rf"[-+−]?[.,]?\d[\d.,{STORED_POINT}]*([eE][-+]?\d+)?")

Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""


@dataclass(frozen=True)
class Grid:
    """Each column is one string with a cell on each line. ``default_mark`` is the format's decimal mark."""

    names: list[str]
    row_numbers: Sequence[int]
    columns: list[str]
    default_mark: str | None


def filled_rows(rows: Iterable[list[str]]) -> Iterator[Row]:
    """The rows that are not empty, with their numbers."""
    for number, cells in enumerate(rows, 1):
        if cells and (cells[0].strip() or _filled(cells)):
            yield number, cells


def names_found(cells: Sequence[str], wanted: Sequence[str]) -> int:
    keys = set(map(name_key, cells[:MAX_TABLE_COLUMNS]))
    return sum(name_key(name) in keys for name in wanted)


def find_header(top: Sequence[Row], wanted: Sequence[str]) -> int:
    """The header's position: the first row with the most wanted names that is about as full as the data."""
    counts = [_filled(cells) for _, cells in top]
    usual = max(Counter(counts).items(), key=lambda item: item[0] * item[1])[0]
    # One short is a header over a nameless index column, unless that leaves only a title.
    enough = max(usual - 1, min(usual, 2))
    ranks = [
        (names_found(cells, wanted) if count >= min(usual, 2) else 0, count >= enough)
        for (_, cells), count in zip(top, counts, strict=True)
    ]
    position = ranks.index(max(ranks))
    return position + _is_title(top[position:], wanted)


def _is_title(top: Sequence[Row], wanted: Sequence[str]) -> bool:
    """Whether the first row is a title with a separator in it, over a fuller row of names."""
    if len(top) < 3:
        return False
    first, second, third = (cells for _, cells in top[:3])
    return (
        names_found(second, wanted) >= names_found(first, wanted)
        and _filled(second) > _filled(first)
        and _numbers(second) == 0 < _numbers(third)
    )


def require_table_size(rows: int, columns: int, source: str) -> None:
    require_at_most(columns, MAX_TABLE_COLUMNS, f"The number of columns in {source}", "Use fewer columns.")
    require_at_most(rows, MAX_TABLE_ROWS, f"The number of rows in {source}", "Use a sample of them.")
    require_at_most(rows * columns, MAX_TABLE_CELLS, f"The number of cells in {source}", "Use fewer rows.")


def gather(rows: Iterator[Row], wanted: Sequence[str], source: str, separator: str | None) -> Grid:
    """The table in these rows. With no ``separator`` they are a workbook's, and may end early."""
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        raise InputError(f"{source} is empty. Give it a header and at least one row per client.")
    position = find_header(top, wanted)
    header_number, header = top[position]
    names = [tidy(cell.replace(STORED_POINT, ".")) for cell in header]
    require_table_size(0, len(names), source)
    _require_header(top[: position + 1], wanted, source)
    body = _rectangular(chain(top[position + 1 :], rows), names, source, separator)
    row_numbers = array("q")
    pieces: list[list[str]] = [[] for _ in names]
    while chunk := list(islice(body, _ROWS_PER_CHUNK)):
        numbers, records = zip(*chunk, strict=True)
        row_numbers.extend(numbers)
        require_table_size(len(row_numbers), len(names), source)
        for piece, cells in zip(pieces, zip(*records, strict=True), strict=True):
            piece.append(_joined(cells))
    if not row_numbers:
        raise InputError(f"{source} has no rows of data under its header (row {header_number}). Add them.")
    columns = ["\n".join(piece) for piece in pieces]
    used = [index for index, name in enumerate(names) if name or columns[index].strip()]
    return Grid(
        names=[names[index] or f"Unnamed: {place}" for place, index in enumerate(used)],
        row_numbers=row_numbers,
        columns=[columns[index] for index in used],
        default_mark="." if separator in (",", " ") else None,
    )


def _require_header(top: Sequence[Row], wanted: Sequence[str], source: str) -> None:
    """The last of these rows must be a header, and those above it must not be data."""
    number, header = top[-1]
    counts_columns = [cell for cell in header if cell] == [str(index) for index in range(_filled(header))]
    if 2 * _numbers(header) > _filled(header) and not names_found(header, wanted) and not counts_columns:
        raise InputError(f"{source}, row {number} holds numbers, not column names. Add a header above it.")
    for above, cells in top[:-1]:
        if _filled(cells) < _filled(header):
            continue
        if _numbers(cells) and _filled(header) > 2:  # a pair may be a detail such as "Rows, 100"
            raise InputError(
                f"{source}, row {above} looks like data, but the header is in row {number}. "
                "Move the header above all the data, or delete the row."
            )
        warn(f"{source}: the header is taken to be row {number}, so row {above} is left out.")
    require_distinct_names(list(map(tidy, header)), f"{source}, row {number}")


def _rectangular(rows: Iterator[Row], names: list[str], source: str, separator: str | None) -> Iterator[Row]:
    """The rows, each as wide as the header. Comments, and notes set apart under the table, are left out."""
    width, named = len(names), _extent(names)
    comments: list[Row] = []
    footer: list[Row] = []
    previous = MAX_TABLE_ROWS
    for row in rows:
        number, cells = row
        is_comment = cells[0][:1] == "#"
        if (is_comment or footer or number > previous + 1) and _is_note(cells, names):
            (comments if is_comment else footer).append(row)
            continue
        if footer:
            raise InputError(f"{_note(footer[0], source)} stands alone among the data. Complete the row or delete it.")
        previous = number
        if len(cells) != width:
            if _extent(cells) > width or (separator and len(cells) < named):
                raise _ragged(row, names, source)
            row = number, (cells + [""] * width)[:width]
        yield row
    if notes := comments + footer:
        more = f" The same goes for {len(notes) - 1} more." if len(notes) > 1 else ""
        warn(f"{_note(notes[0], source)} is a note, and is left out.{more}")


def _is_note(cells: list[str], names: list[str]) -> bool:
    """Whether the row is a lone phrase, which no row of a table with several columns is."""
    text = " ".join(cells).strip()
    return _filled(cells) == 1 < _filled(names) and " " in text and not _NUMBER.match(text)


def _note(row: Row, source: str) -> str:
    number, cells = row
    return f"{source}, row {number}: {quoted(tidy(' '.join(cells)))}"


def _ragged(row: Row, names: list[str], source: str) -> InputError:
    number, cells = row
    width = _extent(names)
    if _extent(cells) > width:
        return InputError(
            f"{source}, row {number} has {_extent(cells)} cells, but the header has {width}: "
            f"{quoted(cells[_extent(cells) - 1])} lies past the last column, {quoted(names[width - 1])}. "
            "Name every column, and put quotes around a cell that holds the separator."
        )
    return InputError(
        f"{source}, row {number} ends before column {quoted(names[_extent(cells)])}: it has "
        f"{_extent(cells)} of the header's {width} cells. Complete the row or delete it."
    )


def _joined(cells: Sequence[str]) -> str:
    text = "\n".join(cells)
    if text.count("\n") < len(cells):
        return text
    return "\n".join(cell.replace("\n", " ") for cell in cells)


def _extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)
