"""Arithmetic that rounds outward, so that no bound rests on a rounding error.

It relies on IEEE 754 doubles alone: +, −, ×, / and √ err by at most u = 2⁻⁵³ of their result, and a sum of n
products, in any order, by about n·u of the sum of their sizes. No library's exp or log is trusted.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array

UNIT_ROUNDOFF = 2.0**-53
_MARGIN = 32 * UNIT_ROUNDOFF
_UNDERFLOW = 1e-100
_LEAST_EXPONENT = -600.0
_EXP_ERROR = 2.0**-41
_TAYLOR = [1 / math.factorial(power) for power in reversed(range(18))]


def above(term: Any) -> Any:
    """At least the exact value of ``term``, which took up to 12 operations and never cancelled a rounded value.

    The margin also covers adding up to 12 such results, so ``above(a * b) + above(-c) ≥ ab − c``.
    """
    return term + (abs(term) * _MARGIN + _UNDERFLOW)


def below(term: Any) -> Any:
    """The mirror image of ``above``, for a lower bound on ``term``."""
    return term - (abs(term) * _MARGIN + _UNDERFLOW)


@dataclass(frozen=True, eq=False, slots=True)
class Interval:
    """An array whose exact entries lie between ``low`` and ``high``. A plain operand counts as exact."""

    low: Any
    high: Any
    __array_ufunc__ = None  # so that ``array * interval`` comes here

    @staticmethod
    def of(value: "ArrayLike | Interval") -> "Interval":
        """``value`` as an interval."""
        if isinstance(value, Interval):
            return value
        exact = np.asarray(value, dtype=float)
        return Interval(exact, exact)

    @staticmethod
    def stack(parts: "list[Interval]") -> "Interval":
        """``parts`` along a new first axis."""
        return Interval(np.array([part.low for part in parts]), np.array([part.high for part in parts]))

    @property
    def middle(self) -> Array:
        return (self.low + self.high) / 2

    @property
    def radius(self) -> Array:
        """At least the distance from ``middle`` to either end."""
        middle = self.middle
        return above(np.maximum(self.high - middle, middle - self.low))

    @property
    def error(self) -> float:
        """At least the Euclidean distance from ``middle`` to the exact vector."""
        return float(Interval.of(self.radius).norm().high)

    @property
    def T(self) -> "Interval":
        return Interval(self.low.T, self.high.T)

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.low[index], self.high[index])

    def reshape(self, *shape: int) -> "Interval":
        """The same entries in this ``shape``."""
        return Interval(self.low.reshape(shape), self.high.reshape(shape))

    def widened(self, radius: Any) -> "Interval":
        """With ``radius`` more room at each end."""
        return _rounded(self.low - radius, self.high + radius)

    def clip(self, least: Any, most: Any = np.inf) -> "Interval":
        """The nearest values from ``least`` to ``most``."""
        return Interval(np.minimum(np.maximum(self.low, least), most), np.minimum(np.maximum(self.high, least), most))

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return Interval(np.maximum(np.maximum(self.low, -self.high), 0), np.maximum(-self.low, self.high))

    def __add__(self, other: Any) -> "Interval":
        other = Interval.of(other)
        return _rounded(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Any) -> "Interval":
        return self + -Interval.of(other)

    def __rsub__(self, other: Any) -> "Interval":
        return -self + other

    def __mul__(self, other: Any) -> "Interval":
        if isinstance(other, Interval):
            return _hull(self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high)
        one, another = self.low * other, self.high * other
        return _rounded(np.minimum(one, another), np.maximum(one, another))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Interval":
        other = Interval.of(other)
        if not (other.low > 0).all():
            raise FloatingPointError("A divisor may not be positive.")
        return _hull(self.low / other.low, self.low / other.high, self.high / other.low, self.high / other.high)

    def __rtruediv__(self, other: Any) -> "Interval":
        return Interval.of(other) / self

    def __matmul__(self, exact: Array) -> "Interval":
        middle, summing = self.middle, summing_error(len(exact))
        radius = (self.radius + summing * np.abs(middle)) @ np.abs(exact)
        return Interval.of(middle @ exact).widened(above(radius * (1 + summing)))

    def sum(self, axis: int = -1) -> "Interval":
        """The sum along ``axis``."""
        error = summing_error(self.low.shape[axis]) * np.maximum(-self.low, self.high).sum(axis)
        return Interval(self.low.sum(axis), self.high.sum(axis)).widened(error)

    def square(self) -> "Interval":
        size = abs(self)
        return Interval(np.maximum(below(size.low**2), 0), above(size.high**2))

    def sqrt(self) -> "Interval":
        """For exact values that are not negative."""
        return _rounded(np.sqrt(np.maximum(self.low, 0)), np.sqrt(self.high)).clip(0)

    def norm(self) -> "Interval":
        """The Euclidean norm along the last axis."""
        return self.square().sum().sqrt()

    def exp(self) -> "Interval":
        """For exact values up to 600."""
        low, high = _exp(np.maximum([self.low, self.high], _LEAST_EXPONENT))
        return _rounded(low * (1 - _EXP_ERROR), high * (1 + _EXP_ERROR)).clip(0)


def summing_error(terms: int) -> float:
    """Bounds the error of a sum of this many ``terms``, each a product of up to three floats, relative to Σ|term|."""
    return 2 * (terms + 2) * UNIT_ROUNDOFF


def _rounded(low: Any, high: Any) -> Interval:
    return Interval(below(low), above(high))


def _hull(a: Array, b: Array, c: Array, d: Array) -> Interval:
    return _rounded(np.minimum(np.minimum(a, b), np.minimum(c, d)), np.maximum(np.maximum(a, b), np.maximum(c, d)))


def _exp(x: Array) -> Array:
    """2ⁿ exp(x − n ln 2). The argument errs by under 2|x|u + u, and Horner's rule by under 80u, so all by 2⁻⁴²."""
    ln2 = 0.6931471805599453
    twos = np.rint(x / ln2)
    return np.ldexp(np.polyval(_TAYLOR, x - twos * ln2), twos.astype(int))
