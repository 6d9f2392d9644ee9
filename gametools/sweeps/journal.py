"""A sweep's CSV file, which is also its journal.

Points are appended as they finish. On opening and on closing, the file is replaced whole by its
complete points in the grid's order, so it does not show how they were computed.
"""

import errno
import os
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gametools.base.errors import GametoolsWarning, InputError
from gametools.base.report import Cell
from gametools.base.writing import require_writable, write_atomically
from gametools.sweeps import records
from gametools.sweeps.reading import SWEEP_FORMAT, Entry, Saved, read_sweep, refusal
from gametools.sweeps.result import BOOKKEEPING, FAILED, Rows, result_columns

_SECONDS_BETWEEN_SYNCS = 1.0


class SweepFile:
    """The points on disk. ``grid`` maps each wanted point's id to its values, in order."""

    def __init__(
        self, path: Path, keys: tuple[str, ...], fingerprint: str, grid: Mapping[str, tuple[Cell, ...]]
    ) -> None:
        self.path, self._keys, self._fingerprint = path, keys, fingerprint
        self._results = result_columns(keys)
        self._grid = {point: tuple(map(records.to_cell, values)) for point, values in grid.items()}
        self._entries: dict[str, Entry] = {}
        self._saved = Saved({}, [], {})
        self._synced = time.monotonic()

    @contextmanager
    def opened(self) -> Iterator[dict[str, Rows]]:
        """Hold the file, and give the grid's finished points. Those that failed are to be tried again."""
        require_writable(self.path)
        with ExitStack() as stack:
            with self._writing():
                self._lock(stack)
                if self.path.exists():
                    self._saved = read_sweep(self.path, self._keys, self._fingerprint)
                    self._adopt(self._saved.entries)
            self._put_in_order()
            yield {point: entry.rows for point, entry in self._entries.items() if point in self._grid}
            self._put_in_order()

    @property
    def other_points(self) -> int:
        return len(self._entries.keys() - self._grid.keys())

    def append(self, point: str, rows: Rows) -> None:
        self._entries[point] = Entry(self._grid[point], rows)
        with self._writing(), open(self.path, "ab") as file:
            file.write(self._lines(point))
            file.flush()  # enough to survive a kill; the sync is for a power cut
            if time.monotonic() - self._synced >= _SECONDS_BETWEEN_SYNCS:
                os.fsync(file.fileno())
                self._synced = time.monotonic()

    def _lock(self, stack: ExitStack) -> None:
        """Lock a file beside ours, since ours is replaced whenever it is put in order."""
        target = Path(os.path.realpath(self.path))
        marker = target.with_name(f".{target.name}.lock")
        try:
            stack.enter_context(FileLock(marker, timeout=0))
        except Timeout:
            raise InputError(f"Another sweep is writing {self.path}. Wait for it, or choose another file.") from None
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            message = f"The disk of {self.path} has no locks. Run only one sweep on that file at a time."
            warnings.warn(message, GametoolsWarning, stacklevel=2)
        stack.callback(_remove, marker)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Mend that and run again.") from error

    def _put_in_order(self) -> None:
        points = [point for point in {**self._grid, **self._entries} if point in self._entries]
        header = (*self._keys, *self._results, *self._saved.added_columns, *BOOKKEEPING)
        content = records.to_lines([header]) + b"".join(map(self._lines, points))
        with self._writing():
            if not self.path.exists() or self.path.read_bytes() != content:
                write_atomically(self.path, content)

    def _lines(self, point: str) -> bytes:
        labels, rows, trusted = self._entries[point]
        return records.to_lines(
            (
                *labels,
                *(records.to_cell(getattr(row, name)) for name in self._results),
                *self._saved.added_cells.get((point, row.client), [""] * len(self._saved.added_columns)),
                records.checksum(point, dict(zip(self._keys, labels, strict=True)), row) if trusted else "",
                *(point, str(SWEEP_FORMAT), self._fingerprint),
            )
            for row in rows
        )

    def _adopt(self, entries: Mapping[str, Entry]) -> None:
        wanted = {tuple(map(records.meaning, labels)) for labels in self._grid.values()}
        for point, (labels, rows, trusted) in entries.items():
            if point in self._grid:
                if trusted and len(rows) == rows[0].clients_checked:
                    self._entries[point] = Entry(self._grid[point], rows)
            elif tuple(map(records.meaning, labels)) not in wanted:
                self._entries[point] = Entry(labels, rows, trusted)
            elif rows[0].verdict != FAILED:
                place = ", ".join(f"{key} = {label}" for key, label in zip(self._keys, labels, strict=True))
                cause = "a table or plug-in that has changed, or from a function that now gives another scenario"
                raise refusal(self.path, f"has {place} from {cause}")
        if doubted := sum(not entries[point].trusted for point in entries.keys() & self._grid.keys()):
            message = f"{self.path} has no checksums, and a spreadsheet may have rounded or changed its values."
            warnings.warn(f"{message} Points computed again: {doubted:,}.", GametoolsWarning, stacklevel=2)


def _remove(marker: Path) -> None:
    with suppress(OSError):  # Windows cannot while it is open
        marker.unlink()
