"""What each candidate gains over the first, replicate by replicate.

Payments are subtracted round by round, so those before a lie cancel exactly, however large they are.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.simulation.draws import Draws
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.training import Ending, Round, Training

_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Contrast:
    """The arrays are (K, R)."""

    reward_gains: Array
    payment_changes: Array
    diverged: Mask
    ending: Ending


@dataclass(frozen=True, eq=False)
class Scrutiny:
    """The contrast of two candidates, with two more figures for each replicate of the second."""

    contrast: Contrast
    distortions: Array
    """(T, R): ‖m_i − g_i‖²."""
    tolerances: Array
    """(R,): how far rounding may have moved the gain."""


def contrast_of(
    training: Training, plays: Plays, draws: Draws, watch: Callable[[Round], None] | None = None
) -> Contrast:
    changes = np.zeros((len(plays), draws.count))

    def record(played: Round) -> None:
        own = played.payments[:, :, plays.client]
        changes[: len(own)] += own - own[0]
        if watch is not None:
            watch(played)

    return contrast_from(training, plays, training.run(plays, draws, record), changes)


def contrast_from(training: Training, plays: Plays, ending: Ending, changes: Array) -> Contrast:
    rewards = training.game.rewards(ending.losses)[:, :, plays.client]
    gains = rewards - rewards[0]
    return Contrast(gains, changes, ending.diverged | ~np.isfinite(gains - changes), ending)


def scrutiny_of(training: Training, plays: Plays, draws: Draws) -> Scrutiny:
    """Rounding scales with the sizes of the terms, and with how far they move when θ is off by an ulp."""
    game, client = training.game, plays.client
    distortions, sizes = np.zeros((game.rounds, draws.count)), np.zeros(draws.count)

    def record(played: Round) -> None:
        lie = played.messages[-1, :, client] - played.own_gradient[-1]
        distortions[played.number] = _squares(lie)
        constant = game.constants[played.number]
        if constant and len(played.theta) > 1:
            length = np.sqrt(_squares(played.messages).max(axis=-1))
            blur = training.stiffness * game.local_steps * np.sqrt(_squares(played.theta))
            terms = np.abs(played.payments).max(axis=-1) + constant * length * (length + blur)
            sizes[:] += terms.max(axis=0)

    contrast = contrast_of(training, plays, draws, record)
    ending = contrast.ending
    if len(ending.theta) > 1:
        weights = training.reward_weights(client)
        slope = game.population.loss_scale * training.clients.loss_gradient(ending.theta, weights)
        blur = np.sqrt(_squares(slope)) * (np.sqrt(_squares(ending.theta)) + np.linalg.norm(game.start))
        sizes += np.max(np.abs(ending.losses) @ np.abs(weights) + blur, axis=0)
    return Scrutiny(contrast, distortions, _ROUNDING * (game.rounds + 16) * sizes)


def _squares(vectors: Array) -> Array:
    return np.einsum("...d,...d->...", vectors, vectors)
