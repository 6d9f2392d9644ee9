from contextlib import suppress
from fractions import Fraction

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gametools as gt
from gametools.formulas import infix
from gametools.formulas.arithmetic import Exact
from gametools.formulas.evaluation import Evaluator
from gametools.formulas.intervals import Undecided, Undefined, ends
from gametools.formulas.tree import apply, named
from gametools.prover.reals.encoding import Encoding
from gametools.prover.reals.search import failure


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ("", "expected a number"),
        ("x + 1", "expected a comparison"),
        ("2x > 0", r"Write \* for a product"),
        ("|x| >= 0", r"abs\(x\)"),
        ("(x > 0) + 1 > 0", "comparison stands"),
        ("x > 0 and y", "expected a comparison"),
        ("sin(x) > 0", "unknown function 'sin'. Choose from"),
        ("open(x) > 0", "unknown function"),
        ("x.real > 0", "no meaning"),
        ("min(x) = x", "two or more"),
        ("2^n > 0", "exponent must be a number"),
        ("x^sqrt(2) > 0", "rational"),
        ("x^(1/0) > 0", "rational"),
        ("9**9**9 > 0", "limit"),
        ("x^1e999 > 0", "limit"),
        ("((x^100)^100)^100 > 0", "degree"),
        ("((9^999)^999)^999 > 0", "digits"),
        ("1e999999999 > 0", "digits"),
        ("1e" + "9" * 5000 + " > 0", "digits"),
        ("x^0.333 > 0", "root"),
        ("(" * 500 + "x" + ")" * 500 + " > 0", "nesting"),
        ("-" * 5000 + "x > 0", "nesting"),
        ("not " * 500 + "x > 0", "nesting"),
        ("1^" * 500 + "1 > 0", "nesting"),
        ("x+" * 20_000 + "x > 0", "length"),
        ("+".join(f"x{i}" for i in range(300)) + " > 0", "symbols"),
        (None, "must be text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_claims_are_refused_with_their_cause(claim, cause):
    with pytest.raises(gt.InputError, match=cause):
        gt.prove(claim)


def test_claims_at_the_limits_are_decided():
    depth = infix.MAX_NESTING
    assert gt.prove("abs(1 - 1/" * depth + "x" + ")" * depth + " >= 0", "x = 77/5").verdict != "refuted"
    assert gt.prove("x+" * 2000 + "0 = 2000*x").verdict == "proved"
    assert gt.prove(f"x^{infix.MAX_DEGREE} >= 0").verdict == "proved"


PIECES = [*"xyμ019.e+-*/^()<>=!, ²⁻|", "**", "sqrt(", "min(", " and ", " or ", "not ", "1e-3", "lambda"]


@settings(max_examples=300)
@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_statement_or_an_input_error(text):
    for claim in text, f"{text} > 0":
        with suppress(gt.InputError):
            assert infix.parse(claim).is_statement


def _grow(terms):
    return st.one_of(
        st.builds("({} {} {})".format, terms, st.sampled_from("+-*//"), terms),
        st.builds("{}({})".format, st.sampled_from(["Abs", "sqrt", "-"]), terms),
        st.builds("{}({}, {})".format, st.sampled_from(["Min", "Max"]), terms, terms),
        st.builds("({})**{}".format, terms, st.sampled_from(["2", "-1", "-2", "0", "(3/2)", "(-1/2)"])),
    )


terms = st.recursive(st.sampled_from(["x", "y", "x", "0", "1", "4"]), _grow, max_leaves=5)
relations = st.sampled_from(["<", "<=", "=", "!=", ">="])
branching = st.recursive(
    terms,
    lambda inner: st.one_of(
        st.builds("if({} {} {}, {}, {})".format, inner, relations, inner, inner, inner),
        st.builds("median({}, {}, {})".format, inner, inner, inner),
        _grow(inner),
    ),
    max_leaves=5,
)
comparisons = st.builds("{} {} {}".format, branching, relations, terms)
statements = comparisons | st.builds(
    "{} {} {}".format, comparisons, st.sampled_from(["and", "or", "or not"]), comparisons
)
values = st.sampled_from([Fraction(text) for text in ("0", "1", "-1", "4", "-4", "1/4")])
points = st.fixed_dictionaries({"x": values, "y": values})


@given(terms, points)
def test_substitution_agrees_with_sympy(text, point):
    try:
        value = Evaluator(Exact(), point).value(infix.parse_term(text))
    except (Undefined, Undecided):
        assume(False)
    expected = sympy.sympify(text, locals={name: sympy.Rational(at) for name, at in point.items()})
    low, high = (sympy.Rational(*end.as_integer_ratio()) for end in ends(value))
    assert low <= expected <= high


@settings(max_examples=100)
@given(statements, points)
def test_the_encoding_has_one_truth_value_and_it_is_substitutions(text, point):
    statement = infix.parse(text)
    try:
        expected = Evaluator(Exact(), point).holds(statement)
    except Undecided:
        assume(False)
    pins = [apply("=", named(name), value) for name, value in point.items()]
    for formula, wanted in (statement, True), (failure(statement), False):
        assert Encoding([formula, *pins]).solve(effort=50).status == ("sat" if wanted == expected else "unsat")


@settings(max_examples=60)
@given(statements, statements, st.lists(points, min_size=8, max_size=8))
def test_any_claim_gives_a_result_and_no_point_beats_a_proof(claim, assumption, samples):
    try:
        proved, consistent = gt.prove(claim, assumption, timeout=2).verdict == "proved", True
    except gt.InputError:
        proved, consistent = False, False
    for point in samples:
        with suppress(Undecided):
            if Evaluator(Exact(), point).holds(infix.parse(assumption)):
                assert consistent
                assert not proved or Evaluator(Exact(), point).holds(infix.parse(claim))
