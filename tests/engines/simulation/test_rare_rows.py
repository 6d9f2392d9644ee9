import dataclasses
import math

import numpy as np
import pytest
from scipy import stats

import gametools as gt
from analysis.heavy_tails import GAMES, RareGame
from gametools.engines.simulation.draws import Sample
from gametools.engines.simulation.engine import Simulator
from gametools.engines.simulation.statistics import Tally
from gametools.game.strategy import Strategy
from gametools.tuning.calibration.cuts import Cut
from tests.engines.simulation.games import scenario, table

RARE_TARGET = GAMES["A rare target"]
RIVAL = ((1, 1, -1),)


def seeded(game, seed):
    return Simulator(dataclasses.replace(game, simulation=game.simulation.model_copy(update={"seed": seed})))


def test_the_enumeration_matches_the_closed_form():
    mean, square = 1020 / 1001, 1400 / 1001
    curvature = (1 / 16 + 2 * 0.02) * square
    scaling = mean * (mean + 1 / 4) / (4 * curvature)
    assert RARE_TARGET.best == pytest.approx([scaling], rel=1e-5)
    assert RARE_TARGET.gain([scaling]) == pytest.approx(curvature * (scaling - 1) ** 2 / 2)


@pytest.mark.parametrize("seed", range(10))
def test_a_rare_row_neither_fakes_a_violation_nor_hides_one(seed):
    harmless = gt.check(RARE_TARGET.scenario(epsilon=0.14, simulation__seed=seed), 0, engine="simulation")
    assert harmless.verdict == "no-violation-found"
    assert harmless.worst.gain == pytest.approx(0.112892, rel=0.1)
    game = RareGame((((100, 1, 1), (1, 1, 10)), RIVAL))
    paying = gt.check(game.scenario(epsilon=0.00115, simulation__seed=seed), 0, engine="simulation")
    assert paying.verdict == "violated"
    assert game.gain(paying.worst.witness.scalings) == pytest.approx(0.064362, rel=0.02)


@pytest.mark.parametrize("name", GAMES)
def test_intervals_cover_the_enumerated_gain(name):
    rare = GAMES[name]
    game, lie = rare.scenario(simulation__replicates=32).game, np.linspace(2.2, 1, rare.rounds)[::-1]
    lows, highs = np.transpose([seeded(game, seed).compare(0, Strategy.of(lie)).gain_interval for seed in range(30)])
    assert np.all(lows < highs)
    assert np.isfinite(highs - lows).all()
    covered = int(np.sum((lows <= rare.gain(lie)) & (rare.gain(lie) <= highs)))
    assert stats.binomtest(covered, 30, 0.95, alternative="less").pvalue > 0.001


def test_calibration_seldom_rules_out_a_constant_that_works():
    lie, game = Strategy.of([2.25]), RARE_TARGET.scenario(epsilon=RARE_TARGET.gain([2.25])).game
    roots = np.array([Cut.measure(seeded(game, seed), 0.02, 0, lie).allowed[0] for seed in range(40)])
    assert np.sum(roots > 0.02) <= 2
    assert roots.min() > 0.015


def test_evaluate_gives_the_gain_that_check_reported():
    chosen = GAMES["A rare feature, 4 rounds"].scenario()
    found = gt.check(chosen, engine="simulation").clients[0]
    assert gt.evaluate(chosen, 0, witness=found.witness, engine="simulation").gain == found.gain > 0


def test_weighted_means_agree_across_the_adjoint_the_chunks_and_the_truth():
    rare = GAMES["Both have rare rows, 2 local steps"]
    game, profile = rare.scenario(simulation__replicates=2048).game, np.ones((2, 2))
    whole, pieces = Simulator(game), Simulator(game, chunk_numbers=20_000)
    first, second = (simulator.compare(0, Strategy.of([1.2, 2])) for simulator in (whole, pieces))
    assert first.gain_interval == pytest.approx(second.gain_interval, rel=1e-10)
    assert whole.utilities(profile[None])[0] == pytest.approx(whole.outcome().utilities)
    assert whole.outcome().utilities[0] == pytest.approx(rare.utility([1, 1]), rel=0.02)
    sample, plans = Sample(1, 64, tilt=whole.training.tilt), 1.5 + 1e-6 * np.array([[0, 0], [1, 0], [0, 1]])
    plans = np.stack([plans, 0 * plans], axis=1)[:, None]
    differences = whole.sampler.gains(profile, (0,), plans, sample)[1:] / 1e-6
    slopes = whole.sampler.slopes(profile, (0,), plans[0], sample)
    assert slopes.in_plan[0, 0] == pytest.approx(differences, rel=1e-4)


def test_weighted_moments_are_those_of_a_ratio():
    gains, weights = np.random.default_rng(0).exponential(size=(2, 300))
    tally = Tally()
    for part in np.split(np.arange(300), 3):
        tally.add(gains[part], np.zeros(100), weights[part])
    found, mean = tally.estimate(300), np.average(gains, weights=weights)
    residuals = weights * (gains - mean) / weights.mean()
    expected = mean, stats.sem(residuals), stats.skew(residuals)
    assert (found.reward_gain, found.gain_error, found.skewness) == pytest.approx(expected)


def test_an_enormous_row_is_not_mistaken_for_divergence():
    rare = RareGame((((1000, 1, 1), (1, 1, 1e9)), RIVAL))
    assert Simulator(rare.scenario().game).outcome().utilities[0] == pytest.approx(rare.utility([1]), rel=0.01)


def test_tables_without_rare_rows_are_sampled_plainly():
    assert Simulator(scenario({**table("softmax"), "batch_size": 4}).game).sampler.runs_per_replicate == 1


def test_a_sample_that_never_varies_is_no_evidence():
    # The median ignores the noisy client, unless its noise is six standard deviations.
    clients = {"optima": [1, 0, 9], "noise_std": [0, 0, 1]}
    game = scenario(clients, protocol__rounds=1, protocol__aggregator="median", payment__constant=0).game
    comparison = Simulator(game).compare(0, Strategy.of([3]))
    assert comparison.gain == pytest.approx((0.8**2 - 0.4**2) / 2)
    assert comparison.gain_interval == comparison.estimate.band(2, 0.95) == (-math.inf, math.inf)
    assert Simulator(game).compare(0, Strategy.of([1])).gain_interval == (0, 0)


def test_minibatches_of_identical_rows_are_not_random():
    rare = RareGame((((5, 1, 1),), RIVAL))
    assert Simulator(rare.scenario().game).compare(0, Strategy.of([2])).gain_interval == pytest.approx(
        (rare.gain([2]),) * 2
    )
