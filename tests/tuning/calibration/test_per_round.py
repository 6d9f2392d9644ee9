import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar

import gametools as gt
from gametools.engines.select import choose_engine
from gametools.tuning.calibration.linear_program import payment_changes
from tests.checking.games import charged, short_game


@pytest.mark.parametrize(("name", "least_constant"), [("game-a", 0.0094532), ("game-b", 0.0093894)])
def test_zero_gain_for_a_third_of_the_constant_schedule(name, least_constant):
    result = gt.calibrate(gt.load(name).replace({"epsilon": 0}), per_round=True)
    assert gt.check(charged(result.source, result.constants)).verdict == result.verdict == "certified"
    assert result.lower_bound <= result.total == pytest.approx(sum(result.constants))
    assert result.total <= min(50 * least_constant / 3, 1.1 * result.lower_bound)


def test_the_lower_bound_brackets_a_brute_force_optimum():
    scenario = short_game(protocol__rounds=2)

    def least_first(last):
        def excess(first):
            return gt.check(charged(scenario, [first, last])).worst.gain - scenario.epsilon

        return brentq(excess, 1e-3, 0.5, xtol=1e-5) if excess(0.5) < 0 else 1 - last

    result = gt.calibrate(scenario, per_round=True)
    options = {"xatol": 2e-4}
    best = minimize_scalar(lambda last: last + least_first(last), bounds=(0.02, 0.05), options=options).fun
    assert result.verdict == "certified"
    assert result.lower_bound <= best <= result.total <= 1.05 * result.lower_bound


def test_each_rounds_price_is_the_engines_payment_change():
    scenario, lie = gt.load("game-b").replace({"protocol.rounds": 4}), np.array([1, 2.5, -1, 1.2])
    baseline = choose_engine(scenario).baseline([[2]])
    expected = [gt.evaluate(charged(scenario, only), 2, lie).payment_change for only in np.eye(4)]
    prices = payment_changes(baseline.play(lie[:, None]))[:, 0]
    assert prices == pytest.approx(expected, rel=1e-9)
    assert np.all(prices >= expected)


@pytest.mark.parametrize(
    "scenario", [gt.load("x2"), gt.load("game-a").replace({"clients.noise_std": 0.05, "epsilon": 0})]
)
def test_a_schedule_can_work_where_no_multiple_does(scenario):
    assert gt.calibrate(scenario).verdict == "impossible"
    result = gt.calibrate(scenario, per_round=True)
    assert gt.check(charged(scenario, result.constants)).verdict == result.verdict == "certified"
    assert (result.low, result.deviations) == (None, ())


@pytest.mark.parametrize("scenario", [gt.load("x1"), short_game(deviation__scalings="a>=0")])
def test_a_mixture_of_deviations_defeats_every_schedule(scenario):
    result = gt.calibrate(scenario, per_round=True)
    assert result.verdict == "impossible"
    assert sum(each.weight for each in result.deviations) == pytest.approx(1)

    def mean_gain(constants):
        game = charged(scenario, constants)
        return sum(
            each.weight * gt.evaluate(game, each.client, witness=each.witness).gain for each in result.deviations
        )

    # The mean gain is affine in the constants, so these cover all schedules.
    unpaid = mean_gain(0)
    assert unpaid > scenario.epsilon
    assert all(mean_gain(only) >= unpaid for only in np.eye(scenario.game.rounds))


@pytest.mark.parametrize("schedule", ["constant", "adaptive"])
def test_other_kinds_of_deviation(schedule):
    result = gt.calibrate(short_game(epsilon=0.2, protocol__rounds=2, deviation__schedule=schedule), per_round=True)
    assert gt.check(charged(result.source, result.constants)).verdict == result.verdict == "certified"
    assert result.lower_bound <= result.total <= 2 * result.multiple


def test_too_many_rounds_are_refused():
    with pytest.raises(gt.InputError, match="past the limit"):
        gt.calibrate(short_game(protocol__rounds=1001), per_round=True)
