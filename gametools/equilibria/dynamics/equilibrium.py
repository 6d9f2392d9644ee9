"""Where does play end up? Clients answer each other's scalings with best responses, again and again."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, floats
from gametools.base.errors import InputError, require_at_most, suggest
from gametools.base.limits import MAX_NUMBERS
from gametools.base.text import number
from gametools.checking.explanation import lies_covered
from gametools.checking.response import Response
from gametools.engines.interface import Engine, Outcome
from gametools.engines.select import choose_engine, engine_reason
from gametools.equilibria.dynamics.best_responses import RUNAWAY, Dynamics, Stop, outcome_of, responses_to
from gametools.equilibria.dynamics.result import Equilibrium
from gametools.game.fields import brief
from gametools.game.game import Game
from gametools.game.given import as_profile, checked_numbers
from gametools.game.scenario import Scenario, require_scenario
from gametools.game.strategy import Strategy
from gametools.one_round.commands import also_for_games

ORDERS = ("in-turn", "simultaneous")
MAX_ITERATIONS = 10_000
_DEFAULT_ITERATIONS, _SAMPLED_DEFAULT_ITERATIONS = 200, 20
_SHARE_OF_REWARD, _SAMPLED_SHARE_OF_REWARD = 1e-16, 1e-4
"""A regret is quadratic in the distance to the best response, so 1e-16 leaves scalings about 1e-8 from it."""


@also_for_games
def equilibrium(
    scenario: Scenario,
    *,
    start: ArrayLike = 1.0,
    order: str = "in-turn",
    damping: float = 0.0,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    engine: str = "auto",
) -> Equilibrium:
    """Iterate the clients' best responses under the scenario's payment rule, and say how that ends.

    Parameters
    ----------
    scenario
        From ``load`` or ``Scenario``.
        Or a `OneRoundGame` with no types, which takes no other argument and gives a `GameEquilibrium`.
    start
        One scaling, one per client, or client × round. By default all are truthful.
    order
        ``"in-turn"``, where each client sees the moves before its own, or ``"simultaneous"``.
    damping
        The share of its old scalings that a client keeps, from 0 up to but not including 1.
    max_iterations
        How often every client may move: by default 200 on the exact engine and 20 in simulation.
    tolerance
        The largest regret that counts as converged. By default 1e-16 of the largest truthful reward, or 1e-4
        of it in simulation, and at most a tenth of a positive ε.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    """
    scenario = require_scenario(scenario).for_scalings()
    given = choose_engine(scenario, engine)
    playing = _on_fixed_scalings(given)
    if order not in ORDERS:
        raise InputError(f"There is no order {order!r}. {suggest(str(order), ORDERS)}")
    if _non_negative(damping, "damping") >= 1:
        raise InputError(f"damping is {damping:g}, so nobody would move. Give a share below 1, such as 0.5.")
    limit, first = _iteration_limit(max_iterations, playing), _legal_start(playing.game, start)
    truthful = playing.outcome()
    threshold = _default_tolerance(playing, truthful) if tolerance is None else _non_negative(tolerance, "tolerance")
    dynamics = Dynamics(playing, order == "simultaneous", float(damping), threshold, [first])
    with np.errstate(all="ignore"):
        stop = dynamics.run(limit)
    last, count = dynamics.path[-1], len(first)
    regrets = _regrets(dynamics.final, count)
    proved_regret = None if None in regrets["regret_bound"] else max(regrets["regret_bound"])
    wider = None if playing is given else responses_to(given, range(count), last, prove=True)
    return Equilibrium(
        **_worth(outcome_of(playing, last), count),
        **regrets,
        status=stop.status,
        proved_regret=proved_regret,
        summary=_summary(stop, dynamics, proved_regret),
        engine=given.name,
        engine_reason=engine_reason(given),
        order=order,
        damping=float(damping),
        tolerance=threshold,
        iterations=len(dynamics.path) - 1,
        period=stop.period,
        names=given.game.population.names,
        scalings=tuple(map(floats, last)),
        truthful_utilities=floats(truthful.utilities),
        truthful_global_loss=float(truthful.losses.mean()),
        unrestricted_regret=None if wider is None else tuple(response.gain for response in wider),
        path=tuple(tuple(map(floats, profile)) for profile in dynamics.path),
        regret_path=(*map(floats, dynamics.regrets), regrets["regret"]),
        notes=tuple(_notes(stop, dynamics, restricted=playing is not given)),
        data=given.game.population.data,
        source=scenario,
    )


def _on_fixed_scalings(engine: Engine) -> Engine:
    """A profile holds a scaling per client and round: neither a feedback policy nor added noise."""
    game, lies = engine.game, engine.game.lies.fixed_scalings()
    return engine if lies == game.lies else choose_engine(dataclasses.replace(game, lies=lies), engine.name)


def _non_negative(value: Any, name: str) -> float:
    return float(checked_numbers(value, 0, name, least=0))


def _iteration_limit(given: Any, engine: Engine) -> int:
    entries = engine.game.clients * engine.game.rounds
    if given is None:
        return min((_DEFAULT_ITERATIONS if engine.is_exact else _SAMPLED_DEFAULT_ITERATIONS), MAX_NUMBERS // entries)
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < 0:
        raise InputError(f"max_iterations must be a whole number, 0 or more, not {brief(given)}.")
    mend = "Run fewer, and go on from the result's scalings."
    require_at_most(int(given), MAX_ITERATIONS, "max_iterations", mend)
    require_at_most(int(given) * entries, MAX_NUMBERS, "max_iterations × clients × rounds", mend)
    return int(given)


def _legal_start(game: Game, start: ArrayLike) -> Array:
    profile = as_profile(game, start, "start")
    for client, row in enumerate(profile):
        if not game.allows(Strategy.of(row)):
            raise InputError(
                f"start gives client {client} scalings that [deviation] does not allow. Use {game.lies.phrase}."
            )
    if np.abs(profile).max() > RUNAWAY:
        raise InputError(f"start holds a scaling past ±{RUNAWAY:g}, where rounding hides regrets. Start lower.")
    return profile


def _default_tolerance(engine: Engine, truthful: Outcome) -> float:
    reward = float(np.abs(engine.game.rewards(truthful.losses)).max())
    return min(
        (_SHARE_OF_REWARD if engine.is_exact else _SAMPLED_SHARE_OF_REWARD) * reward,
        engine.game.epsilon / 10 or math.inf,
    )


def _worth(outcome: Outcome | None, count: int) -> dict[str, Any]:
    names = ("utilities", "losses", "payments")
    values = {name: floats(getattr(outcome, name)) if outcome else (math.nan,) * count for name in names}
    return {**values, "global_loss": float(np.mean(values["losses"]))}


def _regrets(responses: Sequence[Response] | None, count: int) -> dict[str, Any]:
    sources = {
        "regret": ("gain", math.nan),
        "regret_interval": ("gain_interval", None),
        "regret_bound": ("upper_bound", None),
        "unbounded": ("unbounded", False),
    }
    return {
        key: tuple(getattr(each, name) for each in responses) if responses else (unknown,) * count
        for key, (name, unknown) in sources.items()
    }


def _summary(stop: Stop, dynamics: Dynamics, proved_regret: float | None) -> str:
    moves, game = len(dynamics.path) - 1, dynamics.engine.game
    when = f"after {moves} iteration{'s' * (moves != 1)}" if moves else "at the start"
    summary = f"{stop.status}: {when}, {stop.reason}"
    if stop.status == "converged":
        # A search can miss a better move, so its tolerance says nothing about the regret. Only a bound does.
        lies = lies_covered(dataclasses.replace(game, coalition=1))
        summary += ", and everyone is truthful" * bool(np.all(dynamics.path[-1] == 1))
        if proved_regret is None:
            return f"{summary}; no bound is proved on what a client gains by moving to {lies}."
        excess = f", which is more than ε = {number(game.epsilon)}" * (proved_regret > game.epsilon > 0)
        return f"{summary}; the proved regret, over {lies}, is at most {number(proved_regret)}{excess}."
    if stop.status == "stopped" and dynamics.final:
        worst = max(dynamics.final, key=lambda response: response.gain)
        if not dynamics.is_content(worst):
            summary += f"; client {worst.label} still gains {number(worst.gain)} by moving"
    return summary + "."


def _notes(stop: Stop, dynamics: Dynamics, *, restricted: bool) -> Iterator[str]:
    if stop.status != "converged":
        yield "These are the last scalings played, and are not known to be an equilibrium."
    at_limit = any(response.at_search_limit for response in dynamics.final or ())
    if stop.status == "cycling" or (stop.status == "stopped" and len(dynamics.path) > 1 and not at_limit):
        more = "More --max-iterations, more" if stop.status == "stopped" else "More"
        yield f"{more} --damping, another --order or another --start may reach one."
    if restricted:
        yield (
            "The clients played fixed scalings only, and the status, regrets and bounds concern those. The "
            "unrestricted regret adds the other lies of one client that [deviation] allows."
        )
    if dynamics.engine.game.coalition > 1:
        yield "Each client moved alone. Coalitions may still gain; `gametools check` asks that at truthful play."
