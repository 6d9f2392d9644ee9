"""Work that is shared gives the numbers of work that is not."""

import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import gametools as gt
from gametools.checking.simulated.search import simulated_responses
from gametools.engines.simulation import engine as engine_module
from gametools.engines.simulation.draws import Sample
from gametools.engines.simulation.engine import Simulator
from gametools.engines.simulation.openings import Openings
from gametools.engines.simulation.plays import Plays
from gametools.engines.simulation.rounds import SimulatedRounds
from gametools.game.strategy import Strategy
from tests.engines.simulation.games import scenario, table, variant

LONG = {"protocol__rounds": 24, "protocol__step_size": 0.1, "payment__constant": 0.002}
TEMPTING = {"deviation__scalings": "a>=1", "payment__constant": 0.001, "simulation__replicates": 64}


def late(scaling, first, rounds=24):
    return np.where(np.arange(rounds) < first, 1.0, scaling)


def with_a_rare_row(**changes):
    clients = table("logistic", rows=(60, 60, 60))
    clients["data"][0] *= 40
    return scenario({**clients, "batch_size": 2}, **LONG, **changes)


@pytest.mark.parametrize("name", ["weights, momentum", "softmax, minibatch", "prior", "formula"])
def test_lies_measured_together_get_the_very_numbers_that_each_gets_alone(name):
    simulator = Simulator(variant(name, **LONG).game)
    lies = [(0, Strategy.of(late(2, 20))), (2, Strategy.of(late(-1, 5))), (1, Strategy.of(late(1, 0), noise=0.1))]
    assert simulator.compare_all(lies) == [simulator.compare(*lie) for lie in lies]


def test_the_outcome_that_a_measurement_leaves_is_that_of_a_run_of_its_own():
    game = variant("softmax, minibatch", **LONG).game
    measuring, profile = Simulator(game), np.full((4, 24), 1.5)
    measuring.compare(1, Strategy.of(late(2, 20)), profile)
    assert np.array_equal(measuring.outcome(profile).utilities, Simulator(game).outcome(profile).utilities)
    assert np.array_equal(measuring.outcome().utilities, Simulator(game).outcome().utilities)


@pytest.mark.parametrize("name", ["weights, momentum", "softmax, minibatch", "prior", "formula"])
def test_an_opening_changes_no_gain_and_no_later_slope(name):
    sampler = Simulator(variant(name, **LONG).game, chunk_numbers=400).sampler
    profile, sample = np.full((4, 24), 1.2), Sample(1, 6)
    plans = np.zeros((2, 1, 2, 24))
    plans[:, 0, 0] = 1.2
    plans[1, 0, 0, 17:] = 3
    opening = Openings(sampler, profile).before(17, sample, (2,))
    assert opening.rounds == 17
    arguments = profile, (2,), plans, sample
    assert sampler.gains(*arguments, opening) == pytest.approx(sampler.gains(*arguments), rel=1e-10)
    shared, own = (sampler.slopes(profile, (2,), plans[1], sample, opening=each).in_plan for each in (opening, None))
    assert shared[..., 17:] == pytest.approx(own[..., 17:], rel=1e-10)


def test_rare_rows_are_still_steered_to_a_lie_whose_rounds_would_seldom_meet_them():
    simulator, truth = Simulator(with_a_rare_row().game, shares_runs=True), np.ones((3, 24))

    def is_steered(first):
        plays = Plays.of_strategy(truth, 0, Strategy.of(late(2, first)), after_profile=False)
        return simulator.sample_for(truth, plays).tilt is not None

    # 256 batches of 2 meet each of 60 rows 8.5 times in a round.
    assert (is_steered(21), is_steered(20)) == (True, False)


def test_rare_rows_whose_effects_can_multiply_are_always_drawn_more_often():
    clients = {**table("ridge", rows=(60, 60, 60)), "batch_size": 2}
    clients["data"][0] *= 4
    simulator, truth = Simulator(scenario(clients, **LONG).game, shares_runs=True), np.ones((3, 24))
    plays = Plays.of_strategy(truth, 0, Strategy.of(late(2, 0)), after_profile=False)
    assert simulator.sample_for(truth, plays).tilt is simulator.training.tilt is not None


@pytest.fixture
def costly(monkeypatch):
    """Small games take the paths of large ones: float32, plain runs, and several chunks on threads."""
    monkeypatch.setattr(engine_module, "_COSTLY_WORK", 0)
    monkeypatch.setattr("gametools.engines.simulation.sampler._LEAST_THREADED_NUMBERS", 1)


@pytest.mark.usefixtures("costly")
@pytest.mark.parametrize("client", [None, 0])
def test_a_check_gives_the_same_numbers_on_any_count_of_threads(client, monkeypatch):
    game, workers, play = variant("softmax, minibatch", **TEMPTING), set(), SimulatedRounds.play
    monkeypatch.setattr(SimulatedRounds, "play", lambda *given: workers.add(threading.get_ident()) or play(*given))

    def checked(threads):
        workers.clear()
        with threadpool_limits(threads):
            return gt.check(game, client).to_json(), len(workers)

    (alone, one), (shared, several) = checked(1), checked(3)
    assert alone == shared
    assert (one, several > 1) == (1, True)


@pytest.mark.usefixtures("costly")
@pytest.mark.parametrize("name", ["softmax, minibatch", "logistic, full", "FedProx, server step", "audited"])
def test_float32_proposes_with_the_slopes_of_float64(name):
    simulator, plan = Simulator(variant(name).game), np.array([[[1.5, 1, 2, 3], [0] * 4]])
    assert simulator.proposer.training.start(1).theta.dtype == np.float32
    rough, exact = (
        each.slopes(np.ones((4, 4)), (1,), plan, Sample(1, 6)) for each in (simulator.proposer, simulator.sampler)
    )
    assert rough.reward == pytest.approx(exact.reward, abs=1e-6)
    assert rough.in_plan == pytest.approx(exact.in_plan, abs=1e-6)


@pytest.mark.usefixtures("costly")
@pytest.mark.parametrize("changes", [{"epsilon": 0}, {"epsilon": 1e-6}, {"payment__constant": 1e6}])
def test_float32_is_not_used_where_its_rounding_could_hide_a_gain(changes):
    simulator = Simulator(variant("softmax, minibatch", **changes).game)
    assert simulator.proposer is simulator.sampler


@pytest.mark.usefixtures("costly")
def test_a_gain_that_float32_proposed_is_measured_in_float64():
    game = variant("softmax, minibatch", **TEMPTING).game
    (found,) = simulated_responses(Simulator(game), [0], short=True).responses
    assert found.gain == Simulator(game).compare(0, found.witness).gain > 0
