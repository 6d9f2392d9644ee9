"""From one table to each client's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gametools.base.arrays import Array, Indices, Mask, frozen
from gametools.base.errors import InputError, require_at_most
from gametools.base.limits import MAX_CLIENTS
from gametools.tables.columns import (
    ENCODING,
    FILE_COLUMN,
    IGNORE_IT,
    UNCALCULATED,
    UNREAD,
    Column,
    and_more,
    labels_of,
    quoted_cell,
    warn,
)
from gametools.tables.features import TargetKind, encode_features, encode_target, standardize_in_place
from gametools.tables.options import ReadOptions
from gametools.tables.roles import assign_roles, columns_of, complete_rows
from gametools.tables.splits import SPLITS, SplitRequest, hold_out, rows_of_each
from gametools.tables.summary import Feature, encoding_note
from gametools.tables.totals import refuse_totals

if TYPE_CHECKING:
    import pandas as pd

_COLLECTIONS = list, tuple, set, dict, np.ndarray


@dataclass(frozen=True, eq=False)
class Rows:
    """``features`` is (n, p) and ``target`` is (n,). A classifier's target holds class indices."""

    features: Array
    target: Array


@dataclass(frozen=True, eq=False)
class Partition:
    """The clients' names and rows. ``held_out`` is None when every row is used in training."""

    names: tuple[str, ...]
    training: tuple[Rows, ...]
    held_out: tuple[Rows, ...] | None
    features: tuple[Feature, ...]
    class_names: tuple[str, ...] | None
    dropped: int = 0

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.features))


def partition(
    frame: "pd.DataFrame",
    *,
    target: str | None,
    target_kind: TargetKind,
    client_column: str | None,
    count: int | None,
    split: str = "iid",
    split_seed: int = 0,
    skew: float = 0.8,
    concentration: float = 0.5,
    holdout: float = 0.0,
    intercept: bool = True,
    standardize: bool = True,
    features: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    missing: str = "refuse",
) -> Partition:
    """Encode a table and deal its rows to clients. The arguments are the validated keys of ``[clients]``.

    ``target_kind`` is what the model needs its target to be; "any" keeps numbers and encodes text as classes.
    Messages name a row by its index label, and the table by ``frame.attrs["source"]``.
    """
    if client_column is None and count is None:
        raise InputError(
            "Say whose rows these are: name a column in clients.client_column, "
            "or set clients.count to split the rows among that many clients."
        )
    columns = columns_of(frame)
    try:
        options = ReadOptions(target, client_column, features, labels, ignore)
        target_column, owner_column, feature_columns = assign_roles(columns, options)
    except InputError as error:
        raise InputError(f"{error}{encoding_note(frame.attrs.get(ENCODING))}") from None
    for column in target_column, *feature_columns:
        _require_plain_cells(column, frame.attrs.get(UNREAD, ()))
    if owner_column is not None:
        _require_plain_cells(owner_column, unread=())
    refuse_totals([column for column in columns if column.name != FILE_COLUMN])
    if missing == "drop":
        complete = complete_rows([target_column, *feature_columns, *filter(None, [owner_column])])
        if owner_column is not None:
            _warn_of_lost_clients(owner_column, complete)
            owner_column = owner_column.only(complete)
        target_column, *feature_columns = (column.only(complete) for column in (target_column, *feature_columns))
    used = len(target_column.cells)
    encoded = encode_target(target_column, target_kind)
    # Separate streams, so that holding rows out does not change whose they are.
    dealing, holding = np.random.default_rng(split_seed).spawn(2)
    fewest_rows = 2 if holdout else 1
    if owner_column is not None:
        names, owners = _named_clients(owner_column, fewest_rows)
    else:
        assert count is not None
        request = SplitRequest(encoded, count, skew, concentration, fewest_rows, dealing)
        names, owners = _dealt_clients(split, request)
    clients = rows_of_each(owners, len(names))
    held = hold_out(clients, holdout, holding)
    matrix, encoded_features = encode_features(feature_columns, used, intercept)
    if standardize:
        standardize_in_place(matrix[:, :-1] if intercept else matrix, ~held)

    def take(rows: Indices) -> Rows:
        return Rows(frozen(np.ascontiguousarray(matrix[rows])), frozen(encoded.values[rows]))

    return Partition(
        names=names,
        training=tuple(take(rows[~held[rows]]) for rows in clients),
        held_out=tuple(take(rows[held[rows]]) for rows in clients) if holdout else None,
        features=encoded_features,
        class_names=encoded.class_names,
        dropped=len(frame) - used,
    )


def _require_plain_cells(column: Column, unread: Sequence[str]) -> None:
    """Refuse cells that hold no value of their own, which dropping incomplete rows must not hide."""
    if column.is_numeric:
        return
    if column.name in unread and not column.is_categorical:
        raise InputError(
            f"{column} was ignored when the table was read, so its numbers are still text. "
            "Set or vary clients.data too, which reads the table again."
        )
    column.refuse(
        column.distinct.rows_with(UNCALCULATED.__eq__),
        "was never calculated. Open the workbook in a spreadsheet, recalculate all of it and save it, "
        "or write values in place of the formulas.",
    )
    if column.cells.dtype == object and not column.in_labels:
        are_nested = [isinstance(cell, _COLLECTIONS) for cell in column.cells.tolist()]
        column.refuse(np.array(are_nested), f"holds several values. Give each a column of its own, or {IGNORE_IT}.")


def _warn_of_lost_clients(column: Column, complete: Mask) -> None:
    codes = column.distinct.codes
    lost = ~np.isin(codes, codes[complete]) & ~column.gaps
    if count := len(np.unique(codes[lost])):
        warn(f"{column.at(lost)} has no complete row, so this client is left out.{and_more(count - 1, 'client')}")


def _named_clients(column: Column, fewest_rows: int) -> tuple[tuple[str, ...], Indices]:
    labels = column.distinct if column.name == FILE_COLUMN else labels_of(column)
    found = len(labels.texts)
    if found < 2:
        raise InputError(
            f"{column} names the one client {quoted_cell(labels.texts[0])}, and a game needs two. "
            "Check clients.client_column."
        )
    require_at_most(found, MAX_CLIENTS, f"{column}: the number of clients", "Check clients.client_column.")
    if not column.in_labels:
        fault = "repeats the header. Delete the row or, if this is a client, name the column in clients.labels."
        column.refuse(labels.rows_with(column.name.__eq__), fault)
    column.refuse(
        np.bincount(labels.codes)[labels.codes] < fewest_rows,
        "is a client with one row, so none can be held out. Add rows, or remove clients.holdout.",
    )
    return labels.texts, labels.codes


def _dealt_clients(split: str, request: SplitRequest) -> tuple[tuple[str, ...], Indices]:
    count, rows = request.count, len(request.target.values)
    need = "a row to train on and one for clients.holdout" if request.fewest_rows > 1 else "a row"
    if count * request.fewest_rows > rows:
        raise InputError(
            f"clients.count is {count:,}, but the table has {rows:,} rows and each client needs {need}. Lower it."
        )
    owners = SPLITS[split](request)
    sizes = np.bincount(owners, minlength=count)
    if sizes.min() < request.fewest_rows:
        raise InputError(
            f"The {split} split leaves client {sizes.argmin()} without {need}. "
            "Lower clients.count, or change clients.split."
        )
    return tuple(map(str, range(count))), owners
