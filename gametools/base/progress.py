"""Progress of long runs. Solvers announce it; it goes nowhere unless someone listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def announce(stage: str, done: int, total: int) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(stage, done, total)


@contextmanager
def on_progress(listener: Listener | None) -> Iterator[None]:
    """Call ``listener(stage, done, total)`` for work inside the block. ``None`` silences it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
