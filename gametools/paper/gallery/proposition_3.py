"""Client 0's MSE when it reports c times its sample, in the mean game with μ = (3, 0, 0) and σ = 1."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gametools.checking.check import best_response
from gametools.checking.evaluate import evaluate
from gametools.paper.gallery.shared import bundled
from gametools.plots.labels import legend_above
from gametools.plots.style import BLACK, BLUE, GREY, RED, new_figure

_REPLICATES = 200


def compute() -> pd.DataFrame:
    scenario = bundled("proposition-3")

    def exact(series: str, scaling: float) -> dict[str, object]:
        return {"series": series, "scaling": scaling, "mse": evaluate(scenario, 0, scaling).losses[0]}

    rows = [exact("exact", scaling) for scaling in np.linspace(1, 5, 81)]
    rows += [exact("truthful", 1), exact("optimum", best_response(scenario, 0).witness.scalings[0])]
    truthful = evaluate(scenario).losses[0]
    for seed, scaling in enumerate(np.linspace(1.5, 5, 8)):
        sampled = scenario.replace({"simulation.seed": seed, "simulation.replicates": _REPLICATES})
        run = evaluate(sampled, 0, scaling, engine="simulation")
        assert run.gain_interval is not None
        high, low = truthful - np.array(run.gain_interval)
        rows.append({"series": "simulated", "scaling": scaling, "mse": truthful - run.gain, "low": low, "high": high})
    return pd.DataFrame(rows)


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure()
    ax = figure.add_subplot()
    curve, sampled = data[data.series == "exact"], data[data.series == "simulated"]
    truthful, optimum = (data[data.series == name].iloc[0] for name in ("truthful", "optimum"))
    ax.plot(curve.scaling, curve.mse, color=BLUE, label="exact")
    ax.axhline(truthful.mse, color=GREY, linestyle="--", linewidth=0.8, label="truthful, $c = 1$")
    best = rf"optimum, $c^* = {optimum.scaling:.3g}$"
    ax.plot(optimum.scaling, optimum.mse, "*", color=RED, markersize=8, zorder=4, label=best)
    errors = sampled.mse - sampled.low, sampled.high - sampled.mse
    label = "simulated, 95% CI"
    ax.errorbar(sampled.scaling, sampled.mse, errors, fmt="o", color=BLACK, mfc="white", lw=0.8, label=label)
    ax.annotate(
        "",
        (optimum.scaling, optimum.mse),
        (optimum.scaling, truthful.mse),
        arrowprops={"arrowstyle": "->", "color": GREY, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 5},
    )
    gain = truthful.mse - optimum.mse
    ax.text(optimum.scaling + 0.07, truthful.mse - gain / 3, f"gain {gain:.3g}", fontsize=8)
    ax.set(xlabel="scaling $c$", ylabel=r"MSE, $\mathbb{E}[(\hat\mu - \mu_i)^2]$", ylim=(0, None))
    legend_above(ax)
    return figure
