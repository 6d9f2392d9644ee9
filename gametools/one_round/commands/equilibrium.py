"""`equilibrium` for a game with no types.

Best responses are followed from the claimed play, in floats unless the game is finite. Where they settle is rounded to
fractions, and then `bic` decides exactly whether that is an equilibrium.
"""

import itertools
import math
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

import numpy as np

from gametools.base.errors import InputError
from gametools.base.report import Report, Table
from gametools.base.result import NOT_IN_JSON, Result
from gametools.base.text import number as number_text
from gametools.base.verdict import STATUS_CODES
from gametools.formulas.tree import number
from gametools.one_round.commands.check import require_in_range
from gametools.one_round.game import OneRoundGame, Variable
from gametools.one_round.methods.bracket import GoalBracket, GoalPoint
from gametools.one_round.methods.largest import largest
from gametools.one_round.methods.replay import replayed
from gametools.one_round.methods.sampling import PointSampler, SampledGains, rounded, sampled
from gametools.one_round.setting import GameSetting, Goal
from gametools.one_round.witness import as_float, by_name, figure, listed, shown, undefined_in_words

Status = Literal["converged", "diverged", "cycling", "stopped"]
Actions = dict[Variable, float]

TOLERANCE = Fraction(1, 10**9)
_MOST_ROUNDS, _FAR = 200, 1e8
_NOISE = 1e-5  # the share of the largest action by which floats may miss an equilibrium
_WELFARE = Goal("welfare")


@dataclass(frozen=True, kw_only=True, repr=False)
class GameEquilibrium(Result):
    """The result of ``equilibrium`` for a one-round game. Beside a figure, ``…_exact`` is its fraction, if it has one.

    Attributes
    ----------
    status
        ``"converged"`` if ``actions`` are an equilibrium to within 10⁻⁹. Otherwise they are the last that were played.
    actions
        By names such as ``e_0``.
    regret, regret_bound
        The most that a player was found to gain by another action, and a proved bound on that.
    welfare, claimed_welfare
        The sum of the utilities at ``actions``, and at the claimed play.
    best_welfare, best_actions, best_welfare_bound
        The largest sum that was found, where, and a proved bound on it.
    path
        The actions after each round of best responses, from the claimed play on.
    """

    status: Status
    actions: dict[str, float]
    actions_exact: dict[str, Fraction]
    regret: float
    regret_bound: float | None
    welfare: float
    welfare_exact: Fraction | None
    claimed_welfare: float
    best_welfare: float
    best_welfare_exact: Fraction | None
    best_welfare_bound: float | None
    best_actions: dict[str, float]
    path: tuple[dict[str, float], ...]
    notes: tuple[str, ...]
    source: OneRoundGame = field(metadata=NOT_IN_JSON)

    @property
    def exit_code(self) -> int:
        return STATUS_CODES[self.status]

    def table(self) -> Table:
        rows = [(name, self.path[0][name], value, self.best_actions[name]) for name, value in self.actions.items()]
        reached = "equilibrium" if self.status == "converged" else "last played"
        welfare = "welfare", self.claimed_welfare, self.welfare, self.best_welfare
        return Table(("", "claimed", reached, "best for all"), (*rows, welfare))

    def report(self) -> Report:
        welfare, best = shown(self.welfare, self.welfare_exact), shown(self.best_welfare, self.best_welfare_exact)
        if self.status == "converged":
            summary = (
                f"{listed(self.actions_exact)} is an equilibrium. Its welfare is {welfare}, against the best {best}"
            )
        else:
            summary = f"best responses reached no equilibrium. At the last play, one gains {number_text(self.regret)}"
        return Report(f"{self.status}: {summary}.", (self.table(),), self.notes)


def equilibrium(game: OneRoundGame) -> GameEquilibrium:
    if game.types:
        raise InputError(
            "equilibrium takes a game with no types. With types, check decides whether truth is one (bic)."
        )
    setting = GameSetting(game)
    require_in_range(setting)
    claimed = _welfare(setting, {})
    dynamics = _Dynamics(setting)
    status = dynamics.run()
    actions, regret = _judged(setting, dynamics, status)
    welfare = _welfare(setting, actions)
    best = largest(GameSetting(replace(game, timeout=game.timeout / 2)), [_WELFARE], welfare.low)
    best = best if best.witness else replace(best, witness=welfare.witness, slack=welfare.slack)
    assert best.witness
    status = "converged" if regret.low <= TOLERANCE else "stopped" if status == "converged" else status
    return GameEquilibrium(
        status=status,
        actions={name: as_float(value) for name, value in by_name(actions, game.actions).items()},
        actions_exact=by_name(actions, game.actions),
        regret=as_float(regret.low),
        regret_bound=None if regret.high is None else as_float(regret.high),
        **figure("welfare", welfare.low, not welfare.slack and (regret.high or regret.low) == 0),
        claimed_welfare=as_float(claimed.low),
        **figure("best_welfare", best.low, not best.slack),
        best_welfare_bound=None if best.high is None else as_float(best.high),
        best_actions={name: as_float(value) for name, value in by_name(best.witness.values, game.actions).items()},
        path=tuple({str(each): value for each, value in played.items()} for played in dynamics.path),
        notes=tuple(_notes(status, regret, best)),
        source=game,
    )


def _notes(status: Status, regret: GoalBracket, best: GoalBracket) -> Iterator[str]:
    if status == "converged" and regret.high is not None and regret.high <= TOLERANCE:
        gain = f"more than {number_text(float(regret.high), 2)}" if regret.high else "anything"
        yield f"It is proved that no player gains {gain} by another action. There may be other equilibria."
    elif status == "converged":
        yield f"A search found no better action for any player, but that is not proved, as {regret.obstacle}."
    elif status != "diverged":
        yield "The game may still have one: write a guess as the claimed play, and run check."
    if regret.undefined:
        yield f"Some actions were left out, as {undefined_in_words(regret.undefined, regret)}."
    if best.high is None or best.high - best.low > TOLERANCE:
        yield f"The best welfare is only the most that was found, as {best.obstacle}."


def _welfare(setting: GameSetting, actions: dict[Variable, Fraction]) -> GoalBracket:
    found = replayed(setting, point := GoalPoint(_WELFARE, actions))
    if found is None or found.undefined:
        raise InputError(f"Play has no welfare, as {undefined_in_words(point, found)}.")
    return found


def _judged(
    setting: GameSetting, dynamics: "_Dynamics", status: Status
) -> tuple[dict[Variable, Fraction], GoalBracket]:
    """The simplest fractions near the last play that are an equilibrium, or else that play; and the largest regret."""
    game, last = setting.game, dict(dynamics.path[-1])
    noise = _NOISE * max(map(abs, last.values()))
    for peers, name in itertools.product(game.peers, game.actions):  # if they agree, one proof serves for them all
        own = [Variable(name, player) for player in peers]
        if not game.is_finite and np.ptp([last[each] for each in own]) <= noise / 10:
            last |= dict.fromkeys(own, statistics.fmean(last[each] for each in own))
    exact, tried = rounded(setting, last, 10**12), []
    if exact is None:
        raise InputError("The actions that best responses reach have no rational value in their range.")
    for digits in (0, 1, 2, 3, 4) * (status == "converged" and not game.is_finite):
        near = rounded(setting, last, 10**digits)
        if not near or near in tried or any(abs(near[each] - last[each]) > noise for each in last):
            continue
        tried.append(near)
        playing = _claiming(replace(game, timeout=game.timeout / 5), near)
        goals = playing.goals("bic")
        if any(sampled(playing, goal, GoalBracket(), math.inf).witness for goal in goals):
            continue
        if (regret := largest(playing, goals)).low == 0:
            if regret.high is not None and regret.high <= TOLERANCE:
                return near, regret
            exact = near
            break
    playing = _claiming(game, exact)
    regret = largest(playing, playing.goals("bic"), Fraction(0) if game.is_finite else TOLERANCE)
    return exact, regret if regret.witness else replace(regret, low=Fraction(0))


def _claiming(game: OneRoundGame, actions: dict[Variable, Fraction]) -> GameSetting:
    """The game in which these actions are the claimed play."""
    variables = {name: [Variable(name, player) for player in game.everyone] for name in game.actions}
    ranges = {
        name: tuple(replace(game.range_of(each), truthful=number(actions[each])) for each in own)
        for name, own in variables.items()
    }
    return GameSetting(replace(game, actions=ranges, epsilon=TOLERANCE))


class _Dynamics:
    """``path`` has the actions after each round."""

    def __init__(self, setting: GameSetting) -> None:
        self.game, self.gains = setting.game, SampledGains(setting)
        variables = self.game.actions_of(*self.game.everyone)
        truthful = (self.gains.of_formula(self.game.range_of(x).truthful or number(0), x.player, {}) for x in variables)
        self.path: list[Actions] = [{x: float(np.ravel(y)[0]) for x, y in zip(variables, truthful, strict=True)}]
        self._places: dict[int, np.ndarray] = {}

    def run(self) -> Status:
        """In turn. If that does not settle, peers move together, in steps that halve whenever they overshoot."""
        status = self._follow([[player] for player in self.game.everyone], is_damped=False)
        if status == "converged" or any(each.values for ranges in self.game.actions.values() for each in ranges):
            return status
        in_turn, self.path = self.path, self.path[:1]
        if self._follow(self.game.peers, is_damped=True) == "converged":
            return "converged"
        self.path = in_turn
        return status

    def _follow(self, groups: Sequence[Sequence[int]], is_damped: bool) -> Status:
        until, step, last_move = time.process_time() + self.game.timeout / 2, 1.0, None
        for _ in range(_MOST_ROUNDS):
            actions = dict(self.path[-1])
            for group in groups:
                for (name, _), value in self._best_response(group[0], actions, until).items():
                    moved = step * value + (1 - step) * actions[Variable(name, group[0])]
                    actions |= {Variable(name, player): moved for player in group}
                if time.process_time() > until:
                    return "stopped"
            if actions == self.path[-1]:
                return "converged"
            has_recurred, move = actions in self.path, np.subtract([*actions.values()], [*self.path[-1].values()])
            self.path.append(actions)
            if has_recurred and not is_damped:
                return "cycling"
            if max(map(abs, actions.values())) > _FAR * max(1, *map(abs, self.path[0].values())):
                return "diverged"
            step /= 2 if is_damped and last_move is not None and move @ last_move < 0 else 1
            last_move = move
        return "stopped"

    @np.errstate(all="ignore")
    def _best_response(self, player: int, actions: Actions, until: float) -> Actions:
        """It is empty unless it gains more than rounding could."""
        gains = self.gains
        if self.game.is_finite and (exact := rounded(gains.setting, actions, None)):  # floats would break its ties
            found = largest(_claiming(self.game, exact), [Goal("bic", player)]).witness
            return {each: float(value) for each, value in found.values.items()} if found else {}
        fixed = {each: gains.numbers.wrap(np.full((1, 1), value)) for each, value in actions.items()}
        sampler = PointSampler(gains, self.game.actions_of(player), fixed)
        place, most, _ = sampler.best(lambda x: gains.floats(gains.utility(player, x)), until, self._places.get(player))
        now = float(np.ravel(gains.floats(gains.utility(player, fixed)))[0])
        if place is None:
            return {}
        moved = sampler.at(place)
        if most <= now + 1e-15 * abs(now) + 1e-14 * max(abs(moved[each] - actions[each]) for each in moved):
            return {}
        self._places[player] = place
        return moved
