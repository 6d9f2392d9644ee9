"""Statements as polynomial constraints for Z3.

Z3 gives x/0 an arbitrary value, so it never sees a division: each term is a polynomial over a
product of factors, and each comparison carries the conditions under which it is defined. A root
is a new variable, constrained only where the root exists.
"""

import functools
from collections import Counter
from typing import Any, NamedTuple

import z3

from gametools.symbolic.syntax import RELATIONS, Comparison, Number, Power, Statement, Symbol, Term, requirements


class _Ratio(NamedTuple):
    numerator: Any
    factors: Counter[int]  # of the denominator, by their key in Encoding.factors


class Encoding:
    """Builds formulas in a context of its own, so that no earlier claim sways the search."""

    def __init__(self, names: list[str]) -> None:
        self.context = z3.Context()
        self.variables = {name: z3.Real(f"x{index}", self.context) for index, name in enumerate(names)}
        self.root_definitions: list[Any] = []
        self.factors: dict[int, Any] = {}
        self._ratios: dict[Term, _Ratio] = {}
        self._roots: dict[tuple[Term, int], _Ratio] = {}

    def holds(self, statement: Statement) -> Any:
        """True exactly where `substitution.holds_at` is."""
        if isinstance(statement, Comparison):
            return z3.And(*map(self._compare, [*requirements(statement), statement]))
        combine = z3.And if statement.name == "and" else z3.Or
        return combine(*map(self.holds, statement.parts), self.context)

    def _compare(self, comparison: Comparison) -> Any:
        (left, right), factors = self._aligned([self._ratio(comparison.left), self._ratio(comparison.right)])
        if comparison.relation in ("=", "!="):
            factors = Counter()
        return RELATIONS[comparison.relation](self._sign(_Ratio(left - right, factors)), 0)

    def _sign(self, ratio: _Ratio) -> Any:
        """A polynomial with the ratio's sign, wherever its denominator is not 0."""
        return self._times(ratio.numerator, Counter({key: 1 for key, n in ratio.factors.items() if n % 2}))

    def _times(self, polynomial: Any, factors: Counter[int]) -> Any:
        return z3.Product(polynomial, *(self.factors[key] for key in factors.elements()))

    def _aligned(self, ratios: list[_Ratio]) -> tuple[list[Any], Counter[int]]:
        common = functools.reduce(Counter.__or__, (ratio.factors for ratio in ratios))
        return [self._times(ratio.numerator, common - ratio.factors) for ratio in ratios], common

    def _ratio(self, term: Term) -> _Ratio:
        if term not in self._ratios:
            self._ratios[term] = self._encode(term)
        return self._ratios[term]

    def _encode(self, term: Term) -> _Ratio:
        match term:
            case Number(value):
                return _Ratio(z3.RealVal(str(value), self.context), Counter())
            case Symbol(name):
                return _Ratio(self.variables[name], Counter())
            case Power():
                return self._power(term)
        parts = [self._ratio(part) for part in term.parts]
        if term.name == "*":
            return self._product(parts)
        if term.name == "abs":
            parts.append(_Ratio(-parts[0].numerator, parts[0].factors))
        numerators, factors = self._aligned(parts)
        if term.name == "+":
            return _Ratio(z3.Sum(numerators), factors)
        keeps = RELATIONS["<=" if term.name == "min" else ">="]
        best = numerators[0]
        for other in numerators[1:]:
            best = z3.If(keeps(self._sign(_Ratio(best - other, factors)), 0), best, other)
        return _Ratio(best, factors)

    def _product(self, parts: list[_Ratio]) -> _Ratio:
        numerator = z3.Product(z3.RealVal(1, self.context), *(part.numerator for part in parts))
        return _Ratio(numerator, sum((part.factors for part in parts), Counter()))

    def _power(self, power: Power) -> _Ratio:
        times, order = power.exponent.as_integer_ratio()
        base = self._root(power, order) if order > 1 else self._ratio(power.base)
        return self._product([self._reciprocal(base) if times < 0 else base] * abs(times))

    def _reciprocal(self, ratio: _Ratio) -> _Ratio:
        divisor = z3.simplify(ratio.numerator)
        numerator = self._times(z3.RealVal(1, self.context), ratio.factors)
        if z3.is_rational_value(divisor) and divisor.as_fraction() != 0:
            return _Ratio(numerator * z3.RealVal(str(1 / divisor.as_fraction()), self.context), Counter())
        pieces = divisor.children() if z3.is_mul(divisor) else [divisor]
        self.factors.update({piece.get_id(): piece for piece in pieces})
        return _Ratio(numerator, Counter(piece.get_id() for piece in pieces))

    def _root(self, power: Power, order: int) -> _Ratio:
        if (power.base, order) not in self._roots:
            base, root = self._ratio(power.base), z3.FreshReal("root", self.context)
            exists = z3.And(*map(self._compare, requirements(power.base)), self._sign(base) >= 0)
            solves = self._times(z3.Product([root] * order), base.factors) == base.numerator
            self.root_definitions += [root >= 0, z3.Implies(exists, solves)]
            self._roots[power.base, order] = _Ratio(root, Counter())
        return self._roots[power.base, order]
