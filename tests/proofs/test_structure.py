"""The proofs that rest on a game's structure cover just the games that have it."""

import functools

import numpy as np
import pytest

import gametools as gt
from gametools.proofs.floor import Floor
from gametools.proofs.identities import NoInfluence, ScoreIdentity
from gametools.proofs.problem import BestResponseProblem, Refusal
from gametools.proofs.relaxation import FreeMessages
from gametools.proofs.verifier import ConvexBound, rigorous_bound
from tests.games import BATCH_ROWS, RAW_RIDGE, base_game, mixed_game
from tests.proofs.forger import bound_of
from tests.reference import Reference
from tests.searches import best_bias, best_scalings

AT_REST = {"clients.optima": [1, 1, 1], "clients.noise_std": 0}
FLAT = {"clients.curvature": [0, 2, 1], "clients.noise_std": [0, 1, 1]}
ONE_ROUND = {"protocol.start": 2, "protocol.rounds": 1, "clients.noise_std": [0, 1, 1]}
ONE_POINT = {"deviation.scalings": [1, 1]}


@pytest.mark.parametrize("changes", [AT_REST, FLAT, ONE_ROUND, ONE_POINT], ids=str)
def test_a_client_with_no_influence_gains_nothing(changes):
    scenario = base_game(changes)
    assert bound_of(NoInfluence(), scenario) == 0
    assert best_scalings(scenario, starts=3, sweeps=1)[0] == pytest.approx(0, abs=1e-12)
    for wider in {"deviation.messages": "biased"}, {"deviation.messages": "any"}, {"deviation.max_noise": 1}:
        assert bound_of(NoInfluence(), scenario.replace(wider)) is None


@pytest.mark.parametrize(
    ("changes", "members"),
    [
        ({}, (0,)),
        (AT_REST | {"clients.noise_std": [0, 0, 1]}, (0,)),
        (AT_REST | {"clients.optima": [1, 1, 2]}, (0,)),
        (AT_REST | {"prior.optima_std": 1}, (0,)),
        (FLAT | {"clients.noise_std": 1}, (0,)),
        (FLAT | {"clients.noise_std": 0}, (0, 1)),
        (ONE_ROUND | {"protocol.rounds": 2}, (0,)),
        (ONE_ROUND | {"clients.noise_std": 0}, (0, 1)),
        (ONE_ROUND | {"clients.optima": [[2, 1], [0, 0], [1, 1]]}, (0,)),
    ],
    ids=str,
)
def test_any_gradient_at_all_is_an_influence(changes, members):
    assert bound_of(NoInfluence(), base_game(changes), members) is None


def test_an_aggregator_of_the_users_may_wake_clients_at_rest():
    """It takes θ from 1 to 0.5 and back. Sending 0 in round 2 saves C · 0.5², and leaves θ at 1 − 1/12."""

    def pushing(messages, round):
        return messages.mean(axis=-2) + (1 if round == 1 else -0.5)

    changes = AT_REST | {"clients.curvature": 1, "deviation.scalings": "any"}
    assert bound_of(NoInfluence(), base_game(changes | {"protocol.aggregator": "median"})) == 0
    assert bound_of(NoInfluence(), base_game(changes | {"protocol.aggregator": pushing})) is None


def test_a_projection_may_wake_clients_at_rest():
    assert bound_of(NoInfluence(), base_game(AT_REST | {"protocol.domain": {"radius": 1}})) == 0
    assert bound_of(NoInfluence(), base_game(AT_REST | {"protocol.domain": {"radius": 1 - 1e-13}})) is None


def test_rows_and_a_base_that_lies_are_an_influence():
    assert bound_of(NoInfluence(), base_game(batch=True)) is None
    assert bound_of(NoInfluence(), base_game(ONE_POINT), (0,), np.array([[1, 2], [1, 1], [1, 1]])) is None


SCORE = {"payment.rule": "score"}


@pytest.mark.parametrize("tau", [0, 0.3, 1])
@pytest.mark.parametrize("floor", [0, 0.2])
@pytest.mark.parametrize("changes", [{}, {"protocol.message": "delta", "protocol.step_size": [0.7, 0.2]}], ids=str)
def test_the_score_identity_is_the_exact_gain_of_any_message(tau, floor, changes):
    clients = {"clients.optima": [[2, 1], [0, 3], [-1, 0]], "clients.noise_std": [0.5, 2, 1]}
    scenario = base_game(SCORE | clients | changes | {"payment.tau": tau, "payment.floor": floor})
    free = scenario.replace({"deviation.messages": "any"})
    gain = Reference(free, (1,)).gain(gt.best_response(free, 1).witness)
    assert bound_of(ScoreIdentity(), free, (1,)) == pytest.approx(gain, rel=1e-9)
    assert bound_of(ScoreIdentity(), scenario, (1,)) == pytest.approx(0 if (tau, floor) == (1, 0) else gain, rel=1e-9)
    assert bound_of(ScoreIdentity(), scenario.replace({"deviation.messages": "biased"}), (1,)) == 0


def test_the_score_identity_counts_the_mean_games_doubled_loss():
    clients = {"model": "mean", "optima": [2, 0, -1], "noise_std": 1}
    scenario = gt.Scenario(clients, payment={"rule": "score"}, deviation={"messages": "any"})
    assert bound_of(ScoreIdentity(), scenario) == pytest.approx(bound_of(FreeMessages(), scenario))


@pytest.mark.parametrize(
    "changes", [{"deviation.scalings": "a>=0"}, {"deviation.scalings": [0.99, 3]}, {"deviation.schedule": "adaptive"}]
)
def test_a_scaling_that_shrinks_or_sees_its_sample_can_remove_noise(changes):
    assert bound_of(ScoreIdentity(), base_game(SCORE | changes)) == pytest.approx(1 / 9)


def test_the_score_identity_is_refused_wherever_an_assumption_fails():
    scenario, rows = base_game(SCORE), {key: values * 2 for key, values in BATCH_ROWS.items()}
    assert bound_of(ScoreIdentity(), scenario) == 0
    held_out = gt.Scenario({**RAW_RIDGE, "data": rows, "holdout": 0.25}, {"rounds": 2, "step_size": 0.1})
    for other in (
        base_game(),
        base_game(SCORE, batch=True),
        held_out.replace(SCORE),
        scenario.replace({"payment.public_curvature": [1, 2, 1.001]}),
        scenario.replace({"clients.reward_weights": [[1, 0.1, 0], [0, 1, 0], [0, 0, 1]]}),
        scenario.replace({"protocol.step_size": [0.5, 0.75 * (1 + 1e-13)]}),
    ):
        assert bound_of(ScoreIdentity(), other) is None
    assert bound_of(ScoreIdentity(), scenario, (0, 1)) is None
    assert bound_of(ScoreIdentity(), scenario, (0,), np.array([[1, 1], [1, 2], [1, 1]])) is None


@pytest.mark.parametrize(("excess", "bound"), [(-1e-9, 0), (1e-13, None)])
def test_a_step_that_just_overshoots_a_dense_curvature_is_refused(excess, bound):
    clients = {"clients.optima": [[2, 1], [0, 3], [-1, 0]], "clients.curvature": [[[3, 1], [1, 3]]] * 3}
    assert bound_of(ScoreIdentity(), base_game(SCORE | clients | {"protocol.step_size": (1 + excess) / 4})) == bound


def unpaid(seed, messages, members):
    payment = {"payment.rule": "audited-groves"} if seed % 3 == 0 else {"payment.rule": "none", "payment.constant": 0}
    changes = payment | {"deviation.messages": messages, "deviation.coalition": len(members)}
    return mixed_game(seed, changes, rounds=3, dimension=1 + seed % 2)


@pytest.mark.parametrize("messages", ["biased", "any"])
@pytest.mark.slow
def test_no_floor_lies_above_what_a_lie_reaches(messages):
    tight = 0
    for seed in range(24):
        members = (0, 1) if seed % 4 == 0 else (0,)
        scenario = unpaid(seed, messages, members)
        if messages == "biased":
            best = best_bias(scenario, members)
        else:
            found = gt.check(scenario, 0)
            best = Reference(scenario, members).gain((found.coalitions or found.clients)[0].witness)
        bounds = [bound for tail in range(3) if (bound := bound_of(Floor(tail), scenario, members)) is not None]
        assert min(bounds, default=np.inf) >= best - 1e-7, seed
        tight += min(bounds, default=np.inf) < best * 1.0001
    assert tight >= 10


@functools.cache
def unpaid_until_the_tail(tail, messages, other):
    """A game in one dimension, where the model can be put anywhere, and its exact gain."""
    changes = {"payment.constant": [0, 0, tail / 64], "protocol.rounds": 3, "deviation.messages": messages}
    scenario = base_game(changes | {"protocol.step_size": [0.5, 0.25, 0.375], "clients.noise_std": [1, 2, 0.5]})
    scenario = scenario.replace(dict([other])) if other else scenario
    return scenario, bound_of(FreeMessages(in_fractions=True), scenario)


@pytest.mark.parametrize(
    ("tail", "messages", "other"),
    [(0, "any", None), (1, "any", None), (0, "biased", None), (0, "any", ("prior.optima_std", 0.5))],
    ids=str,
)
def test_a_floor_that_can_be_reached_is_the_exact_gain(tail, messages, other):
    scenario, gain = unpaid_until_the_tail(tail, messages, other)
    assert bound_of(Floor(tail), scenario) == pytest.approx(gain, rel=1e-7)


def test_a_tail_needs_a_round_before_it_a_lie_that_reacts_and_a_top():
    scenario = base_game({"payment.constant": [0, 0.02], "deviation.messages": "any"})
    assert bound_of(Floor(1), scenario) is not None
    for changes in {"deviation.messages": "biased"}, {"payment.constant": [0, 9]}:
        assert bound_of(Floor(1), scenario.replace(changes)) is None
    with pytest.raises(Refusal, match="not a part of the game"):
        Floor(2).bound(BestResponseProblem(scenario.game, (0,)))


def test_a_bias_that_changes_the_noise_gets_the_floor_of_any_message():
    scenario = base_game({"payment.constant": 0, "protocol.participation": 2})
    biased, free = (bound_of(Floor(), scenario.replace({"deviation.messages": each})) for each in ("biased", "any"))
    assert biased == free > 0


@pytest.mark.parametrize(
    ("changes", "weights"),
    [
        ({}, [1, 0, 0]),
        ({"payment.rule": "audited-groves"}, [1 / 3] * 3),
        ({"clients.reward_weights": [[0.5, 2, 0], [0, 1, 0], [3, 0, 1]]}, [0.5, 2, 0]),
        ({"clients.reward_weights": [[1, -1e-200, 0], [0, 1, 0], [0, 0, 1]]}, None),
        ({"clients.reward_weights": [[1, -1e-16, 0], [0, 1, 0], [0, 0, 1]]}, None),
        ({"clients.reward_weights": [[1, -0.5, 0], [0, 1, 0], [0, 0, 1]], "payment.rule": "audited-groves"}, None),
    ],
    ids=str,
)
def test_a_flat_reward_gains_at_most_the_losses_that_count(changes, weights):
    clients = {"clients.optima": [[2, 1], [0, -1], [3, 5]], "clients.curvature": [np.ones((2, 2)) / 2] * 3}
    rules = {"payment.rule": "none", "payment.constant": None, "deviation.messages": "any"}
    scenario = base_game(clients | rules | {"clients.noise_std": [1, 0, 0]} | changes)
    (losses,) = (reference := Reference(scenario)).outcome(reference.profile())[1]
    assert bound_of(Floor(), scenario) == (weights and pytest.approx(losses @ weights))
    assert rigorous_bound(Floor(), BestResponseProblem(scenario.game, (0,)), 0) is None


@pytest.mark.parametrize("rule", ["none", "audited-groves"])
@pytest.mark.parametrize("messages", ["biased", "any"])
def test_a_loss_that_is_flat_along_a_diagonal_has_a_floor_too(rule, messages):
    clients = {"clients.optima": [[2, 1], [2, 1], [3, 0]], "clients.curvature": [np.ones((2, 2)) / 2] * 3}
    scenario = base_game(clients | {"payment.rule": rule, "payment.constant": None, "deviation.messages": messages})
    assert bound_of(Floor(), scenario) == pytest.approx(bound_of(FreeMessages(in_fractions=True), scenario))


@pytest.mark.parametrize(
    ("tail", "changes"),
    [
        (0, {"payment.constant": [1e-9, 0]}),
        (0, {"payment.constant": [0, 1]}),
        (1, {"payment.constant": [1, 0]}),
        (0, SCORE | {"payment.constant": None}),
        (-1, {}),
        (2, {}),
        (1, {"deviation.messages": "biased"}),
        (0, {"clients.reward_weights": [[1, -1, 0], [0, 1, 0], [0, 0, 1]]}),
        (0, {"clients.reward_weights": [[1, 0, -1], [0, 1, 0], [0, 0, 1]]}),
        (1, {"clients.reward_weights": [[1, -1, 0], [0, 1, 0], [0, 0, 1]]}),
    ],
    ids=str,
)
def test_a_floor_needs_free_messages_and_a_reward_with_a_top(tail, changes):
    scenario = base_game({"payment.constant": 0})
    assert bound_of(Floor(), scenario) is not None
    assert bound_of(Floor(tail), scenario.replace(changes)) is None


def test_all_clients_together_pay_nothing_only_under_a_balanced_rule():
    scenario = base_game({"payment.formula": "norm2(m)", "deviation.coalition": 3, "deviation.messages": "biased"})
    assert bound_of(Floor(), scenario, (0, 1, 2)) == pytest.approx(best_bias(scenario, (0, 1, 2)))
    assert bound_of(Floor(), scenario, (0, 1)) is None
    assert bound_of(Floor(), scenario.replace({"payment.balance": False}), (0, 1, 2)) is None


def test_the_convex_bound_covers_one_client_among_truthful_ones():
    scenario = base_game({"deviation.scalings": "a>=1", "payment.constant": 5, "protocol.domain": {"radius": 9}})
    scenario = scenario.replace({"clients.noise_std": 0, "protocol.step_size": 0.1})
    assert bound_of(ConvexBound(), scenario) is not None
    assert bound_of(ConvexBound(), scenario, (0, 1)) is None
    assert bound_of(ConvexBound(), scenario, (0,), np.array([[1, 1], [1, 2], [1, 1]])) is None


@pytest.mark.parametrize(
    ("proof", "changes"),
    [
        (NoInfluence(), ONE_POINT),
        (ScoreIdentity(), SCORE | {"deviation.scalings": "a>=1"}),
        (ConvexBound(), {"deviation.scalings": [1, 2], "clients.noise_std": 0, "protocol.domain": {"radius": 9}}),
    ],
    ids=["no-influence", "score-identity", "convex"],
)
def test_a_profile_must_be_the_truthful_one(proof, changes):
    scenario = base_game(changes)
    assert bound_of(proof, scenario, (0,), np.ones((3, 2))) == bound_of(proof, scenario) >= 0
    assert bound_of(proof, scenario, (0,), np.full((3, 2), 2)) is None


def test_the_score_identity_charges_its_floor_in_all_rounds_but_one():
    scenario = base_game(SCORE | {"payment.floor": 0.2, "protocol.rounds": 3, "deviation.messages": "any"})
    assert bound_of(ScoreIdentity(), scenario) == pytest.approx(bound_of(FreeMessages(), scenario))
