"""Scenario files, and the tables and plug-ins that they name."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gametools.base.disk import read_text
from gametools.base.errors import InputError, require_at_most, suggest
from gametools.files.examples import find_scenario
from gametools.files.plugins import load_plugin, names_a_plugin
from gametools.game.fields import brief
from gametools.game.scenario import PLUGIN_KEYS, Scenario, with_changes
from gametools.game.settings import ClientSettings, DataSource
from gametools.one_round.game import OneRoundGame
from gametools.one_round.game_file import KEYS, MAX_BYTES, exact_decimal, game_of, is_game, within
from gametools.tables.options import ReadOptions

MAX_SCENARIO_BYTES = 50_000_000
READING_KEYS = ("target", "client_column", "features", "labels", "ignore", "decimal", "columns", "encoding", "missing")
_TOML_MENDS = {
    "“”‘’": "use straight quotes in place of its curly quotes",
    "\u00a0\u202f\u200b": "use plain spaces in place of its invisible characters",
    "−–": "use - for its minus sign",
    "\\": "write a Windows path with / or in 'single quotes'",
}


class Clients(ClientSettings):
    """Who plays: a scenario's ``[clients]`` table.

    Parameters
    ----------
    model
        ``"quadratic"`` or ``"mean"``; or with data ``"ridge"``, ``"logistic"``, ``"softmax"`` or your own.
    optima
        Without data: each client's μ_i.
    curvature
        Without data: each client's H_i, as a number, a diagonal or a matrix.
    noise_std
        Of the noise in each coordinate of a gradient: one number, or one per client.
    reward_weights
        The matrix W, under which client i's reward is −Σ_j W_ij F_j.
    data
        A path, a list of paths with one client in each, ``"sklearn:NAME"``, a frame, or an array of features.
    target
        The column to predict, by name or as an array.
    client_column
        The column that says whose row it is, by name or as an array.
    features
        The only columns to use as features.
    labels
        The columns that hold labels, however they look.
    ignore, decimal, columns, encoding, missing
        As for ``read_table``.
    count
        With no client column: how many clients there are.
    split
        With no client column: ``"iid"``, ``"label-skew"`` or ``"dirichlet"``.
    skew, concentration
        How uneven the last two splits are.
    holdout
        The share of each client's rows that only rewards use.
    split_seed
        The seed of the split and the holdout.
    l2
        Adds l2/2 ‖θ‖² to every loss.
    intercept
        Whether to add a constant feature.
    standardize
        Whether to centre and scale the features.
    batch_size
        Rows drawn for each gradient; by default all.
    """

    def __init__(self, /, **keys: Any) -> None:
        super().__init__(**with_table(keys, Path()))


def load(
    source: str | os.PathLike[str] | Mapping[str, Any] | Scenario | OneRoundGame,
    *,
    overrides: Mapping[str, Any] | None = None,
    allow_plugins: bool = False,
) -> Any:
    """Open a `Scenario` or, if it has the key ``players``, a `OneRoundGame`.

    Parameters
    ----------
    source
        A TOML file, the name of a bundled one, the file's tables as a dict, or a scenario or game to change.
    overrides
        Keys to change, as in ``{"payment.constant": 0.1}``. ``None`` removes a key.
    allow_plugins
        Run the Python files that the scenario names.
    """
    if isinstance(source, Scenario):
        tables, folder = source.given(), source.folder or Path()
    elif isinstance(source, OneRoundGame):
        tables, folder = dict(source.tables), Path()
    elif isinstance(source, Mapping):
        tables, folder = dict(source), Path()
    elif isinstance(source, str | os.PathLike):
        path = find_scenario(source)
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".npz", ".gz", ".zip", ".bz2", ".xz"):
            raise InputError(
                f"{path} is a table, not a scenario. Name it as clients.data in one; "
                "`gametools examples diabetes` gives a scenario to edit."
            )
        text = read_text(path, "the scenario file", MAX_SCENARIO_BYTES)
        tables, folder = _parse(text, path), path.parent
        if is_game(tables):
            require_at_most(len(text), MAX_BYTES, f"The length of {path}", "Simplify the game.")
            with within(os.fspath(source)):
                return load(tomllib.loads(text, parse_float=exact_decimal), overrides=overrides)
    else:
        raise InputError(f"A scenario is given by a path, a name or a dict, not by {brief(source)}.")
    if is_game(tables):
        return _changed_game(tables, overrides or {})
    return from_tables(with_changes(tables, overrides or {}), folder, allow_plugins)


def _changed_game(tables: Mapping[str, Any], overrides: Mapping[str, Any]) -> OneRoundGame:
    """A parameter may go by its bare name. A new one that nothing uses is taken for a slip."""
    known = list(tables["parameters"]) if isinstance(tables.get("parameters"), Mapping) else []
    changes = {f"parameters.{key}" if key in known and key not in KEYS else key: x for key, x in overrides.items()}
    game = game_of(with_changes(tables, changes))
    used = {game.resolve(node.symbol.stem)[0] for node in game.reached(game.formulas)}
    for name in game.parameters:
        if f"parameters.{name}" in changes and name not in (*known, *used):
            raise InputError(f"Cannot set parameters.{name}: no formula uses it. {suggest(name, known)}")
    return game


def names_a_game(source: str) -> bool:
    path = find_scenario(source)
    return is_game(_parse(read_text(path, "the scenario file", MAX_SCENARIO_BYTES), path))


def from_tables(tables: dict[str, Any], folder: Path, allow_plugins: bool) -> Scenario:
    """Paths in the tables are relative to ``folder``."""
    for section, key in PLUGIN_KEYS:
        table = tables.get(section)
        if isinstance(table, Mapping) and names_a_plugin(table.get(key)):
            tables[section] = {**table, key: load_plugin(table[key], folder, f"{section}.{key}", allow_plugins)}
    if isinstance(tables.get("clients"), Mapping):
        tables["clients"] = with_table(tables["clients"], folder)
    return Scenario.from_dict(tables, folder=folder.absolute())


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} nests its lists or tables too deeply. Flatten them.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_mend_for(text, str(error))}") from None


def _mend_for(text: str, complaint: str) -> str:
    place = re.search(r"at line (\d+)", complaint)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    for characters, mend in _TOML_MENDS.items():
        if any(character in line for character in characters):
            return f"The line is {brief(line)}; {mend}."
    return f"Mend the line {brief(line)}." if line else "Mend the file."


def names_tables(data: object) -> bool:
    """Whether this value of ``clients.data`` is a path or a list of paths."""
    paths = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def with_table(keys: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The ``[clients]`` keys, with the path or paths in ``data`` replaced by their rows."""
    if not names_tables(data := keys.get("data")):
        return dict(keys)
    from gametools.tables.reader import SAMPLE_PREFIX, read_every_row

    is_list = isinstance(data, list | tuple)
    names = tuple(map(os.fspath, keys["data"] if is_list else [keys["data"]]))
    if is_list and len(names) < 2:
        raise InputError("clients.data lists one file. List one for each client, or give the path without [ ].")
    paths = [name if name.startswith(SAMPLE_PREFIX) else folder / name.replace("\\", "/") for name in names]
    # The keys are checked before they are used, with no rows yet. A target given as an array is no hint.
    hints = {key: keys[key] for key in READING_KEYS if key in keys}
    hints = {key: hint for key, hint in hints.items() if key not in READING_KEYS[:2] or isinstance(hint, str)}
    checked = ClientSettings(model="ridge", data={}, **hints)
    is_classifier = keys.get("model") in ("logistic", "softmax")
    options = ReadOptions(**{key: getattr(checked, key) for key in READING_KEYS}, is_classifier=is_classifier)
    try:
        frame = read_every_row(paths if is_list else paths[0], options)
    except InputError as error:
        raise InputError(f"clients.data: {error}") from error
    return {**keys, "data": DataSource(names if is_list else names[0], frame, (options.columns, options.encoding))}
