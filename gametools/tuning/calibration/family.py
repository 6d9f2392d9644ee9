"""The games that differ from a scenario only by a multiple of its schedule."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.checking.respond import can_prove, count_coalitions, groups_of
from gametools.checking.response import Group
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.game import Game
from gametools.game.scenario import Scenario
from gametools.tuning.search import roundest
from gametools.tuning.trial import PaymentTrial


def rounded(values: Array, digits: int) -> Array:
    return np.array([float(f"{value:.{digits}g}") for value in values])


@dataclass(frozen=True, eq=False)
class PaymentFamily:
    scenario: Scenario
    shape: Array
    requested_engine: str

    @classmethod
    def of(cls, scenario: Scenario, engine: str) -> "PaymentFamily":
        """A schedule of zeros has no multiples to choose from, so it counts as the number 0."""
        game, given = scenario.game, scenario.payment.constant
        if (rule := game.rule).tuned_by != "constant":
            raise InputError(
                f'payment.rule = "{rule.name}" has no constant to calibrate. `gametools repair` tunes every rule. '
                "To calibrate Rule (1), add --set payment.rule=squared-norm."
            )
        is_schedule = (isinstance(given, str) or np.ndim(given) > 0) and game.constants.any()
        return cls(scenario, game.constants if is_schedule else np.ones(game.rounds), engine)

    @property
    def game(self) -> Game:
        return self.scenario.game

    @cached_property
    def usual_constants(self) -> Array:
        """Under Rule (1), γ/2N: a lie's price then matches its effect on the loss. A formula may have any size."""
        game = self.game
        return game.step_sizes / (2 * game.clients * game.rule.usual_size * game.message_units**2)

    @cached_property
    def natural(self) -> float:
        """Where the last paid round has its usual constant."""
        last = np.flatnonzero(self.shape)[-1]
        multiple = float(self.usual_constants[last]) / float(self.shape[last])
        if not 0 < multiple * float(self.shape.max()) < 1e250:
            raise InputError("payment.constant spans too many powers of ten to scale. Give a number instead.")
        return roundest(0.9 * multiple, 1.1 * multiple)

    @cached_property
    def reference(self) -> Engine:
        return self.engine_at(self.natural)

    @property
    def is_exact(self) -> bool:
        return self.reference.is_exact

    @cached_property
    def groups(self) -> list[Group]:
        return groups_of(self.reference)

    @property
    def lists_every_group(self) -> bool:
        return len(self.groups) == self.game.clients + count_coalitions(self.game, None)

    @cached_property
    def has_convex_proof(self) -> bool:
        return not self.is_exact and self.requested_engine != "simulation" and can_prove(self.reference.game)

    def constants_at(self, multiple: float) -> Array:
        return rounded(multiple * self.shape, 14)

    def engine_at(self, multiple: float) -> Engine:
        return choose_engine(self.game.with_constants(self.constants_at(multiple)), self.requested_engine)

    def trial(self, constants: Array) -> PaymentTrial:
        """Exactly what a user gets after typing in these constants."""
        return PaymentTrial(self.scenario.replace({"payment.constant": constants}), self.requested_engine)
