"""A client's charge as the user writes it, such as ``2*norm2(m) - dot(m, others)``. It is parsed, never run.

Its tree is evaluated in two kinds of number: in coefficients for the exact engine, and in arrays for the simulator.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gametools.base.arrays import Array, dots
from gametools.base.errors import InputError, suggest
from gametools.base.operators import Cotangents
from gametools.base.text import printable
from gametools.formulas.arithmetic import NumberSystem
from gametools.formulas.evaluation import Evaluator
from gametools.formulas.infix import Grammar, Misread, parse_term
from gametools.formulas.operators import shape_of
from gametools.formulas.tree import SCALAR, Node
from gametools.payments.rule import QuadraticCharge

VECTORS = ("m", "mean", "others", "previous")
FUNCTIONS = ("norm2", "norm", "dot")
MAX_LENGTH, MAX_DEPTH = 1000, 60

_MOST_BITS = 4000
_GRAMMAR = Grammar(lambda operator: operator.name in FUNCTIONS, is_for_proofs=False, max_nesting=MAX_DEPTH)
_MISFITS = {
    "add": "it mixes a vector and a number. Put the vector in norm2(…), norm(…) or dot(…, …).",
    "multiply": "it multiplies two vectors. Write dot(…, …).",
    "divide": "it divides by a vector. Divide by its norm(…).",
    "power": "it has a vector in a power. Write norm2(…) for its square.",
}


def read_charge(text: str) -> Node:
    """The tree of a charge, with the shape of each part."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"payment.formula has {len(text):,} characters, past the limit of {MAX_LENGTH:,}. Shorten it.")
    text = re.sub(r"\s", " ", text)
    try:
        charge = _typed(parse_term(text, _GRAMMAR), text)
        if charge.shape != SCALAR:
            raise Misread(text, 0, "it is a vector, but a charge is a number. Put it in norm2(…) or norm(…).")
    except Misread as error:
        column = error.position
        before, after = printable(text[max(column - 50, 0) : column]), printable(text[column : column + 30])
        pointer = f"\n    {before}{after}\n    {' ' * len(before)}^"
        raise InputError(f"In payment.formula, at character {column + 1}, {error.problem}{pointer}") from None
    except InputError as error:
        raise InputError(f"payment.formula is too deep or too large. {error}") from None
    return charge


def _typed(node: Node, text: str) -> Node:
    """``node``, which was read from ``text``, with the shape of each part."""
    if node.op == "name":
        if (name := node.symbol.stem) not in (*VECTORS, "N"):
            raise Misread(
                text, node.start, f"the name {name!r} is unknown. {suggest(name, [*VECTORS, 'N', *FUNCTIONS])}"
            )
        return replace(node, shape=SCALAR if name == "N" else ("d", "1"))
    if node.op == "number" and (node.number > 1e75 or re.search(r"[eE][-+]?0*[1-9][0-9]{2}", node.text)):
        raise Misread(text, node.start, "a number is too far from 1. Move its size into payment.constant.")
    if len(node.args) > MAX_DEPTH:
        raise InputError(f"It chains more than {MAX_DEPTH} operations. Simplify it.")
    node = node.over(*(_typed(operand, text) for operand in node.args))
    if shape := shape_of(node):
        return replace(node, shape=shape)
    if node.op in FUNCTIONS:
        scalar = next(operand for operand in node.args if operand.shape == SCALAR)
        raise Misread(text, scalar.start, f"{node.op} is given a number, but it takes a vector.")
    misfit = next(each for k, each in enumerate(node.args[1:], 2) if not shape_of(node.over(*node.args[:k])))
    raise Misread(text, len(text[: misfit.start].rstrip()) - 1, _MISFITS[node.op])


def coefficients_of(charge: Node, present: int) -> QuadraticCharge | None:
    """``None`` if the charge is not quadratic. Refuses one with a constant part that is undefined."""
    own, rest, previous = np.eye(3, dtype=int) * Fraction(1)
    names = {"m": own, "mean": (own + rest) / present, "others": rest / (present - 1), "previous": previous}
    try:
        value = Evaluator(_Coefficients(), {**names, "N": Fraction(present)}).value(charge)
    except ZeroDivisionError:
        raise InputError(f"payment.formula divides by zero when N is {present}. Mend its denominator.") from None
    if _is_beyond_quadratic(value):
        return None
    matrix = _as_matrix(value)
    return QuadraticCharge(matrix[:3, :3], matrix[3, 3])


class _Norm(NamedTuple):
    """A norm, of which only the square is quadratic."""

    square: Any


class _Coefficients(NumberSystem):
    """Polynomials of degree 2 in the three vectors v of a `QuadraticCharge`, in exact fractions.

    A constant is a fraction, and a vector is its coefficients on v. Any other number is a matrix over (v, 1), or a
    `_Norm`, or ``None`` if it is neither.
    """

    def number(self, value: Fraction) -> Fraction:
        if max(value.numerator.bit_length(), value.denominator.bit_length()) > _MOST_BITS or abs(value) > 10**150:
            raise InputError("payment.formula has a number too far from 1. Move its size into payment.constant.")
        return value

    def add(self, *terms: Any) -> Any:
        if any(map(_is_beyond_quadratic, terms)):
            return None
        return sum(terms) if np.ndim(terms[0]) == 1 else self._simplest(sum(map(_as_matrix, terms)))

    def multiply(self, *factors: Any) -> Any:
        def times(left: Any, right: Any) -> Any:
            if _is_beyond_quadratic(left) or _is_beyond_quadratic(right) or (np.ndim(left) and np.ndim(right)):
                return None
            return self._simplest(left * right)

        return reduce(times, factors)

    def reciprocal(self, value: Any) -> Any:
        return 1 / value if isinstance(value, Fraction) else None

    def power(self, base: Any, exponent: Any) -> Any:
        if not isinstance(exponent, Fraction):
            return None
        if isinstance(base, _Norm) and exponent == 2:
            return base.square
        if not isinstance(base, Fraction):
            return base if exponent == 1 else None
        try:
            rounded = math.pow(base, exponent)
        except (ValueError, OverflowError):
            raise InputError("payment.formula has a power that is undefined or too large. Mend it.") from None
        is_small_and_whole = exponent.denominator == 1 and abs(exponent) < 99
        return self.number(base**exponent.numerator if is_small_and_whole else Fraction(rounded))

    def dot(self, first: Any, second: Any) -> Any:
        if first is None or second is None:
            return None
        product = np.outer([*first, Fraction(0)], [*second, Fraction(0)])
        return self._simplest((product + product.T) / 2)

    def length(self, vector: Any) -> _Norm:
        return _Norm(self.dot(vector, vector))

    def _simplest(self, value: Any) -> Any:
        """A matrix in which the vectors have cancelled becomes its constant."""
        if np.ndim(value) == 1:
            return value
        matrix = _as_matrix(value)
        constant = self.number(matrix[3, 3])
        return matrix if matrix[:3].any() else constant


def _is_beyond_quadratic(value: Any) -> bool:
    return value is None or isinstance(value, _Norm)


def _as_matrix(value: Any) -> Any:
    return np.diag([0, 0, 0, 1]) * value if isinstance(value, Fraction) else value


class Traced(NamedTuple):
    """A part of a formula. Over the k clients, a vector broadcasts to (…, k, d) and a number to (…, k, 1)."""

    value: Array
    backward: Callable[[Array, Cotangents], Cotangents]
    """From a gradient in the value and the gradients so far, those gradients with this part's share added."""


def value_of(charge: Node, messages: Array, previous: Array) -> Traced:
    """Each client's charge, from the messages (…, k, d) and the last aggregate (…, d)."""
    return _OnMessages(messages, previous).value(charge)


_MIXTURES: dict[str, Callable[[Array], Array]] = {
    "m": lambda messages: messages,
    "mean": lambda messages: messages.mean(axis=-2, keepdims=True),
    "others": lambda messages: (messages.sum(axis=-2, keepdims=True) - messages) / (messages.shape[-2] - 1),
}
"""Each is its own adjoint."""


class _OnMessages(Evaluator):
    """Forms only the vectors that the formula names."""

    def __init__(self, messages: Array, previous: Array) -> None:
        super().__init__(_Arrays())
        self._messages, self._previous = messages, previous

    def meaning(self, node: Node, at: object) -> Traced:
        name = node.symbol.stem
        if name not in VECTORS:
            return self.arithmetic.number(Fraction(self._messages.shape[-2]) if name == "N" else node.number)

        def backward(gradient: Array, so_far: Cotangents) -> Cotangents:
            if name == "previous":
                return so_far._replace(previous=so_far.previous + gradient.sum(axis=-2))
            so_far.messages[...] += _MIXTURES[name](gradient)
            return so_far

        return Traced(self._previous[..., None, :] if name == "previous" else _MIXTURES[name](self._messages), backward)


class _Arrays(NumberSystem):
    """Reverse-mode differentiation. Each operation gives its value, and for each operand the map from the gradient v
    in that value to the gradient in the operand. At a kink or a cusp that is 0."""

    def number(self, value: Fraction) -> Traced:
        return _traced(np.array([float(value)]))

    def add(self, *terms: Traced) -> Traced:
        return _traced(reduce(np.add, (term.value for term in terms)), *((term, np.asarray) for term in terms))

    def multiply(self, *factors: Traced) -> Traced:
        def slope(operand: Array, factor: Array, v: Array) -> Array:
            """A number that multiplies a vector collects the gradient of every coordinate."""
            return _dot(v, factor) if operand.shape[-1] < factor.shape[-1] else v * factor

        def times(left: Traced, right: Traced) -> Traced:
            x, y = left.value, right.value
            return _traced(x * y, (left, partial(slope, x, y)), (right, partial(slope, y, x)))

        return reduce(times, factors)

    def negate(self, value: Traced) -> Traced:
        return _traced(-value.value, (value, np.negative))

    def reciprocal(self, value: Traced) -> Traced:
        return _traced(1 / value.value, (value, lambda v: -v / value.value**2))

    def power(self, base: Traced, exponent: Traced) -> Traced:
        x, y = base.value, exponent.value
        return _traced(
            x**y,
            (base, lambda v: v * y * np.where((x == 0) & (y < 1), 0, x ** (y - 1))),
            (exponent, lambda v: v * x**y * np.log(np.where(x > 0, x, 1))),
        )

    def dot(self, first: Traced, second: Traced) -> Traced:
        x, y = first.value, second.value
        if first is second:
            return _traced(_dot(x, x), (first, lambda v: x * (2 * v)))
        return _traced(_dot(x, y), (first, lambda v: v * y), (second, lambda v: v * x))

    def length(self, vector: Traced) -> Traced:
        norm = np.sqrt(_dot(vector.value, vector.value))
        return _traced(norm, (vector, lambda v: vector.value * (v / norm.clip(min=1e-150))))


def _traced(value: Array, *slopes: tuple[Traced, Callable[[Array], Array]]) -> Traced:
    def backward(gradient: Array, so_far: Cotangents) -> Cotangents:
        for operand, slope in slopes:
            so_far = operand.backward(slope(gradient), so_far)
        return so_far

    return Traced(value, backward)


def _dot(left: Array, right: Array) -> Array:
    return dots(left, right)[..., None]
