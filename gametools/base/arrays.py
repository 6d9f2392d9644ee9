"""Array types, and arrays from a key's value or as the frozen values that results hold."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gametools.base.errors import InputError, require_at_most
from gametools.base.limits import MAX_NUMBERS

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
_LONG_ROW = 128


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


class NestedView(Sequence[Any]):
    """Reads, compares and is saved as ``nested`` of an array, but makes the tuples only when they are asked for.

    A million small matrices take seconds and gigabytes as tuples, and most are only ever read as an array again.
    """

    def __init__(self, values: ArrayLike) -> None:
        self._array = frozen(values)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Any:
        return nested(self._array[index])

    def __eq__(self, other: object) -> bool:
        if isinstance(other, NestedView):
            return np.array_equal(self._array, other._array)
        return self[:] == other

    def __hash__(self) -> int:
        return hash(self[:])

    def __repr__(self) -> str:
        return repr(self[:])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype=dtype, copy=copy)

    def tolist(self) -> Any:
        return self._array.tolist()


def dots(left: Array, right: Array) -> Array:
    """Along the last axis. BLAS is twice as fast on long rows that lie together in memory, and slower on others."""
    if left.shape[-1] >= _LONG_ROW and left.strides[-1] == right.strides[-1] == left.itemsize:
        return np.vecdot(left, right)
    return np.einsum("...d,...d->...", left, right)


@cache
def keep_freed_memory() -> None:
    """Each round of a game frees its arrays, and glibc would hand them to the kernel only to fault them in again.

    It keeps up to twice the largest block that it has ever freed, if that was under 32 MiB. See mallopt(3).
    """
    np.empty(32_000_000, np.uint8)


def one_each(values: Array | float, count: int, key: str, unit: str) -> Array:
    """Spread one number over ``count`` places, or check that there is one for each."""
    array = np.asarray(values, dtype=float)
    if array.ndim and len(array) != count:
        raise InputError(f"{key} has {len(array)} entries. Give one number, or one per {unit} ({count}).")
    return np.broadcast_to(array, (count,))


def require_dense_fits(count: int, dimension: int) -> None:
    require_at_most(count * dimension**2, MAX_NUMBERS, "Clients × dimension² of the curvature", "Use a smaller game.")


def curvatures_from(given: float | Array | tuple[Array, ...], count: int, dimension: int, key: str) -> Array:
    """From one number or an entry for each client, to diagonals (N, d) or, if any entry is one, matrices (N, d, d)."""
    if not isinstance(given, tuple):
        return np.full((count, dimension), float(given))
    if len(given) != count:
        raise InputError(
            f"{key} has {len(given)} entries, but there are {count} clients. "
            "Give one number, or per client a number, a diagonal or a matrix."
        )
    for client, entry in enumerate(given):
        if entry.shape != (dimension,) * entry.ndim:
            raise InputError(
                f"{key} has shape {entry.shape} for client {client}, but the model has "
                f"dimension {dimension}. Give a number, {dimension} numbers or a square matrix of that size."
            )
    if all(entry.ndim < 2 for entry in given):
        return np.array([np.broadcast_to(entry, dimension) for entry in given])
    require_dense_fits(count, dimension)
    matrices = np.array([entry if entry.ndim == 2 else entry * np.eye(dimension) for entry in given])
    asymmetry = np.abs(matrices - matrices.mT).max(axis=(1, 2))
    for client in np.flatnonzero(asymmetry > 1e-12 * np.abs(matrices).max(axis=(1, 2))).tolist():
        raise InputError(f"{key} is not symmetric for client {client}. Give a symmetric matrix.")
    return (matrices + matrices.mT) / 2
