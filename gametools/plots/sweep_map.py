"""A sweep as a map of equal cells, coloured by the largest gain or by the verdict."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize, SymLogNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gametools.plots.labels import name_ticks, thin_crowded_ticks, value_labels, value_texts
from gametools.plots.scales import evenly_spaced, is_wide
from gametools.plots.style import BLACK, BLUE, GREY, RED, SHADES
from gametools.plots.sweep_points import LARGEST_GAIN, Layout, are_numbers, column, every_few, mean_gains
from gametools.sweeps.result import FAILED

# A cell of several seeds shows the first of these that any has. Their lightness differs too, for grey print.
_REGIONS = {
    "violated": ("violated", "#EE8A4A"),
    FAILED: ("failed", BLACK),
    "inconclusive": ("inconclusive", "#F7F0C4"),
    "no-violation-found": ("no violation found", "#A9D3EE"),
    "certified": ("certified", BLUE),
}
_MOST_TICKS, _MOST_NAMES_ACROSS, _MOST_NAMES_UP = 6, 10, 12


def draw_map(ax: Axes, layout: Layout, show: str) -> None:
    points, series = layout.points, list(layout.series.values())
    cells = np.repeat(np.arange(len(series)), list(map(len, series))), layout.columns(points)
    regions = np.full((len(series), len(layout.ticks)), len(_REGIONS) - 1)
    np.minimum.at(regions, cells, [list(_REGIONS).index(point.verdict) for point in points])
    placing: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "none"}
    if show == "verdict":
        colours = ListedColormap([colour for _, colour in _REGIONS.values()])
        ax.imshow(regions, cmap=colours, vmin=-0.5, vmax=len(_REGIONS) - 0.5, **placing)
        for index, (label, colour) in enumerate(_REGIONS.values()):
            if np.any(regions == index):
                ax.fill([], [], facecolor=colour, edgecolor=GREY, linewidth=0.4, label=label)
    else:
        _shade_gains(ax, layout, placing)
        _outline(ax, regions == 0, "violated region")
        size = min(6, 110 / max(regions.shape))
        for label, marker in ("unbounded", "^"), ("failed", "X"):
            if (chosen := column(points, label)).any():
                edged: dict[str, Any] = {"color": "white", "markeredgecolor": BLACK, "markeredgewidth": size / 12}
                ax.plot(cells[1][chosen], cells[0][chosen], marker, markersize=size, label=label, **edged)
    if not _round_ticks(ax.xaxis, layout.ticks):
        name_columns(ax, layout)
    if len(layout.others) != 1 or not _round_ticks(ax.yaxis, [values[0] for values in layout.series]):
        shown = every_few(len(series), _MOST_NAMES_UP) if layout.others else []
        ax.set_yticks(shown, layout.series_labels(shown))
    ax.set_ylabel(layout.row_label)
    thin_crowded_ticks(ax)


def name_columns(ax: Axes, layout: Layout) -> None:
    shown = every_few(len(layout.ticks), _MOST_TICKS if layout.is_numeric else _MOST_NAMES_ACROSS)
    values = [layout.ticks[index] for index in shown]
    if layout.is_numeric:
        ax.set_xticks(shown, value_labels(values))
    else:
        name_ticks(ax, dict(zip(shown, value_texts(values), strict=True)))
    ax.set_xlim(-0.5, len(layout.ticks) - 0.5)


def _shade_gains(ax: Axes, layout: Layout, placing: dict[str, Any]) -> None:
    wanted = np.arange(len(layout.ticks))
    gains = np.array([mean_gains(layout.columns(row), row, wanted) for row in layout.series.values()])
    epsilon = float(np.nanmax(column(layout.points, "epsilon"), initial=0))
    largest = float(np.nanmax(gains, initial=0)) or 1.0
    norm = SymLogNorm(epsilon, vmin=0, vmax=largest) if is_wide(largest, epsilon) else Normalize(0, largest)
    ax.figure.colorbar(ax.imshow(gains, cmap=SHADES, norm=norm, **placing), ax=ax, label=LARGEST_GAIN).minorticks_off()


def _outline(ax: Axes, inside: NDArray[np.bool_], label: str) -> None:
    padded = np.pad(inside, 1)
    upright, level = np.argwhere(np.diff(padded, axis=1)) - 0.5, np.argwhere(np.diff(padded, axis=0)) - 0.5
    edges = [[(x, y - 1), (x, y)] for y, x in upright] + [[(x - 1, y), (x, y)] for y, x in level]
    if edges:
        lines = LineCollection(edges, colors=RED, linewidths=1.2, capstyle="projecting", label=label, zorder=3)
        lines.set_clip_on(False)
        ax.add_collection(lines, autolim=False)


def _round_ticks(axis: Axis, values: list[Any]) -> bool:
    """Where the values rise by equal steps or equal factors, put round numbers between the cells."""
    if len(values) <= _MOST_TICKS or not are_numbers(values):
        return False
    along = np.array(values, dtype=float)
    positive = along[along > 0]
    if evenly_spaced(along):
        whole = all(type(value) is int for value in values)
        locator = MaxNLocator(_MOST_TICKS - 1, steps=[1, 2, 5, 10], integer=whole)
        ticks = np.asarray(locator.tick_values(along[0], along[-1]))
        places = (ticks - along[0]) / (along[-1] - along[0]) * (len(along) - 1)
    elif along[0] >= 0 and evenly_spaced(logs := np.log10(positive)):
        powers = np.arange(np.floor(logs[0]), np.ceil(logs[-1]) + 1)
        factors = [1] if np.ptp(logs) >= 2 else [1, 3] if np.ptp(logs) >= 1.5 else [1, 2, 5]
        ticks = np.outer(10 ** powers[:: -(-len(powers) // _MOST_TICKS)], factors).ravel()
        places = (np.log10(ticks) - logs[0]) / (logs[1] - logs[0])
        if along[0] == 0:  # a cell of its own, beside which a tick needs room
            clear = places + 1 >= max(len(along) / (_MOST_TICKS + 2), 0.5)
            ticks, places = np.append(0, ticks[clear]), np.append(0, places[clear] + 1)
    else:
        return False
    inside = (places >= -0.5) & (places <= len(along) - 0.5)
    labels = value_labels([float(f"{tick:.12g}") for tick in ticks[inside]])
    if len(labels) < 2:
        return False
    axis.set_ticks(places[inside], labels)
    return True
