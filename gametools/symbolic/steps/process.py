"""Run the prover in a process of its own: Z3 cannot always be interrupted, and a process can always be ended."""

import faulthandler
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, wait
from importlib import import_module
from typing import Any

MAX_MEGABYTES = 2_000
_executors: dict[int, Any] = {}  # by process id: a forked process must not share its parent's


class Stopped(Exception):
    """The work did not finish. The message is a clause."""


def _prepare() -> None:
    import z3

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    sys.setrecursionlimit(3_000)
    z3.set_param("memory_max_size", MAX_MEGABYTES)


def _run(module: str, name: str, argument: Any, seconds: float) -> Any:
    function: Callable[[Any], Any] = getattr(import_module(module), name)
    with open(os.devnull, "w") as nowhere:
        faulthandler.dump_traceback_later(seconds + 5, exit=True, file=nowhere)  # in case the parent has died
        try:
            return function(argument)
        finally:
            faulthandler.cancel_dump_traceback_later()


def _executor() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    if os.getpid() not in _executors:
        _executors[os.getpid()] = ProcessPoolExecutor(1, initializer=_prepare, env={"OPENBLAS_NUM_THREADS": "1"})
        _executors[os.getpid()].submit(_run, "builtins", "len", (), 60).result()  # starting is not a step's time
    return _executors[os.getpid()]


def run_within(module: str, name: str, argument: Any, seconds: float) -> Any:
    """The result of the function ``name`` in ``module`` on ``argument``. Raises `Stopped` after ``seconds``."""
    try:
        future = _executor().submit(_run, module, name, argument, seconds)
        deadline = time.monotonic() + seconds
        while not future.done():
            if time.monotonic() > deadline:
                raise Stopped(f"the time limit of {seconds:g} s ran out. Raise it, or split the step")
            wait([future], timeout=0.05)
        return future.result()
    except BaseException as error:
        if executor := _executors.pop(os.getpid(), None):
            executor.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor | MemoryError | RecursionError):
            raise Stopped("the solver stopped early, most likely for lack of memory. Split the step") from None
        raise
