"""``gametools equilibrium``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gametools.base.errors import InputError
from gametools.cli import options
from gametools.cli.output import finish, working


class Order(StrEnum):
    in_turn = "in-turn"
    simultaneous = "simultaneous"


def _start(text: str, scenario: Any) -> Any:
    from gametools.game.scenario import Scenario

    if isinstance(scenario, Scenario) and (text.lower().endswith(".json") or Path(text[:255]).is_file()):
        from gametools.checking.witness import read_witness

        profile = read_witness(text, None, scenario).profile
        if profile is None:
            raise InputError(f"{text} holds no profile. Give --start the --json output of equilibrium.")
        return profile
    scalings = options.parse_numbers(text, "--start")
    return scalings[0] if len(scalings) == 1 else scalings


def equilibrium(
    scenario: options.ScenarioArgument,
    start: Annotated[
        str, typer.Option(metavar="A0,A1,…", help="One scaling, one per client, or an earlier run's --json file.")
    ] = "1",
    order: Annotated[Order, typer.Option(help="Whether clients move one after another.")] = Order.in_turn,
    damping: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of its old scalings that a client keeps.")
    ] = 0.0,
    max_iterations: Annotated[
        int | None, typer.Option(metavar="N", help="Moves per client: 200, or 20 in simulation.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="REGRET", help="The largest regret that counts as converged.")
    ] = None,
    plot: options.PlotOption = None,
    assignments: options.SetOption = None,
    engine: options.EngineOption = options.EngineChoice.auto,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Where does play end up if all keep best-responding?

    Exits with 0 (converged), 1 (diverged), 3 (cycling) or 4 (stopped); 2 is bad input.
    """
    import gametools

    with working(plot):
        opened = options.open_scenario(scenario, assignments, allow_plugins)
        result = gametools.equilibrium(
            opened,
            start=_start(start, opened),
            order=order.value,
            damping=damping,
            max_iterations=max_iterations,
            tolerance=tolerance,
            engine=engine.value,
        )
    finish(result, as_json, plot)
