"""One sweep at a time on a file. The system holds the lock, so a killed sweep leaves none behind."""

import errno
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gametools.base.errors import GametoolsWarning, InputError

# The system's locks tell processes apart, but not threads.
_held: dict[Path, threading.Lock] = {}


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Lock a file beside ``path``, since ``path`` itself is replaced whenever it is put in order."""
    target = Path(os.path.realpath(path))
    marker = target.with_name(f".{target.name}.lock")
    busy = InputError(f"Another sweep is writing {path}. Wait for it, or choose another file.")
    in_this_process = _held.setdefault(marker, threading.Lock())
    if not in_this_process.acquire(blocking=False):
        raise busy
    try:
        marker.parent.mkdir(parents=True, exist_ok=True)
        with open(marker, "ab") as file:
            if not (_lock(file.fileno(), path) and _still_names(marker, file.fileno())):
                raise busy
            try:
                yield
            finally:
                with suppress(OSError):
                    marker.unlink()
    finally:
        in_this_process.release()


def _lock(descriptor: int, path: Path) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            return False
        message = f"The disk of {path} has no locks. Run only one sweep on that file at a time."
        warnings.warn(message, GametoolsWarning, stacklevel=2)
    return True


def _still_names(marker: Path, descriptor: int) -> bool:
    """The last holder may have removed the marker between our opening and locking it."""
    try:
        return os.path.samestat(os.fstat(descriptor), marker.stat())
    except FileNotFoundError:
        return False
