"""Searches for the best lie on the reference, which no bound may fall below."""

import itertools
from fractions import Fraction

import numpy as np

from tests.reference import Reference

_LARGEST = 30


def best_scalings(scenario, members=(0,), profile=None, *, starts=12, sweeps=6):
    """The best gain found, and its scalings (members, T). The gain is a parabola in any one scaling."""
    reference, game, rng = Reference(scenario, members), scenario.game, np.random.default_rng(0)
    actions, shape = game.actions.capped(_LARGEST), (len(members), game.rounds)
    if game.lies.is_constant:
        grid = np.unique(actions.nearest(np.sinh(np.linspace(-3.5, 3.5, 401 if len(members) == 1 else 15))))
        points = np.array(list(itertools.product(grid, repeat=len(members))))[..., None] * np.ones(shape)
    else:
        points = actions.nearest(1 + 2 * rng.normal(size=(starts, *shape)) * (np.arange(starts) > 0)[:, None, None])
        for place in list(np.ndindex(shape))[::-1] * sweeps:
            trials = np.tile(points, (3, 1, 1, 1))
            trials[:, :, place[0], place[1]] = [[-1], [0], [1]]
            left, middle, right = reference.gains(trials.reshape(-1, *shape), profile).reshape(3, -1)
            slope, bend = (right - left) / 2, (left + right) / 2 - middle
            peak = slope / np.maximum(-2 * bend, 1e-12)
            options = actions.nearest(np.array([peak, actions.low + 0 * peak, actions.high + 0 * peak]))
            points[:, place[0], place[1]] = options[(options * (slope + bend * options)).argmax(axis=0), range(starts)]
    gains = reference.gains(points, profile)
    return gains.max(), points[gains.argmax()]


def best_bias(scenario, members=(0,), profile=None):
    """The gain is a quadratic form in all the biases; infinite if that is not concave."""
    game = scenario.game
    shape = (len(members), game.rounds, game.dimension)
    size = int(np.prod(shape))
    units = np.vstack([np.zeros(size), np.eye(size)])
    points = np.vstack([(units[:, None] + units).reshape(-1, size), -units[1:]]).reshape(-1, *shape)
    gains = Reference(scenario, members).gains(np.ones(points.shape[:-1]), profile, points)
    pairs, backwards = gains[:-size].reshape(size + 1, -1), gains[-size:]
    hessian, slope = pairs[1:, 1:] - pairs[:1, 1:] - pairs[1:, :1] + pairs[0, 0], (pairs[0, 1:] - backwards) / 2
    bends, directions = np.linalg.eigh(-hessian)
    if bends[0] < -1e-9:
        return np.inf
    return pairs[0, 0] + np.sum((slope @ directions) ** 2 / np.maximum(bends, 1e-9)) / 2


def exact_gain(scenario, witness, client=0, profile=None):
    """In fractions, with no rounding at all."""
    return Reference(scenario, witness.players(client), Fraction).gain(witness, profile)
