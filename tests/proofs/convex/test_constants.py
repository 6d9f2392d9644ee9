"""What each kind of loss supplies, on losses that attain it."""

import contextlib

import numpy as np
import pytest
from scipy.special import expit

from gametools.game.losses import Quadratics, Softmax
from gametools.game.plugins import OwnModel
from gametools.proofs.convex.classifiers import ClassifierLosses, SoftmaxLink
from gametools.proofs.convex.declared import DeclaredLosses
from gametools.proofs.convex.losses import QuadraticLosses
from gametools.proofs.convex.outward import IntervalArray
from gametools.proofs.problem import Refusal
from gametools.tables.partition import Rows

ORIGIN = IntervalArray.of([0])


def one_row(feature):
    return Rows(np.array([[float(feature)]]), np.zeros(1))


def test_quadratics_are_split_at_their_least_eigenvalue():
    """The eigenvalues are 1 and 3, and 1 and 7. The mean has 1 and 5."""
    curvature = np.array([[[2.0, 1], [1, 2]], [[4, 3], [3, 4]]])
    losses = QuadraticLosses.given(Quadratics.around(np.zeros((2, 2)), curvature), 0.1)
    assert [losses.convexity, *losses.smoothness, losses.mean_smoothness] == pytest.approx([1, 2, 6, 4])


def test_a_sure_and_wrong_softmax_attains_the_gradient_bound():
    losses = ClassifierLosses(SoftmaxLink, Softmax(2), [one_row(3)], 0)
    assert losses.gradient_bound == pytest.approx(np.linalg.norm([3, -3]))


def test_two_classes_attain_the_curvature_at_the_edge_of_each_small_ball():
    """The logit starts at 8, and a change of length r lowers it by √2 r."""
    expansion = ClassifierLosses(SoftmaxLink, Softmax(2), [one_row(1)], 0).around(IntervalArray.of([4, -4]))
    swings = 2**0.5 * expansion.radii[:9]
    assert expansion.curvatures[0, :9] == pytest.approx(2 * (expit(8) - expit(8 - swings)) / swings)


class Declaring:
    """A model with this ``derivative``. ``constants`` is a dict, or a function of the row's feature."""

    def __init__(self, derivative, constants):
        self.derivative, self.constants = derivative, constants

    def gradient(self, theta, features, target):
        return self.derivative(theta)

    def convex_constants(self, features, target):
        return self.constants(features.item()) if callable(self.constants) else self.constants


def declared(derivative, constants, clients=1):
    return DeclaredLosses(OwnModel(Declaring(derivative, constants)), [one_row(j + 1) for j in range(clients)], 0)


def steep_line():
    return declared(lambda x: 3 * x, {"smoothness": 3, "hessian_lipschitz": 0})


@pytest.mark.parametrize(("bounds", "expected"), [((5, 7), 7), ((5, None), None)])
def test_the_gradient_is_bounded_only_if_every_clients_is(bounds, expected):
    def constants(feature):
        return {"smoothness": feature, "hessian_lipschitz": 1, "gradient_bound": bounds[int(feature) - 1]}

    losses = declared(np.tanh, constants, clients=2)
    assert losses.gradient_bound == expected
    assert losses.mean_smoothness == pytest.approx(1.5)


def test_a_declared_gradient_and_hessian_enclose_those_of_a_whole_interval():
    losses, doubtful = steep_line(), IntervalArray(np.array([1.0]), np.array([2.0]))
    for found in losses.gradients(doubtful), losses.around(ORIGIN).hessian_sum(doubtful[None]):
        assert found.low <= 3 < 6 <= found.high
        assert found.radius == pytest.approx(1.5, rel=1e-4)


def test_a_declared_gradient_is_not_taken_as_exact():
    assert steep_line().gradients(IntervalArray.of([100])).radius == pytest.approx(1e-11 * (300 + 3 * 101), rel=0.01)


def test_a_difference_of_gradients_pays_for_a_kink_in_the_hessian():
    """Near 0 the Hessian is M|θ|, where a central difference errs by all that M allows."""
    losses = declared(lambda x: 1e5 * x * np.abs(x) / 2, {"smoothness": 1, "hessian_lipschitz": 1e5})
    product = losses.around(ORIGIN).hessian_sum(IntervalArray.of([[5]]))
    assert -1e-3 * product.high < product.low <= 0


def test_the_declared_remainder_grows_with_the_smoothness():
    """E = 3r² near the path. Far from it, Young's inequality leaves H v²/(−4e) beside the tangent."""
    expansion, vector = steep_line().around(ORIGIN), IntervalArray.of([[2]])
    assert expansion.remainder(vector, np.full((1, 1, 1), 0.5), np.array([4.0])) == pytest.approx(0.5 * 3 * 4**2)
    bending = declared(lambda x: 0 * x, {"smoothness": 3, "hessian_lipschitz": 1}).around(ORIGIN)
    far = bending.remainder(vector, np.full((1, 1, 1), -0.5), np.array([100.0]))
    assert far == pytest.approx(3 * 2**2 / 2, rel=1e-3)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
@pytest.mark.parametrize(
    ("derivative", "constants", "fault"),
    [
        (lambda x: x + np.maximum(np.abs(x) - 40, 0) * np.sign(x), (1, 1e9), "smoothness"),
        (lambda x: np.tanh(x - 1), (1, 0.7), "hessian_lipschitz"),
        (lambda x: np.tanh(x - 1), (1, 0.77), None),
    ],
    ids=["steep far away", "bends too much", "honest"],
)
def test_declared_constants_are_tried_on_the_scale_of_the_path(derivative, constants, fault, unit):
    """The largest second derivative of tanh is 0.7698."""
    constants = {"smoothness": constants[0], "hessian_lipschitz": constants[1] / unit}
    losses = declared(lambda x: unit * derivative(x / unit), constants)
    with pytest.raises(Refusal, match=fault) if fault else contextlib.nullcontext():
        losses.probe(unit * np.linspace(0, 1, 24)[:, None])


def test_one_steep_direction_among_many_is_found():
    losses = declared(lambda x: x * np.append(1.1, np.full(199, 0.45)), {"smoothness": 1, "hessian_lipschitz": 0})
    with pytest.raises(Refusal, match="smoothness"):
        losses.probe(np.ones((1, 200)))
