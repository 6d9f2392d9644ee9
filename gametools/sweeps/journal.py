"""A sweep's CSV file, which is also its journal.

Points are appended as they finish. On opening and on closing, the file is replaced whole by its
complete points in the grid's order, so it does not show how they were computed.
"""

import csv
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from gametools.base.disk import read_bytes, write_atomically
from gametools.base.errors import InputError
from gametools.base.report import Cell
from gametools.sweeps.cells import to_cell, to_lines, to_row
from gametools.sweeps.lock import exclusively
from gametools.sweeps.result import FAILED, Row, Rows, result_columns

SWEEP_FORMAT = 1
MAX_SWEEP_BYTES = 1_000_000_000
_BOOKKEEPING = ("point", "sweep_format", "fingerprint")
_SECONDS_BETWEEN_SYNCS = 1.0
_MEND = "It is left as it was. Choose another file, or delete this one to start again."


class _Entry(NamedTuple):
    labels: tuple[str, ...]
    rows: Rows


class SweepFile:
    """The points on disk. ``grid`` maps each wanted point's id to its values, in order."""

    def __init__(
        self, path: Path, keys: tuple[str, ...], fingerprint: str, grid: Mapping[str, tuple[Cell, ...]]
    ) -> None:
        self.path = path
        self._keys = keys
        self._results = result_columns(keys)
        self._header = (*keys, *self._results, *_BOOKKEEPING)
        self._fingerprint = fingerprint
        self._grid = {point: tuple(map(to_cell, values)) for point, values in grid.items()}
        self._entries: dict[str, _Entry] = {}
        self._synced = time.monotonic()

    @contextmanager
    def opened(self) -> Iterator[dict[str, Rows]]:
        """Hold the file, and give the grid's finished points. Those that failed are to be tried again."""
        with ExitStack() as stack:
            with self._writing():
                if self.path.exists() and not self.path.is_file():
                    raise InputError(f"Cannot write {self.path}: it is not an ordinary file. Choose another.")
                stack.enter_context(exclusively(self.path))
                if self.path.exists():
                    self._adopt(self._read())
            self._put_in_order()
            yield {point: entry.rows for point, entry in self._entries.items() if point in self._grid}
            self._put_in_order()

    @property
    def other_points(self) -> int:
        return len(self._entries.keys() - self._grid.keys())

    def append(self, point: str, rows: Rows) -> None:
        self._entries[point] = _Entry(self._grid[point], rows)
        with self._writing(), open(self.path, "ab") as file:
            file.write(self._lines(point))
            file.flush()  # enough to survive a kill; the sync is for a power cut
            if time.monotonic() - self._synced >= _SECONDS_BETWEEN_SYNCS:
                os.fsync(file.fileno())
                self._synced = time.monotonic()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Mend that and run again.") from error

    def _put_in_order(self) -> None:
        points = [point for point in {**self._grid, **self._entries} if point in self._entries]
        content = to_lines([self._header]) + b"".join(map(self._lines, points))
        with self._writing():
            if not self.path.exists() or self.path.read_bytes() != content:
                write_atomically(self.path, content)

    def _lines(self, point: str) -> bytes:
        labels, rows = self._entries[point]
        ending = point, str(SWEEP_FORMAT), self._fingerprint
        return to_lines((*labels, *(to_cell(getattr(row, name)) for name in self._results), *ending) for row in rows)

    def _adopt(self, entries: Mapping[str, _Entry]) -> None:
        wanted = set(self._grid.values())
        for point, (labels, rows) in entries.items():
            if rows[0].verdict == FAILED:
                if point not in self._grid and labels not in wanted:
                    self._entries[point] = _Entry(labels, rows)
            elif point not in self._grid and labels in wanted:
                place = ", ".join(f"{key} = {label}" for key, label in zip(self._keys, labels, strict=True))
                raise InputError(f"{self.path} has {place} from a table or plug-in that has changed. {_MEND}")
            elif len(rows) == rows[0].clients_checked:
                self._entries[point] = _Entry(self._grid.get(point, labels), rows)

    def _read(self) -> dict[str, _Entry]:
        labels: dict[str, tuple[str, ...]] = {}
        rows: dict[str, dict[int | None, Row]] = {}
        for number, cells in self._records():
            try:
                row = to_row({name: cells[name] for name in self._results})
            except (ValueError, KeyError):
                raise self._damaged(number) from None
            labels[cells["point"]] = tuple(cells[key] for key in self._keys)
            rows.setdefault(cells["point"], {})[row.client] = row
        return {
            point: _Entry(labels[point], tuple(sorted(found.values(), key=lambda row: row.client or 0)))
            for point, found in rows.items()
        }

    def _records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each whole row's line number and cells, once it is known to belong to this sweep."""
        content = read_bytes(self.path, "the sweep's file", MAX_SWEEP_BYTES)
        if not content:
            return
        first, *lines = content.split(b"\n")
        header = _cells(first)
        if tuple(header[-len(_BOOKKEEPING) :]) != _BOOKKEEPING:
            raise InputError(f"{self.path} exists and is not a sweep's file. {_MEND}")
        if lines and not lines[-1].endswith(self._fingerprint.encode()):
            lines.pop()  # empty, or torn by a kill
        for number, line in enumerate(lines, start=2):
            if not (cells := _cells(line)) and not line.strip():
                continue
            if len(cells) != len(header):
                raise self._damaged(number)
            record = dict(zip(header, cells, strict=True))
            self._require_ours(record)
            yield number, record

    def _require_ours(self, record: Mapping[str, str]) -> None:
        if record["sweep_format"] != str(SWEEP_FORMAT):
            raise InputError(
                f"{self.path} has sweep format {record['sweep_format'][:20]}, but this gametools reads "
                f"format {SWEEP_FORMAT}. {_MEND}"
            )
        if record["fingerprint"] != self._fingerprint:
            raise InputError(
                f"{self.path} is from another sweep: the scenario, its table or plug-ins, the varied keys, "
                f"the engine or the client differ. {_MEND}"
            )
        if record.keys() != set(self._header):
            raise InputError(f"{self.path} has had columns added or removed. {_MEND}")

    def _damaged(self, number: int) -> InputError:
        return InputError(
            f"Line {number} of {self.path} is not a sweep's row. Delete that line to compute its point again."
        )


def _cells(line: bytes) -> list[str]:
    try:
        return next(csv.reader([line.decode("utf-8-sig")]))
    except (UnicodeDecodeError, csv.Error):
        return []
