"""The best multipliers that a semidefinite program finds, around any witness, prove nothing false."""

import dataclasses

import numpy as np
import pytest

from gametools.checking.exact.semidefinite import propose_prices, propose_tether, retreats
from gametools.proofs.problem import BestResponseProblem
from gametools.proofs.verifier import attempt
from tests.games import base_game, mixed_game
from tests.proofs.forger import bound_of
from tests.searches import best_scalings

pytestmark = pytest.mark.slow


@np.errstate(all="ignore")
def optimised(problem, witness, tether):
    """The first bound that goes through; with no tether, the multiplier bound."""
    play = problem.baseline.play(np.array(witness, dtype=float)[:, None])
    if tether is None:
        proof, _ = propose_prices(play, problem.limits) or (None, None)
    else:
        proof = propose_tether(play, problem.limits, tether)
    return proof and next(filter(None, (attempt(each, problem) for each in retreats(proof))), None)


def bounds_and_best(seed):
    rng, members = np.random.default_rng([seed, 2]), (0, 1) if seed % 7 == 0 else (0,)
    changes = {"clients.batch_size": None, "clients.noise_std": 1, "deviation.coalition": len(members)}
    changes |= {"deviation.scalings": "|a|>=1"} if seed % 3 == 0 else {}
    scenario = mixed_game(seed, changes, rounds=3, dimension=1 + (seed % 4 == 1))
    best, peak = best_scalings(scenario, members, starts=8, sweeps=3)
    moved = np.where(rng.random(peak.size) < 0.6, peak.T.ravel(), rng.choice([-2, -1, 1, 1, 3], peak.size))
    problem, witness = BestResponseProblem(scenario.game, members), scenario.game.actions.nearest(moved)
    found = [optimised(problem, witness, tether) for tether in (1.0, 0.5, 0.0, None)[: 5 - len(members)]]
    return [bound.value if bound else np.inf for bound in found], best


def test_optimised_multipliers_never_get_below_the_best_gain():
    tight = 0
    for seed in range(18):
        bounds, best = bounds_and_best(seed)
        assert min(bounds) >= best - 1e-10, (seed, bounds)
        tight += min(bounds) < 1.01 * best + 1e-4
    assert tight >= 6


@pytest.fixture(scope="module")
def proved():
    scenario = base_game({"payment.constant": 0.1})
    return scenario, optimised(BestResponseProblem(scenario.game, (0,)), [1, 1], 0.5).proof


@pytest.mark.parametrize(
    "fields",
    [
        {"weight": np.array([1, -1e-3])},
        {"weight": np.array([1, 0.0])},
        {"relief": np.array([0, -1e-9])},
        {"relief": np.array([0, np.nan])},
        {"tether": -0.01},
        {"tether": 1.01},
        {"tether": np.nan},
        {"witness": np.ones(3)},
        {"mean_root": np.zeros((2, 1, 1))},
        {"spread_twist": np.zeros((1, 1, 1))},
    ],
    ids=str,
)
def test_multipliers_out_of_range_are_refused(proved, fields):
    scenario, proof = proved
    assert bound_of(dataclasses.replace(proof, **fields), scenario) is None


def test_a_relief_beyond_the_noise_is_paid_for(proved):
    scenario, proof = proved
    best, _ = best_scalings(scenario)
    for relief in np.geomspace(1e-4, 1, 9):
        bound = bound_of(dataclasses.replace(proof, relief=np.full(2, relief)), scenario)
        assert bound is None or bound >= best


def test_it_covers_only_fixed_scalings_under_additive_own_noise(proved):
    scenario, proof = proved
    assert bound_of(proof, scenario) is not None
    assert bound_of(proof, base_game({"payment.constant": 0.1}, batch=True)) is None
    for changes in {"deviation.schedule": "adaptive"}, {"deviation.messages": "biased"}:
        assert bound_of(proof, scenario.replace(changes)) is None


@pytest.mark.parametrize("seed", [149, 167])
def test_a_loose_tether_pays_for_all_the_noise_of_absences(seed):
    """That noise has a part that does not depend on the state."""
    bounds, best = bounds_and_best(seed)
    assert best <= min(bounds) < 1.2 * best
