"""Functions of the clients' messages, each with its adjoint."""

from collections.abc import Callable
from dataclasses import dataclass

from gametools.base.arrays import Array


@dataclass(frozen=True)
class Operator:
    """A payment rule or an aggregator, batched over the leading axes of the messages (..., N, d)."""

    apply: Callable[[Array], Array]
    adjoint: Callable[[Array, Array], Array] | None
    """``adjoint(messages, weights)`` is the gradient of ``sum(weights * apply(messages))``."""

    def __call__(self, messages: Array) -> Array:
        return self.apply(messages)
