"""Text that would be decided wrongly if a part of it were dropped, or read more widely than it is meant."""

import pytest

from gametools.base.errors import InputError
from gametools.symbolic.steps.decision import decide
from gametools.symbolic.steps.reading.displays import read_document
from gametools.symbolic.steps.reading.document import steps_in
from gametools.symbolic.steps.reading.tokens import Unreadable
from gametools.symbolic.steps.refuting.search import Refuter
from tests.symbolic.steps.posing import posed


@pytest.mark.parametrize(
    ("step", "given", "cause"),
    [
        (r"\sum_j a_j = N", r"a_j = 1 for j \ne i", "both indices"),
        ("a_i = 1", r"a_j = 1, j \neq i", "both indices"),
        (r"F_i(x) \ge F_i(z)", r"z minimizes F_j \forall j \ne i", "both indices"),
        (r"\mathbb{E}[X_i Y_i] = 0", r"X_i, Y_j independent for i \ne j", "both indices"),
        (r"\sum_{i=1}^N a_i \ge 0", r"a_i \ge 0 \forall i \in [m]", "other values"),
        (r"\sum_{t=0}^{T-1} a_t \ge 0", r"a_t \ge 0 for t \in [T]", "other values"),
        (r"\sum_{t=1}^T a_t = 0", r"a_t = 0, t \le 3", "restricts the index t"),
        (r"\sum_{t=1}^T a_t = 0", r"a_t = 0, t \ge s", "restricts the index t"),
        (r"\sum_{t=1}^T a_t = 0", r"a_t = 0, t \ge T/2", "restricts the index t"),
        (r"\sum_i a_i \ge 0", r"a_i \ge 0, i \in S", "restricts the index i"),
        (r"\sum_{i=1}^{N+1} a_i \ge 0", r"a_i \ge 0, i \in [N]", "other values"),
        (r"a \le b \quad \text{or} \quad b \le a", "a > 0", "alternatives"),
        (r"a = \text{(I)} + a", "a > 0", "text"),
        ("F_i(2 x) = 2 F_i(x)", "F is convex", "not a declared function"),
        (r"\Pi_\Theta(2 x) = 2 \Pi_\Theta(x)", r"\Pi is a projection", "not a declared function"),
        ("a < 0", "a = 1e-3", "power of ten"),
        (r"\sum_i a_i = a_1", "i = 1", "restricts the index i"),
        (r"\sum_{i=1}^{n-1} w_i = 1", r"\sum_i w_i = 1", "needs limits"),
        (r"\mathbb{E}[\sum_{t=1}^T X_t] = \sum_{t=1}^T \mathbb{E}[X_t]", "T, X_t random", "T is random"),
        (r"\mathbb{E}[F_\xi(x)] = F_\xi(x)", r"\xi random; F_\xi is convex", "random index"),
        (r"\mathbb{E}[X a_k] = a_k \mathbb{E}[X]", "k, X random", "k is random"),
        ("a = 2", "a = 1 or a = 2", '"or" is not read'),
        (r"X \le 1", r"X \le 1 with high probability", '"with" is not read'),
        ("log(x + y) = log(x) + log(y)", "x, y > 0", "operator or a product"),
        ("Var(2 X) = 2 Var(X)", "X random", "operator or a product"),
        ("E[X Y] = X E[Y]", "X, Y random", "operator or a product"),
        (r"E\|X\|^2 \ge 0", r"X \in \mathbb{R}^d; X random", "operator or a product"),
        ("E(X Y) = X E(Y)", "X, Y random", "operator or a product"),
        (r"\operatorname{clip}(2 x) = 2 \operatorname{clip}(x)", "x > 0", "not a declared function"),
        (r"\Pi(z) = z", r"\Pi is a projection; y \in \Theta; z \in \Omega", "projects onto"),
    ],
)
def test_it_is_refused(step, given, cause):
    with pytest.raises((InputError, Unreadable), match=cause):
        posed(step, given)


@pytest.mark.parametrize(
    ("step", "given", "verdict"),
    [
        (r"\mathrm{Var}(X + Y) = 0", "X, Y are independent random variables", "refuted"),
        (r"\mathbb{E}[X Y^2] = Y^2 \mathbb{E}[X]", "X random; X, Y independent", "refuted"),
        (r"\mathbb{E}[x g] = x \mathbb{E}[g]", r"g random; x is \mathcal{F}_t-measurable", "refuted"),
        (r"\mathbb{E}[X] \le 1", r"X random; X \le 1 almost surely", "proved"),
        (r"n \ge 1", r"n \in \mathbb{N}_+", "proved"),
        (r"\sum_{i=1}^n a_i \ge 0", r"a_i \ge 0 \forall i \in [n]", "proved"),
        (r"a_i + 1 > 0", r"a_i \ge 0 \forall i \in [n]", "proved"),
        (r"\sum_{t=1}^T a_t \ge 0", r"a_t \ge 0, 1 \le t \le T", "proved"),
        (r"\sum_{t=1}^T a_t \ge 1", r"a_t \ge 0 for all t", "refuted"),
        (r"\sum_i a_i \ge 0", r"a_i \ge 0, i \in [N]", "proved"),
        ("F^* (1 - a) = F^* - a F^*", "F is convex", "proved"),
        (r"E (a^2 + 1) \ge 1", r"E \ge 1", "proved"),
        (r"L (\mathcal{L}(x) - 1) = L \mathcal{L}(x) - L", r"\mathcal{L} is L-smooth", "proved"),
        ("x_s = x_t", "s = t + 1", "refuted"),
    ],
)
def test_it_is_read_as_meant(step, given, verdict):
    assert decide(posed(step, given)).verdict == verdict


@pytest.mark.parametrize(
    ("step", "given"),
    [
        (r"r_{t+1} \ge 0", r"r_t \ge 0 for all t"),
        (r"r_{T+1} + \sum_{t=1}^T r_t \ge 0", r"r_t \ge 0 \forall t"),
        ("x_s = x_{t+1}", "s = t + 1"),
        ("x_i = 3", "i = j; x_j = 3"),
        (r"\mathbb{E}[X_t X_{t+1}] = \mathbb{E}[X_t] \mathbb{E}[X_{t+1}]", "X_{t+1} random; X_t independent"),
    ],
)
def test_no_counterexample_takes_a_family_for_unrelated_names(step, given):
    assert Refuter(posed(step, given)[0]).counterexample(thorough=False) is None


@pytest.mark.parametrize(
    ("step", "given", "note"),
    [
        (r"\sum_{i=2}^N 1 > 0", "a > 0", r"N \ge 2 is taken for granted"),
        (r"\mathbb{E}[g \mid \theta] = \mathbb{E}[g]", "g random", "conditioning on it changes nothing"),
        ("f_i(2 x) = 2 f_i(x)", "x > 0", "is read as a factor"),
        (r"\mathcal{L}(2 x) = 2 \mathcal{L}(x)", "x > 0", "is read as a factor"),
        (r"\xi^2 = 0", r"\mathbb{E}[\xi] = 0", "nothing random"),
        (r"\mathrm{Var}(X_t + X_{t+1}) = \mathrm{Var}(X_t)", "X_t random", "X_{t+1} is fixed"),
        (r"\mathbb{E}[X x_\tau] = x_\tau \mathbb{E}[X]", r"X, \tau random", "not a random index"),
    ],
)
def test_a_reading_that_may_surprise_is_noted(step, given, note):
    (unposed,) = steps_in(read_document(step), [given])
    assert any(note in each for each in unposed.notes(unposed.problems()[0]))
