"""Reading a user's table, or one table for each client, into a frame."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gametools.base.errors import InputError, import_extra, require_at_most, suggest
from gametools.base.limits import MAX_CLIENTS
from gametools.tables.columns import ENCODING, FILE_COLUMN, UNREAD, find_column, name_key, quoted, tidy, warn
from gametools.tables.formats import read_file
from gametools.tables.numbers import MARKS
from gametools.tables.options import ReadOptions
from gametools.tables.roles import columns_of, complete_rows, is_saved_index
from gametools.tables.sheet import require_table_size
from gametools.tables.totals import refuse_totals

SAMPLE_PREFIX = "sklearn:"

_SAMPLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def read_table(
    source: str | Path | Sequence[str | Path],
    *,
    target: str | None = None,
    client_column: str | None = None,
    decimal: str | None = None,
    ignore: Sequence[str] = (),
    columns: Sequence[str] | None = None,
    encoding: str | Sequence[str] | None = None,
    missing: str = "refuse",
    features: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a table from delimited text, xlsx, Parquet or NumPy's formats, compressed or not.

    Parameters
    ----------
    source
        A path; a list of paths with one client in each, whose names go in the column "<file>"; or "sklearn:"
        and one of breast_cancer, diabetes, digits, iris and wine.
    target, client_column
        Column names that help to find the header under a title. The client column is kept as text.
    decimal
        "." or ",". Needed only where nothing in the file settles what 1,234 or 1.234 means.
    ignore
        Columns that will not be used. They are kept as text, so that nothing in them is refused.
    columns
        The names for a table with no header.
    encoding
        The text's encoding, or one for each file. By default it is guessed, and ``frame.attrs["encoding"]`` names it.
    missing
        "drop" leaves out incomplete rows, and warns how many. "refuse" keeps them, for a scenario to refuse.
    features, labels
        The only columns that will be features, so that the rest count as ignored; and columns to keep as text.

    Returns
    -------
    pandas.DataFrame
        Indexed by the file's own row numbers, and for a list by the file too. In text and workbooks, a column
        whose filled cells are all numbers holds floats, unless one has a leading zero, as 02139 does. Any other
        holds its text. Empty cells are missing values.
    """
    features, labels, ignored = ([each] if isinstance(each, str) else each for each in (features, labels, ignore))
    options = ReadOptions(target, client_column, features, labels, ignored or (), decimal, columns, encoding, missing)
    frame = read_every_row(source, options)
    if missing != "drop":
        return frame
    found = columns_of(frame)
    names = [column.name for column in found]
    for name in options.ignore:
        find_column(names, name, "clients.ignore")
    unused = options.unused(names)
    complete = complete_rows([column for column in found if column.name not in unused])
    if not complete.all():
        warn(f"{found[0].source}: {(~complete).sum():,} of {len(frame):,} rows are incomplete, and are left out.")
    return frame[complete]


def read_every_row(source: object, options: ReadOptions) -> pd.DataFrame:
    """The table with its incomplete rows, since which of them count depends on the columns that a game uses."""
    if options.decimal not in (None, *MARKS):
        raise InputError(f'clients.decimal must be "." or ",", not {options.decimal!r}.')
    if options.missing not in ("refuse", "drop"):
        raise InputError(f'clients.missing must be "refuse" or "drop", not {options.missing!r}.')
    names = options.columns
    if isinstance(names, str) or (names is not None and not all(isinstance(name, str) and name for name in names)):
        raise InputError('clients.columns must be a list of names, as in ["site", "x", "y"].')
    if isinstance(source, list | tuple) and source:
        return _stacked(source, options)
    if isinstance(options.encoding, list | tuple):
        raise InputError("clients.encoding is a list, but clients.data is one table. Give one encoding.")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"clients.data must be a table's path or a list of paths, not a {type(source).__name__}.")
    if not (path := os.fspath(source)).startswith(SAMPLE_PREFIX):
        return read_file(path, options)
    if (name := path.removeprefix(SAMPLE_PREFIX)) not in _SAMPLES:
        raise InputError(f"{quoted(name)} does not ship with scikit-learn. {suggest(name, _SAMPLES)}")
    datasets = import_extra("sklearn.datasets", "data", f"The data set {path}")
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    frame.attrs["source"] = path
    return frame


def _stacked(paths: Sequence[str | Path], options: ReadOptions) -> pd.DataFrame:
    """One file under another, with their columns matched by name."""
    require_at_most(len(paths), MAX_CLIENTS, "The number of files in clients.data", "Use fewer clients.")
    frames: dict[str, pd.DataFrame] = {}
    first: list[str] = []
    unread: set[str] = set()
    seen, rows = set(), 0
    encodings = options.encoding if isinstance(options.encoding, list | tuple) else [options.encoding] * len(paths)
    if len(encodings) != len(paths):
        raise InputError(f"clients.encoding has {len(encodings)} entries. Give one, or one per file ({len(paths)}).")
    found = []
    for path, encoding in zip(paths, encodings, strict=True):
        frame = read_every_row(path, replace(options, encoding=encoding))
        found.append(frame.attrs.get(ENCODING))
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"{path} is listed twice. Give each client a file of its own.")
        seen.add(real)
        unread.update(map(name_key, frame.attrs.get(UNREAD, ())))
        refuse_totals(columns := columns_of(frame))
        own = {column.name: column.cells for column in columns if not is_saved_index(column)}
        first = first or list(own)
        spellings = {name_key(name): name for name in first}
        renamed = {name if name in first else spellings.get(name_key(name), name): own[name] for name in own}
        unshared = (set(first) ^ set(renamed)) - options.unused([*first, *renamed])
        if odd := sorted(unshared) or list(own)[len(renamed) :]:
            raise InputError(f"Only one of {paths[0]} and {path} has column {quoted(odd[0])}. Give all files the same.")
        frames[str(path)] = pd.DataFrame(renamed)
        require_table_size(rows := rows + len(frame), len(own), "the files of clients.data")
    stacked = pd.concat(frames, names=["file", "row"])
    names = dict(zip(frames, _client_names(list(frames)), strict=True))
    stacked[FILE_COLUMN] = stacked.index.get_level_values("file").map(names)
    stacked.attrs = {"source": "clients.data", UNREAD: [name for name in stacked if name_key(str(name)) in unread]}
    stacked.attrs[ENCODING] = found[0] if len(set(found)) == 1 else tuple(each or "utf-8" for each in found)
    return stacked


def _client_names(paths: list[str]) -> list[str]:
    """The files' names without their endings, and with as many folders as it takes to tell them apart."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        tails = ["/".join(each[-depth:]) for each in parts]
        for names in ([re.sub(r"(\.[A-Za-z]\w*){1,2}$", "", tail) for tail in tails], tails):
            if len(set(map(tidy, names))) == len(paths):
                return names
    raise InputError("Two files in clients.data have names that differ only in their spaces. Rename one.")
