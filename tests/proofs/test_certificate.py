"""No choice of witness and multipliers may take the open-loop certificate below a gain that some lie attains."""

import dataclasses

import numpy as np
import pytest

import gametools as gt
from gametools.proofs.certificate import Certificate
from gametools.proofs.problem import BestResponseProblem
from gametools.proofs.split import Split
from gametools.proofs.verifier import attempt, rigorous_bound
from tests.checking.exact.reference import quadratic, random_game
from tests.games import base_game, mean_game, mixed_game
from tests.proofs.forger import bound_of, lowest_certificate
from tests.searches import best_scalings, exact_gain

pytestmark = pytest.mark.slow
EITHER = pytest.mark.parametrize("directional", [False, True], ids=["plain", "directional"])


def lowest(scenario, directional, witness=None, members=(0,)):
    return lowest_certificate(BestResponseProblem(scenario.game, members), directional, witness=witness)


def test_a_forger_never_gets_below_the_best_gain_of_a_mixed_game():
    close = []
    for seed in range(30):
        members = (0, 1) if seed % 5 == 0 else (0,)
        scenario = mixed_game(seed, {"deviation.coalition": len(members)}, rounds=2 + seed % 2, dimension=1 + seed % 2)
        best, _ = best_scalings(scenario, members, starts=6, sweeps=3)
        for directional in False, True:
            bound = lowest(scenario, directional, members=members).value
            assert bound >= best - 1e-10, (seed, directional)
            close.append(bound < 1.2 * best + 0.01)
    assert np.mean(close) > 0.5


@pytest.mark.parametrize("scalings", ["a>=1", "|a|>=1", "any", [0, 2], [-2, 2.5]], ids=str)
def test_it_holds_around_every_corner_and_local_peak(scalings):
    """Weak payments and long steps make the gain far from concave, so that the products of step 2 matter."""
    finite = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        keys = {"constant": 10 ** rng.uniform(-2, -0.5), "noise_std": rng.choice([0, 0.3, 1])}
        scenario = random_game(rng, rounds=3, dimension=1 + seed % 2, scalings=scalings, **keys)
        best, (peak,) = best_scalings(scenario, starts=8, sweeps=3)
        witness = scenario.game.actions.nearest(np.where(rng.random(3) < 0.5, peak, rng.choice([-2, -1, 0, 1, 3], 3)))
        for directional in False, True:
            bound = lowest(scenario, directional, witness).value
            assert bound >= best - 1e-10, (seed, directional)
            finite.append(bound < np.inf)
    assert np.mean(finite) > 0.5


@EITHER
def test_minus_one_is_an_upper_end(directional):
    scenario = mean_game([1, 5], 0, "|a|>=1")
    assert gt.evaluate(scenario, 0, -1).gain == pytest.approx(3)
    assert 3.125 <= lowest(scenario, directional, [-1]).value < 3.126
    assert gt.best_response(scenario, 0).witness.scalings == pytest.approx((-1.5,))


@EITHER
def test_minus_one_is_an_upper_end_in_later_rounds_too(directional):
    scenario = quadratic([1, 9], rounds=2, step=[1e-6, 1], noise_std=1, constant=[1, 1e-3], scalings="|a|>=1")
    further, flipped = (exact_gain(scenario, gt.Strategy.of([1, last])) for last in (-3.5, -1))
    assert lowest(scenario, directional, [1, -1]).value >= further > flipped


@EITHER
@pytest.mark.parametrize("rounds", [1, 2])
def test_close_to_an_end_is_not_at_it(rounds, directional):
    """Were the witness taken to be at its end, truth would be out of reach, and the bound would miss the last round."""
    scenario = quadratic([1, -1], rounds=rounds + 1, noise_std=1, constant=[1e7] * rounds + [0.01])
    best, (near,) = best_scalings(scenario)
    near[rounds - 1] = 1 + 1e-6
    assert exact_gain(scenario, gt.Strategy.of(near)) < -10
    assert lowest(scenario, directional, near).value >= best - 1e-7 > 0.01


@EITHER
def test_a_gradient_of_zero_proves_nothing_false(directional):
    scenario = quadratic([0, 1], rounds=2, constant=0.01)
    assert lowest(scenario, directional, [1, 1]).value >= best_scalings(scenario)[0] > 0.0477


def test_a_gradient_of_zero_leaves_no_bracket_open():
    worst = gt.check(quadratic([0, 1], rounds=2, constant=0.01), 0).worst
    assert (worst.gain, worst.upper_bound) == pytest.approx((0.048, 0.048), abs=5e-4)


@pytest.fixture(scope="module")
def proved():
    """A game in which lying pays, and a certificate that goes through."""
    scenario = base_game({"deviation.scalings": "a>=1", "payment.constant": 0.02, "protocol.start": -1})
    bound = lowest(scenario, False)
    assert 0.1 < best_scalings(scenario)[0] <= bound.value < np.inf
    return scenario, bound.proof


@EITHER
@pytest.mark.parametrize("name", ["price", "slack", "allowance"])
@pytest.mark.parametrize("value", [-1e-3, -1e6, np.nan, np.inf])
def test_a_multiplier_that_is_negative_or_no_number_is_refused(proved, name, value, directional):
    scenario, proof = proved
    changed = dataclasses.replace(proof, **{name: np.full(2, value)}, directional=directional)
    assert bound_of(changed, scenario) is None


@EITHER
def test_extreme_multipliers_prove_nothing_false(proved, directional):
    (scenario, _), rng = proved, np.random.default_rng(0)
    best, sizes = best_scalings(scenario)[0], [0, 5e-324, 1e-300, 1e-30, 1e-3, 0.1, 1, 1e20, 1e160, 1e308]
    for _ in range(80):
        witness = rng.choice([1, 1, 1, 0, -1, 2, 1e9, 1e200], 2).astype(float)
        proof = Certificate(witness, *rng.choice(sizes, (3, 2)), rng.integers(0, 2, 2), directional)
        assert (bound := bound_of(proof, scenario)) is None or bound >= best, proof


@pytest.mark.parametrize("name", ["witness", "price", "slack", "allowance", "aligned"])
@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 1)])
def test_arrays_of_another_shape_are_refused(proved, name, shape):
    scenario, proof = proved
    assert bound_of(dataclasses.replace(proof, **{name: np.ones(shape)}), scenario) is None


@pytest.mark.parametrize(
    "changes",
    [
        {"deviation.schedule": "adaptive"},
        {"deviation.messages": "biased"},
        {"deviation.messages": "any"},
        {"deviation.messages": "any", "clients.noise_std": 0},
        {"deviation.max_noise": 1},
        {"protocol.aggregator": "median"},
        {"protocol.domain": {"radius": 9}},
        {"payment.formula": "norm(m)"},
    ],
    ids=str,
)
def test_it_covers_only_fixed_scalings_in_a_game_that_compiles(proved, changes):
    scenario, proof = proved
    assert bound_of(proof, scenario) is not None
    assert bound_of(proof, scenario.replace(changes)) is None


@pytest.mark.parametrize("changes", [{"protocol.participation": 2}, {"prior.optima_std": 1}, None], ids=str)
def test_anything_random_gives_a_policy_something_to_react_to(changes):
    scenario = base_game({"clients.noise_std": 0, "deviation.scalings": "a>=1", **(changes or {})}, batch=not changes)
    proof = lowest(scenario, False).proof
    assert bound_of(proof, scenario) is not None
    assert bound_of(proof, scenario.replace({"deviation.schedule": "adaptive"})) is None


@pytest.fixture(scope="module")
def split():
    """The last round's best scaling is negative."""
    scenario = quadratic([1, 9], rounds=2, step=[0.1, 1], noise_std=1, constant=[1, 1e-3], scalings="|a|>=1")
    problem = BestResponseProblem(scenario.game, (0,))
    sides = []
    for above in False, True:
        side = BestResponseProblem(scenario.game, (0,))
        vars(side)["limits"] = problem.limits.narrowed(0, 0.0, above=above)
        sides.append(lowest_certificate(side, True, generations=25))
    return scenario, sides


def test_a_split_takes_the_worse_side(split):
    scenario, (below, above) = split
    assert below.value != above.value
    bound = bound_of(Split(0, 0.0, below.proof, above.proof), scenario)
    assert bound == pytest.approx(max(below.value, above.value))
    assert bound >= best_scalings(scenario)[0]


@pytest.mark.parametrize("threshold", [-5, -1, -0.5, 0, 1, 1.5, 40])
def test_no_arrangement_of_splits_proves_less_than_the_best_gain(split, threshold):
    scenario, sides = split
    best, proofs = best_scalings(scenario)[0], [side.proof for side in sides]
    for round_index in 0, 1:
        for below, above in proofs, proofs[::-1], proofs[:1] * 2, proofs[1:] * 2:
            nested = Split(0, 0.0, Split(round_index, threshold, below, above), above)
            for proof in Split(round_index, threshold, below, above), nested:
                assert (bound := bound_of(proof, scenario)) is None or bound >= best


@pytest.mark.parametrize(("round_index", "threshold"), [(-1, 2), (2, 2), (0, 1), (0, 0), (0, np.inf), (0, np.nan)])
def test_a_split_outside_the_game_is_refused(proved, round_index, threshold):
    scenario, proof = proved
    assert bound_of(Split(round_index, threshold, proof, proof), scenario) is None


@EITHER
def test_balls_confirm_a_certificate_and_do_not_take_its_value_on_trust(proved, directional):
    scenario, _ = proved
    problem, found = BestResponseProblem(scenario.game, (0,)), lowest(scenario, directional)
    assert attempt(found.proof, problem).value == pytest.approx(found.value)
    assert rigorous_bound(found.proof, problem, 0.0).value == pytest.approx(found.value, rel=1e-5)
