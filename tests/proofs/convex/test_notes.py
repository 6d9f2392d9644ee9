"""What a check says beside a bound that rests on declared constants."""

import pytest

import gametools as gt
from tests.proofs.convex.games import LogCosh

ROWS = {"x": [0.5, -1, 2, 1, 0.3, -2], "target": [0.2, -1, 1.5, 0.4, 1, -1], "owner": [0, 0, 0, 1, 1, 1]}


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "is_proved"), [(1, True), (0.5, False)])
def test_the_users_word_is_named_only_if_a_bound_rests_on_it(factor, is_proved):
    clients = {"model": LogCosh(smoothness=factor), "data": ROWS, "client_column": "owner"}
    scenario = gt.Scenario(clients, {"rounds": 1, "step_size": 0.1}, {"constant": 0.05}, {"scalings": "a>=1"})
    result = gt.check(scenario)
    notes = " ".join(result.notes)
    assert (result.verdict == "certified") == ("your word" in notes) == ("it declares" in result.summary) == is_proved
    assert ("No bound is proved" in notes) != is_proved
