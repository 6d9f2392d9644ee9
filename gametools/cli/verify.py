"""``gametools verify``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.cli import options
from gametools.cli.output import finish, working


def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A proof from `gametools check --proof FILE`.")],
    rigorous: Annotated[bool, typer.Option("--rigorous", help="Work in interval arithmetic.")] = False,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Does this proof hold? Works every gain, bound and verdict in it out again, with no search.

    Exits with 0 if all of them hold, and 1 if one does not; 2 is bad input.
    """
    import gametools

    with working():
        result = gametools.verify(file, rigorous=rigorous, allow_plugins=allow_plugins)
    finish(result, as_json)
