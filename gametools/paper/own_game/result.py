"""The audit of one scenario, and its report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.base.text import client_label, number
from gametools.game.scenario import Scenario
from gametools.paper.own_game.case import Case, Hypothesis
from gametools.paper.own_game.constants import MEANINGS, Constant
from gametools.paper.own_game.gains import theorem6_checks
from gametools.paper.own_game.nudges import approximately_truthful_plays, proposition8_check, theorem9_checks
from gametools.paper.own_game.participation import MAX_CLIENTS_TRAINED_ALONE, Participation, participation
from gametools.paper.own_game.verdicts import Check

_PHRASES = {
    "fails-here": "Fails here",
    "holds-here": "Holds here",
    "unknown": "Unknown",
    "not-applicable": "Not applicable",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class ScenarioAudit(Result):
    """The paper's bounds beside what happens in one game. ``epsilon`` is the ε inside the bounds."""

    claims: tuple[Check, ...]
    constants: Mapping[str, Constant]
    hypotheses: tuple[Hypothesis, ...]
    clients: tuple[Participation, ...]
    epsilon: float
    engine: str
    scenario: dict[str, Any]

    def report(self) -> Report:
        groups = {
            phrase: [check.id for check in self.claims if check.verdict == verdict]
            for verdict, phrase in _PHRASES.items()
        }
        headline = " ".join(f"{phrase}: {', '.join(ids)}." for phrase, ids in groups.items() if ids)
        details = [
            f"\n{check.id}: {check.statement}\n- " + check.evidence.replace("\n", "\n- ") for check in self.claims
        ]
        return Report(headline, self._tables(), (*self._notes(), *details))

    def _tables(self) -> tuple[Table, ...]:
        claims = [(check.id, check.verdict, check.actual, check.bound_cell()) for check in self.claims]
        constants = [(name, each.value, each.kind, MEANINGS[name]) for name, each in self.constants.items()]
        hypotheses = [(each.id, each.status, each.detail) for each in self.hypotheses]
        clients = [
            (
                client_label(row.client, row.name),
                row.payment,
                row.loss,
                row.utility,
                row.utility_alone,
                row.better_alone,
            )
            for row in self.clients
        ]
        columns = ("client", "payment", "loss", "utility", "utility alone", "better alone")
        return (
            Table(("claim", "verdict", "actual", "bound"), tuple(claims)),
            Table(("constant", "value", "known as", "meaning"), tuple(constants)),
            Table(("hypothesis", "status", "detail"), tuple(hypotheses)),
            Table(columns, tuple(clients), "When all are truthful"),
        )

    def _notes(self) -> list[str]:
        notes = [
            f"The bounds are those of arXiv 2412.00980, first version, at ε = {number(self.epsilon)}. "
            f"Engine: {self.engine}."
        ]
        if not self.scenario.get("protocol", {}).get("domain"):
            notes.append("With no protocol.domain, Θ is the hull of the start and the optima.")
        if any(row.utility_alone is None for row in self.clients):
            notes.append(
                "A dash under 'utility alone' means that training alone diverges, or that the client is "
                f"past the first {MAX_CLIENTS_TRAINED_ALONE}."
            )
        return notes


def audit_scenario(scenario: Scenario, engine: str) -> ScenarioAudit:
    case = Case(scenario, engine)
    plays = approximately_truthful_plays(case)
    return ScenarioAudit(
        claims=(*theorem6_checks(case), proposition8_check(case, plays), *theorem9_checks(case, plays)),
        constants=case.constants,
        hypotheses=tuple(case.hypotheses.values()),
        clients=participation(case.engine),
        epsilon=case.epsilon,
        engine=case.engine.name,
        scenario=scenario.to_dict(),
    )
