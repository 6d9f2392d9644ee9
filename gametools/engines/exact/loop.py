"""A form played by a linear strategy, m = Γ g + F z + η, and the two recursions that follow.

Forward, the state has a mean and a covariance. Backward, the rest of the game is worth z′P z, up to a constant.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import added, congruence, joined, lifted, product, zeros
from gametools.engines.exact.form import EVERY_ROUND, Form, Round, at
from gametools.engines.exact.mechanism import once_if_constant


@dataclass(frozen=True, eq=False)
class Moments:
    """Of z_t for t = 1..T+1."""

    mean: Array
    covariance: Array

    @cached_property
    def second(self) -> Array:
        return self.covariance + product(self.mean, self.mean.mT)


@dataclass(frozen=True, eq=False)
class Loop:
    form: Form
    scaling: Array
    """Γ; a column stands for a diagonal matrix."""
    feedback: Array | None = None
    added_noise: Array | None = None
    """Cov η."""

    @classmethod
    def of_scalings(cls, form: Form, scalings: Array) -> "Loop":
        """``scalings`` are (T, rows, senders)."""
        steady = scalings if scalings.dtype == object else once_if_constant(scalings)
        senders = scalings.shape[-1]
        return cls(form, (steady if senders == 1 else steady.repeat(form.controls // senders, -1))[:, :, None, :, None])

    @property
    def rows(self) -> int:
        return max(self.scaling.shape[1], self.form.dynamics.shape[1], self.form.gradient.shape[1])

    @cached_property
    def message(self) -> Array:
        """E m as a map of z."""
        scaled = product(self.scaling, self.form.gradient)
        return scaled if self.feedback is None else scaled + self.feedback

    @cached_property
    def transition(self) -> Array:
        form = self.form
        if self.feedback is None and self.scaling.shape[-2:] == (1, 1):
            return form.drift + self.scaling * product(form.leverage, form.gradient)
        return form.drift + product(form.leverage, self.message)

    @cached_property
    def inputs(self) -> Array:
        """E w as a map of z."""
        return joined([np.eye(self.form.states), self.message], -2)

    def folded(self, form_in_w: Array, t: Round = EVERY_ROUND) -> Array:
        """A quadratic form's mean given z, less a constant."""
        form, own = self.form, form_in_w[..., self.form.states :, self.form.states :]
        total = congruence(at(self.inputs, t).mT, form_in_w)
        return total + form.sample_cost(self._on_noise(own, t), t) if form.sample_channels else total

    def _on_noise(self, weight: Array, t: Round) -> Array:
        scaling = at(self.scaling, t)
        return congruence(scaling if scaling.shape[-1] == 1 else scaling.mT, weight)

    def input_moment(self, second: Array, t: Round = EVERY_ROUND) -> tuple[Array, Array]:
        """E w w′, and the covariance of Γξ, from E z z′."""
        states = self.form.states
        noise = congruence(at(self.scaling, t), self.form.sample_covariance(second, t))
        moment = congruence(at(self.inputs, t), second)
        moment[..., states:, states:] += noise if self.added_noise is None else noise + at(self.added_noise, t)
        return moment, noise

    def backward(self, sources: Array, final: Array) -> Array:
        """P_t = sources_t + E z⁺′P_{t+1} z⁺ for t = 1..T+1."""
        form, transitions = self.form, self._each_round(self.transition)
        values = self._allocate(sources, final)
        values[:-1], values[-1] = sources, final[0]
        transposed = transitions.mT
        for t in range(form.rounds - 1, -1, -1):
            later = values[t + 1]
            values[t] += congruence(transposed[t], later)
            if form.channels:
                values[t] += self.folded(form.scatter(later, t), t)
            if form.sample_channels:
                values[t] += form.sample_cost(self._on_noise(congruence(at(form.leverage, t).mT, later), t), t)
        return values

    def forward(self, sources: Array, first: Array, means: Array | None = None) -> Array:
        """Covariances for t = 1..T+1, with ``sources`` for the fixed noise. Channels also carry the ``means``."""
        form, transitions = self.form, self._each_round(self.transition)
        covariances = self._allocate(sources, first)
        covariances[0], covariances[1:] = first[0], sources
        if form.is_additive and covariances.dtype != object and not (sources.any() or first.any()):
            return covariances  # nothing is random
        for t in range(form.rounds):
            covariances[t + 1] += congruence(transitions[t], covariances[t])
            if not form.is_additive:
                second = covariances[t] if means is None else covariances[t] + means[t] * means[t].mT
                covariances[t + 1] += self.varying_noise(second, t)
        return covariances

    def varying_noise(self, second: Array, t: int) -> Array:
        """What the channels add to the next covariance, given E z z′."""
        form, (moment, noise) = self.form, self.input_moment(second, t)
        own = [at(form.leverage, t) @ noise @ at(form.leverage, t).mT] if form.sample_channels else []
        return added([*own, *(channel.covariance(moment, t) for channel in form.channels)])

    def moments(self) -> Moments:
        if self.added_noise is not None:
            return Loop(self.form.disturbed_by(self.added_noise), self.scaling, self.feedback).moments()
        form, transitions = self.form, self._each_round(self.transition)
        means = self._allocate(form.start, form.start)
        means[0] = form.start[0]
        for t, transition in enumerate(transitions):
            means[t + 1] = product(transition, means[t])
        if self.scaling.shape[-2:] == (1, 1):
            own = self.scaling * self.scaling * product(product(form.leverage, form.sample_noise), form.leverage.mT)
        else:
            own = form.leverage @ congruence(self.scaling, form.sample_noise) @ form.leverage.mT
        return Moments(means, self.forward(form.disturbance + own, form.start_covariance, means))

    def values(self) -> Array:
        """P_t for t = 1..T+1."""
        return self.backward(self.round_utilities(), self.form.reward - self.form.final_charges)

    def round_utilities(self) -> Array:
        """−C_t w′Q w as forms in z."""
        form, states = self.form, self.form.states
        if self.feedback is not None or self.scaling.shape[-2:] != (1, 1):
            return -lifted(form.constants) * self.folded(form.charges)
        # One scaling: the products are then the same in every round, where the game is.
        own = form.charges[..., states:, states:]
        cross = product(form.gradient.mT, form.charges[..., states:, :states])
        square = congruence(form.gradient.mT, own) + form.sample_cost(own)
        charges = form.charges[..., :states, :states] + self.scaling * (cross + cross.mT + self.scaling * square)
        return -lifted(form.constants) * charges

    def _each_round(self, array: Array) -> Array:
        return np.broadcast_to(array, (self.form.rounds, *array.shape[1:]))

    def _allocate(self, *terms: Array) -> Array:
        leading = np.broadcast_shapes(self.transition.shape[1:3], *(term.shape[1:3] for term in terms))
        return zeros((self.form.rounds + 1, *leading, *terms[0].shape[-2:]), self.transition.dtype)
