"""A sweep: the largest gain against one varied key, as a line for each setting of the others or as a map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm

from gametools.base.arrays import Array
from gametools.plots.arguments import require_result
from gametools.plots.labels import legend_above, name_ticks
from gametools.plots.scales import count_along_x, is_wide, mark_epsilon, mark_on_edge, scale_x, scale_y
from gametools.plots.style import BLACK, GREY, MOST_SERIES, SHADES, THRESHOLD, drawing_on, look
from gametools.plots.sweep_points import Layout, Point, column, lay_out, value_text
from gametools.sweeps.result import SweepResult

_GAIN = "largest gain found"
_MOST_TICKS = 10


def plot_sweep(result: SweepResult, ax: Axes | None = None, *, x: str | None = None) -> Axes:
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
    """
    require_result(result, SweepResult, "sweep")
    layout = lay_out(result, x)
    with drawing_on(ax) as ax:
        as_lines = len(layout.series) <= MOST_SERIES
        (_draw_lines if as_lines else _draw_map)(ax, layout)
        ax.set_xlabel(layout.axis_label)
        legend_above(ax, f"Lines: {layout.series_names}" if as_lines and len(layout.others) > 1 else None)
    return ax


def _draw_lines(ax: Axes, layout: Layout) -> None:
    points = layout.points
    epsilons = np.unique(column([point for point in points if not point.failed], "epsilon"))
    heights = [column(points, name) for name in ("gain", "low", "high", "bound")]
    scale_y(ax, heights, epsilons[0] if epsilons.size else 0)
    if layout.is_numeric:
        if all(isinstance(tick, int) for tick in layout.ticks):
            count_along_x(ax, layout.axis_label)
        scale_x(ax, np.array(layout.ticks, dtype=float))
    else:
        _name_columns(ax, layout)
    ax.update_datalim([(1, 0)], updatex=False)
    places = [_places(layout, index, series) for index, series in enumerate(layout.series.values())]
    unjoined = {} if layout.is_numeric else {"linestyle": "none"}
    for index, (values, series) in enumerate(layout.series.items()):
        label = layout.series_label(values)
        if len(values) < 2:
            label = f"{layout.series_names} = {label}" if values else _GAIN
        _draw_series(ax, places[index], series, look(index, label=label, **unjoined))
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
    ax.set_ylabel(_GAIN)


def _places(layout: Layout, index: int, points: list[Point]) -> Array:
    if layout.is_numeric:
        return np.array([point.values[layout.key] for point in points], dtype=float)
    side_by_side = 0.6 * ((index + 0.5) / len(layout.series) - 0.5)
    return _columns(layout, points) + side_by_side


def _columns(layout: Layout, points: list[Point]) -> Array:
    order = {tick: index for index, tick in enumerate(layout.ticks)}
    return np.array([order[point.values[layout.key]] for point in points])


def _means(places: Array, gains: Array, wanted: Array) -> Array:
    """The mean gain at each wanted place; NaN where there is none."""
    found = [gains[(places == place) & np.isfinite(gains)] for place in wanted]
    return np.array([group.mean() if group.size else np.nan for group in found])


def _draw_series(ax: Axes, places: Array, points: list[Point], looks: dict[str, Any]) -> None:
    gains, distinct = column(points, "gain"), np.unique(places)
    if np.isnan(gains).all():
        return
    ax.plot(distinct, _means(places, gains, distinct), **looks)
    if len(distinct) < len(places):
        ax.plot(places, gains, looks["marker"], color=looks["color"], markersize=2, alpha=0.5)
    ax.vlines(places, column(points, "low"), column(points, "high"), color=looks["color"], linewidth=0.7)


def _every_few(count: int) -> range:
    return range(0, count, -(-count // _MOST_TICKS))


def _name_columns(ax: Axes, layout: Layout) -> None:
    name_ticks(ax, {index: value_text(layout.ticks[index]) for index in _every_few(len(layout.ticks))})
    ax.set_xlim(-0.5, len(layout.ticks) - 0.5)


def _draw_map(ax: Axes, layout: Layout) -> None:
    points, series, wanted = layout.points, layout.series.values(), np.arange(len(layout.ticks), dtype=float)
    gains = np.array([_means(_columns(layout, row), column(row, "gain"), wanted) for row in series])
    epsilon = float(np.nanmax(column(points, "epsilon"), initial=0))
    largest = float(np.nanmax(gains, initial=0)) or 1.0
    norm = SymLogNorm(epsilon, vmin=0, vmax=largest) if is_wide(largest, epsilon) else Normalize(0, largest)
    image = ax.imshow(gains, cmap=SHADES, norm=norm, origin="lower", aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, label=_GAIN)
    columns = _columns(layout, points)
    rows = np.repeat(np.arange(len(series)), [len(row) for row in series])
    size = min(4, 70 / max(gains.shape))
    for label, marker, chosen in (
        ("violated", "o", column(points, "verdict") == "violated"),
        ("unbounded", "^", column(points, "unbounded")),
        ("failed", "X", column(points, "failed")),
    ):
        if chosen.any():
            edged: dict[str, Any] = {"color": "white", "markeredgecolor": GREY, "markeredgewidth": size / 8}
            larger = size * (1 if marker == "o" else 1.6)
            ax.plot(columns[chosen], rows[chosen], marker, markersize=larger, label=label, **edged)
    _name_columns(ax, layout)
    names = list(layout.series)
    ax.set_yticks(_every_few(len(names)), [layout.series_label(names[i]) for i in _every_few(len(names))])
    ax.set_ylabel(layout.series_names)
