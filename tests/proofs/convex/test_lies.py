"""The bounds on one round's lie, against brute force."""

from unittest import mock

import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from gametools.game.actions import ActionSet
from gametools.proofs.convex.grid import CostToGo, Grid
from gametools.proofs.convex.outward import IntervalArray
from gametools.proofs.convex.recursion import BestLies, Branch, ConcaveMajorant, best_alignment, branches
from tests.proofs.convex.inequalities import directions, length, random_scalings

COARSE = Grid(unit=1.0, spacing=0.1, refinement=1)
ACTIONS = [
    ActionSet(low=1),
    ActionSet(1, 3),
    ActionSet(has_gap=True),
    ActionSet(-2, 2, True),
    ActionSet(0.5, 2),
    ActionSet(),
]


def rising_steps(rng, nodes):
    return CostToGo(nodes, np.cumsum(rng.random(len(nodes)) ** 6))


@pytest.mark.parametrize("seed", range(4))
def test_the_best_alignment_is_that_of_a_point_on_the_circle(seed):
    direction, gradient = np.random.default_rng(seed).normal(size=(2, 2))
    changes, angles = length(gradient) * np.array([0, 0.1, 0.5, 0.9, 1.01, 5]), np.linspace(0, 2 * np.pi, 5000)
    turned = gradient + changes[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    best = (turned @ direction / length(turned)).max(axis=1)
    bound = best_alignment(direction, IntervalArray.of(gradient), changes)
    assert np.all(best <= bound)
    assert bound == pytest.approx(best, abs=0.01)


def test_a_gradient_that_is_zero_or_unknown_may_point_anywhere():
    for gradient in (IntervalArray.of([0, 0]), IntervalArray.of([-3, -4]).widened(5)):
        assert best_alignment(np.array([3.0, 4.0]), gradient, np.zeros(1)) == pytest.approx(5)


def test_doubt_about_the_gradient_turns_it_as_a_change_does():
    """Within √2 of (2, 0), the steepest direction is the diagonal."""
    bound = best_alignment(np.array([0.0, 1]), IntervalArray.of([2, 0]).widened(1), np.zeros(1))
    assert bound == pytest.approx(0.5**0.5)


def test_the_best_flip_is_that_of_a_gradient_which_has_just_changed_sign():
    """λ′ = 3 and k = 5. From ḡ = −2 the gradient can reach +0, where a flip gains 3w − 5w², or 0.45 at best."""
    arguments = np.array([3.0]), IntervalArray.of([-2]), np.array([2.0001]), IntervalArray.of(0.5), IntervalArray.of(5)
    _, flips = branches(ActionSet(has_gap=True), *arguments)
    assert 0.45 <= flips.offset + flips.slope * flips.least - 5 * flips.least**2 <= 0.451


@pytest.mark.parametrize("actions", ACTIONS, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_some_branch_covers_every_scaling(actions, seed):
    """It must allow a lie at least as long, for at least as much."""
    rng, share, constant, changes = np.random.default_rng(seed), 0.3, 0.2, np.array([0.01, 0.3, 3.0])
    costate, truthful = rng.normal(size=(2, 2))
    gradients = truthful + changes[:, None] * directions(rng, 2000, 3, 2)
    scalings, cost = random_scalings(rng, actions, 2000, 3), constant / share**2
    gains = -share * (scalings - 1) * (gradients @ costate) - constant * (scalings**2 - 1) * length(gradients) ** 2
    moves, covered = share * np.abs(scalings - 1) * length(gradients), False
    for branch in branches(
        actions, costate, IntervalArray.of(truthful), changes, IntervalArray.of(share), IntervalArray.of(cost)
    ):
        w = np.maximum(moves, branch.least)
        bound = branch.offset + branch.slope * w - cost * w**2
        covered |= (w <= branch.most * (1 + 1e-12)) & (gains <= bound + 1e-9 * (1 + np.abs(bound)))
    assert np.all(covered)


@pytest.mark.parametrize("cost", [0, 0.3, 30])
def test_the_majorant_is_concave_and_above_the_steps(cost):
    value = rising_steps(np.random.default_rng(0), COARSE.nodes(5))
    majorant, points = ConcaveMajorant(value, cost), np.linspace(0, value.nodes[-1], 5000)
    lines = majorant.intercepts[:, None] + majorant.slopes[:, None] * points
    assert lines[majorant.piece_at(points), np.arange(len(points))] == pytest.approx(lines.min(axis=0))
    assert 0 <= np.min(lines + cost * points**2 - value(points)) < 0.01


@mock.patch("scipy.optimize.isotonic_regression", lambda slopes, **more: isotonic_regression(slopes - 1, **more))
def test_a_wrong_hull_is_lifted():
    value = rising_steps(np.random.default_rng(0), COARSE.nodes(5))
    majorant = ConcaveMajorant(value, 0.0)
    assert np.all(majorant.intercepts[:, None] + majorant.slopes[:, None] * value.nodes >= value.values)


@pytest.mark.parametrize(
    ("cost", "least", "most"), [(0, 0, 2), (0.3, 0, np.inf), (0.3, 0, 1), (3, 4, np.inf), (3, 0, 9)]
)
def test_the_best_lie_is_at_least_that_of_brute_force_and_near_it(cost, least, most):
    slopes, grid = np.array([-3.0, -0.1, 0.5, 6.0]), Grid(unit=1.0, spacing=0.02, refinement=1)
    nodes = grid.nodes(3)
    following, distances = CostToGo(nodes, np.sqrt(1 + nodes)), nodes[::9] * 0.9
    lies = [Branch(slopes, np.full(4, least), np.full(4, most), np.full(4, offset)) for offset in (0.25, 0.0)]
    w = np.linspace(least, min(most, 15), 3000)
    brute = np.max(0.25 + slopes[:, None, None] * w - cost * w**2 + following(distances[:, None] + w), axis=-1)
    best = BestLies(following, grid, lies, cost, distances)
    slack = [best(level, len(distances)) for level in range(len(slopes))] - brute
    assert 0 <= slack.min() <= slack.max() < 0.06


def test_a_lie_may_go_to_the_last_cell_at_a_loss_and_start_beyond_it():
    nodes = COARSE.nodes(3)
    prize = CostToGo(nodes, 100.0 * (nodes == nodes[-1]))
    losing, gaining = ([Branch(*np.array([[slope], [0], [np.inf], [0]]))] for slope in (-1, 2))
    assert BestLies(prize, COARSE, losing, 1, np.array([0, 0.1]))(0, 2)[0] >= 100 - nodes[-2] - nodes[-2] ** 2
    beyond = COARSE.nodes(nodes[-1] + 1)[-1]
    assert BestLies(prize, COARSE, gaining, 1, np.array([0, 1, beyond]))(0, 3)[2] >= 100 + 1


def test_a_cell_takes_its_right_nodes_value_and_a_larger_ball_bounds_a_smaller():
    value = CostToGo.tightened(np.array([0.0, 1, 2, 3]), np.array([0.0, 7, 5, 9]))
    assert value(np.array([0, 0.1, 1, 2, 2.1, 8])).tolist() == [0, 5, 5, 5, 9, 9]
    with pytest.raises(FloatingPointError):
        CostToGo.tightened(np.array([0.0, 1]), np.array([0.0, np.nan]))


@pytest.mark.parametrize("farthest", [0, 1e-9, 0.7, 1e20])
def test_the_grids_cover_what_they_are_asked_to(farthest):
    nodes = COARSE.nodes(farthest)
    assert nodes[0] == 0
    assert nodes[-2] <= farthest <= nodes[-1]
    assert nodes.tolist() == COARSE.nodes(1e21)[: len(nodes)].tolist()
    for far_matters in (False, True):
        edges = COARSE.levels(0.5, farthest + 1e-30, far_matters)
        assert (edges[0], edges[-1]) == (0, farthest + 1e-30)
        assert np.all(np.diff(edges) > 0)
