"""The ``gametools`` command: its subcommands, and exit codes that never read as a verdict."""

import importlib
import warnings
from typing import Annotated, Any

import typer

from gametools.cli import COMMANDS
from gametools.cli.exits import BAD_INPUT, BROKEN_PIPE, INTERNAL_ERROR, INTERRUPTED, report, tell


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gametools {version('gametools')}", flush=True)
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


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code."""
    delivered: dict[str, bool] = {}

    def show_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in delivered:  # a command may build many engines
            delivered[str(message)] = tell(f"warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_once
            code = _exit_code(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        return report(error)
    # A verdict may not mean what it seems without its warning.
    return code if all(delivered.values()) or code >= INTERNAL_ERROR else BAD_INPUT


def _exit_code(arguments: list[str]) -> int:
    try:
        build_app()(arguments, prog_name="gametools")
    except SystemExit as stop:
        # Typer turns these into exit code 1, which here means "violated".
        if isinstance(stop.__context__, BrokenPipeError):
            return BROKEN_PIPE
        if isinstance(stop.__context__, typer.Abort) or not isinstance(stop.code, int):
            return INTERNAL_ERROR
        return stop.code
    return 0
