"""The recursion itself, on arbitrary payoffs."""

import dataclasses
from fractions import Fraction

import numpy as np
import pytest

from gametools.engines.exact.arithmetic import FRACTIONS
from gametools.proofs.problem import BestResponseProblem, Refusal
from gametools.proofs.riccati import riccati
from tests.games import base_game
from tests.proofs.plain import GAMES, is_positive, matrix, play_of, step_back


def arbitrary(name, costs):
    """A form, and random stages and inputs in (state, own noise, three controls) with these costs on the controls."""
    form, rng = play_of((1, 1, 1), name).form, np.random.default_rng(0)
    size = form.states + 5
    halves = rng.normal(0, 0.2, (3, 1, 1, size, size))
    stage = halves + halves.mT - np.reshape(costs, (3, 1, 1, 1, 1)) * np.diag(np.arange(size) >= size - 3)
    return form, stage, rng.normal(0, 0.2, (3, 1, 1, form.states + 2, size))


@pytest.mark.parametrize("costs", [(4, 5, 3), (4, -5, 3)], ids=str)
@pytest.mark.parametrize("name", GAMES)
def test_each_round_takes_the_best_control_and_averages_the_noise(name, costs):
    form, stage, inputs = arbitrary(name, costs)
    found, later = riccati(form, stage, inputs, 3), np.zeros((form.states,) * 2)
    for t in 2, 1, 0:
        step = step_back(form, t, later, matrix(stage[t]), matrix(inputs[t]), 3)
        for ours, theirs in (found.cost_to_go, step.value), (found.on_noise, step.on_noise), (found.pivots, step.pivot):
            assert np.allclose(matrix(ours[t]), theirs, rtol=0, atol=1e-9)
        assert found.holds[t, 0] == is_positive(step.pivot) == (costs[t] > 0)
        later = step.value


@pytest.mark.parametrize("name", GAMES)
def test_the_margin_covers_any_error_of_the_stated_size(name):
    form, stage, inputs = arbitrary(name, (4, 5, 3))
    exact, rng = dataclasses.replace(form, relative_error=0.0), np.random.default_rng(1)
    for size in np.array([1, 1, 1]), np.array([1e-3, 1, 1e3]):
        scaled = stage * size.reshape(3, 1, 1, 1, 1)
        if not riccati(exact, scaled, inputs, 3).holds.all():
            scaled[..., -3:, -3:] -= 1e3 * np.eye(3)
        raised = riccati(dataclasses.replace(form, relative_error=1e-6), scaled, inputs, 3).cost_to_go
        for _ in range(3):
            signs = rng.choice([-0.5e-6, 0.5e-6], stage.shape)
            moved = form.dynamics * (1 + rng.choice([-0.5e-6, 0.5e-6], form.dynamics.shape))
            other = riccati(dataclasses.replace(exact, dynamics=moved), scaled * (1 + signs + signs.mT), inputs, 3)
            assert np.linalg.eigvalsh(raised - other.cost_to_go).min() >= 0


@pytest.mark.parametrize(
    ("slope", "cost", "best"),
    [
        ([1, 2, 0], [[2, 0, 0], [0, 8, 0], [0, 0, 0]], 1),
        ([1, 2, 1], [[3, 6, 0], [6, 12, 0], [0, 0, 0.5]], Fraction(7, 3)),
        ([0, 1, 3], [[0, 0, 0], [0, 0.5, 1.5], [0, 1.5, 4.5]], 2),
        ([1, 1, 0], [[3, 6, 0], [6, 12, 0], [0, 0, 1]], None),
        ([0, 0, 0], [[3, 6, 0], [6, 11, 0], [0, 0, 1]], None),
        ([0, 0, 0], [[1, 0, 0], [0, 1, 0], [0, 0, -0.5]], None),
        ([0, 0, 0], [[0, 1, 0], [1, 5, 0], [0, 0, 1]], None),
        ([0, 0, 1], [[1, 0, 0], [0, 1, 0], [0, 0, 0]], None),
    ],
    ids=str,
)
def test_in_fractions_a_flat_direction_must_have_no_slope(slope, cost, best):
    """The most of 2 slope′u − u′·cost·u."""
    form = BestResponseProblem(base_game({"protocol.rounds": 1}).game, (0,), numbers=FRACTIONS).baseline.form
    stage = np.zeros((1, 1, 1, form.states + 3, form.states + 3))
    stage[..., 0, -3:], stage[..., -3:, 0], stage[..., -3:, -3:] = slope, slope, -np.array(cost)
    given = form, FRACTIONS.exactly(stage), np.eye(form.states + 1, form.states + 3)[None, None, None], 3
    if best is None:
        with pytest.raises(Refusal):
            riccati(*given)
    else:
        found = riccati(*given)
        assert (found.cost_to_go[0, 0, 0, 0, 0], found.holds.all()) == (best, True)
