"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gametools.base.errors import InputError


class EngineChoice(StrEnum):
    auto = "auto"
    exact = "exact"
    simulation = "simulation"


ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario or game file, or a name from `gametools examples`.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a key of the scenario. Repeatable."),
]
ClaimOption = Annotated[
    list[str] | None,
    typer.Option(
        "--claim", metavar="NAME", help="For a game: bic, dsic, ir or budget, in place of its own. Repeatable."
    ),
]
ClientOption = Annotated[str | None, typer.Option(metavar="I", help="One client, by number or name.")]
EngineOption = Annotated[EngineChoice, typer.Option(help="auto takes the exact engine whenever it applies.")]
PluginsOption = Annotated[bool, typer.Option("--allow-plugins", help="Run the Python files that the scenario names.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
ThoroughOption = Annotated[bool, typer.Option("--thorough", help="Narrow every bracket, even after the verdict.")]
PlotOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result to a .pdf, .png or .svg file.")]


def open_scenario(
    source: str, assignments: list[str] | None, allow_plugins: bool, claims: list[str] | None = None
) -> Any:
    """A scenario or a game."""
    from gametools.files.scenario import load

    return load(source, overrides=overrides_for(source, assignments, claims), allow_plugins=allow_plugins)


def overrides_for(source: str, assignments: list[str] | None, claims: list[str] | None) -> dict[str, Any]:
    """What ``--set`` and ``--claim`` change. A game's decimals are exact, however long."""
    from gametools.files.overrides import parse_assignments
    from gametools.files.scenario import names_a_game
    from gametools.one_round.game_file import exact_decimal

    overrides = parse_assignments(assignments or [])
    exact = parse_assignments(assignments or [], exact_decimal)
    if claims:
        if not names_a_game(source):
            raise InputError("--claim applies to a game file, which has the key players. Leave it out.")
        return exact | {"claims": [name for each in claims for name in each.split(",")]}
    return exact if exact != overrides and names_a_game(source) else overrides


def parse_numbers(text: str, option: str) -> list[float]:
    """Numbers or fractions, separated by commas."""
    numbers = []
    for word in text.strip("[] ").split(","):
        numerator, slash, denominator = word.replace("−", "-").partition("/")
        try:
            numbers.append(float(numerator) / float(denominator if slash else 1))
        except (ValueError, ZeroDivisionError):
            raise InputError(f"{option} has {word!r}, which is not a number. Write it as in 2,1,1.5.") from None
    return numbers
