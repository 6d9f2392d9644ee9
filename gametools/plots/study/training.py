"""The clients' mean loss over the rounds: all truthful, under the best lie, and at the equilibrium."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gametools.base.errors import InputError
from gametools.engines.history import History, histories
from gametools.engines.select import choose_engine
from gametools.equilibria.dynamics.equilibrium import equilibrium
from gametools.equilibria.dynamics.result import Equilibrium
from gametools.game.game import Game
from gametools.game.strategy import Strategy
from gametools.plots.labels import legend_above, math_number
from gametools.plots.scales import count_along_x, draw_curve, drawable, is_wide, mark_zero
from gametools.plots.study.study import Study
from gametools.plots.style import look, panel_above

_BEST_RESPONSES, _SAMPLED_BEST_RESPONSES = 600, 25
"""In all, on the way to an equilibrium."""
_TRUTHFUL = "all truthful"


def tabulate(study: Study) -> pd.DataFrame:
    tables = []
    for play, (truthful, history) in _plays(study):
        mean, base = history.losses.mean(axis=1), truthful.losses.mean(axis=1)
        table = pd.DataFrame({"play": play, "round": range(len(mean)), "mean_loss": mean, "excess": mean - base})
        tables.append(table.join(pd.DataFrame(history.losses).add_prefix("loss_")).dropna(subset="mean_loss"))
    return pd.concat(tables, ignore_index=True)


def _plays(study: Study) -> Iterator[tuple[str, tuple[History, History]]]:
    game, lie = study.game, study.best_lie
    who = f"client {lie.client}" if len(lie.members) == 1 else "clients " + ", ".join(map(str, lie.members))
    strategy, play = lie.witness, f"{who} lying"
    if strategy.kind == "truthful" or not lie.gain > 0:
        scaling = max(game.actions.nearest([2, 0.5]), key=lambda each: abs(each - 1))
        strategy = Strategy.of(np.full(game.rounds, scaling))
        play = f"client {lie.client} at $a = {math_number(scaling)}$"
        study.notes.append(f"No lie was found to gain, so client {lie.client} scales by {scaling:g} in every round.")
    truthful, lying = study.histories if strategy is lie.witness else histories(study.engine, lie.client, strategy)
    if diverges := not np.isfinite(lying.losses[-1]).all():
        study.notes.append("Training diverges under the lie, so it is not drawn.")
        truthful, _ = histories(study.engine, lie.client, Strategy.of(np.ones(game.rounds)))
    yield _TRUTHFUL, (truthful, truthful)
    if not diverges:
        yield play, (truthful, lying)
    limit = (
        1
        if study.is_costly
        else max((_BEST_RESPONSES if study.engine.is_exact else _SAMPLED_BEST_RESPONSES) // game.clients, 2)
    )
    try:
        alone = study.lightened().replace({"deviation.coalition": 1})
        found = equilibrium(alone, max_iterations=limit, engine=study.requested_engine)
    except InputError as error:
        study.notes.append(f"No equilibrium is drawn: {error}")
        return
    if found.status != "converged":
        study.notes.append(f"Best responses did not converge. Their status is {found.summary}")
    if found.status != "diverged":
        profile = np.array(found.scalings)
        engine = choose_engine(alone, study.requested_engine) if study.is_costly else study.engine
        yield _name_of(found, game), histories(engine, lie.client, Strategy.of(profile[lie.client]), profile)


def _name_of(found: Equilibrium, game: Game) -> str:
    """Play that stopped short of converging may still leave no one found to gain more than ε."""
    among = " in scalings" * (found.unrestricted_regret is not None or game.coalition > 1)
    if found.status == "converged":
        return f"equilibrium{among}"
    regrets = (band[1] if band else gain for gain, band in zip(found.regret, found.regret_interval, strict=True))
    if all(regret <= game.epsilon for regret in regrets) and not any(found.unbounded):
        return f"ε-equilibrium{among}"
    return f"{found.iterations} best response{'s' * (found.iterations != 1)} each"


def draw(ax: Axes, data: pd.DataFrame) -> None:
    """The curves often differ by less than a line's width, so their differences get a panel too."""
    top, losses = panel_above(ax, 0.55), drawable(data.mean_loss)
    if is_wide(np.nanmax(losses), np.nanmin(losses)):
        top.set_yscale("log")
    mark_zero(ax)
    for index, (play, curve) in enumerate(data.groupby("play", sort=False)):
        label = str(play).replace("ε", r"$\varepsilon$")
        draw_curve(top, curve["round"], curve.mean_loss, look(index), label, phase=index / 3)
        if play != _TRUTHFUL:
            draw_curve(ax, curve["round"], curve.excess, look(index), "_again", phase=index / 3)
    if not data.excess.any():
        ax.set_ylim(-1, 1)
    top.set_ylabel(r"mean loss $F(\theta_{t+1})$")
    ax.set_ylabel("change from truthful")
    count_along_x(ax, "round $t$")
    legend_above(top)
