import itertools
from fractions import Fraction

import numpy as np
import pytest

import gametools as gt
from gametools.equilibria.finite.budget import Budget
from gametools.equilibria.finite.double_oracle import double_oracle
from gametools.equilibria.finite.lemke_howson import lemke_howson
from gametools.equilibria.finite.profiles import confirm
from gametools.equilibria.finite.proposals import solved_proposals
from tests.equilibria.finite.reference import REPORTED_GAMES, as_set, brute_force, exact, found, tied_game


def solve(payoffs, **options):
    return gt.nash(gt.FiniteGame(payoffs), **options)


@pytest.mark.parametrize("scale", [1, Fraction(1, 10**12), 10**12], ids=["1", "1e-12", "1e12"])
@pytest.mark.parametrize("game", REPORTED_GAMES, ids=lambda game: game["source"].rpartition("/")[2])
def test_reported_games(game, scale):
    result = solve(exact(np.array(game["payoffs"], dtype=object)) * scale)
    assert (result.complete, result.scope) == (True, "extreme")
    assert found(result) == as_set(game["equilibria"])
    for equilibrium in result.equilibria:
        assert equilibrium.regret == 0
        rounded = [[float(Fraction(share)) for share in shares] for shares in equilibrium.exact_strategies]
        assert list(map(list, equilibrium.strategies)) == rounded


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize("game", REPORTED_GAMES, ids=lambda game: game["source"].rpartition("/")[2])
def test_reported_games_scaled_in_floats(game, scale):
    result = solve(exact(np.array(game["payoffs"], dtype=object)).astype(float) * scale)
    expected = np.array([np.concatenate(profile) for profile in as_set(game["equilibria"])], dtype=float)
    actual = np.array([np.concatenate(equilibrium.strategies) for equilibrium in result.equilibria])
    distances = np.abs(actual[:, None] - expected).max(axis=2)
    assert result.complete
    assert len(actual) == len(expected)
    assert distances.min(axis=0).max() < 1e-12


def test_degenerate_games_match_brute_force():
    for seed in range(150):
        payoffs = tied_game(seed, 4)
        result = solve(payoffs)
        assert result.complete
        assert found(result) == brute_force(payoffs), seed


def test_coordination_has_an_equilibrium_for_every_subset():
    result = solve([np.eye(7), np.eye(7)])
    subsets = [subset for subset in itertools.product([0, 1], repeat=7) if any(subset)]
    assert found(result) == as_set([[Fraction(used, sum(subset)) for used in subset]] * 2 for subset in subsets)


def test_payoffs_that_floats_cannot_tell_apart():
    nearly = 1 + Fraction(1, 10**40)
    payoffs = [[[nearly, 1], [1, nearly]], [[1, nearly], [nearly, 1]]]
    assert found(solve(payoffs)) == as_set([[["1/2", "1/2"]] * 2])


@pytest.mark.parametrize("effort", [1, 1e-2])
def test_payoffs_at_both_ends_of_the_floats(effort):
    matching = np.array([[1.7e308, -1.7e308], [-1.7e308, 1.7e308]])
    result = solve([matching, np.array([[0, 5e-324], [5e-324, 0]])], effort=effort)
    assert found(result) == as_set([[["1/2", "1/2"]] * 2])


def test_probabilities_of_over_4300_digits_are_written():
    diagonal = np.diag([Fraction(10**1150 + index, 10**1150) for index in range(1, 6)])
    (equilibrium,) = solve([diagonal, -diagonal], effort=100).equilibria
    assert min(map(len, equilibrium.exact_strategies[0])) > 2 * 4300
    assert equilibrium.strategies[0] == (0.2,) * 5


def test_two_hundred_actions_that_fall_one_at_a_time():
    """The traveller's dilemma, with a reward large enough for strict dominance to take one claim a round."""
    own, other = np.indices((200, 200))
    payoff = -np.abs(own - np.maximum(other - 1, 0))
    result = solve([payoff, payoff.T])
    assert result.complete
    assert found(result) == as_set([[[1] + [0] * 199] * 2])


def test_few_actions_against_many_are_enumerated():
    angles = np.linspace(0, np.pi / 2, 200)
    arc = np.array([np.cos(angles), np.sin(angles)])
    result = solve([arc.T, -arc.T])
    assert result.complete
    assert result.equilibria[0].strategies[1] == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize("players", [1, 3, 4])
def test_other_numbers_of_players_get_all_pure_equilibria(players):
    for seed in range(10):
        shape = (3, 2, 4, 2)[:players]
        payoffs = np.random.default_rng(seed).integers(0, 3, (players, *shape))
        expected = [
            profile
            for profile in np.ndindex(shape)
            if all(
                payoffs[player][(*profile[:player], action, *profile[player + 1 :])] <= payoffs[player][profile]
                for player in range(players)
                for action in range(shape[player])
            )
        ]
        result = solve(payoffs)
        assert (result.scope, result.complete) == ("pure", True)
        assert [tuple(shares.index(1) for shares in each.strategies) for each in result.equilibria] == expected


@pytest.mark.parametrize("propose", [double_oracle, lemke_howson])
def test_confirmed_proposals_are_extreme_equilibria(propose):
    mixed = 0
    for seed in range(16):
        random = np.random.default_rng(seed)
        game = gt.FiniteGame(random.integers(0, 3 if seed % 2 else 1000, (2, 5, 6)) * 1e-12)
        checked = [confirm(game.payoffs, each) for each in solved_proposals(game.payoffs, propose, Budget("", 1e9))]
        proposed = as_set({equilibrium.exact_strategies for equilibrium in checked if equilibrium})
        assert proposed
        assert proposed <= found(gt.nash(game))
        mixed += sum(1 not in x for x, _ in proposed)
    assert mixed > 0


def test_the_check_rejects_the_least_regret():
    payoffs = gt.FiniteGame([np.eye(2), np.eye(2)]).payoffs
    assert confirm(payoffs, ({0: 1, 1: 1}, {0: 1, 1: 1})).payoffs == (0.5, 0.5)
    assert confirm(payoffs, ({0: 10**40, 1: 10**40 + 1}, {0: 1, 1: 1})) is None
    assert confirm(payoffs, ({0: 1}, {1: 1})) is None


def test_too_little_work_is_never_called_complete():
    payoffs = [np.eye(5), np.eye(5)]
    results = [solve(payoffs, effort=effort) for effort in np.geomspace(1e-7, 1, 15)]
    assert {result.complete for result in results} == {False, True}
    for result in results:
        assert found(result) <= found(results[-1])
        assert len(result.equilibria) == 31 if result.complete else len(result.equilibria) >= 5
        assert result.stopped_by == (None if result.complete else "work")


def test_a_large_game_gives_verified_equilibria_and_repeats():
    payoffs = np.random.default_rng(0).random((2, 200, 200))
    result = solve(payoffs, effort=0.05)
    assert not result.complete
    assert "may be incomplete" in result.report().headline
    assert any(1 not in equilibrium.strategies[0] for equilibrium in result.equilibria)
    for x, y in (equilibrium.strategies for equilibrium in result.equilibria):
        assert max(payoffs[0] @ y) == pytest.approx(x @ payoffs[0] @ y, abs=1e-14)
        assert max(x @ payoffs[1]) == pytest.approx(x @ payoffs[1] @ y, abs=1e-14)
    assert solve(payoffs, effort=0.05) == result


def test_a_large_zero_sum_game_gets_its_value():
    from scipy.optimize import linprog

    table = np.random.default_rng(0).integers(1, 1000, (40, 40))
    (equilibrium,) = solve([table, -table], effort=0.05).equilibria
    value = 1 / linprog(np.ones(40), A_ub=-table.T, b_ub=-np.ones(40)).fun
    assert equilibrium.payoffs == pytest.approx((value, -value))


def test_too_many_equilibria_are_cut_off_and_said_to_be():
    result = solve(np.zeros((2, 200, 200)))
    assert (len(result.equilibria), result.complete, result.stopped_by) == (5000, False, "equilibria")
    assert "is incomplete" in result.report().headline


@pytest.mark.parametrize(
    ("payoffs", "options", "cause"),
    [
        ([[1, 2], [3, 4]], {}, "one table per player"),
        ([np.eye(2), np.eye(3)], {}, "one table per player"),
        ([np.eye(2), np.ones((2, 3))], {}, "one table per player"),
        ([[[1, 2], [3]], [[1, 2], [3, 4]]], {}, "one table per player"),
        (None, {}, "one table per player"),
        (np.zeros((2, 0, 2)), {}, "at least one action"),
        ([[np.nan]], {}, "finite real number"),
        (np.full((1, 1), np.inf), {}, "finite real number"),
        ([[1j]], {}, "finite real number"),
        ([["x"]], {}, "not a number"),
        ([[10**400]], {}, "past the limit"),
        ([[Fraction(1, 10**5000)]], {}, "past the limit"),
        (np.broadcast_to(0.0, (2, 10**5, 10**5)), {}, "past the limit"),
        ([[1, 2]], {"players": ["a", "b"]}, "players must be a list of length 1"),
        ([[1, 2]], {"actions": [["a"]]}, r"actions\[0\] must be a list of length 2"),
    ],
)
def test_bad_games_are_refused(payoffs, options, cause):
    with pytest.raises(gt.InputError, match=cause):
        gt.FiniteGame(payoffs, **options)


def test_entries_are_kept_exactly_and_frozen():
    given = np.array([[0.1, 2.0]])
    game = gt.FiniteGame(given)
    given[0, 0] = 5
    assert game.payoffs.tolist() == [[0.1, 2]]
    assert not game.payoffs.flags.writeable
    assert gt.FiniteGame([[2**60 + 1, 0.5, "0.1"]]).payoffs.tolist() == [[2**60 + 1, 0.5, Fraction(1, 10)]]
    assert gt.FiniteGame([np.array([[2**60 + 1]]), np.array([[0.5]])]).payoffs[0, 0, 0] == Fraction(2**60 + 1)
