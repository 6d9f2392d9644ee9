"""The bound on scalings with added noise, from a bound on the scalings alone.

A sender adds s η to its message, where η is fresh, with mean zero and covariance I/d, and 0 ≤ s ≤ ``max_noise``. It is
added after any minibatches and local steps, and before the server does anything. So all that the game does with it is
in the form: B is what a message adds to the next state, and the ``scatter`` is how absences vary that.

The noise is uncorrelated with all else. If the rest of the game is worth z′P z, it therefore gains exactly s² times

    κ(P) = tr(B′P B + scatter(P) − C Q)/d,      over that sender's coordinates,

which rises with P. Under a reference strategy κ = −tr(R)/d, with R the stiffness. The multiplier bound of
``relaxation`` gives a V such that no allowed scalings make P exceed the reference's by more than V. So the noise gains
at most

    Σ over rounds and senders of max_noise² · max(0, tr(B′V B + scatter(V) − R)/d).

Where s must be the same in every round, the rounds are summed before the maximum is taken. Where only one scaling is
allowed, V = 0 and this is exact.

For fixed scalings the gains of the scalings and of the noise add up, so any bound on the first will do. Adaptive
scalings may react to the noise. For them the bound must be that of the same V, whose inequality holds in every state.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.algebra import congruence, norm
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import Sizes, stake_errors
from gametools.proofs.certificate import Certificate
from gametools.proofs.floor import Floor
from gametools.proofs.identities import NoInfluence, ScoreIdentity
from gametools.proofs.polynomial import Polynomial
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, require
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.split import Split
from gametools.proofs.tethered import Tethered

OfScalings = Certificate | Split | Tethered | PricedScalings | Polynomial | Floor | NoInfluence | ScoreIdentity


@dataclass(frozen=True, eq=False)
class NoiseBound(GainProof):
    """``scalings`` bounds the game without noise, and ``prices`` give V. Without ``scalings``, they do both."""

    name: ClassVar[str] = "noise bound"
    scalings: OfScalings | None
    prices: PricedScalings | None
    kind: Literal["added-noise"] = "added-noise"

    def bound(self, problem: BestResponseProblem) -> Bound:
        of_scalings = self.scalings or self.prices
        require(of_scalings, "it does not bound the scalings")
        assert of_scalings is not None
        return self.on_top_of(of_scalings.bound(problem.without_noise), problem)

    def on_top_of(self, of_scalings: Bound, problem: BestResponseProblem) -> Bound:
        """The bound, where that of the scalings has been worked out already."""
        game, numbers, quiet = problem.game, problem.numbers, problem.without_noise
        require(quiet.game.lies.only_scales, "it covers only scalings and noise")
        if self.prices is None:
            require(game.actions.is_single_point, "it leaves out what scalings do to the noise")
            play = quiet.joint.play(np.ones((game.rounds, 1)))
            later = 0 * play.values[1:]
        else:
            require(self.scalings is None or not problem.may_react, "the scalings may react to the noise")
            play, _, solution = self.prices.solved(quiet)
            require(solution.holds[1:].all(), "a pivot is not positive definite")
            later = solution.cost_to_go[1:]
        worth = noise_worth(play, later) + _rounding_margin(play, later)
        worth = worth.reshape(game.rounds, -1).sum(axis=0) if game.lies.is_constant else worth
        largest = numbers.exactly(game.lies.max_noise)
        of_noise = numbers.exactly(np.maximum(numbers.upper(worth), 0)).sum() * largest * largest
        return self.at_most(float(numbers.upper(of_noise + of_scalings.value)), of_scalings.rounding)


def noise_worth(play: Play, later: Array | None = None) -> Array:
    """κ for each round and sender of a play of one row, where V is ``later``, or else 0."""
    form, weight = play.form, -play.stakes.stiffness
    if later is not None:
        weight = weight + congruence(form.leverage.mT, later) + form.scatter(later)[..., form.states :, form.states :]
    on_each = np.diagonal(weight[:, 0], axis1=-2, axis2=-1).sum(axis=1).reshape(form.rounds, form.base.shape[-1], -1)
    dimension = weight.shape[2] * on_each.shape[-1]
    return on_each.sum(axis=-1) * form.message_scale**2 / dimension


def _rounding_margin(play: Play, later: Array) -> Array | float:
    """Of κ, from the errors of R and of the products with V."""
    form = play.form
    if not form.relative_error:
        return 0
    error = stake_errors(play)[1] + form.relative_error * Sizes(form).leverage ** 2 * norm(later[..., 1:, 1:])
    return error * form.message_scale**2
