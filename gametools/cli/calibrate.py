"""``gametools calibrate``."""

from typing import Annotated

import typer

from gametools.cli import options
from gametools.cli.output import finish, working


def calibrate(
    scenario: options.ScenarioArgument,
    per_round: Annotated[
        bool, typer.Option("--per-round", help="Choose each round's constant, for a small total.")
    ] = False,
    plot: options.PlotOption = None,
    claims: options.ClaimOption = None,
    assignments: options.SetOption = None,
    engine: options.EngineOption = options.EngineChoice.auto,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Which payment constants keep every gain within ε?

    Exits as check does at the recommended constants, or with 1 (impossible); 2 is bad input.
    """
    import gametools

    with working(plot):
        opened = options.open_scenario(scenario, assignments, allow_plugins, claims)
        result = gametools.calibrate(opened, per_round=per_round, engine=engine.value)
    finish(result, as_json, plot)
