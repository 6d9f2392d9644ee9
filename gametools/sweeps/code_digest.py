"""A digest of all the code behind a point's rows, so that a saved point is reused only if none of it has changed.

A `fingerprint` names a module and stops there. This digest goes on: into gametools itself, into the packages that the
user's code uses, and into the user's own modules, both as they are on disk and as they are in memory. The two differ
after an edit without a reload, and workers import from the disk.
"""

import dis
import hashlib
import re
import sys
import types
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from gametools.files.plugins import Plugin
from gametools.game.pytorch.model import torch_model_of
from gametools.game.settings import DataSource
from gametools.sweeps.check_point import Job
from gametools.sweeps.fingerprint import (
    Parts,
    class_parts,
    fingerprint,
    function_parts,
    instructions_of,
    is_library,
    parts_of,
)
from gametools.sweeps.grid import Point

UNKNOWN = "unknown"
"""In place of a digest, for code whose result cannot be told from the code alone."""

_REACHES_OUT = re.compile(
    "open|load(txt|mat)?|read(_[a-z]+)?|fromfile|genfromtxt|memmap|urlopen|connect|import_module|__import__|exec|run_path"
)
"""The usual names of functions that read a file or run code that is chosen at run time."""


class _CannotTell(Exception):
    pass


def code_digests(job: Job, grid: list[Point]) -> dict[str, str]:
    """For each point's id, a digest or `UNKNOWN`."""
    values = {id(value): value for point in grid for value in point.changes.values()}
    digests = {identity: _digest_of(value) for identity, value in values.items()}
    shared = [_package_digest("gametools"), _digest_of(job.tables)]

    def combined(point: Point) -> str:
        each = shared + [digests[id(point.changes[key])] for key in sorted(point.changes)]
        return UNKNOWN if UNKNOWN in each else f"k{fingerprint(' '.join(each))}"

    return {point.id: combined(point) for point in grid}


def names_in(code: types.CodeType) -> set[str]:
    """The globals, attributes and modules that the code names."""
    return {step.argval for step in instructions_of(code) if step.opcode in dis.hasname}


def reaches_out(code: types.CodeType) -> bool:
    return any(map(_REACHES_OUT.fullmatch, names_in(code)))


def _digest_of(value: Any) -> str:
    try:
        return _Walk().digest(value)
    except (_CannotTell, RecursionError, OSError, ValueError):
        return UNKNOWN


class _Walk:
    """A walk through the user's code. Of a module it takes only the members that some code on the way has named."""

    def __init__(self) -> None:
        self._seen: dict[int, int] = {}
        self._names: set[str] = set()
        self._modules: dict[str, types.ModuleType] = {}

    def digest(self, value: Any) -> str:
        digests, done = [fingerprint(value, self._parts)], set[tuple[str, str]]()
        while waiting := sorted(self._named_members() - done):
            done.update(waiting)
            digests += [fingerprint(vars(self._modules[module])[name], self._parts) for module, name in waiting]
        return fingerprint(digests)

    def _named_members(self) -> set[tuple[str, str]]:
        return {(key, name) for key, module in self._modules.items() for name in self._names & vars(module).keys()}

    def _parts(self, value: Any) -> Parts:
        if isinstance(value, Plugin):
            return "plug-in", torch_model_of(value) or value.target
        if isinstance(value, types.ModuleType):
            if not is_library(value.__name__):
                self._modules[value.__name__] = value
            return "module", value.__name__, _source_digest(value.__name__)
        if isinstance(value, types.FunctionType | type):
            return self._code_parts(value)
        if isinstance(value, str):
            self._names.add(value)  # it may be meant for getattr
        parts = parts_of(value)
        if parts[0] == "frame":  # a column of categories gives other features than one of the same numbers
            return *parts, list(map(repr, (value.frame if isinstance(value, DataSource) else value).dtypes))
        if parts[0] == "object" and parts[1:] == (type(value),):  # it has no state to save, as an open file has none
            raise _CannotTell
        return parts

    def _code_parts(self, value: types.FunctionType | type) -> Parts:
        # A wrapper copies __module__ from what it wraps, but its globals are its own.
        module = str(value.__module__ if isinstance(value, type) else value.__globals__.get("__name__"))
        if is_library(module):
            cells = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
            return "name", module, value.__qualname__, _source_digest(module), cells
        if id(value) in self._seen:
            return "seen", self._seen[id(value)]
        self._seen[id(value)] = len(self._seen)
        if isinstance(value, type):
            special = {name: item for name, item in vars(value).items() if isinstance(item, types.FunctionType)}
            return *class_parts(value), special, _source_digest(module)
        if reaches_out(value.__code__):
            raise _CannotTell
        self._names |= names_in(value.__code__)
        return *function_parts(value), list(_imported_by(value)), _source_digest(module)


def _imported_by(function: types.FunctionType) -> Iterator[types.ModuleType]:
    """The modules that the function imports when it is called. Each import follows its level and its list of names."""
    steps = list(instructions_of(function.__code__))
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            try:
                yield __import__(step.argval, function.__globals__, None, names.argval, level.argval)
            except Exception:  # it may exist on the workers alone
                raise _CannotTell from None


def _source_digest(module: str) -> str:
    """A script or a notebook has none: it also holds the grid, which may grow, and it reaches workers from memory."""
    package, file = module.partition(".")[0], getattr(sys.modules.get(module), "__file__", None)
    if is_library(module):
        return sys.version if package in sys.stdlib_module_names else _package_digest(package)
    return "" if module == "__main__" or file is None else hashlib.sha256(Path(file).read_bytes()).hexdigest()


@cache
def _package_digest(name: str) -> str:
    """Of an installed package's Python files, which change with its version."""
    package, digest = sys.modules[name], hashlib.sha256()
    files = [file for folder in getattr(package, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
    for file in files or [Path(str(package.__file__))]:
        digest.update(file.read_bytes())
    return digest.hexdigest()
