import re

import pytest
from matplotlib.mathtext import MathTextParser

import gametools as gt
from gametools.formulas.typesetting import prose_html, prose_latex


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a - (b - c) <= -(x + 1)^2", r"a - \left(b - c\right) \le -\left(x + 1\right)^{2}"),
        ("x/x/(y + 1) != 2*3", r"\frac{x}{x \, \left(y + 1\right)} \ne 2 \cdot 3"),
        ("(-x)^2*(x^2)^(1/3)", r"\left(-x\right)^{2} \, \left(x^{2}\right)^{1/3}"),
        ("sqrt(0.1*μ₁) + abs(a')", r"\sqrt{0.1 \, \mu_{1}} + \left|a'\right|"),
        ("mu_bar + term + x__y", r"\bar{\mu} + \mathit{term} + \mathit{x\_\_y}"),
        ("sum(x_j)*ln(y)", r"\left(\sum_{j} x_{j}\right) \, \log\left(y\right)"),
    ],
)
def test_a_formula_is_set_as_it_was_typed(text, latex):
    assert prose_latex(f"`{text}`") == f"${latex}$"
    MathTextParser("path").parse(f"${latex}$".replace(r"\le ", r"\leq "))


@pytest.mark.parametrize(
    "make", [gt.derive, lambda: gt.prove("x**2/2 >= 0"), lambda: gt.prove("x**2/2 > 1"), lambda: gt.prove("x**2/x = x")]
)
def test_a_notebook_gets_mathematics(make):
    page = make()._repr_html_()
    assert "**" not in page
    assert r"\frac" in re.sub(r"<span class=.*?</span>", "", page)


def test_text_stays_text():
    page = prose_html(r"<b>$x$</b> and `\href{a}{b}` and `x<y`")
    assert "<b>" not in page
    assert re.sub(r"<span class=.*?</span>", "", page) == r"\(x &lt; y\)"
