"""``gametools derive``."""

from typing import Annotated

import typer

from gametools.cli.options import JsonOption
from gametools.cli.output import finish, working


def derive(
    topic: Annotated[str | None, typer.Argument(metavar="[GAME.toml | TOPIC]")] = None,
    assume: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help='A further assumption, such as "N >= 3". Repeatable.')
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print the steps as LaTeX.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Derive a one-round game's best response, payment constant and equilibrium, step by step.

    Give a game file, a bundled game, or one of the paper's topics: proposition-3 (the default), payment,
    equilibrium, budget-balance or two-rounds.
    """
    from gametools.paper.derive import derive

    with working():
        result = derive(topic, assume)
    if latex and not as_json:
        print(result.to_latex(), end="")
    else:
        finish(result, as_json)
