"""E[F(θ_t) − F*] for two clients at μ = ±1 under Theorem 9's steps: truthful with noise, and in X5."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gametools.checking.evaluate import evaluate
from gametools.game.scenario import Scenario
from gametools.paper import Setting, theorem9_bound, x5
from gametools.paper.gallery.shared import excess_loss, legend_on_top
from gametools.paper.instances import X5
from gametools.plots.style import GREY, PAGE_WIDTH, look, new_figure

_NOISE = 1.0


def compute() -> pd.DataFrame:
    rounds = np.unique(np.geomspace(2, 1000, 28).round().astype(int))
    setting = Setting(clients=2, rounds=int(rounds[-1]), epsilon=float(X5.epsilon), noise=_NOISE)
    truthful = {
        "error": [_error(t, scaling=1, noise=_NOISE) for t in rounds],
        "theorem9": theorem9_bound(setting, rounds, truthful=True),
    }
    bounds = x5(rounds)
    lying = {
        "error": [_error(t, scaling=float(X5.lie[0]), noise=0) for t in rounds],
        "theorem9": bounds.claimed,
        "repaired": bounds.repaired,
        "floor": setting.epsilon**2 / (2 * setting.convexity),
    }
    plays = {"truthful": truthful, "X5": lying}
    return pd.concat(pd.DataFrame({"play": play, "t": rounds, **columns}) for play, columns in plays.items())


def _error(t: int, scaling: float, noise: float) -> float:
    """θ_t is the model after t − 1 rounds."""
    optima = np.array(X5.game.optima, dtype=float)
    scenario = Scenario({"optima": optima, "noise_std": noise}, {"rounds": t - 1, "step_size": "theorem9"})
    return excess_loss(evaluate(scenario, 0, scaling), optima)


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure(PAGE_WIDTH, 2.4)
    left, right = figure.subplots(1, 2, sharey=True)
    truthful, lying = data[data.play == "truthful"], data[data.play == "X5"]
    for ax, play in (left, truthful), (right, lying):
        ax.loglog(play.t, play.error, label="actual", **look(0, markevery=3))
        ax.loglog(play.t, play.theorem9, label="Theorem 9's explicit term", **look(1, marker=""))
        ax.set_xlabel("round $t$")
    right.loglog(lying.t, lying.repaired, label="repaired bound", **look(2, marker=""))
    right.loglog(lying.t, lying.floor, ":", color=GREY, label=r"its bias floor, $\varepsilon^2/(2m)$")
    left.set(title="(a) truthful play, with noise", ylabel=r"$\mathbb{E}[F(\theta_t) - F(\theta^*)]$")
    right.set(title="(b) approximately truthful play, without noise (X5)")
    legend_on_top(figure, columns=4)
    return figure
