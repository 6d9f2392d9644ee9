"""Mixed profiles, and the exact check that each reported equilibrium passes.

A player's regret is the most that one action would earn, less what the mixture earns, against the
others' mixtures. It is computed from the game as given, whichever search found the profile.
"""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from gametools.equilibria.finite.game import Payoffs
from gametools.equilibria.finite.rational import as_fractions

Mixture = dict[int, int]
"""The actions in use, with positive weights proportional to their probabilities."""
Profile = tuple[Mixture, ...]


@dataclass(frozen=True, kw_only=True)
class NashEquilibrium:
    """One equilibrium of a finite game.

    Attributes
    ----------
    strategies
        For each player, the probability of each action, rounded to a float.
    exact_strategies
        The same probabilities as the text of exact fractions.
    payoffs
        Each player's expected payoff.
    regret
        The most that any player gains by leaving the exact strategies.
    """

    strategies: tuple[tuple[float, ...], ...]
    exact_strategies: tuple[tuple[str, ...], ...]
    payoffs: tuple[float, ...]
    regret: float


def in_lowest_terms(mixture: Mixture) -> tuple[tuple[int, int], ...]:
    divisor = math.gcd(*mixture.values())
    return tuple((action, weight // divisor) for action, weight in sorted(mixture.items()))


def confirm(payoffs: Payoffs, profile: Profile) -> NashEquilibrium | None:
    """The profile as an equilibrium, or None if some player's exact regret is positive."""
    values, regrets = zip(*(_value_and_regret(payoffs, profile, p) for p in range(len(profile))), strict=True)
    if max(regrets) > 0:
        return None
    written = [_probabilities(mixture, count) for mixture, count in zip(profile, payoffs.shape[1:], strict=True)]
    return NashEquilibrium(
        strategies=tuple(rounded for rounded, _ in written),
        exact_strategies=tuple(exact for _, exact in written),
        payoffs=tuple(map(float, values)),
        regret=float(max(regrets)),
    )


def _value_and_regret(payoffs: Payoffs, profile: Profile, player: int) -> tuple[Fraction, Fraction]:
    # Pure opponents only select a slice, so a pure profile needs no arithmetic on the table.
    mixing = [other for other, mixture in enumerate(profile) if other != player and len(mixture) > 1]
    kept = sorted([player, *mixing])
    selection = tuple(slice(None) if p in kept else next(iter(mixture)) for p, mixture in enumerate(profile))
    by_action = np.moveaxis(payoffs[player][selection], kept.index(player), 0)
    scale = 1
    for other in reversed(mixing):
        in_use = as_fractions(by_action[..., list(profile[other])])
        by_action = in_use @ np.array(list(profile[other].values()), dtype=object)
        scale *= sum(profile[other].values())
    own = profile[player]
    value = Fraction(sum(Fraction(by_action[a]) * weight for a, weight in own.items()), sum(own.values()))
    return value / scale, (Fraction(by_action.max()) - value) / scale


def _probabilities(mixture: Mixture, count: int) -> tuple[tuple[float, ...], tuple[str, ...]]:
    rounded, exact = [0.0] * count, ["0"] * count
    total = sum(mixture.values())
    for action, weight in mixture.items():
        share = Fraction(weight, total)
        rounded[action] = float(share)
        # Decimal writes integers of any length, where str refuses the longest.
        exact[action] = "1" if share == 1 else f"{Decimal(share.numerator)}/{Decimal(share.denominator)}"
    return tuple(rounded), tuple(exact)
