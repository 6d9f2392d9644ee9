"""How the server combines messages (..., N, d) into one update (..., d)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.base.errors import InputError
from gametools.base.operators import Context, Cotangents, Operator
from gametools.game.geometric_median import geometric_median_adjoint, geometric_median_of

_MOST_CLIENTS_SORTED_BY_SWAPS = 10
_SCORED_AT_ONCE = 16
_WORK_OF_A_PAIR, _WORK_OF_NEWTONS_METHOD, _OVERHEAD_OF_NEWTONS_METHOD = 8, 500, 300_000


@dataclass(frozen=True)
class Aggregator(Operator):
    work: float = 0.0
    """What one run's round costs beyond reading the messages, in numbers touched."""
    overhead: float = 0.0
    """What a call costs however few runs it has, in the same unit."""


class Shape(NamedTuple):
    """What an aggregator is built for: the size of a round, and the keys of ``[protocol]`` that tune one."""

    clients: int
    dimension: int
    trim: float
    byzantine: int
    clip: float | None


def mean(shape: Shape) -> Aggregator:
    def apply(messages: Array, context: Context) -> Array:
        return messages.sum(axis=-2) * (1 / shape.clients)

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        return Cotangents(weights[..., None, :] / shape.clients)

    return Aggregator(apply, adjoint)


def weighted_mean(sizes: Array) -> Aggregator:
    def shares(context: Context) -> Array:
        present = sizes if context.present is None else sizes[context.present]
        return present / present.sum(axis=-1, keepdims=True)

    def apply(messages: Array, context: Context) -> Array:
        return np.einsum("...nd,...n->...d", messages, shares(context))

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        return Cotangents(weights[..., None, :] * shares(context)[..., None])

    return Aggregator(apply, adjoint)


def median(shape: Shape) -> Aggregator:
    return _mean_of_ranks((shape.clients - 1) // 2, shape.clients // 2)


def lower_median(shape: Shape) -> Aggregator:
    """The lower of the two middle values, as ``torch.median`` gives."""
    return _mean_of_ranks((shape.clients - 1) // 2, (shape.clients - 1) // 2)


def trimmed_mean(shape: Shape) -> Aggregator:
    clients, trim = shape.clients, shape.trim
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


def _mean_of_ranks(first: int, last: int) -> Aggregator:
    def apply(messages: Array, context: Context) -> Array:
        kept = _in_order(messages)[first : last + 1]
        return sum(kept[1:], start=kept[0]) / len(kept)

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        ordered = _in_order(messages)
        kept = (messages >= ordered[first][..., None, :]) & (messages <= ordered[last][..., None, :])
        # Messages that tie at the cut share the weight.
        return Cotangents(kept * (weights / kept.sum(axis=-2))[..., None, :])

    return Aggregator(apply, adjoint)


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


def krum(shape: Shape) -> Aggregator:
    """The message with the least sum of squared distances to its nearest neighbours; of several, the first."""
    neighbours = krum_neighbours(shape.clients, shape.byzantine)

    def chosen(messages: Array) -> Indices:
        return krum_scores(messages, neighbours).argmin(axis=0)[..., None, None]

    def apply(messages: Array, context: Context) -> Array:
        return np.take_along_axis(messages, chosen(messages), axis=-2)[..., 0, :]

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        return Cotangents((np.arange(shape.clients)[:, None] == chosen(messages)) * weights[..., None, :])

    return Aggregator(apply, adjoint, work=krum_work(shape.clients, shape.dimension))


def krum_scores(messages: Array, neighbours: int) -> Array:
    """From (..., N, d) to (N, ...)."""
    points, scores = np.ascontiguousarray(np.moveaxis(messages, (-2, -1), (0, 1))), []
    for first in range(0, len(points), _SCORED_AT_ONCE):
        offsets = (points - own for own in points[first : first + _SCORED_AT_ONCE])
        squares = np.array([np.einsum("nd...,nd...->n...", each, each) for each in offsets])
        nearest = _in_order(np.moveaxis(squares, 1, -2))[1 : neighbours + 1]  # the first is the message itself
        scores.append(sum(nearest, start=np.zeros_like(squares[:, 0])))
    return np.concatenate(scores)


def krum_work(clients: int, dimension: int) -> float:
    return clients**2 * (dimension + _WORK_OF_A_PAIR)


def krum_neighbours(clients: int, byzantine: int) -> int:
    """N − f − 2, but at least one, as in Flower."""
    return max(clients - byzantine - 2, 1)


def geometric_median(shape: Shape) -> Aggregator:
    return Aggregator(
        lambda messages, context: geometric_median_of(messages),
        lambda messages, context, weights: Cotangents(geometric_median_adjoint(messages, weights)),
        work=shape.clients * (shape.clients + 20) * shape.dimension + _WORK_OF_NEWTONS_METHOD * shape.clients,
        overhead=_OVERHEAD_OF_NEWTONS_METHOD,
    )


def clipped_mean(shape: Shape) -> Aggregator:
    """The mean, after each message longer than ``clip`` is shortened to that norm."""
    clip = shape.clip
    assert clip is not None

    def lengths_of(messages: Array) -> Array:
        return np.maximum(np.linalg.norm(messages, axis=-1, keepdims=True), clip)

    def apply(messages: Array, context: Context) -> Array:
        return np.mean(messages * (clip / lengths_of(messages)), axis=-2)

    def adjoint(messages: Array, context: Context, weights: Array) -> Cotangents:
        lengths, weights = lengths_of(messages), weights[..., None, :]
        radial = (lengths > clip) * messages / lengths
        return Cotangents((weights - radial * np.vecdot(radial, weights)[..., None]) * clip / lengths / shape.clients)

    return Aggregator(apply, adjoint)


AGGREGATORS: dict[str, Callable[[Shape], Aggregator]] = {
    "mean": mean,
    "median": median,
    "lower-median": lower_median,
    "trimmed-mean": trimmed_mean,
    "krum": krum,
    "geometric-median": geometric_median,
    "clipped-mean": clipped_mean,
}
JUMPING = ("krum", "geometric-median")
"""Under these, slopes often miss the best lie. The geometric median jumps where messages are nearly in line."""
