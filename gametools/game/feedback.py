"""A lie that reacts: each message is a linear function of what the liars have seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from gametools.base.arrays import Array, Mask

Maps = tuple[tuple[tuple[tuple[float, ...], ...], ...], ...]
"""Per round and block, a matrix."""

READINGS = ("theta", "velocity", "previous", "totals", "sums")
"""θ, the momentum's v, the last aggregate, and under the score rule every client's y_j and Σ_t r_t^j."""


def attendances(members: int, by_presence: bool) -> list[tuple[int, ...]]:
    """The sets of members, by their places in the coalition, that have messages of their own."""
    sizes = range(1, members + 1) if by_presence else [members]
    return [present for size in sizes for present in combinations(range(members), size)]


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
