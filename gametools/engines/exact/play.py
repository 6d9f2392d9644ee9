"""What a linear strategy gains over the base scalings.

With P the next round's value under a reference strategy, sending m now and following it afterwards is worth

    2 m′K z − m′R m + (terms free of m),      [K, −R] = the rows for m of E z⁺′P z⁺ − C w′Q w.

Switch from the base a⁰g to m one round at a time. The changes telescope, so along the strategy's own path

    gain = Σ_t E[2 (m − a⁰g)′K z − (m − a⁰g)′R (m + a⁰g)].

Unlike a difference of two utilities, that sum keeps its digits under huge payments, and a flipped sign costs
exactly nothing under Rule (1).
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.errors import InputError
from gametools.engines.exact.algebra import congruence, diagonal, inner, lifted, product, take_rounds, take_rows, trace
from gametools.engines.exact.form import Form
from gametools.engines.exact.loop import Loop, Moments

OVERFLOW_MEND = "Lower payment.constant or protocol.step_size, or rescale the problem."


@dataclass(frozen=True, eq=False)
class Stakes:
    """K and R in each round."""

    coupling: Array
    stiffness: Array

    @classmethod
    def of(cls, form: Form, values: Array, *, paid: bool = True) -> "Stakes":
        """Without ``paid``, the round's own payment is left out."""
        states, later = form.states, values[1:]
        rows = product(product(form.leverage.mT, later), form.dynamics)
        if form.channels:
            rows = rows + form.scatter(later)[..., states:, :]
        if paid:
            rows = rows - lifted(form.constants) * form.charges[..., states:, :]
        return cls(rows[..., :states], -rows[..., states:])


@dataclass(frozen=True, eq=False)
class Slopes:
    """Adding b to one round's scaling, and to no other's, gains 2 b · slope − b² · curvature."""

    slope: Array
    curvature: Array
    energy: Array
    """E‖g‖²."""


@dataclass(frozen=True, eq=False)
class Baseline:
    """The base strategy, with the values of its reward and its payments apart, so that neither drowns the other."""

    form: Form
    of_reward: Array
    of_payments: Array
    moments: Moments

    @classmethod
    def of(cls, form: Form) -> "Baseline":
        loop = Loop.of_scalings(form, form.base)
        of_reward = loop.backward(0 * form.reward, form.reward)
        of_payments = loop.backward(loop.round_utilities(), -form.final_charges)
        if not all(np.isfinite(form.numbers.midpoint(part[..., 1:, :])).all() for part in (of_reward, of_payments)):
            raise InputError(f"The effect of a lie on later payments is beyond float64. {OVERFLOW_MEND}")
        return cls(form, of_reward, of_payments, loop.moments())

    @cached_property
    def values(self) -> Array:
        return self.of_reward + self.of_payments

    @cached_property
    def stakes(self) -> Stakes:
        return Stakes.of(self.form, self.values)

    @cached_property
    def split_stakes(self) -> tuple[Stakes, Stakes]:
        return Stakes.of(self.form, self.of_reward, paid=False), Stakes.of(self.form, self.of_payments)

    def staying(self) -> "Play":
        """The base strategy itself."""
        play = Play(self, Loop.of_scalings(self.form, self.form.base))
        vars(play).update(moments=self.moments, values=self.values, stakes=self.stakes)
        return play

    def play(self, scalings: Array) -> "Play":
        """``scalings`` are floats (T, rows), for every sender. A play that is still in use is shared."""
        own = np.array(scalings, dtype=float)
        key = own.shape, own.tobytes()
        if (play := self._plays_in_use.get(key)) is None:
            loop = Loop.of_scalings(self.form, self.form.numbers.exactly(own[..., None]))
            play = self._plays_in_use[key] = Play(self, loop)
        return play

    @cached_property
    def _plays_in_use(self) -> "WeakValueDictionary[object, Play]":
        return WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Play:
    """One strategy per row. A baseline of one row serves any number of them."""

    baseline: Baseline
    loop: Loop

    @property
    def form(self) -> Form:
        return self.loop.form

    def of_rows(self, rows: Indices) -> "Play":
        """With what has been worked out so far."""
        return self if len(rows) == self.scalings.shape[1] else self._part(partial(take_rows, rows=rows))

    def from_round(self, first: int) -> "Play":
        """The later rounds' moments, stakes and slopes, as they are in the whole game."""
        _ = self.slopes  # which works out the others
        return self._part(partial(take_rounds, rounds=slice(first, None)))

    def _part(self, take: Callable[[Any], Any]) -> "Play":
        baseline, loop = take(self.baseline), self.loop
        play = Play(baseline, Loop(baseline.form, *take((loop.scaling, loop.feedback, loop.added_noise))))
        known = {"moments", "values", "stakes", "slopes"} & set(vars(self))
        vars(play).update({name: take(vars(self)[name]) for name in known})
        return play

    @cached_property
    def scalings(self) -> Array:
        """(T, rows), for a form with one sender."""
        return np.broadcast_to(self.loop.scaling[:, :, 0, 0, 0], (self.form.rounds, self.loop.rows))

    @cached_property
    def first_lie(self) -> int:
        """The first round, from 0, in which some row leaves the base; the last if none does."""
        form, loop = self.form, self.loop
        if loop.feedback is not None or loop.added_noise is not None or loop.scaling.shape[-2:] != (1, 1):
            return 0
        differs = form.numbers.midpoint(self.scalings) != form.numbers.midpoint(form.base[..., 0])
        return int(np.append(differs.any(axis=1)[:-1], True).argmax())

    @property
    def ending(self) -> "Play":
        """The rounds from the first lie on, which are all that a gain is summed over. Most lies come late."""
        return self._late_ending if self.first_lie else self  # a play that cached itself would outlive its use

    @cached_property
    def _late_ending(self) -> "Play":
        baseline, (scaling,) = take_rounds((self.baseline, (self.loop.scaling,)), slice(self.first_lie, None))
        form = baseline.form.started_at(baseline.moments.mean[0], baseline.moments.covariance[0])
        return Play(dataclasses.replace(baseline, form=form), Loop(form, scaling))

    @cached_property
    def moments(self) -> Moments:
        if not self.first_lie:
            return self.loop.moments()
        before, after = take_rounds(self.baseline.moments, slice(self.first_lie)), self.ending.moments
        pairs = (before.mean, after.mean), (before.covariance, after.covariance)
        return Moments(*(np.concatenate([np.broadcast_to(old, (len(old), *new.shape[1:])), new]) for old, new in pairs))

    @cached_property
    def values(self) -> Array:
        return self.loop.values()

    @cached_property
    def stakes(self) -> Stakes:
        """With this strategy as the reference."""
        return Stakes.of(self.form, self.values)

    @cached_property
    def gradient(self) -> Array:
        """E g."""
        return product(self.form.gradient, self.moments.mean[:-1])

    @cached_property
    def sample_covariance(self) -> Array:
        form = self.form
        return form.sample_covariance(self.moments.second[:-1]) if form.sample_channels else form.sample_noise

    @cached_property
    def slopes(self) -> Slopes:
        return self.slopes_under(self.stakes)

    def slopes_under(self, stakes: Stakes) -> Slopes:
        form, covariance = self.form, self.moments.covariance[:-1]
        spread = product(form.gradient, covariance)
        square = self.gradient * self.gradient.mT + product(spread, form.gradient.mT) + self.sample_covariance
        linear = inner(self.gradient, product(stakes.coupling, self.moments.mean[:-1])) + inner(stakes.coupling, spread)
        curvature = inner(stakes.stiffness, square)
        return Slopes(linear - self.scalings * curvature, curvature, trace(square))

    def shifted(self, sign: int, origin: Array | None = None) -> tuple[Array, Array]:
        """m + sign · a⁰g as a map of z, and as a map of ξ."""
        loop, form = self.loop, self.form
        origin = Loop.of_scalings(form, form.base).scaling if origin is None else origin
        on_noise = loop.scaling + sign * (origin if loop.scaling.shape[-1] == 1 else origin * np.eye(form.controls))
        on_state = product(on_noise, form.gradient)
        return on_state if loop.feedback is None else on_state + loop.feedback, on_noise

    @property
    def added_noise(self) -> Array:
        """Cov η, or zeros."""
        return np.zeros((1,) * 5, dtype=int) if self.loop.added_noise is None else self.loop.added_noise

    @cached_property
    def lie_moments(self) -> tuple[Array, Array]:
        """E (m − a⁰g) z′ and E (m − a⁰g)(m + a⁰g)′."""
        mean, covariance = self.moments.mean[:-1], self.moments.covariance[:-1]
        (lie, lie_on_noise), (total, total_on_noise) = self.shifted(-1), self.shifted(1)
        mean_lie, spread = product(lie, mean), product(lie, covariance)
        noise = product(lie_on_noise, product(total_on_noise, self.sample_covariance).mT) + self.added_noise
        return mean_lie * mean.mT + spread, mean_lie * product(total, mean).mT + product(spread, total.mT) + noise

    def gains_against(self, stakes: Stakes) -> Array:
        """Each round's term, (T, rows)."""
        with_state, square = self.lie_moments
        return 2 * inner(stakes.coupling, with_state) - inner(stakes.stiffness, square)

    @cached_property
    def gain_parts(self) -> tuple[Array, Array]:
        """The reward gained and the payments added."""
        reward, payments = (
            self.ending.gains_against(stakes).sum(axis=0) for stakes in self.ending.baseline.split_stakes
        )
        return reward, -payments

    @property
    def gains(self) -> Array:
        return self.gain_parts[0] - self.gain_parts[1]

    @cached_property
    def distortions(self) -> Array:
        """The largest RMS distance between a sender's message and its true one."""
        if self.first_lie and np.all(self.form.numbers.midpoint(self.form.base) == 1):
            return self.ending.distortions
        form, moments = self.form, self.moments
        lie, on_noise = self.shifted(-1, np.ones((1, 1)))
        mean = (lie @ moments.mean[:-1])[..., 0]  # python-flint makes NaN of any power of a ball around 0
        squares = mean * mean + np.sum((lie @ moments.covariance[:-1]) * lie, axis=-1)
        noise = congruence(on_noise, self.sample_covariance) + self.added_noise
        squares = form.numbers.midpoint(squares + diagonal(noise))
        each = squares.sum(axis=2).reshape(*squares.shape[:2], form.base.shape[-1], -1).sum(axis=-1)
        return np.sqrt(np.abs(each).max(axis=(0, 2))) / form.message_scale
