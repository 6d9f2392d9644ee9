"""The constants in the paper's hypotheses, for a given population.

Each F_i is m-strongly convex, H-smooth and L-Lipschitz on Θ. The gradient noise is D-Lipschitz in θ and has
E‖noise‖² ≤ M + M_V ‖∇F_i‖². Without a domain, Θ is the hull of the start and the optima.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.game.domains import Ball, Box, Domain
from gametools.game.losses import Quadratics
from gametools.game.population import Learners, Population
from gametools.game.schedules import Curvature

_MOST_COORDINATES_TO_ENUMERATE = 12
_SINGULAR = 1e-13


@dataclass(frozen=True, eq=False)
class Lipschitz:
    per_client: Array
    exact: bool
    """Otherwise they are upper bounds."""

    def of_rewards(self, weights: Array | None, loss_scale: float) -> float:
        """Corollary 7's L′, which holds for every client's reward."""
        return loss_scale * float(np.max(self.per_client if weights is None else np.abs(weights) @ self.per_client))


def curvature_of(population: Population) -> Curvature:
    """Exact for quadratic losses with additive noise; otherwise valid bounds."""
    learners, quadratics = population.learners, population.quadratics
    if quadratics is not None:
        smoothness = float(quadratics.eigenvalues.max())
        convexity = float(quadratics.eigenvalues.min())
        if not quadratics.is_diagonal and convexity < _SINGULAR * smoothness:
            convexity = 0.0
    else:
        learners = _built_in(learners)
        spread = max(np.linalg.norm(rows.features, 2) ** 2 / len(rows.target) for rows in learners.rows.training)
        convexity, smoothness = learners.l2, learners.model.link_curvature * float(spread) + learners.l2
    if learners is None or learners.batch_size is None:
        return Curvature(convexity, smoothness)
    longest = max(float(np.sum(rows.features**2, axis=1).max()) for rows in learners.rows.training)
    # A classifier's noise is bounded; ridge's grows with the distance from the optimum.
    grows = quadratics is not None and convexity > 0
    noise_growth = 2 * longest / (learners.batch_size * convexity) if grows else 0.0
    return Curvature(convexity, smoothness, learners.model.link_curvature * longest, noise_growth)


def lipschitz_of(population: Population, start: Array, domain: Domain | None) -> Lipschitz:
    """The largest gradient norm on Θ of each loss that rewards use."""
    scored, trained = population.scored_quadratics, population.quadratics
    if scored is None or trained is None:
        return _classifier_lipschitz(_built_in(population.learners), start, domain)
    if domain is None:
        return _largest_at(scored, np.vstack([start, trained.optima]))
    return _largest_on_ball(scored, domain) if isinstance(domain, Ball) else _largest_on_box(scored, domain)


def _built_in(learners: Learners | None) -> Learners:
    if learners is None or not hasattr(learners.model, "link_curvature"):
        raise InputError(
            "The named schedules need the curvature of the losses, which is unknown for a clients.model of "
            "your own. Give protocol.step_size and payment.constant as numbers."
        )
    return learners


def _largest_at(quadratics: Quadratics, corners: Array) -> Lipschitz:
    """A gradient's norm is convex in θ, so over a polytope it peaks at a corner."""
    largest = np.zeros(len(quadratics.optima))
    for corner in corners:
        largest = np.maximum(largest, np.linalg.norm(quadratics.gradients(corner), axis=-1))
    return Lipschitz(largest, exact=True)


def _largest_on_box(quadratics: Quadratics, box: Box) -> Lipschitz:
    if not quadratics.is_diagonal and len(box.low) <= _MOST_COORDINATES_TO_ENUMERATE:
        return _largest_at(quadratics, np.array(list(itertools.product(*zip(box.low, box.high, strict=True)))))
    half_width = (box.high - box.low) / 2
    curvature = np.abs(quadratics.curvature)
    swing = curvature * half_width if quadratics.is_diagonal else curvature @ half_width
    at_centre = np.abs(quadratics.gradients((box.low + box.high) / 2))
    return Lipschitz(np.linalg.norm(at_centre + swing, axis=-1), exact=quadratics.is_diagonal)


def _largest_on_ball(quadratics: Quadratics, ball: Ball) -> Lipschitz:
    at_centre = np.linalg.norm(quadratics.gradients(np.zeros(quadratics.optima.shape[1])), axis=-1)
    isotropic = bool(np.all(np.ptp(quadratics.eigenvalues, axis=1) == 0))
    return Lipschitz(at_centre + ball.radius * quadratics.eigenvalues.max(axis=1), exact=isotropic)


def _classifier_lipschitz(learners: Learners, start: Array, domain: Domain | None) -> Lipschitz:
    def data_slopes(clients: tuple) -> Array:
        return learners.model.link_slope * np.array([np.linalg.norm(rows.features, axis=1).mean() for rows in clients])

    if domain is not None:
        penalty_slope = learners.l2 * domain.reach
    elif learners.l2 == 0:
        penalty_slope = 0.0
    else:
        # At an optimum the penalty's gradient cancels the data's, which bounds l2 ‖θ‖ there.
        penalty_slope = max(learners.l2 * float(np.linalg.norm(start)), data_slopes(learners.rows.training).max())
    return Lipschitz(data_slopes(learners.rows.held_out or learners.rows.training) + penalty_slope, exact=False)
