"""A check: each client's bracket on its best gain, and those of the coalitions that gain most, beside ε."""

import textwrap
from collections.abc import Mapping

from matplotlib.axes import Axes

from gametools.base.text import client_label
from gametools.checking.explanation import lies_covered
from gametools.checking.result import CheckResult
from gametools.plots.arguments import require_result
from gametools.plots.brackets import MOST_PLACES_NAMED, brackets_of, draw_series
from gametools.plots.labels import GAIN, legend_above, name_ticks, verdict_title
from gametools.plots.scales import count_along_x
from gametools.plots.style import LIGHT, drawing_on

_MOST_SHOWN_OF_EACH = 10
_TITLE_WIDTH = 48


def plot_check(result: CheckResult, ax: Axes | None = None) -> Axes:
    """Draw each client's best gain found, with its interval or its proved bound, beside ε.

    With coalitions, draw the ten clients and the ten coalitions that gain most.

    Parameters
    ----------
    result
        From ``check``.
    ax
        Where to draw. By default a new figure, one column wide.
    """
    require_result(result, CheckResult, "check")
    with drawing_on(ax) as ax:
        if result.coalitions:
            _draw_coalitions(ax, result)
        else:
            names = {each.client: each.name for each in result.clients}
            brackets = brackets_of(result.clients).assign(place=list(names), series="best gain found")
            draw_series(ax, brackets.assign(engine=result.engine), result.epsilon)
            name_clients(ax, names)
        ax.set_ylabel(GAIN)
        legend_above(ax, _title(result))
    return ax


def _title(result: CheckResult) -> str:
    """A figure travels without its summary, so it says itself how far the verdict reaches."""
    only = "" if result.only_client is None else f" (only client {result.only_client} checked)"
    lines = [verdict_title(result.verdict) + only]
    if result.verdict == "certified":
        lines += textwrap.wrap(f"against {lies_covered(result.source.game)}", _TITLE_WIDTH)
    return "\n".join(lines)


def _draw_coalitions(ax: Axes, result: CheckResult) -> None:
    alone, together = (
        sorted(group, key=lambda each: (each is not result.worst, not each.unbounded, -each.gain))[:_MOST_SHOWN_OF_EACH]
        for group in (result.clients, result.coalitions)
    )
    shown = sorted([*alone, *together], key=lambda each: (len(each.members), each.members))
    brackets = brackets_of(shown).assign(place=range(len(shown)), series="best gain found", engine=result.engine)
    draw_series(ax, brackets, result.epsilon)
    ax.axvline(len(alone) - 0.5, color=LIGHT, linewidth=0.6)
    labels = ["+".join(map(str, each.members)) for each in shown]
    ax.set_xticks(range(len(shown)), labels, rotation=90 * (len(shown) * max(map(len, labels)) > 32))
    ax.set_xlim(-0.7, len(shown) - 0.3)
    is_all = len(shown) == len(result.clients) + len(result.coalitions)
    ax.set_xlabel("client or coalition" if is_all else "the clients and the coalitions that gain most")


def name_clients(ax: Axes, names: Mapping[int, str]) -> None:
    count_along_x(ax, "client $i$")
    margin = 0.5 + len(names) / 100
    ax.set_xlim(min(names) - margin, max(names) + margin)
    if len(names) <= MOST_PLACES_NAMED:
        name_ticks(ax, {client: client_label(client, str(name)) for client, name in names.items()})
