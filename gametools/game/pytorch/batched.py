"""A module's loss and gradient for many θ at once, behind the interface of a model plug-in.

An ordinary forward and backward pass for each θ defines both. ``torch.func.vmap`` does all at once, and is used
where a trial finds that it gives the same.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gametools.base.arrays import Array
from gametools.game.pytorch.model import copy_of

_ONE_CALL_AT_A_TIME = threading.RLock()  # a pass changes the module's parameters
_PLAIN_OPTIONS = {"ignore_index": -100, "reduction": "mean", "label_smoothing": 0.0}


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


def _are_plain(options: dict[str, Any]) -> bool:
    return all(not isinstance(value, Tensor) and value == _PLAIN_OPTIONS.get(key) for key, value in options.items())


class _QuickLosses(torch.overrides.TorchFunctionMode):
    """Under vmap, PyTorch runs the usual losses of a classifier in Python, which takes longer than a small network."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if function in (functional.cross_entropy, functional.nll_loss) and len(arguments) == 2 and _are_plain(keywords):
            scores, classes = arguments
            if scores.ndim == 2 and classes.dtype is torch.int64 and classes.shape == scores.shape[:1]:
                logs = scores.log_softmax(1) if function is functional.cross_entropy else scores
                is_counted = classes != _PLAIN_OPTIONS["ignore_index"]
                chosen = logs.gather(1, (classes * is_counted)[:, None])[:, 0]
                return -torch.where(is_counted, chosen, 0).sum() / is_counted.sum()
        return function(*arguments, **keywords)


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
        device = next(module.parameters()).device
        self.device = torch.device("cpu") if device.type == "mps" else device  # Apple's GPUs have no float64
        self.module = self.adopted(module)
        self.trained = [each for each in self.module.parameters() if each.requires_grad]
        positions = {id(each): position for position, each in enumerate(self.trained)}
        # A layer with two names counts once, or functional_call would not put its parameters back.
        self._positions = {
            name: positions[id(each)]
            for prefix, layer in self.module.named_modules()
            for name, each in layer.named_parameters(prefix, recurse=False, remove_duplicate=False)
            if each.requires_grad
        }

    def adopted(self, module: torch.nn.Module) -> torch.nn.Module:
        return copy_of(module).to(self.device).double().eval()

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.array(array, order="C")).to(self.device)

    def _pieces(self, theta: Tensor) -> list[Tensor]:
        flat = theta.split([each.numel() for each in self.trained])
        return [piece.view(each.shape) for piece, each in zip(flat, self.trained, strict=True)]

    def __call__(self, theta: Tensor, features: Tensor) -> Any:
        """An ordinary forward pass, with θ written into the parameters."""
        for parameter, piece in zip(self.trained, self._pieces(theta), strict=True):
            parameter.data.copy_(piece)
            parameter.grad = None
        with InFloat64():
            return self.module(features.clone())  # a first layer may work in place

    def backward(self, loss: Tensor) -> Tensor:
        """The gradient in θ of a loss of the last forward pass."""
        if loss.requires_grad:
            loss.backward()
        slopes = (torch.zeros_like(each) if each.grad is None else each.grad.to_dense() for each in self.trained)
        return torch.cat([each.ravel() for each in slopes])

    def functional(self, theta: Tensor, features: Tensor) -> Any:
        """A forward pass with θ in place of the parameters, which vmap can batch."""
        pieces = self._pieces(theta)
        parameters = {name: pieces[position] for name, position in self._positions.items()}
        with InFloat64():
            return torch.func.functional_call(self.module, parameters, (features.clone(),), tie_weights=False)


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
    gradient_mend = (
        "Remove what makes the module's backward pass differ from the derivative of its loss, such as detach(), "
        "a backward hook, padding_idx or a straight-through estimator. Freeze layers with requires_grad_(False)."
    )
    is_float64 = True
    slowness = 16
    """What a multiplication costs here beside one in a built-in model, so that a search plans less."""

    def dimension(self, features: Array) -> int:
        return len(self.start)

    def loss(self, theta: Array, features: Array, target: Array) -> Array:
        with running(), torch.no_grad():
            losses = torch.stack([*self.losses(self.network.tensor(theta), features, target)])
        return losses.cpu().numpy().reshape(theta.shape[:-1])

    def gradient(self, theta: Array, features: Array, target: Array) -> Array:
        with running():
            leaf = self.network.tensor(theta).requires_grad_(self.uses_vmap)
            losses = self.losses(leaf, features, target)
            if self.uses_vmap:  # the runs share no parameter, so the gradient of their sum holds each one's own
                return torch.autograd.grad(next(losses).sum(), leaf)[0].cpu().numpy()
            return torch.stack([self.network.backward(loss) for loss in losses]).cpu().numpy().reshape(theta.shape)

    def losses(self, theta: Tensor, features: Array, target: Array) -> Iterator[Tensor]:
        """Under vmap, one tensor for all runs. Otherwise one for each, whose graph holds until the next is taken."""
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
        if not are_shared:
            rows, targets = rows.reshape(-1, *rows.shape[-2:]), targets.reshape(len(thetas), -1)
        if self.uses_vmap:
            yield torch.func.vmap(self._loss_of_one_run, (0, None, None) if are_shared else 0)(thetas, rows, targets)
        else:
            yield from map(self._loss_of_one_run, thetas, rows, targets)

    def _loss_of_one_run(self, theta: Tensor, features: Tensor, target: Tensor) -> Tensor:
        output = (self.network.functional if self.uses_vmap else self.network)(theta, features)
        with _QuickLosses() if self.uses_vmap else nullcontext(), InFloat64():
            loss = self.criterion(output, target[:, None] if self.form.as_column else target)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise ValueError("it must return a tensor of one number, the mean over the rows")
        return loss.reshape(())
