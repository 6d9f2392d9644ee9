import numpy as np
import pytest

import gametools as gt
from gametools.engines.alone import alone_utilities
from gametools.engines.select import choose_engine
from tests.games import base_game, mean_game, mixed_game

UNPAID = {"payment": {"rule": "none"}, "protocol.weights": None, "protocol.participation": None}


def by_silencing_the_others(scenario, engine):
    """The mean of messages scaled by N for one client and by 0 for the rest is that client's own message."""
    game = scenario.game
    profiles = np.repeat(game.clients * np.eye(game.clients)[:, :, None], game.rounds, axis=2)
    return np.diagonal(choose_engine(scenario.replace(UNPAID), engine).utilities(profiles))


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_reference_values(engine):
    assert alone_utilities(choose_engine(gt.load("x2"), engine)) == pytest.approx([-1 / 32, -49 / 32])
    assert alone_utilities(choose_engine(gt.load("diabetes"), engine), [0]) == pytest.approx([-1304], abs=0.5)


def test_in_the_mean_game_a_client_alone_has_its_own_variance():
    assert alone_utilities(choose_engine(mean_game([3, 0, 0], noise=[1, 2, 3]))) == pytest.approx([-1, -4, -9])


@pytest.mark.parametrize("seed", range(40))
def test_the_recursion_agrees_with_a_federation_in_which_the_others_are_silent(seed):
    scenario = mixed_game(seed)
    alone = alone_utilities(choose_engine(scenario, "exact"))
    assert alone == pytest.approx(by_silencing_the_others(scenario, "exact"), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_the_engines_agree(seed):
    scenario = mixed_game(seed, {"simulation.replicates": 20_000})
    exact, sampled = (alone_utilities(choose_engine(scenario, engine)) for engine in ("exact", "simulation"))
    assert sampled == pytest.approx(exact, rel=0.05, abs=0.02)


def test_a_classifier_under_a_median_trains_alone_by_projected_descent():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(60, 2))
    clients = {"model": "logistic", "data": features, "target": 1 * (features[:, 0] > 0), "count": 3, "holdout": 0.25}
    protocol = {"rounds": 8, "step_size": 0.8, "domain": {"radius": 0.7}, "momentum": 0.3, "local_steps": 2}
    scenario = gt.Scenario(clients, protocol)
    robust = choose_engine(scenario.replace({"protocol.aggregator": "median"}))
    assert alone_utilities(robust) == pytest.approx(by_silencing_the_others(scenario, "simulation"))


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_a_client_whose_own_training_diverges_has_no_value(engine):
    scenario = base_game({"clients.curvature": [0.1, 10, 0.1], "protocol.rounds": 600, "clients.noise_std": 0})
    assert np.isnan(alone_utilities(choose_engine(scenario, engine))).tolist() == [False, True, False]


def test_thousands_of_clients():
    optima = np.linspace(-1, 1, 5000)
    scenario = gt.Scenario({"optima": optima}, {"rounds": 3, "step_size": 0.5, "start": 2})
    assert alone_utilities(choose_engine(scenario)) == pytest.approx(-(((2 - optima) / 8) ** 2) / 2)
