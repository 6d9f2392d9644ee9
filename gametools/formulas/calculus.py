"""Closed forms for an optimum or an integral over one real variable, and for a geometric series.

Claim: each equals the formula that it is made from, wherever its `requirements` hold.
"""

from fractions import Fraction
from itertools import product
from typing import NamedTuple

from gametools.formulas.tree import Node, apply, as_node, as_slot, number, replaced

_ONE, _MAX_DEGREE, _MAX_TERMS = number(1), 6, 200
Terms = list[tuple[int, Node]]
"""A sum of powers of a variable: each exponent with its coefficient."""


class ClosedForm(NamedTuple):
    value: Node
    requirements: list[Node]


def _terms(node: Node, variable: Node) -> Terms | None:
    """``node`` expanded in the ``variable``. None if it is no short sum of its powers."""
    if node == variable or variable not in node.walk():
        return [(1, _ONE) if node == variable else (0, node)]
    if node.op == "power" and node.args[1].op == "number" and node.args[1].number in range(1, _MAX_DEGREE + 1):
        return _terms(Node("multiply", node.args[:1] * int(node.args[1].number)), variable)
    parts = [found for operand in node.operands if (found := _terms(operand, variable)) is not None]
    if len(parts) < len(node.operands):
        return None
    if node.op == "add":
        return [term for part in parts for term in part]
    if node.op in ("negate", "sum"):
        return [(power, node.over(coefficient, *node.args[1:])) for power, coefficient in parts[0]]
    if node.op == "divide" and len(parts) == 2 and len(parts[1]) == 1:
        ((below, divisor),) = parts[1]
        return [(power - below, each if divisor == _ONE else each / divisor) for power, each in parts[0]]
    if node.op != "multiply":
        return None
    terms = parts[0]
    for part in parts[1:]:
        if len(terms) * len(part) > _MAX_TERMS:
            return None
        terms = [(p + q, a if b == _ONE else b if a == _ONE else a * b) for (p, a), (q, b) in product(terms, part)]
    return terms


def _coefficients(node: Node, variable: Node) -> dict[int, Node]:
    """Of each power of the ``variable``; none if ``node`` is no sum of those."""
    found: dict[int, Node] = {}
    for power, coefficient in _terms(node, variable) or ():
        found[power] = found[power] + coefficient if power in found else coefficient
    return found


def optimum(sign: int, body: Node, variable: Node, *bounds: Node) -> ClosedForm | None:
    """The least value of ``body`` if ``sign`` is 1, and its greatest if -1. ``bounds`` is (0,) for a positive variable.

    There is one for a parabola, and for a/s + b s + c over the positive numbers.
    """
    of = _coefficients(body, variable)
    constant, slope = (of.get(power, number(0)) for power in (0, 1))
    upward, downward = (">", "<=") if sign > 0 else ("<", ">=")
    if {2} <= of.keys() <= {0, 1, 2}:
        inside = [apply(downward, slope, 0) for _ in bounds]
        return ClosedForm(constant - slope**2 / (4 * of[2]), [apply(upward, of[2], 0), *inside])
    if bounds and {-1, 1} <= of.keys() <= {-1, 0, 1}:
        value = constant + 2 * sign * apply("sqrt", of[-1] * slope)
        return ClosedForm(value, [apply(upward, of[power], 0) for power in (-1, 1)])
    return None


def integral(body: Node, variable: Node, low: Node, high: Node) -> ClosedForm | None:
    """There is one for a polynomial."""
    of = _coefficients(body, variable)
    if min(of, default=-1) < 0:
        return None
    terms = ((high ** (power + 1) - low ** (power + 1)) * Fraction(1, power + 1) * of[power] for power in of)
    return ClosedForm(Node("add", tuple(terms)), [])


def series(body: Node, variable: Node, first: Node) -> ClosedForm | None:
    """The sum of ``body`` as the ``variable`` counts up from ``first``. There is one if its terms have one ratio."""
    if (ratio := _ratio(body, variable)) is None:
        return None
    value = 1 / (1 - ratio) * replaced(body, {variable: first})
    return ClosedForm(value, [apply("<", ratio, 1), apply(">", ratio, -1)])


def _ratio(term: Node, variable: Node) -> Node | None:
    """Of one ``term`` to the one before it, if its ``variable`` is in one exponent, of a factor."""
    carriers = [each for each in term.args if variable in each.walk()]
    if len(carriers) != 1:
        return None
    if term.op in ("multiply", "negate") or (term.op == "divide" and carriers[0] is term.body):
        return _ratio(carriers[0], variable)
    if term.op == "divide" and carriers[0].op == "power":
        return (ratio := _ratio(carriers[0], variable)) and 1 / ratio
    if term.op != "power" or carriers[0] is term.body:
        return None
    step = dict(as_slot(term.args[1]) or ()).get(variable.symbol.stem)
    return None if not step else term.body if step == 1 else term.body ** as_node(step)
