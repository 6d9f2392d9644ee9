"""The exact engine against the reference and the simulator, on random mixes of every feature."""

import dataclasses
from fractions import Fraction

import numpy as np
import pytest

import gametools as gt
from gametools.base.errors import InputError
from gametools.game.strategy import Feedback, attendances
from tests.games import base_game, mixed_game
from tests.reference import Reference
from tests.searches import exact_gain

CERTAIN = {"clients.noise_std": 0, "clients.batch_size": None, "protocol.participation": None, "prior.optima_std": 0}


def random_lie(rng, game, members, kind):
    shape = (len(members), game.rounds)
    scalings, biases = rng.normal(1, 0.7, shape), rng.normal(size=(*shape, game.dimension)) * (kind == "biased")
    parts = [gt.Strategy.of(own, bias=bias) for own, bias in zip(scalings, biases, strict=True)]
    if kind == "feedback":
        parts[0] = gt.Strategy.of(np.ones(game.rounds), feedback=random_feedback(rng, game, len(members)))
    return gt.Strategy.joint(members, parts)


def random_feedback(rng, game, members):
    counts = {"theta": 1, "velocity": game.momentum > 0, "totals": game.clients * (game.rule.name == "score")}
    counts["previous"] = game.rule.reads_previous
    blocks, by_presence = game.dimension if game.dimension > 8 else 1, game.participation is not None and members > 1
    width, memory = game.dimension // blocks, 2 * (game.participation is None)
    cases = np.concatenate([[i] * width * len(case) for i, case in enumerate(attendances(members, by_presence))])
    seen, sent = width * sum(counts.values()) + memory + 1, len(cases)
    shapes = (sent, seen), (sent, sent), (memory, seen + sent + width)
    on_state, on_gradient, update = (rng.normal(0, 0.4, (game.rounds, blocks, *shape)) for shape in shapes)
    return Feedback(
        reads=tuple(name for name, count in counts.items() if count),
        on_state=on_state.tolist(),
        on_gradient=(on_gradient * (cases[:, None] == cases)).tolist(),
        update=update.tolist() if memory else None,
        by_presence=by_presence,
    )


def random_play(seed, changes=None):
    scenario, rng = mixed_game(seed, changes), np.random.default_rng([seed, 1])
    game, members = scenario.game, (0, 1) if rng.random() < 0.4 else (1,)
    profile = rng.normal(1, 0.5, (game.clients, game.rounds)) if rng.random() < 0.5 else game.truthful_profile()
    profile[list(members)] = 1
    return scenario, members, random_lie(rng, game, members, ["scaled", "biased", "feedback"][seed % 3]), profile


def on_both_engines(seed, changes):
    scenario, members, lie, profile = random_play(seed, changes)
    return (gt.evaluate(scenario, members[0], witness=lie, profile=profile, engine=e) for e in ("exact", "simulation"))


@pytest.mark.parametrize("seed", range(75))
def test_gains_and_everyones_utilities_match_the_reference(seed):
    scenario, members, lie, profile = random_play(seed)
    found = gt.evaluate(scenario, members[0], witness=lie, profile=profile, engine="exact")
    reference = Reference(scenario, members)
    assert found.gain == pytest.approx(reference.gain(lie, profile), rel=1e-9, abs=1e-11)
    expected = reference.outcome_of(lie, profile)
    assert np.allclose([found.utilities, found.losses, found.payments], expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("seed", range(100, 124))
def test_the_simulator_agrees_on_every_kind_of_lie(seed):
    exact, sampled = on_both_engines(seed, {"simulation.confidence": 0.99999})
    low, high = sampled.gain_interval
    assert low - 1e-9 <= exact.gain <= high + 1e-9


@pytest.mark.parametrize("seed", range(200, 224))
def test_both_engines_agree_to_rounding_where_nothing_is_random(seed):
    exact, sampled = on_both_engines(seed, CERTAIN)
    for name in "gain", "utilities", "payments", "max_distortion":
        assert getattr(sampled, name) == pytest.approx(getattr(exact, name), rel=1e-9, abs=1e-11), name


@pytest.mark.parametrize("seed", range(300, 320))
def test_payments_balance_on_every_path(seed):
    """With no noise there is one path, and random biases make it any path at all."""
    rule = {"payment.rule": "score", "payment.tau": 0.5, "payment.floor": 0.1, "protocol.step_size": 0.3}
    rule |= dict.fromkeys(f"protocol.{key}" for key in ("weights", "momentum", "local_steps"))
    scenario = mixed_game(seed, CERTAIN | {"payment.balance": None}, dimension=2)
    scenario = scenario.replace(rule) if seed % 2 and scenario.game.clients > 2 else scenario
    lie = random_lie(np.random.default_rng(seed), scenario.game, range(scenario.game.clients), "biased")
    for engine in "exact", "simulation":
        payments = gt.evaluate(scenario, witness=lie, engine=engine).payments
        assert abs(sum(payments)) <= 1e-12 * (1 + np.abs(payments).max())
    assert payments == pytest.approx(Reference(scenario, lie.members).outcome_of(lie)[2])


@pytest.mark.parametrize("seed", range(16))
def test_the_tolerance_covers_the_rounding_of_a_badly_scaled_game(seed):
    scenario, rng = mixed_game(seed, rounds=2, dimension=1), np.random.default_rng(seed)
    game, (unit, offset, pay, lie) = scenario.game, 10 ** rng.uniform([-8, 0, -10, -10], [8, 9, 12, 3])
    changes = {"protocol.start": (game.start + offset) * unit, "clients.noise_std": game.population.noise_std * unit}
    changes |= {"payment.constant": game.constants * pay} if game.rule.tuned_by == "constant" else {}
    changes |= {"clients.optima": (scenario.clients.optima + offset) * unit} if game.population.given else {}
    scenario, witness = scenario.replace(changes), gt.Strategy.of(1 + lie * rng.normal(size=2))
    found = gt.evaluate(scenario, 0, witness=witness)
    assert abs(Fraction(found.gain) - exact_gain(scenario, witness)) <= found.tolerance


def test_audited_payments_under_a_prior_charge_only_for_what_training_did():
    scenario = base_game({"payment.rule": "audited-groves", "prior.optima_std": 1, "protocol.step_size": 1e-12})
    assert gt.evaluate(scenario, 0, 2).payments == pytest.approx([0, 0, 0], abs=1e-9)


def test_a_feedback_that_reads_another_attendances_sample_is_refused_or_valued_as_played():
    scenario = base_game({"protocol.participation": 2, "deviation.messages": "any", "deviation.coalition": 2})
    lie = random_lie(np.random.default_rng(0), scenario.game, (0, 1), "feedback")
    mixing = np.tile(np.eye(4) + np.eye(4, k=-2), (2, 1, 1, 1)).tolist()
    lie = dataclasses.replace(lie, feedback=dataclasses.replace(lie.feedback, on_gradient=mixing))
    try:
        gain = gt.evaluate(scenario, witness=lie).gain
    except InputError:
        return
    assert gain == pytest.approx(Reference(scenario, (0, 1)).gain(lie))
