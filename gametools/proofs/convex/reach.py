"""How far from the truthful path a strategy can lead and still gain. The recursion need not look further.

The deviator scales its gradient g_i by a. A message moves the model by h times itself, and costs C times its square.
Split a scaling into its part in [−1, 1] and the excess, which makes the message longer by w = (|a| − 1)₊‖g_i‖. The
excess costs at least Cw². So a strategy that gains, and whose greatest distance from the truthful path is ρ, has

    Σ_t C_t w_t² ≤ budget(ρ) = the most that the reward and the other payments can improve within ρ
    ρ ≤ drift + √(S · budget(ρ))                                                       by Cauchy and Schwarz

where ``drift`` is how far scalings in [−1, 1] lead, and S is the largest sum of h²/C, discounted by the contraction q.
As budget(sρ) ≤ s² budget(ρ) for s ≥ 1, a ρ that breaks the second line rules out every larger one.
"""

from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.game.domains import Ball
from gametools.game.game import Game
from gametools.proofs.convex.losses import FARTHEST
from gametools.proofs.convex.outward import IntervalArray, above
from gametools.proofs.convex.recursion import Reward
from gametools.proofs.convex.truthful import TruthfulPath, TruthfulRound
from gametools.proofs.problem import Refusal

_CANDIDATES = np.geomspace(1e-10, FARTHEST / 1e6, 500)


@dataclass(frozen=True, eq=False)
class Reach:
    models: Array
    """(T + 1,): bounds on ‖δ‖ at the start of each round, and at the end."""
    stepped: Array
    """(T,): bounds on the distance after each round's step, before projection."""


def reach_of(game: Game, client: int, path: TruthfulPath, reward: Reward) -> Reach:
    """The distances that ``client`` keeps to if it gains in ``game``, given the ``path`` and its ``reward``."""
    confined = [_farthest_point(game, theta) for theta in (*(each.theta for each in path.rounds[1:]), path.final)]
    ceiling, budget = np.inf, np.inf
    if game.constants.min() > 0:
        within = np.minimum(_CANDIDATES, max(confined))
        budgets = budget_within(game, client, path, reward, within)
        drift, leverage = drift_and_leverage(game, client, path)
        ruled_out = np.flatnonzero(above(drift + np.sqrt(leverage) * np.sqrt(budgets)) < _CANDIDATES)
        if len(ruled_out):
            ceiling, budget = _CANDIDATES[ruled_out[0]], budgets[ruled_out[0]]
        elif max(confined) <= _CANDIDATES[-1]:  # the last candidates cover the whole domain
            budget = budgets.max()

    models, stepped = [0.0], []
    widest = max(game.actions.high - 1, 1 - game.actions.low)
    for played, constant, farthest in zip(path.rounds, game.constants, confined, strict=True):
        size = _gradient_norms(played, np.array(models[-1:]))[client, 0]
        lie = min(widest * size, _free_lie(game) * size + np.sqrt(budget / constant) if constant else np.inf)
        distance = played.contraction.high * models[-1] + played.share.high * lie if lie < np.inf else np.inf
        if _never_expands(game, client, played):
            distance = min(distance, models[-1] + played.share.high * widest * played.gradient_norms.high[client])
        stepped.append(min(above(distance), ceiling))
        models.append(min(stepped[-1], farthest))
        if not stepped[-1] < _CANDIDATES[-1]:
            raise Refusal(
                "The proof cannot rule out that huge lies pay. Narrow deviation.scalings, set protocol.domain, or "
                "raise payment.constant in every round."
            )
    return Reach(np.array(models), np.array(stepped))


def budget_within(game: Game, client: int, path: TruthfulPath, reward: Reward, distances: Array) -> Array:
    """budget(ρ) at the ``distances``. ``game``, ``client``, ``path`` and ``reward`` are as in ``reach_of``."""
    others = np.arange(game.clients) != client
    total = IntervalArray.of(reward.change(distances))
    for played, constant in zip(path.rounds, game.constants, strict=True):
        # mean_{j≠i} ‖g_j‖² − min(a², 1) ‖g_i‖²
        receipts = above(_gradient_norms(played, distances)[others].max(axis=0) ** 2)
        bound, convexity = played.losses.gradient_bound, played.losses.convexity
        if bound is not None and (game.actions.has_gap or game.actions.low >= 1):
            # The penalty's square m²‖θ‖² is in every message, and cancels.
            model = played.theta.norm().high + distances
            receipts = np.minimum(receipts, above(bound**2 + 4 * abs(convexity) * bound * model))
        squares = played.gradient_norms.square()
        truthful_payment = (squares[client] - squares[others].sum() / (game.clients - 1)).clip(0)
        total += (truthful_payment + receipts) * constant
    return total.high


def _gradient_norms(played: TruthfulRound, distances: Array) -> Array:
    """(N, distances): at least ‖g_j‖."""
    losses, convexity = played.losses, abs(played.losses.convexity)
    norms = played.gradient_norms.high[:, None] + (losses.smoothness[:, None] + convexity) * distances
    if losses.gradient_bound is not None:
        norms = np.minimum(norms, losses.gradient_bound + convexity * (played.theta.norm().high + distances))
    return above(norms)


def _free_lie(game: Game) -> float:
    """The largest |a − 1| with |a| ≤ 1."""
    return min(1 - game.actions.low, 2.0)


def drift_and_leverage(game: Game, client: int, path: TruthfulPath) -> tuple[float, float]:
    """drift and S, for ``client`` in ``game`` around the truthful ``path``.

    A round has ‖δ′‖ ≤ q‖δ‖ + h·free·‖g_i‖ + hw, where ‖g_i‖ ≤ offset + rate·‖δ‖.
    """
    drifts, leverages = [0.0], [0.0]
    for played, constant in zip(path.rounds, game.constants, strict=True):
        losses, share, convexity = played.losses, played.share.high, abs(played.losses.convexity)
        if losses.gradient_bound is None:
            offset, rate = played.gradient_norms.high[client], losses.smoothness[client] + convexity
        else:
            offset, rate = losses.gradient_bound + convexity * played.theta.norm().high, convexity
        growth = above(played.contraction.high + share * _free_lie(game) * rate)
        drifts.append(above(growth * drifts[-1] + share * _free_lie(game) * offset))
        leverages.append(above(growth**2 * leverages[-1] + share**2 / constant))
        if max(drifts[-1], leverages[-1] ** 0.5) > FARTHEST:
            return FARTHEST, FARTHEST
    return max(drifts), max(leverages)


def _never_expands(game: Game, client: int, played: TruthfulRound) -> bool:
    """Whether every allowed step descends a convex function gently enough. Then ‖δ′‖ ≤ ‖δ‖ + h|a − 1|‖ḡ_i‖."""
    losses, actions = played.losses, game.actions
    if actions.low < 0 or losses.convexity < 0 or not actions.is_bounded:
        return False
    truthful = played.step_size * (losses.mean_smoothness + losses.convexity)
    added = played.share.high * (actions.high - 1) * (losses.smoothness[client] + losses.convexity)
    return bool(above(truthful + added) <= 2)


def _farthest_point(game: Game, theta: IntervalArray) -> float:
    """At least the distance from ``theta`` to any point of the domain."""
    if game.domain is None:
        return np.inf
    if isinstance(game.domain, Ball):
        return float((theta.norm() + game.domain.radius).high)
    sides = np.maximum((game.domain.high - theta).high, (theta - game.domain.low).high)
    return float(IntervalArray.of(sides).norm().high)
