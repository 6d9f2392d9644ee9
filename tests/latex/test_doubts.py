"""Text that would be decided wrongly if a part of it were dropped, or read more widely than it is meant."""

import re

import pytest

from gametools.base.errors import InputError
from gametools.latex.displays import read_document
from gametools.latex.document import steps_in
from gametools.latex.tokens import Unreadable
from gametools.prover.algebraic.prover import QUICK, Prover
from gametools.prover.decision import decide_step
from gametools.prover.instances.search import Refuter
from tests.prover.posing import posed

KNOWN = r"\mathcal{F}_t-measurable"


@pytest.mark.parametrize(
    ("step", "given", "cause"),
    [
        (r"F_i(x) \ge F_i(z)", r"z minimizes F_j \forall j \ne i", "only limit a relation"),
        (r"\mathbb{E}[X_i Y_i] = 0", r"X_i, Y_j independent for i \ne j", "only limit a relation"),
        (r"\sum_{i=1}^N a_i \ge 0", r"a_i \ge 0 \forall i \in [m]", "other values"),
        (r"\sum_{t=0}^{T-1} a_t \ge 0", r"a_t \ge 0 for t \in [T]", "other values"),
        (r"\sum_{t=1}^T a_t = 0", r"a_t = 0, t \le 3", "restricts the index t"),
        (r"\sum_{t=1}^T a_t = 0", r"a_t = 0, t \ge s", "restricts the index t"),
        (r"\sum_{t=1}^T a_t = 0", r"a_t = 0, t \ge T/2", "restricts the index t"),
        (r"\sum_i a_i \ge 0", r"a_i \ge 0, i \in S", "restricts the index i"),
        (r"\sum_{i=1}^{N+1} a_i \ge 0", r"a_i \ge 0, i \in [N]", "other values"),
        (r"a \le b \quad \text{or} \quad b \le a", "a > 0", "alternatives"),
        (r"a = \text{(I)} + a", "a > 0", "text"),
        ("a < 0", "a = 1e-3", "power of ten"),
        (r"\sum_i a_i = a_1", "i = 1", "restricts the index i"),
        (r"\sum_{i=1}^{n-1} w_i = 1", r"\sum_i w_i = 1", "needs limits"),
        (r"\mathbb{E}[\sum_{t=1}^T X_t] = \sum_{t=1}^T \mathbb{E}[X_t]", "T, X_t random", "T is random"),
        ("a = 2", "a = 1 or a = 2", '"or" is not read'),
        (r"X \le 1", r"X \le 1 with high probability", '"with" is not read'),
        (r"E\|X\|^2 \ge 0", r"X \in \mathbb{R}^d; X random", "operator or a product"),
        ("E(X Y) = X E(Y)", "X, Y random", "operator or a product"),
        (r"\Pi(z) = z", r"\Pi is a projection; y \in \Theta; z \in \Omega", "projects onto"),
        # Rows and remarks
        (r"|x| = \left\{ \begin{array}{ll} x, & x \ge 0 \\ -x, & x < 0 \end{array} \right.", "", "is open"),
        (r"\text{if } x > 1 \text{ then } x^2 < 1", "x > 1", "implication"),
        (r"2ab \le a^2 + b^2 \qquad by\ Young", "", "a factor or a remark"),
        (r"a - b = a - \\ - b", "", "may repeat"),
        (r"X \overset{d}{=} -X", "X random", "not a relation"),
        # Operators
        (r"\mathbb{E}(x - y)^\top (x - y) \ge 0", r"x, y \in \mathbb{R}^d; x random", "ambiguous"),
        (r"\mathbb{E}(1 - a) X^2 = (1 - a) \mathbb{E} X^2", "X random", "ambiguous"),
        (r"\mathbb{E} X \cdot a \cdot X = a \mathbb{E}[X^2]", "X random", "ambiguous"),
        (r"\mathbb{E}_{\xi \sim P}[X] = \mathbb{E}_{\xi \sim Q}[X]", "X random", "two laws"),
        (r"\mathbb{E}_z[z X] = 0", r"X random; \mathbb{E}_z[X] = 0", "over z, which is fixed"),
        (r"\sum_{i \ne j} G = N (N - 1) G", "", "over pairs"),
        (r"(\sum_i a_i)^2 = \sum_i a_i^2 + \sum_{j \ne i} a_i a_j", "", "over pairs"),
        (r"\mathbb{E} X a Y = 0", "X, Y random", "ambiguous"),
        (r"1/N \sum_i a = a", "", r"frac\{1\}\{N\} \\sum_\{i\} a or"),
        (r"\sum_{k=1}^K \sum_i a = K^2 a", "", "needs limits"),
        (r"\sum_{i=1}^n \sum_{j=1}^m a_{ij} = \sum_j \sum_i a_{ij}", "", "needs limits"),
        # Scripts
        (r"\mathbb{E}[X_i^k Y] = X_i^k \mathbb{E}[Y]", "X_i, Y random", "may be meant as random"),
        (r"\sum_{m=1}^M a_{mn} = M a_{mn}", "", "several indices"),
        # Calls
        (r"1 \le 2 + \eqref{a} + 1", "", "stands as a term"),
        # What is random
        (r"\xi^2 X = 0", r"X random; \mathbb{E}[\xi] = 0", "is declared random"),
        (r"\mathrm{Var}(X_t + X_{t+1}) = \mathrm{Var}(X_t)", "X_t random", "another of the family"),
        (r"\mathrm{Var}(g) = 0", "g random; x_{t+1} - x_t = -2 g", "make g constant"),
        (r"\mathrm{Var}(g) = 0", r"g random; g = b + \xi", "make g constant"),
        (r"\sum_i a_i = \mathbb{E}[\sum_j a_j]", "a_j random; a_i is fixed", "both random and fixed"),
        # Givens
        (r"\delta = 0", r"\delta = \mu_i - \frac1N \sum_j \mu_j", "for every i"),
        (r"\sum_{s=0}^T a_s \ge 0", r"a_t \ge 0 for t = 0, \dots, T - 1", "restricts the index s"),
        (r"\sum_{s=1}^{T+1} a_s \ge 0", r"a_t \ge 0 for t = 1, \dots, T", "other values"),
        (r"\sum_{t=0}^T a_t \ge 0", r"a_t \ge 0 for all t \ge 1", "restricts the index t"),
        (r"t \ge 3", r"a_t \ge 0 for t \ge 3", "all values of its indices"),
        (r"a_1 = 1", r"a_j = 1 for j \ne i; b_j = 1 for j \ne k", "one index to be left out"),
        (r"\sum_j a_j \ge 0", r"a_j \ge 0; j \ne i", "not clear what"),
        (r"\sum_{t=1}^T a_t \ge 0", r"a_t \ge 0, t \ne s", "restricts the index t"),
        (r"\mathbb{E}[X F(X)] = 0", r"X random; F is convex; \mathbb{E}[X F(a)] = 0 for all a", "no expectation"),
        (r"F(b) \ge 0", r"F is convex; F(a) \ge 0, a \ge 0 for all a", "function's point"),
        (r"F(b) \ge 0", r"F is convex; F(a) \ge 0 for some a", "all values of its indices"),
        (r"\sum_{i=1}^N a_i \ge 0", r"a_1, \dots, a_n \ge 0", "other values"),
        ("a b > 0", "1 > a, b > 0", "Give them apart"),
        (r"a \le 1", r"a \le 1 everywhere", '"everywhere" is not read'),
        (r"F(a) \le F(b)", "F is non-smooth", "is not one of"),
        (r"n^2 \ge n", r"n \in Z", "is not an interval"),
        (r"\mathbb{E}[g \mid \theta] = \mathbb{E}[g]", "g random", "may be meant as random"),
        (r"\mathbb{E}[\bar X Y] = \bar X \mathbb{E}[Y]", "X_i, Y random", "may be meant as random"),
        (r"\mathbb{E}[X' Y] = X' \mathbb{E}[Y]", "X, Y random", "may be meant as random"),
        (r"\mathbb{E}[X_t^i Y] = X_t^i \mathbb{E}[Y]", "X_t, Y random", "may be meant as random"),
        (r"\mathbb{E}[X_0 Y] = X_0 \mathbb{E}[Y]", "X, Y random", "may be meant as random"),
        (r"\mathbb{E}[X x_\tau] = x_\tau \mathbb{E}[X]", r"X, \tau random", "may be meant as random"),
        # Two readings
        (r"\big| \gamma |\lambda| - 1 \big| \le 1", r"\gamma > 0; \lambda < 0", "ambiguous"),
        (r"|a|b| - 1| + |a| b \le 1", "", "ambiguous"),
        (r"3\tfrac{1}{2} \le 2", "", r"as 3 \\cdot \\frac\{1\}\{2\} or as 3 \+"),
        (r"\log_2{4} / x \le 2", "x > 0", r"or as \\frac\{1\}\{\\ln\(2\)\} \\ln\(\\frac\{4\}\{x\}\)"),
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
        ("x_s - x_t = 0", "s = t + 1", "refuted"),
        (r"x^2 \le x \quad \text{if } 0 \le x \le 1", "", "proved"),
        (r"x^2 \le x \quad \text{if } x \ge 0", "", "refuted"),
        (r"x^2 \ge x \quad \forall x \ge 1", "", "proved"),
        (r"x^2 \ge x \quad \mathrm{if}\ x \ge 1", "", "proved"),
        (r"x^2 \ge x \quad \text{since } x \ge 1", "", "unknown"),
        (r"x^2 \le x \quad \forall x", "", "refuted"),
        (r"a + b = c \quad \text{where } c = b + a", "", "proved"),
        (r"\sum_i (a_i - m) = 0 \quad \text{where } m = \frac1N \sum_j a_j", "", "proved"),
        (r"a_i^2 \ge a_i, \quad i = 1, \dots, n", "", "refuted"),
        (r"a_i^2 \ge a_i \quad \forall i \in [n]", "", "refuted"),
        (r"\frac1t \le 1, \quad t = 1, \dots, T", "", "proved"),
        (r"\mathbb{E}[X_i X_j] = 0, \quad i \ne j", r"X_i independent; \mathbb{E}[X_i] = 0", "proved"),
        (r"2ab \le a^2 + b^2 \quad \mathrm{by\ Young}", "", "proved"),
        (r"2ab \le a^2 + b^2 \qquad (by\ Young)", "", "proved"),
        ("e^a > 0", r"e_t \in \mathbb{R}^d", "proved"),
        (r"\sum_i a_{ikt} = N a_{ikt}", "", "refuted"),
        (r"\sum_{i \ne j} a_i a_j \le \sum_{i \ne j} 1", r"a_i a_j \le 1", "proved"),
        (r"\sum_i a_i - b \ge 0", r"a_i \ge 0", "refuted"),
        ("(a) (b) = b a", "", "proved"),
        (r"c (1 - a^2) = c (1 - a) (1 + a)", "", "proved"),
        (r"G(a) \le G(b)", "a minimizes F, G", "proved"),
        (r"|\nabla F(a) - \nabla F(b)| \le L |a - b|", r"\nabla F is L-Lipschitz", "proved"),
        (r"\mathrm{Var}(B) = p (1 - p)", r"B random; B \in \{0, 1\}; \mathbb{E}[B] = p", "proved"),
        (r"\mathbb{E}[a g] = \mathbf{0}", r"g random; \mathbb{E}[g] = 0; \mathbb{E}[g^2] < \infty", "proved"),
        (r"\mathbb{E} \frac1N \sum_i X_i = 0", r"X_1, \dots, X_N random; \mathbb{E}[X_i] = 0", "proved"),
        (r"\log_2 a = 0", "a = 1", "proved"),
        (r"F(a) \ge F(b)", r"b = \arg\min_a F(a)", "proved"),
        (r"\sum_{t=1}^T F(a_t) \le T", r"each F is convex; F(w) \le 1 for all w", "proved"),
        (r"F(\frac1b) \le 1", r"F is convex; F(w) \le 1 for all w", "unknown"),
        (r"\sum_i F_i(a_i) \le 1", r"F_i is convex; \sum_i F_i(w) \le 1 for all w", "unknown"),
        (r"\nabla F(b) = \sum_i \nabla F_i(b)", r"F(a) = \sum_i F_i(a) for all a", "proved"),
        (r"\nabla F(b) = \nabla F_i(b)", r"F(a) = \sum_i F_i(a) for all a", "refuted"),
        ("x_{t+2} = x_t - g_t - g_{t+1}", "x_{t+1} = x_t - g_t for all t", "proved"),
        (r"a_{t-1} \ge 0", r"a_t \ge 0 for all t \ge 1", "unknown"),
        (r"\mathbb{E}[c] > 0", "c is fixed and positive", "proved"),
        (r"\sum_{t=0}^T \mathbb{E}[r_t - r_{t+1}] \le r_0", r"r_t random; r_{t+1} \ge 0; r_0 is fixed", "proved"),
        (r"\sum_{s=1}^t a_s \ge 0", r"a_t \ge 0 for all t", "proved"),
        (r"\sum_{t=0}^{T-1} a_t \ge 0", r"a_t \ge 0 for t = 0, \dots, T-1", "proved"),
        (r"\sum_{i=1}^n a_i \ge 0", r"a_i \ge 0, i = 1, \ldots, n", "proved"),
        (r"\mathbb{E}_t[\sum_j a_j Y] = \sum_j a_j \mathbb{E}_t[Y]", "Y random; a_i is " + KNOWN, "proved"),
        (r"\mathbb{E}_t[\sum_j a_j Y] = \sum_j \mathbb{E}_t[a_j] Y", "Y random; a_i is " + KNOWN, "refuted"),
        (r"\mathbb{E}_t[Y] = \mathbb{E}[Y]", r"Y is independent of \mathcal{F}_t; a is " + KNOWN, "proved"),
        (r"\mathbb{E}[(g - \bar g)^2] = \mathrm{Var}(g)", r"g random; \mathbb{E}[g] = \bar g", "proved"),
        (r"\mathbb{E}[\bar X Y] = \bar X \mathbb{E}[Y]", r"X_i, Y random; \bar X is fixed", "proved"),
        (r"\mathbb{E}[(x - x^*)^2] \ge \mathrm{Var}(x)", "x random", "proved"),
        (r"\sum_i a_i - b = \sum_i (a_i - b)", "b > 0", "refuted"),
        (r"|a| + 2 |b| - |a| |b| \ge -|a b|", "", "proved"),
        (r"|a - |b|| + |1 + |a| + b| \ge 0", "", "proved"),
        (r"3 \cdot \frac12 + 2 \frac{1}{a} \le 4", r"a \ge 1", "proved"),
        (r"p_\text{1} + q_{\mathrm{1}, 2} + a^\text{2} = q_{1,2} + p_1 + a a", "", "proved"),
        (r"T^\frac{1}{2} \le T", r"T \ge 1", "proved"),
        (r"r^{[k+1]} \le r^{[k]}", r"0 < r^{[1]} \le 1", "refuted"),
        (r"r^{\{k+1\}} \le r^{\{k\}}", r"0 < r^{\{1\}} \le 1", "refuted"),
        (
            r"f(w^{[t+1]}) \le f(w^{[t]})",
            r"f is L-smooth; w^{[t]} \in \mathbb{R}^d; w^{[t+1]} = w^{[t]} - \frac1L \nabla f(w^{[t]})",
            "proved",
        ),
        (r"{a + b \over 2} \le \max(a, b)", "", "proved"),
        (r"F^2(u) \ge 2 F(u) - 1", r"F is differentiable; u \in \mathbb{R}^d", "proved"),
        (r"\|\nabla f(u) - \nabla f(v)\| \le L \|f(u) - f(v)\|", r"f is L-smooth; u, v \in \mathbb{R}^d", "refuted"),
        ("‖x − y‖² ≤ 2‖x‖² + 2‖y‖²", r"x, y \in \mathbb{R}^d", "proved"),
        ("e^{x} > 1 + x", "x = 2^{-60}", "proved"),
        # A function is not linear, an iterate is no power, and an unread term keeps its indices
        ("F_i(2 x) = 2 F_i(x)", "F is convex", "unknown"),
        (r"\Pi_\Theta(2 x) = 2 \Pi_\Theta(x)", r"\Pi is a projection", "unknown"),
        (r"\mathbb{E}[F_\xi(x)] = F_\xi(x)", r"\xi random; F_\xi is convex", "unknown"),
        (r"\mathbb{E}[X a_k] = a_k \mathbb{E}[X]", "k, X random", "unknown"),
        ("log(x + y) = log(x) + log(y)", "x, y > 0", "refuted"),
        ("Var(2 X) = 2 Var(X)", "X random", "refuted"),
        ("E[X Y] = X E[Y]", "X, Y random", "refuted"),
        (r"\operatorname{clip}(2 x) = 2 \operatorname{clip}(x)", "x > 0", "unknown"),
        (r"|x| = \begin{cases} x & x \ge 0 \\ -x & x < 0 \end{cases}", "", "unknown"),
        (r"a \le a \text{sign}(b)", "", "refuted"),
        (r"1 \le 2\,\text{OPT}", "", "unknown"),
        (r"\overset{\sim}{x} = x", "", "unknown"),
        (r"\underset{i}{\max}(a_i) = a_i", "", "refuted"),
        (r"\max\{a_i\} = \min\{a_i\}", "", "unknown"),
        (r"\frac{d}{dx} x^2 = 2x", "x > 0", "unknown"),
        (r"\sum_i \mathbb{E}_{\xi \sim D_i}[X] = N \mathbb{E}_{\xi \sim D_i}[X]", "X random", "unknown"),
        (r"\sum_{k=1}^K \beta_1^k \le K", r"0 < \beta_1 < 1", "unknown"),
        (r"\sum_{t=1}^T \rho^{(T-t)} \le T", r"0 < \rho < 1", "unknown"),
        ("V^0 = 1", r"V^{t+1} \le V^t", "unknown"),
        ("f_i(a + b) + f_i(a - b) = f_i(a + a)", "", "unknown"),
        (r"\mathcal{C}(x + y) = \mathcal{C}(x) + \mathcal{C}(y)", r"x, y \in \mathbb{R}^d", "unknown"),
        (r"\mathbb{E}[Q(2 a)] = 2 \mathbb{E}[Q(a)]", "Q random", "unknown"),
        (r"\theta(t + 1) - \theta(t) = \theta(t) - \theta(t - 1)", "", "unknown"),
        (r"\langle \Delta x, y \rangle = \langle x, \Delta y \rangle", r"x, y \in \mathbb{R}^d", "unknown"),
        (r"\sigma(a + b) = \sigma(a) + \sigma(b)", r"\sigma > 0", "unknown"),
        (r"\nabla f(x; \xi) = 0", "", "unknown"),
        (r"\operatorname{sign} a \cdot b = a \operatorname{sign} b", "", "refuted"),
        (r"Q\{a + b\} = Q\{a\} + Q\{b\}", "", "unknown"),
        (r"\norm[\infty]{x} = \norm[\Big]{x}", r"x \in \mathbb{R}^d", "refuted"),
        (r"\mathbb{E}[X Y] = \mathbb{E}[X] \mathbb{E}[Y]", "", "unknown"),
        ("C(a^2) - C(b^2) = C(a^2 - b^2)", "", "unknown"),
    ],
)
def test_it_is_read_as_meant(step, given, verdict):
    assert decide_step(posed(step, given)).verdict == verdict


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
        (r"\mathbb{E}[X Y] = \mathbb{E}[X] \mathbb{E}[Y]", "X random", "nothing random"),
        (r"x^2 \ge x \quad \text{if } x \ge 1", "", "is assumed, as the display says"),
        (r"x^2 \ge 0 \quad \text{and so } x = 1", "", "neither checked nor assumed"),
        (r"\mathbb{E}[\hat X - X] = \mathbb{E}[\hat X] - X", r"\hat X random", "a name like it is random"),
        (r"t a_t \ge 0", r"a_t \ge 0 for t \ge 1", r"checked for t \ge 1"),
        (r"\mathbb{E}[X - \mu_X] = 0", r"X random; \mathbb{E}[X] = \mu_X", "not a random index"),
    ],
)
def test_a_reading_that_may_surprise_is_noted(step, given, note):
    (unposed,) = steps_in(read_document(step), [given])
    assert any(note in each for each in unposed.notes(unposed.problems()[0]))


@pytest.mark.parametrize(
    ("text", "given", "cause"),
    [
        (r"x^2 \ge x, \qquad x \ge 1", "", "may be a (condition|premise)"),
        (r"x^2 \ge x \;\; x \ge 1", "", "may be a (condition|premise)"),
        (r"x^2 \ge x \qquad (x \ge 1)", "", "may be a condition on it; then it holds"),
        (r"x^2 \ge x \\ \text{where } x \ge 1", "", "may be a (condition|premise)"),
        (r"x > 1 \\ \Rightarrow x^2 > 1", "", "premise"),
        (r"a \le C \quad \text{for some } C", "", "condition"),
        (r"X = 0 \text{ in expectation}", r"X random; \mathbb{E}[X] = 0", "condition"),
        (r"\sum_j a_j \ge 0 \quad \text{if } a_i \ge 0", "", "condition"),
        (r"\mathbb{E}[X] \ge 0 \quad \text{whenever } X \ge 0", "X random", "condition"),
        (r"a &= a & b &= b \\ &= 1 a & &= 1 b", "", "any of the formulas above"),
        (r"a b + a c &= a \\ &\qquad (b + c) \\ &= (c + b) a", "", "may go on"),
        (r"\sum_{t=1}^T r_t - r_{t+1} = r_1 - r_{T+1}", "", "a sum may take in more"),
        (r"\sum_{t=1}^T r_t - b \ge 0", r"r_t \ge b", "a sum may take in more"),
        (r"\sum_{s=1}^t a_s \ge 0", r"a_t \ge 0", "for every t"),
        (r"\frac1n \sum_i a = a", "", "Write its limits"),
        (r"\sum_t (r_t - r_{t+1}) = r_0 - r_T", "", "Write its limits"),
        (r"\sum_{t=0}^T \mathbb{E}[r_t - r_{t+1}] \le r_0", r"r_t random; r_{t+1} \ge 0", "is fixed"),
        (r"|x_j| \le \|x\|", r"x \in \mathbb{R}^d", "coordinate"),
        ("A_{ij} = A_{ji}", r"A \in \mathbb{R}^{d \times d}; A is symmetric", "coordinate"),
        ("x'y = y'x", r"x, y \in \mathbb{R}^d", "transpose"),
        (r"\|I x\|^2 = \|x\|^2", r"x \in \mathbb{R}^d", "taken as a matrix"),
        (r"a_{t+1} \ge 0", r"a_t \ge 0", "for every t"),
        (r"F(b) \le 1", r"F is convex; F(a) \le 1", "for every a"),
        (r"F(a) - F(b) \le |a - b|", r"|\nabla F(w)| \le 1 for all w", "own points"),
        (r"1 / N^2 \le 1 / N", "", "number of clients"),
        (r"a \nleq a", "", "not a relation"),
        (r"a^2 \le a \quad \text{with } a = 1", "", "condition"),
        (r"\[ 1 \le 2 \] \[ \quad - 5 \]", "", "the rest of the step before"),
        ("e > 2", "", "Euler"),
        (r"p_\text{a} + 1 = p_a + 1", "", "spelled another way"),
        (r"C(a + b) \ge a", "", "may be a function"),
        (r"\delta M \ge M", "", "a name by itself"),
        (r"\pi > 3", "", "any number"),
        (r"\epsilon < 1", r"\varepsilon < 1", "spelled another way"),
        (r"\mathbb{E}_t[a_t] = a_t", "a_t random", "σ-field"),
        (r"\mathbb{E}_t[a_{t-1}] = a_{t-1} + 0 a_t", "a_{t-1} random; a_t is " + KNOWN, "σ-field"),
    ],
)
def test_what_may_hold_as_it_was_meant_is_not_refuted(text, given, cause):
    reasons = []
    for step in steps_in(read_document(text), [given]):
        try:
            decision = decide_step(step.problems())
            assert decision.verdict != "refuted"
            reasons += [decision.reason] * (decision.verdict == "unknown")
        except Unreadable as error:
            reasons.append(str(error))
    assert re.search(cause, reasons[0])


@pytest.mark.parametrize(
    ("step", "given", "verdict"),
    [
        (r"\sum_j a_j = N - 1 + a_i", "", "proved"),
        (r"\sum_j a_j = N", "", "refuted"),
        ("a_i = 1", "", "refuted"),
        ("a_1 = 1", "", "refuted"),
        ("a_j = 1", "", "unknown"),
        (r"a_j = 1 \quad \forall j \ne i", "", "proved"),
        (r"\sum_i a_i = N + 1", "a_i = 2", "proved"),
        (r"\sum_j a_j \ge 2 N", r"a_i \ge 2", "refuted"),
        (r"\sum_i \sum_{j \ne i} a_j = N (N - 1)", "", "refuted"),
        (r"\sum_j b_j = 2 N", "b_i = 2", "unknown"),
        (r"\sum_j b_j = 2 N", "b_i = 2 for all i", "proved"),
        (r"\sum_j a_j b_j \le a_i b_i", r"b_j \le 0 for j \ne i", "proved"),
        (r"\sum_j b_j \le 0", r"b_j \le 0 for j \ne i", "refuted"),
        (r"\mathrm{Var}(\sum_j a_j X_j) = N - 1 + a_i^2", r"X_j independent; \mathrm{Var}(X_j) = 1", "proved"),
    ],
)
def test_a_given_may_be_for_the_other_clients(step, given, verdict):
    problems = posed(step, r"a_j = 1 for j \ne i", given)
    assert decide_step(problems).verdict == verdict
    assert verdict == "proved" or not Prover(problems[0]).proves(QUICK)
