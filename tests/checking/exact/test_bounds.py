"""No search may beat a bound that ``check`` reports."""

import numpy as np
import pytest

import gametools as gt
from gametools.checking.respond import respond
from gametools.engines.exact.engine import ExactEngine
from tests.checking.exact.reference import brute_force, exact_gain, quadratic, random_game
from tests.games import ACTION_SETS, mean_game, mixed_game
from tests.reference import Reference
from tests.searches import best_bias, best_scalings


@pytest.mark.parametrize("schedule", ["per-round", "constant"])
@pytest.mark.parametrize("scalings", ACTION_SETS, ids=str)
def test_brute_force_never_beats_an_upper_bound(scalings, schedule):
    bounded = 0
    for seed in range(5):
        rng = np.random.default_rng([seed, ACTION_SETS.index(scalings)])
        scenario = random_game(rng, rounds=rng.integers(1, 5), scalings=scalings, schedule=schedule)
        response = gt.best_response(scenario, 0, rigorous=seed == 0)
        assert scenario.game.allows(response.witness)
        assert response.gain == pytest.approx(
            exact_gain(scenario, 0, response.witness.scalings), rel=1e-15, abs=response.tolerance
        )
        if response.upper_bound is not None:
            bounded += 1
            assert brute_force(scenario, 0, rng, samples=400) <= response.upper_bound
    assert bounded >= 3


@pytest.mark.parametrize("lies", ["per-round", "constant", "adaptive", "biased", "any"])
def test_a_mixed_games_witness_replays_and_its_bound_holds(lies):
    bounded, is_scaled = 0, lies not in ("biased", "any")
    for seed in range(400, 410):
        members = (0, 1) if seed % 4 == 0 else (1,)
        changes = {"deviation.schedule" if is_scaled else "deviation.messages": lies}
        scenario = mixed_game(seed, changes | {"deviation.coalition": len(members)}, rounds=2 + seed % 2)
        game, profile = scenario.game, None
        if lies == "per-round" and seed % 3 == 0:
            profile = game.actions.nearest(np.random.default_rng(seed).normal(1, 1, (game.clients, game.rounds)))
        (response,) = respond(ExactEngine(game), [members], profile).responses
        assert game.allows(response.witness)
        if response.witness.policy is None:
            gain = Reference(scenario, members).gain(response.witness, profile)
            assert response.gain == pytest.approx(gain, rel=1e-8, abs=1e-10 + response.tolerance), seed
        if response.upper_bound is not None and (is_scaled or game.dimension <= 8):
            best = best_scalings(scenario, members, profile, starts=4, sweeps=2)[0]
            assert (best if is_scaled else best_bias(scenario, members)) <= response.upper_bound + 1e-9, seed
            bounded += 1
    assert bounded >= 5


@pytest.mark.parametrize("seed", range(8))
def test_no_scaling_gains_under_the_score_rule(seed):
    rng = np.random.default_rng(seed)
    keys = {"constant": 0, "reward_weights": None, "step": rng.uniform(0.1, 1, 3), "scalings": "|a|>=1"}
    scenario = random_game(rng, rounds=3, clients=3 + seed % 2, **keys).replace({"payment.rule": "score", "epsilon": 0})
    assert best_scalings(scenario, sweeps=2)[0] < 1e-12
    result = gt.check(scenario)
    assert (result.verdict, result.worst.upper_bound) == ("certified", 0)


def test_a_small_game_with_a_late_lie_is_certified():
    changes = {"clients.noise_std": 0, "protocol.rounds": 10, "payment.constant": 0.01}
    result = gt.check(gt.load("game-a", overrides=changes))
    assert result.verdict == "certified"
    # An ascent from the truth ends at 0.006321, which is only a local best.
    assert exact_gain(result.source, 4, result.clients[4].witness.scalings) == pytest.approx(0.009011, abs=1e-6)


def test_weak_payments_leave_no_bracket_open():
    best = gt.best_response(quadratic([1, 0, -1], noise_std=1, rounds=40, step=0.3, constant=0.002), 0)
    assert 0 < best.gain <= best.upper_bound < 1.01 * best.gain


def test_a_one_point_action_set_has_no_slack():
    result = gt.check(quadratic([0, 9], rounds=3, start=4, scalings=[1, 1], epsilon=0), rigorous=True)
    assert result.verdict == "certified"
    assert [response.upper_bound for response in result.clients] == [0, 0]


def test_intervals_enclose_the_exact_gain():
    scenario = gt.load("game-a", overrides={"payment.constant": 0.001})
    result = gt.check(scenario, 0, rigorous=True)
    (response,) = result.clients
    assert response.gain <= exact_gain(scenario, 0, response.witness.scalings) <= response.upper_bound
    assert response.upper_bound - response.gain < 1e-9
    assert result.tolerance == 0


def test_intervals_withhold_a_proof_that_rests_on_the_last_bit():
    scenario = mean_game([3, 0, 0], np.nextafter(17 / 90, 0), "a>=1", epsilon=0)
    assert gt.check(scenario, 0).verdict == "certified"
    assert gt.check(scenario, 0, rigorous=True).verdict == "no-violation-found"
