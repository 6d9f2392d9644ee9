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
from gametools.solvers.calibration.result import Probe
from gametools.solvers.calibration.wording import Calibration
from gametools.solvers.check.check import check

_MOST_ENTRIES_SURVEYED = 20_000
"""Clients × rounds × dimension."""
_STEPS = 10 ** np.arange(-1.5, 1.6, 0.25)


def surveyed(study: Study) -> Calibration:
    """The search's own probes crowd at the interval's ends, and show little of the curve between."""
    game, scenario = study.game, study.lightened()
    if "constant" not in scenario.payment.applicable_keys():
        raise InputError(f"The {scenario.payment.rule} rule has no constant to calibrate.")
    result = calibrate(scenario, engine=study.requested_engine)
    if result.engine != "exact" or game.clients * game.rounds * game.dimension > _MOST_ENTRIES_SURVEYED:
        return result
    tried = {probe.multiple: probe for probe in result.probes}
    centre = result.multiple or next(filter(None, tried), 1.0)
    for done, multiple in enumerate(float(f"{step * centre:.2g}") for step in _STEPS):
        announce("Checking more constants", done, len(_STEPS))
        try:
            with on_progress(None):
                found = check(scenario.replace({"payment.constant": multiple * np.array(result.shape)}))
        except InputError:  # the payments overflow
            break
        everyone = (*found.clients, *found.coalitions)
        best, bounds = max(everyone, key=lambda each: each.gain), [each.upper_bound for each in everyone]
        is_bounded = None not in bounds and len(found.coalitions) == found.coalitions_allowed
        tried[multiple] = Probe(
            multiple=multiple,
            verdict=found.verdict,
            client=best.client,
            members=best.members,
            gain=best.gain,
            gain_interval=best.gain_interval,
            upper_bound=max(bound or 0.0 for bound in bounds) if is_bounded else None,
            unbounded=any(each.unbounded for each in everyone),
        )
    return dataclasses.replace(result, probes=tuple(tried[multiple] for multiple in sorted(tried)))


def table_of(result: Calibration) -> pd.DataFrame:
    probes = pd.DataFrame([(each.multiple, each.verdict) for each in result.probes], columns=["multiple", "verdict"])
    ends = {"interval_low": result.low, "interval_high": result.high, "recommended": result.multiple}
    return probes.join(brackets_of(result.probes)).assign(
        epsilon=result.epsilon,
        interval_proved=result.interval_proved,
        **{name: math.nan if end is None else end for name, end in ends.items()},
    )
