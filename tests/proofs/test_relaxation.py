"""The Riccati recursion's bounds, with and without multipliers."""

import dataclasses
import itertools

import numpy as np
import pytest
from scipy.optimize import minimize

import gametools as gt
from gametools.engines.exact.algebra import is_definite
from gametools.proofs.problem import BestResponseProblem, Refusal
from gametools.proofs.relaxation import FreeMessages, PricedScalings, Relaxation, _idle
from gametools.proofs.verifier import attempt
from tests.checking.exact.reference import quadratic
from tests.games import ACTION_SETS, base_game, mixed_game
from tests.proofs.forger import bound_of
from tests.searches import best_bias, best_scalings


def lowest_priced(problem, reference, *, matrices, tries=50):
    """A random descent on the multipliers."""
    rng, rounds, size = np.random.default_rng(0), problem.game.rounds, problem.game.dimension
    best, lowest = np.zeros((3, rounds, size, size)), np.inf
    for _ in range(tries):
        genes = best + rng.normal(size=best.shape) * rng.choice([0.03, 0.1, 0.4]) * (rng.random(best.shape) < 0.6)
        bound = attempt(PricedScalings(reference, np.abs(genes[0, :, 0, 0]), *genes[1 : 1 + 2 * matrices]), problem)
        if bound and bound.value < lowest:
            best, lowest = genes, bound.value
    return lowest


@pytest.mark.slow
def test_no_multipliers_around_any_reference_get_below_the_best_gain():
    finite = []
    for seed in range(24):
        members = (0, 1) if seed % 4 == 0 else (0,)
        changes = {"deviation.coalition": len(members), "deviation.schedule": ["per-round", "adaptive"][seed % 3 == 0]}
        scenario = mixed_game(seed, changes, rounds=2, dimension=1 + seed % 2)
        reference = np.random.default_rng(seed).normal(1, 1.5, 2)
        bound = lowest_priced(BestResponseProblem(scenario.game, members), reference, matrices=seed % 2)
        assert bound >= best_scalings(scenario, members, starts=6, sweeps=3)[0] - 1e-10, seed
        finite.append(bound < np.inf)
    assert np.mean(finite) > 0.7


@pytest.mark.parametrize("scalings", ACTION_SETS, ids=str)
@pytest.mark.parametrize("optima", [[1, -3], [1, 9], [1, 1.5]], ids=str)
@pytest.mark.slow
def test_one_scalar_constraint_is_priced_exactly(scalings, optima):
    """The S-lemma leaves no gap, so an error in any term shows."""
    scenario = quadratic(optima, constant=0.03, scalings=scalings)
    problem, reference = BestResponseProblem(scenario.game, (0,)), np.array([1.7])

    def bound(root):
        found = attempt(PricedScalings(reference, root**2), problem)
        return found.value if found else 1e9 + root[0] ** 2

    least = minimize(bound, [0.1], method="Nelder-Mead", options={"xatol": 1e-4}).fun
    best, _ = best_scalings(scenario, starts=1, sweeps=1)
    assert best - 1e-12 <= least <= best + 1e-4


@pytest.mark.slow
def test_a_bound_on_adaptive_scalings_covers_a_policy_that_sees_its_sample():
    """With noise of ±1 and one round, the policy is one scaling for each sign."""
    scenario = quadratic([0.5, -3], noise_std=1, constant=0.01, schedule="adaptive", scalings=[1, 3])
    scalings, gain = np.linspace(1, 3, 2001), 0
    for truth in -1.5, 0.5:
        cost = (-(scalings * truth + 3) / 4 - 0.5) ** 2 / 2 + 0.01 * (scalings * truth) ** 2
        gain += (cost[0] - cost.min()) / 2
    assert gain > best_scalings(scenario)[0] + 0.01
    assert gain <= gt.best_response(scenario, 0).upper_bound
    assert gain <= lowest_priced(BestResponseProblem(scenario.game, (0,)), np.ones(1), matrices=True) < np.inf


def test_a_message_that_is_never_sent_earns_nothing_from_its_price():
    changes = {"protocol.participation": 2, "deviation.schedule": "adaptive", "deviation.coalition": 3}
    scenario = quadratic([2, 1.5, 2.5, -9, -8, -7], rounds=2, noise_std=1, constant=0.1, scalings=[1, 3])
    scenario, members = scenario.replace(changes), (0, 1, 2)
    best, _ = best_scalings(scenario, members, starts=2, sweeps=1)
    bounds = [
        bound_of(PricedScalings(np.full(2, reference), np.full(2, price)), scenario, members)
        for reference in (1.0, -10.0)
        for price in (0.3, 3, 30)
    ]
    assert 1 < best <= min(bound for bound in bounds if bound is not None)


def test_a_message_is_idle_only_if_it_neither_moves_the_state_nor_is_charged():
    form = BestResponseProblem(base_game().game, (0,)).baseline.form
    for moves, is_charged in itertools.product([0, 1], repeat=2):
        changed = dataclasses.replace(form, dynamics=moves * form.dynamics, charges=is_charged * form.charges)
        assert np.all(_idle(changed) == (not moves and not is_charged))


ONES, SQUARES = np.ones(2), np.ones((2, 1, 1))


@pytest.mark.parametrize(
    ("proof", "changes"),
    [
        (PricedScalings(ONES, np.array([0.1, -1e-9])), {}),
        (PricedScalings(ONES, np.array([0.1, np.nan])), {}),
        (PricedScalings(ONES, np.array([0.1, np.inf])), {}),
        (PricedScalings(np.array([1, np.nan]), ONES), {}),
        (PricedScalings(ONES, np.ones(1)), {}),
        (PricedScalings(np.ones(3), np.ones(3)), {}),
        (PricedScalings(ONES, ONES, SQUARES), {}),
        (PricedScalings(ONES, ONES, SQUARES[:1], SQUARES[:1]), {}),
        (PricedScalings(ONES, ONES), {"deviation.messages": "biased"}),
        (PricedScalings(ONES, ONES), {"deviation.messages": "any"}),
        (PricedScalings(ONES, ONES), {"deviation.max_noise": 1}),
        (PricedScalings(ONES, ONES), {"deviation.scalings": "|a|>=1"}),
        (FreeMessages(), {"payment.formula": "-norm2(m)"}),
        (FreeMessages(in_fractions=True), {"payment.formula": "-norm2(m)"}),
        (FreeMessages(in_fractions=True), {"protocol.rounds": 2000}),
        (FreeMessages(), {"protocol.aggregator": "median"}),
    ],
)
def test_what_does_not_fit_is_refused(proof, changes):
    scenario = base_game({"deviation.scalings": "a>=1"})
    assert bound_of(PricedScalings(ONES, ONES, SQUARES, SQUARES), scenario) is not None
    assert bound_of(proof, scenario.replace(changes)) is None


def test_a_coalition_takes_no_matrices_since_its_members_scale_apart():
    scenario, matrices = base_game({"deviation.coalition": 2, "deviation.scalings": [1, 3]}), np.zeros((2, 2, 2))
    assert bound_of(PricedScalings(ONES, ONES), scenario, (0, 1)) is not None
    assert bound_of(PricedScalings(ONES, ONES, matrices, matrices), scenario, (0, 1)) is None


@pytest.mark.slow
def test_the_bound_on_a_bias_is_the_best_bias():
    finite = 0
    for seed in range(40):
        members = (0, 1) if seed % 4 == 0 else (1,)
        changes = {"deviation.messages": "biased", "deviation.coalition": len(members)}
        scenario = mixed_game(seed, changes, dimension=1 + seed % 2)
        if (bound := bound_of(FreeMessages(), scenario, members)) is not None:
            excess = bound - best_bias(scenario, members)
            assert excess > -1e-11, seed
            # The margins for rounding are magnified by a pivot that is all but singular.
            play = BestResponseProblem(scenario.game, members).joint.staying()
            least = np.linalg.eigvalsh(Relaxation.of(play, of_means=True).solve().pivots).min()
            assert excess < 1e-6 * (1 + bound) or least < 1e-7 * np.abs(play.stakes.stiffness).max(), seed
            finite += 1
    assert finite > 20


def test_a_bound_on_a_bias_is_not_taken_around_a_lie():
    for seed in range(12):
        scenario = mixed_game(seed, {"deviation.messages": "biased"}, rounds=2, dimension=1)
        profile = np.random.default_rng(seed).normal(1, 1, (scenario.game.clients, 2))
        bound = bound_of(FreeMessages(), scenario, (0,), profile)
        assert bound is None or bound >= best_bias(scenario, (0,), profile) - 1e-9, seed


@pytest.mark.parametrize("messages", ["biased", "any"])
@pytest.mark.parametrize("constant", [1e-9, 0.25, 1e12])
@pytest.mark.parametrize("start", [1, 1e7])
@pytest.mark.slow
def test_floats_stay_above_fractions(messages, constant, start):
    for changes in {}, {"protocol.participation": 2, "protocol.momentum": 0.3}:
        keys = {"deviation.messages": messages, "payment.constant": constant, "protocol.start": start}
        scenario = base_game(keys | changes, batch=bool(changes))
        rough, exact = (bound_of(FreeMessages(in_fractions), scenario) for in_fractions in (False, True))
        assert exact <= rough <= exact * 1.001


def test_only_fractions_can_tell_a_tie_from_a_slope():
    """With no payment a later lie undoes an earlier one; with opposed rewards the gain is linear."""
    tied = base_game({"deviation.messages": "biased", "payment.constant": 0})
    assert bound_of(FreeMessages(), tied) is None
    assert bound_of(FreeMessages(in_fractions=True), tied) == pytest.approx(best_bias(tied))
    sloped = tied.replace({"clients.reward_weights": [[1, 0, -1], [0, 1, 0], [0, 0, 1]]})
    assert bound_of(FreeMessages(), sloped) is bound_of(FreeMessages(in_fractions=True), sloped) is None


@pytest.mark.parametrize("entry", [np.nan, np.inf, -1.0, 0.0])
@np.errstate(all="ignore")
def test_only_finite_positive_pivots_are_definite(entry):
    assert is_definite(np.array([[np.diag([1, entry])], [np.eye(2)]])).tolist() == [False, True]
    assert not is_definite(np.array([[[1.0]], [[entry]]]))
    assert not is_definite(np.array([[[1, 2], [2, 3 + entry]]]))


def test_a_batch_bounds_just_the_clients_whose_own_recursion_holds():
    spite = [[1, 0, 0], [-50, 0, -50], [0, 0, 1]]
    game = base_game({"deviation.messages": "any", "clients.reward_weights": spite}).game
    problems = [BestResponseProblem(game, (client,)) for client in range(3)]
    bounds, _ = FreeMessages().solved(problems[0].engine.baseline([[0], [1], [2]]).staying(), of_means=False)
    assert bounds[1] is None
    with pytest.raises(Refusal, match="pivot"):
        FreeMessages().bound(problems[1])
    for client in 0, 2:
        assert bounds[client].value == pytest.approx(FreeMessages().bound(problems[client]).value)
