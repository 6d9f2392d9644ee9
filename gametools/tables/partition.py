"""From one table to each client's rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np

from gametools.base.arrays import Array, Indices, frozen
from gametools.base.errors import InputError, require_at_most, suggest
from gametools.base.limits import MAX_CLIENTS
from gametools.tables.columns import Column, quoted
from gametools.tables.features import TargetKind, encode_features, encode_target, standardize_in_place
from gametools.tables.roles import assign_roles, columns_of
from gametools.tables.splits import SPLITS, SplitRequest, hold_out, rows_of_each
from gametools.tables.totals import refuse_totals

if TYPE_CHECKING:
    import pandas as pd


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
    feature_names: tuple[str, ...]
    class_names: tuple[str, ...] | None
    dropped: int = 0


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
    ignore: Sequence[str] = (),
) -> Partition:
    """Encode a table and deal its rows to clients.

    Parameters
    ----------
    frame
        The table. Messages name a row by its index label, and the table by ``frame.attrs["source"]``.
    target, target_kind
        The column to predict ("target" if None), and what the model needs it to be. "any" keeps numbers
        and encodes text as classes.
    client_column
        The column that says whose row it is. Clients come in order of first appearance.
    count, split, split_seed
        Without a client column: how many clients, and how the rows are dealt to them.
    skew
        Under "label-skew", the share of each client's rows that come from its own classes.
    concentration
        Under "dirichlet", the distribution's parameter. The smaller it is, the more the clients differ.
    holdout
        The share of each client's rows kept out of training.
    intercept, standardize
        Whether to add a last feature of ones, and to standardise the others over the pooled training rows.
    ignore
        Columns to leave out. Every other column is a feature.
    """
    _require_settings(client_column, count, split, split_seed, skew, concentration, holdout)
    columns = columns_of(frame)
    target_column, owner_column, feature_columns = assign_roles(columns, target, client_column, ignore)
    refuse_totals(columns)
    encoded = encode_target(target_column, target_kind)
    # Separate streams, so that holding rows out does not change whose they are.
    dealing, holding = np.random.default_rng(split_seed).spawn(2)
    fewest_rows = 2 if holdout else 1
    if owner_column is not None:
        names, owners = _named_clients(owner_column, count, fewest_rows)
    else:
        assert count is not None
        request = SplitRequest(encoded, count, skew, concentration, fewest_rows, dealing)
        names, owners = _dealt_clients(split, request)
    clients = rows_of_each(owners, len(names))
    held = hold_out(clients, holdout, holding)
    features, feature_names = encode_features(feature_columns, len(frame), intercept)
    if standardize:
        standardize_in_place(features[:, :-1] if intercept else features, ~held)

    def take(rows: Indices) -> Rows:
        return Rows(frozen(np.ascontiguousarray(features[rows])), frozen(encoded.values[rows]))

    return Partition(
        names=names,
        training=tuple(take(rows[~held[rows]]) for rows in clients),
        held_out=tuple(take(rows[held[rows]]) for rows in clients) if holdout else None,
        feature_names=feature_names,
        class_names=encoded.class_names,
    )


def _require_settings(
    client_column: str | None,
    count: int | None,
    split: str,
    split_seed: int,
    skew: float,
    concentration: float,
    holdout: float,
) -> None:
    if split not in SPLITS:
        raise InputError(f"clients.split = {split!r} is unknown. {suggest(str(split), SPLITS)}")
    if client_column is None and count is None:
        raise InputError(
            "Say whose rows these are: name a column in clients.client_column, "
            "or set clients.count to split the rows among that many clients."
        )
    if client_column is not None and split != "iid":
        raise InputError("clients.client_column and clients.split both say whose rows these are. Keep one.")
    if count is not None:
        _require("count", count, Integral, 2, math.inf, "a whole number from 2")
    _require("split_seed", split_seed, Integral, 0, math.inf, "a whole number from 0")
    _require("skew", skew, Real, 0, 1, "a share from 0 to 1")
    _require("concentration", concentration, Real, 1e-6, 1e12, "from 1e-6 to 1e12")
    _require("holdout", holdout, Real, 0, math.nextafter(1, 0), "a share from 0 to below 1")


def _require(key: str, value: float, kind: type, low: float, high: float, wanted: str) -> None:
    if not (isinstance(value, kind) and low <= value <= high):
        raise InputError(f"clients.{key} must be {wanted}, not {value!r}.")


def _named_clients(column: Column, count: int | None, fewest_rows: int) -> tuple[tuple[str, ...], Indices]:
    labels = column.labels()
    found = len(labels.texts)
    if found < 2:
        raise InputError(
            f"{column} names the one client {quoted(labels.texts[0])}, and a game needs two. "
            "Check clients.client_column."
        )
    require_at_most(found, MAX_CLIENTS, f"{column}: the number of clients", "Check clients.client_column.")
    if count not in (None, found):
        raise InputError(f"clients.count is {count}, but {column} names {found} clients. Remove clients.count.")
    column.refuse(
        np.bincount(labels.codes)[labels.codes] < fewest_rows,
        "is a client with one row, so none can be held out. Add rows, or remove clients.holdout.",
    )
    return labels.texts, labels.codes


def _dealt_clients(split: str, request: SplitRequest) -> tuple[tuple[str, ...], Indices]:
    count, rows = request.count, len(request.target.values)
    require_at_most(count, MAX_CLIENTS, "clients.count", "Use fewer clients.")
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
