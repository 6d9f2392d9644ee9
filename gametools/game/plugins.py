"""The user's own rules, aggregators and models, wrapped so that each fault in one is reported as theirs."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import GametoolsWarning, InputError
from gametools.base.operators import Context, Cotangents, Operator
from gametools.game.fields import brief, describe
from gametools.payments.rule import Federation, PaymentRule

LARGEST_SOUND_INPUT = 1e100
_VECTORS, _NUMBERS = ("theta", "previous"), ("round", "step_size")
_MOST_DIFFERENCED_COORDINATES = 32
CENTRAL_STEP = np.finfo(float).eps ** (1 / 3)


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
        sound = np.all(np.abs(first) < LARGEST_SOUND_INPUT, axis=tuple(range(leading, first.ndim)))
        if sound.all():
            raise
    result = np.full(shape, np.nan)
    if sound.any():
        survivors = [argument[sound] for argument in (first, *rest)]
        result[sound] = _array_from(name, function, result[sound].shape, *survivors)
    return result


def signature_of(function: Any) -> inspect.Signature:
    """Its own, unless it takes any keyword: then it may be a decorator that hands them on."""
    signature = inspect.signature(function, follow_wrapped=False)
    hands_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    return inspect.signature(function) if hands_on else signature


def _keywords_of(name: str, function: Any, positional: int) -> list[str]:
    """The parts of the context that a plug-in asks for. A default other than ``None`` is its own setting."""
    try:
        signature = signature_of(function)
        taken = signature.bind_partial(*[None] * positional).arguments
    except (TypeError, ValueError):
        return []
    asked = []
    for key, parameter in signature.parameters.items():
        by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if key not in (*_VECTORS, *_NUMBERS) or key in taken or not by_name:
            continue
        if parameter.default is parameter.empty or parameter.default is None:
            asked.append(key)
        else:
            warnings.warn(
                f"{name} keeps its own default for {key}, {brief(parameter.default)}. Remove the default to be given "
                f"the run's {key}, or rename the argument to silence this.",
                GametoolsWarning,
                stacklevel=2,
            )
    return asked


def _in_context(name: str, function: Any, keys: list[str]) -> Callable[..., Array]:
    """The guarded plug-in, called with a context, the shape of its result and its positional arguments."""
    vectors = [key for key in keys if key in _VECTORS]

    def call(context: Context, shape: tuple[int, ...], *arguments: Array) -> Array:
        def with_keywords(*arrays: Array) -> Any:
            given = context._asdict() | dict(zip(vectors, arrays[len(arguments) :], strict=True))
            return function(*arrays[: len(arguments)], **{key: given[key] for key in keys})

        asked = (getattr(context, key) for key in vectors)
        return _guarded(name, with_keywords, shape, arguments[0].ndim - 2, *arguments, *asked)

    return call


def own_operator(name: str, function: Any, dropped_axis: int, dimension: int) -> Operator:
    """``function`` maps messages (..., k, d) to their shape without ``dropped_axis``.

    Its adjoint speaks of the messages alone, so the slopes in θ and the last aggregate come from differences.
    """
    keys = _keywords_of(name, function, 1)
    forward, vectors = _in_context(name, function, keys), [key for key in keys if key in _VECTORS]

    def apply(messages: Array, context: Context) -> Array:
        return forward(context, (*messages.shape[:-2], messages.shape[-3 - dropped_axis]), messages)

    if not callable(getattr(function, "adjoint", None)) or (vectors and dimension > _MOST_DIFFERENCED_COORDINATES):
        return Operator(apply, None)
    label = f"The adjoint of {name}"
    backward = _in_context(label, function.adjoint, _keywords_of(label, function.adjoint, 2))

    def slope_in(key: str, messages: Array, context: Context, weights: Array) -> Array:
        vector = getattr(context, key)
        reach = np.abs(vector).max(axis=-1, keepdims=True)
        step = CENTRAL_STEP * np.where(reach > 0, reach, 1)

        def worth(nudge: Array) -> Array:
            return np.vecdot(weights, apply(messages, context._replace(**{key: vector + nudge})))

        return np.stack([worth(step * axis) - worth(-step * axis) for axis in np.eye(dimension)], axis=-1) / (2 * step)

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        spread = np.broadcast_to(weights, (*messages.shape[:-2], weights.shape[-1]))
        on_vectors = {key: slope_in(key, messages, context, spread) for key in vectors}
        return Cotangents(backward(context, messages.shape, messages, spread), **on_vectors)

    return Operator(apply, adjoint)


@dataclass(frozen=True, eq=False)
class OwnRule(PaymentRule):
    """The user's function from a round's messages to their charges."""

    written_in = "rule"
    obstacle = "payment.rule is a plug-in"

    function: Any
    dimension: int
    name: str
    title: str

    @classmethod
    def of(cls, keys: Mapping[str, Any], federation: Federation) -> Self:
        name = str(describe(keys["rule"]))
        return cls(keys["rule"], len(federation.start), name, name)

    def operator(self) -> Operator:
        return own_operator(plugin_name("payment.rule", self.function), self.function, -1, self.dimension)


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
