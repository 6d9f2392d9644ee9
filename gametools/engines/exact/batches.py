"""Parts of the batched records that the exact engine passes around, and what is remembered about them."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from gametools.base.arrays import Array, Indices

ENTRIES_PER_BATCH = 1_000_000

Record = TypeVar("Record")
Value = TypeVar("Value")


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


@cache
def keep_temporaries() -> None:
    """Once glibc has seen a block this large freed, it keeps the recursions' temporaries instead of handing each back
    to the system and faulting it in again, which is a quarter of a check's time. The block is never touched."""
    np.empty(30_000_000, dtype=np.uint8)


def batches(count: int, entries_each: int) -> Iterator[Indices]:
    """Split ``range(count)`` evenly, so that no batch has many more than ``ENTRIES_PER_BATCH`` entries."""
    if count:
        yield from np.array_split(np.arange(count), min(count, -(-count * entries_each // ENTRIES_PER_BATCH)))
