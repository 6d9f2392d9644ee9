"""A sweep: the largest gain against one varied key, as a line for each setting of the others or as a map."""

import itertools
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize, SymLogNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gametools.base.arrays import Array
from gametools.base.errors import InputError, suggest
from gametools.base.report import Cell
from gametools.plots.arguments import require_result
from gametools.plots.key_names import long_name, short_name
from gametools.plots.labels import legend_above, name_ticks, thin_crowded_ticks, value_labels, value_texts, wrapped
from gametools.plots.scales import (
    count_along_x,
    drawable,
    evenly_spaced,
    is_wide,
    mark_epsilon,
    mark_on_edge,
    scale_x,
    scale_y,
)
from gametools.plots.style import BLACK, BLUE, GREY, MOST_SERIES, RED, SHADES, THRESHOLD, drawing_on, look
from gametools.sweeps.result import FAILED, SweepResult, coalition_of

_LARGEST_GAIN = "largest gain found"
_SEEDS = ("simulation.seed", "clients.split_seed", "seed", "split_seed")
_SHOWN = ("gain", "verdict")
_MOST_MARKERS, _LONGEST_TICK = 15, 20
# A cell of several seeds shows the first of these that any has. Their lightness differs too, for grey print.
_REGIONS = {
    "violated": ("violated", "#EE8A4A"),
    FAILED: ("failed", BLACK),
    "inconclusive": ("inconclusive", "#F7F0C4"),
    "no-violation-found": ("no violation found", "#A9D3EE"),
    "certified": ("certified", BLUE),
}
_MOST_TICKS, _MOST_NAMES_ACROSS, _MOST_NAMES_UP = 6, 10, 12


@dataclass(frozen=True)
class CurvePoint:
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
    series: dict[tuple[Cell, ...], list[CurvePoint]]
    footnotes: dict[str, str] = field(default_factory=dict)
    """The values that were too long for a tick, such as formulas, each with the letter that stands for it."""

    @property
    def points(self) -> list[CurvePoint]:
        return [point for points in self.series.values() for point in points]

    @property
    def is_numeric(self) -> bool:
        return _are_numbers(self.ticks)

    @property
    def series_names(self) -> str:
        return ", ".join(map(short_name, self.others))

    @property
    def row_label(self) -> str:
        return long_name(self.others[0]) if len(self.others) == 1 else self.series_names

    def legend_labels(self) -> list[str]:
        """One for each series, with its values in full."""
        if not self.others:
            return [_LARGEST_GAIN]
        by_key = [value_labels(values) for values in zip(*self.series, strict=True)]
        name = f"{self.series_names} = " * (len(self.others) == 1)
        return [name + ", ".join(labels) for labels in zip(*by_key, strict=True)]

    def row_labels(self, shown: Sequence[int]) -> list[str]:
        settings = list(self.series)
        chosen = zip(*(settings[index] for index in shown), strict=True)
        by_key = [self.letters(values, max(8, 24 // len(self.others))) or value_labels(values) for values in chosen]
        return [", ".join(labels) for labels in zip(*by_key, strict=True)]

    def letters(self, values: Sequence[Cell], longest: int) -> list[str]:
        """A footnote's letter for each value, or none if no text among them is longer than ``longest``."""
        texts = value_texts(values)
        if not any(isinstance(value, str) and len(text) > longest for value, text in zip(values, texts, strict=True)):
            return []
        for text in texts:
            self.footnotes.setdefault(text, f"({_letter(len(self.footnotes))})")
        return [self.footnotes[text] for text in texts]

    def columns(self, points: list[CurvePoint]) -> NDArray[Any]:
        order = {tick: index for index, tick in enumerate(self.ticks)}
        return np.array([order[point.values[self.key]] for point in points])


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
            _draw_map(ax, layout, show)
        footnotes = [wrapped(f"{letter} {text}") for text, letter in layout.footnotes.items()]
        ax.set_xlabel("\n".join([long_name(layout.key), *footnotes]))
        lines = [f"Lines: {layout.series_names}"] * (as_lines and len(layout.others) > 1)
        legend_above(ax, "\n".join([*_reach(result), *lines]) or None)
    return ax


def _reach(result: SweepResult) -> Iterator[str]:
    """A figure travels without its summary, so it says itself whom and which lies it covers."""
    if result.only_client is not None:
        yield wrapped(f"Only client {result.only_client} was checked")
    lies = {row["lies_checked"] for row in result.rows} - {None}
    if len(lies) == 1:
        yield wrapped(f"Lies: {lies.pop()}")
    elif result.lies_certified:
        yield wrapped(f"Where certified, against {result.lies_certified}")
    elif any(row["coalition"] for row in result.rows):
        yield "Coalitions are included"


def lay_out(result: SweepResult, key: str | None) -> Layout:
    """Without ``key``, the axis goes to a key of many values, numbers before text and seeds last."""
    grouped = itertools.groupby(result.rows, key=lambda row: [row[name] for name in result.keys])
    points = [_point(result.keys, list(rows)) for _, rows in grouped]
    values: dict[str, list[Any]] = {
        name: list(dict.fromkeys(point.values[name] for point in points)) for name in result.keys
    }
    values = {name: sorted(listed) if _are_numbers(listed) else listed for name, listed in values.items()}

    def merit(name: str) -> tuple[bool, bool, bool, int]:
        return len(values[name]) > 1, name not in _SEEDS, _are_numbers(values[name]), len(values[name])

    if key is None:
        key = max(result.keys, key=merit)
    elif key not in result.keys:
        raise InputError(f"The sweep did not vary {key!r}. {suggest(str(key), result.keys)}")
    others = tuple(name for name in result.keys if name not in (key, *_SEEDS) and len(values[name]) > 1)
    series: dict[tuple[Cell, ...], list[CurvePoint]] = {
        each: [] for each in itertools.product(*(values[name] for name in others))
    }
    for point in points:
        series[tuple(point.values[name] for name in others)].append(point)
    return Layout(key, values[key], others, series)


def _point(keys: tuple[str, ...], rows: list[dict[str, Any]]) -> CurvePoint:
    rows = rows + coalition_of(rows[0])
    best = rows[int(np.argmax(np.nan_to_num(np.array([row["gain"] for row in rows], float), nan=-np.inf)))]
    gain, low, high = drawable([best["gain"], best["gain_low"], best["gain_high"]])
    return CurvePoint(
        values={key: best[key] for key in keys},
        verdict=best["verdict"],
        gain=gain,
        low=low,
        high=high,
        bound=drawable([row["upper_bound"] for row in rows]).max(),
        unbounded=any(row["unbounded"] for row in rows),
        epsilon=np.nan if best["verdict"] == FAILED else float(drawable(best["epsilon"])),
    )


def _draw_lines(ax: Axes, layout: Layout) -> None:
    points = layout.points
    epsilons = np.unique(_column([point for point in points if not point.failed], "epsilon"))
    heights = [_column(points, name) for name in ("gain", "low", "high", "bound")]
    scale_y(ax, heights, epsilons[0] if epsilons.size else 0)
    if layout.is_numeric:
        if all(isinstance(tick, int) for tick in layout.ticks):
            count_along_x(ax, long_name(layout.key))
        along = np.array(layout.ticks, dtype=float)
        scale_x(ax, along[-1:] if evenly_spaced(along) else along)  # equal steps are meant for a linear axis
    else:
        _name_columns(ax, layout)
    ax.update_datalim([(1, 0)], updatex=False)
    gaps = np.isnan(_column(points, "gain")).any()  # a point between two gaps has only its marker
    sparse = {"markevery": 1 if gaps else -(-len(layout.ticks) // _MOST_MARKERS)}
    joining: dict[str, Any] = sparse if layout.is_numeric else {"linestyle": "none"}
    for index, (label, series) in enumerate(zip(layout.legend_labels(), layout.series.values(), strict=True)):
        _draw_series(ax, _places(layout, index, series), series, look(index, label=label, **joining), row=index)
    if epsilons.size == 1:
        mark_epsilon(ax, epsilons[0])
    elif layout.key == "epsilon" and layout.is_numeric:
        ax.plot(epsilons, epsilons, label=r"$\varepsilon$", **THRESHOLD)
    elif epsilons.size:
        lines = [ax.axhline(epsilon, **THRESHOLD) for epsilon in epsilons]
        lines[0].set_label(r"each $\varepsilon$")
    else:
        ax.set_yticks([])
    ax.set_ylabel(_LARGEST_GAIN)


def _places(layout: Layout, index: int, points: list[CurvePoint]) -> Array:
    if layout.is_numeric:
        return np.array([point.values[layout.key] for point in points], dtype=float)
    side_by_side = 0.6 * ((index + 0.5) / len(layout.series) - 0.5)
    return layout.columns(points) + side_by_side


def _draw_series(ax: Axes, places: Array, points: list[CurvePoint], looks: dict[str, Any], row: int) -> None:
    gains, bounds, distinct = _column(points, "gain"), _column(points, "bound"), np.unique(places)
    for flag, marker in ("unbounded", "^"), ("failed", "x"):
        mark_on_edge(ax, places[_column(points, flag)], flag, row, marker=marker, color=looks["color"], ms=5)
    if np.isnan(gains).all():
        return
    ax.plot(distinct, _mean_gains(places, points, distinct), **looks)
    if len(distinct) < len(places):
        ax.plot(places, gains, looks["marker"], color=looks["color"], markersize=2, alpha=0.5)
    ax.vlines(places, _column(points, "low"), _column(points, "high"), color=looks["color"], linewidth=0.7)
    if np.isfinite(bounds).any():
        ax.plot(places, bounds, "_", color=looks["color"], markersize=9, markeredgewidth=0.8, label="proved bound")
        ax.vlines(places, gains, bounds, color=looks["color"], linewidth=0.4, linestyle=":")


def _draw_map(ax: Axes, layout: Layout, show: str) -> None:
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
            if (chosen := _column(points, label)).any():
                edged: dict[str, Any] = {"color": "white", "markeredgecolor": BLACK, "markeredgewidth": size / 12}
                ax.plot(cells[1][chosen], cells[0][chosen], marker, markersize=size, label=label, **edged)
    if not _round_ticks(ax.xaxis, layout.ticks):
        _name_columns(ax, layout)
    if len(layout.others) != 1 or not _round_ticks(ax.yaxis, [values[0] for values in layout.series]):
        shown = _every_few(len(series), _MOST_NAMES_UP) if layout.others else []
        ax.set_yticks(shown, layout.row_labels(shown))
    ax.set_ylabel(layout.row_label)
    thin_crowded_ticks(ax)


def _name_columns(ax: Axes, layout: Layout) -> None:
    shown = _every_few(len(layout.ticks), _MOST_TICKS if layout.is_numeric else _MOST_NAMES_ACROSS)
    values = [layout.ticks[index] for index in shown]
    if layout.is_numeric:
        ax.set_xticks(shown, value_labels(values))
    else:
        name_ticks(ax, dict(zip(shown, layout.letters(values, _LONGEST_TICK) or value_texts(values), strict=True)))
    ax.set_xlim(-0.5, len(layout.ticks) - 0.5)


def _shade_gains(ax: Axes, layout: Layout, placing: dict[str, Any]) -> None:
    wanted = np.arange(len(layout.ticks))
    gains = np.array([_mean_gains(layout.columns(row), row, wanted) for row in layout.series.values()])
    epsilon = float(np.nanmax(_column(layout.points, "epsilon"), initial=0))
    largest = float(np.nanmax(gains, initial=0)) or 1.0
    norm = SymLogNorm(epsilon, vmin=0, vmax=largest) if is_wide(largest, epsilon) else Normalize(0, largest)
    ax.figure.colorbar(ax.imshow(gains, cmap=SHADES, norm=norm, **placing), ax=ax, label=_LARGEST_GAIN).minorticks_off()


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
    if len(values) <= _MOST_TICKS or not _are_numbers(values):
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


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and np.isfinite(drawable(value)) for value in values)


def _every_few(count: int, most: int) -> list[int]:
    return list(range(0, count, -(-count // most)))


def _mean_gains(places: Array, points: list[CurvePoint], wanted: NDArray[Any]) -> Array:
    """The mean gain at each wanted place; NaN where there is none."""
    gains = _column(points, "gain")
    found = [gains[(places == place) & np.isfinite(gains)] for place in wanted]
    return np.array([group.mean() if group.size else np.nan for group in found])


def _column(points: list[CurvePoint], name: str) -> NDArray[Any]:
    return np.array([getattr(point, name) for point in points])


def _letter(index: int) -> str:
    """a to z, and then aa."""
    repeats, place = divmod(index, len(string.ascii_lowercase))
    return string.ascii_lowercase[place] * (repeats + 1)
