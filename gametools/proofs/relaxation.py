"""Bounds that let the deviators add any u to their messages, after seeing the state and their own samples.

In each round the state is z, the true message is g = G z + ξ, and a reference strategy sends a g. Sending m instead,
and following the reference afterwards, is worth 2 m′K z − m′R m. So adding u gains, over the reference,

    Σ_t E[2u′(K z − a R g) − u′R u].

``FreeMessages`` takes the most that this can be, from the Riccati recursion. A bias is fixed beforehand, so for it the
same recursion runs on the means.

``PricedScalings`` covers only scalings. An allowed a + b has u = b g with c₀ + 2c₁b + c₂b² ≥ 0. So for D positive
semidefinite and Ω skew,

    c₀ g′D g + 2 u′(c₁D + Ω) g + c₂ u′D u ≥ 0,

and adding that to each round can only raise the gain. Nothing is assumed about how b is chosen, so it may be adaptive.
"""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import diagonal, inner, joined, lifted, norm, product, trace
from gametools.engines.exact.arithmetic import FRACTIONS, Arithmetic
from gametools.engines.exact.form import Form
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import stake_errors
from gametools.proofs.limits import Limits
from gametools.proofs.problem import (
    BestResponseProblem,
    Bound,
    GainProof,
    Numbers,
    OptionalNumbers,
    Refusal,
    most_gained,
    require,
)
from gametools.proofs.riccati import Solution, riccati

MAX_FRACTION_WORK = 150_000


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The gain as a form in (z, ξ, u). ξ is left out where there is none."""

    form: Form
    stage: Array
    inputs: Array
    """The state and the message, as a map of (z, ξ, u)."""
    gradient: Array
    """g as a map of (z, ξ)."""

    @classmethod
    def of(cls, play: Play, *, of_means: bool = False, with_margins: bool = True) -> "Relaxation":
        """Without margins for rounding it serves a search, and proves nothing."""
        form, stakes, scaling = play.form.without_noise() if of_means else play.form, play.stakes, play.loop.scaling
        form = form if with_margins else dataclasses.replace(form, relative_error=0.0)
        states, controls = form.states, form.controls
        free = states + controls * (bool(form.sample_channels) or not np.all(form.sample_noise == 0))
        gradient = joined([form.gradient, np.eye(controls, free - states)], -1)
        message = product(scaling, gradient)
        coupling = stakes.coupling @ np.eye(states, free) - stakes.stiffness @ message
        stage = bordered(0 * (coupling.mT @ coupling), coupling, -stakes.stiffness)
        # A message that is never sent, as by members who are never present together, gets a cost.
        diagonal(stage)[..., free:] -= _idle(play.form) * (1 + norm(stage))[..., None, None]
        if form.relative_error:
            on_control, on_rest = _stage_margins(play, coupling)
            diagonal(stage)[..., free:] += on_control[..., None, None]
            diagonal(stage)[..., :free] += on_rest[..., None, None]
        inputs = joined([np.eye(states, free + controls), joined([message, np.eye(controls)], -1)], -2)
        return cls(form, stage, inputs, gradient)

    def priced(self, inequality: tuple[Array, Array, Array], definite: Array, skew: Array) -> Array:
        """What the multipliers D and Ω add to the stage."""
        constant, linear, square = map(lifted, inequality)
        on_gradient = constant * (self.gradient.mT @ definite @ self.gradient)
        return bordered(on_gradient, (linear * definite + skew) @ self.gradient, square * definite)

    def solve(self, added: Array | float = 0) -> Solution:
        """The recursion, with ``added`` joined to each round's stage."""
        return riccati(self.form, self.stage + added, self.inputs, self.gradient.shape[-2])

    def worths(self, solution: Solution, start: Array | None = None) -> Array:
        """The gain that each row of the solution bounds, from the game's start or from this E z z′."""
        form, values = self.form, solution.cost_to_go
        first = (form.start * form.start.mT + form.start_covariance)[0] if start is None else start
        terms = [(values[:1], first[None]), (values[1:], form.disturbance)]
        terms += [(solution.on_noise, form.sample_noise)] * bool(solution.on_noise.size)
        total = sum(inner(value, moment).sum(axis=0) for value, moment in terms)
        error = form.relative_error * sum(np.sum(norm(value) * norm(moment), axis=0) for value, moment in terms)
        return np.where(solution.holds.all(axis=0), form.numbers.upper(total) + error, np.inf)


def _idle(form: Form) -> Mask:
    """The coordinates of the message that neither move the state nor are paid for."""
    return np.asarray(np.all(form.leverage == 0, axis=-2) & np.all(form.charges[..., form.states :, :] == 0, axis=-1))


def fraction_work(problem: BestResponseProblem) -> int:
    """A fraction's digits grow with each round, and the cost of an operation as their square."""
    mechanism, game = problem.engine.mechanism, problem.game
    inputs = mechanism.states + 2 * mechanism.width * len(problem.members) * 2 ** (len(problem.members) - 1)
    digits = game.rounds * mechanism.width * game.local_steps
    return game.rounds * mechanism.blocks * (inputs**3 + game.clients * inputs**2) * (1 + digits**2 // 30)


def bordered(corner: Array, side: Array, end: Array) -> Array:
    """The symmetric matrix [[corner, side′], [side, end]]."""
    return joined([joined([corner, side.mT], -1), joined([side, end], -1)], -2)


def price_matrices(root: Array, twist: Array, numbers: Arithmetic) -> tuple[Array, Array]:
    """D = root root′ and Ω = twist − twist′, which are semidefinite and skew whatever a proof file holds."""
    root, twist = (numbers.exactly(each)[:, None, None] for each in (root, twist))
    return root @ root.mT, twist - twist.mT


@dataclass(frozen=True, eq=False)
class FreeMessages(GainProof):
    """No multipliers. It is exact for any message and for a bias, unless a prior hides part of the state.

    Where several lies tie, only fractions can show it, and those grow too long in all but small games.
    """

    name: ClassVar[str] = "Riccati recursion"
    in_fractions: bool = False
    kind: Literal["free-messages"] = "free-messages"

    def bound(self, problem: BestResponseProblem) -> Bound:
        if self.in_fractions:
            require(fraction_work(problem) <= MAX_FRACTION_WORK, "the game is too large for fractions")
            problem = dataclasses.replace(problem, numbers=FRACTIONS)
        (bound,), _ = self.solved(problem.joint.staying(), of_means=problem.only_adds_a_bias)
        if bound is None:
            raise Refusal("a pivot is not positive definite")
        return bound

    def solved(self, staying: Play, *, of_means: bool) -> tuple[list[Bound | None], Solution]:
        """The bound for each row of a batch, if it has one, and the recursion."""
        relaxation = Relaxation.of(staying, of_means=of_means)
        solution = relaxation.solve()
        return [self.at_most(each) if each < np.inf else None for each in relaxation.worths(solution)], solution


@dataclass(frozen=True, eq=False)
class PricedScalings(GainProof):
    """D = price · I + root root′ and Ω = twist − twist′ in each round. With the matrices, a coalition takes turns."""

    name: ClassVar[str] = "multiplier bound"
    reference: Numbers
    price: Numbers
    root: OptionalNumbers = None
    twist: OptionalNumbers = None
    kind: Literal["priced-scalings"] = "priced-scalings"

    def bound(self, problem: BestResponseProblem, limits: Limits | None = None) -> Bound:
        play, relaxation, solution = self.solved(problem, limits)
        return self.at_most(most_gained(play, relaxation.worths(solution))[0])

    def solved(self, problem: BestResponseProblem, limits: Limits | None = None) -> tuple[Play, Relaxation, Solution]:
        """The reference's play, the gain over it, and the recursion of that gain with the prices added."""
        game, exactly, has_matrices = problem.game, problem.numbers.exactly, self.root is not None
        require(game.lies.only_scales, "it covers only scalings")
        if has_matrices and len(problem.members) > 1:
            problem.require_fixed_scalings()
        baseline = problem.coupled.baseline if has_matrices else problem.joint
        rounds, identity = baseline.form.rounds, np.eye(baseline.form.controls)
        limits = limits or Limits.of(game.actions, rounds)
        require(self.reference.shape == self.price.shape == (rounds,) == limits.low.shape[:1], "it has other rounds")
        require(self.price.min() >= 0, "a price is negative")
        play = baseline.play(self.reference[:, None])
        definite, skew = lifted(exactly(self.price[:, None])) * identity, 0 * identity
        if has_matrices:
            require(np.shape(self.root) == np.shape(self.twist) == (rounds, *identity.shape), "its matrices do not fit")
            of_root, skew = price_matrices(self.root, self.twist, problem.numbers)
            definite = definite + of_root
        # A cost on a message that is never sent is harmless only if leaving it as it is is allowed.
        is_allowed = np.array_equal(limits.nearest(self.reference[:, None])[:, 0], self.reference)
        require(is_allowed or not _idle(baseline.form).any(), "its reference is not allowed")
        inequality, relaxation = limits.inequality(self.reference[:, None], problem.numbers), Relaxation.of(play)
        added = relaxation.priced(inequality, definite, skew)
        if baseline.form.relative_error:
            diagonal(added)[...] += _price_margin(relaxation, definite, skew)[..., None, None]
        return play, relaxation, relaxation.solve(added)


# Margins for rounding. In exact arithmetic the arguments above need none of them.


def _stage_margins(play: Play, coupling: Array) -> tuple[Array, Array]:
    """The weights on ‖u‖² and on ‖v‖², for v = (z, ξ), that pay for the errors of K and R.

    An error e in the coupling adds 2 e ‖u‖‖v‖ ≤ e (s ‖u‖² + ‖v‖²/s), with s about ‖v‖/‖u‖ for the best u.
    """
    on_both, on_control = stake_errors(play)
    position = norm(play.moments.mean[:-1])
    typical = norm(coupling[..., : play.form.states] @ play.moments.mean[:-1]) + 1e-2 * norm(coupling) * position
    balance = np.clip(norm(play.stakes.stiffness) * position / (typical + 1e-300), 1e-8, 1e2)
    return on_control + on_both * balance, on_both / balance


def _price_margin(relaxation: Relaxation, definite: Array, skew: Array) -> Array:
    """At least the error of what D and Ω add to the stage."""
    size = (np.abs(trace(definite)) + norm(skew + 0 * definite)) * (1 + norm(relaxation.gradient)) ** 2
    return relaxation.form.relative_error * size
