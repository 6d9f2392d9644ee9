"""Candidate ways to play, simulated side by side on the same random numbers.

A plan is an array (M, C, T): for each of M members, a row for each part of its message

    scaling · g + noise · (a random vector) + expected · E[g | θ] + bias.

The bias takes d rows. Rows after the noise may be left out.

A client with a quadratic loss can work out what its true message will be on average, before it draws its sample:

    E[g | θ] = u_t Σ_{r<s} (I − γ_t (H + μ))^r (Hθ + ∇F(0))        over s local steps

It is linear in θ, so a lie that uses it, to shed the client's own noise, can be written down as a ``Feedback``.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gametools.base.arrays import Array, Indices, Mask, nested
from gametools.base.limits import MAX_NUMBERS
from gametools.game.game import Game
from gametools.game.strategy import Feedback, Strategy

SCALING, NOISE, EXPECTED, BIAS = 0, 1, 2, slice(3, None)
_LARGEST_WITNESS = 500_000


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


def can_expect(game: Game, members: int) -> bool:
    """Whether the losses are quadratic, and the feedback of so many members is small enough to be a witness."""
    population, width = game.population, game.dimension * members
    block = 1 if population.given is not None and population.given.is_diagonal else game.dimension
    fits = game.rounds * width * (block * (members + 1) + 1) <= _LARGEST_WITNESS
    return fits and game.clients * game.dimension * block <= MAX_NUMBERS and population.quadratics is not None


class ExpectedMessages:
    """The coordinates come in B blocks of e, as in a ``Feedback``."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._maps = lru_cache(maxsize=1)(self._maps_of)

    def at(self, number: int, members: tuple[int, ...], theta: Array) -> Array:
        """From (..., d) to (..., M, d)."""
        maps = self._maps(members)[number]
        blocked = theta.reshape(*theta.shape[:-1], 1, maps.shape[1], -1)
        return (np.matvec(maps[..., :-1], blocked) + maps[..., -1]).reshape(*theta.shape[:-1], len(members), -1)

    def adjoint(self, number: int, members: tuple[int, ...], weights: Array) -> Array:
        """From (R, M, d) to (R, d)."""
        maps = self._maps(members)[number]
        blocked = weights.reshape(len(weights), *maps.shape[:-1])
        return np.vecmat(blocked, maps[..., :-1]).sum(axis=1).reshape(len(weights), -1)

    def feedback(self, members: tuple[int, ...], scalings: Array, expected: Array, bias: Array) -> Feedback:
        """The messages scalings · g + expected · E[g | θ] + bias, from (M, T), (M, T) and (M, d, T)."""
        on_state = expected.T[:, :, None, None, None] * self._maps(members)
        rounds, _, blocks, size, _ = on_state.shape
        on_state[..., -1] += bias.transpose(2, 0, 1).reshape(on_state.shape[:-1])
        on_gradient = np.repeat(scalings.T, size, axis=1)[:, None, :, None] * np.eye(len(members) * size)
        return Feedback(
            reads=("theta",),
            on_state=nested(on_state.swapaxes(1, 2).reshape(rounds, blocks, -1, size + 1)),
            on_gradient=nested(np.repeat(on_gradient, blocks, axis=1)),
        )

    def _maps_of(self, members: tuple[int, ...]) -> Array:
        """(T, M, B, e, e + 1), on (θ, 1)."""
        game, quadratics = self._game, self._game.population.quadratics
        assert quadratics is not None
        curvature = quadratics.curvature[list(members)]
        curvature = curvature[:, :, None, None] if quadratics.is_diagonal else curvature[:, None]
        at_origin = quadratics.gradients(np.zeros(game.dimension))[list(members)]
        first = np.concatenate([curvature, at_origin.reshape(*curvature.shape[:-1], 1)], axis=-1)
        steps, units = (values.reshape(-1, 1, 1, 1, 1) for values in (game.step_sizes, game.message_units))
        total = first[None]
        for _ in range(game.local_steps - 1):
            total = total + first - steps * (curvature @ total + game.proximal * total)
        return units * total
