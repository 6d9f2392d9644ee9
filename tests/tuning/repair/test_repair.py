import json
import math

import numpy as np
import pytest

import gametools as gt
from gametools.tuning.repair.descent import descend
from gametools.tuning.repair.tuning import over_score
from tests.checking.games import base_game, small_logistic_game
from tests.games import mean_game


def by_rule(result):
    return {each.rule: each for each in result.candidates}


def without_payment(scenario):
    return {key: table for key, table in scenario.to_dict().items() if key != "payment"}


def test_x1_cannot_be_mended_and_the_least_epsilon_is_that_of_the_free_flip():
    result = gt.repair(gt.load("x1"))
    assert (result.verdict, result.exit_code, result.rule) == ("violated", 1, "squared-norm")
    # Unpaid, client 1 moves the model from −1 to −6. Audited, anyone moves it to the joint optimum, −3.
    gains = {"none": 25 / 2, "distance": 25 / 2, "squared-norm": 3 / 8, "audited-groves": 2}
    assert {each.rule: each.gain for each in result.candidates} == pytest.approx(gains)
    assert 3 / 8 <= result.provable.epsilon <= 1.01 * 3 / 8
    tables = {**result.scenario, "epsilon": result.provable.epsilon, "payment": result.provable.payment}
    assert gt.check(gt.load(tables)).verdict == "certified"
    assert [(each.rule, "three clients" in each.reason) for each in result.skipped] == [("score", True)]


def test_x2_is_mended_by_a_constant_for_each_round():
    scenario = gt.load("x2")
    result = gt.repair(scenario)
    assert (result.verdict, result.rule, result.original.verdict) == ("certified", "squared-norm", "violated")
    assert len(result.payment["constant"]) == 2
    assert without_payment(result.repaired) == without_payment(scenario)
    for client in 0, 1:
        grid = 1 + np.geomspace(0.01, 3, 4)
        assert max(gt.evaluate(result.repaired, client, [a, b]).gain for a in grid for b in (1, *grid)) <= 0.01


@pytest.mark.parametrize(("epsilon", "tau"), [(0.12, 1), (0.1, 0.7), (0.0696, 0)])
def test_tau_falls_only_as_far_as_epsilon_needs(epsilon, tau):
    *_, last = over_score(base_game(deviation__messages="any", payment__rule="score", epsilon=epsilon), "auto")
    assert (last.result.verdict, last.scenario.payment.tau, last.scenario.payment.floor) == ("certified", tau, 0)
    assert last.result.worst.gain == pytest.approx(tau / 9 + (1 - tau) * 5 / 72)


def test_a_floor_makes_up_for_wrong_curvatures_which_are_kept():
    believed = {"payment__rule": "score", "payment__public_curvature": [1.2, 1.6, 1.2], "payment__tau": 0.0}
    result = gt.repair(base_game(deviation__messages="any", epsilon=0.2, **believed))
    assert result.original.unbounded
    assert by_rule(result)["score"].verdict == "certified"
    assert by_rule(result)["score"].payment["public_curvature"] == [1.2, 1.6, 1.2]


def test_the_cheapest_of_those_that_ask_least_is_recommended():
    scenario = mean_game([3, 0, 0]).replace({"payment.formula": "2*norm2(m) - dot(m, others)"})
    result = gt.repair(scenario)
    rules = by_rule(result)
    assert list(rules) == ["none", "formula", "squared-norm", "distance", "score", "audited-groves"]
    modest = [each for each in rules.values() if each.verdict == "certified" and each.server_knows == "the messages"]
    assert len(modest) == 3
    assert result.rule == min(modest, key=lambda each: each.cost).rule
    # Under Rule (1) client 0 pays C (3² − 0), and the noise cancels.
    constant = rules["squared-norm"].payment["constant"]
    assert rules["squared-norm"].cost == pytest.approx(9 * constant)
    assert 1 <= constant / gt.calibrate(mean_game([3, 0, 0])).low <= 1.1


def test_a_rule_that_only_does_harm_is_tuned_to_nothing():
    rules = by_rule(gt.repair(mean_game([3, 0], constant=1).replace({"payment.formula": "-norm2(m)"})))
    assert (rules["formula"].payment["constant"], rules["formula"].gain) == (0, rules["none"].gain)


def test_no_payment_is_recommended_where_none_is_needed():
    result = gt.repair(base_game(deviation__messages="any", epsilon=2))
    assert (result.verdict, result.payment, result.recommended.cost) == ("certified", {"rule": "none"}, 0)
    assert "Not covered: coalitions" in repr(result)


def test_joining_is_measured_against_keeping_the_first_model():
    unpaid = by_rule(gt.repair(base_game(deviation__messages="any", clients__noise_std=0, epsilon=2)))["none"]
    final = 1 / 4 + (1 - 1 / 4) / 9  # two steps that each take two thirds off the distance to 1/4
    optima, curvatures = np.array([2, 0, -1]), np.array([1, 2, 1])
    assert unpaid.surpluses == pytest.approx(curvatures * ((1 - optima) ** 2 - (final - optima) ** 2) / 2)
    assert unpaid.would_leave == (0,)


def test_coalitions_count_and_each_witness_replays():
    result = gt.repair(base_game(deviation__messages="any", deviation__coalition=2, protocol__rounds=1))
    assert result.verdict == "violated"
    assert result.recommended.gain == min(each.gain for each in result.candidates)
    for each in result.candidates:
        replayed = gt.evaluate(each.check.source, witness=each.check)
        assert replayed.gain == pytest.approx(each.gain)
    assert json.loads(result.to_json())["provable"]["epsilon"] >= result.recommended.gain


def test_a_simulated_game_is_mended_with_the_convex_bound():
    result = gt.repair(small_logistic_game(protocol__rounds=1))
    assert (result.verdict, result.rule, result.original.verdict) == ("certified", "squared-norm", "violated")
    assert gt.check(result.repaired).verdict == "certified"
    assert [each.rule for each in result.skipped] == ["score"]
    assert result.data.rows == 24


@pytest.mark.parametrize("least", [0, 0.03, 1, 40])
def test_descent_finds_the_least_of_a_convex_function(least):
    found = descend(lambda point: abs(point - least) if point < 100 else math.inf, [0.0], 1.0, 30)
    assert found == pytest.approx(least, rel=0.1)
