"""A client's gain against one scaling in every round, at several payment constants.

Payments are linear in the constant, so one run at each scaling serves all the curves.
"""

import math
from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.base.progress import announce, on_progress
from gametools.engines.interface import Comparison, Engine
from gametools.engines.select import choose_engine
from gametools.engines.simulation.engine import Simulator
from gametools.engines.simulation.measuring import SampledComparison
from gametools.game.strategy import Strategy
from gametools.plots.labels import legend_above, literal, math_number
from gametools.plots.scales import drawable, mark_zero, tick_the_truth
from gametools.plots.study.study import Study
from gametools.plots.style import look

_SCOUTS = (-3, -1, 0, 0.5, 0.9, 1.02, 1.1, 1.25, 1.5, 2, 3, 5, 10)
_POINTS, _SAMPLED_POINTS = 40, 12
_SHARES_OF_DETERRING = (0.1, 0.3, 1)
_SHARE_OF_BEST = 0.8
"""The axis reaches past the mildest scaling that saves this much of the most loss."""


def tabulate(study: Study) -> pd.DataFrame:
    game, scenario, client = study.game, study.lightened(), study.best_lie.client
    if game.actions.is_single_point:
        raise InputError("deviation.scalings allows no scaling but 1.")
    is_tunable = game.rule.tuned_by == "constant"
    is_flat = is_tunable and len(set(game.constants)) == 1
    own = float(game.constants[0]) if is_flat else float(game.has_payments)
    unit = own or 1.0
    engine = choose_engine(scenario.replace({"payment.constant": unit} if is_flat else {}), study.requested_engine)
    runs = _compare(engine, client, game.actions.nearest(_SCOUTS))
    grid = _grid(runs, game.actions.nearest([0.5, 2]), (_POINTS if engine.is_exact else _SAMPLED_POINTS))
    runs = _compare(engine, client, game.actions.nearest(grid))
    multiples = sorted({0.0, own, *(_telling_multiples(runs, unit, own) if is_tunable else ())})
    rows = []
    for multiple in multiples:
        for scaling, run in runs.items():
            gain, band = run.reward_gain - multiple / unit * run.payment_change, (math.nan, math.nan)
            if isinstance(run, SampledComparison):
                band = run.estimate.band(multiple / unit, game.simulation.confidence)
            rows.append((multiple, scaling, gain, *band, multiple == own))
    table = pd.DataFrame(rows, columns=["constant", "scaling", "gain", "low", "high", "in_scenario"])
    form = "constant" if is_flat else "schedule" if is_tunable else "fixed"
    return table.assign(payment=form, client=game.population.label(client), has_gap=game.actions.has_gap)


def _compare(engine: Engine, client: int, scalings: Array) -> dict[float, Comparison]:
    """Without the scalings under which training diverges."""
    distinct = sorted({1.0, *map(float, scalings)})
    lies = {scaling: Strategy.of(np.full(engine.game.rounds, scaling)) for scaling in distinct}
    runs: dict[float, Comparison] = {}
    if isinstance(engine, Simulator) and not engine.training.has_plugins:  # a plug-in may refuse some scalings
        runs.update(zip(lies, engine.compare_all([(client, lie) for lie in lies.values()]), strict=True))
    else:
        for done, (scaling, lie) in enumerate(lies.items()):
            announce("Trying constant scalings", done, len(lies))
            with suppress(InputError), on_progress(None):
                runs[scaling] = engine.compare(client, lie)
    return {scaling: run for scaling, run in runs.items() if not run.diverged}


def _grid(scouts: dict[float, Comparison], least: Array, points: int) -> Array:
    """Closer together near the truth, where strong payments bend the curves."""
    most = max(run.reward_gain for run in scouts.values())
    good = [scaling for scaling, run in scouts.items() if run.reward_gain >= _SHARE_OF_BEST * most]
    mildest = min(good, key=lambda scaling: abs(scaling - 1))
    far = float(np.clip(1 + 3 * (mildest - 1), min(scouts), max(scouts)))
    reach = abs(far - 1) or 1.0
    ends = min(far, max(least[0], 1 - reach / 2)), max(far, min(least[1], 1 + reach))
    return np.concatenate([1 + (end - 1) * np.linspace(0, 1, points + 1) ** 1.5 for end in ends])


def _telling_multiples(runs: dict[float, Comparison], unit: float, own: float) -> list[float]:
    """Round multiples up to the one that about cancels the gain, or else around the scenario's."""
    ratios = [run.reward_gain / run.payment_change for run in runs.values() if run.payment_change > 0]
    deterring = unit * max(ratios, default=0)
    centre = deterring if 0 < deterring < 1e250 else 3 * own
    rounded = [float(f"{share * centre:.1g}") for share in _SHARES_OF_DETERRING]
    return [multiple for multiple in rounded if not own / 1.4 < multiple < own * 1.4]


def draw(ax: Axes, data: pd.DataFrame) -> None:
    mark_zero(ax)
    for index, (_, curve) in enumerate(data.groupby("constant")):
        first, looks = curve.iloc[0], look(index, markersize=2.5)
        for side, (_, part) in enumerate(curve.groupby((curve.scaling < 0) & curve.has_gap)):
            gains, low, high = drawable([part.gain, part.low, part.high])
            label = "_again" if side else _label(first.payment, first.constant) + " (in use)" * bool(first.in_scenario)
            ax.plot(part.scaling, gains, label=label, markevery=0.15 if len(part) > 2 else 1, **looks)
            ax.fill_between(part.scaling, low, high, color=looks["color"], alpha=0.2, linewidth=0)
    if (top := np.nanmax(drawable(data.gain))) > 0:
        ax.set_ylim(max(-1.1 * top, ax.get_ylim()[0]), 1.1 * top)
    ax.set(xlabel="scaling $a$ in every round", ylabel="gain $U_i(a) - U_i(1)$")
    tick_the_truth(ax.xaxis)
    legend_above(ax, f"Client {literal(str(data.client.iloc[0]), 36)}")


def _label(payment: str, multiple: float) -> str:
    if payment == "constant":
        return f"$C = {math_number(multiple)}$"
    if multiple == 0:
        return "no payment"
    return "the rule" if payment == "fixed" else "$C_t$" if multiple == 1 else rf"${math_number(multiple)}\,C_t$"
