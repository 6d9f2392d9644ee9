"""The bound as its callers see it: closed forms, real rows, and every refusal."""

import dataclasses
import re

import numpy as np
import pytest

import gametools as gt
from gametools.proofs.convex.bound import MAX_RESOLUTION, caveat, convex_bound, obstacles, stages
from gametools.proofs.convex.conditions import failed_rules
from gametools.proofs.problem import Refusal
from tests.proofs.convex.games import LogCosh, play, reward
from tests.proofs.convex.inequalities import GainProof

PAIR = {
    "clients": {"optima": [-1, 2]},
    "protocol": {"rounds": 1, "step_size": 0.4, "domain": {"radius": 1000}},
    "payment": {"constant": 0.1},
    "deviation": {"scalings": "a>=1"},
}
SHORT = {"protocol.rounds": 3, "protocol.step_size": 0.1, "payment.constant": 0.05, "deviation.scalings": "a>=1"}


def game_of(source, changes):
    return gt.load(source, overrides=changes).game


def own_model(model, **more):
    rows = {"x": [0.5, -1, 2, 1, 0.3, -2], "target": [0.2, -1, 1.5, 0.4, 1, -1], "owner": [0, 0, 0, 1, 1, 1]}
    clients = {"model": model, "data": rows, "client_column": "owner", "l2": 0.1, **more}
    return game_of({"clients": clients}, SHORT)


@pytest.mark.parametrize(
    ("scalings", "constant"), [("a>=1", 0.05), ([1, 2], 0.05), ([1, 2], 0), ("a>=1", 0.2), ([0, 1], 0.5)]
)
def test_one_round_gives_the_best_lie_against_the_rewards_tangent(scalings, constant):
    """Client 0 has g = 1, h = 0.2 and λ = −1.2. So b = a − 1 gains at most (0.24 − 2C) b − Cb²."""
    game = game_of(PAIR, {"deviation.scalings": scalings, "payment.constant": constant})
    slope, b = 0.24 - 2 * constant, np.linspace(game.actions.low - 1, min(game.actions.high, 9) - 1, 10**5)
    best = np.max(slope * b - constant * b**2)
    assert best <= convex_bound(game, 0, rigorous=True) <= best * 1.03 + 1e-5


def test_a_projected_quadratic_game_is_bounded_just_above_its_exact_gain():
    changes = {"clients.optima": [-1, 0, 0.5, 1, 2], "protocol.rounds": 6, "payment.constant": 0.004}
    changes |= {"protocol.step_size": 0.05}
    exact = gt.check(gt.load(PAIR, overrides={**changes, "protocol.domain": None}), client=0).worst.gain
    assert 1e-3 < exact <= convex_bound(game_of(PAIR, changes), 0) < 1.3 * exact


@pytest.mark.slow
def test_the_bundled_scenario_has_a_lie_and_is_certified_at_a_larger_constant():
    game = gt.load("cancer").game
    truthful, lying = play(game, 0, np.array([np.ones(20), [*[1] * 19, 5]]))[0]
    assert lying - truthful > game.epsilon
    assert max(convex_bound(game.with_constants(0.009), client, rigorous=True) for client in range(5)) <= game.epsilon


@pytest.mark.slow
def test_softmax_on_real_rows_is_certified():
    changes = {"clients.model": "softmax", "clients.data": "sklearn:iris", "protocol.rounds": 10}
    game = game_of("cancer", {**changes, "payment.constant": 0.015})
    assert max(convex_bound(game, client) for client in range(5)) <= game.epsilon


def test_a_finer_grid_is_tighter_and_the_bound_repeats():
    game = game_of(PAIR, {"protocol.rounds": 2, "protocol.domain": {"radius": 3}})
    bounds = [convex_bound(game, 1, resolution) for resolution in (0, 1.0, MAX_RESOLUTION, 0)]
    assert bounds[3] == bounds[0] > bounds[1] > bounds[2]


def test_a_game_with_the_same_clients_does_not_inherit_another_path():
    game = game_of(PAIR, {})
    moved = dataclasses.replace(game, start=np.array([1.0]))
    assert convex_bound(game, 0) != convex_bound(moved, 0) == convex_bound(game_of(PAIR, {"protocol.start": 1}), 0)
    other = game_of(PAIR, {"protocol.start": 3, "protocol.step_size": 0.9, "protocol.domain": None})
    assert convex_bound(dataclasses.replace(other, population=game.population), 0) == convex_bound(other, 0)


def test_each_stage_covers_the_reach_of_its_own_round():
    game = game_of(PAIR, {"protocol.rounds": 3, "deviation.scalings": [1, 2], "payment.constant": 0})
    last_nodes = [stage.cost_to_go.nodes[-1] for stage in stages(game, 1)]
    assert np.all(last_nodes[::-1] >= GainProof(game, 1).reach.models)


def test_the_last_costate_is_the_slope_of_the_reward_on_held_out_rows():
    game = own_model("ridge", holdout=0.3)
    final, steps = play(game, 0, np.ones((1, 3)))[1][-1], np.eye(2)
    slopes = (reward(game, 0, final + steps) - reward(game, 0, final - steps)) / 2
    assert next(stages(game, 0)).costate == pytest.approx(slopes)


@pytest.mark.parametrize(("client", "resolution"), [(0, -1), (0, MAX_RESOLUTION + 1), (0, 0.5), (-1, 0), (2, 0)])
def test_a_client_or_resolution_out_of_range_is_refused(client, resolution):
    with pytest.raises(Refusal, match="resolution from 0 to"):
        convex_bound(game_of(PAIR, {}), client, resolution)


def test_a_negative_constant_is_refused():
    assert obstacles(game_of(PAIR, {"deviation.scalings": [1, 2]}).with_constants(-0.1)) != []


def test_a_search_can_give_up_early():
    game = game_of(PAIR, {"payment.constant": 0.05})
    assert convex_bound(game, 0, give_up_above=1) == convex_bound(game, 0)
    with pytest.raises(Refusal, match=r"passes 0\.01"):
        convex_bound(game, 0, give_up_above=0.01)


@pytest.mark.parametrize(
    ("source", "changes", "cause"),
    [
        (PAIR, {"clients.noise_std": [0, 0.1]}, "noise_std = 0"),
        (PAIR, {"protocol.aggregator": "median"}, "protocol.aggregator"),
        (PAIR, {"protocol.local_steps": 2}, "protocol.local_steps"),
        (PAIR, {"protocol.momentum": 0.5}, "protocol.momentum"),
        (PAIR, {"payment.rule": "distance"}, "Rule (1)"),
        (PAIR, {"deviation.max_noise": 0.1}, "deviation.max_noise"),
        (PAIR, {"protocol.rounds": 2, "payment.constant": [0.1, 0]}, "positive in every round"),
        (PAIR, {"protocol.rounds": 5000}, "too large"),
        (PAIR, {"protocol.step_size": 2.01}, "Lower protocol.step_size to 1.99"),
        ("cancer", {"clients.batch_size": 8}, "Remove clients.batch_size"),
        ("cancer", {"protocol.step_size": 1}, "Lower protocol.step_size to 0.5"),
    ],
)
def test_a_failed_condition_is_named_and_gets_no_bound(source, changes, cause):
    game = game_of(source, changes)
    (obstacle,) = obstacles(game)
    assert cause in obstacle
    with pytest.raises(Refusal, match=re.escape(cause)):
        convex_bound(game, 0)


def test_the_limits_on_work_and_on_memory_refuse_large_games():
    game = game_of("cancer", {})
    fits, too_long = (dataclasses.replace(game, step_sizes=np.full(rounds, 0.1)) for rounds in (830, 840))
    assert list(failed_rules(fits)) == []
    assert "1 times too large" in next(failed_rules(too_long))
    wide = game_of(PAIR, {"clients.optima": np.ones((2, 1000)), "protocol.rounds": 1500})
    assert "is 2 times too large" in next(failed_rules(wide))


def test_the_penalty_counts_twice_in_the_step_condition():
    """The one feature is ±2, so H₀ = 1. With m = 1.5 the longest step is 2/(1 + 3)."""
    rows = {"x": [2, -2], "target": [0, 1], "owner": [0, 1]}
    game = own_model("logistic", data=rows, l2=1.5, standardize=False, intercept=False)
    assert obstacles(dataclasses.replace(game, step_sizes=np.array([0.1, 0.499, 0.1]))) == []
    assert obstacles(dataclasses.replace(game, step_sizes=np.array([0.1, 0.501, 0.1]))) != []


def test_the_step_that_an_obstacle_offers_is_just_short_enough():
    (obstacle,) = obstacles(game_of("cancer", {"protocol.step_size": 1}))
    offered = float(obstacle.split()[-3])
    assert obstacles(game_of("cancer", {"protocol.step_size": offered})) == []
    assert obstacles(game_of("cancer", {"protocol.step_size": offered * 1.01})) != []


def test_a_game_whose_gain_is_unbounded_is_refused():
    """A huge first lie makes the other client's steep gradient, and so its payment, as large as one likes."""
    game = game_of(
        PAIR, {"clients.curvature": [0.1, 4], "protocol.rounds": 8, "protocol.domain": None, "protocol.step_size": 0.9}
    )
    utilities = play(game, 0, np.array([[size, *[1] * 7] for size in (1, 1e4, 1e6)]))[0]
    assert utilities[2] - utilities[0] > 1000 * (utilities[1] - utilities[0]) > 0
    with pytest.raises(Refusal, match="huge lies"):
        convex_bound(game, 0)


def test_numbers_that_overflow_are_refused():
    with pytest.raises(Refusal, match="range of floats"):
        convex_bound(game_of(PAIR, {"protocol.step_size": 1e-70, "deviation.scalings": [1, 2]}), 0)


def test_declared_constants_give_a_bound_with_a_caveat():
    game = own_model(LogCosh())
    assert 0 < convex_bound(game, 0) < 0.01
    assert "your word" in caveat(game)
    assert caveat(game_of(PAIR, {})) is None
    assert caveat(own_model("ridge")) is None
    with pytest.raises(Refusal, match="Rounding inside"):
        convex_bound(game, 0, rigorous=True)


@pytest.mark.parametrize(("key", "factor"), [("smoothness", 0.7), ("hessian_lipschitz", 0.3), ("gradient_bound", 0.7)])
def test_a_declared_constant_that_is_too_small_is_refused(key, factor):
    with pytest.raises(Refusal, match=f"{key} = .* is too small"):
        convex_bound(own_model(LogCosh(**{key: factor})), 0)


def test_an_overflow_in_a_model_is_refused_only_if_it_spoils_the_gradient():
    class ByExponentials(LogCosh):
        def gradient(self, theta, features, target):
            odds = np.exp(2 * self.errors(theta, features, target))
            slopes = 1 - 2 / (odds + 1) if self.factors else (odds - 1) / (odds + 1)
            return np.einsum("...n,...np->...p", slopes, features) / target.shape[-1]

    far = {"start": np.array([400.0, 0.0])}
    assert convex_bound(dataclasses.replace(own_model(ByExponentials(smoothness=1)), **far), 0) >= 0
    with pytest.raises(Refusal, match="not finite"):
        convex_bound(dataclasses.replace(own_model(ByExponentials()), **far), 0)


def test_a_model_that_is_not_convex_is_refused():
    class Wavy(LogCosh):
        def gradient(self, theta, features, target):
            return np.sin(theta) / 10

    with pytest.raises(Refusal, match="not convex"):
        convex_bound(own_model(Wavy()), 0)


@pytest.mark.parametrize("declared", [None, {"smoothness": 1}, {"smoothness": np.nan, "hessian_lipschitz": 1}])
def test_a_declaration_that_is_not_one_is_an_obstacle(declared):
    model = LogCosh()
    model.convex_constants = lambda features, target: declared
    (obstacle,) = obstacles(own_model(model))
    assert "return a dict of numbers" in obstacle


def test_a_model_that_declares_nothing_is_told_how_to():
    silent = type(
        "Silent",
        (),
        {key: value for key, value in vars(LogCosh).items() if key != "convex_constants" and callable(value)},
    )
    (obstacle,) = obstacles(own_model(silent()))
    assert "convex_constants(features, target)" in obstacle
