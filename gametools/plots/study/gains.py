"""Each client's bracket on its best gain beside ε, under each kind of lie."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.base.text import client_label
from gametools.checking.result import CheckResult
from gametools.plots.brackets import COLUMNS, MOST_PLACES_NAMED, best_of, brackets_of, draw_series
from gametools.plots.check import name_clients
from gametools.plots.labels import GAIN, legend_above, wrapped
from gametools.plots.study.study import Study

_KINDS: dict[str, dict[str, Any]] = {
    "a ≥ 1": {"messages": "scaled", "scalings": "a>=1"},
    "|a| ≥ 1": {"messages": "scaled", "scalings": "|a|>=1"},
    "bias": {"messages": "biased"},
    "any message": {"messages": "any"},
}
_TOGETHER = ("in a pair", "in a coalition")
_FEW_CLIENTS, _MOST_CLIENTS_NUMBERED = 8, 36


def tabulate(study: Study) -> pd.DataFrame:
    """The scenario's own lies come first, alone and then together. A coalition's bracket is shown at each member."""
    own, game = study.check, study.game
    tables = [_rows(own.source.game.lies.label, own, coalitions=False)]
    if own.coalitions:
        tables.append(_rows(_TOGETHER[game.coalition > 2], own, coalitions=True))
    scenario, others = study.lightened(), dict(_other_kinds(study))
    only = own.only_client
    if only is None and study.is_costly and game.clients > _FEW_CLIENTS:
        only = study.best_lie.client
        study.notes.append(f"Other lies than the scenario's were searched for client {only} alone.")
    for done, (kind, deviation) in enumerate(others.items()):
        announce(f"Checking another kind of lie ({kind})", done, len(others))
        changes = {f"deviation.{key}": value for key, value in deviation.items()}
        try:
            result = study.checked(scenario.replace(changes), only)
        except InputError as error:
            study.notes.append(f"Left out {kind}: {error}")
        else:
            tables.append(_rows(kind, result, coalitions=bool(result.coalitions)))
    return pd.concat(tables, ignore_index=True).assign(epsilon=game.epsilon)


def _other_kinds(study: Study) -> Iterator[tuple[str, dict[str, Any]]]:
    if study.game.coalition == 1 and study.engine.is_exact and study.game.clients <= _FEW_CLIENTS:
        yield "in a pair", {"coalition": 2}
    plain = {"coalition": 1, "schedule": "per-round", "max_noise": 0}
    yield from ((kind, plain | keys) for kind, keys in _KINDS.items() if kind != study.check.source.game.lies.label)


def _rows(kind: str, result: CheckResult, *, coalitions: bool) -> pd.DataFrame:
    """``members`` are those who gain a row's amount together."""
    table, best = brackets_of(result.clients), [each.members for each in result.clients]
    if coalitions:
        joined = [[each for each in result.coalitions if own.client in each.members] for own in result.clients]
        table = pd.DataFrame([best_of(brackets_of(groups)) for groups in joined], columns=COLUMNS)
        best = [max(groups, key=lambda each: each.gain).members if groups else () for groups in joined]
        if len(result.coalitions) < result.coalitions_allowed:
            table["upper_bound"] = math.nan
    who = pd.DataFrame([(kind, each.client, each.name) for each in result.clients], columns=["lie", "client", "name"])
    return who.join(table).assign(engine=result.engine, members=[" + ".join(map(str, each)) for each in best])


def draw(ax: Axes, data: pd.DataFrame) -> None:
    epsilon = float(data.epsilon.iloc[0])
    if data.client.nunique() > MOST_PLACES_NAMED:
        _draw_crowd(ax, data, epsilon)
    else:
        _draw_side_by_side(ax, data, epsilon)
    ax.set_ylabel(GAIN)
    legend_above(ax)


def _draw_side_by_side(ax: Axes, data: pd.DataFrame, epsilon: float) -> None:
    """A strip for each kind of lie, with the clients in order inside it, so that no legend needs decoding."""
    kinds, names = list(dict.fromkeys(data.lie)), dict(sorted(zip(data.client, data.name.astype(str), strict=True)))
    width = len(names) + 1
    places = width * data.lie.map(kinds.index) + data.client.map(list(names).index) + 1
    draw_series(ax, data.assign(place=places, series="best gain found"), epsilon)
    for strip in range(1, len(kinds), 2):
        ax.axvspan(width * strip, width * (strip + 1), color="#F3F3F3", linewidth=0, zorder=0)
    stride = -(-width * len(kinds) // _MOST_CLIENTS_NUMBERED)
    numbered = data.client.isin(list(names)[::stride])
    ax.set_xticks(places[numbered], map(str, data.client[numbered]), minor=True)
    ax.tick_params(axis="x", which="minor", labelsize=7)
    ax.set_xticks([width * (strip + 0.5) for strip in range(len(kinds))], map(_title, kinds))
    ax.xaxis.remove_overlapping_locs = False
    ax.tick_params(axis="x", which="major", length=0, pad=15)
    ax.set_xlim(0, width * len(kinds))
    named = ", ".join(client_label(client, name).replace(" ", "\xa0") for client, name in names.items())
    key = [wrapped(named)] * any(name != str(client) for client, name in names.items())
    ax.set_xlabel("\n".join(["client and kind of lie", *key]))


def _draw_crowd(ax: Axes, data: pd.DataFrame, epsilon: float) -> None:
    """Many clients are ranked under each kind of lie, so that the kinds stand apart as curves."""
    ranks = data.gain.mask(data.unbounded, math.inf).groupby(data.lie).rank(method="first", ascending=False)
    places = ranks.fillna(data.client.nunique()).astype(int)
    order = [*map(_label, _KINDS), "in a pair"]
    draw_series(ax, data.assign(place=places, series=data.lie.map(_label)), epsilon, order)
    name_clients(ax, dict(zip(places, data.name, strict=True)))
    ax.set_xlabel("clients, ranked by their gain")


def _title(kind: str) -> str:
    """On lines as narrow as a strip. The coalitions' strip follows that of the same lies told alone."""
    text = "the same, " * (kind in _TOGETHER) + "scaling, " * bool({"≥", "≤"} & set(kind)) + kind
    return "\n".join(wrapped(part, 9) for part in text.replace("any a", "any scaling").split(", "))


def _label(kind: str) -> str:
    scalings, comma, rest = kind.partition(",")
    if not {"≥", "≤"} & set(scalings):
        return kind.replace("any a", "any scaling")
    formula = scalings.replace("≥", r"\geq").replace("≤", r"\leq")
    return f"scaling ${formula}${comma}{rest}"
