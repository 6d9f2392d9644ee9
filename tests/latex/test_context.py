"""A definition is never refuted, and nor is a step that the text around it may bear on."""

import pytest

import gametools as gt

SQUARE = r"\[ (a + b)^2 \le a^2 + b^2 \]"


def verdicts(text):
    return " ".join(step.verdict for step in gt.steps(text).steps)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"We run the update \[ x_{t+1} = x_t - \eta g_t \]", "assumed"),
        (r"\[ x_0 = 0 \] \[ x_{t+1} = x_t - g_t \] \[ x_t - x_{t+1} = g_t \]", "assumed assumed proved"),
        ("% given: x_t, g_t \\in \\mathbb{R}^d\n\\[ x_{t+1} = x_t - g_t \\]", "assumed"),
        (r"\[ m := n + b \] \[ m + 1 = n + b + 1 \] \[ m + 1 = n + b \]", "assumed proved refuted"),
        (r"\[ n + b =: m \] \[ k = 2 m = m + m \] \[ k - b = 2 n + b \]", "assumed assumed proved proved"),
        (r"\[ y = 2 x \] \[ y = x + x \] \[ y = 3 x \]", "assumed proved refuted"),
        (r"\[ f(x) := x^2 \] \[ f \ge 0 \]", "assumed unknown"),
        (r"\[ y = \max_i a_i \] \[ y \ge a_1 \]", "assumed proved"),
        (r"\[ y = x \quad \text{if } x > 0 \] \[ y - x = 0 \]", "assumed unknown"),
        (r"\[ a \in [0, 1] \] \[ a^2 \le a \]", "unknown unknown"),
        # What may be a definition
        (r"\[ C(f^{\varepsilon}) = a + b \]", "unknown"),
        (r"\[ \delta M = a + b \]", "assumed"),
        (r"\[ OPT = a + b \] \[ OPT - a = b \]", "unknown unknown"),
        (r"\[ x^{k+1} = x^k - \eta g^k \]", "assumed"),
        ("% given: x_k \\ge 0\n\\[ x_{k+1} = x_k - g_k \\]", "unknown"),
        (r"\[ A_{ij} = A_{ji} \]", "unknown"),
        # What is none
        (r"\[ a = a + 1 \]", "refuted"),
        ("% given: a > 0\n\\[ a = 1 \\]", "refuted"),
        (r"\[ a = b \] \[ b = c \] \[ c = a + 1 \]", "assumed assumed refuted"),
        (r"Let $y$ be the sum. Then \[ y = 2 x \]", "unknown"),
        (r"\begin{proof} \[ y = 2 x \] \end{proof}", "unknown"),
        # Where a definition ends
        (r"\[ m := 1 \] \[ k := m \] \[ m := 2 \] \[ k - m = 0 \] \[ m < 2 \]", "assumed " * 3 + "unknown unknown"),
        ("\\[ m := 1 \\]\n% clear givens\n\\[ m > 0 \\]", "assumed refuted"),
        (r"First put \[ m := 1 \] Later, \[ m > 0 \]", "assumed proved"),
    ],
)
def test_definitions(text, expected):
    assert verdicts(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        r"Let $a \ge 0$ and $b \ge 0$. Then \[ ab = \sqrt{a^2 b^2} \]",
        r"\begin{align} \frac{a}{h} + a h &= 2a \tag{for $h = 1$} \end{align}",
        r"\begin{align} \frac{a}{h} + a h &\overset{h = 1}{=} 2a \end{align}",
        r"\[ a + \underbrace{b c}_{b = 0} = a \]",
        r"\[ a^2 \ge a \quad \text{as } a \text{ is whole} \]",
        rf"{SQUARE} da die Vorzeichen verschieden sind.",
        rf"\input{{setting}} {SQUARE}",
        f"% given: a > 0\n{SQUARE} since \\(b\\) is negative.",
        f"\\def\\loss{{b}}\n% given: a > 0\nHere $\\loss$ is negative. {SQUARE}",
        f"% given: a > 0\nHere b is negative. {SQUARE}",
        f"% given: a > 0\n\\begin{{assumption}} {SQUARE} \\end{{assumption}}",
        f"% given: a > 0\nSuppose that {SQUARE}",
        "Let $a > 0$",
    ],
)
def test_text_that_may_bear_on_a_step_stops_its_refutation(text):
    assert verdicts(text) != "refuted"


@pytest.mark.parametrize(
    "text",
    [
        SQUARE,
        rf"{SQUARE} \label",
        SQUARE.replace(r"\[", "$").replace(r"\]", "$"),
        rf"\documentclass{{article}} \begin{{document}} \section{{Let us see}} {SQUARE} \end{{document}}",
        r"\begin{align} (a + b)^2 \le a^2 + b^2 \quad \text{(by Young's rule)} \tag{Young} \end{align}",
        f"% given: a > 0\nThe complete square gives, for the client $z$, {SQUARE}",
        f"Let $b < 0$.\n% clear givens\n{SQUARE}",
        r"So we have \[ 1 + 1 = 3 \]",
    ],
)
def test_other_text_does_not(text):
    assert verdicts(text) == "refuted"


def test_definitions_are_no_claims():
    alone, used = gt.steps(r"\[ m := 1 \]"), gt.steps(r"\[ m := 1 \] \[ m > 0 \]")
    assert (alone.exit_code, alone.steps[0].reading, used.exit_code) == (3, "m := 1", 0)
    assert used.report().headline == "Proved: the one step holds, beside 1 definition."


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        (r"$f: \mathbb{R}^d \to \mathbb{R}$ with minimizer $x^*$", "proved"),
        (r"$f: C \to \mathbb{R}$ with minimizer $x^*$", "unknown"),
        (r"$f: \mathbb{R}^d \to \mathbb{R}$ with minimizer $x^*$ on the unit ball", "unknown"),
    ],
)
def test_a_function_may_come_with_its_minimizer(words, verdict):
    text = rf"We minimize a function {words}. Assume that $f$ is convex. Then \[ f(x^*) \le f(y) \]"
    assert gt.steps(text).steps[-1].verdict == verdict


def test_a_method_s_step_size_is_supposed():
    assert (
        gt.steps(r"Gradient descent with step size $h > 0$ iterates \[ x = y - h. \] So \[ x \le y \]").verdict
        == "proved"
    )


def test_a_minimizer_may_be_defined_in_a_sentence_with_a_condition():
    text = r"Let $f$ be convex. If $c > 0$, let \[ x^* := \arg\min_x f(x). \] Then \[ 2 f(x^*) = f(x^*) + f(x^*) \]"
    assert verdicts(text) == "assumed proved"


@pytest.mark.parametrize(
    "step",
    [
        r"(a + b)^2 + \sum_{j=1}^N (p_j - q_j) = a^2 + 2 a b + b^2",
        r"v^\top M v = \|v\|^2",
        r"g(u) - g(w) + (a + 1)^2 = a^2 + 2 a + 1",
        r"c - h(\hat\theta) + h(\hat\theta)^2 \le c + |h(\theta^*)| + h(\hat\theta)^2",
        r"w H v = \lambda w v",
        r"\frac{1}{\sum_i \frac{1}{x - c}} = \frac{x - c}{n}",
        r"O^{*}(\frac{L + L}{L / n}) = O^{*}(n)",
        r"r^4 - \epsilon \ge (1/3 - \epsilon/3)^2 - \epsilon",
        r"(1 - b)(1 - \eta b) \le (1 - b)(1 - \eta/2) \quad \text{(because $b \ge 1/2$)}",
    ],
)
def test_a_step_that_an_unread_premise_would_explain_is_not_suspect(step):
    assert verdicts(rf"With all that is known of these quantities, we get \[ {step} \]") == "unknown"


@pytest.mark.parametrize(
    ("step", "correction"),
    [
        (r"(x - y)^2 = x^2 - 2 x y + 2 y^2", "x^{2} - 2 x y + y^{2}"),
        (r"\eta_t (a + b) = \eta_t a + b", r"\eta_{t} a + b \eta_{t}"),
        (r"(W_n + 1)^2 = W_n^2 + 2 w_n + 1", "W_{n}^{2} + 2 W_{n} + 1"),
    ],
)
def test_a_slip_of_the_pen_is_suspect(step, correction):
    (found,) = gt.steps(rf"With all that is known of these quantities, we get \[ {step} \]").steps
    assert (found.verdict, found.correction.partition(" = ")[2]) == ("suspect", correction)


def test_a_series_of_matrices_is_not_read():
    (step,) = gt.steps(r"Let $A \in \mathbb{R}^{d \times d}$. So \[ (I - A)^{-1} = \sum_{i=0}^\infty A^i \]").steps
    assert (step.verdict, "only for numbers" in step.reason) == ("unknown", True)


def test_an_extreme_eigenvalue_is_a_function():
    (step,) = gt.steps(r"So \[ \lambda_{\max}(a b + c) = a b + c \]").steps
    assert (step.verdict, step.reading) == ("unknown", r"\lambda_{\mathrm{max}}(a b + c) = a b + c")


def test_a_transpose_may_be_set_in_any_style():
    assert verdicts(r"Let $x \in \mathbb{R}^d$. Then \[ x^{\text{\tiny\sffamily T}} x = \|x\|^2 \]") == "proved"


@pytest.mark.parametrize(
    "opening", [r"Let $x, y \in \mathbb{R}^{k \times k}$. Then", "% given: x, y \\in \\mathbb{R}^{k \\times k}\n"]
)
def test_a_letter_that_is_both_a_dimension_and_an_index_is_named(opening):
    (step,) = gt.steps(opening + r" \[ a_k x y = a_k y x \]").steps
    assert (step.verdict, step.reason) == ("unknown", "k is both a dimension and an index. Rename one")


def test_no_step_is_proved_against_a_declared_shape():
    (step,) = gt.steps(r"Let $x, y \in \mathbb{R}^{d \times m}$. Then \[ x y = y x \]").steps
    assert (step.verdict, "does not fit" in step.reason) == ("follows", True)


def test_an_equation_of_functions_is_no_definition_of_a_member():
    text = r"Let $f, g$ be convex. Hence $f = g$. Thus $f(x) > g(x)$. So \[ f(x) - 1 > g(x) \]"
    assert "fault" not in gt.steps(text).steps[-1].reason


@pytest.mark.parametrize(
    ("declaration", "step"),
    [
        (r"$a, b \in \mathbb{S}^n_+$", "a b = b a"),
        (r"$a, b \in \mathbb{R}^{(n+1) \times (n+1)}$", "(a + b)^2 = a^2 + 2 a b + b^2"),
        (r"$a$ and $b$ be square matrices", "a b = b a"),
        (r"$f: \mathbb{R}^d \to \mathbb{R}^{d \times d}$", "f(x) f(y) = f(y) f(x)"),
    ],
)
def test_matrices_do_not_commute_because_their_declaration_is_unread(declaration, step):
    assert verdicts(rf"Let {declaration}. Then \[ {step} \]") == "unknown"
    assert verdicts(rf"Let {declaration}. Then \[ 2 (a + f(x)) = 2 f(x) + 2 a \]") == "proved"
