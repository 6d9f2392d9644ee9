"""Candidate ways to play, simulated side by side on the same random numbers.

A plan is an array (M, C, T): for each of M members, a row for each part of its message

    scaling · g + noise · (a random vector) + expected · E[g | θ] + bias.

The bias takes d rows. Rows after the noise may be left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Indices, Mask
from gametools.game.strategy import Strategy

SCALING, NOISE, EXPECTED, BIAS = 0, 1, 2, slice(3, None)


@dataclass(frozen=True, eq=False)
class Plays:
    """K candidates. Each shares the path of the first until the round in which it departs from it."""

    scalings: Array
    """(K, N, T)."""
    members: tuple[int, ...] = (0,)
    """Who deviates. Their summed gain is measured, and under a prior their optima are the given ones."""
    noise: Array | None = None
    expected: Array | None = None
    """(K, M, T), like the noise."""
    bias: Array | None = None
    """(K, M, d, T)."""
    reacting: Strategy | None = None
    """The last candidate alone follows its policies or its feedback."""

    @classmethod
    def of_plans(
        cls, profile: Array, members: tuple[int, ...], plans: Array, reacting: Strategy | None = None
    ) -> "Plays":
        """``profile`` with each of these plans (K, M, C, T) in place of the members' rows."""
        scalings = np.repeat(profile[None], len(plans), axis=0)
        scalings[:, members] = plans[:, :, SCALING]
        noise, expected, bias = (
            plans[:, :, rows] if has_rows and plans[:, :, rows].any() else None
            for rows, has_rows in ((NOISE, True), (EXPECTED, plans.shape[2] > EXPECTED), (BIAS, True))
        )
        return cls(scalings, members, noise, expected, bias, reacting)

    @classmethod
    def of_strategy(cls, profile: Array, client: int, strategy: Strategy, *, after_profile: bool) -> "Plays":
        """The strategy, and with ``after_profile`` the profile itself before it."""
        members, parts = strategy.players(client), strategy.parts
        width = max((BIAS.start + len(part.bias[0]) for part in parts if part.bias), default=EXPECTED)
        plans = np.zeros((1 + after_profile, len(members), width, profile.shape[1]))
        plans[0, :, SCALING] = profile[members, :]
        for plan, part in zip(plans[-1], parts, strict=True):
            plan[SCALING], plan[NOISE], plan[BIAS] = part.scalings, part.noise or 0, np.transpose(part.bias or 0)
        reacts = strategy.feedback is not None or any(part.policy is not None for part in parts)
        return cls.of_plans(profile, members, plans, strategy if reacts else None)

    def __len__(self) -> int:
        return len(self.scalings)

    @property
    def only_scales(self) -> bool:
        return all(part is None for part in (self.noise, self.expected, self.bias, self.reacting))

    @property
    def is_truthful(self) -> bool:
        return self.only_scales and bool(np.all(self.scalings == 1))

    @cached_property
    def own(self) -> slice | list[int]:
        """Picks the members from all the clients; a slice is faster."""
        return slice(self.members[0], self.members[0] + 1) if len(self.members) == 1 else list(self.members)

    @cached_property
    def running(self) -> Indices:
        """For each round, how many of the candidates need a path of their own."""
        parts = (part for part in (self.scalings, self.noise, self.expected, self.bias) if part is not None)
        differs = np.logical_or.reduce([departs(part) for part in parts])
        differs[0] = True
        differs[-1] |= self.reacting is not None
        return np.maximum.accumulate(len(self) - differs[::-1].argmax(axis=0))

    @cached_property
    def liars(self) -> slice:
        """A span of clients outside which every scaling is 1."""
        clients = np.flatnonzero((self.scalings != 1).any(axis=(0, 2)))
        return slice(clients[0], clients[-1] + 1) if len(clients) else slice(0, 0)


def departs(candidates: Array) -> Mask:
    """From (K, ..., T) to whether each differs from the first in each round."""
    return np.asarray((candidates != candidates[0]).any(axis=tuple(range(1, candidates.ndim - 1))))
