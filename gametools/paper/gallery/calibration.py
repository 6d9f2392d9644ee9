"""The bracket on the largest gain against a constant C, in game A with noise 0.05. More payment can hurt."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gametools.checking.check import check
from gametools.paper.gallery.shared import bundled
from gametools.plots.labels import legend_above
from gametools.plots.scales import mark_epsilon
from gametools.plots.style import BLACK, BLUE, PALE, new_figure
from gametools.tuning.calibration.calibrate import calibrate

_CONSTANTS = np.sort([*np.outer(10.0 ** np.arange(-3, 2), [1, 1.5, 2, 3, 5, 7]).flat, 0.004, 0.006, 0.008, 0.009, 100])


def compute() -> pd.DataFrame:
    scenario = bundled("game-a").replace({"clients.noise_std": 0.05})
    interval, rows = calibrate(scenario), []
    for constant in _CONSTANTS:
        result = check(scenario.replace({"payment.constant": constant}), thorough=True)
        clients = result.to_frame()
        rows.append((constant, clients.gain.max(), clients.upper_bound.max(skipna=False), result.verdict))
    brackets = pd.DataFrame(rows, columns=["constant", "gain", "upper_bound", "verdict"])
    return brackets.assign(epsilon=scenario.epsilon, low=interval.low, high=interval.high)


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure()
    ax, first = figure.add_subplot(), data.iloc[0]
    found = {"color": BLUE, "markersize": 2.5, "zorder": 3}
    ax.loglog(data.constant, data.gain, "o", label="best gain found", **found)
    ax.loglog(data.constant, data.upper_bound, color=BLACK, linewidth=0.8, label="proved bound")
    mark_epsilon(ax, first.epsilon)
    ax.axvspan(first.low, first.high, color=PALE, linewidth=0, zorder=0, label="acceptable interval")
    ax.set(xlabel="payment constant $C$", ylabel="largest gain of any client")
    legend_above(ax)
    return figure
