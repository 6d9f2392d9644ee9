"""The prover's methods besides Z3: intervals, facts about exp, descent and difference substitution."""

import itertools
import random
import re
from fractions import Fraction

import mpmath
import pytest
import sympy

import gametools as gt
from gametools.formulas.arithmetic import Exact
from gametools.formulas.evaluation import Evaluator, enclose, is_true, sign
from gametools.formulas.infix import parse, parse_term
from gametools.formulas.intervals import Undecided, ends
from gametools.formulas.operators import requirements
from gametools.formulas.tree import Node, named
from gametools.prover.reals import exponentials, orderings, search
from tests.prover import random_claims

FIVE = "p > 0 and q > 0 and r > 0 and s > 0 and t > 0"
MEANS = "(p + q + r + s + t)*(1/p + 1/q + 1/r + 1/s + 1/t)"
NESTED = "3*sqrt(5^(1/3) - 4^(1/3)) = 2^(1/3) + 20^(1/3) - 25^(1/3)"


def exactly(end):
    return mpmath.fdiv(*end.as_integer_ratio()) if isinstance(end, Fraction) else mpmath.mpf(str(end))


def prove(claim, assume=()):
    return gt.prove(claim, assume, timeout=60)


@pytest.mark.parametrize(
    ("claim", "assume"),
    [
        (NESTED, ()),
        ("w >= 1", ["1 <= u <= 100", "w >= 0", "w^120 = u"]),
        ("(1 + x)^100 >= 1 + 100*x", "x >= -1"),
        (f"{MEANS} >= 25", FIVE),
        ("exp(x) >= 1 + x", ()),
        ("exp(x + y) = exp(x)*exp(y)", ()),
        ("ln(x*y^2/6) = log(x) + 2*log(y) - log(2) - log(3)", "x > 0 and y > 0"),
        ("log(1 + x) >= x - x^2/2", "x >= 0"),
        ("(1 - x)^50 <= exp(-50*x)", "0 <= x <= 1"),
        ("p*log(p/q) + (1 - p)*log((1 - p)/(1 - q)) >= 0", "0 < p < 1 and 0 < q < 1"),
        ("0.693 < x < 0.694", "exp(x) = 2"),
        ("2.718281828459045235 < exp(1) < 2.718281828459045236", ()),
        ("exp + log >= exp", "log >= 0"),
    ],
)
def test_true_claims_are_proved(claim, assume):
    assert prove(claim, assume).verdict == "proved"


@pytest.mark.parametrize(
    ("claim", "assume"),
    [
        (f"{NESTED} + 1e-300", ()),
        ("sqrt(2) + sqrt(3) + sqrt(5) + sqrt(7) + sqrt(11) + sqrt(13) + sqrt(17) > 19.08", ()),
        ("u/sqrt(u + v) + v/sqrt(v + w) + w/sqrt(w + u) >= 2.2", "u > 0 and v > 0 and w > 0 and u*v*w >= 1.05"),
        ("w <= 1.03", "w^120 = u and u <= 100"),
        (f"{MEANS} > 25", FIVE),
        ("exp(x) < 1000000*x", "x > 1"),
        ("exp(x) > 2.7183*x", ()),
        ("x > 0.7", "exp(x) = 2"),
        ("x < 1", "exp(x)*y = y"),
        ("log(6) < log(2) + log(3)", ()),
    ],
)
def test_false_claims_are_refuted(claim, assume):
    result = prove(claim, assume)
    assert result.verdict == "refuted"
    point = {name: sympy.sympify(text) for name, text in result.counterexample.items()}
    left, right = claim.replace("<=", "<").replace(">=", ">").replace("=", ">").replace("<", "> ").split(">")
    gap = (sympy.sympify(left, point) - sympy.sympify(right, point, rational=True)).n(400, maxn=800, chop=True)
    assert gap >= 0 if "<" in claim else gap <= 0


def test_descent_finds_a_point_on_many_equations():
    rows = [f"k{n}*x{n}^2 + y{n}*x{(n + 1) % 6} = {n + 2} and x{n} > 1 and y{n} > 0" for n in range(6)]
    statement = parse(" and ".join([*rows, "k0*k1*k2*k3*k4*k5 = 0.07"]))
    point = next(filter(None, search._Methods(statement).by_descent()))
    values = {name: Fraction(text) for name, text in point.texts().items()}
    assert all(
        values[f"k{n}"] * values[f"x{n}"] ** 2 + values[f"y{n}"] * values[f"x{(n + 1) % 6}"] == n + 2 for n in range(6)
    )


@pytest.mark.parametrize(
    ("claim", "missing"),
    [
        ("log(x) <= x - 1", "x > 0"),
        ("exp(log(x)) = x", "x > 0"),
        ("exp(1/x) > 0", "x != 0"),
        ("0*log(x^2) = 0", "x^2 > 0"),
    ],
)
def test_an_undefined_call_is_not_proved(claim, missing):
    result = prove(claim)
    assert (result.verdict, result.missing_assumptions) == ("unknown", (missing,))


@pytest.mark.parametrize("assume", ["exp(x) <= x", "log(x) > 0 and x < 1", "exp(1) < 2.718", "x^120 < 0"])
def test_contradictory_assumptions_are_refused(assume):
    with pytest.raises(gt.InputError, match="contradict"):
        prove("x = x", assume)


def test_assumptions_that_the_facts_cannot_contradict_prove_nothing():
    assert gt.prove("x = x", "exp(exp(50)) < exp(50)^9", timeout=0.5).verdict == "unknown"


@mpmath.workdps(120)
def test_every_fact_holds_of_the_true_function():
    curve = [(named(f"u{k}"), named(f"y{k}")) for k in range(3)]
    facts = [fact for group in exponentials.FACTS for fact in group(curve)]
    facts += exponentials.laws(curve, [parse_term(text) for text in ("a", "b", "2*a - b")])
    facts += [fact for centre in (0, 3, -7) for fact in exponentials.around(Fraction(centre), 4, *curve[0])]
    for exponents in itertools.product(["0", "-0.37", "0.011", "2.9", "-7"], ["1.3", "-4.1"], ["0.53", "23"]):
        point = {f"u{k}": Fraction(u) for k, u in enumerate(exponents)}
        point |= {f"y{k}": Fraction(mpmath.nstr(mpmath.exp(u), 100)) for k, u in enumerate(exponents)}
        assert [fact for fact in facts if not Evaluator(Exact(), point).holds(fact.statement())] == []


@mpmath.workdps(80)
def test_intervals_hold_the_value():
    generator, checked = random.Random(0), 0
    for _ in range(300):
        text = re.sub(r"\bx", "0.3", random_claims.term(generator, 3))
        term = parse_term(text := text.replace("y", "(-1.7)"))
        try:
            if not all(map(is_true, requirements(term))):
                continue
            low, high = ends(enclose(term, 8))
        except Undecided:
            continue
        value, checked = random_claims.value(text, {}), checked + 1
        assert exactly(low) - 1e-70 * (1 + abs(value)) <= value <= exactly(high) + 1e-70 * (1 + abs(value))
    assert checked > 100


def test_a_tiny_value_is_not_taken_for_zero():
    assert sign(parse_term("sqrt(1e400 + 1) - 1e200")) == 1
    assert sign(parse_term("(1 - sqrt(2))^301")) == -1
    assert sign(parse_term("sqrt(3 + 2*sqrt(2)) - 1 - sqrt(2)")) == 0


def test_difference_substitution_agrees_with_z3():
    generator, settled = random.Random(0), 0
    parts = ["x^2", "y^2", "x*y", "x", "y", "1", "x/y", "y/x", "(x - y)^2", "1/(x - 1)"]
    for _ in range(150):
        left, right = " + ".join(generator.choices(parts, k=3)), generator.choice(["0", "1", "2", "2*x*y", "2*x"])
        bounds = [f"{name} {generator.choice(['>', '>='])} {generator.choice([0, 0, 1, -1])}" for name in "xy"]
        statement = Node("and", tuple(map(parse, [*bounds, f"{left} {generator.choice(['<', '<=', '='])} {right}"])))
        if orderings.is_impossible(statement):
            settled += 1
            assert next(filter(None, search._Methods(statement).by_solver())) == "nowhere"
    assert settled > 5


def test_random_claims_agree_with_direct_evaluation():
    generator, verdicts = random.Random(0), []
    for _ in range(40):
        left, relation, right, assumption = random_claims.claim(generator)
        proof = gt.prove(f"{left} {relation} {right}", assumption, timeout=0.5)
        random_claims.assert_right(left, relation, right, assumption, proof)
        verdicts.append(proof.verdict)
    assert {"proved", "refuted"} <= set(verdicts)
