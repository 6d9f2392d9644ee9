"""The solver's own process, which makes a time limit certain.

Z3's timeout does not always fire inside nonlinear arithmetic, and a thread cannot be stopped. So calls go to a child
process whose watchdogs end it at the limit, even if its parent has died. The child is kept between calls, and killed
on Ctrl-C.
"""

import atexit
import faulthandler
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import FrameType, GeneratorType
from typing import Any

from gametools.base.child_process import abrupt_end, exit_with_parent
from gametools.prover.questions import Decision

MAX_MEGABYTES = 2_000
_OUT_OF_TIME, _OUT_OF_MEMORY = 1, (102, 101)  # the child's exit statuses; 1 is also faulthandler's, and 101 is Z3's
_TIMED_OUT = (_OUT_OF_TIME,) if sys.platform == "win32" else (_OUT_OF_TIME, -signal.SIGALRM)
_SO_FAR = "so far"  # marks a message that is not the call's last
_deadline = math.inf  # in the child's CPU time


class Stopped(Exception):
    """The work did not finish. The message is a clause, and ``interim`` is the last thing that the work yielded."""

    def __init__(self, message: str, interim: Any = None) -> None:
        super().__init__(message)
        self.interim = interim


class _Worker:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, request: bytes, seconds: float) -> tuple[bool, Any]:
        """Whether the call succeeded, and its result or its error."""
        interim = None
        with self.lock:
            try:
                process = self._running()
                assert process.stdin
                process.stdin.write(request)
                process.stdin.flush()
                while (answer := _receive(process)) is not None and answer[0] == _SO_FAR:
                    interim = answer[1]
            except BaseException:
                self.stop()
                raise
            if answer is not None:
                return answer
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            self.stop()
        if process.returncode not in (*_TIMED_OUT, *_OUT_OF_MEMORY):
            raise abrupt_end(process.returncode, "The solver")
        if process.returncode in _TIMED_OUT:
            raise Stopped(
                f"the time limit of {seconds:g} s ran out. Raise it, or split this into smaller steps", interim
            )
        raise Stopped("the solver ran out of memory. Split this into smaller steps", interim)

    def _running(self) -> "subprocess.Popen[bytes]":
        if self.process is None or self.process.poll() is not None:
            self.stop()
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={
                    **os.environ,
                    "PYTHONPATH": os.pathsep.join(str(entry) for entry in sys.path if entry),
                    "OPENBLAS_NUM_THREADS": "1",
                },
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
            if _receive(self.process) is None:
                raise RuntimeError(f"The prover's process did not start. Try: {sys.executable} -c 'import z3'")
        return self.process

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()


def _receive(process: "subprocess.Popen[bytes]") -> Any:
    """The child's next message, or None if it ended. A thread reads it: Z3 leaves blocking reads deaf to Ctrl-C."""
    messages: list[Any] = [None]

    def read() -> None:
        assert process.stdout
        with suppress(EOFError, pickle.UnpicklingError, ValueError):  # the last: Ctrl-C closed the pipe first
            messages.append(pickle.load(process.stdout))

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    while reader.is_alive():
        reader.join(0.1)
    return messages[-1]


# Keyed by process id, as a forked process must not share its parent's pipes, and by lane.
_workers: dict[tuple[int, int], _Worker] = {}


def run_within(function: str, arguments: tuple[Any, ...], seconds: float, patience: float = 1, lane: int = 0) -> Any:
    """The result of the ``function`` with that dotted name, on ``arguments``. A generator's is its last item.

    Raises `Stopped` after ``seconds`` of CPU time, or ``patience`` times as long on the clock. Each ``lane`` has a
    process of its own, so that calls from several threads run side by side.
    """
    request = pickle.dumps((function, arguments, seconds, patience))
    succeeded, answer = _workers.setdefault((os.getpid(), lane), _Worker()).ask(request, seconds)
    if not succeeded:
        raise RuntimeError(f"The prover failed with {answer}")
    return answer


def decide_within(function: str, arguments: tuple[Any, ...], seconds: float, patience: float = 1) -> Decision:
    """What that ``function`` of `decision` gives, or the verdict "unknown" at the limit; see `run_within`."""
    try:
        return run_within(f"{__package__}.decision.{function}", arguments, seconds, patience)
    except Stopped as error:
        return Decision("unknown", str(error))


@atexit.register
def stop_workers() -> None:
    """Kill this process's children. A call that waits for one then fails, and the next starts another."""
    for (parent, _), worker in list(_workers.items()):
        if parent == os.getpid():
            worker.stop()


class _Interrupted(BaseException):
    pass


@contextmanager
def interrupted_after(seconds: float) -> Iterator[None]:
    """In the child, leave the block after ``seconds`` of CPU time. That spares a new process, but is not certain.

    Only our own code is interrupted, as a library's objects may be half made.
    """

    def interrupt(_: int, frame: FrameType | None) -> None:
        is_ours = frame and frame.f_globals.get("__name__", "").startswith("gametools.")
        if is_ours and frame and frame.f_globals["__name__"] != __name__:
            raise _Interrupted

    if sys.platform == "win32":
        yield
        return
    outer, started = signal.getitimer(signal.ITIMER_PROF)[0], time.process_time()  # blocks may be nested
    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, min(seconds, outer or seconds), 0.02)
    try:
        with suppress(_Interrupted):
            yield
    finally:
        left = max(outer - (time.process_time() - started), 0.001) if outer else 0
        signal.setitimer(signal.ITIMER_PROF, left, 0.02)


def _end_after(seconds: float) -> None:
    """By the clock, even inside one long operation; 0 cancels it.

    faulthandler walks the running thread's frames first, which often crashes. So it serves only where no alarm exists.
    """
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _watch() -> None:
    while time.process_time() < _deadline:
        time.sleep(0.05)
    os._exit(_OUT_OF_TIME)


def _send(message: Any) -> None:
    sys.stdout.buffer.write(pickle.dumps(message))
    sys.stdout.buffer.flush()


def _finished(result: Any) -> Any:
    """A generator's items are sent as they come, so that the time limit does not lose them."""
    if not isinstance(result, GeneratorType):
        return result
    item = None
    for item in result:
        _send((_SO_FAR, item))
    return item


def _serve() -> None:
    global _deadline
    sys.set_int_max_str_digits(0)
    sys.setrecursionlimit(10_000)
    import_module("z3").set_param("memory_max_size", MAX_MEGABYTES)
    exit_with_parent(int(sys.argv[1]))
    threading.Thread(target=_watch, daemon=True).start()
    _send("ready")
    while True:
        name, arguments, seconds, patience = pickle.load(sys.stdin.buffer)
        module, _, attribute = name.rpartition(".")
        function = getattr(import_module(module), attribute)
        _deadline = time.process_time() + seconds
        _end_after(seconds * patience)
        try:
            answer = True, _finished(function(*arguments))
        except Exception as error:
            if isinstance(error, MemoryError | RecursionError | OverflowError) or "memory" in str(error):
                os._exit(_OUT_OF_MEMORY[0])
            answer = False, f"{type(error).__name__}: {error}"
        _end_after(0)
        _deadline = math.inf
        _send(answer)


if __name__ == "__main__":
    _serve()
