"""Values that may be undefined, and that may depend on draws. They wrap those of any other kind of number.

Whether a value is defined travels with it, so a branch that is not taken does no harm, and one definition serves under
any condition. The kind of number underneath may then give an undefined term any value.
"""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

from gametools.base.errors import InputError
from gametools.formulas.arithmetic import COMPARISONS, NumberSystem

Draws = tuple[str, ...]
"""A product of draws, each less its mean, by their sorted names."""


class Value(NamedTuple):
    """A polynomial in the draws, with a coefficient for () in any case. It counts only where it is ``defined``."""

    coefficients: dict[Draws, Any]
    defined: Any = True

    @property
    def number(self) -> Any:
        """For a value that no draw enters."""
        return self.coefficients[()]


class Truth(NamedTuple):
    holds: Any
    defined: Any = True


class Partial(NumberSystem):
    """A number is a `Value` over ``base``, or a fraction. A truth is a `Truth`, or a bool.

    If the formulas are ``is_quadratic`` in the draws, a product of two different ones has mean 0 and is dropped.
    """

    def __init__(self, base: NumberSystem, is_quadratic: bool = False) -> None:
        self.base, self.is_quadratic = base, is_quadratic

    def wrap(self, number: Any, defined: Any = True) -> Value:
        return Value({(): number}, defined)

    def lift(self, value: Value | Fraction) -> Value:
        return value if isinstance(value, Value) else self.wrap(self.base.number(value))

    def draw(self, name: str, mean: Any, variance: Any) -> tuple[Value, Any]:
        """The draw, and its variance as `mean` needs it."""
        is_valid = _as_truth(self.compare(variance, ">="))
        defined = self._both(is_valid.defined, is_valid.holds)
        mean, zero = self.lift(mean), self.base.number(Fraction(0))
        spread = self._either(defined, self.lift(variance).number, zero)
        coefficients = {(): mean.number, (name,): self.base.number(Fraction(1))}
        return Value(coefficients, self._both(mean.defined, defined)), spread

    def mean(self, value: Value | Fraction, variances: Mapping[str, Any]) -> Value | Fraction:
        """The draws are independent, so only products of squares are left."""
        if not isinstance(value, Value) or len(value.coefficients) == 1:
            return value
        terms = []
        for draws, coefficient in value.coefficients.items():
            powers = {name: draws.count(name) for name in draws}
            if 1 in powers.values():
                continue
            if high := [name for name in powers if powers[name] > 2]:
                raise InputError(
                    f"The game needs the third or a higher moment of {high[0]}, which its mean and variance do not "
                    "fix. Keep the formulas quadratic in each draw."
                )
            terms.append(self.base.multiply(coefficient, *(variances[name] for name in powers)))
        return self.wrap(self.base.add(*terms), value.defined)

    def add(self, *terms: Any) -> Any:
        constant, values = sum((x for x in terms if not isinstance(x, Value)), Fraction(0)), _values(terms)
        if not values or (len(values) == 1 and not constant):
            return values[0] if values else constant
        pairs = [pair for value in values for pair in value.coefficients.items()]
        pairs += [((), self.base.number(constant))] if constant else []
        return Value(self._collected(pairs), self._both(*(value.defined for value in values)))

    def multiply(self, *factors: Any) -> Any:
        constant = math.prod((x for x in factors if not isinstance(x, Value)), start=Fraction(1))
        if not (values := _values(factors)):
            return constant
        return reduce(self._product, [self.lift(constant), *values] if constant != 1 else values)

    def _product(self, first: Value, second: Value) -> Value:
        pairs = [
            (tuple(sorted(these + those)), self.base.multiply(x, y))
            for these, x in first.coefficients.items()
            for those, y in second.coefficients.items()
            if not (self.is_quadratic and these and those and these != those)
        ]
        return Value(self._collected(pairs), self._both(first.defined, second.defined))

    def _collected(self, pairs: list[tuple[Draws, Any]]) -> dict[Draws, Any]:
        groups: dict[Draws, list[Any]] = {}
        for draws, coefficient in pairs:
            groups.setdefault(draws, []).append(coefficient)
        return {draws: self.base.add(*group) if group[1:] else group[0] for draws, group in groups.items()}

    def repeated(self, factor: Any, times: int) -> Any:
        if isinstance(factor, Value) and len(factor.coefficients) == 1:
            return self.wrap(self.base.repeated(factor.number, times), factor.defined)
        return self.multiply(*[factor] * times)

    def reciprocal(self, value: Any) -> Any:
        return (
            self._only_where(value, "!=", self.base.reciprocal) if isinstance(value, Value) or not value else 1 / value
        )

    def root(self, value: Any, order: int) -> Any:
        return self._only_where(value, ">=", lambda number: self.base.root(number, order))

    def log(self, value: Any) -> Any:
        return self._only_where(value, ">", self.base.log)

    def exp(self, value: Any) -> Any:
        return self._of_all([value], self.base.exp)

    def _only_where(self, value: Any, relation: str, operation: Callable[[Any], Any]) -> Value:
        """The ``operation``, which is defined where the value stands in ``relation`` to 0."""
        need = _as_truth(self.compare(value, relation))
        result = self.base.number(Fraction(0)) if need.holds is False else operation(self.lift(value).number)
        return self.wrap(result, self._both(need.defined, need.holds))

    def _of_all(self, values: list[Any], operation: Callable[..., Any]) -> Value:
        lifted = [self.lift(value) for value in values]
        return self.wrap(operation(*(x.number for x in lifted)), self._both(*(x.defined for x in lifted)))

    def maximum(self, *values: Any) -> Any:
        constants = [value for value in values if not isinstance(value, Value)]
        rest = [*_values(values), *([max(constants)] if constants else [])]
        return self._of_all(rest, self.base.maximum) if rest[1:] else rest[0]

    def median(self, *values: Any) -> Any:
        return self._of_all(list(values), self.base.median) if _values(values) else NumberSystem().median(*values)

    def compare(self, value: Any, relation: str) -> Any:
        if not isinstance(value, Value):
            return COMPARISONS[relation](value, 0)
        return Truth(self.base.compare(value.number, relation), value.defined)

    def every(self, truths: list[Any]) -> Any:
        parts = [_as_truth(truth) for truth in truths]
        return Truth(self._both(*(x.holds for x in parts)), self._both(*(x.defined for x in parts)))

    def opposite(self, truth: Any) -> Any:
        holds, defined = _as_truth(truth)
        return Truth(self._not(holds), defined)

    def choose(self, truth: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
        holds, defined = _as_truth(truth)
        if isinstance(holds, bool):
            taken = first() if holds else second()
            if defined is True:
                return taken
            return Value(self.lift(taken).coefficients, self._both(defined, self.lift(taken).defined))
        one, other, zero = self.lift(first()), self.lift(second()), self.base.number(Fraction(0))
        coefficients = {
            draws: self._either(holds, one.coefficients.get(draws, zero), other.coefficients.get(draws, zero))
            for draws in one.coefficients | other.coefficients
        }
        faults = self._both(holds, self._not(one.defined)), self._both(self._not(holds), self._not(other.defined))
        return Value(coefficients, self._both(defined, *map(self._not, faults)))

    def _either(self, holds: Any, first: Any, second: Any) -> Any:
        if isinstance(holds, bool):
            return first if holds else second
        return self.base.choose(holds, lambda: first, lambda: second)

    def _both(self, *truths: Any) -> Any:
        """For truths of the base, or bools."""
        if any(truth is False for truth in truths):
            return False
        rest = list({id(truth): truth for truth in truths if truth is not True}.values())
        return self.base.every(rest) if rest[1:] else rest[0] if rest else True

    def _not(self, truth: Any) -> Any:
        return not truth if isinstance(truth, bool) else self.base.opposite(truth)


def _values(numbers: tuple[Any, ...]) -> list[Value]:
    return [each for each in numbers if isinstance(each, Value)]


def _as_truth(truth: Truth | bool) -> Truth:
    return truth if isinstance(truth, Truth) else Truth(truth)
