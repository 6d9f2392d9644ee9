"""Importance sampling of the rows that plain minibatches would meet too seldom.

A run first draws an intensity μ, which is 0 for half of the runs. Each row of each of its minibatches is then
replaced, with a chance λ, by one of the client's rare rows; the chances add up to about μ over the run. With
r the ratio of a row's chance as a replacement to its plain chance, the run gets the weight

    w = 1 / mean over μ of Π (1 − λ + λ r)        over all the rows that it drew.

That is the likelihood ratio of the whole run, so E[w f] is the plain mean of any f, however non-linear. And
w ≤ 2, so no choice of rare rows, however poor, does much worse than the plain half alone.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gametools.base.arrays import Array, Indices

_INTENSITIES = np.array([0.0, 1.0, 3.0, 9.0])
"""Several rare rows in one run matter where their effects multiply."""
_SHARES = np.array([4, 2, 1, 1]) / 8
_LARGEST_CHANCE = 0.75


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
        runs, clients, _ = replaced = np.nonzero(uniforms < own[:, :, None])
        rows = rows.copy()
        rows[replaced] = self._tilt.replacements(clients, uniforms[replaced] / own[runs, clients])
        ratios = self._tilt.ratios(rows)
        runs, clients, _ = rare = np.nonzero(ratios)
        self._log_ratios += rows.shape[2] * np.log1p(-chances).sum(axis=1)
        np.add.at(self._log_ratios, runs, np.log1p((chances / (1 - chances)).T[clients] * ratios[rare][:, None]))
        return rows

    def weights(self) -> Array:
        """Of the rows drawn so far."""
        return np.exp(-np.logaddexp.reduce(self._log_ratios + np.log(_SHARES), axis=1))
