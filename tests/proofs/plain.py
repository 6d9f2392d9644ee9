"""The proofs' objects written plainly: one round at a time, in ordinary matrices, with no margin for rounding.

A random vector is its coefficients on an orthonormal basis (1, the state's spread, the own noise), so that an inner
product in L² is a sum of products. A variable of a quadratic form is a band of rows of the identity.
"""

import functools
from types import SimpleNamespace

import numpy as np

from gametools.engines.exact.form import at
from gametools.proofs.problem import BestResponseProblem
from tests.games import BATCH_ROWS, base_game

_PLANE = {
    "clients.optima": [[2, 1], [0, 3], [-1, 0.5]],
    "clients.curvature": [[[1, 0.3], [0.3, 0.6]], [[1.5, -0.4], [-0.4, 0.8]], [[0.7, 0.1], [0.1, 1.2]]],
    "clients.noise_std": [0.7, 1.1, 0.4],
    "protocol.start": [-1, 0.4],
}
_GAMES = {
    "additive": _PLANE | {"prior.optima_std": 0.6, "payment.formula": "norm2(m - 0.3*previous)"},
    "absences": _PLANE | {"protocol.participation": 2},
    "quiet": _PLANE | {"clients.noise_std": [0, 9, 7]},
    "wide": _PLANE | {"clients.noise_std": [0.3, 19, 17]},
    "batches": {"clients.data": BATCH_ROWS | {"v": [0.5, -1, 1, 0.3, 0, 1]}, "protocol.participation": 2},
}
GAMES = list(_GAMES)


@functools.cache
def scenario_of(name, scalings="a>=1", constant=0.3):
    changes = {"protocol.rounds": 3, "protocol.step_size": [0.3, 0.45, 0.35], "deviation.scalings": scalings}
    changes["payment.constant"] = [constant, 0.8 * constant, 1.3 * constant]
    return base_game(changes | _GAMES[name], batch=name == "batches")


@functools.cache
def _engine(*key):
    return BestResponseProblem(scenario_of(*key).game, (0,)).engine


def problem_of(*key):
    return BestResponseProblem.on(_engine(*key), (0,), None)


@functools.cache
def play_of(witness, *key):
    return problem_of(*key).baseline.play(np.array(witness, dtype=float)[:, None])


def matrix(array):
    return array.reshape(array.shape[-2:])


def dot(left, right):
    return np.sum(left * right)


def twice(left, right):
    """The form 2 left′right."""
    return left.T @ right + right.T @ left


def square(vector):
    return vector.T @ vector


def variables(*sizes):
    return np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])


def _root(covariance):
    values, vectors = np.linalg.eigh(matrix(covariance))
    return vectors * np.sqrt(np.maximum(values, 0))


@functools.cache
def rounds_of(play):
    """Each round's a, G, D, K and R, the fixed covariances, and the random vectors z and g."""
    form, found = play.form, []
    for t in range(form.rounds):
        arrays = {"G": form.gradient, "D": form.dynamics, "K": play.stakes.coupling, "R": play.stakes.stiffness}
        arrays |= {"noise": form.sample_noise, "disturbance": form.disturbance}
        now = SimpleNamespace(a=play.scalings[t, 0], **{name: matrix(at(each, t)) for name, each in arrays.items()})
        own = np.zeros((form.states, form.controls))
        now.z = np.hstack([matrix(play.moments.mean[t]), _root(play.moments.covariance[t]), own])
        now.g = now.G @ now.z
        now.g[:, -form.controls :] = _root(at(play.sample_covariance, t))
        found.append(now)
    return found


def step_back(form, t, later, stage, inputs, controls):
    """V, the pivot and the form in the own noise, when the last variables are chosen at their stationary point."""
    following, states = matrix(at(form.dynamics, t)) @ inputs, form.states
    total = stage + following.T @ later @ following + inputs.T @ matrix(form.scatter(later, t)) @ inputs
    free = len(total) - controls
    chosen = np.vstack([np.eye(free), np.linalg.solve(total[free:, free:], -total[free:, :free])])
    worth = chosen.T @ total @ chosen
    on_noise = worth[states:, states:]
    value = worth[:states, :states] + (matrix(form.sample_cost(on_noise, t)) if on_noise.size else 0)
    return SimpleNamespace(value=value, pivot=-total[free:, free:], on_noise=on_noise)


def is_positive(pivot):
    return np.linalg.eigvalsh(pivot)[0] > 0


def priced(inequality, root, twist, g, u, price=0):
    """c₀ g′D g + 2 u′(c₁D + Ω) g + c₂ u′D u."""
    (c0, c1, c2), definite = inequality, price * np.eye(len(root)) + root @ root.T
    return c0 * g.T @ definite @ g + twice(u, (c1 * definite + twist - twist.T) @ g) + c2 * u.T @ definite @ u
