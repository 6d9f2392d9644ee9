"""What a problem is about, and the checks in ball arithmetic."""

import dataclasses
import math
from unittest import mock

import numpy as np
import pytest

import gametools as gt
from gametools.proofs.convex.bound import convex_bound
from gametools.proofs.problem import BestResponseProblem, GainProof, Refusal, most_gained
from gametools.proofs.relaxation import FreeMessages
from gametools.proofs.verifier import ConvexBound, attempt, proof_from, rigorous_bound, rigorous_gain
from tests.games import base_game
from tests.proofs.convex.games import LogCosh
from tests.searches import exact_gain


@pytest.mark.parametrize(("value", "bound"), [(-1, 0), (0.25, 0.25), (math.inf, None), (math.nan, None)])
def test_a_bound_is_a_number_and_at_least_the_gain_of_truth(value, bound):
    if bound is None:
        with pytest.raises(Refusal):
            GainProof().at_most(value)
    else:
        assert vars(GainProof().at_most(value)).items() >= {"value": bound, "rounding": 0}.items()


def test_a_gain_is_rounded_up_and_what_is_no_number_is_infinite():
    scenario, more = base_game({"protocol.start": 1e5 / 3}), np.array([0, 0.5, np.inf, np.nan])
    play = BestResponseProblem(scenario.game, (0,)).baseline.play(np.tile([[1.1], [0.7]], 4))
    exact, found = exact_gain(scenario, gt.Strategy.of([1.1, 0.7])), most_gained(play, more)
    assert max(exact, play.gains[0]) < found[0] < exact + 1e-9 * abs(exact)
    assert (found[1:] - found[0]).tolist() == pytest.approx([0.5, np.inf, np.inf])
    with np.errstate(all="ignore"):
        assert most_gained(play.baseline.play(np.full((2, 1), 1e200)), more[:1]) == np.inf


@pytest.mark.parametrize(
    ("deviation", "participation", "controls"),
    [({}, 2, 2), ({"messages": "any"}, None, 2), ({"messages": "any"}, 2, 4), ({"schedule": "adaptive"}, 2, 4)],
    ids=str,
)
def test_members_who_may_react_have_a_message_for_each_set_of_them_present(deviation, participation, controls):
    changes = {f"deviation.{key}": value for key, value in deviation.items()}
    problem = BestResponseProblem(base_game(changes | {"protocol.participation": participation}).game, (0, 1))
    assert (problem.joint.form.controls, problem.joint.form.rounds) == (controls, 2)
    assert len(problem.limits.low) == problem.baseline.form.rounds == 4


@pytest.mark.parametrize(
    ("messages", "liar", "expected"),
    [("biased", 2, True), ("biased", 1, False), ("any", 2, False), ("scaled", 2, False)],
)
def test_a_bias_is_all_that_is_added_only_for_truthful_members(messages, liar, expected):
    profile = np.ones((3, 2))
    profile[liar, 1] = 2
    game = base_game({"deviation.messages": messages}).game
    assert BestResponseProblem(game, (0, 1), profile).only_adds_a_bias == expected
    assert BestResponseProblem(game, (0, 1)).only_adds_a_bias == (messages == "biased")


def test_a_bias_gains_the_peak_of_its_parabola():
    scenario = base_game({"protocol.rounds": 1, "deviation.messages": "biased"})
    down, up = (exact_gain(scenario, gt.Strategy.of([1], bias=[[bias]])) for bias in (-1, 1))
    bound = attempt(proof_from({"kind": "free-messages"}), BestResponseProblem(scenario.game, (0,)))
    assert bound.value == pytest.approx(float((up - down) ** 2 / (-8 * (up + down))))


def test_a_rigorous_gain_is_the_exact_one_rounded_down():
    scenario, witness = base_game({"protocol.start": 0.1}), gt.Strategy.of([1.1, 0.7])
    found = BestResponseProblem(scenario.game, (0,)).engine.compare(0, witness)
    exact, wrong = exact_gain(scenario, witness), dataclasses.replace(found, gain=9.0)
    assert exact - 1e-15 < rigorous_gain(scenario.game, 0, witness, None, wrong).gain <= exact


def test_a_gain_that_no_precision_encloses_is_no_gain():
    game, witness = base_game().game, gt.Strategy.of([1.1, 0.7])
    found = BestResponseProblem(game, (0,)).engine.compare(0, witness)
    with mock.patch("gametools.proofs.verifier._precisions", return_value=[20]):
        assert rigorous_gain(game, 0, witness, None, found).gain == -np.inf


@pytest.mark.parametrize("expected", [0, 1e9])
def test_a_rigorous_bound_is_the_exact_one_rounded_up_whatever_was_expected(expected):
    problem = BestResponseProblem(base_game({"deviation.messages": "any"}).game, (0,))
    exact, rough = (attempt(FreeMessages(in_fractions), problem).value for in_fractions in (True, False))
    assert exact <= rigorous_bound(FreeMessages(), problem, expected).value <= exact * (1 + 1e-15) < rough
    shouting = BestResponseProblem(base_game({"payment.formula": "-norm2(m)"}).game, (0,))
    assert rigorous_bound(FreeMessages(), shouting, expected) is None


def test_the_convex_bound_is_the_members_own():
    changes = {"deviation.scalings": "a>=1", "payment.constant": 0.02, "protocol.domain": {"radius": 9}}
    game = base_game(changes | {"clients.noise_std": 0, "protocol.step_size": 0.1}).game
    problem = BestResponseProblem(game, (1,), np.ones((3, 2)))
    assert attempt(ConvexBound(), problem).value == convex_bound(game, 1, 0) != convex_bound(game, 0, 0)
    assert rigorous_bound(ConvexBound(), problem, 0).value == convex_bound(game, 1, 0, rigorous=True)


def test_the_convex_bound_of_the_users_own_model_is_not_rigorous():
    rows = {"x": [0.5, -1, 2, 1], "target": [0.2, -1, 1.5, 0.4], "owner": [0, 0, 1, 1]}
    clients = {"model": LogCosh(), "data": rows, "client_column": "owner", "l2": 0.1}
    scenario = gt.Scenario(clients, {"rounds": 1, "step_size": 0.1}, {"constant": 0.05}, {"scalings": "a>=1"})
    assert attempt(ConvexBound(), BestResponseProblem(scenario.game, (0,))) is not None
    assert rigorous_bound(ConvexBound(), BestResponseProblem(scenario.game, (0,)), 0) is None
