"""``gametools prove``."""

import warnings
from typing import Annotated

import typer

from gametools.base.errors import GametoolsWarning
from gametools.cli.options import JsonOption
from gametools.cli.output import finish, working

# A claim may begin with a minus sign, which would otherwise read as an option.
CONTEXT_SETTINGS = {"ignore_unknown_options": True}


def prove(
    claim: Annotated[str, typer.Argument(metavar="CLAIM", help='In quotes, such as "x^2 + 1 >= 2*x".')],
    assume: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help='An assumption, such as "N >= 2". Repeatable.')
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="After this, answer unknown.")] = 10.0,
    as_json: JsonOption = False,
) -> None:
    """Prove or refute an identity or inequality over the reals.

    A claim takes + - * / ^, abs, sqrt, min, max, exp, log, comparisons, and, or, not.
    Exits with 0 (proved), 1 (refuted) or 3 (unknown).
    """
    from gametools.prover.prove import prove

    with working(), warnings.catch_warnings():
        if not as_json:  # the report has them
            warnings.simplefilter("ignore", GametoolsWarning)
        result = prove(claim, assume, timeout=timeout)
    finish(result, as_json)
