"""Steps 1 to 3 of the open-loop certificate, whose notation is that of ``certificate``."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import diagonal, inner, joined, lifted, norm, product
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs.limits import Limits

_RESERVE = 1e-9
"""The share of each round's stiffness that is set aside to pay for rounding."""


@dataclass(frozen=True, eq=False)
class Multipliers:
    """Per round and row."""

    price: Array
    slack: Array
    allowance: Array
    aligned: Mask


class Rounds:
    """Steps 1 to 3 for every round and row."""

    def __init__(
        self, play: Play, errors: RoundingErrors, limits: Limits, chosen: Multipliers, directional: bool
    ) -> None:
        self.play, self.form, self.errors, numbers = play, play.form, errors, play.form.numbers
        exactly, slopes, scalings = numbers.exactly, play.slopes, numbers.midpoint(play.scalings)
        self.linear, self.square = (each * limits.binds(scalings) for each in limits.inequality(scalings, numbers)[1:])
        self.price, self.slack, self.allowance = exactly(chosen.price), exactly(chosen.slack), chosen.allowance
        self.aligned = chosen.aligned & (numbers.lower(slopes.energy) > 1e3 * errors.slopes.energy + 1e-280)
        self.spread = abs(inner(self.form.gradient @ play.moments.covariance[:-1], self.form.gradient))
        is_narrow = 2 * numbers.upper(self.spread) < numbers.lower(slopes.energy)
        self.probes_spread = ~(is_narrow & directional & (not self.form.sample_channels))
        self.energy = np.where(self.aligned, slopes.energy - self.spread * ~self.probes_spread, exactly(1.0))
        self.slope = (slopes.slope + self.price * self.linear * slopes.energy) * self.aligned
        self.slope_error = errors.slopes.slope + chosen.price * errors.slopes.energy

        # The multiplier is defined by the true l, so that it leaves exactly ``left`` of it, or less.
        direction = np.sign(numbers.midpoint(self.linear))
        is_pressed = self.aligned & (numbers.upper(self.slope * direction) + self.slope_error < -chosen.slack / 2)
        is_pressed &= direction != 0
        safe = np.where(is_pressed, self.linear * direction, exactly(1.0))
        self.multiplier = (-self.slope * direction - self.slack / 2) / safe * is_pressed
        left = np.where(
            is_pressed, chosen.slack / 2, (numbers.upper(abs(self.slope)) + self.slope_error) * self.aligned
        )
        self.has_slack = chosen.slack > 0
        self.divisor = np.where(self.has_slack, self.slack, exactly(1.0))
        self.margin = exactly(left) * exactly(left) / self.divisor
        self.is_valid = (
            (self.has_slack | is_pressed) & (chosen.price >= 0) & (chosen.slack >= 0) & (chosen.allowance > 0)
        )

    @cached_property
    def remainder(self) -> tuple[Array, Array, Array]:
        """r's mean, the mean square of the part that comes from the state, and r as a map of the own noise."""
        play, form = self.play, self.form
        on_noise = self.on_gradient(-self.slope / self.energy)
        on_state = play.stakes.coupling + product(on_noise, form.gradient)
        on_spread = on_state + lifted(self.slope / self.energy * ~self.probes_spread) * form.gradient
        spread = abs(inner(on_spread @ play.moments.covariance[:-1], on_spread))
        error = (norm(on_spread) ** 2 + norm(on_noise) ** 2) * self.errors.covariance
        return on_state @ play.moments.mean[:-1], spread + form.numbers.exactly(error), on_noise

    def on_gradient(self, more: Array | float = 0) -> Array:
        """y as a map of the true message, with ``more`` times I."""
        matrix = -lifted(self.play.scalings) * self.play.stakes.stiffness
        diagonal(matrix)[...] += (self.price * self.linear + more)[..., None, None]
        return matrix

    @cached_property
    def fresh_square(self) -> Array:
        on_noise = self.remainder[2]
        return abs(inner(product(on_noise, self.play.sample_covariance), on_noise))

    @cached_property
    def remainder_square(self) -> Array:
        mean, spread, _ = self.remainder
        return inner(mean, mean) + spread + self.fresh_square

    def root(self, square: Array) -> Array:
        """A float that is at least its square root."""
        return np.sqrt(self.form.numbers.upper(square)) * (1 + 1e-15)

    @cached_property
    def reserves(self) -> tuple[Array, Array, Array]:
        """The weights on ‖u‖², ‖Δ‖² and ‖δ‖² that pay for rounding, and for a round that is not aligned."""
        errors, numbers, play = self.errors, self.form.numbers, self.play
        length, stiffness = self.root(self.energy), norm(play.stakes.stiffness)
        slope, multiplier, margin, price = (
            np.abs(numbers.midpoint(each)) for each in (self.slope, self.multiplier, self.margin, self.price)
        )
        shift = errors.incentive + (price + slope / length**2) * errors.gradient
        turn = errors.gradient / length + errors.slopes.energy / length**2
        sizes = self.root(self.remainder_square) / length + (multiplier + margin) / length**2
        steepness = 1 + np.abs(numbers.midpoint(self.square)) / np.maximum(
            np.abs(numbers.midpoint(self.linear)), 1e-300
        )
        products = 4 * steepness * (shift / length + self.slope_error / length**2 + sizes * turn) * self.aligned
        reserve = _RESERVE * (stiffness + price) + products + errors.stiffness + 1e-300
        whole = numbers.exactly(self.root(self.remainder_square) + shift) ** 2 / self.divisor * ~self.aligned
        on_control = whole + numbers.exactly(4 * reserve)
        return (
            on_control,
            numbers.exactly(products * (products / reserve)),
            numbers.exactly(errors.coupling**2 / reserve),
        )

    def stage(self, with_noise: bool, on_control: Array | float, on_gap: Array | float) -> tuple[Array, Array]:
        """The form in (δ, own noise's gap, u) with these weights added on ‖u‖² and ‖Δ‖², and its map to w."""
        form, stakes = self.form.between_paths(), self.play.stakes
        states, controls = form.states, form.controls
        free = states + controls * with_noise
        gap = joined([form.gradient, np.eye(controls, free - states)], -1)
        for_control, for_gap, for_state = self.reserves
        coupling = product(self.on_gradient(), gap)
        coupling[..., :states] += stakes.coupling[..., 1:]
        stage = np.empty((*coupling.shape[:3], free + controls, free + controls), dtype=coupling.dtype)
        stage[..., :free, :free] = lifted(for_gap + on_gap) * (gap.mT @ gap)
        stage[..., free:, :free], stage[..., :free, free:], stage[..., free:, free:] = (
            coupling,
            coupling.mT,
            -stakes.stiffness,
        )
        diagonal(stage)[..., :states] += for_state[..., None, None]
        diagonal(stage)[..., free:] += (for_control + on_control + self.price * self.square)[..., None, None]
        message = joined([self.play.loop.scaling * gap, np.eye(controls)], -1)
        return stage, joined([np.eye(states, free + controls), message], -2)

    def young(self, size: Array, share: Array | float = 1.0) -> tuple[Array, Array]:
        """Weights on ‖u‖² and ‖Δ‖² whose sum is at least 2 · size · ‖u‖‖Δ‖. The first is a share of the allowance."""
        on_control, bound = map(
            self.form.numbers.exactly, (share * self.allowance, size + 1e-6 * share * self.allowance)
        )
        return on_control, bound * (bound / on_control)
