"""What is shared, or left out, to save work changes no result."""

import collections
import gc
import weakref

import numpy as np
import pytest

import gametools as gt
from gametools.base.progress import on_progress
from gametools.base.result import to_plain
from gametools.checking.exact import certificates, schedule
from gametools.checking.exact.ascent import ascend_from_the_end
from gametools.checking.exact.certificates import DIRECTIONAL, PLAIN, choose_multipliers
from gametools.checking.witness import strategy_from
from gametools.engines.exact import algebra
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.exact.rounding import RoundingErrors, comparisons
from gametools.proofs import relaxation
from gametools.proofs.certificate import certified_bounds
from gametools.proofs.limits import Limits
from gametools.proofs.riccati import riccati
from tests.checking.exact.reference import quadratic
from tests.games import base_game, mixed_game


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


@pytest.mark.parametrize("messages", ["any", "biased"])
@pytest.mark.parametrize("seed", range(12))
def test_a_batch_gives_the_messages_that_one_client_at_a_time_does(seed, messages, monkeypatch):
    scenario = mixed_game(seed, {"deviation": {"messages": messages}})
    batched = gt.check(scenario).clients
    monkeypatch.setattr(schedule, "settle_in_a_batch", lambda *_, **__: [])
    for found, alone in zip(batched, gt.check(scenario).clients, strict=True):
        assert (found.gain, found.upper_bound) == pytest.approx((alone.gain, alone.upper_bound), rel=1e-6, abs=1e-9)
        replayed = gt.evaluate(scenario, found.client, witness=strategy_from(to_plain(found.witness)))
        assert replayed.gain == pytest.approx(found.gain, abs=2 * found.tolerance)


def test_a_batchs_proofs_verify_one_client_at_a_time_where_only_some_have_noise(tmp_path):
    scenario = base_game({"deviation.messages": "any", "clients.noise_std": [0, 1, 2]})
    gt.check(scenario, proof=tmp_path / "proof.json")
    assert gt.verify(tmp_path / "proof.json").failures == ()


@pytest.mark.parametrize("noise", [0, 1])
def test_many_clients_messages_take_one_recursion(noise, monkeypatch):
    scenario, calls = quadratic(np.arange(40), rounds=5, constant=0.1, noise_std=noise), []
    monkeypatch.setattr(relaxation, "riccati", lambda *arguments: calls.append(1) or riccati(*arguments))
    result = gt.check(scenario.replace({"deviation": {"messages": "any"}}))
    assert len(calls) == 1
    assert all(each.is_closed(0) and each.gain > 0 for each in result.clients)


def test_each_long_loop_over_the_clients_reports_its_progress(monkeypatch):
    monkeypatch.setattr(algebra, "ENTRIES_PER_BATCH", 50)
    heard = collections.defaultdict(list)
    with on_progress(lambda stage, done, total: heard[stage].append((done, total))):
        assert gt.check(quadratic(np.arange(12), rounds=5, constant=0.1, epsilon=1e3)).beyond
    for stage in "Working out the payments", "Finding best responses", "Looking beyond the allowed lies":
        assert len({done for done, total in heard[stage] if total == 12}) >= 6
