"""Each claim in the tests of `prove` gets the same verdict from `steps`."""

import pytest

import gametools as gt
from gametools.formulas.infix import parse
from gametools.formulas.printing import latex
from gametools.formulas.tree import apply, conjuncts
from gametools.prover.questions import as_texts
from gametools.prover.steps import check
from gametools.prover.worker import run_within
from tests.prover import test_prove
from tests.prover.reals import test_methods


def without_hints(function, *arguments):
    """No time goes to naming a hypothesis."""
    return None if function.endswith("missing_hypothesis") else run_within(function, *arguments)


def cases(test):
    return next(mark.args[1] for mark in test.pytestmark if mark.name == "parametrize")


WITH_ASSUMPTIONS = (
    test_prove.test_true_claims_are_proved,
    test_prove.test_the_counterexample_is_exact,
    test_methods.test_true_claims_are_proved,
    test_methods.test_false_claims_are_refuted,
)
UNDEFINED = (
    test_prove.test_an_undefined_term_names_the_assumption_that_completes_the_proof,
    test_methods.test_an_undefined_call_is_not_proved,
)
CONTRADICTORY = (
    test_prove.test_contradictory_assumptions_are_refused,
    test_methods.test_contradictory_assumptions_are_refused,
)
CLAIMS = [
    *(case[:2] for test in WITH_ASSUMPTIONS for case in cases(test)),
    *((claim, assume) for test in UNDEFINED for claim, missing in cases(test) for assume in ((), missing)),
    *((claim, ()) for claim in cases(test_prove.test_a_claim_defined_nowhere_is_unknown)),
    *(("x = x", assume) for test in CONTRADICTORY for assume in cases(test)),
    ("log(x^3) = 3*log(x)", "x > 0"),
    ("log(8)/log(2) = 3", ()),
    ("sqrt(log(1/delta)) >= 0", "0 < delta < 1"),
]
CLAIMS = [(claim, as_texts(assume)) for claim, assume in CLAIMS]
# A display or a given has no "or".
CLAIMS = [
    case for case in CLAIMS if all(node.op != "or" for text in (case[0], *case[1]) for node in parse(text).walk())
]
# The manual's conventions differ on these: in LaTeX, 0⁰ is 1.
ZERO_TO_THE_ZERO = [("x^0 = 1", []), ("0^0 = 1", [])]


@pytest.mark.parametrize(("claim", "assume"), CLAIMS, ids=lambda each: str(each)[:30])
def test_steps_agrees_with_prove(claim, assume, monkeypatch):
    monkeypatch.setattr(check, "run_within", without_hints)
    try:
        expected = gt.prove(claim, assume, timeout=60).verdict
    except gt.InputError:  # the assumptions contradict each other
        expected = "unknown"
    stems = [stem for text in (claim, *assume) for stem in parse(text).stems()]

    def relations(text):
        parts = (apply(part.op, 0 + part.args[0], part.args[1]) for part in conjuncts(parse(text)))  # no definition
        return [latex(part, lambda symbol: f"(u_{{{stems.index(symbol.stem)}}})") for part in parts]

    displays = "".join(rf"\[ {relation} \]" for relation in relations(claim))
    result = gt.steps(displays, [given for text in assume for given in relations(text)], timeout=60)
    assert all(step.reading for step in result.steps)
    assert result.verdict == ("proved" if (claim, assume) in ZERO_TO_THE_ZERO else expected)


@pytest.mark.parametrize(
    ("step", "given"),
    [
        (r"\log_2 8 = 3", ""),
        (r"\log(L^3) = 3 \log(L) + 0 F(x)", "F is L-smooth"),
        (r"\sum_i \log(a_i^3) = 3 \sum_i \log(a_i)", "a_i > 0"),
        (r"\sqrt{\log(1/\delta)} \, \|x\| \ge 0", r"0 < \delta < 1; x \in \mathbb{R}^d"),
    ],
)
def test_a_step_that_is_not_about_numbers_alone_has_the_same_facts(step, given):
    assert gt.steps(step, given).verdict == "proved"
