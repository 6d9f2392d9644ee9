"""The main counterexamples as functions, for plotting. Each takes a number or an array."""

import dataclasses
from typing import NamedTuple

import numpy as np
import sympy
from numpy.typing import ArrayLike

from gametools.base.arrays import Array
from gametools.base.errors import InputError, require_at_most
from gametools.base.limits import MAX_ROUNDS
from gametools.paper import bounds, instances
from gametools.paper.instances import X1, X2, X5, Counterexample
from gametools.paper.setting import Setting, nonnegative


class GainCurve(NamedTuple):
    actual: Array
    claimed: Array


class ErrorCurve(NamedTuple):
    actual: Array
    claimed: Array
    repaired: Array


def _gains(instance: Counterexample, epsilon: ArrayLike) -> GainCurve:
    values = nonnegative(epsilon, "epsilon", 1)
    if np.any(values == 0):
        raise InputError("epsilon is 0, and Theorem 6's constants divide by it. Give positive values.")
    sides = sympy.lambdify(instances.epsilon, [instance.gain(), instance.allowed_gain()])(values)
    return GainCurve(*(side + np.zeros_like(values) for side in sides))


def x1(epsilon: ArrayLike) -> GainCurve:
    """The gain of X1's sign flip under Theorem 6's constants, and the gain allowed, at each ``epsilon``."""
    return _gains(X1, epsilon)


def x2(epsilon: ArrayLike) -> GainCurve:
    """The gain of X2's upscaling under Theorem 6's constants, and the gain allowed, at each ``epsilon``."""
    return _gains(X2, epsilon)


def x5(t: ArrayLike) -> ErrorCurve:
    """F(θ_t) − F* in X5 for t = 1, 2, …, with Theorem 9's explicit term and the repaired bound."""
    rounds = nonnegative(t, "t", 1)
    if np.any((rounds < 1) | (rounds % 1 != 0)):
        raise InputError("t counts rounds. Give whole numbers from 1.")
    require_at_most(rounds.max(), MAX_ROUNDS, "t", "Ask for earlier rounds.")
    setting = Setting(clients=len(X5.game.optima), rounds=int(rounds.max()), epsilon=float(X5.epsilon))
    step = sympy.lambdify((instances.theta, instances.t), x5_next_model(instances.theta))
    models = [float(X5.game.start)]
    for index in range(1, setting.rounds):
        models.append(step(models[-1], index))
    gaps = sympy.lambdify(instances.theta, x5_gap(instances.theta))(np.array(models))
    return ErrorCurve(
        gaps[rounds.astype(int) - 1],
        bounds.theorem9_bound(setting, rounds),
        bounds.theorem9_repaired_bound(setting, rounds, first_gap=gaps[0]),
    )


def x5_next_model(model: sympy.Expr) -> sympy.Expr:
    """θ_{t+1} in X5 when θ_t is ``model``, for a symbolic t."""
    return dataclasses.replace(X5.game, start=model, steps=[instances.X5_STEP]).play(X5.lie).models[-1]


def x5_gap(model: sympy.Expr) -> sympy.Expr:
    """F − F* in X5."""
    mean_loss = sympy.Add(*X5.game.losses(instances.theta)) / len(X5.game.optima)
    (best,) = sympy.solve(mean_loss.diff(instances.theta))
    return sympy.expand(mean_loss.subs(instances.theta, model) - mean_loss.subs(instances.theta, best))
