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
from gametools.engines.exact.mechanism import memory_of
from gametools.engines.exact.strategies import cases_of, is_linear
from gametools.engines.interface import Comparison
from gametools.engines.select import choose_engine, engine_reason
from gametools.game.feedback import READINGS, Feedback
from gametools.game.fields import numbers
from gametools.game.population import one_each
from gametools.game.rules import Game
from gametools.game.scenario import Scenario, require_scenario
from gametools.game.strategy import Strategy, Vectors
from gametools.game.wording import describe_strategy
from gametools.tables.summary import DataSummary


def engine_note(engine: str, reason: str) -> str:
    return f"Engine: {engine} ({reason})."


def data_notes(data: DataSummary | None) -> tuple[str, ...]:
    return () if data is None else (data.sentence(),)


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
        yield from data_notes(self.data)
        yield engine_note(self.engine, self.engine_reason)


def evaluate_strategy(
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
    )


def checked_numbers(values: Any, depth: int, name: str, least: float = -math.inf) -> Array:
    """The argument ``name`` as finite floats, with at most ``depth`` axes."""
    try:
        return numbers(values, depth, least=least, largest=1e300)
    except ValueError as error:
        raise InputError(f"{name} {error}.") from None


def as_profile(game: Game, scalings: ArrayLike, name: str) -> Array:
    """(N, T) scalings from one number, one per client, or one per client and round."""
    values = checked_numbers(scalings, 2, name)
    table = values if values.ndim == 2 else values.reshape(-1, 1)
    if (values.ndim and len(table) != game.clients) or table.shape[1] not in (1, game.rounds):
        raise InputError(
            f"{name} has shape {values.shape}. Give one scaling, one per client ({game.clients}), or one per "
            f"client and round ({game.clients} × {game.rounds})."
        )
    return np.broadcast_to(table, (game.clients, game.rounds)).copy()


def checked_strategy(game: Game, given: ArrayLike | Strategy) -> Strategy:
    """With a number for every round, and refused if it was made for another game."""
    if not isinstance(given, Strategy):
        return Strategy.of(_per_round(game, given, "scalings"))
    members = given.members or (0,)
    if (
        len(set(members)) != len(members)
        or len(members) != len(given.parts)
        or not set(members) <= set(range(game.clients))
    ):
        raise InputError(
            "The witness's members are not distinct clients of this game, with a strategy each. Check again."
        )
    if given.policy is not None and not given.policy.fits(game.rounds, game.dimension):
        raise InputError("The witness's policy was made for other rounds or another dimension. Check again.")
    if given.feedback is not None and not _fits(given.feedback, game, len(members)):
        raise InputError("The witness's feedback was made for other rounds, dimensions or rules. Check again.")
    if any(part.policy or part.feedback or part.members for part in given.parts[1:]):
        raise InputError("A coalition's partners can have only scalings, a bias and noise. Check again.")
    return Strategy.joint(members, [_checked_part(game, part) for part in given.parts])


def _per_round(game: Game, values: Any, name: str) -> Array:
    array = checked_numbers(values, 1, name)
    return one_each(array.reshape(()) if array.size == 1 else array, game.rounds, name, "round")


def _checked_part(game: Game, part: Strategy) -> Strategy:
    noise = None if part.noise is None else _per_round(game, part.noise, "noise")
    bias = None if part.bias is None else checked_numbers(part.bias, 2, "bias")
    if bias is not None and bias.shape != (game.rounds, game.dimension):
        raise InputError(f"bias has shape {bias.shape}. Give {game.rounds} vectors of length {game.dimension}.")
    return Strategy.of(
        _per_round(game, part.scalings, "scalings"), noise, part.policy, bias=bias, feedback=part.feedback
    )


def _fits(feedback: Feedback, game: Game, members: int) -> bool:
    held = memory_of(game)
    try:
        on_state, on_gradient, update = feedback.arrays
        rounds, blocks, _, _ = on_state.shape
    except ValueError:
        return False
    if blocks not in (1, game.dimension) or not set(feedback.reads) <= set(held) & set(READINGS) or members > 20:
        return False
    width, memory = game.dimension // blocks, 0 if update is None else update.shape[-2]
    seen = width * sum(held[name] for name in feedback.reads) + memory + 1
    cases = cases_of(members, width, feedback.by_presence)
    sent = len(cases)
    shapes = (sent, seen), (sent, sent), (memory, seen + sent + width)
    is_shaped = all(
        part is None or (part.shape == (rounds, blocks, *shape) and np.isfinite(part).all())
        for part, shape in zip(feedback.arrays, shapes, strict=True)
    )
    sees_only_those_present = is_shaped and not on_gradient[..., cases[:, None] != cases].any()
    return (
        sees_only_those_present
        and rounds == game.rounds
        and bool(feedback.reads)
        and (update is None or game.participation is None)
    )
