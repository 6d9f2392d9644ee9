"""Handing points to a ``concurrent.futures`` executor, and collecting them as they finish."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from gametools.base.errors import InputError
from gametools.sweeps.grid import Point
from gametools.sweeps.point import Job, check_pickled_point, failure
from gametools.sweeps.result import Rows

Finished = Generator[tuple[Point, Rows], None, None]
Running = dict["Future[Rows]", Point]
Submit = Callable[..., "Future[Rows]"]

POINTS_IN_FLIGHT = 2_000
"""Enough to fill a large cluster, without holding a future for every point of a large grid."""
WORKER_DIED = failure(
    "Workers died more than once while checking this point, perhaps for lack of memory or in a plug-in."
)


class Parcels:
    """The job and the points' values, each pickled once. ``share`` may put large ones on a cluster."""

    def __init__(self, job: Job, points: Iterable[Point], share: Callable[[bytes], Any] = bytes) -> None:
        values = {id(value): value for point in points for value in point.changes.values()}
        self._job = share(_pickled(job))
        self._values = {identity: share(_pickled(value)) for identity, value in values.items()}

    def submit(self, submit: Submit, point: Point) -> "Future[Rows]":
        changes = {key: self._values[id(value)] for key, value in point.changes.items()}
        return submit(check_pickled_point, self._job, changes)


def _pickled(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(
            f"The scenario cannot be sent to workers: {error}. Keep open files, locks and the like out of "
            "its functions, or sweep without workers."
        ) from error


def as_finished(
    submit: Callable[[Point], "Future[Rows]"], points: Iterable[Point], in_flight: int, running: Running
) -> Iterator[tuple[Point, "Future[Rows]"]]:
    """Each point with its finished future. ``running`` holds the others, for the caller to cancel."""
    waiting = iter(points)
    done: SimpleQueue[Future[Rows]] = SimpleQueue()
    while True:
        # One at a time, so that a finished point never waits for the others to be handed out.
        if done.empty() and len(running) < in_flight and (point := next(waiting, None)):
            future = submit(point)
            running[future] = point
            future.add_done_callback(done.put)
        elif not running:
            return
        else:
            with suppress(Empty):  # some libraries leave an endless wait deaf to Ctrl-C
                future = done.get(timeout=0.2)
                yield running.pop(future), future


def _cancel_each(futures: Iterable["Future[Rows]"]) -> None:
    for future in futures:
        future.cancel()


def on_executor(
    submit: Submit, parcels: Parcels, points: list[Point], cancel: Callable[[list["Future[Rows]"]], None] = _cancel_each
) -> Finished:
    """The executor's own faults stop the sweep, and are never held against a point."""
    running: Running = {}
    try:
        for point, future in as_finished(partial(parcels.submit, submit), points, POINTS_IN_FLIGHT, running):
            # Dask gives up on a task that has outlived several workers.
            killed = type(future.exception()).__name__ == "KilledWorker"
            yield point, WORKER_DIED if killed else future.result()
    except Exception as error:
        raise stopped(error) from error
    finally:
        cancel(list(running))


def stopped(error: BaseException) -> InputError:
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, CancelledError):
        cause = "the scheduler was lost or cancelled the work"
    mend = "Run it again to resume from its file."
    if isinstance(error, ImportError):
        mend = "Install the same packages on the workers, and give your own code as a plug-in file."
    return InputError(f"The sweep stopped because its workers failed ({cause}). {mend}")
