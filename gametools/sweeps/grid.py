"""The points of a sweep: every combination of the values."""

import itertools
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

from gametools.base.errors import InputError, require_at_most
from gametools.base.report import Cell
from gametools.game.fields import brief
from gametools.sweeps.fingerprint import fingerprint
from gametools.sweeps.result import one_line
from gametools.tables.columns import cells_hidden

MAX_POINTS = 100_000
MAX_ROWS = 1_000_000
"""Points × clients."""

_SPLIT_IT = "Use fewer values, or split the sweep."


class PointError(Exception):
    """It fails one point, where an ``InputError`` refuses the sweep."""


@dataclass(frozen=True)
class Point:
    id: str
    labels: tuple[Cell, ...]
    """The values as the rows show them."""
    digests: tuple[str, ...]
    """The values' fingerprints."""
    changes: dict[str, Any]
    error: str | None = None
    """Why the point has no scenario."""


@dataclass(frozen=True)
class _Value:
    given: Any
    label: Cell
    fingerprint: str


Resolve = Callable[[dict[str, Any]], tuple[dict[str, Any], list[str]]]
"""From a point's values to its changes of the scenario, and the fingerprints of whatever else decides them."""


def lists_of(vary: Mapping[str, Any]) -> dict[str, list[Any]]:
    if not isinstance(vary, Mapping) or not vary:
        raise InputError('A sweep needs keys to vary, each with its values, as in {"epsilon": [0.01, 0.1]}.')
    lists = {key: _listed(key, values) for key, values in vary.items()}
    require_at_most(math.prod(map(len, lists.values())), MAX_POINTS, "The number of points in the grid", _SPLIT_IT)
    return lists


def require_rows(lists: Mapping[str, list[Any]], clients: float) -> None:
    rows = math.prod(map(len, lists.values())) * clients
    require_at_most(rows, MAX_ROWS, "Points × clients", "Use fewer values, or check one client.")


def build_grid(lists: Mapping[str, list[Any]], resolve: Resolve) -> list[Point]:
    """The points in order, the last key changing fastest."""
    axes = [_distinct(values) for values in lists.values()]
    return [_point(dict(zip(lists, values, strict=True)), resolve) for values in itertools.product(*axes)]


def _listed(key: str, values: Any) -> list[Any]:
    single = isinstance(values, str | bytes | Mapping) or hasattr(values, "columns")
    if single or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"The values of {key} must be a list, not {brief(values)}. Put them in [ ].")
    listed = list(itertools.islice(values, MAX_POINTS + 1))
    if len(listed) > MAX_POINTS:
        raise InputError(f"The number of values of {key} is past the limit of {MAX_POINTS:,}. {_SPLIT_IT}")
    if not listed:
        raise InputError(f"{key} has no values. Give at least one.")
    # A set's order differs between runs.
    return sorted(listed, key=_set_order) if isinstance(values, set | frozenset) else listed


def _set_order(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (math.inf, str(value))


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


def _point(values: dict[str, _Value], resolve: Resolve) -> Point:
    keys = sorted(values)  # a table comes before its own keys
    try:
        with cells_hidden():  # an error goes into the rows
            (changes, contents), error = resolve({key: values[key].given for key in keys}), None
    except PointError as fault:
        changes, contents, error = {}, [], str(fault)
    digests = tuple(values[key].fingerprint for key in keys)
    return Point(point_id(digests, contents), tuple(value.label for value in values.values()), digests, changes, error)


def point_id(digests: Iterable[str], contents: Iterable[str]) -> str:
    """The letter keeps a spreadsheet from reading the digits as a number."""
    return f"p{fingerprint(' '.join([*digests, *contents]))}"
