"""Points and figures as results hold them: in floats, beside their fractions, and in words."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from gametools.base.errors import InputError
from gametools.base.result import NOT_IN_JSON
from gametools.base.text import number
from gametools.one_round.game import OneRoundGame, Variable
from gametools.one_round.methods.bracket import GoalBracket, GoalPoint
from gametools.one_round.setting import GameSetting

_LONGEST_FRACTION, _LONGEST_SHOWN = 10_000, 40  # in bits
_MOST_NAMED = 12


@dataclass(frozen=True, kw_only=True)
class GameWitness:
    """The types and actions at which a claim's gain is reached.

    Attributes
    ----------
    claim
        Its name, such as ``"bic"``.
    player
        The one who gains. It is ``None`` for ``budget``.
    types, actions
        Numbers by names such as ``b_0``. Whoever has no action here is truthful.
    types_exact, actions_exact
        The same as fractions, which are what `evaluate` replays.
    """

    claim: str
    player: int | None
    types: dict[str, float]
    actions: dict[str, float]
    types_exact: dict[str, Fraction]
    actions_exact: dict[str, Fraction]
    point: GoalPoint = field(metadata=NOT_IN_JSON, repr=False)


def witness_of(setting: GameSetting, point: GoalPoint | None) -> GameWitness | None:
    if point is None:
        return None
    game, values = setting.game, _whole_profile(setting, point) if point.goal.claim == "dsic" else point.values
    types, actions = (by_name(values, table) for table in (game.types, game.actions))
    return GameWitness(
        claim=point.goal.claim,
        player=point.goal.player,
        types={name: as_float(value) for name, value in types.items()},
        actions={name: as_float(value) for name, value in actions.items()},
        types_exact=types,
        actions_exact=actions,
        point=point,
    )


def _whole_profile(setting: GameSetting, point: GoalPoint) -> dict[Variable, Fraction]:
    """With a value also for each type and action that does not matter, so that any program can replay it."""
    game, values = setting.game, dict(point.values)
    for variable in game.types_of(*game.everyone):
        values.setdefault(variable, min(setting.chances.get(variable) or setting.ends[variable]))
    for variable in game.actions_of(*game.everyone):
        if variable not in values and (truthful := game.range_of(variable).truthful):
            with suppress(InputError):
                values[variable] = setting.fraction(truthful, variable.player, values)
    return values


def by_name(values: Mapping[Variable, Fraction], names: Mapping[str, Any]) -> dict[str, Fraction]:
    return {str(each): values[each] for each in sorted(values, key=lambda each: each.player) if each.name in names}


def as_float(value: Fraction) -> float:
    return float(value) if abs(value) < 10**308 else float("inf" if value > 0 else "-inf")


def figure(name: str, value: Fraction | None, is_exact: bool = True) -> dict[str, Any]:
    """The fields ``name`` and ``name_exact`` of a result."""
    exact = value if value is not None and is_exact and _bits(value) <= _LONGEST_FRACTION else None
    return {name: None if value is None else as_float(value), f"{name}_exact": exact}


def _bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()


def shown(value: Fraction | float | None, exact: Fraction | None = None) -> str:
    """A short decimal or fraction as it is, and anything else to twelve digits. ``exact`` wins if there is one."""
    value = value if exact is None else exact
    if not isinstance(value, Fraction):
        return number(value, 12)
    decimal = number(as_float(value), 12)
    return str(value) if _bits(value) <= _LONGEST_SHOWN and Fraction(decimal) != value else decimal


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def listed(values: Mapping[Any, Fraction]) -> str:
    named = [f"{name} = {shown(value)}" for name, value in list(values.items())[:_MOST_NAMED]]
    return ", ".join(named) + f" and {len(values) - _MOST_NAMED} more" * (len(values) > _MOST_NAMED)


def in_words(game: OneRoundGame, point: GoalPoint, gain: str) -> str:
    """A clause that says who gains how much, and how."""
    claim, player = point.goal.claim, point.goal.player
    if player is None:
        return f"the players receive {gain} more than they pay" + f" at {listed(point.values)}" * bool(point.values)
    own = {each: value for each, value in point.values.items() if each.player == player}
    others = {each: value for each, value in point.values.items() if each.player != player}
    who = f"player {player}" + f" with {listed(by_name(own, game.types))}" * bool(game.types)
    how = "staying out" if claim == "ir" else f"playing {listed(by_name(own, game.actions))}"
    return f"{who} gains {gain} by {how}" + f" against {listed(others)}" * bool(others)


def undefined_in_words(point: GoalPoint, found: GoalBracket | None) -> str:
    where = f"at {listed(point.values)}" if point.values else "at the claimed play"
    return f"{found.culprit[:100] if found and found.culprit else 'a formula'} is undefined {where}"
