"""From a game file, or the same tables in Python, to a `OneRoundGame`. A fault's message names its place."""

import math
import numbers
import os
import re
import tomllib
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar

from gametools.base.disk import read_text
from gametools.base.errors import GametoolsWarning, InputError, require_at_most, suggest
from gametools.formulas.infix import GAMES, parse, parse_term
from gametools.formulas.operators import rational
from gametools.formulas.tree import Node
from gametools.one_round.game import CLAIMS, Function, JointRow, OneRoundGame, Range, Variable, resolved

MAX_BYTES = 2_000_000
MAX_NAMES = 60
MAX_VALUES = 1_000
MAX_JOINT_ROWS = 20_000
TIMEOUT, MAX_TIMEOUT = 10, 86_400

FORMULA_KEYS = ("utility", "cost", "payment", "outside")
TABLES = ("parameters", "types", "actions", "random", "define")
KEYS = (
    *("players", *FORMULA_KEYS, "claims", "epsilon", "timeout", "constant", "joint"),
    *("action", "truthful", "symbols", "assume", *TABLES),
)
_TYPE_KEYS, _ACTION_KEYS = ("values", "probabilities", "low", "high"), ("truthful", "values", "low", "high")
_ABOVE_TABLES = "The game's own keys go above every [table]."
_GRAMMAR = GAMES._replace(takes_named_exponents=True)
_Entry = TypeVar("_Entry")


def is_game(tables: Mapping[str, Any]) -> bool:
    """A game that lacks ``players`` counts too, so that its message says so."""
    return "players" in tables or ("clients" not in tables and any(key in tables for key in ("utility", "cost")))


def exact_decimal(text: str) -> float | str:
    """A TOML decimal as a float if that prints as the same number, and otherwise as its text."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else text.replace("_", "")


def read_game(path: str | os.PathLike[str], assume: Sequence[str] = ()) -> OneRoundGame:
    """The game in a file, under the file's assumptions and those in ``assume``."""
    text = read_text(os.fspath(path), "the game file", MAX_BYTES)
    try:
        tables = tomllib.loads(text, parse_float=exact_decimal)
    except (ValueError, RecursionError) as error:
        mend = 'Write each line as in cost = "(theta - mu_i)^2", with straight quotes and plain spaces.'
        raise InputError(f"{path} is not valid TOML: {error}. {mend}") from None
    with within(os.fspath(path)):
        return game_of(tables, assume)


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def game_of(tables: Mapping[str, Any], assume: Sequence[str] = ()) -> OneRoundGame:
    _require_keys(tables, KEYS, ["players"])
    return _Reader(tables).game(assume)


def checked_claims(claims: Any, has_payment: bool) -> tuple[str, ...]:
    names = [str(claim).strip().lower() for claim in _listed(claims)]
    for name in names:
        if name not in CLAIMS:
            raise InputError(f"there is no claim {name[:50]!r}. {suggest(name, CLAIMS)}")
    if not names:
        raise InputError(f"name at least one of {', '.join(CLAIMS)}.")
    if "budget" in names and not has_payment:
        raise InputError("budget needs the key payment, which says what part of the utility is money.")
    return tuple(claim for claim in CLAIMS if claim in names)


class _Reader:
    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.keys, self.players = keys, _players(keys["players"])
        self.given = {key: _table(keys, key) for key in TABLES}
        self.given["actions"] = self._actions_given()
        self.count = self.players if isinstance(self.players, int) else None
        if self.players in self.given["parameters"]:
            self.count = _count(self.given["parameters"].pop(self.players), f"parameters.{self.players}")
        listed = [name for name in _names(keys.get("symbols", []), "symbols") if name != self.players]
        valued = [*self.given["parameters"], *self.given["types"]]
        self.symbols = [*(name for name in listed if name not in valued), *valued]
        self.declared = [*self.symbols, *(name for key in TABLES[2:] for name in self.given[key])]
        require_at_most(len(self.declared), MAX_NAMES, "The number of names", "Simplify the game.")
        # What every formula may use: the number of players, and player i's own number.
        self.builtin = [self.players] if isinstance(self.players, str) else ["N"] * ("N" not in self.declared)
        for index, name in enumerate(self.declared):
            if name in (*self.builtin, *self.declared[:index]):
                raise InputError(f"{name} is declared twice. Give each thing a name of its own.")
        self.builtin += ["i"] * ("i" not in self.declared)
        for key in "types", "actions":
            for name in self.given[key]:
                if not name.endswith("_i"):
                    raise InputError(f'{key}: each player has its own, so write "{name}_i".')

    def _actions_given(self) -> dict[str, Any]:
        if self.given["actions"]:
            if "action" in self.keys or "truthful" in self.keys:
                raise InputError("give either [actions], or action and truthful, and not both.")
            return self.given["actions"]
        if "action" not in self.keys and "truthful" not in self.keys:
            raise InputError('the table [actions] is missing. Give it a line such as b_i = { truthful = "v_i" }.')
        _require_keys(self.keys, KEYS, ["action", "truthful"])
        return {_names([self.keys["action"]], "action")[0]: {"truthful": self.keys["truthful"]}}

    def game(self, assume: Sequence[str]) -> OneRoundGame:
        keys, given = self.keys, self.given
        if ("cost" in keys) == ("utility" in keys):
            both = "give either utility or cost, and not both."
            raise InputError(both if "cost" in keys else f"the key 'utility' or 'cost' is missing. {_ABOVE_TABLES}")
        payoff = "cost" if "cost" in keys else "utility"
        fixed = [*self.builtin, *(name for name in self.symbols if name not in (*given["parameters"], *given["types"]))]
        parameters = {}
        for name, value in given["parameters"].items():
            parameters[name] = self._each(value, "parameters", name, lambda x, place: self._formula(x, place, fixed))
            fixed.append(name)
        types = {
            name: self._each(value, "types", name, lambda x, place: self._type(x, place, fixed))
            for name, value in given["types"].items()
        }
        actions = {name: self._action(name, value, fixed, types) for name, value in given["actions"].items()}
        known, definitions = [*fixed, *types, *actions, *given["random"]], {}
        for name, text in given["define"].items():
            definitions[name] = self._formula(text, f"define.{name}", known)
            known.append(name)
        with within("claims"):
            claims = checked_claims(keys.get("claims", "bic"), "payment" in keys)
        game = OneRoundGame(
            tables=dict(keys),
            players=self.players,
            count=self.count,
            payoff=self._formula_or_function(payoff, known),
            is_cost=payoff == "cost",
            payment=self._formula_or_function("payment", known) if "payment" in keys else None,
            outside=self._formula(keys.get("outside", 0), "outside", known),
            claims=claims,
            epsilon=self._epsilon(),
            timeout=self._timeout(),
            constant=self._constant(),
            symbols=tuple(self.symbols),
            assumptions=self._assumptions([*_listed(keys.get("assume", [])), *assume], known),
            parameters=parameters,
            types=types,
            joint=self._joint(types, fixed),
            actions=actions,
            random={name: self._draw(value, f"random.{name}", known) for name, value in given["random"].items()},
            definitions=definitions,
        )
        _require_in_place(game)
        _warn_of_idle_sums(game)
        _require_private(game, [game.outside], "outside")
        for name, ranges in actions.items():
            _require_private(
                game, [x for each in ranges for x in (each.truthful, *each.limits) if x], f"actions.{name}"
            )
        return game

    def _each(self, value: Any, table: str, name: str, read: Callable[[Any, str], _Entry]) -> tuple[_Entry, ...]:
        """One entry, or from a list one for each player."""
        place = f"{table}.{name}"
        if not is_list(value):
            return (read(value, place),)
        if not name.endswith("_i"):
            raise InputError(f"{place}: a list has one entry for each player, so name it {name}_i.")
        if self.count is None:
            raise InputError(f"{place}: a list needs the number of players. Give {self.players} under [parameters].")
        if len(value) != self.count:
            values = " For a type's own values, write { values = [...] }." * (table != "parameters")
            raise InputError(f"{place}: the list has {len(value)} entries, but there are {self.count} players.{values}")
        return tuple(read(each, f"{place}[{player}]") for player, each in enumerate(value))

    def _range(self, given: Mapping[str, Any], place: str, known: list[str]) -> Range:
        if "values" in given and ("low" in given or "high" in given):
            raise InputError(f"{place}: give either values, or low and high, and not both.")
        lists = {}
        for key in ("values", "probabilities"):
            if key in given and not (is_list(given[key]) and len(given[key])):
                raise InputError(f'{place}.{key}: give a list of numbers, as in [0, 0.5, "2/3"].')
            require_at_most(len(given.get(key, ())), MAX_VALUES, f"{place}: the number of {key}", "Use fewer.")
            lists[key] = tuple(self._formula(each, f"{place}.{key}", known) for each in given.get(key, ()))
        low, high, truthful = (
            self._formula(given[key], f"{place}.{key}", known) if given.get(key, far) != far else None
            for key, far in (("low", -math.inf), ("high", math.inf), ("truthful", None))
        )
        return Range(lists["values"], low, high, lists["probabilities"], truthful)

    def _type(self, given: Any, place: str, known: list[str]) -> Range:
        with within(place):
            _require_keys(given, _TYPE_KEYS, [], "{ values = [0, 1] } or { low = 0, high = 1 }")
        found = self._range(given, place, known)
        if not found.values and not (found.low and found.high):
            raise InputError(f"{place}: give its values, or both low and high, between which it is uniform.")
        if found.probabilities and len(found.probabilities) != len(found.values):
            raise InputError(
                f"{place}: it has {len(found.values)} values and {len(found.probabilities)} probabilities."
            )
        return found

    def _action(
        self, name: str, given: Any, fixed: list[str], types: Mapping[str, tuple[Range, ...]]
    ) -> tuple[Range, ...]:
        def read(entry: Any, place: str) -> tuple[Range, tuple[Range, ...]]:
            with within(place):
                _require_keys(entry, _ACTION_KEYS, ["truthful"], '{ truthful = "v_i" }')
            own = self._range(entry, place, [*fixed, *types])
            if own.truthful is None:
                raise InputError(f"{place}.truthful: give a formula in quotes.")
            return own, types.get(own.truthful.symbol.stem, (own,)) if len(entry) == 1 else (own,)

        # A report of a type has that type's range, which may differ from player to player.
        entries = self._each(given, "actions", name, read)
        count = max(len(entries), *(len(ranges) for _, ranges in entries))
        pairs = (entries[player % len(entries)] for player in range(count))
        return tuple(
            replace(ranges[player % len(ranges)], probabilities=(), truthful=own.truthful)
            for player, (own, ranges) in enumerate(pairs)
        )

    def _joint(self, types: Mapping[str, tuple[Range, ...]], known: list[str]) -> tuple[JointRow, ...]:
        rows, example = self.keys.get("joint", []), '{ s = [1, 0], probability = "9/50" }'
        if not is_list(rows) or ("joint" in self.keys and not len(rows)):
            raise InputError(f"joint: give a list of rows such as {example}.")
        require_at_most(len(rows), MAX_JOINT_ROWS, "joint: the number of rows", "Use fewer.")
        names = {spelling: name for name in types for spelling in (name.removesuffix("_i"), name)}
        found: list[JointRow] = []
        for index, row in enumerate(rows, start=1):
            with within(f"joint, row {index}"):
                _require_keys(row, [*names, "probability"], ["probability"], example)
                values: dict[Variable, Node] = {}
                for key in (key for key in row if key != "probability"):
                    if not all(each.values and not each.probabilities for each in types[names[key]]):
                        raise InputError(f"give types.{names[key]} its values, and no probabilities.")
                    if not is_list(row[key]) or len(row[key]) != self.count:
                        raise InputError(f"{key} must list one value for each of the {self.count or 'N'} players.")
                    values |= {Variable(names[key], k): self._formula(x, key, known) for k, x in enumerate(row[key])}
                if not values or (found and values.keys() != found[0].types.keys()):
                    raise InputError(f"each row must name the same types, as in {example}.")
                found.append(JointRow(values, self._formula(row["probability"], "probability", known)))
        return tuple(found)

    def _draw(self, given: Any, place: str, known: list[str]) -> tuple[Node, Node]:
        with within(place):
            _require_keys(given, ("mean", "variance"), ("mean", "variance"), "{ mean = 0, variance = 1 }")
        mean, variance = (self._formula(given[key], f"{place}.{key}", known) for key in ("mean", "variance"))
        return mean, variance

    def _epsilon(self) -> Fraction:
        epsilon = rational(self._formula(self.keys.get("epsilon", 0), "epsilon", []))
        if epsilon is None or epsilon < 0:
            raise InputError('epsilon: give a number from 0 up, such as 0.01 or "1/3".')
        return epsilon

    def _timeout(self) -> float:
        seconds = rational(self._formula(self.keys.get("timeout", TIMEOUT), "timeout", []))
        if seconds is None or not 0 < seconds <= MAX_TIMEOUT:
            raise InputError(f"timeout: give a number of seconds above 0, and at most {MAX_TIMEOUT:,}.")
        return float(seconds)

    def _constant(self) -> str | None:
        if "constant" not in self.keys:
            return None
        (name,) = _names([self.keys["constant"]], "constant")
        if name not in self.symbols or name.endswith("_i"):
            raise InputError(f"constant: {name} must be one of the symbols or parameters, and the same for all.")
        return name

    def _assumptions(self, texts: list[Any], known: list[str]) -> dict[str, Node]:
        stems = [name[:-1] for name in self.symbols if name.endswith("_i")]
        averages = [stem + label for stem in stems for label in ("bar", "var") if isinstance(self.players, str)]
        return {" ".join(str(x).split()): self._formula(x, "assume", [*known, *averages], parse) for x in texts}

    def _formula_or_function(self, key: str, known: list[str]) -> Node | Function:
        return self.keys[key] if callable(self.keys[key]) else self._formula(self.keys[key], key, known)

    def _formula(self, given: Any, place: str, known: Collection[str], read: Callable[..., Node] = parse_term) -> Node:
        with within(place):
            if isinstance(given, bool) or not isinstance(given, str | numbers.Real | Decimal):
                raise InputError("give a number, or a formula in quotes.")
            node = read(str(given), _GRAMMAR)
            self._require_known(node, known, in_sum=False)
        return node

    def _require_known(self, node: Node, known: Collection[str], in_sum: bool) -> None:
        if written := node.symbol.stem:
            name, whose = resolved(written, self.declared)
            if name not in known and (written != "j" or written in self.declared):
                if name in self.given["define"] and self.given["actions"].keys() <= {*known}:
                    mend = "A definition may use only earlier ones."
                elif name in self.declared:
                    mend = f"It may use only {', '.join(known)}." if known else "Give a number."
                else:
                    mend = suggest(written, known)
                raise InputError(f"the name {written[:50]!r} is unknown here. {mend}")
            if not in_sum and (whose == "j" or name not in known):
                raise InputError(f"{written} stands outside any sum. Write {written[:-1]}i, or sum({written}).")
            if isinstance(whose, int) and self.count is not None and whose >= self.count:
                raise InputError(f"there is no {written}: the players have the numbers 0 to {self.count - 1}.")
        for operand in node.operands:
            self._require_known(operand, known, in_sum or bool(node.index))
        if node.op == "power":
            names = {resolved(each.symbol.stem, self.declared) for each in node.args[1].walk() if each.symbol.stem}
            if any(name in self.given[table] for name, _ in names for table in TABLES[1:]):
                raise InputError(
                    f"an exponent must be a number or use only parameters, unlike that of {node.text[:100]}. "
                    "Write b^x as exp(x*log(b))."
                )


def _require_in_place(game: OneRoundGame) -> None:
    """A key that is typed below a [table] belongs to that table, where `epsilon = 0.1` would silently do nothing."""
    used = {node.symbol.stem for node in game.reached(game.formulas)}
    for table in "parameters", "define":
        for name in game.tables.get(table, ()):
            if name in KEYS and name not in (*used, *game.tables) and "actions" in game.tables:
                raise InputError(f"{name} stands under [{table}], and no formula uses it. {_ABOVE_TABLES}")


def _warn_of_idle_sums(game: OneRoundGame) -> None:
    """Papers sum over i, and so sum(b_i) is an easy slip for sum(b_j)."""
    for total in (node for node in game.reached(game.formulas) if node.index):
        names = [node.symbol.stem for node in total.body.walk()]
        if any(name.endswith("_i") for name in names) and not any(x == "j" or x.endswith("_j") for x in names):
            message = f"{total.text[:100]} has no j, so each of its terms is player i's. Write _j for each player's."
            warnings.warn(message, GametoolsWarning, stacklevel=2)


def _require_private(game: OneRoundGame, formulas: list[Node], place: str) -> None:
    """Refuse what player i cannot know before it acts."""
    for node in game.reached(formulas):
        name, whose = game.resolve(node.symbol.stem)
        others_too = whose != "i" and any(
            game.resolve(each.symbol.stem)[0] in game.types for each in game.reached([node])
        )
        if name in game.actions or name in game.random or others_too:
            raise InputError(f"{place}: it uses {node.symbol.stem}, but may use only parameters and i's own types.")


def _require_keys(table: Any, allowed: Sequence[str], required: Sequence[str], example: str = "") -> None:
    if not isinstance(table, Mapping):
        raise InputError(f"give a table such as {example}. {_ABOVE_TABLES}")
    for key in table:
        if key not in allowed:
            raise InputError(f"there is no key {str(key)[:50]!r}. {suggest(str(key), allowed)}")
    for key in required:
        if key not in table:
            raise InputError(f"the key {key!r} is missing." + f" {_ABOVE_TABLES}" * (allowed is KEYS))


def _count(value: Any, place: str) -> int:
    if isinstance(value, bool) or not re.fullmatch(r"\s*0*[1-9][0-9]{0,17}(\.0)?\s*", str(value)):
        raise InputError(f"{place}: give " + '"N", or ' * (place == "players") + "a whole number from 1 up.")
    return int(Decimal(str(value)))


def _players(value: Any) -> int | str:
    is_name = isinstance(value, str) and value.strip()[:1].isalpha() and not value.strip().endswith("_i")
    return _names([value], "players")[0] if is_name else _count(value, "players")


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _listed(value: Any) -> list[Any]:
    return list(value) if is_list(value) else [value]


def _table(keys: Mapping[str, Any], key: str) -> dict[str, Any]:
    table = keys.get(key, {})
    if not isinstance(table, Mapping):
        raise InputError(f"{key} must be a table. Write [{key}] above its lines.")
    if misplaced := [name for name in table if name in ("claims", "joint") and is_list(table[name])]:
        raise InputError(f"{misplaced[0]} stands under [{key}]. {_ABOVE_TABLES}")
    return dict(zip(_names(list(table), key), table.values(), strict=True))


def _names(values: Any, key: str) -> list[str]:
    names = []
    for value in _listed(values):
        with within(key):
            term = parse_term(value) if isinstance(value, str) else None
            if term is None or term.op != "name" or term.symbol.stem.endswith("_j"):
                raise InputError(f'{str(value)[:50]!r} cannot be a name. Write one like "sigma", or "mu_i" per player.')
        names.append(term.symbol.stem)
    return names
