"""What each candidate gains over the first, replicate by replicate.

Payments are subtracted round by round, so those before a lie cancel exactly, however large they are.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.base.progress import spend
from gametools.engines.simulation.clients import QuadraticClients
from gametools.engines.simulation.draws import Draws
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.rounds import Round
from gametools.engines.simulation.training import Ending, Opening, Training
from gametools.payments.rule import above_the_others

_LARGEST_DIMENSION = 32
_FEWEST_CANDIDATES = 4


@dataclass(frozen=True, eq=False)
class Contrast:
    """The arrays are (K, R)."""

    reward_gains: Array
    payment_changes: Array
    diverged: Mask
    ending: Ending


def contrast_of(training: Training, plays: Plays, draws: Draws, opening: Opening | None = None) -> Contrast:
    changes = np.zeros((len(plays), draws.count))

    def record(played: Round) -> None:
        own = played.payments[:, :, plays.own].sum(axis=-1)
        changes[: len(own)] += own - own[0]

    return contrast_from(training, plays, training.run(plays, draws, record, opening), changes)


def contrast_from(training: Training, plays: Plays, ending: Ending, changes: Array) -> Contrast:
    """``changes`` are those in the rounds' payments."""
    gains, settled = (
        (values - values[0])[:, :, plays.own].sum(axis=-1)
        for values in (training.game.rewards(ending.losses), ending.settlement)
    )
    changes = changes + settled
    return Contrast(gains, changes, ending.diverged | ~np.isfinite(gains - changes), ending)


def suits_offsets(training: Training, plays: Plays) -> bool:
    game = training.game
    return (
        isinstance(training.clients, QuadraticClients)
        and not game.unsupported("reward_weights", "domain", "schedule", "max_noise", "messages", "coalition")
        and plays.only_scales
        and game.dimension <= min(_LARGEST_DIMENSION, 2 * game.clients)
        and len(plays) >= _FEWEST_CANDIDATES
    )


def contrast_by_offsets(training: Training, plays: Plays, draws: Draws) -> Contrast:
    """As `contrast_of`, but faster, for many candidates in a quadratic game with mean aggregation and Rule (1).

    Gradients g_i are formed on one path only, the first candidate's, which must not diverge. Candidate k is kept
    as its offset δ from that path, since its gradients are g_i + H_i δ, and so

        δ ← δ − (γ_t/N) (Σ_i (a_i^k − a_i^0) g_i + Σ_i a_i^k H_i δ),
        Σ_r ‖g_i + H_i δ‖² = Σ_r ‖g_i‖² + 2 Σ_r δ′H_i g_i + tr(H_i² Σ_r δδ′)      over the replicates r.

    Each is a matrix product, and no array holds every candidate's messages. Payments come out as means over the
    replicates, which serves a search or a payoff table but not an interval.
    """
    game, candidates, dimension = training.game, len(plays), training.game.dimension
    assert game.population.quadratics is not None
    curvature = game.population.quadratics.dense_curvature()
    flat, squared = (matrices.reshape(game.clients, -1) for matrices in (curvature, curvature @ curvature))
    start = training.start(draws.count)
    theta, offsets = start.theta, np.zeros((candidates, dimension, draws.count))
    charges, charge_changes = np.zeros((2, candidates, game.clients))
    for number, round_draws in enumerate(draws):
        scalings, rate = plays.scalings[:, :, number], game.step_sizes[number] / game.clients
        gradients = training.clients.gradients(theta[:, :, None], round_draws.steps[0])[0][0].transpose(1, 2, 0)
        rows = gradients.reshape(game.clients, -1)
        if constant := game.constants[number]:
            crossed = offsets.reshape(candidates, -1) @ (curvature @ gradients).reshape(game.clients, -1).T
            spread = (offsets @ offsets.mT).reshape(candidates, -1) @ squared.T
            charged = constant / draws.count * scalings**2 * (np.vecdot(rows, rows) + 2 * crossed + spread)
            charges += charged
            charge_changes += charged - charged[0]
        offsets = (np.eye(dimension) - rate * (scalings @ flat).reshape(-1, dimension, dimension)) @ offsets
        offsets -= (rate * (scalings - scalings[0]) @ rows).reshape(offsets.shape)
        theta = theta - (rate * scalings[0] @ rows).reshape(dimension, -1).T
        if game.domain is not None:
            projected = game.domain.project(theta + offsets.mT)
            theta, offsets = projected[:1], np.ascontiguousarray((projected - projected[0]).mT)
        spend(training.rounds.work * candidates * draws.count)
    payments, changes = above_the_others(charges)[:, None], above_the_others(charge_changes)[:, plays.own]
    ending = training.ending(plays, draws, start._replace(theta=theta + offsets.mT), payments)
    return contrast_from(training, plays, ending, changes.sum(axis=1, keepdims=True))
