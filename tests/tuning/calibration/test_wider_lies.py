import numpy as np
import pytest

import gametools as gt
from gametools.checking import respond
from tests.checking.games import base_game, charged, small_logistic_game

WIDER = {
    "biased": {"deviation__messages": "biased", "epsilon": 1.2},
    "any": {"deviation__messages": "any", "epsilon": 1.2},
    "pairs": {"deviation__messages": "any", "deviation__coalition": 2, "epsilon": 1.2, "clients__noise_std": 0.3},
}


@pytest.mark.parametrize("changes", WIDER.values(), ids=WIDER)
def test_each_end_is_certified_and_its_witness_gains_just_beyond_it(changes):
    scenario = base_game(**changes)
    result = gt.calibrate(scenario)
    assert (result.verdict, result.interval_proved) == ("certified", True)
    assert "Not covered:" in repr(result)
    for end, binding, beyond in (result.low, result.binds_low, 0.99), (result.high, result.binds_high, 1.01):
        assert gt.check(charged(scenario, end)).verdict == "certified"
        replayed = gt.evaluate(charged(scenario, beyond * end), binding.client, witness=binding.witness)
        assert replayed.allowed
        assert replayed.gain > scenario.epsilon


@pytest.mark.parametrize("per_round", [False, True])
@pytest.mark.parametrize(("rule", "size"), [("squared-norm", 1), ("squared-norm", 2), ("distance", 2)])
def test_impossible_against_any_message_replays_and_points_to_repair(rule, size, per_round):
    scenario = base_game(deviation__messages="any", deviation__coalition=size, payment__rule=rule)
    result = gt.calibrate(scenario, per_round=per_round)
    assert result.verdict == "impossible"
    assert "gametools repair" in repr(result)
    assert ("coalition " in " ".join(result.report().notes)) == any(each.members[1:] for each in result.deviations)
    for constants in 10 ** np.random.default_rng(0).uniform(-4, 2, (4, 1 + per_round)) * np.ones(2):
        paid = charged(scenario, constants)
        assert max(gt.evaluate(paid, each.client, witness=each.witness).gain for each in result.deviations) > 0.01


@pytest.mark.parametrize("changes", WIDER.values(), ids=WIDER)
def test_a_schedule_against_wider_lies_is_near_its_lower_bound(changes):
    result = gt.calibrate(base_game(**changes), per_round=True)
    assert gt.check(charged(result.source, result.constants)).verdict == "certified"
    assert result.lower_bound <= result.total <= min(1.1 * result.lower_bound, 2 * result.multiple)


def test_coalitions_that_are_not_listed_are_never_certified(monkeypatch):
    monkeypatch.setattr(respond, "MOST_COALITIONS", 2)
    result = gt.calibrate(base_game(**WIDER["pairs"]))
    assert (result.verdict, result.interval_proved) == ("no-violation-found", False)
    assert {(probe.verdict == "certified", probe.upper_bound) for probe in result.probes} == {(False, None)}
    assert "too many to list" in repr(result)


def test_a_formula_of_another_size_needs_the_inverse_constant():
    scaled = gt.calibrate(base_game(payment__formula="1e9*norm2(m)"))
    assert 1e9 * scaled.low == pytest.approx(gt.calibrate(base_game()).low, rel=1e-3)


@pytest.mark.parametrize("rule", ["score", "audited-groves"])
def test_a_rule_without_a_constant_is_sent_to_repair(rule):
    with pytest.raises(gt.InputError, match="gametools repair"):
        gt.calibrate(base_game(payment__rule=rule))


def test_a_logistic_game_is_calibrated_to_a_proof():
    result = gt.calibrate(small_logistic_game())
    assert (result.verdict, result.interval_proved, result.data.rows) == ("certified", True, 24)
    assert result.binds_low.rules_out[1] <= result.low <= 1.5 * result.binds_low.rules_out[1]
    assert gt.check(charged(result.source, result.constants)) == result.check
    assert [each.multiple for each in result.probes if each.upper_bound is not None] == [result.low, result.high]
