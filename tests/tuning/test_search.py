import math

import pytest

from gametools.tuning.search import minimiser, probes_in


@pytest.mark.parametrize("least", [0, 0.03, 1, 40])
def test_the_least_of_a_convex_function_is_found(least):
    found = minimiser(lambda point: abs(point - least) if point < 100 else math.inf, [0.0], 1.0, 30)
    assert found == pytest.approx(least, rel=0.1)


def test_a_function_that_is_infinite_near_zero_is_followed_upward():
    assert minimiser(lambda point: point if point > 50 else math.inf, [0.0], 1.0, 30) == pytest.approx(50, rel=0.1)


def probes_to_bracket_a_root(newton):
    """1/x − 3 is positive below 1/3, and its tangent at x has the root 2x − 3x²."""
    ends, probes = [0.1, 5.0], []
    for point in probes_in(lambda: tuple(ends), 1.0, 40, precision=1e-4, newton=newton):
        probes.append(point)
        if point >= 1 / 3:
            ends[1] = point
        else:
            ends[0] = 2 * point - 3 * point**2 if newton else point
    assert ends[0] <= 1 / 3 <= ends[1] <= ends[0] * 1.0001
    assert all(point == float(f"{point:.7g}") for point in probes)
    return len(probes)


def test_newtons_steps_bracket_a_root_in_under_half_the_probes_of_bisection():
    assert probes_to_bracket_a_root(newton=True) < probes_to_bracket_a_root(newton=False) / 2
