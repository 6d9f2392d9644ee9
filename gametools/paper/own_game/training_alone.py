"""What truthful play is worth to each client, against training alone."""

import dataclasses
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.charges import NAMED_CHARGES, Charge

MAX_CLIENTS_TRAINED_ALONE = 100
_PROFILE_NUMBERS = 4_000_000


@dataclass(frozen=True, kw_only=True)
class Prospects:
    """A client's, if all are truthful. The last two are ``None`` where training alone diverges, or was not run."""

    client: int
    name: str
    payment: float
    loss: float
    utility: float
    utility_alone: float | None
    better_alone: bool | None


def prospects(engine: Engine) -> tuple[Prospects, ...]:
    outcome, alone = engine.outcome(), _utilities_alone(engine)
    rows = []
    for client, name in enumerate(engine.game.population.names):
        utility, known = float(outcome.utilities[client]), bool(np.isfinite(alone[client]))
        rows.append(
            Prospects(
                client=client,
                name=name,
                payment=float(outcome.payments[client]),
                loss=float(outcome.losses[client]),
                utility=utility,
                utility_alone=float(alone[client]) if known else None,
                better_alone=bool(alone[client] > utility + 1e-9 * abs(utility)) if known else None,
            )
        )
    return tuple(rows)


def _utilities_alone(engine: Engine) -> Array:
    """The mean of messages scaled by N for one client and by 0 for the rest is that client's gradient."""
    charge = Charge.of(NAMED_CHARGES["squared-norm"], True, engine.game.clients)
    unpaid = dataclasses.replace(engine.game.with_constants(0), rule="squared-norm", charge=charge, score=None)
    game = dataclasses.replace(unpaid, aggregator="mean")
    utilities, count = np.full(game.clients, np.nan), min(game.clients, MAX_CLIENTS_TRAINED_ALONE)
    batch = max(1, _PROFILE_NUMBERS // (game.clients * game.rounds))
    with suppress(InputError):  # a robust aggregator may train where the mean diverges
        solo = choose_engine(game, "auto" if engine.name == "exact" else engine.name)
        for first in range(0, count, batch):
            announce("Training each client alone", first, count)
            clients = np.arange(first, min(first + batch, count))
            profiles = np.zeros((len(clients), game.clients, game.rounds))
            profiles[clients - first, clients] = game.clients
            utilities[clients] = solo.utilities(profiles)[clients - first, clients]
    return utilities
