import dataclasses
import itertools

import numpy as np
import pytest

import gametools as gt
from gametools.engines.simulation.draws import Draws, Sample
from gametools.engines.simulation.engine import Simulator
from gametools.game.game import Game
from gametools.game.strategy import Strategy
from tests.engines.simulation.games import dense_quadratics, scenario, variant
from tests.engines.simulation.reference import REFERENCE, enumerated_gain, reference_scenario

LIE = Strategy.of([2, 1.5])


@pytest.mark.parametrize("name", REFERENCE)
def test_every_path_and_a_sample_give_the_exact_gain(name):
    game = reference_scenario(name, simulation__replicates=20_000, simulation__confidence=0.999).game
    simulator, exact = Simulator(game), REFERENCE[name].scaled
    assert enumerated_gain(simulator, LIE) == pytest.approx(exact, rel=1e-12)
    low, high = simulator.compare(0, LIE).gain_interval
    assert low - 1e-12 <= exact <= high + 1e-12
    assert high - low < 0.2 * abs(exact)


@pytest.mark.parametrize(("name", "size"), [("previous", 1), ("score", 1), ("prior", 1), ("two present", 2)])
def test_the_exact_engines_witnesses_replay(name, size):
    chosen = reference_scenario(name, deviation__messages="any", deviation__coalition=size, protocol__message="delta")
    result = gt.check(chosen, 0, engine="exact")
    best = (result.coalitions if size > 1 else result.clients)[0]
    assert best.witness.feedback is not None
    assert enumerated_gain(Simulator(chosen.game), best.witness) == pytest.approx(best.gain, rel=1e-10)


def test_the_score_rules_payments_without_noise():
    outcome = Simulator(reference_scenario("score", clients__noise_std=0).game).outcome()
    assert outcome.payments == pytest.approx([47 / 81, -59 / 162, -35 / 162], rel=1e-13)


def test_deltas_change_only_the_unit_of_a_message():
    plain = Simulator(reference_scenario("previous").game).compare(0, Strategy.of([2, 1], bias=[[1], [-3]]))
    halved = reference_scenario("previous", protocol__message="delta", payment__constant=1).game
    deltas = Simulator(halved).compare(0, Strategy.of([2, 1], bias=[[0.5], [-1.5]]))
    assert (deltas.gain, 2 * deltas.max_distortion) == pytest.approx((plain.gain, plain.max_distortion), rel=1e-12)


def test_every_set_of_clients_is_present_equally_often_and_afresh_in_each_round():
    game = scenario(dense_quadratics(), protocol__participation=2, protocol__rounds=2).game
    present = np.hstack([drawn.present for drawn in Draws(game, Sample(0, 72_000), range(72_000), False)])
    paths, counts = np.unique(present, axis=0, return_counts=True)
    pairs = list(itertools.combinations(range(4), 2))
    assert paths.tolist() == [[*first, *second] for first, second in itertools.product(pairs, pairs)]
    assert counts == pytest.approx(np.full(36, 2000), rel=0.1)


def test_distortion_is_that_of_the_messages_that_are_sent():
    game = reference_scenario("two present").game
    assert Simulator(game).compare(0, Strategy.of([1, 1], bias=[[3], [0]])).max_distortion == pytest.approx(3)


def test_a_prior_is_normal_and_spares_the_members():
    game = variant("prior", simulation__noise="two-point").game
    shifts = next(iter(Draws(game, Sample(0, 20_000), range(20_000), False, (3, 1)))).shifts
    assert not shifts[:, [1, 3]].any()
    assert [np.mean(shifts[:, [0, 2]] ** power) for power in (2, 4)] == pytest.approx([0.7**2, 3 * 0.7**4], rel=0.03)


def test_a_prior_leaves_nothing_to_chance_for_a_coalition_of_all():
    game = reference_scenario("prior", clients__noise_std=0).game
    comparison = Simulator(game).compare(0, Strategy.joint(range(3), [LIE] * 3))
    assert comparison.gain_interval == (comparison.gain, comparison.gain)


def test_a_feature_that_the_simulator_has_not_heard_of_stops_it():
    @dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
    class Delayed(Game):
        delay: int = dataclasses.field(default=0, metadata={"phrase": "messages are late"})

    with pytest.raises(gt.InputError, match="messages are late"):
        Simulator(Delayed(**vars(variant("dense").game), delay=1))


def test_a_formula_that_is_undefined_in_truthful_training_is_named():
    with pytest.raises(gt.InputError, match=r"mend payment\.formula"):
        Simulator(variant("dense", payment__formula="norm(m) / norm(previous)").game)
