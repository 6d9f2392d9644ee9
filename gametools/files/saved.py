"""The scenario inside a saved result or proof, with its table read as the file's maker read it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gametools.files.scenario import from_tables, with_table
from gametools.game.scenario import Scenario
from gametools.tables.columns import ENCODING, FILE_COLUMN, warn
from gametools.tables.options import ReadOptions
from gametools.tables.roles import assign_roles, columns_of


def scenario_as_saved(tables: dict[str, Any], data: object, folder: Path, allow_plugins: bool) -> Scenario:
    """``tables`` and ``data`` are the file's ``scenario`` and ``data``. Paths are relative to ``folder``."""
    clients = tables["clients"]
    if isinstance(data, Mapping) and "encoding" in data:
        clients = {"encoding": data["encoding"], **clients}  # a later library may guess otherwise
    elif isinstance(data, Mapping):
        clients = _from_first_release(_in_windows_1252(clients, folder))
    return from_tables({**tables, "clients": clients}, folder, allow_plugins)


def _in_windows_1252(clients: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The keys with their table, which the first release read as Windows-1252 wherever it was not Unicode."""
    read = with_table(clients, folder)
    guessed = read["data"].frame.attrs.get(ENCODING)
    if guessed is None or "encoding" in clients:
        return read
    names = [guessed] if isinstance(guessed, str) else guessed
    names = [name if name.startswith("utf") else "windows-1252" for name in names]
    return with_table({**clients, "encoding": names[0] if isinstance(guessed, str) else names}, folder)


def _from_first_release(clients: dict[str, Any]) -> dict[str, Any]:
    """That release took every other column as a feature, and a target of numbers as numbers, however spelt.

    The columns come from the table and never from the file's own list, which a forger could shorten.
    """
    import pandas as pd

    frame = clients["data"].frame
    columns = columns_of(frame)
    owner = clients.get("client_column", FILE_COLUMN if FILE_COLUMN in frame else None)
    options = ReadOptions(clients.get("target"), owner, ignore=clients.get("ignore", ()))
    target, _, features = assign_roles(columns, options)
    labels = [column.name for column in (target, *features) if column.holds_text and not column.distinct.are_truths]
    if not (target.is_numeric or target.holds_text or target.is_categorical):
        numbers = pd.to_numeric(target.cells, errors="coerce")
        if numbers.nunique() < target.cells[~target.gaps].nunique():
            warn(f"{target} spells a number in two ways. This file is about the game in which they are one value.")
        frame.isetitem([column.name for column in columns].index(target.name), numbers)
    named = {"features": [column.name for column in features], "labels": [*labels, *filter(None, [owner])]}
    return {**named, **clients}
