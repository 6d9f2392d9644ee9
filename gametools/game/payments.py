"""Payment rules: from messages (..., N, d) to what each client pays (..., N), before the constant C_t."""

from collections.abc import Callable

import numpy as np

from gametools.base.arrays import Array


def _above_the_others(charges: Array) -> Array:
    return charges - (charges.sum(axis=-1, keepdims=True) - charges) / (charges.shape[-1] - 1)


def squared_norm(messages: Array) -> Array:
    return _above_the_others(np.sum(messages**2, axis=-1))


def distance(messages: Array) -> Array:
    return squared_norm(messages - messages.mean(axis=-2, keepdims=True))


def no_payment(messages: Array) -> Array:
    return np.zeros(messages.shape[:-1])


PAYMENT_RULES: dict[str, Callable[[Array], Array]] = {
    "squared-norm": squared_norm,
    "distance": distance,
    "none": no_payment,
}
