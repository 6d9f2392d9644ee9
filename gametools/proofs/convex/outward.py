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
class IntervalArray:
    """An array whose exact entries lie between ``low`` and ``high``. A plain operand counts as exact."""

    low: Any
    high: Any
    __array_ufunc__ = None  # so that ``array * interval`` comes here

    @staticmethod
    def of(value: "ArrayLike | IntervalArray") -> "IntervalArray":
        """``value`` as an interval."""
        if isinstance(value, IntervalArray):
            return value
        exact = np.asarray(value, dtype=float)
        return IntervalArray(exact, exact)

    @staticmethod
    def stack(parts: "list[IntervalArray]") -> "IntervalArray":
        """``parts`` along a new first axis."""
        return IntervalArray(np.array([part.low for part in parts]), np.array([part.high for part in parts]))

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
        return float(IntervalArray.of(self.radius).norm().high)

    @property
    def T(self) -> "IntervalArray":
        return IntervalArray(self.low.T, self.high.T)

    def __getitem__(self, index: Any) -> "IntervalArray":
        return IntervalArray(self.low[index], self.high[index])

    def reshape(self, *shape: int) -> "IntervalArray":
        """The same entries in this ``shape``."""
        return IntervalArray(self.low.reshape(shape), self.high.reshape(shape))

    def widened(self, radius: Any) -> "IntervalArray":
        """With ``radius`` more room at each end."""
        return _rounded(self.low - radius, self.high + radius)

    def clip(self, least: Any, most: Any = np.inf) -> "IntervalArray":
        """The nearest values from ``least`` to ``most``."""
        return IntervalArray(
            np.minimum(np.maximum(self.low, least), most), np.minimum(np.maximum(self.high, least), most)
        )

    def __neg__(self) -> "IntervalArray":
        return IntervalArray(-self.high, -self.low)

    def __abs__(self) -> "IntervalArray":
        return IntervalArray(np.maximum(np.maximum(self.low, -self.high), 0), np.maximum(-self.low, self.high))

    def __add__(self, other: Any) -> "IntervalArray":
        other = IntervalArray.of(other)
        return _rounded(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Any) -> "IntervalArray":
        return self + -IntervalArray.of(other)

    def __rsub__(self, other: Any) -> "IntervalArray":
        return -self + other

    def __mul__(self, other: Any) -> "IntervalArray":
        if isinstance(other, IntervalArray):
            return _hull(self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high)
        one, another = self.low * other, self.high * other
        return _rounded(np.minimum(one, another), np.maximum(one, another))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "IntervalArray":
        other = IntervalArray.of(other)
        if not (other.low > 0).all():
            raise FloatingPointError("A divisor may not be positive.")
        return _hull(self.low / other.low, self.low / other.high, self.high / other.low, self.high / other.high)

    def __rtruediv__(self, other: Any) -> "IntervalArray":
        return IntervalArray.of(other) / self

    def __matmul__(self, exact: Array) -> "IntervalArray":
        middle, summing = self.middle, summing_error(len(exact))
        radius = (self.radius + summing * np.abs(middle)) @ np.abs(exact)
        return IntervalArray.of(middle @ exact).widened(above(radius * (1 + summing)))

    def sum(self, axis: int = -1) -> "IntervalArray":
        """The sum along ``axis``."""
        error = summing_error(self.low.shape[axis]) * np.maximum(-self.low, self.high).sum(axis)
        return IntervalArray(self.low.sum(axis), self.high.sum(axis)).widened(error)

    def square(self) -> "IntervalArray":
        size = abs(self)
        return IntervalArray(np.maximum(below(size.low**2), 0), above(size.high**2))

    def sqrt(self) -> "IntervalArray":
        """For exact values that are not negative."""
        return _rounded(np.sqrt(np.maximum(self.low, 0)), np.sqrt(self.high)).clip(0)

    def norm(self) -> "IntervalArray":
        """The Euclidean norm along the last axis."""
        return self.square().sum().sqrt()

    def exp(self) -> "IntervalArray":
        """For exact values up to 600."""
        low, high = _exp(np.maximum([self.low, self.high], _LEAST_EXPONENT))
        return _rounded(low * (1 - _EXP_ERROR), high * (1 + _EXP_ERROR)).clip(0)


def summing_error(terms: int) -> float:
    """Bounds the error of a sum of this many ``terms``, each a product of up to three floats, relative to Σ|term|."""
    return 2 * (terms + 2) * UNIT_ROUNDOFF


def _rounded(low: Any, high: Any) -> IntervalArray:
    return IntervalArray(below(low), above(high))


def _hull(a: Array, b: Array, c: Array, d: Array) -> IntervalArray:
    return _rounded(np.minimum(np.minimum(a, b), np.minimum(c, d)), np.maximum(np.maximum(a, b), np.maximum(c, d)))


def _exp(x: Array) -> Array:
    """2ⁿ exp(x − n ln 2). The argument errs by under 2|x|u + u, and Horner's rule by under 80u, so all by 2⁻⁴²."""
    ln2 = 0.6931471805599453
    twos = np.rint(x / ln2)
    return np.ldexp(np.polyval(_TAYLOR, x - twos * ln2), twos.astype(int))


def top_eigenvalues(matrices: Array, error: Array | float = 0.0) -> Array:
    """At least λ_max of any matrices within ``error``, in the 2-norm, of the symmetric ``matrices`` (..., d, d).

    LAPACK proposes a bound t, and a factorisation proves it. If Cholesky's method runs through on A = tI − M, then
    A + ΔA ⪰ 0 with ‖ΔA‖ ≲ (d + 1) u trace A (Higham, Accuracy and Stability of Numerical Algorithms, theorem 10.3).
    The margin covers that, and the rounding of A's diagonal.
    """
    size = matrices.shape[-1]
    margin = above(4 * size * summing_error(size) * np.abs(matrices).sum(axis=-1).max(axis=-1))
    proposed = np.linalg.eigvalsh(matrices)[..., -1] + margin
    shifted = proposed[..., None, None] * np.eye(size) - matrices
    if not np.isfinite(np.linalg.cholesky(shifted)).all():
        raise FloatingPointError("A matrix is not finite.")
    return above(proposed) + above(summing_error(size) * np.trace(shifted, axis1=-2, axis2=-1)) + above(error)
