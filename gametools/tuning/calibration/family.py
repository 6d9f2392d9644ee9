"""The games that differ from a scenario only by a multiple of its schedule."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.checking.beside_simulation import can_prove
from gametools.checking.groups import count_coalitions, groups_of
from gametools.checking.response import Group
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.rules import Game
from gametools.game.scenario import Scenario
from gametools.tuning.calibration.trial import Trial


def rounded(values: Array, digits: int) -> Array:
    return np.array([float(f"{value:.{digits}g}") for value in values])


def roundest(low: float, high: float) -> float:
    """A number of few digits between two positive ones, so that what is printed is what was checked."""
    middle = low + (high - low) / 2
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 13))
    return next((value for value in shortened if low <= value <= high), middle)


def near(multiple: float, width: float) -> float:
    return roundest(multiple / (1 + width), multiple * (1 + width))


def between(first: float, second: float) -> float:
    """Near the geometric mean."""
    return near(math.sqrt(first) * math.sqrt(second), min(abs(math.log(first / second)) / 8, 0.2))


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
        if scenario.payment.rule in ("score", "audited-groves"):
            raise InputError(
                f'payment.rule = "{scenario.payment.rule}" has no constant to calibrate. '
                "`gametools repair` tunes what it has, and sets it beside the other rules."
            )
        is_schedule = (isinstance(given, str) or np.ndim(given) > 0) and game.constants.any()
        return cls(scenario, game.constants if is_schedule else np.ones(game.rounds), engine)

    @property
    def game(self) -> Game:
        return self.scenario.game

    @cached_property
    def usual_constants(self) -> Array:
        """Under Rule (1), γ/2N: a lie's price then matches its effect on the loss."""
        game = self.game
        payment = game.charge.payment if game.charge and game.rule == "formula" else None
        size = 1.0 if payment is None else float(np.abs(payment.gram[0]).max()) or 1.0
        return game.step_sizes / (2 * game.clients * size * game.message_units**2)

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
        return self.reference.name == "exact"

    @cached_property
    def groups(self) -> list[Group]:
        return groups_of(self.game, None, self.reference.name)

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

    def trial(self, constants: Array) -> Trial:
        """Exactly what a user gets after typing in these constants."""
        return Trial(self.scenario.replace({"payment.constant": constants}), self.requested_engine)
