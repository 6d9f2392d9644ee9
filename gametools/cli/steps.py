"""``gametools steps``."""

from typing import Annotated

import typer

from gametools.cli.options import JsonOption
from gametools.cli.output import finish, working


def steps(
    source: Annotated[
        str, typer.Argument(metavar="FILE.tex", help="A LaTeX file, or a name from `gametools examples`.")
    ],
    given: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A hypothesis, such as 'F is L-smooth'. Repeatable.")
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For each step; then it is unknown.")] = 10.0,
    as_json: JsonOption = False,
) -> None:
    """Prove or refute each step of a derivation in LaTeX.

    Every relation in a display is a step. A comment `% given: …` adds a hypothesis from there on.
    Exits with 0 (all proved), 1 (one is refuted) or 3 (unknown).
    """
    import gametools

    with working():
        result = gametools.steps(source, given, timeout=timeout)
    finish(result, as_json)
