"""The server's objective F = mean_i F_i, and the clients' gradients, away from any engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array
from gametools.game.game import Game
from gametools.game.population import Learners
from gametools.game.schedules import Curvature
from gametools.tables.partition import Rows


@dataclass(frozen=True, eq=False)
class Objective:
    minimiser: Array
    least: float
    """F* with no constraint: exact for quadratics, and otherwise a lower bound."""
    at_start: float
    curvatures: tuple[float, float]
    """F's own m and H."""


def objective_of(game: Game, curvature: Curvature) -> Objective:
    """For quadratic losses or a built-in model, that are strongly convex."""
    quadratics, learners = game.population.quadratics, game.population.learners
    if quadratics is None:
        assert learners is not None
        return _minimised(learners, game.start, curvature)
    bowl, origin = quadratics.curvature.mean(axis=0), quadratics.anchors.mean(axis=0)
    slope = quadratics.gradients(origin).mean(axis=0)
    best = origin - (slope / bowl if quadratics.is_diagonal else np.linalg.solve(bowl, slope))
    spectrum = bowl if quadratics.is_diagonal else np.linalg.eigvalsh(bowl)
    ends = float(spectrum.min()), float(spectrum.max())
    return Objective(best, quadratics.losses(best).mean(), quadratics.losses(game.start).mean(), ends)


def _minimised(learners: Learners, start: Array, curvature: Curvature) -> Objective:
    from scipy.optimize import minimize

    def value_and_slope(theta: Array) -> tuple[float, Array]:
        clients = learners.rows.training
        value, slope = learners.l2 * theta @ theta / 2, learners.l2 * theta
        for rows in clients:
            scores, target = _scores(rows, theta), rows.target[None]
            value += learners.model.row_losses(scores, target).mean() / len(clients)
            slope += (learners.model.slope(scores, target) @ rows.features).ravel() / target.size / len(clients)
        return float(value), slope

    best = minimize(value_and_slope, start, jac=True, method="L-BFGS-B", tol=1e-14).x
    value, slope = value_and_slope(best)
    least = value - float(slope @ slope) / (2 * curvature.convexity)
    return Objective(best, least, value_and_slope(start)[0], (curvature.convexity, curvature.smoothness))


def _scores(rows: Rows, theta: Array) -> Array:
    return theta.reshape(-1, rows.features.shape[1]) @ rows.features.T


def batch_variances(learners: Learners, theta: Array) -> Array:
    """Each client's E‖noise‖² at θ from drawing its minibatch."""
    assert learners.batch_size is not None
    variances = []
    for rows in learners.rows.training:
        slopes = learners.model.slope(_scores(rows, theta), rows.target[None])
        mean_power = np.mean(np.sum(slopes**2, axis=0) * np.sum(rows.features**2, axis=1))
        variances.append(mean_power - np.sum((slopes @ rows.features / len(rows.target)) ** 2))
    return np.maximum(variances, 0) / learners.batch_size


class Path(NamedTuple):
    gradient_norms: Array
    """(T + 1, N)."""
    end: Array
    projected: bool


@np.errstate(all="ignore")
def noiseless_path(game: Game, choose: Callable[[int, Array], Array] | None = None) -> Path:
    """FedSGD on quadratic losses. ``choose`` maps a round and its gradient norms to the scalings (all 1)."""
    quadratics = game.population.quadratics
    assert quadratics is not None
    theta, norms, projected = game.start, [], False
    for index, size in enumerate(game.step_sizes):
        gradients = quadratics.gradients(theta)
        norms.append(np.linalg.norm(gradients, axis=-1))
        theta = (
            theta - size * (choose(index, norms[-1]) if choose else np.ones(game.clients)) @ gradients / game.clients
        )
        if game.domain is not None and not game.domain.contains(theta):
            theta, projected = game.domain.project(theta), True
    return Path(np.array([*norms, np.linalg.norm(quadratics.gradients(theta), axis=-1)]), theta, projected)
