"""The tables and plug-ins that a sweep's values name, read once and here, so that workers need no disk."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gametools.base.errors import InputError
from gametools.files.plugins import load_plugin, names_a_plugin
from gametools.files.scenario import PLUGIN_KEYS, with_table
from gametools.game.scenario import Scenario, with_changes
from gametools.sweeps.fingerprint import fingerprint

_HINTS = ("target", "client_column", "decimal", "ignore")


class Sources:
    def __init__(self, scenario: Scenario, lists: Mapping[str, list[Any]], allow_plugins: bool) -> None:
        self._tables = scenario.given()
        self._folder = scenario.folder or Path()
        self._found: dict[tuple[str, ...], tuple[Any, str] | InputError] = {}
        if not allow_plugins:  # refuse the sweep, and not each of its points
            for varied, values in lists.items():
                for value in values:
                    for key, reference in _plugins_in({varied: value}):
                        load_plugin(reference, self._folder, key, allowed=False)

    def read(self, changes: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Each key at which ``changes`` name a file, with its content; and the contents' fingerprints."""
        found = {key: self._plugin(key, reference) for key, reference in _plugins_in(changes)}
        if isinstance(_value_at(changes, "clients", "data"), str | os.PathLike):
            found["clients.data"] = self._table(with_changes(self._tables, changes)["clients"])
        return {key: content for key, (content, _) in found.items()}, [digest for _, digest in found.values()]

    def _plugin(self, key: str, reference: str) -> tuple[Any, str]:
        return self._once((key, reference), lambda: load_plugin(reference, self._folder, key, allowed=True))

    def _table(self, clients: Mapping[str, Any]) -> tuple[Any, str]:
        name = tuple(str(clients.get(key)) for key in ("data", *_HINTS))
        return self._once(name, lambda: with_table(clients, self._folder)["data"])

    def _once(self, name: tuple[str, ...], read: Callable[[], Any]) -> tuple[Any, str]:
        if name not in self._found:
            try:
                content = read()
                self._found[name] = content, fingerprint(content)
            except InputError as error:
                self._found[name] = error
        if isinstance(found := self._found[name], InputError):
            raise InputError(str(found))
        return found


def _plugins_in(changes: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for section, key in PLUGIN_KEYS:
        if names_a_plugin(value := _value_at(changes, section, key)):
            yield f"{section}.{key}", value


def _value_at(changes: Mapping[str, Any], section: str, key: str) -> Any:
    """The key's new value, whether it is varied itself or with its whole table."""
    table = changes.get(section)
    return changes.get(f"{section}.{key}", table.get(key) if isinstance(table, Mapping) else None)
