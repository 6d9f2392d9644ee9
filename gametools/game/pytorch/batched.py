"""A module's loss and gradient for many θ at once, behind the interface of a model plug-in."""

import copy
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gametools.base.arrays import Array

_ONE_CALL_AT_A_TIME = threading.RLock()  # functional_call swaps the module's parameters while it runs


def _widened(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_widened, value))
    if isinstance(value, Tensor):
        return value.double() if value.dtype is torch.float32 else value
    return torch.float64 if value is torch.float32 else value


class InFloat64(torch.overrides.TorchFunctionMode):
    """Reads float32 as float64 throughout the user's code: in ``x.float()``, new tensors and captured ones."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        function = Tensor.double if function is Tensor.float else function
        keywords = {key: _widened(value) for key, value in (keywords or {}).items()}
        return _widened(function(*_widened(arguments), **keywords))


@contextmanager
def running() -> Iterator[None]:
    """With gradients, and on one thread: threads that wait for a busy core make small products far slower."""
    with _ONE_CALL_AT_A_TIME, torch.inference_mode(False), torch.enable_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is a performance drop")  # vmap loops over one operation, as it may
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


class Network:
    """A copy of a module, as a function of θ and the rows."""

    def __init__(self, module: torch.nn.Module) -> None:
        self._shapes = {name: each.shape for name, each in module.named_parameters() if each.requires_grad}
        self._sizes = [shape.numel() for shape in self._shapes.values()]
        device = next(module.parameters()).device
        self.device = torch.device("cpu") if device.type == "mps" else device  # Apple's GPUs have no float64
        self.module = self.adopted(module)

    def adopted(self, module: torch.nn.Module) -> torch.nn.Module:
        return copy.deepcopy(module).to(self.device).double().requires_grad_(False).eval()

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.array(array, order="C")).to(self.device)

    def __call__(self, theta: Tensor, features: Tensor) -> Any:
        pieces = zip(self._shapes.items(), theta.split(self._sizes), strict=True)
        parameters = {name: piece.view(shape) for (name, shape), piece in pieces}
        rows = features.clone()  # a first layer may work in place
        with InFloat64():
            return torch.func.functional_call(self.module, parameters, (rows,))


@dataclass(frozen=True, eq=False)
class TargetForm:
    """How a loss takes the targets (n,)."""

    as_column: bool = False
    as_integers: bool = False
    classes: Array | None = None
    """The sorted values that become 0, 1, …"""

    def encoded(self, target: Array) -> Array:
        numbers = target if self.classes is None else np.searchsorted(self.classes, target)
        return numbers.astype(np.int64 if self.as_integers else float)


@dataclass(eq=False)
class BatchedModel:
    """θ (..., d), features (..., n, p) and target (..., n) share their leading axes."""

    reference: str
    network: Network
    criterion: Callable[[Any, Tensor], Tensor]
    start: Array
    form: TargetForm
    uses_vmap: bool = False
    slowness = 16
    """What a multiplication costs here beside one in a built-in model, so that a search plans less."""

    def dimension(self, features: Array) -> int:
        return len(self.start)

    def loss(self, theta: Array, features: Array, target: Array) -> Array:
        with running(), torch.no_grad():
            losses = self.losses(self.network.tensor(theta), features, target)
        return losses.cpu().numpy().reshape(theta.shape[:-1])

    def gradient(self, theta: Array, features: Array, target: Array) -> Array:
        with running():
            leaf = self.network.tensor(theta).requires_grad_()
            # The runs share no parameter, so the gradient of their sum holds each one's own.
            return torch.autograd.grad(self.losses(leaf, features, target).sum(), leaf)[0].cpu().numpy()

    def losses(self, theta: Tensor, features: Array, target: Array) -> Tensor:
        thetas, leading = theta.reshape(-1, theta.shape[-1]), target.ndim - 1
        # Rows that were broadcast to all the runs are held once, and a layer then takes one matrix product.
        are_shared = self.uses_vmap and all(
            size == 1 or not (features.strides[axis] or target.strides[axis])
            for axis, size in enumerate(target.shape[:-1])
        )
        if are_shared:
            features, target = features[(0,) * leading], target[(0,) * leading]
        if target.shape[-1] == 1:  # squeeze() would drop the axis of a lone row, and two copies have its mean
            features, target = features.repeat(2, axis=-2), target.repeat(2, axis=-1)
        rows, targets = self.network.tensor(features), self.network.tensor(self.form.encoded(target))
        if are_shared:
            return torch.func.vmap(self._loss_of_one_run, (0, None, None))(thetas, rows, targets)
        runs = thetas, rows.reshape(-1, *rows.shape[-2:]), targets.reshape(len(thetas), -1)
        if self.uses_vmap:
            return torch.func.vmap(self._loss_of_one_run)(*runs)
        return torch.stack([self._loss_of_one_run(*run) for run in zip(*runs, strict=True)])

    def _loss_of_one_run(self, theta: Tensor, features: Tensor, target: Tensor) -> Tensor:
        output = self.network(theta, features)
        with InFloat64():
            loss = self.criterion(output, target[:, None] if self.form.as_column else target)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise ValueError("it must return a tensor of one number, the mean over the rows")
        return loss.reshape(())
