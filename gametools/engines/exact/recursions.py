"""The two recursions behind every exact gain.

Forward, x_t has a mean and a covariance. Backward, the rest of the game under a reference strategy a is worth
x′P x + 2 p′x plus a constant. Adding u to round t's message then raises the utility by

    2 u′(K x + k − a R ξ) − u′R u,     R = C − h²P,   K = −h P A − a C H,   k = −h (P e + p) − a C ḡ,

where P and p are round t+1's, A is the transition and e the drift. For u = b g this has expectation
2 b·``pull`` − b²·``resistance``, and summed along the path of a + b it is exactly U(a + b) − U(a).
Unlike a difference of two utilities, that sum keeps its digits under huge payments.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.views import View


@dataclass(frozen=True, eq=False)
class Moments:
    """Of x_t for t = 1..T+1."""

    mean: Array
    covariance: Array

    def gradient(self, view: View) -> Array:
        """E g_t."""
        return view.algebra.apply(view.curvature, self.mean[:-1]) + view.gradient

    def gradient_square(self, view: View) -> Array:
        """E ‖g_t‖²."""
        gradient = self.gradient(view)
        spread = view.algebra.inner(view.squared_curvature, self.covariance[:-1])
        return view.algebra.dot(gradient, gradient) + spread + view.noise * view.dimension


@dataclass(frozen=True, eq=False)
class Prospects:
    """P and p of the round after each round."""

    curvature: Array
    slope: Array


@dataclass(frozen=True, eq=False)
class Advantage:
    """K, k and R of each round, around the strategy ``reference``."""

    view: View
    reference: Array
    feedback: Array
    offset: Array
    stiffness: Array

    @cached_property
    def spread_weights(self) -> tuple[Array, Array]:
        """What the covariance adds to the pull and to the resistance."""
        product, curvature = self.view.algebra.product, self.view.curvature
        return product(curvature, self.feedback), product(curvature, product(self.stiffness, curvature))

    @cached_property
    def noise_resistance(self) -> Array:
        return self.view.noise * self.view.algebra.trace(self.stiffness)

    def incentive(self, moments: Moments) -> Array:
        """K m + k."""
        return self.view.algebra.apply(self.feedback, moments.mean[:-1]) + self.offset

    def along(self, moments: Moments) -> tuple[Array, Array]:
        """The pull and the resistance of each round."""
        pull, resistance = self._without_fresh_noise(moments)
        return pull - self.reference * self.noise_resistance, resistance + self.noise_resistance

    def gain(self, scalings: Array, moments: Moments) -> Array:
        """U(scalings) − U(reference), given the moments under ``scalings``."""
        pull, resistance = self._without_fresh_noise(moments)
        change, noise = scalings - self.reference, (scalings + self.reference) * self.noise_resistance
        return np.sum(change * (2 * pull - change * resistance - noise), axis=0)

    def _without_fresh_noise(self, moments: Moments) -> tuple[Array, Array]:
        algebra = self.view.algebra
        gradient, covariance = moments.gradient(self.view), moments.covariance[:-1]
        on_pull, on_resistance = (algebra.inner(weights, covariance) for weights in self.spread_weights)
        return (
            algebra.dot(gradient, self.incentive(moments)) + on_pull,
            algebra.dot(gradient, algebra.apply(self.stiffness, gradient)) + on_resistance,
        )


def opening_moments(view: View) -> Moments:
    """The first round's, with zeros for the later ones to be added to."""
    shape, kind = (view.rounds + 1, view.rows), view.gradient.dtype
    moments = Moments(np.zeros((*shape, view.dimension), kind), np.zeros((*shape, *view.identity.shape), kind))
    moments.mean[0], moments.covariance[0] = view.first_mean[0], view.first_covariance[0]
    return moments


def _any_but_zero(vectors: Array) -> Mask:
    """By round; most rounds have no lie, and their products can be skipped. An interval never counts as zero."""
    return np.full(len(vectors), True) if vectors.dtype == object else np.asarray(vectors.any(axis=(1, 2)))


def moments_under(view: View, scalings: Array) -> Moments:
    algebra = view.algebra
    moments = opening_moments(view)
    mean, covariance = moments.mean, moments.covariance
    mean[1:] = view.drift(scalings)
    algebra.writable_diagonal(covariance)[1:] = view.injected_noise(scalings)[..., None]
    apply, product = algebra.apply, algebra.product
    moved = np.logical_or.accumulate(_any_but_zero(mean)).tolist()
    for t, transition in enumerate(view.transition(scalings)):
        if moved[t]:
            mean[t + 1] += apply(transition, mean[t])
        covariance[t + 1] += product(product(transition, covariance[t]), transition)
    return moments


def prospects_under(view: View, scalings: Array) -> Prospects:
    algebra = view.algebra
    apply, product = algebra.apply, algebra.product
    transitions, drift = view.transition(scalings), view.drift(scalings)
    own_slope = scalings[..., None] ** 2 * apply(view.curvature, view.gradient)
    round_slope = view.constants[..., None] * (view.others_slope - own_slope)
    curvature = np.empty_like(transitions)
    np.multiply(algebra.lift(-(scalings[1:] ** 2)), view.squared_curvature, out=curvature[:-1])
    curvature[:-1] += np.broadcast_to(view.others_square, curvature.shape)[1:]
    curvature[:-1] *= algebra.lift(view.constants[1:])
    curvature[-1] = view.reward_curvature[0]
    slope = np.concatenate([round_slope[1:], view.reward_slope])
    drifts = _any_but_zero(drift).tolist()
    for t in range(view.rounds - 1, 0, -1):
        transition = transitions[t]
        slope[t - 1] += apply(transition, apply(curvature[t], drift[t]) + slope[t] if drifts[t] else slope[t])
        curvature[t - 1] += product(product(transition, curvature[t]), transition)
    return Prospects(curvature, slope)


def advantage_of(view: View, reference: Array, prospects: Prospects, *, own_payment: bool = True) -> Advantage:
    """Without ``own_payment``, only what a lie changes in later rounds is counted."""
    algebra = view.algebra
    later = algebra.lift(-view.rates) * prospects.curvature
    feedback = algebra.product(later, view.transition(reference))
    offset = algebra.apply(later, view.drift(reference)) - view.rates[..., None] * prospects.slope
    stiffness = algebra.lift(view.rates) * later
    if own_payment:
        charge = reference * view.constants
        feedback -= algebra.lift(charge) * view.curvature
        offset -= charge[..., None] * view.gradient
        algebra.writable_diagonal(stiffness)[:] += view.constants[..., None]
    return Advantage(view, reference, feedback, offset, stiffness)
