"""Rows of the batched records that the exact engine passes around."""

import dataclasses
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from gametools.base.arrays import Indices

ENTRIES_PER_BATCH = 2_000_000

Record = TypeVar("Record")


def take_rows(record: Record, rows: Indices) -> Record:
    """A dataclass with these rows (axis 1) of each of its arrays, in nested dataclasses too."""
    changes: dict[str, Any] = {}
    for field in dataclasses.fields(record):  # type: ignore[arg-type]
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray):
            changes[field.name] = value.take(rows, axis=1)
        elif dataclasses.is_dataclass(value) and field.name != "algebra":
            changes[field.name] = take_rows(value, rows)
    return dataclasses.replace(record, **changes)  # type: ignore[type-var]


def batches(count: int, entries_each: int) -> Iterator[Indices]:
    """Split ``range(count)`` evenly, so that no batch has many more than ``ENTRIES_PER_BATCH`` entries."""
    if count:
        yield from np.array_split(np.arange(count), min(count, -(-count * entries_each // ENTRIES_PER_BATCH)))
