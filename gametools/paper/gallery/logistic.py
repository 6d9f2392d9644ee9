"""The proved bound against the best gain found, as C grows, for logistic regression on the tumour records."""

import pandas as pd
from matplotlib.figure import Figure

from gametools.checking.check import check
from gametools.paper.gallery.shared import bundled
from gametools.plots.brackets import best_of, brackets_of
from gametools.plots.labels import legend_above
from gametools.plots.scales import mark_epsilon
from gametools.plots.style import BLACK, BLUE, PALE, drawing_on

_CONSTANTS = (0.002, 0.004, 0.006, 0.008, 0.009, 0.012)


def compute() -> pd.DataFrame:
    cancer, rows = bundled("cancer"), []
    for constant in _CONSTANTS:
        result = check(cancer.replace({"payment.constant": constant}))
        best = best_of(brackets_of(result.clients))
        rows.append((constant, best["gain"], best["upper_bound"], result.verdict))
    return pd.DataFrame(rows, columns=["constant", "gain", "upper_bound", "verdict"]).assign(epsilon=cancer.epsilon)


def draw(data: pd.DataFrame) -> Figure:
    epsilon, certified = data.epsilon.iloc[0], data[data.verdict == "certified"]
    with drawing_on(None) as ax:
        ax.set_yscale("log")
        ax.fill_between(data.constant, data.gain, data.upper_bound, color=PALE, linewidth=0)
        ax.plot(data.constant, data.gain, "o-", color=BLUE, label="best gain found")
        ax.plot(data.constant, data.upper_bound, "s-", color=BLACK, fillstyle="none", lw=0.8, label="proved bound")
        ax.plot(certified.constant, certified.upper_bound, "s", color=BLACK, label="bound within $\\varepsilon$")
        mark_epsilon(ax, epsilon)
        ax.set(xlabel="payment constant $C$", ylabel="largest gain of any client")
        legend_above(ax)
    return ax.figure.figure
