"""How far float64 rounding can move a gain, or the quantities that a proof rests on.

Each operation is charged the form's relative error times the size of its terms, and the charge is weighed by how much
the result depends on that operation. These are first-order estimates; ``--rigorous`` replaces them with enclosures.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import diagonal, lifted, norm, once_each, product, trace
from gametools.engines.exact.form import Form
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.play import Play, Slopes
from gametools.engines.interface import Comparison

_TRUTHFUL_GROWTH = 1e4
"""At most this, in a squared distance, where truthful training is accepted."""


def _varying(values: Array) -> Array:
    """The norm of a value's rows for all but the constant, whose own entry changes no gain."""
    return norm(values[..., 1:, :])


def _gain_of(maps: Array) -> Array:
    """At least the spectral norm of each block, where Frobenius's would grow with the number of blocks."""
    if maps.shape[-2:] == (1, 1):
        return np.abs(maps).max(axis=(2, 3, 4))
    sizes = np.abs(maps)
    by_sums = np.sqrt(sizes.sum(axis=-1).max(axis=-1)) * np.sqrt(sizes.sum(axis=-2).max(axis=-1))
    return np.minimum(norm(maps[:, :, :, None]), by_sums).max(axis=2)


class Sizes:
    """Of the terms behind a form's parts, per round and row."""

    def __init__(self, form: Form) -> None:
        states, cancelled = form.states, form.cancelled
        scatter = sum(channel.size for channel in form.channels)
        self.gradient = _gain_of(form.gradient) + sum(channel.size for channel in form.sample_channels)
        self.drift = _gain_of(form.drift) + cancelled.dynamics + scatter
        self.leverage = _gain_of(form.leverage) + scatter
        self.on_state = form.constants * (_varying(form.charges[..., :states, :states]) + cancelled.charges)
        self.on_both = form.constants * (norm(form.charges[..., states:, :states]) + cancelled.cross_charges)
        self.on_message = form.constants * norm(form.charges[..., states:, states:])
        self.final = _varying(form.reward) + _varying(form.final_charges) + cancelled.final

    def of_map(self, on_noise: Array, feedback: Array | None) -> Array:
        return _gain_of(on_noise) * self.gradient + (0 if feedback is None else _gain_of(feedback))

    def transition(self, loop: Loop) -> Array:
        return self.drift + self.leverage * self.of_map(loop.scaling, loop.feedback)

    def values(self, loop: Loop, later: Array) -> Array:
        """Of the terms of P_t for t = 1..T+1, given the size of each round's next P."""
        message = self.of_map(loop.scaling, loop.feedback)
        terms = (
            self.transition(loop) ** 2 * later
            + self.on_state
            + message * (2 * self.on_both + message * self.on_message)
        )
        return np.concatenate([terms, np.broadcast_to(self.final, terms[:1].shape)])

    def stakes(self, later: Array) -> tuple[Array, Array]:
        """Of the terms of K and R."""
        return self.on_both + self.leverage * later * self.drift, self.on_message + self.leverage**2 * later


_sizes_of = once_each(Sizes)


@once_each
def tolerances(play: Play) -> Array:
    """For each row's gain. It is zero for the base strategy, whatever the size of the utilities."""
    if not play.form.relative_error:
        return np.zeros(play.loop.rows)
    ending = play.ending
    form, baseline, loop, moments = ending.form, ending.baseline, ending.loop, ending.moments
    sizes, later = _sizes_of(form), _varying(baseline.of_reward[1:]) + _varying(baseline.of_payments[1:])
    position, covariance = norm(moments.mean), np.abs(trace(moments.covariance[:-1]))

    # The sum itself. A message's mean is formed first, so its error is relative to its terms only once.
    (lie, on_noise), (total, total_on_noise) = ending.shifted(-1), ending.shifted(1)
    lie_terms, total_terms = (sizes.of_map(each, loop.feedback) for each in (on_noise, total_on_noise))
    mean_lie, mean_total = (norm(product(each, moments.mean[:-1])) for each in (lie, total))
    square = position[:-1] * (lie_terms * mean_total + total_terms * mean_lie) + lie_terms * total_terms * covariance
    square += _gain_of(on_noise) * _gain_of(total_on_noise) * np.abs(trace(ending.sample_covariance))
    square += (added := trace(ending.added_noise) * form.gradient.shape[2])
    coupling, stiffness = sizes.stakes(later)
    direct = 2 * coupling * lie_terms * (position[:-1] ** 2 + covariance) + stiffness * square

    # Errors in the base's values count in proportion to how far the lie has moved the moments.
    has_lied = np.logical_or.accumulate(np.broadcast_to(lie_terms + norm(on_noise) + added > 0, direct.shape))
    moved = norm(moments.mean[1:] - baseline.moments.mean[1:])
    changed = moved * (2 * position[1:] + moved) + norm(moments.covariance[1:] - baseline.moments.covariance[1:])
    from_values = np.where(has_lied, sizes.values(Loop.of_scalings(form, form.base), later)[1:] * changed, 0)
    errors = np.sum(direct + from_values, axis=0) + _from_moments(play, np.pad(has_lied, ((play.first_lie, 0), (0, 0))))
    return np.where(has_lied[-1], form.relative_error * errors, 0)


def _from_moments(play: Play, has_lied: Mask) -> Array:
    """Errors in the moments count in proportion to how much later lies amplify them.

    Before the first lie, huge payments would leave nothing but rounding in that difference of values.
    """
    moments, transition = play.moments, _sizes_of(play.form).transition(play.loop)
    position, spread = norm(moments.mean), np.abs(trace(moments.covariance))
    amplifier = play.values[..., 1:, :] - play.baseline.values[..., 1:, :]
    size, on_mean = norm(amplifier), norm(product(amplifier, moments.mean))
    first = np.take_along_axis(size, has_lied.argmax(axis=0)[None], axis=0)
    damping = np.where(has_lied, 1, np.minimum(_TRUTHFUL_GROWTH * first / (size[1:] + 1e-300), 1))
    varying = 0 if play.form.is_additive else position[:-1] ** 2
    errors = 2 * on_mean[1:] * transition * position[:-1] + size[1:] * (
        transition**2 * (spread[:-1] + varying) + spread[1:]
    )
    return np.sum(damping * errors, axis=0) + damping[0] * 2 * on_mean[0] * position[0]


def comparisons(play: Play) -> list[Comparison]:
    """Each row's. In ball arithmetic the gain is rounded down."""
    numbers = play.form.numbers
    reward, payments = (numbers.midpoint(part) + 0.0 for part in play.gain_parts)
    columns = numbers.lower(play.gains) + 0.0, reward, payments, play.distortions, tolerances(play)
    names = "gain", "reward_gain", "payment_change", "max_distortion", "tolerance"
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [Comparison(gain_interval=None, **dict(zip(names, row, strict=True))) for row in rows]


@once_each
def _errors_of_stakes(play: Play) -> tuple[Array, Array, Array]:
    """Of K without its constant, of R, and what the constant adds to K's.

    A symmetric error lies between ± its norm times I, and the recursion keeps that order.
    """
    form, loop, sizes, later = play.form, play.loop, _sizes_of(play.form), _varying(play.values[1:])
    terms = lifted(sizes.values(loop, later)) * np.eye(form.states)
    envelopes = loop.backward(terms[:-1], terms[-1:])
    envelope = envelopes[1:]
    pushed = product(form.leverage.mT, envelope)
    scatter = sum(channel.size for channel in form.channels) ** 2 * norm(envelope[..., 1:, 1:])
    own = norm(product(pushed, form.leverage)) + scatter
    # K z − a R g is B′P times the next state, so Cauchy–Schwarz in the envelope bounds its error.
    carried = np.abs(diagonal(envelopes[:-1]))
    fresh = (_gain_of(loop.scaling) * (1 + sizes.gradient)) ** 2 * own + scatter * sizes.transition(loop) ** 2
    on_gap, on_mean = (
        np.sqrt(own) * np.sqrt(part.sum(axis=(2, 3)) + fresh) for part in (carried[..., 1:], carried[..., :1])
    )
    coupling, stiffness = sizes.stakes(later)
    coupling, stiffness = coupling + on_gap, stiffness + own
    return form.relative_error * coupling, form.relative_error * stiffness, form.relative_error * on_mean


def stake_errors(play: Play) -> tuple[Array, Array]:
    """In norm, of K z − a R g as a map of the state and the own noise, and of R."""
    sizes, (coupling, stiffness, on_mean) = _sizes_of(play.form), _errors_of_stakes(play)
    return coupling + on_mean + _gain_of(play.loop.scaling) * (1 + sizes.gradient) * stiffness, stiffness


@dataclass(frozen=True, eq=False)
class RoundingErrors:
    """Per round and row, under a reference strategy: of K and R in norm, and of g and K z − a R g in L²."""

    coupling: Array
    stiffness: Array
    gradient: Array
    incentive: Array
    covariance: Array
    """Of Cov z, in trace."""
    slopes: Slopes

    @classmethod
    def of(cls, play: Play) -> "RoundingErrors":
        form, loop, error = play.form, play.loop, play.form.relative_error
        if not error:
            zero = np.zeros(play.scalings.shape)
            return cls(zero, zero, zero, zero, zero, Slopes(zero, zero, zero))
        sizes, states = _sizes_of(form), form.states
        scalings, energy = np.abs(play.scalings), np.abs(play.slopes.energy)
        coupling, stiffness, on_mean = _errors_of_stakes(play)

        squares = norm(play.moments.mean) ** 2 + np.abs(trace(play.moments.covariance))
        moving, position = np.diag(1.0 * (np.arange(states) > 0)), np.sqrt(squares[:-1])
        fresh = lifted(sizes.transition(loop) ** 2 * squares[:-1] + squares[1:]) * moving
        of_moments = np.abs(trace(loop.forward(fresh, lifted(squares[:1]) * moving)))[:-1]
        mean = error * np.sqrt(of_moments * np.arange(1, form.rounds + 1)[:, None])
        is_spread = np.logical_or.accumulate(trace(play.moments.covariance[:-1]) != 0) | (not form.is_additive)
        covariance = error * of_moments * is_spread + (0 if form.is_additive else 2 * position * mean)

        gradient = sizes.gradient * (mean + error * position) + error * np.sqrt(energy)
        of_coupling, of_stiffness = norm(play.stakes.coupling), norm(play.stakes.stiffness)
        incentive = (coupling + on_mean) * position + of_coupling * mean
        incentive += scalings * (stiffness * np.sqrt(energy) + of_stiffness * gradient)
        of_energy = gradient * (2 * np.sqrt(energy) + gradient) + sizes.gradient**2 * covariance
        of_slope = np.sqrt(energy) * incentive + of_coupling * (position * gradient + sizes.gradient * covariance)
        slopes = Slopes(
            of_slope + scalings * of_stiffness * of_energy, stiffness * energy + of_stiffness * of_energy, of_energy
        )
        on_gap = coupling + scalings * stiffness * sizes.gradient
        return cls(on_gap, stiffness, gradient, incentive, covariance * np.maximum(sizes.gradient, 1) ** 2, slopes)
