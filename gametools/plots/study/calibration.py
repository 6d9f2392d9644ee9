"""``calibrate``'s result, with checks across a wide range of constants, or where they are costly a few searches."""

import contextlib
import dataclasses
import math

import numpy as np
import pandas as pd

from gametools.base.errors import InputError
from gametools.base.progress import announce, on_progress
from gametools.plots.brackets import brackets_of
from gametools.plots.study.study import Study
from gametools.tuning.calibration.calibrate import calibrate
from gametools.tuning.calibration.family import PaymentFamily, rounded
from gametools.tuning.calibration.result import Calibration, Probe
from gametools.tuning.calibration.survey import Survey

_MOST_ENTRIES_SURVEYED = 20_000
"""Clients × rounds × dimension."""
_STEPS = 13
_REACH = 30
"""The checks go this far each way from the recommended constant, and past the interval's dear end."""
_SHARES_SEARCHED = (0.1, 0.3)
_CROWDED = 1.25


def surveyed(study: Study) -> Calibration:
    """The search's own probes crowd at the interval's ends, have few bounds, and show little of the curve between."""
    game, scenario = study.game, study.lightened()
    if game.rule.tuned_by != "constant":
        raise InputError(f"The {game.rule.name} rule has no constant to calibrate.")
    result = calibrate(scenario, engine=study.requested_engine)
    is_cheap = study.engine.is_exact and game.clients * game.rounds * game.dimension <= _MOST_ENTRIES_SURVEYED
    ends = (result.low, result.high, result.multiple)
    probes = {probe.multiple: probe for probe in result.probes if probe.multiple in ends or not is_cheap}
    survey = Survey(PaymentFamily.of(scenario, study.requested_engine))
    with contextlib.suppress(InputError):  # the payments overflow
        if result.own_multiple:
            probes[result.own_multiple] = Probe.of_check(result.own_multiple, study.check)
        steps = _steps(result, is_cheap)
        clear = [step for step in steps if not any(step / _CROWDED < each < step * _CROWDED for each in probes)]
        for done, multiple in enumerate(clear):
            announce("Checking more constants", done, len(clear))
            with on_progress(None):
                if is_cheap:
                    survey.trial(multiple).narrow()
                    survey.check(multiple)
                else:
                    survey.search(multiple, result.binds_low.members if result.binds_low else None)
    return dataclasses.replace(result, probes=tuple(probe for _, probe in sorted((probes | survey.probes).items())))


def _steps(result: Calibration, is_cheap: bool) -> list[float]:
    centre = result.multiple or next((probe.multiple for probe in result.probes if probe.multiple), 1.0)
    dear = result.high if result.high and math.isfinite(result.high) else 0
    spread = np.geomspace(centre / _REACH, max(centre * _REACH, 5 * dear), _STEPS)
    return list(map(float, rounded(spread if is_cheap else centre * np.array(_SHARES_SEARCHED), 2)))


def table_of(result: Calibration) -> pd.DataFrame:
    probes = pd.DataFrame([(each.multiple, each.verdict) for each in result.probes], columns=["multiple", "verdict"])
    ends = {"interval_low": result.low, "interval_high": result.high, "recommended": result.multiple}
    ends["in_scenario"] = result.own_multiple
    return probes.join(brackets_of(result.probes)).assign(
        epsilon=result.epsilon,
        interval_proved=result.interval_proved,
        **{name: math.nan if end is None else end for name, end in ends.items()},
    )
