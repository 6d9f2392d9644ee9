"""What truthful play is worth to each client, against training alone."""

from dataclasses import dataclass

import numpy as np

from gametools.engines.alone import alone_utilities
from gametools.engines.interface import Engine


@dataclass(frozen=True, kw_only=True)
class Prospects:
    """A client's, if all are truthful. The last two are ``None`` where training alone diverges."""

    client: int
    name: str
    payment: float
    loss: float
    utility: float
    utility_alone: float | None
    better_alone: bool | None


def prospects(engine: Engine) -> tuple[Prospects, ...]:
    outcome, alone = engine.outcome(), alone_utilities(engine)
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
