"""What a path of profiles shows: a cycle, or growth that does not slow down."""

from collections.abc import Sequence

import numpy as np

from gametools.base.arrays import Array

GROWTH_WINDOW = 9
"""Profiles that ``keeps_growing`` looks at."""
_ROUNDING = 1e-14
_LEAST_AMPLITUDE = 1e-9


def size(profile: Array) -> float:
    return float(np.abs(profile).max())


def period_of(path: Sequence[Array], closeness: float) -> int | None:
    """How many iterations ago play was here, to within ``closeness`` of how far it has been since.

    A shrinking oscillation misses its start by a fixed share of its amplitude, and so is no cycle.
    """
    amplitude, least = 0.0, _LEAST_AMPLITUDE * size(path[-1])
    for period in range(1, len(path)):
        distance = size(path[-1] - path[-1 - period])
        if amplitude > least and distance <= closeness * amplitude:
            return period
        amplitude = max(amplitude, distance)
    return None


def keeps_growing(path: Sequence[Array], slowing: float) -> bool:
    """Whether the largest scaling has lately risen, by steps that shrank by at most the share ``slowing``.

    Steps span two iterations, since clients who move at once can take turns to lead.
    """
    if len(path) < GROWTH_WINDOW:
        return False
    sizes = np.array([size(profile) for profile in path[-GROWTH_WINDOW::2]])
    steps, rounding = np.diff(sizes), _ROUNDING * sizes[-1]
    return bool(np.all(steps > 1e3 * rounding) and np.all(steps[1:] >= (1 - slowing) * steps[:-1] - rounding))
