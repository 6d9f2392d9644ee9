"""Best responses and verdicts whose answers are known."""

import numpy as np
import pytest

import gametools as gt
from tests.checking.exact.reference import exact_gain, quadratic, random_game, utilities_of
from tests.games import mean_game


@pytest.mark.parametrize(
    ("scenario", "cost", "scaling", "gain"),
    [
        (mean_game([3, 0, 0], 0, "|a|>=1"), 13 / 3, 27 / 10, 289 / 90),
        (mean_game([3, 0, 0], 0.1, "|a|>=1"), 157 / 30, 27 / 19, 64 / 171),
        (mean_game([1, 7], 1, "|a|>=1"), 9.5 - 48, -1, 5),
        (mean_game([1, 7], 100, "|a|>=1"), 9.5 - 4800, -1, 5),
        (mean_game([1, 7], 1, "a>=1"), 9.5 - 48, 1, 0),
        (mean_game([1, 7], 100, "a>=1"), 9.5 - 4800, 1, 0),
    ],
)
def test_mean_game(scenario, cost, scaling, gain):
    response = gt.best_response(scenario, 0)
    found = -response.truthful_utility, *response.witness.scalings, response.gain, response.upper_bound
    assert found == pytest.approx((cost, scaling, gain, gain), abs=1e-10)


@pytest.mark.parametrize(("factor", "verdict"), [(1 - 1e-5, "violated"), (1, "certified"), (1 + 1e-9, "certified")])
def test_truth_is_best_from_the_threshold_on(factor, verdict):
    assert gt.check(mean_game([3, 0, 0], 17 / 90 * factor, "a>=1", epsilon=0), 0).verdict == verdict


@pytest.mark.parametrize(("name", "gain"), [("game-a", 0.8196), ("game-b", 0.7299)])
def test_the_bracket_closes_on_the_reference_gain(name, gain):
    result = gt.check(gt.load(name, overrides={"payment.constant": 0.001}), 0)
    (response,) = result.clients
    assert result.verdict == "violated"
    assert (response.gain, response.upper_bound) == pytest.approx((gain, gain), abs=5e-5)
    assert response.approximately_truthful is False


@pytest.mark.parametrize("name", ["game-a", "game-b"])
@pytest.mark.parametrize("rigorous", [False, True])
def test_reference_games_are_certified_with_no_gain_at_all(name, rigorous):
    result = gt.check(gt.load(name, overrides={"epsilon": 0}), rigorous=rigorous)
    assert result.verdict == "certified"
    assert all(response.upper_bound == 0 and response.approximately_truthful for response in result.clients)


@pytest.mark.parametrize(
    ("constant", "gain"), [(0.001, 0.897), (0.005, 0.0553), (0.01, 0.000937), (0.1, 0.00807), (1, 0.0795), (100, 7.94)]
)
def test_more_payment_can_hurt(constant, gain):
    result = gt.check(gt.load("game-a", overrides={"clients.noise_std": 0.05, "payment.constant": constant}))
    assert max(response.gain for response in result.clients) == pytest.approx(gain, rel=1e-3)


@pytest.mark.parametrize("epsilon", [1, 0.01, 1e-9, 1e-30])
def test_theorem_6_fails_on_its_own_constants(epsilon):
    first, second = (gt.load(name, overrides={"payment.epsilon": epsilon}) for name in ("x1", "x2"))
    flip = gt.check(first)
    assert flip.verdict == gt.check(second).verdict == "violated"
    assert (flip.worst.witness.scalings, flip.worst.gain) == ((-1,), pytest.approx(3 / 8, abs=1e-12))
    assert gt.evaluate(second, 0, [2, 1]).gain == pytest.approx(51 / 128 + (8 * 2**0.5 - 6) / epsilon, rel=1e-12)


RIVALS = [[1, -2], [0, 1]]


@pytest.mark.parametrize(
    "scenario",
    [
        quadratic([0, 1], rounds=3, start=2, reward_weights=RIVALS),
        quadratic([0, 1], rounds=3, start=2, reward_weights=RIVALS, schedule="constant"),
        quadratic([0, 1], start=-2, reward_weights=[[1, -1], [0, 1]], scalings="any"),
        quadratic([0, 1], curvature=[0.1, 2], rounds=2, start=5, constant=[0.01, 1], epsilon=1e6),
    ],
    ids=["rival", "rival, constant", "linear reward", "later payments"],
)
def test_an_unbounded_gain_comes_with_a_finite_witness(scenario):
    result = gt.check(scenario, 0)
    (response,) = result.clients
    assert (result.verdict, response.unbounded, response.upper_bound) == ("violated", True, None)
    assert exact_gain(scenario, 0, response.witness.scalings) > scenario.epsilon
    assert scenario.game.allows(response.witness)


def test_a_reward_that_only_looks_unbounded_is_not():
    """The client starts at its optimum, so its one gradient is zero whatever the scaling."""
    result = gt.check(quadratic([0, 1], reward_weights=RIVALS, scalings="any", epsilon=0), 0)
    assert (result.verdict, result.clients[0].unbounded) == ("certified", False)


def test_a_box_takes_the_better_end_of_a_convex_gain():
    scenario = quadratic([0, 1], start=2, reward_weights=RIVALS, scalings=[-9, 2])
    response = gt.best_response(scenario, 0)
    best = max(exact_gain(scenario, 0, [end]) for end in (-9, 2))
    assert (response.gain, response.upper_bound) == pytest.approx((best, best), rel=1e-10)


@pytest.mark.parametrize("constant", [0.001, 0.003])
def test_the_best_constant_scaling_matches_a_fine_grid(constant):
    scenario = gt.load("game-a", overrides={"payment.constant": constant, "deviation.schedule": "constant"})
    utilities = utilities_of(scenario, 4, np.linspace(1, 6, 5001)[:, None] * np.ones(50))
    response = gt.best_response(scenario, 4)
    assert response.witness.kind == "constant"
    assert response.gain == pytest.approx(utilities.max() - utilities[0], abs=1e-6)
    assert response.is_closed(0)


def test_constants_can_be_certified_where_sequences_are_not():
    scenario = gt.load("game-a", overrides={"payment.constant": 0.005, "epsilon": 0})
    assert gt.check(scenario).verdict == "violated"
    assert gt.check(scenario.replace({"deviation.schedule": "constant"})).verdict == "certified"


@pytest.mark.parametrize("seed", range(24))
def test_units_and_numbering_change_no_verdict(seed):
    rng = np.random.default_rng(seed)
    scenario = random_game(rng, rounds=6, scalings=["a>=1", "|a|>=1"][seed % 2], epsilon=[0.1, 0.01, 0][seed % 3])
    clients, verdict = scenario.clients, gt.check(scenario).verdict
    for factor in 1e9, 1e-9:
        by_weight = {
            "clients.reward_weights": clients.reward_weights * factor,
            "payment.constant": scenario.game.constants * factor,
        }
        lengths = {
            "clients.optima": clients.optima,
            "clients.noise_std": clients.noise_std,
            "protocol.start": scenario.game.start,
        }
        for changes in by_weight, {key: value * factor**0.5 for key, value in lengths.items()}:
            assert gt.check(scenario.replace(changes | {"epsilon": scenario.epsilon * factor})).verdict == verdict
    order = rng.permutation(scenario.game.clients)
    renumbered = {
        f"clients.{key}": np.array(getattr(clients, key))[order] for key in ("optima", "curvature", "noise_std")
    }
    renumbered["clients.reward_weights"] = clients.reward_weights[np.ix_(order, order)]
    assert gt.check(scenario.replace(renumbered)).verdict == verdict


@pytest.mark.parametrize(
    ("name", "constant", "bound"), [("game-a", 0.001, 0.9048), ("game-a", 0.01, 0.021), ("game-b", 0.01, 0.025)]
)
def test_the_adaptive_bound_has_its_reference_value(name, constant, bound):
    scenario = gt.load(name, overrides={"payment.constant": constant, "deviation.schedule": "adaptive"})
    response = gt.best_response(scenario, 0)
    assert response.upper_bound == pytest.approx(bound, abs=2e-4)
    assert response.gain_interval[0] <= response.upper_bound


def test_an_adaptive_client_gains_where_no_fixed_sequence_does():
    fixed = gt.load("game-a", overrides={"payment.constant": 0.01, "epsilon": 0.001, "simulation.replicates": 4096})
    adaptive = fixed.replace({"deviation.schedule": "adaptive"})
    result = gt.check(adaptive, 0)
    assert (gt.check(fixed, 0).verdict, result.verdict, result.worst.witness.kind) == (
        "certified",
        "violated",
        "adaptive",
    )
    assert result.worst.gain_interval[1] > 0.0031
    replay = gt.evaluate(adaptive, 0, witness=result.worst.witness)
    assert (replay.gain, replay.allowed) == (pytest.approx(result.worst.gain), True)


def test_an_exact_tie_between_signs_is_certified_but_huge_payments_excuse_nothing():
    assert gt.check(mean_game([3, 0, 0], 0.2, "|a|>=1", epsilon=0)).verdict == "certified"
    assert gt.check(gt.load("x1", overrides={"epsilon": 0, "payment.epsilon": 1e-30})).verdict == "violated"


@pytest.mark.parametrize("changes", [{}, {"clients.noise_std": 0.05, "payment.constant": 0.1}], ids=["late", "early"])
def test_a_long_game_finds_its_lie_wherever_it_is(changes):
    scenario = gt.load("game-a", overrides={"protocol.rounds": 150, "payment.constant": 0.001} | changes)
    response = gt.best_response(scenario, 4)
    lying, truthful = utilities_of(scenario, 4, [response.witness.scalings, np.ones(150)])
    assert (response.gain, response.upper_bound) == pytest.approx((lying - truthful,) * 2, rel=1e-6)
    assert (np.flatnonzero(np.array(response.witness.scalings) != 1)[0] < 20) == bool(changes)
