import math
import random
from fractions import Fraction

import numpy as np
import pytest

from gametools.formulas.evaluation import Evaluator
from gametools.formulas.infix import parse, parse_term
from gametools.one_round.methods.boxes import Patch, peak
from gametools.one_round.methods.cells import can_hold
from gametools.one_round.methods.elimination import is_feasible
from gametools.one_round.numbers.arrays import FloatArrays
from gametools.one_round.numbers.terms import Condition, Terms, Trees, unknown


def test_elimination_agrees_with_z3():
    rng, unknowns, answers = random.Random(0), [unknown(name) for name in "xyz"], set()
    for _ in range(150):
        sides = (sum(x * rng.choice([-2, -1, 0, 0, 1]) for x in unknowns) + rng.choice([0, 0, 1]) for _ in range(5))
        truths = (Terms().compare(each, rng.choice(["<", "<=", "<=", "=", "!=", ">=", ">=", ">"])) for each in sides)
        conditions = [each for each in truths if isinstance(each, Condition)]
        answers.add(answer := is_feasible(conditions))
        assert answer == can_hold([Trees().of(each) for each in conditions])
    assert answers == {True, False}


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("x - x^2 - y^4 + x*y/2", "x < 2"),
        ("exp(x*y) - abs(x - 1/2) - max(y^2, 1/4)", "x < 2"),
        ("if(x > y, 1/(3 + x), x^3) - log(2 + y^2)", "x < 2"),
        ("x + 2*y", "x + y <= 1/2"),
        ("x - y^2", "x^2 + y^2 <= 1/4"),
    ],
)
def test_boxes_close_in_on_a_peak_from_above(text, limit):
    patch = Patch(parse_term(text), dict.fromkeys("xy", (Fraction(-1), Fraction(1))), [parse(limit)])
    _, found = peak([patch], Fraction(-9), Fraction(1, 50), math.inf)
    grid = Evaluator(FloatArrays(), dict(zip("xy", np.mgrid[-200:201, -200:201] / 200, strict=True)))
    most = grid.value(patch.function)[grid.value(patch.limits[0])].max()
    assert most - 1e-12 <= found.bound <= most + 0.03
