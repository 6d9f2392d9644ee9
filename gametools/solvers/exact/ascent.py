"""Local ascent over all T scalings, for a batch of starts.

A sweep goes through the rounds and plays the best allowed scaling in each, given what it played before and the
reference strategy after. That never loses, but crawls when payments are weak. So each sweep also anticipates how
the later rounds will react, by a Newton step on the mean path (differential dynamic programming), and falls back
towards the plain sweep whenever that anticipation fails.
"""

import dataclasses

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.baseline import Play
from gametools.engines.exact.batches import take_rows
from gametools.engines.exact.recursions import (
    Advantage,
    Moments,
    Prospects,
    advantage_of,
    moments_under,
    opening_moments,
    prospects_under,
)
from gametools.engines.exact.rounding import Sizes
from gametools.engines.exact.views import View
from gametools.game.actions import ActionSet

_DAMPING = np.array([0.0, 0.003, 0.03, 0.3, np.inf])
_PLAIN = len(_DAMPING) - 1
_SETTLED = 1e-14
"""What single rounds may still gain, as a share of the size of the lie."""
_JITTER = 1e-8
_FIRST_WINDOW = 24


def with_jitter(view: View, sizes: Sizes) -> View:
    """A trace of noise, so that the search gains nothing by amplifying rounding errors."""
    variance = (_JITTER * sizes.gradient) ** 2
    return dataclasses.replace(view, noise=view.noise + variance, others_noise=view.others_noise + variance)


def best_scalings(pull: Array, resistance: Array, reference: Array, actions: ActionSet) -> Array:
    """The allowed a that maximises 2 b·pull − b²·resistance for b = a − reference; ``reference`` if none does."""
    scalings = actions.nearest(reference + pull / resistance)
    if resistance.min() > 0:
        return scalings
    rising = 2 * pull > resistance * (actions.low + actions.high - 2 * reference)
    ends = np.where(rising, actions.high, actions.low) if actions.is_bounded else reference
    return np.where(resistance > 0, scalings, np.where(pull == resistance, reference, ends))


def sweep(
    for_mean: Advantage, for_spread: Advantage, actions: ActionSet, held: Mask | None = None
) -> tuple[Array, Moments]:
    """Play greedily, valuing the next mean by ``for_mean`` and the next covariance by ``for_spread``."""
    view, reference = for_mean.view, for_mean.reference
    algebra = view.algebra
    apply, product, dot, lift = algebra.apply, algebra.product, algebra.dot, algebra.lift
    moments, scalings = opening_moments(view), np.empty_like(reference)
    mean, covariance, flat_covariance = moments.mean, moments.covariance, algebra.flat(moments.covariance)
    on_pull, on_resistance = (algebra.flat(weights) for weights in for_spread.spread_weights)
    noise_resistance = for_spread.noise_resistance
    noise_pull = -reference * noise_resistance
    own_noise, curvature = view.rates**2 * view.noise, view.curvature[0]
    variances = algebra.writable_diagonal(covariance)
    variances[1:] = (view.rates**2 * view.others_noise)[..., None]
    steps = view.rates[..., None] * view.gradient
    for t, passive in enumerate(view.passive_transition):
        gradient = apply(curvature, mean[t]) + view.gradient[t]
        pull = dot(gradient, apply(for_mean.feedback[t], mean[t]) + for_mean.offset[t])
        pull += dot(on_pull[t], flat_covariance[t]) + noise_pull[t]
        resistance = dot(gradient, apply(for_mean.stiffness[t], gradient))
        resistance += dot(on_resistance[t], flat_covariance[t]) + noise_resistance[t]
        chosen = best_scalings(pull, resistance, reference[t], actions)
        scalings[t] = chosen = chosen if held is None else np.where(held[t], reference[t], chosen)
        transition = passive - lift(view.rates[t] * chosen) * curvature
        mean[t + 1] = apply(transition, mean[t]) + (view.base[t] - chosen)[:, None] * steps[t]
        covariance[t + 1] += product(product(transition, covariance[t]), transition)
        variances[t + 1] += (chosen * chosen * own_noise[t])[:, None]
    return scalings, moments


def _reaction(
    advantage: Advantage, moments: Moments, pull: Array, resistance: Array, room: tuple[Array, Array], damping: Array
) -> Prospects:
    """What re-optimising the later rounds adds to the prospects, to second order in the mean."""
    view, algebra = advantage.view, advantage.view.algebra
    apply, product, dot = algebra.apply, algebra.product, algebra.dot
    gradient = moments.gradient(view)
    pushes = view.rates[..., None] * gradient
    pull_slope = apply(view.curvature, advantage.incentive(moments))
    pull_slope += apply(algebra.transpose(advantage.feedback), gradient)
    floor, cushion = 1e-4 * np.abs(resistance), np.where(resistance > 0, damping * resistance, np.inf)
    curvature, slope = np.zeros_like(advantage.feedback), np.zeros_like(gradient)
    transitions = view.transition(advantage.reference)
    for t in range(view.rounds - 1, 0, -1):
        transition, pushed = transitions[t], apply(curvature[t], pushes[t])
        stiffness = np.maximum(np.abs(resistance[t] - dot(pushes[t], pushed)), floor[t]) + cushion[t]
        wanted = (pull[t] - dot(pushes[t], slope[t])) / stiffness
        step = np.minimum(np.maximum(wanted, room[0][t]), room[1][t])
        coupling = pull_slope[t] - apply(transition, pushed)
        slope[t - 1] = apply(transition, slope[t]) + step[:, None] * coupling
        reacting = algebra.outer(coupling * np.sqrt((step == wanted) / stiffness)[:, None])
        np.add(product(product(transition, curvature[t]), transition), reacting, out=curvature[t - 1])
    return Prospects(curvature, slope - apply(curvature, moments.mean[1:]))


def _anticipating(advantage: Advantage, reaction: Prospects) -> Advantage:
    extra = advantage_of(advantage.view, advantage.reference, reaction, own_payment=False)
    for name in "feedback", "offset", "stiffness":
        getattr(extra, name)[:] += getattr(advantage, name)
    return extra


def _stopped(advantage: Advantage, pull: Array, resistance: Array, actions: ActionSet, movable: Mask) -> Mask:
    """The columns that no single round improves, or whose gain shows itself to be unbounded."""
    scalings = advantage.reference
    change = np.where(movable, best_scalings(pull, resistance, scalings, actions) - scalings, 0)
    left = np.sum(change * (2 * pull - change * resistance), axis=0)
    stopped = ~(left > _SETTLED * np.sum((scalings - advantage.view.base) ** 2 * np.abs(resistance), axis=0))
    if actions.is_bounded:
        return stopped
    return stopped | np.any(resistance < -1e-12 * np.abs(resistance).max(axis=0), axis=0)


def ascend(view: View, actions: ActionSet, start: Array, sweeps: int, held: Mask | None = None) -> Array:
    """Improve each column of ``start``, leaving its ``held`` rounds as they are."""
    best, rows = start.copy(), np.arange(view.rows)
    scalings, moments, level = start, moments_under(view, start), np.zeros(view.rows, dtype=int)
    for _ in range(sweeps):
        advantage = advantage_of(view, scalings, prospects_under(view, scalings))
        pull, resistance = advantage.along(moments)
        movable = np.ones(scalings.shape, dtype=bool) if held is None else ~held
        stopped = _stopped(advantage, pull, resistance, actions, movable)
        if stopped.all():
            break
        low, high = (np.where(movable, end - scalings, 0) for end in actions.branch(scalings))
        reaction = _reaction(advantage, moments, pull, resistance, (low, high), _DAMPING[level])
        proposal, reached = sweep(_anticipating(advantage, reaction), advantage, actions, held)
        improvement = advantage.gain(proposal, reached)
        worse = ~((improvement > 0) & (improvement < np.inf)) | stopped
        proposal[:, worse] = scalings[:, worse]
        reached.mean[:, worse], reached.covariance[:, worse] = (moments.mean[:, worse], moments.covariance[:, worse])
        best[:, rows] = scalings = proposal
        going = np.flatnonzero(~stopped & ~(worse & (level == _PLAIN)))
        moments, level = reached, np.clip(np.where(worse, level + 2, level - 1), 0, _PLAIN)
        if not len(going):
            break
        if len(going) < len(rows):
            view, moments = take_rows(view, going), take_rows(moments, going)
            rows, level, scalings = rows[going], level[going], scalings[:, going]
            held = None if held is None else held[:, going]
    return best


def ascend_from_the_end(view: View, sizes: Sizes, actions: ActionSet, start: Array, sweeps: int) -> Play:
    """Most lies come late, so ascend over the last rounds only, and reach back while earlier ones want to move."""
    jittered, scalings = with_jitter(view, sizes), start
    first = view.rounds - _FIRST_WINDOW if view.rounds > 3 * _FIRST_WINDOW else 0
    while True:
        window = jittered
        if first:
            before = moments_under(jittered.between(0, first), scalings[:first])
            window = jittered.between(first, view.rounds)
            window = dataclasses.replace(window, first_mean=before.mean[-1:], first_covariance=before.covariance[-1:])
        scalings = np.vstack([scalings[:first], ascend(window, actions, scalings[first:], sweeps)])
        play = Play(view, scalings)
        restless = np.any(best_scalings(*play.pull_and_resistance, scalings, actions) != scalings, axis=1)[:first]
        if not restless.any():
            return play
        first = max(view.rounds - 3 * (view.rounds - int(restless.argmax())), 0)
