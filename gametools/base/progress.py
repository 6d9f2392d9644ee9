"""Progress of long runs. Solvers announce it; it goes nowhere unless someone listens.

A loop announces its count of steps. Work that is spread over many calls and threads reports to a `Meter` instead.
Only announcements depend on the clock, never a result.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple

Listener = Callable[[str, int, int], None]

WHOLE = 1_000_000
"""The total that a meter announces."""
_SECONDS_BETWEEN_ANNOUNCEMENTS = 0.25


class Progress(NamedTuple):
    stage: str
    done: int
    total: int


_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)
_outermost: ContextVar[Progress | None] = ContextVar("outermost_step", default=None)
_spender: ContextVar[Callable[[float], None] | None] = ContextVar("progress_spender", default=None)


def announce(stage: str, done: int, total: int) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(stage, done, total)


@contextmanager
def on_progress(listener: Listener | None) -> Iterator[None]:
    """Call ``listener(stage, done, total)`` for work inside the block. ``None`` silences it."""
    with _holding(_listener, listener):
        yield


@contextmanager
def step(stage: str, done: int, total: int) -> Iterator[None]:
    """Announce one step of a loop, whose work inside the block may announce stages of its own."""
    with _holding(_outermost, _outermost.get() or Progress(stage, done, total)):
        announce(stage, done, total)
        yield


def outermost_step() -> Progress | None:
    """For a listener: the step that the announced work is part of."""
    return _outermost.get()


class Meter:
    """One stage in so many parts, which may run on several threads. A stage that ends at once is not announced."""

    def __init__(self, stage: str, parts: int = 1) -> None:
        self._stage, self._parts, self._done = stage, parts, 0.0
        self._context, self._lock, self._announced = copy_context(), threading.Lock(), time.monotonic()
        self._last_part = 0.0

    @contextmanager
    def part(self, expected: float) -> Iterator[None]:
        """Counts what the block `spend`s against the work ``expected``, or against that of the last part to end."""
        spent, share = 0.0, 0.0

        def advance(work: float, least: float = 0.0) -> None:
            nonlocal spent, share
            with self._lock:
                spent += work
                reached = max(share, least, min(spent / (self._last_part or expected or 1), 0.99))
                self._done, share = self._done + reached - share, reached
                if (now := time.monotonic()) - self._announced >= _SECONDS_BETWEEN_ANNOUNCEMENTS:
                    self._announced = now
                    self._context.run(announce, self._stage, round(WHOLE * self._done / self._parts), WHOLE)

        with _holding(_spender, advance if self._context.get(_listener) else None):
            yield
        advance(0, least=1)
        self._last_part = spent


def metered(stage: str, expected: float) -> AbstractContextManager[None]:
    """A stage of one part."""
    return Meter(stage).part(expected)


def spend(work: float) -> None:
    """Tell the meter that is running, if any, of work that has been done."""
    if (advance := _spender.get()) is not None:
        advance(work)


@contextmanager
def _holding(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
