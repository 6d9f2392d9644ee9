"""Best responses on whichever engine serves the game, with whatever can be proved about them."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.checking.response import NO_CHANGE, Findings, Group, Response, response_of
from gametools.engines.exact.arithmetic import balls
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.mechanism import obstacles
from gametools.engines.interface import Engine
from gametools.game.rules import Game
from gametools.game.strategy import Strategy
from gametools.proofs.problem import Problem
from gametools.proofs.verifier import rigorous_bound, rigorous_gain


def respond(
    engine: Engine,
    groups: Sequence[int | Group],
    profile: Array | None = None,
    *,
    prove: bool = True,
    rigorous: bool = False,
) -> Findings:
    """Each client's or coalition's best deviation from ``profile``, while the others keep their rows of it.

    Gains are measured from the deviators' own rows, so at a profile of lies they are regrets. Without ``prove``
    there is only a first search, which is much cheaper.
    """
    if rigorous:
        balls()  # a missing extra should show before the work is done
    members = [group if isinstance(group, tuple) else (int(group),) for group in groups]
    if isinstance(engine, ExactEngine):
        from gametools.checking.exact.findings import exact_responses

        findings = exact_responses(engine, members, profile, prove=prove, rigorous=rigorous)
    else:
        from gametools.checking.beside_simulation import with_proofs
        from gametools.checking.simulated.findings import simulated_responses

        findings = simulated_responses(engine, [group[0] if len(group) == 1 else group for group in members], profile)
        names = engine.game.population.names
        named = (
            dataclasses.replace(each, partners=tuple(names[member] for member in each.members[1:]))
            for each in findings.responses
        )
        findings = dataclasses.replace(findings, responses=tuple(named))
        if prove and obstacles(engine.game):
            findings = with_proofs(engine.game, findings, profile)
    if not rigorous:
        return findings
    confirmed: list[Response] = []
    for response in findings.responses:
        announce("Checking in interval arithmetic", len(confirmed), len(members))
        confirmed.append(in_balls(engine.game, response, profile))
    return dataclasses.replace(findings, responses=tuple(confirmed))


def in_balls(game: Game, response: Response, profile: Array | None) -> Response:
    """Keep only what ball arithmetic confirms: an exact gain rounded down, and the bound rounded up."""
    members, witness, proved = response.members, response.witness, response.proved
    if response.gain_interval is not None:
        comparison = response.without_tolerance()
    elif not (comparison := rigorous_gain(game, response.client, witness, profile, response)).gain >= 0:
        rows = game.played(profile)[list(members)]
        witness, comparison = Strategy.joint(members, [Strategy.of(row) for row in rows]), NO_CHANGE
    proved = proved and rigorous_bound(proved.proof, Problem(game, members, profile), proved.value)
    confirmed = response_of(game, members, np.zeros(game.clients), witness, comparison, proved)
    return dataclasses.replace(
        confirmed, truthful_utility=response.truthful_utility, at_search_limit=response.at_search_limit
    )
