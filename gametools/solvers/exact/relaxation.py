"""The multiplier bound: let the deviator add any u to its gradient, and price the action set instead.

A message a·g with an allowed a has c₀ + 2c₁b + c₂b² ≥ 0, where u = b g. So for D positive semidefinite and Ω skew

    c₀ g′D g + 2 u′(c₁D + Ω) g + c₂ u′D u ≥ 0.

Adding that to each round's advantage leaves a linear-quadratic problem, whose value Π follows from a Riccati
recursion and bounds the gain. Every choice of multipliers gives a valid bound.

The problem is a list of parts, each a quadratic form in a state and a control.

* Against adaptive clients the parts are (x, 1) and the fresh noise ξ, and they share their multipliers.
* A fixed scaling acts on the mean of x, on its spread and on ξ separately, so these get their own. The scaling
  itself becomes one more control of the mean part, with "gradient" 1, which ties it to the mean message.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.baseline import Play
from gametools.engines.exact.rounding import Doubts
from gametools.game.actions import ActionSet
from gametools.solvers.exact.arithmetic import FLOATS, Arithmetic


@dataclass(frozen=True, eq=False)
class Part:
    """Arrays run over the rounds, and over w = (state, control). The first part's last state is the constant 1."""

    form: Array
    gradient: Array
    """g as a function of w; it has as many rows as there are controls."""
    dynamics: Array
    """The next state, of the part ``successor``, as a function of w."""
    successor: int
    multipliers: int
    """Which set of multipliers prices it."""
    entry: Array
    """The second moment that enters its state in each round."""
    spill: Array | None = None
    """The variance per coordinate that w adds to the second part's next state."""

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
    """States and controls are x and u divided by these."""
    round_scales: Array
    doubt: Array
    """How far rounding may have moved each round's forms."""


@dataclass(frozen=True, eq=False)
class Multipliers:
    """D = root root′ and Ω = twist − twist′, per round."""

    root: Array
    twist: Array


@dataclass(frozen=True, eq=False)
class Limits:
    """Per round, the scalings between ``low`` and ``high``, or those outside where ``outside`` is set."""

    low: Array
    high: Array
    outside: Array

    @classmethod
    def of(cls, actions: ActionSet, rounds: int) -> "Limits":
        low, high = (-1.0, 1.0) if actions.hollow else (actions.low, actions.high)
        return cls(np.full(rounds, low), np.full(rounds, high), np.full(rounds, actions.hollow))

    def coefficients(self, base: Array, numbers: Arithmetic = FLOATS) -> Array:
        """c₀, c₁, c₂ per round, from (a − low)(high − a) with 1 for the factor of an end that is infinite."""
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        low, high = (
            numbers.exactly(np.where(has, end, 0.0))
            for has, end in ((has_low, self.low), (has_high, self.high))
        )
        above, below = (
            np.where(has_low, base - low, 1 + 0 * base),
            np.where(has_high, high - base, 1 + 0 * base),
        )
        rising, falling = has_low.astype(float), has_high.astype(float)
        terms = np.stack(
            [above * below, (rising * below - falling * above) / 2, 0 * base - rising * falling], axis=-1
        )
        size = np.abs(numbers.midpoint(terms)).max(axis=-1)
        weight = np.where(self.outside, -1.0, 1.0) * (has_low | has_high) / _power_of_two(size)
        return terms * weight[:, None]


def _power_of_two(size: Array | float) -> Array:
    """Scaling by it is exact."""
    return 2.0 ** np.round(np.log2(np.where(np.isfinite(size) & (size > 0), size, 1.0)))


def priced(gradient: Array, coefficients: Array, definite: Array, skew: Array) -> Array:
    """The form that multipliers add to a part. Leading axes broadcast."""
    controls, size = gradient.shape[-2:]
    constant, linear, square = (coefficients[..., index, None, None] for index in range(3))
    form = constant * (gradient.mT @ definite @ gradient)
    cross = (linear * definite + skew) @ gradient
    form[..., size - controls :, :] += cross
    form[..., :, size - controls :] += cross.mT
    form[..., size - controls :, size - controls :] += square * definite
    return form


def _blocks(rows: list[list[Array | None]], heights: list[int], widths: list[int], like: Array) -> Array:
    """One matrix per round from blocks, with ``None`` for zeros."""
    zero = like.reshape(len(like), -1)[:, :1, None] * 0
    return np.block(
        [
            [
                np.broadcast_to(zero + (0 if block is None else block), (len(like), height, width))
                for block, width in zip(row, widths, strict=True)
            ]
            for row, height in zip(rows, heights, strict=True)
        ]
    )


def relax(base: Play, doubts: Doubts, *, adaptive: bool, numbers: Arithmetic = FLOATS) -> Relaxation:
    """The relaxation of the gain over ``base``, a single row playing its base strategy."""
    view, advantage, size = base.view, base.advantage, base.view.dimension
    identity = np.eye(size)

    def dense(matrices: Array) -> Array:
        return matrices[:, 0] if view.algebra.axes == 2 else matrices[:, 0, :, None] * identity

    def scalar(values: Array) -> Array:
        return values[:, 0, None, None]

    def blocks(rows: list[list[Array | None]], heights: list[int], widths: list[int]) -> Array:
        return _blocks(rows, heights, widths, view.gradient)

    # Units in which every entry is near 1, for the solver's sake.
    message_unit = float(_power_of_two(np.sqrt(numbers.midpoint(base.gradient_square).mean())))
    leverage = numbers.midpoint(view.rates).mean() / view.algebra.norm(numbers.midpoint(view.curvature)).max()
    position_unit = message_unit * float(_power_of_two(np.sqrt(leverage)))

    feedback = dense(advantage.feedback) * message_unit * position_unit
    offset = advantage.offset[:, 0, :, None] * message_unit
    stiffness = dense(advantage.stiffness) * message_unit**2
    curvature = dense(view.curvature) * (position_unit / message_unit)
    gradient = view.gradient[:, 0, :, None] / message_unit
    transition, scaling = dense(view.transition(view.base)), scalar(view.base)
    push = -scalar(view.rates) * (message_unit / position_unit)
    noise, one = scalar(view.noise) / message_unit**2, np.ones((1, 1))
    arriving = scalar(view.rates**2 * view.others_noise) / position_unit**2 * identity
    arriving = np.concatenate([arriving[:1] * 0, arriving[:-1]])
    first = (np.arange(view.rounds) == 0)[:, None, None] * one
    noisy = bool(numbers.upper(view.noise).any())

    widths = [size, 1, size]
    main_form = blocks(
        [[None, None, feedback.mT], [None, None, offset.mT], [feedback, offset, -stiffness]], widths, widths
    )
    main = Part(
        form=main_form,
        gradient=blocks([[curvature, gradient, None]], [size], widths),
        dynamics=blocks([[transition, None, push * identity], [None, one, None]], [size, 1], widths),
        successor=0,
        multipliers=0,
        entry=blocks([[arriving if adaptive else None, None], [None, first]], [size, 1], [size, 1]),
    )
    parts, pair = [main], [size, size]
    if adaptive and noisy:
        form = blocks([[None, -scaling * stiffness], [-scaling * stiffness, -stiffness]], pair, pair)
        dynamics = blocks([[push * scaling * identity, push * identity], [None, None]], [size, 1], pair)
        entry = blocks([[noise * identity]], [size], [size])
        parts.append(Part(form, blocks([[identity, None]], [size], pair), dynamics, 0, 0, entry))
    elif not adaptive and (noisy or numbers.upper(view.others_noise).any()):
        form = blocks([[None, feedback.mT], [feedback, -stiffness]], pair, pair)
        dynamics = blocks([[transition, push * identity]], [size], pair)
        parts.append(Part(form, blocks([[curvature, None]], [size], pair), dynamics, 1, 1, arriving))
        if noisy:
            parts[0] = _with_scaling_as_control(
                main, scaling, scalar(advantage.noise_resistance), push**2 * noise
            )
    doubt = doubts.incentive + doubts.feedback * position_unit + doubts.stiffness * message_unit * size
    scales = view.algebra.norm(
        numbers.midpoint(stiffness)[:, None]
        if view.algebra.axes == 2
        else np.diagonal(numbers.midpoint(stiffness), 0, 1, 2)[:, None]
    )[:, 0]
    return Relaxation(
        tuple(parts),
        position_unit,
        message_unit,
        _power_of_two(scales),
        (doubt * message_unit)[:, 0] + scales * (doubts.gradient[:, 0] / message_unit),
    )


def _with_scaling_as_control(main: Part, scaling: Array, noise_resistance: Array, spilled: Array) -> Part:
    """Append b to the controls. Fresh noise then costs (2 a b + b²)·``noise_resistance`` and spills (a + b)²."""

    def padded(matrices: Array, rows: int) -> Array:
        wider = np.concatenate([matrices, matrices[..., :1] * 0], axis=-1)
        return np.concatenate([wider, wider[:, :rows] * 0], axis=-2)

    constant = main.states - 1
    form, gradient = padded(main.form, 1), padded(main.gradient, 1)
    gradient[:, -1, constant] += 1
    played = gradient[:, -1:] * scaling
    truthful_square = played.mT @ played
    played[:, 0, -1] += 1
    square = played.mT @ played
    form -= noise_resistance * (square - truthful_square)
    return Part(form, gradient, padded(main.dynamics, 0), 0, 0, main.entry, spilled * square)


def riccati_bound(
    relaxation: Relaxation, coefficients: Array, multipliers: list[Multipliers], numbers: Arithmetic = FLOATS
) -> tuple[float, list[Array]]:
    """The bound that these multipliers prove (infinite if none), and each part's Π for t = 1..T+1."""
    parts, rounds = relaxation.parts, len(coefficients)
    forms, sizes = [], []
    for part in parts:
        root, twist = (numbers.exactly(matrices) for matrices in vars(multipliers[part.multipliers]).values())
        definite, skew = root @ root.mT, twist - twist.mT
        forms.append(part.form + priced(part.gradient, coefficients, definite, skew))
        absolute = (
            np.abs(numbers.midpoint(terms)) for terms in (part.gradient, coefficients, definite, skew)
        )
        sizes.append((np.abs(numbers.midpoint(part.form)) + priced(*absolute)).sum(axis=-1))
    values = [np.concatenate([part.entry, part.entry[:1]]) * 0 for part in parts]
    for t in range(rounds - 1, -1, -1):
        for part, form, size, value in zip(parts, forms, sizes, values, strict=True):
            dynamics, later = part.dynamics[t], values[part.successor][t + 1]
            total = form[t] + dynamics.T @ later @ dynamics
            if part.spill is not None:
                total += np.trace(values[1][t + 1]) * part.spill[t]
            if numbers.unit:
                terms = (
                    size[t]
                    + np.abs(dynamics.T) @ np.abs(later) @ np.abs(dynamics).sum(axis=1)
                    + np.abs(total).sum(axis=1)
                )
                total += np.diag(
                    4 * numbers.unit * terms
                    + 4 * relaxation.doubt[t] * (1 + size[t] / relaxation.round_scales[t])
                )
            for last in range(len(total) - 1, part.states - 1, -1):
                if not total[last, last] < 0:
                    return np.inf, values
                total = total[:last, :last] - np.outer(
                    total[:last, last], total[last, :last] / total[last, last]
                )
            value[t] = total
    bound = sum(np.sum(part.entry * value[:-1]) for part, value in zip(parts, values, strict=True))
    upper = float(numbers.upper(np.array([bound]))[0])
    return (upper if np.isfinite(upper) else np.inf), values


def even_prices(relaxation: Relaxation, prices: Array) -> list[Multipliers]:
    """For an adaptive relaxation: D = price · I in the game's own units, and no Ω."""
    root = np.sqrt(prices)[:, None, None] * relaxation.message_unit * np.eye(relaxation.parts[0].controls)
    return [Multipliers(root, 0 * root)]
