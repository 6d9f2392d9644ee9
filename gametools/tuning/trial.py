"""One choice of payments: searched when its gains are wanted, and proved only on request."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from gametools.checking.respond import completed, first_responses, groups_of, respond, searches_in_steps
from gametools.checking.response import BestResponses, Response
from gametools.checking.result import CheckResult, conclude
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.scenario import Scenario

PASSING = ("certified", "no-violation-found")


class PaymentTrial:
    def __init__(self, scenario: Scenario, requested_engine: str) -> None:
        self.scenario, self.requested_engine = scenario, requested_engine
        self._checked: CheckResult | None = None

    @cached_property
    def engine(self) -> Engine:
        return choose_engine(self.scenario, self.requested_engine)

    def changed(self, changes: Mapping[str, Any]) -> "PaymentTrial":
        return PaymentTrial(self.scenario.replace(changes), self.requested_engine)

    @property
    def result(self) -> CheckResult:
        """The check if there has been one, and otherwise what a first search concludes."""
        return self._checked or self._conclude(self._searched)

    @property
    def responses(self) -> tuple[Response, ...]:
        return (self._checked or self._searched).responses

    @property
    def worst_gain(self) -> float:
        return max(math.inf if each.unbounded or each.diverged else each.gain for each in self.responses)

    @property
    def upper_bound(self) -> float | None:
        """For everyone who may lie, if that much is proved."""
        result, bounds = self.result, [each.upper_bound for each in self.responses if each.upper_bound is not None]
        return max(bounds) if len(bounds) == len(result.clients) + result.coalitions_allowed else None

    def check(self) -> CheckResult:
        """What ``check`` concludes. In simulation it goes on from the search that has been made."""
        if self._checked is None:
            if self.engine.is_exact:
                found = self._respond(prove=True)
            else:
                prove, is_short = self.requested_engine != "simulation", searches_in_steps(self.engine)
                found = completed(self.engine, self._searched, None, prove=prove, is_short=is_short)
            self._checked = self._conclude(found)
        return self._checked

    def narrow(self) -> None:
        """Check it, and on the exact engine go on past the verdict to the least bound."""
        if self.engine.is_exact:
            self._checked = self._conclude(self._respond(prove=True, thorough=True))
        self.check()

    def verdict(self) -> str:
        """That of ``check``. A proof is sought only where the search has found no violation."""
        return "violated" if self.result.verdict == "violated" else self.check().verdict

    @cached_property
    def _searched(self) -> BestResponses:
        return first_responses(self.engine, groups_of(self.engine))

    def _respond(self, *, prove: bool, thorough: bool = False) -> BestResponses:
        return respond(self.engine, groups_of(self.engine), prove=prove, thorough=thorough)

    def _conclude(self, found: BestResponses) -> CheckResult:
        return conclude(self.scenario, self.engine, None, found, rigorous=False)
