"""A charge's formula on numbers: from messages (..., k, d) to what each client pays (..., k), before the constant C_t.

Every term has an entry for each client: a vector broadcasts to (..., k, d), and a number to (..., k, 1).
"""

from collections.abc import Callable, Iterator

import numpy as np

from gametools.base.arrays import Array
from gametools.game.charges import Charge
from gametools.game.formula import Term
from gametools.game.operators import Context, Cotangents, Operator

Backward = Callable[[Array], Iterator[tuple[str, Array]]]
"""From a gradient in a term to the gradients in the named vectors inside it."""


def above_the_others(charges: Array) -> Array:
    """q_i − mean_{j≠i} q_j. A symmetric linear map, and so its own adjoint."""
    count = charges.shape[-1]
    excess = charges - charges.sum(axis=-1, keepdims=True) / count
    excess *= count / (count - 1)
    return excess


def charge_operator(charge: Charge) -> Operator:
    balanced = above_the_others if charge.balanced else np.asarray

    def apply(messages: Array, context: Context) -> Array:
        charges = _evaluated(charge.formula, messages, context.previous)[0]
        is_shared = charges.shape[:-1] != messages.shape[:-1]
        return balanced(np.broadcast_to(charges[..., 0], messages.shape[:-1]) if is_shared else charges[..., 0])

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        on_messages, on_previous = np.zeros_like(messages), np.zeros(())
        for name, cotangent in _evaluated(charge.formula, messages, context.previous)[1](balanced(weights)[..., None]):
            if name == "previous":
                on_previous = on_previous + cotangent.sum(axis=-2)
            else:
                on_messages += _MIXTURES[name](cotangent)
        return Cotangents(on_messages, previous=on_previous)

    return Operator(apply, adjoint)


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("...d,...d->...", left, right)[..., None]


def _times(cotangent: Array, factor: Array, operand: Array) -> Array:
    """The gradient in ``operand`` of its product with ``factor``. A number collects that of every coordinate."""
    return _dot(cotangent, factor) if operand.shape[-1] < factor.shape[-1] else cotangent * factor


_MIXTURES: dict[str, Callable[[Array], Array]] = {
    "m": lambda messages: messages,
    "mean": lambda messages: messages.mean(axis=-2, keepdims=True),
    "others": lambda messages: (messages.sum(axis=-2, keepdims=True) - messages) / (messages.shape[-2] - 1),
}
"""Each is its own adjoint."""

_OPERATIONS: dict[str, tuple[Callable[..., Array], ...]] = {
    "+": (np.add, lambda v, x, y: v, lambda v, x, y: v),
    "-": (np.subtract, lambda v, x, y: v, lambda v, x, y: -v),
    "*": (np.multiply, lambda v, x, y: _times(v, y, x), lambda v, x, y: _times(v, x, y)),
    "/": (np.divide, lambda v, x, y: v / y, lambda v, x, y: _times(v, -x / y**2, y)),
    "^": (
        np.power,
        lambda v, x, y: v * y * np.where((x == 0) & (y < 1), 0, x ** (y - 1)),
        lambda v, x, y: v * x**y * np.log(np.where(x > 0, x, 1)),
    ),
    "dot": (_dot, lambda v, x, y: v * y, lambda v, x, y: v * x),
    "norm2": (lambda x: _dot(x, x), lambda v, x: x * (2 * v)),
    "norm": (lambda x: np.sqrt(_dot(x, x)), lambda v, x: x * (v / np.sqrt(_dot(x, x)).clip(min=1e-150))),
}
"""The value, and then the gradient in each operand, given the gradient v in the value. At a kink or a cusp it is 0."""


def _evaluated(term: Term, messages: Array, previous: Array) -> tuple[Array, Backward]:
    if term.kind in ("number", "N"):
        return np.array([float(term.value if term.kind == "number" else messages.shape[-2])]), lambda _: iter(())
    if not term.operands:
        vector = previous[..., None, :] if term.kind == "previous" else _MIXTURES[term.kind](messages)
        return vector, lambda cotangent: iter([(term.kind, cotangent)])
    values, backwards = zip(*(_evaluated(operand, messages, previous) for operand in term.operands), strict=True)
    operation, *slopes = _OPERATIONS[term.kind]

    def backward(cotangent: Array) -> Iterator[tuple[str, Array]]:
        for slope, onward in zip(slopes, backwards, strict=True):
            yield from onward(slope(cotangent, *values))

    return operation(*values), backward
