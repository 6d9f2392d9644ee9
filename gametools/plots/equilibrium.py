"""Best-response dynamics: each client's scaling against the iteration."""

import numpy as np
from matplotlib.axes import Axes

from gametools.base.text import client_label
from gametools.equilibria.dynamics.result import Equilibrium
from gametools.plots.arguments import require_result
from gametools.plots.labels import legend_above, literal
from gametools.plots.scales import count_along_x, drawable, mark_on_edge, scale_y
from gametools.plots.style import BLACK, GREY, LIGHT, MOST_SERIES, drawing_on, look

_NAMED_IN_A_CROWD = 3


def plot_equilibrium(result: Equilibrium, ax: Axes | None = None) -> Axes:
    """Draw each client's scaling after every iteration; of a schedule, the scaling farthest from the truth.

    Past eight clients, only the three that end farthest from the truth are named.

    Parameters
    ----------
    result
        From ``equilibrium``.
    ax
        Where to draw. By default a new figure, one column wide.
    """
    require_result(result, Equilibrium, "equilibrium")
    path = np.array(result.path)
    farthest = np.abs(path - 1).argmax(axis=2, keepdims=True)
    scalings = drawable(np.take_along_axis(path, farthest, axis=2)[..., 0])
    clients = np.argsort(-np.abs(scalings[-1] - 1), kind="stable")
    named, others = np.split(clients, [len(clients) if len(clients) <= MOST_SERIES else _NAMED_IN_A_CROWD])
    with drawing_on(ax) as ax:
        scale_y(ax, scalings, 1)
        for index, client in enumerate(sorted(named)):
            name = client_label(client, result.names[client])
            label = f"client {name}" if name == str(client) else literal(name, 20)
            ax.plot(scalings[:, client], label=label, **look(index, markevery=-(-len(path) // 30)))
        if others.size:
            lines = ax.plot(scalings[:, others], ".-", color=LIGHT, linewidth=0.4, markersize=1, zorder=1)
            lines[0].set_label(f"{others.size} others")
        ax.axhline(1, color=GREY, linewidth=0.6, zorder=1.5, label="truthful")
        endless = [len(path) - 1] if any(result.unbounded) else []
        mark_on_edge(ax, endless, "unbounded gain", marker="^", color=BLACK, ms=5)
        count_along_x(ax, "iteration")
        ax.set_ylabel("scaling $a^i$" if np.all(path == path[..., :1]) else "scaling $a_t^i$ farthest from 1")
        legend_above(ax, f"Status: {result.status}")
    return ax
