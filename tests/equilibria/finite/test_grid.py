"""A scenario's grid game, and the command."""

import itertools

import numpy as np
import pytest

import gametools as gt
from tests.games import mean_game

PENNIES = 'NFG 1 R "" {"Even" "Odd"} {{"heads" "tails"} {"heads" "tails"}} 2 -2 -1 1 -1 1 1 -1'
QUADRATIC = {
    "clients": {"model": "quadratic", "optima": [1, -1], "curvature": 1, "noise_std": 1},
    "protocol": {"rounds": 2, "step_size": 0.5},
}


def pure_scalings(result):
    return [
        tuple(result.grid[shares.index(1)] for shares in equilibrium.strategies)
        for equilibrium in result.equilibria
        if all(1 in shares for shares in equilibrium.strategies)
    ]


def test_the_table_is_the_mean_games_closed_form():
    means, constant, grid = np.array([2.0, 1.0, -1.0]), 0.1, [1, -1, 2.5, 3, 4, 7]
    table = gt.nash(mean_game(means, constant, "|a|>=1"), grid).game.payoffs
    for profile in itertools.product(range(len(grid)), repeat=3):
        scalings = np.take(grid, profile)
        power = scalings**2 * (means**2 + 1)
        error = (scalings @ means / 3 - means) ** 2 + scalings @ scalings / 9
        cost = error + constant * (power - (power.sum() - power) / 2)
        assert table[(slice(None), *profile)] == pytest.approx(-cost, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize(("constant", "scaling", "cost", "verdict"), [(0, 2, 3, "is not"), (1 / 8, 1, 1.5, "is")])
def test_two_hundred_scalings(constant, scaling, cost, verdict):
    result = gt.nash(mean_game([1, -1], constant, "|a|>=1"), "1:2.99:200")
    assert result.complete
    assert (scaling, scaling) in pure_scalings(result)
    assert result.equilibria[pure_scalings(result).index((scaling, scaling))].payoffs == pytest.approx([-cost] * 2)
    assert f"Truthful play {verdict} an equilibrium on this grid" in repr(result)


def test_the_report_names_the_best_lie():
    result = gt.nash(mean_game([3, 0, 0], 0, "|a|>=1"), [1, 2, 2.7, 3])
    assert f"client 0 gains {289 / 90:.4g} with a = 2.7." in repr(result)


def test_three_clients_have_the_known_equilibria():
    result = gt.nash(mean_game([2, 1, -1], 0, "|a|>=1"), "-1,1,14/3,16/3,19/3,20/3")
    assert (result.scope, result.complete, result.payoff_source) == ("pure", True, "rounded")
    assert {(14 / 3, 1, 20 / 3), (16 / 3, -1, 19 / 3)} <= set(pure_scalings(result))
    assert "rounded" in repr(result)


def test_a_simulated_table_is_said_to_be_sampled():
    scenario = gt.load(QUADRATIC, overrides={"simulation.replicates": 20_000})
    sampled, computed = (gt.nash(scenario, [1, 3], engine) for engine in ("simulation", "exact"))
    assert computed.game.payoffs[:, 0, 0] == pytest.approx([-37 / 64] * 2)
    assert sampled.game.payoffs == pytest.approx(computed.game.payoffs, rel=0.05)
    assert (sampled.payoff_source, sampled.engine) == ("sampled", "simulation")
    assert "sampled (20,000 replicates, seed 0)" in repr(sampled)


def test_an_overflowing_profile_is_named():
    scenario = gt.load(QUADRATIC, overrides={"protocol.rounds": 500})
    with pytest.raises(gt.InputError, match=r"overflows when the clients scale by \(1, 100\)"):
        gt.nash(scenario, [1, 100])


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        (None, "needs a grid"),
        ([], "empty"),
        (3, "list of scalings"),
        ([1, 0.5], r"has 0.5, but deviation.scalings allows only \|a\| ≥ 1"),
        ([1, 2, 1.0], "has 1 twice"),
        ([1, float("nan")], "not a number"),
        ("1,,2", "not a number"),
        ("1,1e999999999", "exponent"),
        ("1:2", "LOW:HIGH:COUNT"),
        ("1:2:0.1", "LOW:HIGH:COUNT"),
        ("1:2:1e300", "past the limit of 1,000"),
        (range(1, 10**12), "past the limit of 1,000"),
        ("1:2:100", "past the limit of 2,000,000"),
    ],
)
def test_bad_grids_are_refused(grid, cause):
    with pytest.raises(gt.InputError, match=cause):
        gt.nash(mean_game([2, 1, -1], 0, "|a|>=1"), grid)


def test_the_command_reads_a_file(cli, tmp_path):
    (tmp_path / "pennies.nfg").write_text(PENNIES)
    outcome = cli("nash", tmp_path / "pennies.nfg", "--json")
    assert (outcome.code, outcome.json["scope"], outcome.json["complete"]) == (0, "extreme", True)
    assert outcome.json["equilibria"] == [
        {"strategies": [[0.4, 0.6]] * 2, "exact_strategies": [["2/5", "3/5"]] * 2, "payoffs": [0.2, -0.2], "regret": 0}
    ]
    text = cli("nash", tmp_path / "pennies.nfg").out
    assert text.startswith("The game has exactly 1 extreme equilibrium.")
    assert "heads (p = 2/5), tails (p = 3/5)" in text


def test_the_command_exports_the_table_that_it_solved(cli, tmp_path):
    path = tmp_path / "a.nfg"
    built = cli("nash", "game-a", "--grid", "1,2,3", "--set", "payment.constant=0.001", "--export", path, "--json")
    assert cli("nash", path, "--json").json["equilibria"] == built.json["equilibria"] != []
    scenario = gt.load("game-a", overrides={"payment.constant": 0.001})
    assert gt.read_nfg(path) == gt.nash(scenario, [1, 2, 3]).game


@pytest.mark.parametrize("unit", [1, 0.1, 0.3, 0.7, 1.1, 1e-9, 3.3e7])
def test_rounding_breaks_no_tie(unit):
    """Against a truthful rival the best scaling is 1.5, so 1 and 2 tie exactly, in any unit."""
    result = gt.nash(gt.Scenario({"model": "mean", "optima": [unit, -unit], "noise_std": unit}), [1, 2, 4])
    assert [each.strategies for each in result.equilibria] == [(tuple(pure),) * 2 for pure in np.eye(3)]
    assert "Truthful play is an equilibrium" in repr(result)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["game-a"], "--grid"),
        (["missing.nfg"], "Cannot read"),
        (["pennies.nfg", "--grid", "1,2"], "only to a scenario"),
        (["pennies.nfg", "--effort", "nan"], "effort must be"),
        (["pennies.nfg", "--export", "./pennies.nfg"], "this command reads"),
        (["game-a", "--grid", "1,2", "--export", "scenario.toml"], "must end in .nfg"),
    ],
)
def test_the_command_refuses_bad_input(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pennies.nfg").write_text(PENNIES)
    outcome = cli("nash", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err
    assert [file.read_text() for file in tmp_path.iterdir()] == [PENNIES]
