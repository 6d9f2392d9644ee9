"""The error of linearising a projection, at many points around the truthful one."""

import numpy as np
import pytest

from gametools.game.domains import Ball, Box
from gametools.proofs.convex.grid import CostToGo, Grid
from gametools.proofs.convex.outward import IntervalArray
from gametools.proofs.convex.projection import before_projection, linearise
from tests.proofs.convex.inequalities import directions, length

GRID = Grid(unit=0.3, spacing=0.05, refinement=1)
NODES, PRICES = GRID.nodes(6), np.array([0, 0.03, 0.3, 1, 3, 30])
BOX = Box(np.array([-1.0, -0.5]), np.array([0.7, 2.0]))
PLACES = [
    *[(Ball(1.5), point) for point in ([0, 0], [1, 0.8], [1.5, 0], [1.2, 1], [-3, 2])],
    *[(BOX, point) for point in ([0, 0], [0.6, 1.5], [0.7, 0], [0.9, 0], [-1.2, -0.8])],
    (Box(np.zeros(2), np.array([0.0, 1.0])), [0.2, 0.5]),
]
each_place = pytest.mark.parametrize(("domain", "point"), PLACES)
each_costate = pytest.mark.parametrize("costate", [[1, 0.2], [-1, -0.6], [-0.7, 0.9]])


def around(domain, point):
    """δ (directions, nodes, 2) of each node's length, and δ′."""
    delta = NODES[:, None] * directions(np.random.default_rng(0), 200, 1, 2)
    return delta, domain.project(point + delta) - domain.project(np.array(point, float))


@each_place
@each_costate
def test_the_distance_taken_away_pays_for_the_error(domain, point, costate):
    (delta, after), costate = around(domain, point), np.array(costate)
    bounds = linearise(domain, IntervalArray.of(point), costate, NODES, PRICES)
    cell = np.minimum(np.searchsorted(NODES, length(after)), np.arange(len(NODES)))
    allowed = bounds.outer[:, None] + bounds.inner[:, cell] + PRICES[:, None, None] * (NODES**2 - length(after) ** 2)
    assert np.all(after @ costate - delta @ bounds.costate <= allowed + 1e-11)


@each_place
@each_costate
@pytest.mark.parametrize("growth", [0, 0.4])
def test_the_cost_to_go_before_projection_bounds_that_after(domain, point, costate, growth):
    (delta, after), costate, inner = around(domain, point), np.array(costate), GRID.nodes(3.2)
    following = CostToGo(inner, growth * inner**2)
    earlier, value = before_projection(domain, IntervalArray.of(point), costate, following, NODES, PRICES)
    assert np.all(after @ costate - delta @ earlier + following(length(after)) <= value.values + 1e-11)


@pytest.mark.parametrize("domain", [Ball(100.0), Box(np.full(2, -100.0), np.full(2, 100.0))])
def test_a_distant_wall_costs_nothing(domain):
    following = CostToGo(NODES, NODES**2)
    costate, value = before_projection(domain, IntervalArray.of([1, 2]), np.array([3.0, 4.0]), following, NODES, PRICES)
    assert costate.tolist() == [3, 4]
    assert value.values == pytest.approx(following.values)


def test_the_bounds_on_the_sphere_do_not_depend_on_the_units():
    def bounds(length, worth):
        point, costate = IntervalArray.of(np.array([1.2, 1]) * length), np.array([-0.7, 0.9]) * worth / length
        found = linearise(Ball(1.5 * length), point, costate, NODES * length, PRICES * worth / length**2)
        return (found.outer + found.inner) / worth

    assert bounds(0.1, 7) == pytest.approx(bounds(1, 1))


def test_sliding_along_the_sphere_is_paid_for():
    """At the one price, distance taken away is so cheap that the whole error must show in V."""
    (delta, after), costate = around(Ball(1.5), [3, 0]), np.array([-2.0, 1])
    flat = CostToGo(NODES, 0 * NODES)
    earlier, value = before_projection(Ball(1.5), IntervalArray.of([3, 0]), costate, flat, NODES, np.array([0.03]))
    assert np.all(after @ costate - delta @ earlier <= value.values + 1e-11)
