"""`calibrate` for a game: the least value of its constant that meets its claims.

Each point's gain is a line a + bC. One that falls demands C ≥ (a − ε)/(−b), and any other can only cap C. So the
least constant is the largest demand, if it passes a check; and if a capping line fails there, none does.
"""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

from gametools.base.errors import InputError
from gametools.base.report import Report
from gametools.base.result import NOT_IN_JSON, Result
from gametools.base.verdict import EXIT_CODES, Verdict
from gametools.formulas.tree import Node, number
from gametools.one_round.commands.check import GameCheck, brackets, concluded, require_in_range
from gametools.one_round.game import OneRoundGame
from gametools.one_round.methods.bracket import GoalBracket, GoalPoint
from gametools.one_round.methods.largest import is_enumerable, largest, replayed_within
from gametools.one_round.methods.narrowing import WIDTH, is_simple, simplest
from gametools.one_round.setting import GameSetting
from gametools.one_round.structure import NotPolynomial, degree_in
from gametools.one_round.witness import GameWitness, figure, in_words, joined, shown, witness_of

_MOST_CHECKS, _MOST_SEARCHES = 200, 3


@dataclass(frozen=True, kw_only=True, repr=False)
class GameCalibration(Result):
    """The result of ``calibrate`` for a one-round game.

    Attributes
    ----------
    verdict
        ``"impossible"`` if it is proved that no constant from 0 up meets the claims; otherwise that of ``check``.
    name, constant
        The constant's name, and its least value. That is ``None`` if no value was found to pass.
    lower_bound, demand
        Every constant below the bound fails, at the point ``demand``.
    cap
        If it is impossible, a point at which every constant from ``lower_bound`` up fails.
    check
        That of the last constant tried.
    """

    verdict: Verdict | Literal["impossible"]
    name: str
    constant: float | None
    constant_exact: Fraction | None
    lower_bound: float
    demand: GameWitness | None
    cap: GameWitness | None
    check: GameCheck | None
    summary: str
    notes: tuple[str, ...]
    source: OneRoundGame = field(metadata=NOT_IN_JSON)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.verdict, 1)

    def report(self) -> Report:
        tables = (self.check.table(),) if self.check and self.constant is not None else ()
        return Report(f"{self.verdict}: {self.summary}.", tables, self.notes)


def with_constant(game: OneRoundGame, value: Fraction) -> OneRoundGame:
    name = str(game.constant)
    tables = {**game.tables, "parameters": {**game.tables.get("parameters", {}), name: str(value)}}
    return replace(game, tables=tables, parameters={**game.parameters, name: (number(value),)})


def calibrate(game: OneRoundGame) -> GameCalibration:
    _require_linear(game)
    setting = GameSetting(with_constant(game, Fraction(0)))
    require_in_range(setting)
    # The solver finds the largest demand at once. A finite claim's is reached by meeting its worst lie, in turn.
    searched = [claim for claim in game.claims if not is_enumerable(setting, setting.goals(claim))]
    demand, constant = GoalBracket(), Fraction(0)
    for claim in searched:
        found = largest(setting, [goal._replace(is_calibration=True) for goal in setting.goals(claim)], demand.low)
        demand = found if found.witness else demand
        if found.is_endless:
            return _result(game, setting, demand, None, None, is_impossible=True)
        is_tight = found.high is not None and found.high - found.low <= 10 * WIDTH
        constant = max(constant, found.high if found.high is not None and is_tight else _just_above(found))
    for _ in range(_MOST_SEARCHES if searched else _MOST_CHECKS):
        tried = GameSetting(with_constant(game, constant))
        found_at = brackets(tried, game.claims)
        check = concluded(tried, found_at)
        if check.verdict != "violated":
            return _result(game, setting, demand, constant, check)
        lies = [each.witness for each in found_at.values() if each.witness and each.low > game.epsilon]
        for lie in lies:
            if _always_fails(setting, lie, demand.low):
                return _result(game, setting, demand, None, check, cap=lie, is_impossible=True)
        demands = (replayed_within(setting, lie._replace(goal=lie.goal._replace(is_calibration=True))) for lie in lies)
        higher = [each for each in demands if each and each.low + each.slack > constant]
        if not higher:
            break
        demand = max(higher, key=lambda each: each.low)
        constant = _just_above(demand)
    return _result(game, setting, demand, None, check)


def _require_linear(game: OneRoundGame) -> None:
    name = game.constant
    if name is None:
        raise InputError('calibrate needs the key constant, which names a parameter, as in constant = "C".')
    if game.has_function:
        raise InputError("calibrate needs the utility and the payment as formulas, and not as functions.")
    payoffs = [each for each in (game.payoff, game.payment, game.outside) if isinstance(each, Node)]
    if any(node.symbol.stem == name for node in game.reached(game.range_formulas)):
        raise InputError(f"calibrate cannot change {name}, since a range, a probability or the claimed play uses it.")
    try:
        is_linear = max(degree_in(game, [name], each) for each in payoffs) <= 1
    except NotPolynomial as error:
        raise InputError(f"calibrate needs a utility that is linear in {name}, which stands in {error}.") from None
    if not is_linear:
        raise InputError(f"calibrate needs a utility that is linear in {name}, which is multiplied by itself.")


def _just_above(demand: GoalBracket) -> Fraction:
    """A constant that meets it: itself, if it is exact and nothing suggests that a search stopped short of more."""
    if not demand.slack and not demand.obstacle:
        return demand.low
    return simplest(most := demand.low + demand.slack, most + WIDTH)


def _always_fails(setting: GameSetting, lie: GoalPoint, least: Fraction) -> bool:
    """Whether it gains more than ε at the constant ``least``, and no less at a larger one."""
    first, later = (replayed_within(GameSetting(with_constant(setting.game, least + more)), lie) for more in (0, 1))
    if not (first and later and first.witness and later.witness):
        return False
    is_flat = (later.low, later.slack) == (first.low, first.slack) and first.slack < 1e-30
    return first.low > setting.game.epsilon and (is_flat or later.low >= first.low + first.slack)


def _result(
    game: OneRoundGame,
    setting: GameSetting,
    demand: GoalBracket,
    constant: Fraction | None,
    check: GameCheck | None,
    cap: GoalPoint | None = None,
    is_impossible: bool = False,
) -> GameCalibration:
    name, too_much, notes = str(game.constant), "over ε", []
    is_least = constant is not None and constant - demand.low <= 10 * WIDTH
    least = constant if constant is not None and is_least else demand.low
    lie = demand.witness and demand.witness._replace(goal=demand.witness.goal._replace(is_calibration=False))
    if lie and least != demand.low:  # a limit, near which a lie can hardly be told from the truth
        notes.append(f"Any {name} more than 10^-9 below {shown(float(least))} fails {lie.goal.claim}.")
    elif lie:
        notes.append(f"Below {name} = {shown(demand.low)}, {in_words(game, lie, too_much)} ({lie.goal.claim}).")
    verdict: Verdict | Literal["impossible"]
    if is_impossible:
        verdict, summary = "impossible", f"no {name} from 0 up meets {joined(game.claims)}"
        further = f"From {name} = {shown(least)} up, {in_words(game, cap, too_much)} ({cap.goal.claim})." if cap else ""
        notes.append(
            further or f"It is proved that, however large {name} is, some other point still gains more than ε."
        )
    elif constant is None or check is None:
        verdict = "inconclusive"
        summary = f"no {name} was found that meets {joined(game.claims)}, and no proof that there is none"
        notes += [f"At the last {name} tried, {check.summary}."] if check else []
    else:
        verdict, summary = check.verdict, f"with {name} = {shown(constant)}, {check.summary}"
    is_exact = constant is not None and ((constant == demand.low and not demand.slack) or is_simple(constant))
    return GameCalibration(
        verdict=verdict,
        name=name,
        **figure("constant", constant, is_exact),
        lower_bound=float(demand.low),
        demand=witness_of(setting, lie),
        cap=witness_of(setting, cap),
        check=check,
        summary=summary,
        notes=tuple(notes),
        source=game,
    )
