"""Marks for what is known of a best gain: the gain found, its interval, and the bound or its absence."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gametools.base.arrays import Array
from gametools.plots.scales import draw_curve, drawable, mark_epsilon, mark_on_edge, scale_y
from gametools.plots.style import BLACK, BLUE, GREY, look

COLUMNS = ["gain", "low", "high", "upper_bound", "unbounded", "diverged"]
MOST_PLACES_NAMED = 12
_LOOKS_OF_SERIES = (0, 1, 2, 4, 5, 6, 7)
"""Black is the bounds'."""
_SPREAD = 0.88
"""The share of a place's width that its series take."""


class DrawnBracket(Protocol):
    @property
    def gain(self) -> float: ...
    @property
    def gain_interval(self) -> tuple[float, float] | None: ...
    @property
    def upper_bound(self) -> float | None: ...
    @property
    def unbounded(self) -> bool: ...


def brackets_of(findings: Sequence[DrawnBracket]) -> pd.DataFrame:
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
    room: float = math.inf,
    color: str = BLUE,
    marker: str = "o",
) -> None:
    """Each within ``room`` points of width, if that is legible. With ``expect_bounds``, a missing bound is flagged."""
    gains, low, high, bounds = heights_of(brackets)
    size = float(np.clip(0.6 * room, 2, 4))
    ax.plot(places, gains, linestyle="none", marker=marker, color=color, markersize=size, zorder=3, label=label)
    if np.any(high > low):
        middle, reach = (low + high) / 2, (high - low) / 2
        ax.errorbar(
            places, middle, reach, fmt="none", color=GREY, lw=0.8, capsize=size / 2, label="confidence interval"
        )
    if np.isfinite(bounds).any():
        ax.vlines(places, gains, bounds, color=GREY, linewidth=size / 6)
        # Markers that touch lie over the bound, which would hide their colour.
        dash = {"markersize": np.clip(0.88 * room, 3.5, 8), "mew": size / 5, "zorder": 4 if room > 3 else 2}
        ax.plot(places, bounds, "_", color=BLACK, label="proved bound", **dash)
    _flag(ax, places, brackets, expect_bounds, color=color, ms=np.clip(0.85 * room, 4, 6))


def _draw_curve(
    ax: Axes, brackets: pd.DataFrame, *, expect_bounds: bool, label: str, looks: dict[str, Any], row: int
) -> None:
    """Brackets too many to tell apart: a line of gains, over a pale one of bounds. Lines that meet still both show."""
    brackets = brackets.sort_values("place")
    places, (gains, low, high, bounds) = np.array(brackets.place), heights_of(brackets)
    draw_curve(ax, places, gains, looks | {"linewidth": 1, "markersize": 3.2}, label, phase=row / 4)
    shade = {"color": looks["color"], "alpha": 0.18, "linewidth": 0}
    if np.any(high > low):
        ax.fill_between(places, low, high, label="confidence interval", **shade)
    if np.isfinite(bounds).any():
        ax.fill_between(places, gains, bounds, **shade)
        ax.plot(places, bounds, ".-", color="#CFCFCF", lw=2.6, ms=2.6, mew=0, zorder=1.5, label="proved bound")
    _flag(ax, places, brackets, expect_bounds, row=row, color=looks["color"], ms=4)


def _flag(ax: Axes, places: Array, brackets: pd.DataFrame, expect_bounds: bool, **looks: Any) -> None:
    unbounded = np.array(brackets.unbounded, dtype=bool)
    endless = np.isinf(brackets.high - brackets.low) & (brackets.diverged == 0)
    flags = {
        "no bound proved": (brackets.upper_bound.isna() & expect_bounds, r"$?$"),
        "unbounded": (unbounded, r"$\infty$"),
        "off the scale": (np.isnan(heights_of(brackets)[0]) & brackets.gain.notna(), "+"),
        "no finite interval": (endless & brackets.upper_bound.isna(), r"$\updownarrow$"),
        "runs diverged": (brackets.diverged > 0, "x"),
    }
    for name, (flagged, symbol) in flags.items():
        shown = np.array(flagged, dtype=bool) & (unbounded == (name == "unbounded"))
        mark_on_edge(ax, places[shown], name, marker=symbol, mew=0.8 * (len(symbol) == 1), **looks)
    ax.update_datalim([(1, 0)], updatex=False)


def draw_series(ax: Axes, brackets: pd.DataFrame, epsilon: float, order: Sequence[str] = ()) -> None:
    """Brackets side by side at each whole ``place``, one for each ``series``, beside ε.

    A missing bound is flagged where ``engine`` is the exact one. A series named in ``order`` has its looks from
    its place there, so that it is the same in every figure.
    """
    looks = dict(zip(dict.fromkeys([*order, *brackets.series]), map(look, _LOOKS_OF_SERIES), strict=False))
    series = [(name, rows) for name in looks if not (rows := brackets[brackets.series == name]).empty]
    count = brackets.place.nunique()
    room = ax.get_window_extent().width * 72 / ax.figure.dpi / count * _SPREAD / len(series)
    scale_y(ax, heights_of(brackets), epsilon)
    for index, (name, rows) in enumerate(series):
        is_exact = "exact" in set(rows.get("engine", ()))
        if len(series) > 1 and count > MOST_PLACES_NAMED:
            _draw_curve(ax, rows, expect_bounds=is_exact, label=name, looks=looks[name], row=index)
        else:
            places = np.array(rows.place) + _SPREAD * ((index + 0.5) / len(series) - 0.5)
            ink = {"color": looks[name]["color"], "marker": looks[name]["marker"]}
            draw_brackets(ax, places, rows, expect_bounds=is_exact, label=name, room=room, **ink)
    if len(series) > 1 and count <= MOST_PLACES_NAMED:
        for place in range(brackets.place.min() + 1, brackets.place.max() + 1, 2):
            ax.axvspan(place - 0.5, place + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    mark_epsilon(ax, epsilon)
