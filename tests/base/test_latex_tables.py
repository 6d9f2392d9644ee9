import pytest

import gametools as gt
from gametools.base.report import Table
from tests.games import mean_game

TABLE = Table(("client", "gain", "upper bound"), (("A & B", 3712.34, 1.26e-7), ("τ", -0.04449, float("inf"))))


def body(latex):
    return [line.removesuffix(r" \\") for line in latex.splitlines() if line.endswith(r"\\")]


def test_columns_are_chosen_and_rounded():
    latex = TABLE.to_latex(["upper_bound", "gain", "client"], digits=2)
    assert latex.startswith(r"\begin{tabular}{rrl}")
    assert body(latex) == [
        "upper bound & gain & client",
        r"$1.3 \times 10^{-7}$ & $3700$ & A \& B",
        r"$\infty$ & $-0.044$ & $\tau$",
    ]


def test_a_label_is_text_but_for_its_mathematics():
    assert body(TABLE.to_latex("gain", labels={"gain": "5% of $G_i$ & _"}))[0] == r"5\% of $G_i$ \& \_"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"columns": ["gian"]}, "'gain'"), ({"labels": {"cost": "c"}}, "no column 'cost'"), ({"digits": 0}, "digits")],
)
def test_a_wrong_argument_is_named(arguments, cause):
    with pytest.raises(gt.InputError, match=cause):
        gt.check(mean_game([3, 0, 0])).to_latex(**arguments)


def test_a_sweep_rounds_its_gains_but_not_its_settings():
    result = gt.sweep(mean_game([3, 0, 0]), {"payment.constant": [0.1, 0.10001]})
    latex = result.to_latex(columns=["payment.constant", "gain"], digits=2, labels={"payment.constant": "$C$"})
    assert body(latex) == ["$C$ & gain", "$0.1$ & $0.37$", "$0.10001$ & $0.37$"]  # 64/171
