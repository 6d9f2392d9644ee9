"""The bound for convex losses, as a check or a calibration asks for it.

One bound takes about a second, and each finer grid several times that. So a game keeps the bounds that it has, and a
grid is refined only while the verdict hangs on it.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

from gametools.engines.exact.algebra import once_each
from gametools.game.game import Game
from gametools.proofs.convex.bound import MAX_RESOLUTION
from gametools.proofs.problem import BestResponseProblem, Bound, Refusal
from gametools.proofs.verifier import ConvexBound

_WORTH_REFINING = 30
"""A check tries a finer grid only on a bound within this multiple of ε."""
_WORTH_REFINING_IN_A_PROBE = (4, 1.5, 1)
"""The same for each resolution, where a constant a little larger would do as well."""
_NEXT_GAIN = 0.6


@once_each
def _bounds_of(game: Game) -> dict[tuple[Sequence[int], int], Bound]:
    """By the deviators and the resolution, while the others are truthful."""
    return {}


def _bound_at(problem: BestResponseProblem, resolution: int, give_up_above: float = math.inf) -> Bound:
    known, key = _bounds_of(problem.game) if problem.profile is None else {}, (problem.members, resolution)
    if key not in known:
        known[key] = ConvexBound(resolution).bound(problem, give_up_above)
    return known[key]


def least_bound(problem: BestResponseProblem, *, refine: bool) -> Bound:
    """From the coarsest grid, and with ``refine`` from finer ones until it is within ε. Raises ``Refusal``."""
    best, epsilon = _bound_at(problem, 0), problem.game.epsilon
    for resolution in range(1, MAX_RESOLUTION + 1):
        if refine and epsilon < best.value < _WORTH_REFINING * epsilon:
            with suppress(Refusal):
                best = min(best, _bound_at(problem, resolution), key=lambda bound: bound.value)
    return best


def is_cheaply_certified(game: Game, client: int) -> bool:
    """Whether the client's bound is within ε on some grid that is likely to show it.

    A grid has half the spacing of the one before, and gains about half as much. If ε is further off, it is not tried.
    """
    problem, before = BestResponseProblem(game, (client,)), math.inf
    for resolution, worth in zip(range(MAX_RESOLUTION + 1), _WORTH_REFINING_IN_A_PROBE, strict=True):
        try:
            bound = _bound_at(problem, resolution, worth * game.epsilon).value
        except Refusal:
            return False
        if not 0 < bound - game.epsilon < _NEXT_GAIN * (before - bound):
            break
        before = bound
    return bound <= game.epsilon
