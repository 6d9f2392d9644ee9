"""The table of operators is consistent, and one record in it is enough for a new operator."""

import itertools
from fractions import Fraction
from importlib import import_module

import numpy as np
import pytest
import sympy

import gametools as gt
from gametools.formulas.arithmetic import Exact, NumberSystem, Symbolic
from gametools.formulas.evaluation import Evaluator
from gametools.formulas.infix import GAMES, parse, parse_term
from gametools.formulas.intervals import Undefined
from gametools.formulas.operators import (
    OPERATORS,
    Operation,
    domain,
    everywhere,
    expansion,
    of_numbers,
    of_vectors,
    requirements,
    word,
)
from gametools.formulas.tree import apply, named
from gametools.prover import worker
from gametools.prover.reals.encoding import Encoding
from gametools.prover.steps import check

VALUES = [Fraction(text) for text in ("-4", "-1", "0", "1/4", "1", "9")]
ON_NUMBERS = {"add": 3, "multiply": 3, "divide": 3, "power": 2, "min": 2, "max": 2, "median": 3}
ON_NUMBERS |= dict.fromkeys(["negate", "zeroth power", "sqrt", "abs", "exp", "log"], 1)


@pytest.mark.parametrize("name", ON_NUMBERS)
def test_a_value_agrees_with_its_domain_and_its_expansion(name):
    exact = Evaluator(Exact())
    for operands in itertools.product(VALUES, repeat=ON_NUMBERS[name]):
        node = apply(name, *operands)
        if all(map(exact.holds, domain(node))):
            assert exact.value(node) == exact.value(expansion(node) or node)
        else:
            with pytest.raises(Undefined):
                exact.value(node)


@pytest.fixture
def add(monkeypatch):
    """Adds a record. The solver then runs in this process, as its own would not have the record."""

    def run_here(function, arguments, *_):
        module, _, name = function.rpartition(".")
        return getattr(import_module(module), name)(*arguments)

    for module in worker, check:
        monkeypatch.setattr(module, "run_within", run_here)
    return lambda operator: monkeypatch.setitem(OPERATORS, operator.name, operator)


def test_an_operator_that_is_added_in_one_place_serves_prove_and_steps(add):
    add(
        Operation(
            "logit",
            r"\operatorname{{logit}}({0})",
            of_numbers,
            lambda p: [apply(">", p, 0), apply("<", p, 1)],
            lambda a, p: a.add(a.log(p), a.negate(a.log(1 - p))),
            calls=("logit",),
            commands=word("logit"),
            expansion=lambda p: apply("log", p / (1 - p)),
        )
    )
    assert gt.prove("logit(p) > 0", "1/2 < p < 1").verdict == "proved"
    assert Fraction(gt.prove("logit(p) > 0", "0 < p < 1").counterexample["p"]) <= Fraction(1, 2)
    assert gt.prove("logit(p) > 0", "p > 1/2").missing_assumptions == ("p < 1",)
    assert r"\operatorname{logit}(p)" in gt.prove("logit(p) > 0", "1/2 < p < 1")._repr_html_()

    def verdict(step, given):
        return gt.steps(r"\DeclareMathOperator{\logit}{logit}" + step, given).verdict

    assert verdict(r"\logit(p) > 0", r"\frac12 < p < 1") == "proved"
    assert verdict(r"\sum_i \logit(p_i) \le \sum_i (\frac{p_i}{1 - p_i} - 1)", "0 < p_i < 1") == "proved"
    assert verdict(r"\sum_i \logit(p_i) \ge 0", "0 < p_i < 1") == "refuted"
    assert verdict(r"\sum_i \logit(p_i)  = \sum_j \logit(p_j)", "0 < p_i") == "unknown"


def test_an_operator_with_no_expansion_is_known_by_its_facts(add):
    add(
        Operation(
            "1-norm",
            r"\lVert {0} \rVert_1",
            of_vectors,
            everywhere,
            lambda a, x: a.dot(a.absolute(x), x * 0 + 1),
            commands=(r"\|_1",),
            facts=lambda node: [apply(">=", node, apply("norm", node.body))],
        )
    )
    claims = [r"\|x\| \le \|x\|_1", r"\|x\|_1 \le \|x\|", r"\|x + y\|_1 = \|y + x\|_1", r"\|x\|_1 = \|y\|_1"]
    verdicts = [gt.steps(claim, r"x, y \in \mathbb{R}^d").verdict for claim in claims]
    assert verdicts == ["proved", "refuted", "proved", "refuted"]


def test_an_operator_with_no_value_can_prove_but_never_refute(add):
    add(Operation("opaque", r"\operatorname{{op}}({0})", of_numbers, everywhere, None, commands=word("op")))
    claims = [r"\op(a + b) \le \op(b + a)", r"\op(a) \le \op(b)", r"\mathbb{E}[\op(X)] = \op(X)"]
    assert [gt.steps(claim, "X random").verdict for claim in claims] == ["proved", "unknown", "unknown"]


class Players(Evaluator):
    """Names that end in _j are arrays over the players."""

    def meaning(self, node, at):
        return self.point[node.symbol.stem][at["j"]] if node.symbol.stem.endswith("_j") else super().meaning(node, at)

    def members(self, node, at):
        return [j for j in range(3) if not (node.skipped and j == at["i"])]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("if(b >= max_others(b_j), 1/count(b_j = b), 1/0*max(b, 0))", Fraction(1, 2)),
        ("product(b_j) - product_others(b_j) + min(b_j)", 42),
        ("median(b_j) + median_others(b_j) + median(9, 1, 2, 4)", Fraction(23, 2)),
    ],
)
def test_branches_and_operators_over_the_players(text, value):
    point = {"b": Fraction(5), "b_j": [Fraction(5), Fraction(2), Fraction(5)]}
    assert Players(Exact(), point).value(parse_term(text, GAMES), {"i": 0}) == value


def test_a_branch_needs_to_be_defined_only_where_it_is_taken():
    term = parse_term("if(x > 0, log(x) + if(x = 1, 0, 1/(x - 1)), sqrt(-1 - x))")
    for x in VALUES:
        assert all(map(Evaluator(Exact(), {"x": x}).holds, requirements(term))) == (x != 0)


def test_one_evaluator_serves_fractions_arrays_polynomials_and_the_solver():
    term = parse_term("(x + 1)^2 - 3*x*y")

    class Integers(NumberSystem):
        def number(self, value):
            return int(value)

        def power(self, base, exponent):
            return base**exponent

    assert Evaluator(Exact(), {"x": Fraction(1, 2), "y": 2}).value(term) == Fraction(-3, 4)
    assert Evaluator(Integers(), {"x": np.arange(3), "y": 2}).value(term).tolist() == [1, -2, -3]
    _, x, y = sympy.ring("x y", sympy.QQ)
    assert Evaluator(NumberSystem(), {"x": x, "y": y}).value(term) == x**2 - 3 * x * y + 2 * x + 1
    unknown = Evaluator(Symbolic(), {"x": Fraction(2), "y": named("y")}).value(term)
    assert Encoding([apply("=", unknown, 0), parse("y > 0")]).solve().model == {"y": Fraction(3, 2)}
