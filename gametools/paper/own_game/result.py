"""The audit of one scenario, and its report."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from gametools.base.report import Report, Table
from gametools.base.text import client_label, number
from gametools.checking.explanation import lies_covered
from gametools.checking.result import data_notes
from gametools.game.scenario import Scenario
from gametools.paper.own_game.case import AuditedGame, Hypothesis, epsilon_of, foreign_features
from gametools.paper.own_game.constants import MEANINGS, Constant
from gametools.paper.own_game.proposition_8 import proposition8_check
from gametools.paper.own_game.small_lies import plays_tried
from gametools.paper.own_game.theorem_6 import theorem6_checks
from gametools.paper.own_game.theorem_9 import theorem9_check
from gametools.paper.own_game.training_alone import Prospects, prospects
from gametools.paper.own_game.verdicts import CLAIMS, Check, unsettled
from gametools.paper.presentation import Audit, find_claim
from gametools.tables.summary import DataSummary

_PHRASES = {
    "fails-here": "Fails here",
    "holds-here": "Holds here",
    "unknown": "Unknown",
    "not-applicable": "Not applicable",
}
_REASONS = {"fails-here": "a play breaks it", "holds-here": "shown", "unknown": "neither shown nor broken"}


@dataclass(frozen=True, kw_only=True, repr=False)
class ScenarioAudit(Audit):
    """The paper's bounds beside what happens in one game. ``epsilon`` is the ε inside the bounds."""

    claims: tuple[Check, ...]
    constants: Mapping[str, Constant]
    hypotheses: tuple[Hypothesis, ...]
    clients: tuple[Prospects, ...]
    epsilon: float
    lies: str | None = None
    """Those that were searched and bounded, in words."""
    engine: str
    scenario: dict[str, Any]
    data: DataSummary | None

    def summary(self) -> Report:
        groups = {phrase: [c.id for c in self.claims if c.verdict == verdict] for verdict, phrase in _PHRASES.items()}
        headline = " ".join(f"{phrase}: {', '.join(ids)}." for phrase, ids in groups.items() if ids)
        claims = tuple((c.id, c.verdict, c.actual, c.bound_cell(), _reason(c)) for c in self.claims)
        clients = tuple(
            (client_label(c.client, c.name), c.payment, c.loss, c.utility, c.utility_alone, c.better_alone)
            for c in self.clients
        )
        columns = ("client", "payment", "loss", "utility", "utility alone", "better alone")
        tables = [Table(("claim", "verdict", "actual", "bound", "why"), claims)]
        tables += [Table(columns, clients, "When all are truthful")] * (len(claims) > 1 and bool(clients))
        holds = any(name.startswith("theorem-6") for name in groups[_PHRASES["holds-here"]])
        reach = f"For Theorem 6 that covers {self.lies}, and no other lie." if holds else None
        return Report(headline, tuple(tables), tuple(self._notes()), reach)

    def background(self) -> tuple[Table, ...]:
        constants = tuple((name, each.value, each.kind, MEANINGS[name]) for name, each in self.constants.items())
        hypotheses = tuple((each.id, each.status, each.detail) for each in self.hypotheses)
        return (
            Table(("constant", "value", "known as", "meaning"), constants, "The paper's constants"),
            Table(("hypothesis", "status", "detail"), hypotheses, "The paper's hypotheses"),
        )

    def _notes(self) -> list[str]:
        unmet = {name for check in self.claims for name in check.unmet}
        notes = [f"{each.id} ({each.status}): {each.detail}." for each in self.hypotheses if each.id in unmet]
        notes.append(
            f"The bounds are those of arXiv 2412.00980, first version, at ε = {number(self.epsilon)}. "
            f"Engine: {self.engine}."
        )
        if self.constants["R"].value is not None and not self.scenario.get("protocol", {}).get("domain"):
            notes.append("With no protocol.domain, Θ is the hull of the start and the optima.")
        if len(self.claims) > 1 and any(row.utility_alone is None for row in self.clients):
            notes.append("A dash under 'utility alone' means that training alone diverges.")
        return [*notes, *data_notes(self.data)]


def _reason(check: Check) -> str:
    if not check.unmet:
        return _REASONS[check.verdict]
    return f"needs {check.unmet[0]}" + f" and {len(check.unmet) - 1} more" * (len(check.unmet) > 1)


def checks(case: AuditedGame, wanted: list[str]) -> list[Check]:
    made = theorem6_checks(case) if any(name.startswith("theorem-6") for name in wanted) else []
    if not all(name.startswith("theorem-6") for name in wanted):
        plays = plays_tried(case)
        made += [proposition8_check(case, plays), *(theorem9_check(case, plays, truthful=t) for t in (False, True))]
    return [check for check in made if check.id in wanted]


def audit_scenario(scenario: Scenario, engine: str, only: str | None = None) -> ScenarioAudit:
    wanted = list(CLAIMS) if only is None else [find_claim(only, list(CLAIMS))]
    result = partial(
        ScenarioAudit, epsilon=epsilon_of(scenario), scenario=scenario.to_dict(), data=scenario.game.population.data
    )
    if foreign := foreign_features(scenario.game):
        unmet = (Hypothesis("papers-game", "fails", f"this is not the paper's game, as {'; '.join(foreign)}"),)
        claims, unknown = tuple(unsettled(name, unmet) for name in wanted), dict.fromkeys(MEANINGS, Constant())
        return result(claims=claims, constants=unknown, hypotheses=unmet, clients=(), engine="none")
    case = AuditedGame(scenario, engine)
    return result(
        claims=tuple(checks(case, wanted)),
        constants=case.constants,
        hypotheses=tuple(case.hypotheses.values()),
        clients=prospects(case.engine),
        lies=lies_covered(case.game),
        engine=case.engine.name,
    )
