"""What several lies gain over one profile, with all that a report needs, in one pass over a sample.

The profile is played once. Each lie leaves that run in the first round in which it differs, and from there is played
on its own, so its numbers do not depend on which other lies are measured with it, even by rounding.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gametools.base.arrays import Array, Mask, dots
from gametools.base.result import NOT_IN_JSON
from gametools.engines.interface import Comparison
from gametools.engines.simulation.clients import LearningClients
from gametools.engines.simulation.draws import Draws, RoundDraws
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.rounds import Round, attendance
from gametools.engines.simulation.statistics import Estimate, Tally
from gametools.engines.simulation.training import Ending, Training
from gametools.game.game import Game
from gametools.game.strategy import Strategy

_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True, kw_only=True)
class SampledComparison(Comparison):
    estimate: Estimate = field(metadata=NOT_IN_JSON)


class Lie:
    """A strategy in place of its players' rows of a profile."""

    def __init__(self, profile: Array, client: int, strategy: Strategy) -> None:
        self.plays = Plays.of_strategy(profile, client, strategy, after_profile=False)
        running = Plays.of_strategy(profile, client, strategy, after_profile=True).running
        self.departure = int(np.count_nonzero(running == 1))
        """The first round in which it differs from those rows; T if it never does."""
        scaled = np.flatnonzero((profile[self.plays.own] != 1).any(axis=0))
        self.first_distorted = int(np.min(scaled, initial=self.departure))


@dataclass(frozen=True, eq=False)
class Scrutiny:
    """One lie beside the profile. Unless marked, the arrays are (R,)."""

    reward_gains: Array
    payment_changes: Array
    diverged: Mask
    distortions: Array
    """(T, M, R): ‖m_i − g_i‖², or 0 where the member is absent."""
    attendances: Mask
    tolerances: Array
    """How far rounding may have moved the gain."""


def scrutinise(training: Training, lies: Sequence[Lie], profile: Plays, draws: Draws) -> tuple[Ending, list[Scrutiny]]:
    """How the profile's own runs end, and each lie's scrutiny."""
    branches = [_Branch(training, lie, draws.count) for lie in lies]

    def follow(played: Round) -> None:
        if distorted := [branch for branch in branches if played.number >= branch.first_round]:
            sizes = _size_of_terms(training, played)
            if len(distorted) > 1 and isinstance(training.clients, LearningClients):
                played = played._replace(draws=_with_batches(training.clients, played.draws))
            for branch in distorted:
                branch.follow(played, sizes)

    ending = training.run(profile, draws, follow)
    return ending, [branch.scrutiny(ending, draws) for branch in branches]


def _with_batches(clients: LearningClients, draws: RoundDraws) -> RoundDraws:
    steps = (step if step.rows is None else step._replace(batch=clients.batch_of(step.rows)) for step in draws.steps)
    return draws._replace(steps=tuple(steps))


class _Branch:
    """One lie's runs. Payments are subtracted round by round, so those before it cancel exactly, however large."""

    def __init__(self, training: Training, lie: Lie, replicates: int) -> None:
        self._training, self.lie = training, lie
        # A Flower strategy changes in place, so the profile's copies of it cannot be taken over.
        self._state = None if training.game.flower is None else training.start(replicates)
        self.first_round = lie.first_distorted if self._state is None else 0
        self._changes, self._sizes = np.zeros((2, replicates))
        self._distortions = np.zeros((training.game.rounds, len(lie.plays.members), replicates))
        self._attendances = np.zeros(self._distortions.shape, dtype=bool)

    def follow(self, base: Round, sizes: Array) -> None:
        """Plays the round that the profile has just played, whose payments have terms of these ``sizes``."""
        number, plays = base.number, self.lie.plays
        played = self._training.rounds.play(number, self._state or base.before, plays, base.draws)
        self._state = played.after
        self._attendances[number] = present = attendance(base.draws, plays).T
        distortions = _squares(played.messages[0][:, plays.own] - played.truths[0]).T
        self._distortions[number] = np.where(present, distortions, 0)
        if number >= self.lie.departure:
            self._changes += (played.payments - base.payments)[0][:, plays.own].sum(axis=-1)
            self._sizes += len(plays.members) * np.maximum(sizes, _size_of_terms(self._training, played))

    def scrutiny(self, base: Ending, draws: Draws) -> Scrutiny:
        training, plays, game = self._training, self.lie.plays, self._training.game
        ending, sizes = base, self._sizes
        if self._state is not None and self.lie.departure < game.rounds:
            ending = training.ending(plays, draws, self._state, np.zeros_like(base.payments), base.shifts)
            sizes = sizes + np.maximum(self._size_at_the_end(base), self._size_at_the_end(ending))
        gains = (game.rewards(ending.losses) - game.rewards(base.losses))[0][:, plays.own].sum(axis=-1)
        changes = self._changes + (ending.settlement - base.settlement)[0][:, plays.own].sum(axis=-1)
        diverged = (base.diverged | ending.diverged)[0] | ~np.isfinite(gains - changes)
        tolerances = _ROUNDING * (game.rounds + 16) * sizes
        return Scrutiny(gains, changes, diverged, self._distortions, self._attendances, tolerances)

    def _size_at_the_end(self, ending: Ending) -> Array:
        game, plays = self._training.game, self.lie.plays
        slope = self._training.final_cotangent(plays, ending, np.zeros(game.clients)).theta
        blur = np.sqrt(_squares(slope)) * (np.sqrt(_squares(ending.state.theta)) + np.linalg.norm(game.start))
        weights, settled = game.loss_weights(plays.members), np.abs(ending.settlement).sum(axis=-1)
        return (np.abs(ending.losses) @ np.abs(weights) + blur + settled)[0]


def _size_of_terms(training: Training, played: Round) -> Array:
    """Rounding scales with the sizes of a payment's terms, and with how far they move when θ is off by an ulp."""
    rounds, number = training.rounds, played.number
    if not rounds.factors[number]:
        return np.zeros(1)
    length = np.sqrt(_squares(played.sent).max(axis=-1))
    reach = np.sqrt(_squares(played.before.theta))
    blur = training.stiffness * training.game.local_steps * rounds.units[number] * reach
    return (np.abs(played.payments).max(axis=-1) + rounds.prices[number] * length * (length + blur))[0]


def _squares(vectors: Array) -> Array:
    return dots(vectors, vectors)


class Measurement:
    """One lie's scrutinies, added up over the chunks of a sample of ``count`` replicates."""

    def __init__(self, game: Game, lie: Lie, count: int) -> None:
        self._game, self._lie, self._count = game, lie, count
        self._tally, self._tolerance = Tally(), 0.0
        self._distortions, self._attendances = np.zeros((2, game.rounds, len(lie.plays.members)))

    def add(self, part: Scrutiny, weights: Array) -> None:
        kept = ~part.diverged
        self._tally.add(part.reward_gains[kept], part.payment_changes[kept], weights[kept])
        shares = weights[kept] / self._count
        self._distortions += part.distortions[..., kept] @ shares
        self._attendances += part.attendances[..., kept] @ shares
        self._tolerance += float(part.tolerances[kept] @ shares)

    def comparison(self, statements: int) -> SampledComparison:
        # A strategy that never leaves the row gains exactly 0, whatever is drawn.
        sampled = self._count > 1 and self._lie.departure < self._game.rounds
        estimate = self._tally.estimate(self._count, rounding=self._tolerance if sampled else None)
        squared = np.max(self._distortions / self._attendances, where=self._attendances > 0, initial=0)
        return SampledComparison(
            gain=estimate.reward_gain - estimate.payment_change,
            gain_interval=estimate.interval(self._game.simulation.confidence, statements),
            reward_gain=estimate.reward_gain,
            payment_change=estimate.payment_change,
            max_distortion=math.sqrt(squared) if estimate.replicates else math.inf,
            tolerance=float(np.nan_to_num(self._tolerance, nan=np.inf, posinf=np.inf)),
            diverged=self._count - estimate.replicates,
            estimate=estimate,
        )
