"""Points on an executor: the user's own, or loky's processes, which need no ``__main__`` guard."""

import gc
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from gametools.base.child_process import exit_with_parent, interrupts_held_back
from gametools.base.errors import InputError
from gametools.sweeps.check_point import Job, check_point, failure
from gametools.sweeps.grid import Point
from gametools.sweeps.result import Rows

Finished = Generator[tuple[Point, Rows], None, None]

_POINTS_IN_FLIGHT = 2_000
"""Enough to fill a large cluster, without holding a future for every point of a large grid."""
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_WORKER_DIED = failure(
    "Workers died more than once while checking this point, perhaps for lack of memory or in a plug-in."
)


def _cancel_each(futures: list[Any]) -> None:
    for future in futures:
        future.cancel()


class Dispatcher:
    """Hands out points as bytes, which pass where a lambda would not. ``share`` may put large ones on a cluster."""

    def __init__(self, job: Job, points: list[Point], share: Callable[[bytes], Any] = bytes) -> None:
        values = {id(value): value for point in points for value in point.changes.values()} | {id(job): job}
        try:
            pickles = {identity: cloudpickle.dumps(value) for identity, value in values.items()}
        except Exception as error:
            raise InputError(
                f"The scenario cannot be sent to workers: {error}. Keep open files, locks and the like out of "
                "its functions, or sweep without workers."
            ) from error
        self._parcels = {identity: share(content) for identity, content in pickles.items()}
        self._job, self._points = self._parcels[id(job)], points
        self._running: dict[Future[Rows], Point] = {}

    def on_executor(self, submit: Callable[..., Any], cancel: Callable[[list[Any]], None] = _cancel_each) -> Finished:
        try:
            with _faults_of_workers():
                yield from self._collect(submit, deque(self._points), _POINTS_IN_FLIGHT)
        finally:
            cancel(list(self._running))

    def on_processes(self, workers: int) -> Finished:
        """A dead worker takes its pool with it, so the points that were under way are tried again, each alone."""
        waiting, suspects = deque(self._points), deque[Point]()
        while waiting or suspects:
            queue, size = (suspects, 1) if suspects else (waiting, min(workers, len(waiting)))
            with _faults_of_workers(), _pool(size) as pool, suppress(BrokenExecutor):
                yield from self._collect(pool.submit, queue, 2 * size - 1)
            if queue is suspects:
                yield from ((point, _WORKER_DIED) for point in self._running.values())
            else:
                suspects.extend(self._running.values())
            self._running.clear()

    def _collect(self, submit: Callable[..., Any], waiting: deque[Point], in_flight: int) -> Finished:
        done: SimpleQueue[Future[Rows]] = SimpleQueue()
        while waiting or self._running:
            # One at a time, so that a finished point never waits for the others to be handed out.
            if waiting and done.empty() and len(self._running) < in_flight:
                changes = {key: self._parcels[id(value)] for key, value in waiting[0].changes.items()}
                future = submit(_check_parcels, self._job, changes)
                self._running[future] = waiting.popleft()
                future.add_done_callback(done.put)
                continue
            with suppress(Empty):  # some libraries leave an endless wait deaf to Ctrl-C
                future = done.get(timeout=0.2)
                # Dask gives up on a task that has outlived several workers.
                rows = _WORKER_DIED if type(future.exception()).__name__ == "KilledWorker" else future.result()
                yield self._running.pop(future), rows


def _check_parcels(job: bytes, changes: Mapping[str, bytes]) -> Rows:
    return check_point(pickle.loads(job), {key: pickle.loads(value) for key, value in changes.items()})


@contextmanager
def _faults_of_workers() -> Iterator[None]:
    """The executor's own faults stop the sweep, and are never held against a point."""
    try:
        yield
    except Exception as error:
        cause, mend = f"{type(error).__name__}: {error}", "Run it again to resume from its file."
        if isinstance(error, CancelledError):
            cause = "the scheduler was lost or cancelled the work"
        if isinstance(error, ImportError):
            mend = "Install the same packages on the workers, and give your own code as a plug-in file."
        raise InputError(f"The sweep stopped because its workers failed ({cause}). {mend}") from error


@contextmanager
def _pool(workers: int) -> Iterator[Any]:
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_prepare_worker, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # if it started in the next block, it would let Ctrl-C through
        with interrupts_held_back():
            started = pool.submit(int)
        started.result()  # where even an idle worker dies, no point is to blame
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _prepare_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # a plug-in's prints must stay out of the JSON
    sys.stdout = sys.stderr
    gc.freeze()  # without psutil, loky collects every second, and would walk all imported modules
    exit_with_parent(parent)
