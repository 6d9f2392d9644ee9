"""How the vector θ is cut into the arrays that a strategy sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.errors import InputError


@dataclass(frozen=True, eq=False)
class ArrayLayout:
    shapes: dict[str, tuple[int, ...]]
    sources: Indices
    """For each entry of the arrays in turn, its place in θ; −1 where it is not trained."""
    fixed: Array
    """The values of those that are not."""

    def arrays(self, theta: Array) -> dict[str, Array]:
        """Leading axes of θ stay in front of each array's own."""
        entries = np.where(self.sources >= 0, theta[..., self.sources], self.fixed)
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()])
        parts = zip(self.shapes.items(), np.split(entries, ends[:-1], axis=-1), strict=True)
        return {name: part.reshape((*theta.shape[:-1], *shape)) for (name, shape), part in parts}

    def vector(self, arrays: Sequence[Array], leading: tuple[int, ...] = ()) -> Array:
        found, wanted = [np.shape(array) for array in arrays], [(*leading, *shape) for shape in self.shapes.values()]
        if found != wanted:
            raise ValueError(f"it returned arrays of the shapes {found} for a model of the shapes {wanted}")
        entries = np.concatenate([np.reshape(array, (*leading, -1)) for array in arrays], axis=-1)
        theta = np.empty((*leading, self.sources.max() + 1))
        theta[..., self.sources[self.sources >= 0]] = entries[..., self.sources >= 0]
        return theta


def layout_of(dimension: int, module: Any | None, initial: Sequence[Array] | None) -> ArrayLayout:
    """That of a PyTorch ``module``'s state dict, or of the strategy's ``initial`` arrays, or else one array."""
    shapes = None if initial is None else [array.shape for array in initial]
    if module is not None:
        layout = _of_module(module)
        if shapes in (None, list(layout.shapes.values())):
            return layout
    if initial is not None and (size := sum(array.size for array in initial)) != dimension:
        raise InputError(
            f"The Flower strategy's initial_parameters hold {size:,} numbers, but the clients' model has "
            f"{dimension:,}. Give it the same model."
        )
    named = {str(place): shape for place, shape in enumerate(shapes or [(dimension,)])}
    return ArrayLayout(named, np.arange(dimension), np.zeros(dimension))


def _of_module(module: Any) -> ArrayLayout:
    places, count = {}, 0
    for parameter in module.parameters():
        if parameter.requires_grad:
            places[id(parameter)] = count + np.arange(parameter.numel())
            count += parameter.numel()
    tensors = module.state_dict(keep_vars=True)
    return ArrayLayout(
        {name: tuple(tensor.shape) for name, tensor in tensors.items()},
        np.concatenate([places.get(id(tensor), np.full(tensor.numel(), -1)) for tensor in tensors.values()]),
        np.concatenate([tensor.detach().cpu().double().numpy().ravel() for tensor in tensors.values()]),
    )
