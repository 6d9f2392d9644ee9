"""Krum, the geometric median and the clipped mean. Whole runs are compared in the simulator's tests."""

import numpy as np
import pytest

import gametools as gt
from gametools.game.geometric_median import geometric_median_adjoint, geometric_median_of
from tests.games import base_game


def excess_pull(points, median):
    """How far the slope of the total distance is from allowing 0, which is the condition for a minimum."""
    offsets = points - median[:, None]
    distances = np.linalg.norm(offsets, axis=-1, keepdims=True)
    pull = np.linalg.norm(np.sum(offsets / np.where(distances > 0, distances, 1), axis=1), axis=-1)
    return pull - np.sum(distances == 0, axis=(1, 2))


@pytest.mark.parametrize(("clients", "dimension"), [(3, 2), (4, 2), (5, 2), (4, 3), (5, 40), (30, 3)])
@pytest.mark.parametrize("kind", ["plain", "thin", "outlier", "twins", "tiny"])
def test_the_geometric_median_is_the_minimum(clients, dimension, kind):
    points = np.random.default_rng(0).normal(size=(300, clients, dimension))
    if kind == "thin":
        points[..., 1:] *= 1e-4
    elif kind == "outlier":
        points[:, 0] *= 1e15
    elif kind == "twins":
        points[:, 0] = points[:, 1]
    elif kind == "tiny":
        points *= 1e-60
    median = geometric_median_of(points)
    assert excess_pull(points, median).max() < 1e-9
    assert np.array_equal(geometric_median_of(points[7]), median[7])


@pytest.mark.parametrize("clients", [1, 2, 3, 4, 7, 8])
def test_on_a_line_the_geometric_median_is_the_median(clients):
    values = np.random.default_rng(0).integers(-3, 4, (200, clients, 1)).astype(float)
    for direction in np.array([1.0]), np.array([0.6, -0.8]):
        assert geometric_median_of(values * direction) == pytest.approx(np.median(values, axis=1) * direction)


def test_a_run_that_has_diverged_spoils_no_other_median():
    points = np.random.default_rng(0).normal(size=(4, 5, 2))
    points[1, 0], points[2, 3] = np.nan, np.inf
    with np.errstate(all="ignore"):
        medians = geometric_median_of(points)
        geometric_median_adjoint(points, np.ones(2))
    assert np.array_equal(medians[[0, 3]], geometric_median_of(points[[0, 3]]))
    assert np.isnan(medians[1]).all()


def test_the_reference_lie_under_krum():
    optima = [[1.8, 3.1], [4.6, -1.7], [1.8, -2.1], [-3.5, 2.5], [-3.3, 2.5]]
    scenario = gt.Scenario({"optima": optima}, {"rounds": 1, "step_size": 1, "aggregator": "krum"})
    lie = gt.Strategy.of([1], bias=[np.subtract(optima[0], [2.9, 0.4])])
    assert gt.evaluate(scenario, 0, witness=lie).gain == pytest.approx(8.935)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"aggregator": "clipped-mean"}, "protocol.clip is missing"),
        ({"aggregator": "clipped-mean", "clip": 0}, "protocol.clip"),
        ({"aggregator": "krum", "byzantine": 3}, "only 3 messages"),
        ({"aggregator": "krum", "byzantine": -1}, "protocol.byzantine"),
        ({"server_step": 0}, "protocol.server_step"),
        ({"proximal": -1}, "protocol.proximal"),
        ({"server_lr": 1}, "Did you mean protocol.server_step"),
    ],
)
def test_bad_keys_are_refused(keys, cause):
    with pytest.raises(gt.InputError, match=cause):
        base_game({f"protocol.{key}": value for key, value in keys.items()})


def test_a_norm_that_clips_nothing_is_not_silently_ignored():
    with pytest.warns(gt.GametoolsWarning, match="protocol.clip has no effect"):
        base_game({"protocol.clip": 1})
