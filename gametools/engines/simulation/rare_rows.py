"""Importance sampling of the rows that plain minibatches would meet too seldom.

A row is rare if it alone moves a minibatch's mean by over four standard deviations, in a feature, the target or
a coordinate of the gradient. It also counts if one step on it overshoots, since such steps multiply. Gradients
come from the model itself, so classifiers and plug-ins need nothing special.

A run first draws an intensity μ, which is 0 for half of the runs. Each row of each of its minibatches is then
replaced, with a chance λ, by one of the client's rare rows; the chances add up to about μ over the run. With
r the ratio of a row's chance as a replacement to its plain chance, the run gets the weight

    w = 1 / mean over μ of Π (1 − λ + λ r)        over all the rows that it drew.

That is the likelihood ratio of the whole run, so E[w f] is the plain mean of any f, however non-linear. And
w ≤ 2, so no choice of rare rows, however poor, does much worse than the plain half alone.
"""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.simulation.clients import LearningClients
from gametools.game.game import Game
from gametools.game.losses import LinearModel
from gametools.game.population import Learners
from gametools.tables.partition import Rows

_INTENSITIES = np.array([0.0, 1.0, 3.0, 9.0])
"""Several rare rows in one run matter where their effects multiply."""
_SHARES = np.array([4, 2, 1, 1]) / 8
_LARGEST_CHANCE = 0.75
_RARE_SQUARED_SCORE = 16.0
_OVERSHOOT = 2.0
_NUMBERS_PER_PIECE = 1 << 18


def shares_of(sizes: Array) -> Array:
    """In proportion along the last axis, or all 0 where there is no proportion."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(sizes / sizes.sum(axis=-1, keepdims=True), nan=0.0)


def blend(*sizes: Array) -> Array:
    """Shares in which each of these measures has an equal say."""
    return shares_of(shares_of(np.array(sizes, dtype=float)).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Tilt:
    rows: tuple[Array, ...]
    """For each client, the chance of each of its rows as a replacement; all 0 if none is rare."""
    clients: Array
    rounds: Array
    """How the replacements are shared among the clients, and among the rounds."""
    draws: int
    """The rows that a client draws in a round."""

    def towards(self, members: tuple[int, ...], lie: Array | None = None) -> Self:
        """With more replacements in the members' minibatches, and in the rounds where ``lie`` (T,) is large."""
        own = self.clients * np.isin(range(len(self.clients)), members)
        rounds = self.rounds if lie is None else blend(self.rounds, lie)
        return dataclasses.replace(self, clients=blend(self.clients, own), rounds=rounds)

    def chances(self, number: int) -> Array:
        """λ in this round, for each intensity and client."""
        return np.minimum(np.outer(_INTENSITIES, self.rounds[number] / self.draws * self.clients), _LARGEST_CHANCE)

    def replacements(self, clients: Indices, uniforms: Array) -> Indices:
        firsts, rare, ladder, _ = self._pooled
        lasts = np.searchsorted(rare, firsts[clients + 1]) - 1
        return rare[np.minimum(np.searchsorted(ladder, clients + uniforms, side="right"), lasts)] - firsts[clients]

    def ratios(self, rows: Indices) -> Array:
        """r, for rows (R, N, b)."""
        firsts, *_, ratios = self._pooled
        return ratios[rows + firsts[:-1, None]]

    @cached_property
    def _pooled(self) -> tuple[Indices, Indices, Array, Array]:
        """All clients' rows end to end. Client i's cumulative chances climb from i to i + 1."""
        firsts = np.cumsum([0, *map(len, self.rows)])
        ratios = np.concatenate([chances * len(chances) for chances in self.rows])
        ladder = np.concatenate([client + chances.cumsum().clip(max=1) for client, chances in enumerate(self.rows)])
        rare = np.flatnonzero(ratios)
        return firsts, rare, ladder[rare], ratios


class TiltedRuns:
    """Some runs under a tilt, each with an intensity chosen by one of ``uniforms``."""

    def __init__(self, tilt: Tilt, uniforms: Array) -> None:
        self._tilt = tilt
        self._intensities = np.searchsorted(_SHARES.cumsum(), uniforms, side="right")
        self._log_ratios = np.zeros((len(uniforms), len(_SHARES)))

    def tilted(self, number: int, rows: Indices, uniforms: Array) -> Indices:
        """One step's plain rows (R, N, b) in round ``number``, with some replaced."""
        chances = self._tilt.chances(number)
        own = chances[self._intensities]
        rows = np.array(rows, order="C")
        if len((replaced := np.nonzero(uniforms < own[:, :, None]))[0]):
            runs, clients, _ = replaced
            rows[replaced] = self._tilt.replacements(clients, uniforms[replaced] / own[runs, clients])
        ratios = self._tilt.ratios(rows).ravel()
        rare = np.flatnonzero(ratios > 0)
        runs, clients = np.divmod(rare // rows.shape[2], rows.shape[1])
        self._log_ratios += rows.shape[2] * np.log1p(-chances).sum(axis=1)
        for intensity, odds in enumerate((chances / (1 - chances))[1:], start=1):  # the first replaces nothing
            self._log_ratios[:, intensity] += np.bincount(runs, np.log1p(odds[clients] * ratios[rare]), len(rows))
        return rows

    def weights(self) -> Array:
        """Of the rows drawn so far."""
        return np.exp(-np.logaddexp.reduce(self._log_ratios + np.log(_SHARES), axis=1))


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
    return most > _RARE_SQUARED_SCORE * learners.batch_size or can_run_away(learners)


def can_run_away(learners: Learners) -> bool:
    return not isinstance(learners.model, LinearModel) or np.isinf(learners.model.link_slope)


def influence_of(clients: LearningClients, rows: Rows, theta: Array) -> Influence:
    count, dimension = len(rows.target), len(theta)

    def pieces() -> Iterator[tuple[Array, Array]]:
        size = max(_NUMBERS_PER_PIECE // (dimension + rows.features.shape[1]), 1)
        for first in range(0, count, size):
            features, target = rows.features[first : first + size], rows.target[first : first + size]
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
        if can_run_away(learners):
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
