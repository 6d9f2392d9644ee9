"""Client 0's best gain on a ≥ 1 in the mean game with N = 3, μ̄ = 1 and no payments.

Proposition 3 says that lying pays when μ_0 (μ_0 − μ̄) > σ²/N.
"""

import itertools

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from gametools.checking.check import best_response
from gametools.game.scenario import Scenario
from gametools.plots.labels import legend_above
from gametools.plots.style import BLACK, SHADES, new_figure

_CLIENTS, _MEAN = 3, 1.0
_CELLS, _MOST_DISTANCE, _MOST_NOISE = 40, 3, 6
_LEVELS = (0, 0.1, 0.5, 1, 2, 4, 6, 9)


def compute() -> pd.DataFrame:
    centres = (np.arange(_CELLS) + 0.5) / _CELLS
    rows = [
        {"series": "grid", "heterogeneity": distance, "noise": noise, "gain": _best_gain(distance, noise)}
        for distance, noise in itertools.product(centres * _MOST_DISTANCE, centres * _MOST_NOISE)
    ]
    for distance in _MOST_DISTANCE * np.linspace(0, 1, _CELLS + 1) ** 2:
        noise = np.sqrt(_CLIENTS * (_MEAN + distance) * distance)
        rows.append({"series": "boundary", "heterogeneity": distance, "noise": noise})
    return pd.DataFrame(rows)


def _best_gain(distance: float, noise: float) -> float:
    optima = [_MEAN + distance] + [_MEAN - distance / (_CLIENTS - 1)] * (_CLIENTS - 1)
    clients = {"model": "mean", "optima": optima, "noise_std": noise}
    return best_response(Scenario(clients, deviation={"scalings": "a>=1"}), 0).gain


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure()
    ax = figure.add_subplot()
    gains = data[data.series == "grid"].pivot(index="noise", columns="heterogeneity", values="gain")
    shades = ListedColormap(colormaps[SHADES](np.linspace(0.18, 1, len(_LEVELS) - 1)))
    mesh = ax.pcolormesh(
        gains.columns,
        gains.index,
        gains.where(gains > 0),
        cmap=shades,
        norm=BoundaryNorm(_LEVELS, shades.N),
        edgecolors="face",  # or PDF viewers show seams
        linewidth=0.2,
    )
    ax.set(xlim=(0, _MOST_DISTANCE), ylim=(0, _MOST_NOISE))
    boundary = data[data.series == "boundary"]
    label = r"Proposition 3: $\mu_i(\mu_i - \mu) = \sigma^2/N$"
    ax.plot(boundary.heterogeneity, boundary.noise, color=BLACK, label=label)
    ax.text(0.08, 0.8, "truth is best", transform=ax.transAxes)
    ax.set(xlabel=r"heterogeneity $\mu_i - \mu$", ylabel=r"noise $\sigma$")
    figure.colorbar(mesh, label="best gain", format="%g", ticks=_LEVELS)
    legend_above(ax)
    return figure
