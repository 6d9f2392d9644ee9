import mpmath
import numpy as np
import pytest

import gametools as gt
from gametools import paper


@pytest.mark.parametrize(
    ("rounds", "first"), [(10, "0.1279"), (100, "9.794e8"), (1000, "3.111e140"), (3000, "4.143e439")]
)
def test_theorem_6_constants_do_not_overflow(rounds, first):
    setting = paper.Setting(clients=10, rounds=rounds, epsilon=0.1)
    assert paper.log10_theorem6_constants(setting)[0] == pytest.approx(float(mpmath.log10(first)), abs=2e-4)


def test_the_bounds_match_their_formulas_in_arbitrary_precision():
    setting = paper.Setting(
        **{"clients": 4, "rounds": 3000, "epsilon": 0.3, "convexity": 0.5, "smoothness": 2, "lipschitz": 3},
        **{"diameter": 5, "noise": 0.7, "noise_lipschitz": 0.2, "noise_growth": 1.5},
        **{"gradient_gap": 1.1, "variance_gap": 0.4},
    )
    offset = 4 * 2 * (2 * 1.5 + 4) / (0.5 * 4)
    total, later = 0, mpmath.mpf(1)
    for t in range(3000, 0, -1):
        size = 4 / (0.5 * (offset + t))
        total += size * mpmath.sqrt(later)
        later *= 2 * (1 - size + size**2 * (4 + 0.04))
    constants, rest = mpmath.sqrt(2) * 3 * total / (4 * 0.3), 0.09 + 2 * 1.21 + 0.16
    expected = {
        paper.log10_step_sum: total,
        paper.log10_theorem6_bound: constants * 0.09,
        paper.log10_proposition8_bound: constants * (rest + 0.6 * 10.7),
        paper.log10_proposition8_repaired_bound: constants * (rest + 0.6 * 9.49**0.5),
    }
    for function, value in expected.items():
        assert function(setting) == pytest.approx(float(mpmath.log10(value)), abs=1e-8)
    assert paper.theorem9_steps(setting)[0] == pytest.approx(size)
    assert paper.theorem9_bound(setting) == pytest.approx(32 * (0.09 + 0.49 + 1.5 * 1.21) / (3 * (offset + 3000)))
    raised = 4 * 2 * (4 + 4 * 1.5) / (0.5 * 4) - 1
    assert paper.theorem9_repaired_bound(setting, 7, first_gap=2) == pytest.approx(
        0.09 + 32 * (4 * 0.09 + 0.49 + 1.5 * 1.21) / (3 * (raised + 7)) + 2 * ((raised + 1) / (raised + 7)) ** 4
    )


@pytest.mark.parametrize(("curve", "name", "lie"), [(paper.x1, "x1", -1), (paper.x2, "x2", [2, 1])])
def test_the_gain_curves_match_the_engine(curve, name, lie):
    epsilons = [0.001, 0.03, 2]
    for epsilon, actual, claimed in zip(epsilons, *curve(epsilons), strict=True):
        scenario = gt.load(name).replace({"payment.epsilon": epsilon})
        assert actual == pytest.approx(gt.evaluate(scenario, 0, lie).gain)
        assert claimed == pytest.approx(epsilon**2 * scenario.game.constants.sum())


def test_x5_keeps_its_floor_between_the_claim_and_the_repair():
    actual, claimed, repaired = paper.x5([1, 2, 30, 3000])
    scenario = gt.Scenario({"optima": [1, -1]}, {"rounds": 29, "step_size": "theorem9"})
    assert np.mean(gt.evaluate(scenario, 0, 1.5).losses) - 0.5 == pytest.approx(actual[2])
    assert actual == pytest.approx([0, 0.02, 0.02, 0.02])
    assert claimed[2] < actual[2] < repaired.min()


@pytest.mark.parametrize(
    "change",
    [{"epsilon": 0}, {"rounds": 10**9}, {"rounds": 2.5}, {"convexity": 2}, {"noise": -1}, {"step_size": [1, 2]}],
)
def test_a_bad_setting_is_refused(change):
    with pytest.raises(gt.InputError, match=next(iter(change))):
        paper.Setting(**{"clients": 2, "rounds": 3, "epsilon": 0.1, **change})


@pytest.mark.parametrize(("curve", "at"), [(paper.x1, 0), (paper.x2, "a"), (paper.x5, 0), (paper.x5, 1e12)])
def test_a_bad_point_on_a_curve_is_refused(curve, at):
    with pytest.raises(gt.InputError):
        curve(at)
