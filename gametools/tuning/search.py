"""The one search over a non-negative number, such as a payment constant or the score rule's floor.

A caller names the range that is still open, `probes_in` yields a point inside it, and what the caller learns there
shrinks the range. Only the number's scale is known beforehand, so ranges are split geometrically. Every point has few
digits, so that what is printed is what was checked.
"""

import math
from collections.abc import Callable, Iterable, Iterator

Range = tuple[float, float]
"""Two ends in either order. They may be 0 and ∞."""

_PROBES_BEFORE_ZERO = 2
_WIDEST_DESCENT = 1e4
_PRECISION_OF_A_DESCENT = 0.1


def roundest(low: float, high: float) -> float:
    """A number of few digits between two positive ones."""
    middle = low + (high - low) / 2
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 13))
    return next((value for value in shortened if low <= value <= high), middle)


def near(point: float, width: float) -> float:
    return roundest(point / (1 + width), point * (1 + width))


def between(first: float, second: float) -> float:
    """Near the geometric mean."""
    return near(math.sqrt(first) * math.sqrt(second), min(abs(math.log(first / second)) / 8, 0.2))


def probes_in(
    open_range: Callable[[], Range | None],
    scale: float,
    count: int,
    *,
    precision: float | None = None,
    tried: Iterable[float] = (),
    leap: float = 8,
    newton: bool = False,
) -> Iterator[float]:
    """Up to ``count`` new points, until ``open_range()`` is ``None`` or its relative width is within ``precision``.

    A point bisects the range or, towards 0 and ∞, lies ``leap`` times past the other end. With ``newton``, a first
    end that was never tried is the root of a tangent to a convex function, and so nearly the answer. The point then
    lies just inside it, unless the roots have stopped converging quickly.
    """
    tried = set(tried)
    log_roots: list[float] = []
    for attempt in range(count):
        if (ends := open_range()) is None:
            return
        low, high = sorted(ends)
        if precision is not None and high <= low * (1 + precision):
            return
        log_roots = [*log_roots, math.log(ends[0])] if newton and 0 < ends[0] < math.inf else []
        if precision and log_roots and ends[0] not in tried and not _crawls(log_roots) and attempt < count - 2:
            point = near(ends[0] * (1 + 0.65 * precision) ** (1 if ends[0] == low else -1), precision / 4)
        elif high == math.inf:
            point = near(low * leap or scale, 0.1)
        elif low == 0:
            point = 0.0 if attempt >= _PROBES_BEFORE_ZERO and 0 not in tried else near(high / leap, 0.2)
        else:
            point, log_roots = between(low, high), []
        if point in tried:
            return
        tried.add(point)
        yield point


def _crawls(roots: list[float]) -> bool:
    return len(roots) > 2 and abs(roots[-1] - roots[-2]) > 0.6 * abs(roots[-2] - roots[-3])


def minimiser(
    value_at: Callable[[float], float], known: Iterable[float], scale: float, count: int, *, enough: float = -math.inf
) -> float:
    """Where a convex function is least, after ``count`` new probes; or the first point where it is at most ``enough``.

    The minimum lies between the best point's neighbours, so each probe splits the wider side. Values may be infinite.
    """
    values = {point: value_at(point) for point in known}

    def best() -> float:
        return min(values, key=lambda point: (values[point], point))

    def wider_side() -> Range | None:
        point = best() if min(values.values()) < math.inf else max(values)
        left = max((each for each in values if each < point), default=0.0)
        right = min((each for each in values if each > point), default=math.inf)
        if values[point] <= enough or right < scale / _WIDEST_DESCENT or point > scale * _WIDEST_DESCENT:
            return None
        return (point, right) if point == 0 or right == math.inf or right * left > point**2 else (left, point)

    for point in probes_in(wider_side, scale, count, precision=_PRECISION_OF_A_DESCENT, tried=values):
        values[point] = value_at(point)
    return best()
