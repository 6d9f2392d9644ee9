"""A witness above ε is never passed over because floats might have moved it."""

import dataclasses
import sys

import pytest

import gametools as gt
from gametools.checking.precision import settled
from gametools.checking.response import BestResponses
from gametools.checking.result import conclude
from gametools.checking.verdict import judge
from gametools.engines.exact.arithmetic import balls
from gametools.engines.select import choose_engine
from tests.games import base_game


def misjudged_curvatures(error):
    scenario = gt.load("diabetes", overrides={"deviation.messages": "any", "payment.rule": "score"})
    curvatures = scenario.game.population.quadratics.dense_curvature()
    believed = [(each * (1 + error * (-1) ** client)).tolist() for client, each in enumerate(curvatures)]
    return scenario.replace({"payment.public_curvature": believed})


def test_a_wild_witness_is_settled_and_its_proof_verifies(tmp_path):
    found = gt.check(misjudged_curvatures(0.001), 4, proof=tmp_path / "proof.json")
    assert found.verdict == "violated"
    assert found.worst.gain == pytest.approx(1.6286916, abs=1e-5)  # as ball arithmetic gives it
    assert gt.verify(tmp_path / "proof.json").failures == ()


def test_a_lie_that_its_rounding_error_swamps_is_not_dropped(tmp_path):
    scenario = misjudged_curvatures(0.0012)
    found = gt.check(scenario, 0, proof=tmp_path / "proof.json")
    replay = gt.evaluate(scenario, witness=found)
    assert replay.tolerance > replay.gain / 2
    assert (found.verdict, found.worst_gain) == ("violated", pytest.approx(replay.gain, abs=1e-4))
    assert gt.verify(tmp_path / "proof.json").failures == ()


@pytest.fixture
def barely_violated():
    """A noisy game whose best gain exceeds ε by half its tolerance."""
    scenario = base_game({"deviation.scalings": "a>=1", "payment.constant": 0.02, "protocol.start": -1})
    best = gt.check(scenario, 0).worst
    return scenario.replace({"epsilon": best.gain - best.tolerance / 2}), best


def test_balls_settle_a_random_game_and_without_them_it_is_inconclusive(barely_violated, monkeypatch):
    scenario, best = barely_violated
    engine, unproved = choose_engine(scenario), dataclasses.replace(best, upper_bound=None, proved=None)
    assert judge([settled(engine, unproved)], scenario.epsilon).verdict == "violated"
    balls.cache_clear()
    monkeypatch.setitem(sys.modules, "flint", None)
    found = conclude(scenario, engine, 0, BestResponses((settled(engine, unproved),), ""), rigorous=False)
    assert found.verdict == "inconclusive"
    assert "--rigorous" in found.notes[0]
