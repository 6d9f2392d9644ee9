"""Printing: the result on standard output, progress and warnings on standard error."""

import errno
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from gametools.base.errors import InputError
from gametools.base.progress import WHOLE, Progress, on_progress, outermost_step
from gametools.base.text import printable
from gametools.cli.exits import tell

if TYPE_CHECKING:
    from gametools.base.result import Result

_SECONDS_BEFORE_A_LOG_LINE, _SECONDS_BETWEEN_LOG_LINES = 2.0, 5.0
_WIDTH_WHEN_PIPED = 110


@contextmanager
def working(plot: Path | None = None) -> Iterator[None]:
    """Show progress while a command computes, and keep plug-ins' prints off standard output.

    A ``plot`` path that cannot be used is refused first, before the work is spent.
    """
    if plot is not None:
        from gametools.plots.saving import require_plot_path

        require_plot_path(plot)
    with redirect_stdout(sys.stderr), _progress_bar() if sys.stderr.isatty() else _progress_lines():
        yield


def finish(
    result: "Result", as_json: bool, plot: Path | None = None, save: Callable[..., None] | None = None
) -> NoReturn:
    """Draw the result if asked, print it, and exit with its code. ``save`` stands in for ``save_plot``."""
    try:
        if plot is not None:  # first, since a reader such as `head` may close the pipe
            from gametools.plots.saving import save_plot

            (save or save_plot)(result, plot)
    except Exception:
        _print(result, as_json)
        raise
    _print(result, as_json)
    raise typer.Exit(result.exit_code)


def _print(result: "Result", as_json: bool) -> None:
    try:
        if as_json:
            print(result.to_json(), flush=True)
        else:
            from rich.console import Console

            result.report().show(Console(width=None if sys.stdout.isatty() else _WIDTH_WHEN_PIPED))
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "it is closed" if error.errno == errno.EBADF else error.strerror
        raise InputError(f"Cannot write the result to standard output: {cause}.") from error


class Pace:
    """Follows the announcements of one stage after another, and says how far the latest is and how long it has left."""

    def __init__(self) -> None:
        self.latest = Progress("Working", 0, 0)
        self._first, self._end = (0.0, 0), math.inf

    def note(self, step: Progress, now: float) -> None:
        before, self.latest = self.latest, step
        # A search may raise its total as it goes, and a loop may name each of its steps.
        is_same = step.stage == before.stage and step.done >= before.done and step.total >= before.total
        if not (is_same or (step.done, step.total) == (before.done + 1, before.total)):
            self._first, self._end = (now, step.done), math.inf
        elif step.done > before.done:
            since, done_then = self._first
            self._end = now + (now - since) * (step.total - step.done) / (step.done - done_then)

    def status(self, now: float) -> str:
        """With no time left before the pace is known, or once that time has passed."""
        _, done, total = self.latest
        count = f"{100 * done // total}%" if total == WHOLE else f"{done}/{total}" * (total > 0)
        return f"{count}, {_clock(self._end - now)} left" if now < self._end < math.inf else count


class Paces:
    """The stage that is running, and the step of a longer loop that it belongs to."""

    def __init__(self) -> None:
        self._outer, self._inner = Pace(), Pace()
        self.shown = [self._inner]

    def note(self, stage: str, done: int, total: int) -> None:
        step, outer, now = Progress(stage, done, total), outermost_step(), time.monotonic()
        shown = {} if outer is None else {self._outer: outer}
        if step != outer:
            shown[self._inner] = step
        for pace, latest in shown.items():
            pace.note(latest, now)
        self.shown = list(shown)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=math.ceil(seconds)))


@contextmanager
def _progress_bar() -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    paces, start = Paces(), time.monotonic()

    def bars() -> Table:
        table, now = Table.grid(padding=(0, 1)), time.monotonic()
        for row, pace in enumerate(paces.shown):
            stage, done, total = pace.latest
            elapsed = f"({_clock(now - start)} so far)" * (row == 0)
            table.add_row(Text(printable(stage)), ProgressBar(total or None, done, width=20), pace.status(now), elapsed)
        return table

    with Live(get_renderable=bars, console=Console(stderr=True), transient=True), on_progress(paces.note):
        yield


@contextmanager
def _progress_lines() -> Iterator[None]:
    paces, due = Paces(), time.monotonic() + _SECONDS_BEFORE_A_LOG_LINE

    def log(stage: str, done: int, total: int) -> None:
        nonlocal due
        paces.note(stage, done, total)
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_BETWEEN_LOG_LINES
            tell(". ".join(f"{pace.latest.stage}: {pace.status(now)}" for pace in paces.shown))

    with on_progress(log):
        yield
