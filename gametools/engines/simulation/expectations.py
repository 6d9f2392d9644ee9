"""What a client with a quadratic loss expects its true message to be, before it draws its sample.

    E[g | θ] = u_t Σ_{r<s} (I − γ_t H)^r (Hθ + ∇F(0))        over s local steps

It is linear in θ, so a lie that uses it, to shed the client's own noise, can be written down as a ``Feedback``.
"""

from functools import lru_cache

import numpy as np

from gametools.base.arrays import Array, nested
from gametools.base.limits import MAX_NUMBERS
from gametools.game.feedback import Feedback
from gametools.game.rules import Game

_LARGEST_WITNESS = 500_000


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
            total = total + first - steps * (curvature @ total)
        return units * total
