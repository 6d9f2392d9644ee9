"""m, H, L, R, σ, ζ and ρ of a game, each with how well it is known.

They refer to Θ: the domain, or without one the hull of the start and the optima. A bound errs on
the side that keeps its hypothesis true.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.game.domains import Ball, Box
from gametools.game.game import Game
from gametools.game.losses import LinearModel, Quadratics
from gametools.game.regularity import curvature_of, lipschitz_of
from gametools.paper.own_game.objective import Objective, batch_variances

MEANINGS = {
    "m": "strong convexity",
    "H": "smoothness",
    "L": "the largest gradient norm on Θ",
    "R": "the diameter of Θ",
    "sigma": "the largest RMS norm of the gradient noise",
    "zeta": "Assumption 1: |‖∇F_i‖² − ‖∇F‖²| ≤ ζ²",
    "rho": "Assumption 2: |Var g_i − Var g_j| ≤ ρ²",
}


@dataclass(frozen=True)
class Constant:
    value: float | None = None
    kind: str = "unknown"
    """One of "exact", "bound", "estimate" and "unknown"."""


def _known(value: float, exact: bool) -> Constant:
    return Constant(float(value), "exact" if exact else "bound")


def has_known_losses(game: Game) -> bool:
    learners = game.population.learners
    return learners is None or isinstance(learners.model, LinearModel)


def constants_of(game: Game, objective: Objective | None) -> dict[str, Constant]:
    constants = dict.fromkeys(MEANINGS, Constant())
    if game.domain is not None:
        constants["R"] = _known(game.domain.diameter, exact=True)
    if not has_known_losses(game):
        return constants
    population, quadratics = game.population, game.population.quadratics
    curvature, slopes = curvature_of(population), lipschitz_of(population, game.start, game.domain)
    lipschitz = float(slopes.per_client.max())
    constants["m"] = _known(curvature.convexity, quadratics is not None)
    constants["H"] = _known(curvature.smoothness, quadratics is not None)
    constants["L"] = _known(lipschitz, slopes.exact)
    if game.domain is None and quadratics is not None:
        corners = _corners(game, quadratics)
        constants["R"] = _known(max(np.linalg.norm(corners - at, axis=1).max() for at in corners), exact=True)
    elif game.domain is None and curvature.convexity > 0:
        # Every optimum lies within L/m of the start.
        constants["R"] = _known(2 * lipschitz / curvature.convexity, exact=False)
    constants["sigma"], constants["rho"] = _noise(game, objective)
    gap = None if quadratics is None else _largest_gap(game, quadratics)
    constants["zeta"] = _known(lipschitz if gap is None else np.sqrt(gap), exact=gap is not None)
    return constants


def _corners(game: Game, quadratics: Quadratics) -> Array:
    return np.vstack([game.start, quadratics.optima])


def _noise(game: Game, objective: Objective | None) -> tuple[Constant, Constant]:
    learners, kind = game.population.learners, "exact"
    variances = game.dimension * game.population.noise_std[None] ** 2
    if learners is not None and learners.batch_size is not None:
        probes = [game.start] if objective is None else [game.start, objective.minimiser]
        variances, kind = variances + [batch_variances(learners, theta) for theta in probes], "estimate"
    return Constant(float(variances.max() ** 0.5), kind), Constant(float(np.ptp(variances, axis=1).max() ** 0.5), kind)


def _largest_gap(game: Game, quadratics: Quadratics) -> float | None:
    """The least ζ², where the gap is affine in θ or splits by coordinate."""
    region = game.domain
    if game.dimension == 1 and not isinstance(region, Box):
        ends = _corners(game, quadratics) if region is None else np.array([[-1], [1]]) * region.radius
        region = Box(ends.min(axis=0), ends.max(axis=0))
    if isinstance(region, Box) and quadratics.is_diagonal:
        return _largest_gap_by_coordinate(quadratics, region)
    if np.any(quadratics.curvature != quadratics.curvature[0]):
        return None

    def gaps(theta: Array) -> Array:
        return _gap_terms(quadratics.gradients(theta)).sum(axis=1)

    if region is None:
        return max(np.abs(gaps(corner)).max() for corner in _corners(game, quadratics))
    gradients = quadratics.gradients(game.start)
    tilts = 2 * quadratics.curve(gradients - gradients.mean(axis=0))
    if isinstance(region, Ball):
        centre, swings = np.zeros(game.dimension), region.radius * np.linalg.norm(tilts, axis=1)
    else:
        centre, swings = (region.low + region.high) / 2, np.abs(tilts) @ (region.high - region.low) / 2
    return float(np.max(np.abs(gaps(centre)) + swings))


def _gap_terms(gradients: Array) -> Array:
    mean = gradients.mean(axis=0)
    return (gradients - mean) * (gradients + mean)


def _largest_gap_by_coordinate(quadratics: Quadratics, box: Box) -> float:
    """Each coordinate adds a parabola, whose extremes lie at the ends or at its vertex."""
    own, mean = quadratics.curvature, quadratics.curvature.mean(axis=0)
    at_low = quadratics.gradients(box.low)
    square, linear = own**2 - mean**2, own * at_low - mean * at_low.mean(axis=0)
    vertex = np.clip(np.divide(-linear, square, out=np.zeros_like(linear), where=square != 0), 0, box.high - box.low)
    terms = [_gap_terms(at_low) + shift * (2 * linear + shift * square) for shift in (0, vertex, box.high - box.low)]
    return float(max(np.max(terms, axis=0).sum(axis=1).max(), -np.min(terms, axis=0).sum(axis=1).min()))
