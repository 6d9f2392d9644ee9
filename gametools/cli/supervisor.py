"""The command runs in a child process, watched by a parent that does nothing else.

Python hears Ctrl-C only between native calls, and a native library may end the process with any exit
code. The parent can always stop the child, and passes on only a code that the command itself chose.
"""

import mmap
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from gametools.base.child_process import abrupt_end, exit_with_parent, interrupts_held_back
from gametools.cli.exits import INTERRUPTED, report, tell

_SECONDS_TO_TIDY_UP = 0.7
_UNSET = 255
_SHOW_CURSOR = "\x1b[?25h"


def supervise(command: Callable[[], int]) -> NoReturn:
    """Run ``command`` and exit with its code."""
    if sys.platform == "win32":
        sys.exit(command())
    chosen = mmap.mmap(-1, 1)  # the command's exit code, in a byte that both processes share
    chosen[0] = _UNSET
    parent, interrupted = os.getpid(), threading.Event()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        with interrupts_held_back():
            child = _fork()
            _on_interrupt(partial(_stop, child, interrupted) if child else _raise_interrupt)
        if child is None:
            sys.exit(command())
        if child:
            os._exit(_wait_for(child, chosen, interrupted))
        exit_with_parent(parent)
        chosen[0] = command()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        chosen[0] = INTERRUPTED
    sys.exit(chosen[0])


def _fork() -> int | None:
    """``None`` where no more processes are allowed."""
    try:
        return os.fork()
    except OSError:
        return None


def _stop(child: int, interrupted: threading.Event) -> None:
    """Pass Ctrl-C on, and kill the child if it has not ended soon after."""

    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    interrupted.set()
    send(signal.SIGINT)
    signal.signal(signal.SIGALRM, lambda *_: send(signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_TIDY_UP)


def _wait_for(child: int, chosen: mmap.mmap, interrupted: threading.Event) -> int:
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if interrupted.is_set() or chosen[0] == INTERRUPTED:
        if status < 0 and os.isatty(2):  # the progress bar was left as it stood
            with suppress(OSError):
                os.write(2, f"{_SHOW_CURSOR}\n".encode())
        tell("Interrupted.")
        return INTERRUPTED
    return report(abrupt_end(status, "The computation")) if chosen[0] == _UNSET else chosen[0]


def _on_interrupt(act: Callable[[], None]) -> None:
    """Act on the first Ctrl-C alone: the child gets it from both the terminal and the parent."""

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, lambda *_: None)
        act()

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as in a script's background job
        signal.signal(signal.SIGINT, handle)


def _raise_interrupt() -> None:
    raise KeyboardInterrupt
