"""Gambit as a peer: it reads what we write, we read what it writes, and the equilibria agree."""

from fractions import Fraction

import numpy as np
import pytest

import gametools as gt
from tests.equilibria.finite.reference import REPORTED_GAMES, as_set, exact, found, tied_game

gambit = pytest.importorskip("pygambit")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "game.nfg"


def actions_by_player(game):
    """pygambit 16 has objects for players and strategies, where 17 has their labels."""
    if hasattr(game, "get_strategies"):
        return {player: tuple(game.get_strategies(player)) for player in game.players}
    return {player.label: tuple(action.label for action in player.strategies) for player in game.players}


def gambit_equilibria(path):
    game = gambit.read_nfg(str(path))
    if len(game.players) == 2:
        solved = gambit.nash.enummixed_solve(game, rational=True)
    else:
        solved = gambit.nash.enumpure_solve(game)
    players = actions_by_player(game).items()
    # A set, because Gambit can list an equilibrium of a degenerate game more than once.
    return {
        tuple(tuple(Fraction(profile[player][action]) for action in actions) for player, actions in players)
        for profile in solved.equilibria
    }


@pytest.mark.parametrize("game", REPORTED_GAMES, ids=lambda game: game["source"].rpartition("/")[2])
def test_reported_games(path, game):
    assert found(gt.nash(gt.FiniteGame(game["payoffs"]), export=path)) == gambit_equilibria(path)


def test_random_degenerate_games(path):
    for seed in range(100):
        result = gt.nash(gt.FiniteGame(tied_game(seed, 7)), export=path)
        assert result.complete
        assert found(result) == gambit_equilibria(path), seed


@pytest.mark.parametrize("optima", [[1, 1], [1, -1], [2, 1, -1]])
def test_an_exported_grid_game(cli, tmp_path, path, optima):
    scenario = tmp_path / "mean.toml"
    scenario.write_text(f'[clients]\nmodel = "mean"\noptima = {optima}\nnoise_std = 0.3\n')
    outcome = cli("nash", scenario, "--grid", "-3,-1,1,1.1,3", "--export", path, "--json")
    ours = as_set(equilibrium["exact_strategies"] for equilibrium in outcome.json["equilibria"])
    assert ours
    assert ours == gambit_equilibria(path)


def test_payoffs_and_names_survive_both_ways(path):
    payoffs = np.array([[[0.1, 5e-324, -1.7e308]], [[Fraction(1, 3), 1e22, 0]]], dtype=object)
    game = gt.FiniteGame(payoffs, ['say "hi"', r"C:\data"], [["{a}"], ["1, 2", r"\alpha", '"']], 'a "b" \\c')
    gt.write_nfg(game, path)
    theirs = gambit.read_nfg(str(path))
    assert theirs.title == game.title
    assert list(actions_by_player(theirs).items()) == list(zip(game.players, game.actions, strict=True))
    assert np.array_equal(theirs.to_arrays(), exact(payoffs))
    path.write_text(theirs.to_nfg())
    assert gt.read_nfg(path) == game
