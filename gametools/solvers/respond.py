"""Best responses on whichever engine serves the game."""

from collections.abc import Sequence

from gametools.base.arrays import Array
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.interface import Engine
from gametools.solvers.response import Findings


def respond(
    engine: Engine, clients: Sequence[int], profile: Array | None = None, *, prove: bool = True, rigorous: bool = False
) -> Findings:
    """Each client's best deviation from ``profile``, while the others keep their rows of it.

    Gains are measured from the client's own row, so at a profile of lies they are regrets. Without
    ``prove`` the exact engine only searches, which is much cheaper where the bracket is hard to close.
    """
    if isinstance(engine, ExactEngine):
        from gametools.solvers.exact.findings import exact_responses

        return exact_responses(engine, clients, profile, prove=prove, rigorous=rigorous)
    from gametools.solvers.simulated.findings import simulated_responses

    return simulated_responses(engine, clients, profile)
