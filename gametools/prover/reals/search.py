"""Find a point where a statement holds, or show that there is none.

Several methods share the time, each as a generator that yields None after a turn without an answer.
A point counts only once it has been substituted back, and "nowhere" comes only from Z3 or from `orderings`.
"""

import itertools
import math
import random
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import Any, Literal

from gametools.formulas.arithmetic import Exact
from gametools.formulas.evaluation import Evaluator, is_true
from gametools.formulas.intervals import Undecided
from gametools.formulas.operators import is_transcendental, primitives, rational, requirements
from gametools.formulas.tree import RELATIONS, Node, apply, negation
from gametools.prover.reals.encoding import Answer, Encoding, is_high_power
from gametools.prover.reals.exponentials import FACTS, Curve, around, laws, linear
from gametools.prover.reals.points import AlgebraicPoint, Point, TermPoint, point_of, solve_equations

_SIMPLE_VALUES = tuple(map(Fraction, ("0", "1", "-1", "2", "-2", "1/2", "-1/2", "3", "1/10", "10")))
_NODES_SPENT_ON_SIMPLE_POINTS = 5_000
_DESCENTS = 8
_LARGEST_DESCENT = 50_000  # nodes times names
_REFINEMENTS, _FACTS_AT_ONCE = 150, 6
_FARTHEST_TANGENT = 800
_HEAD_START_SECONDS = 0.1
_MOST_HIDDEN_POWERS = 8
_MANY_ROOTS = 3

_Turns = Iterator[Point | Literal["nowhere"] | None]


def satisfy(statement: Node) -> Point | None:
    """A point where the statement holds, or None if there is provably none. It may never return.

    Raises `Undecided` if every method gives up.
    """
    search = _Methods(statement)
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
    raise Undecided("the known facts do not settle it, and no counterexample was found")


class _Methods:
    def __init__(self, statement: Node) -> None:
        self.statement = statement
        self.names = sorted(statement.stems())
        self.nodes = list(primitives(statement))
        self.size = sum(1 for _ in statement.walk())
        self.transcendental = is_transcendental(statement)
        self.reduced, self.solved = solve_equations(statement) if self.transcendental else (statement, {})
        self.free = [name for name in self.names if name not in self.solved]

    def methods(self) -> list[_Turns]:
        if self.transcendental:
            return [self.by_facts(self.statement), self.by_descent() if self.names else self.by_contradiction()]
        # Z3 can overrun its turn on a high degree or many roots, so there others go first.
        if 0 < sum(map(is_high_power, self.nodes)) <= _MOST_HIDDEN_POWERS:
            return [self.by_facts(self.statement), self.by_descent(), self.by_solver(), self.by_orderings()]
        roots = [node for node in self.nodes if node.op == "power" and (rational(node.args[1]) or 1).denominator > 1]
        if len(roots) >= _MANY_ROOTS:
            return [self.by_descent(), self.by_solver()]
        return [self.by_solver(), self.by_descent(), self.by_orderings()]

    def checked(self, values: Mapping[str, Fraction]) -> Point | None:
        free = TermPoint.of({name: values[name] for name in self.free})
        if free.holds(self.reduced):
            return TermPoint({**free.values, **{name: free.inserted(term) for name, term in self.solved.items()}})
        if self.solved and self.solved.keys() <= values.keys():  # solving x*y = 0 for x loses the points with y = 0
            return point if (point := TermPoint.of(values)).holds(self.statement) else None
        return None

    def rounded(self, values: Mapping[str, Any]) -> Point | None:
        """The shortest rounding of these values at which the statement holds."""
        return next(filter(None, map(self.checked, _roundings(values))), None)

    def simple_point(self) -> Point | None:
        """One that a reader can check at a glance."""
        generator = random.Random(0)
        count = _NODES_SPENT_ON_SIMPLE_POINTS // self.size
        tried = dict.fromkeys(
            tuple(generator.choice(_SIMPLE_VALUES[: 2 + index // 4]) for _ in self.free) for index in range(count)
        )
        rows = [(value,) for value in _SIMPLE_VALUES[:count]] if len(self.free) == 1 else list(tried)
        return next(filter(None, (self.checked(dict(zip(self.free, row, strict=True))) for row in rows)), None)

    def by_solver(self) -> _Turns:
        encoding = Encoding([self.statement])
        for attempt in itertools.count():
            answer = encoding.solve(effort=_effort(attempt), attempt=attempt)
            if answer.status == "sat":
                if not (point := point_of(answer.model, self.statement)):
                    return  # an opaque term has another value there than Z3 gave it
                yield point
            yield "nowhere" if answer.status == "unsat" else None

    def by_facts(self, statement: Node) -> _Turns:
        for answer in refinements(statement):
            if answer.status == "sat":
                values = answer.rounded(40)
                yield self.rounded({name: values.get(name, 0) for name in self.names})
            else:
                yield "nowhere" if answer.status == "unsat" else None

    def by_contradiction(self) -> _Turns:
        """With no names, a statement that cannot fail holds. Intervals never show that log(4) is 2 log(2)."""
        for outcome in self.by_facts(failure(self.statement)):
            yield TermPoint({}) if outcome == "nowhere" else None

    def by_descent(self) -> _Turns:
        from gametools.prover.reals.descent import dependent_names, promising_points

        for seed in range(_DESCENTS if 0 < len(self.free) * self.size <= _LARGEST_DESCENT else 0):
            for values in promising_points(self.reduced, self.free, seed):
                if point := self.rounded(values):
                    yield point
                if not self.transcendental and (dependent := dependent_names(self.statement, values)):
                    yield self.completed({name: value for name, value in values.items() if name not in dependent})
            yield None

    def completed(self, values: Mapping[str, float]) -> Point | None:
        """Round these names, and leave it to Z3 to solve the equations for the rest."""
        for rounding in itertools.islice(_roundings(values), 1, 4) if values else ():
            answer = Encoding([TermPoint.of(rounding).inserted(self.statement)]).solve()
            if answer.status == "sat" and (point := point_of(answer.model | rounding, self.statement)):
                return point
        return None

    def by_orderings(self) -> _Turns:
        from gametools.prover.reals.orderings import is_impossible

        if is_impossible(self.statement):
            yield "nowhere"


def _roundings(values: Mapping[str, Any]) -> Iterator[dict[str, Fraction]]:
    for denominator in 1, 10, 100, 10**3, 10**5, 10**8, 10**16, 10**40:
        yield {name: Fraction(value).limit_denominator(denominator) for name, value in values.items()}


def _effort(attempt: int) -> int:
    return 2 ** min(attempt // 3, 20)


def failure(statement: Node) -> Node:
    """It holds exactly where ``statement`` does not, because that is false there or undefined."""
    if statement.op in RELATIONS:
        return apply("or", *map(negation, [*requirements(statement), statement]))
    return apply("or" if statement.op == "and" else "and", *map(failure, statement.args))


def refinements(statement: Node) -> Iterator[Answer]:
    """Z3's answers on ``statement``, with exp, log and high powers known only by facts about them.

    Z3 starts with a few facts. Whenever it finds a model, it is given the simplest ones that the model breaks.
    """
    encoding = Encoding([statement], hide_powers=True)
    curve = [(u, y) for u, y, _ in encoding.exponentials]
    encoding.add(*(fact.statement() for fact in linear(curve)))
    known = {(u, y): source for u, y, source in encoding.exponentials if source}
    groups = [lambda _: laws([*known], [*known.values()]), *FACTS[1:]]
    statements = cache(lambda group: [fact.statement() for fact in group(curve)])
    attempt = 0
    for _ in range(_REFINEMENTS):
        yield (answer := encoding.solve(effort=_effort(attempt), attempt=attempt))
        if answer.status != "sat":
            attempt += 1
        elif broken := _broken(answer, map(statements, groups), curve):
            encoding.add(*broken)
        else:
            return


def _broken(answer: Answer, groups: Iterable[list[Node]], curve: Curve) -> list[Node]:
    """A few facts that the model breaks. With none, it is as good as these facts can tell."""
    values = answer.rounded(40)
    model = (
        Evaluator(Exact(), values)
        if all(isinstance(x, Fraction) for x in answer.model.values())
        else AlgebraicPoint(answer.model)
    )
    for group in groups:
        if found := list(itertools.islice(itertools.filterfalse(model.holds, group), _FACTS_AT_ONCE)):
            return found
    nearby = (itertools.filterfalse(model.holds, _bounds_near(values, u, y)) for u, y in curve)
    return [fact for facts in nearby for fact in itertools.islice(facts, 1)]


def _bounds_near(values: Mapping[str, Fraction], u: Node, y: Node) -> Iterator[Node]:
    """Bounds on the curve around points ever nearer the model's u, and the logarithm of its y."""
    top, bottom = values[y.symbol.stem].as_integer_ratio()
    centres = [values[u.symbol.stem], *([Fraction(math.log(top) - math.log(bottom))] if top > 0 else [])]
    for digits in 0, 1, 2, 3, 5, 8, 13, 21, 34:
        near = [round(centre, digits) for centre in centres if abs(centre) <= _FARTHEST_TANGENT]
        yield apply("and", *(fact.statement() for centre in near for fact in around(centre, 2 * digits + 4, u, y)))
