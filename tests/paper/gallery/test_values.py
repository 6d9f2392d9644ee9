"""The figures' data against closed forms and reference values, as committed and as computed now."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gametools.paper.gallery.figures import module_of
from tests.plots.pictures import COMMITTED

QUICK = ("proposition-3", "dynamics", "calibration", "counterexamples", "convergence", "many-clients")


def committed(name):
    return pd.read_csv(COMMITTED / f"{name}.csv")


@functools.cache
def computed(name):
    return module_of(name).compute().reset_index(drop=True)


@pytest.fixture(params=["committed", "computed"])
def data_of(request, monkeypatch):
    """The slow figures are computed on coarser grids."""
    monkeypatch.setattr(module_of("where-lying-pays"), "_CELLS", 8)
    monkeypatch.setattr(module_of("schedules"), "_ROUNDS", (1, 10, 100, 1000, 3000))
    return {"committed": committed, "computed": computed}[request.param]


@pytest.mark.parametrize("name", QUICK)
def test_the_committed_data_is_what_the_toolkit_computes_today(name):
    pd.testing.assert_frame_equal(committed(name), computed(name), check_dtype=False, rtol=1e-6)


def test_proposition_3(data_of):
    series = dict(list(data_of("proposition-3").groupby("series")))

    def mse(scaling):
        return (scaling - 3) ** 2 + (scaling**2 + 2) / 9

    assert_allclose(series["exact"].mse, mse(series["exact"].scaling))
    assert_allclose(series["truthful"].mse, 13 / 3)
    assert_allclose(series["optimum"][["scaling", "mse"]], [[27 / 10, 13 / 3 - 289 / 90]])
    sampled = series["simulated"]
    misses = (sampled.mse - mse(sampled.scaling)).abs() / (sampled.high - sampled.low)
    assert 0 < misses.min() < misses.max() < 1  # an interval is about four standard errors wide


def test_lying_pays_exactly_inside_proposition_3s_boundary(data_of):
    data = data_of("where-lying-pays")
    margin = (1 + data.heterogeneity) * data.heterogeneity - data.noise**2 / 3
    gain = np.maximum(margin, 0) ** 2 / ((1 + data.heterogeneity) ** 2 + data.noise**2)
    grid = data.series == "grid"
    assert_allclose(data.gain[grid], gain[grid], rtol=1e-7)
    assert set(data.gain[grid] > 0) == {True, False}
    assert_allclose(margin[data.series == "boundary"], 0, atol=1e-7)


def test_real_data_gains_fall_linearly_in_the_constant():
    data = committed("real-data")
    assert set(data.protocol) == {"mean", "median", "FedAvg"}
    assert ((data.low <= data.gain) & (data.gain <= data.high)).all()
    assert (data.gain[data.scaling == 1] == 0).all()
    for _, lie in data[data.scaling > 1].groupby(["protocol", "scaling"]):
        slopes = np.diff(lie.gain) / np.diff(lie.constant)
        assert slopes[0] < 0
        assert_allclose(slopes, slopes[0], rtol=1e-5)


def test_real_data_is_current(monkeypatch):
    monkeypatch.setattr(module_of("real-data"), "_SCALINGS", (2,))
    kept = committed("real-data").query("scaling == 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, module_of("real-data").compute(), check_dtype=False, rtol=1e-6)


def test_dynamics_reach_the_known_equilibria(data_of):
    free, charged = (run[run.iteration == run.iteration.max()] for _, run in data_of("dynamics").groupby("constant"))
    assert_allclose(free.scaling, [14 / 3, 1, 20 / 3], rtol=1e-6)
    assert_allclose(free.mse, np.array([218, 203, 335]) / 27, rtol=1e-6)
    assert_allclose(charged.scaling, 1)
    assert_allclose(charged.mse, (charged.optimum - 2 / 3) ** 2 + 1 / 3)


def test_calibration_shows_that_more_payment_can_hurt(data_of):
    data = data_of("calibration")
    gains = np.interp([0.001, 0.005, 0.01, 0.1, 1, 100], data.constant, data.gain)
    assert [float(f"{gain:.3g}") for gain in gains] == [0.897, 0.0553, 0.000937, 0.00807, 0.0795, 7.94]
    assert_allclose(data.upper_bound, data.gain, rtol=0.01)
    inside = data.constant.between(data.low, data.high)
    assert inside.equals(data.gain <= data.epsilon)
    assert inside.equals(data.verdict == "certified")


def test_schedules(data_of):
    data = data_of("schedules").set_index("rounds")
    first = np.log10([1.279, 9.794, 3.111, 4.143]) + np.array([-1, 8, 140, 439])
    assert_allclose(data.log10_theorem6_first[[10, 100, 1000, 3000]], first, rtol=0, atol=2e-4)
    assert (data.log10_theorem6 >= data.log10_theorem6_first).all()
    assert 10 ** data.log10_contraction[1000] == pytest.approx(0.00398, abs=5e-6)
    assert (data.log10_calibrated < data.log10_contraction).all()
    # In one round, with h = γ/N and g = θ_1 − μ_i, truth is best iff
    # C ≥ h (g (θ_2 − μ_i) − h σ²) / (2 (g² + σ²)).
    optima, step = np.linspace(-0.5, 0.5, 10), 0.08
    slopes = 0.5 - optima
    least = np.max(step * (slopes * (0.1 - optima) - step * 0.01) / (2 * (slopes**2 + 0.01)))
    assert least <= 10 ** data.log10_calibrated[1] <= 1.001 * least


def test_counterexamples(data_of):
    x1, x2 = (rows for _, rows in data_of("counterexamples").groupby("instance"))
    assert_allclose(x1.gain, 3 / 8)
    assert_allclose(x1.bound, 7 * np.sqrt(2) * x1.epsilon / 4)
    assert_allclose(x2.gain, 51 / 128 + (8 * np.sqrt(2) - 6) / x2.epsilon)
    assert_allclose(x2.bound, (2 + 2 * np.sqrt(2)) * x2.epsilon)


def test_convergence(data_of):
    plays = dict(list(data_of("convergence").groupby("play")))
    lying, truthful = plays["X5"], plays["truthful"]
    assert_allclose(lying.error, 1 / 50)
    assert_allclose(lying.floor, 1 / 8)
    assert_allclose(lying.theorem9, 16 / 4 / (6 * (4 + lying.t)))
    assert_allclose(lying.repaired, lying.floor + lying.theorem9)
    assert (lying.error > lying.theorem9).equals(lying.t >= 30)

    variances = [0.0]
    for t in range(1, truthful.t.max()):
        variances.append((t / (4 + t)) ** 2 * variances[-1] + (4 / (4 + t)) ** 2 / 2)
    assert_allclose(truthful.error, np.array(variances)[truthful.t - 1] / 2)
    assert_allclose(truthful.theorem9, 16 / (6 * (4 + truthful.t)))


@pytest.mark.parametrize(("series", "power"), [("example 1", -1), ("example 2", -1 / 2)])
def test_the_examples_stay_under_bounds_that_fall_at_their_rates(data_of, series, power):
    data = data_of("many-clients")
    assert ((data.payment < data.payment_bound) & (data.error < data.error_bound)).all()
    last = data[data.series == series].tail(2)
    for quantity in "payment_bound", "error_bound":
        (slope,) = np.diff(np.log(last[quantity])) / np.diff(np.log(last.clients))
        assert slope == pytest.approx(power, abs=0.1), quantity


def test_the_examples_match_closed_forms(data_of):
    for row in data_of("many-clients").itertuples():
        count, distance = row.clients, np.sqrt(1 + row.zeta**2) - 1
        steps = 4 / (4 * (2 + count) / count + np.arange(1, 11))
        later = [np.prod(2 * (1 - steps[t + 1 :]) ** 2) for t in range(10)]
        constants = np.sqrt(2 * np.array(later)) * steps * 9 / (count * 0.1)
        excess = (distance**2 + max(distance - 1, 0) ** 2) * (count / 2) / (count - 1)
        assert row.payment == pytest.approx(constants.sum() * excess)
        kept = np.array([np.prod(1 - steps[t + 1 :]) for t in range(10)])
        variance = (1 + max(distance - 1, 0) ** 2 / 2) / count
        assert row.error == pytest.approx(np.sum((steps * kept) ** 2) * variance / 2)


def test_rules_against_any_message():
    data = committed("rules").pivot(index="rule", columns="lie", values="gain")
    influence = 0.1 / 5 * 0.9 ** np.arange(50)
    assert_allclose(data["any message"]["score"], 0.5**2 * influence.sum() / 2)  # all it gains is its own noise
    assert_allclose(data["any message"][["no payment", "Rule (1)"]], [2.238, 2.993], atol=5e-4)
    assert_allclose(data["pairs"][["Rule (1)", "score"]], [4.214, 1.521], atol=5e-4)
    assert (data[["scalings", "flips", "bias"]].max(axis=1) <= data["any message"] + 1e-9).all()


def test_the_logistic_bound_lies_over_the_gain_and_decides_the_verdict():
    data = committed("logistic")
    assert (data.gain < data.upper_bound).all()
    assert list(data.verdict == "certified") == list(data.upper_bound <= data.epsilon)
    assert list(data.verdict == "violated") == list(data.gain > data.epsilon)
    assert {"certified", "violated"} <= set(data.verdict)
