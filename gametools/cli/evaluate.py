"""``gametools evaluate``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.cli import options
from gametools.cli.output import finish, working


def evaluate(
    scenario: options.ScenarioArgument,
    client: options.ClientOption = None,
    scalings: Annotated[
        str | None, typer.Option(metavar="A1,A2,…", help="One scaling per round, or one for all rounds.")
    ] = None,
    witness: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Replay the --json output of check or equilibrium.")
    ] = None,
    claims: options.ClaimOption = None,
    assignments: options.SetOption = None,
    engine: options.EngineOption = options.EngineChoice.auto,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """What does a given deviation gain? Replays a witness."""
    import gametools

    with working():
        values = None if scalings is None else options.parse_numbers(scalings, "--scalings")
        opened = options.open_scenario(scenario, assignments, allow_plugins, claims)
        result = gametools.evaluate(opened, client, values, witness=witness, engine=engine.value)
    finish(result, as_json)
