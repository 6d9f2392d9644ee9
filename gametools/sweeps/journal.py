"""A sweep's CSV file, which is also its journal.

Points are appended as they finish. On opening and on closing, the file is replaced whole by its
complete points in the grid's order, so it does not show how they were computed.
"""

import errno
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from gametools.base.errors import GametoolsWarning, InputError
from gametools.base.report import Cell
from gametools.base.writing import path_from, require_writable, write_atomically
from gametools.sweeps.check_point import Job
from gametools.sweeps.code_digest import UNKNOWN, code_digests
from gametools.sweeps.csv_format import (
    SWEEP_FORMAT,
    SavedPoint,
    checksum,
    meaning,
    read_sweep,
    refusal,
    to_cell,
    to_lines,
)
from gametools.sweeps.grid import Point
from gametools.sweeps.migration import Migration
from gametools.sweeps.result import ABSOLUTE_FOLDER, BOOKKEEPING, FAILED, Rows, result_columns

_SECONDS_BETWEEN_SYNCS = 1.0


class Journal:
    """The points on disk. A point is reused only if today's code is known to be the code that computed it."""

    def __init__(self, path: Path, job: Job, keys: tuple[str, ...], grid: list[Point]) -> None:
        self.path, self._keys, self._results = path, keys, result_columns(keys)
        self._fingerprint, self._code_digests = job.fingerprint(keys), code_digests(job, grid)
        self._migration = Migration(path, job, keys, grid)
        self._grid = {point.id: tuple(map(self._cell_of, point.labels)) for point in grid}
        self._read: dict[str, SavedPoint] = {}
        self._points: dict[str, SavedPoint] = {}
        self._added_columns: list[str] = []
        self._synced = time.monotonic()
        self.outdated = 0
        """The grid's points that the file had, and that cannot be reused."""

    @contextmanager
    def opened(self) -> Iterator[dict[str, Rows]]:
        """Hold the file, and give the grid's points that can be reused. Those that failed are to be tried again."""
        require_writable(self.path)
        with ExitStack() as stack:
            with self._writing():
                self._lock(stack)
                if self.path.exists():
                    points, self._added_columns = read_sweep(self.path, self._keys, self._is_ours)
                    self._read = self._migration.apply(points, self._code_digests)
                    self._adopt()
            self._put_in_order()
            finished = {point: saved for point, saved in self._points.items() if point in self._grid}
            reused = {
                point: saved.rows
                for point, saved in finished.items()
                if saved.code_digest == self._code_digests[point] != UNKNOWN
            }
            self.outdated = len(finished) - len(reused)
            yield reused
            self._put_in_order()

    @property
    def other_points(self) -> int:
        return len(self._points.keys() - self._grid.keys())

    def append(self, point: str, rows: Rows) -> None:
        added_cells = self._read[point].added_cells if point in self._read else {}
        self._points[point] = SavedPoint(self._grid[point], rows, self._code_digests[point], added_cells=added_cells)
        with self._writing(), open(self.path, "ab") as file:
            file.write(self._lines(point))
            file.flush()  # enough to survive a kill; the sync is for a power cut
            if time.monotonic() - self._synced >= _SECONDS_BETWEEN_SYNCS:
                os.fsync(file.fileno())
                self._synced = time.monotonic()

    def _cell_of(self, label: Cell) -> str:
        """The file may be sent to others, so it names a varied path from its own folder."""
        if isinstance(label, str):
            label = ABSOLUTE_FOLDER.sub(lambda at: f"{path_from(self.path.parent, at[0])}/".removeprefix("./"), label)
        return to_cell(label)

    def _is_ours(self, fingerprint: str, code_digest: str) -> bool:
        return fingerprint == self._fingerprint or (not code_digest and fingerprint in self._migration.fingerprints)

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
        points = [point for point in {**self._grid, **self._points} if point in self._points]
        header = (*self._keys, *self._results, *self._added_columns, *BOOKKEEPING)
        content = to_lines([header]) + b"".join(map(self._lines, points))
        with self._writing():
            if not self.path.exists() or self.path.read_bytes() != content:
                write_atomically(self.path, content)

    def _lines(self, point: str) -> bytes:
        saved = self._points[point]
        labels = dict(zip(self._keys, saved.labels, strict=True))
        return to_lines(
            (
                *saved.labels,
                *(to_cell(getattr(row, name)) for name in self._results),
                *saved.added_cells.get(row.client, [""] * len(self._added_columns)),
                *(saved.code_digest, checksum(point, labels, row, saved.code_digest)),
                *(point, str(SWEEP_FORMAT), self._fingerprint),
            )
            for row in saved.rows
        )

    def _adopt(self) -> None:
        """Keep the grid's complete points, until they are computed again, and all points from outside the grid."""
        wanted = {tuple(map(meaning, labels)) for labels in self._grid.values()}
        for point, saved in self._read.items():
            if point in self._grid:
                if len(saved.rows) == saved.rows[0].clients_checked:
                    self._points[point] = replace(saved, labels=self._grid[point])
            elif tuple(map(meaning, saved.labels)) not in wanted:
                self._points[point] = saved
            elif saved.rows[0].verdict != FAILED:
                place = ", ".join(f"{key} = {label}" for key, label in zip(self._keys, saved.labels, strict=True))
                cause = "a table or plug-in that has changed, or from a function that now gives another scenario"
                raise refusal(self.path, f"has {place} from {cause}")


def _remove(marker: Path) -> None:
    with suppress(OSError):  # Windows cannot while it is open
        marker.unlink()
