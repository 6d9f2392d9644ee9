"""One round backwards, from any costate and cost-to-go, against its formula worked out one case at a time."""

import dataclasses
import itertools

import numpy as np
import pytest

from gametools.proofs.convex.grid import CostToGo, Grid
from gametools.proofs.convex.recursion import BackwardStep, BestLies, branches, lie_cost
from tests.proofs.convex.games import random_game
from tests.proofs.convex.inequalities import GainProof

GRID = Grid(unit=0.1, spacing=0.2, refinement=1)
NODES = GRID.nodes(8)


def first_round(seed):
    game = random_game(seed, most_rounds=1).with_constants(0.05)
    proof = GainProof(game, 0, seed)
    return game, BackwardStep(proof.path.rounds[0], 0, 0.05, proof.rng.normal(size=game.dimension))


def by_the_formula(game, step, following):
    played, m, cost = step.played, step.played.losses.convexity, lie_cost(step.played, step.constant)
    ball, ends = played.expansion.ball_of(NODES), (1 - played.step_size * m) * NODES
    curvatures, rates = played.expansion.curvatures[0, ball], step.contraction_rates[ball]
    far_matters = game.actions.low < 1 or game.actions.is_bounded
    edges = GRID.levels(played.gradient_norms.high[0], ((curvatures + m) * NODES).max(), far_matters)
    lies = branches(game.actions, step.following_costate, played.gradients[0], edges[1:], played.share, cost)
    best = BestLies(following, GRID, list(lies), cost.low, ends)
    prices, starts, values = GRID.prices(cost.low)[:, None], np.append(0, ends[:-1]), np.full(len(NODES), -np.inf)
    remainder, best = step.remainder(prices[:, 0], NODES), [best(level, len(NODES)) for level in range(len(edges) - 1)]
    for (node, r), (lie, least_n) in itertools.product(enumerate(NODES), zip(best, edges, strict=False)):
        n0 = max(least_n - m * r, 0)
        y_squared = ends[node] ** 2 - rates[node] * n0**2 / (game.clients * curvatures[node] + 1e-99)
        cells = (starts**2 < y_squared * (1 - 1e-12)) | (ends == 0)
        if n0 <= curvatures[node] * r and y_squared >= 0:
            priced = remainder[:, node] + np.max(lie[cells] + prices * (ends[node] ** 2 - starts[cells] ** 2), axis=1)
            values[node] = max(values[node], priced.min() - step.constant * n0**2)
    return np.minimum.accumulate((values + step.costate.error * NODES)[::-1])[::-1]


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 6, 8])
@pytest.mark.parametrize("growth", [0, 0.3])
def test_the_cost_to_go_is_that_of_the_formula(seed, growth):
    game, step = first_round(seed)
    following = CostToGo(NODES, growth * NODES**1.5)
    value = step.cost_to_go(following, game.actions, GRID, NODES)
    assert value.values == pytest.approx(by_the_formula(game, step, following), rel=1e-6, abs=1e-6)


def test_the_cost_to_go_pays_for_a_costate_that_is_not_known_exactly():
    game, step = first_round(3)
    vague = dataclasses.replace(step)
    vars(vague)["costate"] = step.costate.widened(1.0)
    exact, wider = (each.cost_to_go(CostToGo(NODES, NODES), game.actions, GRID, NODES).values for each in (step, vague))
    assert np.all(wider >= exact + 0.999 * game.dimension**0.5 * NODES)


def test_the_remainder_has_the_weights_of_the_formula_under_a_large_constant():
    step = dataclasses.replace(first_round(0)[1], constant=7.0)
    played, prices = step.played, np.array([0, 30.0])
    expansion, count, m, gamma = played.expansion, played.clients, played.losses.convexity, played.step_size
    rates = gamma * (2 * (1 - gamma * m) - gamma * np.minimum(expansion.mean_curvature, played.losses.mean_smoothness))
    receipts = 7 * (expansion.curvatures.T + 2 * m) / (count - 1)
    receipts[:, 0] = -2 * 7 * m
    weights = receipts - prices[:, None, None] * rates[:, None] / count
    distances = np.append(expansion.radii[:-1], 1e6)
    expected = expansion.remainder(step.gradient_costates, weights, distances)
    assert step.remainder(prices, distances) == pytest.approx(expected)
