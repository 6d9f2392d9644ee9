"""What should the server charge? The payment constants under which every gain is at most ε."""

import math
from typing import Any

import numpy as np

from gametools.base.arrays import floats
from gametools.base.errors import InputError
from gametools.checking.result import with_alone_utilities
from gametools.engines.select import choose_engine, engine_reason
from gametools.game.regularity import curvature_of, lipschitz_of
from gametools.game.scenario import Scenario, require_scenario
from gametools.game.schedules import log_constants
from gametools.one_round.commands import also_for_games
from gametools.tuning.calibration.cuts import Cut, binding, contradiction
from gametools.tuning.calibration.family import PaymentFamily
from gametools.tuning.calibration.interval import AcceptableMultiples, find_interval
from gametools.tuning.calibration.linear_program import Constraint
from gametools.tuning.calibration.per_round import ScheduleSearch, require_schedulable
from gametools.tuning.calibration.result import Calibration, Obstacle, Theorem6
from gametools.tuning.calibration.survey import Survey
from gametools.tuning.trial import PaymentTrial


@also_for_games
def calibrate(scenario: Scenario, *, per_round: bool = False, engine: str = "auto") -> Calibration:
    """Find the multiples of the scenario's schedule that keep every gain within ε, and recommend one.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``. A list or a named schedule in ``payment.constant`` gives the shape; a
        number, or no ``[payment]`` table, means the same constant in every round.
        Or a `OneRoundGame`, which takes no other argument and gives a `GameCalibration`.
    per_round
        Recommend a constant for each round instead, with a small ΣC_t. Needs the exact engine.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    """
    family = PaymentFamily.of(require_scenario(scenario), engine)
    if per_round:
        require_schedulable(family)
    survey = Survey(family)
    interval = find_interval(survey)
    proof = [] if interval else _impossibility(survey)
    multiple = interval.recommended if interval else None if proof or per_round else survey.least_bad()
    if multiple is not None:
        survey.check(multiple)
    chosen, deviations, lower_bound = None if multiple is None else survey.trial(multiple), proof, None
    if per_round:
        with np.errstate(all="ignore"):
            found = ScheduleSearch(family, survey.cuts).cheapest(chosen)
        chosen, lower_bound = found.trial, found.lower_bound
        deviations = [_weighted(family, row, weight) for row, weight in found.refutation]
    theorem6 = _theorem6(scenario, engine) if scenario.game.rule.is_papers else None
    sampled = any(cut.is_sampled for cut in survey.cuts) and not per_round
    return Calibration(
        **_recommendation(chosen),
        **_ends(survey, interval),
        engine=family.reference.name,
        engine_reason=engine_reason(family.reference),
        epsilon=scenario.epsilon,
        confidence=scenario.simulation.confidence if sampled else None,
        per_round=per_round,
        lower_bound=lower_bound,
        shape=floats(family.shape),
        multiple=multiple,
        deviations=tuple(deviations),
        probes=tuple(probe for _, probe in sorted(survey.probes.items())),
        names=scenario.game.population.names,
        theorem6=None if isinstance(theorem6, str) else theorem6,
        notes=(*(chosen.check().notes if chosen else ()), *([theorem6] if isinstance(theorem6, str) else [])),
        data=scenario.game.population.data,
        source=scenario,
    )


def _impossibility(survey: Survey) -> list[Obstacle]:
    """Sampled cuts were picked from many for looking strong, so they must hold again on fresh seeds."""
    cuts = contradiction(survey.cuts)
    again = [cut.on_fresh_seeds() for cut in cuts]
    confirmed = contradiction(again)
    return [_obstacle(cut, fresh) for cut, fresh in zip(cuts, again, strict=True) if fresh in confirmed]


def _obstacle(cut: Cut, confirmation: Cut) -> Obstacle:
    low, high = confirmation.allowed
    return Obstacle(
        client=cut.client,
        name=cut.game.population.names[cut.client],
        members=cut.members,
        witness=cut.strategy,
        reward_gain=cut.comparison.reward_gain,
        payment_change=cut.payment_change,
        rules_out=(0.0, low) if low > 0 else (high, math.inf),
    )


def _weighted(family: PaymentFamily, row: Constraint, weight: float) -> Obstacle:
    return Obstacle(
        client=row.client,
        name=family.game.population.names[row.client],
        members=row.strategy.players(row.client),
        witness=row.strategy,
        reward_gain=row.reward_gain,
        payment_change=float(row.payment_changes @ family.shape),
        rules_out=None,
        weight=float(weight),
    )


def _ends(survey: Survey, interval: AcceptableMultiples | None) -> dict[str, Any]:
    below, above = (cut and _obstacle(cut, cut) for cut in binding(survey.cuts))
    return {
        "low": interval and interval.low,
        "high": interval and interval.high,
        "interval_proved": interval is not None and interval.verdict == "certified",
        "binds_low": below,
        "binds_high": above,
    }


def _recommendation(trial: PaymentTrial | None) -> dict[str, Any]:
    if trial is None:
        return {"verdict": "impossible", **dict.fromkeys(("beyond", "constants", "total", "payments", "check"))}
    checked = with_alone_utilities(trial.check(), trial.engine)
    return {
        "verdict": checked.verdict,
        "beyond": checked.beyond,
        "constants": checked.constants,
        "total": math.fsum(checked.constants),
        "payments": floats(trial.engine.outcome().payments),
        "check": checked,
    }


def _theorem6(scenario: Scenario, engine: str) -> Theorem6 | str:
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
