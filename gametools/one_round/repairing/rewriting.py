"""The same game under a table of new payments, and its file."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any

from gametools.base.errors import InputError, require_at_most
from gametools.formulas.arithmetic import Exact
from gametools.formulas.infix import as_typed
from gametools.one_round.game import OneRoundGame, Variable
from gametools.one_round.game_file import TABLES, game_of, is_list
from gametools.one_round.numbers.terms import Trees
from gametools.one_round.repairing.conditions import MAX_PAYMENTS, Conditions, PaymentEntry, UnpaidGains
from gametools.one_round.repairing.linear_program import Number
from gametools.one_round.setting import FEWER

Payments = Mapping[PaymentEntry, Number]
_Cell = tuple[Sequence[Fraction | int], Number]
"""The value of each quantity that a payment depends on, and the payment."""

_MOST_COUNTED = 16  # each count nests the formula deeper


def repaired(conditions: Conditions, payments: Payments, claims: Sequence[str]) -> OneRoundGame:
    game = conditions.game
    tables: dict[str, Any] = {**game.tables, "claims": list(claims)}
    tables.pop("constant", None)
    if game.has_function:
        tables.pop("cost", None)
        outside = {"outside": f"-({tables.get('outside', 0)})"} if game.is_cost else {}
        return game_of(tables | outside | _as_functions(conditions, payments))
    name = next(name for count in itertools.count(1) if (name := "new_" * count + "payment_i") not in game.declared)
    key, back, more = ("cost", "-", "+") if game.is_cost else ("utility", "+", "-")
    returned = f" {back} ({tables['payment']})" if game.payment else ""
    define = {**tables.get("define", {}), name: _formula(conditions, payments)}
    return game_of(tables | {key: f"({tables[key]}){returned} {more} {name}", "payment": name, "define": define})


def _as_functions(conditions: Conditions, payments: Payments) -> dict[str, Callable[..., Any]]:
    game, unpaid = conditions.game, UnpaidGains(conditions, Exact())
    variables = {str(each): each for each in (*game.types_of(*game.everyone), *game.actions_of(*game.everyone))}

    def by_variable(*tables: Mapping[str, Fraction]) -> dict[Variable, Fraction]:
        return {variables[name]: value for table in tables for name, value in table.items()}

    def payment(i: int, types: Mapping[str, Fraction], actions: Mapping[str, Fraction]) -> Any:
        return payments.get(conditions.entry(i, by_variable(actions)), 0)

    def utility(i: int, types: Mapping[str, Fraction], actions: Mapping[str, Fraction]) -> Any:
        value = unpaid.numbers.lift(unpaid.utility(i, by_variable(types, actions)))
        return value.number - payment(i, types, actions) if value.defined else math.nan

    return {"utility": utility, "payment": payment}


def _formula(conditions: Conditions, payments: Payments) -> str:
    """Players who are all alike keep one rule, in their own actions and in what the others play."""
    game, choices = conditions.game, sorted({entry.own for entry in payments})
    own, theirs = list(game.actions), [name[:-1] + "j" for name in game.actions]
    if len(game.peers) == 1 and len(game.everyone) <= 2:
        cells: list[_Cell] = [((*entry.own, *itertools.chain(*entry.others[0])), x) for entry, x in payments.items()]
        return _decision_tree([*own, *(f"sum_others({name})" for name in theirs)], cells)
    if len(game.peers) == 1 and len(choices) <= _MOST_COUNTED:
        tests = (" and ".join(f"{name} = {x}" for name, x in zip(theirs, each, strict=True)) for each in choices)
        cells = [((*entry.own, *map(entry.others[0].count, choices)), x) for entry, x in payments.items()]
        return _decision_tree([*own, *(f"count_others({test})" for test in tests)], cells)
    names = ["i", *map(str, game.actions_of(*game.everyone))]
    if taken := game.declared.intersection(names):
        raise InputError(
            f"The new payment needs the name {min(taken)} for a player, but the game declares it. Rename it."
        )
    return _decision_tree(names, list(_for_each_player(conditions, payments)))


def _for_each_player(conditions: Conditions, payments: Payments) -> Iterator[_Cell]:
    game = conditions.game
    by_group = [sorted({x.own for x in payments if x.group == group}) for group in range(len(game.peers))]
    choices = {player: own for peers, own in zip(game.peers, by_group, strict=True) for player in peers}
    count = len(choices) * math.prod(map(len, choices.values()))
    require_at_most(count, MAX_PAYMENTS, "The number of payments to write", FEWER)
    for profile in itertools.product(*(choices[player] for player in game.everyone)):
        actions = dict(zip(game.actions_of(*game.everyone), itertools.chain(*profile), strict=True))
        for player in game.everyone:
            if (entry := conditions.entry(player, actions)) in payments:
                yield (player, *actions.values()), payments[entry]


def _decision_tree(quantities: Sequence[str], cells: Sequence[_Cell]) -> str:
    """Nested `if`s, which halve the values of each quantity in turn until the payment is the same for all."""
    first = cells[0][1]
    if all(payment == first for _, payment in cells):
        return str(first) if isinstance(first, Fraction) else as_typed(Trees().of(first))
    place = next(place for place in range(len(quantities)) if len({key[place] for key, _ in cells}) > 1)
    values = sorted({key[place] for key, _ in cells})
    middle = values[(len(values) - 1) // 2]
    below, above = (
        _decision_tree(quantities, [cell for cell in cells if (cell[0][place] <= middle) == side])
        for side in (True, False)
    )
    return below if below == above else f"if({quantities[place]} <= {middle}, {below}, {above})"


def as_toml(game: OneRoundGame) -> str:
    import tomlkit

    def item(value: Any) -> Any:
        if isinstance(value, Mapping):
            table = tomlkit.inline_table()
            table.update({key: item(each) for key, each in value.items()})
            return table
        if is_list(value):
            array = tomlkit.array()
            array.extend(map(item, value))
            return array
        return int(value) if isinstance(value, Integral) else value if type(value) is float else str(value)

    keys = {key: item(value) for key, value in game.tables.items() if key not in TABLES}
    tables = {key: {name: item(x) for name, x in game.tables[key].items()} for key in TABLES if key in game.tables}
    return tomlkit.dumps(keys | tables)
