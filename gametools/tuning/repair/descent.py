"""The least of a convex function of one non-negative number, by probes of few digits."""

import math
from collections.abc import Callable, Iterable

from gametools.tuning.calibration.family import between, near

_LEAP = 8
_WIDEST_RANGE = 1e4
_NARROW = 1.1


def descend(
    value_at: Callable[[float], float], known: Iterable[float], scale: float, probes: int, *, enough: float = -math.inf
) -> float:
    """The best point found in so many new ``probes``, or the first whose value is at most ``enough``.

    The least lies between the best point's neighbours, so each probe splits the wider side. The value may be
    infinite, and ``scale`` is a typical point.
    """
    values = {point: value_at(point) for point in known}
    for _ in range(probes):
        best = min(values, key=lambda point: (values[point], point))
        if values[best] <= enough or (point := _next_point(best, values, scale)) is None:
            break
        values[point] = value_at(point)
    return min(values, key=lambda point: (values[point], point))


def _next_point(best: float, values: dict[float, float], scale: float) -> float | None:
    if max(values) == 0:
        return near(scale, 0.2)
    if values[best] == math.inf:
        return near(_LEAP * max(values), 0.2) if max(values) < scale * _WIDEST_RANGE else None
    left = max((point for point in values if point < best), default=0.0)
    right = min((point for point in values if point > best), default=math.inf)
    if best == 0:
        return near(right / _LEAP, 0.2) if right > scale / _WIDEST_RANGE else None
    if right == math.inf:
        return near(best * _LEAP, 0.2) if best < scale * _WIDEST_RANGE else None
    if left == 0:
        return near(best / _LEAP, 0.2) if 0 in values else 0.0
    farther = left if best / left > right / best else right
    return between(best, farther) if max(best / farther, farther / best) > _NARROW else None
