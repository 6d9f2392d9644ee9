"""Each client's best deviation on the simulator, measured on seeds that the search never saw."""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import require_at_most
from gametools.checking.response import Findings, Response
from gametools.checking.simulated.account import notes_on, what_was_searched
from gametools.checking.simulated.effort import Effort
from gametools.checking.simulated.landscape import Landscape
from gametools.checking.simulated.search import best_plan, stages
from gametools.engines.interface import Comparison, Engine
from gametools.engines.simulation.engine import MAX_WORK, Simulator

_NO_CHANGE = Comparison(
    gain=0.0, gain_interval=(0.0, 0.0), reward_gain=0.0, payment_change=0.0, max_distortion=0.0, tolerance=0.0
)


def simulated_responses(
    engine: Engine, groups: Sequence[int | tuple[int, ...]], profile: Array | None = None, *, short: bool = False
) -> Findings:
    """Search for each group's best deviation from its rows of ``profile``, and measure it.

    Parameters
    ----------
    engine
        A ``Simulator``.
    groups
        Clients, or the members of coalitions. Their intervals hold all at once; nothing else depends on who is listed.
    profile
        Everyone's scalings, (N, T); truthful by default.
    short
        Search from few starts and for few steps, which finds plain lies but not the best.
    """
    assert isinstance(engine, Simulator)
    scalings = engine.game.played(profile)
    landscapes = [Landscape(engine.sampler, tuple(np.atleast_1d(group).tolist()), scalings, short) for group in groups]
    _require_bounded_search(landscapes)
    outcome, responses = None, []
    for landscape in landscapes:
        members, client = landscape.members, landscape.members[0]
        if outcome is None or engine.game.prior_std:
            outcome = engine.outcome(scalings, (client, landscape.strategy(landscape.incumbent)))
        # A gain cannot be measured from a profile that diverges.
        searched, plan = (landscape, landscape.incumbent) if outcome.diverged else best_plan(landscape)
        plan, comparison = _measured(engine, searched, plan, len(groups))
        utility = float(outcome.utilities[list(members)].sum())
        responses.append(
            Response(
                **comparison.fields(),
                client=client,
                name=engine.game.population.names[client],
                truthful_utility=-math.inf if math.isnan(utility) else utility,
                witness=searched.strategy(plan),
                at_search_limit=searched.is_at_limit(plan),
            )
        )
    notes = notes_on(engine, scalings, outcome or engine.outcome(scalings))
    return Findings(tuple(responses), what_was_searched(landscapes), notes)


def _require_bounded_search(landscapes: list[Landscape]) -> None:
    work = 0.0
    for size, count in Counter(len(landscape.members) for landscape in landscapes).items():
        sample = next(landscape for landscape in landscapes if len(landscape.members) == size)
        work += count * sum(Effort.of(stage).work for stage in stages(sample))
    require_at_most(
        work,
        MAX_WORK,
        "The work of the search, in numbers touched,",
        "Check one client with --client, or lower simulation.replicates or protocol.rounds.",
    )


def _measured(engine: Simulator, landscape: Landscape, plan: Array, statements: int) -> tuple[Array, Comparison]:
    """The plan and its worth, or the incumbent if the plan is shown to be no better."""
    client, profile, incumbent = landscape.members[0], landscape.profile, landscape.incumbent
    if not np.array_equal(plan, incumbent):
        comparison = engine.compare(client, landscape.strategy(plan), profile, statements=statements)
        # Judged by its own interval, so that the witness does not depend on who else is asked for.
        most = comparison.estimate.interval(engine.game.simulation.confidence)[1]
        if comparison.diverged or (most if math.isfinite(most) else comparison.gain) > comparison.tolerance:
            return plan, comparison
    if np.all(profile == 1):
        return incumbent, _NO_CHANGE
    staying = engine.compare(client, landscape.strategy(incumbent), profile, statements=statements)
    return incumbent, dataclasses.replace(staying, gain=0.0, reward_gain=0.0)
