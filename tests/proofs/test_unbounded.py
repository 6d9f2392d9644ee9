"""A gain is called unbounded only where it is."""

import functools

import numpy as np
import pytest

import gametools as gt
from gametools.game.strategy import Feedback
from gametools.proofs.unbounded import LeadingTerm, Runaway
from tests.checking.exact.reference import quadratic
from tests.games import base_game, mixed_game
from tests.proofs.forger import bound_of
from tests.proofs.plain import scenario_of
from tests.reference import Reference
from tests.searches import exact_gain

of = gt.Strategy.of
PAID_TO_SHOUT = {"payment.formula": "-norm2(m)"}
OPPOSED = {"clients.reward_weights": [[1, 0, -1], [0, 1, 0], [0, 0, 1]], "payment.constant": 0}


def runs_away(changes, origin, step, members=(0,)):
    origin, step = (each if isinstance(each, gt.Strategy) else of(each) for each in (origin, step))
    bound = bound_of(Runaway(origin, step), base_game(changes), members)
    assert bound in (None, np.inf)
    return bound is not None


@pytest.mark.parametrize(
    ("deviation", "step", "expected"),
    [
        ({"scalings": "a>=1"}, [1, 2], True),
        ({"scalings": "any"}, [0, 1], True),
        ({"scalings": [1, 3]}, [1, 2], False),
        ({"scalings": [1, 3], "messages": "any"}, [1, 2], True),
        ({"scalings": ["-inf", 3]}, [1, 2], False),
        ({"scalings": ["-inf", 3]}, [1, 0], True),
        ({"scalings": "a>=0"}, [1, 0], False),
        ({"scalings": "a>=1"}, [2, 2], False),
        ({"scalings": "a>=1"}, [1, 1], False),
        ({"scalings": "a>=1", "schedule": "constant"}, [2, 2], False),
        ({"scalings": "a>=1", "schedule": "constant"}, [1, 2], False),
        ({"messages": "biased"}, [1, 2], False),
    ],
    ids=str,
)
def test_a_convex_line_must_be_allowed_for_ever(deviation, step, expected):
    changes = PAID_TO_SHOUT | {f"deviation.{key}": value for key, value in deviation.items()}
    assert runs_away(changes, [1, 1], step) == expected


def test_the_line_must_be_the_deviators_own_and_of_their_kind():
    bias, pair = of([1, 1], bias=[[0], [1]]), [gt.Strategy.joint((0, 1), [of([1, a]), of([1, 1])]) for a in (1, 2)]
    assert runs_away(PAID_TO_SHOUT | {"deviation.messages": "biased"}, [1, 1], bias)
    assert not runs_away(PAID_TO_SHOUT, [1, 1], bias)
    assert not runs_away(PAID_TO_SHOUT | {"deviation.messages": "any"}, [1, 1], of([1, 2], bias=[[1], [0]]))
    assert not runs_away(PAID_TO_SHOUT | {"deviation.scalings": "a>=1"}, [0, 1], [0, 2])
    assert not runs_away(PAID_TO_SHOUT | {"deviation.messages": "any"}, [1, 1], of([1, 2], noise=1))
    assert runs_away(PAID_TO_SHOUT | {"deviation.coalition": 2}, *pair, (0, 1))
    assert not runs_away(PAID_TO_SHOUT | {"deviation.coalition": 2}, *pair, (0, 2))
    assert not runs_away(PAID_TO_SHOUT | {"deviation.coalition": 2}, *pair, (0,))


def feedback(slope, offset, reads=("theta",)):
    return of(
        [1, 1], feedback=Feedback(reads=reads, on_state=((((slope, offset),),),) * 2, on_gradient=((((1,),),),) * 2)
    )


def test_only_a_feedbacks_offsets_may_change():
    changes = PAID_TO_SHOUT | {"deviation.messages": "any", "protocol.momentum": 0.5}
    assert runs_away(changes, feedback(1, 0), feedback(1, 1))
    assert not runs_away(changes, feedback(1, 0), feedback(2, 0))
    assert not runs_away(changes, feedback(1, 0), feedback(1, 1, ("velocity",)))
    assert not runs_away(changes, [1, 1], feedback(1, 1))


@pytest.mark.parametrize(("origin", "step"), [(1, 2), (-9, -8), (9, 8), (-9, 9), (0, -7), (0, 7), (9, -5)])
def test_offsets_run_away_only_along_a_convex_line(origin, step):
    ends, free = (feedback(1, origin), feedback(1, step)), {"deviation.messages": "any"}
    assert runs_away(PAID_TO_SHOUT | free, *ends)
    assert not runs_away(free, *ends)


def test_a_line_may_change_a_scaling_or_the_offsets_but_not_both():
    changes, origin = PAID_TO_SHOUT | {"deviation.messages": "any"}, of([1, 1], bias=[[1], [0]])
    assert runs_away(changes, origin, of([1, 2], bias=[[1], [0]]))
    assert not runs_away(changes, origin, of([1, 2], bias=[[0], [0]]))


def test_a_gain_that_rises_must_be_exactly_linear_to_go_on():
    assert exact_gain(base_game(OPPOSED), of([1, 2])) > 0
    assert runs_away(OPPOSED, [1, 1], [1, 2])
    assert not runs_away(OPPOSED, [1, 2], [1, 1])
    assert not runs_away(OPPOSED, [1, 3], [1, 2])
    assert runs_away(OPPOSED | {"clients.reward_weights": [[2, -1, 0], [0, 1, 0], [0, 0, 1]]}, [1, 1], [1, 2])
    for changes in (
        {"payment.constant": [0, 1e-30]},
        {"clients.curvature": [np.nextafter(1, 2), 2, 1]},
        {"clients.reward_weights": None},
        {"payment.rule": "audited-groves", "payment.constant": None},
        {"clients.optima": [2, 0, 2]},
    ):
        assert not runs_away(OPPOSED | changes, [1, 1], [1, 1.5]), changes


def test_rounding_does_not_make_a_concave_gain_convex():
    scenario, rng = quadratic([1, -1], rounds=2, start=1e8, constant=1e-20, scalings="any"), np.random.default_rng(0)
    for first, step in rng.normal(size=(20, 2)):
        assert bound_of(Runaway(of([first, 1]), of([first, 1 + step * 1e-9])), scenario) is None


@pytest.mark.slow
def test_the_leading_term_has_the_sign_of_a_huge_scalings_gain():
    signs = []
    for seed in range(40):
        changes = {"deviation.scalings": "a>=1", "deviation.schedule": "constant"}
        scenario = mixed_game(seed, changes, rounds=1 + seed % 3, dimension=1 + seed % 2)
        rivals = np.random.default_rng(seed).normal(0, 2, (scenario.game.clients,) * 2)
        scenario = scenario.replace({"clients.reward_weights": rivals})
        (gain,) = Reference(scenario).gains(np.full((1, 1, scenario.game.rounds), 1e7))
        signs.append((bound_of(LeadingTerm(), scenario) == np.inf, gain > 1e6))
    assert all(rises for proved, rises in signs if proved)
    assert 10 <= signs.count((True, True)) <= 30
    assert signs.count((False, True)) <= 3


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("participation", [2, 3])
def test_the_leading_term_turns_where_the_payment_outweighs_a_rivals_loss(batch, participation):
    """The last round decides: a client is present with the same chance in both terms."""
    changes = {"clients.reward_weights": -np.eye(3), "protocol.participation": participation}
    turn = (0.5 / participation) ** 2 / 2
    for factor, bound in (1 - 1e-6, np.inf), (1, None), (1 + 1e-6, None):
        assert bound_of(LeadingTerm(), base_game(changes | {"payment.constant": turn * factor}, batch=batch)) == bound


@pytest.mark.parametrize(
    "changes", [{"deviation.scalings": [-9, 9]}, {"deviation.messages": "biased"}, {"clients.curvature": [0, 1, 1]}]
)
def test_the_leading_term_needs_scalings_without_end_that_compound(changes):
    assert bound_of(LeadingTerm(), base_game(PAID_TO_SHOUT)) == np.inf
    assert bound_of(LeadingTerm(), base_game(PAID_TO_SHOUT | changes)) is None
    assert bound_of(LeadingTerm(), base_game(PAID_TO_SHOUT), (0, 1)) is None


@functools.cache
def around_the_turn(name, local_steps):
    """Games whose last constant is just under and just over the one at which a huge scaling's gain changes sign."""

    def paying(constant):
        changes = {"clients.reward_weights": -np.eye(3), "payment.constant": [0.1, 0.2, constant]}
        return scenario_of(name).replace(changes | {"protocol.local_steps": local_steps})

    free, paid = (Reference(paying(constant)).gains(np.full((1, 1, 3), 1e9))[0] for constant in (0, 1))
    return [paying(factor * free / (free - paid)) for factor in (1 - 1e-5, 1 + 1e-5)]


@pytest.mark.parametrize("game", [("additive", 2), ("absences", 1), ("batches", 2)], ids=str)
def test_the_leading_term_weighs_the_directions_as_the_earlier_rounds_leave_them(game):
    assert [bound_of(LeadingTerm(), scenario) for scenario in around_the_turn(*game)] == [np.inf, None]


def test_a_leading_term_does_not_lend_one_members_gradient_to_another():
    """Only client 1 weighs enough for its spite to outgrow the payment, and it has no gradient to scale."""
    clients = {"optima": [2, 0, -1], "curvature": [1, 0, 1], "reward_weights": [[0, 0, -1]] * 3}
    protocol = {"rounds": 1, "step_size": 1, "start": 1, "weights": [1, 8, 1]}
    scenario = gt.Scenario(clients, protocol, {"constant": 0.1}, {"scalings": "any", "coalition": 2})
    assert bound_of(LeadingTerm(), scenario, (0, 1)) is None
