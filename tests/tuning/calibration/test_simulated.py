import math

import numpy as np
import pandas as pd
import pytest

import gametools as gt
from gametools.engines.select import choose_engine
from gametools.payments.rule import above_the_others
from gametools.tuning.calibration.cuts import Cut
from tests.checking.games import charged, mean_game_gain
from tests.games import Location, mean_game


def test_a_simulated_interval_agrees_with_the_formula_and_claims_no_proof():
    result = gt.calibrate(mean_game([3, 0, 0]), engine="simulation")
    assert (result.verdict, result.exit_code, result.interval_proved) == ("no-violation-found", 3, False)
    assert mean_game_gain([3, 0, 0], 1, result.low, 1) <= 0.01 < mean_game_gain([3, 0, 0], 1, 0.8 * result.low, 1)
    assert result.high < math.inf
    assert len(result.probes) <= 8
    for multiple in result.low, result.multiple, result.high:
        assert gt.check(charged(result.source, multiple), engine="simulation").verdict == result.verdict
    assert "Neither end is proved" in " ".join(repr(result).split())


def test_a_plug_in_that_charges_double_needs_half_the_constant():
    noiseless = mean_game([3, 0, 0], noise=0)
    result = gt.calibrate(
        noiseless.replace({"payment.rule": lambda messages: 2 * above_the_others(np.sum(messages**2, axis=-1))})
    )
    assert 2 * result.low == pytest.approx(gt.calibrate(noiseless).low, rel=0.025)


def test_the_distance_rule_deters_a_flip_that_rule_1_cannot_see():
    scenario = mean_game([1, 7, 7], noise=0, scalings=[-1, 1])
    hollow = scenario.replace({"deviation.scalings": "|a|>=1", "simulation.max_scaling": 1})
    assert gt.calibrate(hollow, engine="simulation").verdict == "impossible"
    result = gt.calibrate(hollow.replace({"payment.rule": "distance"}), engine="simulation")
    # The flip moves the mean from 5 to 13/3, and the distance payment from 12 to 64/3.
    assert result.low == pytest.approx((16 - 100 / 9 - 0.01) / (64 / 3 - 12), rel=0.025)


def test_impossible_in_simulation_states_its_confidence():
    result = gt.calibrate(mean_game([3, 1, -1], scalings="a>=0"), engine="simulation")
    assert (result.verdict, result.confidence) == ("impossible", 0.95)
    for constant in np.logspace(-3, 2, 11):
        exactly = charged(result.source, constant)
        assert max(gt.evaluate(exactly, each.client, witness=each.witness).gain for each in result.deviations) > 0.01


def test_sampled_cuts_seldom_rule_out_a_constant_that_works():
    scenario, lie = mean_game([3, 0, 0], constant=0.1), gt.Strategy.of([1.5])
    truth = Cut.measure(choose_engine(scenario), 0.1, 0, lie).allowed[0]
    roots = [
        Cut.measure(choose_engine(scenario.replace({"simulation.seed": seed}), "simulation"), 0.1, 0, lie).allowed[0]
        for seed in range(100)
    ]
    assert sum(root > truth for root in roots) <= 5
    assert min(roots) > 0.8 * truth


def test_noise_that_hides_every_answer_is_not_called_impossible():
    # Client 1's sample is symmetric, so its flip gains exactly 0, with a sampling error that grows with C.
    scenario = mean_game([3, 0, 0], scalings="|a|>=1").replace({"payment.rule": "distance"})
    result = gt.calibrate(scenario, engine="simulation")
    assert result.verdict == gt.check(charged(scenario, result.constants), engine="simulation").verdict != "impossible"


def test_a_users_own_model_has_no_theorem_6():
    rows = pd.DataFrame({"x": [1, 2, 3, 4], "y": [3.0, 3.5, 0.0, -0.5], "site": list("aabb")})
    clients = gt.Clients(model=Location(), data=rows, target="y", client_column="site")
    result = gt.calibrate(gt.Scenario(clients, {"rounds": 1, "step_size": 0.5}, deviation={"scalings": "a>=1"}))
    assert (result.verdict, result.theorem6) == ("no-violation-found", None)
    assert "your own model" in result.notes[-1]


def test_per_round_is_refused_with_a_mend():
    with pytest.raises(gt.InputError, match="drop --per-round"):
        gt.calibrate(mean_game([3, 0, 0]), per_round=True, engine="simulation")
