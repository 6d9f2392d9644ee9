"""A module gets the gain that plain ``torch.optim.SGD`` gives it, or is refused with what to do."""

import numpy as np
import pytest

import gametools as gt

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
from torch.nn.utils import parametrizations, prune  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore:torch.func.vmap cannot run", "ignore:`torch.* is deprecated:FutureWarning"
)

FEATURES = np.column_stack(
    [
        [0.3, 0.3, 0.9, -0.5, 0.4, 0.0, -0.7, -0.5, 0.0, -0.8, 0.0, 1.3],
        [0.8, -1.3, 0.4, 0.6, 0.3, 0.5, -0.2, 0.6, -0.3, -0.3, -0.3, 1.0],
    ]
)
TARGET = np.array([-0.5, 1.6, 0.5, -1.1, 1.6, 1.0, 1.0, 0.4, 3.3, 2.5, 3.3, 3.3])
OWNERS, ROUNDS, STEP = np.arange(12) // 4, 8, 0.1


def gain(module, loss=F.mse_loss):
    clients = gt.Clients(
        model=gt.TorchModel(module, loss), data=FEATURES, target=TARGET, client_column=OWNERS, standardize=False
    )
    return gt.evaluate(gt.Scenario(clients, {"rounds": ROUNDS, "step_size": STEP}), client=0, scalings=2).gain


def loss_after_sgd(module, scaling):
    """Client 0's, when it scales its gradients."""
    parameters = [each for each in module.double().parameters() if each.requires_grad]
    optimizer = torch.optim.SGD(parameters, STEP)

    def loss(client):
        rows = client == OWNERS
        return F.mse_loss(module(torch.tensor(FEATURES[rows])), torch.tensor(TARGET[rows, None]))

    for _ in range(ROUNDS):
        totals = [torch.zeros_like(each) for each in parameters]
        for client, factor in enumerate([scaling, 1, 1]):
            optimizer.zero_grad()
            loss(client).backward()
            for total, each in zip(totals, parameters, strict=True):
                total += 0 if each.grad is None else factor * each.grad.to_dense() / 3
        for total, each in zip(totals, parameters, strict=True):
            each.grad = total
        optimizer.step()
    return loss(0).item()


def built(build):
    torch.manual_seed(0)
    return build()


def changed(change):
    """Builds a small network, to which ``change`` is applied."""

    def build():
        change(network := nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1)))
        return network

    return build


class Custom(nn.Module):
    """Two layers, with a hidden value that is ``hidden(self, rows)``, and ``extra(self)`` kept beside them."""

    def __init__(self, hidden, extra=lambda self: None):
        super().__init__()
        self.first, self.last, self.hidden = nn.Linear(2, 4), nn.Linear(4, 1), hidden
        self.extra = extra(self)

    def forward(self, rows):
        return self.last(self.hidden(self, rows).tanh())


def tied_and_listed_twice():
    first, second = nn.Linear(2, 2), nn.Linear(2, 2)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), second, nn.Linear(2, 1))


class Listed(nn.Module):
    def __init__(self):
        super().__init__()
        self.slope, self.level = nn.Parameter(torch.zeros(2, 1)), nn.Parameter(torch.zeros(1))
        self.weights = [self.slope]

    def forward(self, rows):
        return rows @ self.weights[0] + self.level


def clipped_on_the_way_back(self, rows):
    if (hidden := self.first(rows)).requires_grad:
        hidden.register_hook(lambda slope: slope.clamp(-0.3, 0.3))
    return hidden


def embedded(**options):
    return lambda: Custom(
        lambda self, rows: self.first(rows) + self.extra((rows[:, 0] > 0).long()),
        lambda _: nn.Embedding(2, 4, **options),
    )


PRUNED = changed(lambda network: prune.l1_unstructured(network[0], "weight", amount=0.25))
TRAINED = {
    "a parameter in a dict": lambda: Custom(
        lambda self, rows: rows @ self.extra["weight"].T, lambda self: {"weight": self.first.weight}
    ),
    "a parameter with two names": lambda: Custom(
        lambda self, rows: self.first(rows) * self.extra, lambda self: self.first.bias
    ),
    "an unused layer": lambda: Custom(lambda self, rows: self.first(rows), lambda _: nn.Linear(2, 2)),
    "checkpointing": lambda: Custom(lambda self, rows: checkpoint(self.first, rows, use_reentrant=False)),
    "sparse gradients": embedded(sparse=True),
    "a frozen layer": changed(lambda network: network[0].requires_grad_(False)),
    "the old weight norm": changed(lambda network: nn.utils.weight_norm(network[0])),
    "weight norm": changed(lambda network: parametrizations.weight_norm(network[0])),
    "orthogonal weights": changed(lambda network: parametrizations.orthogonal(network[0])),
    "frozen spectral norm": changed(lambda network: parametrizations.spectral_norm(network[0]).eval()),
    "frozen batch norm": changed(lambda network: network.insert(1, nn.BatchNorm1d(4).eval())),
    "a forward hook": changed(lambda network: network[0].register_forward_hook(lambda _, rows, output: 2 * output)),
    "a module's hook that clips late": changed(
        lambda network: network[2].register_full_backward_pre_hook(lambda _, slopes: (slopes[0].clamp(-1, 1),))
    ),
    "a tensor's hook that clips late": lambda: Custom(clipped_on_the_way_back),
}


@pytest.mark.parametrize("build", TRAINED.values(), ids=TRAINED)
def test_the_gain_is_that_of_plain_sgd(build):
    expected = loss_after_sgd(built(build), 1) - loss_after_sgd(built(build), 2)
    assert gain(built(build)) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("build", "expected"), [(tied_and_listed_twice, 0.786265), (Listed, 0.601367), (PRUNED, 0.835670)]
)
def test_known_gains(build, expected):
    assert gain(built(build)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (changed(lambda network: network[0].weight.register_hook(torch.relu)), "0.weight has a gradient hook"),
        (changed(lambda network: network[0].bias.register_post_accumulate_grad_hook(print)), "gradient hook"),
        (changed(lambda network: parametrizations.spectral_norm(network[0])), r"module\.eval\(\)"),
        (changed(lambda net: net[1].register_forward_hook(lambda _, __, output: output + net[0].bias)), "through self"),
        (lambda: Custom(lambda self, rows: self.first(rows).detach()), "finite differences"),
        (lambda: Custom(lambda self, rows: rows @ self.extra, lambda self: self.first.weight.T), "not in __init__"),
        (lambda: Custom(lambda self, rows: rows @ self.extra.T, lambda self: self.first.weight.data), "in __init__"),
        (lambda: Custom(lambda self, rows: rows @ self.first.weight.data.clamp_(-5, 5).T), "changes its parameters"),
        (embedded(max_norm=50), "changes its parameters"),
    ],
)
def test_what_would_differ_is_refused(build, message):
    with pytest.raises(gt.InputError, match=message):
        gain(built(build))


def test_a_loss_that_reads_the_module_is_refused():
    module = Custom(lambda self, rows: self.first(rows), lambda _: 0.0)

    class Penalised(nn.MSELoss):
        def forward(self, output, target):
            return super().forward(output, target) + self.layer.weight.square().sum()

    penalised = Penalised()
    penalised.layer = module.first
    for loss in penalised, lambda output, target: F.mse_loss(output, target) + module.extra:
        with pytest.raises(gt.InputError, match="reads the module"):
            gain(module, loss)
