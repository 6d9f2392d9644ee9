"""Pictures of a one-round game. Each has a table, which is all that its drawing sees."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize, TwoSlopeNorm

from gametools.base.errors import InputError
from gametools.base.progress import announce, on_progress
from gametools.one_round.commands.calibrate import GameCalibration, calibrate, with_constant
from gametools.one_round.commands.check import GameCheck, check
from gametools.one_round.commands.equilibrium import GameEquilibrium, equilibrium
from gametools.one_round.commands.repair import GameRepair
from gametools.one_round.methods.slices import Slice
from gametools.one_round.play import Values
from gametools.one_round.setting import GameSetting, Goal
from gametools.plots.key_names import long_name
from gametools.plots.labels import legend_above, literal, math_number, name_ticks, value_labels
from gametools.plots.scales import count_along_x, drawable, mark_epsilon, mark_zero, scale_y
from gametools.plots.style import BLACK, BLUE, GREY, MOST_SERIES, PALE, RED, drawing_on, look

Picture = tuple[pd.DataFrame, Callable[[Axes, pd.DataFrame], None]]
_CONSTANTS_TRIED, _MOST_MARKED = 9, 12
_WITNESS: dict[str, Any] = {"marker": "*", "color": "white", "mec": BLACK, "mew": 0.7, "ms": 10, "ls": "none"}


def plot_game(result: GameCheck | GameCalibration | GameRepair | GameEquilibrium, ax: Axes | None = None) -> Axes:
    """Draw a result about a one-round game.

    Parameters
    ----------
    result
        From ``check``, it is the gain over true type and action; from ``repair``, the same under the new payments.
        From ``calibrate``, it is the largest gain against the constant; and from ``equilibrium``, the path of play.
    ax
        Where to draw. By default a new figure, one column wide.
    """
    if isinstance(result, GameRepair):
        result = result.check or check(result.source, ())
    pictures: dict[type, Any] = {GameCheck: gain, GameCalibration: _calibration, GameEquilibrium: _path}
    if type(result) not in pictures:
        raise InputError(f"This plot needs a result about a one-round game, not a {type(result).__name__}.")
    table, draw = pictures[type(result)](result)
    with drawing_on(ax) as ax:
        draw(ax, table)
    return ax


def _label(name: object) -> str:
    """A name such as mu_0, with its player as a subscript."""
    stem, _, player = str(name).rpartition("_")
    symbol = long_name(stem)
    return f"{symbol[:-1]}_{{{player}}}$" if re.fullmatch(r"\$[^$]+\$", symbol) else literal(str(name))


def _slice(result: GameCheck, claim: str) -> Slice:
    witness = result.claims[claim].witness if claim in result.claims else None
    point = witness.point if witness else None
    return Slice(GameSetting(result.source), point.goal if point else Goal(claim, 0), point)


def gain(result: GameCheck) -> Picture:
    is_dominant = result.worst_claim == "dsic" and result.claims["dsic"].witness
    cut = _slice(result, "dsic" if is_dominant else "bic")
    actions = cut.actions()
    witness: Values = cut.witness.values if cut.witness else {}
    rows = [
        (float(row.get(cut.type, "nan")), float(action), value, cut.truthful(row))
        for row in cut.rows
        for action, value in zip(actions, cut.gains(row, actions), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["type", "action", "gain", "truthful_action"]).assign(
        witness_type=float(witness.get(cut.type, "nan")),
        witness_action=float(witness.get(cut.action, "nan")),
        type_name=str(cut.type or ""),
        action_name=str(cut.action),
        claim=cut.goal.claim,
        epsilon=result.epsilon,
    )
    return table, _draw_map if table["type"].nunique() > 1 else _draw_curve


def _against(claim: str) -> str:
    return "Against the others’ play at the witness" if claim == "dsic" else "Against truthful others"


def _draw_map(ax: Axes, table: pd.DataFrame) -> None:
    grid, first = table.pivot(index="action", columns="type", values="gain"), table.iloc[0]
    gains = drawable(grid.to_numpy())
    most, least = np.nanmax(gains, initial=0), np.nanmin(gains, initial=0)
    # A gain has the whole of the warm half, however small it is beside the losses.
    has_gain = most > 1e-9 * -least and not np.isnan(first.witness_action)
    norm = TwoSlopeNorm(0, least or -most, most) if has_gain else Normalize(least or -1, 0)
    shades = LinearSegmentedColormap.from_list("gain", [BLUE, "white", RED][: 2 + has_gain]).with_extremes(bad=PALE)
    places = []
    for axis, values in (ax.xaxis, grid.columns), (ax.yaxis, grid.index):
        is_few = len(values) <= _MOST_MARKED  # few values get equal cells
        places.append(np.arange(len(values)) if is_few else values.to_numpy())
        if is_few:
            axis.set_ticks(places[-1], value_labels(list(values)))

    def at(types: Any, actions: Any) -> tuple[Any, Any]:
        return np.interp(types, grid.columns, places[0]), np.interp(actions, grid.index, places[1])

    mesh = ax.pcolormesh(*places, gains, cmap=shades, norm=norm, shading="nearest", rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label="gain over truth")
    ticks = sorted({norm.vmin or 0, 0, norm.vmax or 0})
    bar.set_ticks(ticks, labels=[f"${math_number(each, 2)}$" for each in ticks])
    truth = table.drop_duplicates("type")
    looks: dict[str, Any] = {"marker": "o", "ls": "none"} if len(truth) <= _MOST_MARKED else {"ls": "--", "lw": 0.8}
    ax.plot(*at(truth["type"], truth["truthful_action"]), color=BLACK, label="truthful", **looks)
    if not np.isnan(first.witness_action):
        ax.plot(*at(first.witness_type, first.witness_action), label="witness", clip_on=False, zorder=5, **_WITNESS)
    ax.set(xlabel=f"true type {_label(first.type_name)}", ylabel=f"action {_label(first.action_name)}")
    legend_above(ax, _against(first.claim))


def _draw_curve(ax: Axes, table: pd.DataFrame) -> None:
    first, gains = table.iloc[0], drawable(table["gain"])
    ax.plot(table["action"], gains, label="gain", **_line(len(table)))
    ax.plot(first.truthful_action, 0, "o", color=BLACK, label="truthful")
    if not np.isnan(first.witness_action):
        ax.axvline(first.witness_action, color=RED, linewidth=0.8, label="witness")
    mark_epsilon(ax, first.epsilon)
    ax.set(xlabel=f"action {_label(first.action_name)}", ylabel="gain over truth")
    legend_above(ax, _against(first.claim))


def _line(points: int, index: int = 0) -> dict[str, Any]:
    return look(index) if points <= _MOST_MARKED else look(index, marker="")


def participation(result: GameCheck) -> Picture:
    cut = _slice(result, "ir")
    if len(cut.rows) < 2:
        raise InputError("The player has no types to compare.")
    rows = [(float(row[cut.type]), *cut.gains(row)) for row in cut.rows if cut.type]
    table = pd.DataFrame(rows, columns=["type", "gain"]).assign(type_name=str(cut.type), epsilon=result.epsilon)

    def draw(ax: Axes, table: pd.DataFrame) -> None:
        ax.plot(table["type"], drawable(table["gain"]), label="gain", **_line(len(table)))
        mark_epsilon(ax, table["epsilon"].iloc[0])
        ax.set(xlabel=f"true type {_label(table['type_name'].iloc[0])}", ylabel="gain by staying out")
        legend_above(ax)

    return table, draw


def _brackets(result: GameCheck) -> pd.DataFrame:
    rows = [(name, each.verdict, each.gain, each.upper_bound) for name, each in result.claims.items()]
    table = pd.DataFrame(rows, columns=["claim", "verdict", "gain", "upper_bound"])
    return table.astype({"upper_bound": float}).assign(epsilon=result.epsilon)


def claims(result: GameCheck) -> Picture:
    def draw(ax: Axes, table: pd.DataFrame) -> None:
        places, gains = np.arange(len(table)), drawable(table["gain"])
        scale_y(ax, [gains], table["epsilon"].iloc[0])
        colours = [{"violated": RED, "certified": BLUE}.get(verdict, GREY) for verdict in table["verdict"]]
        bars = ax.bar(places, gains, 0.5, color=colours)
        words = table["verdict"].str.replace("-", " ")
        ax.bar_label(bars, [f"{x}\n${math_number(y)}$" for x, y in zip(words, table["gain"], strict=True)], size=7)
        ax.plot(places, drawable(table["upper_bound"]), "_", color=BLACK, markersize=16, label="proved bound")
        mark_epsilon(ax, table["epsilon"].iloc[0])
        ax.margins(x=0.1, y=0.25)
        ax.set_ylabel("largest gain")
        name_ticks(ax, dict(enumerate(table["claim"])))
        legend_above(ax)

    return _brackets(result), draw


def calibration(result: GameCheck) -> Picture:
    return _calibration(calibrate(result.source))


def _calibration(result: GameCalibration) -> Picture:
    middle, tables = result.constant_exact or Fraction(result.constant or result.lower_bound or 1), []
    for step in range(_CONSTANTS_TRIED):
        announce("Checking constants", step, _CONSTANTS_TRIED)
        constant = 2 * middle * step / (_CONSTANTS_TRIED - 1)
        with on_progress(None):
            tables.append(_brackets(check(with_constant(result.source, constant), ())).assign(constant=float(constant)))
    least = np.nan if result.constant is None else result.constant

    def draw(ax: Axes, table: pd.DataFrame) -> None:
        first = table.iloc[0]
        scale_y(ax, [drawable(table["gain"])], first.epsilon)
        for index, (claim, own) in enumerate(table.groupby("claim", sort=False)):
            ax.plot(own["constant"], drawable(own["gain"]), **look(index, label=claim))
        mark_epsilon(ax, first.epsilon)
        if not np.isnan(first.least_constant):
            ax.axvline(first.least_constant, color=GREY, linewidth=0.8, label="least constant")
        ax.set(xlabel=f"constant {long_name(first.constant_name)}", ylabel="largest gain found")
        legend_above(ax, "No constant was found to work" if np.isnan(first.least_constant) else None)

    return pd.concat(tables, ignore_index=True).assign(least_constant=least, constant_name=result.name), draw


def play(result: GameCheck) -> Picture:
    return _path(equilibrium(result.source))


def _path(result: GameEquilibrium) -> Picture:
    rows = [(step, name, value) for step, played in enumerate(result.path) for name, value in played.items()]

    def draw(ax: Axes, table: pd.DataFrame) -> None:
        paths = list(table.groupby("name", sort=False))
        for index, (name, own) in enumerate(paths):
            looks = (
                _line(len(own), index) | {"label": _label(name)} if len(paths) <= MOST_SERIES else look(0, alpha=0.5)
            )
            ax.plot(own["round"], drawable(own["action"]), **looks)
        mark_zero(ax)
        count_along_x(ax, "round of best responses")
        ax.set_ylabel("action")
        ax.set_title(f"Play {table['status'].iloc[0]}".replace("cycling", "cycles"))
        if len(paths) <= MOST_SERIES:
            ax.legend(frameon=False)

    return pd.DataFrame(rows, columns=["round", "name", "action"]).assign(status=result.status), draw
