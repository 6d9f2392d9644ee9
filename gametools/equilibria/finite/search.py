"""The search for a finite game's equilibria, and the account of whether it was exhaustive.

Pure equilibria come from a scan. For two players, dominated actions are removed and the rest is
enumerated. If that runs out of work, floating-point methods propose more. Whatever its origin, a
profile is kept only if its regret in the whole game is exactly zero.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gametools.base.arrays import Indices
from gametools.equilibria.finite.budget import Budget, OutOfWork
from gametools.equilibria.finite.dominance import pure_equilibria, rank_payoffs, undominated_actions
from gametools.equilibria.finite.double_oracle import double_oracle
from gametools.equilibria.finite.enumeration import extreme_equilibria
from gametools.equilibria.finite.game import FiniteGame, Payoffs
from gametools.equilibria.finite.lemke_howson import lemke_howson
from gametools.equilibria.finite.profiles import NashEquilibrium, Profile, confirm, in_lowest_terms
from gametools.equilibria.finite.proposals import Proposer, solved_proposals
from gametools.equilibria.finite.rational import FRACTION_COST

MAX_EQUILIBRIA = 10_000
MAX_PROBABILITIES = 2_000_000

_ENUMERATION_WORK = 6e9
_PROPOSERS = (("Nashpy's proposals", double_oracle, 1e9), ("Lemke–Howson paths", lemke_howson, 4e9))
_LAST_RESORT = ("Looking for one equilibrium", lemke_howson, 16e9)

Limit = Literal["work", "equilibria"]


@dataclass(frozen=True)
class Search:
    equilibria: tuple[NashEquilibrium, ...]
    stopped_by: Limit | None
    """None when the enumeration was exhaustive."""


class _ListFull(Exception):
    """There are more equilibria than a result may hold."""


class _Confirmed:
    """The distinct equilibria so far."""

    def __init__(self, payoffs: Payoffs) -> None:
        self._payoffs = payoffs
        self._room = min(MAX_EQUILIBRIA, MAX_PROBABILITIES // sum(payoffs.shape[1:]))
        self._found: dict[tuple[tuple[tuple[int, int], ...], ...], NashEquilibrium] = {}

    @property
    def is_empty(self) -> bool:
        return not self._found

    def add(self, profile: Profile) -> bool:
        """Keep the profile if it is an equilibrium, and say whether it is."""
        key = tuple(map(in_lowest_terms, profile))
        if key not in self._found:
            equilibrium = confirm(self._payoffs, tuple(map(dict, key)))
            if equilibrium is None:
                return False
            if len(self._found) == self._room:
                raise _ListFull
            self._found[key] = equilibrium
        return True

    def add_proved(self, profiles: Iterable[Profile]) -> None:
        for profile in profiles:
            if not self.add(profile):
                raise RuntimeError("an exactly enumerated equilibrium failed the check of its regret")

    def in_order(self) -> tuple[NashEquilibrium, ...]:
        """Those that use the fewest actions come first."""
        keys = sorted(self._found, key=lambda key: (sum(map(len, key)), key))
        return tuple(self._found[key] for key in keys)


def find_equilibria(game: FiniteGame, effort: float = 1.0) -> Search:
    """The extreme equilibria of two players, or the pure ones of any other number.

    ``effort`` multiplies the work that each stage may do.
    """
    confirmed = _Confirmed(game.payoffs)
    ranks = rank_payoffs(game.payoffs)
    stopped_by: Limit | None = None
    try:
        confirmed.add_proved(tuple({int(action): 1} for action in row) for row in pure_equilibria(ranks))
        if len(game.players) == 2 and not _add_mixed(game.payoffs, ranks, effort, confirmed):
            stopped_by = "work"
    except _ListFull:
        stopped_by = "equilibria"
    return Search(confirmed.in_order(), stopped_by)


def _add_mixed(payoffs: Payoffs, ranks: Indices, effort: float, confirmed: _Confirmed) -> bool:
    """Add the other extreme equilibria, and say whether none can be missing."""
    survivors = undominated_actions(ranks)
    core = np.ix_(np.arange(2), *survivors)

    def in_whole_game(profiles: Iterable[Profile], budget: Budget) -> Iterable[Profile]:
        for profile in profiles:
            _pay_for_check(profile, payoffs.shape[1:], budget)
            yield tuple(
                {int(actions[index]): weight for index, weight in mixture.items()}
                for actions, mixture in zip(survivors, profile, strict=True)
            )

    with suppress(OutOfWork):
        budget = Budget("Exact enumeration", effort * _ENUMERATION_WORK)
        confirmed.add_proved(in_whole_game(extreme_equilibria(payoffs[core], ranks[core], budget), budget))
        return True

    def proposals(stage: str, propose: Proposer, work: float) -> Iterable[Profile]:
        budget = Budget(stage, effort * work)
        with suppress(OutOfWork):
            yield from in_whole_game(solved_proposals(payoffs[core], propose, budget), budget)

    for stage in _PROPOSERS:
        for profile in proposals(*stage):
            confirmed.add(profile)
    if confirmed.is_empty:
        for profile in proposals(*_LAST_RESORT):
            if confirmed.add(profile):
                break
    return False


def _pay_for_check(profile: Profile, shape: tuple[int, ...], budget: Budget) -> None:
    for mixture, replies in zip(profile, reversed(shape), strict=True):
        bits = max(mixture.values()).bit_length()
        budget.spend_on_integers(2 * FRACTION_COST * (replies * (len(mixture) - 1) + 10), 0)
        budget.spend_on_integers(replies + 10 * len(mixture), bits)
