"""What several figures use."""

from importlib import resources

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from gametools.checking.evaluate import Evaluation
from gametools.files.scenario import load
from gametools.game.scenario import Scenario
from gametools.plots.labels import legend_entries


def bundled(name: str) -> Scenario:
    """A scenario of the package, even where the current folder has a file of that name."""
    return load(str(resources.files("gametools.files") / "bundled" / f"{name}.toml"))


def excess_loss(evaluation: Evaluation, optima: ArrayLike) -> float:
    """E[F(θ) − F*] after the last round, for clients of unit curvature in one dimension."""
    return float(np.mean(evaluation.losses) - np.var(np.asarray(optima)) / 2)


def legend_on_top(figure: Figure, columns: int) -> None:
    """One legend over all panels, with each label once."""
    figure.legend(
        *legend_entries(figure.axes),
        loc="outside upper center",
        ncols=columns,
        frameon=False,
        handlelength=3,
        borderpad=0,
        labelspacing=0.3,
    )
