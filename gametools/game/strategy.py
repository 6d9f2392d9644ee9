"""What a client or a coalition does to its messages, and that in words."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, Indices, Mask, floats, nested
from gametools.base.text import number
from gametools.game.actions import ActionSet

Maps = tuple[tuple[tuple[tuple[float, ...], ...], ...], ...]
"""Per round and block, a matrix."""
Vectors = tuple[tuple[float, ...], ...]
Matrices = Vectors | tuple[Vectors, ...]
_MOST_RUNS_LISTED = 3


def attendances(members: int, by_presence: bool) -> list[tuple[int, ...]]:
    """The sets of members, by their places in the coalition, that have messages of their own."""
    sizes = range(1, members + 1) if by_presence else [members]
    return [present for size in sizes for present in combinations(range(members), size)]


def cases_of(members: int, width: int, by_presence: bool) -> Indices:
    """For each entry of m, the number of the set of present members in which it is sent."""
    sizes = [width * len(present) for present in attendances(members, by_presence)]
    return np.repeat(np.arange(len(sizes)), sizes)


def in_blocks(vectors: Array, blocks: int) -> Array:
    """From k vectors (…, k, d) to (…, blocks, k · d/blocks): each block's coordinates of all the vectors."""
    split = vectors.reshape(*vectors.shape[:-1], blocks, -1).swapaxes(-2, -3)
    return split.reshape(*split.shape[:-2], -1)


def from_blocks(blocked: Array, count: int) -> Array:
    """The inverse of ``in_blocks`` for ``count`` vectors."""
    split = blocked.reshape(*blocked.shape[:-1], count, -1).swapaxes(-2, -3)
    return split.reshape(*split.shape[:-2], -1)


@dataclass(frozen=True, kw_only=True)
class Feedback:
    """With x the ``reads``, then the memory, then 1, and g the members' true messages, round t has

        messages = on_state_t x + on_gradient_t g,      memory ← update_t (x, messages, the next θ),   from 0.

    The ``reads`` are among `Game.readings`: θ, the momentum's v, the last aggregate, and the payment rule's accounts.
    There is one block of all coordinates, or one for each coordinate if they do not interact. With ``by_presence``,
    g and the messages list the members again for each set of them that may be present, as ``attendances`` does.
    """

    reads: tuple[str, ...]
    on_state: Maps
    on_gradient: Maps
    update: Maps | None = None
    by_presence: bool = False

    @cached_property
    def arrays(self) -> tuple[Array, Array, Array | None]:
        return np.array(self.on_state), np.array(self.on_gradient), self.update and np.array(self.update)  # type: ignore[return-value]

    def state(self, seen: Mapping[str, Array], memory: Array | None) -> Array:
        """x (…, blocks, ·). ``seen`` has (…, k, d) for each of the ``reads``; the memory starts as ``None``."""
        on_state, _, update = self.arrays
        read = in_blocks(np.concatenate([seen[name] for name in self.reads], axis=-2), on_state.shape[1])
        if memory is None:
            memory = np.zeros((*read.shape[:-1], 0 if update is None else update.shape[-2]))
        return np.concatenate([read, memory, np.ones_like(read[..., :1])], axis=-1)

    def messages(self, round_index: int, state: Array, truths: Array, present: Mask | None = None) -> Array:
        """What the members send (…, members, d) in place of ``truths``, given which are ``present`` (…, members)."""
        on_state, on_gradient = (array[round_index] for array in self.arrays[:2])  # type: ignore[index]
        cases: Sequence[tuple[int, ...]] = attendances(truths.shape[-2], self.by_presence)
        listed = [member for case in cases for member in case]
        gradients = in_blocks(truths[..., listed, :], len(on_state))
        sent = from_blocks(np.matvec(on_state, state) + np.matvec(on_gradient, gradients), len(listed))
        if not self.by_presence or present is None:
            return sent[..., -truths.shape[-2] :, :]
        messages, slots = truths.copy(), iter(range(len(listed)))
        for case in cases:
            applies = np.all(present == np.isin(range(truths.shape[-2]), case), axis=-1)[..., None]
            for member in case:
                messages[..., member, :] = np.where(applies, sent[..., next(slots), :], messages[..., member, :])
        return messages

    def remember(self, round_index: int, state: Array, messages: Array, next_theta: Array) -> Array | None:
        """The next memory, from this round's x, the members' messages (…, members, d) and the next θ (…, d)."""
        update = self.arrays[2]
        if update is None:
            return None
        news = in_blocks(np.concatenate([messages, next_theta[..., None, :]], axis=-2), update.shape[1])
        return np.matvec(update[round_index], np.concatenate([state, news], axis=-1))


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


def _rounds(first: int, last: int) -> str:
    return f"round {first}" if first == last else f"rounds {first}–{last}"


def _scaling(value: float) -> str:
    """Enough digits that a lie never reads as the truth."""
    return next(text for digits in (4, 8, 17) if (text := number(value, digits)) != "1" or value == 1)


def describe_scalings(scalings: tuple[float, ...]) -> str:
    if len(set(scalings)) == 1:
        return f"scaling its update by {_scaling(scalings[0])}" + (" in every round" if scalings[1:] else "")
    lies = [(round_, value) for round_, value in enumerate(scalings, start=1) if value != 1]
    runs = []
    for value, group in itertools.groupby(enumerate(scalings, start=1), key=lambda pair: pair[1]):
        rounds = [round_ for round_, _ in group]
        if value != 1:
            runs.append(f"{_scaling(value)} in {_rounds(rounds[0], rounds[-1])}")
    if len(runs) <= _MOST_RUNS_LISTED:
        listed = " and ".join(filter(None, [", ".join(runs[:-1]), runs[-1]]))
        return f"scaling its update by {listed}"
    values = [value for _, value in lies]
    first, last = lies[0][0], lies[-1][0]
    count = "" if len(lies) == last - first + 1 else f"{len(lies)} of "
    size = _scaling(values[0]) if len(set(values)) == 1 else f"{_scaling(min(values))} to {_scaling(max(values))}"
    return f"scaling its update by {size} in {count}{_rounds(first, last)}"


def describe_strategy(strategy: Strategy) -> str:
    """A phrase that follows "by"."""
    if strategy.feedback is not None:
        return "choosing each message after seeing the run so far and the true gradient"
    if strategy.members is not None:
        parts = zip(strategy.members, strategy.parts, strict=True)
        listed = [f"client {member} {_describe_one(part)}" for member, part in parts][:_MOST_RUNS_LISTED]
        return "; ".join(listed) + "; and so on" * (len(strategy.members) > len(listed))
    return _describe_one(strategy)


def _describe_one(strategy: Strategy) -> str:
    if strategy.policy is not None:
        return "choosing each scaling after it sees the model and its own gradient"
    parts = [describe_scalings(strategy.scalings)] if set(strategy.scalings) != {1} else []
    if strategy.bias is not None:
        norms = [math.hypot(*vector) for vector in strategy.bias]
        largest = max(norms)
        when = f", largest in round {norms.index(largest) + 1}" if len(norms) > 1 else ""
        parts.append(f"adding a bias of norm {'up to ' * bool(when)}{number(largest)}{when}")
    if strategy.noise is not None:
        noisy = sum(norm > 0 for norm in strategy.noise)
        parts.append(
            f"adding noise of norm up to {number(max(strategy.noise))} in {noisy} of {len(strategy.noise)} rounds"
        )
    return " and ".join(parts) or "reporting truthfully"
