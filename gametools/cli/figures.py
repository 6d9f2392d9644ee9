"""``gametools figures``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.cli import options
from gametools.cli.output import finish, working


def figures(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="The figures to build; by default all.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path("figures"),
    only_list: Annotated[bool, typer.Option("--list", help="Name the figures, and build none.")] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Draw the paper's figures as PDF and PNG, with their data."""
    from gametools.gallery import figures as study

    with working():
        result = study.list_figures(*names or ()) if only_list else study.figures(*names or (), out=out)
    finish(result, as_json)
