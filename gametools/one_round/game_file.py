"""A one-round game, as its TOML file states it."""

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gametools.base.disk import read_text
from gametools.base.errors import InputError, require_at_most, suggest
from gametools.formulas.infix import GAMES, parse, parse_term
from gametools.formulas.tree import Node

MAX_BYTES = 100_000
MAX_NAMES = 60
MAX_LISTED_PLAYERS = 10

_REQUIRED = ("players", "action", "truthful", "cost")
_KEYS = (*_REQUIRED, "symbols", "assume", "constant", "random", "define")


@dataclass(frozen=True, kw_only=True)
class OneRoundGame:
    """``players`` is a number, or the name of one. ``random`` has each variable's mean and variance."""

    players: int | str
    symbols: tuple[str, ...]
    assumptions: Mapping[str, Node]
    action: str
    truthful: Node
    cost: Node
    constant: str | None
    random: Mapping[str, tuple[Node, Node]]
    definitions: Mapping[str, Node]

    @property
    def per_player(self) -> list[str]:
        return [name for name in self.symbols if name.endswith("_i")]


def read_game(path: str | os.PathLike[str], assume: Sequence[str] = ()) -> OneRoundGame:
    """The game in a file, under the file's assumptions and those in ``assume``."""
    text = read_text(os.fspath(path), "the game file", MAX_BYTES)
    try:
        keys = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        mend = 'Write each line as in cost = "(theta - mu_i)^2", with straight quotes and plain spaces.'
        raise InputError(f"{path} is not valid TOML: {error}. {mend}") from None
    with _within(os.fspath(path)):
        return _game(keys, assume)


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _game(keys: dict[str, Any], assume: Sequence[str]) -> OneRoundGame:
    _require_keys(keys, _KEYS, _REQUIRED)
    players = _players(keys["players"])
    symbols = [name for name in _names(keys.get("symbols", []), "symbols") if name != players]
    action, constant = (_names([keys[key]], key)[0] if key in keys else None for key in ("action", "constant"))
    random, define = (_table(keys, key) for key in ("random", "define"))
    if not action or not action.endswith("_i"):
        raise InputError(f'action: each player has its own, so write "{action}_i".')
    if constant and (constant not in symbols or constant.endswith("_i")):
        raise InputError(f"constant: {constant} must be one of the symbols, and the same for every player.")
    declared = [*symbols, action, *random, *define]
    require_at_most(len(declared), MAX_NAMES, "The number of names", "Simplify the game.")
    stems = [name[:-1] for name in symbols if name.endswith("_i")]
    if stems and isinstance(players, int):
        require_at_most(players, MAX_LISTED_PLAYERS, "With per-player symbols, players", 'Write players = "N".')
    labels = ("bar", "var") if isinstance(players, str) else range(min(players, MAX_LISTED_PLAYERS))
    in_results = [f"{stem}{label}" for stem in stems for label in labels]
    count = [players] if isinstance(players, str) else [] if "N" in declared else ["N"]
    for index, name in enumerate(declared):
        if name in (*count, *declared[:index]):
            raise InputError(f"{name} is declared twice. Give each thing a name of its own.")
        if name in symbols and name in (*in_results, action[:-1] + "0"):
            raise InputError(f"symbols: the results use {name} for something else. Rename it.")

    known = [*count, *symbols, action, *random]
    definitions = {}
    for name, text in define.items():
        definitions[name] = _formula(text, f"define.{name}", known, later=define)
        known.append(name)
    moments = {}
    for name, given in random.items():
        with _within(f"random.{name}"):
            _require_keys(given, ("mean", "variance"), ("mean", "variance"))
        mean, variance = (_formula(given[key], f"random.{name}.{key}", known) for key in ("mean", "variance"))
        moments[name] = mean, variance
    assumptions = {}
    for text in [*_listed(keys.get("assume", [])), *assume]:
        assumptions[" ".join(str(text).split())] = _formula(text, "assume", [*known, *in_results], read=parse)
    return OneRoundGame(
        players=players,
        symbols=tuple(symbols),
        assumptions=assumptions,
        action=action,
        truthful=_formula(keys["truthful"], "truthful", [*count, *symbols]),
        cost=_formula(keys["cost"], "cost", known),
        constant=constant,
        random=moments,
        definitions=definitions,
    )


def _require_keys(table: Any, allowed: Sequence[str], required: Sequence[str]) -> None:
    if not isinstance(table, dict):
        raise InputError(f"give a table with {' and '.join(required)}. The game's own keys go above every [table].")
    for key in table:
        if key not in allowed:
            raise InputError(f"there is no key {key[:50]!r}. {suggest(key, allowed)}")
    for key in required:
        if key not in table:
            place = " It goes above every [table]." if key in _KEYS else ""
            raise InputError(f"the key {key!r} is missing.{place}")


def _players(value: Any) -> int | str:
    if isinstance(value, str) and not re.fullmatch(r"\s*[0-9]{1,18}\s*", value):
        if not (name := _names([value], "players")[0]).endswith("_i"):
            return name
    elif type(value) in (int, str) and int(value) >= 1:
        return int(value)
    raise InputError('players: give "N", or a whole number from 1 up.')


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _table(keys: dict[str, Any], key: str) -> dict[str, Any]:
    table = keys.get(key, {})
    if not isinstance(table, dict):
        raise InputError(f"{key} must be a table. Write [{key}] above its lines.")
    return dict(zip(_names(list(table), key), table.values(), strict=True))


def _names(values: Any, key: str) -> list[str]:
    names = []
    for value in _listed(values):
        with _within(key):
            term = parse_term(value) if isinstance(value, str) else None
            if term is None or term.op != "name" or term.symbol.stem.endswith("_j"):
                raise InputError(f'{str(value)[:50]!r} cannot be a name. Write one like "sigma", or "mu_i" per player.')
        names.append(term.symbol.stem)
    return names


def _formula(text: Any, key: str, known: Collection[str], later: Collection[str] = (), read: Any = parse_term) -> Any:
    with _within(key):
        if type(text) not in (str, int, float):
            raise InputError("give a formula in quotes.")
        node = read(str(text), GAMES)
        _require_known(node, known, later, in_sum=False)
    return node


def _require_known(node: Node, known: Collection[str], later: Collection[str], in_sum: bool) -> None:
    if written := node.symbol.stem:
        name = re.sub("_j$", "_i", written)
        if name not in known:
            mend = "A definition may use only earlier ones." if name in later else suggest(name, known)
            raise InputError(f"the name {written[:50]!r} is unknown here. {mend}")
        if name != written and not in_sum:
            raise InputError(f"{written} stands outside any sum. Write {name}, or sum({written}).")
    for operand in node.operands:
        _require_known(operand, known, later, in_sum or bool(node.index))
