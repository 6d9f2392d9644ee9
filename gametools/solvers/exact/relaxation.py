"""The gain over a strategy as a linear-quadratic problem, in which the deviator may add any u to its message.

The problem is a list of parts, each a quadratic form in a state and a control; ``multipliers`` prices the
difference between that freedom and the action set.

* Against adaptive clients the parts are (x, 1) and the fresh noise ξ, and they share their multipliers.
* A fixed scaling acts on the mean of x, on its spread and on ξ separately, so these get their own. The change of
  scaling b becomes one more control of the mean part, with "gradient" 1, which ties it to the mean message.
* That leaves the spread's control free of b. A *tethered* relaxation ties it too: its state is the spread's
  distance δ from the spread z under the strategy, and the term between u = b H (z + δ) and z is written in b.
"""

import dataclasses
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.baseline import Play
from gametools.engines.exact.rounding import Doubts
from gametools.solvers.exact.arithmetic import FLOATS, Arithmetic, power_of_two

Kind = Literal["adaptive", "open-loop", "tethered"]
Block = Array | None


@dataclass(frozen=True, eq=False)
class Part:
    """Arrays run over the rounds, and over w = (state, control). The first part's last state is 1."""

    form: Array
    gradient: Array
    """g as a function of w; it has as many rows as there are controls."""
    dynamics: Array
    """The next state, of the part ``successor``, as a function of w."""
    entry: Array
    """The second moment that enters its state in each round."""
    successor: int = 0
    multipliers: int = 0
    """Which set of multipliers prices it."""
    spill: Array | None = None
    """The variance per coordinate that w adds to the second part's next state."""
    tether: Array | None = None
    """The covariance of z."""

    @property
    def controls(self) -> int:
        return self.gradient.shape[-2]

    @property
    def states(self) -> int:
        return self.form.shape[-1] - self.controls


@dataclass(frozen=True, eq=False)
class Relaxation:
    parts: tuple[Part, ...]
    position_unit: float
    message_unit: float
    """States and controls are x and u divided by these, so that the solver sees numbers near 1."""
    round_scales: Array
    doubt: Array
    """How far rounding may have moved each round's forms."""


class _Terms:
    """One row of a play as a dense matrix per round, in the relaxation's units."""

    def __init__(self, play: Play, numbers: Arithmetic) -> None:
        view, advantage, midpoint = play.view, play.advantage, numbers.midpoint
        self.size, self.identity, self.one = view.dimension, np.eye(view.dimension), np.ones((1, 1))
        self.zero = view.rates[:, :, None] * 0

        def dense(matrices: Array) -> Array:
            return matrices[:, 0] if view.algebra.axes == 2 else matrices[:, 0, :, None] * self.identity

        message = float(power_of_two(np.sqrt(midpoint(play.gradient_square).mean())))
        leverage = midpoint(view.rates).mean() / view.algebra.norm(midpoint(view.curvature)).max()
        position = message * float(power_of_two(np.sqrt(leverage)))
        self.message_unit, self.position_unit = message, position
        self.feedback = dense(advantage.feedback) * message * position
        self.offset = advantage.incentive(play.moments)[:, 0, :, None] * message
        self.stiffness = dense(advantage.stiffness) * message * message
        self.curvature = dense(view.curvature) * (position / message)
        self.gradient = play.moments.gradient(view)[:, 0, :, None] / message
        self.transition = dense(view.transition(play.scalings))
        self.covariance = dense(play.moments.covariance[:-1]) / position / position
        self.scaling = play.scalings[:, :, None]
        self.push = -view.rates[:, :, None] * (message / position)
        self.noise = view.noise[:, :, None] / message / message
        self.noise_resistance = advantage.noise_resistance[:, :, None]
        arriving = (view.rates**2 * view.others_noise)[:, :, None] / position / position * self.identity
        self.arriving = np.concatenate([arriving[:1] * 0, arriving[:-1]])

    def blocks(self, rows: list[list[Block]], heights: list[int], widths: list[int]) -> Array:
        """One matrix per round, with ``None`` for a block of zeros."""

        def filled(block: Block, shape: tuple[int, int]) -> Array:
            return np.broadcast_to(self.zero + (0 if block is None else block), (len(self.zero), *shape))

        return np.block(
            [
                [filled(block, (height, width)) for block, width in zip(row, widths, strict=True)]
                for row, height in zip(rows, heights, strict=True)
            ]
        )

    def mean_part(self, arriving: Block) -> Part:
        widths, states = [self.size, 1, self.size], [self.size, 1]
        first = (np.arange(len(self.zero)) == 0)[:, None, None] * self.one
        last_row: list[Block] = [self.feedback, self.offset, -self.stiffness]
        return Part(
            form=self.blocks([[None, None, self.feedback.mT], [None, None, self.offset.mT], last_row], widths, widths),
            gradient=self.blocks([[self.curvature, self.gradient, None]], [self.size], widths),
            dynamics=self.blocks(
                [[self.transition, None, self.push * self.identity], [None, self.one, None]], states, widths
            ),
            entry=self.blocks([[arriving, None], [None, first]], states, states),
        )

    def noise_part(self) -> Part:
        pair, cross, push = [self.size] * 2, -self.scaling * self.stiffness, self.push * self.identity
        return Part(
            form=self.blocks([[None, cross], [cross, -self.stiffness]], pair, pair),
            gradient=self.blocks([[self.identity, None]], pair[:1], pair),
            dynamics=self.blocks([[self.scaling * push, push], [None, None]], [self.size, 1], pair),
            entry=self.blocks([[self.noise * self.identity]], pair[:1], pair[:1]),
        )

    def spread_part(self) -> Part:
        pair = [self.size] * 2
        return Part(
            form=self.blocks([[None, self.feedback.mT], [self.feedback, -self.stiffness]], pair, pair),
            gradient=self.blocks([[self.curvature, None]], pair[:1], pair),
            dynamics=self.blocks([[self.transition, self.push * self.identity]], pair[:1], pair),
            entry=self.arriving,
            successor=1,
            multipliers=1,
        )

    def mean_part_with_scaling(self, *, tethered: bool) -> Part:
        """Fresh noise costs in proportion to 2 a b + b², and spills (a + b)² into the spread, or b² into δ."""

        def padded(matrices: Array, rows: int) -> Array:
            wider = np.concatenate([matrices, matrices[..., :1] * 0], axis=-1)
            return np.concatenate([wider, wider[:, :rows] * 0], axis=-2)

        mean = self.mean_part(None)
        form, gradient = padded(mean.form, 1), padded(mean.gradient, 1)
        gradient[:, -1, self.size] += 1
        before, change = gradient[:, -1:] * self.scaling, gradient[:, -1:] * 0
        change[:, 0, -1] += 1
        after = before + change
        form -= self.noise_resistance * (before.mT @ change + change.mT @ after)
        spilled = change if tethered else after
        spill = self.push**2 * self.noise * (spilled.mT @ spilled)
        return Part(form, gradient, padded(mean.dynamics, 0), mean.entry, spill=spill)


def relax(play: Play, doubts: Doubts, kind: Kind, numbers: Arithmetic = FLOATS) -> Relaxation:
    """The relaxation of the gain over ``play``, which is a single row."""
    view, terms = play.view, _Terms(play, numbers)
    noisy = bool(numbers.upper(view.noise).any())
    if kind == "adaptive":
        parts = [terms.mean_part(terms.arriving)] + [terms.noise_part()] * noisy
    elif kind == "tethered":
        spread = dataclasses.replace(terms.spread_part(), entry=terms.arriving * 0, tether=terms.covariance)
        parts = [terms.mean_part_with_scaling(tethered=True), spread]
    elif noisy:
        parts = [terms.mean_part_with_scaling(tethered=False), terms.spread_part()]
    else:
        parts = [terms.mean_part(None)] + [terms.spread_part()] * bool(numbers.upper(view.others_noise).any())
    message, position = terms.message_unit, terms.position_unit
    scales = view.algebra.norm(numbers.midpoint(play.advantage.stiffness)) * message * message
    doubt = message * (doubts.incentive + doubts.feedback * position + doubts.stiffness * message * terms.size)
    doubt += scales * doubts.gradient / message
    return Relaxation(tuple(parts), position, message, power_of_two(scales[:, 0]), doubt[:, 0])
