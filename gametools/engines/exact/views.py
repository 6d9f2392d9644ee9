"""The game as a single deviator sees it, for a batch of deviators.

Let x_t be θ_t less its mean under a profile, in which the deviator's own row is a⁰ (``base``). Playing a:

    g = H x + ḡ_t + ξ                          H ``curvature``, ḡ ``gradient``, Var ξ = ``noise`` · I
    x ← (I − h Ho − h a H) x − h (a − a⁰) ḡ_t − h a ξ − h ξo      Ho ``others_curvature``, Var ξo = ``others_noise`` · I
    utility = Σ_t C_t (x′Q x + 2 c′x − a² ‖g‖²) + x′P x + 2 p′x at the end, plus a constant

with Q ``others_square``, c ``others_slope``, P ``reward_curvature`` and p ``reward_slope``.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.exact.algebra import Algebra
from gametools.engines.exact.system import MeanPath, System, sum_of_others


@dataclass(frozen=True, eq=False)
class View:
    """Axis 0 of each array is the round (or has length 1), and axis 1 is the row of the batch."""

    algebra: Algebra
    rates: Array
    constants: Array
    base: Array
    curvature: Array
    gradient: Array
    noise: Array
    others_curvature: Array
    others_noise: Array
    others_square: Array
    others_slope: Array
    reward_curvature: Array
    reward_slope: Array
    first_mean: Array
    first_covariance: Array
    """Of x in the view's first round; zero, unless the view is the end of a longer one."""

    @classmethod
    def of(cls, path: MeanPath, clients: Indices) -> "View":
        system = path.system
        scalings = path.scalings[:1] if path.is_steady else path.scalings
        others = scalings.shape[1] - 1
        rounds_by_rows = len(path.scalings), len(clients)
        reward_curvature, reward_slope = _reward(system, path.positions[-1], clients)
        return cls(
            algebra=system.algebra,
            rates=np.broadcast_to(system.rates[:, None], rounds_by_rows),
            constants=np.broadcast_to(system.constants[:, None], rounds_by_rows),
            base=path.scalings[:, clients],
            curvature=system.trained.curvature[None, clients],
            gradient=path.gradients[:, clients],
            noise=system.noise[None, clients],
            others_curvature=_mix_others(system, scalings, system.trained.curvature, clients),
            others_noise=path.others_noise[:, clients],
            others_square=_mix_others(system, scalings**2, system.squared_curvature, clients) / others,
            others_slope=path.others_slope[:, clients],
            reward_curvature=reward_curvature[None],
            reward_slope=reward_slope[None],
            first_mean=np.zeros((1, *reward_slope.shape)),
            first_covariance=np.zeros((1, *reward_curvature.shape)),
        )

    @property
    def rounds(self) -> int:
        return self.gradient.shape[0]

    @property
    def rows(self) -> int:
        return self.gradient.shape[1]

    @property
    def dimension(self) -> int:
        return self.gradient.shape[2]

    @cached_property
    def identity(self) -> Array:
        return self.algebra.identity(self.dimension)

    @cached_property
    def squared_curvature(self) -> Array:
        return self.algebra.product(self.curvature, self.curvature)

    @cached_property
    def passive_transition(self) -> Array:
        """I − h Ho: how x moves when the deviator sends nothing."""
        rates = self.rates[:1] if np.all(self.rates == self.rates[:1]) else self.rates
        passive = self.identity - self.algebra.lift(rates) * self.others_curvature
        return np.broadcast_to(passive, (self.rounds, *passive.shape[1:]))

    def transition(self, scalings: Array) -> Array:
        transition = self.algebra.lift(-self.rates * scalings) * self.curvature
        transition += self.passive_transition
        return transition

    def drift(self, scalings: Array) -> Array:
        return (self.rates * (self.base - scalings))[..., None] * self.gradient

    def injected_noise(self, scalings: Array) -> Array:
        return self.rates**2 * (scalings**2 * self.noise + self.others_noise)

    def between(self, first: int, last: int) -> "View":
        """Only these rounds, counted from 0. The first moments and the reward stay as they are."""
        arrays = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        cut = {name: array[first:last] for name, array in arrays.items() if np.shape(array)[:1] == (self.rounds,)}
        return dataclasses.replace(self, **cut)

    def without_payments(self) -> "View":
        return dataclasses.replace(self, constants=self.constants * 0)

    def without_reward(self) -> "View":
        return dataclasses.replace(self, reward_curvature=self.reward_curvature * 0, reward_slope=self.reward_slope * 0)


def _mix_others(system: System, weights: Array, matrices: Array, clients: Indices) -> Array:
    """Σ_{j≠i} weights[t, j] · matrices[j] for each i of ``clients``, which are distinct."""
    outside = weights.copy()
    outside[:, clients] = 0
    inside = system.algebra.lift(weights[:, clients]) * matrices[clients]
    return system.mix(outside, matrices)[:, None] + sum_of_others(inside)


def _reward(system: System, final_position: Array, clients: Indices) -> tuple[Array, Array]:
    curvature, gradients = system.scored.curvature, system.scored.gradients(final_position)
    half = -system.loss_scale / 2
    if system.reward_weights is None:
        return half * curvature[clients], half * gradients[clients]
    weights = system.reward_weights[clients]
    return half * system.mix(weights, curvature), half * (weights @ gradients)
