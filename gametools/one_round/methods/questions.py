"""A goal as questions to the solver: is there a point above this level, or one at which a formula is undefined?"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from gametools.formulas.intervals import Undecided
from gametools.formulas.operators import is_transcendental
from gametools.formulas.tree import Node, apply, named
from gametools.one_round.claims import Gains
from gametools.one_round.game import Variable
from gametools.one_round.methods.boxes import Patch
from gametools.one_round.methods.bracket import GoalPoint
from gametools.one_round.methods.cells import can_hold, cells
from gametools.one_round.methods.integration import ExactGains
from gametools.one_round.methods.sampling import rounded
from gametools.one_round.numbers.arrays import FloatArrays
from gametools.one_round.numbers.slopes import Sloped, SlopeEnclosures, hull
from gametools.one_round.numbers.terms import Condition, Remembering, Terms, Trees, rounded_up, unknown
from gametools.one_round.play import Values
from gametools.one_round.setting import GameSetting, Goal
from gametools.prover.algebraic.polynomials import Poly, added
from gametools.prover.reals.encoding import Answer, Encoding
from gametools.prover.reals.search import refinements

_MOST_CASES, _MOST_CELLS = 200, 300


@dataclass
class Case:
    """A part of a goal's range: each variable has a fraction or an unknown, and those lie in ``region``.

    ``order`` has those of its conditions that only sort peers. ``bound`` is the least level that no point can pass.
    """

    setting: GameSetting
    goal: Goal
    values: dict[Variable, Fraction | Poly]
    region: list[Condition]
    order: Sequence[Condition] = ()
    integrals: dict[Any, Any] = field(default_factory=dict)
    cell_ratio: tuple[Poly, Poly, Any] | None = None
    can_split: bool = True
    bound: Fraction | None = None

    def ratio_in(self, terms: Terms) -> tuple[Poly, Poly, Any]:
        """The goal's numerator and denominator, and where they are defined."""
        gains = ExactGains(self.setting, terms, self.region, self.integrals)
        top, bottom = gains.ratio(self.goal, _wrapped(gains, self.values))
        return top.number, bottom.number, top.defined

    @cached_property
    def ratio(self) -> tuple[Poly, Poly, Any]:
        return self.cell_ratio or self.ratio_in(Terms())

    @cached_property
    def _trees(self) -> tuple[list[Node], Trees]:
        """What holds at each point that counts, and the writer of trees for such points."""
        known = list(map(Trees().of, [*self.region, self.ratio[2]]))
        trees = Trees(lambda fault: can_hold([*known, fault]))
        return [*known[:-1], trees.of(self.ratio[2])], trees

    @cached_property
    def _plain_trees(self) -> Trees:
        return Trees()

    def undefined(self) -> list[Node]:
        """Statements that hold where a formula is undefined, or none if that is plainly nowhere."""
        nowhere = self.ratio[2] is True
        return [] if nowhere else list(map(Trees().of, [*self.region, Terms().opposite(self.ratio[2])]))

    def above(self, level: Fraction, relation: str) -> list[Node]:
        """Statements that hold wherever the level is passed.

        Irrational constants slow the solver, so they are rounded up, unless the level is one that decides a verdict.
        """
        (known, trees), (top, bottom, _) = self._trees, self.ratio
        top = top if level in (0, self.setting.game.epsilon) or self.goal.is_calibration else rounded_up(top)
        return [*known, apply(">", trees.of(bottom), 0), apply(relation, trees.of(top), level * trees.of(bottom))]

    def passes_every_level(self) -> bool:
        """Whether it is proved that each level from 0 up is passed somewhere."""
        (known, trees), (top, bottom, _) = self._trees, self.ratio
        passes = apply(">", trees.of(top), named("the level") * trees.of(bottom))
        return Encoding([*known, passes]).holds_for_each("the level")

    def split(self) -> list["Case"]:
        """Its cells, on each of which the solver meets no condition; or itself if it is linear or has too many."""
        self.can_split = False
        if Encoding(self.above(Fraction(0), ">")).is_linear and not is_transcendental(self._trees[1].of(self.ratio[0])):
            return [self]
        found = list(itertools.islice(cells(self.ratio_in, self.region), _MOST_CELLS + 1))
        if len(found) > _MOST_CELLS:
            return [self]
        return [replace(self, region=[*self.region, *cell], cell_ratio=ratio) for cell, ratio in found]

    def on_box(self) -> Patch:
        """The gain on a box around the region. Raises `Undecided` if a range has no end."""
        gains, around, sides = Gains(self.setting, SlopeEnclosures()), dict[Variable, Any](), dict[str, Any]()
        for variable, value in self.values.items():
            own = self.setting.game.range_of(variable)
            if not (own.values or (own.low and own.high)):
                raise Undecided
            if isinstance(value, Poly):
                found = [gains.numbers.lift(*gains.means(each, [variable.player], around)) for each in own.limits]
                ends = [end for limit in found for end in limit.number.ends]
                sides[value.atoms[0].parts[0]] = min(ends), max(ends)
            around[variable] = gains.numbers.wrap(Sloped(hull(*ends), None)) if isinstance(value, Poly) else value
        limits = []
        for condition in self.region:
            if (side := _side(condition)) is not None:
                name, low, high = side
                sides[name] = max(low, sides[name][0]), min(high, sides[name][1])
            elif self.cell_ratio or condition not in self.order:  # the order of peers would only slow the boxes
                limits.append(self._plain_trees.of(condition))
        return Patch(self._plain_trees.of(self.ratio[0]), sides, limits)

    def in_floats(self, values: Values) -> tuple[Any, Any]:
        """The numerator and the denominator at sampled points. The latter is 0 at those of another case."""
        floats, (top, bottom, defined) = FloatArrays(), self.ratio
        own = [values[x].number == floats.number(y) for x, y in self.values.items() if isinstance(y, Fraction)]
        evaluator = Remembering(floats, {str(variable): value.number for variable, value in values.items()})
        top, bottom, defined = (evaluator.value(self._plain_trees.of(each)) for each in (top, bottom, defined))
        return top, bottom * floats.every([defined, *own])

    def point(self, model: Mapping[str, Fraction]) -> GoalPoint | None:
        near = {
            variable: value if isinstance(value, Fraction) else model.get(value.atoms[0].parts[0], Fraction(0))
            for variable, value in self.values.items()
        }
        values = rounded(self.setting, near, None)
        return None if values is None else GoalPoint(self.goal, values)


def _side(condition: Condition) -> tuple[str, Any, Any] | None:
    """The name and the ends, if it only compares one unknown with a number."""
    if condition.op not in ("<", "<=", "=", ">=", ">"):
        return None
    end = -condition.parts[0].terms.get((), Fraction(0))
    if (own := (condition.parts[0] + end).lone) is None or own.kind != "fixed":
        return None
    return own.parts[0], -math.inf if "<" in condition.op else end, math.inf if ">" in condition.op else end


def answers(statements: list[Node]) -> Iterator[tuple[Answer, bool]]:
    """The solver's answers at ever more effort, each with whether a model is sure to meet the statements."""
    if is_transcendental(statement := apply("and", *statements)):
        yield from ((answer, False) for answer in refinements(statement))
        raise Undecided("the known facts about exp and log do not settle it")
    encoding = Encoding(statements)
    for attempt in itertools.count():
        effort = 4 ** min(attempt + 1, 10) if encoding.is_linear else 2 ** min(attempt // 3, 20)
        yield encoding.solve(effort=effort, attempt=attempt, by_simplex=True), True


def cases(setting: GameSetting, goal: Goal) -> Iterator[Case]:
    """They cover the goal's range, up to the order of peers.

    Finite variables get a case for each value if they are few. Otherwise only the player's own types do, and the
    solver chooses the rest.
    """
    game, freedom = setting.game, setting.freedom(goal)
    finite = [each for each in freedom.variables if game.range_of(each).values]
    if math.prod(len(game.range_of(each).values) for each in finite) > _MOST_CASES:
        finite = [each for each in freedom.own if each in setting.chances]
    for choice in itertools.product(*(range(len(game.range_of(each).values)) for each in finite)):
        case = _case(setting, goal, dict(zip(finite, choice, strict=True)))
        for group in freedom.groups:
            for peers in zip(*group, strict=True):
                case = _pooled(case, peers)
        # Peers can change places, so it is enough to take them in order.
        terms, order = Terms(), []
        for group in freedom.groups:
            columns = ([Poly.of(case.values[each]) for each in peers] for peers in zip(*group, strict=True))
            firsts = next((column for column in columns if len(set(column)) > 1), [])
            order += [terms.compare(b - a, ">=") for a, b in itertools.pairwise(firsts)]
        if not any(each is False for each in order):
            case.order = [each for each in order if isinstance(each, Condition)]
            case.region += case.order
            yield case


def _case(setting: GameSetting, goal: Goal, chosen: dict[Variable, int]) -> Case:
    """Where the ``chosen`` variables take the value with that index."""
    terms, values, region = Terms(), dict[Variable, Fraction | Poly](), []
    gains = Gains(setting, terms)
    for variable in setting.freedom(goal).variables:
        own, value = setting.game.range_of(variable), unknown(str(variable))
        formulas = [own.values[chosen[variable]]] if variable in chosen else own.limits
        known = _wrapped(gains, values)
        limits = [gains.numbers.lift(*gains.means(each, [variable.player], known)).number for each in formulas]
        if variable in chosen and limits[0].constant is not None:
            value = limits[0].constant
        elif own.values:
            region.append(terms.some([terms.compare(value - each, "=") for each in limits]))
        else:
            signs = [">="] * bool(own.low) + ["<="] * bool(own.high)
            region += [terms.compare(value - each, sign) for each, sign in zip(limits, signs, strict=True)]
        values[variable] = value
    return Case(setting, goal, values, region)


def _pooled(case: Case, peers: tuple[Variable, ...]) -> Case:
    """If nothing changes when these peers all take their mean, which is in their range, one unknown serves for all."""
    if len(peers) < 2 or case.setting.game.range_of(peers[0]).values:
        return case
    limiting = {
        name for each in case.values if each.player == peers[0].player for name in case.setting.limiting_types(each)
    }
    if peers[0].name in limiting or case.setting.limiting_types(peers[0]):
        return case
    mean = added(Poly.of(case.values[each]) for each in peers) * Fraction(1, len(peers))
    if replace(case, values=case.values | dict.fromkeys(peers, mean)).ratio != case.ratio:
        return case
    dropped = {Poly.of(case.values[each]).atoms[0] for each in peers[1:]}
    region = [each for each in case.region if each.op == "or" or dropped.isdisjoint(each.parts[0].atoms)]
    return replace(case, values=case.values | dict.fromkeys(peers, case.values[peers[0]]), region=region)


def _wrapped(gains: Gains, values: dict[Variable, Fraction | Poly]) -> dict[Variable, Any]:
    return {key: value if isinstance(value, Fraction) else gains.numbers.wrap(value) for key, value in values.items()}
