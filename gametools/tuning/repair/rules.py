"""The rules that ``repair`` tries, and what each asks of the server."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gametools.game.fields import describe
from gametools.game.scenario import Scenario
from gametools.tuning.calibration.trial import Trial
from gametools.tuning.repair.tuning import over_constants, over_score, without_constants

DEMANDS = ("the messages", "each client's curvature", "a secret sample of each client's data")
"""What the server must know, from the least to the most."""


@dataclass(frozen=True)
class Rule:
    name: str
    tune: Callable[[Scenario, str], Iterator[Trial]] = over_constants
    demand: int = 0
    """An index into ``DEMANDS``."""

    def applied_to(self, scenario: Scenario) -> Scenario:
        """The scenario's own rule keeps its keys, and so the curvatures that the server believes."""
        return scenario if self.name == name_of(scenario) else scenario.replace({"payment": {"rule": self.name}})


_BUILT_IN = (
    Rule("none", without_constants),
    Rule("squared-norm"),
    Rule("distance"),
    Rule("score", over_score, demand=1),
    Rule("audited-groves", without_constants, demand=2),
)


def name_of(scenario: Scenario) -> str:
    return "formula" if scenario.payment.formula is not None else str(describe(scenario.payment.rule))


def rules_for(scenario: Scenario) -> dict[str, Rule]:
    """Between two that are equally good, the earlier is recommended."""
    own = [] if name_of(scenario) in (rule.name for rule in _BUILT_IN) else [Rule(name_of(scenario))]
    return {rule.name: rule for rule in (_BUILT_IN[0], *own, *_BUILT_IN[1:])}
