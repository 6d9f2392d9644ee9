"""Closed forms for an optimum or an integral over one real variable.

Claim: each equals the formula that it is made from, wherever its `requirements` hold. The coefficients of the variable
are found from the body's values at a few points, so the body may be any formula of low `degrees`.
"""

from fractions import Fraction
from typing import NamedTuple

from gametools.formulas.tree import Node, apply, as_node, replaced

_PARABOLA, _HYPERBOLA, _CUBIC = {0, 1, 2}, {-1, 0, 1}, {0, 1, 2, 3}


class ClosedForm(NamedTuple):
    value: Node
    requirements: list[Node]


def degrees(node: Node, variable: Node) -> set[int] | None:
    """The powers of ``variable`` that ``node`` may have once it is expanded. None if it is no sum of such powers."""
    if node == variable or variable not in node.walk():
        return {int(node == variable)}
    if node.op == "power" and node.args[1].op == "number" and node.args[1].number in (1, 2, 3):
        return degrees(Node("multiply", node.args[:1] * int(node.args[1].number)), variable)
    parts = [found for operand in node.operands if (found := degrees(operand, variable)) is not None]
    if len(parts) < len(node.operands):
        return None
    if node.op in ("add", "negate") or (node.op == "sum" and variable.symbol not in node.last.symbols()):
        return set().union(*parts)
    if node.op == "divide" and all(len(part) == 1 for part in parts[1:]):
        parts[1:] = [{-power for power in part} for part in parts[1:]]
    elif node.op not in ("multiply", "dot"):
        return None
    powers = {0}
    for part in parts:
        powers = {first + second for first in powers for second in part}
    return powers


def optimum(sign: int, body: Node, variable: Node, *bounds: Node) -> ClosedForm | None:
    """The least value of ``body`` if ``sign`` is 1, and its greatest if -1. ``bounds`` is (0,) for a positive variable.

    There is one for a parabola, and for a/s + b s + c over the positive numbers.
    """
    powers = degrees(body, variable) or set()
    one, minus_one = (replaced(body, {variable: as_node(point)}) for point in (1, -1))
    even, odd = (one + minus_one) / 2, (one - minus_one) / 2
    if 2 in powers and powers <= _PARABOLA:
        constant = replaced(body, {variable: as_node(0)})
        curvature = even - constant
        inside = [apply("<=", sign * odd, 0) for _ in bounds]
        return ClosedForm(constant - odd**2 / (4 * curvature), [apply(">", sign * curvature, 0), *inside])
    if bounds and {-1, 1} <= powers <= _HYPERBOLA:
        slope = (2 * (replaced(body, {variable: as_node(2)}) - even) - odd) / 3
        weights = [odd - slope, slope]
        value = even + 2 * sign * apply("sqrt", apply("multiply", *weights))
        return ClosedForm(value, [apply(">", sign * weight, 0) for weight in weights])
    return None


def integral(body: Node, variable: Node, low: Node, high: Node) -> ClosedForm | None:
    """Simpson's rule, which is exact up to cubics."""
    if not (degrees(body, variable) or {4}) <= _CUBIC:
        return None
    first, middle, last = (replaced(body, {variable: point}) for point in (low, (low + high) / 2, high))
    return ClosedForm((high - low) * Fraction(1, 6) * Node("add", (first, 4 * middle, last)), [])
