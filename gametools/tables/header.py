"""Finding the header among a sheet's first rows, and telling it from a record."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gametools.base.errors import InputError
from gametools.tables.columns import MISSING, STORED_POINT, looks_numeric, name_key, warn

HEADER_SEARCH_ROWS = 100
NUMBER = re.compile(rf"[-+−]?[.,]?\d[\d.,{STORED_POINT}]*([eE][-+]?\d+)?")

Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells without the spaces around them."""

_NAME_THEM = "Add a header above it, or give the names in clients.columns."


@dataclass(frozen=True)
class Reading:
    """The ``[clients]`` keys that bear on how a file is read."""

    target: str | None = None
    client_column: str | None = None
    decimal: str | None = None
    ignore: Sequence[str] = ()
    columns: Sequence[str] | None = None
    encoding: str | None = None
    missing: str = "refuse"

    @property
    def wanted(self) -> list[str]:
        """The names that the header must have."""
        return [self.target or "target", *filter(None, [self.client_column])]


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


def require_no_data_above(top: Sequence[Row], source: str) -> None:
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


def require_names(header: Sequence[str], columns: Iterable[Sequence[str]], wanted: Sequence[str], place: str) -> None:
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
