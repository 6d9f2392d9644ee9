"""CMA-ES, which learns the directions in which a noisy function with steps can be climbed.

It has the rank-μ update of the covariance and cumulative adaptation of the step.
"""

from collections.abc import Callable

import numpy as np

from gametools.base.arrays import Array

_LARGEST_SCALE = 10.0
_RIDGE = 1e-12
"""Where a direction does not matter at all, the covariance becomes singular."""


def evolve(
    heights: Callable[[Array], Array], size: int, children: int, generations: int, generator: np.random.Generator
) -> Array:
    """The mean of each generation, (G, size), from a standard normal start. ``heights`` maps (K, size) to (K,)."""
    weights = np.log(children // 4 + 0.5) - np.log(np.arange(1, children // 4 + 1))
    weights /= weights.sum()
    mass = 1 / (weights @ weights)
    path_rate, shape_rate = (mass + 2) / (size + mass + 5), min(4 * mass / ((size + 2) ** 2 + mass) + 0.02, 0.3)
    covariance, path, scale, means = np.eye(size), np.zeros(size), 1.0, [np.zeros(size)]
    for _ in range(generations):
        draws = generator.standard_normal((children, size))
        steps = draws @ np.linalg.cholesky(covariance + _RIDGE * covariance.trace() * np.eye(size)).T
        best = np.argsort(-heights(means[-1] + scale * steps), kind="stable")[: len(weights)]
        means.append(means[-1] + scale * weights @ steps[best])
        covariance += shape_rate * (steps[best].T * weights @ steps[best] - covariance)
        path = (1 - path_rate) * path + (path_rate * (2 - path_rate) * mass) ** 0.5 * weights @ draws[best]
        scale = min(scale * np.exp(path_rate / 2 * (np.linalg.norm(path) / size**0.5 - 1)), _LARGEST_SCALE)
    return np.array(means[1:])
