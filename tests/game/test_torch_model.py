import copy
import pickle
from collections import OrderedDict

import numpy as np
import pytest
from loky import ProcessPoolExecutor

import gametools as gt
from gametools.sweeps.fingerprint import fingerprint

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

GENERATOR = np.random.default_rng(0)
FEATURES, NUMBERS, CLASSES = GENERATOR.normal(size=(60, 4)), GENERATOR.normal(size=60), np.arange(60) % 3
LIE = [2.0, 1.0, 3.0]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def game(model, target=NUMBERS, protocol=(), **keys):
    clients = gt.Clients(model=model, data=FEATURES, target=target, count=3, l2=0.1, **keys)
    return gt.Scenario(clients, {"rounds": 3, "step_size": 0.2, **dict(protocol)}, {"constant": 0.01})


def gain(scenario):
    return gt.evaluate(scenario, client=0, scalings=LIE).gain


def half_squares(output, target):
    return ((output - target) ** 2).mean() / 2


class Wrapped(nn.Module):
    def __init__(self, layer, forward):
        super().__init__()
        self.layer, self.apply_to = layer, forward

    def forward(self, rows):
        return self.apply_to(self.layer, rows)


@pytest.mark.parametrize(
    ("name", "layer", "loss", "target"),
    [
        ("ridge", (4, 1), half_squares, NUMBERS),
        ("ridge", (5, 1, False), half_squares, NUMBERS),
        ("ridge", (4, 1), lambda output, target: F.mse_loss(output.squeeze(), target.float()) / 2, NUMBERS),
        ("logistic", (4, 1), nn.BCEWithLogitsLoss(), CLASSES % 2),
        ("logistic", (4, 1), nn.BCEWithLogitsLoss, CLASSES % 2 * 2 - 1),
        ("softmax", (5, 3, False), nn.CrossEntropyLoss(), CLASSES + 1),
        ("softmax", (4, 3), F.cross_entropy, np.array(list("abc"))[CLASSES]),
    ],
)
def test_a_linear_module_matches_the_built_in_model(name, layer, loss, target):
    model = gt.TorchModel(nn.Linear(*layer), loss)
    assert gain(game(model, target, {"start": 0})) == pytest.approx(gain(game(name, target)), rel=1e-9)


def test_training_starts_from_the_module_which_is_not_changed():
    module = nn.Linear(4, 1)
    before, state, threads = copy.deepcopy(module), torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        scenario = game(gt.TorchModel(module, half_squares))
        found = gain(scenario)
    start = [*before.weight[0].tolist(), before.bias.item()]
    assert found == pytest.approx(gain(game("ridge", protocol={"start": start})), rel=1e-9)
    assert scenario.game.population.data.features == ("0", "1", "2", "3")
    assert (module.training, module.weight.dtype, module.weight.grad) == (True, torch.float32, None)
    assert torch.equal(module.weight, before.weight)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def tied_and_frozen():
    first, second = nn.Linear(4, 4), nn.Linear(4, 4)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, nn.Linear(4, 3).requires_grad_(False))


def convolution():
    layers = nn.Conv2d(1, 3, 2, padding=1), nn.BatchNorm2d(3), nn.ReLU(inplace=True), nn.MaxPool2d(3), nn.Dropout()
    return nn.Sequential(nn.Unflatten(1, (1, 2, 2)), *layers, nn.Flatten()).eval()


def assert_matches_backward(module, rows):
    model = game(gt.TorchModel(module, nn.CrossEntropyLoss()), CLASSES).game.population.learners.model
    module.double()
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    thetas = np.random.default_rng(1).normal(size=(2, sum(each.numel() for each in trained)))
    features, target = FEATURES[:rows], CLASSES[:rows]
    for theta, gradient in zip(thetas, model.gradient(thetas, features, 1.0 * target), strict=True):
        nn.utils.vector_to_parameters(torch.tensor(theta), trained)
        loss = F.cross_entropy(module(torch.tensor(features)), torch.tensor(target))
        expected = torch.cat([each.ravel() for each in torch.autograd.grad(loss, trained)])
        assert gradient == pytest.approx(expected.numpy(), abs=1e-12)


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize("build", [tied_and_frozen, convolution])
def test_batched_gradients_are_those_of_backward(build, rows):
    assert_matches_backward(build(), rows)


def test_what_vmap_cannot_run_is_looped():
    module = Wrapped(nn.Linear(4, 3), lambda layer, rows: layer(rows) if layer.bias.sum() > 0 else -layer(rows))
    with pytest.warns(gt.GametoolsWarning, match="one by one"):
        assert_matches_backward(module, 7)


@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm1d(4)])
def test_a_module_that_trains_otherwise_than_it_evaluates_is_refused_until_eval_is_called(layer):
    module = nn.Sequential(layer, nn.Linear(4, 1))
    with pytest.raises(gt.InputError, match=r"call module\.eval\(\)"):
        game(gt.TorchModel(module, nn.MSELoss()))
    plain = gain(game(gt.TorchModel(module[1], nn.MSELoss())))
    assert (gain(game(gt.TorchModel(module.eval(), nn.MSELoss()))) == plain) == isinstance(layer, nn.Dropout)


OUTSIDE = nn.Linear(4, 1)
MIXING = nn.Sequential(nn.BatchNorm1d(4, track_running_stats=False), nn.Linear(4, 1))


@pytest.mark.parametrize(
    ("module", "loss", "message"),
    [
        (nn.Linear, nn.MSELoss(), "instance"),
        (nn.LazyLinear(1), nn.MSELoss(), "no values"),
        (nn.Linear(4, 1).requires_grad_(False), nn.MSELoss(), "no parameter"),
        (nn.Linear(400, 400), nn.MSELoss(), "past the limit"),
        (nn.Linear(4, 1), nn.MSELoss(reduction="sum"), 'reduction="sum"'),
        (nn.Linear(4, 1), lambda output, target: (output - target).abs().sum(), "plain mean"),
        (nn.Linear(4, 3), nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3])), "class weights"),
        (MIXING, nn.MSELoss(), "batch norm"),
        (Wrapped(nn.Linear(4, 1), lambda layer, rows: layer(F.dropout(rows))), nn.MSELoss(), "random"),
        (OUTSIDE, lambda output, target: F.mse_loss(output, target) + OUTSIDE.weight.norm(), "clients.l2"),
        (nn.Linear(7, 1), nn.MSELoss(), "4 features"),
        (nn.Linear(5, 1), nn.MSELoss(), "clients.intercept = true"),
        (nn.Linear(4, 2), nn.CrossEntropyLoss(), "one for each class"),
        (nn.Linear(4, 1), nn.CrossEntropyLoss(), "each class"),
        (nn.Linear(4, 3), nn.MSELoss(), "one output for a number"),
        (nn.Linear(4, 1), nn.BCEWithLogitsLoss(), "two classes"),
    ],
)
def test_refusals_name_the_cause(module, loss, message):
    with pytest.raises(gt.InputError, match=message):
        game(gt.TorchModel(module, loss), CLASSES, intercept=False)


def test_a_bare_module_is_told_to_bring_its_loss():
    with pytest.raises(gt.InputError, match=r"TorchModel\(module, loss\)"):
        game(nn.Linear(4, 1))


def test_the_fingerprint_follows_the_content():
    def digest(seed=0, order=1, trains_bias=True, loss=nn.MSELoss):
        torch.manual_seed(seed)
        module = nn.Sequential(OrderedDict([("a", nn.Linear(4, 1)), ("b", nn.Tanh())][::order]))
        module.a.bias.requires_grad_(trains_bias)
        model = gt.TorchModel(module, loss())
        unused = fingerprint(model)
        gain(game(model))
        assert fingerprint(pickle.loads(pickle.dumps(model))) == unused
        return unused

    assert digest() == digest()
    assert len({digest(), digest(seed=1), digest(order=-1), digest(trains_bias=False), digest(loss=nn.L1Loss)}) == 5


def plugin_scenario(folder, lines=""):
    source = f"import torch, gametools\nnet = torch.nn.Linear(10, 1)\n{lines}\n"
    (folder / "net.py").write_text(source + "model = gametools.TorchModel(net, torch.nn.MSELoss())")
    changes = {"clients.model": f"{folder / 'net.py'}:model", "protocol.rounds": 1}
    return gt.load("diabetes", overrides=changes, allow_plugins=True)


def test_weights_that_a_file_loads_are_in_its_fingerprint(tmp_path):
    digests, weights = set(), tmp_path / "weights.pt"
    for _ in range(2):
        torch.save(nn.Linear(10, 1).state_dict(), weights)
        scenario = plugin_scenario(tmp_path, f"net.load_state_dict(torch.load({str(weights)!r}, weights_only=True))")
        digests.add(fingerprint(scenario.given()))
    assert len(digests) == 2


def test_a_subclass_that_declares_its_constants_gets_a_bound():
    class Declared(gt.TorchModel):
        def convex_constants(self, features, target):
            return {"smoothness": np.linalg.norm(features, 2) ** 2 / len(target), "hessian_lipschitz": 0}

    keys = {"protocol.rounds": 1, "deviation.scalings": [1, 2], "simulation.replicates": 2}
    model = Declared(nn.Linear(5, 1, bias=False), half_squares)
    exact = gt.best_response(game("ridge", protocol={"start": model.start}).replace(keys), 0)
    assert exact.gain <= gt.best_response(game(model).replace(keys), 0).upper_bound < np.inf


def test_every_global_generator_is_seeded_and_restored(tmp_path, monkeypatch):
    stand_in = torch.Generator()  # for a GPU's
    monkeypatch.setattr(torch.cuda, "default_generators", (stand_in,))
    draws = "random.random() + numpy.random.rand() + torch.rand(1, generator=torch.cuda.default_generators[0])"
    lines = f"import random, numpy\nnet.bias.data += {draws}"
    first, second = (plugin_scenario(tmp_path, lines).game.start for _ in range(2))
    assert first.tolist() == second.tolist()
    state = stand_in.get_state()
    game(gt.TorchModel(nn.Linear(4, 1), nn.MSELoss()))
    assert torch.equal(stand_in.get_state(), state)
    with pytest.raises(gt.InputError, match="other weights each time"):
        plugin_scenario(tmp_path, "import numpy\nnet.bias.data += numpy.random.default_rng().random()")


def test_a_worker_draws_the_same_weights_from_an_unseeded_file(tmp_path):
    scenario = plugin_scenario(tmp_path)
    models = [scenario.clients.model, gt.TorchModel(nn.Linear(10, 1), lambda *pair: F.mse_loss(*pair))]
    with ProcessPoolExecutor(1) as worker:
        here, there = (gt.sweep(scenario, {"clients.model": models}, client=0, executor=on) for on in (None, worker))
    gains = [[row["gain"] for row in result.to_dict()["rows"]] for result in (here, there)]
    assert gains[0] == pytest.approx(gains[1], rel=1e-9)
    assert min(gains[0]) > 0
