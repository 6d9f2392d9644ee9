import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import gametools as gt
from gametools.engines.simulation.engine import Simulator
from gametools.engines.simulation.statistics import Tally
from gametools.game.strategy import Strategy
from tests.engines.simulation.games import dense_quadratics, scenario, table


def estimate_of(rewards, payments, pieces=1):
    tally = Tally()
    for part in zip(np.array_split(rewards, pieces), np.array_split(payments, pieces), strict=True):
        tally.add(*part, np.ones(len(part[0])))
    return tally.estimate(len(rewards))


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_running_moments_match_scipy_at_any_scale(unit):
    generator = np.random.default_rng(0)
    rewards = 1e4 + generator.exponential(size=500)
    payments = rewards / 3 + generator.standard_normal(500)
    found = estimate_of(unit * rewards, unit * payments, pieces=7)
    assert found.reward_gain / unit == pytest.approx(rewards.mean())
    assert found.payment_error / unit == pytest.approx(stats.sem(payments))
    assert found.gain_error / unit == pytest.approx(stats.sem(rewards - payments))
    assert found.correlation == pytest.approx(stats.pearsonr(rewards, payments).statistic)
    assert found.skewness == pytest.approx(stats.skew(rewards - payments))


def test_an_interval_is_students_and_widens_towards_a_long_tail():
    gains = np.random.default_rng(0).exponential(size=40)
    student = stats.t.interval(1 - 0.05 / 5, 39, gains.mean(), stats.sem(gains))
    low, high = estimate_of(gains, np.zeros(40)).interval(0.95, statements=5)
    assert low == pytest.approx(student[0])
    assert high > student[1] + 0.3 * stats.sem(gains)
    assert estimate_of(np.zeros(40), gains).interval(0.95, statements=5) == pytest.approx((-high, -low))


def test_the_band_holds_at_every_multiple_at_once():
    generator, held = np.random.default_rng(0), 0
    multiples = np.tan(np.linspace(-1.55, 1.55, 41))
    for _ in range(400):
        rewards, spare = generator.standard_normal((2, 12))
        estimate = estimate_of(rewards, 0.6 * rewards + spare)
        bands = [estimate.band(multiple, 0.8) for multiple in multiples]
        held += all(low <= 0 <= high for low, high in bands)
    assert stats.binomtest(held, 400, 0.8).pvalue > 0.001


def test_intervals_cover_a_known_gain_as_often_as_stated():
    covered = 0
    for seed in range(300):
        game = scenario(
            {"model": "mean", "optima": [3, 0, 0], "noise_std": 1}, payment__constant=0.1, simulation__seed=seed
        ).game
        low, high = Simulator(game).compare(0, Strategy.of([27 / 19])).gain_interval
        covered += low <= 64 / 171 <= high
    assert stats.binomtest(covered, 300, 0.95).pvalue > 0.001


def test_without_randomness_one_replicate_is_exact():
    changes = {"payment.constant": [10, 20], "payment.epsilon": None, "simulation.replicates": 10**7}
    comparison = Simulator(gt.load("x2", overrides=changes).game).compare(0, Strategy.of([2, 1]))
    assert comparison.gain_interval == (6451 / 128, 6451 / 128)
    assert comparison.estimate.replicates == 1


def exact_utility(optima, start, step, constants, scalings):
    """Client 0's, in fractions."""
    theta, paid, optima = Fraction(start), 0, [Fraction(optimum) for optimum in optima]
    for constant, scaling in zip(constants, scalings, strict=True):
        own, *others = (theta - optimum for optimum in optima)
        own *= Fraction(scaling)
        paid += Fraction(constant) * (own**2 - sum(other**2 for other in others) / len(others))
        theta -= Fraction(step) * (own + sum(others)) / len(optima)
    return -((theta - optima[0]) ** 2) / 2 - paid


@pytest.mark.parametrize("shift", [0, 1e8])
@pytest.mark.parametrize("constant", [0.0, 0.01, 1e12])
def test_the_tolerance_covers_rounding(shift, constant):
    generator = np.random.default_rng(0)
    for _ in range(10):
        *optima, start = shift + generator.standard_normal(4)
        constants, scalings = (np.full(12, constant), 1 + 10.0 ** generator.integers(-14, 1) * generator.random(12))
        changes = {"protocol__rounds": 12, "protocol__start": start, "payment__constant": constant}
        comparison = Simulator(scenario({"optima": optima}, **changes).game).compare(0, Strategy.of(scalings))
        lying, truthful = (exact_utility(optima, start, 0.2, constants, row) for row in (scalings, np.ones(12)))
        assert abs(comparison.gain - (lying - truthful)) <= comparison.tolerance
        assert comparison.tolerance < 1e-10 * (1 + 10 * constant) * (1 + shift)


def test_huge_early_payments_do_not_drown_a_late_lie():
    lie = Strategy.of([1, 1, 1, 1.5])
    small, huge = (
        Simulator(scenario(dense_quadratics(), payment__constant=[early] * 3 + [0.01]).game).compare(0, lie)
        for early in (0, 1e200)
    )
    assert (huge.gain, huge.tolerance) == (small.gain, small.tolerance)


@pytest.mark.parametrize(
    ("clients", "rounds", "step"),
    [
        ({"optima": [0, 1], "noise_std": 0.1}, 30, 3.0),
        ({"optima": [0, 1]}, 2000, 3.0),
        ({"optima": [0, 0], "noise_std": 1e-30}, 30, 3.0),
        ({**table("ridge"), "batch_size": 1}, 60, 2.0),
        ({**table("softmax"), "l2": 1}, 40, 3.0),
    ],
)
def test_truthful_training_that_diverges_is_refused(clients, rounds, step):
    with pytest.raises(gt.InputError, match=r"diverges.*Lower protocol\.step_size"):
        Simulator(scenario(clients, protocol__rounds=rounds, protocol__step_size=step).game)


def test_slowly_growing_losses_are_announced():
    with pytest.warns(gt.GametoolsWarning, match="unstable"):
        Simulator(scenario({"optima": [0, 1]}, protocol__rounds=50, protocol__step_size=2.1).game)


def test_payments_that_overflow_are_refused():
    with pytest.raises(gt.InputError, match=r"Lower payment\.constant"):
        Simulator(scenario({"optima": [0, 1e5]}, payment__constant=1e305).game)


def test_noise_alone_is_not_mistaken_for_divergence():
    game = scenario({"optima": [0, 0], "noise_std": 1e6}, protocol__rounds=200, protocol__step_size=1.9).game
    assert Simulator(game).outcome().diverged == 0


def test_diverged_replicates_are_counted_and_leave_the_gain_unknown():
    game = scenario({**table("ridge"), "batch_size": 1}, protocol__rounds=30).game
    simulator, strategy = Simulator(game), Strategy.of(np.full(30, 12.0))
    comparison, outcome = simulator.compare(0, strategy), simulator.outcome(None, (0, strategy))
    assert 0 < comparison.diverged == outcome.diverged < 256 * simulator.sampler.runs_per_replicate
    assert comparison.gain_interval == comparison.estimate.band(2, 0.95) == (-math.inf, math.inf)
    assert np.isfinite([comparison.gain, *outcome.utilities]).all()
    profiles = np.ones((2, 4, 30))
    profiles[0, 0] = 12
    assert np.isnan(simulator.utilities(profiles)).all(axis=1).tolist() == [True, False]


def test_a_deviation_that_always_overflows_gives_no_nan():
    game = scenario(dense_quadratics(), protocol__rounds=200).game
    comparison = Simulator(game).compare(0, Strategy.of(np.full(200, 1e4)))
    assert comparison.diverged == 256
    assert not np.isnan([comparison.gain, comparison.payment_change, comparison.max_distortion]).any()


def test_memory_does_not_grow_with_the_replicates():
    peaks = []
    for replicates in 10_000, 200_000:
        game = scenario(dense_quadratics(), simulation__replicates=replicates).game
        simulator = Simulator(game)
        simulator.compare(0, Strategy.of([1, 2, 1, 2]))
        tracemalloc.start()
        simulator.compare(0, Strategy.of([1, 2, 1, 2]))
        simulator.outcome()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("changes", "mend"),
    [
        ({"simulation__replicates": 10**7, "protocol__rounds": 10**5}, "simulation.replicates"),
        ({"protocol__local_steps": 10**4, "protocol__rounds": 10**5}, "protocol.local_steps"),
    ],
)
def test_too_much_work_is_refused(changes, mend):
    with pytest.raises(gt.InputError, match=f"past the limit.*{mend}"):
        Simulator(scenario(dense_quadratics(), **changes).game)
