from typing import Annotated

import typer

from gametools.cli.options import JsonOption
from gametools.cli.output import finish, working


def derive(
    topic: Annotated[
        str | None,
        typer.Argument(
            metavar="[TOPIC]", help="proposition-3 (the default), payment, equilibrium, budget-balance or two-rounds."
        ),
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print the steps as LaTeX.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Derive the game's formulas from its definition, step by step."""
    from gametools.symbolic.derive import derive

    with working():
        result = derive(topic)
    if latex and not as_json:
        print(result.to_latex(), end="")
    else:
        finish(result, as_json)
