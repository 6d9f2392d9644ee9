"""A scenario with the results that its figures share, each computed once."""

from functools import cached_property

from gametools.base.errors import InputError
from gametools.checking.check import check
from gametools.checking.response import Response
from gametools.checking.result import CheckResult
from gametools.engines.history import History, histories
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.scenario import Scenario

_LIGHT_REPLICATES = 64


class Study:
    """``notes`` gathers what a reader must know about the figure in hand."""

    def __init__(self, source: Scenario | CheckResult, engine: str = "auto") -> None:
        if isinstance(source, CheckResult):
            self.check = source
            engine = engine if source.requested_engine == "auto" else source.requested_engine
            source = source.source
        elif not isinstance(source, Scenario):
            raise InputError(f"This plot needs a Scenario or the result of check, not a {type(source).__name__}.")
        self.scenario, self.game, self.requested_engine = source, source.game, engine
        self.engine: Engine = choose_engine(source, engine)
        self.notes: list[str] = []

    @cached_property
    def check(self) -> CheckResult:
        return self.checked(self.scenario)

    def checked(self, scenario: Scenario, client: int | None = None) -> CheckResult:
        """A figure shows brackets, so the exact engine narrows them after the verdict too."""
        return check(scenario, client, engine=self.requested_engine, thorough=self.engine.is_exact)

    @property
    def best_lie(self) -> Response:
        """The client or coalition that was found to gain most."""
        responses = self.check.responses
        return max(responses, key=lambda each: (each.unbounded, not each.diverged, each.gain))

    @cached_property
    def histories(self) -> tuple[History, History]:
        """Of truthful play, and of the best lie."""
        return histories(self.engine, self.best_lie.client, self.best_lie.witness)

    @property
    def is_costly(self) -> bool:
        return self.engine.is_costly

    def lightened(self) -> Scenario:
        """The scenario for runs beyond its own check: if it is costly, with fewer replicates."""
        if not self.is_costly or self.game.simulation.replicates <= _LIGHT_REPLICATES:
            return self.scenario
        self.notes.append(f"The game is costly, so runs beyond its own check have {_LIGHT_REPLICATES} replicates.")
        return self.scenario.replace({"simulation.replicates": _LIGHT_REPLICATES})
