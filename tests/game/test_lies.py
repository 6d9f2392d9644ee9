"""A kind of lie is one class, and nothing gives a verdict on a kind that it does not know."""

import pytest

import gametools as gt
from gametools.game.lies import MESSAGES, Lies
from tests.games import base_game

STRATEGIES = {
    "constant": gt.Strategy.of([2, 2]),
    "varying": gt.Strategy.of([2, -1]),
    "shrunk": gt.Strategy.of([0.5, 0.5]),
    "steady noise": gt.Strategy.of([1, 1], 0.5),
    "late noise": gt.Strategy.of([1, 1], [0, 0.5]),
    "loud noise": gt.Strategy.of([1, 1], 2),
    "bias": gt.Strategy.of([1, 1], bias=[[1], [0]]),
    "scaled bias": gt.Strategy.of([2, 2], bias=[[1], [0]]),
}


@pytest.mark.parametrize(
    ("deviation", "allowed"),
    [
        ({"schedule": "constant"}, {"constant"}),
        ({"schedule": "per-round"}, {"constant", "varying"}),
        ({"schedule": "adaptive", "scalings": "a>=0"}, {"constant", "shrunk"}),
        ({"max_noise": 1}, {"constant", "varying", "steady noise", "late noise"}),
        ({"max_noise": 1, "schedule": "constant"}, {"constant", "steady noise"}),
        ({"messages": "biased"}, {"bias"}),
        ({"messages": "any"}, set(STRATEGIES)),
    ],
)
def test_each_kind_allows_its_own_lies_and_no_others(deviation, allowed):
    game = base_game({"deviation": deviation}).game
    assert {name for name, strategy in STRATEGIES.items() if game.allows(strategy)} == allowed


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_a_new_kind_stops_an_engine_that_has_no_search_for_it(engine, monkeypatch):
    class Stale(Lies):
        phrase = "any stale update"

    monkeypatch.setitem(MESSAGES, "stale", Stale)
    with pytest.raises(gt.InputError, match="does not apply: the lies are any stale update"):
        gt.check(base_game({"deviation.messages": "stale"}), engine=engine)
