import re
from contextlib import suppress
from random import Random

import pytest

from gametools import InputError, steps
from gametools.formulas.printing import latex
from gametools.latex.displays import read_document
from gametools.latex.document import steps_in
from gametools.latex.tokens import Unreadable, tokenize
from tests.prover.posing import CORPUS, HERE, VECTORS, posed


def readings(text, *givens):
    return [(step.line, latex(step.problems()[0].step)) for step in steps_in(read_document(text), givens)]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (r"\left\| x \right\|_2^2", r"\|x\|^2"),
        ("||x||^2", r"\|x\|^2"),
        ("|a||b|", r"\lvert a \rvert \lvert b \rvert"),
        (r"\bigl\lVert x \bigr\rVert^{2}", r"\|x\|^2"),
        (r"\left< x, y \right>", r"\langle x, y \rangle"),
        (r"x \cdot y", r"\langle x, y \rangle"),
        (r"x^T y + x^{\mathsf{T}} y", r"x^\top y + x^\top y"),
        (r"\tfrac12 a", r"\frac{1}{2} a"),
        (r"\underbrace{a + b}_{=: A} + \textcolor{red}{c}", "a + b + c"),
        (r"{a_t}^2 + {\left( a + b \right)}^2", "a_t^2 + (a + b)^2"),
        (r"\sum\limits_{j \in [N] \setminus \{i\}} a_j", r"\sum_{j \ne i} a_j"),
        (r"\sum_{\substack{j=1 \\ j \neq i}}^N a_j", r"\sum_{j \ne i} a_j"),
        (r"\sum_{i \neq j} a_i a_j", r"\sum_j \sum_{i \ne j} a_i a_j"),
        (r"\sum_i a_i + b", r"(\sum_i a_i) + b"),
        (r"\mathrm{E}[X] + \text{Var}(X) + \mathbb E X^2", r"\mathbb{E}[X] + \operatorname{Var}[X] + \mathbb{E}[X^2]"),
        (r"a^\star + a_\text{max} + e^{-a}", r"a^* + a_{\max} + \exp(-a)"),
        (r"\sum_{k=0}^{K} q^k + q", r"\sum_{k=0}^{K} (q)^{k} + q"),
        ("γ − 2·α", r"\gamma - 2 \alpha"),
    ],
)
def test_spellings_read_alike(written, plain):
    assert readings(written + " = 0", VECTORS, "X random") == readings(plain + " = 0", VECTORS, "X random")


@pytest.mark.parametrize(
    ("formula", "first", "second"),
    [
        ("a/bc", r"\frac{a}{b} c", r"\frac{a}{b c}"),
        (r"\mathbb{E}[X]^2", r"(\mathbb{E}[X])^{2}", r"\mathbb{E}[X^{2}]"),
        (r"\mathbb{E}(X)^2", r"(\mathbb{E}[X])^{2}", r"\mathbb{E}[X^{2}]"),
        (r"\mathbb{E} X Y", r"\mathbb{E}[X] Y", r"\mathbb{E}[X Y]"),
        (r"\mathbb{E} X \cdot Y", r"\mathbb{E}[X] Y", r"\mathbb{E}[X Y]"),
        (r"\log a / 2", r"\frac{\ln(a)}{2}", r"\ln(\frac{a}{2})"),
        ("x y", r"\langle x, y \rangle", r"x y^{\top}"),
        ("x + 1", "x is a vector", "1 is a number"),
    ],
)
def test_what_has_two_readings_is_refused_with_both(formula, first, second):
    with pytest.raises(Unreadable, match=f"{re.escape(first)}.*{re.escape(second)}"):
        posed(formula + " = 0", VECTORS, "X, Y random")


def test_rows_are_joined_into_chains():
    text = r"""Prose with $a = 1$ and 5\% of \verb|\[| in it.
\begin{align}
  a &= b \label{one} \\  % c = 1
    &\quad + c && \text{(since $c \le 1$)} \nonumber \\[1ex]
    &\stackrel{(a)}{\leq} \left( d \right. \\
    &\qquad \left. - 1 \right) \tag{*} \\
  -f &< g, \quad h > 0 \\
  p &= q & r &= s.
\end{align}
\iffalse \[ 1 = 2 \] \fi
$$ u \ge v \quad \forall u $$"""
    assert readings(text) == [
        *[(3, "a = b + c"), (5, r"b + c \le d - 1"), (7, "-f < g"), (7, "h > 0")],
        *[(8, "p = q"), (8, "r = s"), (11, r"u \ge v")],
    ]


@pytest.mark.parametrize(
    ("row", "reading"),
    [
        (r"a \leq{}& (b + c)^2 \qquad \text{(Young)}", r"a \le (b + c)^{2}"),
        (r"a &\le& (b) \quad (\text{by } \eqref{x})", r"a \le b"),
        (r"a \le 2 \quad (b + c)", r"a \le 2 (b + c)"),
        (r"a \le b \quad \text{since } b \ge 0 \qquad (1)", r"a \le b"),
        (r"a \le b + \quad \text{by Young} \\ & c \quad \mathrm{(ii)}", r"a \le b + c"),
    ],
)
def test_a_remark_is_dropped_and_nothing_else(row, reading):
    assert readings(row) == [(1, reading)]


def test_e_is_a_name_if_a_given_makes_it_one():
    assert readings("e^2 = e", "e > 0") == [(1, "e^{2} = e")]
    assert readings("e^2 = e") == [(1, r"\exp(2) = \exp(1)")]


def test_macros_are_expanded_as_they_stand_at_each_display():
    text = r"""\newcommand{\two}[2][a]{#1 + #2} \def\be{\begin{equation}} \def\ee{\end{equation}}
\let\oldle\le \renewcommand{\le}{\oldle}
\be \two{b} \le \two[c]d \ee
\renewcommand{\two}{2} \[ \two = 2 \]"""
    assert readings(text) == [(3, r"a + b \le c + d"), (4, "2 = 2")]


def test_a_given_holds_from_its_line_until_it_is_cleared():
    text = "\\[ a = 1 \\]\n% given: a > 0, b < 1\n\\[ a = 2 \\]\n% clear givens\n\\[ a = 3 \\]"
    assert [len(step.givens) for step in steps_in(read_document(text), ["c > 0"])] == [1, 3, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (r"\def\a{\a} \[ \a = 1 \]", "expands past"),
        (r"\newcommand{\a}[1]{\a{#1#1}} \[ \a x = 1 \]", "expands past"),
        (r"\def\a{\b x} \def\b{\a y} \a = 1", "expands past"),
        ("(" * 5000 + "a" + ")" * 5000 + " = a", "nesting"),
        (r"\[ a = a \]" * 2001, "number of steps"),
        ("\\begin{align} a = b\n", "never ends"),
        ("% given: F is nice\n a = b", "line 1"),
    ],
    ids=range(7),
)
def test_input_past_a_limit_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        steps_in(read_document(text), [])


def test_a_reading_reads_as_itself():
    for case in CORPUS:
        ((_, reading),) = readings(case["step"], *case["given"])
        assert readings(reading, *case["given"]) == [(1, reading)]


def scrambled(text, words, random):
    """``text`` with a few tokens deleted, doubled or replaced."""
    parts = re.findall(r"\\[a-zA-Z]+ ?|\\.|.", text, re.DOTALL)
    for _ in range(random.randint(1, 3)):
        place = random.randrange(len(parts))
        parts[place] = random.choice(["", parts[place] * 2, random.choice(words), parts[place] + random.choice(words)])
    return "".join(parts)


def fuzz(count, seed):
    """The problems of the scrambled texts that can be read. Any error but a refusal escapes."""
    random, document = Random(seed), (HERE / "literature.tex").read_text("utf-8")
    words = sorted({token.text + " " for token in tokenize(document) if token.text[0] != "%"} | {*"#$&'é²\0"})
    preamble, *sections = document.removesuffix("\\end{document}\n").split("% clear givens")
    for _ in range(count):
        case = random.choice(CORPUS)
        givens = [scrambled(given, words, random) if random.random() < 0.1 else given for given in case["given"]]
        text = scrambled(case["step"], words, random)
        if random.random() < 0.1:
            head = preamble.partition("\\section")[0]
            text, givens = scrambled(head + random.choice(sections), words, random), []
        with suppress(InputError):
            for step in steps_in(read_document(text), givens):
                with suppress(Unreadable):
                    yield step.problems()


def test_scrambled_text_is_read_or_refused():
    assert len([latex(problems[0].step) for problems in fuzz(800, seed=0)]) > 50


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        (r"a \le b \Rightarrow a + 1 \le b + 1", ["unknown", "proved"]),
        (r"\begin{align} & 2 a \le b \\ \implies \quad & a \le b / 2 \end{align}", ["unknown", "proved"]),
        (r"a \le b \Rightarrow a + 1 \le b", ["unknown", "unknown"]),
        (r"a > 1 \iff a > 0", ["unknown", "unknown"]),
        (r"a > 1 \Leftarrow a > 0", ["unknown", "unknown"]),
        (r"a < a \Rightarrow a > 0", ["unknown", "unknown"]),
        (r"\begin{align} c + \\ a \ge 1 \\ \Rightarrow a \ge 0 \end{align}", ["unknown", "unknown"]),
        (r"\begin{align} a < -1 \quad \text{or} \\ a > 1 \\ \Rightarrow a > 0 \end{align}", ["unknown"] * 3),
        (r"\[ \min_{x \in C} f(x) \] \[ a \le a \]", ["proved"]),
        (r"\begin{align} a + b &= b + a \\ &\vdots \end{align}", ["proved"]),
    ],
)
def test_what_is_implied_is_checked_under_its_premise(text, verdicts):
    assert [step.verdict for step in steps(text).steps] == verdicts
