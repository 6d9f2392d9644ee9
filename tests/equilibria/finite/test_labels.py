"""Different equilibria, players and actions never read alike."""

from fractions import Fraction

import numpy as np
import pytest

import gametools as gt


def test_repeated_and_blank_labels_get_their_numbers(cli, tmp_path):
    path = tmp_path / "game.nfg"
    path.write_text('NFG 1 R "" { "" "" } { { "x" "x" } { "y" "y" } } 1 1 0 0 0 0 1 1')
    result = gt.nash(path)
    frame = result.to_frame()
    assert list(frame.player) == ["player 0", "player 1"] * 3
    assert list(frame.action[::2]) == ["x [action 0]", "x [action 1]", "x [action 0] (p = 1/2), x [action 1] (p = 1/2)"]
    assert all("y [action 1]" in text for text in (cli("nash", path).out, result._repr_html_()))
    assert (result.players, result.actions) == (("", ""), (("x", "x"), ("y", "y")))


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["a", "b", "A"], ["a", "b", "A"]),
        (["a", "b", "a "], ["a [action 0]", "b", "a  [action 2]"]),
        ([" ", "\u200b", "b"], ["action 0", "action 1", "b"]),
        (["é", "e\u0301", "b"], ["é [action 0]", "e\u0301 [action 1]", "b"]),
        (["", "action 0", "b"], ["action 0", "action 0 [action 1]", "b [action 2]"]),
    ],
)
def test_names_that_look_alike_are_told_apart(names, shown):
    result = gt.nash(gt.FiniteGame([np.zeros(3)], actions=[names]))
    assert list(result.to_frame().action) == shown


def test_mixtures_that_round_alike_are_shown_exactly():
    """The row player is indifferent, and the middle column is best only between 1/2 and a hair more."""
    hair = Fraction(1, 10**7)
    columns = [[-1, 0, 1 - 2 * hair], [1 - 3 * hair, 0, -1]]
    result = gt.nash(gt.FiniteGame([[[0] * 3] * 2, columns]))
    strategies = {each.exact_strategies[0] for each in result.equilibria}
    assert len(set(result.to_frame().action[::2])) == len(strategies) == 4


def test_a_grid_game_on_a_table_names_its_features():
    result = gt.nash(gt.load("diabetes", overrides={"protocol.rounds": 1, "clients.intercept": False}), grid=[1])
    assert (result.data.rows, len(result.data.features), "Read 442 rows" in repr(result)) == (442, 10, True)
