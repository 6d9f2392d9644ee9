"""What a proof is about, and what it gives.

A ``BestResponseProblem`` asks how much some deviators can gain. A ``GainProof`` answers with a ``Bound`` on that, or
with a ``Refusal``. A search may choose a proof's multipliers in any way, since the proof checks them.
"""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import PlainValidator

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.engines.exact.arithmetic import FLOATS, Arithmetic
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.play import Baseline, Play
from gametools.engines.exact.rounding import tolerances
from gametools.game.game import Game
from gametools.proofs.limits import Limits

Numbers = Annotated[Any, PlainValidator(lambda values: np.asarray_chkfinite(values, dtype=float))]
"""An array, as a proof holds it and a file spells it."""
OptionalNumbers = Annotated[Any, PlainValidator(lambda values: values and np.asarray_chkfinite(values, dtype=float))]


class Refusal(Exception):
    """The proof does not go through, for the reason in the message. That shows nothing about the game."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Refusal(reason)


@dataclass(frozen=True, eq=False)
class BestResponseProblem:
    """The most that ``members`` can gain together over ``profile``, by the lies that the game allows."""

    game: Game
    members: tuple[int, ...]
    profile: Array | None = None
    numbers: Arithmetic = FLOATS
    separate: bool | None = None
    """Whether coordinates that never interact are held as separate blocks. By default the engine chooses."""

    @classmethod
    def on(cls, engine: ExactEngine, members: tuple[int, ...], profile: Array | None) -> "BestResponseProblem":
        """One that shares an engine, and so the work of compiling the game."""
        problem = cls(engine.game, members, profile)
        vars(problem)["engine"] = engine
        return problem

    def forget(self) -> None:
        """Free the recursions' arrays, which are worked out again when they are needed."""
        for name in "baseline", "joint", "coupled", "without_noise":
            vars(self).pop(name, None)

    @cached_property
    def engine(self) -> ExactEngine:
        try:
            return ExactEngine(self.game, self.numbers, self.separate)
        except InputError as error:
            raise Refusal(str(error)) from None

    @cached_property
    def baseline(self) -> Baseline:
        """The play that gains are measured from, with the members taking turns: one sender in each of its rounds."""
        return self.engine.baseline([self.members], self.profile)

    @cached_property
    def joint(self) -> Baseline:
        """With the members sending together; if their lies may react, knowing which of them are present."""
        if len(self.members) == 1:
            return self.baseline
        by_presence = self.game.participation is not None and self.may_react
        return self.engine.joint(self.members, self.profile, by_presence)

    @cached_property
    def coupled(self) -> "BestResponseProblem":
        """The same, with all coordinates in one block."""
        if self.engine.mechanism.blocks == 1:
            return self
        return BestResponseProblem(self.game, self.members, self.profile, self.numbers, separate=False)

    @cached_property
    def without_noise(self) -> "BestResponseProblem":
        """The same, for the lies that add no noise."""
        engine = self.engine.without_noise
        problem = dataclasses.replace(self, game=engine.game)
        vars(problem)["engine"] = engine
        return problem

    @property
    def may_react(self) -> bool:
        return self.game.lies.may_react

    @cached_property
    def limits(self) -> Limits:
        return Limits.of(self.game.actions, self.game.rounds * len(self.members))

    @property
    def only_adds_a_bias(self) -> bool:
        """Whether every allowed lie is the members' own play plus fixed vectors."""
        is_truthful = self.profile is None or bool(np.all(self.profile[list(self.members)] == 1))
        return self.game.lies.only_adds_bias and is_truthful

    def require_fixed_scalings(self) -> None:
        # With nothing random to react to, a policy is a fixed sequence.
        is_fixed = not self.may_react or not self.engine.is_random
        require(self.game.lies.only_scales and is_fixed, "it covers only fixed scalings")


@dataclass(frozen=True, eq=False)
class Bound:
    """No allowed lie gains more than ``value``; if that is infinite, the gain has no limit. Only proofs make one."""

    value: float
    proof: "GainProof"
    rounding: float = 0.0
    """The part of the value that only reflects ties which rounding cannot break."""


@dataclass(frozen=True, eq=False)
class GainProof:
    """The multipliers and other free choices of one argument. They may be anything: ``bound`` checks them."""

    name: ClassVar[str]

    def bound(self, problem: BestResponseProblem) -> Bound:
        """Raises ``Refusal`` unless the argument goes through in the problem's arithmetic."""
        raise NotImplementedError

    def at_most(self, value: float, rounding: float = 0.0) -> Bound:
        """The bound that this proof gives, which is never below the 0 that not deviating gains."""
        require(value < math.inf, "a step of it fails")
        return Bound(max(float(value), 0.0), self, rounding)


def most_gained(play: Play, more: Array) -> Array:
    """At least each row's gain plus ``more``."""
    numbers, is_finite = play.form.numbers, more < np.inf
    total = numbers.upper(play.gains + numbers.exactly(np.where(is_finite, more, 0))) + tolerances(play)
    return np.where(is_finite & (total < np.inf), total, np.inf)
