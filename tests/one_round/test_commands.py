import csv
import json
from fractions import Fraction

import pytest

import gametools as gt
from tests.one_round.known_games import known, source


def test_the_claims_decide_the_exit_code(cli):
    assert cli("check", source("data-vcg.toml")).code == 0
    outcome = cli("check", source("data-vcg.toml"), "--claim", "ir", "--claim", "budget")
    assert outcome.code == 1
    assert outcome.out.startswith("violated: the players receive 8 more than they pay at c_0 = ")


@pytest.mark.parametrize(
    "line", ["check contest --rigorous", "calibrate all-pay --per-round", "check x1 --claim bic", "repair contest"]
)
def test_what_does_not_apply_is_refused(cli, line):
    assert cli(*line.split()).code == 2


def test_a_saved_witness_replays_and_an_edited_one_counts(cli, tmp_path):
    (path := tmp_path / "result.json").write_text(cli("check", "bilateral-trade", "--json").out)
    replayed = cli("evaluate", "bilateral-trade", "--witness", path, "--json").json
    assert (replayed["gain"], replayed["claims"]["dsic"]["gain_exact"]) == (2, "9/2")
    witness, game = json.loads(path.read_text())["claims"]["bic"]["witness"], gt.load("bilateral-trade")
    assert gt.evaluate(game, witness=witness | {"types": {"v_0": 1}, "actions": {"r_0": 10}}).gain == -6.5
    with pytest.raises(gt.InputError, match="r_0 = 5 lies outside its range"):
        gt.evaluate(game, witness=witness | {"actions": {"r_0": 5}})


def effort(utility, players=1, **action):
    keys = {"constant": "C", "parameters": {"C": 1}} if "C" in utility else {}
    return gt.load({"players": players, "utility": utility, "actions": {"a_i": {"truthful": 0} | action}} | keys)


def test_a_finite_game_is_calibrated_exactly():
    assert gt.calibrate(effort("a_i - C*a_i^2", values=[0, 3, 7])).constant_exact == Fraction(1, 3)


def test_a_constant_may_be_irrational():
    found = gt.calibrate(effort("a_i^2 - a_i^4 - C*a_i", low=0, high=1))
    assert (found.verdict, found.constant_exact) == ("certified", None)
    assert found.lower_bound <= 2 / 27**0.5 <= found.constant <= found.lower_bound + 1e-9


def test_a_quadratic_fine_never_stops_a_small_lie():
    assert gt.calibrate(effort("a_i - C*a_i^2", low=0, high=1)).verdict == "impossible"


@pytest.mark.parametrize(("utility", "action"), [("-C^2*a_i", {}), ("min(C, a_i)", {}), ("-C*a_i", {"high": "C"})])
def test_calibrate_refuses_a_constant_that_is_not_linear(utility, action):
    with pytest.raises(gt.InputError, match=r"linear in C|cannot change C"):
        gt.calibrate(effort(utility, **action))


def test_no_payments_make_bilateral_trade_work():
    result = gt.repair("bilateral-trade")
    assert "must receive on average 1.5 more than they pay" in repr(result)
    assert sum(each.weight for each in result.conflicts) == 1
    assert sum(each.weight * each.gain for each in result.conflicts) > 0


@pytest.mark.parametrize("claim", ["bic", "dsic"])
def test_a_repaired_auction_raises_its_virtual_surplus(claim):
    chances = [Fraction(weight, 17) for weight in (7, 5, 3, 2)]
    changes = {"players": 3, "claims": [claim], "types.v_i.probabilities": chances}
    below = [sum(chances[:value]) for value in range(5)]
    virtual = [value - (1 - below[value + 1]) / chances[value] for value in range(4)]
    surplus = sum(virtual[value] * (below[value + 1] ** 3 - below[value] ** 3) for value in range(4))
    result = gt.repair(known("second-price.toml", **changes))
    assert (result.verdict, result.revenue_exact) == ("certified", surplus)


def test_repair_sees_a_cycle_that_floats_cannot():
    rows = "if(k_i = 1, 10, if(k_i = 2, 4, 4 + 10^-13))"
    assert gt.repair(known("contract-menu.toml", **{"define.rows_i": rows})).verdict == "impossible"


def test_repair_takes_irrational_utilities_and_functions():
    menu = {"players": 1, "types": {"v_i": {"values": [1, 2]}}, "actions": {"k_i": {"truthful": "v_i"}}}
    roots = gt.repair(gt.load(menu | {"utility": "v_i*sqrt(k_i)"}))
    assert (roots.verdict, roots.revenue) == ("certified", pytest.approx(2**0.5))
    function = gt.repair(gt.load(menu | {"cost": lambda i, types, actions: -types["v_0"] * actions["k_0"]}))
    assert (function.verdict, function.revenue) == ("certified", 2)


def test_equilibrium_of_cournots_game_and_a_cycle():
    found = gt.equilibrium(effort("a_i*(9 - sum(a_j))", 3, low=0))
    assert ({*found.actions_exact.values()}, found.best_welfare) == ({Fraction(9, 4)}, 81 / 4)
    pennies = gt.equilibrium(effort("if(a_0 = a_1, 1, -1)*(1 - 2*i)", 2, values=[0, 1]))
    assert (pennies.status, pennies.exit_code, pennies.regret) == ("cycling", 3, 2)


def test_rounding_moves_no_player():
    """In floats 0.7 + 0.1 < 0.8, and a flat utility is bumpy far out."""
    shares = [{"truthful": 0.8, "values": [0, 0.7, 0.8]}, {"truthful": 0.1, "values": [0, 0.1]}]
    threshold = {"players": 2, "utility": "if(sum(a_j) >= 0.8, 1, 0) - a_i", "actions": {"a_i": shares}}
    assert gt.equilibrium(gt.load(threshold)).actions == {"a_0": 0.7, "a_1": 0.1}
    flat = gt.equilibrium(effort("if(i = 2, 2, 1)*min(sum(a_j), 4) - a_i", 3, truthful=0.5))
    assert flat.actions == {"a_0": 0.5, "a_1": 0.5, "a_2": 3}


def test_an_equilibrium_may_be_irrational():
    found = gt.equilibrium(effort("sqrt(sum(a_j)) - a_i^2", 3, truthful=1, low=0))
    assert list(found.actions.values()) == [pytest.approx(48 ** (-1 / 3))] * 3
    assert (found.status, found.regret_bound <= 1e-9, found.welfare_exact) == ("converged", True, None)


def test_a_sweep_resumes_and_names_the_claim(cli, tmp_path):
    line = (
        "sweep",
        source("contract-menu.toml"),
        "--vary",
        "C=1,2",
        "--claim",
        "ir",
        "--out",
        tmp_path / "s.csv",
        "--json",
    )
    rows = cli(*line).json["rows"]
    assert [(row["name"], row["verdict"], row["gain"]) for row in rows] == [
        ("ir", "violated", 5),
        ("ir", "certified", 0),
    ]
    assert cli(*line).json["resumed"] == 2
    assert gt.sweep(lambda n: known("second-price.toml", players=n), {"n": [2, 3]}).failed == 0


def test_the_main_figure_holds_the_gain_over_type_and_report(cli, tmp_path):
    outcome = cli("figures", "gain", "play", "--scenario", "bilateral-trade", "--out", tmp_path, "--json")
    assert [each["name"] for each in outcome.json["left_out"]] == ["play"]
    rows = csv.DictReader((tmp_path / "gain.csv").read_text().splitlines())
    gains = {(row["type"], row["action"]): float(row["gain"]) for row in rows}
    assert gains == {("1", "1"): 0, ("1", "10"): -6.5, ("10", "1"): 2, ("10", "10"): 0}


@pytest.mark.parametrize(
    ("command", "name", "across"),
    [
        (gt.check, "contest.toml", "action"),
        (gt.calibrate, "contract-menu.toml", "constant"),
        (gt.repair, "second-price.toml", "true type"),
        (gt.equilibrium, "contest.toml", "round"),
    ],
)
def test_each_result_has_a_plot(command, name, across):
    assert gt.plots.plot(command(known(name))).get_xlabel().startswith(across)
