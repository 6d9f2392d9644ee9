"""One row's bounds, against the extremes over many changes of its scores."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from gametools.proofs.convex.classifiers import Sigmoid, SoftmaxLink, Swing
from gametools.proofs.convex.outward import IntervalArray
from tests.proofs.convex.inequalities import directions

RADII = np.array([0.01, 0.3, 1, 3, 10, 40])


def sampled(link, outputs):
    """The link and ω for some rows, and u·Δp, ‖u‖², Δp and p′u, with the axes (changes, balls, rows)."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(30, outputs)) * np.geomspace(0.1, 4, 30)[:, None]
    omega = rng.normal(size=scores.shape)
    lengths = np.append(np.geomspace(0.003, 1, 300), np.ones(100))[:, None, None, None] * RADII[:, None, None]
    u = lengths * directions(rng, 400, 1, 1, outputs)
    probability = expit if link is Sigmoid else lambda z: softmax(z, axis=-1)
    p = probability(scores)
    change, linear = probability(scores + u) - p, p * (u - np.sum(p * u, axis=-1, keepdims=True))
    bounds = link(IntervalArray.of(scores), Swing(np.outer(RADII * link.logit_per_score, np.ones(len(scores)))))
    assert bounds.probabilities.middle == pytest.approx(p)
    assert bounds.jacobian_times(IntervalArray.of(u[0, 0] + 0 * p)).middle == pytest.approx(linear[0, 0])
    return bounds, omega, np.sum(u * change, axis=-1), np.sum(u**2, axis=-1), change, linear


@pytest.mark.parametrize(("link", "outputs"), [(Sigmoid, 1), (SoftmaxLink, 2), (SoftmaxLink, 3), (SoftmaxLink, 5)])
def test_each_bound_of_a_link_holds(link, outputs):
    bounds, omega, energy, squares, change, linear = sampled(link, outputs)
    least, greatest = bounds.secants
    slack = 1e-14
    assert np.all(least * squares <= energy + slack)
    assert np.all(np.sum(change**2, axis=-1) <= greatest * energy + slack)
    assert np.all(
        np.sum(omega * (change - linear), -1) <= bounds.skew(IntervalArray.of(omega), len(RADII)) * energy + slack
    )
    assert np.all(np.sum(omega * change, -1) ** 2 <= bounds.spread(IntervalArray.of(omega)) * greatest * energy + slack)


def test_the_sigmoids_bounds_are_attained():
    bounds, omega, energy, squares, change, linear = sampled(Sigmoid, 1)
    least, greatest = bounds.secants
    assert least == pytest.approx((energy / squares).min(axis=0), rel=1e-4)
    assert greatest == pytest.approx((energy / squares).max(axis=0), rel=0.05)
    skews = np.sum(omega * (change - linear), axis=-1) / energy
    assert bounds.skew(IntervalArray.of(omega), len(RADII)) == pytest.approx(skews.max(axis=0), abs=1e-4)


def test_a_rare_class_attains_the_softmaxs_skew():
    """Its probability grows as exp(u), so for a small u, Δp − p′u is half of u Δp."""
    link = SoftmaxLink(IntervalArray.of([[-500, 0]]), Swing(np.array([[0.001]])))
    assert link.skew(IntervalArray.of([[100, 0]]), 1) == pytest.approx(100 / 2, rel=1e-3)
