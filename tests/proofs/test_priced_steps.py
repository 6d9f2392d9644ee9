"""The multiplier bound and the tethered bound, under arbitrary multipliers, are the formulas of their arguments."""

import dataclasses
import functools

import numpy as np
import pytest

import gametools as gt
from gametools.engines.exact.arithmetic import FLOATS
from gametools.proofs.limits import Limits
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.tethered import Tethered, TetheredRelaxations
from gametools.proofs.verifier import attempt
from tests.proofs.plain import (
    dot,
    is_positive,
    matrix,
    play_of,
    priced,
    problem_of,
    rounds_of,
    scenario_of,
    square,
    step_back,
    twice,
    variables,
)
from tests.reference import Reference


def setting(key, witness):
    """The witness's play, the limits, each round's c₀, c₁ and c₂, and the witness's gain."""
    play, limits = play_of(witness, *key), Limits.of(scenario_of(*key).game.actions, 3)
    gain = Reference(scenario_of(*key)).gain(gt.Strategy.of(witness))
    return play, limits, np.hstack(limits.inequality(play.scalings, FLOATS)), gain


@functools.cache
def priced_case(key, witness, has_matrices):
    (play, _, inequalities, total), rng = setting(key, witness), np.random.default_rng(0)
    price, (root, twist) = rng.uniform(0, 0.1, 3) * [1, 0, 1], rng.normal(0, 0.1, (2, 3, 2, 2)) * has_matrices
    form, later = play.form, np.zeros((play.form.states,) * 2)
    for t, now in reversed(list(enumerate(rounds_of(play)))):
        z, own, u = variables(form.states, 2, 2)
        g = now.G @ z + own
        stage = twice(u, now.K @ z - now.a * now.R @ g) - u.T @ now.R @ u
        stage += priced(inequalities[t], root[t], twist[t], g, u, price[t])
        step = step_back(form, t, later, stage, np.vstack([z, now.a * g + u]), 2)
        assert is_positive(step.pivot)
        total, later = total + dot(later, now.disturbance) + dot(step.on_noise, now.noise), step.value
    proof = PricedScalings(np.array(witness), price, *[root, twist][: 2 * has_matrices])
    return proof, total + dot(now.z, later @ now.z)


@pytest.mark.parametrize(
    ("key", "witness", "has_matrices"),
    [
        (("additive", (1, 2.5)), (1.3, 2.5, 0.4), True),
        (("absences", "|a|>=1"), (1.2, -1, 2), False),
        (("batches", "a>=1"), (2, 1, 1.5), True),
        (("quiet", (0.5, 3)), (2, 1, 1.5), True),
    ],
    ids=str,
)
def test_the_multiplier_bound_is_the_priced_recursion(key, witness, has_matrices):
    proof, value = priced_case(key, witness, has_matrices)
    assert attempt(proof, problem_of(*key)).value == pytest.approx(value, rel=1e-7)


@functools.cache
def tethered_case(key, witness, tether, weight=0.05, relief=(1e-4, 0.3, 1e-4), root=0.1):
    """A proof, and its bound unless a pivot fails."""
    (play, limits, inequalities, gain), rng = setting(key, witness), np.random.default_rng(1)
    matrices = [*rng.normal(0, 0.1, (2, 3, 3, 3)), rng.normal(0, root, (3, 2, 2)), rng.normal(0, 0.1, (3, 2, 2))]
    proof = Tethered(np.array(witness), *matrices, weight * rng.uniform(1, 2, 3), np.array(relief), tether)
    gaps, loose, unit = play.form.between_paths(), 1 - tether, TetheredRelaxations(play, limits, tether).unit
    still = dataclasses.replace(play.form.without_noise(), dynamics=play.form.dynamics.copy())
    still.dynamics[..., 1:, 0] = 0
    of_spread, of_means, holds = np.zeros((gaps.states,) * 2), np.zeros((still.states,) * 2), True
    for t, now in reversed(list(enumerate(rounds_of(play)))):
        a, relief, is_at_end = now.a, proof.relief[t], inequalities[t, 0] == 0
        G, K, B, z = now.G[:, 1:], now.K[:, 1:], now.D[1:, -2:], tether * now.z[1:, 1:]
        state, u = variables(gaps.states, 2)
        stage = twice(u, (K - a * now.R @ G) @ state) - u.T @ now.R @ u + proof.weight[t] * square(G @ state)
        stage += priced(inequalities[t] * (is_at_end or not tether), *(m[t] for m in matrices[2:]), G @ state, u)
        spread = step_back(gaps, t, of_spread, stage, np.vstack([state, a * G @ state + u]), 2)
        pull, scatter = u @ stage @ state.T @ z, matrix(play.form.scatter(np.pad(of_spread, (1, 0)), t))
        tau = dot(B.T @ of_spread @ B + scatter[-2:, -2:], now.noise)

        one, state, u, b = variables(1, gaps.states, 2, 1)
        g, mean = now.g[:, :1] @ one + G @ state, now.z[:, :1] @ one
        stage = twice(u, now.K @ mean + K @ state - a * now.R @ g) - u.T @ now.R @ u
        stage += dot(now.R, now.noise) * (a * a * square(one) - square(a * one + b))
        stage += dot(G @ z, pull) * twice(one, b) + dot(pull, pull) / proof.weight[t] * square(b)
        stage += tau * square(loose * a * one + b) + loose**2 * dot(of_spread, now.disturbance[1:, 1:]) * square(one)
        scattered = np.vstack([0 * one, state, a * G @ state + u]) + loose * np.vstack([mean, a * now.g[:, :1] @ one])
        stage += scattered.T @ scatter @ scattered
        if is_at_end and tether and key[1] == "|a|>=1":
            stage += tether * a * relief * twice(one, b) + max(relief - tau, 0) * square(b)
        pair = np.vstack([g, unit * one]), np.vstack([u, unit * b])
        stage += priced(inequalities[t], *(m[t] for m in matrices[:2]), *pair)
        means = step_back(still, t, of_means, stage, np.vstack([one, state, a * G @ state + u]), 3)
        of_spread, of_means = spread.value, means.value
        holds = holds and is_positive(spread.pivot) and is_positive(means.pivot)
    first = loose**2 * dot(now.z[1:, 1:], of_spread @ now.z[1:, 1:])
    return proof, gain + of_means[0, 0] + first if holds else None


@pytest.mark.parametrize(
    "case",
    [
        (("additive", (1, 2.5), 2), (1, 1.4, 2.5), 0.3, 1.5),
        (("absences", "|a|>=1", 4), (-1, 1, 1.2), 0.6, 3),
        (("additive", "|a|>=1", 4), (1.1, -1, 1), 1.0, 20, (0, 0, 0.2)),
        (("absences", (0.5, 3), 1), (2, 0.5, 1.5), 0.0),
    ],
    ids=str,
)
def test_the_tethered_bound_is_its_two_recursions(case):
    proof, value = tethered_case(*case)
    assert attempt(proof, problem_of(*case[0])).value == pytest.approx(value, rel=1e-7)


@pytest.mark.parametrize("changes", [{"weight": 1e-6}, {"weight": 1e3}, {"tether": 0.0, "root": 3}])
def test_the_tethered_bound_needs_the_pivots_of_both_recursions(changes):
    key = ("additive", "|a|>=1", 2)
    proof, value = tethered_case(key, (1, 1, 1), **{"tether": 1.0} | changes)
    assert value is None
    assert attempt(proof, problem_of(*key)) is None
