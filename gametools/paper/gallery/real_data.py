"""What the youngest age band of the diabetes table gains by one scaling in every round, on minibatches."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gametools.checking.evaluate import evaluate
from gametools.paper.gallery.shared import bundled, legend_on_top
from gametools.plots.labels import math_number
from gametools.plots.style import GREY, PAGE_WIDTH, look, new_figure

_PROTOCOLS: dict[str, dict[str, object]] = {
    "mean": {},
    "median": {"protocol.aggregator": "median"},
    "FedAvg": {"protocol.local_steps": 5, "protocol.step_size": 0.02},  # the same length of step in a round
}
_CONSTANTS = (0, 3e-6, 2e-5, 1e-4)
_SCALINGS = (1, 1.05, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5)
_SAMPLING = {"clients.batch_size": 16, "simulation.replicates": 32}


def compute() -> pd.DataFrame:
    diabetes, rows = bundled("diabetes").replace(_SAMPLING), []
    for (protocol, changes), constant in itertools.product(_PROTOCOLS.items(), _CONSTANTS):
        scenario = diabetes.replace({**changes, "payment.constant": constant})
        for scaling in _SCALINGS:
            run = evaluate(scenario, 0, scaling, engine="simulation")
            assert run.gain_interval is not None
            rows.append((protocol, constant, scaling, run.utilities[0], run.gain, *run.gain_interval))
    return pd.DataFrame(rows, columns=["protocol", "constant", "scaling", "utility", "gain", "low", "high"])


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure(PAGE_WIDTH, 2.4)
    axes = figure.subplots(1, len(_PROTOCOLS), sharey=True)
    for ax, letter, (protocol, panel) in zip(axes, "abc", data.groupby("protocol", sort=False), strict=True):
        ax.axhline(0, color=GREY, linewidth=0.5)
        for index, (_, curve) in enumerate(panel.groupby("constant")):
            label = f"$C = {math_number(curve.constant.iloc[0])}$"
            marked = np.flatnonzero(curve.scaling % 0.5 == 0).tolist()
            ax.plot(curve.scaling, curve.gain, label=label, **look(index, markevery=marked, markersize=2.5))
            ax.fill_between(curve.scaling, curve.low, curve.high, color=look(index)["color"], alpha=0.25, lw=0)
        ax.set(title=f"({letter}) {protocol}", xlabel="scaling $a$ in every round")
    top = 1.05 * data.high.max()
    axes[0].set(ylabel=r"utility $U_i(a) - U_i(1)$", ylim=(-top, top))
    legend_on_top(figure, columns=len(_CONSTANTS))
    return figure
