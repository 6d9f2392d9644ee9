"""The game as the engines read it: every default filled in, every schedule a number per round."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, frozen
from gametools.base.errors import InputError, suggest
from gametools.game.actions import ActionSet
from gametools.game.domains import Domain
from gametools.game.flower.server import FlowerServer
from gametools.game.lies import Lies
from gametools.game.population import Population
from gametools.game.settings import Simulation
from gametools.game.strategy import Strategy
from gametools.payments.rule import PaymentRule


def _feature(plain: Any, phrase: str) -> Any:
    """A field with the value that the paper's plain game has, and what to call any other."""
    return dataclasses.field(default=plain, metadata={"phrase": phrase})


@dataclass(frozen=True, kw_only=True, eq=False)
class Game:
    """v ← β_t v + aggregate(messages)/unit, θ ← Π(θ − η γ_t v), and U_i = −Σ_j W_ij F_j(θ_{T+1}) − its payments."""

    population: Population
    start: Array
    step_sizes: Array
    constants: Array
    """The C_t of the ``rule``; all 0 if it has none."""
    rule: PaymentRule
    lies: Lies
    trim: float
    byzantine: int
    clip: float | None
    momentum_on: str
    epsilon: float
    simulation: Simulation
    reward_weights: Array | None = _feature(None, "clients.reward_weights mixes the losses")
    domain: Domain | None = _feature(None, "protocol.domain projects")
    aggregator: Any = _feature("mean", "protocol.aggregator is not the mean")
    """A name, the user's function, or a `FlowerServer`."""
    weights: Array | None = _feature(None, "protocol.weights are unequal")
    momentum: float = _feature(0.0, "protocol.momentum is above 0")
    server_step: float = _feature(1.0, "protocol.server_step is not 1")
    """η."""
    participation: int | None = _feature(None, "protocol.participation leaves clients out")
    local_steps: int = _feature(1, "protocol.local_steps is above 1")
    proximal: float = _feature(0.0, "protocol.proximal is above 0")
    message: str = _feature("gradient", "protocol.message is not the gradient")
    prior_std: float = _feature(0.0, "prior.optima_std is above 0")
    coalition: int = _feature(1, "deviation.coalition is above 1")

    def unsupported(self, *understood: str) -> list[str]:
        """Each feature in use that is not among these. So what a caller has not heard of stops it.

        A feature is a field that has left its plain value, a ``"rule"`` other than the paper's, or one of the lies'.
        """

        def is_plain(value: Any, plain: Any) -> bool:
            return value is None if plain is None else bool(value == plain)

        features = {
            field.name: field.metadata["phrase"]
            for field in dataclasses.fields(self)
            if field.default is not dataclasses.MISSING and not is_plain(getattr(self, field.name), field.default)
        }
        if not self.rule.is_papers:
            features["rule"] = "the payment is not Rule (1)"
        return [phrase for name, phrase in (features | self.lies.features).items() if name not in understood]

    @property
    def actions(self) -> ActionSet:
        return self.lies.actions

    @property
    def has_own_aggregator(self) -> bool:
        return not isinstance(self.aggregator, str)

    @property
    def flower(self) -> FlowerServer | None:
        return self.aggregator if isinstance(self.aggregator, FlowerServer) else None

    @property
    def present(self) -> int:
        """How many clients send a message in each round."""
        return self.participation or self.clients

    def pays_nothing(self, payers: int) -> bool:
        """Whether this many clients' payments add up to 0 on every path, whatever the constants."""
        return (self.rule.is_balanced and payers == self.clients) or (self.present == 1 and not self.rule.is_audited)

    def charges_messages(self, payers: int) -> bool:
        return not self.pays_nothing(payers) and bool(self.charge_factors.any())

    @property
    def charge_factors(self) -> Array:
        """What the rule's charges are multiplied by in each round."""
        return self.rule.factors(self.constants)

    @property
    def has_payments(self) -> bool:
        return self.rule.is_audited or bool(self.charge_factors.any())

    def loss_weights(self, members: Sequence[int]) -> Array:
        """How much each client's final loss counts against the members' summed utility, with any audit."""
        own = np.isin(range(self.clients), members).astype(float)
        rewarded = own if self.reward_weights is None else own @ self.reward_weights
        return rewarded + self.rule.audit(own) if self.rule.is_audited else rewarded

    @property
    def readings(self) -> dict[str, int]:
        """The vectors that the server carries from round to round, which a lie may read, and how many of each."""
        counts = {"theta": 1, "velocity": int(self.momentum > 0), "previous": int(self.rule.reads_previous)}
        return {name: count for name, count in counts.items() if count} | dict.fromkeys(
            self.rule.accounts, self.clients
        )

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
        return len(strategy.parts) <= self.coalition and all(map(self.lies.allows, strategy.parts))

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
