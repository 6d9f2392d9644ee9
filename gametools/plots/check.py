"""A check: each client's bracket on its best gain, beside ε."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from gametools.plots.arguments import require_result
from gametools.plots.brackets import draw_brackets, heights_of
from gametools.plots.labels import GAIN, legend_above, name_ticks
from gametools.plots.scales import count_along_x, mark_epsilon, mark_on_edge, scale_y
from gametools.plots.style import RED, drawing_on
from gametools.solvers.check.result import CheckResult
from gametools.solvers.response import Response

_MOST_CLIENTS_NAMED = 12


def plot_check(result: CheckResult, ax: Axes | None = None) -> Axes:
    """Draw each client's best gain found, with its interval or its proved bound, beside ε.

    Parameters
    ----------
    result
        From ``check``.
    ax
        Where to draw. By default a new figure, one column wide.
    """
    require_result(result, CheckResult, "check")
    with drawing_on(ax) as ax:
        scale_y(ax, heights_of(result.clients), result.epsilon)
        draw_brackets(ax, np.array([each.client for each in result.clients]), result.clients, result.engine)
        diverged = [each.client for each in result.clients if each.diverged]
        mark_on_edge(ax, diverged, "runs diverged", marker="x", color=RED, ms=5)
        mark_epsilon(ax, result.epsilon)
        _name_clients(ax, result.clients)
        ax.set_ylabel(GAIN)
        legend_above(ax, f"Verdict: {result.verdict}")
    return ax


def _name_clients(ax: Axes, responses: Sequence[Response]) -> None:
    count_along_x(ax, "client $i$")
    margin = 0.5 + len(responses) / 100
    ax.set_xlim(responses[0].client - margin, responses[-1].client + margin)
    if len(responses) <= _MOST_CLIENTS_NAMED:
        name_ticks(ax, {response.client: response.label for response in responses})
