import itertools
import json

import numpy as np
import pytest

import gametools as gt
from gametools.tuning.repair.score import tune_score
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
    *_, last = tune_score(base_game(deviation__messages="any", payment__rule="score", epsilon=epsilon), "auto")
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


def test_joining_is_measured_against_training_alone():
    result = gt.repair(base_game(deviation__messages="any", clients__noise_std=0, epsilon=2))
    final = 1 / 4 + (1 - 1 / 4) / 9  # two steps that each take two thirds off the distance to 1/4
    optima, curvatures = np.array([2, 0, -1]), np.array([1, 2, 1])
    alone = [-1 / 32, 0, -1 / 8]  # each step halves the distance, or with curvature 2 covers it
    assert result.recommended.surpluses == pytest.approx(-curvatures * (final - optima) ** 2 / 2 - alone)
    assert result.recommended.would_leave == (0, 1, 2)
    for each in result.to_dict()["candidates"]:
        assert [client["alone_utility"] for client in each["clients"]] == each["alone_utility"] == pytest.approx(alone)


def test_clients_that_share_an_optimum_join_to_average_out_their_noise():
    assert gt.repair(mean_game([1, 1, 1], epsilon=1)).recommended.surpluses == pytest.approx([1 - 1 / 3] * 3)


def test_diabetes_gets_a_floor_and_shows_what_it_costs_and_assumes():
    result = gt.repair("diabetes", overrides={"deviation.messages": "any"})
    chosen, youngest = result.recommended, result.recommended.clients[0]
    assert (result.verdict, result.rule, result.beyond, chosen.would_leave) == ("certified", "score", None, (0,))
    assert (youngest.truthful_utility, youngest.alone_utility) == pytest.approx((-4610, -1304), abs=0.5)
    assert [each.verdict for each in chosen.wrong_curvatures] == ["certified"] * 4
    assert gt.evaluate(result.repaired, witness=chosen.pair.witness).gain == pytest.approx(chosen.pair.gain)
    assert chosen.pair.gain >= 4813
    # The worst error seen that repair does not check: without a floor, client 4 gains 934.
    believed = result.repaired.game.rule.curvature * np.array([1.01, 0.99, 0.99, 0.99, 0.99])[:, None, None]
    assert gt.check(result.repaired.replace({"payment.public_curvature": believed}), 4).verdict == "certified"


def sensitive_game(**changes):
    """Early rounds barely move the final model, so without a floor the score rule barely prices a lie in them."""
    clients = {"optima": [20, 0, -10], "curvature": [1, 2, 1.5]}
    scenario = gt.Scenario(clients, {"rounds": 4, "step_size": 0.6}, {"rule": "score"}, {"messages": "any"})
    return scenario.replace({key.replace("__", "."): value for key, value in changes.items()})


def mistaken(scenario, factors):
    return scenario.replace({"payment.public_curvature": np.multiply([1, 2, 1.5], factors)})


def test_the_floor_holds_for_every_pattern_of_errors_and_each_reported_check_repeats():
    result = gt.repair(sensitive_game(epsilon=0.05))
    assert gt.check(mistaken(result.source, 1.01)).verdict == "violated"
    for factors in itertools.product([0.99, 1.01], repeat=3):
        assert gt.check(mistaken(result.repaired, factors)).verdict == "certified"
    for each in result.recommended.wrong_curvatures:
        assert gt.check(mistaken(result.repaired, each.factors)).worst.gain == pytest.approx(each.gain)
        assert each.error in repr(result)


def test_a_rule_that_deters_every_message_gets_its_floor_against_every_message():
    result = gt.repair(sensitive_game(epsilon=0.05, deviation={"scalings": "any"}))
    assert {(each.lies, each.verdict) for each in result.recommended.wrong_curvatures} == {("any message", "certified")}
    assert result.payment["floor"] > 0
    assert gt.check(result.repaired).verdict == result.verdict == "certified"


def test_where_no_floor_helps_the_gain_from_an_error_is_shown():
    result = gt.repair(sensitive_game(epsilon=1e-6, protocol__rounds=2))
    worst = max(result.recommended.wrong_curvatures, key=lambda each: each.gain)
    assert (result.verdict, result.repaired.payment.floor, worst.verdict) == ("certified", 0, "violated")
    assert f"a lie gains {worst.gain:.4g}, and no floor was found" in repr(result)


def test_a_certificate_names_its_lies_and_the_best_one_outside_them():
    result = gt.repair(mean_game([3, 0, 0]))
    headline, next_line = repr(result).splitlines()[:2]
    assert "by any per-round scaling with a ≥ 1" in headline
    assert f"gains {result.to_dict()['beyond']['gain']:.4g}" in next_line
    assert gt.evaluate(result.repaired, result.beyond.client, witness=result.beyond.witness).gain > result.epsilon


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
