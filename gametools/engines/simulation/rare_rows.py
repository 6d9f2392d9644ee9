"""Which rows a sample must not miss, found by looking at every one of them.

A row is rare if it alone moves a minibatch's mean by over four standard deviations, in a feature, the target or
a coordinate of the gradient. It also counts if one step on it overshoots, since such steps multiply. Gradients
come from the model itself, so classifiers and plug-ins need nothing special.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.simulation.chunks import spans
from gametools.engines.simulation.learners import LearningClients
from gametools.engines.simulation.tilt import Tilt, blend, shares_of
from gametools.game.losses import LinearModel
from gametools.game.population import Learners
from gametools.game.rules import Game
from gametools.tables.partition import Rows

_RARE_SQUARED_SCORE = 16.0
_OVERSHOOT = 2.0
_NUMBERS_PER_PIECE = 1 << 18


class Influence(NamedTuple):
    """Of each of a client's rows, at one θ."""

    scores: Array
    """The largest squared standard score among its features, its target and its gradient's coordinates."""
    scatters: Array
    """The squared distance of its gradient from the client's mean."""
    curvatures: Array
    """Of its loss, along its gradient."""


def may_have_rare_rows(learners: Learners) -> bool:
    """No squared standard score reaches the number of rows, and a bounded slope cannot run away."""
    if not learners.batch_size:
        return False
    most = max(len(rows.target) for rows in learners.rows.training)
    return most > _RARE_SQUARED_SCORE * learners.batch_size or _can_run_away(learners)


def _can_run_away(learners: Learners) -> bool:
    return not isinstance(learners.model, LinearModel) or np.isinf(learners.model.link_slope)


def influence_of(clients: LearningClients, rows: Rows, theta: Array) -> Influence:
    count, dimension = len(rows.target), len(theta)

    def pieces() -> Iterator[tuple[Array, Array]]:
        for span in spans(count, max(_NUMBERS_PER_PIECE // (dimension + rows.features.shape[1]), 1)):
            features, target = rows.features[span.start : span.stop], rows.target[span.start : span.stop]
            gradients, curvatures = clients.row_by_row(theta, features, target)
            yield np.column_stack([gradients, features, target]), curvatures

    # Offsets from one row are exactly 0 in a constant column, where those from the mean are rounding.
    pivot = next(pieces())[0][0]
    mean, square = sum(np.stack([each := piece - pivot, each**2]).sum(axis=1) for piece, _ in pieces()) / np.array(
        count
    )
    variances = np.where(square > mean**2, square - mean**2, np.inf)
    parts = []
    for piece, curvatures in pieces():
        squares = (piece - pivot - mean) ** 2
        parts.append([(squares / variances).max(axis=1), squares[:, :dimension].sum(axis=1), curvatures])
    return Influence(*np.nan_to_num(np.concatenate(parts, axis=1), nan=0.0, posinf=0.0))


def tilt_for(game: Game, influences: list[list[Influence]]) -> Tilt | None:
    """From each client's influences at a few θ. ``None`` where no row is rare."""
    learners = game.population.learners
    assert learners is not None
    assert learners.batch_size is not None
    chances, scatters = [], []
    for probed in influences:
        scores, own_scatters, curvatures = np.stack(probed, axis=1)
        rare = scores.max(axis=0) > _RARE_SQUARED_SCORE * learners.batch_size
        if _can_run_away(learners):
            overshoots = game.step_sizes.max() * curvatures.max(axis=0) > _OVERSHOOT * learners.batch_size
            rare |= overshoots & ~overshoots.all()
        measures = scores.max(axis=0), shares_of(own_scatters).max(axis=0), curvatures.max(axis=0) ** 2
        chances.append(blend(*(rare * measure for measure in measures)))
        scatters.append(np.mean(rare * own_scatters))
    owners = np.array([own.any() for own in chances], dtype=float)
    if not owners.any():
        return None
    # Training forgets, so the last rounds weigh most in a reward; the first have the largest gradients.
    from_start = np.arange(1.0, game.rounds + 1)
    rounds = blend(np.ones(game.rounds), 2 / from_start[::-1] + 1 / from_start)
    return Tilt(tuple(chances), blend(owners, owners * scatters), rounds, game.local_steps * learners.batch_size)
