"""The largest gain over intervals: the solver is asked for a point above one level after another.

The largest gain may be a limit that no point reaches, so the question is always for more than a level, and never for
a maximiser. Each level is the simplest fraction that will do, so a rational answer is found exactly.
If the solver is slow, `boxes` get a turn.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from gametools.formulas.intervals import NoValue, Undecided
from gametools.formulas.tree import Node
from gametools.one_round.methods.boxes import peak
from gametools.one_round.methods.bracket import GoalBracket
from gametools.one_round.methods.questions import Case, answers, cases
from gametools.one_round.methods.replay import with_point
from gametools.one_round.methods.sampling import rounded, sampled
from gametools.one_round.play import Values
from gametools.one_round.setting import GameSetting, Goal
from gametools.prover.algebraic.polynomials import Unsupported, forget_atoms
from gametools.prover.reals.encoding import start_afresh

WIDTH = Fraction(1, 10**10)
FARTHEST = 10**12
_SHARE_FOR_SAMPLING, _SHARE_FOR_INTEGRALS, _SHARE_BEFORE_BOXES, _SHARE_FOR_BOXES = 0.3, 0.1, 0.15, 0.35  # of the time
_DIGITS = 30
_MOST_MOVED = 12
_QUICK_ROUNDS = 3


def narrowed(
    setting: GameSetting, goals: list[Goal], floor: Fraction, level: Fraction, seconds: float
) -> Iterator[GoalBracket]:
    """Ever better brackets on the largest gain above ``floor``. The first question is whether it passes ``level``.

    It shares the ``seconds`` among its methods, but the last of them may never end.
    """
    start_afresh()
    forget_atoms()
    found, started = GoalBracket(floor), time.process_time()
    is_integrated = any(map(setting.is_integrated, goals))
    if is_integrated and not goals[0].is_calibration:
        yield (found := _bounded_pointwise(setting, goals, found, level))
        if found.high == floor:
            return
    for done, goal in enumerate(goals, start=1):
        yield (found := sampled(setting, goal, found, started + _SHARE_FOR_SAMPLING * seconds * done / len(goals)))
    search = _Search(setting, goals, found, "integration and Z3" if is_integrated else "Z3")
    try:
        yield from search.run(level, seconds)
    except (Undecided, Unsupported) as error:
        yield replace(search.found, obstacle=str(error) or "the solver cannot take its numbers")


def _bounded_pointwise(setting: GameSetting, goals: list[Goal], found: GoalBracket, level: Fraction) -> GoalBracket:
    """What no types of the others pass, their average does not. That needs no integral."""
    search = _Search(setting, [goal._replace(is_pointwise=True) for goal in goals], found, "", _QUICK_ROUNDS)
    with suppress(Undecided, Unsupported):
        if not search.is_ever_undefined():
            for high in sorted({found.low, level}):
                if not search.is_passed(high):
                    return replace(found, high=high, method="Z3, at any types of the others")
    return found


def simplest(low: Fraction, high: Fraction) -> Fraction:
    """The fraction from ``low`` to ``high`` with the least denominator."""
    if (whole := math.ceil(low)) <= high:
        return Fraction(whole)
    return whole - 1 + 1 / simplest(1 / (high - whole + 1), 1 / (low - whole + 1))


def is_simple(value: Fraction) -> bool:
    """Whether it is too simple to lie in a finished bracket by chance."""
    return value.denominator**2 * WIDTH * min(abs(value), Fraction(1)) < 1e-2


def _beside_simple_values(values: Values) -> Values:
    """For a point near a limit: each value that is almost simple moves to a few steps of 10⁻¹² from there, in order."""
    gaps = {key: value - value.limit_denominator(1_000) for key, value in values.items()}
    sizes = sorted({0, *(abs(gap) for gap in gaps.values() if abs(gap) < 1e-8)})
    steps = {key: sizes.index(abs(gap)) * (1 if gap > 0 else -1) for key, gap in gaps.items() if abs(gap) in sizes}
    return {**values, **{key: values[key] - gaps[key] + Fraction(step, 10**12) for key, step in steps.items()}}


class _Search:
    def __init__(
        self, setting: GameSetting, goals: list[Goal], found: GoalBracket, method: str, rounds: float = math.inf
    ):
        self.setting, self.goals, self.found, self.method, self.rounds = setting, goals, found, method, rounds
        self.cases: list[Case] = []
        self.until = math.inf
        """The CPU time at which a question that is still open raises `Undecided`."""

    @property
    def floor(self) -> Fraction:
        """Some point reaches it."""
        return self.found.low if self.found.passed is None else max(self.found.low, self.found.passed)

    @property
    def width(self) -> Fraction:
        """A small gain is still given to ten digits."""
        return WIDTH * min(max(abs(self.floor), WIDTH), Fraction(1))

    def run(self, first_level: Fraction, seconds: float) -> Iterator[GoalBracket]:
        self.is_ever_undefined()
        yield self.found
        integrated = [case for case in self.cases if self.setting.is_integrated(case.goal)]
        for case in integrated:  # a search of the exact integral spares most of the questions
            until = time.process_time() + _SHARE_FOR_INTEGRALS * seconds / len(integrated)
            self.found = sampled(self.setting, case.goal, self.found, until, case.in_floats)
            yield self.found
        try:
            yield from self._ask(first_level, _SHARE_BEFORE_BOXES * seconds)
        except Undecided:
            self._bound_by_boxes(time.process_time() + _SHARE_FOR_BOXES * seconds)
            yield self.found
            high = self.found.high
            if high is None or high - self.floor > WIDTH or self.floor <= first_level < high:
                yield from self._ask(first_level)
        self.until = math.inf
        if self.found.high is None:
            is_endless = self.goals[0].is_calibration and any(case.passes_every_level() for case in self.cases)
            obstacle = "it has no limit" if is_endless else "it passes 10^12, and may have no limit"
            yield replace(self.found, obstacle=obstacle, is_endless=is_endless)
            return
        self._simplify_witness()
        yield self.found
        # A simple bound is most often attained. Near an irrational gain the question would be hard, and of no use.
        if self.found.low < (high := self.found.high) and is_simple(high):
            self._find(lambda case: case.above(high, ">="), self.cases, lambda: True)
            self._simplify_witness()
            yield self.found

    def _ask(self, first_level: Fraction, patience: float = math.inf) -> Iterator[GoalBracket]:
        """Raises `Undecided` if one level takes more CPU seconds than the ``patience``."""
        for level in self._levels(first_level):
            if self.floor <= level and (self.found.high is None or level < self.found.high):
                self.until = time.process_time() + patience
                self.is_passed(level)
                yield self.found

    def _bound_by_boxes(self, until: float) -> None:
        if self.goals[0].is_calibration:
            return
        settled = self.floor + self.width
        cases = [case for case in self.cases if case.bound is None or case.bound > settled]
        try:
            functions = [case.on_box() for case in cases]
        except NoValue:
            return
        index, found = peak(functions, self.found.low, WIDTH / 2, until)
        if found.place and (point := cases[index].point(found.place)):
            self.found = with_point(self.found, self.setting, point)
        if not isinstance(found.bound, Fraction):
            return
        bound = max([found.bound, *(x.bound for x in self.cases if x.bound is not None and x.bound <= settled)])
        if self.found.witness and self.found.low > bound:
            raise RuntimeError(f"A witness gains {self.found.low}, past the proved bound {bound}.")
        high = simplest(bound := max(bound, self.found.low), bound + WIDTH / 10)
        if self.found.high is None or high < self.found.high:
            self.found = replace(self.found, high=high, method="intervals")

    def _levels(self, first: Fraction) -> Iterator[Fraction]:
        yield first
        yield simplest(self.floor, self.floor + self.width)  # the search may have come that close
        while self.found.high is None and self.floor < FARTHEST:
            yield Fraction(10 * math.floor(abs(self.floor)) + 1)
        while self.found.high is not None and (gap := self.found.high - self.floor) > self.width:
            yield simplest(self.floor + gap / 3, self.found.high - gap / 3)
        if self.found.high is not None:
            yield simplest(self.floor, self.found.high)

    def is_ever_undefined(self) -> bool:
        """The first question, without which no bound is given."""
        self.cases = [case for goal in self.goals for case in cases(self.setting, goal)]
        if self.found.undefined is None:
            self._find(Case.undefined, self.cases, lambda: self.found.undefined is not None, marks_undefined=True)
        return self.found.undefined is not None

    def is_passed(self, level: Fraction) -> bool:
        unbounded = [case for case in self.cases if case.bound is None or case.bound > level]
        is_passed = self._find(lambda case: case.above(level, ">"), unbounded, lambda: self.found.low > level, level)
        known = replace(self.found, passed=level) if is_passed else replace(self.found, high=level, method=self.method)
        if known.high is not None and known.low > known.high:
            raise RuntimeError(f"A witness gains {known.low}, past the proved bound {known.high}.")
        self.found = known
        return is_passed

    def _find(
        self,
        statements: Callable[[Case], list[Node]],
        among: list[Case],
        is_confirmed: Callable[[], bool],
        level: Fraction | None = None,
        marks_undefined: bool = False,
    ) -> bool:
        """Whether the statements hold somewhere. The cases take turns, and each that is settled gets the ``level``."""
        waiting = [(case, answers(own), 1) for case in among if (own := statements(case))]
        while waiting:
            case, attempts, turn = waiting.pop(0)
            answer, is_sure = next(attempts)
            if answer.status == "unsat":
                case.bound = case.bound if level is None else level
                continue
            if answer.status == "sat":
                if point := case.point(answer.rounded(_DIGITS)):
                    self.found = with_point(self.found, self.setting, point)
                if is_sure and marks_undefined and not is_confirmed():
                    if point is None:
                        raise Undecided("a formula is undefined at some irrational point")
                    self.found = replace(self.found, undefined=point)
                if is_sure or is_confirmed():
                    return True
            if turn >= self.rounds or time.process_time() > self.until:
                raise Undecided
            if answer.status == "unknown" and case.can_split and self.rounds == math.inf:
                parts = case.split()
                self.cases = [each for each in self.cases if each is not case] + parts
                if parts[0] is not case:
                    waiting += [(part, answers(own), 1) for part in parts if (own := statements(part))]
                    continue
            waiting.append((case, attempts, turn + 1))
        return False

    def _simplify_witness(self) -> None:
        """Round it, as far as that loses next to nothing. Points that were found are far out, or long fractions."""
        if self.found.witness is None:
            return
        values = self.found.witness.values
        coarse, fine = ([(values, 10**digits) for digits in each] for each in ((0, 1, 2, 3, 4), (6, 9, 11)))
        self._take_first([*coarse, (_beside_simple_values(values), None), *fine])
        for key in [key for key, value in values.items() if abs(value) > 10][:_MOST_MOVED]:
            values = self.found.witness.values
            nearer = (Fraction(round(max(-end, min(values[key], end)))) for end in (10, 1_000))
            self._take_first([({**values, key: each}, None) for each in nearer])

    def _take_first(self, targets: list[tuple[Values, int | None]]) -> None:
        """As the witness, the first of these points that gains as much once it is rounded to its denominator."""
        found, high = self.found, self.found.high
        if found.witness is None or high is None:
            return
        least = found.low if found.low == high else min(found.low, high - 2 * self.width)
        if found.low > self.setting.game.epsilon >= least:
            least = found.low
        for target, denominator in targets:
            if (near := rounded(self.setting, target, denominator)) == found.witness.values:
                return
            if near is not None:
                point = found.witness._replace(values=near)
                if (new := with_point(replace(found, low=least - self.width), self.setting, point)).low >= least:
                    self.found = new
                    return
