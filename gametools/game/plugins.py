"""The user's own rules, aggregators and models, wrapped so that each fault in one is reported as theirs."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.game.fields import brief, describe
from gametools.game.operators import Operator

_LARGEST_SOUND_INPUT = 1e100


def plugin_name(key: str, plugin: Any) -> str:
    return f"{key} ({describe(plugin)})"


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _call(name: str, function: Callable[..., Any], *arguments: Array) -> Any:
    try:
        return function(*map(_read_only, arguments))
    except (Exception, SystemExit) as error:
        if "read-only" in str(error):
            raise InputError(f"{name} writes to its input. Let it work on a copy.") from error
        raise InputError(
            f"{name} raised {type(error).__name__}: {str(error).rstrip('.')}. It was given the shapes "
            f"{', '.join(str(argument.shape) for argument in arguments)}. Mend it, and let it take any "
            "leading axes: count axes from the end, as in axis=-1."
        ) from error


def _array_from(name: str, function: Callable[..., Any], shape: tuple[int, ...], *arguments: Array) -> Array:
    result = _call(name, function, *arguments)
    if not hasattr(result, "__array__") or np.asarray(result).dtype.kind not in "biuf":
        raise InputError(f"{name} returned {brief(result)}. Let it return a real array of shape {shape}.")
    if np.shape(result) != shape:
        raise InputError(
            f"{name} returned shape {np.shape(result)} for an input of shape {arguments[0].shape}, not "
            f"{shape}. Let it keep the leading axes: count axes from the end, as in axis=-1."
        )
    return np.array(result, dtype=float)


def _guarded(
    name: str, function: Callable[..., Any], shape: tuple[int, ...], leading: int, first: Array, *rest: Array
) -> Array:
    """The checked result. A plug-in is not blamed for failing on a run that has already diverged."""
    try:
        return _array_from(name, function, shape, first, *rest)
    except InputError:
        sound = np.all(np.abs(first) < _LARGEST_SOUND_INPUT, axis=tuple(range(leading, first.ndim)))
        if sound.all():
            raise
    result = np.full(shape, np.nan)
    if sound.any():
        survivors = [argument[sound] for argument in (first, *rest)]
        result[sound] = _array_from(name, function, result[sound].shape, *survivors)
    return result


def own_operator(name: str, function: Any, dropped_axis: int) -> Operator:
    """``function`` maps messages (..., N, d) to their shape without ``dropped_axis``."""

    def apply(messages: Array) -> Array:
        shape = (*messages.shape[:dropped_axis], *messages.shape[messages.ndim + dropped_axis + 1 :])
        return _guarded(name, function, shape, messages.ndim - 2, messages)

    def adjoint(messages: Array, weights: Array) -> Array:
        spread = np.broadcast_to(weights, (*messages.shape[:-2], weights.shape[-1]))
        label = f"The adjoint of {name}"
        return _guarded(label, function.adjoint, messages.shape, messages.ndim - 2, messages, spread)

    return Operator(apply, adjoint if callable(getattr(function, "adjoint", None)) else None)


@dataclass(frozen=True, eq=False)
class OwnModel:
    """The user's model. Its θ (..., d), features (..., n, p) and target (..., n) share leading axes."""

    model: Any

    @property
    def name(self) -> str:
        return plugin_name("clients.model", self.model)

    def dimension(self, features: Array) -> int:
        name = f"The dimension of {self.name}"
        size = _call(name, self.model.dimension, features)
        if not isinstance(size, Integral) or size < 1:
            raise InputError(f"{name} is {brief(size)}. Let it return the length of θ, a whole number from 1.")
        return int(size)

    def loss(self, theta: Array, features: Array, target: Array) -> Array:
        return self._evaluate("loss", (), theta, features, target)

    def gradient(self, theta: Array, features: Array, target: Array) -> Array:
        return self._evaluate("gradient", theta.shape[-1:], theta, features, target)

    def _evaluate(self, method: str, tail: tuple[int, ...], theta: Array, features: Array, target: Array) -> Array:
        leading = np.broadcast_shapes(theta.shape[:-1], target.shape[:-1])
        arguments = (
            np.broadcast_to(array, leading + array.shape[-axes:])
            for array, axes in ((theta, 1), (features, 2), (target, 1))
        )
        function = getattr(self.model, method)
        return _guarded(f"The {method} of {self.name}", function, leading + tail, len(leading), *arguments)
