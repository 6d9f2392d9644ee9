"""``calibrate``'s result, with checks across a wide range of constants where they are cheap."""

import dataclasses
import math

import numpy as np
import pandas as pd

from gametools.base.errors import InputError
from gametools.base.progress import announce, on_progress
from gametools.plots.brackets import brackets_of
from gametools.plots.study.study import Study
from gametools.solvers.calibration.calibrate import calibrate
from gametools.solvers.calibration.family import Family, rounded
from gametools.solvers.calibration.survey import Survey
from gametools.solvers.calibration.wording import Calibration

_MOST_ENTRIES_SURVEYED = 20_000
"""Clients × rounds × dimension."""
_STEPS = 13
_REACH = 30
"""The checks go this far each way from the recommended constant, and past the interval's dear end."""
_CROWDED = 1.25


def surveyed(study: Study) -> Calibration:
    """The search's own probes crowd at the interval's ends, have few bounds, and show little of the curve between."""
    game, scenario = study.game, study.lightened()
    if "constant" not in scenario.payment.applicable_keys():
        raise InputError(f"The {scenario.payment.rule} rule has no constant to calibrate.")
    result = calibrate(scenario, engine=study.requested_engine)
    if result.engine != "exact" or game.clients * game.rounds * game.dimension > _MOST_ENTRIES_SURVEYED:
        return result
    survey = Survey(Family.of(scenario, study.requested_engine))
    kept = [probe for probe in result.probes if probe.multiple in (result.low, result.high, result.multiple)]
    wanted = _spread(result, [probe.multiple for probe in kept])
    for done, multiple in enumerate(wanted):
        announce("Checking more constants", done, len(wanted))
        try:
            with on_progress(None):
                survey.check(multiple)
        except InputError:  # the payments overflow
            break
    probes = sorted([*kept, *survey.probes.values()], key=lambda probe: probe.multiple)
    return dataclasses.replace(result, probes=tuple(probes))


def _spread(result: Calibration, taken: list[float]) -> list[float]:
    """The scenario's own multiple, and round ones that stand clear of it and of those taken."""
    centre = result.multiple or next((probe.multiple for probe in result.probes if probe.multiple), 1.0)
    dear = result.high if result.high and math.isfinite(result.high) else 0
    own = [result.own_multiple] if result.own_multiple not in (0, *taken) else []
    steps = rounded(np.geomspace(centre / _REACH, max(centre * _REACH, 5 * dear), _STEPS), 2).tolist()
    clear = [step for step in steps if not any(step / _CROWDED < each < step * _CROWDED for each in (*taken, *own))]
    return sorted([*own, *clear])


def table_of(result: Calibration) -> pd.DataFrame:
    probes = pd.DataFrame([(each.multiple, each.verdict) for each in result.probes], columns=["multiple", "verdict"])
    ends = {"interval_low": result.low, "interval_high": result.high, "recommended": result.multiple}
    ends["in_scenario"] = result.own_multiple
    return probes.join(brackets_of(result.probes)).assign(
        epsilon=result.epsilon,
        interval_proved=result.interval_proved,
        **{name: math.nan if end is None else end for name, end in ends.items()},
    )
