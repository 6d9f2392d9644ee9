"""Run the solver in a process of its own: Z3 cannot always be interrupted, and a process can always be ended.

The limit is on that process's CPU time, so a busy machine changes no verdict.
"""

import atexit
import math
import os
import signal
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, wait
from importlib import import_module
from typing import Any

MAX_MEGABYTES = 2_000
_PATIENCE = 20  # times the limit, on the clock: the watchdog cannot run during one long operation of Python's
_executors: dict[int, Any] = {}  # by process id: a forked process must not share its parent's
_deadline = math.inf


class Stopped(Exception):
    """The work did not finish. The message is a clause."""


def _watch(parent: int) -> None:
    while time.process_time() < _deadline and os.getppid() == parent:
        time.sleep(0.05)
    os._exit(1)


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()
    sys.setrecursionlimit(3_000)
    sys.set_int_max_str_digits(0)
    import_module("z3").set_param("memory_max_size", MAX_MEGABYTES)


def _run(module: str, name: str, argument: Any, seconds: float) -> Any:
    global _deadline
    function = getattr(import_module(module), name)
    _deadline = time.process_time() + seconds
    try:
        return function(argument)
    finally:
        _deadline = math.inf


def _executor() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    if os.getpid() not in _executors:
        _executors[os.getpid()] = ProcessPoolExecutor(1, initializer=_prepare, env={"OPENBLAS_NUM_THREADS": "1"})
        _executors[os.getpid()].submit(_run, "builtins", "len", (), 60).result()  # starting is not a step's time
    return _executors[os.getpid()]


@atexit.register
def _stop() -> None:
    if executor := _executors.pop(os.getpid(), None):
        executor.shutdown(kill_workers=True)


def run_within(module: str, name: str, argument: Any, seconds: float) -> Any:
    """The result of the function ``name`` in ``module`` on ``argument``. Raises `Stopped` after ``seconds``."""
    too_long = Stopped(f"the time limit of {seconds:g} s ran out. Raise it, or split the step")
    started = math.inf
    try:
        future = _executor().submit(_run, module, name, argument, seconds)
        started = time.monotonic()
        while not wait([future], timeout=0.05).done:
            if time.monotonic() - started > _PATIENCE * seconds:
                raise too_long
        return future.result()
    except BaseException as error:
        is_late = time.monotonic() - started >= seconds
        _stop()
        if isinstance(error, BrokenExecutor) and is_late:
            raise too_long from None
        if isinstance(error, BrokenExecutor | MemoryError | RecursionError | OverflowError):
            raise Stopped("the solver stopped early, most likely for lack of memory. Split the step") from None
        raise
