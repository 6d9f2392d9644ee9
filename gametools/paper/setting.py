"""The numbers that the paper's bounds depend on."""

import dataclasses
import numbers as number_kinds
import sys
from dataclasses import dataclass
from typing import Any

from gametools.base.arrays import Array, one_each
from gametools.base.errors import InputError, require_at_most
from gametools.base.limits import MAX_ROUNDS
from gametools.game import schedules
from gametools.game.fields import numbers


def nonnegative(value: Any, name: str, depth: int = 0) -> Array:
    try:
        return numbers(value, depth, least=0, largest=sys.float_info.max)
    except ValueError as error:
        raise InputError(f"{name} {error}.") from None


@dataclass(frozen=True, kw_only=True, eq=False)
class Setting:
    """The paper's symbols by name. Vary one with `dataclasses.replace`.

    Parameters
    ----------
    clients, rounds, epsilon
        N, T and ε.
    step_size
        γ: a number, or one per round. The default is Theorem 9's schedule.
    convexity, smoothness, lipschitz, diameter
        m, H, L and R.
    noise, noise_lipschitz, noise_growth
        σ, D and M_V. Theorem 9's M is σ².
    gradient_gap, variance_gap
        ζ and ρ, of Assumptions 1 and 2.
    """

    clients: int
    rounds: int
    epsilon: float
    step_size: Any = None
    convexity: float = 1.0
    smoothness: float = 1.0
    lipschitz: float = 1.0
    diameter: float = 1.0
    noise: float = 0.0
    noise_lipschitz: float = 0.0
    noise_growth: float = 0.0
    gradient_gap: float = 0.0
    variance_gap: float = 0.0

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type is float:
                vars(self)[field.name] = nonnegative(value, field.name)[()]
            elif field.type is int and not (isinstance(value, number_kinds.Integral) and int(value) >= 1):
                raise InputError(f"{field.name} is {value!r}. Give a whole number from 1.")
        require_at_most(self.rounds, MAX_ROUNDS, "rounds", "Use fewer.")
        if self.epsilon == 0:
            raise InputError("epsilon is 0, and the paper's constants divide by it. Give a positive one.")
        if not 0 < self.convexity <= self.smoothness:
            raise InputError("The paper needs 0 < convexity ≤ smoothness. Correct one of them.")
        if self.step_size is not None:
            given = nonnegative(self.step_size, "step_size", 1)
            one_each(given, self.rounds, "step_size", "round")
            vars(self)["step_size"] = given

    @property
    def curvature(self) -> schedules.Curvature:
        return schedules.Curvature(self.convexity, self.smoothness, self.noise_lipschitz, self.noise_growth)

    @property
    def steps(self) -> Array:
        """γ_t for each round."""
        if self.step_size is None:
            return schedules.theorem9_steps(self.curvature, self.clients, self.rounds)
        return one_each(self.step_size, self.rounds, "step_size", "round")
