"""What a client or a coalition does to its messages."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, floats, nested
from gametools.game.actions import ActionSet
from gametools.game.feedback import Feedback

Vectors = tuple[tuple[float, ...], ...]
Matrices = Vectors | tuple[Vectors, ...]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A scaling chosen after seeing the model θ and one's own gradient g.

    In round t the client plays the allowed a that maximises 2 a·slope − a²·curvature, where

        slope = g′(on_model_t θ + offset_t),   curvature = g′ weight_t g,

    and the strategy's fixed scaling where the curvature is not positive. A matrix may be just its diagonal.
    """

    on_model: Matrices
    offset: Vectors
    weight: Matrices

    @cached_property
    def arrays(self) -> tuple[Array, Array, Array]:
        return (np.array(self.on_model), np.array(self.offset), np.array(self.weight))

    def fits(self, rounds: int, dimension: int) -> bool:
        vectors, matrices = (rounds, dimension), (rounds, dimension, dimension)
        return self.arrays[1].shape == vectors and all(part.shape in (vectors, matrices) for part in self.arrays)

    def choose(self, round_index: int, theta: Array, gradient: Array, fixed: float, actions: ActionSet) -> Array:
        """The scalings (...) for models and gradients (..., d). Rounds count from 0 here."""
        on_model, offset, weight = (array[round_index] for array in self.arrays)

        def apply(matrix: Array, vectors: Array) -> Array:
            return vectors * matrix if matrix.ndim == 1 else vectors @ matrix.T

        slope = np.sum(gradient * (apply(on_model, theta) + offset), axis=-1)
        curvature = np.sum(gradient * apply(weight, gradient), axis=-1)
        return actions.nearest(np.divide(slope, curvature, out=np.full_like(slope, fixed), where=curvature > 0))


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """Round t's message is ``scalings[t]`` times the true one, plus ``bias[t]`` and noise of RMS norm ``noise[t]``.

    ``Strategy.of`` makes one from arrays, and ``Strategy.joint`` a coalition's.

    Parameters
    ----------
    kind
        ``truthful``, ``constant``, ``per-round``, ``adaptive``, ``biased``, ``feedback`` or ``joint``.
    scalings, noise, bias
        For each round: a number, a number, and a vector.
    policy, feedback
        From a witness. The first chooses the scalings instead, and the second the whole message.
    members, partners
        A coalition's clients, and the strategies of all but the first. The other fields are the first member's, but
        for ``feedback``, which speaks for all.
    """

    kind: str
    scalings: tuple[float, ...]
    noise: tuple[float, ...] | None = None
    policy: Policy | None = None
    bias: Vectors | None = None
    feedback: Feedback | None = None
    members: tuple[int, ...] | None = None
    partners: "tuple[Strategy, ...] | None" = None

    @classmethod
    def of(
        cls,
        scalings: ArrayLike,
        noise: ArrayLike | None = None,
        policy: Policy | None = None,
        *,
        bias: ArrayLike | None = None,
        feedback: Feedback | None = None,
    ) -> "Strategy":
        """A strategy of the kind that its arguments imply.

        ``scalings``, ``noise``, ``policy``, ``bias`` and ``feedback`` are the class's; ``noise`` may be one number.
        """
        values = floats(scalings)
        norms = floats(np.broadcast_to(noise, len(values))) if noise is not None and np.any(noise) else None
        added = nested(bias) if bias is not None and np.any(bias) else None
        if feedback is not None or added is not None:
            kind = "biased" if feedback is None else "feedback"
        elif policy is not None:
            kind = "adaptive"
        elif len(set(values)) > 1 or (norms and len(set(norms)) > 1):
            kind = "per-round"
        else:
            kind = "truthful" if values[0] == 1 and norms is None else "constant"
        return cls(kind=kind, scalings=values, noise=norms, policy=policy, bias=added, feedback=feedback)

    @classmethod
    def joint(cls, members: Sequence[int], parts: Sequence["Strategy"]) -> "Strategy":
        """The strategy in which each of the ``members`` plays its one of the ``parts``. A lone member's is kept."""
        if len(members) == 1:
            return parts[0]
        return dataclasses.replace(parts[0], kind="joint", members=tuple(map(int, members)), partners=tuple(parts[1:]))

    @property
    def parts(self) -> tuple["Strategy", ...]:
        """One for each member."""
        return (self, *(self.partners or ()))

    def players(self, client: int) -> tuple[int, ...]:
        """Who plays this strategy of ``client``. Its gain is the sum of theirs."""
        return self.members or (client,)
