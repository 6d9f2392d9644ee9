"""A sweep's rows as points to draw: the largest gain at each, grouped by the keys off the axis."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gametools.base.errors import InputError, suggest
from gametools.base.report import Cell, cell_text
from gametools.plots.labels import literal
from gametools.plots.scales import drawable
from gametools.sweeps.result import FAILED, SweepResult

_SEEDS = ("simulation.seed", "clients.split_seed")
_SYMBOLS = {
    "epsilon": r"$\varepsilon$",
    "payment.constant": "$C$",
    "protocol.rounds": "$T$",
    "protocol.step_size": r"$\gamma$",
    "clients.count": "$N$",
    "clients.noise_std": r"$\sigma$",
}
_LABEL_LENGTH = 40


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
    """Its values, in the grid's order."""
    others: tuple[str, ...]
    """The keys that tell the series apart."""
    series: dict[tuple[Cell, ...], list[Point]]

    @property
    def points(self) -> list[Point]:
        return [point for points in self.series.values() for point in points]

    @property
    def is_numeric(self) -> bool:
        return all(type(tick) in (int, float) and np.isfinite(drawable(tick)) for tick in self.ticks)

    @property
    def axis_label(self) -> str:
        return f"{literal(self.key, _LABEL_LENGTH)} {_SYMBOLS.get(self.key, '')}".strip()

    @property
    def series_names(self) -> str:
        return ", ".join(_SYMBOLS.get(key) or literal(key.rpartition(".")[2], 16) for key in self.others)

    def series_label(self, values: tuple[Cell, ...]) -> str:
        return ", ".join(literal(value_text(value), max(8, 24 // len(values))) for value in values)


def value_text(value: Cell) -> str:
    return "default" if value is None else str(value).lower() if isinstance(value, bool) else cell_text(value)


def column(points: list[Point], name: str) -> NDArray[Any]:
    return np.array([getattr(point, name) for point in points])


def lay_out(result: SweepResult, key: str | None) -> Layout:
    """Without ``key``, the axis goes to a key of many values, numbers before text and seeds last."""
    grouped = itertools.groupby(result.rows, key=lambda row: [row[name] for name in result.keys])
    points = [_point(result.keys, list(rows)) for _, rows in grouped]
    values = {name: list(dict.fromkeys(point.values[name] for point in points)) for name in result.keys}

    def merit(name: str) -> tuple[bool, bool, bool, int]:
        numeric = all(type(value) in (int, float) for value in values[name])
        return len(values[name]) > 1, name not in _SEEDS, numeric, len(values[name])

    if key is None:
        key = max(result.keys, key=merit)
    elif key not in result.keys:
        raise InputError(f"The sweep did not vary {key!r}. {suggest(str(key), result.keys)}")
    others = tuple(name for name in result.keys if name not in (key, *_SEEDS) and len(values[name]) > 1)
    series: dict[tuple[Cell, ...], list[Point]] = {}
    for point in points:
        series.setdefault(tuple(point.values[name] for name in others), []).append(point)
    return Layout(key, values[key], others, series)


def _point(keys: tuple[str, ...], rows: list[dict[str, Any]]) -> Point:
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
