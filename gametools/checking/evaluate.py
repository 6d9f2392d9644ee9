"""``evaluate``: what a given strategy is worth, or the witness in a result."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import floats
from gametools.base.errors import InputError
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.base.text import client_label, interval_text, number
from gametools.checking.result import data_notes, engine_note
from gametools.checking.witness import BARE_WITNESS, read_witness
from gametools.engines.exact.engine import is_linear
from gametools.engines.interface import Comparison
from gametools.engines.select import choose_engine, engine_reason
from gametools.game.given import as_profile, checked_strategy
from gametools.game.scenario import Scenario, require_scenario
from gametools.game.strategy import Strategy, Vectors, describe_strategy
from gametools.one_round.commands import also_for_games
from gametools.tables.summary import DataSummary


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation(Comparison, Result):
    """Everyone's expected utility, loss and payment, and what ``client`` gains over being truthful itself."""

    engine: str
    engine_reason: str
    client: int
    strategy: Strategy
    allowed: bool
    """Whether the scenario's ``[deviation]`` table allows the strategy."""
    profile: Vectors | None
    """The others' scalings, unless they are truthful."""
    names: tuple[str, ...]
    utilities: tuple[float, ...]
    losses: tuple[float, ...]
    payments: tuple[float, ...]
    data: DataSummary | None
    scenario: dict[str, Any]
    notes: tuple[str, ...] = field(default=(), metadata=NOT_IN_JSON)

    def report(self) -> Report:
        labels = [client_label(index, name) for index, name in enumerate(self.names)]
        rows = tuple(zip(labels, self.utilities, self.losses, self.payments, strict=True))
        table = Table(("client", "utility", "loss", "payment"), rows)
        return Report(
            self._headline(" + ".join(labels[each] for each in self.strategy.players(self.client))),
            (table,),
            tuple(self._notes()),
        )

    def _headline(self, label: str) -> str:
        if self.profile is None and self.strategy.kind == "truthful":
            return "Everyone reports truthfully."
        deed = describe_strategy(self.strategy) + (", while the others keep their scalings" if self.profile else "")
        who = f"{'The coalition' if self.strategy.members else 'Client'} {label}"
        if math.isnan(self.gain):
            return f"Training diverges in all {self.diverged} replicates when {who[0].lower()}{who[1:]} is {deed}."
        interval = f" (gain in {interval_text(self.gain_interval)})" if self.gain_interval else ""
        return f"{who} {'gains' if self.gain >= 0 else 'loses'} {number(abs(self.gain), 6)}{interval} by {deed}."

    def _notes(self) -> Iterator[str]:
        if self.strategy.kind != "truthful" and not math.isnan(self.gain):
            yield (
                f"Its reward changes by {number(self.reward_gain)}, its payments by {number(self.payment_change)}, "
                f"and its largest distortion is {number(self.max_distortion)}."
            )
            if self.diverged:
                yield f"Training diverged in {self.diverged} replicates, which these numbers leave out."
        if not self.allowed:
            yield "The scenario's [deviation] table does not allow this strategy, so it is no witness."
        yield from self.notes
        yield from data_notes(self.data)
        yield engine_note(self.engine, self.engine_reason)


def _evaluate_strategy(
    scenario: Scenario, client: int, scalings: ArrayLike | Strategy | None, profile: ArrayLike | None, engine: str
) -> Evaluation:
    game = require_scenario(scenario).game
    index = game.find_client(client)
    played = as_profile(game, 1.0 if profile is None else profile, "profile")
    strategy = checked_strategy(game, played[index] if scalings is None else scalings)
    index = strategy.players(index)[0]
    played[list(strategy.players(index))] = 1
    others = None if np.all(played == 1) else played
    chosen = choose_engine(game, "simulation" if engine == "auto" and not is_linear(strategy) else engine)
    comparison = chosen.compare(index, strategy, others).fields()
    if comparison["diverged"] and not math.isfinite(comparison["gain"]):  # no replicate was left to measure
        comparison |= dict.fromkeys(("gain", "reward_gain", "payment_change", "max_distortion"), math.nan)
    outcome = chosen.outcome(others, (index, strategy))
    return Evaluation(
        **comparison,
        engine=chosen.name,
        engine_reason=engine_reason(chosen),
        client=index,
        strategy=strategy,
        allowed=game.allows(strategy),
        profile=None if others is None else tuple(map(floats, others)),
        names=game.population.names,
        utilities=floats(outcome.utilities),
        losses=floats(outcome.losses),
        payments=floats(outcome.payments),
        data=game.population.data,
        scenario=scenario.to_dict(),
        notes=() if game.flower is None else (game.flower.what_is_unused,),
    )


@also_for_games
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
        Or a `OneRoundGame`, which takes only ``witness`` and gives a `GameEvaluation`.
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
    return _evaluate_strategy(scenario, index or 0, scalings, profile, engine)
