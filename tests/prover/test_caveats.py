"""Among prose, a step that is false as its author may mean it is never plainly proved."""

import pytest

import gametools as gt


def last(step, before="We have"):
    return gt.steps(rf"{before} \[ {step} \]").steps[-1]


@pytest.mark.parametrize(
    ("step", "caveat"),
    [
        (r"\mathbb{E}[\langle g_t, m_t \rangle] = \langle g_t, \mathbb{E}[m_t] \rangle", "g_{t} is taken as known"),
        (r"\mathbb{E}[\eta_t g_t] = \eta_t \mathbb{E}[g_t]", r"\eta_{t} is taken as known"),
        (r"\mathbb{E}_t[g_{t+1} + g_t] = g_t + \mathbb{E}_t[g_{t+1}]", "g_{t} is taken as known"),
        (r"\|A + B\|^2 + \|A - B\|^2 = 2 \|A\|^2 + 2 \|B\|^2", "no matrices"),
        (r"\mathbb{E}[U V] = U \mathbb{E}[V]", "U is taken as known"),
        (r"\|f\|_\infty \le \|f\|_2", "no function"),
        ("u(a + b) = u(a - c) + u(b + c)", "no function"),
        ("V(x + y) - V(x - y) = V(y + y)", "no function"),
        (r"\sum_{s=1}^{t-1} a_s^2 + t \ge 2", "a sum is empty"),
    ],
)
def test_a_proof_that_needs_a_narrow_guess_only_follows(step, caveat):
    found = last(step)
    assert found.verdict == "follows"
    assert caveat in found.reason


@pytest.mark.parametrize(
    "step",
    [
        r"\mathbb{E}[\eta g_t] = \eta \mathbb{E}[g_t]",
        r"\mathbb{E}_t[\nabla f(x_t) + g_t] = \nabla f(x_t) + \mathbb{E}_t[g_t]",
        r"\mathbb{E}\|g_t - x_t\|^2 + \|x_t\|^2 \ge 0",
        r"\|A + B\| \le \|A\| + \|B\|",
        r"\sum_{s=1}^{t-1} a_s^2 + t \ge 1",
    ],
)
def test_one_that_does_not_is_proved(step):
    assert last(step).verdict == "proved"


@pytest.mark.parametrize(
    ("before", "step"),
    [
        ("So", r"\sum_{l=1}^L w_{lmn} = L w_{lmn}"),
        ("So", r"\sum_{t=1}^T x_{\bar t} = T x_{\bar t}"),
        ("So", r"\sum_{i=1}^n x_{\text{client i}} = n x_{\text{client i}}"),
        ("So", r"\sum_{x \in S} x_j = |S| x_j"),
        ("So", r"\sum_{f \in F} f(x) = |F| f(x)"),
        ("So", r"\sum_x x \ge 1"),
        ("So", r"\sum_{m=1}^M \mathbb{E}_{\xi \sim D_m}[f(\xi)] = M \mathbb{E}_{\xi \sim D_m}[f(\xi)]"),
        ("So", r"\mathbb{E}_{x \sim p}[f(x)] = \mathbb{E}_{x \sim p'}[f(x)]"),
        ("So", r"\mathbb{E}[\mathbb{E}_Q[X]] = \mathbb{E}[X]"),
        (r"Assume $\mathbb{E}_t[\nabla f_t(x_t)] = h$. So", r"\mathbb{E}_t\|\nabla f_t(x_t) - h\|^2 = 0"),
        ("So", r"\nabla^2 f(x) \nabla^2 f(y) = \nabla^2 f(y) \nabla^2 f(x)"),
        ("So", "H(x) H(y) = H(y) H(x)"),
        ("So", r"u^1 + u^2 \ge u^1"),
        ("So", "b^{-i} b^{i} = 1"),
        ("Let $x > 1$. So", r"\log^{(2)} x = (\log x)^2"),
        ("So", r"\{x\} + \{y\} = \{x + y\}"),
        ("So", r"\arg\min_x \|x\|^2 + c - \arg\min_x \|x\|^2 = c"),
        ("Let $y = x^2$. So", r"\int_0^1 x y \, dx = y / 2"),
        ("So", "o_p(1) - o_p(1) = 0"),
        ("So", r"\tilde{\mathcal{O}}[n] - \tilde{\mathcal{O}}[n] = 0"),
        ("So", r"{\mathcal{C}}(x + y) = {\mathcal{C}}(x) + {\mathcal{C}}(y)"),
        ("So", "Q{(x)} + Q{(y)} = Q{(x + y)}"),
        ("So", "(f + g)(x + y) = (f + g)(x) + (f + g)(y)"),
        ("So", r"(\nabla f)(x + y) = (\nabla f)(x) + (\nabla f)(y)"),
        ("So", r"\mathbb{E}[\mathbb{E}^2[X]] = \mathbb{E}[X]"),
        ("So", r"\mathbb{E}[\sum_{k=1}^{\tau_i} a_k] = \sum_{k=1}^{\tau_i} \mathbb{E}[a_k]"),
        (r"Assume $a_k \ge 0$ for all $k \ge 1$. So", r"\sum_{k=0}^{\tau_i} a_k \ge 0"),
        ("So", "tr(A B) = t r A B"),
    ],
)
def test_what_hides_an_index_a_law_or_an_operator_proves_nothing_false(before, step):
    assert last(step, before).verdict not in ("proved", "follows")


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        (r"\log 8 = 3", "unknown"),
        (r"\ln 8 = 3", "refuted"),
        (r"\sqrt{2} = 1.414", "unknown"),
        ("1/3 = 0.35", "refuted"),
    ],
)
def test_a_base_or_a_rounding_is_no_slip(step, verdict):
    assert gt.steps(step).verdict == verdict


@pytest.mark.parametrize(
    ("step", "words", "verdict"),
    [
        (
            r"\mathbb{E}[\sum_{t=1}^\tau X_t] = \sum_{t=1}^\tau \mathbb{E}[X_t]",
            r"where $\tau$ is a stopping time",
            "follows",
        ),
        (r"\|X\|_2 \le \|X\|_1", "for matrices $X$", "follows"),
        (r"\log 8 < 3", "where logarithms are to base two", "follows"),
        (r"\sum_{i=1}^n a_i^2 \ge a_j^2", "for $j > n$", "follows"),
        (r"2 a b \le a^2 + b^2", "where we used Young's inequality", "proved"),
        (r"2 a b \le D", "where $D = a^2 + b^2$ is the squared length", "proved"),
        (r"2 a b \le a^2 + b^2", "for all $a$ and $b$", "proved"),
    ],
)
def test_unread_words_after_a_step_may_change_its_meaning(step, words, verdict):
    assert gt.steps(rf"We have \[ {step} \] {words}.").steps[-1].verdict == verdict
