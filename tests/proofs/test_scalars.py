"""The proofs' arguments in one variable: the allowed scalings, one round's best, and a polynomial's greatest value."""

import itertools
import math
from fractions import Fraction
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from numpy.polynomial import chebyshev

from gametools.engines.exact.arithmetic import FLOATS, FRACTIONS
from gametools.game.actions import NAMED_ACTION_SETS, ActionSet
from gametools.proofs.certificate import best_gain_in_one_round
from gametools.proofs.limits import Limits
from gametools.proofs.polynomial import _OVERSAMPLING, Polynomial, beyond, bound_on_piece, greatest_value, pieces
from gametools.proofs.problem import BestResponseProblem, Refusal
from gametools.proofs.relaxation import PricedScalings
from tests.checking.exact.reference import quadratic
from tests.games import base_game, mixed_game
from tests.proofs.forger import bound_of
from tests.searches import best_scalings

SETS = [*NAMED_ACTION_SETS.values(), ActionSet(1, 3), ActionSet(-2, 2.5), ActionSet(high=2), ActionSet(1, 1)]
GRID = np.arange(-40, 41) / 8
TAIL = PricedScalings(np.ones(2), np.zeros(2))


def allowed(limits, round_index=0):
    low, high, gap = (each[round_index, 0] for each in (limits.low, limits.high, limits.gap))
    return (low <= GRID) & (high >= GRID) & (np.abs(GRID) >= gap)


@pytest.mark.parametrize("actions", SETS, ids=str)
def test_the_inequality_holds_on_just_the_allowed_scalings(actions):
    limits = Limits.of(actions, 1)
    assert np.array_equal(allowed(limits), actions.contains(GRID))
    for reference in np.array([-3, -2, -1, 0, 0.5, 1, 1 + 2**-30, 2, 2.5, 3, 4]).reshape(-1, 1, 1):
        (constant, linear, square), change = limits.inequality(reference, FLOATS), GRID - reference
        assert np.array_equal((constant + 2 * linear * change + square * change**2 >= -1e-12)[0], allowed(limits))
        assert limits.binds(reference) == ((constant == 0) & (actions != ActionSet()))


@pytest.mark.parametrize("actions", SETS[:-1], ids=str)
def test_two_sides_cover_everything_and_leave_other_rounds_alone(actions):
    whole = Limits.of(actions, 2)
    for first, second, side in itertools.product([-2, -1, -0.5, 0, 1, 1.5], [-1.5, -1, 0.5, 1, 2], [False, True]):
        limits = whole.narrowed(1, first, above=side)
        below, above = (limits.narrowed(1, second, above=each) for each in (False, True))
        assert np.array_equal(allowed(below, 1), allowed(limits, 1) & (second >= GRID))
        assert np.array_equal(allowed(above, 1), allowed(limits, 1) & (second <= GRID))
        assert limits.gap[1] == 0 or limits.low[1] <= -1 < 1 <= limits.high[1]
        assert np.array_equal(allowed(below) & allowed(above), actions.contains(GRID))


@pytest.mark.parametrize("actions", SETS, ids=str)
def test_one_rounds_best_gain_matches_a_grid(actions):
    points = np.append(GRID, [-1e9, 1e9])
    points, limits = points[actions.contains(points)], (actions.low, actions.high, float(actions.has_gap))
    for slopes, curvature, reference in itertools.product(
        [(-2, -1), (-1, 0.5), (0, 0), (1, 2)], [-1, 0, 1, 4], [-1, 2]
    ):
        best = max(0, *(np.max((points - reference) * (2 * s - curvature * (points - reference))) for s in slopes))
        assert best_gain_in_one_round(slopes, curvature, reference, *limits) == (math.inf if best > 1e6 else best)


def test_one_rounds_best_gain_is_rounded_up_and_needs_numbers():
    line = (0.0, -math.inf, math.inf, 0.0)
    assert Fraction(1, 3) <= best_gain_in_one_round((1, 1), 3, *line) < 1 / 3 + 1e-15
    for slopes, curvature in ((math.nan, 1), 1), ((1, math.inf), 1), ((1, 1), math.nan), ((1e200, 1), 1e-200):
        assert best_gain_in_one_round(slopes, curvature, *line) == math.inf


@pytest.mark.parametrize("count", [3, 5, 21])
def test_a_polynomials_greatest_value_is_bounded_between_its_samples(count):
    rng, points = np.random.default_rng(count), np.cos(np.pi * (np.arange(count) + 0.5) / count)
    for coefficients in rng.normal(size=(15, count)):
        peaks = np.clip(chebyshev.chebroots(chebyshev.chebder(coefficients)).real, -1, 1)
        top, exact = chebyshev.chebval([-1, 1, *peaks], coefficients).max(), np.zeros(count)
        assert top <= greatest_value(chebyshev.chebval(points, coefficients), exact, 0) <= top + 0.02
        for signs in rng.choice([-1, 1], (4, count)):
            assert top <= greatest_value(chebyshev.chebval(points, coefficients) + signs, exact + 1, 0)
            assert top <= greatest_value(chebyshev.chebval(points + signs * 2e-5, coefficients), exact, 2e-5)
    assert greatest_value(points * np.nan, exact, 0) == greatest_value(points, exact, 0.1) == math.inf


@pytest.mark.parametrize("actions", SETS, ids=str)
@pytest.mark.parametrize("reach", [1, 2.5])
@pytest.mark.parametrize("cuts", [[], [0.5, -0.5], [9, -9, 1.5, 1.5]], ids=str)
def test_pieces_cover_the_action_set_whatever_the_cuts(actions, reach, cuts):
    found = pieces(actions.capped(reach), np.array(cuts))
    assert all(low < high for low, high in found)
    assert all(any(low <= a <= high for low, high in found) for a in GRID[actions.capped(reach).contains(GRID)])


def test_no_cuts_take_the_polynomial_bound_below_the_best_constant():
    for seed in range(16):
        scenario = mixed_game(seed, {"deviation.schedule": "constant", "deviation.scalings": [-2, 3]}, dimension=1)
        rng, game = np.random.default_rng(seed), scenario.game
        profile = rng.uniform(-1, 2, (game.clients, game.rounds if seed % 4 else 1)) * np.ones(game.rounds)
        profile = profile if seed % 2 == 0 else None
        best, _ = best_scalings(scenario, (0,), profile)
        bound = bound_of(Polynomial(np.append(rng.normal(1, 2, seed % 4), 1)), scenario, (0,), profile)
        assert best <= bound <= max(best, 0) * 1.02 + 0.05, seed


def test_a_tail_must_cover_all_that_the_pieces_leave_out():
    scenario = quadratic([1, -9], rounds=2, noise_std=1, constant=0.01, schedule="constant", scalings="|a|>=1")
    (best, peak), cuts, bounds = best_scalings(scenario), np.ones(1), []
    assert peak[0, 0] > 3
    for reach, price in itertools.product([0.5, 1, 2, 3, 64, math.inf, math.nan], [0, 0.01, 1, 20]):
        bounds.append(bound_of(Polynomial(cuts, reach, PricedScalings(np.ones(2), np.full(2, price))), scenario))
    assert best <= min(bound for bound in bounds if bound is not None) < 1.5 * best
    assert bound_of(Polynomial(cuts), scenario) is bound_of(Polynomial(cuts, 2.0), scenario) is None


def test_the_polynomial_bound_covers_one_constant_scaling():
    scenario, proof = (
        base_game({"deviation.schedule": "constant", "deviation.scalings": [1, 3]}),
        Polynomial(np.ones(1)),
    )
    assert bound_of(proof, scenario) is not None
    assert bound_of(proof, scenario, (0, 1)) is None
    for key, value in ("schedule", "per-round"), ("schedule", "adaptive"), ("messages", "biased"), ("max_noise", 1):
        assert bound_of(proof, scenario.replace({f"deviation.{key}": value})) is None


@pytest.mark.parametrize(
    ("proof", "numbers", "reason"),
    [
        (Polynomial(np.ones(1), 2.0, TAIL), FRACTIONS, "only in floats"),
        (Polynomial(np.ones(1), 0.99, TAIL), FLOATS, "starts nowhere"),
        (Polynomial(np.ones(1), math.inf, TAIL), FLOATS, "starts nowhere"),
        (Polynomial(np.ones(1), None, TAIL), FLOATS, "leaves large scalings out"),
        (Polynomial(np.ones((1, 1)), 2.0, TAIL), FLOATS, "leaves large scalings out"),
    ],
)
def test_the_polynomial_bound_names_what_it_lacks(proof, numbers, reason):
    game = base_game({"deviation.schedule": "constant", "payment.constant": 1}).game
    with pytest.raises(Refusal, match=reason):
        proof.bound(BestResponseProblem(game, (0,), numbers=numbers))


def test_a_tail_is_every_scaling_beyond_the_reach():
    assert np.array_equal(allowed(beyond(2.5, 1)), np.abs(GRID) >= 2.5)


@pytest.mark.parametrize("count", [3, 6])
def test_a_polynomials_margin_is_the_most_that_it_can_rise_between_fine_points(count):
    """In the angle of x = cos θ, that is the second derivative times an eighth of the squared spacing."""
    angles, spacing = np.linspace(0, np.pi, _OVERSAMPLING * count + 1, retstep=True)
    for coefficients in np.random.default_rng(0).normal(size=(8, count)):
        rise = np.arange(count) ** 2 @ np.abs(coefficients) * spacing**2 / 8
        samples = chebyshev.chebval(chebyshev.chebpts1(count), coefficients)
        top = chebyshev.chebval(np.cos(angles), coefficients).max()
        assert greatest_value(samples, 0 * samples, 0) == pytest.approx(top + rise, abs=1e-12)


@pytest.mark.parametrize("base", [(1, 1), (1, 2)], ids=str)
@pytest.mark.parametrize("piece", [(1, 4), (0.1, 1), (-3, 1), (-2, 5), (1.5, 3), (0.5, 1.5)], ids=str)
def test_a_piece_is_bounded_for_any_gain_of_degree_twice_the_rounds(piece, base):
    """Each gain is positive only between two close roots, and vanishes at a constant base."""
    rng, points = np.random.default_rng(0), np.linspace(*piece, 2001)
    baseline = SimpleNamespace(form=SimpleNamespace(rounds=2, base=np.reshape(base, (2, 1, 1))))
    for first, width, centre in rng.uniform([piece[0] - 1, -0.2, -3], [piece[1] + 1, 0.2, 5], (25, 3)):
        width *= rng.choice([1, 0.01])
        ends = (1, 1 + width) if base == (1, 1) else (first, first + width)
        gain = -np.polynomial.Polynomial.fromroots([*ends, centre, centre + width]) * 10
        with mock.patch(f"{bound_on_piece.__module__}.constant_gains", lambda _, a, gain=gain: (gain(a), 0 * a)):
            bound, values = bound_on_piece(baseline, *piece), gain(points)
        assert values.max() - 1e-9 <= bound <= max(values.max(), 0) + 1e-3 * np.abs(values).max()


def test_a_gain_that_only_falls_from_the_base_is_bounded_by_exactly_zero():
    baseline = BestResponseProblem(base_game({"payment.constant": 1}).game, (0,)).baseline
    assert bound_on_piece(baseline, 1, 1.5) == 0
