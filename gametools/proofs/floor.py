"""The loss floor: where messages are not paid for, nobody does better than to put the model where it suits them.

Grant the deviators any state z that they like before the last few rounds, but for the others' last noise. From there
on the game is worth z′Π z to them. Write Π's rows for the coordinates that they can move as F, and its block for those
as −M. If M is positive definite, completing the square shows that moving gains at most E z′F′M⁻¹F z.

The Riccati recursion cannot show this: as a later lie undoes an earlier one for free, its pivots are exactly zero.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.algebra import diagonal, expected, inner, is_definite, norm, solve, take_rounds, trace
from gametools.engines.exact.form import at
from gametools.engines.exact.rounding import Sizes
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, require
from gametools.proofs.relaxation import Relaxation


@dataclass(frozen=True, eq=False)
class Floor(GainProof):
    """The last ``tail`` rounds are played out with free messages, and may be paid for."""

    name: ClassVar[str] = "loss floor"
    tail: int = 0
    kind: Literal["floor"] = "floor"

    def bound(self, problem: BestResponseProblem) -> Bound:
        game, baseline, numbers = problem.game, problem.joint, problem.numbers
        form, free = baseline.form, game.rounds - self.tail
        require(0 < free <= game.rounds, "its tail is not a part of the game")
        require(np.all(form.constants[:free] == 0) or game.pays_nothing(len(problem.members)), "messages are paid for")
        value, second = baseline.values[free], baseline.moments.second[free]  # Π and E z z′
        noise, later = at(form.disturbance, free - 1), 0.0
        only_means = problem.only_adds_a_bias and form.is_additive
        if only_means:
            second, noise = baseline.moments.mean[free] * baseline.moments.mean[free].mT, 0 * noise
        if self.tail:
            require(not only_means, "a bias cannot react")
            relaxation = take_rounds(Relaxation.of(baseline.staying()), slice(free, None))
            solution = relaxation.solve()
            value, later = value + solution.cost_to_go[0], relaxation.worths(solution, second)[0]
        shifts = problem.engine.mechanism.memory.get("shifts", 0) * problem.engine.mechanism.width
        movable = np.arange(form.states) < form.states - shifts
        movable[0] = False
        error = form.relative_error * (1 + self.tail) * Sizes(form).final[0, 0]  # of Π, from rounding
        # A coordinate that the value does not depend on at all is given a curvature, and no slope.
        is_idle = np.all(value[..., movable, :] == 0, axis=-1)
        rows, pivot = value[..., movable, :], -value[..., movable, :][..., movable]
        diagonal(pivot)[...] += is_idle - 4 * error * ~is_idle
        if not is_definite(pivot).all():
            require(not self.tail, "the rest of the game is not concave")
            return self.at_most(_excess_loss(problem, second, noise))
        excess = rows.mT @ solve(pivot, rows)
        rounding = _rounding_margin(problem, error, pivot, is_idle, excess, second)
        return self.at_most(numbers.upper(inner(excess, second) + inner(value, noise))[0] + later + rounding)


def _excess_loss(problem: BestResponseProblem, second: Array, noise: Array) -> float:
    """For a reward that is flat in some direction: each loss that counts stays above its own floor."""
    game, mechanism, moments = problem.game, problem.engine.mechanism, problem.joint.moments
    require(problem.numbers.unit, "a loss's floor is known only in floats")
    weights = game.loss_weights(problem.members)
    require(weights.min() > -1e-15 * len(problem.members) * game.rule.is_audited - 1e-300, "a loss is a gain")
    scored = game.population.scored_quadratics
    assert scored is not None
    mean = moments.mean[-1]
    losses = expected(mechanism.losses, mean, second - mean * mean.mT - noise)
    rounding = mechanism.relative_error * game.rounds * norm(mechanism.losses) * trace(moments.second).max()
    return float(np.abs(weights) @ (losses - game.population.loss_scale * scored.floors + rounding))


def _rounding_margin(
    problem: BestResponseProblem, error: float, pivot: Array, is_idle: Mask, excess: Array, second: Array
) -> float:
    """What an ``error`` in Π, and the rounding of ``excess`` = F′M⁻¹F, can add to the bound."""
    baseline = problem.joint
    squares = np.abs(problem.numbers.midpoint(trace(baseline.moments.second))).max() * problem.game.rounds
    rounding = (error + baseline.form.relative_error * norm(excess)[0]) * squares
    if error:  # an error e in the slope raises the square's root by up to e/√(least curvature)
        amplified = np.abs(trace(solve(pivot, np.eye(pivot.shape[-1]) * ~is_idle[..., None])))[0] * error**2 * squares
        rounding += amplified + 2 * np.sqrt(amplified * abs(inner(excess, second)[0]))
    return rounding
