"""``gametools nash``."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gametools.base.errors import InputError
from gametools.cli.options import EngineChoice, EngineOption, JsonOption, PluginsOption, SetOption, open_scenario
from gametools.cli.output import finish, working


def nash(
    source: Annotated[
        str, typer.Argument(metavar="FILE.nfg|SCENARIO", help="A Gambit file, or a scenario with --grid.")
    ],
    grid: Annotated[
        str | None, typer.Option(metavar="1,2,3|LOW:HIGH:COUNT", help="The constant scalings each client chooses from.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE.nfg", help="Write the game for Gambit, without rounding.")
    ] = None,
    effort: Annotated[float, typer.Option(help="Multiply the work allowed for mixed equilibria.")] = 1.0,
    assignments: SetOption = None,
    engine: EngineOption = EngineChoice.auto,
    allow_plugins: PluginsOption = False,
    as_json: JsonOption = False,
) -> None:
    """What are a finite game's Nash equilibria?

    All extreme ones for two players, and all pure ones for more.
    """
    from gametools.equilibria.finite.nash import nash as solve

    suffix = Path(source).suffix.lower()
    is_game_file = suffix == ".nfg" or (grid is None and suffix != ".toml" and os.path.exists(source))
    if is_game_file and (grid is not None or assignments or engine != EngineChoice.auto):
        raise InputError("--grid, --set and --engine apply only to a scenario. Leave them out for an .nfg file.")
    with working():
        game = source if is_game_file else open_scenario(source, assignments, allow_plugins)
        result = solve(game, grid, engine.value, effort=effort, export=export)
    finish(result, as_json)
