"""Each client's loss, true message and noise, as maps of y = (unit, θ − centre).

Measuring θ from a central point costs a far-away game no digits. Arrays are (rounds, clients, blocks, ·, ·).
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import added, congruence, joined, kronecker, lifted
from gametools.engines.exact.arithmetic import Arithmetic
from gametools.game.quadratics import Quadratics
from gametools.game.rules import Game
from gametools.tables.partition import Rows

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Frame:
    numbers: Arithmetic
    blocks: int
    centre: Array
    unit: float
    """A power of two near the distances between the clients, so that all of y's entries have one scale."""

    def column(self, vectors: Array) -> Array:
        """From (…, d) to (…, blocks, width, 1)."""
        return vectors.reshape(*vectors.shape[:-1], self.blocks, -1, 1)

    def offset(self, points: Array) -> Array:
        return self.column(self.numbers.exactly(points) - self.numbers.exactly(self.centre))


@dataclass(frozen=True, eq=False)
class TrueMessages:
    """E g = mean · y, and Cov g = noise + tensor applied to E y y′. With a tensor, ``noise`` is zero."""

    mean: Array
    noise: Array
    tensor: Array | None

    def times(self, factors: Array) -> "TrueMessages":
        each = lifted(factors[:, None])
        tensor = None if self.tensor is None else self.tensor * each * each
        return TrueMessages(self.mean * each, self.noise * each * each, tensor)


def loss_forms(game: Game, frame: Frame, *, scored: bool) -> Array:
    """(N, blocks, ·, ·): F_j = y′·this·y, summed over the blocks."""
    population, exactly = game.population, frame.numbers.exactly
    quadratics: Quadratics = population.scored_quadratics if scored else population.quadratics  # type: ignore[assignment]
    if population.learners is not None and not frame.numbers.unit:
        # Summed again from the rows, so that the rounding of the first sums is not taken as exact.
        rows, identity = population.learners.rows, np.eye(game.dimension)
        designs = (_design(own, frame) for own in (scored and rows.held_out) or rows.training)
        theta = joined([frame.column(exactly(frame.centre))[0] / frame.unit, identity], -1)
        penalty = theta.T @ theta * population.learners.l2
        return np.array([(design.T @ design / len(design) + penalty)[None] / 2 for design in designs])
    diagonal = frame.blocks > 1
    curvature = exactly(quadratics.curvature[..., None, None] if diagonal else quadratics.dense_curvature()[:, None])
    away, slope = -frame.offset(quadratics.anchors), frame.column(exactly(quadratics.slopes))
    central_slope = slope + curvature @ away
    value = away.mT @ (slope + central_slope) + lifted(exactly(quadratics.values)) * 2 / frame.blocks
    top = joined([value / frame.unit, central_slope.mT], -1) / frame.unit
    return joined([top, joined([central_slope / frame.unit, curvature], -1)], -2) / 2


def _design(rows: Rows, frame: Frame) -> Array:
    """Each row's error as a map of y."""
    features, target, centre = map(frame.numbers.exactly, (rows.features, rows.target, frame.centre))
    return np.hstack([(features @ centre - target)[:, None] / frame.unit, features])


def _row_noise(rows: Rows, frame: Frame) -> Array:
    """The tensor of the covariance of one row's gradient."""
    design = _design(rows, frame)
    parts = (design[first : first + _ROWS_AT_ONCE, None] for first in range(0, len(design), _ROWS_AT_ONCE))
    total = added(kronecker(part[..., 1:], part[..., 1:])[:, 0].T @ kronecker(part, part)[:, 0] for part in parts)
    mean = design[:, 1:].T @ design / len(design)
    return total / len(design) - kronecker(mean, mean)


def true_messages(game: Game, frame: Frame, losses: Array) -> TrueMessages:
    """In a gradient's units: the sum of the local steps' gradients."""
    gradient, learners = 2 * losses[None, ..., 1:, :], game.population.learners
    width, deviations = gradient.shape[-2], frame.numbers.exactly(game.population.noise_std)
    noise, tensor = lifted(deviations * deviations)[None] * np.eye(width) + 0 * gradient[..., 1:], None
    if learners is not None and learners.batch_size:
        tensor = np.array([[_row_noise(rows, frame)] for rows in learners.rows.training])[None] / learners.batch_size
        tensor[..., 0] += noise.reshape(*noise.shape[:-2], -1) / frame.unit / frame.unit
        noise = 0 * noise
    if game.local_steps == 1:
        return TrueMessages(gradient, noise, tensor)
    steps = lifted(frame.numbers.exactly(once_if_constant(game.step_sizes))[:, None])
    kept, into_theta = np.eye(width) - steps * gradient[..., 1:], np.eye(width + 1, width, -1)
    total = TrueMessages(gradient, noise, tensor)
    for _ in range(game.local_steps - 1):
        later = None
        if tensor is not None and total.tensor is not None:
            # The next row's noise depends on the local model, which has a mean and the noise so far.
            local = np.eye(width + 1) - steps * (into_theta @ total.mean)
            moved = kronecker(local, local) + steps * steps * (kronecker(into_theta, into_theta) @ total.tensor)
            later = kronecker(kept, kept) @ total.tensor + tensor @ moved
        total = TrueMessages(kept @ total.mean + gradient, congruence(kept, total.noise) + noise, later)
    return total


def once_if_constant(values: Array) -> Array:
    """Along the rounds."""
    return values[:1] if np.all(values == values[:1]) else values


def starts_silent(game: Game) -> Mask:
    """The clients that start at their own optimum, and have no noise."""
    given = game.population.given
    at_optimum = np.zeros(game.clients, dtype=bool) if given is None else np.all(given.anchors == game.start, axis=1)
    return at_optimum & (game.population.noise_std == 0)
