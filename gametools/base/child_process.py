"""What every child process needs: the command's own, the solver's, and a sweep's workers.

A child must not outlive its parent, Ctrl-C must not reach it before it is ready, and its abrupt end is no verdict.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gametools.base.errors import InputError

_CRASHES = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE")


def exit_with_parent(parent: int) -> None:
    """End this process as soon as the one with the id ``parent`` has ended, even if that was killed."""

    def watch() -> None:
        try:
            _wait_for(parent)
        finally:  # Windows raises an error for a parent that has already gone
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _wait_for(parent: int) -> None:
    if sys.platform == "win32":  # there an orphan's getppid() does not change
        import _winapi

        _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.05)


@contextmanager
def interrupts_held_back() -> Iterator[None]:
    """Delay Ctrl-C until the block ends. A child that is started inside inherits that, and so can prepare for it."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def abrupt_end(status: int, who: str) -> Exception:
    """The error for a child that ended without an answer. ``status`` is its exit code, or minus its signal."""
    how = signal.strsignal(-status) if status < 0 else f"exit code {status}"
    if any(-status == getattr(signal, name, None) for name in _CRASHES):
        return RuntimeError(f"{who} crashed in native code ({how}).")
    return InputError(
        f"{who} was ended from outside gametools ({how}), perhaps for lack of memory. This is not a verdict."
    )
