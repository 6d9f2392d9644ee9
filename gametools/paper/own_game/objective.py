"""The server's objective F = mean_i F_i, and the clients' gradients, away from any engine."""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.game.population import Learners
from gametools.game.rules import Game
from gametools.tables.partition import Rows


@dataclass(frozen=True, eq=False)
class Objective:
    minimiser: Array
    least: float
    """F* with no constraint: exact for quadratics, and otherwise a lower bound."""
    at_start: float


def objective_of(game: Game, convexity: float) -> Objective:
    """For quadratic losses or a built-in model, with ``convexity`` above 0."""
    quadratics, learners = game.population.quadratics, game.population.learners
    if quadratics is None:
        assert learners is not None
        return _minimised(learners, game.start, convexity)
    bowl, origin = quadratics.curvature.mean(axis=0), quadratics.anchors.mean(axis=0)
    slope = quadratics.gradients(origin).mean(axis=0)
    best = origin - (slope / bowl if quadratics.is_diagonal else np.linalg.solve(bowl, slope))
    return Objective(best, quadratics.losses(best).mean(), quadratics.losses(game.start).mean())


def _minimised(learners: Learners, start: Array, convexity: float) -> Objective:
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
    return Objective(best, value - float(slope @ slope) / (2 * convexity), value_and_slope(start)[0])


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


def gradient_peaks(game: Game, profile: Array) -> Array:
    """Each client's largest ‖∇F_i‖ along the path of a quadratic game with no noise and no projection."""
    quadratics = game.population.quadratics
    assert quadratics is not None
    theta, gradients = game.start, quadratics.gradients(game.start)
    peaks = np.linalg.norm(gradients, axis=-1)
    with np.errstate(all="ignore"):
        for size, scalings in zip(game.step_sizes, profile.T, strict=True):
            theta = theta - size * scalings @ gradients / game.clients
            gradients = quadratics.gradients(theta)
            peaks = np.maximum(peaks, np.linalg.norm(gradients, axis=-1))
    return peaks
