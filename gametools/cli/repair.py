"""``gametools repair``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.cli import options
from gametools.cli.output import finish, working


def repair(
    scenario: options.ScenarioArgument,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the scenario with its new payment.")] = None,
    plot: options.PlotOption = None,
    claims: options.ClaimOption = None,
    assignments: options.SetOption = None,
    engine: options.EngineOption = options.EngineChoice.auto,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Which payment rule keeps every gain within ε?

    Exits as check does under the recommended rule, or with 1 if every rule is violated; 2 is bad input.
    """
    import gametools

    with working(plot):
        overrides = options.overrides_for(scenario, assignments, claims)
        result = gametools.repair(
            scenario, out=out, engine=engine.value, overrides=overrides, allow_plugins=allow_plugins
        )
    finish(result, as_json, plot)
