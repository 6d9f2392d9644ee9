"""``gametools check``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.cli import options
from gametools.cli.output import finish, working


def check(
    scenario: options.ScenarioArgument,
    client: options.ClientOption = None,
    rigorous: Annotated[bool, typer.Option("--rigorous", help="Repeat the proof in interval arithmetic.")] = False,
    thorough: options.ThoroughOption = False,
    proof: Annotated[Path | None, typer.Option(metavar="FILE", help="Save a proof that `verify` checks.")] = None,
    plot: options.PlotOption = None,
    claims: options.ClaimOption = None,
    assignments: options.SetOption = None,
    engine: options.EngineOption = options.EngineChoice.auto,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Can any client gain more than ε by lying?

    Exits with 0 (certified), 1 (violated), 3 (no-violation-found) or 4 (inconclusive); 2 is bad input.
    """
    import gametools

    with working(plot):
        opened = options.open_scenario(scenario, assignments, allow_plugins, claims)
        result = gametools.check(opened, client, engine=engine.value, rigorous=rigorous, thorough=thorough, proof=proof)
        getattr(result, "beyond", None)  # its search belongs under the progress bar
    finish(result, as_json, plot)
