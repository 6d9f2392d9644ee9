"""A game round by round: the expected losses, and what the deviators send and pay."""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.progress import metered
from gametools.engines.exact.algebra import congruence, diagonal, expected, inner
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.mechanism import Mechanism
from gametools.engines.interface import Engine
from gametools.engines.select import engine_for
from gametools.engines.simulation.draws import Draws
from gametools.engines.simulation.engine import Simulator
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.rounds import Round, attendance
from gametools.engines.simulation.training import padded
from gametools.game.strategy import Strategy

_MOST_SCORING_WORK = 2e9
_SPREAD_ROUNDS, _LAST_ROUNDS = 30, 10


@dataclass(frozen=True, eq=False)
class History:
    """Expected values after 0, 1, …, T rounds. Under a prior they are given the deviators' optima."""

    losses: Array
    """(T + 1, N). NaN after the rounds that a costly simulation does not score."""
    paid: Array
    """(T + 1,): by the deviators together so far. The last entry includes what is settled at the end."""
    distortions: Array
    """(T,): the RMS distance from a deviator's message to its true one, when all deviators are present."""
    sizes: Array
    """(T,): the RMS norm of that true message."""


def histories(engine: Engine, client: int, strategy: Strategy, profile: Array | None = None) -> tuple[History, History]:
    """Truthful play, and ``strategy`` while the others keep their rows of ``profile``, on the same random numbers."""
    game, members = engine.game, strategy.players(client)
    with np.errstate(all="ignore"):
        if isinstance(engine := engine_for(strategy, engine), ExactEngine):
            truth = Strategy.joint(members, [Strategy.of(np.ones(game.rounds))] * len(members))
            return _exact(engine, client, truth, None), _exact(engine, client, strategy, profile)
        assert isinstance(engine, Simulator)
        return _sampled(engine, client, strategy, profile)


def _exact(engine: ExactEngine, client: int, strategy: Strategy, profile: Array | None) -> History:
    play, mechanism, count = engine.play(client, strategy, profile), engine.mechanism, len(strategy.parts)
    form, mean, covariance = play.form, play.moments.mean, play.moments.covariance
    if mean.shape[2] != mechanism.blocks:
        mechanism = Mechanism(engine.game, separate=False)
    states = mechanism.states
    losses = expected(mechanism.losses, mean[..., :states, :], covariance[..., :states, :states])
    charges = inner(form.charges, play.loop.input_moment(play.moments.second[:-1])[0])
    paid = np.cumsum([0, *np.where(form.constants > 0, form.constants * charges, 0)[:, 0]])
    paid[-1] += expected(form.final_charges, mean[-1], covariance[-1]).item()

    def rms(on_state: Array, noise: Array) -> Array:
        squares = (on_state @ mean[:-1])[..., 0] ** 2 + np.sum((on_state @ covariance[:-1]) * on_state, axis=-1)
        all_present = (squares + diagonal(noise))[..., -count * mechanism.width :]
        return np.asarray(np.sqrt(np.abs(all_present.sum(axis=(1, 2, 3))) / count) / form.message_scale)

    lie, on_noise = play.shifted(-1, np.ones((1, 1)))
    distortions = rms(lie, congruence(on_noise, play.sample_covariance) + play.added_noise)
    return History(losses, paid, distortions, rms(form.gradient, play.sample_covariance))


def _sampled(simulator: Simulator, client: int, strategy: Strategy, profile: Array | None) -> tuple[History, History]:
    """Means over the replicates in which neither run diverges."""
    game, training, truthful = simulator.game, simulator.training, simulator.game.truthful_profile()
    plays = Plays.of_strategy(game.played(profile), client, strategy, after_profile=True)
    plays.scalings[0] = 1
    sample = simulator.sample_for(truthful, plays)
    count = simulator.sampler.replicates(plays, sample)
    scored = _scored_rounds(game.rounds, 2 * training.clients.scoring * count)

    def sums(plays: Plays, draws: Draws) -> list[Array]:
        losses, rounds = [], []

        def watch(played: Round) -> None:
            if played.number in scored:
                losses.append(padded(training.losses(played.before.theta, played.draws.shifts), 2))
            present = attendance(played.draws, plays).all(axis=1)
            vectors = played.messages[:, :, plays.own] - played.truths, played.truths
            squares = [np.vecdot(each, each).mean(axis=-1) * present for each in vectors]
            paid = played.payments[:, :, plays.own].sum(axis=-1)
            rounds.append(padded(np.stack(np.broadcast_arrays(paid, *squares, present), axis=-1), 2))

        ending = training.run(plays, draws, watch)
        rounds[-1][..., 0] += ending.settlement[:, :, plays.own].sum(axis=-1)
        kept = ~ending.diverged.any(axis=0)
        tables = np.array([*losses, ending.losses]), np.array(rounds), np.ones((1, 1, draws.count, 1))
        return [np.einsum("tkrn,r->ktn", table[:, :, kept], ending.weights[kept]) for table in tables]

    parts = simulator.sampler.over_replicates(sums, plays, sample, kept_per_round=2 * (game.clients + 4))
    with metered("Following the rounds", training.rounds.work * plays.running.sum() * count):
        totals = next(parts)
        for part in parts:
            totals = [total + more for total, more in zip(totals, part, strict=True)]
    losses = np.full((2, game.rounds + 1, game.clients), np.nan)
    losses[:, [*scored, game.rounds]] = totals[0] / totals[2]
    paid, lies, truths, present = np.moveaxis(totals[1] / totals[2], -1, 0)
    before, after = (
        History(losses[k], np.cumsum([0, *paid[k]]), np.sqrt(lies[k] / present[k]), np.sqrt(truths[k] / present[k]))
        for k in range(2)
    )
    return before, after


def _scored_rounds(rounds: int, work: float) -> Indices:
    """Scoring reads every row, which can cost far more than a round on minibatches."""
    if rounds * work <= _MOST_SCORING_WORK:
        return np.arange(rounds)
    spread = np.linspace(0, rounds - 1, _SPREAD_ROUNDS).astype(np.intp)
    return np.union1d(spread, np.arange(max(rounds - _LAST_ROUNDS, 0), rounds))
