"""The games that differ from a scenario only by a multiple of its schedule."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.rules import Game
from gametools.game.scenario import Scenario
from gametools.solvers.check.check import check
from gametools.solvers.check.result import CheckResult


def rounded(values: Array, digits: int) -> Array:
    return np.array([float(f"{value:.{digits}g}") for value in values])


def roundest(low: float, high: float) -> float:
    """A number of few digits between two positive ones, so that what is printed is what was checked."""
    middle = low + (high - low) / 2
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 13))
    return next((value for value in shortened if low <= value <= high), middle)


def geometric_mean(first: float, second: float) -> float:
    return math.sqrt(first) * math.sqrt(second)


@dataclass(frozen=True, eq=False)
class Family:
    scenario: Scenario
    shape: Array
    requested_engine: str

    @classmethod
    def of(cls, scenario: Scenario, engine: str) -> "Family":
        """A schedule of zeros has no multiples to choose from, so it counts as the number 0."""
        game, given = scenario.game, scenario.payment.constant
        if scenario.payment.rule == "none":
            raise InputError(
                'payment.rule is "none", so no constant changes anything. '
                "To calibrate Rule (1), add --set payment.rule=squared-norm."
            )
        is_schedule = (isinstance(given, str) or np.ndim(given) > 0) and game.constants.any()
        return cls(scenario, game.constants if is_schedule else np.ones(game.rounds), engine)

    @property
    def game(self) -> Game:
        return self.scenario.game

    @cached_property
    def natural(self) -> float:
        """Where the last paid round has C = γ/2N: a lie's price then matches its pull on the loss."""
        last = np.flatnonzero(self.shape)[-1]
        multiple = float(self.game.step_sizes[last]) / (2 * self.game.clients) / float(self.shape[last])
        if not 0 < multiple * float(self.shape.max()) < 1e250:
            raise InputError("payment.constant spans too many powers of ten to scale. Give a number instead.")
        return roundest(0.9 * multiple, 1.1 * multiple)

    @cached_property
    def reference(self) -> Engine:
        return self.engine_at(self.natural)

    @property
    def is_exact(self) -> bool:
        return self.reference.name == "exact"

    def constants_at(self, multiple: float) -> Array:
        return rounded(multiple * self.shape, 14)

    def engine_at(self, multiple: float) -> Engine:
        return choose_engine(self.game.with_constants(self.constants_at(multiple)), self.requested_engine)

    def check(self, constants: Array) -> CheckResult:
        """Exactly what a user gets from ``check`` after typing in these constants."""
        return check(self.scenario.replace({"payment.constant": constants}), engine=self.requested_engine)
