"""What the costly methods may spend. Work is estimated from the game's size, never timed, so that results repeat.

A unit is about a second on one core.
"""

import math

from gametools.game.rules import Game
from gametools.solvers.exact.bracket import Bracket

BUDGET_TO_NARROW = 10.0
"""For one method, where it can only narrow a bracket."""
BUDGET_TO_DECIDE = 200.0
"""For one method, where the verdict hangs on it."""
MAX_RELAXED_ENTRIES = 5_000_000
"""Rounds × dimension², since the multiplier bound holds dense matrices."""


def _of_one_pass(game: Game) -> float:
    quadratics = game.population.quadratics
    diagonal = quadratics is not None and quadratics.is_diagonal and game.dimension > 8
    return game.rounds * (
        1e-7 + 3e-8 * game.dimension ** (1 if diagonal else 2) * (1 if diagonal else 1 + game.dimension / 50)
    )


def of_restarts(game: Game) -> float:
    return 600 * _of_one_pass(game) + 3e-3 * game.rounds


def can_relax(game: Game) -> bool:
    return game.rounds * game.dimension**2 <= MAX_RELAXED_ENTRIES


def of_multipliers(game: Game) -> float:
    entries = (game.dimension + 1) * (2 * game.dimension + 3)
    each_round = entries**2 * (1 + entries / 100) + 1000
    per_entry = 8e-7 if game.population.noise_std.any() else 4e-7
    return per_entry * game.rounds * each_round + of_restarts(game) / 2 if can_relax(game) else math.inf


def of_even_prices(game: Game) -> float:
    return game.rounds * (5e-4 * (1 + game.dimension / 10) + 2e-7 * game.dimension**3) if can_relax(game) else math.inf


def of_polynomial(game: Game) -> float:
    return 8 * game.rounds * _of_one_pass(game) if can_relax(game) else math.inf


def affordable(brackets: list[Bracket], wanting: list[Bracket], work_each: float, epsilon: float) -> list[Bracket]:
    """Those of ``wanting`` that a method may run on. Whether a verdict is reached never depends on their order."""
    violated = any(bracket.sure_gain > epsilon for bracket in brackets)
    deciding = [] if violated else [bracket for bracket in wanting if bracket.is_undecided(epsilon)]
    if len(brackets) == 1 and work_each <= BUDGET_TO_DECIDE:
        return wanting
    if work_each * len(deciding) > BUDGET_TO_DECIDE:
        deciding = []
    others = [bracket for bracket in wanting if bracket not in deciding]
    return deciding + others[: int(BUDGET_TO_NARROW / work_each)]
