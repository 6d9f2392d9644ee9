import pytest

import gametools as gt


@pytest.mark.parametrize(
    ("claim", "meant"),
    [
        ("x*y <= xy + 1", r"product x\*y"),
        ("Nmu_i = N*mu_i", r"product N\*mu_i"),
        ("x_1x_2 <= x_1^2 + x_2^2", r"product x_1\*x_2"),
        ("ab = ba", "product"),
        ("sqrtx <= x + 1", r"sqrt\(x\)"),
        ("x2 + 1 >= 2*x", r"x\^2"),
    ],
)
def test_a_likely_slip_is_warned_of(claim, meant):
    with pytest.warns(gt.GametoolsWarning, match=meant):
        result = gt.prove(claim)
    assert result.warnings[0] in repr(result)


@pytest.mark.parametrize("claim", ["m*u <= mu", "x + x1 <= x2", "rate <= r + t", "xᵢ <= x", "x^2/2 < 0"])
def test_ordinary_names_are_not(claim):
    assert gt.prove(claim).warnings == ()


def test_the_command_warns_once(cli):
    for flags in [], ["--json"]:
        outcome = cli("prove", "x*y <= 1", "--assume", "xy <= 1", *flags)
        assert (outcome.err if flags else outcome.out + outcome.err).count("product x*y") == 1


@pytest.mark.parametrize(
    ("claim", "named"),
    [
        ("xⁿ >= 0", "superscript 'ⁿ'"),
        ("x²ⁿ >= 0", "superscript 'ⁿ'"),
        ("xᵀ*x >= 0", "superscript 'ᵀ'"),
        ("xˆ2 >= 0", "superscript 'ˆ'"),
        ("x^1/2 <= x", r"\^\(1/2\)"),
        ("max(x, 1,000) >= 1000", "1,000 could be"),
        ("max(x,12,500) >= 12500", "12,500 could be"),
        ("min(1,000) = 0", "1,000 could be"),
        ("min(0,5, x) <= 0", "0,5 could be"),
        ("sqrt(2,500) = 50", "2,500 could be"),
        ("x <= 1,000,000", "1,000,000 could be"),
    ],
)
def test_an_ambiguous_claim_is_refused(claim, named):
    with pytest.raises(gt.InputError, match=named):
        gt.prove(claim)


@pytest.mark.parametrize(
    "claim", ["max(1,500) = 500", "max(1,2,3) = 3", "max(x1,100, 2) >= 100", "min(x, 1, 500) <= 1"]
)
def test_commas_that_only_part_arguments_are_read(claim):
    assert gt.prove(claim).verdict == "proved"
