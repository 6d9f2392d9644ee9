"""The numbers that a proof is checked in: floats, or intervals that rounding cannot fool."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.rounding import UNIT

Conversion = Callable[[Array], Array]


@dataclass(frozen=True)
class Arithmetic:
    exactly: Conversion
    """From floats, with no rounding."""
    midpoint: Conversion
    lower: Conversion
    upper: Conversion
    """These three give floats."""
    unit: float
    """The relative rounding error that the numbers do not account for themselves."""


FLOATS = Arithmetic(np.asarray, np.asarray, np.asarray, np.asarray, UNIT)


def power_of_two(size: Array | float) -> Array:
    """The nearest one, by which scaling is exact; 1 where there is none."""
    return np.exp2(np.round(np.log2(np.where(np.isfinite(size) & (size > 0), size, 1.0))))
