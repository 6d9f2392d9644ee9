"""Each client's best deviation on the simulator, measured on seeds that the search never saw."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import require_at_most
from gametools.engines.interface import Comparison, Engine
from gametools.engines.simulation.engine import MAX_WORK, Simulator
from gametools.game.strategy import Strategy
from gametools.solvers.response import Findings, Response
from gametools.solvers.simulated.account import notes_on, what_was_searched
from gametools.solvers.simulated.effort import Effort
from gametools.solvers.simulated.landscape import Landscape
from gametools.solvers.simulated.search import best_plan

_NO_CHANGE = Comparison(
    gain=0.0, gain_interval=(0.0, 0.0), reward_gain=0.0, payment_change=0.0, max_distortion=0.0, tolerance=0.0
)


def simulated_responses(engine: Engine, clients: Sequence[int], profile: Array | None = None) -> Findings:
    """Search for each client's best deviation from its row of ``profile``, and measure it.

    Parameters
    ----------
    engine
        A ``Simulator``.
    clients
        Whose responses are wanted. Their intervals hold all at once; nothing else depends on who is listed.
    profile
        Everyone's scalings, (N, T); truthful by default.
    """
    assert isinstance(engine, Simulator)
    game = engine.game
    scalings = game.truthful_profile() if profile is None else np.asarray(profile, dtype=float)
    effort = Effort.of(engine.sampler)
    require_at_most(
        len(clients) * effort.work,
        MAX_WORK,
        "The work of the search, in numbers touched,",
        "Check one client with --client, or lower simulation.replicates or protocol.rounds.",
    )
    outcome = engine.outcome(scalings)
    responses = []
    for client in clients:
        landscape = Landscape(engine.sampler, client, scalings)
        # A gain cannot be measured from a profile that diverges.
        plan = landscape.incumbent if outcome.diverged else best_plan(landscape, effort)
        witness, comparison = _measured(engine, landscape, plan, len(clients))
        utility = float(outcome.utilities[client])
        responses.append(
            Response(
                **comparison.fields(),
                client=client,
                name=game.population.names[client],
                truthful_utility=-math.inf if math.isnan(utility) else utility,
                witness=witness,
                at_search_limit=_at_search_limit(landscape, witness),
            )
        )
    searched = what_was_searched(Landscape(engine.sampler, 0, scalings), effort)
    return Findings(tuple(responses), searched, notes_on(engine, scalings, outcome))


def _measured(engine: Simulator, landscape: Landscape, plan: Array, statements: int) -> tuple[Strategy, Comparison]:
    """The plan and its worth, or the client's own row if the plan is shown to be no better."""
    client, profile, confidence = landscape.client, landscape.profile, engine.game.simulation.confidence
    if not np.array_equal(plan, landscape.incumbent):
        witness = Strategy.of(*plan)
        comparison = engine.compare(client, witness, profile, statements=statements)
        # Judged by its own interval, so that the witness does not depend on who else is asked for.
        most = comparison.estimate.interval(confidence)[1]
        if comparison.diverged or (most if math.isfinite(most) else comparison.gain) > comparison.tolerance:
            return witness, comparison
    own_row = Strategy.of(profile[client])
    if np.all(profile == 1):
        return own_row, _NO_CHANGE
    staying = engine.compare(client, own_row, profile, statements=statements)
    return own_row, dataclasses.replace(staying, gain=0.0, reward_gain=0.0)


def _at_search_limit(landscape: Landscape, witness: Strategy) -> bool:
    allowed, searched = landscape.game.actions, landscape.actions
    at_top = searched.high < allowed.high and max(witness.scalings) >= searched.high
    return at_top or (searched.low > allowed.low and min(witness.scalings) <= searched.low)
