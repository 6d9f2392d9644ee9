"""Added noise on the exact engine: its worth, the best of it, and every command that it passes through."""

import dataclasses

import numpy as np
import pytest

import gametools as gt
from tests.games import base_game, mixed_game, rivals
from tests.reference import Reference


def noisy_game(seed):
    """In every other game the clients are rivals with bounded scalings, so that noise may pay."""
    rng, scenario = np.random.default_rng([7, seed]), mixed_game(seed)
    changes = {"deviation.max_noise": rng.choice([0.3, 1, 3]), "simulation.confidence": 0.9999}
    changes["deviation.schedule"] = "constant" if seed % 5 == 2 else "per-round"
    if seed % 2:
        own = np.eye(scenario.game.clients)
        changes["clients.reward_weights"] = own * rng.uniform() - rng.uniform(size=own.shape) * (1 - own)
        changes["deviation.scalings"] = [[1, 1], [1, 2], [0.5, 1.5], [1, 3]][rng.integers(4)]
    return scenario.replace(changes)


def random_lie(scenario, seed):
    rng, game = np.random.default_rng(seed), scenario.game
    members = (0, 1) if seed % 3 == 0 else (1,)
    scalings, norms = rng.normal(1, 0.7, (len(members), game.rounds)), rng.uniform(0, 2, (len(members), game.rounds))
    return members, scalings, norms, gt.Strategy.joint(members, list(map(gt.Strategy.of, scalings, norms)))


@pytest.mark.parametrize("seed", range(24))
def test_the_worth_of_noise_matches_the_reference(seed):
    scenario = mixed_game(seed)
    members, scalings, norms, lie = random_lie(scenario, seed)
    reference, profile = Reference(scenario, members), scenario.game.truthful_profile()
    profile[list(members)] = scalings
    added = np.tensordot(norms**2, reference.of_noise(profile), 2)
    found = gt.evaluate(scenario, witness=lie, client=members[0])
    assert found.engine == "exact"
    assert found.gain == pytest.approx(reference.gain(lie) + added[0, list(members)].sum(), rel=1e-8, abs=1e-10)
    assert np.allclose([found.utilities, found.losses, found.payments], reference.outcome_of(lie) + added, atol=1e-9)


@pytest.mark.parametrize("seed", range(100, 110))
def test_the_simulator_agrees(seed):
    scenario = noisy_game(seed)
    members, _, _, lie = random_lie(scenario, seed)
    exact, sampled = (gt.evaluate(scenario, members[0], witness=lie, engine=e) for e in ("exact", "simulation"))
    assert sampled.gain_interval[0] - 1e-9 <= exact.gain <= sampled.gain_interval[1] + 1e-9
    assert exact.max_distortion == pytest.approx(sampled.max_distortion, rel=0.15)


def best_of_random_lies(scenario, response, rng, count):
    """Each sequence of scalings, the witness's first, gets its best noise. The reference values them."""
    game, members = scenario.game, list(response.members)
    reference, shape = Reference(scenario, members), (count, len(members), 1 if game.lies.is_constant else game.rounds)
    drawn = game.actions.nearest(rng.normal(1, 1, shape)) * np.ones(game.rounds)
    drawn[0] = [part.scalings for part in response.witness.parts]
    gains = reference.gains(drawn)
    for row, scalings in enumerate(drawn):
        profile = game.truthful_profile()
        profile[members] = scalings
        worth = reference.of_noise(profile)[:, :, 0, members].sum(axis=-1)
        gains[row] += game.lies.max_noise**2 * np.maximum(worth.sum(1) if game.lies.is_constant else worth, 0).sum()
    return gains.max()


@pytest.mark.parametrize("seed", [0, 2, 7, 20, 31, 33, 41, 43, 51, 53, 85, 87, 93])
def test_no_lie_beats_the_witness_or_the_bound(seed):
    scenario = noisy_game(seed).replace({"deviation.coalition": 1 + (seed in (31, 43, 85, 87))})
    for response in gt.check(scenario, 0).responses[:2]:
        best = best_of_random_lies(scenario, response, np.random.default_rng(seed), 4)
        assert best - 1e-9 <= response.upper_bound
        assert best == pytest.approx(response.gain, rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("seed", [seed for seed in range(1, 14, 2) if mixed_game(seed).game.rule.name != "score"])
def test_no_lie_beats_a_bound_under_fedprox_and_a_server_step(seed):
    keys = {"protocol.local_steps": 2, "protocol.proximal": 0.6, "protocol.server_step": 1.3}
    scenario = noisy_game(seed).replace(keys)
    response = gt.check(scenario.replace({"epsilon": 1e3}), 0).clients[0]
    assert best_of_random_lies(scenario, response, np.random.default_rng(seed), 4) - 1e-9 <= response.upper_bound


@pytest.mark.parametrize("schedule", ["per-round", "adaptive", "constant"])
@pytest.mark.parametrize("constant", [0, 0.002, 0.005, 1 / 150, 0.01])
def test_rivals_gain_what_the_closed_form_says(constant, schedule):
    worth = 9 * (0.64 ** np.arange(10) / 450 - constant / 3)
    best = max(worth.sum(), 0) if schedule == "constant" else np.maximum(worth, 0).sum()
    response = gt.best_response(rivals(constant, schedule=schedule), 0)
    assert (response.gain, response.upper_bound) == pytest.approx((best, best), abs=1e-12)


def test_the_least_constant_against_noise_is_found_and_proved():
    assert gt.check(rivals(0.005)).worst_gain == pytest.approx(1 / 200)
    found = gt.calibrate(rivals())
    assert (found.verdict, found.interval_proved, found.high) == ("certified", True, np.inf)
    assert 19 / 3000 <= found.low <= 1.001 * 19 / 3000
    assert found.binds_low.rules_out[1] == pytest.approx(19 / 3000)


def test_a_constant_for_each_round_costs_about_what_the_closed_form_says():
    scenario = rivals().replace({"protocol.rounds": 3})
    found, least = gt.calibrate(scenario, per_round=True), (1 + 0.64 + 0.64**2) / 150 - 0.001 / 3
    assert found.verdict == "certified"
    assert found.lower_bound <= least * (1 + 1e-9) <= found.total <= 1.1 * least


def test_the_closed_form_survives_a_proof_file(tmp_path):
    gt.check(rivals(0.005), 0, proof=tmp_path / "proof.json")
    verified = gt.verify(tmp_path / "proof.json", rigorous=True)
    assert verified.valid
    assert (verified.clients[0].gain, verified.clients[0].upper_bound) == pytest.approx((1 / 200, 1 / 200))


def test_repair_certifies_against_noise():
    found = gt.repair(rivals())
    assert (found.verdict, found.original.verdict) == ("certified", "violated")
    candidates = {each["rule"]: each for each in found.to_dict()["candidates"]}
    assert candidates["none"]["gain"] == pytest.approx(np.sum(9 * 0.64 ** np.arange(10) / 450))
    assert 19 / 3000 <= candidates["distance"]["payment"]["constant"] <= 1.01 / 150
    assert "any per-round added noise of norm up to 3" in str(found)


@pytest.mark.parametrize("rigorous", [False, True])
@pytest.mark.parametrize(("constant", "verdict"), [(0.005, "violated"), (0.0065, "certified")])
def test_a_proof_with_noise_verifies(constant, verdict, rigorous, tmp_path):
    scenario = rivals(constant, scalings=[1, 1.1]).replace({"protocol.rounds": 3})
    result = gt.check(scenario, 0, rigorous=rigorous, proof=tmp_path / "proof.json")
    verified = gt.verify(tmp_path / "proof.json", rigorous=True)
    assert (result.verdict, verified.verdict, verified.valid) == (verdict, verdict, True)
    assert (result.worst.proof, result.worst.witness.noise) == ("noise bound", (0, 0, 3))


def test_noise_gives_scalings_something_to_amplify():
    """Everyone starts at rest, so scalings alone gain nothing, and neither does noise alone."""
    changes = {"clients.noise_std": 0, "protocol.start": 0, "protocol.rounds": 2, "payment.constant": [0.1, 0]}
    scenario = rivals(scalings="a>=1").replace(changes)
    assert gt.check(scenario.replace({"deviation.max_noise": 0})).verdict == "certified"
    assert gt.check(scenario.replace({"deviation.scalings": [1, 1], "payment.constant": 0.1})).verdict == "certified"
    assert gt.best_response(scenario, 0).unbounded


def test_a_feedback_with_noise_is_left_to_the_simulator():
    scenario = base_game({"deviation.messages": "any"})
    lie = dataclasses.replace(gt.best_response(scenario, 0).witness, noise=(1, 1))
    assert gt.evaluate(scenario, 0, witness=lie).engine == "simulation"
