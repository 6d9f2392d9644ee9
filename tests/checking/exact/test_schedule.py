"""Each stage of the search over fixed scalings earns its place."""

import dataclasses

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import gametools as gt
from analysis.benchmarks.games import timed_game
from analysis.brackets import FAMILIES, random_game
from gametools.checking.exact import schedule
from gametools.proofs.problem import BestResponseProblem


def study_game(family, seed):
    return random_game(np.random.default_rng([2024, family, seed]), *FAMILIES[family])


def leave_out(name, monkeypatch):
    """With the stage that runs this function doing nothing."""
    stages = [
        dataclasses.replace(stage, run=lambda bracket: None) if stage.run.__name__ == name else stage
        for stage in schedule._FIXED_STAGES
    ]
    monkeypatch.setattr(schedule, "_FIXED_STAGES", stages)


@pytest.mark.parametrize(
    ("name", "family", "seed", "proof"),
    [
        ("_split_by_sign", 8, 219, "case split"),
        ("restart", 3, 291, "open-loop certificate"),
        ("bound_by_tether", 0, 139, "tethered bound"),
        ("bound_by_program", 7, 372, "multiplier bound"),
        ("_split_by_size", 7, 273, "case split"),
    ],
)
def test_a_stage_closes_a_bracket_that_no_other_does(name, family, seed, proof, monkeypatch):
    scenario = study_game(family, seed)
    response = gt.best_response(scenario, 0)
    assert (response.is_closed(scenario.epsilon), response.proof) == (True, proof)
    again = response.proved.proof.bound(BestResponseProblem(scenario.game, (0,)))
    assert again.value == pytest.approx(response.upper_bound)
    leave_out(name, monkeypatch)
    assert not gt.best_response(scenario, 0).is_closed(scenario.epsilon)


def test_a_game_too_large_for_the_programs_is_closed_in_one_block_or_else_bounded_by_even_prices(monkeypatch):
    scenario = timed_game(5, 30, 50, diagonal=True, pay=0.01)
    assert gt.best_response(scenario, 0).is_closed(scenario.epsilon)
    leave_out("_certify_in_one_block", monkeypatch)
    response = gt.best_response(scenario, 0)
    assert (response.is_closed(scenario.epsilon), response.proof) == (False, "multiplier bound")
    leave_out("bound_by_even_prices", monkeypatch)
    assert gt.best_response(scenario, 0).upper_bound is None


def test_the_relaxed_strategy_leads_to_a_lie_that_the_restarts_miss(monkeypatch):
    scenario = study_game(8, 272)
    assert gt.best_response(scenario, 0).gain > 1e-3
    leave_out("bound_by_program", monkeypatch)
    assert gt.best_response(scenario, 0).gain == 0


def test_a_settled_verdict_ends_the_narrowing_unless_the_check_is_thorough():
    scenario = study_game(7, 372)
    quick, thorough = gt.check(scenario, 0), gt.check(scenario, 0, thorough=True)
    assert (quick.verdict, quick.worst_gain) == (thorough.verdict, pytest.approx(thorough.worst_gain))
    for result, is_open in (quick, True), (thorough, False):
        assert result.worst.is_closed(scenario.epsilon) != is_open
        assert any("may not be the best" in note for note in result.notes) == is_open


def test_the_worst_gain_is_searched_for_after_a_violation():
    scenario = study_game(2, 344)  # the first ascent gains 0.0258
    assert gt.check(scenario, 0).worst_gain > 0.029 > 2 * scenario.epsilon


def test_a_verdict_that_hangs_on_a_late_stage_gets_it():
    scenario = study_game(7, 372)
    result = gt.check(scenario.replace({"epsilon": 1.02 * gt.check(scenario, 0).worst_gain}), 0)
    assert (result.verdict, result.worst.proof) == ("certified", "multiplier bound")


def test_after_a_violation_a_gain_far_below_the_worst_gets_one_certificate():
    scenario = timed_game(3, 2, 10, pay=0.01, scalings="|a|>=1")
    quick, thorough = gt.check(scenario), gt.check(scenario, thorough=True)
    assert [each.gain for each in quick.clients] == pytest.approx([each.gain for each in thorough.clients])
    assert quick.worst.is_closed(scenario.epsilon)
    assert [sum(each.is_closed(scenario.epsilon) for each in found.clients) for found in (quick, thorough)] == [2, 3]


def test_a_small_game_is_searched_on_one_thread():
    seen = set()

    def note(stage, *_):
        if stage == "Finding best responses":
            seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2), gt.on_progress(note):
        gt.check(gt.load("x1"))
    assert seen == {1}
