"""A game round by round, against ``evaluate``'s totals, a shorter game, a closed form and the other engine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gametools as gt
from gametools.engines import history
from gametools.engines.history import histories
from gametools.engines.select import choose_engine

BASE = gt.Scenario(
    {"optima": [[2, 1], [0, -1], [-1, 3]], "curvature": [1, 2, 1], "noise_std": 0.5},
    {"rounds": 4, "step_size": 0.3, "start": 1},
    {"constant": 0.02},
    simulation={"replicates": 2000},
)
ANY, PAIRS = {"deviation.messages": "any"}, {"deviation.coalition": 2}
GAMES = {
    "scalings": {},
    "bias and momentum": {"deviation.messages": "biased", "protocol.momentum": 0.4},
    "score": {"payment.rule": "score", **ANY},
    "audited": {"payment.rule": "audited-groves", **ANY},
    "absent pairs": {"protocol.participation": 2, "protocol.rounds": 2, **ANY, **PAIRS},
    "prior and deltas": {"prior.optima_std": 0.5, "protocol.message": "delta", **ANY},
}


@pytest.fixture(scope="module", params=GAMES)
def case(request):
    scenario = BASE.replace(GAMES[request.param])
    result = gt.check(scenario, 0)
    return scenario, (result.coalitions or result.clients)[0].witness


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_the_last_round_has_the_totals_of_evaluate(case, engine):
    scenario, lie = case
    truthful, lying = histories(choose_engine(scenario, engine), 0, lie)
    run, members = gt.evaluate(scenario, 0, lie, engine=engine), list(lie.players(0))
    assert run.gain > 0
    assert_allclose(lying.losses[-1], run.losses)
    assert_allclose(lying.paid[-1], np.array(run.payments)[members].sum())
    assert_allclose((truthful.losses - lying.losses)[-1, members].sum(), run.reward_gain)
    assert_allclose(lying.paid[-1] - truthful.paid[-1], run.payment_change)
    assert_allclose(truthful.distortions, 0, atol=1e-12)


def test_the_engines_agree_in_every_round(case):
    scenario, lie = case
    exact, sampled = (histories(choose_engine(scenario, name), 0, lie)[1] for name in ("exact", "simulation"))
    for name, values in vars(exact).items():
        assert_allclose(getattr(sampled, name), values, atol=0.05 * np.abs(values).max(), err_msg=name)


@pytest.mark.parametrize("engine", ["exact", "simulation"])
def test_each_round_ends_a_shorter_game(engine):
    scenario = BASE.replace({"clients.noise_std": 0.5 * (engine == "exact")})
    profile = np.array([[2, -1, 1, 3], [1, 1.5, 1, 2], [1, 1, 4, 1]])
    _, played = histories(choose_engine(scenario, engine), 0, gt.Strategy.of(profile[0]), profile)
    assert_allclose(played.losses[0], [1 / 2, 5, 4])
    assert_allclose(played.distortions, np.abs(profile[0] - 1) * played.sizes)
    assert_allclose(played.sizes[0] ** 2, 1 + 2 * 0.25 * (engine == "exact"))
    for rounds in range(1, 5):
        short = gt.evaluate(scenario.replace({"protocol.rounds": rounds}), 0, profile=profile[:, :rounds])
        assert_allclose(played.losses[rounds], short.losses)
        assert_allclose(played.paid[rounds], short.payments[0])


def test_a_costly_simulation_scores_only_some_rounds(monkeypatch):
    engine = choose_engine(BASE.replace({"protocol.rounds": 90, "simulation.replicates": 4}), "simulation")
    lie = gt.Strategy.of(np.linspace(1, 2, 90))
    every = histories(engine, 1, lie)[1].losses
    monkeypatch.setattr(history, "_MOST_SCORING_WORK", 0)
    some = histories(engine, 1, lie)[1].losses
    scored = np.isfinite(some[:, 0])
    assert scored[0]
    assert scored[-11:].all()
    assert scored.sum() < 45
    assert_allclose(some[scored], every[scored])
