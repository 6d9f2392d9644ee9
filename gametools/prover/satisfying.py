"""Find a point where a statement holds, or show that there is none.

Several methods share the time, each as a generator that yields None after a turn without an answer.
A point counts only once it has been substituted back.
"""

import itertools
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any, Literal

import z3

from gametools.formulas import syntax
from gametools.formulas.intervals import Undecided
from gametools.formulas.syntax import Number, Power, Statement
from gametools.prover import exponentials
from gametools.prover.encoding import Encoding, is_high_power
from gametools.prover.nlsat import nlsat
from gametools.prover.points import Point, TermPoint, is_true, point_of, solve_equations

_SIMPLE_VALUES = tuple(map(Fraction, ("0", "1", "-1", "2", "-2", "1/2", "-1/2", "3", "1/10", "10")))
_NODES_SPENT_ON_SIMPLE_POINTS = 5_000
_FIRST_ATTEMPT_MILLISECONDS = 250
_DESCENTS = 8
_LARGEST_DESCENT = 50_000  # nodes times symbols
_REFINEMENTS = 150
_HEAD_START_SECONDS = 0.1
_MOST_HIDDEN_POWERS = 8
_MANY_ROOTS = 3

_Turns = Iterator[Point | Literal["nowhere"] | None]


def satisfy(statement: Statement) -> Point | None:
    """A point where the statement holds, or None if there is provably none. It may never return.

    Raises `Undecided` if every method gives up.
    """
    search = _Search(statement)
    if not search.names:
        with suppress(Undecided):
            return TermPoint({}) if is_true(statement) else None
    if point := search.simple_point():
        return point
    spent = {method: turn * _HEAD_START_SECONDS for turn, method in enumerate(search.methods())}
    while spent:
        method, started = min(spent, key=spent.__getitem__), time.monotonic()
        outcome = next(method, "given up")
        spent[method] += time.monotonic() - started
        if outcome == "given up":
            del spent[method]
        elif outcome:
            return None if isinstance(outcome, str) else outcome
    raise Undecided("the known bounds on exp and log do not settle it, and no counterexample was found")


class _Search:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.names = sorted(syntax.symbol_names(statement))
        self.nodes = list(syntax.walk(statement))
        self.transcendental = syntax.is_transcendental(statement)
        self.reduced, self.solved = solve_equations(statement) if self.transcendental else (statement, {})
        self.free = [name for name in self.names if name not in self.solved]

    def methods(self) -> list[_Turns]:
        if self.transcendental:
            return [self.by_facts(), self.by_descent() if self.names else self.by_contradiction()]
        # Z3 can overrun its turn on a high degree or many roots, so there others go first.
        if 0 < len(set(filter(is_high_power, self.nodes))) <= _MOST_HIDDEN_POWERS:
            return [self.by_facts(), self.by_descent(), self.by_solver(), self.by_orderings()]
        roots = {node for node in self.nodes if isinstance(node, Power) and node.exponent.denominator > 1}
        if len(roots) >= _MANY_ROOTS:
            return [self.by_descent(), self.by_solver()]
        return [self.by_solver(), self.by_descent(), self.by_orderings()]

    def checked(self, values: Mapping[str, Fraction]) -> Point | None:
        numbers = {name: Number(values[name]) for name in self.free}
        if TermPoint(numbers).holds(self.reduced):
            return TermPoint(numbers | {name: syntax.substituted(term, numbers) for name, term in self.solved.items()})
        if self.solved and self.solved.keys() <= values.keys():  # solving x*y = 0 for x loses the points with y = 0
            point = TermPoint({name: Number(value) for name, value in values.items()})
            return point if point.holds(self.statement) else None
        return None

    def rounded(self, values: Mapping[str, Any]) -> Point | None:
        """The shortest rounding of these values at which the statement holds."""
        return next(filter(None, map(self.checked, _roundings(values))), None)

    def simple_point(self) -> Point | None:
        """One that a reader can check at a glance."""
        generator = random.Random(0)
        count = _NODES_SPENT_ON_SIMPLE_POINTS // len(self.nodes)
        tried = dict.fromkeys(
            tuple(generator.choice(_SIMPLE_VALUES[: 2 + index // 4]) for _ in self.free) for index in range(count)
        )
        rows = [(value,) for value in _SIMPLE_VALUES[:count]] if len(self.free) == 1 else list(tried)
        return next(filter(None, (self.checked(dict(zip(self.free, row, strict=True))) for row in rows)), None)

    def by_solver(self) -> _Turns:
        encoding = Encoding(self.names)
        formula = encoding.holds(self.statement)
        for attempt in itertools.count():
            outcome, model = _check(encoding, [formula], attempt)
            if outcome == z3.sat:
                if not (point := point_of(model, encoding.variables, self.statement)):
                    raise Undecided("the solver's counterexample failed when substituted back")
                yield point
            yield "nowhere" if outcome == z3.unsat else None

    def by_facts(self, holding: bool = True) -> _Turns:
        """Z3 again, with exp, log and high powers known only by facts about them."""
        encoding = Encoding(self.names, hide_powers=True)
        formulas = [encoding.holds(self.statement) == holding, *exponentials.first_facts(encoding.exponentials)]
        groups, attempt = None, 0
        for _ in range(_REFINEMENTS):
            outcome, model = _check(encoding, formulas, attempt)
            if outcome != z3.sat:
                attempt += 1
                yield "nowhere" if outcome == z3.unsat else None
                continue
            values = {name: exponentials.approximate(model, x) for name, x in encoding.variables.items()}
            yield self.rounded(values)
            groups = groups or exponentials.further_facts(encoding.exponentials)
            if not (broken := exponentials.broken_facts(model, encoding.exponentials, groups)):
                return
            formulas += broken

    def by_contradiction(self) -> _Turns:
        """With no symbols, a statement that cannot fail holds. Intervals never show that log(4) is 2 log(2)."""
        for outcome in self.by_facts(holding=False):
            yield TermPoint({}) if outcome == "nowhere" else None

    def by_descent(self) -> _Turns:
        from gametools.prover.descent import dependent_symbols, promising_points

        for seed in range(_DESCENTS if 0 < len(self.free) * len(self.nodes) <= _LARGEST_DESCENT else 0):
            for values in promising_points(self.reduced, self.free, seed):
                if point := self.rounded(values):
                    yield point
                if not self.transcendental and (dependent := dependent_symbols(self.statement, values)):
                    yield self.completed({name: value for name, value in values.items() if name not in dependent})
            yield None

    def completed(self, values: Mapping[str, float]) -> Point | None:
        """Round these symbols, and leave it to Z3 to solve the equations for the rest."""
        for rounding in itertools.islice(_roundings(values), 1, 4) if values else ():
            encoding = Encoding(self.names)
            pinned = syntax.substituted(self.statement, {name: Number(value) for name, value in rounding.items()})
            pins = [encoding.variables[name] == str(value) for name, value in rounding.items()]
            outcome, model = _check(encoding, [encoding.holds(pinned), *pins], 0)
            if outcome == z3.sat and (point := point_of(model, encoding.variables, self.statement)):
                return point
        return None

    def by_orderings(self) -> _Turns:
        from gametools.prover.orderings import is_impossible

        if is_impossible(self.statement):
            yield "nowhere"


def _roundings(values: Mapping[str, Any]) -> Iterator[dict[str, Fraction]]:
    for denominator in 1, 10, 100, 10**3, 10**5, 10**8, 10**16, 10**40:
        yield {name: Fraction(value).limit_denominator(denominator) for name, value in values.items()}


def _check(encoding: Encoding, formulas: list[Any], attempt: int) -> tuple[Any, Any]:
    """The time that Z3 needs swings with its method and its order of variables, so attempts vary them."""
    if attempt % 3 == 1:
        solver = z3.SolverFor("QF_NRA", encoding.context)
    else:
        solver = z3.With(nlsat(encoding.context), shuffle_vars=attempt > 0, seed=attempt).solver()
    solver.set(timeout=_FIRST_ATTEMPT_MILLISECONDS * 2 ** min(attempt // 3, 20))
    solver.add(*formulas, *encoding.definitions)
    outcome = solver.check()
    return outcome, solver.model() if outcome == z3.sat else None
