"""The end of the game, on numbers worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from gametools.proofs.convex.outward import IntervalArray
from gametools.proofs.convex.recursion import Reward

GRADIENTS = IntervalArray.of(np.array([[3.0, 0], [0, -0.25]]))
LOSSES = SimpleNamespace(smoothness=np.array([5.0, 3]), convexity=0.25, gradients=lambda _: GRADIENTS)


@pytest.mark.parametrize(
    ("weights", "gradient", "growth"),
    [(None, [0, 0.5], 0), ([[1, 0], [0.5, -8]], [-3, -4], (16 * 3 + 15 * 0.25) / 2)],
    ids=["own loss", "a rival"],
)
def test_the_reward_grows_by_its_tangent_and_its_rivals_smoothness(weights, gradient, growth):
    """The losses are doubled, as in the mean game."""
    game = SimpleNamespace(clients=2, reward_weights=weights and np.array(weights))
    game.population = SimpleNamespace(loss_scale=2)
    reward, distances = Reward.of(game, 1, LOSSES, None), np.array([0.5, 3])
    assert [*reward.gradient.middle, reward.growth] == pytest.approx([*gradient, growth])
    assert reward.remainder(distances) == pytest.approx(growth * distances**2)
    assert reward.change(distances) == pytest.approx(np.linalg.norm(gradient) * distances + growth * distances**2)


def test_the_remainder_pays_for_a_gradient_that_is_not_known_exactly():
    reward = Reward(IntervalArray(np.array([1.0]), np.array([2.0])), 0.0)
    assert reward.remainder(np.array([3.0])) == pytest.approx(1.5)
