"""Marks for what is known of a best gain: the gain found, its interval, and the bound or its absence."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gametools.base.arrays import Array
from gametools.plots.scales import drawable, mark_epsilon, mark_on_edge, scale_y
from gametools.plots.style import BLACK, BLUE, GREY, look

COLUMNS = ["gain", "low", "high", "upper_bound", "unbounded", "diverged"]
MOST_PLACES_NAMED = 12
_LOOKS_OF_SERIES = (0, 1, 2, 4, 5, 6, 7)
"""Black is the bounds'."""


class Finding(Protocol):
    @property
    def gain(self) -> float: ...
    @property
    def gain_interval(self) -> tuple[float, float] | None: ...
    @property
    def upper_bound(self) -> float | None: ...
    @property
    def unbounded(self) -> bool: ...


def brackets_of(findings: Sequence[Finding]) -> pd.DataFrame:
    """NaN is what does not exist."""
    rows = [
        (
            each.gain,
            *(each.gain_interval or (None, None)),
            each.upper_bound,
            each.unbounded,
            getattr(each, "diverged", 0),
        )
        for each in findings
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[:4], float) | {"unbounded": bool})


def best_of(brackets: pd.DataFrame) -> dict[str, Any]:
    """The bracket on the largest of these gains."""
    if brackets.empty:
        return dict.fromkeys(COLUMNS[:4], math.nan) | {"unbounded": False, "diverged": 0}
    best = brackets.sort_values("gain", ascending=False).iloc[0]
    bounds = {"upper_bound": brackets.upper_bound.max(skipna=False), "unbounded": bool(brackets.unbounded.any())}
    return {name: best[name] for name in COLUMNS} | bounds


def heights_of(brackets: pd.DataFrame) -> Array:
    """Four rows: the gains, their intervals' two ends, and the bounds. An unbounded gain has no height."""
    return np.where(brackets.unbounded, np.nan, drawable(brackets[COLUMNS[:4]]).T)


def draw_brackets(
    ax: Axes,
    places: Array,
    brackets: pd.DataFrame,
    *,
    expect_bounds: bool,
    label: str = "best gain found",
    size: float | None = None,
    color: str = BLUE,
    marker: str = "o",
) -> None:
    """With ``expect_bounds``, a missing bound is flagged."""
    gains, low, high, bounds = heights_of(brackets)
    unbounded, size = np.array(brackets.unbounded, dtype=bool), size or _marker_size(len(brackets))
    ax.plot(places, gains, linestyle="none", marker=marker, color=color, markersize=size, zorder=3, label=label)
    if np.any(high > low):
        middle, reach = (low + high) / 2, (high - low) / 2
        ax.errorbar(
            places, middle, reach, fmt="none", color=GREY, lw=0.8, capsize=size / 2, label="confidence interval"
        )
    if np.isfinite(bounds).any():
        # A crowd's markers lie over the bound, which would hide their colour.
        ax.vlines(places, gains, bounds, color=GREY, linewidth=size / 6)
        ax.plot(
            places,
            bounds,
            "_",
            color=BLACK,
            markersize=2.2 * size,
            mew=size / 5,
            zorder=4 if len(brackets) <= 2 * MOST_PLACES_NAMED else 2,
            label="proved bound",
        )
    endless = np.isinf(brackets.high - brackets.low) & (brackets.diverged == 0)
    flags = {
        "no bound proved": (brackets.upper_bound.isna() & expect_bounds, r"$?$"),
        "unbounded": (unbounded, r"$\infty$"),
        "off the scale": (np.isnan(gains) & brackets.gain.notna(), "+"),
        "no finite interval": (endless & brackets.upper_bound.isna(), r"$\updownarrow$"),
        "runs diverged": (brackets.diverged > 0, "x"),
    }
    for name, (flagged, symbol) in flags.items():
        shown = np.array(flagged, dtype=bool) & (unbounded == (name == "unbounded"))
        mark_on_edge(ax, places[shown], name, marker=symbol, color=color, ms=size + 2, mew=0.8 * (len(symbol) == 1))
    ax.update_datalim([(1, 0)], updatex=False)


def draw_series(ax: Axes, brackets: pd.DataFrame, epsilon: float) -> None:
    """Brackets side by side at each whole ``place``, one for each ``series``, beside ε.

    A missing bound is flagged where ``engine`` is the exact one.
    """
    series = list(brackets.groupby("series", sort=False))
    size = _marker_size(len(series) * brackets.place.nunique())
    is_crowd = brackets.place.nunique() > MOST_PLACES_NAMED
    scale_y(ax, heights_of(brackets), epsilon)
    for index, (name, rows) in enumerate(series):
        places = np.array(rows.place) + 0.75 * (index + 0.5) / len(series) - 0.375
        looks, is_exact = look(_LOOKS_OF_SERIES[index]), "exact" in set(rows.get("engine", ()))
        # A crowd leaves no room side by side, so each series is smaller than the one that it may cover.
        scaled = min(size * (1 + 0.25 * (len(series) - 1 - index)), 4) if is_crowd else size
        ink = {"color": looks["color"], "marker": looks["marker"], "size": scaled}
        draw_brackets(ax, places, rows, expect_bounds=is_exact, label=str(name), **ink)
    if len(series) > 1 and not is_crowd:
        for place in range(brackets.place.min() + 1, brackets.place.max() + 1, 2):
            ax.axvspan(place - 0.5, place + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    mark_epsilon(ax, epsilon)


def _marker_size(count: int) -> float:
    return float(np.clip(160 / max(count, 1), 2, 4))
