"""FedProx's local steps and the server's learning rate: exact on quadratic games, and in no proof that ignores them."""

import numpy as np
import pytest

import gametools as gt
from gametools.engines.alone import alone_utilities
from gametools.engines.select import choose_engine
from tests.engines.exact.test_mixed_games import CERTAIN, on_both_engines, random_play
from tests.engines.simulation.games import scenario, table
from tests.games import base_game, mixed_game
from tests.reference import Reference

KEYS = {"protocol.local_steps": 2, "protocol.proximal": 0.6, "protocol.server_step": 1.3}
SEEDS = [seed for seed in range(400, 420) if mixed_game(seed).game.rule.name != "score"]


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_a_round_worked_out_on_paper(engine):
    """From 0 towards μ, the two gradients are −μ and −μ/2 + μ/4. So θ = 2 · ½ · 1.25 · 3, the mean optimum being 3."""
    protocol = {"rounds": 1, "step_size": 0.5, "local_steps": 2, "proximal": 0.5, "server_step": 2}
    losses = gt.evaluate(gt.Scenario({"optima": [1, 5]}, protocol), 0, 1, engine=engine).losses
    assert losses == pytest.approx([2.75**2 / 2, 1.25**2 / 2])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_exact_engine_matches_the_reference(seed):
    game, members, lie, profile = random_play(seed, KEYS)
    found = gt.evaluate(game, members[0], witness=lie, profile=profile, engine="exact")
    assert found.gain == pytest.approx(Reference(game, members).gain(lie, profile), rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_both_engines_agree_to_rounding_where_nothing_is_random(seed):
    exact, sampled = on_both_engines(seed, CERTAIN | KEYS)
    assert sampled.gain == pytest.approx(exact.gain, rel=1e-9, abs=1e-11)
    game = mixed_game(seed, CERTAIN | KEYS)
    alone = [alone_utilities(choose_engine(game, engine)) for engine in ("exact", "simulation")]
    assert np.allclose(*alone, rtol=1e-9)


def test_a_quadratic_game_gets_a_rigorous_proof(tmp_path):
    game = base_game(KEYS | {"protocol.step_size": 0.2, "payment.constant": 5, "deviation.scalings": "a>=1"})
    assert gt.check(game, rigorous=True, proof=tmp_path / "proof.json").verdict == "certified"
    assert gt.verify(tmp_path / "proof.json").valid


def test_the_expected_message_is_the_true_one_without_noise():
    game = base_game(KEYS | {"protocol.step_size": 0.2, "deviation.scalings": None})
    simulator, zeros = choose_engine(game, "simulation"), np.zeros((1, 2))
    feedback = simulator.training.rounds.expectations.feedback((0,), zeros, zeros + 1, zeros[None])
    quiet = game.replace({"clients.noise_std": 0})
    assert gt.evaluate(quiet, 0, witness=gt.Strategy.of([1, 1], feedback=feedback)).max_distortion < 1e-7


def test_proofs_that_assume_the_plain_step_refuse_another():
    logistic = scenario({**table("logistic"), "l2": 0.1}, protocol__server_step=2, protocol__rounds=1)
    result = gt.check(logistic, 0)
    assert result.clients[0].upper_bound is None
    assert "protocol.server_step" in " ".join(result.notes)
    with pytest.raises(gt.InputError, match="server_step"):
        base_game({"payment.rule": "score", "protocol.server_step": 0.5})


def test_with_one_local_step_fedprox_is_fedsgd():
    assert not base_game({"protocol.proximal": 3}).game.unsupported("schedule")
