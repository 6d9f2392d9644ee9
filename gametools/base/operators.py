"""Functions of a round's messages, each with its adjoint."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gametools.base.arrays import Array, Indices


class Context(NamedTuple):
    """What the server knows besides the messages (..., k, d) of the k clients present."""

    round: int
    """From 1."""
    step_size: float
    theta: Array
    previous: Array
    """(..., d): the last aggregate, from 0."""
    present: Indices | None = None
    """(..., k): who sent each message, unless everyone did."""


class Cotangents(NamedTuple):
    """A gradient in the messages, and in the context's vectors."""

    messages: Array
    theta: Array | float = 0.0
    previous: Array | float = 0.0


@dataclass(frozen=True)
class Operator:
    """A payment rule or an aggregator, batched over the leading axes of the messages."""

    apply: Callable[[Array, Context], Array]
    adjoint: Callable[[Array, Context, Array], Cotangents] | None
    """``adjoint(messages, context, weights)`` is the gradient of ``sum(weights * apply(messages, context))``."""
