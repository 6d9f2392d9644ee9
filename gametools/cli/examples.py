"""``gametools examples``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.cli import options
from gametools.cli.output import finish


def examples(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="The examples to copy.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Copy them here; with no NAME, all.")] = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the bundled scenarios, games and derivations, or copy some to edit."""
    import gametools

    finish(gametools.examples(*names or (), out=out), as_json)
