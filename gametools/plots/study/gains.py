"""Each client's bracket on its best gain beside ε, under each kind of lie."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from gametools.base.errors import InputError
from gametools.base.progress import announce
from gametools.checking.check import check
from gametools.checking.result import CheckResult
from gametools.plots.brackets import COLUMNS, MOST_PLACES_NAMED, best_of, brackets_of, draw_series
from gametools.plots.check import name_clients
from gametools.plots.labels import GAIN, legend_above
from gametools.plots.study.study import Study

_KINDS: dict[str, dict[str, Any]] = {
    "a ≥ 1": {"messages": "scaled", "scalings": "a>=1"},
    "|a| ≥ 1": {"messages": "scaled", "scalings": "|a|>=1"},
    "bias": {"messages": "biased"},
    "any message": {"messages": "any"},
}
_FEW_CLIENTS = 8


def tabulate(study: Study) -> pd.DataFrame:
    """The scenario's own lies come first. A coalition's bracket is shown at each of its members."""
    own, game = study.check, study.game
    tables = [_rows(_kind_of(own), own, coalitions=False)]
    if own.coalitions:
        tables.append(_rows("in a pair" if game.coalition == 2 else "in a coalition", own, coalitions=True))
    scenario, others = study.lightened(), dict(_other_kinds(study))
    only = own.only_client
    if only is None and study.is_costly and game.clients > _FEW_CLIENTS:
        only = study.best_lie.client
        study.notes.append(f"Other lies than the scenario's were searched for client {only} alone.")
    for done, (kind, deviation) in enumerate(others.items()):
        announce(f"Checking another kind of lie ({kind})", done, len(others))
        changes = {f"deviation.{key}": value for key, value in deviation.items()}
        try:
            result = check(scenario.replace(changes), only, engine=study.requested_engine)
        except InputError as error:
            study.notes.append(f"Left out {kind}: {error}")
        else:
            tables.append(_rows(kind, result, coalitions=bool(result.coalitions)))
    return pd.concat(tables, ignore_index=True).assign(epsilon=game.epsilon)


def _other_kinds(study: Study) -> Iterator[tuple[str, dict[str, Any]]]:
    plain = {"coalition": 1, "schedule": "per-round", "max_noise": 0}
    yield from ((kind, plain | keys) for kind, keys in _KINDS.items() if kind != _kind_of(study.check))
    if study.game.coalition == 1 and study.engine.name == "exact" and study.game.clients <= _FEW_CLIENTS:
        yield "in a pair", {"coalition": 2}


def _kind_of(result: CheckResult) -> str:
    game = result.source.game
    if game.messages != "scaled":
        return "bias" if game.messages == "biased" else "any message"
    words = [str(game.actions), game.schedule * (game.schedule != "per-round"), "noise" * bool(game.max_noise)]
    return ", ".join(filter(None, words))


def _rows(kind: str, result: CheckResult, *, coalitions: bool) -> pd.DataFrame:
    table = brackets_of(result.clients)
    if coalitions:
        joined = [[each for each in result.coalitions if own.client in each.members] for own in result.clients]
        table = pd.DataFrame([best_of(brackets_of(groups)) for groups in joined], columns=COLUMNS)
        if len(result.coalitions) < result.coalitions_allowed:
            table["upper_bound"] = math.nan
    who = pd.DataFrame([(kind, each.client, each.name) for each in result.clients], columns=["lie", "client", "name"])
    return who.join(table).assign(engine=result.engine)


def draw(ax: Axes, data: pd.DataFrame) -> None:
    """A crowd is ranked under each kind of lie, so that the kinds stand apart as curves."""
    is_crowd = data.client.nunique() > MOST_PLACES_NAMED
    ranks = data.gain.mask(data.unbounded, math.inf).groupby(data.lie).rank(method="first", ascending=False)
    places = ranks.fillna(data.client.nunique()).astype(int) if is_crowd else data.client
    order = [*map(_label, _KINDS), "in a pair"]
    draw_series(ax, data.assign(place=places, series=data.lie.map(_label)), float(data.epsilon.iloc[0]), order)
    name_clients(ax, dict(zip(places, data.name, strict=True)))
    if is_crowd:
        ax.set_xlabel("clients, ranked by their gain")
    ax.set_ylabel(GAIN)
    legend_above(ax)


def _label(kind: str) -> str:
    scalings, comma, rest = kind.partition(",")
    if not {"≥", "≤"} & set(scalings):
        return kind.replace("any a", "any scaling")
    formula = scalings.replace("≥", r"\geq").replace("≤", r"\leq")
    return f"scaling ${formula}${comma}{rest}"
