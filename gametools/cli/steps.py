"""``gametools steps``."""

from pathlib import Path
from typing import Annotated

import typer

from gametools.cli.options import JsonOption
from gametools.cli.output import finish, working


def steps(
    source: Annotated[
        str,
        typer.Argument(
            metavar="FILE.tex", help="A main file, a folder, an archive, or a name from `gametools examples`."
        ),
    ],
    given: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A hypothesis, such as 'F is L-smooth'. Repeatable.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Check just this included file's steps. Repeatable.")
    ] = None,
    root: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Another folder whose files may be included.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with every step, typeset.")
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For each step; then it is unknown.")] = 10.0,
    as_json: JsonOption = False,
) -> None:
    """Prove or refute each step of a paper or a derivation in LaTeX.

    Every relation in a display is a step, checked under what the text before it says.
    A comment `% given: …` adds a hypothesis from there on.
    Exits with 0 (all proved), 1 (one is refuted) or 3 (unknown).
    """
    import gametools

    with working():
        result = gametools.steps(source, given, timeout=timeout, only=only, root=root, report=report)
    finish(result, as_json)
