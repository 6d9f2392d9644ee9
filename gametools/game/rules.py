"""The game as the engines read it: every default filled in, every schedule a number per round."""

import dataclasses
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, frozen
from gametools.base.errors import InputError, suggest
from gametools.game.actions import ActionSet
from gametools.game.charges import Charge
from gametools.game.domains import Domain
from gametools.game.population import Population
from gametools.game.score import ScoreRule
from gametools.game.settings import Simulation
from gametools.game.strategy import Strategy


def _feature(plain: Any, phrase: str) -> Any:
    """A field with the value that the paper's plain game has, and what to call any other."""
    return dataclasses.field(default=plain, metadata={"phrase": phrase})


@dataclass(frozen=True, kw_only=True, eq=False)
class Game:
    """v ← β_t v + aggregate(messages)/unit, θ ← Π(θ − γ_t v), and U_i = −Σ_j W_ij F_j(θ_{T+1}) − its payments."""

    population: Population
    start: Array
    step_sizes: Array
    constants: Array
    charge: Charge | None
    """What the ``constants`` multiply, under a named rule or a formula."""
    score: ScoreRule | None
    trim: float
    momentum_on: str
    actions: ActionSet
    epsilon: float
    simulation: Simulation
    reward_weights: Array | None = _feature(None, "clients.reward_weights mixes the losses")
    domain: Domain | None = _feature(None, "protocol.domain projects")
    aggregator: Any = _feature("mean", "protocol.aggregator is not the mean")
    """A name or the user's function."""
    weights: Array | None = _feature(None, "protocol.weights are unequal")
    momentum: float = _feature(0.0, "protocol.momentum is above 0")
    participation: int | None = _feature(None, "protocol.participation leaves clients out")
    local_steps: int = _feature(1, "protocol.local_steps is above 1")
    message: str = _feature("gradient", "protocol.message is not the gradient")
    rule: Any = _feature("squared-norm", "the payment is not Rule (1)")
    """A name, ``"formula"``, or the user's function. Where nothing is paid, it is Rule (1) with constants of 0."""
    prior_std: float = _feature(0.0, "prior.optima_std is above 0")
    schedule: str = _feature("per-round", "deviation.schedule is not per-round")
    max_noise: float = _feature(0.0, "deviation.max_noise is above 0")
    messages: str = _feature("scaled", "deviation.messages allows more than scalings")
    coalition: int = _feature(1, "deviation.coalition is above 1")

    def unsupported(self, *understood: str) -> list[str]:
        """Each feature in use that is not among these fields. So what a caller has not heard of stops it."""

        def in_use(name: str, plain: Any) -> bool:
            return getattr(self, name) is not None if plain is None else getattr(self, name) != plain

        features = (field for field in dataclasses.fields(self) if field.default is not dataclasses.MISSING)
        return [
            field.metadata["phrase"]
            for field in features
            if field.name not in understood and in_use(field.name, field.default)
        ]

    @property
    def present(self) -> int:
        """How many clients send a message in each round."""
        return self.participation or self.clients

    def pays_nothing(self, payers: int) -> bool:
        """Whether this many clients' payments add up to 0 on every path, whatever the constants."""
        is_balanced = isinstance(self.rule, str) and (self.charge is None or self.charge.balanced)
        return (is_balanced and payers == self.clients) or (self.charge is not None and self.present == 1)

    def charges_messages(self, payers: int) -> bool:
        return not self.pays_nothing(payers) and (self.score is not None or bool(self.constants.any()))

    @property
    def message_units(self) -> Array:
        """Per round, what a truthful message is a multiple of the gradient by."""
        return self.step_sizes if self.message == "delta" else np.ones(self.rounds)

    def momenta(self, exactly: Callable[[Any], Array] = np.asarray) -> Array:
        """β_t for each round, in the numbers that ``exactly`` makes of floats.

        The velocity v is in a gradient's units. FedAvgM keeps its momentum on the deltas, which are γ_t v, so there
        β_t = β γ_{t−1}/γ_t.
        """
        units = exactly(self.message_units if self.momentum_on == "messages" else np.ones(self.rounds))
        return np.concatenate([units[:1], units[:-1]]) / units * self.momentum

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

    def played(self, profile: Array | None) -> Array:
        """``profile``, or without one the truth."""
        return self.truthful_profile() if profile is None else np.asarray(profile, dtype=float)

    def rewards(self, losses: Array) -> Array:
        """From everyone's losses (..., N) to everyone's rewards."""
        return -losses if self.reward_weights is None else -losses @ self.reward_weights.T

    def allows(self, strategy: Strategy) -> bool:
        return len(strategy.parts) <= self.coalition and all(map(self._allows_one, strategy.parts))

    def _allows_one(self, strategy: Strategy) -> bool:
        if self.messages == "any":
            return True
        if self.messages == "biased":
            unscaled = set(strategy.scalings) == {1} and strategy.policy is None
            return unscaled and strategy.feedback is None and strategy.noise is None
        return (
            bool(self.actions.contains(strategy.scalings).all())
            and (strategy.bias, strategy.feedback) == (None, None)
            and max(strategy.noise or (0,)) <= self.max_noise
            and (strategy.policy is None or self.schedule == "adaptive")
            and (self.schedule != "constant" or len(set(strategy.scalings)) == len(set(strategy.noise or (0,))) == 1)
        )

    def with_constants(self, constants: ArrayLike) -> "Game":
        return dataclasses.replace(self, constants=frozen(np.broadcast_to(constants, self.rounds)))

    def find_client(self, client: int | str) -> int:
        """A client's index, from its number or else its name. Text that could be either is refused."""
        names = self.population.names
        if isinstance(client, str) and not (client.isascii() and client.removeprefix("-").isdigit()):
            name = client if client in names else client.removeprefix("name:")
            if name not in names:
                raise InputError(f"There is no client {name!r}. {suggest(name, names)}")
            return names.index(name)
        try:
            index = int(client[:20]) if isinstance(client, str) else operator.index(client)
        except TypeError:
            raise InputError(f"A client is given by its number or its name, not by {client!r}.") from None
        if 0 <= index < self.clients:
            if isinstance(client, str) and client in names and names[index] != client:
                raise InputError(
                    f"Client {client} is ambiguous, as clients are numbered from 0. Write name:{client} for the client "
                    f"named {client!r}, or name:{names[index]} for the one with the number {client}."
                )
            return index
        if client in names:
            return names.index(str(client))
        raise InputError(f"There is no client {index}. Choose a client from 0 to {self.clients - 1}.")
