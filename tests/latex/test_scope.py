"""A step of a paper is proved under what its prose puts in force there, and under nothing else."""

import pytest

import gametools as gt

ROOT = r"\[ \sqrt{a^2} = a \]"  # true just for a ≥ 0
HOLDS = ("proved", "follows")


def env(name, text, title=""):
    return rf"\begin{{{name}}}{title and f'[{title}]'} {text} \end{{{name}}}" + "\n"


def last(text):
    return gt.steps(text).steps[-1]


LEMMA = env("lemma", r"\label{l} Let $a > 0$. Then \[ a^3 > 0 \]")
ASSUMPTION = env("assumption", r"\label{A} We have $a > 0$.")
RULE = r"We run \[ x_{t+1} = x_t - \eta g_t. \] "


@pytest.mark.parametrize(
    "text",
    [
        f"Let $a > 0$. Then {ROOT}",
        f"Let $a$ be a positive number. Then {ROOT}",
        f"If $a > 0$, then {ROOT}",
        f"For any $a \\in (0, 1)$, {ROOT}",
        f"We get {ROOT} where $a > 0$.",
        f"Пусть $a > 0$. Тогда {ROOT}",
        ASSUMPTION + env("lemma", ROOT),
        ASSUMPTION + env("lemma", rf"Under Assumption \ref{{A}}, {ROOT}"),
        LEMMA + env("proof", ROOT),
        LEMMA + r"\section{Other} Let $a < 0$. \appendix \section{Proof of Lemma \ref{l}} First, " + ROOT,
        LEMMA + env("lemma", "Let $a < 0$.") + env("proof", ROOT, r"Proof of \cref{l}"),
        env("proof", rf"Case 1: $a < 0$. \[ |a| = -a. \] Case 2: $a \ge 0$. {ROOT}"),
        r"Set $b = 1$. Now choose $b = 2$. Then \[ b^2 = 4 \]",
        RULE + r"So \[ \sum_{s=0}^{T-1} \eta g_s = x_0 - x_T \]",
        r"Define \[ v(y, c) = c y. \] Then \[ v(a + b, 2) = 2 a + 2 b \]",
        r"Define \[ v(y) = 2 y. \] For any $y \in \mathbb{R}$, \[ 2 v(y) = 4 y \]",
        r"So \[ c + \underbrace{a + b}_{=: s} = a + b + c. \] Hence \[ 2 s - a = a + 2 b \]",
        env("theorem", r"The method with \[ \eta = 1/2 \] converges at the rate \[ 4 \eta^2 = 1 \]"),
        r"Let $f$ be convex. Then \[ f(y) \ge f(x) + \langle \nabla f(x), y - x \rangle \]",
        r"Assume that $\|\nabla f(x)\| \le G$ for all $x$. Then \[ \|\nabla f(y_t)\|^2 \le G^2 \]",
    ],
)
def test_what_is_in_force_proves(text):
    assert last(text).verdict == "proved"


@pytest.mark.parametrize(
    "text",
    [
        LEMMA + ROOT,
        LEMMA + env("proof", r"Clear.") + env("lemma", ROOT),
        LEMMA + env("proof", r"Clear.") + rf"By Lemma \ref{{l}}, {ROOT}",
        env("proof", r"Let $a > 0$. Then \[ a^3 > 0. \]") + ROOT,
        env("example", "Let $a > 0$.") + ROOT,
        env("proof", rf"Case 1: $a > 0$. \[ a^3 > 0. \] Case 2: the rest. {ROOT}"),
        env("proof", rf"Suppose $a > 0$. Then \[ a^3 > 0. \] Otherwise, {ROOT}"),
        env("lemma", rf"If $a > 0$, then \[ a^3 > 0. \] Always, {ROOT}"),
        env("lemma", env("enumerate", rf"\item Let $a > 0$. Then \[ a^3 > 0. \] \item {ROOT}")),
        env("definition", r"A number is good if \[ a > 0. \]") + ROOT,
        ASSUMPTION + env("assumption", r"\label{B} $b > 0$.") + env("lemma", rf"Under Assumption \ref{{B}}, {ROOT}"),
        rf"\section{{One}} Let $b > 0$. \section{{Two}} Suppose $a > 0$. \section{{Three}} {ROOT}",
        rf"If $a > 0$, we are done. In general {ROOT}",
        rf"Let $a > 0$. Now let $a$ be any real number. Then {ROOT}",
        rf"Let $a > 0$. For all $a \in \mathbb{{R}}$, {ROOT}",
        rf"We do not assume that $a > 0$. {ROOT}",
        rf"Suppose $a > 0$ or $a < -1$. Then {ROOT}",
        rf"We want to show \[ a > 0. \] Note that {ROOT}",
        rf"Let $a > 0$ and $a < 0$. Then {ROOT}",
        r"Set $b = 1$. Now choose $b = 2$. Then \[ b^2 = 1 \]",
        env("proof", r"Suppose that $r_t \le 1$. Then \[ r_{t+1} \le 1 \]"),
        env("proof", r"Suppose that $a_i \le 0$. Then \[ \sum_{i=1}^n a_i \le 0 \]"),
        r"Assume $r_t \le 1$ for all $t \ge 5$. Then \[ \sum_{t=1}^T r_t \le T \]",
        r"Assume $r_t \le 1$ for some $t$. Then \[ \sum_{t=1}^T r_t \le T \]",
        r"Assume $f(x) \ge 0$ for all $x > 0$. Then \[ f(y) \ge 0 \]",
        r"Let $\eta_g = 1$. Then \[ \eta_l^2 = 1 \]",
        r"Let $f$ be convex in its first argument. Then \[ f(y) \ge f(x) + \langle \nabla f(x), y - x \rangle \]",
        env("theorem", r"The iterates satisfy $r_t \le 1$ for all $t$.") + env("proof", r"We have \[ r_t \le 2 \]"),
        env("theorem", r"Given $c > 0$, the method returns $a$ with $a \ge c$.") + env("proof", ROOT),
        env("theorem", r"There is a $c > 0$ such that $a \ge c$.") + env("proof", ROOT),
        env("proof", rf"Assume to the contrary that $a > 1$. Then \[ a^2 > 1. \] But we know better. So {ROOT}"),
        env("proof", rf"($\Rightarrow$) Let $a > 1$. Then \[ a^2 > 1. \] ($\Leftarrow$) We get {ROOT}"),
        env("proof", r"Without loss of generality $a \ge 0$. Then \[ a^3 \ge 0. \]") + ROOT,
        rf"For example, let $a = 1$. Then \[ a^2 = 1. \] Next, {ROOT}",
        rf"\section{{Experimental setup}} We set $a = 1$. \section{{Analysis}} {ROOT}",
        r"Assume that each honest client $i$ has $r_i \le 1$. Then \[ \sum_{i=1}^n r_i \le n \]",
        rf"Let $E$ be the event that $a > 0$. Then {ROOT}",
        rf"Many works assume that $a > 0$. We have {ROOT}",
        rf"Let $a > 0$, $b > a$ and $b < 0$. Then {ROOT}",
        rf"\sout{{Let $a > 0$.}} \ifthenelse{{\boolean{{long}}}}{{Let $a > 0$.}}{{}} Then {ROOT}",
        r"\newcommand{\p}{b} {\renewcommand{\p}{a} Let $\p > 0$.} Then \[ |\p| = \p \]",
        r"Let $z \in \mathbb{C}$. Then \[ |z|^2 = z^2 \]",
        r"Let $\|\cdot\|$ be any norm. Then \[ \|x + y\|^2 + \|x - y\|^2 = 2 \|x\|^2 + 2 \|y\|^2 \]",
        env("proof", r"By induction, \[ h(r_t) \le 1. \] So \[ 2 h(r_{t-1}) \le 2 \]"),
        r"Define \[ u(b_i) = \sum_j b_j. \] Then \[ u(c) - u(b_i) = 0 \]",
    ],
)
def test_nothing_else_does(text):
    assert last(text).verdict not in HOLDS


@pytest.mark.parametrize("proof", [env("proof", "{}"), r"\section{Proof of Lemma \ref{l}} {}", "To see this, {}"])
def test_a_lemma_never_proves_itself(proof):
    text = env("lemma", r"\label{l} \[ h(a) \le 1 \]") + proof.replace("{}", r"\[ h(a) \le 1. \] ")
    assert {step.verdict for step in gt.steps(text).steps} == {"unknown"}


def test_two_lemmas_do_not_prove_each_other():
    lemmas = env("lemma", r"\label{a} \[ h(a) \le 1 \]") + env("lemma", r"\label{b} \[ 2 h(a) \le 2 \]")
    first = env("proof", r"By Lemma \ref{b}, \[ 3 h(a) \le 3 \]", r"Proof of \ref{a}")
    second = env("proof", r"By Lemma \ref{a}, \[ 4 h(a) \le 4 \]", r"Proof of \ref{b}")
    assert gt.steps(lemmas + first + second).steps[2].verdict == "unknown"


def test_a_step_follows_from_an_unproved_claim_and_lists_it():
    first, second = gt.steps("We know\n\\[ h(a) \\le 1. \\]\nSo \\[ 2 h(a) \\le 3 \\]").steps
    assert (first.verdict, second.verdict, [use.line for use in second.uses]) == ("unknown", "follows", [2])


def test_a_slip_is_mended_and_serves_no_proof():
    text = r"Expanding gives \[ (a + b)^2 = a^2 + a b + b^2. \] Hence \[ 2 (a + b)^2 = 2 (a^2 + a b + b^2) \]"
    slip, after = gt.steps(text).steps
    assert (slip.verdict, slip.correction) == ("suspect", "(a + b)^{2} = a^{2} + 2 a b + b^{2}")
    assert after.verdict not in HOLDS


def test_a_step_is_refuted_only_if_all_that_bears_on_it_was_read():
    step = last(r"Let $a > 0$. Then \[ (a + 1)^2 = a^2 + a + 1 \]")
    assert (step.verdict, step.correction) == ("refuted", "(a + 1)^{2} = a^{2} + 2 a + 1")
    step = last("Let $a > 0$ be tiny.\nThen \\[ a^2 \\le a \\]")
    assert (step.verdict, [each.line for each in step.unread]) == ("unknown", [1])


def test_the_usual_sign_of_a_step_size_is_named_and_proves_nothing_outright():
    step = last(f"We use a step size $a$. Then {ROOT}")
    assert (step.verdict, [use.text for use in step.uses]) == ("follows", ["a > 0"])


def test_a_hypothesis_among_words_that_are_not_understood_proves_nothing_outright():
    step = last(f"Suppose, wishfully, that $a > 0$. Then {ROOT}")
    assert (step.verdict, step.reason) == ("follows", "the sentence at line 1 is taken to suppose a>0")


def test_a_definition_out_of_scope_is_offered_and_not_used():
    step = last(env("lemma", r"Let $k := a / b$. Then \[ b k = a. \]") + r"Later, \[ 2 b k = 2 a + 0 \cdot k \]")
    assert step.verdict == "unknown"
    assert step.missing_assumptions == ("k:=a/b",)


def test_one_name_in_place_of_another_is_mended_throughout():
    step = last(r"Let $s := m - a$ and $u := g - a$. So \[ \beta m + (1 - \beta) g = a + \gamma s + (1 - \gamma) u \]")
    assert step.correction.endswith(r"= a + \beta s + (1 - \beta) u")


def test_a_step_is_not_suspect_where_a_definition_of_its_names_is_not_read():
    text = r"Let $y := \prod_k w_k \cdot x$ and $m := 2 x$. Then \[ 2 y = m \]"
    assert last(text).verdict == "unknown"


def test_a_chain_relates_its_ends_if_it_holds_without_its_faulty_side():
    chain = r"So \[ h(a) \le (a + b)^2 = a^2 + a b + b^2 \le 2 a^2 + 2 b^2. \] Hence \[ h(a) \le 3 a^2 + 3 b^2 \]"
    assert [step.verdict for step in gt.steps(chain).steps] == ["unknown", "suspect", "proved", "follows"]


def test_unread_words_beside_a_step_stop_its_refutation():
    assert last(r"Let $a > 0$ and $b > 0$. At equilibrium, \[ 2 a = b \]").verdict == "unknown"


def test_a_given_overrules_the_text():
    assert gt.steps(rf"Let $a < 0$. Then {ROOT}", "a > 0").verdict == "proved"
