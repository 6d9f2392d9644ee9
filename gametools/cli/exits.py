"""The exit codes that are no verdict, and their messages. It needs no library, so it works when one is broken."""

import io
import os
import sys
import traceback

from gametools.base.errors import InputError
from gametools.base.text import printable

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED, BROKEN_PIPE = 2, 70, 130, 141

_OTHER_WORDS_FOR_NO_MEMORY = ("failed to map segment", "can't start new thread", "bad_alloc", "allocate memory")


def prepare_streams() -> None:
    """A closed stream becomes one whose writes fail. Left free, its number would go to the next file opened."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r", closefd=False))
        if number and isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def drop_unwritten() -> None:
    """Python would try the write again as it exits, and put its own complaint and exit code in place of ours."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def tell(message: str) -> bool:
    """Write to standard error, and say whether that worked."""
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except OSError:
        return False
    return True


def report(error: BaseException) -> int:
    """Name the cause of a failure, and give its exit code."""
    if isinstance(error, BrokenPipeError):
        return BROKEN_PIPE
    if isinstance(error, InputError):
        tell(f"error: {error}")
    elif isinstance(error, MemoryError) or any(words in str(error) for words in _OTHER_WORDS_FOR_NO_MEMORY):
        detail = f" ({error})" if str(error) else ""
        tell(
            f"error: Out of memory{detail}. Use fewer clients, dimensions, rounds or replicates, or allow more memory."
        )
    elif isinstance(error, OSError):
        tell(f"error: Cannot read or write {error.filename or 'a file or stream'}: {error.strerror or error}.")
    else:
        if os.environ.get("GAMETOOLS_DEBUG"):
            tell("".join(traceback.format_exception(error)))
        tell(f"internal error: {type(error).__name__}: {error}")
        tell("This is a bug in gametools, not a verdict. GAMETOOLS_DEBUG=1 shows where it happened.")
        return INTERNAL_ERROR
    return BAD_INPUT
