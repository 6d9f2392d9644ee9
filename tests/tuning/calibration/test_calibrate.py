import math
import re

import numpy as np
import pytest
from scipy.optimize import brentq

import gametools as gt
from tests.checking.games import charged, mean_game_gain, short_game
from tests.games import mean_game


def verdict_at(result, multiple):
    return gt.check(charged(result.source, multiple * np.array(result.shape))).verdict


def replayed(result, obstacle, multiple):
    scenario = charged(result.source, multiple * np.array(result.shape))
    evaluation = gt.evaluate(scenario, obstacle.client, witness=obstacle.witness)
    assert evaluation.allowed
    return evaluation.gain


def assert_impossible(result):
    assert (result.verdict, result.exit_code, result.constants, result.low) == ("impossible", 1, None, None)
    for multiple in 0, *np.logspace(-6, 6, 13):
        assert max(replayed(result, each, multiple) for each in result.deviations) > result.epsilon


@pytest.mark.parametrize(
    ("name", "epsilon", "least"),
    [("game-a", 0.01, 0.00661), ("game-b", 0.01, 0.00766), ("game-a", 0, 0.0094532), ("game-b", 0, 0.0093894)],
)
def test_least_constants_of_the_reference_games(name, epsilon, least):
    result = gt.calibrate(gt.load(name).replace({"epsilon": epsilon}))
    assert result.low == pytest.approx(least, rel=1e-3)
    assert (result.verdict, result.high, result.interval_proved) == ("certified", math.inf, True)
    assert 1.02 * result.low < result.multiple < 1.1 * result.low
    assert result.constants == (result.multiple,) * 50
    verdicts = [verdict_at(result, share * result.low) for share in (0.99, 1, 1e4)]
    assert verdicts == ["violated", "certified", "certified"]


def test_more_payment_can_hurt_so_both_ends_are_found():
    result = gt.calibrate(gt.load("game-a").replace({"clients.noise_std": 0.05}))
    assert 0.005 < result.low < result.multiple < 0.01 < 0.1 < result.high < 1
    assert [verdict_at(result, end) for end in (result.low, result.high)] == ["certified"] * 2
    assert replayed(result, result.binds_low, 0.999 * result.low) > 0.01
    assert replayed(result, result.binds_high, 1.001 * result.high) > 0.01
    for probe in result.probes:
        assert (probe.gain <= 0.01) == (result.low <= probe.multiple <= result.high)


def test_both_ends_match_the_mean_games_formula():
    result = gt.calibrate(mean_game([1, -1], scalings="any"))
    ends = [brentq(lambda c: mean_game_gain([1, -1], 1, c, -np.inf) - 0.01, 1 / 8, far) for far in (0, 9)]
    assert [result.low, result.high] == pytest.approx(ends, rel=1e-3)
    assert ends[0] <= result.low < result.high <= ends[1]


def test_zero_gain_needs_only_the_first_order_condition():
    result = gt.calibrate(gt.load("proposition-3").replace({"epsilon": 0}))
    assert 17 / 90 <= result.low <= 17 / 90 * 1.001
    assert len(result.probes) <= 4
    assert result.theorem6 is None


def test_an_interval_can_be_a_single_point():
    result = gt.calibrate(mean_game([1, -1], scalings="any", epsilon=0))
    assert (result.verdict, result.low, result.high, result.constants) == ("certified", 1 / 8, 1 / 8, (1 / 8,))


@pytest.mark.parametrize("scenario", [mean_game([3, 0, 0], epsilon=4), mean_game([3, 0, 0], scalings=[1, 1])])
def test_nothing_is_charged_where_nothing_need_be(scenario):
    result = gt.calibrate(scenario)
    assert (result.verdict, result.low, result.high, result.constants) == ("certified", 0, math.inf, (0,))


def test_unbounded_gains_give_way_to_the_constant_that_bounds_them():
    spiteful = mean_game([3, 0, 0], reward_weights=[[0, -1, 0], [0, 1, 0], [0, 0, 1]])
    result = gt.calibrate(spiteful)
    assert result.low == pytest.approx(1 / 9, rel=1e-3)
    assert any(probe.unbounded for probe in result.probes)


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_a_free_sign_flip_is_impossible_to_deter(engine):
    result = gt.calibrate(gt.load("x1"), engine=engine)
    assert_impossible(result)
    (flip,) = result.deviations
    assert (flip.witness.scalings, flip.reward_gain, flip.payment_change) == ((-1,), pytest.approx(3 / 8), 0)


@pytest.mark.parametrize("schedule", ["per-round", "constant"])
@pytest.mark.parametrize("epsilon", [0, 0.05])
@pytest.mark.parametrize("scalings", ["a>=1", "|a|>=1", "a>=0", "any", [0.5, 2], [1, 3], [0, 1]])
def test_every_answer_is_borne_out(scalings, epsilon, schedule):
    result = gt.calibrate(short_game(epsilon=epsilon, deviation__scalings=scalings, deviation__schedule=schedule))
    if result.verdict == "impossible":
        assert_impossible(result)
        return
    assert verdict_at(result, result.multiple) == result.verdict == "certified"
    assert verdict_at(result, result.low) == verdict_at(result, min(result.high, 1e3)) == "certified"
    assert result.low == 0 or verdict_at(result, 0.98 * result.low) == "violated"


def test_two_deviations_can_exclude_each_other():
    result = gt.calibrate(mean_game([3, -2], noise=0, scalings="a>=0"))
    assert min(mean_game_gain([3, -2], 0, c, 0) for c in np.logspace(-4, 2, 400)) > 0.01
    assert_impossible(result)
    assert len(result.deviations) == 2


def test_adaptive_clients_are_judged_as_check_judges_them():
    scenario = short_game(epsilon=0.2, protocol__rounds=2, deviation__schedule="adaptive")
    result = gt.calibrate(scenario)
    assert verdict_at(result, result.multiple) == verdict_at(result, result.low) == result.verdict
    assert result.low >= gt.calibrate(scenario.replace({"deviation.schedule": "per-round"})).low


@pytest.mark.parametrize(
    ("constant", "shape"), [(7, [1] * 4), ([0] * 4, [1] * 4), ([8, 4, 2, 1], [8, 4, 2, 1]), ("theorem6", None)]
)
def test_the_shape_is_the_given_schedule(constant, shape):
    scenario = short_game(payment__constant=constant, payment__epsilon=0.1)
    result = gt.calibrate(scenario)
    assert result.shape == pytest.approx(shape or scenario.game.constants)
    assert result.constants == pytest.approx(result.multiple * np.array(result.shape), rel=1e-12)
    assert [verdict_at(result, share * result.low) for share in (0.99, 1)] == ["violated", "certified"]


def test_a_round_that_is_never_paid_cannot_be_mended():
    assert_impossible(gt.calibrate(short_game(payment__constant=[1, 1, 1, 0])))


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_constant_does_not_depend_on_the_units(scale):
    scaled = mean_game([3 * scale, 0, 0], noise=scale, epsilon=0.01 * scale**2)
    assert gt.calibrate(scaled).low == pytest.approx(gt.calibrate(mean_game([3, 0, 0])).low, rel=1e-3)


def test_theorem_6_stands_beside_the_recommendation():
    scenario = gt.load("game-a").replace({"payment.epsilon": 0.1})
    result = gt.calibrate(scenario)
    assert result.theorem6.constants[0] == pytest.approx(1.9e5, rel=0.02)
    assert result.theorem6.payments == pytest.approx(gt.evaluate(charged(scenario, "theorem6")).payments)
    assert result.payments == pytest.approx(gt.evaluate(charged(scenario, result.multiple)).payments)


@pytest.mark.parametrize("payment", [{"formula": "2*norm2(m)"}, {"rule": "distance"}])
def test_theorem_6_is_not_shown_beside_another_rule(payment):
    result = gt.calibrate(mean_game([3, 0, 0]).replace({"payment": payment}))
    assert (result.verdict, result.theorem6) == ("certified", None)
    assert "Theorem 6" not in repr(result)


def test_a_certificate_for_scalings_shows_what_another_message_gains():
    result = gt.calibrate(gt.load("diabetes"))
    headline, next_line = repr(result).splitlines()[:2]
    assert headline.endswith("C = 0.008, no client can gain more than ε = 1 by any per-round scaling with a ≥ 1.")
    silence, beyond = gt.evaluate(result.check.source, 0, 0).gain, result.to_dict()["beyond"]
    assert beyond["gain"] >= silence == pytest.approx(5443, abs=0.5)
    assert gt.evaluate(result.check.source, beyond["client"], witness=result.beyond.witness).gain == beyond["gain"]
    assert f"gains {beyond['gain']:.4g}" in next_line


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_a_scenario_that_restricts_no_lie_is_calibrated_against_any_message(engine):
    scenario = gt.Scenario({"model": "mean", "optima": [3, 1, -1]})
    result = gt.calibrate(scenario, engine=engine)
    assert_impossible(result)
    assert result.beyond is None
    assert "restricts no lie" in repr(result)


def test_theorem_6_may_be_beyond_float64():
    changes = {"protocol.rounds": 600, "payment.epsilon": 1e-250, "epsilon": 0}
    result = gt.calibrate(gt.load("game-a").replace(changes))
    assert result.to_dict()["theorem6"]["constants"][0] == "inf"
    assert f"e+{math.floor(result.theorem6.log10_constants[0])}" in repr(result)


@pytest.mark.parametrize("arguments", [[], ["--per-round"], ["--set", "payment.constant=[3,2,1.1,1]"]])
def test_the_printed_setting_is_confirmed_when_typed_back(cli, arguments):
    game = ["game-a", "--set", "protocol.rounds=4", "--set", "protocol.step_size=0.4"]
    run = cli("calibrate", *game, *arguments)
    (setting,) = re.findall(r"payment\.constant=(?:\[[^]]*]|\S+)", run.out)
    checked = cli("check", *game, "--set", setting, "--json")
    assert (run.code, checked.json["verdict"]) == (0, "certified")
    assert checked.json["constants"] == cli("calibrate", *game, *arguments, "--json").json["constants"]


def test_json_and_exit_codes(cli):
    answer = cli("calibrate", "proposition-3", "--json").json
    assert (answer["verdict"], answer["high"], answer["shape"]) == ("certified", "inf", [1])
    assert answer["scenario"]["payment"]["rule"] == "squared-norm"
    assert cli("calibrate", "x1").code == 1
    refused = cli("calibrate", "game-a", "--set", "payment.rule=none")
    assert refused.code == 2
    assert "payment.rule=squared-norm" in refused.err
