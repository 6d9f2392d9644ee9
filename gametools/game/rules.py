"""The game as the engines read it: every default filled in, every schedule a number per round."""

import dataclasses
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, frozen
from gametools.base.errors import InputError, suggest
from gametools.game.actions import ActionSet
from gametools.game.domains import Domain
from gametools.game.population import Population
from gametools.game.settings import Simulation
from gametools.game.strategy import Strategy


@dataclass(frozen=True, kw_only=True, eq=False)
class Game:
    """θ_{t+1} = Π(θ_t − γ_t · aggregate(messages)), and U_i = −Σ_j W_ij F_j(θ_{T+1}) − Σ_t C_t rule(messages)_i."""

    population: Population
    reward_weights: Array | None
    """W, or ``None`` for the identity."""
    start: Array
    step_sizes: Array
    domain: Domain | None
    aggregator: Any
    """A name or the user's function."""
    trim: float
    local_steps: int
    rule: Any
    """A name or the user's function."""
    constants: Array
    actions: ActionSet
    schedule: str
    max_noise: float
    epsilon: float
    simulation: Simulation

    @property
    def clients(self) -> int:
        return self.population.count

    @property
    def rounds(self) -> int:
        return len(self.step_sizes)

    @property
    def dimension(self) -> int:
        return self.population.dimension

    def truthful_profile(self) -> Array:
        """Everyone's scalings, (N, T), when nobody lies."""
        return np.ones((self.clients, self.rounds))

    def rewards(self, losses: Array) -> Array:
        """From everyone's losses (..., N) to everyone's rewards."""
        return -losses if self.reward_weights is None else -losses @ self.reward_weights.T

    def allows(self, strategy: Strategy) -> bool:
        return (
            bool(self.actions.contains(strategy.scalings).all())
            and max(strategy.noise or (0,)) <= self.max_noise
            and (strategy.policy is None or self.schedule == "adaptive")
            and (self.schedule != "constant" or strategy.kind in ("truthful", "constant"))
        )

    def with_constants(self, constants: ArrayLike) -> "Game":
        return dataclasses.replace(self, constants=frozen(np.broadcast_to(constants, self.rounds)))

    def find_client(self, client: int | str) -> int:
        """A client's index, from its number or else its name."""
        names = self.population.names
        if isinstance(client, str) and not (client.isascii() and client.removeprefix("-").isdigit()):
            if client not in names:
                raise InputError(f"There is no client {client!r}. {suggest(client, names)}")
            return names.index(client)
        try:
            index = int(client[:20]) if isinstance(client, str) else operator.index(client)
        except TypeError:
            raise InputError(f"A client is given by its number or its name, not by {client!r}.") from None
        if 0 <= index < self.clients:
            return index
        if client in names:
            return names.index(str(client))
        raise InputError(f"There is no client {index}. Choose a client from 0 to {self.clients - 1}.")
