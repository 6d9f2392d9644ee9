"""A repair: each rule's bracket on the largest gain, over what a truthful client pays under it."""

import numpy as np
from matplotlib.axes import Axes

from gametools.plots.arguments import require_result
from gametools.plots.brackets import brackets_of, draw_series
from gametools.plots.calibration import naming_the_lies
from gametools.plots.labels import legend_above, math_number, name_ticks, verdict_title
from gametools.plots.scales import drawable, mark_zero
from gametools.plots.style import GREY, PALE, drawing_on, panel_above
from gametools.tuning.repair.result import Repair


def plot_repair(result: Repair, ax: Axes | None = None) -> Axes:
    """Draw the most that a truthful client pays under each rule, under a panel with the largest gains beside ε.

    Parameters
    ----------
    result
        From ``repair``.
    ax
        Where to draw; the panel takes its room from it. By default a new figure, one column wide.
    """
    require_result(result, Repair, "repair")
    shown = (result.original, *result.candidates)
    titles = (each.title for each in result.candidates)
    names = ["as given", *(title.removeprefix("the ").removesuffix(" rule") for title in titles)]
    places, chosen = np.arange(len(shown)), 1 + result.candidates.index(result.recommended)
    with drawing_on(ax) as ax:
        top = panel_above(ax, 0.62)
        # A violated rule is given no bound, so a missing one is no news.
        draw_series(top, brackets_of(shown).assign(place=places, series="best gain found"), result.epsilon)
        role = "least bad" if result.verdict in ("violated", "inconclusive") else "recommended"
        for panel in top, ax:
            panel.axvspan(chosen - 0.45, chosen + 0.45, color=PALE, linewidth=0, zorder=0, label=role)
        costs = np.nan_to_num(drawable([each.cost for each in shown]))
        labels = [f"${math_number(each.cost, 2)}$".replace(r" \times ", r"{\times}") for each in shown]
        ax.bar_label(ax.bar(places, costs, 0.5, color=GREY), labels, fontsize=ax.get_xticklabels()[0].get_fontsize())
        mark_zero(ax)
        ax.margins(y=0.3)
        ax.set(xlim=(-0.6, len(shown) - 0.4), ylabel="largest\ntruthful payment")
        name_ticks(ax, dict(enumerate(names)))
        top.set_ylabel("largest gain")
        legend_above(top, naming_the_lies(verdict_title(result.verdict), result))
    return ax
