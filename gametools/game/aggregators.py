"""How the server combines messages (..., N, d) into one update (..., d), coordinate by coordinate."""

import math
from collections.abc import Callable

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.base.operators import Context, Cotangents, Operator

_MOST_CLIENTS_SORTED_BY_SWAPS = 10


def mean(clients: int, trim: float) -> Operator:
    def apply(messages: Array, context: Context) -> Array:
        return messages.sum(axis=-2) * (1 / clients)

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        return Cotangents(weights[..., None, :] / clients)

    return Operator(apply, adjoint)


def weighted_mean(sizes: Array) -> Operator:
    def shares(context: Context) -> Array:
        present = sizes if context.present is None else sizes[context.present]
        return present / present.sum(axis=-1, keepdims=True)

    def apply(messages: Array, context: Context) -> Array:
        return np.einsum("...nd,...n->...d", messages, shares(context))

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        return Cotangents(weights[..., None, :] * shares(context)[..., None])

    return Operator(apply, adjoint)


def median(clients: int, trim: float) -> Operator:
    return _mean_of_ranks((clients - 1) // 2, clients // 2)


def lower_median(clients: int, trim: float) -> Operator:
    """The lower of the two middle values, as ``torch.median`` gives."""
    return _mean_of_ranks((clients - 1) // 2, (clients - 1) // 2)


def trimmed_mean(clients: int, trim: float) -> Operator:
    if trim and clients < 3:
        raise InputError(
            f'protocol.aggregator = "trimmed-mean" would cut {"both of the two messages" if clients == 2 else "all"}. '
            'Have three clients in each round, or use "mean".'
        )
    cut = trimmed_at_each_end(clients, trim)
    return _mean_of_ranks(cut, clients - 1 - cut)


def trimmed_at_each_end(clients: int, trim: float) -> int:
    """⌊trim · N⌋, but at least one message unless ``trim`` is 0."""
    return min(max(math.floor(round(trim * clients, 9)), int(trim > 0)), (clients - 1) // 2)


def _mean_of_ranks(first: int, last: int) -> Operator:
    def apply(messages: Array, context: Context) -> Array:
        kept = _in_order(messages)[first : last + 1]
        return sum(kept[1:], start=kept[0]) / len(kept)

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        ordered = _in_order(messages)
        kept = (messages >= ordered[first][..., None, :]) & (messages <= ordered[last][..., None, :])
        # Messages that tie at the cut share the weight.
        return Cotangents(kept * (weights / kept.sum(axis=-2))[..., None, :])

    return Operator(apply, adjoint)


def _in_order(messages: Array) -> list[Array]:
    """Each coordinate's least value, its second least, and so on."""
    rows = list(np.moveaxis(messages, -2, 0))
    if len(rows) > _MOST_CLIENTS_SORTED_BY_SWAPS:
        return list(np.moveaxis(np.sort(messages, axis=-2), -2, 0))
    # Swapping whole rows is several times faster than sorting each short column.
    for sweep in range(len(rows)):
        for low in range(sweep % 2, len(rows) - 1, 2):
            pair = rows[low], rows[low + 1]
            rows[low], rows[low + 1] = np.minimum(*pair), np.maximum(*pair)
    return rows


AGGREGATORS: dict[str, Callable[[int, float], Operator]] = {
    "mean": mean,
    "median": median,
    "lower-median": lower_median,
    "trimmed-mean": trimmed_mean,
}
