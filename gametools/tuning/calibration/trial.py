"""One choice of payments: searched when its gains are wanted, and proved only on request."""

from functools import cached_property

from gametools.checking.beside_simulation import with_proofs
from gametools.checking.check import check
from gametools.checking.groups import groups_of
from gametools.checking.respond import respond
from gametools.checking.response import Findings, Response
from gametools.checking.result import CheckResult, conclude
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.scenario import Scenario

PASSING = ("certified", "no-violation-found")


class Trial:
    def __init__(self, scenario: Scenario, requested_engine: str) -> None:
        self.scenario, self.requested_engine = scenario, requested_engine
        self.checked: CheckResult | None = None

    @cached_property
    def engine(self) -> Engine:
        return choose_engine(self.scenario, self.requested_engine)

    @cached_property
    def _found(self) -> Findings:
        return respond(self.engine, groups_of(self.scenario.game, None, self.engine.name), prove=False)

    @property
    def result(self) -> CheckResult:
        """The check if there has been one, and otherwise what a search alone concludes."""
        return self.checked or conclude(self.scenario, self.engine, None, self._found, rigorous=False)

    @property
    def responses(self) -> tuple[Response, ...]:
        return self._found.responses if self.checked is None else self.checked.responses

    def check(self) -> CheckResult:
        """What ``check`` returns. The simulator's search is the same with and without proofs, so it is run once."""
        if self.checked is None and self.engine.name == "exact":
            self.checked = check(self.scenario, engine=self.requested_engine)
        elif self.checked is None:
            found = self._found
            findings = found if self.requested_engine == "simulation" else with_proofs(self.scenario.game, found, None)
            self.checked = conclude(self.scenario, self.engine, None, findings, rigorous=False)
        return self.checked
