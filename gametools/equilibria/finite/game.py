"""A game in strategic form, whose payoffs are exact rational numbers.

``payoffs[i][a_0, …, a_{n−1}]`` is what player i gets when each player j takes action a_j.
A float counts as the binary fraction that it is, so nothing here rounds.
"""

import math
import numbers
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gametools.base.errors import InputError, require_at_most

MAX_PLAYERS = 32
MAX_ACTIONS = 1_000
MAX_PAYOFFS = 2_000_000
MAX_DIGITS = 1_200
MAX_EXPONENT = 400
MAX_NAME_LENGTH = 1_000

Payoffs = NDArray[Any]
"""Floats where every entry is exactly a float, else ``Fraction`` objects."""

_NUMBER = re.compile(r"([+-]?\d+)/(\d+)|([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?", re.ASCII)
_LARGEST = int(sys.float_info.max)
_TOO_MANY_DIGITS = 10**MAX_DIGITS


@dataclass(frozen=True, init=False, eq=False, repr=False)
class FiniteGame:
    """A game with finitely many actions, which every player chooses at once to maximise a payoff.

    Parameters
    ----------
    payoffs
        One table per player, each with one axis per player: ``[A, B]`` for a bimatrix game.
        Entries are integers, floats, fractions, decimals, or text such as ``"1/3"`` and ``"0.1"``.
    players
        The players' names. By default "player 0", "player 1" and so on.
    actions
        For each player, the names of the actions. By default their numbers, from 0.
    title
        The game's name.
    """

    payoffs: Payoffs
    players: tuple[str, ...]
    actions: tuple[tuple[str, ...], ...]
    title: str

    def __init__(
        self,
        payoffs: Any,
        players: Iterable[object] | None = None,
        actions: Iterable[Iterable[object]] | None = None,
        title: str = "",
    ) -> None:
        table = _exact_table(payoffs)
        shape = table.shape[1:]
        if players is None:
            players = [f"player {player}" for player in range(len(shape))]
        lists = [range(count) for count in shape] if actions is None else _sized(actions, len(shape), "actions")
        action_names = tuple(
            tuple(map(_name, _sized(names, count, f"actions[{player}]")))
            for player, (names, count) in enumerate(zip(lists, shape, strict=True))
        )
        object.__setattr__(self, "payoffs", table)
        object.__setattr__(self, "players", tuple(map(_name, _sized(players, len(shape), "players"))))
        object.__setattr__(self, "actions", action_names)
        object.__setattr__(self, "title", _name(title))

    @property
    def shape(self) -> tuple[int, ...]:
        """How many actions each player has."""
        return self.payoffs.shape[1:]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, FiniteGame)
            and (self.title, self.players, self.actions) == (other.title, other.players, other.actions)
            and np.array_equal(self.payoffs, other.payoffs)
        )

    def __repr__(self) -> str:
        return f"<FiniteGame {self.title!r}: {' × '.join(map(str, self.shape))} actions>"


def require_size(shape: Sequence[int], mend: str = "Use a smaller game.") -> None:
    """Refuse a game with these numbers of actions if it is empty or past a limit."""
    if not shape or min(shape) < 1:
        raise InputError("A game needs at least one player, and each player at least one action.")
    require_at_most(len(shape), MAX_PLAYERS, "The number of players", mend)
    require_at_most(max(shape), MAX_ACTIONS, "The number of one player's actions", mend)
    require_at_most(len(shape) * math.prod(shape), MAX_PAYOFFS, "The number of payoffs in the table", mend)


def parse_number(text: str) -> Fraction:
    """The exact value of text such as ``-2``, ``1/3``, ``.5`` or ``1e3``, within the limits on payoffs."""
    shown = repr(text if len(text) <= 30 else text[:30] + "…")
    if len(text) > 2 * MAX_DIGITS + 2:
        raise InputError(f"{shown} is past the limit of {MAX_DIGITS:,} digits. Round it.")
    match = _NUMBER.fullmatch(text)
    if match is None:
        raise InputError(f"{shown} is not a number. Write numbers like -2, 1/3, 0.5 or 1e3.")
    numerator, denominator, sign, whole, decimals, exponent = match.groups()
    if denominator is not None:
        if int(denominator) == 0:
            raise InputError(f"{shown} divides by zero. Give a finite number.")
        return _within_limits(Fraction(int(numerator), int(denominator)))
    if abs(int(exponent or 0)) > MAX_EXPONENT:
        raise InputError(f"The exponent of {shown} is past the limit of ±{MAX_EXPONENT}. Change the unit.")
    digits, power = int(sign + whole + decimals), int(exponent or 0) - len(decimals)
    return _within_limits(Fraction(digits * 10**power) if power >= 0 else Fraction(digits, 10**-power))


def _within_limits(value: Fraction) -> Fraction:
    size, denominator = abs(value.numerator), value.denominator
    if size > _LARGEST and size > _LARGEST * denominator:
        raise InputError(f"A number is past the limit of ±{sys.float_info.max:.1e}. Change the unit.")
    if size >= _TOO_MANY_DIGITS or denominator >= _TOO_MANY_DIGITS:
        raise InputError(f"A number, as a fraction, is past the limit of {MAX_DIGITS:,} digits. Round it.")
    return value


def _exact_number(entry: Any) -> Fraction:
    if type(entry) is Fraction:
        return _within_limits(entry)
    if isinstance(entry, str | Decimal):
        return parse_number(str(entry).strip())
    if isinstance(entry, numbers.Rational):
        return _within_limits(Fraction(int(entry.numerator), int(entry.denominator)))
    if isinstance(entry, float | np.floating) and np.isfinite(entry):
        return _within_limits(Fraction(*entry.as_integer_ratio()))
    raise InputError(f"Every payoff must be a finite real number, but one is {entry!r:.60}.")


def _exact_table(payoffs: Any) -> Payoffs:
    table = _as_array(payoffs)
    if table.dtype == float and np.isfinite(table).all():
        table = table.copy()
    else:
        entries = [_exact_number(entry) for entry in table.ravel().tolist()]
        all_floats = all(float(entry).as_integer_ratio() == entry.as_integer_ratio() for entry in entries)
        table = np.fromiter(entries, dtype=float if all_floats else object).reshape(table.shape)
    table.flags.writeable = False
    return table


def _as_array(payoffs: Any) -> NDArray[Any]:
    """The tables as one array. Lists become objects, since NumPy would round an integer beside a float."""
    mend = "Give one table per player, each with one axis per player: [A, B] for two players."
    if isinstance(payoffs, list | tuple) and payoffs and all(type(part) is np.ndarray for part in payoffs):
        require_size(payoffs[0].shape)
        if len({(part.shape, part.dtype) for part in payoffs}) == 1 and len(payoffs) == payoffs[0].ndim:
            payoffs = np.stack(payoffs)
    try:
        table = np.asarray(payoffs, dtype=None if isinstance(payoffs, np.ndarray) else object)
    except ValueError as error:
        raise InputError(f"The payoff tables differ in shape. {mend}") from error
    if table.ndim < 2 or len(table) != table.ndim - 1:
        raise InputError(f"The payoffs have shape {table.shape}, or rows of unequal length. {mend}")
    require_size(table.shape[1:])
    return table


def _sized(items: Any, count: int, what: str) -> list[Any]:
    listed = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else []
    if len(listed) != count:
        raise InputError(f"{what} must be a list of length {count}, to match the payoffs.")
    return listed


def _name(name: object) -> str:
    text = str(name)
    require_at_most(len(text), MAX_NAME_LENGTH, "The length of a name", "Shorten it.")
    return text
