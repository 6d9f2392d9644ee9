"""No bound may be beaten. The traps are mistakes that once gave a false proof."""

import numpy as np
import pytest

import gametools as gt
from gametools.engines.exact.algebra import DENSE, DIAGONAL
from gametools.engines.exact.engine import ExactEngine
from gametools.engines.interface import Comparison
from gametools.solvers.check.verdict import judge
from gametools.solvers.exact.bracket import NO_CHANGE, Bracket, Setting
from gametools.solvers.exact.certificate import TUNINGS
from gametools.solvers.exact.intervals import verify
from gametools.solvers.exact.multipliers import Limits
from gametools.solvers.exact.proofs import MultiplierBound, OpenLoopCertificate
from gametools.solvers.exact.relaxation import relax
from gametools.solvers.exact.semidefinite import propose
from gametools.solvers.response import Response
from tests.games import mean_game
from tests.solvers.exact.reference import ACTION_SETS, brute_force, exact_gain, quadratic, random_game


def setting_of(scenario):
    baseline = ExactEngine(scenario.game).deviators().baseline([0])
    return Setting(baseline.view, scenario.game.actions, baseline.sizes)


@np.errstate(all="ignore")
def certificate_bound(scenario, witness):
    proofs = (OpenLoopCertificate(np.array(witness, dtype=float), tuning, 1.0) for tuning in TUNINGS)
    return min(proof.bound(setting_of(scenario)) for proof in proofs)


@np.errstate(all="ignore")
def multiplier_bound(scenario, anchor, kind):
    setting, limits = setting_of(scenario), Limits.of(scenario.game.actions, len(anchor))
    play = setting.play(anchor)
    proposal = propose(relax(play, setting.doubts(play), kind), limits.coefficients(anchor))
    return MultiplierBound(anchor, kind, limits, proposal.multipliers).bound(setting) if proposal else np.inf


@pytest.mark.parametrize("schedule", ["per-round", "constant"])
@pytest.mark.parametrize("scalings", ACTION_SETS, ids=str)
def test_brute_force_never_beats_an_upper_bound(scalings, schedule):
    bounded = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        scenario = random_game(rng, rounds=rng.integers(1, 5), scalings=scalings, schedule=schedule)
        response = gt.best_response(scenario, 0, rigorous=seed % 5 == 0)
        assert scenario.game.allows(response.witness)
        assert response.gain == pytest.approx(
            exact_gain(scenario, 0, response.witness.scalings), rel=1e-15, abs=response.tolerance
        )
        if response.upper_bound is not None:
            bounded += 1
            assert brute_force(scenario, 0, rng, samples=400) <= response.upper_bound
    assert bounded >= 18


@pytest.mark.parametrize("scalings", ACTION_SETS, ids=str)
def test_every_proof_holds_around_a_strategy_that_is_not_best(scalings):
    finite = np.zeros(4)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        scenario = random_game(rng, rounds=3, scalings=scalings, noise_std=0.7, constant=10 ** rng.uniform(-1.5, 0))
        anchor = scenario.game.actions.nearest(rng.normal(1, 1.5, 3))
        bounds = [multiplier_bound(scenario, anchor, kind) for kind in ("adaptive", "open-loop", "tethered")]
        bounds.append(certificate_bound(scenario, anchor))
        assert brute_force(scenario, 0, rng, samples=400) <= min(bounds)
        finite += np.isfinite(bounds)
    assert finite.min() >= 3


def test_minus_one_is_an_upper_end():
    scenario = mean_game([1, 5], 0, "|a|>=1")
    assert gt.evaluate(scenario, 0, -1).gain == pytest.approx(3)
    assert certificate_bound(scenario, [-1]) >= 3.125
    assert gt.best_response(scenario, 0).witness.scalings == pytest.approx((-1.5,))


def test_minus_one_is_an_upper_end_in_later_rounds_too():
    scenario = quadratic([1, 9], rounds=2, step=[1e-6, 1], noise_std=1, constant=[1, 1e-3], scalings="|a|>=1")
    assert certificate_bound(scenario, [1, -1]) >= exact_gain(scenario, 0, [1, -3.5]) > exact_gain(scenario, 0, [1, -1])


@pytest.mark.parametrize("rounds", [1, 2])
def test_close_to_an_end_is_not_at_it(rounds):
    scenario = quadratic([1, -1], rounds=rounds, noise_std=1, constant=1e7)
    near = np.append(np.ones(rounds - 1), 1 + 1e-6)
    assert exact_gain(scenario, 0, near) < -30
    assert certificate_bound(scenario, near) >= 0


def test_a_gradient_of_zero_proves_nothing_false():
    scenario = quadratic([0, 1], rounds=2, constant=0.01)
    assert certificate_bound(scenario, [1, 1]) >= 0.048
    result = gt.check(scenario, 0)
    assert result.verdict == "violated"
    assert (result.worst.gain, result.worst.upper_bound) == pytest.approx((0.048, 0.048), abs=5e-4)


@pytest.mark.parametrize("entry", [np.nan, np.inf, -1.0, 0.0])
def test_only_finite_positive_pivots_are_definite(entry):
    with np.errstate(all="ignore"):
        assert DENSE.is_definite(np.array([np.diag([1, entry]), np.eye(2)])).tolist() == [False, True]
        assert not DIAGONAL.is_definite(np.array([1, entry]))


def test_a_one_point_action_set_has_no_slack():
    result = gt.check(quadratic([0, 9], rounds=3, start=4, scalings=[1, 1], epsilon=0), rigorous=True)
    assert result.verdict == "certified"
    assert [response.upper_bound for response in result.clients] == [0, 0]


def test_the_tether_closes_a_bracket_that_a_free_spread_leaves_open():
    """Under weak payments the untied relaxation cancels the model's noise without paying for its own."""
    scenario = quadratic([1, 0, -1], noise_std=1, rounds=40, step=0.3, constant=0.002)
    best = gt.best_response(scenario, 0)
    tethered, free = (
        multiplier_bound(scenario, np.array(best.witness.scalings), kind) for kind in ("tethered", "open-loop")
    )
    assert best.gain <= tethered < 1.0001 * best.gain < 1.01 * best.gain < free


def test_intervals_enclose_the_exact_gain():
    scenario = gt.load("game-a", overrides={"payment.constant": 0.001})
    result = gt.check(scenario, 0, rigorous=True)
    (response,) = result.clients
    assert response.gain <= exact_gain(scenario, 0, response.witness.scalings) <= response.upper_bound
    assert response.upper_bound - response.gain < 1e-9
    assert result.tolerance == 0


def test_intervals_do_not_take_a_float_proof_on_trust():
    game, truthful = gt.load("game-a", overrides={"payment.constant": 0.001}).game, np.ones(50)
    forged = Bracket(0, truthful, NO_CHANGE, bound=0.0, proof=OpenLoopCertificate(truthful, TUNINGS[0], 0.01))
    with np.errstate(all="ignore"):
        verify(forged, game, game.truthful_profile())
    assert forged.bound > 0.8196


def test_intervals_withhold_a_proof_that_rests_on_the_last_bit():
    scenario = mean_game([3, 0, 0], np.nextafter(17 / 90, 0), "a>=1", epsilon=0)
    assert gt.check(scenario, 0).verdict == "certified"
    assert gt.check(scenario, 0, rigorous=True).verdict == "no-violation-found"


def response(gain, interval=None, bound=None, tolerance=0.0, diverged=0):
    comparison = Comparison(
        gain=gain,
        gain_interval=interval,
        reward_gain=gain,
        payment_change=0,
        max_distortion=0,
        tolerance=tolerance,
        diverged=diverged,
    )
    witness = gt.Strategy.of([2])
    return Response(**comparison.fields(), client=0, name="0", truthful_utility=0, witness=witness, upper_bound=bound)


@pytest.mark.parametrize(
    ("responses", "verdict"),
    [
        ([response(0, bound=0), response(1.1)], "violated"),
        ([response(2, (1.1, 3))], "violated"),
        ([response(0, bound=0, tolerance=9), response(1.1, bound=1.1)], "violated"),
        ([response(0, bound=1), response(0.5, bound=0.5)], "certified"),
        ([response(1.001, bound=1.001, tolerance=0.005)], "certified"),
        ([response(0, bound=0, tolerance=0.02)], "no-violation-found"),
        ([response(0, bound=0), response(0)], "no-violation-found"),
        ([response(0, bound=1.1)], "no-violation-found"),
        ([response(0.5, (0.1, 0.9))], "no-violation-found"),
        ([response(2, (0.9, 3))], "inconclusive"),
        ([response(5, (4, 6), diverged=1)], "inconclusive"),
    ],
)
def test_the_verdict_table(responses, verdict):
    assert judge(responses, epsilon=1).verdict == verdict
