"""Printing: the result on standard output, progress and warnings on standard error."""

import errno
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from gametools.base.errors import InputError
from gametools.base.progress import on_progress
from gametools.base.text import printable
from gametools.cli.exits import tell

if TYPE_CHECKING:
    from gametools.base.result import Result

_SECONDS_BETWEEN_LOG_LINES = 5.0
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


@contextmanager
def _progress_bar() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Working", total=None)

        def update(stage: str, done: int, total: int) -> None:
            bar.update(task, description=printable(stage), completed=done, total=total)

        with on_progress(update):
            yield


@contextmanager
def _progress_lines() -> Iterator[None]:
    last = time.monotonic()

    def log(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            tell(f"{stage}: {done}/{total}")

    with on_progress(log):
        yield
