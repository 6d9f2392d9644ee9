"""A sweep's rows as points to draw: the largest gain at each, grouped by the keys off the axis."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gametools.base.arrays import Array
from gametools.base.errors import InputError, suggest
from gametools.base.report import Cell
from gametools.plots.labels import value_labels
from gametools.plots.names import long_name, short_name
from gametools.plots.scales import drawable
from gametools.sweeps.result import FAILED, SweepResult, coalition_of

LARGEST_GAIN = "largest gain found"
_SEEDS = ("simulation.seed", "clients.split_seed", "seed", "split_seed")


@dataclass(frozen=True)
class Point:
    """NaN stands for what does not exist."""

    values: dict[str, Cell]
    verdict: str
    gain: float
    low: float
    high: float
    bound: float
    unbounded: bool
    epsilon: float

    @property
    def failed(self) -> bool:
        return self.verdict == FAILED


@dataclass(frozen=True)
class Layout:
    key: str
    """The one on the horizontal axis."""
    ticks: list[Cell]
    """Its values: numbers rising, and others in the grid's order."""
    others: tuple[str, ...]
    """The keys that tell the series apart."""
    series: dict[tuple[Cell, ...], list[Point]]

    @property
    def points(self) -> list[Point]:
        return [point for points in self.series.values() for point in points]

    @property
    def is_numeric(self) -> bool:
        return are_numbers(self.ticks)

    @property
    def series_names(self) -> str:
        return ", ".join(map(short_name, self.others))

    @property
    def row_label(self) -> str:
        return long_name(self.others[0]) if len(self.others) == 1 else self.series_names

    def series_labels(self, shown: Sequence[int]) -> list[str]:
        settings = list(self.series)
        chosen = zip(*(settings[index] for index in shown), strict=True)
        by_key = [value_labels(values, max(8, 24 // len(self.others))) for values in chosen]
        return [", ".join(labels[place] for labels in by_key) for place in range(len(shown))]

    def columns(self, points: list[Point]) -> NDArray[Any]:
        order = {tick: index for index, tick in enumerate(self.ticks)}
        return np.array([order[point.values[self.key]] for point in points])


def are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and np.isfinite(drawable(value)) for value in values)


def every_few(count: int, most: int) -> list[int]:
    return list(range(0, count, -(-count // most)))


def mean_gains(places: Array, points: list[Point], wanted: NDArray[Any]) -> Array:
    """The mean gain at each wanted place; NaN where there is none."""
    gains = column(points, "gain")
    found = [gains[(places == place) & np.isfinite(gains)] for place in wanted]
    return np.array([group.mean() if group.size else np.nan for group in found])


def column(points: list[Point], name: str) -> NDArray[Any]:
    return np.array([getattr(point, name) for point in points])


def lay_out(result: SweepResult, key: str | None) -> Layout:
    """Without ``key``, the axis goes to a key of many values, numbers before text and seeds last."""
    grouped = itertools.groupby(result.rows, key=lambda row: [row[name] for name in result.keys])
    points = [_point(result.keys, list(rows)) for _, rows in grouped]
    values: dict[str, list[Any]] = {
        name: list(dict.fromkeys(point.values[name] for point in points)) for name in result.keys
    }
    values = {name: sorted(listed) if are_numbers(listed) else listed for name, listed in values.items()}

    def merit(name: str) -> tuple[bool, bool, bool, int]:
        return len(values[name]) > 1, name not in _SEEDS, are_numbers(values[name]), len(values[name])

    if key is None:
        key = max(result.keys, key=merit)
    elif key not in result.keys:
        raise InputError(f"The sweep did not vary {key!r}. {suggest(str(key), result.keys)}")
    others = tuple(name for name in result.keys if name not in (key, *_SEEDS) and len(values[name]) > 1)
    series: dict[tuple[Cell, ...], list[Point]] = {
        each: [] for each in itertools.product(*(values[name] for name in others))
    }
    for point in points:
        series[tuple(point.values[name] for name in others)].append(point)
    return Layout(key, values[key], others, series)


def _point(keys: tuple[str, ...], rows: list[dict[str, Any]]) -> Point:
    rows = rows + coalition_of(rows[0])
    best = rows[int(np.argmax(np.nan_to_num(np.array([row["gain"] for row in rows], float), nan=-np.inf)))]
    gain, low, high = drawable([best["gain"], best["gain_low"], best["gain_high"]])
    return Point(
        values={key: best[key] for key in keys},
        verdict=best["verdict"],
        gain=gain,
        low=low,
        high=high,
        bound=drawable([row["upper_bound"] for row in rows]).max(),
        unbounded=any(row["unbounded"] for row in rows),
        epsilon=np.nan if best["verdict"] == FAILED else float(drawable(best["epsilon"])),
    )
