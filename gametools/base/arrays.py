"""Array types, and the conversions between arrays and frozen values."""

from typing import Any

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


def nested(values: ArrayLike) -> Any:
    """An array as the tuples within tuples that results hold."""
    array = np.asarray(values, dtype=float)
    return tuple(array.tolist()) if array.ndim == 1 else tuple(map(nested, array))
