"""Gains that were worked out apart from this program, by listing paths and optimising whole decision trees."""

from fractions import Fraction

import numpy as np
import pytest

import gametools as gt
from gametools.checking.respond import respond
from gametools.engines.exact.engine import ExactEngine
from tests.games import base_game
from tests.reference import Reference
from tests.searches import exact_gain

INF, SCORE = np.inf, {"payment.rule": "score"}
TABLE = {
    "plain": ({}, "-3217/1728", 0.254860, 0.770272, 4087 / 2016),
    "distance": ({"payment.rule": "distance"}, "-1873/1728", 0.657087, 0.840784, INF),
    "formula": ({"payment.formula": "2*norm2(m) - dot(m, others)"}, "-959/216", 1.340738, 2.352558, 4.677221),
    "previous": ({"payment.formula": "norm2(m - previous)"}, "-2929/1728", 0.934190, 1.535128, 1543 / 480),
    "weights": ({"protocol.weights": [2, 1, 1]}, "-5887/4096", 0.075089, 0.591881, 1.898464),
    "momentum": ({"protocol.momentum": 0.5}, "-2929/1728", 0.175769, 0.695750, 1157 / 480),
    "local": ({"protocol.local_steps": 2, "clients.noise_std": 0}, "-25529/13824", 0.963321, 0.963321, 2.293342),
    "batch": ({}, "-18271/10368", 0.229800, 0.748461, 2579 / 1008),
    "present": ({"protocol.participation": 2}, "-2833/2304", 0.100219, 0.465082, 16777 / 9240),
    "prior": ({"prior.optima_std": 1}, "-19597/10368", 0.254860, 0.800979, 2.107606),
    "score": (SCORE, "-221/864", 0, 1 / 9, 1.034707),
    "pooled": (SCORE | {"payment.tau": 0}, "-173/1152", 0, 5 / 72, 0.994620),
}


def best_of(scenario, members, messages):
    scenario = scenario.replace({"deviation.messages": messages, "deviation.coalition": len(members)})
    return respond(ExactEngine(scenario.game), [members]).responses[0]


@pytest.mark.parametrize("row", TABLE)
def test_a_scalings_gain_is_its_fraction(row):
    scenario, gain = base_game(TABLE[row][0], batch=row == "batch"), Fraction(TABLE[row][1])
    assert exact_gain(scenario, gt.Strategy.of([2, 1.5])) == gain
    assert gt.evaluate(scenario, 0, [2, 1.5], engine="exact").gain == pytest.approx(gain, rel=1e-13)


@pytest.mark.parametrize("row", TABLE)
@pytest.mark.parametrize(("column", "members", "messages"), [(2, (0,), "biased"), (3, (0,), "any"), (4, (0, 1), "any")])
def test_the_best_lie_is_found_proved_and_replays(row, column, members, messages):
    scenario = base_game(TABLE[row][0] | {"simulation.confidence": 0.99999}, batch=row == "batch")
    best, expected = best_of(scenario, members, messages), TABLE[row][column]
    assert best.unbounded == (expected == INF)
    if best.unbounded:
        assert scenario.epsilon < best.gain < INF
    else:
        assert best.upper_bound == pytest.approx(expected, abs=1e-6)
        assert expected * (0.95 if (row, messages) == ("prior", "any") else 1) - 1e-6 <= best.gain <= best.upper_bound
    assert Reference(scenario, members).gain(best.witness) == pytest.approx(best.gain, abs=1e-10)
    low, high = gt.evaluate(scenario, 0, witness=best.witness, engine="simulation").gain_interval
    assert low - 1e-9 <= best.gain <= high + 1e-9


def test_a_priors_bound_is_no_witness():
    """The witness can only estimate the others' optima, from the models that it has seen."""
    best = best_of(base_game({"prior.optima_std": 1}), (0,), "any")
    assert (best.gain, best.upper_bound) == pytest.approx((0.779380, 0.800979), abs=1e-6)


def test_the_score_rules_payments_on_a_path():
    assert gt.evaluate(base_game(SCORE | {"clients.noise_std": 0})).payments == pytest.approx(
        (47 / 81, -59 / 162, -35 / 162)
    )


def worst_gain(name, changes):
    result = gt.check(gt.load(name).replace({"deviation.messages": "any", **changes}))
    if any(each.unbounded for each in result.clients):
        return INF
    assert all(each.is_closed(result.epsilon) for each in (*result.clients, *result.coalitions))
    return result.worst.gain


def shown_as(text):
    """To within half a unit of the last digit."""
    return pytest.approx(float(text), abs=0.51 * 10.0 ** -len(text.partition(".")[2]) if float(text) else 1e-6)


GAMES = "game-a", "game-b", "diabetes"


@pytest.mark.parametrize(
    ("changes", "gains"),
    [
        ({"payment.constant": 0}, "2.238 6.378 314.8"),
        ({}, "2.993 8.732 3712"),
        (SCORE, "0.0249 0.116 0"),
        (SCORE | {"payment.floor": 2e-4}, "0.0261 0.122 0"),
        (SCORE | {"payment.tau": 0}, "0.0013 0.0066 0"),
        (SCORE | {"payment.tau": 0, "payment.floor": 2e-4}, "0.0025 0.0128 0"),
        ({"payment.rule": "audited-groves"}, "0.0012 0.0061 3.07"),
        ({"deviation.coalition": 2}, "4.214 16.23"),
        (SCORE | {"deviation.coalition": 2}, "1.521 4.874"),
    ],
    ids=str,
)
def test_the_worst_gain_of_any_message_on_the_bundled_games(changes, gains):
    for name, gain in zip(GAMES, gains.split(), strict=False):
        assert worst_gain(name, changes) == shown_as(gain), name


def misinformed(name, tau, floor, error):
    """The server's curvatures are too high for even clients, and too low for odd ones."""
    true = gt.load(name).game.population.quadratics.dense_curvature()
    believed = true * (1 + error * (-1) ** np.arange(len(true)))[:, None, None]
    return SCORE | {"payment.tau": tau, "payment.floor": floor, "payment.public_curvature": believed}


@pytest.mark.parametrize(
    ("tau", "floor", "error", "gains"),
    [
        (1, 0, 0.1, "0.0254 0.119 inf"),
        (1, 0, 0.2, "0.0287 0.131 inf"),
        (1, 2e-4, 0.1, "0.02665 0.1245 5.3"),
        (1, 2e-4, 0.2, "0.0298 0.136 21.6"),
        (0, 0, 0.1, "inf inf inf"),
        (0, 0, 0.2, "inf inf inf"),
        (0, 2e-4, 0.1, "0.0135 0.099 69"),
        (0, 2e-4, 0.2, "0.0545 0.314 298"),
    ],
)
def test_what_wrong_public_curvatures_cost(tau, floor, error, gains):
    for name, gain in zip(GAMES, gains.split(), strict=False):
        assert worst_gain(name, misinformed(name, tau, floor, error)) == shown_as(gain), name


@pytest.mark.parametrize(("changes", "payments"), [({}, "2.85 3.62 2338"), (SCORE, "0.40 2.49 3068")], ids=str)
def test_the_top_honest_payment(changes, payments):
    for name, payment in zip(GAMES, payments.split(), strict=True):
        assert max(gt.evaluate(gt.load(name).replace(changes)).payments) == shown_as(payment), name


def test_with_two_present_the_balanced_distance_penalty_is_zero():
    scenario = base_game({"payment.rule": "distance", "protocol.participation": 2})
    assert gt.evaluate(scenario, 0, [3, -2]).payments == pytest.approx((0, 0, 0), abs=1e-14)


def test_minibatches_let_a_client_move_its_rebates():
    best = best_of(base_game(SCORE, batch=True), (1,), "biased")
    assert (best.gain, best.upper_bound) == pytest.approx((1 / 48, 1 / 48))


def test_pooling_all_rounds_is_not_proof_against_scaling():
    protocol = {"rounds": 2, "step_size": [1, 0.1]}
    scenario = gt.Scenario(
        {"optima": [0, 0, 0], "noise_std": 1},
        protocol,
        {"rule": "score", "tau": 0},
        {"scalings": "|a|>=1"},
        epsilon=0.004,
    )
    assert gt.evaluate(scenario, 0, [1, 2]).gain == pytest.approx(1 / 225)
    assert gt.check(scenario, 0).verdict == "violated"


@pytest.mark.parametrize("weights", [[1, 0, -1], [1, -1, 0], [1, 0, -1 - 1e-6]], ids=["flat", "convex", "barely"])
@pytest.mark.parametrize("messages", ["biased", "any"])
def test_a_pivot_that_is_not_positive_hides_no_unbounded_gain(weights, messages):
    scenario = base_game({"payment.constant": 0, "clients.reward_weights": [weights, [0, 1, 0], [0, 0, 1]]})
    best = best_of(scenario, (0,), messages)
    assert best.unbounded
    assert exact_gain(scenario, best.witness) > scenario.epsilon


def test_a_tiny_pivot_is_no_unbounded_gain():
    scenario = base_game({"payment.constant": 0, "clients.reward_weights": [[1, 0, -1 + 1e-6], [0, 1, 0], [0, 0, 1]]})
    best = best_of(scenario, (0,), "biased")
    assert 1e6 < exact_gain(scenario, best.witness) <= best.upper_bound < 1.001 * best.gain
