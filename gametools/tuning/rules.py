"""The payment rules as ``calibrate`` and ``repair`` see them. No other module of this folder tests a rule's name."""

from dataclasses import dataclass
from typing import Literal

from gametools.game.fields import describe
from gametools.game.scenario import Scenario

KNOWLEDGE = ("the messages", "each client's curvature", "a secret sample of each client's data")
"""What a rule may need the server to know, from the least to the most."""


@dataclass(frozen=True)
class TunableRule:
    name: str
    """A value of ``payment.rule``, ``formula``, or a plug-in's name."""
    title: str
    parameters: Literal["none", "constant", "tau and floor"] = "constant"
    server_knows: str = KNOWLEDGE[0]
    is_the_papers: bool = False
    """Theorem 6 gives a schedule for the paper's rule alone."""

    def applied_to(self, scenario: Scenario) -> Scenario:
        """The scenario's own rule keeps its keys, and so the curvatures that the server believes."""
        return scenario if self == rule_of(scenario) else scenario.replace({"payment": {"rule": self.name}})


_BUILT_IN = (
    TunableRule("none", "no payment", "none"),
    TunableRule("squared-norm", "Rule (1)", is_the_papers=True),
    TunableRule("distance", "the distance rule"),
    TunableRule("score", "the score rule", "tau and floor", KNOWLEDGE[1]),
    TunableRule("audited-groves", "audited Groves", "none", KNOWLEDGE[2]),
)


def rule_named(name: str) -> TunableRule:
    own = TunableRule(name, "your formula" if name == "formula" else name)
    return next((rule for rule in _BUILT_IN if rule.name == name), own)


def rule_of(scenario: Scenario) -> TunableRule:
    return rule_named("formula" if scenario.payment.formula is not None else str(describe(scenario.payment.rule)))


def rules_for(scenario: Scenario) -> list[TunableRule]:
    """Between two that are equally good, the earlier is recommended."""
    own = rule_of(scenario)
    return [_BUILT_IN[0], *[own] * (own not in _BUILT_IN), *_BUILT_IN[1:]]
