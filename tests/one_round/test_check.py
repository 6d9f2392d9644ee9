import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import gametools as gt
from gametools.one_round.commands.check import check
from tests.one_round.known_games import known
from tests.one_round.random_games import RandomGame, faults

UNIFORM = {"v_i": {"low": 0, "high": 1}}


def game(utility, players=1, types=None, action=None, **keys):
    """Its one action a_i reports v_i or, with no types, runs from 0 to 1 and is claimed to be 0."""
    action = action or ({"truthful": "v_i"} if types else {"truthful": 0, "low": 0, "high": 1})
    return gt.load({"players": players, "utility": utility, "types": types or {}, "actions": {"a_i": action}, **keys})


def claim(game, name="bic"):
    return check(gt.load(game, overrides={"claims": [name]}), ()).claims[name]


@pytest.mark.filterwarnings("ignore:.* has no j")
@pytest.mark.parametrize(("kind", "count"), [("finite", 40), ("mixed", 8), ("intervals", 4)])
def test_a_brute_force_agrees_on_random_games(kind, count):
    games = (RandomGame(seed, kind) for seed in range(count))
    assert [faults(each, gt.check(gt.load(each.tables)), 120) for each in games] == [[]] * count


def test_a_tie_counts_only_outside_an_integral():
    matching = game("count_others(a_j = a_i)", 2, UNIFORM)
    assert (claim(matching).verdict, claim(matching, "dsic").gain_exact) == ("certified", 1)


def test_a_first_price_gain_is_attained_by_a_player_who_wins_ties():
    wins = "if(count(b_j > b_i or (b_j = b_i and j < i)) = 0, 1, 0)"
    found = claim(known("first-price-uniform.toml", **{"define.wins_i": wins}), "dsic")
    assert (found.gain_exact, found.witness.player) == (Fraction(1, 2), 0)


@pytest.mark.parametrize(
    ("utility", "verdict"),
    [
        ("if(a_i = 1/2, 0, -1/(2*a_i - 1)^2) + if(a_i > 0, 0, 1)", "certified"),
        ("-a_i/(2*a_i - 1)^2", "inconclusive"),
        ("if(1/(1 - a_i) < 0, 1, 0)", "inconclusive"),  # Z3 alone would take 1/0 to be negative
        ("-a_i*sqrt(1/2 - a_i)", "inconclusive"),
        ("-a_i/(2*a_i^2 - 1)^2", "inconclusive"),  # only at an irrational point
        ("a_i/(2*a_i - 1)^2", "violated"),
    ],
)
def test_an_undefined_point_is_no_witness_and_is_named(utility, verdict):
    found = claim(game(utility))
    assert found.verdict == verdict
    assert (found.undefined is None) == (verdict == "certified") == ("undefined" not in " ".join(found.notes))
    assert (found.witness is None) == (verdict != "violated")


def test_a_type_of_probability_0_counts_unless_it_has_no_expectation():
    utility, values = "if(v_i = 1 and a_i = 0, 5, 0)", {"values": [0, 1]}
    assert claim(game(utility, 2, {"v_i": values | {"probabilities": [1, 0]}})).gain == 5
    joint = game(utility, 2, {"v_i": values}, joint=[{"v": [0, 0], "probability": 1}])
    assert (claim(joint).verdict, claim(joint, "dsic").gain) == ("certified", 5)


def test_another_players_unbounded_action_leaves_a_witness_and_no_bound():
    actions = [{"truthful": 0, "low": 0, "high": 1}, {"truthful": 0}]
    found = claim(game("if(i = 0, a_0*a_1, 0)", 2, action=actions), "dsic")
    assert (found.verdict, found.upper_bound) == ("violated", None)
    assert found.gain >= 1e12


def test_a_claim_keeps_its_witness_when_time_runs_out():
    found = claim(game("sqrt(1 + a_i) + sqrt(2 + sum(a_j^2)) - sqrt(3 + sum(a_j^3))/4", 6, timeout=0.5), "dsic")
    assert found.verdict == "violated"
    assert "timeout" in found.notes[0]


def test_decimals_are_exact_and_a_gain_of_epsilon_is_certified(cli, tmp_path):
    path, text = tmp_path / "game.toml", 'players = 1\nutility = "3*c*a_i"\nepsilon = 0.3\n[actions]\n'
    path.write_text(text + "a_i = { truthful = 0, values = [0, 1] }\n[parameters]\nc = 0.1")
    assert cli("check", path).code == 0
    assert cli("check", path, "--set", "c=0.10000000000000000001").code == 1
    path.write_text(path.read_text() + "0000000000000000001")
    assert cli("check", path).code == 1


def test_a_gain_may_be_irrational():
    found = claim(game("a_i - a_i^3"))
    assert found.gain <= 2 / 27**0.5 <= found.upper_bound <= found.gain + 1e-9
    finite = claim(game("sqrt(a_i)", action={"truthful": 0, "values": [0, 2]}))
    assert (finite.gain, finite.gain_exact) == (pytest.approx(2**0.5), None)


def test_a_gain_only_at_an_irrational_point_is_never_certified():
    assert claim(game("if(2*a_i^2 = 1, 1, 0)")).verdict == "inconclusive"


def test_integers_do_not_wrap():
    assert claim(game("a_i^5", action={"truthful": 0, "values": [0, 10**6]})).gain_exact == 10**30


def test_an_equilibrium_with_logarithms_is_certified():
    assert claim(game("log(1 + sum(a_j)) - a_i/4", 3, action={"truthful": 1, "low": 0})).verdict == "certified"


def test_a_mean_with_no_exact_form_is_only_searched():
    bids = {"truthful": "exp(v_i) - 1", "low": 0, "high": 2}
    found = claim(game("if(a_i = max(a_j), v_i, 0) - a_i", 2, UNIFORM, bids, timeout=3))
    assert (found.verdict, found.upper_bound) == ("violated", None)
    assert found.gain == pytest.approx(math.e - 2, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("a_0*v_1 > v_0", lambda v, a, x: a * x > v),
        ("v_1^2 < a_0", lambda v, a, x: x**2 < a),
        ("(v_1 - a_0)^2 > 1/4", lambda v, a, x: (x - a) ** 2 > 1 / 4),
        ("a_0*v_1^3 < 1/8", lambda v, a, x: a * x**3 < 1 / 8),
        ("a_0/(v_1 - 2) > 1/3", lambda v, a, x: a / (x - 2) > 1 / 3),
        ("a_0*v_1 = 0", lambda v, a, x: a * x == 0),
    ],
)
def test_a_condition_is_solved_for_an_integrated_type(text, holds):
    types = {"v_i": [{"values": [0.25]}, {"low": 0, "high": 1}]}
    actions = [{"truthful": 1, "low": -1, "high": 1}, {"truthful": 0, "values": [0]}]
    found = claim(game(f"if(i = 0, if({text}, 1 + v_1, 0) - (a_0 - 1/2)^2/2, 0)", 2, types, actions))
    a, x = np.arange(-300, 301)[:, None] / 300, (np.arange(4_000) + 0.5) / 4_000
    utility = np.mean(holds(0.25, a, x) * (1 + x) - (a - 0.5) ** 2 / 2, axis=1)
    assert found.upper_bound - 1e-9 <= found.gain == pytest.approx(utility.max() - utility[-1], abs=1e-3)


def test_an_action_over_all_reals_gets_a_plain_witness():
    found = claim(known("second-price.toml", **{"actions.b_i.truthful": "v_i/2"}), "dsic")
    assert found.upper_bound_exact == Fraction(3, 2)
    assert max(map(abs, found.witness.actions.values())) <= 10


def test_a_sum_over_i_gets_a_warning():
    with pytest.warns(gt.GametoolsWarning, match=r"sum\(a_i\) has no j"):
        game("sum(a_i)", 2)


def test_logarithms_are_enumerated_for_unequal_players():
    values = [[1, 2, 3, 4, 5], [1, 2, 3, 4, 6], [1, 2, 3, 4, 7], [1, 2, 3, 4, 8], [1, 2, 3, 4, 9]]
    found = claim(game("v_i*log(sum(a_j)) - a_i/2", 5, {"v_i": [{"values": each} for each in values]}))
    gains = []
    for player, own in enumerate(values):
        rest = np.sum(list(itertools.product(*values[:player], *values[player + 1 :])), axis=1)
        utility = np.array([[v * np.log(a + rest).mean() - a / 2 for a in own] for v in own])
        gains.append((utility - utility.diagonal()[:, None]).max())
    assert (found.method, found.gain, found.upper_bound) == ("enumeration", *[pytest.approx(max(gains))] * 2)


def test_boxes_bound_a_gain_that_the_solver_cannot():
    """Against no effort, the best is 3, and the claimed 1 loses log(2) − 1/2."""
    effort = game("log(1 + sum(a_j)) - a_i/4", 3, action={"truthful": 1, "low": 0, "high": 5}, epsilon=0.2, timeout=3)
    found = claim(effort, "dsic")
    assert found.verdict == "certified"
    assert found.upper_bound - 1e-9 <= math.log(2) - 1 / 2 <= found.upper_bound


def test_a_mean_of_ratios_is_enclosed():
    shares = game("v_i*a_i/sum(a_j)", 2, {"v_i": {"low": 1, "high": 2}})
    replayed = gt.evaluate(shares, witness={"player": 0, "types": {"v_0": 1}, "actions": {"a_0": 2}})
    assert replayed.gain == pytest.approx(2 * math.log(4 / 3) - math.log(3 / 2), abs=1e-6)


def test_a_function_gives_what_its_formula_does():
    def utility(i, types, actions):
        own, other = actions[f"b_{i}"], actions[f"b_{1 - i}"]
        return (types[f"v_{i}"] - own) * (1.0 if own > other else 0.5 if own == other else 0.0)

    by_formula = gt.check(known("second-price.toml", utility="wins_i*(v_i - b_i)", payment=None))
    by_function = gt.check(known("second-price.toml", utility=utility, payment=None, define=None))
    assert [x.gain_exact for x in by_function.claims.values()] == [x.gain_exact for x in by_formula.claims.values()]
    assert by_function.verdict == "violated"


def test_a_functions_rounding_is_no_violation():
    def utility(i, types, actions):
        return math.pi * 1e9 + (1e-6 if actions["a_0"] else 0)

    assert claim(game(utility, action={"truthful": 0, "values": [0, 1]})).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"utility": "wins_i*v_i - pi_i"}, "utility: the name 'pi_i' is unknown here"),
        ({"utility": "__import__('os')"}, "utility: Cannot read"),
        ({"utility": "2^b_i"}, "an exponent must be a number or use only parameters"),
        ({"utility": "b_i^r", "parameters.r": 0.333}, "denominator is at most 100"),
        ({"utility": "(b_i^r_i)^r_i", "parameters.r_i": [1, 400]}, "past the limit"),
        ({"utility": "b_2"}, "the numbers 0 to 1"),
        ({"cost": "1"}, "not both"),
        ({"players": None}, "'players' is missing"),
        ({"players": "N"}, "Give a number for N"),
        ({"players": 10**6}, "past the limit"),
        ({"players": 40, "utility": "i*sum(b_j)"}, "past the limit"),
        ({"claims": ["bci"]}, "Did you mean 'bic'"),
        ({"claims": ["budget"], "payment": None}, "needs the key payment"),
        ({"epsilon": -1}, "epsilon: give a number from 0"),
        ({"outside": "b_i"}, "outside: it uses b_i"),
        ({"types.v_i.probabilities": [0.33] * 4}, "types.v_i: the probabilities add up to 33/25"),
        ({"types.v_i": [{"values": [1]}]}, "1 entries, but there are 2 players"),
        ({"actions.b_i.values": [0, 1]}, "outside its range at v_0 = 2"),
        ({"actions.b_i.truthful": "v_1"}, "only parameters and i's own types"),
        ({"joint": [{"v": [0, 7], "probability": 1}]}, "row 1 has v_1 = 7"),
        ({"random.x_i": {"mean": 0, "variance": 1}, "utility": "if(x_i > b_i, 1, 0)"}, "A draw stands in"),
        ({"parameters.C": 1}, "no formula uses it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_game_is_refused_with_its_place(changes, cause):
    with pytest.raises(gt.InputError, match=cause):
        gt.check(known("second-price.toml", **changes))
