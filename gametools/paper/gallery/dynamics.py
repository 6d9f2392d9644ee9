"""Best responses in turn in the mean game with μ = (2, 1, −1), σ = 1 and a ≥ 1.

Without payments play starts from the truth. With them it starts from where that ended.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from gametools.checking.evaluate import evaluate
from gametools.equilibria.dynamics.equilibrium import equilibrium
from gametools.game.scenario import Scenario
from gametools.paper.gallery.shared import legend_on_top
from gametools.plots.scales import count_along_x
from gametools.plots.style import GREY, PAGE_WIDTH, look, new_figure

_OPTIMA, _CONSTANTS = (2, 1, -1), (0, 0.25)
_TOLERANCE = 1e-13  # well above rounding, so that every machine stops at the same iteration


def compute() -> pd.DataFrame:
    clients, start, rows = {"model": "mean", "optima": _OPTIMA, "noise_std": 1}, np.ones((3, 1)), []
    for constant in _CONSTANTS:
        scenario = Scenario(clients, payment={"constant": constant}, deviation={"scalings": "a>=1"})
        result = equilibrium(scenario, start=start, tolerance=_TOLERANCE)
        for iteration, profile in enumerate(result.path):
            losses = evaluate(scenario, profile=profile).losses
            for client, optimum in enumerate(_OPTIMA):
                rows.append((constant, iteration, client, optimum, profile[client][0], losses[client]))
        start = np.array(result.scalings)
    return pd.DataFrame(rows, columns=["constant", "iteration", "client", "optimum", "scaling", "mse"])


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure(PAGE_WIDTH, 3.6)
    axes = figure.subplots(2, 2, sharex="col", sharey="row", width_ratios=(2, 1))
    for (top, bottom), (_, run) in zip(axes.T, data.groupby("constant"), strict=True):
        for index, (client, path) in enumerate(run.groupby("client")):
            label = rf"client {client}, $\mu_{client} = {path.optimum.iloc[0]}$"
            top.plot(path.iteration, path.scaling, label=label, **look(index))
            bottom.plot(path.iteration, path.mse, **look(index))
        top.axhline(1, color=GREY, linewidth=0.6, zorder=1, label="truthful")
        count_along_x(bottom, "iteration")
    axes[0, 0].set(title="(a) no payments", ylabel="scaling $a^i$", ylim=(0.6, np.ceil(data.scaling.max())))
    axes[0, 1].set(title=f"(b) then Rule (1), $C = {data.constant.max():g}$")
    axes[0, 0].yaxis.set_major_locator(MultipleLocator(2, offset=1))
    axes[1, 0].set(ylabel=r"MSE, $\mathbb{E}[(\hat\mu - \mu_i)^2]$", ylim=(0, None))
    legend_on_top(figure, columns=len(_OPTIMA) + 1)
    return figure
