import json
import tomllib
from pathlib import Path

import pytest

import gametools as gt
from tests.one_round.enumeration import assert_agrees

KNOWN = {game["name"]: game for game in tomllib.loads(Path(__file__).with_name("games.toml").read_text())["games"]}
RULE_ONE = tomllib.loads(KNOWN["squared-norm"]["toml"])
ALL = {"expected_cost", "best_response", "gain", "threshold", "equilibrium"}
UNEQUAL = ALL - {"equilibrium"}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def changed(**changes):
    """The mean game under Rule (1). A table's entries are added to its own, and None removes a key."""
    tables = {key: RULE_ONE[key] | changes[key] for key in ("random", "define") if isinstance(changes.get(key), dict)}
    return {key: value for key, value in (RULE_ONE | changes | tables).items() if value is not None}


@pytest.fixture
def derive(tmp_path):
    def run(game, assume=()):
        text = game if isinstance(game, str) else "\n".join(f"{key} = {toml(value)}" for key, value in game.items())
        (tmp_path / "game.toml").write_text(text, "utf-8")
        return gt.derive(tmp_path / "game.toml", assume)

    return run


@pytest.mark.parametrize("name", KNOWN)
def test_known_games_give_their_results(derive, name):
    known = KNOWN[name]
    derived = derive(known["toml"])
    assert set(derived.results) == set(known["expected"]) == ALL - set(derived.missing)
    for key, expected in known["expected"].items():
        assert gt.prove(f"({derived.results[key]}) = ({expected})", known["assume"]).verdict == "proved"


WEIGHTED = {
    "symbols": ["mu_i", "w_i", "sigma", "C"],
    "assume": ["N >= 2", "w_i > 0", "sigma > 0", "C >= 0"],
    "define": {"theta": "sum(w_j*m_j)/sum(w_j)"},
}
LEAVE_ONE_OUT = {"q_i": "(m_i - sum_others(m_j)/(N - 1))^2", "fee_i": "C*(q_i - sum_others(q_j)/(N - 1))"}
SHARED = {"symbols": ["mu", "sigma", "C"], "random": {"x_i": {"mean": "mu", "variance": "sigma^2"}}}
SHARED_COST = "(theta - mu)^2 + payment_i"


@pytest.mark.parametrize(
    ("changes", "results"),
    [
        (WEIGHTED, UNEQUAL),
        (WEIGHTED | {"players": 3}, UNEQUAL),
        (SHARED | {"players": 4, "cost": SHARED_COST}, ALL),
        ({"define": LEAVE_ONE_OUT, "cost": "(theta - mu_i)^2 + fee_i"}, {"expected_cost", "best_response", "gain"}),
        ({"define": {"d_i": "sum((m_i - m_j)^2)"}, "cost": "d_i + sum(d_j)/N + payment_i"}, UNEQUAL),
        ({"truthful": "mu_i", "define": {"m_i": "a_i + x_i"}, "assume": ["N >= 2", "mu_i > 0", "C >= 0"]}, UNEQUAL),
        (
            {"random": {"x_i": {"mean": "mu_i", "variance": "sigma^2 + a_i^2*mu_i^2"}}, "define": {"m_i": "x_i"}},
            {"expected_cost"},
        ),
        (
            {"random": {"z_i": {"mean": "1", "variance": "mu_i^2"}}, "cost": "(theta*sum(z_j) - 1)^2 + payment_i"},
            UNEQUAL,
        ),
        (SHARED | {"cost": "exp(a_i) - sigma*a_i", "constant": None}, ALL - {"threshold"}),
        # The first root that SymPy offers is complex.
        (SHARED | {"cost": "exp(2*a_i) - 3*a_i", "constant": None}, ALL - {"threshold"}),
    ],
)
def test_other_games_agree_with_enumeration(derive, changes, results):
    game = changed(**changes)
    derived = derive(game)
    assert set(derived.results) == results
    assert_agrees(game, derived, 0)


@pytest.mark.parametrize(
    ("changes", "result", "reason"),
    [
        ({"cost": "-(theta - mu_i)^2"}, "best_response", "second derivative is positive"),
        ({"cost": "theta"}, "gain", "second derivative is positive"),
        ({"assume": ["N >= 2", "sigma > 0"]}, "best_response", "fails at C = -"),
        ({"assume": ["N >= 2", "C >= 0"]}, "best_response", "sigma = 0"),
        ({"cost": "a_i^2 + abs(a_i)"}, "best_response", "derivative"),
        ({"cost": "a_i^2 + a_i + sqrt(a_i^2)"}, "best_response", "smooth"),
        ({"cost": "a_i^3/a_i"}, "best_response", "defined"),
        ({"cost": "a_i^4 + a_i^2 + a_i"}, "best_response", "no formula"),
        ({"cost": "exp(a_i) + 2*a_i"}, "best_response", "no formula"),  # its only roots are complex
        (SHARED | {"cost": "log(1 + exp(a_i)) + a_i/3"}, "equilibrium", "no formula"),
        ({"cost": "(a_i - 2)^2 - C*a_i"}, "threshold", "grows with C"),
        ({"cost": "(a_i - 2)^2 + C^2*a_i"}, "threshold", "not linear"),
        # Convex under the assumption, but at C = 0, where the slope at truth is 0, every action gains.
        ({"cost": "(C - 1)*(a_i - 1)^2 + C*a_i", "assume": "C > 1"}, "threshold", "convex"),
        (SHARED | {"cost": "(a_i - sum(a_j)/N)^2"}, "equilibrium", "just one root"),
        (SHARED | {"cost": "a_i^2*(2*sum_others(a_j)/(N - 1) - 1)"}, "equilibrium", "just one root"),
    ],
)
def test_an_unproved_result_is_left_out_with_its_reason(derive, changes, result, reason):
    derived = derive(changed(**changes))
    assert result not in derived.results
    assert reason in derived.missing[result]
    assert reason in repr(derived)


def test_a_further_assumption_completes_a_proof(derive):
    assert set(derive(changed(assume=["N > 1", "sigma > 0"]), "C >= 0").results) == UNEQUAL


def test_what_holds_of_one_player_is_not_taken_to_hold_of_all(derive):
    game = changed(cost="a_i^2*sum_others(mu_j - sum(mu_j)/N)", assume=["N >= 2"])
    assert "best_response" not in derive(game, "mu_i > mu_bar").results
    assert "best_response" in derive(game, "mu_i < mu_bar").results


def test_a_symbol_named_like_the_number_of_players_is_pointed_out(derive):
    game = changed(players=2, cost="a_i^2 - N*a_i")
    assert derive(game).results["best_response"] == "1"
    derived = derive(game | {"symbols": ["N", *game["symbols"]]})
    assert derived.results["best_response"] == "N/2"
    assert "not the number of players" in repr(derived)


def test_what_defines_the_game_is_assumed_and_said(derive):
    derived = derive(changed(assume=["sigma > 0", "C >= 0"]))
    assert derived.assumptions == ("sigma > 0", "C >= 0", "N - 1 != 0")
    assert "defined only where N - 1 != 0" in repr(derived)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cost": "(thta - mu_i)^2"}, "Did you mean 'theta'"),
        ({"cost": "m_j"}, "outside any sum"),
        ({"cost": "__import__('os')"}, "cost: Cannot read"),
        ({"cost": None}, "'cost' is missing"),
        ({"costs": "1"}, "Did you mean 'cost'"),
        ({"cost": "theta^3"}, "third or a higher moment of x_i"),
        ({"cost": "1/theta"}, "do not fix"),
        ({"cost": "abs(x_i)"}, "do not fix"),
        ({"cost": "sum(1/(a_i + mu_j))"}, "no closed form"),
        ({"cost": "sum(d_j)", "define": {"d_i": "sum(abs(mu_i - mu_j))"}}, "does not split"),
        ({"cost": "sum(d_j)", "define": {"rest": "sum_others(m_j)", "d_i": "rest^2"}}, "Name it rest_i"),
        ({"define": {"m_i": "theta"}}, "only earlier ones"),
        ({"define": {"sigma": "1"}}, "declared twice"),
        ({"random": {"x_i": {"mean": "0", "std": "1"}}}, "no key 'std'"),
        ({"random": {"x_i": {"mean": "0", "variance": "-1"}}}, "variance of x_i"),
        ({"random": {"x_i": {"mean": "x_i", "variance": "1"}}}, "independent"),
        ({"symbols": ["mu_i", "mu_bar", "sigma", "C"]}, "use mu_bar"),
        ({"action": "a"}, '"a_i"'),
        ({"constant": "K"}, "one of the symbols"),
        ({"players": 1}, "undefined"),
        ({"players": 2.5}, "whole number"),
        ({"players": 500}, "limit"),
        ({"cost": "a_i^2 + exp(exp(exp(100)))"}, "inside exp"),
        ({"cost": "exp(a_i + 10^9*log(3))"}, "inside exp"),
        ({"assume": ["a_i >= 0"]}, "about the action"),
        ({"assume": ["sigma > 0", "sigma < 0"]}, "contradict"),
        ({"cost": "d40", "define": {"d0": "a_i"} | {f"d{k + 1}": f"d{k}*(d{k} + 1)" for k in range(40)}}, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_game_is_refused_with_its_cause(derive, changes, cause):
    with pytest.raises(gt.InputError, match=cause):
        derive(changed(**changes))


def test_the_command(cli, tmp_path):
    path = tmp_path / "game.toml"
    path.write_text(KNOWN["squared-norm"]["toml"].replace(', "C >= 0"', ""), "utf-8-sig", newline="\r\n")
    unproved = cli("derive", path, "--json")
    assert (unproved.code, list(unproved.json["results"])) == (0, ["expected_cost"])
    assert cli("derive", path, "--assume", "C >= 0", "--json").json["results"]["threshold"].startswith("max(0, ")
    assert r"\bar{\mu}" in cli("derive", path, "--latex").out
    assert cli("derive", tmp_path / "absent.toml").code == 2


def assert_results(derived, **expected):
    for key, value in expected.items():
        assert gt.prove(f"({derived.results[key]}) = ({value})", derived.assumptions).verdict == "proved"


def test_competitors_who_add_noise_have_a_threshold():
    assert_results(gt.derive("rivals-noise"), threshold="1/(N - 1)^2")


def test_a_contest_is_solved_within_its_range(derive):
    contest = {"players": 3, "symbols": ["R", "c", "z"], "assume": ["R > 0", "c > 0", "z > 0"]}
    derived = derive(contest | {"cost": "c*x_i - R*x_i/sum(x_j)", "actions": {"x_i": {"truthful": "z", "low": 0}}})
    assert_results(derived, equilibrium="2*R/(9*c)", best_response="max(0, sqrt(2*z*R/c) - 2*z)")


def test_an_if_is_taken_only_where_it_provably_goes_one_way(derive):
    assert_results(gt.derive("contest"), best_response="2/9", gain="1/18", equilibrium="1/4")
    with pytest.raises(gt.InputError, match="cannot take if"):
        derive({"players": 1, "cost": "if(a_i > 1, 0, a_i^2)", "actions": {"a_i": {"truthful": 0, "low": 0}}})


def test_actions_that_interact_are_solved_together(derive):
    game = {"players": 2, "parameters": {"k": 1}, "utility": "k*a_i - a_i^2 - b_i^2 + a_i*b_i + b_i*sum_others(a_j)/2"}
    derived = derive(game | {"actions": {"a_i": {"truthful": 0}, "b_i": {"truthful": 0}}})
    assert_results(derived, best_response_a="2*k/3", best_response_b="k/3", gain="k^2/3", equilibrium_a="4*k/5")


def test_a_root_outside_the_range_gives_way_to_its_end(derive):
    game = {"players": 1, "symbols": ["k"], "cost": "(a_i - k)^2"}
    derived = derive(game | {"actions": {"a_i": {"truthful": 0, "low": 0, "high": 1}}})
    assert_results(derived, best_response="min(1, max(0, k))")
    assert "equilibrium" in derived.missing
