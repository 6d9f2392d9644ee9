"""Statements as polynomial constraints for Z3.

Z3 gives x/0 an arbitrary value, so it never sees a division: each term is a polynomial over a
product of factors, and each comparison carries the conditions under which it is defined. A root
is a new variable, constrained only where the root exists.

So is an exp or a log, about which the formula then says nothing: `exponentials` adds true facts.
Such a formula has a model whenever the statement has one, but not only then.
"""

import functools
from collections import Counter
from typing import Any, NamedTuple

import z3

from gametools.formulas.syntax import (
    RELATIONS,
    Comparison,
    Node,
    Number,
    Operation,
    Power,
    Statement,
    Symbol,
    Term,
    requirements,
)

_HIGH_POWER = 10


class _Ratio(NamedTuple):
    numerator: Any
    factors: Counter[int]  # of the denominator, by their key in Encoding.factors


class Exponential(NamedTuple):
    """Two variables that stand for some u and exp(u). ``source`` is a term for u, if there is one."""

    exponent: Any
    value: Any
    source: Term | None


def is_high_power(node: Node) -> bool:
    return isinstance(node, Power) and max(abs(node.exponent.numerator), node.exponent.denominator) >= _HIGH_POWER


class Encoding:
    """Builds formulas in a context of its own, so that no earlier claim sways the search.

    With ``hide_powers``, a high power x^n is taken as ±exp(n log |x|), which keeps the degree low.
    """

    def __init__(self, names: list[str], hide_powers: bool = False) -> None:
        self.hide_powers = hide_powers
        self.exponentials: list[Exponential] = []
        self.context = z3.Context()
        self.variables = {name: z3.Real(f"x{index}", self.context) for index, name in enumerate(names)}
        self.definitions: list[Any] = []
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
                return self._hidden_power(term) if self.hide_powers and is_high_power(term) else self._power(term)
            case Operation("exp", (argument,)):
                pair = self._exponential(argument)
                self._define(pair.exponent, argument, requirements(term))
                return _Ratio(pair.value, Counter())
            case Operation("log", (argument,)):
                pair = self._exponential(term)
                self._define(pair.value, argument, requirements(term))
                return _Ratio(pair.exponent, Counter())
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

    def _exponential(self, source: Term | None) -> Exponential:
        pair = Exponential(z3.FreshReal("u", self.context), z3.FreshReal("y", self.context), source)
        self.exponentials.append(pair)
        return pair

    def _define(self, variable: Any, term: Term, needs: list[Comparison]) -> None:
        ratio, exists = self._ratio(term), z3.And(*map(self._compare, needs), self.context)
        self.definitions.append(z3.Implies(exists, self._times(variable, ratio.factors) == ratio.numerator))

    def _hidden_power(self, power: Power) -> _Ratio:
        base, result = z3.FreshReal("base", self.context), z3.FreshReal("power", self.context)
        self._define(base, power.base, requirements(power))
        inner, outer = self._exponential(None), self._exponential(None)
        exponent = z3.RealVal(str(power.exponent), self.context)
        tangent = 1 + exponent * (inner.value - 1)
        negative = -outer.value if power.exponent.numerator % 2 else outer.value
        self.definitions += [
            outer.exponent == exponent * inner.exponent,
            outer.value <= tangent if 0 < power.exponent < 1 else outer.value >= tangent,  # Bernoulli
            z3.Implies(base > 0, z3.And(inner.value == base, result == outer.value)),
            z3.Implies(base < 0, z3.And(inner.value == -base, result == negative)),
            z3.Implies(base == 0, result == 0),
        ]
        return _Ratio(result, Counter())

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
            self.definitions += [root >= 0, z3.Implies(exists, solves)]
            self._roots[power.base, order] = _Ratio(root, Counter())
        return self._roots[power.base, order]
