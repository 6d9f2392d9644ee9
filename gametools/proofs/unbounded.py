"""Proofs that a gain has no upper limit. Each names a path of allowed lies along which the gain is a polynomial.

In a round the true message is g, the scaling is a, and R is the curvature of the utility in the message that is sent.
A sign counts only if it stands ``_SAFETY`` times clear of its estimated rounding error.
"""

import dataclasses
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, Literal

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.engines.exact.algebra import congruence, inner, joined, norm, trace
from gametools.engines.exact.form import at
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.play import Play
from gametools.engines.exact.rounding import RoundingErrors, tolerances
from gametools.game.given import checked_strategy
from gametools.game.strategy import Strategy
from gametools.proofs.problem import BestResponseProblem, Bound, GainProof, Refusal, require

_SAFETY = 10


@dataclass(frozen=True, eq=False)
class Runaway(GainProof):
    """Two allowed strategies that differ in one round's scalings, or in what they add to their messages.

    Along the line through them the gain is quadratic. It has no limit if that is convex, or is exactly linear and
    rises, as long as the game lets the line go on for ever.
    """

    name: ClassVar[str] = "unbounded direction"
    origin: Strategy
    step: Strategy
    kind: Literal["runaway"] = "runaway"

    def bound(self, problem: BestResponseProblem) -> Bound:
        game, numbers, ends = problem.game, problem.numbers, (self.origin, self.step)
        require(
            all(game.allows(each) and each.players(problem.members[0]) == problem.members for each in ends),
            "it is not allowed",
        )
        require(_what_it_sees(self.origin) == _what_it_sees(self.step), "its strategies see different things")
        require(_what_it_adds(self.origin) == _what_it_adds(self.step), "its strategies add different noise")
        try:
            ends = checked_strategy(game, self.origin), checked_strategy(game, self.step)
            first, second = (problem.engine.play(problem.members[0], each, problem.profile) for each in ends)
        except InputError as fault:
            raise Refusal(str(fault)) from None
        scalings, added = second.loop.scaling - first.loop.scaling, _feedback(second) - _feedback(first)
        changed = numbers.midpoint(scalings) * np.ones((game.rounds, 1, 1, 1, 1))
        if changed.any():
            in_one_round = np.count_nonzero(changed.any(axis=(1, 2, 3, 4))) == 1 and np.all(added == 0)
            require(in_one_round and (not game.lies.is_constant or game.rounds == 1), "its gain is not quadratic")
            goes_on = np.where(changed > 0, game.actions.high, -game.actions.low)[changed != 0] == math.inf
            require(game.lies.is_unrestricted or goes_on.all(), "the action set ends")
        else:
            require(_same_slopes(self.origin, self.step), "its gain is not quadratic")
        further = Loop(first.form, second.loop.scaling + scalings, _feedback(second) + added, first.loop.added_noise)
        plays = first, second, Play(first.baseline, further)
        start, middle, end = (play.gains[0] for play in plays)
        error = _SAFETY * sum(tolerances(play)[0] for play in plays)
        is_convex = numbers.lower(start + end - 2 * middle) > error
        require(
            is_convex or (_utility_is_linear(problem) and numbers.lower(middle - start) > error), "it does not rise"
        )
        return Bound(math.inf, self)


def _what_it_sees(strategy: Strategy) -> object:
    feedback = strategy.feedback
    return feedback and (feedback.reads, feedback.update, feedback.by_presence)


def _what_it_adds(strategy: Strategy) -> object:
    return [part.noise for part in strategy.parts]


def _feedback(play: Play) -> Array:
    return 0 * play.form.gradient if play.loop.feedback is None else play.loop.feedback


def _same_slopes(origin: Strategy, step: Strategy) -> bool:
    if origin.feedback is None or step.feedback is None:
        return True
    return np.array_equal(origin.feedback.arrays[0][..., :-1], step.feedback.arrays[0][..., :-1])


def _utility_is_linear(problem: BestResponseProblem) -> bool:
    """Whether nothing is paid and the curvatures in the deviators' rewards cancel exactly."""
    game, scored = problem.game, problem.game.population.scored_quadratics
    if game.has_payments or game.reward_weights is None or scored is None:
        return False
    weights = [sum(map(Fraction, column)) for column in game.reward_weights[list(problem.members)].T]
    columns = scored.curvature.reshape(game.clients, -1).T
    return all(
        sum(weight * Fraction(entry) for weight, entry in zip(weights, each, strict=True)) == 0 for each in columns
    )


@dataclass(frozen=True, eq=False)
class LeadingTerm(GainProof):
    """For one scaling a in all rounds, the gain's term in a^2T is −E g′R g in the last round, with g the part of the
    true message that every earlier round has scaled. The gain has no limit if that is positive."""

    name: ClassVar[str] = "unbounded direction"
    kind: Literal["leading-term"] = "leading-term"

    def bound(self, problem: BestResponseProblem) -> Bound:
        game, numbers = problem.game, problem.numbers
        require(game.lies.without_noise.only_scales and not game.actions.is_bounded, "the action set ends")
        require(len(problem.members) == 1, "it covers one client")
        play = problem.baseline.staying()
        form, errors, second = play.form, RoundingErrors.of(play), play.moments.second[0]
        # E g g′, for the part of g that every round so far has scaled.
        sent = congruence(play.gradient[0], np.ones((1, 1))) + congruence(
            at(form.gradient, 0), play.moments.covariance[0]
        )
        sent, error = sent + play.sample_covariance[0], errors.slopes.energy[0, 0]
        for t in range(game.rounds - 1):
            length = float(norm(sent)[0]) or 1.0  # only the sign matters, so the size is kept near 1
            sent, error = sent / length, error / length + form.relative_error
            padding = joined([np.zeros((form.states, form.controls)), np.eye(form.controls)], -2)
            leverage, gradient = at(form.leverage, t), at(form.gradient, t + 1)
            second = sum(
                (each.covariance(congruence(padding, sent), t) for each in form.channels), congruence(leverage, sent)
            )
            varying = dataclasses.replace(form, sample_noise=0 * form.sample_noise).sample_covariance(second, t + 1)
            sent = congruence(gradient, second) + varying
            error *= float(_spectral(gradient[..., 1:]) * _spectral(leverage)) ** 2 * (
                1 if form.is_additive else game.clients
            )
        stiffness = play.stakes.stiffness[-1]
        error = errors.stiffness[-1, 0] * abs(numbers.midpoint(trace(sent))[0]) + norm(stiffness)[0] * error
        require(numbers.upper(inner(stiffness, sent))[0] < -100 * _SAFETY * error, "it does not rise")
        return Bound(math.inf, self)


def _spectral(matrices: Array) -> float:
    return float(np.linalg.matrix_norm(np.asarray(matrices, dtype=float), ord=2).max())
