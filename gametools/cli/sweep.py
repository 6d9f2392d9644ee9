"""``gametools sweep``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.cli import options
from gametools.cli.output import finish, working


def sweep(
    scenario: options.ScenarioArgument,
    vary: Annotated[
        list[str], typer.Option(metavar="'KEY=[V1, V2]'", help="A key of the scenario and its values. Repeatable.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the rows here, or resume from here.")
    ] = None,
    workers: Annotated[int, typer.Option(metavar="N", help="Local processes.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
    client: options.ClientOption = None,
    plot: options.PlotOption = None,
    assignments: options.SetOption = None,
    engine: options.EngineOption = options.Engine.auto,
    allow_plugins: options.PluginsOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Check a grid of values, with a row per point and client.

    After Ctrl-C or a kill, the same command resumes. Exits with 0 whatever the verdicts; 2 is bad
    input, or a sweep in which every point failed.
    """
    import gametools
    from gametools.sweeps.values import parse_vary

    with working(plot):
        result = gametools.sweep(
            options.open_scenario(scenario, assignments, allow_plugins),
            parse_vary(vary),
            out=out,
            workers=workers,
            scheduler=scheduler,
            client=client,
            engine=engine.value,
            allow_plugins=allow_plugins,
        )
    finish(result, as_json, plot)
