"""What each payment rule withstands in game A: the largest gain of any client or pair, under each kind of lie."""

import pandas as pd
from matplotlib.figure import Figure

from gametools.checking.check import check
from gametools.paper.gallery.shared import bundled
from gametools.plots.brackets import best_of, brackets_of, draw_series
from gametools.plots.labels import legend_above
from gametools.plots.style import drawing_on

_RULES: dict[str, dict[str, object]] = {
    "no payment": {"payment.rule": "none"},
    "Rule (1)": {},
    "score": {"payment.rule": "score"},
    "audited Groves": {"payment.rule": "audited-groves"},
}
_LIES: dict[str, dict[str, object]] = {
    "scalings": {},
    "flips": {"deviation.scalings": "|a|>=1"},
    "bias": {"deviation.messages": "biased"},
    "any message": {"deviation.messages": "any"},
    "pairs": {"deviation.messages": "any", "deviation.coalition": 2},
}


def compute() -> pd.DataFrame:
    game, rows = bundled("game-a"), []
    for rule, payment in _RULES.items():
        for lie, deviation in _LIES.items():
            result = check(game.replace(payment | deviation), thorough=True)
            best = best_of(brackets_of(result.coalitions or result.clients))
            rows.append({"rule": rule, "lie": lie, **best, "verdict": result.verdict, "engine": result.engine})
    return pd.DataFrame(rows).assign(epsilon=game.epsilon)


def draw(data: pd.DataFrame) -> Figure:
    places, lies = pd.factorize(data.lie)
    with drawing_on(None) as ax:
        draw_series(ax, data.assign(place=places, series=data.rule), data.epsilon.iloc[0])
        ax.set_xticks(range(len(lies)), lies)
        ax.set(xlim=(-0.5, len(lies) - 0.5), ylabel="largest gain")
        legend_above(ax)
    return ax.figure.figure
