"""Theorem 6's schedule for a scenario, to set beside the calibrated one."""

import math

import numpy as np

from gametools.base.arrays import floats
from gametools.base.errors import InputError
from gametools.engines.select import choose_engine
from gametools.game.regularity import curvature_of, lipschitz_of
from gametools.game.scenario import Scenario
from gametools.game.schedules import log_constants
from gametools.tuning.calibration.result import Theorem6


def theorem6_for(scenario: Scenario, engine: str) -> Theorem6 | str:
    """The schedule at ``payment.epsilon``, else at the scenario's ε; or why there is none."""
    game, population = scenario.game, scenario.game.population
    epsilon = scenario.payment.epsilon or game.epsilon
    try:
        curvature = curvature_of(population)
    except InputError:
        return "Theorem 6's schedule needs the curvature of the losses, which is unknown for your own model."
    if epsilon == 0:
        return "Theorem 6's constants are infinite at ε = 0. Set payment.epsilon to compare with another ε."
    lipschitz = scenario.payment.lipschitz
    if lipschitz is None:
        slopes = lipschitz_of(population, game.start, game.domain)
        lipschitz = slopes.of_rewards(game.reward_weights, population.loss_scale)
    with np.errstate(all="ignore"):
        logs = log_constants("theorem6", curvature, game.step_sizes, game.clients, lipschitz, epsilon)
        # Payments are linear in the constants, so they can be had from a schedule that does not overflow.
        peak = logs.max() if np.isfinite(logs.max()) else 0.0
        scaled = choose_engine(game.with_constants(np.exp(logs - peak)), engine).outcome().payments
        return Theorem6(
            epsilon=epsilon,
            lipschitz=lipschitz,
            constants=floats(np.exp(logs)),
            log10_constants=floats(logs / math.log(10)),
            payments=floats(np.sign(scaled) * np.exp(np.log(np.abs(scaled)) + peak)),
        )
