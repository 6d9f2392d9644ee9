import itertools
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import gametools as gt
from gametools.base.arrays import nested
from gametools.engines.simulation.clients import Draw
from gametools.engines.simulation.draws import Draws, RoundDraws, Sample
from gametools.engines.simulation.engine import Simulator
from gametools.engines.simulation.plays import EXPECTED, Plays, can_expect
from gametools.engines.simulation.sampler import map_chunks
from gametools.game.aggregators import trimmed_at_each_end
from gametools.game.strategy import Feedback, Policy, Strategy, attendances
from tests.engines.simulation.games import VARIANTS, dense_quadratics, scenario, table, variant
from tests.engines.simulation.script_loop import script_loop

PROJECTED = {
    "protocol__rounds": 2,
    "protocol__step_size": 0.5,
    "protocol__domain": {"low": 0, "high": 1},
    "payment__constant": 0.1,
    "simulation__noise": "two-point",
}
PROJECTED_UTILITIES = {1: (-1933 / 1280, 403 / 1280), 2: (-7157 / 2048, 4939 / 2048)}


def lies(game, seed=0):
    """A profile in which everyone lies, and a noisy strategy for client 1 that leaves it in round 2."""
    generator = np.random.default_rng(seed)
    profile = generator.uniform(0.5, 2, (game.clients, game.rounds))
    scalings, noise = generator.uniform(-1, 3, game.rounds), generator.uniform(0.1, 0.5, game.rounds)
    if game.rounds > 1:
        scalings[0], noise[0] = profile[1, 0], 0
    return profile, Strategy.of(scalings, noise)


def agrees_with_the_script_loop(chosen, profile, strategy):
    simulator, members = Simulator(chosen.game), strategy.players(1)
    own_rows = Strategy.joint(members, [Strategy.of(profile[member]) for member in members])
    staying, _ = script_loop(chosen, profile, 1, own_rows)
    leaving, distortions = script_loop(chosen, profile, 1, strategy)
    comparison = simulator.compare(1, strategy, profile)
    assert simulator.outcome(profile, (1, own_rows)).utilities == pytest.approx(staying.mean(axis=0), rel=1e-10)
    assert simulator.outcome(profile, (1, strategy)).utilities == pytest.approx(leaving.mean(axis=0), rel=1e-10)
    assert comparison.gain == pytest.approx(np.mean(leaving - staying, axis=0)[list(members)].sum(), rel=1e-9)
    when_present = np.ma.masked_invalid(distortions).mean(axis=0)
    assert comparison.max_distortion == pytest.approx(np.sqrt(when_present.max()), rel=1e-10)


@pytest.mark.parametrize("name", VARIANTS)
def test_the_simulator_agrees_with_a_script_loop(name):
    chosen = variant(name)
    profile, strategy = lies(chosen.game)
    agrees_with_the_script_loop(chosen, profile, strategy)
    bias = np.random.default_rng(2).normal(0, 0.3, (chosen.game.rounds, chosen.game.dimension))
    partner = Strategy.of(strategy.scalings[::-1], 0.2, bias=bias)
    agrees_with_the_script_loop(chosen, profile, Strategy.joint((1, 0), [strategy, partner]))


@pytest.mark.parametrize("name", ["formula", "score", "prior"])
@pytest.mark.parametrize(("members", "blocks"), [((1,), 1), ((1, 3), 3)])
def test_a_feedback_sees_what_it_reads_and_remembers(name, members, blocks):
    chosen, generator = variant(name), np.random.default_rng(4)
    game, size = chosen.game, 3 // blocks
    reads, by_presence = ("theta", "velocity", "previous", *game.rule.accounts), game.participation is not None
    state, own = size * (3 + 4 * len(game.rule.accounts)) + 3, size * len(members)
    listed = size * sum(map(len, attendances(len(members), by_presence)))
    shapes = {"on_state": (listed, state), "on_gradient": (listed, listed), "update": (2, state + own + size)}
    maps = {key: nested(generator.normal(0, 0.3, (4, blocks, *shape))) for key, shape in shapes.items()}
    first = Strategy.of(np.ones(4), feedback=Feedback(reads=reads, by_presence=by_presence, **maps))
    parts = [first, Strategy.of(np.ones(4))][: len(members)]
    agrees_with_the_script_loop(chosen, lies(game)[0], Strategy.joint(members, parts))


@pytest.mark.parametrize("name", ["dense", "prior"])
def test_without_a_deviator_each_client_is_valued_given_its_own_optimum(name):
    chosen = variant(name)
    profile = lies(chosen.game)[0]
    views = [script_loop(chosen, profile, own, Strategy.of(profile[own]))[0].mean(axis=0) for own in range(4)]
    assert Simulator(chosen.game).outcome(profile).utilities == pytest.approx(np.diag(views), rel=1e-10)


@pytest.mark.parametrize("name", VARIANTS)
def test_profiles_side_by_side_are_worth_what_each_is_alone(name):
    game = variant(name).game
    profiles = np.ones((6, game.clients, game.rounds))
    profiles[0, 1], profiles[1, 0, -1], profiles[2, 2, 1:], profiles[4, :, :2] = 1.5, 2, -1, 0.5
    simulator = Simulator(game)
    alone = [simulator.outcome(profile).utilities for profile in profiles]
    assert simulator.utilities(profiles) == pytest.approx(np.array(alone), rel=1e-11)


@pytest.mark.parametrize("name", ["dense", "diagonal, box", "rivals", "ridge, held out", "median"])
def test_gains_side_by_side_are_what_each_is_alone_despite_huge_early_payments(name):
    game = variant(name, payment__constant=[1e30, 0.1, 0, 0.2]).game
    simulator, (profile, _) = Simulator(game), lies(game)
    rows = np.tile(profile[1], (6, 1))
    rows[1:, 1:] = np.random.default_rng(1).uniform(-2, 3, (5, 3))
    alone = [simulator.compare(1, Strategy.of(row), profile).gain for row in rows]
    plans = np.stack([rows, 0 * rows], axis=1)[:, None]
    together = simulator.sampler.gains(profile, (1,), plans, Sample(0, game.simulation.replicates))
    assert together == pytest.approx(alone, rel=1e-10)


def test_a_profile_that_overflows_spoils_no_other():
    simulator = Simulator(variant("dense").game)
    profiles = np.ones((5, 4, 4))
    profiles[0] = 1e100
    utilities = simulator.utilities(profiles)
    assert np.isnan(utilities[0]).all()
    assert utilities[1:] == pytest.approx(np.tile(simulator.outcome().utilities, (4, 1)))


@pytest.mark.parametrize("start", [-2000, 2000])
def test_softmax_survives_scores_whose_exponentials_overflow(start):
    chosen = variant("softmax, full", protocol__start=start)
    expected, _ = script_loop(chosen, np.ones((4, 4)), 0, Strategy.of(np.ones(4)))
    assert Simulator(chosen.game).outcome().utilities == pytest.approx(expected.mean(axis=0))


def test_a_policy_sees_the_model_and_the_clients_own_gradient():
    chosen = variant("dense", deviation__scalings=[0.5, 3], protocol__message="delta")
    generator, profile = np.random.default_rng(0), chosen.game.truthful_profile()
    matrices, vectors = generator.standard_normal((4, 3, 3)), generator.uniform(0.5, 2, (3, 4, 3))
    policy = Policy(on_model=matrices, offset=vectors[1], weight=vectors[2])
    strategy, simulator = Strategy.of(np.ones(4), policy=policy), Simulator(chosen.game)
    staying, leaving = (script_loop(chosen, profile, 2, own)[0] for own in (Strategy.of(np.ones(4)), strategy))
    assert simulator.compare(2, strategy).gain == pytest.approx(np.mean(leaving - staying, axis=0)[2])
    assert simulator.outcome(None, (2, strategy)).utilities == pytest.approx(leaving.mean(axis=0))
    assert not np.allclose(staying, leaving)


@pytest.mark.parametrize("name", VARIANTS)
def test_the_adjoint_matches_finite_differences(name):
    game = variant(name).game
    sampler, sample = Simulator(game).sampler, Sample(stream=1, replicates=4)
    generator, members, expecting = np.random.default_rng(5), (2, 0), can_expect(game, 2)
    profile, plan = lies(game)[0], generator.uniform(0.1, 0.8, (2, 3 + game.dimension, game.rounds))
    # One direction for each kind of row.
    kinds = np.minimum(np.arange(plan.shape[1]), 3)[:, None] == np.arange(4).reshape(4, 1, 1, 1)
    directions = generator.standard_normal(plan.shape) * kinds
    plan[:, EXPECTED] *= expecting
    directions[:, :, EXPECTED] *= expecting
    plans = np.concatenate([[plan], plan + 1e-6 * directions, plan - 1e-6 * directions])
    above, below = sampler.gains(profile, members, plans, sample)[1:].reshape(2, -1)
    slopes = sampler.slopes(profile, members, plan, sample, expecting=expecting).in_plan
    assert np.abs(slopes).max() > 1e-4
    assert np.tensordot(directions, slopes, 3) == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-8)


class EverySign:
    """All 16 outcomes of two clients' noise over two rounds."""

    count, caution, weights, is_reported = 16, 1.0, np.ones(16), True

    def __iter__(self):
        signs = np.array(list(itertools.product((-1.0, 1.0), repeat=4))).reshape(16, 2, 2, 1)
        return (RoundDraws((Draw(signs[:, number], None),), None) for number in range(2))


@pytest.mark.parametrize("scaling", PROJECTED_UTILITIES)
def test_the_projected_reference_game(scaling):
    game = scenario({"optima": [2, 0], "noise_std": 1}, **PROJECTED, simulation__replicates=100_000).game
    simulator, profile = Simulator(game), np.array([[scaling, scaling], [1.0, 1.0]])
    ending = simulator.training.run(Plays(profile[None]), EverySign())
    every_utility = (-ending.losses - ending.payments)[0]
    assert every_utility.mean(axis=0) == pytest.approx(PROJECTED_UTILITIES[scaling], rel=1e-14)
    misses = simulator.outcome(profile).utilities - PROJECTED_UTILITIES[scaling]
    assert np.all(np.abs(misses) < 4 * every_utility.std(axis=0) / np.sqrt(100_000))


@pytest.mark.parametrize("kind", ["gaussian", "two-point"])
def test_noise_has_the_stated_size(kind):
    game = scenario({"optima": np.zeros((2, 3)), "noise_std": [0.5, 2]}, simulation__noise=kind).game
    rounds = list(Draws(game, Sample(0, 5000), range(5000), message_noise=True))
    noise = np.array([drawn.steps[0].noise for drawn in rounds]) / np.array([[0.5], [2]])
    added = np.array([drawn.message_noise for drawn in rounds])
    together = np.concatenate([np.moveaxis(part, 1, -1).reshape(-1, 5000) for part in (noise, added * 3**0.5)])
    assert np.abs(together @ together.T / 5000 - np.eye(len(together))).max() < 0.08
    assert np.all(np.abs(noise) == 1) == (kind == "two-point")


def test_minibatches_draw_each_clients_own_rows_evenly():
    game = scenario({**table("ridge"), "batch_size": 50}).game
    rows = np.array([drawn.steps[0].rows for drawn in Draws(game, Sample(0, 200), range(200), False)])
    for client, size in enumerate((9, 14, 20, 11)):
        counts = np.bincount(rows[:, :, client].ravel())
        assert counts == pytest.approx(np.full(size, 40_000 / size), rel=0.1)


@pytest.mark.parametrize("name", ["dense", "softmax, FedAvg"])
def test_chunks_change_only_rounding(name):
    game = variant(name, simulation__replicates=300).game
    profile, strategy = lies(game)
    whole, pieces = Simulator(game), Simulator(game, chunk_numbers=5000)
    first, second = (simulator.compare(1, strategy, profile) for simulator in (whole, pieces))
    assert first.gain_interval == pytest.approx(second.gain_interval, rel=1e-11)
    assert first.max_distortion == pytest.approx(second.max_distortion, rel=1e-11)
    profiles = np.stack([profile, 2 * profile, profile**2])
    assert whole.utilities(profiles) == pytest.approx(pieces.utilities(profiles), rel=1e-11)


def test_threads_change_nothing():
    game = scenario(dense_quadratics(clients=10, dimension=10), simulation__replicates=8000).game
    profile, strategy = lies(game)
    with threadpool_limits(2):
        threaded = Simulator(game).compare(1, strategy, profile)
    assert Simulator(game).compare(1, strategy, profile) == threaded


@pytest.mark.parametrize("limit", [1, 2])
def test_the_blas_limit_is_the_number_of_threads_and_is_put_back(limit):
    meeting = threading.Barrier(limit, timeout=60)

    def work(_):
        meeting.wait()
        return threading.get_ident()

    with threadpool_limits(limit):
        before = threadpool_info()
        assert len(set(map_chunks(work, range(20), threaded=True))) == limit
        assert threadpool_info() == before


def test_another_seed_gives_other_numbers():
    utilities = [Simulator(variant("dense", simulation__seed=seed).game).outcome().utilities for seed in (0, 1)]
    assert np.all(utilities[0] != utilities[1])


@pytest.mark.parametrize(
    ("clients", "trim", "cut"), [(3, 0.1, 1), (5, 0.1, 1), (5, 0, 0), (100, 0.29, 29), (4, 0.49, 1), (25, 0.1, 2)]
)
def test_the_trimmed_mean_cuts_at_least_one_message(clients, trim, cut):
    assert trimmed_at_each_end(clients, trim) == cut


def test_two_clients_cannot_be_trimmed():
    with pytest.raises(gt.InputError, match="would cut both"):
        Simulator(scenario({"optima": [0, 1]}, protocol__aggregator="trimmed-mean").game)
