"""A PyTorch module and its loss, as the user gives them."""

import copy
import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from gametools.base.arrays import Array, frozen
from gametools.base.errors import InputError, import_extra, require_at_most
from gametools.base.limits import MAX_DIMENSION
from gametools.game.fields import brief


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
        size = sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)
        if not size:
            raise InputError("The module has no parameter to train. Let at least one have requires_grad=True.")
        mend = "Use a smaller module, or freeze layers with requires_grad_(False)."
        require_at_most(size, MAX_DIMENSION, "The number of the module's trained parameters", mend)
        try:
            self.module = copy.deepcopy(module)
        except Exception as error:
            raise InputError(f"The module cannot be copied: {error}. Let copy.deepcopy(module) work.") from error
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


def _flat(tensor: Any) -> Array:
    return tensor.detach().cpu().to_dense().double().numpy().ravel()


def torch_model_of(model: Any) -> TorchModel | None:
    """The TorchModel that a ``clients.model`` is, or that it names as ``"file.py:name"``."""
    if isinstance(model, TorchModel):
        return model
    return _seeded(model) if isinstance(getattr(model, "target", None), TorchModel) else None


@lru_cache(maxsize=16)
def _seeded(plugin: Any) -> TorchModel:
    """Its file is run again under a fixed seed, so that each worker and each replay draws the same weights."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return copy.copy(plugin).target
