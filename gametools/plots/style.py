"""The look of a printed figure: its size, type, colours and marks."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gametools.base.errors import InputError

COLUMN_WIDTH, PAGE_WIDTH = 3.3, 6.8
"""Inches."""

# Okabe and Ito's palette without its yellow. Each series has its own dashes and marker too, for grey print.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
BLACK, GREY, LIGHT, PALE = "#000000", "#666666", "#AAAAAA", "#E0E0E0"
SHADES = "YlGnBu"
"""A colour map whose lightness only falls."""
THRESHOLD: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 0.8, "zorder": 1}
_SERIES = (
    (BLUE, "-", "o"),
    (RED, "--", "s"),
    (GREEN, "-.", "^"),
    (BLACK, ":", "D"),
    (ORANGE, (0, (6, 1.5)), "v"),
    (PURPLE, (0, (3, 1, 1, 1, 1, 1)), "P"),
    (SKY, (0, (2, 2.5)), "X"),
    (GREY, (0, (7, 1.5, 2.5, 1.5)), "*"),
)
MOST_SERIES = len(_SERIES)

_SETTINGS = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both ship with Matplotlib
    "mathtext.fontset": "stix",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.title_fontsize": 9,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-3, 5),
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.minor.width": 0.4,
    "ytick.minor.width": 0.4,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.hashsalt": "gametools",
}
_one_at_a_time = threading.RLock()
"""Matplotlib's settings and its parser of mathematics belong to the whole process, so threads draw in turn."""


def look(index: int, **changes: Any) -> dict[str, Any]:
    """The colour, dashes and marker of the series with this index, as arguments of ``Axes.plot``."""
    return dict(zip(("color", "linestyle", "marker"), _SERIES[index], strict=True)) | changes


@contextmanager
def print_style() -> Iterator[None]:
    """Matplotlib's defaults with our settings on top, and the user's own settings back afterwards."""
    with _one_at_a_time, matplotlib.style.context(["default", _SETTINGS]):
        yield


class PrintFigure(Figure):
    """A figure that pyplot does not track, and that keeps its style whenever it is saved.

    Ticks are made and fonts embedded only on saving, from the settings of that moment.
    """

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with print_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=150)
        return buffer.getvalue()


def new_figure(width: float = COLUMN_WIDTH, height: float = 2.6) -> Figure:
    return PrintFigure(figsize=(width, height), layout="constrained")


def panel_above(ax: Axes, share: float) -> Axes:
    """New axes in this share of the room that ``ax`` had, with the same horizontal axis."""
    if (cell := ax.get_subplotspec()) is None:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom, width, (0.95 - share) * height))
        top = ax.figure.add_axes((left, bottom + (1 - share) * height, width, share * height), sharex=ax)
    else:
        grid = cell.subgridspec(2, 1, height_ratios=(share, 1 - share))
        ax.set_subplotspec(grid[1])
        top = ax.figure.add_subplot(grid[0], sharex=ax)
    top.tick_params(labelbottom=False)
    ax.figure.align_ylabels([top, ax])
    return top


def _added_height(ax: Axes) -> float:
    """Of the legend, the labels below and any second panel, in inches. The figure grows by it, to spare the data."""
    panels = ax.figure.axes
    legends = sum(legend.get_window_extent().height for each in panels if (legend := each.get_legend()))
    ticks = max((label.get_window_extent().height for label in ax.get_xticklabels()), default=0)
    further_lines = ax.get_xlabel().count("\n") + ax.get_title(loc="left").count("\n")
    return (ticks + legends) / ax.figure.dpi + 0.15 * further_lines + 0.8 * (len(panels) - 1)


@contextmanager
def drawing_on(ax: Axes | None) -> Iterator[Axes]:
    """The user's axes in the user's style, or else new ones, a column wide, in ours."""
    if ax is None:
        with print_style():
            figure = new_figure(height=2.3)
            ax = figure.add_subplot()
            yield ax
            figure.set_figheight(figure.get_figheight() + _added_height(ax))
    elif isinstance(ax, Axes):
        with _one_at_a_time:
            yield ax
    else:
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}. Pass one, or none.")
