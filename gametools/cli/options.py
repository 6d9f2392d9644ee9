"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gametools.game.scenario import Scenario


class Engine(StrEnum):
    auto = "auto"
    exact = "exact"
    simulation = "simulation"


ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or a name from `gametools examples`.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a key of the scenario. Repeatable."),
]
EngineOption = Annotated[Engine, typer.Option(help="auto takes the exact engine whenever it applies.")]
PluginsOption = Annotated[
    bool, typer.Option("--allow-plugins", help="Run the Python files that the scenario names.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
PlotOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Draw the result to a .pdf, .png or .svg file.")
]


def open_scenario(source: str, assignments: list[str] | None, allow_plugins: bool) -> "Scenario":
    from gametools.files.overrides import parse_assignments
    from gametools.files.scenario import load

    return load(source, overrides=parse_assignments(assignments or []), allow_plugins=allow_plugins)
