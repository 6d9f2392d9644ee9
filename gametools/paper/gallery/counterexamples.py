"""What the lies of X1 and X2 gain under Theorem 6's constants, beside the √2 L G ε / N that it allows."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gametools.checking.evaluate import evaluate
from gametools.paper import curves, instances
from gametools.paper.gallery.shared import bundled, legend_on_top
from gametools.plots.labels import GAIN
from gametools.plots.style import look, new_figure


def compute() -> pd.DataFrame:
    epsilons, rows = np.logspace(-4, 0, 17), []
    for instance, curve in (instances.X1, curves.x1), (instances.X2, curves.x2):
        scenario = bundled(instance.name.lower())
        for epsilon, bound in zip(epsilons, curve(epsilons).claimed, strict=True):
            run = evaluate(scenario.replace({"payment.epsilon": epsilon}), 0, instance.lie)
            rows.append((instance.name, epsilon, run.gain, bound))
    return pd.DataFrame(rows, columns=["instance", "epsilon", "gain", "bound"])


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure()
    ax = figure.add_subplot()
    for index, (name, curve) in enumerate(data.groupby("instance")):
        actual = look(index, linestyle="-", markevery=4)
        claimed = actual | {"linestyle": "--", "markerfacecolor": "white", "linewidth": 0.9}
        ax.loglog(curve.epsilon, curve.gain, label=f"{name}: actual gain", **actual)
        ax.loglog(curve.epsilon, curve.bound, label=f"{name}: claimed bound", **claimed)
    ax.set(xlabel=r"$\varepsilon$ in Theorem 6's constants $C_t$", ylabel=GAIN)
    legend_on_top(figure, columns=2)
    return figure
