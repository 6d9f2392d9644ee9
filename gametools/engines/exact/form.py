"""The one form that every exact game compiles into: a linear system with quadratic utilities.

The state z starts with a constant, and holds θ and whatever else the server remembers. With w = (z, m), where m is
what the deviators send and g is what they should,

    g = G z + ξ,      z⁺ = D w + ω,      utility = z′P z at the end − Σ_t C_t w′Q w − z′Q_end z at the end.

The noises ξ and ω have mean zero given the past, and are uncorrelated. Their covariances are a fixed matrix plus
``Channel``s, which are linear in E z z′ for ξ, and in E w w′ for ω. Minibatches and absences give such terms.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import congruence, joined, map_arrays, norm
from gametools.engines.exact.arithmetic import Arithmetic

Round = int | slice
EVERY_ROUND = slice(None)


def at(array: Array, round_index: Round) -> Array:
    if len(array) == 1:
        return array if isinstance(round_index, slice) else array[0]
    return array[round_index]


@dataclass(frozen=True, eq=False)
class Channel:
    """Noise entry · η, whose covariance is ``tensor`` applied to the second moment of source · w."""

    source: Array
    tensor: Array
    entry: Array

    def covariance(self, second_moment: Array, t: Round = EVERY_ROUND) -> Array:
        return _through(at(self.source, t), at(self.tensor, t), at(self.entry, t), second_moment)

    def cost(self, weight: Array, t: Round = EVERY_ROUND) -> Array:
        """The quadratic form in w that is the mean of ``weight`` as a form in the noise."""
        return _through(at(self.entry, t).mT, at(self.tensor, t).mT, at(self.source, t).mT, weight)

    @property
    def size(self) -> Array:
        return norm(self.entry) * np.sqrt(norm(self.tensor))


def _through(before: Array, tensor: Array, after: Array, matrices: Array) -> Array:
    inside = before @ matrices @ before.mT
    outside = tensor @ inside.reshape(*inside.shape[:-2], -1, 1)
    return after @ outside.reshape(*outside.shape[:-2], after.shape[-1], -1) @ after.mT


@dataclass(frozen=True, eq=False)
class Cancelled:
    """The size of the terms that parts of a form were summed from, which rounding is relative to."""

    dynamics: Array
    charges: Array
    cross_charges: Array
    final: Array


@dataclass(frozen=True, eq=False)
class Form:
    numbers: Arithmetic
    relative_error: float
    """Of the entries, as estimated for floats; 0 for balls."""
    message_scale: float
    """A power of two that makes the form's messages about as large as its states."""
    base: Array
    """The scalings (T, rows, senders) that gains are measured from."""
    gradient: Array
    sample_noise: Array
    sample_channels: tuple[Channel, ...]
    dynamics: Array
    disturbance: Array
    channels: tuple[Channel, ...]
    constants: Array
    charges: Array
    final_charges: Array
    reward: Array
    start: Array
    start_covariance: Array
    cancelled: Cancelled
    starts_silent: Mask
    """Whether the first sender's first true message is exactly zero, which floats alone could not tell."""

    @property
    def rounds(self) -> int:
        return len(self.base)

    @property
    def states(self) -> int:
        return self.dynamics.shape[-2]

    @property
    def controls(self) -> int:
        return self.gradient.shape[-2]

    @property
    def drift(self) -> Array:
        """D's columns for z."""
        return self.dynamics[..., : self.states]

    @property
    def leverage(self) -> Array:
        """D's columns for m."""
        return self.dynamics[..., self.states :]

    @property
    def is_additive(self) -> bool:
        """Whether the noise is the same whatever the state."""
        return not self.channels and not self.sample_channels

    @property
    def entries(self) -> int:
        """About how many numbers one row's recursions hold in each of their arrays."""
        return self.rounds * self.gradient.shape[2] * self.states**2

    def scatter(self, value: Array, t: Round = EVERY_ROUND) -> Array:
        """E ω′·value·ω as a form in w, less the part that is fixed."""
        nothing = np.zeros((self.states + self.controls,) * 2)
        return sum((channel.cost(value, t) for channel in self.channels), nothing)

    def sample_cost(self, weight: Array, t: Round = EVERY_ROUND) -> Array:
        """E ξ′·weight·ξ as a form in z, less the part that is fixed."""
        return sum((channel.cost(weight, t) for channel in self.sample_channels), np.zeros((self.states,) * 2))

    def sample_covariance(self, second_moment: Array, t: Round = EVERY_ROUND) -> Array:
        varying = (channel.covariance(second_moment, t) for channel in self.sample_channels)
        return sum(varying, at(self.sample_noise, t))

    def between_paths(self) -> "Form":
        """The form's motion for the gap between two paths on the same noise, which has no constant."""
        return dataclasses.replace(
            self,
            gradient=np.ascontiguousarray(self.gradient[..., 1:]),
            sample_channels=tuple(
                Channel(each.source[..., 1:], each.tensor, each.entry) for each in self.sample_channels
            ),
            dynamics=np.ascontiguousarray(self.dynamics[..., 1:, 1:]),
            channels=tuple(
                Channel(each.source[..., 1:], each.tensor, each.entry[..., 1:, :]) for each in self.channels
            ),
        )

    def started_at(self, mean: Array, covariance: Array) -> "Form":
        """With these first moments, which have no axis for the rounds."""
        return dataclasses.replace(self, start=mean[None], start_covariance=covariance[None])

    def without_noise(self) -> "Form":
        """The form of the means."""
        silent = {name: 0 * getattr(self, name) for name in ("sample_noise", "disturbance", "start_covariance")}
        return dataclasses.replace(self, sample_channels=(), channels=(), **silent)

    def variances(self, norms: Array) -> Array:
        """The covariance of isotropic noise in m, whose RMS norms are the floats ``norms`` (T, senders)."""
        width = self.controls // norms.shape[-1]
        scaled = self.numbers.exactly(norms.repeat(width, axis=-1)) * self.message_scale
        return (scaled * scaled / (width * self.gradient.shape[2]))[:, None, None, :, None] * np.eye(self.controls)

    def disturbed_by(self, variances: Array) -> "Form":
        """With the state moving as it does when such noise is added to m. What that noise is charged is left out."""
        of_inputs = congruence(np.eye(self.states + self.controls)[:, self.states :], variances)
        moved = self.leverage @ variances @ self.leverage.mT
        scattered = sum(channel.covariance(of_inputs) for channel in self.channels)
        return dataclasses.replace(self, disturbance=self.disturbance + moved + scattered)

    def with_more_states(self, entering: Array, carried: Array, inputs: Array, senders: Array) -> "Form":
        """The form whose state z̃ starts with z. Its w̃ gives w = inputs · w̃, and z̃⁺ = entering · z⁺ + carried · w̃.

        Its true message is senders · g.
        """
        padding = np.eye(self.states, entering.shape[-2])
        return dataclasses.replace(
            self,
            gradient=senders @ self.gradient @ padding,
            sample_noise=senders @ self.sample_noise @ senders.mT,
            sample_channels=tuple(
                Channel(each.source @ padding, each.tensor, senders @ each.entry) for each in self.sample_channels
            ),
            dynamics=entering @ self.dynamics @ inputs + carried,
            disturbance=congruence(entering, self.disturbance),
            channels=tuple(Channel(each.source @ inputs, each.tensor, entering @ each.entry) for each in self.channels),
            charges=congruence(inputs.mT, self.charges),
            final_charges=congruence(padding.T, self.final_charges),
            reward=congruence(padding.T, self.reward),
            start=padding.T @ self.start,
            start_covariance=congruence(padding.T, self.start_covariance),
        )

    def in_turns(self) -> "Form":
        """A coalition's form with one sender a round: the members take turns, and the state keeps what they sent.

        Fixed scalings do not depend on what anyone has seen, so their gains are the same in both forms.
        """
        count, states = self.base.shape[-1], self.states
        if count == 1:
            return self
        width, turn = self.controls // count, np.arange(self.rounds * count) % count
        wider, is_last = states + self.controls - width, turn == count - 1
        carried = np.zeros((count, wider, wider + width))
        for member in range(count - 1):
            kept = states + member * width
            carried[member] = joined([np.diag(1.0 * (np.arange(wider) < kept)), np.eye(wider, width, -kept)], -1)
        senders = np.eye(self.controls).reshape(count, width, -1)
        entering = is_last[:, None, None] * np.eye(wider, states)
        repeated = map_arrays(self, lambda array: array if len(array) == 1 else array.repeat(count, axis=0))
        per_turn = (array[:, None, None] for array in (entering, carried[turn], senders[turn]))
        entering, carried, senders = per_turn
        return dataclasses.replace(
            repeated.with_more_states(entering, carried, np.eye(wider + width), senders),
            base=self.base.swapaxes(1, 2).reshape(len(turn), -1, 1),
            constants=repeated.constants * is_last[:, None],
        )
