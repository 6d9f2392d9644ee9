"""Enclosures against exact fractions and 60-digit arithmetic."""

import operator
from fractions import Fraction
from unittest import mock

import mpmath
import numpy as np
import pytest

from gametools.game.losses import Quadratics
from gametools.proofs.convex.classifiers import OuterProducts
from gametools.proofs.convex.conditions import training_losses
from gametools.proofs.convex.losses import QuadraticLosses
from gametools.proofs.convex.outward import IntervalArray, above, below, top_eigenvalues
from gametools.proofs.convex.truthful import truthful_path
from tests.proofs.convex.games import random_game

exact = np.vectorize(Fraction, otypes=[object])
precise = np.vectorize(mpmath.mpf, otypes=[object])


def assert_encloses(interval, values, convert=exact):
    assert np.all(convert(interval.low) <= values)
    assert np.all(values <= convert(interval.high))


def random_interval(rng, *shape):
    """Half of the entries are points, and some hold 0."""
    low = rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)
    return IntervalArray(low, low + rng.integers(2, size=shape) * 3 * np.abs(low) * rng.random(shape))


def members(rng, interval):
    return exact(np.choose(rng.integers(3, size=interval.low.shape), [interval.low, interval.middle, interval.high]))


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_arithmetic_encloses_the_exact_result_and_little_else(operation):
    rng = np.random.default_rng(0)
    left, right = random_interval(rng, 300), random_interval(rng, 300)
    right = abs(right) + 0.5 if operation is operator.truediv else right
    assert_encloses(operation(left, right), operation(members(rng, left), members(rng, right)))
    assert_encloses(operation(left, right.high), operation(members(rng, left), exact(right.high)))
    assert_encloses(operation(left.low, right), operation(exact(left.low), members(rng, right)))
    corners = [operation(a, b) for a in (left.low, left.high) for b in (right.low, right.high)]
    assert operation(left, right).low == pytest.approx(np.min(corners, axis=0), rel=1e-13)
    assert operation(left, right).high == pytest.approx(np.max(corners, axis=0), rel=1e-13)


def test_a_divisor_that_may_be_zero_is_an_error():
    with pytest.raises(FloatingPointError):
        1 / IntervalArray(np.array([1.0, 0.0]), np.array([2.0, 1.0]))


def test_sizes_and_roots_enclose():
    rng = np.random.default_rng(1)
    interval = random_interval(rng, 100, 3)
    values = members(rng, interval)
    assert_encloses(abs(interval), abs(values))
    assert_encloses(interval.square(), values**2)
    assert_encloses(interval.clip(-1, 2), np.clip(values, -1, 2))
    assert np.all(abs(values - exact(interval.middle)) <= exact(interval.radius))
    assert np.sum((values[0] - exact(interval.middle[0])) ** 2) <= Fraction(interval[0].error) ** 2
    norm = interval.norm()
    assert_encloses(IntervalArray(exact(norm.low) ** 2, exact(norm.high) ** 2), np.sum(values**2, axis=1))


def test_sums_that_cancel_are_enclosed():
    rng = np.random.default_rng(2)
    terms = np.hstack([np.ones((1, 2)), np.full((1, 2), 2.0**-54), -np.ones((1, 2))]).repeat([1, 1, 300, 300, 1, 1], 1)
    assert_encloses(IntervalArray.of(terms.T).sum(axis=0), exact(terms).sum(axis=1))
    assert_encloses(IntervalArray.of(terms) @ np.ones((604, 2)), exact(terms).sum())
    interval, matrix = random_interval(rng, 20, 5), rng.normal(size=(5, 4))
    assert_encloses(interval @ matrix, members(rng, interval) @ exact(matrix))


def test_margins_cover_a_sum_of_products_and_underflow():
    a, b, c = np.random.default_rng(3).normal(size=(3, 300))
    cancelling = a * b * c
    value = exact(a) * exact(b) * exact(c) - exact(cancelling)
    assert_encloses(IntervalArray(below(a * b * c) + below(-cancelling), above(a * b * c) + above(-cancelling)), value)
    assert below(-1e-200 * 1e-200) < 0 < above(1e-200 * 1e-200)


@mpmath.workdps(60)
def test_exp_encloses_and_is_tight():
    rng = np.random.default_rng(4)
    points = np.concatenate([rng.uniform(-200, 600, 200), rng.normal(size=100), [0, -650, -1e30]])
    enclosure = IntervalArray.of(points).exp()
    assert_encloses(enclosure, np.vectorize(mpmath.exp)(precise(points)), precise)
    assert enclosure.low == pytest.approx(enclosure.high, rel=1e-11, abs=1e-90)
    assert_encloses(IntervalArray(np.array(0.0), np.array(1.0)).exp(), np.array([1, 2.718]), np.asarray)


@mpmath.workdps(60)
def test_top_eigenvalues_are_just_above_the_exact_ones():
    rng = np.random.default_rng(5)
    features, weights = rng.normal(size=(9, 3)), rng.normal(size=(12, 9)) - np.linspace(0, 3, 12)[:, None]
    for bound, own in zip(OuterProducts.of(features).top_eigenvalue(weights), weights, strict=True):
        matrix = (precise(features).T * precise(own)) @ precise(features)
        top = max(*mpmath.eigsy(mpmath.matrix(matrix.tolist()), eigvals_only=True), 0)
        assert top <= bound <= top + 1e-10
    assert top_eigenvalues(np.diag([-1.0, -3.0]), error=0.25) == pytest.approx(-0.75)


@mock.patch("numpy.linalg.eigvalsh", mock.Mock(return_value=np.array([1, 3 - 1e-9])))
@pytest.mark.parametrize("corner", [1, np.nan])
def test_a_wrong_eigenvalue_is_not_believed(corner):
    with pytest.raises((np.linalg.LinAlgError, FloatingPointError)):
        top_eigenvalues(np.array([[2.0, corner], [corner, 2.0]]))


@pytest.mark.parametrize("seed", [0, 5, 10, 25], ids=["free", "box", "ball", "longer-ball"])
@mpmath.workdps(60)
def test_the_truthful_path_encloses_the_exact_one(seed):
    game = random_game(seed)
    learners, theta = game.population.learners, precise(game.start)
    path = truthful_path(training_losses(game), game.start, game.step_sizes, game.domain)
    sigmoid = np.vectorize(lambda score: 1 / (1 + mpmath.exp(-score)))
    for played in path.rounds:
        errors = [(rows, sigmoid(precise(rows.features) @ theta) - rows.target) for rows in learners.rows.training]
        gradients = np.array([error @ rows.features / len(error) + learners.l2 * theta for rows, error in errors])
        assert_encloses(played.theta, theta, precise)
        assert_encloses(played.gradients, gradients, precise)
        theta = theta - played.step_size * gradients.sum(axis=0) / game.clients
        assert_encloses(played.stepped, theta, precise)
        if hasattr(game.domain, "radius"):
            theta = theta / max(mpmath.sqrt(theta @ theta) / game.domain.radius, 1)
        elif game.domain is not None:
            theta = np.clip(theta, precise(game.domain.low), precise(game.domain.high))
    assert_encloses(path.final, theta, precise)
    assert path.final.error < 1e-9


def test_the_errors_of_the_rounds_add_up_as_far_as_the_steps_keep_them():
    class Blurred(QuadraticLosses):
        def gradients(self, theta):
            return super().gradients(theta).widened(1e-3)

    losses = Blurred.given(Quadratics.around(np.array([[0.0], [1.0]]), np.full((2, 1), 2.0)), 0.1)
    path = truthful_path(losses, np.zeros(1), np.full(3, 0.1), None)
    assert path.final.radius == pytest.approx([1e-4 * (1 + 0.8 + 0.64)])
    assert path.rounds[2].gradients.radius == pytest.approx(1e-3 + 2 * 1e-4 * 1.8)
