"""A PyTorch module and its loss, as the user gives them."""

import copy
import hashlib
import inspect
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gametools.base.arrays import Array, frozen
from gametools.base.errors import InputError, import_extra, require_at_most
from gametools.base.limits import MAX_DIMENSION
from gametools.game.fields import brief

_COMPUTE_IN_FORWARD = "Let it keep only layers, parameters, buffers and plain values, and compute the rest in forward."


class TorchModel:
    """A PyTorch module as a ``clients.model``. It needs the ``torch`` extra.

    θ is the parameters that need a gradient, flattened in the order of ``module.parameters()``. Training starts
    from their values unless ``protocol.start`` is set. It runs in float64 and in evaluation mode.

    Parameters
    ----------
    module
        Maps rows (n, features) to outputs. It is copied now, and never changed.
    loss
        ``loss(output, target)`` is the mean loss of the rows, as with ``torch.nn.CrossEntropyLoss()``.
    """

    def __init__(self, module: Any, loss: Callable[[Any, Any], Any]) -> None:
        torch = import_extra("torch", "torch", "TorchModel")
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"TorchModel takes an instance of torch.nn.Module first, not {brief(module)}.")
        if any(isinstance(layer, torch.jit.ScriptModule) for layer in module.modules()):
            raise InputError("TorchModel cannot train TorchScript. Give the module as it was before torch.jit.")
        loss = loss() if isinstance(loss, type) else loss
        if not callable(loss):
            raise InputError(f"TorchModel takes a loss such as torch.nn.MSELoss() second, not {brief(loss)}.")
        if (reduction := getattr(loss, "reduction", "mean")) not in ("mean", "batchmean"):
            raise InputError(f'The loss of a TorchModel has reduction="{reduction}". Use reduction="mean".')
        for name, parameter in module.named_parameters():
            if torch.nn.parameter.is_lazy(parameter) or parameter.is_meta:
                raise InputError(f"The module's {name} has no values yet. Load them, or run a lazy module once.")
            if parameter.is_complex() or not parameter.isfinite().all():
                raise InputError(f"The module's {name} holds NaN, infinity or complex numbers. Give it real ones.")
            if parameter.requires_grad and (parameter._backward_hooks or parameter._post_accumulate_grad_hooks):
                raise InputError(
                    f"The module's {name} has a gradient hook, but clients send the loss's own gradient, so it would "
                    "not be run. Remove it. To freeze weights, use requires_grad_(False) or a mask in forward."
                )
        if _refers_to(loss, module):
            raise InputError(
                "The loss of a TorchModel reads the module, but a copy is trained. Let it use only the output and the "
                "target: forward may return more for it, and clients.l2 adds weight decay."
            )
        size = sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)
        if not size:
            raise InputError("The module has no parameter to train. Let at least one have requires_grad=True.")
        mend = "Use a smaller module, or freeze layers with requires_grad_(False)."
        require_at_most(size, MAX_DIMENSION, "The number of the module's trained parameters", mend)
        try:
            self.module = copy_of(module)
        except Exception as error:
            raise InputError(f"The module cannot be copied ({error}). {_COMPUTE_IN_FORWARD}") from error
        self.loss = copy.deepcopy(loss) if isinstance(loss, torch.nn.Module) else loss

    @property
    def start(self) -> Array:
        """The module's own θ."""
        return frozen(np.concatenate([_flat(each) for each in self.module.parameters() if each.requires_grad]))

    @property
    def reference(self) -> str:
        """Its name in results. The digest tells a witness that was found for other weights."""
        tensors = *self.module.parameters(), *self.module.buffers()
        digest = hashlib.sha256(b"".join(_flat(tensor).tobytes() for tensor in tensors)).hexdigest()[:8]
        loss = getattr(self.loss, "__name__", type(self.loss).__name__).strip("<>")
        return f"<TorchModel {type(self.module).__name__} {digest} {loss}>"

    def __repr__(self) -> str:
        return self.reference


def copy_of(module: Any) -> Any:
    """A deep copy, also of a module that keeps tensors computed from its parameters, which PyTorch will not copy.

    Pruning and weight norm compute theirs anew in each pass. The copies are NaN, so that a stale one shows.
    """
    import torch

    weights = {each.data_ptr() for each in module.parameters() if each.requires_grad}
    kept = (value for layer in module.modules() for value in vars(layer).values() if type(value) is torch.Tensor)
    computed = [
        each for each in kept if not each.is_leaf or (each.layout is torch.strided and each.data_ptr() in weights)
    ]
    return copy.deepcopy(module, {id(each): torch.full_like(each, torch.nan) for each in computed})


def _refers_to(loss: Any, module: Any) -> bool:
    """Whether the loss holds, or its code names, a trained parameter of the module or a layer with one."""
    function = inspect.unwrap(getattr(loss, "forward", loss))
    held = [*getattr(loss, "__dict__", {}).values(), *getattr(loss, "parameters", tuple)()]
    if isinstance(loss, partial):
        held += [*loss.args, *loss.keywords.values()]
    if inspect.isfunction(function) or inspect.ismethod(function):
        names = inspect.getclosurevars(function)
        held += [*names.nonlocals.values(), *names.globals.values(), getattr(function, "__self__", None)]
    layers = [layer for layer in module.modules() if any(each.requires_grad for each in layer.parameters())]
    parts = [*layers, *(each for each in module.parameters() if each.requires_grad)]
    return not set(map(id, parts)).isdisjoint(map(id, held))


def _flat(tensor: Any) -> Array:
    return tensor.detach().cpu().to_dense().double().numpy().ravel()


def torch_model_of(model: Any) -> TorchModel | None:
    """The TorchModel that a ``clients.model`` is, or that it names as ``"file.py:name"``."""
    if isinstance(model, TorchModel):
        return model
    return _reloaded(model) if isinstance(getattr(model, "target", None), TorchModel) else None


@lru_cache(maxsize=16)
def _reloaded(plugin: Any) -> TorchModel:
    """Its file is run again under a fixed seed, so that each worker and each replay draws the same weights."""

    def run() -> TorchModel:
        with seeded():
            return copy.copy(plugin).target

    model = run()
    if model.reference != plugin.target.reference and model.reference != run().reference:
        raise InputError(
            f"{plugin.reference} draws other weights each time that it is run, so no result could be replayed. "
            "Give its generator a seed, as in numpy.random.default_rng(0)."
        )
    return model


@contextmanager
def seeded() -> Iterator[None]:
    """Seed the global generators of Python, NumPy and PyTorch on every device in use, and restore them afterwards."""
    import torch

    # A kind of GPU lists its generators only once it is in use, so none is started here.
    of_torch = [torch.default_generator, *torch.cuda.default_generators, *torch.xpu.default_generators]
    generators: list[Any] = [(each.get_state, each.set_state, each.manual_seed) for each in of_torch]
    if torch.backends.mps.is_available():
        generators.append((torch.mps.get_rng_state, torch.mps.set_rng_state, torch.mps.manual_seed))
    generators.append((random.getstate, random.setstate, random.seed))
    generators.append((np.random.get_state, np.random.set_state, np.random.seed))
    with ExitStack() as restore:
        for get_state, set_state, seed in generators:
            restore.callback(set_state, get_state())
            seed(0)
        yield
