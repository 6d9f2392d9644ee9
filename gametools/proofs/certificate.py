"""The open-loop certificate: no fixed sequence of scalings beats a witness by more than a slack.

In each round the state is z, the true message is g = G z + ξ, and the witness sends a g. Sending m instead, and
following the witness afterwards, is worth 2 m′K z − m′R m. K is the round's ``coupling`` and R its ``stiffness``.

Run the witness a and a challenger a + b on the same noise, with inner products and norms in L². Let δ and Δ be the
gaps between their states and between their true messages, and u = b (g + Δ) what the challenger adds. It gains

    Σ_t 2⟨u, K z − a R g⟩ + 2⟨u, K δ − a R Δ⟩ − ⟨u, R u⟩.

1. Where a is at an end of its interval, every allowed b has 2c₁b + c₂b² ≥ 0. Add ``price`` · (2c₁⟨u, g + Δ⟩ + c₂‖u‖²),
   which is never negative. The term that is linear in u is then 2⟨u, y⟩, with y = K z − a R g + price · c₁g.
2. Take a probe w with ⟨w, g⟩ = 1. Split y into the slope l = ⟨y, g⟩ and the remainder r = y − l w, and put
   φ = ⟨u, w⟩ and χ = ⟨Δ, w⟩. As b is not random, exactly

       ⟨u, y⟩ = l φ + φ ⟨r, Δ⟩ − χ ⟨r, u⟩,      and      2c₁φ (1 + χ) + c₂φ² ≥ 0.

3. If l c₁ < 0, the slope presses a against its end, and a multiple of that inequality cancels it. What is left of l
   costs the round's ``slack`` and a multiple of φ². A round that is not ``aligned`` pays for all of y in that way, as
   its g may be too faint to have a direction.
4. The rest is homogeneous in (δ, u). Let u be free, and the Riccati recursion shows that it is at most 0.
5. In round 1 δ = 0, so its best b is found exactly.

The plain certificate takes the probe g/‖g‖². It bounds the products of step 2 by Cauchy–Schwarz and Young, at the cost
of ``allowance`` · ‖u‖². A ``directional`` one does that only to the random parts of δ and u, and gives their means a
recursion of their own, in which the products are kept whole. Any multipliers are valid; a failure proves nothing.

The margins for rounding are at the end of the file.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import congruence, diagonal, inner, joined, lifted, norm, product, trace
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs.limits import Limits
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, Numbers, most_gained, require
from gametools.proofs.riccati import Solution, riccati


@dataclass(frozen=True, eq=False)
class Certificate(GainProof):
    """Each array has an entry per round, and in a coalition per round and member."""

    name: ClassVar[str] = "open-loop certificate"
    witness: Numbers
    price: Numbers
    slack: Numbers
    allowance: Numbers
    aligned: Numbers
    directional: bool
    kind: Literal["certificate"] = "certificate"

    def bound(self, problem: BestResponseProblem, limits: Limits | None = None) -> Bound:
        problem.require_fixed_scalings()
        limits, columns = limits or problem.limits, (self.witness, self.price, self.slack, self.allowance, self.aligned)
        require(all(column.shape == (len(limits.low),) for column in columns), "it was made for other rounds")
        witness, price, slack, allowance, aligned = (column[:, None] for column in columns)
        play = (problem.coupled if self.directional else problem).baseline.play(witness)
        chosen = Multipliers(price, slack, allowance, aligned != 0)
        (bound,), _ = certified_bounds(play, RoundingErrors.of(play), limits, chosen, self.directional)
        return self.at_most(bound.value, bound.rounding)


@dataclass(frozen=True, eq=False)
class Multipliers:
    """Those of a batch of certificates, (rounds, rows). Each row belongs to one witness of a ``Play``."""

    price: Array
    slack: Array
    allowance: Array
    aligned: Mask


@dataclass(frozen=True, eq=False)
class Certified:
    slack: Array
    """Per row, the most by which a challenger beats the witness; infinite where the proof fails."""
    holds: Mask
    """Per round and row, whether that round's step went through."""


def certified_bounds(
    play: Play, errors: RoundingErrors, limits: Limits, chosen: Multipliers, directional: bool
) -> tuple[list[Bound], Array]:
    """For each row, the bound within its limits, which may be infinite, and the last round that failed or −1."""
    found = certify(play, errors, limits, chosen, directional)
    values, rounding = np.maximum(most_gained(play, found.slack), 0), _slack_of_ties(play, errors, chosen, found.slack)
    columns = np.broadcast_arrays(play.form.numbers.midpoint(play.scalings), *vars(chosen).values())
    witness, price, slack, allowance, aligned = (column.T.astype(float) for column in columns)
    proofs = (Certificate(*row, directional) for row in zip(witness, price, slack, allowance, aligned, strict=True))
    failed = np.where(found.holds, -1, np.arange(len(found.holds))[:, None]).max(axis=0)
    return list(map(Bound, values.tolist(), proofs, rounding.tolist())), failed


def certify(play: Play, errors: RoundingErrors, limits: Limits, chosen: Multipliers, directional: bool) -> Certified:
    """The five steps. A directional certificate needs a form of one block."""
    rounds, numbers = Rounds(play, errors, limits, chosen, directional), play.form.numbers
    means, random = _directional(rounds) if directional else (_plain(rounds),) * 2
    opening = np.where(play.form.starts_silent[0], 0, _first_round(play, errors, limits, means, random))
    holds = rounds.is_valid & means.holds & random.holds
    holds[0] = opening < np.inf
    slack = numbers.upper(rounds.slack[1:].sum(axis=0) + numbers.exactly(np.where(holds[0], opening, 0)))
    return Certified(np.where(holds.all(axis=0), slack, np.inf), holds)


# Steps 1 to 3: the linear term


class Remainder(NamedTuple):
    """r, in three parts that are orthogonal in L²."""

    mean: Array
    spread_square: Array
    """The mean square of the part that comes from the state's spread."""
    on_noise: Array
    """r as a map of the own noise ξ."""


class Rounds:
    """The terms, for every round and row, of

        2⟨u, y⟩ ≤ slack + ``along`` · φ² + 2 · ``pressure`` · φχ + 2φ⟨r, Δ⟩ − 2χ⟨r, u⟩    where the round is aligned,
        2⟨u, y⟩ ≤ slack + ``unaligned_cost`` · ‖u‖²                                      where it is not.

    Where a term is not used, its divisor is 1.
    """

    def __init__(
        self, play: Play, errors: RoundingErrors, limits: Limits, chosen: Multipliers, directional: bool
    ) -> None:
        self.play, self.errors, self.chosen, self.directional = play, errors, chosen, directional
        self.form, self.numbers = play.form, play.form.numbers
        self.price, self.slack = self.numbers.exactly(chosen.price), self.numbers.exactly(chosen.slack)
        scalings = self.numbers.midpoint(play.scalings)
        at_an_end = limits.binds(scalings)
        # c₁ and c₂, or 0 where the witness is not at an end.
        self.linear, self.square = (each * at_an_end for each in limits.inequality(scalings, self.numbers)[1:])
        self.aligned = chosen.aligned & _exceeds_rounding(play, errors)

    def on_gradient(self, more: Array | float = 0) -> Array:
        """y − K z as a map of g, plus ``more`` times I."""
        matrix = -lifted(self.play.scalings) * self.play.stakes.stiffness
        diagonal(matrix)[...] += (self.price * self.linear + more)[..., None, None]
        return matrix

    @cached_property
    def gradient_spread(self) -> Array:
        """The mean square of the part of g that comes from the state's spread."""
        return abs(inner(self.form.gradient @ self.play.moments.covariance[:-1], self.form.gradient))

    @cached_property
    def probes_spread(self) -> Mask:
        """Whether the probe has that part. A directional certificate leaves it out if it is small and ξ is additive."""
        is_narrow = 2 * self.numbers.upper(self.gradient_spread) < self.numbers.lower(self.play.slopes.energy)
        return ~(is_narrow & self.directional & (not self.form.sample_channels))

    @cached_property
    def energy(self) -> Array:
        """n, the mean square of the parts of g that are probed. The probe is those parts, divided by n."""
        probed = self.play.slopes.energy - self.gradient_spread * ~self.probes_spread
        return np.where(self.aligned, probed, self.numbers.exactly(1.0))

    @cached_property
    def slope(self) -> Array:
        """l. A round that is not aligned has l = 0, and so r = y."""
        return (self.play.slopes.slope + self.price * self.linear * self.play.slopes.energy) * self.aligned

    @cached_property
    def remainder(self) -> Remainder:
        play, form = self.play, self.form
        on_noise = self.on_gradient(-self.slope / self.energy)
        on_state = play.stakes.coupling + product(on_noise, form.gradient)
        on_spread = on_state + lifted(self.slope / self.energy * ~self.probes_spread) * form.gradient
        spread_square = abs(inner(on_spread @ play.moments.covariance[:-1], on_spread))
        error = _spread_error(self, on_spread, on_noise)
        return Remainder(on_state @ play.moments.mean[:-1], spread_square + error, on_noise)

    @cached_property
    def noise_square(self) -> Array:
        """The mean square of the part of r that comes from ξ."""
        on_noise = self.remainder.on_noise
        return abs(inner(product(on_noise, self.play.sample_covariance), on_noise))

    @cached_property
    def remainder_square(self) -> Array:
        """‖r‖²."""
        mean, spread_square, _ = self.remainder
        return inner(mean, mean) + spread_square + self.noise_square

    @cached_property
    def inward(self) -> Array:
        """The sign of c₁, which is the way in which a can move from its end."""
        return np.sign(self.numbers.midpoint(self.linear))

    @cached_property
    def is_pressed(self) -> Mask:
        """Whether l surely presses a against its end, by more than half the slack."""
        inward_slope = self.numbers.upper(self.slope * self.inward) + _slope_error(self)
        return self.aligned & (inward_slope < -self.chosen.slack / 2) & (self.inward != 0)

    @cached_property
    def multiplier(self) -> Array:
        """Of step 2's inequality. It is defined by the true l, so that it leaves exactly half the slack of it."""
        divisor = np.where(self.is_pressed, self.linear * self.inward, self.numbers.exactly(1.0))
        return (-self.slope * self.inward - self.slack / 2) / divisor * self.is_pressed

    def over_slack(self, values: Array) -> Array:
        return values / np.where(self.chosen.slack > 0, self.slack, self.numbers.exactly(1.0))

    @cached_property
    def leftover_cost(self) -> Array:
        """With s what is left of l, 2 s φ ≤ slack + (s²/slack) φ². This is s²/slack."""
        whole_slope = (self.numbers.upper(abs(self.slope)) + _slope_error(self)) * self.aligned
        left = np.where(self.is_pressed, self.chosen.slack / 2, whole_slope)
        return self.over_slack(self.numbers.exactly(left) * self.numbers.exactly(left))

    @cached_property
    def along(self) -> Array:
        return self.multiplier * self.square + self.leftover_cost

    @cached_property
    def pressure(self) -> Array:
        return self.multiplier * self.linear

    @cached_property
    def unaligned_cost(self) -> Array:
        """‖y‖²/slack."""
        size = self.root(self.remainder_square) + _remainder_error(self)
        return self.over_slack(self.numbers.exactly(size) ** 2) * ~self.aligned

    @cached_property
    def is_valid(self) -> Mask:
        """Whether the multipliers are in range. Only a pressed round can do without a slack."""
        chosen = self.chosen
        in_range = (chosen.price >= 0) & (chosen.slack >= 0) & (chosen.allowance > 0)
        return in_range & ((chosen.slack > 0) | self.is_pressed)

    @cached_property
    def reserves(self) -> "_Reserves":
        return _reserves(self)

    def root(self, square: Array) -> Array:
        """A float that is at least its square root."""
        return np.sqrt(self.numbers.upper(square)) * (1 + 1e-15)


# Step 4: the recursions


def _stage(rounds: Rounds, with_noise: bool, on_control: Array | float, on_gap: Array | float) -> tuple[Array, Array]:
    """The terms of second order in a round's gain and price, with these weights added on ‖u‖² and ‖Δ‖².

    Gives them as a form in (δ, the gap in ξ, u), and the map from those variables to the gaps in the state and in the
    message. The gap in ξ is a variable only ``with_noise``.
    """
    form, stakes, reserves = rounds.form.between_paths(), rounds.play.stakes, rounds.reserves
    states, controls = form.states, form.controls
    free = states + controls * with_noise
    gap = joined([form.gradient, np.eye(controls, free - states)], -1)  # Δ
    coupling = product(rounds.on_gradient(), gap)
    coupling[..., :states] += stakes.coupling[..., 1:]
    stage = np.empty((*coupling.shape[:3], free + controls, free + controls), dtype=coupling.dtype)
    stage[..., :free, :free] = lifted(reserves.on_gap + on_gap) * (gap.mT @ gap)
    stage[..., free:, :free], stage[..., :free, free:] = coupling, coupling.mT
    stage[..., free:, free:] = -stakes.stiffness
    diagonal(stage)[..., :states] += reserves.on_state[..., None, None]
    on_control = rounds.unaligned_cost + reserves.on_control + on_control + rounds.price * rounds.square
    diagonal(stage)[..., free:] += on_control[..., None, None]
    message = joined([rounds.play.loop.scaling * gap, np.eye(controls)], -1)
    return stage, joined([np.eye(states, free + controls), message], -2)


def _young(rounds: Rounds, size: Array, share: Array | float = 1.0) -> tuple[Array, Array]:
    """Weights on ‖u‖² and ‖Δ‖² whose sum is at least 2 · size · ‖u‖‖Δ‖. The first is a share of the allowance."""
    exactly, allowance = rounds.numbers.exactly, rounds.chosen.allowance
    on_control, bound = exactly(share * allowance), exactly(size + 1e-6 * share * allowance)
    return on_control, bound * (bound / on_control)


def _plain(rounds: Rounds) -> Solution:
    """φ⟨r, Δ⟩ − χ⟨r, u⟩ is a skew form of norm ‖r‖/√n, as r is orthogonal to g; and |φ| ≤ ‖u‖/√n."""
    form, upper = rounds.form, rounds.numbers.upper
    size = rounds.root(rounds.remainder_square / rounds.energy * rounds.aligned)
    on_control, on_gap = _young(rounds, upper(abs(rounds.pressure) / rounds.energy + size))
    along = np.maximum(upper(rounds.along / rounds.energy), 0)
    stage, inputs = _stage(rounds, bool(form.sample_channels), on_control + along, on_gap)
    return riccati(form.between_paths(), stage, inputs, form.controls)


class _RandomPart(NamedTuple):
    """The random part of g's probed parts, or of r. The components of u and Δ along it are controls of the means.

    Each is at most the norm of the random part of u or Δ. So the means may be credited with these weights on their
    squares, if the random parts are charged the same.
    """

    length: Array
    on_control: Array
    on_gap: Array


def _directional(rounds: Rounds) -> tuple[Solution, Solution]:
    """The recursions of the means and of the random parts. Own noise that depends on the state counts among those."""
    form = rounds.form.between_paths()
    of_g, of_r = _random_parts(rounds)
    on_control, on_gap = of_g.on_control + of_r.on_control, of_g.on_gap + of_r.on_gap
    random = riccati(form, *_stage(rounds, bool(form.sample_channels), on_control, on_gap), form.controls)
    return _means(rounds, of_g, of_r, random), random


def _random_parts(rounds: Rounds) -> tuple[_RandomPart, _RandomPart]:
    """Those of g and r. Any positive weights are valid, and these share the allowance as the products' sizes do."""
    numbers, with_noise = rounds.numbers, bool(rounds.form.sample_channels)
    g_square = rounds.gradient_spread + numbers.exactly(rounds.errors.covariance)
    g_square = (g_square + (trace(rounds.play.sample_covariance) if with_noise else 0)) * rounds.probes_spread
    r_square = rounds.remainder.spread_square + (rounds.noise_square if with_noise else 0)
    g_length, r_length = rounds.root(g_square * rounds.aligned), rounds.root(r_square * rounds.aligned)
    length = rounds.root(rounds.energy)
    size = rounds.root(rounds.remainder_square) + np.abs(numbers.midpoint(rounds.pressure)) / length
    sizes = np.array([g_length * size / length, r_length]) / length
    shares = 1e-6 + sizes / (sizes.sum(axis=0) + 1e-300)
    on_control, on_gap = _young(rounds, sizes[0], shares[0])
    along = numbers.exactly(2 * np.maximum(numbers.upper(rounds.along), 0) * g_length / length**3)
    of_g = _RandomPart(g_length, on_control + along, on_gap)
    return of_g, _RandomPart(r_length, *_young(rounds, sizes[1], shares[1]))


_SCALAR_CONTROLS = "b", "u_g", "u_r", "gap_g", "gap_r"
"""Beside E u, the means control b, which scales additive noise, and the components of u and Δ along those parts."""


def _means(rounds: Rounds, of_g: _RandomPart, of_r: _RandomPart, random: Solution) -> Solution:
    """The recursion in (E δ, E u, the scalar controls), where φ, χ, ⟨r, u⟩ and ⟨r, Δ⟩ are linear forms."""
    play, form, numbers = rounds.play, rounds.form.between_paths(), rounds.numbers
    states, sent, scalars = form.states, form.states + form.controls, len(_SCALAR_CONTROLS)
    noise = trace(form.sample_noise) + 0 * rounds.energy
    is_noisy = numbers.upper(noise) > 0
    unit = np.where(is_noisy, np.sqrt(numbers.upper(noise)), 1.0)  # the control is b times this
    homogeneous, inputs = _stage(rounds, False, 0, 0)

    def linear(on_state: Array | None, on_mean: Array | None, **on_scalars: Array) -> Array:
        entries = np.zeros((*rounds.energy.shape, 1, 1, sent + scalars), dtype=homogeneous.dtype)
        for place, part in (np.s_[:states], on_state), (np.s_[states:sent], on_mean):
            entries[..., place] = 0 if part is None else part
        for index, name in enumerate(_SCALAR_CONTROLS):
            entries[..., 0, 0, sent + index] = on_scalars.get(name, 0)
        return entries * lifted(rounds.aligned)

    energy, (mean, _, on_noise) = lifted(rounds.energy), rounds.remainder
    phi = linear(None, play.gradient.mT, b=noise / unit, u_g=of_g.length) / energy
    chi = linear(play.gradient.mT @ form.gradient, None, gap_g=of_g.length) / energy
    r_control = linear(None, mean.mT, b=inner(on_noise, form.sample_noise) / unit, u_r=of_r.length)
    r_gap = linear(mean.mT @ form.gradient, None, gap_r=of_r.length)
    along = numbers.exactly(numbers.upper(rounds.along))
    with_phi = r_gap + lifted(rounds.pressure) * chi + lifted(along / 2) * phi
    half = joined([phi, -chi], -2).mT @ joined([with_phi, r_control], -2)
    stage = half + half.mT
    stage[..., :sent, :sent] += homogeneous

    # The noise that the means set off is valued by the random parts' recursion.
    if form.channels:
        stage[..., :sent, :sent] += congruence(inputs.mT, form.scatter(random.cost_to_go[1:]))
    if form.sample_channels:
        stage[..., :states, :states] += form.sample_cost(random.on_noise)
    on_b = (inner(random.pivots, form.sample_noise) + (of_g.on_control + of_r.on_control) * noise) / unit / unit
    on_b = np.where(is_noisy, on_b, numbers.exactly(rounds.chosen.allowance))
    credits = [on_b, of_g.on_control, of_r.on_control, of_g.on_gap, of_r.on_gap]
    diagonal(stage)[..., 0, sent:] -= np.stack(credits, axis=-1)
    return riccati(form.without_noise(), stage, inputs @ np.eye(sent, sent + scalars), form.controls + scalars)


# Step 5: the first round


def _first_round(play: Play, errors: RoundingErrors, limits: Limits, means: Solution, random: Solution) -> Array:
    """The most that it adds. The lie b g opens a gap, whose cost-to-go takes something off the round's curvature."""
    form, numbers, slopes = play.form.between_paths(), play.form.numbers, play.slopes
    own, gradient = play.form.gradient[0], play.gradient[0]
    spread = congruence(own, play.moments.covariance[0]) + play.sample_covariance[0]
    on_means, on_random = (congruence(form.leverage[0].mT, each.cost_to_go[1]) for each in (means, random))
    scattered = form.scatter(random.cost_to_go[1], 0)[..., form.states :, form.states :]
    later = inner(on_means + scattered, gradient * gradient.mT) + inner(on_random + scattered, spread)
    slope, slope_error = slopes.slope[0], errors.slopes.slope[0]
    curvature_error = _first_curvature_error(errors, on_means + scattered, on_random)
    cases = np.broadcast_arrays(
        *(numbers.lower(slope) - slope_error, numbers.upper(slope) + slope_error),
        *(numbers.lower(slopes.curvature[0] - later) - curvature_error, numbers.midpoint(play.scalings[0])),
        *(limits.low[0], limits.high[0], limits.gap[0]),
    )
    return np.array([best_gain_in_one_round((low, high), *rest) for low, high, *rest in np.transpose(cases).tolist()])


def best_gain_in_one_round(
    slopes: tuple[float, float], least_curvature: float, reference: float, low: float, high: float, gap: float
) -> float:
    """At least 0 and sup 2 b · slope − b² · curvature, over both ``slopes`` and the allowed ``reference`` + b."""
    if not all(map(math.isfinite, (*slopes, least_curvature))):
        return math.inf
    intervals = [(low, -gap), (gap, high)] if gap else [(low, high)]
    curvature, best = Fraction(least_curvature), Fraction(0)
    for slope in map(Fraction, slopes):
        for ends in intervals:
            first, last = (Fraction(end) - Fraction(reference) if math.isfinite(end) else end for end in ends)
            runs_down = first == -math.inf and (curvature < 0 or slope < 0)
            runs_up = last == math.inf and (curvature < 0 or slope > 0)
            if curvature > 0:
                changes = [min(max(slope / curvature, first), last)]
            elif runs_down or runs_up:
                return math.inf
            else:
                changes = [end for end in (first, last) if isinstance(end, Fraction)]
            best = max([best, *(Fraction(b * (2 * slope - b * curvature)) for b in changes)])
    if best > 1e300:
        return math.inf
    return float(best) if float(best) >= best else math.nextafter(float(best), math.inf)


# Margins for rounding. In exact arithmetic the argument above needs none of them.

_RESERVE = 1e-9
"""The share of each round's stiffness that is set aside to pay for rounding."""
_NEGLIGIBLE = 1e-10


def _exceeds_rounding(play: Play, errors: RoundingErrors) -> Mask:
    """Where ‖g‖² is so far above its error that g has a direction."""
    return play.form.numbers.lower(play.slopes.energy) > 1e3 * errors.slopes.energy + 1e-280


def _slope_error(rounds: Rounds) -> Array:
    """Of l."""
    return rounds.errors.slopes.slope + rounds.chosen.price * rounds.errors.slopes.energy


def _spread_error(rounds: Rounds, on_spread: Array, on_noise: Array) -> Array:
    """Of ‖r‖², from the error of the state's covariance."""
    return rounds.numbers.exactly((norm(on_spread) ** 2 + norm(on_noise) ** 2) * rounds.errors.covariance)


def _remainder_error(rounds: Rounds) -> Array:
    """Of r, in L²."""
    errors, length = rounds.errors, rounds.root(rounds.energy)
    slope, price = (np.abs(rounds.numbers.midpoint(each)) for each in (rounds.slope, rounds.price))
    return errors.incentive + (price + slope / length**2) * errors.gradient


def _first_curvature_error(errors: RoundingErrors, on_means: Array, on_random: Array) -> Array:
    return errors.slopes.curvature[0] + 1e3 * (norm(on_means) + norm(on_random)) * errors.slopes.energy[0]


class _Reserves(NamedTuple):
    """The weights on ‖u‖², ‖Δ‖² and ‖δ‖² that pay for the errors of the stage."""

    on_control: Array
    on_gap: Array
    on_state: Array


def _reserves(rounds: Rounds) -> _Reserves:
    """Young's inequality shares out the errors of the terms in ‖u‖‖Δ‖ and ‖u‖‖δ‖."""
    errors, numbers = rounds.errors, rounds.numbers
    length, stiffness = rounds.root(rounds.energy), norm(rounds.play.stakes.stiffness)
    multiplier, leftover, price, linear, square = (
        np.abs(numbers.midpoint(each))
        for each in (rounds.multiplier, rounds.leftover_cost, rounds.price, rounds.linear, rounds.square)
    )
    turn = errors.gradient / length + errors.slopes.energy / length**2  # of the probe, relative to its length
    sizes = rounds.root(rounds.remainder_square) / length + (multiplier + leftover) / length**2
    steepness = 1 + square / np.maximum(linear, 1e-300)
    of_factors = _remainder_error(rounds) / length + _slope_error(rounds) / length**2 + sizes * turn
    of_products = 4 * steepness * of_factors * rounds.aligned
    reserve = _RESERVE * (stiffness + price) + of_products + errors.stiffness + 1e-300
    weights = 4 * reserve, of_products * (of_products / reserve), errors.coupling**2 / reserve
    return _Reserves(*map(numbers.exactly, weights))


def _slack_of_ties(play: Play, errors: RoundingErrors, chosen: Multipliers, slack: Array) -> Array:
    """A slack counts as rounding if every round that it comes from is a tie to within the errors.

    What is at stake in the reward must dwarf it too, so that huge payments cannot excuse a real gain.
    """
    form = play.form
    if not form.relative_error:
        return np.zeros(len(slack))
    is_tie = (np.abs(play.slopes.slope) <= 16 * errors.slopes.slope) | (chosen.slack == 0)
    is_tie[0] = slack - chosen.slack[1:].sum(axis=0) <= 8 * (errors.slopes.slope[0] + errors.slopes.curvature[0])
    moved = inner(form.leverage, form.leverage) / (form.leverage.shape[2] * form.controls) * play.slopes.energy
    stake = moved.max(axis=0) * norm(form.reward[0, ..., 1:, 1:])
    return np.where(
        np.all(is_tie & (play.scalings == form.base[..., 0]), axis=0) & (slack <= _NEGLIGIBLE * stake), slack, 0
    )
