"""Objects that a scenario names as ``"file.py:name"``."""

import sys
import types
from functools import cached_property
from hashlib import sha256
from inspect import Signature
from pathlib import Path
from typing import Any

from gametools.base.disk import read_text
from gametools.base.errors import InputError, suggest
from gametools.game.plugins import signature_of

MAX_PLUGIN_BYTES = 10_000_000


class Plugin:
    """Stands for the named object. It pickles as its source, so that workers need no shared disk."""

    def __init__(self, reference: str, source: str) -> None:
        self.reference = reference
        self.source = source

    @cached_property
    def target(self) -> Any:
        file_name, _, name = self.reference.rpartition(":")
        module = types.ModuleType(f"gametools_plugin_{sha256(self.source.encode()).hexdigest()[:16]}")
        sys.modules[module.__name__] = module  # dataclasses look their module up
        try:
            exec(compile(self.source, file_name, "exec"), vars(module))
            found = vars(module).get(name)
            found = found() if isinstance(found, type) else found
        except InputError as error:  # it names its own mend
            raise InputError(f"The plug-in {self.reference} failed to load. {error}") from error
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The plug-in {self.reference} failed to load: {type(error).__name__}: {error}. Mend the file."
            ) from error
        if found is None:
            names = [key for key in vars(module) if not key.startswith("_")]
            raise InputError(f"{file_name} defines no {name!r}. {suggest(name, names)}")
        return found

    @property
    def __signature__(self) -> Signature:
        """It says which keywords the plug-in asks for."""
        return signature_of(self.target)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.target(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "target":
            raise AttributeError(name)
        return getattr(self.target, name)

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Plugin, (self.reference, self.source)


def names_a_plugin(value: object) -> bool:
    return isinstance(value, str) and ".py:" in value.lower()


def load_plugin(reference: str, folder: Path, key: str, allowed: bool) -> Plugin:
    if not allowed:
        raise InputError(
            f"{key} names the Python file {reference}, which would be run. If you trust it, pass "
            "--allow-plugins (allow_plugins=True in Python)."
        )
    path = folder / reference.rpartition(":")[0].replace("\\", "/")
    plugin = Plugin(reference, read_text(path, f"the plug-in of {key}", MAX_PLUGIN_BYTES))
    plugin.target  # noqa: B018 - a broken file should fail now, not in the middle of a run
    return plugin
