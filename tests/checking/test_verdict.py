"""From brackets to a verdict, and what the verdict says that it covers."""

from types import SimpleNamespace

import pytest

import gametools as gt
from gametools.checking import respond
from gametools.checking.response import Response
from gametools.checking.verdict import judge
from gametools.engines.interface import Comparison
from tests.games import RAW_RIDGE, base_game


def response(gain, interval=None, bound=None, tolerance=0.0, diverged=0):
    comparison = Comparison(
        gain=gain,
        gain_interval=interval,
        reward_gain=gain,
        payment_change=0,
        max_distortion=0,
        tolerance=tolerance,
        diverged=diverged,
    )
    witness = gt.Strategy.of([2])
    return Response(**comparison.fields(), client=0, name="0", truthful_utility=0, witness=witness, upper_bound=bound)


@pytest.mark.parametrize(
    ("responses", "verdict"),
    [
        ([response(0, bound=0), response(1.1)], "violated"),
        ([response(2, (1.1, 3))], "violated"),
        ([response(0, bound=0, tolerance=9), response(1.1, bound=1.1)], "violated"),
        ([response(0, bound=1), response(0.5, bound=0.5)], "certified"),
        ([response(1 + 1e-12, bound=1 + 1e-12, tolerance=1e-11)], "certified"),
        ([response(1.001, bound=1.001, tolerance=0.005)], "inconclusive"),
        ([response(0, bound=0, tolerance=0.02)], "no-violation-found"),
        ([response(0, bound=0), response(0)], "no-violation-found"),
        ([response(0, bound=1.1)], "no-violation-found"),
        ([response(0.5, (0.1, 0.9))], "no-violation-found"),
        ([response(2, (0.9, 3))], "inconclusive"),
        ([response(5, (4, 6), diverged=1)], "inconclusive"),
    ],
)
def test_the_verdict_table(responses, verdict):
    assert judge(responses, epsilon=1).verdict == verdict


def test_nothing_is_certified_unless_everyone_was_checked():
    assert judge([response(0, bound=0)], epsilon=1, is_complete=False).verdict == "no-violation-found"
    assert judge([response(2, bound=2)], epsilon=1, is_complete=False).verdict == "violated"


def test_coalitions_that_are_left_out_are_never_certified(monkeypatch):
    scenario = base_game({"deviation.messages": "any", "deviation.coalition": 3, "epsilon": 100})
    whole = gt.check(scenario)
    assert whole.verdict == "certified"
    assert [each.members for each in whole.coalitions] == [(0, 1), (0, 2), (1, 2), (0, 1, 2)]
    monkeypatch.setattr(respond, "MOST_COALITIONS", 3)
    partial = gt.check(scenario)
    assert (partial.verdict, len(partial.coalitions), partial.coalitions_allowed) == ("no-violation-found", 3, 4)
    assert "Only 3 of size 2 were checked" in partial.notes[0]
    assert gt.check(scenario, 1).verdict == "certified"


def test_the_coalitions_of_many_clients_are_not_listed():
    game = gt.Scenario({"model": "mean", "optima": [0] * 1000}, deviation={"coalition": 500}).game
    listed = respond.groups_of(SimpleNamespace(game=game, is_exact=True))
    assert len(set(listed)) == len(listed) == 1000 + respond.MOST_COALITIONS
    assert respond.count_coalitions(game, None) > 2**998


@pytest.mark.parametrize(
    ("deviation", "named", "unnamed"),
    [
        ({"scalings": "a>=1"}, ["outside a ≥ 1", "a bias", "coalitions", "messages=any", "coalition=2"], ["change"]),
        ({"schedule": "constant", "scalings": "any"}, ["change over the rounds", "react"], ["outside"]),
        ({"messages": "biased"}, ["scalings", "messages=any"], ["a bias"]),
        ({"messages": "any", "coalition": 2}, ["more than 2", "coalition=3"], ["messages=any", "scalings"]),
        ({"messages": "any", "coalition": 3}, ["nothing"], ["--set"]),
    ],
    ids=str,
)
def test_a_certificate_names_the_lies_that_it_does_not_cover(deviation, named, unnamed):
    result = gt.check(base_game({"deviation": deviation, "epsilon": 100}))
    (line,) = (note for note in result.notes if note.startswith("Not covered:"))
    assert result.verdict == "certified"
    assert all(words in line for words in named)
    assert not any(words in line for words in unnamed)


def test_under_a_prior_a_certificate_says_that_it_covers_one_type():
    result = gt.check(base_game({"deviation": {"coalition": 3}, "prior.optima_std": 1, "epsilon": 100}))
    assert "at its given optimum" in result.summary
    assert result.notes[0] == "Not covered: the liar's other types (only its given optimum was checked)."


def test_only_a_certificate_has_that_line(cli):
    assert sum(line.startswith("Not covered:") for line in cli("check", "game-a").out.splitlines()) == 1
    assert "Not covered:" not in cli("check", "game-a", "--set", "deviation.messages=biased").out


def test_a_number_that_is_another_clients_name_is_refused():
    rows = {"c": [1, 2, 3], "x": [1, 1, 1], "y": [1, 2, 9]}
    scenario = gt.Scenario(
        {**RAW_RIDGE, "data": rows}, {"rounds": 1, "step_size": 0.5}, deviation={"scalings": "|a|>=1"}
    )
    with pytest.raises(gt.InputError, match=r"name:1 .* name:2 "):
        gt.best_response(scenario, "1")
    assert gt.best_response(scenario, 1).name == gt.best_response(scenario, "name:2").name == "2"
    best = gt.best_response(scenario, "name:1")
    assert (best.gain, *best.witness.scalings) == pytest.approx((0.5, -5))
    assert gt.best_response(scenario, "3").name == "3"


def test_where_no_proof_applies_another_mechanism_is_not_advised():
    notes = gt.check(base_game({"protocol.aggregator": "median", "simulation.replicates": 32}), 0).notes
    (note,) = (each for each in notes if "No bound" in each)
    assert note.endswith("where protocol.aggregator is not the mean.")
