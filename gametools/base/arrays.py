"""Array types, and the conversions between arrays and frozen values."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def frozen(values: ArrayLike) -> Array:
    """A read-only float copy."""
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


def floats(values: ArrayLike) -> tuple[float, ...]:
    """A vector as the tuple that results hold."""
    return tuple(np.asarray(values, dtype=float).ravel().tolist())
