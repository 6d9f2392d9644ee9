"""What follows from the order of the payoffs alone: pure equilibria and strict dominance.

A strictly dominated action is in no equilibrium and is never a best response, so removing such
actions, again and again, changes neither the equilibria nor which of them are extreme.
"""

import numpy as np

from gametools.base.arrays import Indices, Mask
from gametools.equilibria.finite.game import Payoffs


def rank_payoffs(payoffs: Payoffs) -> Indices:
    """Integers that compare exactly as the payoffs do."""
    entries = payoffs.ravel()
    rounded = entries.astype(float)
    _, first, ranks = np.unique(rounded, return_index=True, return_inverse=True)
    # Rounding keeps the order but can make ties. Only those need the slow comparison of fractions.
    in_false_tie = np.isin(ranks, ranks[entries != entries[first[ranks]]])
    if in_false_tie.any():
        tie_break = np.zeros_like(ranks)
        tie_break[in_false_tie] = np.unique(entries[in_false_tie], return_inverse=True)[1]
        ranks = np.unique(ranks * len(ranks) + tie_break, return_inverse=True)[1]
    return ranks.reshape(payoffs.shape)


def pure_equilibria(ranks: Indices) -> Indices:
    """One row of actions for each profile at which every player is best responding."""
    stable = np.ones(ranks.shape[1:], dtype=bool)
    for player, table in enumerate(ranks):
        stable &= table == table.max(axis=player, keepdims=True)
    return np.argwhere(stable)


def undominated_actions(ranks: Indices) -> tuple[Indices, Indices]:
    """The actions of two players that survive iterated strict dominance by pure actions."""
    by_reply = np.array(ranks[0].T, np.int32, order="C"), np.array(ranks[1], np.int32, order="C")
    alive: list[Mask] = [np.ones(count, dtype=bool) for count in ranks.shape[1:]]
    # defences[p][i, k] counts the surviving replies against which action i does as well as action k.
    defences = [_count_defences(table) for table in by_reply]
    shrinking = True
    while shrinking:
        shrinking = False
        for player, other in (0, 1), (1, 0):
            dominated = alive[player] & (defences[player] == 0).any(axis=1)
            if dominated.any():
                alive[player] &= ~dominated
                defences[other] -= _count_defences(by_reply[other][dominated])
                shrinking = True
    return np.flatnonzero(alive[0]), np.flatnonzero(alive[1])


def _count_defences(by_reply: np.ndarray) -> np.ndarray:
    counts = np.zeros((by_reply.shape[1],) * 2, dtype=np.int16)
    for against_reply in by_reply:
        counts += against_reply[:, None] >= against_reply
    return counts
