import numpy as np
import pytest
from scipy.optimize import minimize

import gametools as gt
from gametools.checking.simulated.landscape import Landscape
from gametools.checking.simulated.search import simulated_responses
from gametools.engines.simulation.draws import Sample
from gametools.engines.simulation.engine import Simulator
from gametools.game.strategy import Strategy
from tests.engines.simulation.games import anchored_rule, dense_quadratics, own_squared_norm, scenario, table, variant
from tests.engines.simulation.reference import REFERENCE, enumerated_gain, reference_scenario


def search(chosen, group=0):
    simulator = Simulator(chosen.game)
    findings = simulated_responses(simulator, [group])
    assert chosen.game.allows(findings.responses[0].witness)
    return simulator, findings.responses[0], findings.searched


@pytest.mark.parametrize(
    ("name", "messages", "group", "column"),
    [
        *((name, "biased", 0, "biased") for name in ("weights", "two present", "formula")),
        *((name, "any", 0, "free") for name in ("previous", "batch", "prior", "score")),
        *((name, "any", (0, 1), "pair") for name in ("momentum", "local steps", "batch")),
    ],
)
def test_the_search_nearly_reaches_the_exact_best_gain(name, messages, group, column):
    chosen = reference_scenario(name, deviation__messages=messages, deviation__coalition=2)
    simulator, response, _ = search(chosen, group)
    best = getattr(REFERENCE[name], column)
    assert 0.99 * best <= enumerated_gain(simulator, response.witness) <= best + 1e-6
    assert not response.at_search_limit


def test_a_gain_without_limit_is_flagged():
    chosen = reference_scenario("distance", deviation__messages="biased", deviation__coalition=2)
    assert search(chosen, (0, 1))[1].at_search_limit


def test_a_coalitions_response_is_joint_even_when_it_is_truthful():
    simulator, response, _ = search(variant("dense", deviation__scalings=[1, 1], deviation__coalition=2), (2, 0))
    assert (response.client, response.name, response.gain) == (2, "2", 0)
    assert response.witness == Strategy.joint((2, 0), [Strategy.of(np.ones(4))] * 2)
    assert response.truthful_utility == pytest.approx(simulator.outcome().utilities[[0, 2]].sum())


def test_a_coalitions_scalings_beat_a_grid():
    chosen = reference_scenario("plain", clients__noise_std=0, deviation__scalings=[-2, 3], deviation__coalition=2)
    simulator, response, searched = search(chosen, (0, 2))
    profiles = np.ones((11**4, 3, 2))
    profiles[:, ::2] = np.stack(np.meshgrid(*[np.linspace(-2, 3, 11)] * 4), axis=-1).reshape(-1, 2, 2)
    gains = (simulator.utilities(profiles) - simulator.outcome().utilities)[:, ::2].sum(axis=1)
    assert response.gain >= gains.max() > 0.1
    assert "for each member and for all together" in searched


@pytest.mark.parametrize(
    "rule", [anchored_rule, lambda messages, theta, round: anchored_rule(messages, theta, round=round)]
)
def test_a_classifiers_bias_under_a_rule_that_reads_the_model_matches_a_plain_optimiser(rule):
    changes = {"protocol__rounds": 2, "payment__rule": rule, "payment__constant": 0.1, "deviation__messages": "biased"}
    simulator, response, _ = search(scenario(table("logistic", features=1), **changes))
    plain = minimize(lambda bias: -simulator.compare(0, Strategy.of([1, 1], bias=bias.reshape(2, 2))).gain, np.ones(4))
    assert response.gain == pytest.approx(-plain.fun, rel=1e-4)


def test_without_an_adjoint_a_long_bias_is_fitted_along_a_few_directions():
    clients, changes = dense_quadratics(dimension=6), {"deviation__messages": "biased", "simulation__replicates": 32}
    _, own, searched = search(scenario(clients, payment__rule=own_squared_norm, **changes))
    assert own.gain >= 0.9 * search(scenario(clients, **changes))[1].gain > 0.01
    assert "along 3 directions" in searched


@pytest.mark.parametrize("name", ["dense", "diagonal, box", "some present, deltas", "prior"])
def test_a_plan_that_sheds_noise_is_worth_what_its_witness_is(name):
    simulator = Simulator(variant(name).game)
    game = simulator.game
    landscape = Landscape(simulator.sampler, (2, 0), game.truthful_profile(), np.ones(game.rounds))
    plan = landscape.legal(np.random.default_rng(0).uniform(0, 1, landscape.incumbent.shape))
    planned = landscape.gains(plan[None], Sample(0, game.simulation.replicates))[0]
    assert simulator.compare(2, landscape.strategy(plan)).gain == pytest.approx(planned, rel=1e-10)


def test_the_expected_message_is_the_one_without_noise():
    changes = {"protocol__local_steps": 3, "protocol__message": "delta"}
    simulator = Simulator(scenario({**dense_quadratics(), "noise_std": 0}, **changes).game)
    ones = np.ones((1, 4))
    feedback = simulator.training.rounds.expectations.feedback((1,), 0 * ones, ones, np.zeros((1, 3, 4)))
    assert simulator.compare(1, Strategy.of(ones[0], feedback=feedback)).max_distortion < 1e-14


def test_a_bias_too_long_to_search_is_refused():
    chosen = scenario({"optima": np.zeros((2, 1000))}, protocol__rounds=2001, deviation__messages="biased")
    with pytest.raises(gt.InputError, match="size of a searched bias"):
        simulated_responses(Simulator(chosen.game), [0])
