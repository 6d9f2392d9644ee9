"""A certificate for some lies shows what the others gain, and a scenario that restricts none is held to all."""

import pytest

import gametools as gt
from gametools.checking import respond, result
from gametools.checking.simulated import landscape
from gametools.engines.exact import mechanism
from tests.checking.games import small_logistic_game
from tests.games import base_game, mixed_game

ANY = {"deviation.messages": "any"}


@pytest.mark.parametrize(
    ("name", "changes", "by_silence"),
    [("diabetes", {"payment.constant": 0.008}, 5443), ("game-a", {}, 2.565), ("game-b", {}, 7.595)],
)
def test_the_lie_beyond_gains_at_least_what_silence_does_and_replays(name, changes, by_silence):
    scenario = gt.load(name, overrides=changes)
    found = gt.check(scenario)
    assert (found.verdict, found.beyond.gain > by_silence) == ("certified", True)
    replay = gt.evaluate(scenario, found.beyond.client, witness=found.beyond.witness)
    assert (replay.gain, replay.allowed) == (pytest.approx(found.beyond.gain), False)


@pytest.mark.parametrize("seed", range(8))
def test_it_is_the_best_message_of_any_client(seed):
    scenario = mixed_game(seed, {"deviation.scalings": [1, 1], "prior.optima_std": 0})
    everyone = gt.check(scenario.replace(ANY)).clients
    best = max(everyone, key=lambda each: (each.unbounded, each.gain))
    lie = gt.check(scenario).beyond
    assert (lie.gain, lie.unbounded) == (pytest.approx(best.gain), best.unbounded)


def test_the_headline_names_the_lies_and_the_next_line_the_best_other(cli):
    headline, next_line, *_ = cli("check", "game-a").out.splitlines()
    assert "no client can gain more than ε = 0.01 by any per-round scaling with a ≥ 1" in headline
    assert next_line.startswith("Outside those lies, client 0 gains 2.993 by")
    lie = cli("check", "game-a", "--client", 3, "--json").json["beyond"]
    assert (lie["client"], lie["witness"]["kind"], lie["gain"] > 0.2798) == (3, "feedback", True)
    assert "2.993" in gt.check(gt.load("game-a"))._repr_html_()


def test_added_noise_is_named_among_the_lies():
    noisy = base_game({"payment.rule": "score", "deviation.max_noise": 2, "simulation.replicates": 32})
    found = gt.check(noisy, 0)
    assert found.summary.startswith("certified: client 0 cannot")
    assert "|a| ≥ 1 and added noise of norm up to 2" in found.summary
    assert found.beyond.gain == pytest.approx(gt.check(noisy.replace(ANY), 0).worst.gain)


def test_only_a_certificate_for_restricted_lies_has_one():
    for scenario in gt.load("x1"), base_game(ANY | {"epsilon": 100}):
        assert gt.check(scenario).to_dict()["beyond"] is None


def test_in_simulation_it_is_at_least_silence():
    scenario = small_logistic_game(payment__constant=0.1, epsilon=0.01)
    found = gt.check(scenario)
    assert (found.verdict, found.engine) == ("certified", "simulation")
    assert found.beyond.gain >= max(gt.evaluate(scenario, client, 0).gain for client in range(3)) > 0


def test_a_very_large_game_makes_do_with_scalings(monkeypatch, tmp_path):
    monkeypatch.setattr(respond, "MAX_ENTRIES_OF_A_MESSAGE", 1)
    found = gt.check(gt.load("game-a"), proof=tmp_path / "proof.json")
    assert (found.beyond.witness.kind, found.beyond.gain > 2.565) == ("per-round", True)
    assert gt.verify(tmp_path / "proof.json").failures == ()


def test_a_caller_that_reads_only_the_verdict_starts_no_search(monkeypatch):
    monkeypatch.setattr(result, "best_beyond", lambda *_: pytest.fail("it was searched for"))
    assert gt.check(gt.load("game-a")).verdict == "certified"


def test_a_scenario_that_restricts_no_lie_is_checked_against_any_message():
    clients = {"optima": [-2, -1, 0.5, 1, 2], "noise_std": 0.5}
    scenario = gt.Scenario(clients, {"rounds": 10, "step_size": 0.1, "start": 10}, {"constant": 0.0082})
    found = gt.check(scenario)
    assert (found.verdict, found.worst.gain > 2.21) == ("violated", True)
    assert gt.check(scenario.replace({"deviation.scalings": "a>=0"})).worst.gain == pytest.approx(2.21, abs=0.01)
    assert gt.check(scenario.replace({"deviation.scalings": "|a|>=1"})).verdict == "certified"
    assert gt.evaluate(scenario, 0, 0).allowed


def test_a_convex_game_that_restricts_no_lie_is_told_what_a_proof_would_cover():
    scenario = small_logistic_game(payment__constant=0.1, epsilon=1, deviation__scalings=None)
    found = gt.check(scenario, 0)
    assert (found.verdict, "set deviation.scalings" in found.notes[-1]) == ("no-violation-found", True)


def test_a_model_too_large_for_a_bias_is_still_searched(monkeypatch):
    monkeypatch.setattr(landscape, "MAX_BIAS_NUMBERS", 1)
    scenario = small_logistic_game(payment__constant=0.1, deviation__scalings=None)
    found = gt.check(scenario)
    assert found.worst_gain >= max(gt.evaluate(scenario, client, 0).gain for client in range(3)) > 0
    assert "no bias" in found.searched
    with pytest.raises(gt.InputError, match="searched bias"):
        gt.check(scenario.replace({"deviation.messages": "biased"}), 0)


def test_any_message_keeps_a_plain_game_on_the_exact_engine(monkeypatch):
    monkeypatch.setattr(mechanism, "MAX_ENTRIES", 1)
    assert gt.check(base_game(ANY)).engine == "exact"
