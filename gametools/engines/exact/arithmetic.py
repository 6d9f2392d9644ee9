"""The numbers that a gain or a proof is worked out in: floats, or balls or fractions that rounding cannot fool."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import import_extra

Conversion = Callable[[Any], Array]


@dataclass(frozen=True)
class Arithmetic:
    exactly: Conversion
    """From floats or fractions."""
    midpoint: Conversion
    lower: Conversion
    upper: Conversion
    """These three give floats."""
    unit: float
    """The relative error charged for each operation; 0 where the numbers carry their own."""


def _floats(values: Any) -> Array:
    return np.asarray(values, dtype=float)


FLOATS = Arithmetic(_floats, _floats, _floats, _floats, 16 * float(np.finfo(float).eps))


class _Rational(Fraction):
    """A fraction that takes a float as exact, where ``Fraction`` would turn into a float itself."""


def _exactly(operation: Callable[[Fraction, Fraction], Fraction]) -> Any:
    def method(left: _Rational, right: Any) -> Any:
        return NotImplemented if isinstance(right, np.ndarray) else _Rational(operation(left, _rational(right)))

    return method


def _rational(value: Any) -> _Rational:
    return _Rational(value.item() if isinstance(value, np.generic) else value)


for _name in "add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "rtruediv", "pow":
    setattr(_Rational, f"__{_name}__", _exactly(getattr(Fraction, f"__{_name}__")))
setattr(_Rational, "__neg__", lambda value: 0 - value)  # noqa: B010
setattr(_Rational, "__abs__", lambda value: max(value, -value))  # noqa: B010


def _elementwise(function: Any, kind: type) -> Conversion:
    return lambda values: np.asarray(np.frompyfunc(function, 1, 1)(values), dtype=kind)


def _rounded_up(value: Fraction) -> float:
    return float(value) if float(value) >= value else math.nextafter(float(value), math.inf)


FRACTIONS = Arithmetic(
    _elementwise(_rational, object),
    _elementwise(float, float),
    _elementwise(lambda value: -_rounded_up(-value), float),
    _elementwise(_rounded_up, float),
    0.0,
)


def _flint() -> Any:
    return import_extra("flint", "rigorous", "A rigorous check")


@cache
def balls() -> Arithmetic:
    arb = _flint().arb

    def ball(value: Any) -> Any:
        return arb(value.numerator) / value.denominator if isinstance(value, Fraction) else arb(value)

    def upper(value: Any) -> float:
        if not arb(value).is_finite():
            return math.inf
        end = float(arb(value).upper())
        return end if arb(end) >= value else math.nextafter(end, math.inf)

    lower = _elementwise(lambda value: -upper(-value), float)
    return Arithmetic(_elementwise(ball, object), _elementwise(float, float), lower, _elementwise(upper, float), 0.0)


@contextmanager
def precision(bits: int) -> Iterator[None]:
    context = _flint().ctx
    before, context.prec = context.prec, bits
    try:
        yield
    finally:
        context.prec = before
