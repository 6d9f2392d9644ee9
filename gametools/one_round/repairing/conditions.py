"""A finite game's claims, as linear conditions on one payment for each player and profile of actions.

Peers share their payments. That loses nothing, as the average of a solution over their orders is a solution too.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from gametools.base.errors import InputError, require_at_most
from gametools.formulas.intervals import Undecided
from gametools.one_round.claims import ArrayGains, Gains
from gametools.one_round.game import Variable
from gametools.one_round.methods.bracket import GoalPoint
from gametools.one_round.methods.enumeration import FiniteGoal, entries
from gametools.one_round.methods.replay import replayed
from gametools.one_round.numbers.arrays import Arrays, Irrationals, Rationals
from gametools.one_round.play import Values
from gametools.one_round.repairing.linear_program import Inequality, Number
from gametools.one_round.setting import FEWER, GameSetting, Goal
from gametools.one_round.witness import undefined_in_words

MAX_PAYMENTS = 20_000
MAX_ENTRIES = 1_000_000

Choice = tuple[Fraction, ...]
"""One player's actions."""


class PaymentEntry(NamedTuple):
    """What a payment depends on: the payer's group of peers, its ``own`` actions, and the others' by group, sorted."""

    group: int
    own: Choice
    others: tuple[tuple[Choice, ...], ...]


class UnpaidGains(Gains):
    """With each payment handed back."""

    def utility(self, player: int, values: Values) -> Any:
        paid = self.means(self.game.payment, [player], values) if self.game.payment else []
        return self.numbers.add(super().utility(player, values), *paid)


class _UnpaidArrayGains(UnpaidGains, ArrayGains):
    pass


class Conditions(GameSetting):
    """``rows`` are the conditions, each from one of the ``points``. An unknown is a place in ``entries``."""

    @property
    def alike(self) -> list[list[int]]:
        """A new payment may tell apart any who are not peers."""
        return self.game.peers

    def used(self, player: int, are_truthful: bool) -> set[Variable]:
        """A new payment may depend on every action."""
        everything = self.game.types_of if are_truthful else self.game.actions_of
        return super().used(player, are_truthful) | {*everything(*self.game.everyone)}

    def build(self, claims: tuple[str, ...]) -> None:
        goals = [goal for claim in claims for goal in self.goals(claim)]
        require_at_most(sum(entries(self, goal) for goal in goals), MAX_ENTRIES, "The size of repair's program", FEWER)
        self.entries: dict[PaymentEntry, int] = {}
        self.revenue: dict[int, Fraction] = defaultdict(Fraction)
        self.rows: list[Inequality] = []
        self.points: list[GoalPoint] = []
        self._truthful: dict[Any, Choice] = {}
        self._expected: dict[Any, dict[Any, Fraction]] = {}
        for goal in goals:
            for point, gain in self._gains(goal):
                coefficients = {place: each for place, each in self._payments_in_gain(point).items() if each}
                if coefficients or gain:
                    self.rows.append(Inequality(coefficients, self.game.epsilon - gain))
                    self.points.append(point)
        require_at_most(len(self.entries), MAX_PAYMENTS, "The number of payments to choose", FEWER)

    def entry(self, player: int, values: Values) -> PaymentEntry:
        """That of the player's payment. Whoever has no action in ``values`` is truthful."""
        group = next(place for place, peers in enumerate(self.game.peers) if player in peers)
        return PaymentEntry(group, self._choice(player, values), self._others_choices(player, values))

    def _others_choices(self, player: int, values: Values) -> tuple[tuple[Choice, ...], ...]:
        return tuple(tuple(sorted(self._choice(x, values) for x in peers if x != player)) for peers in self.game.peers)

    def _choice(self, player: int, values: Values) -> Choice:
        actions = self.game.actions_of(player)
        if actions[0] in values:
            return tuple(values[each] for each in actions)
        key = player, *(values[each] for each in self.game.types_of(player))
        if key not in self._truthful:
            formulas = filter(None, (self.game.range_of(each).truthful for each in actions))
            self._truthful[key] = tuple(self.fraction(formula, player, values) for formula in formulas)
        return self._truthful[key]

    def _place(self, entry: PaymentEntry) -> int:
        return self.entries.setdefault(entry, len(self.entries))

    def _gains(self, goal: Goal) -> Iterator[tuple[GoalPoint, Number]]:
        """Each point of the goal, with its gain if nobody paid anything."""
        try:
            grid, gains = self._table(goal, Rationals())
        except Undecided:
            try:
                grid, gains = self._table(goal, Irrationals())
            except Undecided:
                raise InputError("A condition compares irrational numbers that could not be told apart.") from None
        for row, others in enumerate(map(grid.others.at, range(grid.others.size))):
            for own, gain in zip(grid.options, gains[:, row], strict=True):
                point = GoalPoint(goal, dict(zip(grid.own, own, strict=True)) | others)
                if not goal.is_interim or self.has_expectation(point.values):
                    yield point, gain

    def _table(self, goal: Goal, arrays: Arrays) -> tuple[FiniteGoal, Any]:
        grid = FiniteGoal(self, goal, arrays)
        gains, rows = _UnpaidArrayGains(self, arrays, len(grid.options)), np.arange(grid.others.size)
        gain = gains.numbers.lift(Fraction(0) if goal.player is None else gains.gain(goal, grid.values(rows)))
        if not np.all(gain.defined):
            point = grid.first(np.logical_not(gain.defined), rows)
            fault = replayed(self, point)
            raise InputError(f"repair needs every utility, but {undefined_in_words(point, fault)}.")
        table = np.broadcast_to(arrays.entries(gain.number), (*grid.index.shape[:2], len(rows)))
        return grid, table.reshape(-1, len(rows))

    def _payments_in_gain(self, point: GoalPoint) -> dict[int, Fraction]:
        """How much of each payment adds to the point's gain."""
        (claim, player, *_), values = point
        found: dict[int, Fraction] = defaultdict(Fraction)
        if player is None:
            for each in self.game.everyone:
                found[self._place(self.entry(each, values))] -= 1
            return found
        types = {each: values[each] for each in self.game.types_of(player)}
        group = next(place for place, peers in enumerate(self.game.peers) if player in peers)
        truthful, played = self._choice(player, types), self._choice(player, values)
        faced = {self._others_choices(player, values): Fraction(1)} if claim == "dsic" else self._faced(player, types)
        total = sum(faced.values())
        for others, chance in faced.items():
            found[place := self._place(PaymentEntry(group, truthful, others))] += chance / total
            if claim == "ir":  # every repair has these rows, one for each type
                self.revenue[place] += len(self.game.peers[group]) * self._own_chance(types) * chance
            else:
                found[self._place(PaymentEntry(group, played, others))] -= chance / total
        return found

    def _faced(self, player: int, types: Values) -> dict[Any, Fraction]:
        """The others' truthful actions with their chances, which under a joint prior include that of the ``types``."""
        key = player, *(types.values() if self.joint else ())
        if key not in self._expected:
            profiles, self._expected[key] = self.others(player), defaultdict(Fraction)
            for row, others in enumerate(map(profiles.at, range(profiles.size))):
                if all(others.get(each, value) == value for each, value in types.items()):
                    self._expected[key][self._others_choices(player, others)] += profiles.weight_at(row)
        return self._expected[key]

    def _own_chance(self, types: Values) -> Fraction:
        """That of those ``types`` which are independent."""
        correlated = self.joint.members[0] if self.joint else ()
        return math.prod(
            (self.chances[x][value] for x, value in types.items() if x not in correlated), start=Fraction(1)
        )
