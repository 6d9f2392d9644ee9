"""Where a point's scenario comes from: changed keys, or the user's function.

Either way its tables and plug-ins are read here, so that workers need no disk.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gametools.base.errors import InputError, suggest
from gametools.files.plugins import load_plugin, names_a_plugin
from gametools.files.scenario import READING_KEYS, names_tables, with_table
from gametools.game.fields import brief, suggest_key
from gametools.game.scenario import PLUGIN_KEYS, SECTIONS, Scenario, with_changes
from gametools.game.settings import DataSource
from gametools.one_round import game_file
from gametools.one_round.game import OneRoundGame
from gametools.sweeps.check_point import cause_of
from gametools.sweeps.fingerprint import fingerprint
from gametools.sweeps.grid import PointError, Resolve, require_rows
from gametools.sweeps.result import BOOKKEEPING, result_columns
from gametools.tables.summary import DataSummary

_KEYS: dict[str, tuple[str, ...]] = {"": ("epsilon", *SECTIONS)}
_KEYS |= {name: tuple(section.model_fields) for name, section in SECTIONS.items()}
_KEYS["protocol"] += ("domain.low", "domain.high", "domain.radius")
_DECIDE_WHAT_APPLIES = {"clients", "clients.model", "clients.client_column"}
_READ_WITH_THE_TABLE = ("clients.decimal", "clients.columns", "clients.encoding")


def from_function(make: Callable[..., Any], lists: Mapping[str, list[Any]], alone: bool) -> Resolve:
    """Each point is known by the scenario that ``make`` gives. ``alone`` says that one client is checked."""
    try:
        inspect.signature(make).bind(**lists)
    except (TypeError, ValueError) as error:
        raise InputError(f"The function must take the varied keys as keywords, and need no others: {error}.") from None
    if taken := [key for key in lists if key in (*result_columns(("epsilon",)), *BOOKKEEPING)]:
        raise InputError(f"Cannot vary {taken[0]}: a column of the results has that name. Rename the parameter.")
    kept: dict[str, Any] = {}

    def shared(value: Any, digest: str) -> Any:
        """Equal settings, such as a table, are held and sent once. A table's digest has only its values."""
        if isinstance(value, DataSource):
            digest += str((value.read_with, list(value.frame.dtypes)))
        return kept.setdefault(digest, value)

    def resolve(values: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        try:
            scenario = make(**values)
        except Exception as error:
            raise PointError(cause_of(error)) from error
        if not isinstance(scenario, Scenario | OneRoundGame):
            raise InputError(f"The function must return a Scenario, as gametools.load does, not {brief(scenario)}.")
        if not np.array_equal(values.get("epsilon", float(scenario.epsilon)), float(scenario.epsilon)):
            raise InputError("The parameter epsilon must become the scenario's epsilon. Pass it on, or rename it.")
        if isinstance(scenario, OneRoundGame):
            return dict(scenario.tables), sorted(digests_of(scenario.tables).values())
        if not kept and not alone:
            require_rows(lists, scenario.game.clients)
        changes: dict[str, Any] = {}
        for name, table in scenario.given().items():
            changes |= {f"{name}.{key}": value for key, value in table.items()} if name in SECTIONS else {name: table}
        digests = digests_of(changes)
        return {key: shared(value, digests[key]) for key, value in changes.items()}, sorted(digests.values())

    return resolve


def digests_of(changes: Mapping[str, Any]) -> dict[str, str]:
    return {key: f"{key}={fingerprint(value)}" for key, value in changes.items()}


def from_keys(scenario: Scenario, lists: Mapping[str, list[Any]], alone: bool, allow_plugins: bool) -> Resolve:
    """Each point is known by its values, and by the contents of the files that they name."""
    tables, folder = scenario.given(), scenario.folder or Path()
    for varied, values in lists.items():
        _require_key(varied, scenario, lists)
        for value in () if allow_plugins else values:  # refuse the sweep, and not each of its points
            for key, reference in _plugins_in({varied: value}):
                load_plugin(reference, folder, key, allowed=False)
    if not alone:
        require_rows(lists, _typical_clients(scenario, lists))
    read: dict[str, tuple[Any, str] | InputError] = {}

    def once(name: str, load: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
        if name not in read:
            try:
                read[name] = (content := load(*arguments)), fingerprint(content)
            except InputError as error:
                read[name] = error
        if isinstance(found := read[name], InputError):
            raise PointError(str(found))
        return found

    def resolve(changes: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        found = {key: once(key + name, load_plugin, name, folder, key, True) for key, name in _plugins_in(changes)}
        if names_tables(_value_at(changes, "clients", "data")):
            clients = with_changes(tables, {key: changes[key] for key in changes if "clients" in key})["clients"]
            name = str([clients.get(key) for key in ("data", "model", *READING_KEYS)])
            found["clients.data"] = once(name, lambda: with_table(clients, folder)["data"])
        return changes | {key: content for key, (content, _) in found.items()}, [digest for _, digest in found.values()]

    return resolve


def from_game(game: OneRoundGame, lists: Mapping[str, list[Any]]) -> Resolve:
    """Each point is known by its values alone, since a game names no file."""
    names = [*(name for name in game.symbols if name not in game.types), *filter(str.isidentifier, [str(game.players)])]
    known = [*game_file.KEYS, *game.tables.get("parameters", ()), *(f"parameters.{name}" for name in names)]
    for key in lists:
        if key not in known and str(key).partition(".")[0] not in game_file.TABLES[1:]:
            raise InputError(f"Cannot vary {brief(key)}: the game has no such key. {suggest(str(key), known)}")
        if key in (*result_columns(("epsilon",)), *BOOKKEEPING):
            raise InputError(f"Cannot vary {key}: a column of the results has that name. Write parameters.{key}.")
    return lambda changes: (changes, [])


def shared_data(scenario: Scenario, keys: tuple[str, ...]) -> DataSummary | None:
    deciding = {"clients", *(f"clients.{key}" for key in ("data", "model", "intercept", *READING_KEYS))}
    return None if deciding.intersection(keys) else scenario.game.population.data


def _require_key(key: Any, scenario: Scenario, vary: Mapping[str, Any]) -> None:
    section, _, name = str(key).partition(".")
    if key not in _KEYS[""] and not (section in SECTIONS and name in _KEYS[section]):
        mend = suggest_key(name, section, _KEYS) if section in SECTIONS else suggest_key(section, "", _KEYS)
        raise InputError(f"Cannot vary {brief(key)}: a scenario has no such key. {mend}")
    if key in _READ_WITH_THE_TABLE and "clients.data" not in vary:
        raise InputError(f"Cannot vary {key}: the table is already read. Vary clients.data with it.")
    if _DECIDE_WHAT_APPLIES & vary.keys():
        return
    unused = section == "clients" and name not in scenario.clients.applicable_keys()
    if unused or (section == "protocol" and scenario.protocol is None):
        raise InputError(f"Cannot vary {key}: it does not apply to this scenario's clients. Vary another key.")


def _typical_clients(scenario: Scenario, lists: Mapping[str, list[Any]]) -> float:
    counts = [count for count in lists.get("clients.count", ()) if isinstance(count, int | np.integer)]
    counts += [len(optima) for optima in lists.get("clients.optima", ()) if isinstance(optima, list | tuple)]
    return float(np.median(np.array(counts, dtype=object))) if counts else scenario.game.clients


def _plugins_in(changes: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for section, key in PLUGIN_KEYS:
        if names_a_plugin(value := _value_at(changes, section, key)):
            yield f"{section}.{key}", value


def _value_at(changes: Mapping[str, Any], section: str, key: str) -> Any:
    """The key's new value, whether it is varied itself or with its whole table."""
    table = changes.get(section)
    return changes.get(f"{section}.{key}", table.get(key) if isinstance(table, Mapping) else None)
