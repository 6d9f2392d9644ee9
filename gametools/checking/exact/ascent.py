"""Local ascent over all T scalings, for a batch of starts.

A sweep goes through the rounds and plays the best allowed scaling in each, given what it played before and the
reference strategy after. That never loses, but crawls when payments are weak. So each sweep also anticipates how
the later rounds will react, by a Newton step on the mean path (differential dynamic programming), and falls back
towards the plain sweep whenever that anticipation fails.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import congruence, flat, lifted, norm, product, take_rounds, take_rows, zeros
from gametools.engines.exact.form import Form, at
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.play import Baseline, Play, Stakes
from gametools.proofs.limits import Limits

_DAMPING = np.array([0.0, 0.003, 0.03, 0.3, np.inf])
_PLAIN = len(_DAMPING) - 1
_SETTLED = 1e-14
"""What single rounds may still gain, as a share of the size of the lie."""
_JITTER = 3e-8
_FIRST_WINDOW = 24


def with_jitter(baseline: Baseline) -> Form:
    """A trace of noise, so that the search gains nothing by amplifying rounding errors."""
    form = baseline.form
    size = norm(form.gradient).max(axis=0) * np.abs(baseline.moments.mean).max(axis=(0, 2, 3, 4))
    own = lifted((_JITTER * size[None]) ** 2 / form.gradient.shape[2]) * np.eye(form.controls)
    moved = form.leverage @ own @ form.leverage.mT
    return dataclasses.replace(form, sample_noise=form.sample_noise + own, disturbance=form.disturbance + moved)


def best_scalings(linear: Array, curvature: Array, reference: Array, limits: Limits) -> Array:
    """The allowed a that maximises 2 a · linear − a² · curvature; ``reference`` if none does."""
    scalings = limits.nearest(linear / curvature)
    if curvature.min() > 0:
        return scalings
    ends = np.where(2 * linear > curvature * (limits.low + limits.high), limits.high, limits.low)
    is_bounded = np.isfinite(limits.high - limits.low) & (linear != curvature)
    return np.where(curvature > 0, scalings, np.where(is_bounded, ends, reference))


def _weights(form: Form, scalings: Array) -> Array:
    """(T, rows, 2, ·): each round's ``linear`` and ``curvature``, as linear functions of E z z′."""
    stakes = Stakes.of(form, Loop.of_scalings(form, scalings[..., None]).values())
    weights = zeros((*stakes.coupling.shape[:2], 2, form.gradient.shape[2], form.states, form.states))
    weights[:, :, 0] = product(form.gradient.mT, stakes.coupling)
    weights[:, :, 1] = product(form.gradient.mT, product(stakes.stiffness, form.gradient))
    if form.sample_channels:
        weights[:, :, 1] += form.sample_cost(stakes.stiffness)
    noise = np.einsum("...ij,...ij->...", stakes.stiffness, form.sample_noise)
    weights[:, :, 1, :, 0, 0] += noise / form.start[..., 0, 0] ** 2
    return weights


def _sweep(form: Form, weights: Array, reaction: Array, reference: Array, limits: Limits) -> tuple[Array, Array, Array]:
    """Play greedily, with the next mean worth ``reaction`` more. Gives the scalings, E z z′ and the improvement."""
    rounds, rows, shape = len(reference), reference.shape[1], weights.shape[-3:]
    pushing, own_noise = product(form.leverage, form.gradient), form.leverage @ form.sample_noise @ form.leverage.mT
    unit = form.start[0, 0, 0, 0, 0]
    both = np.stack(np.broadcast_arrays(form.drift / unit, -pushing / unit), axis=2)
    seconds = zeros((rounds + 1, rows, *shape))
    seconds[0], seconds[1:] = (form.start_covariance + form.start * form.start.mT)[0], form.disturbance
    flat_weights, flat_seconds, means = flat(weights), flat(seconds)[..., None], seconds[:, :, None, :, :, :1]
    scalings, terms = np.empty_like(reference), np.empty((rounds, rows, 2, 1))
    for t, reacts in enumerate(np.any(flat(reaction), axis=(1, 2))):
        seen = np.matmul(flat_weights[t], flat_seconds[t], out=terms[t])
        if reacts:
            moves = product(at(both, t), means[t])
            seen = seen - flat(moves) @ flat(product(reaction[t].mT, moves[:, 1]))[..., None]
        here = Limits(limits.low[t], limits.high[t], limits.gap[t])
        scalings[t] = best_scalings(seen[:, 0, 0], seen[:, 1, 0], reference[t], here)
        chosen = scalings[t, :, None, None, None]
        transition = chosen * at(pushing, t) + at(form.drift, t)
        seconds[t + 1] += congruence(transition, seconds[t]) + chosen * chosen * at(own_noise, t)
        if not form.is_additive:
            now = Loop(take_rounds(form, slice(t, t + 1)), chosen[None])
            seconds[t + 1] += now.varying_noise(seconds[t], 0)
    linear, curvature = terms[:, :, 0, 0], terms[:, :, 1, 0]
    return scalings, seconds, np.sum((scalings - reference) * (2 * linear - (scalings + reference) * curvature), axis=0)


@dataclass(frozen=True, eq=False)
class _Point:
    """A strategy, and how its gain changes with each round's scaling alone."""

    scalings: Array
    seconds: Array
    weights: Array
    linear: Array
    curvature: Array

    @classmethod
    def of(cls, form: Form, scalings: Array, seconds: Array) -> "_Point":
        weights = _weights(form, scalings)
        terms = flat(weights) @ flat(seconds[:-1])[..., None]
        return cls(scalings, seconds, weights, terms[:, :, 0, 0], terms[:, :, 1, 0])

    def is_settled(self, base: Array, limits: Limits) -> Mask:
        """The rows that no single round improves, or whose gain shows itself to be unbounded."""
        best = best_scalings(self.linear, self.curvature, self.scalings, limits)
        left = np.sum((best - self.scalings) * (2 * self.linear - (best + self.scalings) * self.curvature), axis=0)
        settled = ~(left > _SETTLED * np.sum((self.scalings - base) ** 2 * np.abs(self.curvature), axis=0))
        is_convex = self.curvature < -1e-12 * np.abs(self.curvature).max(axis=0)
        return settled | np.any(is_convex & np.isinf(limits.high - limits.low), axis=0)

    def reaction(self, form: Form, limits: Limits, damping: Array) -> Array:
        """What re-optimising the later rounds adds to the next mean's worth, to second order."""
        scalings, unit = self.scalings, form.start[0, 0, 0, 0, 0]
        means, slope = self.seconds[..., :1] / unit, self.linear - scalings * self.curvature
        least = np.where((scalings > 0) & (limits.gap > 0), limits.gap, limits.low) - scalings
        most = np.where((scalings < 0) & (limits.gap > 0), -limits.gap, limits.high) - scalings
        pushes = product(form.leverage, product(form.gradient, means[:-1]))
        folded = self.weights[:, :, 0] - lifted(scalings) * self.weights[:, :, 1]
        sensitivity = product(folded, means[:-1]) + product(folded.mT, means[:-1])
        floor = 1e-4 * np.abs(self.curvature)
        damped = np.where(self.curvature > 0, damping * self.curvature, np.inf)
        transitions = np.broadcast_to(Loop.of_scalings(form, scalings[..., None]).transition, folded.shape)
        value, offset = zeros(folded.shape), zeros(pushes.shape)
        flat_pushes, flat_offset, transposed = flat(pushes), flat(offset), transitions.mT
        for t in range(len(scalings) - 1, 0, -1):
            pushed = product(value[t], pushes[t])
            stiffness = (
                np.maximum(np.abs(self.curvature[t] - np.vecdot(flat_pushes[t], flat(pushed))), floor[t]) + damped[t]
            )
            wanted = (slope[t] + np.vecdot(flat_pushes[t], flat_offset[t])) / stiffness
            step = np.minimum(np.maximum(wanted, least[t]), most[t])
            coupling = sensitivity[t] + product(transposed[t], pushed)
            np.add(product(transposed[t], offset[t]), step[:, None, None, None] * coupling, out=offset[t - 1])
            reacting = coupling * ((step == wanted) / stiffness)[:, None, None, None]
            np.add(congruence(transposed[t], value[t]), reacting * coupling.mT, out=value[t - 1])
        value[..., :1] += (offset - product(value, means[1:])) / unit
        return value


def ascend(form: Form, limits: Limits, start: Array, sweeps: int) -> Array:
    """Improve each column of ``start``."""
    best, rows, level = start.copy(), np.arange(start.shape[1]), np.zeros(start.shape[1], dtype=int)
    scalings, seconds = start, Loop.of_scalings(form, start[..., None]).moments().second
    for _ in range(sweeps):
        point = _Point.of(form, scalings, np.broadcast_to(seconds, (len(seconds), len(rows), *seconds.shape[2:])))
        going = np.flatnonzero(~point.is_settled(form.base[..., 0], limits) & (level <= _PLAIN))
        if not len(going):
            break
        if len(going) < len(rows):
            (form, limits, point), rows, level = take_rows((form, limits, point), going), rows[going], level[going]
        reaction = point.reaction(form, limits, _DAMPING[level])
        scalings, seconds, improvement = _sweep(form, point.weights, reaction, point.scalings, limits)
        worse = ~((improvement > 0) & (improvement < np.inf))
        scalings[:, worse], seconds[:, worse] = point.scalings[:, worse], point.seconds[:, worse]
        best[:, rows] = scalings
        level = np.where(
            worse, np.where(level == _PLAIN, level + 1, np.minimum(level + 2, _PLAIN)), np.maximum(level - 1, 0)
        )
    return best


def ascend_from_the_end(baseline: Baseline, limits: Limits, start: Array, sweeps: int) -> Play:
    """Most lies come late, so ascend over the last rounds only, and reach back while earlier ones want to move."""
    form, scalings, rounds = with_jitter(baseline), start, len(start)
    first = rounds - _FIRST_WINDOW if rounds > 3 * _FIRST_WINDOW else 0
    moments = baseline.moments if np.all(start == form.base[..., 0]) else baseline.play(start).moments
    while True:
        window, allowed = take_rounds((form, limits), slice(first, None))
        window = window.started_at(moments.mean[first], moments.covariance[first])
        ending = ascend(window, allowed, scalings[first:], sweeps)
        scalings = np.vstack([scalings[:first], ending])
        play = baseline.play(scalings)
        if not first:
            return play
        slopes = play.slopes
        best = best_scalings(slopes.slope + scalings * slopes.curvature, slopes.curvature, scalings, limits)
        restless = np.any(best != scalings, axis=1)[:first]
        if not restless.any():
            return play
        first = max(rounds - 3 * (rounds - int(restless.argmax())), 0)
