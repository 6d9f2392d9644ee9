import numpy as np
import pytest

import gametools as gt
from tests.checking.games import short_game
from tests.games import mean_game

STYLES = [{}, {"order": "simultaneous"}, {"damping": 0.5}, {"order": "simultaneous", "damping": 0.3}]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("scenario", "start", "scalings"),
    [
        (mean_game([1, -1]), 1, [2, 2]),
        (mean_game([1, -1], constant=1 / 8), 3, [1, 1]),
        (mean_game([1, -1], noise=0, constant=1 / 8), 1, [4, 4]),
        (mean_game([2, 1, -1]), 1, [14 / 3, 1, 20 / 3]),
        (mean_game([2, 1, -1], scalings="|a|>=1"), [5, -1, 6], [16 / 3, -1, 19 / 3]),
    ],
)
def test_the_mean_games_equilibria(scenario, start, scalings, style):
    result = gt.equilibrium(scenario, start=start, **style)
    assert (result.status, result.exit_code) == ("converged", 0)
    assert np.ravel(result.scalings) == pytest.approx(scalings, abs=1e-6)
    assert max(result.regret) <= result.tolerance
    assert max(result.regret_bound) < 1e-10
    assert len(result.path) == len(result.regret_path) == result.iterations + 1
    assert result.path[-1] == result.scalings


def test_everyone_loses_against_truthful_play():
    result = gt.equilibrium(mean_game([1, -1]))
    assert [*result.utilities, result.global_loss] == pytest.approx([-3, -3, 3])
    assert [*result.truthful_utilities, result.truthful_global_loss] == pytest.approx([-1.5, -1.5, 1.5])
    costs = np.array([218, 203, 335]) / 27
    assert gt.equilibrium(mean_game([2, 1, -1])).utilities == pytest.approx(-costs)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("start", [1, [1, 5]])
def test_linear_growth_without_end_diverges(start, style):
    result = gt.equilibrium(mean_game([1, -1], noise=0), start=start, **style)
    assert (result.status, result.exit_code) == ("diverged", 1)
    assert min(result.scalings) > (10,)


def test_slow_convergence_is_not_divergence():
    slow = mean_game([1, -1], noise=1e-3)
    result = gt.equilibrium(slow, max_iterations=40)
    assert (result.status, result.exit_code, result.iterations) == ("stopped", 4, 40)
    slower = mean_game([1, -1], noise=1e-4)
    assert gt.equilibrium(slower, damping=0.9999, max_iterations=20).status == "stopped"
    assert gt.equilibrium(slow, start=2e6, tolerance=1e-9).status == "converged"


def test_growth_that_meets_a_bound_converges():
    assert gt.equilibrium(mean_game([1, -1], noise=0, scalings=[1, 100])).scalings == ((100,), (100,))


def test_small_steps_are_not_convergence():
    for damping in 1 - 1e-9, 1 - 1e-16:
        result = gt.equilibrium(mean_game([1, -1]), damping=damping, max_iterations=12)
        assert result.status == "stopped"
        assert result.regret == pytest.approx([1 / 8, 1 / 8])


def test_a_growing_oscillation_diverges_and_a_shrinking_one_is_no_cycle():
    style = {"start": 2, "order": "simultaneous", "max_iterations": 30}
    assert gt.equilibrium(mean_game([1, 1, 1], noise=0, scalings="any"), **style).status == "diverged"
    assert gt.equilibrium(mean_game([1, 1], noise=0.01, scalings="any"), **style).status == "stopped"


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_a_cycle_that_damping_breaks(engine):
    twins, style = mean_game([1, 1], noise=0, scalings="a>=0"), {"start": 2, "order": "simultaneous"}
    result = gt.equilibrium(twins, engine=engine, **style)
    assert (result.status, result.exit_code, result.period) == ("cycling", 3, 2)
    assert np.ravel(result.path) == pytest.approx([2, 2, 0, 0, 2, 2], abs=1e-6)
    assert gt.equilibrium(twins, damping=0.5, engine=engine, **style).status == "converged"


def test_a_pursuit_cycles_in_turn():
    # Client 0 wants the mean far from 1, and client 1 wants it at 1.
    result = gt.equilibrium(mean_game([1, 2], noise=0, scalings=[-1, 3], reward_weights=[[-1, 0], [1, 0]]))
    assert (result.status, result.period) == ("cycling", 2)
    assert np.ravel(sorted(result.path[-2:])) == pytest.approx([-1, 1.5, 3, -0.5])


def test_damping_never_leaves_the_hollow_set():
    result = gt.equilibrium(mean_game([1, 7], constant=1, scalings="|a|>=1"), damping=0.5)
    assert np.abs(result.path).min() >= 1
    assert (result.status, result.scalings[0]) == ("converged", (-1,))


def test_an_unbounded_response_or_an_overflow_diverges(cli):
    result = gt.equilibrium(mean_game([1, 2], reward_weights=[[0, -1], [0, 1]]))
    assert (result.status, result.unbounded, result.regret_bound[0]) == ("diverged", (True, False), None)
    for engine in "exact", "simulation":
        run = cli("equilibrium", "game-a", "--start", "1e6", "--engine", engine, "--json")
        assert (run.code, run.json["status"], run.json["regret"]) == (1, "diverged", [None] * 5)


@pytest.mark.parametrize("schedule", ["per-round", "constant"])
def test_no_perturbation_gains_at_an_equilibrium_of_many_rounds(schedule):
    scenario = short_game(payment__constant=0.02, deviation__schedule=schedule)
    result, random = gt.equilibrium(scenario), np.random.default_rng(0)
    assert result.status == "converged"
    assert np.max(result.scalings) > 1
    for client, row in enumerate(result.scalings):
        for reach in 1e-3, 0.1, 1:
            other = np.maximum(row + reach * random.normal(size=1 if schedule == "constant" else 4), 1)
            moved = gt.evaluate(scenario, client, other, profile=result.scalings)
            assert moved.utilities[client] <= result.utilities[client] + 1e-12


@pytest.mark.parametrize("epsilon", [0.01, 0.001])
def test_the_headline_gives_the_proved_regret_and_not_the_searchs_tolerance(epsilon):
    clients = {"optima": [2.4, 2.2, 0.4], "curvature": [1, 0.5, 0.0625], "noise_std": [1, 0, 0]}
    protocol = {"rounds": 3, "step_size": 0.25, "start": 1.5, "weights": [5, 5, 1]}
    scenario = gt.Scenario(clients, protocol, {"rule": "audited-groves"}, epsilon=epsilon)
    result = gt.equilibrium(scenario)
    moved = gt.evaluate(scenario, 2, [-1, -13.456, 37.039], profile=result.scalings)
    assert result.status == "converged"
    assert moved.utilities[2] - result.utilities[2] <= result.proved_regret == max(result.regret_bound)
    assert f"is at most {result.proved_regret:.4g}" in result.summary
    assert f"{result.tolerance:.2g}" not in result.summary
    assert ("more than ε" in result.summary) == (epsilon == 0.001)


def test_the_simulator_finds_the_same_equilibrium_and_proves_nothing():
    result = gt.equilibrium(mean_game([1, -1]), engine="simulation")
    assert (result.status, result.regret_bound, result.proved_regret) == ("converged", (None, None), None)
    assert "no bound is proved" in result.summary
    assert np.ravel(result.scalings) == pytest.approx([2, 2], abs=0.1)
    assert max(high for _, high in result.regret_interval) <= result.tolerance


def test_the_simulators_search_limit_is_no_equilibrium():
    result = gt.equilibrium(mean_game([1, -1], noise=0), engine="simulation")
    assert result.status == "stopped"
    assert "simulation.max_scaling" in result.summary


@pytest.mark.parametrize("wider", [{"deviation.schedule": "adaptive"}, {"deviation.max_noise": 1}])
def test_what_a_profile_cannot_hold_is_measured_apart(wider):
    spiteful = mean_game([1, 1], scalings=[1, 2], reward_weights=[[0, -1], [0, 1]]).replace(wider)
    result = gt.equilibrium(spiteful if "deviation.max_noise" in wider else mean_game([1, -1]).replace(wider))
    assert result.status == "converged"
    assert "any per-round scaling" in result.summary
    assert "noise" not in result.summary
    assert result.unrestricted_regret[0] > 0.05 > result.regret[0]


def test_a_saved_run_is_replayed_and_resumed(cli, tmp_path):
    game, saved = ["proposition-3", "--set", "clients.optima=[2,1,-1]"], tmp_path / "run.json"
    first = cli("equilibrium", *game, "--max-iterations", 2, "--json")
    saved.write_text(first.out)
    assert cli("evaluate", *game, "--witness", saved, "--json").json["utilities"] == first.json["utilities"]
    second = cli("equilibrium", *game, "--start", saved, "--json")
    assert (first.code, second.code, second.json["path"][0]) == (4, 0, first.json["scalings"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"start": 0.5}, "does not allow"),
        ({"start": [1, 2, 3]}, "one per client"),
        ({"start": 1e13}, "Start lower"),
        ({"order": "simultanous"}, "Did you mean"),
        ({"damping": 1}, "nobody would move"),
        ({"damping": float("nan")}, "damping"),
        ({"tolerance": -1}, "tolerance"),
        ({"max_iterations": 2.5}, "whole number"),
        ({"max_iterations": 10**6}, "past the limit"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(gt.InputError, match=cause):
        gt.equilibrium(mean_game([1, -1]), **arguments)
