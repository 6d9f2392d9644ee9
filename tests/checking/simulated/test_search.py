import dataclasses
import json
import math

import numpy as np
import pytest
from scipy import stats

import gametools as gt
from analysis import coverage
from gametools.base.progress import on_progress
from gametools.checking.respond import respond as best_responses
from gametools.checking.simulated.search import simulated_responses
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.simulation.engine import Simulator
from gametools.game.lies import Scalings
from gametools.game.strategy import Strategy
from tests.engines.simulation.games import VARIANTS, dense_quadratics, random_quadratic_game, scenario, table, variant


def respond(chosen, client=0, profile=None):
    return simulated_responses(Simulator(chosen.game), [client], profile).responses[0]


def test_on_random_games_witnesses_reach_the_certified_best_and_intervals_cover():
    shares, covered = [], []
    for seed in range(40):
        chosen = random_quadratic_game(seed, simulation__max_scaling=100)
        best, found = gt.best_response(chosen, 0, engine="exact"), respond(chosen)
        truth = gt.evaluate(chosen, 0, found.witness, engine="exact")
        low, high = found.gain_interval
        assert chosen.game.allows(found.witness)
        if low == high:
            assert abs(found.gain - truth.gain) <= found.tolerance + truth.tolerance
        else:
            covered.append(low <= truth.gain <= high)
        if best.gain > chosen.epsilon and best.is_closed(chosen.epsilon):
            shares.append(truth.gain / best.upper_bound)
    assert len(shares) >= 15
    assert min(shares) >= 0.95
    assert stats.binomtest(sum(covered), len(covered), 0.95, alternative="less").pvalue > 0.001


def test_a_lie_whose_sign_must_change_in_the_right_round():
    chosen = random_quadratic_game(738)
    exact = ExactEngine(dataclasses.replace(chosen.game, lies=Scalings(chosen.game.actions.capped(10))))
    best = best_responses(exact, [0], prove=False).responses[0]
    assert min(best.witness.scalings) < 0 < max(best.witness.scalings)
    assert respond(chosen).gain >= 0.99 * best.gain


def test_a_short_run_of_the_coverage_study_is_in_line_with_its_targets():
    covered, violated = coverage.rates(coverage.MEAN_GAME, client=0, replicates=64, runs=60)
    assert stats.binomtest(round(60 * covered), 60, 0.95, alternative="less").pvalue > 0.001
    assert stats.binomtest(round(60 * violated), 60, 0.025, alternative="greater").pvalue > 0.001


@pytest.mark.parametrize(("name", "gain"), [("x1", 3 / 8), ("proposition-3", 289 / 90)])
def test_known_best_responses(name, gain):
    chosen = gt.load(name)
    assert gt.evaluate(chosen, 0, respond(chosen).witness).gain == pytest.approx(gain, rel=1e-3)


def test_a_gain_of_exactly_epsilon_is_no_violation():
    assert gt.check(gt.load("x1", overrides={"epsilon": 3 / 8}), engine="simulation").verdict != "violated"
    assert gt.check(gt.load("x1", overrides={"epsilon": 0.3749}), engine="simulation").verdict == "violated"


@pytest.mark.parametrize(
    "chosen",
    [
        gt.load("game-a", overrides={"epsilon": 0, "payment.constant": 0.02, "simulation.replicates": 32}),
        scenario({"optima": [0.1, 0.1, 0.1]}, epsilon=0, protocol__start=0.1),
        scenario(dense_quadratics(), epsilon=0, deviation__scalings=[1, 1]),
    ],
)
def test_where_nothing_pays_the_witness_is_the_truth(chosen):
    result = gt.check(chosen, 0, engine="simulation")
    assert result.verdict == "no-violation-found"
    assert (result.worst.witness.kind, result.worst.gain, result.worst.gain_interval) == ("truthful", 0, (0, 0))


def test_added_noise_is_found_where_no_scaling_pays():
    # Client 0 rests at its optimum and wants the other's loss high. Noise of norm ν gains ν² (1/32 − C).
    clients = {"optima": [0, 0], "reward_weights": [[0, -1], [0, 1]]}
    changes = {"protocol__rounds": 1, "protocol__step_size": 0.5, "simulation__noise": "two-point"}
    assert respond(scenario(clients, **changes)).gain == 0
    response = respond(scenario(clients, deviation__max_noise=3, **changes))
    assert response.witness.noise == (3,)
    assert response.gain == pytest.approx(9 * (1 / 32 - 0.02))


def test_a_constant_schedule_gets_the_best_constant_witness():
    chosen = scenario(dense_quadratics(), deviation__schedule="constant", payment__constant=0.005)
    witness = respond(chosen).witness
    assert witness.kind == "constant"
    assert gt.evaluate(chosen, 0, witness).gain == pytest.approx(gt.best_response(chosen, 0).gain, rel=1e-3)


@pytest.mark.parametrize("name", VARIANTS[::4])
@pytest.mark.parametrize("schedule", ["per-round", "constant"])
def test_witnesses_are_legal_and_replay(name, schedule):
    chosen = variant(name, deviation__max_noise=0.3, deviation__schedule=schedule)
    response = respond(chosen, 1)
    replayed = Simulator(chosen.game).compare(1, response.witness)
    assert chosen.game.allows(response.witness)
    assert (replayed.gain, replayed.gain_interval) == (response.gain, response.gain_interval)


def test_asking_for_more_clients_only_widens_the_intervals():
    simulator = Simulator(variant("dense", simulation__replicates=32, payment__constant=0.001).game)
    alone, together = (simulated_responses(simulator, clients).responses[0] for clients in ([2], [2, 0, 1]))
    assert together.gain_interval[0] < alone.gain_interval[0] < alone.gain_interval[1] < together.gain_interval[1]
    assert dataclasses.replace(together, gain_interval=alone.gain_interval) == alone


def test_at_a_profile_gains_are_regrets():
    chosen = scenario({"model": "mean", "optima": [1, -1]}, payment__constant=1 / 8)
    settled = respond(chosen, profile=np.full((2, 1), 4.0))
    assert (settled.witness, settled.gain) == (Strategy.of([4]), 0)
    assert settled.max_distortion == pytest.approx(3)
    # Against 4, a scaling a costs (a − 6)²/4 + a²/8 − 2.
    regretful = respond(chosen, profile=np.array([[2.0], [4.0]]))
    assert regretful.truthful_utility == pytest.approx(-2.5)
    assert (regretful.gain, *regretful.witness.scalings) == pytest.approx((1.5, 4))


def test_a_witness_at_the_search_limit_is_flagged():
    def flagged(**changes):
        return respond(scenario({"model": "mean", "optima": [3, 0, 0]}, payment__constant=0, **changes))

    assert flagged(simulation__max_scaling=2).at_search_limit
    assert not flagged(simulation__max_scaling=2, deviation__scalings=[1, 2]).at_search_limit
    assert not flagged().at_search_limit


def test_a_client_that_profits_from_blowing_up_training_gets_a_witness_that_does_not():
    clients = {"optima": [0, 1, 2], "noise_std": 0.1, "reward_weights": [[0, -1, 0], [0, 1, 0], [0, 0, 1]]}
    changes = {"protocol__rounds": 30, "protocol__step_size": 0.9, "payment__constant": 0}
    result = gt.check(scenario(clients, simulation__replicates=64, **changes), 0, engine="simulation")
    assert (result.verdict, result.worst.diverged) == ("violated", 0)


def test_a_profile_that_diverges_gives_no_nan_and_no_claim():
    chosen = scenario(dense_quadratics(), protocol__rounds=100)
    response = respond(chosen, profile=np.full((4, 100), 1e3))
    assert (response.diverged, response.gain, response.gain_interval) == (256, 0, (-math.inf, math.inf))
    assert not any(isinstance(value, float) and math.isnan(value) for value in vars(response).values())


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"deviation__schedule": "adaptive"}, "open-loop strategies only"),
        ({"protocol__aggregator": "trimmed-mean"}, "cuts 1 of the 4"),
        ({"protocol__step_size": 2.2, "clients__l2": 1}, "does not learn"),
        ({"clients__batch_size": 2, "simulation__replicates": 4}, "may cover less often"),
        ({"protocol__participation": 2, "simulation__replicates": 40}, "simulation.replicates to 60"),
    ],
)
def test_notes_say_what_a_reader_might_miss(changes, note):
    assert note in " ".join(simulated_responses(Simulator(scenario(table("logistic"), **changes).game), []).notes)


def test_digits_deters_every_constant_scaling():
    simulator = Simulator(gt.load("digits", overrides={"simulation.replicates": 4}).game)
    profiles = np.ones((7, 5, 200))
    profiles[:, 4] = np.array([1, 1.01, 1.2, 1.5, 2, 4, 10])[:, None]
    assert np.all(np.diff(simulator.utilities(profiles)[:, 4]) < 0)


def test_check_finds_the_late_lie_on_digits_and_evaluate_replays_it(cli, tmp_path):
    fewer = "--set", "simulation.replicates=32"
    checked = cli("check", "digits", "--client", 4, "--json", *fewer)
    (found,) = checked.json["clients"]
    assert (checked.code, checked.json["engine"]) == (1, "simulation")
    assert np.mean(found["witness"]["scalings"][:100]) < 1.02
    assert np.mean(found["witness"]["scalings"][-10:]) > 1.5
    (tmp_path / "result.json").write_text(json.dumps(checked.json))
    replayed = cli("evaluate", "digits", "--witness", tmp_path / "result.json", "--json", *fewer).json
    assert (replayed["gain"], replayed["gain_interval"]) == (found["gain"], found["gain_interval"])


def test_the_search_announces_its_progress(monkeypatch):
    monkeypatch.setattr("gametools.base.progress._SECONDS_BETWEEN_ANNOUNCEMENTS", 0)
    heard = []
    with on_progress(lambda *news: heard.append(news)):
        respond(gt.load("x2"))
    done, totals = zip(*(news[1:] for news in heard if news[0] == "Searching for client 0"), strict=True)
    assert list(done) == sorted(done)
    assert len(set(done)) > 10
    assert done[0] < totals[0] / 10
    assert done[-1] == totals[0]


def test_a_search_of_many_hours_is_refused_before_it_starts():
    crowd = scenario({"optima": np.arange(5000.0), "noise_std": 1}, protocol__rounds=300)
    with pytest.raises(gt.InputError, match=r"work of the search.*--client"):
        gt.check(crowd, engine="simulation")


@pytest.mark.parametrize(
    ("changes", "thorough", "verdict", "is_short"),
    [
        ({}, False, "violated", True),
        ({}, True, "violated", False),
        ({"epsilon": 10}, False, "no-violation-found", False),
        ({"protocol__aggregator": "median"}, False, "violated", False),
    ],
)
def test_a_search_is_cut_short_only_in_a_smooth_game_whose_verdict_is_settled(changes, thorough, verdict, is_short):
    chosen = scenario(table("logistic"), **{"payment__constant": 0.001, "epsilon": 1e-4, **changes})
    result = gt.check(chosen, 0, engine="simulation", thorough=thorough)
    assert (result.verdict, "short search" in result.searched) == (verdict, is_short)


@pytest.mark.parametrize("seed", range(8))
def test_a_short_search_comes_within_a_hundredth_of_the_exact_gain(seed):
    chosen = random_quadratic_game(seed, clients__noise_std=0, simulation__max_scaling=100)
    found = simulated_responses(Simulator(chosen.game), [0], short=True).responses[0]
    exact = ExactEngine(dataclasses.replace(chosen.game, lies=Scalings(chosen.game.actions.capped(100))))
    assert found.gain >= 0.99 * best_responses(exact, [0], prove=False).responses[0].gain
