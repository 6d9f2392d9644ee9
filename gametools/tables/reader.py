"""Reading a user's table into a frame."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gametools.base.arrays import Array
from gametools.base.disk import read_bytes
from gametools.base.errors import InputError, import_extra, suggest
from gametools.tables.columns import name_key, quoted
from gametools.tables.layout import Grid
from gametools.tables.numbers import MARKS, STORED_POINT, Numerals, as_numerals
from gametools.tables.text import read_delimited
from gametools.tables.workbook import read_workbook

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_BYTES = 500_000_000
SAMPLE_PREFIX = "sklearn:"

_SAMPLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")
_MARK_NAMES = {".": "a decimal point", ",": "a decimal comma"}


def read_table(
    source: str | Path,
    *,
    target: str | None = None,
    client_column: str | None = None,
    decimal: str | None = None,
    ignore: Sequence[str] = (),
) -> "pd.DataFrame":
    """Read a table from delimited text, an xlsx workbook, or scikit-learn's bundled data.

    Parameters
    ----------
    source
        A path, or "sklearn:" and one of breast_cancer, diabetes, digits, iris and wine.
    target, client_column
        Column names that help to find the header under a title. The client column is kept as text.
    decimal
        "." or ",". Needed only where nothing in the file settles what 1,234 or 1.234 means.
    ignore
        Columns that will not be used. They are kept as text, so that nothing in them is refused.

    Returns
    -------
    pandas.DataFrame
        Indexed by the file's own row numbers. A column whose filled cells are all numbers holds floats, and
        any other holds its text. Empty cells are missing values.
    """
    if decimal is not None and decimal not in MARKS:
        raise InputError(f'clients.decimal must be "." or ",", not {decimal!r}.')
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"clients.data must be a table's path, not a {type(source).__name__}.")
    name = str(source)
    if name.startswith(SAMPLE_PREFIX):
        frame = _sample(name.removeprefix(SAMPLE_PREFIX))
    else:
        owners = [] if client_column is None else [client_column]
        unused = [ignore] if isinstance(ignore, str) else list(ignore)
        grid = _read_grid(source, ["target" if target is None else target, *owners])
        frame = _typed(grid, [*owners, *unused], decimal, name)
    frame.attrs["source"] = name
    return frame


def _sample(name: str) -> "pd.DataFrame":
    if name not in _SAMPLES:
        raise InputError(f"{quoted(name)} does not ship with scikit-learn. {suggest(name, _SAMPLES)}")
    datasets = import_extra("sklearn.datasets", "data", f"The data set {SAMPLE_PREFIX}{name}")
    return getattr(datasets, f"load_{name}")(as_frame=True).frame


def _read_grid(path: str | Path, wanted: Sequence[str]) -> Grid:
    content = read_bytes(path, "the table", MAX_TABLE_BYTES)
    read = read_workbook if content.startswith(b"PK\x03\x04") else read_delimited
    return read(content, wanted, str(path))


def _typed(grid: Grid, as_text: Sequence[str], decimal: str | None, source: str) -> "pd.DataFrame":
    import pandas as pd

    # A name that matches a column exactly does not also claim those that it only resembles.
    loose = {name_key(name) for name in as_text if name not in grid.names}
    numerals = [
        None if name in as_text or name_key(name) in loose else as_numerals(column)
        for name, column in zip(grid.names, grid.columns, strict=True)
    ]
    shown = {column.marks[0] for column in numerals if column and len(column.marks) == 1}
    columns: dict[str, Array | list[str | None]] = {}
    for position, (name, column) in enumerate(zip(grid.names, numerals, strict=True)):
        if column is None:
            cells = grid.columns[position].replace(STORED_POINT, ".").split("\n")
            columns[name] = [cell.strip() or None for cell in cells]
        else:
            columns[name] = column.read(_decimal_mark(column, decimal, shown, grid, position, source))
    return pd.DataFrame(columns, index=pd.Index(np.array(grid.row_numbers), name="row"))


def _decimal_mark(
    column: Numerals, decimal: str | None, shown: set[str], grid: Grid, position: int, source: str
) -> str:
    """The user's mark, else the only one that fits the column, else the one that the other columns show."""

    def cell(index: int | None) -> str:
        assert index is not None
        text = grid.columns[position].split("\n")[index].strip()
        return f"{source}, row {grid.row_numbers[index]}, column {quoted(grid.names[position])}: {quoted(text)}"

    if not column.marks:
        mark = decimal or max(MARKS, key=lambda mark: column.misfits[mark] or 0)
        raise InputError(
            f"{cell(column.misfits[mark])} is not written with {_MARK_NAMES[mark]}, as other numbers in the "
            "column are. Write them all alike."
        )
    if decimal is not None:
        if decimal not in column.marks:
            raise InputError(
                f'{cell(column.misfits[decimal])} is not a number under clients.decimal = "{decimal}". '
                "Correct one of them."
            )
        return decimal
    doubtful = column.first_with(MARKS)
    if doubtful is None:
        return "."
    candidates = set(column.marks) if len(column.marks) == 1 else set(shown)
    if len(column.marks) > 1 and grid.default_mark and "," not in column.text:
        candidates.add(grid.default_mark)
    if len(candidates) == 1:
        mark = candidates.pop()
        doubtful = column.doubtful_grouping(mark)
        if doubtful is None:
            return mark
    raise InputError(
        f"{cell(doubtful)} could have a decimal mark or a thousands separator. "
        'Correct it, or set clients.decimal to "." or "," to say which is the decimal mark.'
    )
