"""The tethered bound on fixed scalings, which takes a matrix of multipliers where the certificate takes a number.

In the certificate's notation, a fixed b acts separately on the means, on the state's spread and on the own noise ξ,
which must be additive. The means' controls are E u and b itself, whose "true message" is 1, so their multipliers D and
Ω can tie E u to b. The spread has its own. Write it as δ + z, where z is the witness's own spread times a ``tether`` θ.
With N = K − a R G + (c₁D + Ω) G, its only term that is not a form in δ and u is

    2⟨u, N z⟩ = 2b ⟨G z, N z⟩ + 2b ⟨G δ, N z⟩ ≤ 2b ⟨G z, N z⟩ + β ‖G δ‖² + b² ‖N z‖²/β.

At θ = 1 only the lie drives δ, and the bound can be exact. A smaller θ lets the share 1 − θ of all noise into δ, where
the free u can cancel it, but more often leaves the pivots positive.

The own noise adds (a + b − θa)² τ to δ's cost-to-go. Only second moments matter, so a rival that flips its sign may be
run on −ξ. From a = ±1 on |a| ≥ 1, that allows any further 2θab ν with 0 ≤ ν ≤ τ.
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
from gametools.proofs.problem import Bound, Numbers, Problem, Proof, most_gained, require
from gametools.proofs.relaxation import Relaxation, bordered

_MISFIT = "its matrices do not fit"


class Parts:
    """The two relaxations before any multiplier. The means' variables are (1, E δ, E u, b · ``unit``)."""

    def __init__(self, play: Play, limits: Limits, tether: float) -> None:
        gaps, stakes, numbers = play.form.between_paths(), play.stakes, play.form.numbers
        states, controls, scalings = play.form.states, gaps.controls, numbers.midpoint(play.scalings)
        tied, self.loose = numbers.exactly(tether), 1 - numbers.exactly(tether)
        self.play, self.covariance = play, play.moments.covariance[:-1, ..., 1:, 1:] * tied * tied
        self.unit = float(power_of_two(np.sqrt(numbers.midpoint(play.slopes.energy).mean())))
        self.inequality, binds = limits.inequality(scalings, numbers), limits.binds(scalings)
        # With c₀ ≠ 0 there would be a term between δ and z that b does not multiply.
        constant, linear, square = (each * (binds | (tether == 0)) for each in self.inequality)
        self.at_ends = constant, linear, square
        self.signs = scalings * (binds & (limits.gap == 1)) * tether
        scaled = lifted(play.scalings) * stakes.stiffness
        coupling, message = stakes.coupling[..., 1:] - scaled @ gaps.gradient, play.loop.scaling * gaps.gradient
        inputs = joined([np.eye(states - 1, states - 1 + controls), joined([message, np.eye(controls)], -1)], -2)
        self.spread = Relaxation(
            gaps, bordered(0 * self.covariance, coupling, -stakes.stiffness), inputs, gaps.gradient
        )

        size, rest = states + controls + 1, np.eye(controls + 1, controls)
        self.padding = np.eye(size - 2, size, 1)
        incentive = stakes.coupling @ play.moments.mean[:-1] - scaled @ play.gradient
        stage = congruence(self.padding.T, self.spread.stage)
        stage[..., states:-1, :1], stage[..., :1, states:-1] = incentive, incentive.mT
        noise = inner(stakes.stiffness, gaps.sample_noise)
        stage = stage + self.on_scaling(self.crossed(self.spread.stage) - play.scalings * noise, -noise)
        gradient = (
            rest @ joined([play.gradient, gaps.gradient], -1) + np.eye(controls + 1, states, -controls) * self.unit
        )
        still = joined([np.eye(states, 1), play.form.dynamics[..., 1:]], -1)
        form = dataclasses.replace(play.form.without_noise(), dynamics=still)
        self.means = Relaxation(form, stage, joined([np.eye(1, size), inputs @ self.padding], -2), gradient)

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
class Tethered(Proof):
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

    def bound(self, problem: Problem, limits: Limits | None = None) -> Bound:
        problem.require_fixed_scalings()
        limits, numbers, size = limits or problem.limits, problem.numbers, problem.game.dimension
        rounds = len(limits.low)
        require(self.witness.shape == self.weight.shape == self.relief.shape == (rounds,), "it has other rounds")
        require(self.mean_root.shape == self.mean_twist.shape == (rounds, size + 1, size + 1), _MISFIT)
        require(self.spread_root.shape == self.spread_twist.shape == (rounds, size, size), _MISFIT)
        require(self.weight.min() > 0 and self.relief.min() >= 0 and 0 <= self.tether <= 1, "a weight is out of range")
        play = problem.coupled.baseline.play(self.witness[:, None])
        require(not play.form.sample_channels, "the own noise is not additive")
        parts, errors = Parts(play, limits, self.tether), RoundingErrors.of(play)
        mean_root, mean_twist, root, twist = (
            numbers.exactly(each)[:, None, None]
            for each in (self.mean_root, self.mean_twist, self.spread_root, self.spread_twist)
        )
        weight, relief = numbers.exactly(self.weight[:, None]), numbers.exactly(self.relief[:, None])
        margin = self._margin(parts, errors)

        gradient = parts.spread.gradient @ np.eye(*parts.spread.inputs.shape[-2:])[: parts.spread.form.states]
        priced = parts.spread.priced(parts.at_ends, root @ root.mT, twist - twist.mT)
        coupling = parts.coupling(parts.spread.stage + priced)
        spread = parts.spread.solve(
            priced + lifted(weight) * (gradient.mT @ gradient) + lifted(margin) * np.eye(priced.shape[-1])
        )
        noise, added = parts.from_spread(spread.cost_to_go[1:])
        length = abs(inner(coupling @ parts.covariance, coupling)) + numbers.exactly(
            (norm(coupling) * self.tether) ** 2 * errors.covariance
        )
        excess = numbers.exactly(np.maximum(numbers.upper(relief - noise), 0) * (parts.signs != 0))
        added = added + parts.on_scaling(parts.crossed(priced) + relief * parts.signs, length / weight + excess)
        added = added + parts.means.priced(parts.inequality, mean_root @ mean_root.mT, mean_twist - mean_twist.mT)
        diagonal(added)[...] += margin[..., None, None] * np.append(parts.unit**2, np.ones(added.shape[-1] - 1))
        means = parts.means.solve(added)
        require(spread.holds.all() and means.holds.all(), "a pivot is not positive definite")
        first = inner(spread.cost_to_go[0], play.form.start_covariance[0, ..., 1:, 1:]) * parts.loose * parts.loose
        return self.at_most(most_gained(play, numbers.upper(means.cost_to_go[0, :, 0, 0, 0] + first))[0])

    def _margin(self, parts: Parts, errors: RoundingErrors) -> Array:
        """At least the error of either stage, where the constant counts as ``unit``."""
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
        return 4 * (own + sizes * reach * relative)
