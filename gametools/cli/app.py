"""The ``gametools`` command: its subcommands, and exit codes that never read as a verdict."""

import importlib
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

from gametools.base.errors import InputError
from gametools.cli import COMMANDS
from gametools.cli.output import tell

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED, BROKEN_PIPE = 2, 70, 130, 141


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gametools {version('gametools')}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Is a federated-learning mechanism incentive compatible? Get a deviation to replay, or a proof.

    Start with: gametools check game-a
    """


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_overview)
    for name in COMMANDS:
        module = importlib.import_module(f"gametools.cli.{name}")
        app.command(name, context_settings=getattr(module, "CONTEXT_SETTINGS", None))(getattr(module, name))
    return app


def _warning_printer() -> Callable[..., None]:
    """It prints each warning once, though a command may build many engines."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell(f"warning: {message}")

    return show


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warning_printer()
            build_app()(arguments, prog_name="gametools")
    except SystemExit as stop:
        # Typer turns these into exit code 1, which here means "violated".
        if isinstance(stop.__context__, BrokenPipeError):
            return BROKEN_PIPE
        if isinstance(stop.__context__, typer.Abort):
            return INTERNAL_ERROR
        return stop.code if isinstance(stop.code, int) else INTERNAL_ERROR
    except InputError as error:
        tell(f"error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("GAMETOOLS_DEBUG"):
            traceback.print_exc()
        tell(f"internal error: {type(error).__name__}: {error}")
        tell("This is a bug in gametools, not a verdict. GAMETOOLS_DEBUG=1 shows where it happened.")
        return INTERNAL_ERROR
    return 0


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    if code == INTERRUPTED:
        tell("Interrupted.")
    sys.exit(code)
