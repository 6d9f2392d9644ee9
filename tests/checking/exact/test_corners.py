"""Games at the edge of float64, where an estimate of rounding decides whether a verdict is right."""

from fractions import Fraction

import numpy as np
import pytest

import gametools as gt
from tests.checking.exact.reference import exact_gain, quadratic


def ridge(rows, target, owners, *, rounds, step, start=0, constant=0, **keys):
    clients = gt.Clients(
        model="ridge",
        data=np.array(rows),
        target=np.array(target),
        client_column=np.array(owners),
        standardize=False,
        **keys,
    )
    return gt.Scenario(
        clients,
        gt.Protocol(rounds=rounds, step_size=step, start=start),
        {"constant": constant},
        {"scalings": "|a|>=1"},
        epsilon=0.1,
    )


def gain_on_the_rows(scenario, scalings):
    """Client 0's, in fractions."""
    game, exact = scenario.game, np.vectorize(Fraction, otypes=[object])
    rows = [(exact(own.features), exact(own.target)) for own in game.population.learners.rows.training]

    def utility(played):
        theta, paid = exact(game.start), 0
        for step, constant, scaling in zip(*map(exact, (game.step_sizes, game.constants, played)), strict=True):
            own, other = (x.T @ (x @ theta - y) / len(y) for x, y in rows)
            paid, theta = (
                paid + constant * (scaling**2 * own @ own - other @ other),
                theta - step * (scaling * own + other) / 2,
            )
        errors = rows[0][0] @ theta - rows[0][1]
        return -errors @ errors / (2 * len(errors)) - paid

    return utility(np.array(scalings)) - utility(np.ones(game.rounds))


@pytest.mark.parametrize("size", [1e4, 1e8])
def test_a_direction_that_least_squares_would_drop_still_counts(size):
    features = [[size, 0], [0, 1 / size]] * 2
    scenario = ridge(features, [0, 1, 0, -1], [0, 0, 1, 1], rounds=1, step=size**-2, intercept=False)
    assert gain_on_the_rows(scenario, [4 * size**4]) == pytest.approx(0.25)
    response = gt.best_response(scenario, 0)
    assert response.upper_bound is None or response.upper_bound >= 0.25


def test_a_timestamp_as_a_feature_is_not_certified():
    seconds = np.array([0, 50, 100, 20, 60, 90.0])
    scenario = ridge(1.7e9 + seconds[:, None], seconds / 10, [0, 0, 0, 1, 1, 1], rounds=5, step=3e-19, features=["0"])
    lie = [1.258925411794748e34, 1.3068049314336168, 1.3068049314336168, 1.3075983956687074, -100694934225466.05]
    assert gain_on_the_rows(scenario, lie) > 8
    assert gt.check(scenario).verdict != "certified"


@pytest.mark.parametrize("offset", [0, 1e6, 1e9])
def test_tolerance_covers_the_rounding_of_a_ridge_gradient(offset):
    rng, owners = np.random.default_rng(0), np.repeat([0, 1], 6)
    features, target = rng.normal(size=(12, 1)), offset + rng.normal(size=12) + 3 * owners
    scenario = ridge(features, target, owners, rounds=2, step=0.3, start=[0, offset], constant=0.01)
    result = gt.evaluate(scenario, 0, [2, 3])
    assert abs(Fraction(result.gain) - gain_on_the_rows(scenario, [2, 3])) <= result.tolerance < 1e-3
    proved = gt.best_response(scenario, 0, rigorous=True)
    assert proved.gain <= gain_on_the_rows(scenario, proved.witness.scalings) <= proved.upper_bound


@pytest.mark.parametrize(("epsilon", "rigorous"), [(0, True), (0.01, False)])
def test_the_simulators_rounding_loosens_no_adaptive_verdict(epsilon, rigorous):
    scenario = quadratic([1, -1], rounds=2, noise_std=0.5, constant=[1e13, 0], schedule="adaptive", epsilon=epsilon)
    assert exact_gain(scenario, 0, [1, 2]) > 0.19
    assert gt.check(scenario, rigorous=rigorous).verdict == "violated"


def test_one_clients_huge_reward_hides_no_other_gain():
    scenario = quadratic([1, 3], epsilon=0, scalings="any", reward_weights=[[1e30, 0], [0, 1]])
    assert gt.check(scenario).verdict == "violated"


@pytest.mark.parametrize("offset", [0, 1e4, 1e9])
def test_the_loss_floor_holds_far_from_the_origin(offset):
    scenario = quadratic([[offset + 1, 0], [offset - 0.3, 0]], curvature=[[1, 0], [1, 0]], start=[offset, 0], step=0.3)
    for response in gt.check(scenario).clients:
        assert exact_gain(scenario, response.client, response.witness.scalings) <= response.upper_bound


@pytest.mark.parametrize("width", [1e-5, 1e-11, 1e-15])
def test_the_polynomial_bound_holds_on_a_narrow_box(width):
    ends = [1 - width, 1 + width]
    scenario = quadratic([3, -1], rounds=3, scalings=ends, schedule="constant", constant=0.1)
    for response in gt.check(scenario).clients:
        assert max(exact_gain(scenario, response.client, [end] * 3) for end in ends) <= response.upper_bound


def test_without_noise_an_adaptive_client_is_an_open_loop_one():
    scenario = quadratic([1, -1, 3], rounds=4, constant=1, scalings="|a|>=1", epsilon=0, schedule="adaptive")
    assert gt.check(scenario).verdict == "certified"


def test_a_model_that_starts_at_everyones_optimum_never_moves():
    scenario = quadratic([2, 2], start=2, rounds=3, curvature=[0.1, 2], constant=[0, 1, 1e9], scalings="any", epsilon=0)
    assert gt.check(scenario).verdict == gt.check(scenario, rigorous=True).verdict == "certified"
