"""A calibration: the largest gain against the payment, or the schedule that was designed round by round."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from gametools.base.arrays import Array
from gametools.checking.explanation import lies_covered
from gametools.game.scenario import Scenario
from gametools.plots.arguments import require_result
from gametools.plots.brackets import brackets_of, draw_brackets, heights_of
from gametools.plots.labels import legend_above, math_number, verdict_title
from gametools.plots.scales import count_along_x, drawable, mark_epsilon, scale_x, scale_y
from gametools.plots.study.calibration import surveyed
from gametools.plots.study.study import Study
from gametools.plots.style import GREEN, ORANGE, PALE, RED, drawing_on, look
from gametools.tuning.calibration.result import Calibration
from gametools.tuning.repair.result import Repair

_TITLE_WIDTH = 48
_ROOM = 1.5
"""How far the axis runs past the multiples of interest."""


def plot_calibration(result: Calibration | Scenario, ax: Axes | None = None, *, engine: str = "auto") -> Axes:
    """Draw the largest gain at each multiple tried, the acceptable interval, or the lies that rule all out.

    A schedule from ``per_round`` is drawn against the round instead.

    Parameters
    ----------
    result
        From ``calibrate``; or a scenario, which is then calibrated, and checked at more constants if that is cheap.
    ax
        Where to draw. By default a new figure, one column wide.
    engine
        For a scenario: ``"auto"``, ``"exact"`` or ``"simulation"``.
    """
    if isinstance(result, Scenario):
        result = surveyed(Study(result, engine))
    require_result(result, Calibration, "calibrate")
    with drawing_on(ax) as ax:
        title = verdict_title(result.verdict)
        if result.per_round and result.constants:
            _draw_schedule(ax, result)
        else:
            _draw_multiples(ax, result)
            if result.constants and result.multiple is not None:
                value = math_number(result.multiple, 5)
                title += f" at $C = {value}$" if result.is_flat else rf" at ${value}\,C_t$"
        legend_above(ax, naming_the_lies(title, result))
    return ax


def naming_the_lies(title: str, result: Calibration | Repair) -> str:
    """A figure travels without its headline, so it says itself which lies a certificate covers."""
    covered = textwrap.wrap(f"against {lies_covered(result.source.game)}", _TITLE_WIDTH)
    return "\n".join([title, *covered]) if result.verdict == "certified" else title


def _draw_multiples(ax: Axes, result: Calibration) -> None:
    multiples = drawable([probe.multiple for probe in result.probes])
    span = _span(ax, drawable([*multiples, result.low, result.high, result.multiple]))
    with np.errstate(over="ignore", invalid="ignore"):
        lines = [np.zeros_like(span), *(each.reward_gain - span * each.payment_change for each in result.deviations)]
    envelope = drawable(np.max(lines, axis=0))

    brackets = brackets_of(result.probes)
    scale_y(ax, [*envelope, *heights_of(brackets).flat], result.epsilon)
    draw_brackets(ax, multiples, brackets, expect_bounds=False)
    if result.deviations:
        ax.plot(span, envelope, color=RED, linewidth=0.8, zorder=2, label="gain of the lies found, at every $C$")
    mark_epsilon(ax, result.epsilon)
    if result.low is not None and result.high is not None:
        label = "certified interval" if result.interval_proved else "no violation found"
        ax.axvspan(result.low, min(result.high, span[-1]), color=PALE, linewidth=0, zorder=0, label=label)
    if result.constants and result.multiple is not None:
        role = "least bad" if result.low is None else "recommended"
        ax.axvline(result.multiple, color=GREEN, linestyle=":", label=role)
    if span[0] < result.own_multiple < span[-1] and result.own_multiple != result.multiple:
        ax.axvline(result.own_multiple, ymax=0.94, color=ORANGE, linestyle="-.", lw=0.8, zorder=1.5, label="in use")
    ax.set_xlim(span[0], span[-1])
    ax.set_xlabel("payment constant $C$" if result.is_flat else "multiple of the scenario's schedule $C_t$")
    ax.set_ylabel("largest gain of any " + ("client" if result.source.game.coalition == 1 else "coalition"))


def _span(ax: Axes, multiples: Array) -> Array:
    """Scale the horizontal axis to these multiples, and return closely spaced places along it."""
    positive = multiples[multiples > 0] if np.any(multiples > 0) else np.ones(1)
    scale_x(ax, multiples)
    ends = [positive.min() / _ROOM if ax.get_xscale() == "log" else 0, positive.max() * _ROOM]
    scale = ax.xaxis.get_transform()
    left, right = scale.transform(np.array(ends))
    return np.asarray(scale.inverted().transform(np.linspace(left, right, 600)))


def _draw_schedule(ax: Axes, result: Calibration) -> None:
    schedules = {"per round": np.array(result.constants)}
    if result.multiple is not None:
        schedules["uniform" if result.is_flat else "given shape"] = result.multiple * np.array(result.shape)
    rounds = np.arange(1, len(result.shape) + 1)
    for index, (name, constants) in enumerate(schedules.items()):
        label = rf"{name}, $\Sigma_t\, C_t = {math_number(constants.sum())}$"
        looks = look(index, markevery=-(-len(rounds) // 10), drawstyle="steps-mid")
        ax.plot(rounds, drawable(constants), label=label, **looks)
    ax.update_datalim([(1, 0)])
    count_along_x(ax, "round $t$")
    ax.set_ylabel("payment constant $C_t$")
