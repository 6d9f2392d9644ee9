"""What a given strategy is worth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, floats
from gametools.base.errors import InputError
from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.base.text import client_label, interval_text, number
from gametools.engines.interface import Comparison
from gametools.engines.select import choose_engine, engine_reason
from gametools.game.fields import numbers
from gametools.game.population import one_each
from gametools.game.rules import Game
from gametools.game.scenario import Scenario, require_scenario
from gametools.game.strategy import Strategy, Vectors
from gametools.game.wording import describe_strategy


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
    scenario: dict[str, Any]

    def report(self) -> Report:
        labels = [client_label(index, name) for index, name in enumerate(self.names)]
        rows = tuple(zip(labels, self.utilities, self.losses, self.payments, strict=True))
        table = Table(("client", "utility", "loss", "payment"), rows)
        return Report(self._headline(labels[self.client]), (table,), tuple(self._notes()))

    def _headline(self, label: str) -> str:
        if self.profile is None and self.strategy.kind == "truthful":
            return "Everyone reports truthfully."
        deed = describe_strategy(self.strategy) + (", while the others keep their scalings" if self.profile else "")
        if math.isnan(self.gain):
            return f"Training diverges in all {self.diverged} replicates when client {label} is {deed}."
        interval = f" (gain in {interval_text(self.gain_interval)})" if self.gain_interval else ""
        return (
            f"Client {label} {'gains' if self.gain >= 0 else 'loses'} {number(abs(self.gain), 6)}{interval} by {deed}."
        )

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
        yield f"Engine: {self.engine} ({self.engine_reason})."


def evaluate_strategy(
    scenario: Scenario, client: int, scalings: ArrayLike | Strategy | None, profile: ArrayLike | None, engine: str
) -> Evaluation:
    game = require_scenario(scenario).game
    index = game.find_client(client)
    played = as_profile(game, 1.0 if profile is None else profile, "profile")
    strategy = _as_strategy(game, played[index] if scalings is None else scalings)
    played[index] = 1
    others = None if np.all(played == 1) else played
    sampled = strategy.policy is not None or strategy.noise is not None
    chosen = choose_engine(game, "simulation" if sampled and engine == "auto" else engine)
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
        scenario=scenario.to_dict(),
    )


def _numbers(values: Any, depth: int, name: str) -> Array:
    try:
        return numbers(values, depth, largest=1e300)
    except ValueError as error:
        raise InputError(f"{name} {error}.") from None


def as_profile(game: Game, scalings: ArrayLike, name: str) -> Array:
    """(N, T) scalings from one number, one per client, or one per client and round."""
    values = _numbers(scalings, 2, name)
    table = values if values.ndim == 2 else values.reshape(-1, 1)
    if (values.ndim and len(table) != game.clients) or table.shape[1] not in (1, game.rounds):
        raise InputError(
            f"{name} has shape {values.shape}. Give one scaling, one per client ({game.clients}), or one per "
            f"client and round ({game.clients} × {game.rounds})."
        )
    return np.broadcast_to(table, (game.clients, game.rounds)).copy()


def _as_strategy(game: Game, given: ArrayLike | Strategy) -> Strategy:
    def per_round(values: Any, name: str) -> Array:
        array = _numbers(values, 1, name)
        return one_each(array.reshape(()) if array.size == 1 else array, game.rounds, name, "round")

    if not isinstance(given, Strategy):
        return Strategy.of(per_round(given, "scalings"))
    if given.policy is not None and not given.policy.fits(game.rounds, game.dimension):
        raise InputError("The witness's policy was made for other rounds or another dimension. Check again.")
    noise = None if given.noise is None else per_round(given.noise, "noise")
    return Strategy.of(per_round(given.scalings, "scalings"), noise, given.policy)
