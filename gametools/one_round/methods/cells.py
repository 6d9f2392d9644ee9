"""Following each branch of a formula in turn. On the *cell* where a branch is taken, the formula has no condition."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cmp_to_key, reduce
from typing import Any, TypeVar

from gametools.formulas.arithmetic import COMPARISONS
from gametools.formulas.intervals import Undecided
from gametools.formulas.tree import Node
from gametools.one_round.methods.elimination import is_feasible
from gametools.one_round.numbers.terms import Condition, Terms, Trees
from gametools.prover.algebraic.polynomials import ZERO, Atom, Monomial, Poly, added, term
from gametools.prover.reals.encoding import Encoding

_Result = TypeVar("_Result")
_NOT_SOLVED = "a condition could not be solved for the others' uniform types"


def can_hold(statements: Sequence[Node]) -> bool:
    """False only if they provably cannot. It takes little time."""
    return Encoding(statements).solve(by_simplex=True).status != "unsat"


class BranchWalk(Terms):
    """Every truth is a bool. Where a condition can go either way, the other way joins ``waiting``.

    A cell's conditions are linear in the integrated unknowns, with numbers for coefficients. A tie in one of those has
    probability 0, so it never occurs.
    """

    def __init__(self, region: Sequence[Condition], trees: Trees, waiting: list[Any]) -> None:
        self._region, self._trees, self._waiting = region, trees, waiting
        self.cell: list[Condition]
        self._decided: dict[Condition, bool]
        self.cell, self._decided = waiting.pop()

    def maximum(self, *values: Poly) -> Poly:
        return reduce(lambda best, other: best if self._is_ahead(best, other) else other, values)

    def median(self, *values: Poly) -> Poly:
        def order(first: Poly, second: Poly) -> int:
            return 1 if self._is_ahead(first, second) else -1

        ranked = sorted(values, key=cmp_to_key(order))
        return (ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) * Fraction(1, 2)

    def _is_ahead(self, first: Poly, second: Poly) -> bool:
        """At a tie either answer is right, so a tie gets no cell of its own."""
        gap = first - second
        ahead = super().compare(gap, ">")
        if isinstance(ahead, Condition) and not gap.is_random and not self._can_hold(ahead):
            return False
        return self.compare(gap, ">=")

    def compare(self, value: Poly, relation: str) -> bool:
        if isinstance(truth := super().compare(value, relation), bool):
            return truth
        if not value.is_random:
            opposite = self.opposite(truth)
            assert isinstance(opposite, Condition)
            return self._decide(truth, opposite)
        if not all(_is_lone(part) and scale.constant for part, scale in _by_integrated(value).items() if part):
            return COMPARISONS[relation](self._nonlinear_sign(value), 0)
        if relation in ("=", "!="):
            return relation == "!="
        return self._decide(Condition(">", truth.parts), Condition("<", truth.parts)) == (">" in truth.op)

    def _sign(self, value: Poly) -> int:
        return 1 if self.compare(value, ">") else -1 if self.compare(value, "<") else 0

    def _nonlinear_sign(self, value: Poly) -> int:
        """From conditions that are linear in the integrated unknowns. Raises `Undecided` if none are found."""
        for sign, contrary in (1, "<="), (-1, ">="):  # as between two sorted peers' bids, if bids rise with the type
            if not self._can_hold(Condition(contrary, (value,))):
                return sign
        for inverse in (each for each in value.atoms if each.kind == "inverse"):
            divisor, powers = inverse.parts[0], by_power(value, inverse)
            cleared = added(scale * divisor ** (max(powers) - power) for power, scale in powers.items())
            return self._sign(divisor) ** max(powers) * self._sign(cleared)
        parts = _by_integrated(value)
        integrated = {each for part in parts for each, _ in part}
        if any(each.kind != "random" for each in integrated):
            raise Undecided(_NOT_SOLVED)
        highest = max(parts, key=lambda part: sum(power for _, power in part))
        if not (sign := self._sign(lead := parts[highest])):
            return self._sign(value - lead * term(highest))
        monic = added(self._quotient(scale, lead) * term(part) for part, scale in parts.items())
        if _is_lone(highest) and all(scale.constant for part, scale in _by_integrated(monic).items() if part):
            return sign * self._sign(monic)
        if len(integrated) > 1:
            raise Undecided(_NOT_SOLVED)
        return sign * self._sign_by_roots(monic, *integrated)

    def _quotient(self, top: Poly, bottom: Poly) -> Poly:
        """A number, if one is a multiple of the other."""
        monomial, scale = next(iter(bottom.terms.items()))
        ratio = top.terms.get(monomial, Fraction(0)) / scale
        return Poly.of(ratio) if top == bottom * ratio else top * self.reciprocal(bottom)

    def _sign_by_roots(self, monic: Poly, variable: Atom) -> int:
        """For x² + bx + c, or for xⁿ + c where x is positive."""
        x, powers = Poly.of(variable), by_power(monic, variable)
        if (degree := max(powers)) == 2:
            middle = powers.get(1, ZERO) * Fraction(-1, 2)
        elif powers.keys() <= {0, degree} and self.compare(x, ">"):
            middle = ZERO
        else:
            raise Undecided(_NOT_SOLVED)
        if not self.compare(radicand := middle * middle - powers.get(0, ZERO), ">"):
            return 1
        return self._sign(x - middle - (root := self.root(radicand, degree))) * self._sign(x - middle + root)

    def _decide(self, condition: Condition, opposite: Condition) -> bool:
        if condition not in self._decided:
            holds = self._can_hold(condition)
            if holds and self._can_hold(opposite):
                self._waiting.append(([*self.cell, opposite], self._decided | {condition: False, opposite: True}))
                self.cell.append(condition)
            self._decided |= {condition: holds, opposite: not holds}
        return self._decided[condition]

    def _can_hold(self, condition: Condition) -> bool:
        if condition in self._decided:
            return self._decided[condition]
        conditions = [*self._region, *self.cell, condition]
        if (answer := is_feasible(conditions)) is None:
            answer = can_hold([self._trees.of(each) for each in conditions])
        if not answer:
            self._decided[condition] = False
        return answer


def _is_lone(part: Monomial) -> bool:
    return [(each.kind, power) for each, power in part] == [("random", 1)]


def _by_integrated(value: Poly) -> dict[Monomial, Poly]:
    """Each product of the atoms that depend on integrated unknowns, with its coefficient in the rest."""
    found: dict[Monomial, dict[Monomial, Fraction]] = {}
    for monomial, coefficient in value.terms.items():
        part, rest = (tuple(x for x in monomial if bool(x[0].sources) == side) for side in (True, False))
        found.setdefault(part, {})[rest] = coefficient
    return {part: Poly(terms) for part, terms in found.items()}


def by_power(value: Poly, variable: Atom) -> dict[int, Poly]:
    """The coefficient of each power of one atom."""
    found: dict[int, dict[Monomial, Fraction]] = {}
    for monomial, coefficient in value.terms.items():
        rest = dict(monomial)
        found.setdefault(rest.pop(variable, 0), {})[tuple(rest.items())] = coefficient
    return {power: Poly(terms) for power, terms in found.items()}


def cells(
    work: Callable[[BranchWalk], _Result], region: Sequence[Condition], given: Sequence[Condition] = ()
) -> Iterator[tuple[list[Condition], _Result]]:
    """The cells into which ``work`` cuts the ``given`` one, each with its result. Only the ``region`` is covered."""
    trees = Trees()
    waiting = [(list(given), dict.fromkeys(given, True))]
    while waiting:
        branch = BranchWalk(region, trees, waiting)
        result = work(branch)
        yield branch.cell, result
