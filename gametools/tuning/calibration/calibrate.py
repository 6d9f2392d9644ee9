"""What should the server charge? The payment constants under which every gain is at most ε."""

import math
from typing import Any

import numpy as np

from gametools.base.arrays import floats
from gametools.checking.result import CheckResult
from gametools.engines.select import choose_engine, engine_reason
from gametools.game.scenario import Scenario, require_scenario
from gametools.tuning.calibration.constraints import Row
from gametools.tuning.calibration.cuts import Cut, binding, contradiction
from gametools.tuning.calibration.family import Family
from gametools.tuning.calibration.interval import Interval, find_interval
from gametools.tuning.calibration.result import Obstacle
from gametools.tuning.calibration.schedule import Designer, require_schedulable
from gametools.tuning.calibration.survey import Survey
from gametools.tuning.calibration.theorem6 import theorem6_for
from gametools.tuning.calibration.wording import Calibration


def calibrate(scenario: Scenario, *, per_round: bool = False, engine: str = "auto") -> Calibration:
    """Find the multiples of the scenario's schedule that keep every gain within ε, and recommend one.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``. A list or a named schedule in ``payment.constant`` gives the shape; a
        number, or no ``[payment]`` table, means the same constant in every round.
    per_round
        Recommend a constant for each round instead, with a small ΣC_t. Needs the exact engine.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    """
    family = Family.of(require_scenario(scenario), engine)
    if per_round:
        require_schedulable(family)
    survey = Survey(family)
    interval = find_interval(survey)
    proof = [] if interval else _impossibility(survey)
    multiple = interval.recommended if interval else None if proof or per_round else survey.least_bad()
    checked = None if multiple is None else survey.check(multiple)
    deviations, lower_bound = proof, None
    if per_round:
        with np.errstate(all="ignore"):
            design = Designer(family, survey.cuts).design(None if multiple is None else survey.trial(multiple))
        checked, lower_bound = design.trial.check() if design.trial else None, design.lower_bound
        deviations = [_weighted(family, row, weight) for row, weight in design.refutation]
    theorem6 = theorem6_for(scenario, engine)
    sampled = any(cut.is_sampled for cut in survey.cuts) and not per_round
    return Calibration(
        **_recommendation(checked, engine),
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
        notes=(*_notes(checked), *([theorem6] if isinstance(theorem6, str) else [])),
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


def _weighted(family: Family, row: Row, weight: float) -> Obstacle:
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


def _ends(survey: Survey, interval: Interval | None) -> dict[str, Any]:
    below, above = (cut and _obstacle(cut, cut) for cut in binding(survey.cuts))
    return {
        "low": interval and interval.low,
        "high": interval and interval.high,
        "interval_proved": interval is not None and interval.verdict == "certified",
        "binds_low": below,
        "binds_high": above,
    }


def _recommendation(checked: CheckResult | None, engine: str) -> dict[str, Any]:
    if checked is None:
        return {"verdict": "impossible", **dict.fromkeys(("constants", "total", "payments", "check"))}
    return {
        "verdict": checked.verdict,
        "constants": checked.constants,
        "total": math.fsum(checked.constants),
        "payments": floats(choose_engine(checked.source, engine).outcome().payments),
        "check": checked,
    }


def _notes(checked: CheckResult | None) -> tuple[str, ...]:
    """Whatever qualifies the verdict of ``check`` qualifies this one."""
    return () if checked is None else checked.notes
