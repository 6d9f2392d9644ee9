"""Seeded claims, and their truth at a point by mpmath, which shares nothing with the prover."""

import itertools
import re

import mpmath

VALUES = ["0", "1", "-1", "0.5", "-0.3", "2", "-2.5", "7", "0.01", "1.1"]
ASSUMPTIONS = ["0 <= 0", "x > 0", "x > 0 and y > 0", "x >= 0 and y >= 0", "0 <= x <= 1", "x >= 1 and y > x", "x <= 0"]
_FORMS = ["({} + {})", "({} - {})", "({}*{})", "({}/{})", "exp({})", "log({})", "sqrt({})", "abs({})", "max({}, {})"]
_POWERS = ["({})^2", "({})^3", "({})^11", "({})^-12", "({})^(1/11)"]


def term(generator, depth):
    if depth == 0 or generator.random() < 0.15:
        return generator.choice(["x", "x", "y", "1", "2"])
    return generator.choice(_FORMS * 2 + _POWERS).format(term(generator, depth - 1), term(generator, depth - 1))


def claim(generator):
    return term(generator, 2), generator.choice(["<=", "<", "!="]), term(generator, 2), generator.choice(ASSUMPTIONS)


def _real(function):
    def checked(value):
        if value < 0 or (value == 0 and function is mpmath.log):
            raise ZeroDivisionError
        return function(value)

    return checked


def _unless_complex(function):
    def checked(*values):
        if any(isinstance(each, mpmath.mpc) for each in values):  # Python's root of a negative number
            raise ZeroDivisionError
        return function(*values)

    return checked


_FUNCTIONS = {"exp": mpmath.exp, "log": _real(mpmath.log), "sqrt": _real(mpmath.sqrt), "abs": abs, "max": max}


def value(text, point):
    """Raises ZeroDivisionError where the text is undefined."""
    code = re.sub(r"(?<![\w.])[0-9.]+", r"mpf('\g<0>')", text).replace("^", "**")
    functions = {name: _unless_complex(function) for name, function in _FUNCTIONS.items()}
    return _unless_complex(lambda result: result)(eval(code, {"mpf": mpmath.mpf, **functions}, point))


@mpmath.workdps(60)
def assert_right(left, relation, right, assumption, proof):
    """Rounding hides an exact tie, so a gap counts only past 1e-45 of the sides' size."""

    def gap(point):
        sides = value(left, point), value(right, point)
        return (sides[1] - sides[0]) / (1 + abs(sides[0]) + abs(sides[1]))

    if proof.verdict == "refuted" and "CRootOf" not in str(proof.counterexample):
        point = {name: value(text, {}) for name, text in proof.counterexample.items()}
        assert value(assumption, point)
        assert (abs(gap(point)) if relation == "!=" else gap(point)) < 1e-45
    for x, y in itertools.product(VALUES, VALUES) if proof.verdict == "proved" else ():
        point = {"x": mpmath.mpf(x), "y": mpmath.mpf(y)}
        if value(assumption, point):
            assert gap(point) > -1e-45 or relation == "!="
            if relation != "<=" and not re.search(r"exp|log|\^", left + right):
                assert gap(point) != 0
