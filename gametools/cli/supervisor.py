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
from typing import NoReturn

from gametools.cli.exits import BAD_INPUT, INTERNAL_ERROR, INTERRUPTED, tell

_SECONDS_TO_TIDY_UP = 0.7
_CRASHES = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE")
_UNSET = 255
_SHOW_CURSOR = "\x1b[?25h"


def supervise(command: Callable[[], int]) -> NoReturn:
    """Run ``command`` and exit with its code."""
    if sys.platform == "win32":
        sys.exit(command())
    chosen = mmap.mmap(-1, 1)
    chosen[0] = _UNSET
    lifeline, held_by_parent = os.pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        child = os.fork()
    except OSError:  # no more processes are allowed
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        sys.exit(command())
    if child:
        os._exit(_watch(child, chosen, mask))
    os.close(held_by_parent)
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()
    _on_interrupt(_raise_interrupt)
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        chosen[0] = command()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        chosen[0] = INTERRUPTED
    sys.exit(chosen[0])


def _watch(child: int, chosen: mmap.mmap, mask: set[int | signal.Signals]) -> int:
    interrupted = threading.Event()

    def interrupt() -> None:
        interrupted.set()
        send(signal.SIGINT)
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_TO_TIDY_UP)

    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    signal.signal(signal.SIGALRM, lambda *_: send(signal.SIGKILL))
    _on_interrupt(interrupt)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if interrupted.is_set() or chosen[0] == INTERRUPTED:
        if status < 0 and os.isatty(2):  # the progress bar was left as it stood
            with suppress(OSError):
                os.write(2, f"{_SHOW_CURSOR}\n".encode())
        tell("Interrupted.")
        return INTERRUPTED
    return _report_abrupt_end(status) if chosen[0] == _UNSET else chosen[0]


def _report_abrupt_end(status: int) -> int:
    how = signal.strsignal(-status) if status < 0 else f"exit code {status}"
    if any(status == -getattr(signal, name) for name in _CRASHES):
        tell(f"internal error: native code crashed ({how}). This is not a verdict.")
        return INTERNAL_ERROR
    tell(
        f"error: The computation was ended from outside gametools ({how}): most likely memory ran out, or a plug-in "
        "ended it. This is not a verdict."
    )
    return BAD_INPUT


def _on_interrupt(act: Callable[[], None]) -> None:
    """Act on the first Ctrl-C alone: the child gets it from both the terminal and the parent."""

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, lambda *_: None)
        act()

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as in a script's background job
        signal.signal(signal.SIGINT, handle)


def _raise_interrupt() -> None:
    raise KeyboardInterrupt


def _exit_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(INTERRUPTED)
