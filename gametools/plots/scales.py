"""Axes for numbers that may be missing, infinite, or many powers of ten apart."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, MaxNLocator
from numpy.typing import ArrayLike

from gametools.base.arrays import Array
from gametools.plots.labels import math_number
from gametools.plots.style import GREY, THRESHOLD

LARGEST_DRAWN = 1e250
"""Nearer to the end of float64, an axis's margins overflow."""
_LOGARITHMIC_RATIO, _WIDE_RATIO = 30, 20
_MOST_TICKS, _MOST_DECADES = 5, 250
_MOST_POINTS_ALL_MARKED, _MARKERS = 12, 7


def drawable(values: Any) -> Array:
    """Floats, with NaN for whatever has no place on an axis."""
    array = np.array(values, dtype=float)
    return np.where(np.abs(array) <= LARGEST_DRAWN, array, np.nan)


def is_wide(largest: float, unit: float) -> bool:
    return 0 < unit < largest / _WIDE_RATIO


def evenly_spaced(values: ArrayLike) -> bool:
    steps = np.diff(values)
    return steps.size > 1 and np.allclose(steps, steps.mean(), rtol=0.02, atol=0)


def scale_x(ax: Axes, values: ArrayLike) -> None:
    """Logarithmic for values that span powers of ten, with a linear stretch if zero is among them."""
    along = drawable(values)
    positive = along[along > 0]
    if positive.size < 2 or np.any(along < 0) or positive.max() < _LOGARITHMIC_RATIO * positive.min():
        ax.locator_params(axis="x", nbins=4)  # small constants have long labels
        return
    if np.any(along == 0):
        _symlog(ax.xaxis, ax.set_xscale, positive.min(), positive.max())
    else:
        ax.set_xscale("log")


def scale_y(ax: Axes, values: ArrayLike, unit: float) -> None:
    """Keep ``unit`` visible: if values dwarf it, the axis is linear up to it and logarithmic beyond.

    Call it before drawing, so that the limits are found on the final scale.
    """
    largest = float(np.nanmax(np.abs(drawable(values)), initial=0))
    if is_wide(largest, unit):
        _symlog(ax.yaxis, ax.set_yscale, unit, largest)


def _symlog(axis: Axis, set_scale: Callable[..., None], least: float, largest: float) -> None:
    top = math.ceil(math.log10(largest))
    bottom = max(math.floor(math.log10(least)), top - _MOST_DECADES)
    stride = max(1, math.ceil((top - bottom) / _MOST_TICKS))
    set_scale("symlog", linthresh=10.0**bottom, linscale=stride)
    powers = 10.0 ** np.arange(bottom, top + 1, stride)
    axis.set_major_locator(FixedLocator([*-powers[::-1], 0, *powers]))
    between = np.outer([*-powers[:-1], *powers[:-1]], range(2, 10)).flat if stride == 1 else ()
    axis.set_minor_locator(FixedLocator(sorted(between)))


def count_along_x(ax: Axes, label: str) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(nbins="auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set_xlabel(label)


def draw_curve(
    ax: Axes, along: ArrayLike, values: ArrayLike, looks: dict[str, Any], label: str, phase: float = 0
) -> None:
    """A line through the values that exist, with a few markers. ``phase`` staggers those of curves that meet."""
    heights = drawable(values)
    known = np.isfinite(heights)
    places, marked = np.asarray(along)[known], None
    if len(places) > _MOST_POINTS_ALL_MARKED:  # by distance, since the points may crowd at one end
        aims = places[-1] - (np.arange(_MARKERS) + phase) * (places[-1] - places[0]) / _MARKERS
        marked = np.unique(np.abs(places - aims[:, None]).argmin(axis=1))
    marks: dict[str, Any] = {"markevery": marked, "markersize": 2.5}
    ax.plot(places, heights[known], label=label, **marks | looks)


def mark_zero(ax: Axes) -> None:
    ax.axhline(0, color=GREY, linewidth=0.5, zorder=1)


def mark_epsilon(ax: Axes, epsilon: float) -> None:
    if epsilon == 0 and not ax.dataLim.intervaly.any():
        ax.set_ylim(-1, 1)  # all is zero, and the limits would be found from rounding
    ax.axhline(float(drawable(epsilon)), label=rf"$\varepsilon = {math_number(epsilon)}$", **THRESHOLD)
    ax.autoscale_view(scalex=False)


def tick_the_truth(axis: Axis) -> None:
    """Label the scaling 1 on a linear axis whose limits are final, in place of any tick that would crowd it."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "linear" and low <= 1 <= high:
        ticks = MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10]).tick_values(low, high)
        apart = (tick for tick in ticks if low <= tick <= high and abs(tick - 1) > (high - low) / 11)
        axis.set_ticks(sorted([1, *apart]))


def mark_on_edge(ax: Axes, positions: ArrayLike, label: str, row: int = 0, **looks: Any) -> None:
    """Markers in a row along the top of the frame, for points that have no height."""
    along = np.asarray(positions, dtype=float)
    if along.size:
        ax.plot(
            along,
            np.full_like(along, 0.98 - 0.025 * row),
            transform=ax.get_xaxis_transform(),
            linestyle="none",
            clip_on=False,
            label=label,
            **looks,
        )
        ax.set_ymargin(0.18)
