import re

import pytest
from matplotlib.mathtext import MathTextParser

import gametools as gt
from gametools.formulas.printing import prose_html, prose_latex


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a - (b - c) <= -(x + 1)^2", r"a - (b - c) \le -(x + 1)^{2}"),
        ("x/x/(y + 1) != 2*3", r"\frac{x}{x \cdot (y + 1)} \ne 2 \cdot 3"),
        ("(-x)^2*(x^2)^(1/3)", r"(-x)^{2} (x^{2})^{\frac{1}{3}}"),
        ("sqrt(0.1*μ₁) + 1e-9*a'^2", r"\sqrt{0.1 \mu_{1}} + 1 \cdot 10^{-9} (a')^{2}"),
        ("mu_bar + term + x__y", r"\bar{\mu} + \mathit{term} + \mathit{x\_\_y}"),
        ("sum(x_j)*ln(y)*sum_others(x_j)", r"(\sum_{j} x_{j}) \ln(y) \sum_{j \ne i} x_{j}"),
        ("x > 0 and (y < 1 or y > 2)", r"x > 0 \text{ and } (y < 1 \text{ or } y > 2)"),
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
