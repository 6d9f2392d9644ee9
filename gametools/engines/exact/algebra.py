"""Matrices for a batch of problems, as arrays (rounds, rows, blocks, height, width); a vector is a column.

A leading axis of length 1 holds for every round or row. Coordinates that never interact are separate blocks, which
keeps time and memory linear in the dimension. Entries are floats, or balls in a rigorous proof.

``@`` calls BLAS once for each block. So many small blocks are stored with the block as the fastest axis, and
``product`` runs along it. That order affects only the speed.

The engine passes such arrays around in frozen records, of which `take_rows` and `take_rounds` take parts.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from gametools.base.arrays import Array, Indices, Mask

_MANY_BLOCKS, _SMALL_SIDE = 32, 4
ENTRIES_PER_BATCH = 1_000_000

Record = TypeVar("Record")
Value = TypeVar("Value")


def _runs_along_blocks(shape: tuple[int, ...]) -> bool:
    return len(shape) > 2 and shape[-3] >= _MANY_BLOCKS and max(shape[-2:]) <= _SMALL_SIDE


def zeros(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """Stored in the order that suits ``product``, and that makes ``flat`` a view."""
    if _runs_along_blocks(shape):
        return np.zeros((*shape[:-3], *shape[:-4:-1]), dtype).swapaxes(-3, -1)
    return np.zeros(shape, dtype)


def arranged(matrices: Array) -> Array:
    """The same, stored as by ``zeros`` if the blocks are many."""
    if _runs_along_blocks(matrices.shape) and matrices.strides[-3] != matrices.itemsize:
        return np.ascontiguousarray(matrices.swapaxes(-3, -1)).swapaxes(-3, -1)
    return matrices


def product(left: Array, right: Array) -> Array:
    """``left @ right``. A column on the left of a taller matrix stands for a diagonal matrix."""
    if _runs_along_blocks(left.shape) or _runs_along_blocks(right.shape):
        left, right = arranged(left), arranged(right)
        if left.shape[-1] > 1:
            return np.einsum("...ij,...jk->...ik", left, right)
    return left * right if left.shape[-1] == 1 else left @ right


def congruence(outer: Array, middle: Array) -> Array:
    """outer · middle · outer′."""
    if outer.shape[-1] == 1:
        return outer * middle * outer.mT
    if _runs_along_blocks(outer.shape) or _runs_along_blocks(middle.shape):
        return product(product(outer, middle), outer.mT)
    return outer @ middle @ outer.mT


def added(terms: Iterable[Array]) -> Array:
    """The sum of at least one array."""
    return functools.reduce(operator.add, terms)


def symmetric(matrices: Array) -> Array:
    return (matrices + matrices.mT) / 2


def lifted(scalars: Array | Mask) -> Array:
    """One number per round and row, shaped to multiply matrices."""
    return scalars[..., None, None, None]  # type: ignore[return-value]


def flat(matrices: Array) -> Array:
    """Each row's entries as a vector, in an order that depends only on the shape."""
    in_order = matrices.swapaxes(-3, -1) if _runs_along_blocks(matrices.shape) else matrices
    return in_order.reshape(*matrices.shape[:-3], -1)


def inner(left: Array, right: Array) -> Array:
    """tr(left′ right), summed over the blocks."""
    if object in (left.dtype, right.dtype):
        return (left * right).sum(axis=(-3, -2, -1))
    return np.vecdot(flat(left), flat(right))


def diagonal(matrices: Array) -> Array:
    """A view, through which a multiple of the identity can be added in place."""
    return np.einsum("...ii->...i", matrices)


def trace(matrices: Array) -> Array:
    if matrices.dtype == object:
        return np.diagonal(matrices, axis1=-2, axis2=-1).sum(axis=(-2, -1))
    return np.einsum("...bii->...", matrices)


def norm(matrices: Array) -> Array:
    """At least the Frobenius norm, also where squares overflow or underflow."""
    entries = flat(np.asarray(matrices, dtype=float))
    with np.errstate(over="ignore", invalid="ignore"):
        norms = np.sqrt(np.vecdot(entries, entries))
        extreme = ~((norms > 1e-140) & (norms < 1e140))
        return np.where(extreme, np.abs(entries).sum(axis=-1), norms) if extreme.any() else norms


def joined(parts: Sequence[Array], axis: int) -> Array:
    """Matrices side by side (axis −1) or on top of each other (axis −2), whatever their leading axes."""
    leading = np.broadcast_shapes(*(part.shape[:-2] for part in parts))
    whole = np.concatenate([np.broadcast_to(part, (*leading, *part.shape[-2:])) for part in parts], axis=axis)
    return arranged(whole)


def kronecker(left: Array, right: Array) -> Array:
    """The matrix of X ↦ left · X · right′, on X's entries row by row."""
    pairs = left[..., :, None, :, None] * right[..., None, :, None, :]
    return pairs.reshape(*pairs.shape[:-4], left.shape[-2] * right.shape[-2], -1)


def is_definite(matrices: Array) -> Mask:
    """Whether all the blocks are positive definite. False, and not an error, for NaN and infinity."""
    factors = np.moveaxis(matrices, (-2, -1), (0, 1)).copy()
    for i in range(1, len(factors)):  # Doolittle's LU, which writes each entry once
        factors[i:, i - 1] /= factors[i - 1, i - 1]
        factors[i, i:] -= np.einsum("k...,kj...->j...", factors[i, :i], factors[:i, i:])
        factors[i + 1 :, i] -= np.einsum("jk...,k...->j...", factors[i + 1 :, :i], factors[:i, i])
    pivots = np.diagonal(factors)
    return np.asarray(np.all((pivots > 0) & (pivots < np.inf), axis=(-2, -1)))


def solve(matrices: Array, right_sides: Array) -> Array:
    """For definite matrices. Any other gives numbers that mean nothing, and no error."""
    size = matrices.shape[-1]
    if size == 1:
        return right_sides / matrices
    if object not in (matrices.dtype, right_sides.dtype):
        try:
            return np.linalg.solve(matrices, right_sides).astype(float, copy=False)
        except np.linalg.LinAlgError:  # one singular matrix must not stop the batch
            pass
    rows = joined([matrices, right_sides], -1)
    for index in range(size):
        pivot_row = rows[..., index, :] / rows[..., index, index, None]
        rows = rows - rows[..., index, None] * pivot_row[..., None, :]
        rows[..., index, :] = pivot_row
    return rows[..., size:]


def power_of_two(size: Array | float) -> Array:
    """The nearest one, by which scaling is exact; 1 where there is none."""
    return np.exp2(np.round(np.log2(np.where(np.isfinite(size) & (size > 0), size, 1.0))))


def expected(form: Array, mean: Array, covariance: Array) -> Array:
    """The mean of a quadratic form."""
    return inner(mean, product(form, mean)) + inner(form, covariance)


def once_each(function: Callable[[Record], Value]) -> Callable[[Record], Value]:
    """Keep each record's result for as long as the record lives. The result must not refer to the record."""
    known: WeakKeyDictionary[Record, Value] = WeakKeyDictionary()

    @wraps(function)
    def remembering(record: Record) -> Value:
        if record not in known:
            known[record] = function(record)
        return known[record]

    return remembering


def map_arrays(record: Any, change: Callable[[Array], Array]) -> Any:
    """A copy with each array changed, in nested dataclasses and tuples too."""
    if isinstance(record, np.ndarray):
        return change(record)
    if isinstance(record, tuple):
        return tuple(map_arrays(part, change) for part in record)
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        names = (field.name for field in dataclasses.fields(record))
        return dataclasses.replace(record, **{name: map_arrays(getattr(record, name), change) for name in names})
    return record


def take_rows(record: Record, rows: Indices | list[int]) -> Record:
    return map_arrays(record, lambda array: array if array.shape[1] == 1 else array.take(rows, axis=1))


def take_rounds(record: Record, rounds: slice) -> Record:
    return map_arrays(record, lambda array: array if len(array) == 1 else array[rounds])


def batches(count: int, entries_each: int) -> Iterator[Indices]:
    """Split ``range(count)`` evenly, so that no batch has many more than ``ENTRIES_PER_BATCH`` entries."""
    if count:
        yield from np.array_split(np.arange(count), min(count, -(-count * entries_each // ENTRIES_PER_BATCH)))
