"""What each client gets by training alone, which is its alternative to joining.

It runs the game's protocol as the only client: from the same start, with the same steps, local and on the server, and
the same momentum, projection, minibatches and noise, but with no aggregator. It takes part in every round, pays
nothing, and is rewarded for its own final model.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.progress import Meter
from gametools.engines.exact.algebra import arranged, batches, congruence, expected, product
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.mechanism import Mechanism
from gametools.engines.interface import Engine
from gametools.game.game import Game
from gametools.game.population import Population
from gametools.payments.rule import PaymentRule

_ABOUT_THE_FEDERATION: dict[str, Any] = {
    "aggregator": "mean",
    "weights": None,
    "participation": None,
    "prior_std": 0.0,
    "coalition": 1,
}
"""The features that mean nothing to a single client, with their plain values."""
_IN_THE_RECURSION = ("reward_weights", "momentum", "server_step", "local_steps", "proximal", "message")


@np.errstate(all="ignore")
def alone_utilities(engine: Engine, clients: Sequence[int] | None = None) -> Array:
    """The expected utility of each of these clients, by default of all; NaN where its training diverges."""
    game = engine.game
    chosen = np.arange(game.clients) if clients is None else np.array(clients, dtype=np.intp)
    if isinstance(engine, ExactEngine) and not game.unsupported(
        *_ABOUT_THE_FEDERATION, *_IN_THE_RECURSION, "rule", *game.lies.features
    ):
        parts = batches(len(chosen), engine.entries_per_client // game.rounds)
        utilities = np.array([each for part in parts for each in _exact_utilities(engine.mechanism, chosen[part])])
    else:
        utilities = _simulated_utilities(engine, chosen)
    if game.reward_weights is not None and (scored := game.population.scored_quadratics) is not None:
        # Under a prior, each other client's optimum is shifted at random, which adds σ² tr(H)/2 to its expected loss.
        added = game.prior_std**2 * game.population.loss_scale * scored.eigenvalues.sum(axis=1) / 2
        utilities -= (game.reward_weights @ added - np.diagonal(game.reward_weights) * added)[chosen]
    return np.where(np.isfinite(utilities), utilities, np.nan)


def _exact_utilities(mechanism: Mechanism, clients: Indices) -> Array:
    """From the mean and covariance of each client's state: the engine's y = (unit, θ − centre), and any momentum v."""
    game, messages, width = mechanism.game, mechanism.messages, mechanism.width
    size = 1 + width * (2 if game.momentum else 1)
    to_y, into_theta, into_velocity = np.eye(1 + width, size), np.eye(size, width, -1), np.eye(size, width, -1 - width)
    mean = mechanism.frame.unit * np.eye(size, 1) + into_theta @ mechanism.frame.offset(game.start)
    covariance = np.zeros((size, size))
    units = game.message_units * mechanism.message_scale
    rounds = list(zip(game.server_step * game.step_sizes, units, game.momenta(), strict=True))
    for number, (step, unit, momentum) in enumerate(rounds):
        if number == 0 or rounds[number] != rounds[number - 1]:
            own = min(number, len(messages.mean) - 1), clients  # messages that are alike in every round are held once
            entry = (into_velocity - step * into_theta) / unit  # v ← βv + message / unit, and θ ← θ − step · v
            motion = to_y.T @ to_y + entry @ (momentum * unit * into_velocity.T + messages.mean[own] @ to_y)
            motion, noise = arranged(motion), congruence(entry, messages.noise[own])
        if messages.tensor is not None:  # a minibatch's noise depends on the model
            second = congruence(to_y, covariance + mean @ mean.mT).reshape(-1, 1, (1 + width) ** 2, 1)
            noise = congruence(entry, (messages.tensor[own] @ second).reshape(-1, 1, width, width))
        mean, covariance = product(motion, mean), congruence(motion, covariance) + noise
    weights = game.reward_weights
    losses = mechanism.scored[clients] if weights is None else np.tensordot(weights[clients], mechanism.scored, 1)
    return -game.population.loss_scale * expected(losses, to_y @ mean, congruence(to_y, covariance))


def _simulated_utilities(engine: Engine, clients: Indices) -> Array:
    from gametools.engines.simulation.draws import Sample
    from gametools.engines.simulation.engine import MEASUREMENT_STREAM, Simulator
    from gametools.engines.simulation.plays import Plays
    from gametools.engines.simulation.sampler import Sampler
    from gametools.engines.simulation.training import Training

    game, meter = engine.game, Meter("Training each client alone", len(clients))
    everyone, utilities = Training(game), np.empty(len(clients))
    for place, client in enumerate(clients):
        training = Training(_solo_game(game, client))
        sampler, truth = Sampler(training), Plays(training.game.truthful_profile()[None])
        sample = Sample(MEASUREMENT_STREAM, game.simulation.replicates)
        if not (isinstance(engine, Simulator) and engine.meets_rare_rows):
            sample = Sample(MEASUREMENT_STREAM, sample.replicates * sampler.runs_per_replicate, tilt=training.tilt)
        total, weight = 0.0, 0.0
        with meter.part(sampler.work * sampler.replicates(truth, sample)):
            for ending in sampler.over_replicates(training.run, truth, sample):
                if game.reward_weights is None:
                    losses = ending.losses[0, :, 0]
                else:
                    losses = everyone.losses(ending.state.theta)[0] @ game.reward_weights[client]
                total += float(ending.weights @ np.where(ending.diverged[0], np.nan, losses))
                weight += ending.weights.sum()
        utilities[place] = -total / weight
    return utilities


def _solo_game(game: Game, client: int) -> Game:
    return dataclasses.replace(
        game.with_constants(0),
        population=_only(game.population, slice(client, client + 1)),
        reward_weights=None,
        rule=PaymentRule(),
        **_ABOUT_THE_FEDERATION,
    )


def _only(population: Population, own: slice) -> Population:
    given, learners = population.given, population.learners
    if given is not None:
        given = type(given)(*(getattr(given, field.name)[own] for field in dataclasses.fields(given)))
    if learners is not None:
        rows, held_out = learners.rows, learners.rows.held_out
        rows = dataclasses.replace(rows, training=rows.training[own], held_out=held_out and held_out[own])
        learners = dataclasses.replace(learners, rows=rows)
    return dataclasses.replace(
        population, names=population.names[own], noise_std=population.noise_std[own], given=given, learners=learners
    )
