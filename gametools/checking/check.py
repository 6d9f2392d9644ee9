"""Is the mechanism ε-BIC? Each client's best response to the others' truth, and the verdict that follows."""

import os

from gametools.base.errors import InputError
from gametools.checking.proof_file import require_nameable, save_proof
from gametools.checking.respond import groups_of, respond
from gametools.checking.response import Response
from gametools.checking.result import CheckResult, conclude, with_alone_utilities
from gametools.engines.select import choose_engine, engine_reason
from gametools.game.scenario import Scenario
from gametools.one_round.commands import also_for_games
from gametools.proofs.convex.bound import obstacles


@also_for_games
def check(
    scenario: Scenario,
    client: int | str | None = None,
    *,
    engine: str = "auto",
    rigorous: bool = False,
    thorough: bool = False,
    proof: str | os.PathLike[str] | None = None,
) -> CheckResult:
    """Decide whether any client or coalition gains more than the scenario's ε by lying while the others are truthful.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``.
        Or a `OneRoundGame`, which takes no other argument and gives a `GameCheck`.
    client
        Check only this client and the coalitions that it is in, by number or name.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``. The last only searches, and proves nothing.
    rigorous
        Repeat each exact gain and each proof in interval arithmetic. Needs python-flint.
    thorough
        Go on narrowing every bracket after the verdict is settled. The verdict is the same.
    proof
        Save the result to this file, with the multipliers that ``verify`` needs to work every bound out again.
    """
    chosen = choose_engine(scenario, engine)
    game = scenario.game
    if rigorous and not chosen.is_exact and (engine == "simulation" or obstacles(game)):
        simulated = f"--rigorous needs the exact engine, but this game is simulated: {engine_reason(chosen)}."
        raise InputError(" ".join([simulated, *obstacles(game)]))
    if proof is not None:
        require_nameable(scenario, proof)
    index = None if client is None else game.find_client(client)
    groups, prove = groups_of(chosen, index), engine != "simulation"
    found = respond(chosen, groups, prove=prove, rigorous=rigorous, thorough=thorough)
    result = with_alone_utilities(conclude(scenario, chosen, index, found, rigorous), chosen)
    if proof is not None:
        save_proof(result, proof)
    return result


def best_response(scenario: Scenario, client: int | str, *, engine: str = "auto", rigorous: bool = False) -> Response:
    """One client's best deviation while the others are truthful, with its gain and any proved bound.

    The search is that of ``check`` with ``thorough``.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``. Its coalitions are left out.
    client
        By number or name.
    engine, rigorous
        As for ``check``.
    """
    if isinstance(scenario, Scenario) and scenario.game.coalition > 1:
        scenario = scenario.replace({"deviation.coalition": 1})
    return check(scenario, client, engine=engine, rigorous=rigorous, thorough=True).clients[0]
