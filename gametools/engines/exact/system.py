"""A quadratic game as arrays, and the mean path that a profile gives it.

    θ_{t+1} = θ_t − h_t Σ_j a_t^j (∇F_j(θ_t) + noise_j),   h_t = γ_t / N   (``rates``)

Positions are measured from a central anchor, so that moving a whole game far from the origin costs no digits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import DENSE, DIAGONAL, Algebra
from gametools.game.population import Learners
from gametools.game.quadratics import Quadratics
from gametools.game.rules import Game

_LARGEST_DIAGONAL_HELD_DENSE = 8
"""Dense matrices cost next to nothing up to here, and let the search couple the coordinates."""

Convert = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Losses:
    algebra: Algebra
    curvature: Array
    anchors: Array
    slopes: Array
    values: Array
    slope_sizes: Array

    def gradients(self, positions: Array) -> Array:
        """From (..., d) to (..., N, d)."""
        return self.algebra.apply(self.curvature, positions[..., None, :] - self.anchors) + self.slopes

    def expected(self, positions: Array, covariances: Array) -> Array:
        """E F_j, from (..., d) and its covariance to (..., N)."""
        offsets = positions[..., None, :] - self.anchors
        at_mean = self.values + self.algebra.dot(offsets, self.gradients(positions) + self.slopes) / 2
        return at_mean + self.algebra.flat(covariances) @ self.algebra.flat(self.curvature).T / 2


@dataclass(frozen=True, eq=False)
class System:
    algebra: Algebra
    trained: Losses
    scored: Losses
    centre: Array
    start: Array
    start_offsets: Array
    """The start less each client's anchor, taken directly so that a first gradient of zero is exactly zero."""
    rates: Array
    constants: Array
    noise: Array
    """Each client's variance per coordinate."""
    loss_scale: float
    reward_weights: Array | None

    @classmethod
    def of(cls, game: Game, convert: Convert | None = None) -> "System":
        """``convert`` turns the game's floats into another kind of number before any arithmetic."""
        trained, scored = game.population.quadratics, game.population.scored_quadratics
        assert trained is not None
        assert scored is not None
        from_rows = game.population.learners if convert is not None else None
        diagonal = trained.is_diagonal and scored.is_diagonal and from_rows is None
        algebra = DIAGONAL if diagonal and not 1 < game.dimension <= _LARGEST_DIAGONAL_HELD_DENSE else DENSE
        if convert is not None:
            algebra = algebra.for_objects()
        number = convert or np.asarray
        centre = number(np.sort(trained.anchors, axis=0)[game.clients // 2])

        def losses(quadratics: Quadratics, held_out: bool) -> Losses:
            curvature = number(quadratics.curvature if algebra.axes == 1 else quadratics.dense_curvature())
            anchors, slopes = number(quadratics.anchors), number(quadratics.slopes)
            if from_rows is not None:
                curvature, slopes = _ridge_terms(from_rows, held_out, anchors[0], number)
            return Losses(
                algebra, curvature, anchors - centre, slopes, number(quadratics.values), quadratics.slope_sizes
            )

        training = losses(trained, held_out=False)
        return cls(
            algebra=algebra,
            trained=training,
            scored=training if scored is trained else losses(scored, held_out=True),
            centre=centre,
            start=number(game.start) - centre,
            start_offsets=number(game.start) - number(trained.anchors),
            rates=number(game.step_sizes) / game.clients,
            constants=number(game.constants),
            noise=number(game.population.noise_std) ** 2,
            loss_scale=game.population.loss_scale,
            reward_weights=None if game.reward_weights is None else number(game.reward_weights),
        )

    @property
    def dimension(self) -> int:
        return len(self.start)

    @cached_property
    def squared_curvature(self) -> Array:
        return self.algebra.product(self.trained.curvature, self.trained.curvature)

    def step_mean(self, round_index: int, positions: Array, scalings: Array) -> tuple[Array, Array]:
        """Everyone's mean gradient (..., N, d) in this round, and the next mean position."""
        gradients = self.trained.gradients(positions)
        return gradients, positions - self.rates[round_index] * (scalings[..., None, :] @ gradients)[..., 0, :]

    def mix(self, weights: Array, matrices: Array) -> Array:
        """Σ_j weights[..., j] · matrices[j]."""
        return (weights @ self.algebra.flat(matrices)).reshape(*weights.shape[:-1], *matrices.shape[1:])


@dataclass(frozen=True, eq=False)
class MeanPath:
    """E θ_t for t = 1..T+1 and everyone's gradient there, under one profile."""

    system: System
    scalings: Array
    """(T, N)."""
    positions: Array
    gradients: Array
    is_steady: bool
    """Each client keeps one scaling, so sums over the others are the same in every round."""

    @classmethod
    def of(cls, system: System, profile: Array, convert: Convert = np.asarray) -> "MeanPath":
        scalings = convert(np.ascontiguousarray(profile.T))
        positions = np.empty((len(scalings) + 1, system.dimension), dtype=system.start.dtype)
        gradients = np.empty((*scalings.shape, system.dimension), dtype=system.start.dtype)
        positions[0] = system.start
        for t, played in enumerate(scalings):
            gradients[t], positions[t + 1] = system.step_mean(t, positions[t], played)
        gradients[0] = system.algebra.apply(system.trained.curvature, system.start_offsets) + system.trained.slopes
        return cls(system, scalings, positions, gradients, bool(np.all(profile == profile[:, :1])))

    @cached_property
    def others_noise(self) -> Array:
        return sum_of_others(self.scalings**2 * self.system.noise)

    @cached_property
    def others_slope(self) -> Array:
        """Half the gradient of the others' mean squared message, (T, N, d)."""
        slopes = self.system.algebra.apply(self.system.trained.curvature, self.gradients)
        slopes *= self.scalings[..., None] ** 2 / (self.scalings.shape[1] - 1)
        return sum_of_others(slopes)


def _ridge_terms(learners: Learners, held_out: bool, anchor: Array, convert: Convert) -> tuple[Array, Array]:
    """Curvatures and slopes summed again from the rows, so that their rounding is not taken as exact."""
    curvatures, slopes, penalty = [], [], convert(learners.l2 * np.eye(len(anchor)))
    for rows in learners.rows.held_out if held_out and learners.rows.held_out else learners.rows.training:
        features, target = convert(rows.features), convert(rows.target)
        curvatures.append(features.T @ features / len(target) + penalty)
        slopes.append(curvatures[-1] @ anchor - features.T @ target / len(target))
    return np.array(curvatures), np.array(slopes)


def sum_of_others(terms: Array) -> Array:
    """Along axis 1. Subtracting one's own term from the total would lose the small ones."""
    sums = np.zeros_like(terms)
    np.cumsum(terms[:, :-1], axis=1, out=sums[:, 1:])
    sums[:, :-1] += np.cumsum(terms[:, :0:-1], axis=1)[:, ::-1]
    return sums
