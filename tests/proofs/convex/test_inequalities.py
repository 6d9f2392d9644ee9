"""A slice of the random games of analysis/convex.py."""

import numpy as np
import pytest

import gametools as gt
from tests.proofs.convex.games import play, random_game, random_scenario
from tests.proofs.convex.inequalities import REFERENCE_ERROR, GainProof


def proof_of(seed):
    game = random_game(seed, most_rounds=4)
    return GainProof(game, seed % game.clients, seed, points=120)


@pytest.mark.parametrize("seed", range(30))
def test_the_constants_of_the_losses_hold(seed):
    proof = proof_of(seed)
    last = proof.game.rounds - 1
    assert proof.curvature_excess(last) <= 0
    assert proof.remainder_excess(last) <= 0
    assert proof.contraction_excess(last) <= 0
    assert proof.reward_excess() <= 0
    assert proof.budget_excess() <= 0


@pytest.mark.parametrize("seed", range(42))
@pytest.mark.slow
def test_every_round_holds_and_no_search_beats_the_bound(seed):
    proof = proof_of(seed)
    assert max(map(proof.round_excess, range(proof.game.rounds))) <= 0
    assert proof.last_stage_excess() <= 0
    gain, beyond_reach = proof.search(generations=4, population=30)
    assert beyond_reach <= 0
    assert gain <= proof.bound + REFERENCE_ERROR


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.slow
def test_the_plain_simulator_plays_the_same_game_as_the_engines(seed):
    scenario = random_scenario(seed, most_rounds=4)
    scalings = np.linspace(1.5, 1.1, scenario.game.rounds)
    truthful, lying = play(scenario.game, 1, np.array([np.ones_like(scalings), scalings]))[0]
    assert gt.evaluate(scenario, client=1, scalings=scalings).gain == pytest.approx(lying - truthful, abs=1e-10)
