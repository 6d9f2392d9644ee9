"""The exact engine against closed forms, path enumeration and fractions."""

from fractions import Fraction

import numpy as np
import pytest

import gametools as gt
from tests.checking.exact.reference import enumerate_paths, exact_gain, quadratic, random_game
from tests.games import mean_game

EXACT = {"rel": 1e-10, "abs": 1e-12}


@pytest.mark.parametrize(
    ("scenario", "utilities", "scalings", "gain"),
    [
        (quadratic([-1, 7], rounds=2, constant=[10, 20]), [30551 / 32, -31081 / 32], [2, 1], 6451 / 128),
        (quadratic([1, -1], rounds=2, noise_std=1), [-37 / 64] * 2, [2, 1], 3 / 32),
        (
            quadratic(
                [2, 0, -1], curvature=[1, 2, 3], noise_std=[1, 0, 2], start=1, step=0.25, rounds=3, constant=0.01
            ),
            [-50387 / 28800, 827 / 2400, -1991 / 900],
            [2, 1, 1.5],
            394621 / 4147200,
        ),
    ],
)
def test_reference_games(scenario, utilities, scalings, gain):
    assert gt.evaluate(scenario).utilities == pytest.approx(utilities, **EXACT)
    assert gt.evaluate(scenario, 0, scalings).gain == pytest.approx(gain, **EXACT)


@pytest.mark.parametrize("seed", range(10))
def test_mean_game_costs_follow_their_closed_form(seed):
    rng = np.random.default_rng(seed)
    means, scalings, std, constant = rng.normal(size=4), rng.normal(size=4), rng.random(), rng.random()
    result = gt.evaluate(mean_game(means, constant, "any", std), 0, profile=scalings)
    errors = (scalings @ means / 4 - means) ** 2 + std**2 * (scalings @ scalings) / 16
    squares = scalings**2 * (means**2 + std**2)
    assert result.losses == pytest.approx(errors, **EXACT)
    assert result.payments == pytest.approx(constant * (squares - (squares.sum() - squares) / 3), **EXACT)
    assert result.max_distortion == pytest.approx(abs(scalings[0] - 1) * np.hypot(means[0], std), **EXACT)


@pytest.mark.parametrize("seed", range(40))
def test_any_profile_agrees_with_path_enumeration_and_balances_the_budget(seed):
    rng = np.random.default_rng(seed)
    clients, dimension = [(2, 1), (2, 2), (4, 1), (3, 1)][seed % 4]
    scenario = random_game(rng, rounds=3, clients=clients, dimension=dimension)
    profile, client = rng.normal(1, 1.5, (clients, 3)), seed % clients
    result = gt.evaluate(scenario, client, profile=profile)
    utilities, losses, payments = enumerate_paths(scenario, profile)
    assert result.utilities == pytest.approx(utilities, **EXACT)
    assert result.losses == pytest.approx(losses, **EXACT)
    assert result.payments == pytest.approx(payments, **EXACT)
    assert abs(sum(result.payments)) <= 1e-13 * np.abs(payments).sum()
    profile[client] = 1
    before, _, paid_before = enumerate_paths(scenario, profile)
    assert result.gain == pytest.approx(utilities[client] - before[client], **EXACT)
    assert result.payment_change == pytest.approx(payments[client] - paid_before[client], **EXACT)


@pytest.mark.parametrize("seed", range(60))
def test_tolerance_covers_the_rounding_of_a_gain(seed):
    rng = np.random.default_rng(seed)
    scenario = random_game(rng, rounds=5)
    shift = rng.choice([0, 1e6])
    scenario = scenario.replace(
        {
            "clients.optima": scenario.clients.optima + shift,
            "protocol.start": scenario.game.start + shift,
            "payment.constant": 10 ** rng.uniform(-5, 25, 5),
        }
    )
    scalings = rng.choice([1, -1, 1 + 1e-9, 2.5, 1e3], 5)
    result = gt.evaluate(scenario, 0, scalings)
    assert abs(Fraction(result.gain) - exact_gain(scenario, 0, scalings)) <= result.tolerance


def test_a_gain_keeps_its_digits_under_theorem_6s_constants():
    scenario = gt.load(
        "game-a", overrides={"protocol.rounds": 200, "payment.constant": "theorem6", "payment.epsilon": 0.1}
    )
    scalings = np.append(np.ones(199), 1.5)
    result = gt.evaluate(scenario, 0, scalings)
    assert abs(result.utilities[0]) > 1e20
    assert result.gain == pytest.approx(float(exact_gain(scenario, 0, scalings)), rel=1e-12)
    assert result.tolerance < 1e-10


@pytest.mark.parametrize("dimension", [12, 33])
def test_diagonal_curvature_agrees_with_the_same_game_rotated(dimension):
    rng = np.random.default_rng(0)
    optima, diagonals = rng.normal(size=(3, dimension)), rng.uniform(0.5, 2, (3, dimension))
    rotation = np.linalg.qr(rng.normal(size=(dimension, dimension))).Q
    shared = {"rounds": 8, "step": 0.2, "constant": 0.02, "noise_std": 0.3}
    diagonal = gt.check(quadratic(optima, curvature=diagonals, **shared))
    dense = gt.check(quadratic(optima @ rotation.T, curvature=rotation * diagonals[:, None] @ rotation.T, **shared))
    for left, right in zip(diagonal.clients, dense.clients, strict=True):
        assert left.gain > 0
        assert (left.gain, left.upper_bound) == pytest.approx((right.gain, right.upper_bound), rel=1e-6)


@pytest.mark.parametrize("holdout", [0, 0.4])
@pytest.mark.parametrize("rows_each", [3, 20])
def test_ridge_agrees_with_training_on_the_rows(rows_each, holdout):
    """Three rows of five features make the curvature singular."""
    rng = np.random.default_rng(rows_each)
    features, target = rng.normal(size=(3 * rows_each, 5)), rng.normal(size=3 * rows_each)
    owners = np.repeat(["a", "b", "c"], rows_each)
    clients = gt.Clients(model="ridge", data=features, target=target, client_column=owners, holdout=holdout)
    scenario = gt.Scenario(clients, gt.Protocol(rounds=6, step_size=0.1), gt.Payment(constant=0.01))
    rows, scalings = scenario.game.population.learners.rows, rng.uniform(1, 3, 6)
    theta, paid = np.zeros(6), 0
    for scaling in scalings:
        messages = np.array(
            [own.features.T @ (own.features @ theta - own.target) / len(own.target) for own in rows.training]
        )
        messages[1] *= scaling
        squares = np.sum(messages**2, axis=1)
        paid, theta = paid + 0.01 * (squares[1] - squares[[0, 2]].mean()), theta - 0.1 * messages.mean(axis=0)
    losses = [np.mean((own.features @ theta - own.target) ** 2) / 2 for own in rows.held_out or rows.training]
    result = gt.evaluate(scenario, "b", scalings)
    assert result.engine == "exact"
    assert result.losses == pytest.approx(losses, **EXACT)
    assert result.payments[1] == pytest.approx(paid, **EXACT)
    assert result.gain == pytest.approx(result.utilities[1] - gt.evaluate(scenario).utilities[1], **EXACT)


def test_clients_give_the_same_answer_in_any_batches(monkeypatch):
    scenario = gt.load("game-a", overrides={"payment.constant": 0.001})
    together = [response.gain for response in gt.check(scenario).clients]
    monkeypatch.setattr("gametools.engines.exact.algebra.ENTRIES_PER_BATCH", 100)
    assert [response.gain for response in gt.check(scenario).clients] == pytest.approx(together, **EXACT)
