"""``evaluate``, which can also take its strategy from a result file."""

import os

from numpy.typing import ArrayLike

from gametools.base.errors import InputError
from gametools.base.result import Result
from gametools.checking.witness import BARE_WITNESS, read_witness
from gametools.engines.evaluation import Evaluation, evaluate_strategy
from gametools.game.scenario import Scenario, require_scenario
from gametools.game.strategy import Strategy


def evaluate(
    scenario: Scenario,
    client: int | str | None = None,
    scalings: ArrayLike | Strategy | None = None,
    *,
    witness: str | os.PathLike[str] | Result | Strategy | None = None,
    profile: ArrayLike | None = None,
    engine: str = "auto",
) -> Evaluation:
    """Value one client's strategy: everyone's utility, and that client's gain over being truthful itself.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``.
    client
        Who plays the strategy, by number or name. By default client 0, or a result's worst client.
    scalings
        One scaling for all rounds, or one per round. By default the client's row of ``profile``.
    witness
        In place of ``scalings``: a result or its JSON file, or one ``witness`` together with its ``client``.
    profile
        Everyone's scalings: one per client, or client × round. By default all are truthful.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    """
    index = None if client is None else require_scenario(scenario).game.find_client(client)
    if witness is not None and scalings is not None:
        raise InputError("Give --scalings or --witness, not both.")
    if isinstance(witness, str | os.PathLike | Result):
        replay = read_witness(witness, index, require_scenario(scenario))
        index, scalings = replay.client, replay.strategy
        profile = replay.profile if profile is None else profile
    elif witness is not None:
        if index is None and not getattr(witness, "members", None):
            raise InputError(BARE_WITNESS)
        scalings = witness
    return evaluate_strategy(scenario, index or 0, scalings, profile, engine)
