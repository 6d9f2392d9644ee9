"""Extreme equilibria of a game too large to enumerate: guessed in floats, then solved in fractions.

A guess names, for each player, the actions in use and the best responses. If the equations that make
those responses equally good have one solution, and the pair has no regret, then both mixtures are
vertices of the best-response polytopes, and so the equilibrium is extreme.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.equilibria.finite.budget import Budget
from gametools.equilibria.finite.game import Payoffs
from gametools.equilibria.finite.profiles import Mixture, Profile
from gametools.equilibria.finite.rational import FRACTION_COST, as_fractions, integer_row, null_vector


@dataclass(frozen=True)
class Guess:
    """One player's mixture, known by the actions it uses and by the other player's best replies to it."""

    support: tuple[int, ...]
    replies: tuple[int, ...]


Proposer = Callable[[Array, Budget], Iterator[tuple[Guess, Guess]]]
"""Guesses from payoffs in [1, 2]. Each guess's support lies within the other's replies."""


def solved_proposals(payoffs: Payoffs, propose: Proposer, budget: Budget) -> Iterator[Profile]:
    """The exact mixtures behind each new guess. Their regret is still to be checked."""
    seen = set()
    for guesses in propose(np.stack([_unit_range(payoffs[0]), _unit_range(payoffs[1].T).T]), budget):
        if guesses in seen:
            continue
        seen.add(guesses)
        rows = _solve(guesses[0], payoffs[1].T, budget)
        columns = rows and _solve(guesses[1], payoffs[0], budget)
        if rows and columns:
            yield rows, columns


def _unit_range(table: Payoffs) -> Array:
    """The same best responses from floats in [1, 2], where floating-point solvers are at their best."""
    halved = table.astype(float) / 2  # so that no difference overflows
    shifted = halved - halved.min(axis=0)
    return 1 + shifted / (shifted.max() or 1)


def _solve(guess: Guess, opponent_payoffs: Payoffs, budget: Budget) -> Mixture | None:
    if not (guess.support and guess.replies):
        return None
    budget.spend_on_integers(2 * FRACTION_COST * len(guess.replies) * len(guess.support), 0)
    first, *others = as_fractions(opponent_payoffs[np.ix_(guess.replies, guess.support)])
    weights = null_vector([integer_row(row - first, budget) for row in others], len(guess.support), budget)
    if weights is None or min(weights) < 0:
        return None
    return {action: weight for action, weight in zip(guess.support, weights, strict=True) if weight}
