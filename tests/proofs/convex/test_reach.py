"""How far a strategy can lead, in games small enough to work out by hand."""

import functools

import numpy as np
import pytest

import gametools as gt
from gametools.proofs.convex.reach import budget_within, drift_and_leverage
from tests.proofs.convex.games import losses, random_game
from tests.proofs.convex.inequalities import GainProof, excess, length, random_scalings

AT_REST = {
    "clients": {"optima": [-1, 5]},
    "protocol": {"rounds": 2, "step_size": 0.2, "start": 2},
    "payment": {"constant": 0.5},
    "deviation": {"scalings": "a>=1"},
}
"""θ̄ stays at 2, where ḡ = ±3. So h = 0.1, q = 0.8 and ‖λ‖ = 3."""
TWO_ROWS = {"model": "logistic", "data": {"x": [2, -4], "target": [0, 1], "owner": [0, 1]}, "client_column": "owner"}


def proof_of(changes):
    return GainProof(gt.load(AT_REST, overrides=changes).game, 0)


def budget(proof, distance):
    return budget_within(proof.game, proof.client, proof.path, proof.reward, np.array([distance]))[0]


def test_the_reach_is_just_past_where_the_budget_runs_out():
    proof = proof_of({})
    leverage = (1 + 0.8**2) * 0.1**2 / 0.5
    assert drift_and_leverage(proof.game, 0, proof.path) == pytest.approx((0, leverage))
    assert budget(proof, 2.0) == pytest.approx(3 * 2 + (3 + 2) ** 2)
    root = np.roots([leverage - 1, 9 * leverage, 9 * leverage]).max()
    assert root < proof.reach.stepped[-1] < 1.2 * root
    assert proof.reach.stepped[0] == pytest.approx(0.1 * (budget(proof, proof.reach.stepped[-1]) / 0.5) ** 0.5)


def test_flips_move_the_model_for_free():
    proof = proof_of({"deviation.scalings": "|a|>=1"})
    drift, leverage = drift_and_leverage(proof.game, 0, proof.path)
    assert (drift, leverage) == pytest.approx((1.2, 0.04))
    last = proof.reach.stepped[-1]
    assert drift + (leverage * budget(proof, last)) ** 0.5 < last
    assert proof.reach.stepped[0] == pytest.approx(0.6 + 0.1 * (budget(proof, last) / 0.5) ** 0.5)


def test_a_bounded_gradient_bounds_what_the_others_pay():
    """L = 4, m = 0.5 and θ̄ = 0. Client 1 has ḡ = 2, and pays 2² − 1² times C when truthful."""
    clients = {**TWO_ROWS, "l2": 0.5, "standardize": False, "intercept": False}
    proof = GainProof(
        gt.Scenario(clients, {"rounds": 1, "step_size": 0.1}, {"constant": 0.5}, {"scalings": "a>=1"}).game, 1
    )
    assert budget(proof, 100.0) == pytest.approx(proof.reward.change(100.0) + 0.5 * (3 + 4**2 + 4 * 0.5 * 4 * 100))


@pytest.mark.parametrize(("domain", "farthest"), [({"radius": 2.5}, 4.5), ({"low": -1, "high": 2.5}, 3)])
def test_a_domain_holds_the_model_but_not_the_step_before_projection(domain, farthest):
    reach = proof_of({"protocol.domain": domain, "payment.constant": 1e-4}).reach
    assert reach.models == pytest.approx([0, farthest, farthest])
    assert reach.stepped.min() > 30


def test_a_domain_limits_the_budget_where_flips_could_double_the_distance_in_every_round():
    """q = 0.5, h = 0.25 and client 0's curvature is 3. Its first gradient is 9."""
    changes = {"clients.curvature": [3, 1], "protocol.rounds": 110, "protocol.step_size": 0.5}
    proof = proof_of(changes | {"deviation.scalings": "any", "protocol.domain": {"low": -1, "high": 2}})
    farthest = np.maximum(2 - proof.models[1:], proof.models[1:] + 1).max()
    assert proof.reach.stepped[0] == pytest.approx(0.25 * (2 * 9 + (budget(proof, farthest) / 0.5) ** 0.5))


@pytest.mark.parametrize(
    ("scalings", "expected"),
    [([1, 2], [0.3, 0.57]), ([1, 9], [2.4, 4.8]), ([1, 19.5], [5.55, 20.2575]), ([-3, 1], [1.2, 2.64])],
)
@pytest.mark.parametrize("unit", [1, 10])
def test_a_box_of_scalings_limits_the_reach_without_any_payment(scalings, expected, unit):
    """The last two boxes hold steps that push models apart. A change of θ's unit changes nothing else."""
    changes = {"clients.optima": [-unit, 5 * unit], "clients.curvature": 1 / unit, "protocol.start": 2 * unit}
    changes |= {"protocol.step_size": 0.2 * unit, "deviation.scalings": scalings, "payment.constant": 0}
    assert proof_of(changes).reach.stepped / unit == pytest.approx(expected)


THREE_ROWS = {"x": [2, -4, 3], "target": [0, 1, 1], "owner": [0, 1, 2]}


@functools.cache
def three_clients(model, scalings):
    clients = {**TWO_ROWS, "model": model, "data": THREE_ROWS, "l2": 1.5, "standardize": False, "intercept": False}
    protocol = {"rounds": 2, "step_size": 0.03, "start": 3}
    return gt.Scenario(clients, protocol, {"constant": 0.5}, {"scalings": scalings}).game


@pytest.mark.parametrize("scalings", ["a>=1", "|a|>=1", "a>=0"])
@pytest.mark.parametrize("distance", [0.01, 100.0])
def test_the_budget_is_its_formula(scalings, distance):
    """L = 4, m = 1.5, and the others have H = 1 and 2.25. Only a message that cannot shrink cancels the penalty."""
    proof = GainProof(three_clients("logistic", scalings), 1)
    expected = proof.reward.change(distance)
    for theta in proof.models[:-1]:
        first, own, last = np.abs(losses(proof.game, theta)[1][:, 0])
        model = abs(theta[0]) + distance
        receipts = min(max(first + 2.5 * distance, last + 3.75 * distance), 4 + 1.5 * model) ** 2
        if scalings != "a>=0":
            receipts = min(receipts, 4**2 + 4 * 1.5 * 4 * model)
        expected += 0.5 * (receipts + own**2 - (first**2 + last**2) / 2)
    assert budget(proof, distance) == pytest.approx(expected)


@pytest.mark.parametrize("model", ["logistic", "ridge"])
def test_the_drift_is_that_of_flipping_the_largest_gradient(model):
    """h = 0.01. A logistic gradient is at most 4 + 1.5|θ|, and client 1's ridge gradient has the slope 17.5."""
    proof = GainProof(three_clients(model, "any"), 1)
    thetas = proof.models[:-1]
    sizes = 4 + 1.5 * thetas[:, 0] if model == "logistic" else losses(proof.game, thetas)[1][:, 1, 0]
    growth = 1 - 0.03 * proof.losses.convexity + 0.02 * (1.5 if model == "logistic" else 17.5)
    expected = 0.02 * (growth * sizes[0] + sizes[1]), (1 + growth**2) * 0.01**2 / 0.5
    assert drift_and_leverage(proof.game, 1, proof.path) == pytest.approx(expected)


@pytest.mark.parametrize("seed", [1, 3, 5, 8, 10, 12, 15, 17, 19])
def test_no_allowed_scalings_lead_further_when_nothing_is_paid(seed):
    proof = GainProof(random_game(seed).with_constants(0), 0, seed)
    scalings = random_scalings(proof.rng, proof.game.actions, 200, proof.game.rounds)
    _, models, stepped = proof.run(np.vstack([scalings, np.full(proof.game.rounds, proof.game.actions.high)]))
    assert excess(length(models - proof.models[:, None]), proof.reach.models[:, None]) <= 0
    assert excess(length(stepped - proof.stepped[:, None]), proof.reach.stepped[:, None]) <= 0
