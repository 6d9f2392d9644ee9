"""Payment rules: from messages (..., N, d) to what each client pays (..., N), before the constant C_t.

squared-norm   p_i = q_i − mean_{j≠i} q_j   with q_i = ‖m_i‖²
distance       the same                     with q_i = ‖m_i − mean_j m_j‖²
"""

import numpy as np

from gametools.base.arrays import Array
from gametools.game.operators import Operator


def above_the_others(charges: Array) -> Array:
    """A symmetric linear map, and so its own adjoint."""
    count = charges.shape[-1]
    excess = charges - charges.sum(axis=-1, keepdims=True) / count
    excess *= count / (count - 1)
    return excess


def _centred(messages: Array) -> Array:
    return messages - messages.mean(axis=-2, keepdims=True)


def squared_norm(messages: Array) -> Array:
    return above_the_others(np.einsum("...d,...d->...", messages, messages))


def squared_norm_adjoint(messages: Array, weights: Array) -> Array:
    return messages * (2 * above_the_others(weights))[..., None]


def distance(messages: Array) -> Array:
    return squared_norm(_centred(messages))


def distance_adjoint(messages: Array, weights: Array) -> Array:
    return _centred(squared_norm_adjoint(_centred(messages), weights))


def no_payment(messages: Array) -> Array:
    return np.zeros(messages.shape[:-1])


def no_payment_adjoint(messages: Array, weights: Array) -> Array:
    return np.zeros_like(messages)


PAYMENT_RULES = {
    "squared-norm": Operator(squared_norm, squared_norm_adjoint),
    "distance": Operator(distance, distance_adjoint),
    "none": Operator(no_payment, no_payment_adjoint),
}
