"""Marks for what is known of a best gain: the gain found, its interval, and the bound or its absence."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from gametools.base.arrays import Array
from gametools.plots.scales import drawable, mark_on_edge
from gametools.plots.style import BLACK, BLUE, GREY, RED
from gametools.solvers.calibration.result import Probe
from gametools.solvers.response import Response


def heights_of(findings: Sequence[Response | Probe]) -> Array:
    """Four rows: the gains, their intervals' two ends, and the bounds. NaN is what does not exist."""
    rows = [(each.gain, *(each.gain_interval or (None, None)), each.upper_bound) for each in findings]
    return drawable(rows).reshape(-1, 4).T


def draw_brackets(ax: Axes, places: Array, findings: Sequence[Response | Probe], engine: str) -> None:
    gains, low, high, bounds = heights_of(findings)
    unbounded = np.array([each.unbounded for each in findings], dtype=bool)
    size = float(np.clip(120 / max(len(findings), 1), 1.5, 4))
    ax.plot(places, gains, "o", color=BLUE, markersize=size, zorder=3, label="best gain found")
    if np.isfinite(high - low).any():
        middle, reach = (low + high) / 2, (high - low) / 2
        ax.errorbar(places, middle, reach, fmt="none", color=BLUE, capsize=size, label="confidence interval")
    if np.isfinite(bounds).any():
        ax.vlines(places, gains, bounds, color=GREY, linewidth=size / 6)
        ax.plot(places, bounds, "_", color=BLACK, markersize=3 * size, label="proved bound")
    if engine == "exact":  # the simulator never proves one, so there it is no news
        unproved = places[np.array([each.upper_bound is None for each in findings], dtype=bool) & ~unbounded]
        mark_on_edge(ax, unproved, "no bound proved", marker="^", color=GREY, fillstyle="none", ms=size + 1)
    mark_on_edge(ax, places[unbounded], "unbounded", marker="^", color=RED, ms=size + 1)
    mark_on_edge(ax, places[np.isnan(gains) & ~unbounded], "off the scale", marker="+", color=RED, ms=size + 1)
    ax.update_datalim([(1, 0)], updatex=False)
