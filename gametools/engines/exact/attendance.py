"""Who is present in a round: k of the N clients, all such sets being equally likely.

Payments need only the chances that up to three clients are present. The aggregate needs the first two moments of
each client's share π_j = w_j / Σ_present w, which for unequal weights means listing the sets.
"""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from gametools.base.arrays import Array, Mask
from gametools.engines.exact.arithmetic import Arithmetic
from gametools.game.game import Game

MAX_LISTED_ENTRIES = 4_000_000
"""Sets × clients."""


@dataclass(frozen=True, eq=False)
class Shares:
    """E[x_j; event] and E[x_j x_k; event] = Σ_r left_rj right_rk + δ_jk diagonal_j, for each row's event."""

    chance: Array
    mean: Array
    diagonal: Array
    left: Array
    right: Array

    @property
    def squares(self) -> Array:
        return self.diagonal + (self.left * self.right).sum(axis=1)


def sets_are_too_many(game: Game) -> bool:
    listed = game.weights is not None and game.participation is not None
    return listed and math.comb(game.clients, game.present) * game.clients > MAX_LISTED_ENTRIES


def presence(game: Game, numbers: Arithmetic, present: Mask, absent: Mask) -> Shares:
    """For x_j = 1 if j is present, in the event that these clients (rows, N) are present and those absent."""
    free = ~(present | absent)
    counts = np.stack([present.sum(axis=1), absent.sum(axis=1), (present & absent).any(axis=1)], axis=1)
    distinct, which = np.unique(counts, axis=0, return_inverse=True)
    table = np.array([_chances(game.clients, game.present, *map(int, row)) for row in distinct])
    chance, one, excess, pair = (column[:, None] for column in numbers.exactly(table)[which.ravel()].T)
    mean = present + one * free
    factors = np.stack([mean, free + 0 * mean], axis=1)
    return Shares(
        chance, chance * mean, chance * excess * free, factors, np.stack([chance * mean, chance * pair * free], 1)
    )


def _chances(clients: int, size: int, present: int, absent: int, clash: int) -> tuple[Fraction, ...]:
    """The event's chance; then given it, a free client's, its excess over a pair's, and a pair's covariance."""
    free, places = clients - present - absent, size - present
    if clash or not 0 <= places <= free:
        return (Fraction(0),) * 4
    ways = math.perm(size, present) * math.perm(clients - size, absent)
    one = Fraction(places, max(free, 1))
    both = one * Fraction(places - 1, free - 1) if free > 1 else one
    return Fraction(ways, math.perm(clients, present + absent)), one, one - both, both - one * one


def shares(game: Game, numbers: Arithmetic, present: Mask, absent: Mask) -> Shares:
    """As ``presence``, for x_j = π_j."""
    if game.weights is None or game.participation is None:
        weights = numbers.exactly(np.ones(game.clients) if game.weights is None else game.weights)
        share = weights / (weights.sum() if game.participation is None else game.participation)
        unweighted = presence(game, numbers, present, absent)
        scaled = (
            unweighted.mean * share,
            unweighted.diagonal * share * share,
            unweighted.left * share,
            unweighted.right * share,
        )
        return Shares(unweighted.chance, *scaled)
    sets, weights = _sets(game.clients, game.present), numbers.exactly(game.weights)
    events, which = np.unique(np.stack([present, absent], axis=1), axis=0, return_inverse=True)
    chances, means, moments = [], [], []
    for needed, barred in events:
        chosen = sets[sets[:, needed].all(axis=1) & ~sets[:, barred].any(axis=1)] * weights
        portions = chosen / chosen.sum(axis=1, keepdims=True)
        chances.append([Fraction(len(chosen), len(sets))])
        means.append(portions.sum(axis=0) / len(sets))
        moments.append(portions.T @ portions / len(sets))
    mean, moment = (np.array(parts)[which.ravel()] for parts in (means, moments))
    identity = np.broadcast_to(np.eye(game.clients), moment.shape)
    return Shares(numbers.exactly(np.array(chances))[which.ravel()], mean, 0 * mean, identity, moment)


@lru_cache(maxsize=2)
def _sets(clients: int, size: int) -> Mask:
    members = np.fromiter(itertools.combinations(range(clients), size), dtype=(np.intp, (size,)))
    sets = np.zeros((len(members), clients), dtype=bool)
    np.put_along_axis(sets, members, True, axis=1)
    return sets
