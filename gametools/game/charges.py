"""Rules that charge each round's messages: a formula q for one client's charge, and whether it is balanced.

    p_i = C_t (q_i − mean_{j≠i} q_j)   if balanced,   else   C_t q_i,       over the clients present

The simulator evaluates the formula. The exact engine reads its coefficients, where it is quadratic.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gametools.base.errors import InputError
from gametools.game.formula import Term, parse_formula

NAMED_CHARGES = {"squared-norm": "norm2(m)", "distance": "norm2(m - mean)"}
_MOST_BITS = 4000

Fractions = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Quadratic:
    """constant + Σ_ab gram[a, b] · dot(v_a, v_b) + on_squares · Σ_{j≠i} ‖m_j‖², in exact fractions.

    The vectors v are the client's message, the sum of the others' messages, and the last aggregate.
    """

    gram: Fractions
    constant: Fraction = Fraction(0)
    on_squares: Fraction = Fraction(0)


@dataclass(frozen=True, eq=False)
class Charge:
    formula: Term
    balanced: bool
    present: int
    """The formula's N."""

    @classmethod
    def of(cls, text: str, balanced: bool, present: int) -> "Charge":
        charge = cls(parse_formula(text), balanced, present)
        _require_defined(charge.formula, present)
        return charge

    @cached_property
    def quadratic(self) -> Quadratic | None:
        """The charge q_i, or ``None`` if it is not quadratic."""
        try:
            return _number(self.formula, self.present)
        except _NotQuadratic:
            return None

    @cached_property
    def payment(self) -> Quadratic | None:
        """The payment p_i per unit of C_t, or ``None`` if it is not quadratic."""
        if self.quadratic is None or not self.balanced:
            return self.quadratic
        # Client j's vectors, in terms of i's three and m_j: its others are i and i's others, less itself.
        gram, others = self.quadratic.gram, self.present - 1
        theirs = np.array([[0, 0, 0, 1], [1, 1, 0, -1], [0, 0, 1, 0]], dtype=object)
        each = theirs.T @ gram @ theirs
        mean = each[:3, :3].copy()
        mean[1] += each[3, :3] / others
        mean[:, 1] += each[:3, 3] / others
        return Quadratic(gram - mean, on_squares=-each[3, 3] / others)


class _NotQuadratic(Exception):
    pass


def _require_defined(term: Term, present: int) -> None:
    for operand in term.operands:
        _require_defined(operand, present)
    try:
        if term.kind == "/" and _constant(term.operands[1], present) == 0:
            raise InputError(f"payment.formula divides by zero when N is {present}. Mend its denominator.")
        if term.kind == "^":
            _number(term, present)
    except _NotQuadratic:
        pass


def _scalar(value: Fraction) -> Quadratic:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MOST_BITS or abs(value) > 10**150:
        raise InputError("payment.formula has a number too far from 1. Move its size into payment.constant.")
    return Quadratic(np.full((3, 3), Fraction(0)), value)


def _constant(term: Term, present: int) -> Fraction:
    number = _number(term, present)
    if number.gram.any():
        raise _NotQuadratic
    return number.constant


def _scaled(term: Term, present: int) -> tuple[Fraction, Term]:
    """A product or a quotient as a constant and what it multiplies."""
    left, right = term.operands
    if term.kind == "/":
        return 1 / _constant(right, present), left
    if left.is_vector or (not right.is_vector and _number(left, present).gram.any()):
        left, right = right, left
    return _constant(left, present), right


def _vector(term: Term, present: int) -> Fractions:
    if term.kind in ("+", "-"):
        left, right = (_vector(operand, present) for operand in term.operands)
        return left + right if term.kind == "+" else left - right
    if term.operands:
        factor, rest = _scaled(term, present)
        return _vector(rest, present) * factor
    share, of_others = Fraction(1, present), Fraction(1, present - 1)
    named: dict[str, tuple[Fraction | int, ...]] = {
        "m": (1, 0, 0),
        "mean": (share, share, 0),
        "others": (0, of_others, 0),
        "previous": (0, 0, 1),
    }
    return np.array([Fraction(entry) for entry in named[term.kind]])


def _number(term: Term, present: int) -> Quadratic:
    if term.kind in ("number", "N"):
        return _scalar(term.value if term.kind == "number" else Fraction(present))
    if term.kind in ("norm2", "dot"):
        left = _vector(term.operands[0], present)
        product = np.outer(left, left if term.kind == "norm2" else _vector(term.operands[1], present))
        return Quadratic((product + product.T) / 2)
    if term.kind == "norm":
        raise _NotQuadratic
    if term.kind == "^":
        return _power(term.operands[0], _constant(term.operands[1], present), present)
    first, second = (_number(operand, present) for operand in term.operands)
    if term.kind in ("+", "-"):
        sign = 1 if term.kind == "+" else -1
        return Quadratic(first.gram + sign * second.gram, first.constant + sign * second.constant)
    if term.kind == "*" and second.gram.any():
        first, second = second, first
    if second.gram.any():
        raise _NotQuadratic
    factor = second.constant if term.kind == "*" else 1 / second.constant
    return Quadratic(first.gram * factor, _scalar(first.constant * factor).constant)


def _power(base: Term, exponent: Fraction, present: int) -> Quadratic:
    if base.kind == "norm" and exponent == 2:
        return _number(Term("norm2", base.operands), present)
    if exponent == 1:
        return _number(base, present)
    value = _constant(base, present)
    try:
        rounded = math.pow(value, exponent)
    except (ValueError, OverflowError):
        raise InputError("payment.formula has a power that is undefined or too large. Mend it.") from None
    return _scalar(value**exponent.numerator if exponent.denominator == 1 and abs(exponent) < 99 else Fraction(rounded))
