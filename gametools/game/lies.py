"""The kinds of lie that a scenario may allow, one class for each.

Searches, proofs and reports ask a kind what its lies can do, and never which kind it is. The base class answers as for
lies that can do anything, so a new kind gets no bound from a proof that does not cover it.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

from gametools.base.text import number
from gametools.game.actions import ActionSet
from gametools.game.strategy import Strategy


@dataclass(frozen=True)
class Lies:
    """What one client may send in place of its true message g."""

    actions: ActionSet
    """The scenario's scalings. Where lies go beyond scalings, only the commands about scalings read them."""

    only_scales: ClassVar[bool] = False
    """Whether every message is a·g, with a in ``actions``."""
    only_adds_bias: ClassVar[bool] = False
    """Whether every message is g plus a vector that was fixed beforehand."""
    may_bias: ClassVar[bool] = True
    """Whether any fixed vector may be added."""
    is_unrestricted: ClassVar[bool] = False
    """Whether every message is allowed."""

    @property
    def is_constant(self) -> bool:
        """Whether the lie must be the same in every round."""
        return False

    @property
    def may_react(self) -> bool:
        """Whether a lie may depend on what the client has seen."""
        return True

    @property
    def is_adaptive(self) -> bool:
        """Whether it reacts, but only by its choice of scaling. A witness is then a policy, which must be sampled."""
        return self.may_react and not self.may_bias

    @property
    def max_noise(self) -> float:
        """The largest root-mean-square norm of added noise that is searched."""
        return 0.0

    @property
    def without_noise(self) -> "Lies":
        """What is left where ``max_noise`` is 0."""
        return self

    @property
    def features(self) -> dict[str, str]:
        """How it differs from the paper's scalings, for `Game.unsupported`. Engines and proofs name what they cover.

        So a subclass that allows other lies than its parent must have a feature of its own.
        """
        return {"lies": f"the lies are {self.phrase}"}

    @property
    def phrase(self) -> str:
        """What follows "no client can gain by"."""
        raise NotImplementedError

    @property
    def label(self) -> str:
        """A word or two for a figure."""
        return self.phrase

    def allows(self, strategy: Strategy) -> bool:
        """For one client, or one member of a coalition."""
        raise NotImplementedError

    def left_out(self, rounds: int) -> list[str]:
        """The lies that a certificate against these does not cover, in words."""
        return ["any other message"]

    def fixed_scalings(self) -> "Scalings":
        """The lies that a command about scalings works with."""
        return (ConstantScaling if self.is_constant else Scalings)(self.actions)


class Scalings(Lies):
    """The paper's lies: a scaling for each round, fixed before training starts."""

    schedule: ClassVar[str] = "per-round"
    only_scales = True
    may_bias = False
    may_react = False

    @property
    def features(self) -> dict[str, str]:
        return {"schedule": "deviation.schedule is not per-round"} if self.is_constant or self.may_react else {}

    @property
    def phrase(self) -> str:
        return f"any {self.schedule} scaling with {self.actions}"

    @property
    def label(self) -> str:
        return f"{self.actions}, {self.schedule}" if self.features else str(self.actions)

    def allows(self, strategy: Strategy) -> bool:
        return (
            bool(self.actions.contains(strategy.scalings).all())
            and (strategy.noise, strategy.bias, strategy.feedback) == (None, None, None)
            and (self.may_react or strategy.policy is None)
            and (not self.is_constant or len(set(strategy.scalings)) == 1)
        )

    def left_out(self, rounds: int) -> list[str]:
        others = {
            f"scalings outside {self.actions}": self.actions != ActionSet(),
            "scalings that change over the rounds": self.is_constant and rounds > 1,
            "scalings that react to the run": not self.may_react,
        }
        return [*(lies for lies, is_left_out in others.items() if is_left_out), "a bias", "any other message"]


class ConstantScaling(Scalings):
    """One scaling for all the rounds."""

    schedule = "constant"
    is_constant = True


class AdaptiveScalings(Scalings):
    """Each round's scaling is chosen after seeing the run so far and the true message."""

    schedule = "adaptive"
    may_react = True


@dataclass(frozen=True)
class AddedNoise(Lies):
    """One of the ``scalings``, plus isotropic noise of mean zero. Its size follows the same schedule."""

    scalings: Scalings
    largest: float

    may_bias = False

    @property
    def is_constant(self) -> bool:
        return self.scalings.is_constant

    @property
    def may_react(self) -> bool:
        return self.scalings.may_react

    @property
    def max_noise(self) -> float:
        return self.largest

    @property
    def without_noise(self) -> Scalings:
        return self.scalings

    @property
    def features(self) -> dict[str, str]:
        return {**self.scalings.features, "max_noise": "deviation.max_noise is above 0"}

    @property
    def phrase(self) -> str:
        before = f"any {self.scalings.schedule}" if self.actions.is_single_point else f"{self.scalings.phrase} and"
        return f"{before} added noise of norm up to {number(self.largest)}"

    @property
    def label(self) -> str:
        return f"{self.scalings.label}, noise"

    def allows(self, strategy: Strategy) -> bool:
        norms = set(strategy.noise or (0,))
        is_allowed = max(norms) <= self.largest and (len(norms) == 1 or not self.is_constant)
        return is_allowed and self.scalings.allows(replace(strategy, noise=None))

    def left_out(self, rounds: int) -> list[str]:
        return self.scalings.left_out(rounds)


_BEYOND_SCALINGS = {"messages": "deviation.messages allows more than scalings"}


class Biases(Lies):
    """A vector for each round, fixed before training starts, is added to the true message."""

    phrase, label = "any bias", "bias"
    features = _BEYOND_SCALINGS
    only_adds_bias = True
    may_react = False

    def allows(self, strategy: Strategy) -> bool:
        return set(strategy.scalings) == {1} and (strategy.noise, strategy.policy, strategy.feedback) == (None,) * 3

    def left_out(self, rounds: int) -> list[str]:
        return ["scalings", "messages that react to the run"]


class AnyMessage(Lies):
    """Each message may be any function of the run so far and of the true message."""

    phrase = "any message"
    features = _BEYOND_SCALINGS
    is_unrestricted = True

    def allows(self, strategy: Strategy) -> bool:
        return True

    def left_out(self, rounds: int) -> list[str]:
        return []


SCHEDULES: dict[str, type[Scalings]] = {kind.schedule: kind for kind in (Scalings, ConstantScaling, AdaptiveScalings)}
"""By the value of ``deviation.schedule``, which chooses the kind where ``deviation.messages`` is ``"scaled"``."""
MESSAGES: dict[str, type[Lies]] = {"biased": Biases, "any": AnyMessage}
"""By the other values of ``deviation.messages``."""
