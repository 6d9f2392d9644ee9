"""The search under aggregators that jump. `analysis.robust_aggregators` has the same comparisons at length."""

from dataclasses import replace

import numpy as np
import pytest

import gametools as gt
from analysis.robust_aggregators import grid_gain, krum, noisy_game, one_round_game

OPTIMA = [[1.8, 3.1], [4.6, -1.7], [1.8, -2.1], [-3.5, 2.5], [-3.3, 2.5]]


def own_krum(messages):
    return np.moveaxis(krum(np.moveaxis(messages, (-2, -1), (0, 1))), 0, -1)


def one_round(optima, aggregator, **deviation):
    return gt.Scenario({"optima": optima}, {"rounds": 1, "step_size": 1, "aggregator": aggregator}, None, deviation)


@pytest.mark.parametrize("aggregator", ["krum", own_krum])
def test_the_reference_game_under_krum(aggregator):
    scenario = one_round(OPTIMA, aggregator)
    result = gt.check(scenario, 0)
    assert result.verdict == "violated"
    assert result.clients[0].gain >= 9.295
    assert gt.evaluate(scenario, 0, witness=result.clients[0].witness).gain == result.clients[0].gain


def test_the_reference_game_under_flowers_krum():
    strategy = pytest.importorskip("flwr.server.strategy").Krum(num_malicious_clients=1)
    result = gt.check(one_round(OPTIMA, strategy), 0)
    assert result.clients[0].gain >= 9.295
    assert "sampling of clients" in " ".join(result.notes)


def test_the_reference_game_under_the_geometric_median():
    found = gt.check(one_round([[1, 2], [-1, 0], [1, 0]], "geometric-median"), 0).clients[0]
    assert found.gain == pytest.approx(0.03752636, abs=1e-8)


@pytest.mark.parametrize("seed", [23, 58, 100])
def test_lies_that_lie_off_every_segment_are_found(seed):
    game = one_round_game("krum", seed)
    assert gt.check(game.scenario(), 0).clients[0].gain >= 0.9 * grid_gain(game) > 0


@pytest.mark.parametrize("schedule", ["constant", "per-round"])
def test_a_narrow_window_of_scalings_is_found(schedule):
    def fussy(messages):
        """It listens to client 0 only while that message is just beyond the others' mean."""
        own, others = messages[..., 0, :], messages[..., 1:, :].mean(axis=-2)
        return np.where(np.abs(own / others - 1.12) < 0.01, own, others)

    protocol = {"rounds": 2, "step_size": [1, 1e-9], "aggregator": fussy}
    scenario = gt.Scenario({"optima": [9, 1, 3]}, protocol, None, {"scalings": "a>=0", "schedule": schedule})
    found = gt.check(scenario, 0).clients[0]
    assert found.gain == pytest.approx((7**2 - (9 - 2 * 1.13) ** 2) / 2, rel=0.01)
    assert scenario.game.allows(found.witness)


def test_a_coalition_wins_krum_by_sending_one_message():
    """The message at 0 scores 2² + 2², and a pair at (x, 0) scores x², so it is chosen up to x = √8."""
    result = gt.check(one_round([[6, 0], [6, 0], [0, 0], [-2, 0], [0, -2]], "krum", coalition=2), 0)
    pair = next(each for each in result.coalitions if each.members == (0, 1))
    assert pair.gain >= 0.99 * (6**2 - (6 - 8**0.5) ** 2)


def test_in_noisy_rounds_the_search_beats_a_fixed_false_report():
    protocol = {"rounds": 3, "step_size": 0.5, "aggregator": "krum"}
    scenario = gt.Scenario({"optima": OPTIMA, "noise_std": 0.2}, protocol, simulation={"replicates": 64})
    fixed_report = gt.Strategy.of(np.ones(3), bias=[np.subtract(OPTIMA[0], [2.9, 0.4])] * 3)
    assert gt.check(scenario, 0).clients[0].gain >= gt.evaluate(scenario, 0, witness=fixed_report).gain > 1


def test_a_lie_may_win_by_having_anothers_message_chosen():
    """On a grid, 0.06% of the reports have client 5 chosen in place of client 4. Being chosen gains half as much."""
    optima = np.array([[-4.6, 4], [-2.9, -1.2], [-4.1, -3.4], [1.5, -3], [-2.2, -2.5], [-2.2, 1.6], [-1.8, 4.6]])
    losses = np.sum((optima - optima[0]) ** 2, axis=1) / 2
    assert gt.check(one_round(optima, "krum"), 0).clients[0].gain == pytest.approx(losses[4] - losses[5])


def test_the_studys_own_training_loop_is_the_same_game():
    game = replace(noisy_game(1), noise=0.0, constant=0.01)
    biases = np.random.default_rng(0).normal(size=(10, game.optima.shape[1]))
    theirs = game.gains(np.hstack([np.full((10, 2), 0.5), biases])[..., None], game.noises(0, 1)).item()
    assert gt.evaluate(game.scenario(), 0, witness=gt.Strategy.of([0.5] * 10, bias=biases)).gain == pytest.approx(
        theirs
    )
