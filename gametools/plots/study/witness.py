"""The best lie round by round, with what it has saved in loss and added in payments so far."""

import pandas as pd
from matplotlib.axes import Axes

from gametools.base.errors import InputError
from gametools.plots.labels import legend_above, literal, math_number
from gametools.plots.scales import count_along_x, draw_curve, mark_zero, scale_y, tick_the_truth
from gametools.plots.study.study import Study
from gametools.plots.style import BLACK, GREY, MOST_SERIES, look, panel_above

_MOST_ROUNDS_MARKED = 30
_TRUTHFUL_ROUNDS_SHOWN = 4


def tabulate(study: Study) -> pd.DataFrame:
    lie, game = study.best_lie, study.game
    if lie.witness.kind == "truthful" or not lie.gain > 0:
        raise InputError("No lie was found that gains anything, so there is none to draw.")
    truthful, lying = study.histories
    saved = game.rewards(lying.losses - truthful.losses)[:, lie.members].sum(axis=1)
    only_scales = all(not (part.policy or part.feedback or part.bias or part.noise) for part in lie.witness.parts)
    parts = zip(lie.members, lie.witness.parts, strict=True)
    sent = {f"scaling_{member}": part.scalings for member, part in parts if only_scales}
    sent_by_round = pd.DataFrame({**sent, "distortion": lying.distortions, "true_norm": lying.sizes})
    effects = pd.DataFrame({"loss_saved": saved, "extra_payments": lying.paid - truthful.paid})
    table = effects.join(sent_by_round.set_index(sent_by_round.index + 1)).reset_index(names="round")
    liar = lie.label if len(lie.members) == 1 else " + ".join(map(str, lie.members))
    return table.assign(liar=liar, members=len(lie.members), gain=lie.gain, unbounded=lie.unbounded)


def draw(ax: Axes, data: pd.DataFrame) -> None:
    data, axis_label = _from_the_first_lie(data)
    first, rounds, top = data.iloc[0], data["round"], panel_above(ax, 0.42)
    scalings = data.filter(like="scaling_")
    if scalings.empty or len(scalings.columns) > MOST_SERIES:
        draw_curve(top, rounds, data.distortion, look(3, linestyle="-"), r"lie $\Vert m_t - g_t \Vert$")
        draw_curve(top, rounds, data.true_norm, look(7, marker="x"), r"truth $\Vert g_t \Vert$")
        top.update_datalim([(1, 0)])
        top.set_ylabel("RMS norm")
    else:
        scale_y(top, scalings, 1)
        top.axhline(1, color=GREY, linewidth=0.5)
        for index, (name, values) in enumerate(scalings.items()):
            label = f"client {str(name).removeprefix('scaling_')}" if first.members > 1 else "_alone"
            looks = look((index + 3) % MOST_SERIES, drawstyle="steps-mid", linewidth=0.9, markersize=2)
            looks["markevery"] = list(values.dropna() != 1) if len(values) <= _MOST_ROUNDS_MARKED else []
            draw_curve(top, rounds, values, looks if index else looks | {"linestyle": "-", "color": BLACK}, label)
        top.set_ylabel("scaling $a_t$")
        tick_the_truth(top.yaxis)
    mark_zero(ax)
    draw_curve(ax, rounds, data.loss_saved, look(0), "loss saved")
    draw_curve(ax, rounds, data.extra_payments, look(1), "extra payments so far")
    ax.set_ylabel("change from truthful play")
    count_along_x(ax, axis_label)
    who = f"{'Clients' if first.members > 1 else 'Client'} {literal(str(first.liar), 26)}"
    gain = f"gain{'s' * int(first.members == 1)} ${math_number(first.gain)}$"
    limitless = "\nLarger lies gain without limit" * bool(first.unbounded)
    legend_above(top, f"{who} {gain}{limitless}", also=ax)


def _from_the_first_lie(data: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """A late lie would be a sliver at the edge, so most of the truthful rounds before it are left out."""
    lying = data["round"][data.distortion > 0]
    first, last = (int(lying.min()) if len(lying) else 0), int(data["round"].max())
    start = first - max((last - first) // 4, _TRUTHFUL_ROUNDS_SHOWN)
    if start < last / 3:
        return data, "round $t$"
    return data[data["round"] >= start], f"round $t$ (truthful before round {first})"
