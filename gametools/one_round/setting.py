"""A game whose symbols all have numbers: its prior, and which variables each claim ranges over."""

import itertools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from gametools.base.errors import InputError, require_at_most
from gametools.formulas.arithmetic import Exact, NumberSystem
from gametools.formulas.intervals import NoValue
from gametools.formulas.tree import Node
from gametools.one_round.game import OneRoundGame, Variable
from gametools.one_round.game_file import within
from gametools.one_round.numbers.arrays import FloatArrays
from gametools.one_round.numbers.partial import Partial, Value
from gametools.one_round.play import OneRoundPlay, Values
from gametools.one_round.profiles import Factor, Profiles
from gametools.one_round.structure import degree_in_draws, require_small

MAX_OPTIONS = 100_000
MAX_PROFILES_TIMES_PLAYERS = 30_000_000
FEWER = "Use fewer players or values, or players that are alike."


class Goal(NamedTuple):
    """What is maximised: a ``claim``'s gain for one ``player``, or for none if it is about them all.

    Besides the game's claims there are "welfare", the sum of the utilities, and "range", which is 1 where a truthful
    action is out of its range.

    Attributes
    ----------
    is_pointwise
        The others' types are free, and not averaged over. That gain bounds the average one.
    is_calibration
        In place of the gain, the least constant that brings it down to ε.
    """

    claim: str
    player: int | None = None
    is_pointwise: bool = False
    is_calibration: bool = False

    @property
    def is_interim(self) -> bool:
        return self.claim in ("bic", "ir") and not self.is_pointwise


class Freedom(NamedTuple):
    """The variables of a goal: the player's ``own``, and those of each other player, in groups of peers."""

    own: list[Variable]
    groups: list[list[list[Variable]]]

    @property
    def variables(self) -> list[Variable]:
        """Each player's types come before its actions."""
        return [*self.own, *(variable for group in self.groups for member in group for variable in member)]


class GameSetting:
    """Making one refuses a game that cannot be played, or is past a limit.

    Attributes
    ----------
    chances
        For each finite type, each of its values with its probability, unless that is in ``joint``.
    ends
        For each uniform type, its low and high.
    joint
        The joint prior, on the rows that have some probability.
    """

    def __init__(self, game: OneRoundGame) -> None:
        self.game = game
        unvalued = [name for name in game.symbols if name not in (*game.parameters, *game.types)]
        if unvalued := [str(game.players)] * (game.count is None) + unvalued:
            raise InputError(
                f"Only derive takes symbols with no value. Give a number for {', '.join(unvalued)} under "
                f"[parameters], or with --set parameters.{unvalued[0]}=VALUE."
            )
        if game.has_function and not game.is_finite:
            raise InputError("A function can be a utility or payment only if every type and action has its values.")
        self.is_quadratic = degree_in_draws(game) <= 2
        require_small(game)
        self.chances: dict[Variable, dict[Fraction, Fraction]] = {}
        self.ends: dict[Variable, tuple[Fraction, Fraction]] = {}
        for variable in game.types_of(*game.everyone):
            with within(f"types.{variable.name}"):
                self._read_type(variable)
        with within("joint"):
            self.joint = self._joint() if game.joint else None
        self._used: dict[tuple[int, bool], set[Variable]] = {}
        self._others: dict[int, Profiles] = {}
        for goal in self.goals("bic"):
            assert goal.player is not None
            profiles = self.others(goal.player).size * len(game.everyone)
            require_at_most(profiles, MAX_PROFILES_TIMES_PLAYERS, "Profiles of the others' types × players", FEWER)

    def numbers(self, base: NumberSystem) -> Partial:
        return Partial(base, self.is_quadratic)

    def fraction(self, formula: Node, player: int, values: Values | None = None) -> Fraction:
        """The value of a formula that must be rational."""
        try:
            value = OneRoundPlay(self.game, self.numbers(Exact()), values or {}).mean(formula, player)
        except NoValue:
            value = None
        if isinstance(value, Value):
            value = value.number if value.defined is True else None
        if not isinstance(value, Fraction):
            raise InputError(f"{formula.text[:100]} must be a rational number, but is irrational or undefined.")
        return value

    def _read_type(self, variable: Variable) -> None:
        own = self.game.range_of(variable)
        numbers = [self.fraction(each, variable.player) for each in own.limits]
        if not own.values:
            if numbers[0] >= numbers[1]:
                raise InputError(f"low must be below high. For one value, write values = [{numbers[0]}].")
            self.ends[variable] = numbers[0], numbers[1]
            return
        if len(set(numbers)) < len(numbers):
            raise InputError(f"it lists the value {max(numbers, key=numbers.count)} twice.")
        chances = [self.fraction(each, variable.player) for each in own.probabilities]
        _require_distribution(chances := chances or [Fraction(1, len(numbers))] * len(numbers))
        self.chances[variable] = dict(zip(numbers, chances, strict=True))

    def _joint(self) -> Factor:
        variables, rows = list(self.game.joint[0].types), {}
        for place, row in enumerate(self.game.joint, start=1):
            values = tuple(self.fraction(row.types[variable], variable.player) for variable in variables)
            for variable, value in zip(variables, values, strict=True):
                if value not in self.chances[variable]:
                    raise InputError(f"row {place} has {variable} = {value}, which is not among that type's values.")
            if values in rows:
                raise InputError(f"row {place} repeats the types of an earlier row.")
            rows[values] = self.fraction(row.probability, 0)
        _require_distribution(list(rows.values()))
        return Factor([variables], [row for row in rows if rows[row]], [each for each in rows.values() if each])

    def has_expectation(self, types: Values) -> bool:
        """Whether one player's ``types`` have some probability, if the prior is joint."""
        if self.joint is None:
            return True
        rows = (zip(self.joint.members[0], row, strict=True) for row in self.joint.options)
        return any(all(types.get(variable, value) == value for variable, value in row) for row in rows)

    def goals(self, claim: str) -> list[Goal]:
        """One player stands for its peers."""
        return [Goal(claim)] if claim in ("budget", "welfare") else [Goal(claim, own[0]) for own in self.game.peers]

    @property
    def alike(self) -> list[list[int]]:
        """The groups within which the others can change places, as far as one player's gain goes."""
        return self.game.lookalikes

    def peers_without(self, player: int) -> list[list[int]]:
        return [rest for group in self.alike if (rest := [each for each in group if each != player])]

    def used(self, player: int, are_truthful: bool) -> set[Variable]:
        """The variables on which the player's utility can depend, when the others ``are_truthful`` or when not."""
        game = self.game
        given = [*game.types_of(*game.everyone), *game.actions_of(*([player] if are_truthful else game.everyone))]
        if game.has_function:
            return set(given)
        if (player, are_truthful) not in self._used:
            # With floats for values, both branches of every condition are evaluated.
            numbers = self.numbers(FloatArrays())
            play = OneRoundPlay(game, numbers, dict.fromkeys(given, numbers.wrap(np.float64(1))))
            with np.errstate(all="ignore"):
                for formula in game.payoff, game.payment:
                    if isinstance(formula, Node):
                        play.mean(formula, player)
            self._used[player, are_truthful] = play.used
        return self._used[player, are_truthful]

    def uniform_others(self, player: int) -> list[Variable]:
        """The others' uniform types that the player's expected utility averages over."""
        return [each for each in self.ends if each.player != player and each in self.used(player, True)]

    def is_integrated(self, goal: Goal) -> bool:
        return goal.player is not None and goal.is_interim and bool(self.uniform_others(goal.player))

    def others(self, player: int) -> Profiles:
        """The others' finite types that it averages over. Under a joint prior, the rows have its own too."""
        if player not in self._others:
            correlated = self.joint.members[0] if self.joint else ()
            free = (self.used(player, True) & self.chances.keys()) - {*correlated}
            factors = [self.joint] if self.joint else []
            for group in self.peers_without(player):
                members = [[each for each in self.game.types_of(peer) if each in free] for peer in group]
                likely = [[item for item in self.chances[each].items() if item[1]] for each in members[0]]
                options = _product(likely)
                chances = [math.prod((chance for _, chance in option), start=Fraction(1)) for option in options]
                factors.append(Factor(members, [[value for value, _ in option] for option in options], chances))
            self._others[player] = Profiles(factors)
        return self._others[player]

    def freedom(self, goal: Goal) -> Freedom:
        game, player = self.game, goal.player
        if player is None:
            of_one = game.types_of if goal.claim == "budget" else game.actions_of
            return Freedom([], [[of_one(peer) for peer in group] for group in game.peers if of_one(0)])
        own = game.types_of(player) + game.actions_of(player) * (goal.claim in ("bic", "dsic"))
        if goal.claim != "dsic" and not goal.is_pointwise:
            return Freedom(own, [])
        used = set(self.used(player, goal.is_pointwise))
        for action in [each for each in used if each.name in game.actions]:
            used |= {Variable(name, action.player) for name in self.limiting_types(action)}
        members = {x: [v for v in game.types_of(x) + game.actions_of(x) if v in used] for x in game.everyone}
        groups = [[members[peer] for peer in group] for group in self.peers_without(player)]
        return Freedom(own, [group for group in groups if group[0]])

    def limiting_types(self, variable: Variable) -> set[str]:
        """The types on which an action's range depends."""
        nodes = self.game.reached(self.game.range_of(variable).limits)
        return {node.symbol.stem for node in nodes} & self.game.types.keys()

    def values_of(self, variable: Variable, types: Values) -> list[Fraction]:
        """A finite variable's, where its player has these ``types``."""
        if variable in self.chances:
            return list(self.chances[variable])
        with within(f"actions.{variable.name}.values"):
            return [self.fraction(each, variable.player, types) for each in self.game.range_of(variable).values]

    def options(self, variables: Sequence[Variable]) -> list[tuple[Fraction, ...]]:
        """Every choice of one player's finite variables, the last changing fastest."""
        types = [each for each in variables if each in self.chances]
        _require_few(len(self.game.range_of(each).values) for each in variables)
        found = []
        for own in _product([self.chances[each] for each in types]):
            given = dict(zip(types, own, strict=True))
            found += [own + rest for rest in _product([self.values_of(x, given) for x in variables[len(types) :]])]
        return found


def _require_few(counts: Iterable[int]) -> None:
    require_at_most(math.prod(counts), MAX_OPTIONS, "One player's combinations of types and actions", "Use fewer.")


def _product(lists: Sequence[Sequence] | Sequence[dict]) -> list[tuple]:
    _require_few(map(len, lists))
    return list(itertools.product(*lists))


def _require_distribution(chances: list[Fraction]) -> None:
    if min(chances) < 0:
        raise InputError(f"the probability {min(chances)} is negative.")
    if (total := sum(chances)) != 1:
        raise InputError(f'the probabilities add up to {total}, and not to 1. Write a third as "1/3".')
