"""``gametools audit``."""

from typing import Annotated

import typer

from gametools.base.errors import InputError
from gametools.cli.options import EngineChoice, EngineOption, JsonOption, PluginsOption, SetOption, open_scenario
from gametools.cli.output import finish, working


def audit(
    scenario: Annotated[
        str | None, typer.Argument(metavar="[SCENARIO]", help="A scenario file, or a name from `gametools examples`.")
    ] = None,
    assignments: SetOption = None,
    engine: EngineOption = EngineChoice.auto,
    allow_plugins: PluginsOption = False,
    evidence: Annotated[bool, typer.Option("--evidence", help="Print each claim's statement and evidence.")] = False,
    claim: Annotated[
        str | None, typer.Option(metavar="ID", help="Check one claim, such as theorem-6, and print its evidence.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the paper's claims, in general or in your scenario.

    The paper is arXiv 2412.00980, first version. Exits with 0 once finished, whatever the verdicts.
    """
    from gametools.paper.audit import audit

    if scenario is None and assignments:
        raise InputError("--set changes a scenario, and none was given. Name one: gametools audit SCENARIO.")
    with working():
        opened = None if scenario is None else open_scenario(scenario, assignments, allow_plugins)
        result = audit(opened, engine.value, claim=claim)
    finish(result.explain() if evidence else result, as_json)
