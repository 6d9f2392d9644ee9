"""How far float64 rounding can move a gain, or the quantities that a certificate rests on.

Each operation is charged ``UNIT`` times the size of its terms, and the charge is weighed by how much the result
depends on that operation. These are first-order estimates; ``check --rigorous`` replaces them with enclosures.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.exact.algebra import length
from gametools.engines.exact.recursions import Moments, Prospects
from gametools.engines.exact.system import MeanPath, sum_of_others
from gametools.engines.exact.views import View

UNIT = 16 * float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Sizes:
    """The size of the terms behind each array of a view, laid out as the view is."""

    curvature: Array
    gradient: Array
    others_square: Array
    others_slope: Array
    reward_curvature: Array
    reward_slope: Array
    own_spectrum: Array
    others_spectrum: Array
    """The least and the greatest eigenvalue, on the last axis."""

    def contraction(self, view: View, scalings: Array) -> Array:
        """At least the spectral norm of each round's transition."""
        own = np.sort(scalings[..., None] * self.own_spectrum, axis=-1)
        return np.abs(1 - view.rates[..., None] * (own + self.others_spectrum)).max(axis=-1)

    def transition(self, view: View, scalings: Array) -> Array:
        return 1 + view.rates * (np.abs(self.others_spectrum).max(axis=-1) + np.abs(scalings) * self.curvature)


def _spectrum(path: MeanPath, matrices: Array) -> Array:
    eigenvalues = path.system.algebra.eigenvalues(matrices)
    return np.stack([eigenvalues.min(axis=-1), eigenvalues.max(axis=-1)], axis=-1)


def _accumulate(factors: Array, terms: Array) -> Array:
    """s_t = factors_t · s_{t−1} + terms_t."""
    sums = terms.copy()
    for t in range(1, len(sums)):
        sums[t] += factors[t] * sums[t - 1]
    return sums


class PathSizes:
    """The sizes that all deviators from one profile share."""

    def __init__(self, path: MeanPath) -> None:
        self.path = path
        system, scalings = path.system, np.abs(path.scalings)
        self.spectrum = _spectrum(path, system.trained.curvature)
        self.curvature = np.abs(self.spectrum).max(axis=-1)
        distances = length(path.positions)
        reach = self.curvature * (distances[:-1, None] + length(system.trained.anchors))
        reach += system.trained.slope_sizes
        total = _spectrum(path, system.mix(path.scalings[: 1 if path.is_steady else None], system.trained.curvature))
        contraction = np.abs(1 - system.rates[:, None] * total).max(axis=-1)
        step = distances[1:] + system.rates * np.sum(scalings * reach, axis=1)
        self.position = _accumulate(np.append(0, contraction), np.append(distances[0], step))
        self.gradient = reach + self.curvature * self.position[:-1, None]
        first = system.algebra.apply(np.abs(system.trained.curvature), np.abs(system.start_offsets))
        self.gradient[0] = length(first) + system.trained.slope_sizes
        charges = scalings**2 * self.curvature / (scalings.shape[1] - 1)
        self.others_square = sum_of_others(charges * self.curvature)
        self.others_slope = sum_of_others(charges * self.gradient)
        scored = system.algebra.norm(system.scored.curvature)
        self.scored = (scored, scored * (self.position[-1] + length(system.scored.anchors)) + system.scored.slope_sizes)

    def of(self, view: View, clients: Indices) -> Sizes:
        system = self.path.system
        weights = system.reward_weights
        reward_curvature, reward_slope = (
            system.loss_scale * (size[clients] if weights is None else np.abs(weights[clients]) @ size)[None]
            for size in self.scored
        )
        return Sizes(
            curvature=self.curvature[None, clients],
            gradient=self.gradient[:, clients],
            others_square=self.others_square[:, clients],
            others_slope=self.others_slope[:, clients],
            reward_curvature=reward_curvature,
            reward_slope=reward_slope,
            own_spectrum=self.spectrum[None, clients],
            others_spectrum=_spectrum(self.path, view.others_curvature),
        )


def _fresh_prospect_terms(view: View, sizes: Sizes, scalings: Array, prospects: Prospects) -> tuple[Array, Array]:
    """The size of the terms added up to make each round's P and p."""
    transition, curvature = sizes.transition(view, scalings), view.algebra.norm(prospects.curvature)
    drift = view.rates * np.abs(scalings - view.base) * sizes.gradient
    own = scalings**2 * sizes.curvature
    of_curvature = transition * sizes.contraction(view, scalings) * curvature
    of_curvature += view.constants * (sizes.others_square + own * sizes.curvature)
    of_slope = transition * (curvature * drift + length(prospects.slope))
    of_slope += view.constants * (sizes.others_slope + own * sizes.gradient)
    return (
        np.concatenate([of_curvature[1:], sizes.reward_curvature]),
        np.concatenate([of_slope[1:], sizes.reward_slope]),
    )


@dataclass(frozen=True, eq=False)
class Doubts:
    """The error, in norm, of g, K x + k − a R ξ, K and R in each round."""

    gradient: Array
    incentive: Array
    feedback: Array
    stiffness: Array


def doubts_about(view: View, sizes: Sizes, scalings: Array, prospects: Prospects, moments: Moments) -> Doubts:
    of_curvature, of_slope = _fresh_prospect_terms(view, sizes, scalings, prospects)
    later = np.roll(sizes.contraction(view, scalings), -1, axis=0)[::-1]
    curvature = _accumulate(later**2, of_curvature[::-1])[::-1]
    distance = length(moments.mean) + np.sqrt(np.abs(view.algebra.trace(moments.covariance)))
    slope = _accumulate(later, (of_slope + of_curvature * distance[1:])[::-1])[::-1]
    noise = np.sqrt(view.noise * view.dimension)
    gradient = sizes.gradient + sizes.curvature * distance[:-1] + noise
    charge, transition = np.abs(scalings) * view.constants, sizes.transition(view, scalings)
    moved = transition * distance[:-1] + view.rates * np.abs(scalings - view.base) * sizes.gradient
    moved += view.rates * np.abs(scalings) * noise
    return Doubts(
        gradient=UNIT * gradient,
        incentive=UNIT * (view.rates * (slope + curvature * moved) + charge * gradient),
        feedback=UNIT * (view.rates * curvature * transition + charge * sizes.curvature),
        stiffness=UNIT * (view.rates**2 * curvature + view.constants),
    )


def gain_tolerance(
    view: View, sizes: Sizes, scalings: Array, moments: Moments, at_base: Prospects, at_scalings: Prospects
) -> Array:
    """Zero for the base strategy, whatever the size of the utilities."""
    algebra = view.algebra
    change, squares_change = (np.abs(scalings - view.base), np.abs((scalings - view.base) * (scalings + view.base)))
    transition, distance = sizes.transition(view, scalings), length(moments.mean[:-1])
    spread = algebra.trace(moments.covariance)
    gradient, gradient_size = length(moments.gradient(view)), sizes.gradient + sizes.curvature * distance
    own_payment = view.constants * squares_change * (moments.gradient_square(view) + 2 * gradient * gradient_size)

    # Errors in P and p count in proportion to how far the lie has moved the moments.
    moved = transition * distance + view.rates * change * length(view.gradient)
    respread = view.rates**2 * squares_change * view.noise * view.dimension
    respread += 2 * view.rates * change * sizes.curvature * transition * spread[:-1]
    respread = _accumulate(sizes.contraction(view, view.base) ** 2, respread)
    of_curvature, of_slope = _fresh_prospect_terms(view, sizes, view.base, at_base)
    from_prospects = 2 * moved * of_slope + (moved**2 + respread) * of_curvature

    # Errors in the moments count in proportion to how much later lies amplify them.
    costate = length(algebra.apply(at_scalings.curvature, moments.mean[1:]) + at_scalings.slope)
    from_moments = 2 * costate * (transition * distance + view.rates * change * gradient_size)
    spread_terms = transition * sizes.contraction(view, scalings) * spread[:-1] + spread[1:]
    from_moments += algebra.norm(at_scalings.curvature - at_base.curvature) * spread_terms
    return UNIT * np.sum(own_payment + from_prospects + from_moments, axis=0)
