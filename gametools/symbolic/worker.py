"""The prover's own process, which makes the time limit certain.

Z3's timeout does not always fire inside nonlinear arithmetic, and a thread cannot be stopped. So
claims go, one JSON line each, to a child process whose watchdog ends it at the limit, even if its
parent has died. The child is kept between claims, and killed on Ctrl-C.
"""

import atexit
import faulthandler
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

MAX_MEGABYTES = 2_000


class _Worker:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[str] | None = None

    def ask(self, claim: str, assumptions: list[str], seconds: float) -> dict[str, Any]:
        with self.lock:
            started = time.monotonic()
            try:
                line = self._exchange(json.dumps([claim, assumptions, seconds]))
            except BaseException:
                self.stop()
                raise
            if line.endswith("\n"):
                return json.loads(line)
            self.stop()
        if time.monotonic() - started >= seconds:
            reason = f"the time limit of {seconds:g} s ran out. Raise it, or split the claim into steps"
        else:
            reason = "the solver stopped early, most likely for lack of memory. Split the claim into steps"
        return {"verdict": "unknown", "reason": reason}

    def _exchange(self, request: str) -> str:
        if self.process is None or self.process.poll() is not None:
            self.stop()
            self.process = _start()
            if not _next_line(self.process):
                raise RuntimeError(f"The prover's process did not start. Try: {sys.executable} -m {__name__}")
        assert self.process.stdin
        print(request, file=self.process.stdin, flush=True)
        return _next_line(self.process)

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()


def _next_line(process: "subprocess.Popen[str]") -> str:
    """Read in a thread: some libraries, Z3 among them, leave blocking reads deaf to Ctrl-C."""
    lines: list[str] = []

    def read() -> None:
        with suppress(ValueError):  # Ctrl-C closed the pipe first
            lines.append(process.stdout.readline() if process.stdout else "")

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    while reader.is_alive():
        reader.join(0.1)
    return "".join(lines)


def _start() -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(str(entry) for entry in sys.path if entry)},
        start_new_session=True,  # Ctrl-C is the parent's to handle
    )


# Keyed by process id: a forked process must not share its parent's pipes.
_workers: dict[int, _Worker] = {}


def decide_within(claim: str, assumptions: list[str], seconds: float) -> dict[str, Any]:
    """`decision.decide`, or the verdict "unknown" after ``seconds``."""
    answer = _workers.setdefault(os.getpid(), _Worker()).ask(claim, assumptions, seconds)
    if "error" in answer:
        raise RuntimeError(f"The prover failed with {answer['error']}")
    return answer


@atexit.register
def _stop_worker() -> None:
    if worker := _workers.get(os.getpid()):
        worker.stop()


def _serve() -> None:
    import z3

    from gametools.symbolic.decision import decide

    sys.set_int_max_str_digits(0)
    sys.setrecursionlimit(10_000)
    z3.set_param("memory_max_size", MAX_MEGABYTES)
    print("ready", flush=True)
    for line in sys.stdin:
        claim, assumptions, seconds = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            answer = decide(claim, assumptions)
        except Exception as error:
            if isinstance(error, MemoryError) or "memory" in str(error):
                return
            answer = {"error": f"{type(error).__name__}: {error}"}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
