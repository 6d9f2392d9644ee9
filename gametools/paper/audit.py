"""Audit the paper's claims, in general or in one game."""

from typing import TYPE_CHECKING, overload

if TYPE_CHECKING:
    from gametools.game.scenario import Scenario
    from gametools.paper.ledger import Ledger
    from gametools.paper.own_game.result import ScenarioAudit


@overload
def audit(scenario: None = None, engine: str = "auto", *, claim: str | None = None) -> "Ledger": ...
@overload
def audit(scenario: "Scenario", engine: str = "auto", *, claim: str | None = None) -> "ScenarioAudit": ...
def audit(
    scenario: "Scenario | None" = None, engine: str = "auto", *, claim: str | None = None
) -> "Ledger | ScenarioAudit":
    """Check the claims of arXiv 2412.00980 (first version). The result's ``explain()`` shows the evidence.

    Parameters
    ----------
    scenario
        Without one, each claim is "proved", "refuted", "supported" or "unknown". With one, the
        paper's bounds are held against that game: "holds-here", "fails-here", "not-applicable"
        or "unknown".
    engine
        "auto", "exact" or "simulation", for the scenario.
    claim
        The id of one claim, such as "theorem-6", to check that alone and show its evidence.
    """
    result: Ledger | ScenarioAudit
    if scenario is None:
        from gametools.paper.ledger import ledger

        result = ledger(claim)
    else:
        from gametools.game.scenario import require_scenario
        from gametools.paper.own_game.result import audit_scenario

        result = audit_scenario(require_scenario(scenario).for_scalings(), engine, claim)
    return result if claim is None else result.explain()
