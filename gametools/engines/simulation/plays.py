"""Candidate ways to play, simulated side by side on the same random numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.game.strategy import Policy, Strategy


@dataclass(frozen=True, eq=False)
class Plays:
    """K candidates. Each shares the path of the first until the round in which it departs from it."""

    scalings: Array
    """(K, N, T)."""
    client: int = 0
    """Who adds ``noise`` or follows ``policy``, and whose gain is measured."""
    noise: Array | None = None
    """(K, T)."""
    policy: Policy | None = None
    """Followed by the last candidate alone."""

    @classmethod
    def of_rows(
        cls, profile: Array, client: int, rows: Array, noise: Array | None, policy: Policy | None = None
    ) -> "Plays":
        """``profile`` with each of these rows in place of the client's."""
        scalings = np.repeat(profile[None], len(rows), axis=0)
        scalings[:, client] = rows
        return cls(scalings, client, noise if noise is not None and noise.any() else None, policy)

    @classmethod
    def of_strategies(cls, profile: Array, client: int, *strategies: Strategy) -> "Plays":
        rows = np.array([strategy.scalings for strategy in strategies])
        noise = np.array([strategy.noise or np.zeros(rows.shape[1]) for strategy in strategies])
        return cls.of_rows(profile, client, rows, noise, strategies[-1].policy)

    def __len__(self) -> int:
        return len(self.scalings)

    @cached_property
    def running(self) -> Indices:
        """For each round, how many of the candidates need a path of their own."""
        differs = (self.scalings != self.scalings[0]).any(axis=1)
        if self.noise is not None:
            differs |= self.noise != self.noise[0]
        differs[0] = True
        differs[-1] |= self.policy is not None
        return np.maximum.accumulate(len(self) - differs[::-1].argmax(axis=0))

    @cached_property
    def liars(self) -> slice:
        """A span of clients outside which every scaling is 1."""
        lying = (self.scalings != 1).any(axis=(0, 2))
        lying[self.client] |= self.policy is not None
        clients = np.flatnonzero(lying)
        return slice(clients[0], clients[-1] + 1) if len(clients) else slice(0, 0)
