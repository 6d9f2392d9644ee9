"""Finding a direction in which a gain has no limit, and a finite lie along it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gametools.base.arrays import Array
from gametools.checking.exact.bracket import Bracket, strategy_of
from gametools.engines.exact.play import Play
from gametools.game.strategy import Strategy
from gametools.proofs.unbounded import Runaway

_WILD = 1e3


def follow(bracket: Bracket, lie_at: Callable[[float], Strategy], size: float) -> bool:
    """Prove the line ``lie_at`` unbounded, from a step of about this size, and go along it until well past ε."""
    origin = lie_at(0.0)
    sizes = (size * factor for factor in (1, 1e3, 1e6))
    if not any(bracket.offer_runaway(Runaway(origin, lie_at(size := each))) for each in sizes):
        return False
    goal = 10 * bracket.problem.game.epsilon
    for _ in range(120):
        if bracket.sure_gain > goal:
            break
        gain = bracket.offer_strategy(lie_at(size))
        size *= float(np.exp2(np.clip(np.ceil(np.log2(goal / (abs(gain) + 1e-300) + 1e-300) / 2), 1, 30)))
    return True


def offer_runaway_scalings(brackets: Sequence[Bracket], play: Play, noise: Array | float = 0.0) -> None:
    """Try the round whose gain is most convex, or steepest where it may be linear, and a coalition's wildest.

    The play is amid this added ``noise``.
    """
    actions = brackets[0].problem.game.actions
    for row, bracket in enumerate(() if actions.is_bounded else brackets):
        slope, curvature, scalings = (
            each[:, row] for each in (play.slopes.slope, play.slopes.curvature, play.scalings)
        )
        turns, count = np.arange(len(scalings)), len(bracket.problem.members)
        if not bracket.unbounded and curvature.min() <= 0:
            goes_on = np.where(slope > 0, actions.high, -actions.low) == np.inf
            chosen = (
                np.argmin(curvature) if curvature.min() < 0 else np.argmax(np.abs(slope) * goes_on * (curvature == 0))
            )
            sign = 1 if actions.high == np.inf and (slope[chosen] > 0 or actions.low > -np.inf) else -1
            size = 2 * abs(scalings[chosen]) + 2
            follow(bracket, partial(_moved, bracket.problem.members, noise, scalings, sign * (turns == chosen)), size)
        if not bracket.unbounded and count > 1 and (largest := np.abs(scalings).max()) > _WILD:
            is_wild = np.abs(scalings) > largest / _WILD
            for together in (turns // count == turn // count for turn in turns[is_wild][[0, -1]]):
                tame = np.where(is_wild, np.sign(scalings), scalings)
                if follow(
                    bracket,
                    partial(_moved, bracket.problem.members, noise, tame, scalings / largest * is_wild * together),
                    _WILD,
                ):
                    break


def _moved(members: tuple[int, ...], noise: Array | float, scalings: Array, direction: Array, size: float) -> Strategy:
    moved = np.where(size * direction != 0, np.round(scalings + size * direction), scalings)
    return strategy_of(members, moved, noise)
