"""The noise bound, against its formula written plainly and against what a reference says that noise is worth."""

import functools

import numpy as np
import pytest

import gametools as gt
from gametools.engines.exact.arithmetic import balls
from gametools.proofs.identities import NoInfluence
from gametools.proofs.noise import NoiseBound
from gametools.proofs.problem import BestResponseProblem, Bound, Refusal
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.unbounded import Runaway
from gametools.proofs.verifier import attempt
from tests.games import base_game, rivals
from tests.proofs.plain import GAMES, matrix, rounds_of, scenario_of
from tests.reference import Reference

ONES = np.ones(3)
SPITE = {"clients.reward_weights": 0.2 * np.eye(3) - 3 * (1 - np.eye(3)), "deviation.max_noise": 1.5}


@functools.cache
def spiteful(name, scalings=(1, 1), schedule="per-round"):
    """Noise pays in some rounds and costs in others."""
    changes = {"deviation.scalings": list(scalings), "deviation.schedule": schedule, "payment.constant": [0.5, 0.01, 0]}
    return scenario_of(name).replace(SPITE | changes)


@functools.cache
def worth_of_noise(name, members):
    return Reference(spiteful(name), members).of_noise(None)[:, :, 0, list(members)].sum(axis=-1)


@pytest.mark.parametrize(("name", "members"), [("additive", (0,)), ("absences", (0, 2)), ("batches", (1,))])
@pytest.mark.parametrize("schedule", ["per-round", "constant"])
def test_with_one_scaling_it_is_what_the_best_noise_gains(name, members, schedule):
    worth = worth_of_noise(name, members)
    assert worth.min() < 0 < worth.max()
    best = 1.5**2 * np.maximum(worth.sum(axis=1) if schedule == "constant" else worth, 0).sum()
    bound = NoiseBound(NoInfluence(), None).bound(BestResponseProblem(spiteful(name, (1, 1), schedule).game, members))
    assert best <= bound.value == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("schedule", ["per-round", "constant"])
def test_one_members_noise_may_pay_while_the_others_costs(schedule):
    changes = {"protocol.weights": [1, 4, 2], "protocol.rounds": 2, "payment.constant": 0.02}
    scenario = rivals(schedule=schedule).replace(changes | {"clients.reward_weights": [[0, 0, -1]] * 3})
    worth = Reference(scenario, (0, 1)).of_noise(None)[:, :, 0, :2].sum(axis=-1)
    assert worth[0].max() < 0 < worth[1].min()
    bound = NoiseBound(NoInfluence(), None).bound(BestResponseProblem(scenario.game, (0, 1)))
    assert bound.value == pytest.approx(9 * worth[1].sum())


def test_each_member_has_a_constant_noise_of_its_own():
    scenario = rivals(0, schedule="constant").replace({"protocol.weights": [1, 4, 2], "payment.constant": 0.0006})
    worth = Reference(scenario, (0, 1)).of_noise(None)[:, :, 0, :2].sum(axis=(1, 2))
    bound = NoiseBound(NoInfluence(), None).bound(BestResponseProblem(scenario.game, (0, 1)))
    assert 0 < bound.value == pytest.approx(9 * np.maximum(worth, 0).sum())


@pytest.mark.parametrize("numbers", [None, "balls"])
def test_coordinates_that_are_held_apart_share_the_norm(numbers):
    changes = {"clients.optima": np.zeros((3, 9)), "clients.curvature": np.full((3, 9), 8.0), "protocol.rounds": 2}
    game = rivals(0).replace(changes | {"protocol.step_size": 0.025}).game
    problem = BestResponseProblem(game, (0,), None, *[balls()] * bool(numbers))
    assert problem.engine.mechanism.blocks == 9
    assert NoiseBound(NoInfluence(), None).bound(problem).value == pytest.approx(9 * 1.64 * 8 * (0.025 / 3) ** 2 / 2)


@pytest.mark.parametrize("name", GAMES[:2] + GAMES[-1:])
def test_it_adds_its_formula_to_the_bound_on_the_scalings(name):
    problem, prices = BestResponseProblem(spiteful(name, (1, 2)).game, (0,)), PricedScalings(1.2 * ONES, 9 * ONES)
    play, _, solution = prices.solved(problem.without_noise)
    form, added = play.form, 0
    for t, now in enumerate(rounds_of(play)):
        later, sent = matrix(solution.cost_to_go[t + 1]), np.s_[form.states :]
        weight = (now.D.T @ later @ now.D + matrix(form.scatter(later, t)))[sent, sent] - now.R
        added += max(np.trace(weight) / len(weight), 0) * (1.5 * form.message_scale) ** 2
    assert added > 0
    assert NoiseBound(None, prices).bound(problem).value == pytest.approx(
        prices.bound(problem.without_noise).value + added
    )
    on_top = NoiseBound(NoInfluence(), prices).on_top_of(Bound(7, NoInfluence(), 0.25), problem)
    assert (on_top.value, on_top.rounding) == (pytest.approx(7 + added), 0.25)


def test_the_bound_on_the_scalings_is_the_one_that_it_names():
    problem, prices = BestResponseProblem(spiteful("additive", (1, 2)).game, (0,)), PricedScalings(ONES, 9 * ONES)
    with pytest.raises(Refusal, match="gradients"):
        NoiseBound(NoInfluence(), prices).bound(problem)


@pytest.mark.parametrize(
    ("scalings", "prices", "deviation", "reason"),
    [
        (None, None, {}, "does not bound the scalings"),
        (NoInfluence(), None, {"scalings": [1, 2]}, "what scalings do to the noise"),
        (NoInfluence(), [9, 9], {"scalings": [1, 2], "schedule": "adaptive"}, "may react"),
        (NoInfluence(), [9, 0], {"scalings": [1, 2]}, "pivot"),
    ],
)
def test_it_refuses(scalings, prices, deviation, reason):
    at_rest = {"clients.noise_std": 0, "protocol.start": 0, "protocol.rounds": 2}
    problem = BestResponseProblem(rivals(**deviation).replace(at_rest).game, (0,))
    with pytest.raises(Refusal, match=reason):
        NoiseBound(scalings, prices and PricedScalings(ONES[:2], np.array(prices))).bound(problem)


def test_it_needs_no_pivot_in_the_first_round_and_covers_adaptive_scalings_with_one_recursion():
    at_rest = {"clients.noise_std": 0, "protocol.start": 0, "protocol.rounds": 2}
    fixed, adaptive = (rivals(scalings=[1, 2], schedule=each).replace(at_rest) for each in ("per-round", "adaptive"))
    late, both = PricedScalings(ONES[:2], np.array([0, 0.01])), PricedScalings(ONES[:2], np.array([0.01, 0.01]))
    assert NoiseBound(NoInfluence(), late).bound(BestResponseProblem(fixed.game, (0,))).value >= 1 / 200
    assert NoiseBound(None, both).bound(BestResponseProblem(adaptive.game, (0,))).value >= 1 / 200


def test_it_covers_no_other_message():
    problem = BestResponseProblem(base_game({"deviation.messages": "any"}).game, (0,))
    with pytest.raises(Refusal, match="only scalings and noise"):
        NoiseBound(None, PricedScalings(ONES[:2], 0 * ONES[:2])).on_top_of(Bound(0, NoInfluence()), problem)


@pytest.mark.parametrize(
    ("step", "is_unbounded"), [(gt.Strategy.of([1, 5], [3, 0]), True), (gt.Strategy.of([1, 5], [2, 0]), False)]
)
def test_a_runaway_keeps_its_noise(step, is_unbounded):
    changes = {"clients.noise_std": 0, "protocol.start": 0, "protocol.rounds": 2, "payment.constant": [0.1, 0]}
    problem = BestResponseProblem(rivals(scalings="a>=1").replace(changes).game, (0,))
    assert (attempt(Runaway(gt.Strategy.of([1, 1], [3, 0]), step), problem) is not None) == is_unbounded
