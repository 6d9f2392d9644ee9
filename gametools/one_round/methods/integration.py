"""The exact mean of a utility over the others' uniform types, as a function of whatever else is unknown.

The utility is cut into cells, on each of which it is a polynomial. Then one type at a time is integrated between
the bounds that bind. Peers are taken in sorted order, which leaves few cells.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any

from gametools.formulas.intervals import Undecided
from gametools.one_round.claims import Gains
from gametools.one_round.methods.cells import BranchWalk, by_power, cells
from gametools.one_round.numbers.partial import Value
from gametools.one_round.numbers.terms import Condition, Terms, unknown
from gametools.one_round.play import Values
from gametools.one_round.setting import GameSetting
from gametools.prover.algebraic.polynomials import ONE, ZERO, Poly, added

Pieces = list[tuple[Sequence[Condition], Poly]]
"""The sum of polynomials, each of which counts where all its conditions hold."""


class ExactGains(Gains):
    """For `Terms`, whose unknowns lie in ``region``. Raises `Undecided` if an integral has no polynomial form.

    ``integrals`` keeps those that were worked out, and may be shared with another of the same region.
    """

    def __init__(
        self,
        setting: GameSetting,
        terms: Terms,
        region: Sequence[Condition] = (),
        integrals: dict[Any, Any] | None = None,
    ) -> None:
        super().__init__(setting, terms)
        self.terms, self.region, self.integrals = terms, region, {} if integrals is None else integrals

    def over_uniform_types(self, player: int, values: Values) -> Any:
        if not self.setting.uniform_others(player):
            return self.utility(player, values)
        key = (
            player,
            frozenset((name, each.number if isinstance(each, Value) else each) for name, each in values.items()),
        )
        if key not in self.integrals:
            self.integrals[key] = self._integrals(player, values)
        mean, undefined = map(self._summed, self.integrals[key])
        return self.numbers.wrap(mean, self.terms.compare(undefined, "="))

    def _summed(self, pieces: Pieces) -> Poly:
        terms = self.terms

        def counted(conditions: Sequence[Condition], value: Poly) -> Poly:
            truths = []
            for condition in conditions:
                truths.append(terms.compare(condition.parts[0], condition.op))
                if truths[-1] is False:
                    break
            return terms.choose(terms.every(truths), lambda: value, lambda: ZERO)

        return added(counted(*piece) for piece in pieces)

    def _integrals(self, player: int, values: Values) -> tuple[Pieces, Pieces]:
        """The mean utility, and the probability that it is undefined."""
        hidden = {each: unknown(str(each), is_integrated=True) for each in self.setting.uniform_others(player)}
        density, box = Fraction(1), []
        for variable, value in hidden.items():
            low, high = self.setting.ends[variable]
            density /= high - low
            box += [value - low, high - value]
        for group in self.setting.peers_without(player):
            alike: dict[tuple[Any, ...], list[Poly]] = {}
            for types in map(self.game.types_of, group):
                first = [hidden[each] for each in types if each in hidden][:1]
                alike.setdefault(tuple(map(values.get, types)), []).extend(first)
            for peers in alike.values():
                density *= math.factorial(len(peers))
                box += [upper - lower for lower, upper in pairwise(peers)]

        def utility(branch: BranchWalk) -> Value:
            gains = Gains(self.setting, branch)
            found = gains.utility(player, {**values, **{key: gains.numbers.wrap(x) for key, x in hidden.items()}})
            self.culprit = self.culprit or gains.culprit
            return gains.numbers.lift(found)

        given: list[Any] = [Terms().compare(side, ">") for side in box]
        found = list(cells(utility, self.region, given))
        mean: Pieces = [(cell, value.number * density) for cell, value in found if value.defined and value.number]
        undefined: Pieces = [(cell, ONE * density) for cell, value in found if not value.defined]
        if any(each.sources and each.kind != "random" for _, value in mean for each in value.atoms):
            raise Undecided("the utility is not a polynomial in the others' uniform types")
        for value in hidden.values():
            mean, undefined = (self._integrated(pieces, value) for pieces in (mean, undefined))
        return mean, undefined

    def _integrated(self, pieces: Pieces, variable: Poly) -> Pieces:
        (monomial,), found = variable.terms, list[tuple[Sequence[Condition], Poly]]()
        for conditions, value in pieces:
            lows, highs, rest = list[Poly](), list[Poly](), []
            for condition in conditions:
                if slope := condition.parts[0].terms.get(monomial):
                    bounds = lows if (slope > 0) == (condition.op == ">") else highs
                    bounds.append(variable - condition.parts[0] * (1 / slope))
                else:
                    rest.append(condition)
            found += cells(partial(_between, value, variable, lows, highs), self.region, rest)
        return _merged(found)


def _between(value: Poly, variable: Poly, lows: list[Poly], highs: list[Poly], branch: BranchWalk) -> Poly:
    """The integral of ``value`` over ``variable``, from the largest of the ``lows`` to the least of the ``highs``."""
    low, high = branch.maximum(*lows), branch.minimum(*highs)
    if not branch.compare(high - low, ">"):
        return ZERO
    powers = by_power(value, variable.atoms[0])
    return added(scale * (high ** (n + 1) - low ** (n + 1)) * Fraction(1, n + 1) for n, scale in powers.items())


def _merged(pieces: Iterable[tuple[Sequence[Condition], Poly]]) -> Pieces:
    groups: dict[frozenset[Condition], tuple[Sequence[Condition], Poly]] = {}
    for conditions, value in pieces:
        key = frozenset(conditions)
        groups[key] = conditions, value + groups.get(key, ((), ZERO))[1]
    return [piece for piece in groups.values() if piece[1]]
