"""Saving a scenario under another ``[payment]`` table, with its comments, and with paths that still work."""

import os
import re
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

from gametools.base.disk import read_text
from gametools.base.errors import InputError
from gametools.base.result import to_plain
from gametools.base.writing import path_from, require_replaceable, seal, write_atomically, write_sealed
from gametools.checking.proof_file import BUNDLED_FOLDER
from gametools.files.examples import find_scenario
from gametools.files.plugins import names_a_plugin
from gametools.files.scenario import MAX_SCENARIO_BYTES
from gametools.game.fields import describe
from gametools.game.scenario import PLUGIN_KEYS, Scenario, with_changes

_KIND = "repaired scenario"
_HEADING = "# [payment] was chosen by `gametools repair`. Any other comment is older than it."


class Rewriter:
    """Whatever would stop the writing is refused here, before the work is spent.

    ``source`` and ``overrides`` are what ``scenario`` was loaded from.
    """

    def __init__(self, scenario: Scenario, source: object, overrides: Mapping[str, Any], out: Path) -> None:
        import tomlkit

        self.out, self.folder, given = out, scenario.folder or Path(), describe(scenario.given())
        for section, key in ("clients", "data"), *PLUGIN_KEYS:
            if str(given.get(section, {}).get(key)).startswith("<"):
                raise InputError(
                    f"A scenario file names {section}.{key} by its path, but this is a Python object. "
                    "Save it to a file, or leave out `out`."
                )
        path = find_scenario(source) if isinstance(source, str | os.PathLike) else None
        require_replaceable(out, _KIND, reads=[path] if path else [])
        self.document = tomlkit.parse(read_text(path, "the scenario file", MAX_SCENARIO_BYTES) if path else "")
        changes = describe(to_plain(overrides))
        self.tables = with_changes(self.document.unwrap(), changes) if path else given
        if "data" in given["clients"]:
            self.tables = with_changes(self.tables, {"clients.data": describe(given["clients"]["data"])})
        self.copies: dict[Path, bytes] = {}

    def write(self, payment: Mapping[str, Any]) -> tuple[str, ...]:
        """Returns the paths of the files that were written."""
        tables = {**self.tables, "payment": dict(payment)}
        moved: dict[str, Any] = {}
        if data := tables["clients"].get("data"):
            moved["clients.data"] = self._moved(data) if isinstance(data, str) else list(map(self._moved, data))
        for section, key in PLUGIN_KEYS:
            if names_a_plugin(reference := tables.get(section, {}).get(key)):
                file, _, name = reference.rpartition(":")
                moved[f"{section}.{key}"] = f"{self._moved(file)}:{name}"
        _update(self.document, with_changes(tables, moved))
        for path, content in self.copies.items():
            write_atomically(path, content)
        body = re.sub(rf"\A{re.escape(_HEADING)}.*\n", "", self.document.as_string())  # an earlier repair's heading
        write_sealed(self.out, _KIND, f"{_HEADING} ({seal(_KIND)})\n{body}")
        return tuple(map(str, (self.out, *self.copies)))

    def _moved(self, name: str) -> str:
        """The path from the new folder. A bundled table is copied there, so that an upgrade cannot move it."""
        if name.startswith("sklearn:") or os.path.isabs(name):
            return name
        old, new = ((folder / name.replace("\\", "/")).resolve() for folder in (self.folder, self.out.parent))
        if old == new:
            return name
        if old.parent == BUNDLED_FOLDER.resolve() and new != self.out.resolve():
            if not new.exists():
                self.copies[self.out.parent / name] = old.read_bytes()
            if not new.exists() or (new.is_file() and new.read_bytes() == old.read_bytes()):
                return name
        return path_from(self.out.parent.resolve(), old)


def _update(document: MutableMapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Touch only the keys that differ."""
    for key in [key for key in document if key not in wanted]:
        del document[key]
    for key, value in wanted.items():
        if isinstance(value, Mapping) and isinstance(document.get(key), MutableMapping):
            _update(document[key], value)
        elif value != {} and (key not in document or document[key] != value):
            document[key] = value
