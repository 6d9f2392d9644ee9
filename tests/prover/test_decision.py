"""Verdicts on steps whose truth is known. The labels are model-labelled."""

from contextlib import suppress

import pytest

from analysis import steps_mutation
from gametools.prover.algebraic.normal_form import MaybeUndefined
from gametools.prover.algebraic.polynomials import Unsupported
from gametools.prover.algebraic.prover import THOROUGH, Prover, proves_by_induction
from gametools.prover.decision import decide_step
from gametools.prover.hints import missing_hypothesis
from gametools.prover.instances.search import Refuter
from tests.prover.posing import CORPUS, VECTORS, posed

CASES = {case["id"]: case for case in CORPUS}
FALSE = [(case["step"], *case["given"]) for case in CORPUS if case["verdict"] == "refuted"]
# Each is false, or has an undefined term, in a way that one shortcut in the prover would miss.
TRAPS = [
    (r"\frac{x}{x} = 1",),
    (r"\frac{1}{x^2} > 0",),
    (r"0 \cdot \frac{1}{x - x} = 0",),
    (r"\sqrt{x}^2 \ge 0",),
    (r"\log(x) \le x - 1", r"x \ge 0"),
    (r"\sqrt{a^2 b} + b \ge 0", r"a^2 b \ge 0"),
    (r"\sqrt{a b} = \sqrt{a^2} \sqrt{b^2}", "a b > 0"),
    (r"\sum_i \frac{a_i}{a_i} = N", r"a_1 \ne 0"),
    ("1 = 2", r"\sum_{j \ne i} \frac{1}{a_i - a_j} = b_i"),
    (r"G \ge 0 \cdot \sum_{t=1}^T b_t", r"T \ge 0", r"b_t^2 \le G"),
    (r"r_{T+1} + 0 \cdot \sum_{t=1}^T r_t \ge 0", r"r_t \ge 0"),
    (r"a_2 \le \sum_{t=1}^T a_t", r"a_t \ge 0"),
    (r"\sum_{t=1}^T q^t = \frac{q - q^{T+1}}{1 - q}",),
    (r"q^T \ge 0", r"T \in \mathbb{Z}", r"T \ge 1"),
    (r"(1 + a)^p \ge 1 + p a", "a > 0", "p > 0"),
    (r"\sum_{t=1}^T \frac{1}{t} \le 5",),
    (r"\mathbb{E}[X_i X_j] = 0", "X_i random", "X_i independent", r"\mathbb{E}[X_i] = 0"),
    (r"\mathbb{E}[X_i X_j] = 0", "X_i random", "X_i, X_j independent", r"\mathbb{E}[X_i] = 0"),
    (r"\mathbb{E}[X^2 Y] = 0", "X, Y random", r"\mathbb{E}[X \mid Y] = 0"),
    (r"\mathbb{E}[X Y Z] = 0", "X, Y, Z random", "X, Y independent", "X, Z independent", r"\mathbb{E}[X] = 0"),
    (r"\mathbb{E}[Y] = Y", "X random", "Y = 2 X"),
    (r"\|x\|^2 \|y\|^2 \le \langle x, y \rangle^2", VECTORS),
    (r"\|x\|^2 < \|x\|^2 + \|y\|^2", VECTORS),
    (r"\sum_{j \ne i} 1 > 0",),
    (r"F(y) \ge F(x)", VECTORS, "F is L-smooth", r"\nabla F(x) = 0"),
    (r"\|\nabla F(x) - \nabla F(y)\| \le L \|x - y\|", VECTORS, "F is L-Lipschitz"),
]


def case(name):
    return posed(CASES[name]["step"], *CASES[name]["given"])


@pytest.mark.parametrize("name", CASES)
def test_the_corpus_is_decided(name):
    assert decide_step(case(name)).verdict == CASES[name]["verdict"]


@pytest.mark.parametrize("step", FALSE + TRAPS, ids=lambda step: step[0][:40])
def test_the_prover_alone_proves_no_false_step(step):
    problem, proved = posed(*step)[0], False
    with suppress(MaybeUndefined, Unsupported):
        proved = Prover(problem).proves(THOROUGH) or proves_by_induction(problem)
    assert not proved


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]["verdict"] == "proved"])
def test_the_refuter_alone_refutes_no_true_step(name):
    """The thorough search runs on a tenth of them here, and on all in analysis.steps_corpus."""
    assert Refuter(case(name)[0]).counterexample(thorough=name[-1] == "4") is None


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # its timer may fire in a destructor
def test_no_mutant_is_wrongly_decided():
    tally, wrong, _ = steps_mutation.study(12, seed=1)
    assert wrong == []
    assert tally["proved", "not violated"] > 0
    assert tally["refuted", "violated"] > 0


@pytest.mark.parametrize(
    "givens",
    [
        ("a > 1", "a < 0"),
        ("u > 1", "u < 0"),
        (VECTORS, r"\|x\|^2 < 0"),
        ("X random", r"\mathbb{E}[X^2] < (\mathbb{E}[X])^2"),
        (VECTORS, "F is G-Lipschitz", "F is m-strongly convex"),
    ],
)
@pytest.mark.parametrize("step", ["a = a", "a = a + 1"])
def test_contradictory_givens_decide_nothing(step, givens):
    decision = decide_step(posed(step, *givens))
    assert (decision.verdict, "contradict" in decision.reason) == ("unknown", True)


def test_an_undefined_term_is_named():
    decision = decide_step(posed(r"\frac{a - 1}{a - 1} = 1"))
    assert (decision.verdict, decision.missing) == ("unknown", (r"a - 1 \ne 0",))


@pytest.mark.parametrize(
    ("name", "hypothesis"),
    [
        ("expectation-05", "e_{t}^{i} independent"),
        ("expectation-10", r"\theta_{t}, \xi_{t} independent"),
        ("norm-06", r"\alpha \ge 0"),
        ("sum-10", r"w_{i} \ge 0"),
        ("function-05", "f is convex"),
        ("norm-09", None),
    ],
)
def test_a_missing_hypothesis_is_named(name, hypothesis):
    assert missing_hypothesis(case(name)[0]) == hypothesis


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        (r"\frac1N \sum_i \|\nabla F_i(x) - \nabla F_i(z)\|^2 \le 2 L (F(x) - F(z))", "proved"),
        (r"\frac1N \sum_i \|\nabla F_i(x)\|^2 \le 2 L (F(x) - F(z))", "refuted"),
        (r"\sum_i F(x_i) = \sum_i F_i(x_i)", "refuted"),
    ],
)
def test_a_function_may_be_a_mean_of_others(step, verdict):
    givens = VECTORS, "F_i is L-smooth and convex", r"F = \frac1N \sum_i F_i", "z minimizes F"
    assert decide_step(posed(step, *givens)).verdict == verdict


def test_a_field_that_is_not_spelled_out_refutes_nothing():
    step, givens = r"\mathbb{E}_t[X Y] = X \mathbb{E}_t[Y]", ["X, Y random"]
    assert decide_step(posed(step, *givens)).verdict == "unknown"
    assert decide_step(posed(step, *givens, r"X is \mathcal{F}_t-measurable")).verdict == "proved"
    assert decide_step(posed(step, *givens, r"Y is \mathcal{F}_t-measurable")).verdict == "refuted"


@pytest.mark.parametrize("step", ["e^{x} > 1 + x", r"\ln(1 + x) < x"])
def test_rounding_refutes_no_true_step(step):
    for x in (f"{sign}2^{{-{power}}}" for sign in "+-" for power in range(40, 130, 10)):
        assert Refuter(posed(step, f"x = {x}")[0]).counterexample(thorough=False) is None
