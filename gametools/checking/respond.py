"""Best responses on whichever engine serves the game, with whatever can be proved about them."""

import dataclasses
from collections.abc import Sequence

from gametools.base.arrays import Array
from gametools.base.progress import announce
from gametools.checking.precision import in_balls, settled
from gametools.checking.response import Findings, Group, Response
from gametools.engines.exact.arithmetic import balls
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.mechanism import obstacles
from gametools.engines.interface import Engine


def respond(
    engine: Engine,
    groups: Sequence[int | Group],
    profile: Array | None = None,
    *,
    prove: bool = True,
    rigorous: bool = False,
    short: bool = False,
) -> Findings:
    """Each client's or coalition's best deviation from ``profile``, while the others keep their rows of it.

    Gains are measured from the deviators' own rows, so at a profile of lies they are regrets. Without ``prove``
    there is only a first search, which is much cheaper. ``short`` cuts the simulator's search short.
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

        findings = simulated_responses(engine, members, profile, short=short)
        names = engine.game.population.names
        named = (
            dataclasses.replace(each, partners=tuple(names[member] for member in each.members[1:]))
            for each in findings.responses
        )
        findings = dataclasses.replace(findings, responses=tuple(named))
        if prove and obstacles(engine.game):
            findings = with_proofs(engine.game, findings, profile)
    if not rigorous and profile is not None:
        return findings  # a regret is not judged against ε
    confirmed: list[Response] = []
    for response in findings.responses:
        if rigorous:
            announce("Checking in interval arithmetic", len(confirmed), len(members))
        confirmed.append(in_balls(engine.game, response, profile) if rigorous else settled(engine, response))
    return dataclasses.replace(findings, responses=tuple(confirmed))
