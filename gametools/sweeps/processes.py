"""Local worker processes. Loky starts them afresh, so a script needs no ``__main__`` guard."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from multiprocessing import resource_tracker

from joblib.externals.loky import ProcessPoolExecutor

from gametools.sweeps.executors import WORKER_DIED, Finished, Parcels, as_finished, stopped
from gametools.sweeps.grid import Point
from gametools.sweeps.result import Rows

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def on_processes(workers: int, parcels: Parcels, points: list[Point]) -> Finished:
    """A dead worker takes its pool with it, so the points that were under way are tried again, each alone."""
    waiting = points[::-1]
    while waiting:
        suspects = yield from _until_a_death(min(workers, len(waiting)), parcels, waiting)
        while suspects:
            for point in (yield from _until_a_death(1, parcels, suspects)):
                _require_workers_start()
                yield point, WORKER_DIED


def _require_workers_start() -> None:
    """Where even an idle worker dies, no point is to blame."""
    with _pool(1) as pool:
        with _interrupts_held_back():
            trial = pool.submit(int)
        if error := trial.exception():
            raise stopped(error) from error


@contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # started later, it would lift the mask on Ctrl-C
    pool = ProcessPoolExecutor(workers, initializer=_prepare_worker, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        yield pool
    finally:
        with _interrupts_held_back():
            pool.shutdown(kill_workers=True)


def _until_a_death(
    workers: int, parcels: Parcels, waiting: list[Point]
) -> Generator[tuple[Point, Rows], None, list[Point]]:
    """Work through ``waiting`` from its end, and return the points that a dead worker interrupted."""
    interrupted: list[Point] = []

    def submit(point: Point) -> "Future[Rows]":
        try:
            with _interrupts_held_back():
                return parcels.submit(pool.submit, point)
        except BrokenExecutor as error:
            refused: Future[Rows] = Future()
            refused.set_exception(error)
            return refused

    def supply() -> Iterator[Point]:
        while waiting and not interrupted:
            yield waiting.pop()

    with _pool(workers) as pool:
        for point, future in as_finished(submit, supply(), 2 * workers - 1, {}):
            error = future.exception()
            if isinstance(error, BrokenExecutor):
                interrupted.append(point)
            elif error is not None:
                raise stopped(error) from error
            else:
                yield point, future.result()
    return interrupted


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Workers inherit the mask, so Ctrl-C cannot reach them even while they start."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _prepare_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # a plug-in's prints must stay out of the JSON
    sys.stdout = sys.stderr
    gc.freeze()  # without psutil, loky collects every second, and would walk all imported modules
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
