"""Bounds that follow from the game's structure, with no recursion."""

from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, Literal

import numpy as np

from gametools.engines.exact.algebra import is_definite, trace
from gametools.engines.exact.mechanism import Mechanism, starts_silent
from gametools.game.game import Game
from gametools.payments.score import ScoreRule
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, require


@dataclass(frozen=True, eq=False)
class NoInfluence(GainProof):
    """The deviators have one scaling to choose from, or true messages that are always zero."""

    name: ClassVar[str] = "no influence"
    kind: Literal["no-influence"] = "no-influence"

    def bound(self, problem: BestResponseProblem) -> Bound:
        game, members = problem.game, list(problem.members)
        require(game.lies.only_scales, "it covers only scalings")
        if game.actions.is_single_point and (problem.profile is None or np.all(problem.profile[members] == 1)):
            return self.at_most(0)
        given, noise = game.population.given, game.population.noise_std
        require(given is not None and not noise[members].any(), "the gradients are not known to be zero")
        assert given is not None
        is_flat = not given.curvature[members].any()
        at_rest = starts_silent(game).all() and not game.prior_std and _silence_moves_nothing(game)
        only_round = game.rounds == 1 and starts_silent(game)[members].all()
        require(is_flat or at_rest or only_round, "the gradients are not zero")
        return self.at_most(0)


def _silence_moves_nothing(game: Game) -> bool:
    """The user's own aggregator may move the model, and so may a ball that the start misses by a rounding error."""
    projected = game.start if game.domain is None else game.domain.project(game.start)
    return isinstance(game.aggregator, str) and np.array_equal(projected, game.start)


@dataclass(frozen=True, eq=False)
class ScoreIdentity(GainProof):
    """Under the score rule with true curvatures, a client's utility is (terms free of its messages) − S(e)/2.

    That holds on every path. Here e_t is the message less the gradient of the client's loss, so under the truth it is
    the own noise ξ_t. With W_t the rule's ``influence``, M its ``pooled_weight``, τ its ``tau`` and φ its ``floor``,

        S(e) = τ Σ_t e_t′W_t e_t + (Σ_t W_t e_t)′M (Σ_t W_t e_t) + φ Σ_t ‖e_t − mean e‖²,

    which is never negative if no step overshoots. So nothing gains more than removing one's own noise, which gains
    E S(ξ)/2. A bias only adds S(bias). With τ = 1 and φ = 0, a scaling a that is fixed before the sample has
    E e′W_t e ≥ a² E ξ′W_t ξ, so none with |a| ≥ 1 gains.
    """

    name: ClassVar[str] = "score identity"
    kind: Literal["score-identity"] = "score-identity"

    def bound(self, problem: BestResponseProblem) -> Bound:
        game, numbers, population = problem.game, problem.numbers, problem.game.population
        require(isinstance(game.rule, ScoreRule) and game.rule.is_informed, "the server does not know the curvatures")
        understood = "rule", "message", "prior_std", "schedule", "max_noise", "messages", "coalition"
        require(not game.unsupported(*understood), "the reward is not the client's own loss")
        require(population.scored_quadratics is population.quadratics, "rewards use other rows than the gradients")
        require(
            not (population.learners and population.learners.batch_size), "minibatches let a client move its rebates"
        )
        require(len(problem.members) == 1, "members gain through each other's rebates")
        require(problem.profile is None or np.all(problem.profile == 1), "the others are not truthful")
        rule = Mechanism(game, numbers).accounting
        assert isinstance(rule, ScoreRule)
        require(_never_overshoots(problem, rule.curvature), "a step may be too long")
        never_shrinks = not game.lies.is_adaptive and (game.actions.has_gap or game.actions.low >= 1)
        if game.lies.only_adds_bias or (not game.lies.may_bias and never_shrinks and (rule.tau, rule.floor) == (1, 0)):
            return self.at_most(0)
        weights, deviation = rule.influence, numbers.exactly(population.noise_std[problem.members[0]])
        total = trace(weights * rule.tau + weights @ rule.pooled_weight @ weights).sum()
        total += numbers.exactly(rule.floor) * (game.rounds - 1) * game.dimension
        conditioning = game.rounds * np.linalg.cond(numbers.midpoint(weights.sum(axis=0))).max()
        return self.at_most(
            numbers.upper(total * deviation * deviation * rule.scale / 2) * (1 + numbers.unit * conditioning)
        )


def _never_overshoots(problem: BestResponseProblem, curvature: np.ndarray) -> bool:
    """Whether I − γ_t · mean H is positive semidefinite from the second round on."""
    game, given = problem.game, problem.game.population.given
    step = game.step_sizes[1:].max(initial=0)
    if given is not None and given.is_diagonal:
        return all(Fraction(step) * sum(map(Fraction, column)) <= game.clients for column in given.curvature.T)
    margin = 1 - problem.numbers.unit * game.dimension
    return bool(is_definite(margin * np.eye(game.dimension) - curvature.sum(axis=0) * step / game.clients))
