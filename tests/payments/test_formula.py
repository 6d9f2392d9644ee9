"""A payment formula is parsed, and never run."""

import pytest

import gametools as gt
from gametools.base.errors import InputError
from gametools.payments.formula import read_charge
from tests.games import base_game


def payments(formula):
    changes = {"payment.formula": formula, "payment.balance": False}
    return gt.evaluate(base_game(changes), 0, [2, -1], engine="exact").payments


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("norm(m)^2", "norm2(m)"),
        ("norm(m)**2", "dot(m, m)"),
        ("2 × norm2(m) − 1·dot(m,\n\tmean)", "dot(m, 2*m - mean)"),
        ("norm2(N*mean - m)", "(N - 1)^2 * norm2(others)"),
        ("-2^2*norm2(m)", "0 - 4*norm2(m)"),
        ("2^3^2*norm2(m)/2/4", "64*norm2(m)"),
        ("(9 - 3 - 2)*norm2(-m/.5e1)", "norm2(m)*0.16"),
        ("4^-0.5*norm2(m - previous)^1", "norm2(m)/2 - dot(previous, m) + norm2(previous)/2"),
    ],
)
def test_arithmetic_has_its_usual_meaning(formula, same):
    assert payments(formula) == pytest.approx(payments(same))


@pytest.mark.parametrize(
    ("marked", "complaint"),
    [
        ("norm2(m - §maen)", "'mean'"),
        ("norm2(m§", r"expected '\)'"),
        ("norm2(m) +§", "the end"),
        ("2 §norm2(m)", "operator"),
        ("§m - mean", "is a vector"),
        ("norm2(m §+ 1)", "mixes a vector and a number"),
        ("m §* others", "dot"),
        ("1 §/ m", "divides by a vector"),
        ("m§^2", "norm2"),
        ("dot(m§)", "2 arguments"),
        ("norm2(m§, mean)", "one argument"),
        ("norm2(§N)", "takes a vector"),
        ("§1e999*norm2(m)", "too far from 1"),
        ("§", "the end"),
        ("1 + " * 40 + "§$", r"'\$'"),
    ],
)
def test_an_error_points_at_the_place(marked, complaint):
    place, text = marked.index("§"), marked.replace("§", "")
    with pytest.raises(InputError, match=complaint) as caught:
        read_charge(text)
    message, shown, pointer = str(caught.value).split("\n")
    assert f"at character {place + 1}," in message
    assert shown[pointer.index("^") :] == text[place:]


@pytest.mark.parametrize("code", ["open('ran', 'w')", "__import__('os').mkdir('ran')", "norm2(m); open('ran', 'w')"])
def test_code_is_not_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="at character"):
        base_game({"payment.formula": code})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "complaint"),
    [
        ("1+" * 600 + "1", "limit of 1,000"),
        ("(" * 400 + "1" + ")" * 400, "deep"),
        ("-" * 900 + "1", "deep"),
        ("1+" * 400 + "1", "chains"),
        ("9^9^9^9*norm2(m)", "too large"),
        ("((1.0000001^98)^98)^98", "too far from 1"),
        ("(-1)^0.5*norm2(m)", "undefined"),
        ("0^-1", "undefined"),
        ("norm2(m)/(N - 3)", "divides by zero"),
        ("norm2(m/0)", "divides by zero"),
    ],
    ids=lambda text: text[:20],
)
def test_a_formula_past_a_limit_or_undefined_is_refused(formula, complaint):
    with pytest.raises(InputError, match=complaint):
        payments(formula)
