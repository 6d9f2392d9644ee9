"""The tethered bound on fixed scalings, which takes a matrix of multipliers where the certificate takes a number.

In each round the true message is g = G z + ξ, where the own noise ξ must be additive. A witness sends a g, and sending
m instead is worth 2 m′K z − m′R m. A challenger scales by a + b, which is allowed if c₀ + 2c₁b + c₂b² ≥ 0. As in
``relaxation``, what it adds to its message becomes a free control u, and that inequality gets multipliers D and Ω.

A fixed b acts separately on the means, on the state's spread and on ξ. So there are two recursions.

**The means.** The controls are E u and b itself, whose "true message" is 1. So their D and Ω can tie E u to b.

**The spread** has its own D and Ω. Write the challenger's spread as δ + z, where z is now the witness's own spread
times a ``tether`` θ. With N = K − a R G + (c₁D + Ω) G, its only term that is not a form in δ and u is

    2⟨u, N z⟩ = 2b ⟨G z, N z⟩ + 2b ⟨G δ, N z⟩ ≤ 2b ⟨G z, N z⟩ + β ‖G δ‖² + b² ‖N z‖²/β,    for any β > 0.

The terms in b join the means. At θ = 1 only the lie drives δ, and the bound can be exact. A smaller θ lets the share
1 − θ of all noise into δ, where the free u can cancel it, but more often leaves the pivots positive.

**The own noise** adds (a + b − θa)² τ to the means, where τ is what ξ costs under the spread's next cost-to-go. Only
second moments matter, so a challenger that flips its sign may be run on −ξ. From a = ±1 on |a| ≥ 1, that allows any
further 2θab ν with 0 ≤ ν ≤ τ.
"""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import congruence, diagonal, inner, joined, lifted, norm, power_of_two
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import RoundingErrors
from gametools.proofs.limits import Limits
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, Numbers, most_gained, require
from gametools.proofs.relaxation import Relaxation, bordered, price_matrices

_MISFIT = "its matrices do not fit"


class TetheredRelaxations:
    """The ``spread``'s relaxation in (δ, u), and the ``means``' in (1, E δ, E u, b · ``unit``), before any prices."""

    def __init__(self, play: Play, limits: Limits, tether: float) -> None:
        numbers = play.form.numbers
        scalings, tied = numbers.midpoint(play.scalings), numbers.exactly(tether)
        self.play, self.loose = play, 1 - tied
        self.covariance = play.moments.covariance[:-1, ..., 1:, 1:] * tied * tied  # of z
        self.unit = float(power_of_two(np.sqrt(numbers.midpoint(play.slopes.energy).mean())))  # about ‖g‖
        self.inequality, binds = limits.inequality(scalings, numbers), limits.binds(scalings)
        # The spread's inequality. With c₀ ≠ 0 there would be a term between δ and z that b does not multiply.
        constant, linear, square = (each * (binds | (tether == 0)) for each in self.inequality)
        self.at_ends = constant, linear, square
        self.signs = scalings * (binds & (limits.gap == 1)) * tether  # θa, where a flip may be run on −ξ
        size = play.form.states + play.form.controls + 1
        self.padding = np.eye(size - 2, size, 1)  # picks (E δ, E u) from the means' variables
        self.spread = self._of_spread()
        self.means = self._of_means()

    def _of_spread(self) -> Relaxation:
        play, gaps, stakes = self.play, self.play.form.between_paths(), self.play.stakes
        coupling = stakes.coupling[..., 1:] - (lifted(play.scalings) * stakes.stiffness) @ gaps.gradient
        message = joined([play.loop.scaling * gaps.gradient, np.eye(gaps.controls)], -1)
        inputs = joined([np.eye(gaps.states, gaps.states + gaps.controls), message], -2)
        return Relaxation(gaps, bordered(0 * self.covariance, coupling, -stakes.stiffness), inputs, gaps.gradient)

    def _of_means(self) -> Relaxation:
        """The spread's stage, with the terms that are linear in E u, and those in b."""
        play, gaps, stakes = self.play, self.spread.form, self.play.stakes
        states, controls = play.form.states, gaps.controls
        scaled_stiffness = lifted(play.scalings) * stakes.stiffness
        incentive = stakes.coupling @ play.moments.mean[:-1] - scaled_stiffness @ play.gradient
        stage = congruence(self.padding.T, self.spread.stage)
        stage[..., states:-1, :1], stage[..., :1, states:-1] = incentive, incentive.mT
        noise = inner(stakes.stiffness, gaps.sample_noise)
        stage = stage + self.on_scaling(self.crossed(self.spread.stage) - play.scalings * noise, -noise)
        # The true messages of E u and of b · unit.
        gradient = np.eye(controls + 1, controls) @ joined([play.gradient, gaps.gradient], -1)
        gradient = gradient + np.eye(controls + 1, states, -controls) * self.unit
        without_drift = joined([np.eye(states, 1), play.form.dynamics[..., 1:]], -1)
        form = dataclasses.replace(play.form.without_noise(), dynamics=without_drift)
        inputs = joined([np.eye(1, self.padding.shape[1]), self.spread.inputs @ self.padding], -2)
        return Relaxation(form, stage, inputs, gradient)

    def coupling(self, stage: Array) -> Array:
        """N, from a stage of the spread."""
        states = self.spread.form.states
        return stage[..., states:, :states]

    def crossed(self, stage: Array) -> Array:
        """⟨G z, N z⟩."""
        return inner(self.spread.gradient @ self.covariance, self.coupling(stage))

    def on_scaling(self, linear: Array, square: Array) -> Array:
        """2b · linear + b² · square, as a form in the means' variables."""
        one, scaling = np.eye(self.padding.shape[1])[[0, -1], :, None]
        return (
            lifted(linear) / self.unit * (one * scaling.T + scaling * one.T)
            + lifted(square) / self.unit**2 * scaling * scaling.T
        )

    def from_spread(self, later: Array) -> tuple[Array, Array]:
        """Given the spread's next cost-to-go: τ, and all that it adds to the means' stage."""
        play, form, one = self.play, self.play.form, np.eye(1, self.padding.shape[1])
        padded, left = congruence(np.eye(form.states, form.states - 1, -1), later), self.loose * play.scalings
        scatter = form.scatter(padded)
        noise = inner(
            congruence(form.leverage.mT, padded) + scatter[..., form.states :, form.states :], form.sample_noise
        )
        fixed = inner(padded, form.disturbance) * self.loose * self.loose + left * left * noise
        # Absences scatter the untied share of the witness's whole mean, its constant included.
        gap = np.eye(scatter.shape[-1], scatter.shape[-1] - 1, -1) @ self.spread.inputs @ self.padding
        scattered = congruence((gap + play.loop.inputs @ play.moments.mean[:-1] * self.loose * one).mT, scatter)
        return noise, scattered + self.on_scaling(left * noise, noise) + lifted(fixed) * one * one.T


@dataclass(frozen=True, eq=False)
class Tethered(GainProof):
    """Per round: D = root root′ and Ω = twist − twist′ for both parts, β as ``weight``, and ν as ``relief``."""

    name: ClassVar[str] = "tethered bound"
    witness: Numbers
    mean_root: Numbers
    mean_twist: Numbers
    spread_root: Numbers
    spread_twist: Numbers
    weight: Numbers
    relief: Numbers
    tether: float
    kind: Literal["tethered"] = "tethered"

    def bound(self, problem: BestResponseProblem, limits: Limits | None = None) -> Bound:
        problem.require_fixed_scalings()
        limits, numbers = limits or problem.limits, problem.numbers
        self._require_in_range(len(limits.low), problem.game.dimension)
        play = problem.coupled.baseline.play(self.witness[:, None])
        require(not play.form.sample_channels, "the own noise is not additive")
        parts, errors = TetheredRelaxations(play, limits, self.tether), RoundingErrors.of(play)
        weight, relief = numbers.exactly(self.weight[:, None]), numbers.exactly(self.relief[:, None])
        spread_margin, means_margin = self._rounding_margins(parts, errors)

        # The spread pays for its prices, and for β ‖G δ‖².
        spread_prices = parts.spread.priced(
            parts.at_ends, *price_matrices(self.spread_root, self.spread_twist, numbers)
        )
        gradient_gap = parts.spread.gradient @ np.eye(*parts.spread.inputs.shape[-2:])[: parts.spread.form.states]
        spread = parts.spread.solve(spread_prices + lifted(weight) * (gradient_gap.mT @ gradient_gap) + spread_margin)

        # The means pay for the noise, for 2b (⟨G z, N z⟩ + θaν) + b² ‖N z‖²/β, and for their own prices.
        noise_cost, of_noise = parts.from_spread(spread.cost_to_go[1:])
        coupling = parts.coupling(parts.spread.stage + spread_prices)
        pull_error = numbers.exactly((norm(coupling) * self.tether) ** 2 * errors.covariance)
        pull_square = abs(inner(coupling @ parts.covariance, coupling)) + pull_error  # ‖N z‖²
        # A ν beyond τ is paid for in b².
        excess_relief = numbers.exactly(np.maximum(numbers.upper(relief - noise_cost), 0) * (parts.signs != 0))
        of_scaling = parts.on_scaling(
            parts.crossed(spread_prices) + relief * parts.signs, pull_square / weight + excess_relief
        )
        mean_prices = parts.means.priced(parts.inequality, *price_matrices(self.mean_root, self.mean_twist, numbers))
        added = of_noise + of_scaling + mean_prices
        diagonal(added)[...] += means_margin
        means = parts.means.solve(added)

        require(spread.holds.all() and means.holds.all(), "a pivot is not positive definite")
        # The untied share of the first state's spread is a gap from the start.
        of_start = inner(spread.cost_to_go[0], play.form.start_covariance[0, ..., 1:, 1:]) * parts.loose * parts.loose
        return self.at_most(most_gained(play, numbers.upper(means.cost_to_go[0, :, 0, 0, 0] + of_start))[0])

    def _require_in_range(self, rounds: int, size: int) -> None:
        require(self.witness.shape == self.weight.shape == self.relief.shape == (rounds,), "it has other rounds")
        require(self.mean_root.shape == self.mean_twist.shape == (rounds, size + 1, size + 1), _MISFIT)
        require(self.spread_root.shape == self.spread_twist.shape == (rounds, size, size), _MISFIT)
        require(self.weight.min() > 0 and self.relief.min() >= 0 and 0 <= self.tether <= 1, "a weight is out of range")

    def _rounding_margins(self, parts: TetheredRelaxations, errors: RoundingErrors) -> tuple[Array, Array]:
        """A matrix above the error of the spread's stage, and a diagonal above the means', where 1 is a ``unit``."""
        play, unit = parts.play, parts.unit
        roots, twists = (self.mean_root, self.spread_root), (self.mean_twist, self.spread_twist)
        prices = sum(
            norm(root[:, None, None]) ** 2 + 2 * norm(twist[:, None, None])
            for root, twist in zip(roots, twists, strict=True)
        )
        reach = 1 + norm(parts.spread.gradient) + np.sqrt(play.form.numbers.upper(play.slopes.energy)) / unit
        sizes = prices + norm(parts.spread.stage)
        relative = errors.gradient / unit + errors.covariance / unit**2 + play.form.relative_error * reach
        own = (
            errors.coupling
            + errors.stiffness
            + errors.incentive / unit
            + (errors.slopes.slope + errors.slopes.curvature) / unit**2
        )
        margin = 4 * (own + sizes * reach * relative)
        on_means = margin[..., None, None] * np.append(unit**2, np.ones(parts.means.stage.shape[-1] - 1))
        return lifted(margin) * np.eye(parts.spread.stage.shape[-1]), on_means
