import functools

import numpy as np
import pytest

import gametools as gt
from gametools.checking.simulated.search import simulated_responses
from gametools.engines.simulation.engine import Simulator
from gametools.game.strategy import Strategy
from tests.engines.simulation.games import OwnLogistic, dense_quadratics, own_squared_norm, scenario, table


def overwrites(messages):
    messages -= messages.mean(axis=-2, keepdims=True)
    return own_squared_norm(messages)


def with_adjoint(function, adjoint):
    def plugin(messages):
        return function(messages)

    plugin.adjoint = adjoint
    return plugin


def squared_norm_adjoint(messages, weights):
    others = (weights.sum(axis=-1, keepdims=True) - weights) / (weights.shape[-1] - 1)
    return 2 * messages * (weights - others)[..., None]


def model_with(**methods):
    return type("Faulty", (OwnLogistic,), methods)()


BAD_RULES = {
    "returned shape": lambda messages: np.sum(messages**2, axis=1),
    "returned None": lambda messages: None,
    "real array": lambda messages: own_squared_norm(messages) + 1j,
    "mixes the entries": lambda messages: np.sum(messages**2, axis=-1) - np.sum(messages**2, axis=-1).mean(),
    "NaN or infinity": lambda messages: np.log(messages).sum(axis=-1),
    "writes to its input": overwrites,
    "raised ZeroDivisionError": lambda messages: 1 / 0,
    "raised TypeError": lambda messages, constant: messages,
    "different values": lambda messages: np.random.default_rng().random(messages.shape[:-1]),
    "finite differences": with_adjoint(own_squared_norm, lambda messages, weights: 2 * messages),
}
BAD_MODELS = {
    "dimension.*whole number": model_with(dimension=lambda self, features: 2.5),
    "dimension.*raised IndexError": model_with(dimension=lambda self, features: features.shape[5]),
    "loss.*returned shape": model_with(loss=lambda self, *inputs: OwnLogistic().loss(*inputs).mean()),
    "gradient.*finite differences": model_with(gradient=lambda self, *inputs: 1.01 * OwnLogistic().gradient(*inputs)),
    "raised ValueError": model_with(loss=lambda self, theta, features, target: features @ theta),
}


@pytest.mark.parametrize("fault", BAD_RULES)
def test_a_faulty_rule_is_named_before_the_run(fault):
    with pytest.raises(gt.InputError, match=rf"payment\.rule.*{fault}"):
        Simulator(scenario(dense_quadratics(), payment__rule=BAD_RULES[fault]).game)


@pytest.mark.parametrize("fault", BAD_MODELS)
def test_a_faulty_model_is_named_before_the_run(fault):
    with pytest.raises(gt.InputError, match=fault) as caught:
        Simulator(scenario({**table("logistic"), "model": BAD_MODELS[fault]}).game)
    assert "clients.model (<Faulty>)" in str(caught.value)


def test_an_aggregator_over_the_wrong_axis_is_named():
    game = scenario(dense_quadratics(), protocol__aggregator=lambda messages: messages.mean(axis=0)).game
    with pytest.raises(gt.InputError, match=r"protocol\.aggregator.*returned shape"):
        Simulator(game)


def test_a_rule_that_keeps_money_is_run_with_a_warning():
    game = scenario(dense_quadratics(), payment__rule=lambda messages: np.sum(messages**2, axis=-1)).game
    with pytest.warns(gt.GametoolsWarning, match="not budget-balanced"):
        assert np.all(Simulator(game).outcome().payments > 0)


def test_a_plugin_gets_the_context_that_it_names():
    calls = []

    def aggregator(messages, *, previous, round, step_size, theta=None):
        calls.append((round, step_size, theta.item(0), previous.item(0)))
        return messages.mean(axis=-2)

    steps = {"protocol__rounds": 2, "protocol__step_size": [0.5, 0.25], "protocol__message": "delta"}
    simulator = Simulator(scenario({"optima": [3, 1]}, protocol__aggregator=aggregator, **steps).game)
    calls.clear()
    simulator.outcome()
    assert calls == [(1, 0.5, 0, 0), (2, 0.25, 1, -1)]


def scaled_by_theta(messages, theta):
    return theta * own_squared_norm(messages)


@pytest.mark.filterwarnings("ignore:.*keeps its own default")
@pytest.mark.parametrize(
    "rule",
    [
        lambda theta: 2 * own_squared_norm(theta),
        lambda messages, **options: (2 + len(options)) * own_squared_norm(messages),
        lambda messages, step_size=2: step_size * own_squared_norm(messages),
        functools.partial(scaled_by_theta, theta=2),
        functools.wraps(scaled_by_theta)(lambda messages: scaled_by_theta(messages, 2)),
    ],
)
def test_a_plugin_that_does_not_ask_for_the_context_gets_none(rule):
    doubled = Simulator(scenario(dense_quadratics(), payment__constant=0.04).game).outcome().payments
    assert Simulator(scenario(dense_quadratics(), payment__rule=rule).game).outcome().payments == pytest.approx(doubled)


def test_a_default_that_hides_the_context_brings_a_warning():
    game = scenario(dense_quadratics(), payment__rule=lambda messages, round=1: own_squared_norm(messages)).game
    with pytest.warns(gt.GametoolsWarning, match="keeps its own default for round"):
        Simulator(game)


def test_a_loss_with_kinks_passes_its_check():
    def loss(self, theta, features, target):
        return np.abs(np.einsum("...np,...p->...n", features, theta) - target).mean(axis=-1)

    def gradient(self, theta, features, target):
        signs = np.sign(np.einsum("...np,...p->...n", features, theta) - target)
        return np.mean(signs[..., None] * features, axis=-2)

    simulator = Simulator(scenario({**table("logistic"), "model": model_with(loss=loss, gradient=gradient)}).game)
    assert simulator.outcome().losses.sum() < simulator.training.starting_losses.sum()


def test_a_fault_in_the_middle_of_a_run_is_the_plugins():
    def fussy(messages):
        if np.abs(messages).max() > 100:
            raise OverflowError("too long")
        return own_squared_norm(messages)

    simulator = Simulator(scenario(dense_quadratics(), payment__rule=fussy).game)
    with pytest.raises(gt.InputError, match=r"payment\.rule \(<fussy>\) raised OverflowError: too long"):
        simulator.compare(0, Strategy.of([1, 1, 1, 1000]))


def test_a_plugin_is_not_blamed_for_a_run_that_overflowed():
    def strict_mean(messages):
        return np.asarray_chkfinite(messages).mean(axis=-2)

    game = scenario(dense_quadratics(), protocol__aggregator=strict_mean, protocol__rounds=150).game
    assert Simulator(game).compare(0, Strategy.of(np.full(150, 1e5))).diverged == 256


@pytest.mark.parametrize(
    ("plugins", "method"),
    [
        ({"payment__rule": own_squared_norm}, "finite differences"),
        ({"payment__rule": with_adjoint(own_squared_norm, squared_norm_adjoint)}, "adjoint"),
        ({"protocol__aggregator": lambda messages: messages.mean(axis=-2)}, "finite differences"),
        ({"clients__model": OwnLogistic()}, "adjoint"),
    ],
)
def test_a_plugin_copy_of_a_built_in_leads_to_the_same_witness(plugins, method):
    def findings(**changes):
        game = scenario(table("logistic"), protocol__rounds=6, payment__constant=0.002, **changes).game
        return simulated_responses(Simulator(game), [0])

    built_in, own = findings(), findings(**plugins)
    assert built_in.responses[0].gain > 0.01
    assert own.responses[0].gain == pytest.approx(built_in.responses[0].gain, rel=1e-4)
    assert method in own.searched


def test_a_rule_with_a_step_is_searched_up_to_its_edge():
    def fine_past_three(messages):
        fines = 1000.0 * (np.abs(messages[..., 0]) > 3)
        return fines - fines.mean(axis=-1, keepdims=True)

    # The first client's gradient is −2, so a = 1.5 is free, and moves θ from 0.2 to 0.3.
    game = scenario({"optima": [2, 0]}, protocol__rounds=1, payment__rule=fine_past_three).game
    response = simulated_responses(Simulator(game), [0]).responses[0]
    assert response.gain == pytest.approx((1.8**2 - 1.7**2) / 2, rel=0.05)


@pytest.mark.parametrize("shifts", [(1, -0.7), (1, 1), (0, 1)])
def test_an_aggregator_that_moves_a_model_at_rest_does_not_diverge(shifts):
    def shifted(messages, round):
        return messages.mean(-2) + shifts[round - 1]

    protocol = {"rounds": 2, "step_size": 0.3, "aggregator": shifted}
    chosen = gt.Scenario({"optima": [0, 0, 0]}, protocol, {"constant": 1}, {"scalings": "any"})
    middle = -0.3 * shifts[0]
    truthful, silent = (middle - 0.3 * (share * middle + shifts[1]) for share in (1, 2 / 3))
    assert gt.evaluate(chosen, 0, [1, 0]).gain == pytest.approx((truthful**2 - silent**2) / 2 + middle**2)
