"""``gametools figures``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.base.errors import InputError
from gametools.cli import options
from gametools.cli.output import finish, working


def figures(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="The figures to build; by default all.")
    ] = None,
    scenario: Annotated[
        str | None, typer.Option("--scenario", metavar="SCENARIO", help="Draw this game instead of the paper's.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path("figures"),
    only_list: Annotated[bool, typer.Option("--list", help="Name the figures, and build none.")] = False,
    claims: options.ClaimOption = None,
    assignments: options.SetOption = None,
    engine: options.EngineOption = options.EngineChoice.auto,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Draw your scenario's figures, or the paper's, as PDF and PNG, with their data."""
    from gametools.paper.gallery import figures as gallery

    if (assignments or claims) and scenario is None:
        raise InputError("--set changes a scenario, and --claim a game. Add --scenario, or leave them out.")
    with working():
        opened = None if scenario is None else options.open_scenario(scenario, assignments, allow_plugins, claims)
        if only_list:
            result = gallery.list_figures(*names or (), scenario=opened)
        else:
            result = gallery.figures(*names or (), out=out, scenario=opened, engine=engine.value)
    finish(result, as_json)
