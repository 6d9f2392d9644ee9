"""K on losses where it is nearly attained, so that any smaller K fails."""

import numpy as np
import pytest

import gametools as gt
from gametools.proofs.convex.outward import IntervalArray
from tests.proofs.convex.games import LogCosh
from tests.proofs.convex.inequalities import GainProof

STEEPEST_BEND = np.arctanh(3**-0.5)


@pytest.mark.parametrize(
    ("model", "start", "vector", "weight", "distance"),
    [
        (LogCosh(), STEEPEST_BEND, -1, 0, 0.01),
        (LogCosh(), 0, 0, 1, 0.01),
        (LogCosh(), 0, 1, -0.001, 1e5),
        ("logistic", 1, -1, 0, 0.09),
        ("logistic", 0, 0, 1, 0.09),
        ("logistic", 0, 1, -0.001, 1e5),
    ],
)
def test_the_remainder_is_nearly_attained(model, start, vector, weight, distance):
    """Both clients have the one row ξ = 1. The cases isolate the third derivative, E, and the tangent."""
    rows = {"x": [1, 1], "target": [0, 1 if model == "logistic" else 0], "owner": [0, 1]}
    clients = {"model": model, "data": rows, "client_column": "owner", "standardize": False, "intercept": False}
    proof = GainProof(gt.Scenario(clients, {"rounds": 1, "step_size": 0.1, "start": start}).game, 0)
    delta, expansion = np.array([[distance], [-distance]]), proof.path.rounds[0].expansion
    change, energy = proof.gradient_changes(0, delta)
    attained = np.max(vector * (change - proof.linear_changes(0, delta)).sum(axis=(1, 2)) + weight * energy.sum(axis=1))
    weights = np.full((1, expansion.ball_of(distance) + 1, 2), float(weight))
    bound = expansion.remainder(IntervalArray.of(np.full((2, 1), vector)), weights, np.array([distance]))[0, 0]
    assert attained <= bound <= 1.05 * attained


@pytest.mark.parametrize("model", [LogCosh(), "logistic"])
def test_far_from_the_path_the_remainder_is_youngs_inequality(model):
    """With opposite vectors the tangents cancel, and each client leaves H v²/(−4e)."""
    rows = {"x": [1, 1], "target": [0, 1 if model == "logistic" else 0], "owner": [0, 1]}
    clients = {"model": model, "data": rows, "client_column": "owner", "standardize": False, "intercept": False}
    expansion = GainProof(gt.Scenario(clients, {"rounds": 1, "step_size": 0.1}).game, 0).path.rounds[0].expansion
    weights = np.full((1, len(expansion.radii), 2), -0.5)
    bound = expansion.remainder(IntervalArray.of([[3], [-3]]), weights, np.array([1e3]))[0, 0]
    assert bound == pytest.approx(2 * (0.25 if model == "logistic" else 1) * 9 / 2, rel=0.01)
