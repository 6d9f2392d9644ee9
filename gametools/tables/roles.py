"""Which of a table's columns is the target, which names the clients, and which are features."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gametools.base.arrays import Mask
from gametools.base.errors import InputError, suggest
from gametools.tables.columns import (
    IGNORE_IT,
    Column,
    find_column,
    name_key,
    quoted,
    require_distinct_names,
    tidy,
    warn,
)
from gametools.tables.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd


def columns_of(frame: "pd.DataFrame") -> list[Column]:
    source = frame.attrs.get("source", "clients.data")
    if frame.empty:
        raise InputError(f"{source} has no rows of data. Give it a header and at least one row per client.")
    columns = [
        Column(tidy(str(name)) or f"Unnamed: {position}", cells.infer_objects(), source)
        for position, (name, cells) in enumerate(frame.items())
    ]
    require_distinct_names([column.name for column in columns], source)
    return columns


def assign_roles(columns: list[Column], options: ReadOptions) -> tuple[Column, Column | None, list[Column]]:
    """The target, the client column and the features."""
    names = [column.name for column in columns]
    if options.target is None and "target" not in map(name_key, names):
        raise InputError(f"Set clients.target to the column to predict. {suggest('', names)}")
    columns = list(columns)
    roles: dict[int, str] = {}
    for name in options.labels or ():
        position = find_column(names, name, "clients.labels")
        columns[position] = replace(columns[position], is_named=True, in_labels=True)

    def assign(key: str, name: str) -> Column:
        position = find_column(names, str(name), key)
        if roles.setdefault(position, key) != key:
            raise InputError(f"{roles[position]} and {key} both name {quoted(names[position])}. Change one.")
        return columns[position]

    target_column = assign("clients.target", options.wanted[0])
    owner_column = None if options.client_column is None else assign("clients.client_column", options.client_column)
    for name in options.ignore:
        assign("clients.ignore", name)
    if options.features is not None:
        chosen = {column.name: column for column in (assign("clients.features", name) for name in options.features)}
        return target_column, owner_column, [replace(column, is_named=True) for column in chosen.values()]
    rest = [column for position, column in enumerate(columns) if position not in roles]
    features = [column for column in rest if not is_saved_index(column)]
    namesakes = {name_key(target_column.name): target_column}
    for column in features:
        if re.fullmatch(r"Unnamed: [\d.]+", column.name):
            place = column.at(column.cells.notna().to_numpy())
            raise InputError(f"{place} is in a column with no name. Name it in the header, or {IGNORE_IT}.")
        other = namesakes.setdefault(name_key(column.name), column)
        if other is not column:
            warn(f"{column} is named almost as {quoted(other.name)} is. If it is a copy, {IGNORE_IT}.")
    return target_column, owner_column, features


def is_saved_index(column: Column) -> bool:
    """Whether this is the nameless first column that pandas and R write."""
    cells = column.cells
    if (
        re.fullmatch(r"Unnamed: 0[\d.]*", column.name)
        and column.is_numeric
        and cells.is_unique
        and (cells % 1 == 0).all()
    ):
        warn(f"{column.source}: the first column has no name and numbers the rows, so it is left out.")
        return True
    return False


def complete_rows(columns: Sequence[Column]) -> Mask:
    """The rows that have a value in each of these columns."""
    complete = ~np.any([column.gaps for column in columns], axis=0)
    if not complete.any():
        emptiest = max(columns, key=lambda column: column.gaps.sum())
        raise InputError(f"No row is complete, and {emptiest} has the most gaps. Fill them, or {IGNORE_IT}.")
    return complete
