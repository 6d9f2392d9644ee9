"""A sweep: the largest gain against one varied key, as a line for each setting of the others or as a map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gametools.base.arrays import Array
from gametools.base.errors import InputError, suggest
from gametools.plots.arguments import require_result
from gametools.plots.labels import legend_above
from gametools.plots.names import long_name
from gametools.plots.scales import count_along_x, evenly_spaced, mark_epsilon, mark_on_edge, scale_x, scale_y
from gametools.plots.style import BLACK, MOST_SERIES, THRESHOLD, drawing_on, look
from gametools.plots.sweep_map import draw_map, name_columns
from gametools.plots.sweep_points import LARGEST_GAIN, Layout, Point, column, lay_out, mean_gains
from gametools.sweeps.result import SweepResult

_MOST_MARKERS = 15
_SHOWN = ("gain", "verdict")


def plot_sweep(result: SweepResult, ax: Axes | None = None, *, x: str | None = None, show: str = "gain") -> Axes:
    """Draw the largest gain of any client against one varied key.

    Each setting of the other keys is a line; past eight of them the grid is drawn as a map. Points that
    differ only in a seed share a line, which joins their means.

    Parameters
    ----------
    result
        From ``sweep``.
    ax
        Where to draw. By default a new figure, one column wide.
    x
        The key for the horizontal axis. By default the numeric one with the most values.
    show
        ``"gain"``, or ``"verdict"`` for a map of the verdict's regions.
    """
    require_result(result, SweepResult, "sweep")
    if show not in _SHOWN:
        raise InputError(f"A sweep's plot cannot show {show!r}. {suggest(str(show), _SHOWN)}")
    layout = lay_out(result, x)
    with drawing_on(ax) as ax:
        as_lines = show == "gain" and len(layout.series) <= MOST_SERIES
        if as_lines:
            _draw_lines(ax, layout)
        else:
            draw_map(ax, layout, show)
        ax.set_xlabel(long_name(layout.key))
        legend_above(ax, f"Lines: {layout.series_names}" if as_lines and len(layout.others) > 1 else None)
    return ax


def _draw_lines(ax: Axes, layout: Layout) -> None:
    points = layout.points
    epsilons = np.unique(column([point for point in points if not point.failed], "epsilon"))
    heights = [column(points, name) for name in ("gain", "low", "high", "bound")]
    scale_y(ax, heights, epsilons[0] if epsilons.size else 0)
    if layout.is_numeric:
        if all(isinstance(tick, int) for tick in layout.ticks):
            count_along_x(ax, long_name(layout.key))
        along = np.array(layout.ticks, dtype=float)
        scale_x(ax, along[-1:] if evenly_spaced(along) else along)  # equal steps are meant for a linear axis
    else:
        name_columns(ax, layout)
    ax.update_datalim([(1, 0)], updatex=False)
    places = [_places(layout, index, series) for index, series in enumerate(layout.series.values())]
    labels = layout.series_labels(range(len(layout.series)))
    gaps = np.isnan(column(points, "gain")).any()  # a point between two gaps has only its marker
    sparse = {"markevery": 1 if gaps else -(-len(layout.ticks) // _MOST_MARKERS)}
    joining: dict[str, Any] = sparse if layout.is_numeric else {"linestyle": "none"}
    for index, (values, series) in enumerate(layout.series.items()):
        label = labels[index]
        if len(values) < 2:
            label = f"{layout.series_names} = {label}" if values else LARGEST_GAIN
        _draw_series(ax, places[index], series, look(index, label=label, **joining))
    along, bounds = np.concatenate(places), column(points, "bound")
    if np.isfinite(bounds).any():
        ax.plot(along, bounds, "_", color=BLACK, markersize=8, markeredgewidth=0.7, label="proved bound")
    mark_on_edge(ax, along[column(points, "unbounded")], "unbounded", marker="^", color=BLACK, ms=5)
    mark_on_edge(ax, along[column(points, "failed")], "failed", marker="x", color=BLACK, ms=5)
    if epsilons.size == 1:
        mark_epsilon(ax, epsilons[0])
    elif layout.key == "epsilon" and layout.is_numeric:
        ax.plot(epsilons, epsilons, label=r"$\varepsilon$", **THRESHOLD)
    elif epsilons.size:
        lines = [ax.axhline(epsilon, **THRESHOLD) for epsilon in epsilons]
        lines[0].set_label(r"each $\varepsilon$")
    else:
        ax.set_yticks([])
    ax.set_ylabel(LARGEST_GAIN)


def _places(layout: Layout, index: int, points: list[Point]) -> Array:
    if layout.is_numeric:
        return np.array([point.values[layout.key] for point in points], dtype=float)
    side_by_side = 0.6 * ((index + 0.5) / len(layout.series) - 0.5)
    return layout.columns(points) + side_by_side


def _draw_series(ax: Axes, places: Array, points: list[Point], looks: dict[str, Any]) -> None:
    gains, distinct = column(points, "gain"), np.unique(places)
    if np.isnan(gains).all():
        return
    ax.plot(distinct, mean_gains(places, points, distinct), **looks)
    if len(distinct) < len(places):
        ax.plot(places, gains, looks["marker"], color=looks["color"], markersize=2, alpha=0.5)
    ax.vlines(places, column(points, "low"), column(points, "high"), color=looks["color"], linewidth=0.7)
