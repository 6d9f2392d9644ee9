"""The first-order condition of zero gain, as real deviations.

Moving one round's scaling from 1 to 1 + b gains 2 b·slope − b²·curvature, and the slope is affine in the
constants. So at ε = 0 the slope must not point into the action set. A tiny b turns that into a cut that anyone
can replay.
"""

from collections.abc import Iterator

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.exact.algebra import batches
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.play import Baseline
from gametools.game.game import Game
from gametools.game.strategy import Strategy

NUDGE = 1e-5


def open_nudges(game: Game) -> list[float]:
    """The scalings next to 1 that the game allows."""
    return [scaling for scaling in (1 + NUDGE, 1 - NUDGE) if game.allows(Strategy.of([scaling]))]


def baselines(engine: ExactEngine) -> Iterator[tuple[Indices, Baseline]]:
    """Every client's baseline under truthful play, a batch at a time."""
    for batch in batches(engine.game.clients, engine.entries_per_client):
        yield batch, engine.baseline(batch[:, None])


def _slope_parts(baseline: Baseline) -> Array:
    """(2, T, rows): the slope of the reward, and that of the payments."""
    play = baseline.staying()
    return np.stack([play.slopes_under(stakes).slope for stakes in baseline.split_stakes])


def slopes(engine: ExactEngine) -> Array:
    """(2, moves, N). A move is a round, or all rounds at once where the scaling must be constant."""
    parts = np.concatenate([_slope_parts(baseline) for _, baseline in baselines(engine)], axis=2)
    return parts.sum(axis=1, keepdims=True) if engine.game.lies.is_constant else parts


def nudged(game: Game, move: int, scaling: float) -> Array:
    scalings = np.ones(game.rounds)
    scalings[slice(None) if game.lies.is_constant else move] = scaling
    return scalings


def binding_nudges(engine: ExactEngine) -> Iterator[tuple[int, Strategy]]:
    """The clients and nudges that need the largest multiple of the payments, and that allow the smallest."""
    game, parts = engine.game, slopes(engine)
    for scaling in open_nudges(game):
        reward, payments = np.sign(scaling - 1) * parts
        with np.errstate(all="ignore"):
            needed = np.where(reward > 0, reward / np.maximum(-payments, 0), 0)
            strictness = np.where((reward <= 0) & (payments > 0), payments / np.abs(reward), 0)
        for scores in np.abs(needed), strictness:
            if scores.max() > 0:
                ties = np.where(scores == scores.max(), np.abs(reward) + np.abs(payments), -1)
                move, client = np.unravel_index(np.argmax(ties), ties.shape)
                yield int(client), Strategy.of(nudged(game, int(move), scaling))
