"""Real Flower strategies, under both of its interfaces, beside our own aggregators and a loop written out here."""

import gc
import logging
import pickle
import random
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import gametools as gt
from tests.engines.simulation.games import dense_quadratics, table

legacy = pytest.importorskip("flwr.server.strategy")
modern = pytest.importorskip("flwr.serverapp.strategy")
common = pytest.importorskip("flwr.common")

START = np.array([0.5, -1.0, 2.0])
STEPS = [0.3, 0.1, 0.2, 0.05]
LIE = gt.Strategy.of([1, 1, -2, 3], bias=[[0, 0, 0], [0, 0, 0], [1, 0, -1], [0, 2, 0]])
ADAM = {"eta": 0.2, "beta_1": 0.8, "beta_2": 0.9, "tau": 1e-3}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments, **keywords):
        pytest.fail("A socket was opened.")

    monkeypatch.setenv("FLWR_TELEMETRY_ENABLED", "0")
    monkeypatch.setattr(socket.socket, "__init__", refuse)


def first(*arrays):
    return common.ndarrays_to_parameters(list(arrays or [START[:1], START[1:].reshape(2, 1)]))


def game(aggregator, clients=None, **protocol):
    protocol = {"rounds": 4, "step_size": STEPS, "local_steps": 2, "start": START, "aggregator": aggregator} | protocol
    clients = clients or dense_quadratics(clients=5)
    return gt.Scenario(clients, protocol, {"constant": 0.02}, simulation={"replicates": 3})


def figures(scenario):
    found = gt.evaluate(scenario, 1, witness=LIE, engine="simulation")
    return [found.gain, *found.losses, *found.payments]


def subclassed(strategy):
    """The same strategy as a user's class, which gets a copy for each run."""
    strategy.__class__ = type("Own", (type(strategy),), {})
    return strategy


MOMENTUM = {"server_learning_rate": 0.7, "server_momentum": 0.6}
OUR_MOMENTUM = {"aggregator": "mean", "momentum": 0.6, "server_step": 0.7}
PAIRS = {
    "FedAvg": (legacy.FedAvg, modern.FedAvg, {"aggregator": "mean"}, {"weights": [3, 1, 2, 5, 1]}),
    "FedAvg of some": (
        lambda: legacy.FedAvg(fraction_fit=0.1, min_available_clients=50),
        lambda: modern.FedAvg(fraction_train=0.1, min_available_nodes=50, weighted_by_key="rows"),
        {"aggregator": "mean"},
        {"weights": [3, 1, 2, 5, 1], "participation": 3, "domain": {"radius": 2.3}},
    ),
    "FedAvgM": (
        lambda: legacy.FedAvgM(initial_parameters=first(), **MOMENTUM),
        lambda: modern.FedAvgM(**MOMENTUM),
        OUR_MOMENTUM,
        {"message": "delta"},
    ),
    "FedProx": (
        lambda: legacy.FedProx(proximal_mu=0.7),
        lambda: modern.FedProx(proximal_mu=0.7),
        {"aggregator": "mean", "proximal": 0.7},
        {},
    ),
    "FedMedian": (legacy.FedMedian, modern.FedMedian, {"aggregator": "median"}, {}),
    "Krum": (
        lambda: legacy.Krum(num_malicious_clients=1),
        lambda: modern.Krum(num_malicious_nodes=1),
        {"aggregator": "krum"},
        {},
    ),
    "clipping": (
        lambda: legacy.DifferentialPrivacyServerSideFixedClipping(legacy.FedAvg(), 0.0, 0.4, 5),
        lambda: modern.DifferentialPrivacyServerSideFixedClipping(modern.FedAvg(), 0.0, 0.4, 5),
        {"aggregator": "clipped-mean", "clip": 0.4},
        {"message": "delta"},
    ),
}


@pytest.mark.parametrize("interface", [0, 1], ids=["server", "serverapp"])
@pytest.mark.parametrize("name", PAIRS)
def test_flower_agrees_with_our_own_aggregators(name, interface):
    strategy, (ours, shared) = PAIRS[name][interface](), PAIRS[name][2:]
    assert figures(game(strategy, **shared)) == pytest.approx(figures(game(**ours, **shared)), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("name", ["FedYogi", "FedAdagrad", "FedTrimmedAvg", "FedAvgM"])
def test_stacking_runs_changes_nothing(name):
    keys = {"FedTrimmedAvg": {"beta": 0.2}, "FedAvgM": MOMENTUM}.get(name, {})
    for build in partial(getattr(legacy, name), initial_parameters=first()), getattr(modern, name):
        assert figures(game(build(**keys))) == pytest.approx(figures(game(subclassed(build(**keys)))), rel=1e-9)


def adam_losses(clients, scalings, biases):
    theta, mean, square = START, 0, 0
    for number, step in enumerate(STEPS, start=1):
        gradients = np.matvec(clients["curvature"], theta - clients["optima"])
        gradients[1] = scalings[number - 1] * gradients[1] + biases[number - 1]
        delta = -step * gradients.mean(axis=0)
        mean, square = 0.8 * mean + 0.2 * delta, 0.9 * square + 0.1 * delta**2
        rate = 0.2 * np.sqrt(1 - 0.9 ** (number + 1)) / (1 - 0.8 ** (number + 1))
        theta = theta + rate * mean / (np.sqrt(square) + 1e-3)
    offsets = theta - clients["optima"]
    return np.vecdot(offsets, np.matvec(clients["curvature"], offsets)) / 2


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize(
    "build", [lambda: legacy.FedAdam(initial_parameters=first(), **ADAM), lambda: modern.FedAdam(**ADAM)]
)
def test_fedadam_keeps_its_moments_apart_for_each_run_and_the_users_object_as_it_was(build, own):
    strategy, clients = subclassed(build()) if own else build(), dense_quadratics(clients=5) | {"noise_std": 0}
    before = pickle.dumps(vars(strategy))
    scenario = game(strategy, clients, local_steps=1).replace({"payment.constant": 0})
    found = gt.evaluate(scenario, 1, witness=LIE)
    lying, truthful = adam_losses(clients, LIE.scalings, LIE.bias), adam_losses(clients, np.ones(4), np.zeros(4))
    assert found.losses == pytest.approx(lying, rel=1e-9)
    assert found.gain == pytest.approx(truthful[1] - lying[1], rel=1e-9)
    assert pickle.dumps(vars(strategy)) == before


def test_clients_with_data_report_their_rows():
    clients = table("ridge", features=2)
    assert figures(game(modern.FedAvg(), clients)) == pytest.approx(figures(game("mean", clients, weights="rows")))


def test_a_branch_that_the_trial_misses_still_decides_the_reported_gain():
    class Suspicious(legacy.FedAvg):
        def aggregate_fit(self, server_round, results, failures):
            kept = [each for each in results if not np.any(common.parameters_to_ndarrays(each[1].parameters)[0] == 7)]
            return super().aggregate_fit(server_round, kept, failures)

    scenario = gt.Scenario({"optima": [1, 2, 6]}, {"rounds": 1, "step_size": 1, "aggregator": Suspicious()})
    assert gt.evaluate(scenario, 0, 7).gain == pytest.approx((2**2 - 3**2) / 2)


class OwnNoise(legacy.FedAvg):
    def __init__(self):
        super().__init__()
        self.generator = np.random.default_rng()

    def aggregate_fit(self, server_round, results, failures):
        (mean,) = common.parameters_to_ndarrays(super().aggregate_fit(server_round, results, failures)[0])
        return first(mean + 2 * self.generator.standard_normal(mean.shape)), {}


class TorchNoise(legacy.FedAvg):
    def __init__(self):
        super().__init__()
        pytest.importorskip("torch")

    def aggregate_fit(self, server_round, results, failures):
        (mean,) = common.parameters_to_ndarrays(super().aggregate_fit(server_round, results, failures)[0])
        return first(mean + 2 * sys.modules["torch"].randn(mean.shape).numpy()), {}


@pytest.mark.parametrize(
    "build",
    [OwnNoise, TorchNoise, lambda: legacy.DifferentialPrivacyServerSideFixedClipping(legacy.FedAvg(), 0.04, 100.0, 2)],
)
def test_a_strategys_noise_is_drawn_anew_for_each_replicate_and_shared_by_the_truth_and_the_lie(build):
    protocol = {"rounds": 1, "step_size": 1, "aggregator": build()}
    states = np.random.get_state()[1].tobytes(), random.getstate()  # noqa: NPY002
    scenario = gt.Scenario({"optima": [1, -1]}, protocol, simulation={"replicates": 100, "confidence": 0.999})
    found = gt.evaluate(scenario, 0, 1.2)
    low, high = found.gain_interval
    assert low < (1 - 0.9**2) / 2 < high < low + 0.2  # on independent draws it would be over 2 wide
    assert found.losses[0] == pytest.approx((0.9**2 + 2**2) / 2, rel=0.5)  # 3.5 standard errors
    assert gt.evaluate(scenario, 0, 1.2).gain == found.gain
    assert states == (np.random.get_state()[1].tobytes(), random.getstate())  # noqa: NPY002


def test_noise_on_a_branch_that_the_trial_misses_is_not_taken_for_an_exact_value():
    class RarelyNoisy(legacy.FedAvg):
        def aggregate_fit(self, server_round, results, failures):
            parameters, metrics = super().aggregate_fit(server_round, results, failures)
            (model,) = common.parameters_to_ndarrays(parameters)
            noise = np.random.standard_normal() * np.isclose(model, 0.1)  # noqa: NPY002
            return common.ndarrays_to_parameters([model + noise]), metrics

    scenario = gt.Scenario({"optima": [1, -1]}, {"rounds": 1, "step_size": 1, "aggregator": RarelyNoisy()})
    assert gt.evaluate(scenario, 0, 1.4).gain == pytest.approx((1 - 0.8**2) / 2)
    with pytest.raises(gt.InputError, match="is random in round 1"):
        gt.evaluate(scenario, 0, 1.2)


def test_a_strategy_sees_a_modules_state_dict():
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2), torch.nn.Linear(2, 1))
    module.eval()[0].bias.requires_grad_(False)
    shapes = {name: tuple(tensor.shape) for name, tensor in module.state_dict().items()}

    class Looking(modern.FedAvg):
        def configure_train(self, server_round, arrays, config, grid):
            assert {name: array.shape for name, array in arrays.items()} == shapes
            return super().configure_train(server_round, arrays, config, grid)

    clients = table("ridge") | {"model": gt.TorchModel(module, torch.nn.MSELoss()), "intercept": False}
    initial = first(*(tensor.numpy() for tensor in module.state_dict().values()))
    gains = [
        gt.evaluate(game(aggregator, clients, start=None, step_size=0.01, weights="rows"), 0, 2).gain
        for aggregator in ("mean", Looking(), legacy.FedAvg(initial_parameters=initial))
    ]
    assert gains[1:] == pytest.approx([gains[0]] * 2, rel=1e-9)


def test_a_scenario_file_names_a_strategy_and_flower_logs_nothing(tmp_path, caplog):
    (tmp_path / "server.py").write_text("from flwr.serverapp.strategy import FedMedian\nstrategy = FedMedian()\n")
    tables = game("median").to_dict()
    with caplog.at_level(logging.DEBUG, "flwr"):
        named = gt.load(tables, overrides={"protocol.aggregator": f"{tmp_path}/server.py:strategy"}, allow_plugins=True)
        assert figures(named) == pytest.approx(figures(game("median")))
    assert not caplog.records


def size_of(result):
    return np.abs(common.parameters_to_ndarrays(result.parameters)[0]).max()


class Banning(legacy.FedAvg):
    """It never again asks a client whose model was large, and keeps the list in its class."""

    banned: ClassVar[set] = set()

    def configure_fit(self, server_round, parameters, client_manager):
        orders = super().configure_fit(server_round, parameters, client_manager)
        return [order for order in orders if order[0].cid not in self.banned]

    def aggregate_fit(self, server_round, results, failures):
        self.banned.update(proxy.cid for proxy, result in results if size_of(result) > 7)
        return super().aggregate_fit(server_round, results, failures)


class ModernBanning(modern.FedAvg):
    banned: ClassVar[set] = set()

    def configure_train(self, server_round, arrays, config, grid):
        orders = super().configure_train(server_round, arrays, config, grid)
        return [order for order in orders if order.metadata.dst_node_id not in self.banned]

    def aggregate_train(self, server_round, replies):
        large = [each for each in replies if np.abs(each.content["arrays"].to_numpy_ndarrays()[0]).max() > 7]
        self.banned.update(each.metadata.src_node_id for each in large)
        return super().aggregate_train(server_round, replies)


@pytest.mark.parametrize("kind", [Banning, ModernBanning])
def test_a_ban_holds_in_the_run_that_earned_it_and_in_no_other(kind):
    """The truth ends at 3. The lie is heard in the first round alone, so the others end at 1.5."""
    scenario = gt.Scenario({"optima": [6, 1, 2]}, {"rounds": 2, "step_size": 1, "aggregator": kind()})
    assert gt.evaluate(scenario, 0, 2).gain == pytest.approx((3**2 - 4.5**2) / 2)
    assert not kind.banned


def test_a_strategys_own_sampling_is_not_used_and_the_result_says_so():
    class Sampling(modern.FedAvg):
        def configure_train(self, server_round, arrays, config, grid):
            config["lr"] = 0.1
            return list(super().configure_train(server_round, arrays, config, grid))[:2]

        def start(self, *arguments):
            pytest.fail("The strategy was started.")

    scenario = game(Sampling())
    assert figures(scenario) == pytest.approx(figures(game("mean")))
    assert all(words in scenario.game.flower.what_is_unused for words in ("sampling of clients", "(lr)", "start()"))


def test_checkpoints_prints_and_metrics_leave_no_trace(tmp_path, monkeypatch, capsys):
    class Saving(legacy.FedAvg):
        def aggregate_fit(self, server_round, results, failures):
            print("Saving round", server_round)
            np.save(f"round-{server_round}.npy", 0)
            return super().aggregate_fit(server_round, results, failures)

    def accuracy(reports, *key):
        return {"accuracy": sum(metrics["accuracy"] for _, metrics in reports)}

    monkeypatch.chdir(tmp_path)
    (tmp_path / "round-1.npy").write_text("a week of training")
    for strategy in Saving(fit_metrics_aggregation_fn=accuracy), modern.FedAvg(train_metrics_aggr_fn=accuracy):
        assert figures(game(strategy)) == pytest.approx(figures(game("mean")))
    assert [each.read_text() for each in Path.cwd().iterdir()] == ["a week of training"]
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "build",
    [
        lambda: legacy.Krum(num_malicious_clients=1),
        lambda: subclassed(legacy.Krum(num_malicious_clients=0, num_clients_to_keep=2)),
        lambda: modern.MultiKrum(num_malicious_nodes=0, num_nodes_to_select=3),
    ],
)
def test_a_search_plays_krum_without_calling_flower(build, monkeypatch):
    server = game(build(), weights=[3, 1, 2, 5, 1], participation=4).game.flower
    models, theta = np.random.default_rng(0).normal(size=(2, 3, 4, 3)), np.zeros((2, 3, 3))
    present = np.array([[0, 1, 2, 3], [1, 2, 3, 4], [0, 2, 3, 4]])
    searched = server.runs(2, is_reported=False)
    real = server.runs(2, is_reported=True).next_models(1, theta, models, present, None)
    monkeypatch.delattr(type(server), "next_model")
    assert searched.next_models(1, theta, models, present, None) == pytest.approx(real, rel=1e-12)


def test_nothing_stands_in_for_a_strategy_that_only_has_krums_attributes():
    server = game(legacy.Bulyan(num_malicious_clients=0, to_keep=0)).game.flower
    server.strategy.num_clients_to_keep = 0
    models, theta = np.random.default_rng(0).normal(size=(1, 1, 5, 3)), np.zeros((1, 1, 3))
    searched, real = (server.runs(1, is_reported=each).next_models(1, theta, models, None, None) for each in (0, 1))
    assert np.array_equal(searched, real)


def test_bulyan_collects_no_garbage_in_each_round(monkeypatch):
    monkeypatch.setattr(gc, "collect", lambda: pytest.fail("All garbage was collected."))
    assert figures(game(modern.Bulyan(num_malicious_nodes=0))) == pytest.approx(figures(game("mean")))


CALLS = []


class Shared(legacy.FedAvg):
    def aggregate_fit(self, server_round, results, failures):
        CALLS.append(server_round)
        return first(START + len(CALLS)), {}


class LookingAhead(legacy.FedAvg):
    def configure_fit(self, server_round, parameters, client_manager):
        ahead = first(*(1.1 * array for array in common.parameters_to_ndarrays(parameters)))
        return super().configure_fit(server_round, ahead, client_manager)


class ModernLookingAhead(modern.FedAvg):
    def configure_train(self, server_round, arrays, config, grid):
        ahead = type(arrays)([1.1 * array for array in arrays.to_numpy_ndarrays()])
        return super().configure_train(server_round, ahead, config, grid)


class Shrinking(legacy.FedAvg):
    def aggregate_fit(self, server_round, results, failures):
        return first(START[:2]), {}


@pytest.mark.parametrize(
    ("build", "keys", "cause"),
    [
        (lambda: legacy.FedAvg, {}, "Give an instance"),
        (legacy.FedAvg, {"momentum": 0.5}, "takes the server's step itself"),
        (lambda: legacy.FedAvg(initial_parameters=first(np.zeros(4))), {}, "hold 4 numbers, but .* has 3"),
        (lambda: legacy.FedAvg(initial_parameters=first(np.zeros(3))), {}, "protocol.start is not"),
        (lambda: modern.FedProx(proximal_mu=0.1), {"proximal": 0.2}, "sends its clients 0.1"),
        (lambda: modern.QFedAvg(0.1), {}, "train_loss.*no other metric"),
        (Shared, {}, "different models for the same input"),
        (LookingAhead, {}, "another model"),
        (ModernLookingAhead, {}, "another model"),
        (lambda: modern.DifferentialPrivacyClientSideFixedClipping(modern.FedAvg(), 0, 1, 5), {}, "server-side"),
        (lambda: legacy.FedAvg(on_fit_config_fn=lambda number: {"proximal_mu": number}), {}, "μ in round 2"),
        (Shrinking, {}, r"shapes \[\(2,\)\]"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(build, keys, cause):
    with pytest.raises(gt.InputError, match=cause):
        figures(game(build(), **keys))


def test_a_lie_that_overflows_is_not_blamed_on_the_strategy():
    assert gt.evaluate(game(subclassed(modern.FedMedian()), participation=2), 0, 1e49).diverged


def test_no_proof_trusts_a_strategy_to_stand_still():
    class Drifting(legacy.FedAvg):
        def aggregate_fit(self, server_round, results, failures):
            (mean,) = common.parameters_to_ndarrays(super().aggregate_fit(server_round, results, failures)[0])
            return first(mean + 1), {}

    protocol = {"rounds": 2, "step_size": 0.5, "aggregator": Drifting()}
    assert gt.check(gt.Scenario({"optima": [0, 0]}, protocol, deviation={"scalings": "a>=1"}), 0).verdict == "violated"


def test_the_core_never_imports_flower():
    code = "import sys, gametools as gt; gt.evaluate(gt.load('x1'), 0, 2, engine='simulation')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'flwr' not in sys.modules"], check=True)
