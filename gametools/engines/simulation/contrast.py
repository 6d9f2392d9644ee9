"""What each candidate gains over the first, replicate by replicate.

Payments are subtracted round by round, so those before a lie cancel exactly, however large they are.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.simulation.draws import Draws
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.rounds import Round, attendance
from gametools.engines.simulation.training import Ending, Training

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
    """The contrast of two candidates, with more figures for each replicate of the second."""

    contrast: Contrast
    distortions: Array
    """(T, M, R): ‖m_i − g_i‖², or 0 where the member is absent."""
    attendances: Mask
    tolerances: Array
    """(R,): how far rounding may have moved the gain."""


def contrast_of(
    training: Training, plays: Plays, draws: Draws, watch: Callable[[Round], None] | None = None
) -> Contrast:
    changes = np.zeros((len(plays), draws.count))

    def record(played: Round) -> None:
        own = played.payments[:, :, plays.own].sum(axis=-1)
        changes[: len(own)] += own - own[0]
        if watch is not None:
            watch(played)

    return contrast_from(training, plays, training.run(plays, draws, record), changes)


def contrast_from(training: Training, plays: Plays, ending: Ending, changes: Array) -> Contrast:
    """``changes`` are those in the rounds' payments."""
    gains, settled = (
        (values - values[0])[:, :, plays.own].sum(axis=-1)
        for values in (training.game.rewards(ending.losses), ending.settlement)
    )
    changes = changes + settled
    return Contrast(gains, changes, ending.diverged | ~np.isfinite(gains - changes), ending)


def scrutiny_of(training: Training, plays: Plays, draws: Draws) -> Scrutiny:
    """Rounding scales with the sizes of the terms, and with how far they move when θ is off by an ulp."""
    game, rounds, sizes = training.game, training.rounds, np.zeros(draws.count)
    distortions = np.zeros((game.rounds, len(plays.members), draws.count))
    attendances = np.zeros(distortions.shape, dtype=bool)

    def record(played: Round) -> None:
        number, theta = played.number, played.before.theta
        attendances[number] = present = attendance(played.draws, plays).T
        distortions[number] = np.where(present, _squares(played.messages[-1][:, plays.own] - played.truths[-1]).T, 0)
        if rounds.factors[number] and len(theta) > 1:
            length = np.sqrt(_squares(played.sent).max(axis=-1))
            blur = training.stiffness * game.local_steps * rounds.units[number] * np.sqrt(_squares(theta))
            terms = np.abs(played.payments).max(axis=-1) + rounds.prices[number] * length * (length + blur)
            sizes[:] += len(plays.members) * terms.max(axis=0)

    contrast = contrast_of(training, plays, draws, record)
    ending, theta = contrast.ending, contrast.ending.state.theta
    if len(theta) > 1:
        slope = training.final_cotangent(plays, ending, np.zeros(game.clients)).theta
        blur = np.sqrt(_squares(slope)) * (np.sqrt(_squares(theta)) + np.linalg.norm(game.start))
        weights, settled = training.loss_weights(plays.members), np.abs(ending.settlement).sum(axis=-1)
        sizes += np.max(np.abs(ending.losses) @ np.abs(weights) + blur + settled, axis=0)
    return Scrutiny(contrast, distortions, attendances, _ROUNDING * (game.rounds + 16) * sizes)


def _squares(vectors: Array) -> Array:
    return np.einsum("...d,...d->...", vectors, vectors)
