"""The largest constant of three schedules against T, for m = H = L = 1, N = 10 and Theorem 9's steps.

Theorem 6's and the contraction's take ε = 0.1. The calibrated one is the least constant that is certified to
leave no gain at all on a ≥ 1, in a game with those m, H and L.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator, StrMethodFormatter

from gametools import paper
from gametools.game.scenario import Scenario
from gametools.paper.gallery.shared import legend_on_top
from gametools.plots.style import PAGE_WIDTH, look, new_figure
from gametools.tuning.calibration.calibrate import calibrate

_CLIENTS, _EPSILON = 10, 0.1
_ROUNDS = (1, 5, *range(10, 101, 10), 300, 500, 1000, 1500, 2000, 2500, 3000)
_ZOOM = 100
_LABELS = {"theorem6": "Theorem 6", "contraction": "contraction", "calibrated": "calibrated"}


def compute() -> pd.DataFrame:
    return pd.DataFrame(map(_constants, _ROUNDS))


def _constants(rounds: int) -> dict[str, float]:
    setting = paper.Setting(clients=_CLIENTS, rounds=rounds, epsilon=_EPSILON)
    theorem6 = paper.log10_theorem6_constants(setting)
    calibration = calibrate(
        Scenario(
            {"optima": np.linspace(-0.5, 0.5, _CLIENTS), "noise_std": 0.1},
            {"rounds": rounds, "step_size": "theorem9", "start": 0.5},
            deviation={"scalings": "a>=1"},
            epsilon=0,
        )
    )
    proved = calibration.low if calibration.interval_proved else None
    return {
        "rounds": rounds,
        "log10_theorem6_first": theorem6[0],
        "log10_theorem6": theorem6.max(),
        "log10_contraction": np.log10(paper.contraction_constants(setting).max()),
        "log10_calibrated": np.log10(proved or np.nan),
    }


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure(PAGE_WIDTH, 2.4)
    short, whole, small = figure.subplots(1, 3)
    early = data[data.rounds <= _ZOOM]
    for index, (name, label) in enumerate(_LABELS.items()):
        short.plot(early.rounds, early[f"log10_{name}"], label=label, **look(index))
        (whole if name == "theorem6" else small).plot(data.rounds, data[f"log10_{name}"], **look(index, markevery=0.08))
    for ax, step in (whole, 100), (short, 3), (small, 1):
        # Theorem 6's constants pass float64, so the axes hold exponents and only their labels are powers.
        ax.yaxis.set_major_locator(MultipleLocator(step))
        ax.yaxis.set_major_formatter(StrMethodFormatter("$10^{{{x:.0f}}}$"))
        ax.set_xlabel("rounds $T$")
    small.set(xscale="log", title="(c) the other two, for long runs")
    whole.set(title="(b) Theorem 6, for long runs")
    short.set(title=f"(a) up to $T = {_ZOOM}$", ylabel=r"largest constant, $\mathrm{max}_t\, C_t$")
    legend_on_top(figure, columns=3)
    return figure
