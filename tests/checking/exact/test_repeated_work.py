"""What is shared, or left out, to save work changes no result."""

import gc
import weakref

import numpy as np
import pytest

import gametools as gt
from gametools.checking.exact import certificates
from gametools.checking.exact.ascent import ascend_from_the_end
from gametools.checking.exact.certificates import DIRECTIONAL, PLAIN, choose_multipliers
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.rounding import RoundingErrors, comparisons
from gametools.proofs.certificate import certified_bounds
from gametools.proofs.limits import Limits
from tests.checking.exact.reference import quadratic
from tests.games import base_game


def test_only_the_same_group_and_profile_share_a_baseline():
    game, lie = base_game().game, gt.Strategy.of([2, 1.5])
    engine, profile, held = ExactEngine(game), game.truthful_profile(), []
    for client, others in (0, 1), (1, 1), (0, 3), (0, 1):
        profile[2] = others  # in place, as best-response dynamics do it
        held.append(engine.play(client, lie, profile))
        assert held[-1].gains == ExactEngine(game).play(client, lie, profile).gains
    assert len({play.gains[0] for play in held}) == 3
    assert held[0].baseline is held[-1].baseline


def test_a_shared_play_keeps_its_scalings():
    baseline, scalings = ExactEngine(base_game().game).baseline([[0]]), np.array([[2], [1.5]])
    play = baseline.play(scalings)
    scalings[0] = 5
    assert baseline.play(np.array([[2], [1.5]])) is play
    assert play.gains == pytest.approx([-3217 / 1728])


def test_what_is_shared_is_freed_at_once():
    engine = ExactEngine(base_game().game)
    play = engine.baseline([[0]]).play(np.array([[2], [1.5]]))
    comparisons(play), RoundingErrors.of(play)
    alive = [weakref.ref(each) for each in (play, play.baseline, play.form)]
    gc.disable()
    try:
        del play
        assert [each() for each in alive] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize("recipe", [PLAIN[0], DIRECTIONAL[0]], ids=["plain", "directional"])
@np.errstate(all="ignore")
def test_the_last_rounds_fail_where_the_whole_certificate_does(recipe):
    rng = np.random.default_rng(0)
    keys = {"rounds": 60, "step": 0.1, "start": 3, "noise_std": 0.5, "curvature": rng.uniform(0.5, 2, (3, 20))}
    game = quadratic(rng.normal(size=(3, 20)), constant=1e-4, scalings="|a|>=1", **keys).game
    limits, baseline = Limits.of(game.actions, 60), ExactEngine(game, separate=False).baseline([[0], [1]])
    play = ascend_from_the_end(baseline, limits, np.ones((60, 2)), 40)
    errors = RoundingErrors.of(play)
    attempt = play, errors, limits, choose_multipliers(play, errors, limits, recipe, np.zeros(2)), recipe.directional
    _, failed = certified_bounds(*attempt)
    assert certificates._late_failures(*attempt, failed.min() - 1).tolist() == failed.tolist()
    assert certificates._late_failures(*attempt, failed.min()) is None
