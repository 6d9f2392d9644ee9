"""Examples 1 and 2: the largest payment and the error of truthful play, beside Proposition 8 and Theorem 9.

The losses have unit curvature. A quarter of the clients sit at μ = δ, a quarter at −δ and the rest at 0,
so on Θ = [−1, 1] Assumption 1 holds with ζ² = δ² + 2δ. Client i's noise has variance 1 + (|μ_i| − 1)₊², which
on Θ is at most M + M_V ‖∇F_i‖² with M = M_V = 1, and ρ = (δ − 1)₊. The examples need T, ε and L fixed.
"""

import dataclasses

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gametools import paper
from gametools.checking.evaluate import evaluate
from gametools.game.scenario import Scenario
from gametools.paper.gallery.shared import excess_loss, legend_on_top
from gametools.plots.style import PAGE_WIDTH, look, new_figure

_ROUNDS, _EPSILON, _LIPSCHITZ = 10, 0.1, 9.0  # L covers the largest δ, on all of Θ
_COUNTS = [4 * 2**power for power in range(9)]
_FIXED_COUNT = 64


def compute() -> pd.DataFrame:
    points = [("example 1", count, 2.0) for count in _COUNTS]
    points += [("example 2", count, (4 * count) ** 0.25) for count in _COUNTS]
    points += [("fixed N", _FIXED_COUNT, gap) for gap in np.geomspace(0.5, 8, 9)]
    return pd.DataFrame(
        {"series": series, "clients": count, "zeta": gap, **_measure(count, gap)} for series, count, gap in points
    )


def _measure(count: int, gradient_gap: float) -> dict[str, float]:
    optima = (np.sqrt(1 + gradient_gap**2) - 1) * np.tile([1, -1, 0, 0], count // 4)
    least_slopes = np.maximum(np.abs(optima) - 1, 0)
    noise = np.hypot(1, least_slopes)
    setting = paper.Setting(
        clients=count,
        rounds=_ROUNDS,
        epsilon=_EPSILON,
        lipschitz=_LIPSCHITZ,
        diameter=2,
        noise=1,
        noise_growth=1,
        gradient_gap=gradient_gap,
        variance_gap=least_slopes.max(),
    )
    run = evaluate(
        Scenario(
            {"optima": optima, "noise_std": noise},
            {"rounds": _ROUNDS, "step_size": paper.theorem9_steps(setting)},
            {"constant": 10 ** paper.log10_theorem6_constants(setting)},
        )
    )
    # Proposition 8's σ bounds the whole noise, where Theorem 9's M is only its constant part.
    noisiest = dataclasses.replace(setting, noise=noise.max())
    return {
        "rho": setting.variance_gap,
        "payment": max(run.payments),
        "payment_bound": 10 ** paper.log10_proposition8_bound(noisiest),
        "error": excess_loss(run, optima),
        "error_bound": float(paper.theorem9_bound(setting, _ROUNDS + 1, truthful=True)),
    }


def draw(data: pd.DataFrame) -> Figure:
    figure = new_figure(PAGE_WIDTH, 4.2)
    axes = figure.subplots(2, 2, sharex="col", sharey="row")
    fixed_count = data[data.series == "fixed N"].clients.iloc[0]
    lines = (
        ("example 1", "clients", 0, r"Example 1, constant $\zeta$"),
        ("example 2", "clients", 0, r"Example 2, $\zeta \propto N^{1/4}$"),
        ("fixed N", "zeta", 1, f"$N = {fixed_count}$"),
    )
    for index, (series, along, column, label) in enumerate(lines):
        rows = data[data.series == series]
        actual = look(index, linestyle="-")
        claimed = actual | {"linestyle": "--", "markerfacecolor": "white", "linewidth": 0.9}
        for ax, quantity in zip(axes[:, column], ("payment", "error"), strict=True):
            ax.loglog(rows[along], rows[quantity], label=f"{label}: actual", **actual)
            ax.loglog(rows[along], rows[f"{quantity}_bound"], label=f"{label}: bound", **claimed)
        ticks = rows[along].iloc[::2]
        axes[1, column].set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes[1, column].set_xticks([], minor=True)
    titles = 2 * ["largest payment, and Proposition 8"] + 2 * ["error, and Theorem 9"]
    for ax, letter, title in zip(axes.flat, "abcd", titles, strict=True):
        ax.set_title(f"({letter}) {title}")
    axes[0, 0].set(ylabel=r"$\mathbb{E}[\Sigma_t\, p_t^i]$")
    axes[1, 0].set(xlabel="clients $N$", ylabel=r"$\mathbb{E}[F(\theta_{T+1}) - F(\theta^*)]$")
    axes[1, 1].set(xlabel=r"heterogeneity $\zeta$")
    legend_on_top(figure, columns=3)
    return figure
