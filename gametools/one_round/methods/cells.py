"""Following each branch of a formula in turn. On the *cell* where a branch is taken, the formula has no condition."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from gametools.formulas.intervals import Undecided
from gametools.formulas.tree import Node
from gametools.one_round.numbers.terms import Condition, Terms, Trees
from gametools.prover.algebraic.polynomials import Poly
from gametools.prover.reals.encoding import Encoding

_Result = TypeVar("_Result")


def can_hold(statements: Sequence[Node]) -> bool:
    """False only if they provably cannot. It takes little time."""
    return Encoding(statements).solve(by_simplex=True).status != "unsat"


class Branch(Terms):
    """Every truth is a bool. Where a condition can go either way, the other way joins ``waiting``.

    A tie in an integrated unknown has probability 0, so it never occurs. That holds since such a condition must be
    linear in those unknowns, with numbers for coefficients.
    """

    def __init__(self, region: list[Node], trees: Trees, waiting: list[Any]) -> None:
        self._region, self._trees, self._waiting = region, trees, waiting
        self.cell: list[Condition]
        self._decided: dict[Condition, bool]
        self.cell, self._decided = waiting.pop()

    def maximum(self, *values: Poly) -> Poly:
        return self._by_comparison(values)

    def median(self, *values: Poly) -> Poly:
        return super(Terms, self).median(*values)

    def compare(self, value: Poly, relation: str) -> bool:
        if isinstance(truth := super().compare(value, relation), bool):
            return truth
        if value.is_random:
            for monomial in value.terms:
                if any(each.sources for each, _ in monomial) and [(x.kind, n) for x, n in monomial] != [("random", 1)]:
                    raise Undecided("a condition is not linear in the others' uniform types")
            if relation in ("=", "!="):
                return relation == "!="
            above, below = Condition(">", truth.parts), Condition("<", truth.parts)
            return self._decide(above, below) == (">" in truth.op)
        opposite = self.opposite(truth)
        assert isinstance(opposite, Condition)
        return self._decide(truth, opposite)

    def _decide(self, condition: Condition, opposite: Condition) -> bool:
        if condition not in self._decided:
            known = [*self._region, *map(self._trees.of, self.cell)]
            holds = can_hold([*known, self._trees.of(condition)])
            if holds and can_hold([*known, self._trees.of(opposite)]):
                self._waiting.append(([*self.cell, opposite], self._decided | {condition: False, opposite: True}))
                self.cell.append(condition)
            self._decided |= {condition: holds, opposite: not holds}
        return self._decided[condition]


def cells(
    work: Callable[[Branch], _Result], region: Sequence[Condition], given: Sequence[Condition] = ()
) -> Iterator[tuple[list[Condition], _Result]]:
    """The cells into which ``work`` cuts the ``given`` one, each with its result. Only the ``region`` is covered."""
    trees = Trees()
    waiting = [(list(given), dict.fromkeys(given, True))]
    while waiting:
        branch = Branch([trees.of(each) for each in region], trees, waiting)
        result = work(branch)
        yield branch.cell, result
