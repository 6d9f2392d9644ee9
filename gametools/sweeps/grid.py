"""The points of a sweep: every combination of the values, with the files that they name already read."""

import itertools
import json
import math
import os
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from gametools.base.errors import InputError, require_at_most, suggest
from gametools.base.report import Cell
from gametools.game.fields import brief
from gametools.game.scenario import SECTIONS, Scenario
from gametools.sweeps.cells import one_line
from gametools.sweeps.fingerprint import fingerprint
from gametools.sweeps.sources import Sources

MAX_POINTS = 100_000
MAX_ROWS = 1_000_000
"""Points × clients."""

_KEYS = (
    "epsilon",
    *SECTIONS,
    *(f"{name}.{key}" for name, section in SECTIONS.items() for key in section.model_fields),
    *(f"protocol.domain.{key}" for key in ("low", "high", "radius")),
)
_DECIDE_WHAT_APPLIES = {"clients", "clients.model", "clients.client_column"}
_SPLIT_IT = "Use fewer values, or split the sweep."


@dataclass(frozen=True)
class Point:
    id: str
    labels: tuple[Cell, ...]
    """The values as the rows show them."""
    changes: dict[str, Any]
    error: str | None = None
    """Why a file that the point names cannot be used."""


@dataclass(frozen=True)
class _Value:
    given: Any
    label: Cell
    fingerprint: str


def build_grid(scenario: Scenario, vary: Mapping[str, Any], allow_plugins: bool, alone: bool) -> list[Point]:
    """The points in order, the last key changing fastest. ``alone`` says that one client is checked."""
    if not isinstance(vary, Mapping) or not vary:
        raise InputError('A sweep needs keys to vary, each with its values, as in {"epsilon": [0.01, 0.1]}.')
    for key in vary:
        _require_key(key, scenario, vary)
    lists = {key: _listed(key, values) for key, values in vary.items()}
    points = math.prod(map(len, lists.values()))
    require_at_most(points, MAX_POINTS, "The number of points in the grid", _SPLIT_IT)
    if not alone:
        rows = points * _typical_clients(scenario, lists)
        require_at_most(rows, MAX_ROWS, "Points × clients", "Use fewer values, or check one client.")
    sources = Sources(scenario, lists, allow_plugins)
    axes = [_distinct(values) for values in lists.values()]
    return [_point(dict(zip(vary, values, strict=True)), sources) for values in itertools.product(*axes)]


def _require_key(key: Any, scenario: Scenario, vary: Mapping[str, Any]) -> None:
    if key not in _KEYS:
        homes = [known for known in _KEYS if known.endswith(f".{key}")]
        mend = f"Did you mean {homes[0]!r}?" if homes else suggest(str(key), _KEYS)
        raise InputError(f"Cannot vary {brief(key)}: a scenario has no such key. {mend}")
    if key == "clients.decimal" and "clients.data" not in vary:
        raise InputError("Cannot vary clients.decimal: the table is already read. Vary clients.data with it.")
    if _DECIDE_WHAT_APPLIES & vary.keys():
        return
    section, _, name = key.partition(".")
    unused = section == "clients" and name not in scenario.clients.applicable_keys()
    if unused or (section == "protocol" and scenario.protocol is None):
        raise InputError(f"Cannot vary {key}: it does not apply to this scenario's clients. Vary another key.")


def _listed(key: str, values: Any) -> list[Any]:
    single = isinstance(values, str | bytes | Mapping) or hasattr(values, "columns")
    if single or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"The values of {key} must be a list, not {brief(values)}. Put them in [ ].")
    if isinstance(values, Sized) and not isinstance(values, range):
        require_at_most(len(values), MAX_POINTS, f"The number of values of {key}", _SPLIT_IT)
    listed = list(itertools.islice(values, MAX_POINTS + 1))
    if len(listed) > MAX_POINTS:
        raise InputError(f"The number of values of {key} is past the limit of {MAX_POINTS:,}. {_SPLIT_IT}")
    if not listed:
        raise InputError(f"{key} has no values. Give at least one.")
    # A set's order differs between runs.
    return sorted(listed, key=_set_order) if isinstance(values, set | frozenset) else listed


def _set_order(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (math.inf, str(value))


def _typical_clients(scenario: Scenario, lists: Mapping[str, list[Any]]) -> float:
    counts = [count for count in lists.get("clients.count", ()) if isinstance(count, int | np.integer)]
    counts += [len(optima) for optima in lists.get("clients.optima", ()) if isinstance(optima, list | tuple)]
    return float(np.median(np.array(counts, dtype=object))) if counts else scenario.game.clients


def _distinct(values: list[Any]) -> list[_Value]:
    found: dict[str, _Value] = {}
    for value in values:
        plain = _plain(value)
        label = json.dumps(plain, ensure_ascii=False) if isinstance(plain, list | dict) else plain
        digest = fingerprint(plain)
        found.setdefault(digest, _Value(value, one_line(label) if isinstance(label, str) else label, digest))
    return list(found.values())


def _plain(value: Any) -> Any:
    """The value in JSON's types. A function or a frame is its name and a digest of its content."""
    if hasattr(type(value), "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return Path(value).as_posix()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Fraction | Decimal):
        return float(value)
    name = getattr(value, "__name__", type(value).__name__).strip("<>")
    return f"<{name} {fingerprint(value)[:8]}>"


def _point(values: dict[str, _Value], sources: Sources) -> Point:
    keys = sorted(values)  # a table comes before its own keys
    changes, error = {key: values[key].given for key in keys}, None
    digests = [values[key].fingerprint for key in keys]
    try:
        read, contents = sources.read(changes)
        changes, digests = changes | read, digests + contents
    except InputError as fault:
        error = str(fault)
    labels = tuple(value.label for value in values.values())
    # The letter keeps a spreadsheet from reading the digits as a number.
    return Point(f"p{fingerprint(' '.join(digests))}", labels, changes, error)
