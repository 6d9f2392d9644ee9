"""The prover's rules for the notation of papers: each true step has a false twin."""

from contextlib import suppress

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize_scalar

import gametools as gt
from gametools.formulas.evaluation import enclose
from gametools.formulas.intervals import ends
from gametools.formulas.operators import expansion
from gametools.latex.tokens import Unreadable
from gametools.prover.algebraic.normal_form import MaybeUndefined
from gametools.prover.algebraic.polynomials import Unsupported
from gametools.prover.algebraic.prover import QUICK, Prover
from gametools.prover.decision import decide_step
from gametools.prover.instances.search import Refuter
from tests.prover import random_steps
from tests.prover.posing import posed

SIGN = r"\langle g, \operatorname{sign}(b) \rangle"
TWINS = [  # the @ is filled with the right text, then with the wrong one
    (r"\|a\|_1 \le @ \|a\|_2", r"\sqrt{d}", "", r"a \in \mathbb{R}^d"),
    (SIGN + r" \ge \|g\|_1 - @ \|g - b\|_1", "2", "", ""),
    (r"\|\operatorname{sign}(b)\|^2 @ d", r"\le", "<", r"b \in \mathbb{R}^d"),
    (r"\|x + y\|_@ \le \|x\|_@ + \|y\|_@", "p", "q", r"p \ge 1; q > 0"),
    (r"\langle x, y \rangle \le \|x\|@ \|y\|_*", "", "_1", ""),
    (r"\|A x\|_2 \le \|A\|_@ \|x\|_2", "F", "1", r"A \in \mathbb{R}^{n \times n}"),
    (r"\@_{j \in [J]} a_j \le \frac1J \sum_{j=1}^J a_j", "min", "max", ""),
    (r"\max_{j \ne i} b_j @ \max_j b_j", r"\le", r"\ge", ""),
    (r"\min_{s > 0} (a / s + b s) = @ \sqrt{a b}", "2", "", "a, b > 0"),
    (r"\max_{y \in \mathbb{R}} (b y - a y^2) = \frac{b^2}{@ a}", "4", "2", "a > 0"),
    (r"\|\nabla f(w)\|^2 \le @ L (f(w) - \inf_{x \in \mathbb{R}^d} f(x))", "2", "", "f is L-smooth"),
    (r"\sum_{k=@}^\infty q^k = \frac{1}{1 - q}", "0", "1", "0 < q < 1"),
    (r"\sum_{x \in S} @ \ge 0", "x^2", "x", ""),
    (r"(\sum_{i \in S} a_i)^2 \le @ \sum_{i \in S} a_i^2", "|S|", "", ""),
    (r"\sum_{t=1}^T \sum_{s=1}^t 2 = T (T @ 1)", "+", "-", ""),
    (r"\sum_{j=t_0}^{t} 1 = t - t_0 @", "+ 1", "", ""),
    (r"x_k - x_@ = \sum_{l=0}^{k-1} g_l", "0", "1", "x_{l+1} = x_l + g_l"),
    (r"2^{1 - r} = \exp((1 @ r) \log(2))", "-", "+", ""),
    (r"a^c b^c = (a b)^{@}", "c", "2 c", "a, b > 0"),
    (r"\lceil x \rceil @ x + 1", "<", "=", ""),
    (r"[a - b]_+ \ge @", "a - b", "b - a", ""),
    (r"\sum_{s=@}^t a_s \ge 0", "1", "0", r"a_s \ge 0 for s = 1, \dots, t"),
    ("a_{n+4} = @ a_n", "16", "8", "a_{n+1} = 2 a_n for all n"),
    (r"\|x^{k+1}\|^2 = \|x^k\|^2 @ 2 \langle g^k, x^k \rangle + \|g^k\|^2", "-", "+", "x^{k+1} = x^k - g^k"),
    (r"\mathbb{E}[@ Y] = 0", r"\eta", "X", r"\mathbb{E}[Y] = 0; 0 < \eta < 1; 0 < X < 1"),
    (r"\|\sum_{k=1}^{B'} g_k\|^2 \le @ \sum_{k=1}^{B'} \|g_k\|^2", "B'", "B", ""),
    (r"\|\sum_{k=0}^{\tau_i - 1} g_k\|^2 \le \tau_@ \sum_{k=0}^{\tau_i - 1} \|g_k\|^2", "i", "j", ""),
    (r"\sum_{t=rH}^{(r+1)H@} 1 = H", "-1", "", ""),
    (r"\sum_{i=1}^n \sum_{k=1}^{K_i} 1 = \sum_{i=1}^n K_@", "i", "1", ""),
    (r"\|\frac1m \sum_{i \in S} g_i - h\|^2 \le \frac1m \sum_{i \in @} \|g_i - h\|^2", "S", "T", "|S| = m; m > 0"),
    (r"\sum_{t=0}^{n-1} \sum_{k=1}^t \|x_k\|^2 \le @ \sum_{t=1}^{n-1} \|x_t\|^2", "n", "2", ""),
    (r"\sum_{s=1}^{m} @ \le \sum_{s=1}^{M} @", "a_s^2", "a_s", r"m \le M"),
    (r"\sum_{s=1}^T a_{T-s@} = \sum_{s=1}^T a_s", "+1", "", ""),
    (r"\mathbb{E}[\mathbb{E}_{r,k}[X@]] = \mathbb{E}[X]", "", "^2", ""),
    (r"\mathbb{E}_{\xi,\zeta}[X^2] \ge (\mathbb{E}_{\xi,@}[X])^2", r"\zeta", r"\omega", ""),
    (r"\mathbb{E}[X^2 \mid y_1, \dots, y_t] \ge (\mathbb{E}[X \mid y_1, \dots, y_@])^2", "t", "s", ""),
    (r"\|\nabla f_{@}(x) - \nabla f_{@}(y)\| \le L \|x - y\|", "i_t", "S_t", "f_i is L-smooth"),
    (r"\|\nabla g(x)\|^2 \le @ L (g(x) - \inf g)", "2", "", "g is L-smooth"),
    (r"(1 + \frac1K)^K \le e@", "", " - 1", r"K \ge 1"),
    (r"\mathbb{1}^\top (x + y) = \mathbb{1}^\top x @ \mathbb{1}^\top y", "+", "-", ""),
    (r"\lvert \lvert x \rvert \rvert^2 = \langle x, @ \rangle", "x", "y", ""),
    (r"0 \cdot 0 + \langle w \odot g, g \rangle = \langle g, w \odot @ \rangle", "g", "h", ""),
    (r"\sum_{t=1}^T \prod_j a_{@} = T \prod_j a_{@}", "j", "j,t", ""),
]


def is_proved(step, given, effort=QUICK):
    """By the prover alone, with no search for a counterexample to shield it."""
    with suppress(MaybeUndefined, Unsupported, Unreadable):
        return Prover(posed(step, given)[0]).proves(effort)
    return False


@pytest.mark.parametrize(("step", "right", "wrong", "given"), TWINS)
def test_a_true_step_is_proved_and_its_twin_is_not(step, right, wrong, given):
    assert decide_step(posed(step.replace("@", right), given)).verdict == "proved"
    assert not is_proved(step.replace("@", wrong), given, effort=1)


@pytest.mark.parametrize("family", [0, 1, 4])
def test_no_step_is_proved_that_numpy_violates(family):
    for step, is_violated in random_steps.close_steps(random_steps.FAMILIES[family], 4, seed=0):
        assert not (is_violated and is_proved(step, random_steps.GIVENS, effort=1))


@pytest.mark.parametrize(
    ("term", "value"),
    [
        (
            r"\min_{s > 0} (\frac{3}{2 s} + 5 (s + 1))",
            minimize_scalar(lambda s: 1.5 / s + 5 * (s + 1), bounds=(0, 9)).fun,
        ),
        (r"\max_{y \in \mathbb{R}} (3 y - (2 y - 1)^2)", -minimize_scalar(lambda y: (2 * y - 1) ** 2 - 3 * y).fun),
        (r"\int_{-1}^{2} s (s - 3)^4 \, ds", quad(lambda s: s * (s - 3) ** 4, -1, 2)[0]),
        (r"\sum_{m=2}^\infty \frac{5}{3^{2 m - 1}}", (5 / 3.0 ** (2 * np.arange(2, 40) - 1)).sum()),
    ],
)
def test_a_closed_form_agrees_with_scipy(term, value):
    closed = expansion(posed(term + " = 0")[0].step.args[0])
    assert float(ends(enclose(closed, 20))[0]) == pytest.approx(value)


@pytest.mark.parametrize(
    ("step", "given"),
    [
        (r"r_t \le r_0", r"r_k \le r_{k-1} for all k; t \ge 1"),
        (r"a_2 + b \ge 0", r"a_k \ge 0 for all k; b = a_1"),
        (r"\|a\|_1 \le \sqrt{d} \|a\|_2", ""),
    ],
)
def test_a_step_that_fails_only_as_it_was_posed_is_not_refuted(step, given):
    problem = posed(step, given)[0]
    assert not Refuter(problem).counterexample(thorough=False) or any(
        not each.problem for each in problem.other_readings
    )


def test_a_shape_that_use_forces_does_not_stop_a_refutation():
    assert decide_step(posed(r"\|x + y\|^2 \le \|x\|^2 + \|y\|^2")).verdict == "refuted"


@pytest.mark.parametrize(
    ("step", "given", "verdict"),
    [
        (r"\langle x, A(y) \rangle = \langle y, A(x) \rangle", "A is symmetric", "proved"),
        (r"\langle x, A(y) \rangle = \langle y, A(x) \rangle", "x = x", "refuted"),
        (r"(\|g\|^2)(\|x\|^2) \ge \langle g, x \rangle^2", "x = x", "proved"),
    ],
)
def test_a_declared_matrix_or_a_norm_before_a_bracket_is_a_factor(step, given, verdict):
    assert gt.steps(step, [r"g, x, y \in \mathbb{R}^d; A \in \mathbb{R}^{d \times d}", given]).verdict == verdict


@pytest.mark.parametrize("words", [r"Let $H(x) \in \mathbb{R}^{d \times d}$.", "Assume that $H(x)$ is symmetric."])
def test_a_function_whose_values_are_matrices_is_not_linear(words):
    assert gt.steps(rf"{words} Then \[ H(x + y) = H(x) + H(y) \]").steps[-1].verdict == "unknown"
