"""A parsed claim: terms over the reals, and statements about them.

Subtraction is a product with -1, and division and roots are powers, so a power is the only term
that can be undefined.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_OPPOSITES = {"<": ">=", "<=": ">", "=": "!=", "!=": "=", ">=": "<", ">": "<="}


@dataclass(frozen=True)
class Number:
    value: Fraction


@dataclass(frozen=True)
class Symbol:
    name: str


@dataclass(frozen=True)
class Operation:
    name: str  # "+", "*", "abs", "min" or "max"
    parts: tuple["Term", ...]


@dataclass(frozen=True)
class Power:
    base: "Term"
    exponent: Fraction
    base_text: str = field(compare=False)

    @property
    def requirement(self) -> str | None:
        """How the base must compare with 0 for the power to be defined. 0^0 is not."""
        if self.exponent.denominator > 1:
            return ">=" if self.exponent > 0 else ">"
        return None if self.exponent > 0 else "!="


@dataclass(frozen=True)
class Comparison:
    relation: str
    left: "Term"
    right: "Term"
    text: tuple[str, str] = field(compare=False)

    def __str__(self) -> str:
        return f" {self.relation} ".join(self.text)


@dataclass(frozen=True)
class Connective:
    name: str  # "and" or "or"
    parts: tuple["Statement", ...]


Term = Number | Symbol | Operation | Power
Statement = Comparison | Connective
Node = Term | Statement


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Operation() | Connective():
            return node.parts
        case Power():
            return (node.base,)
        case Comparison():
            return node.left, node.right
    return ()


def walk(node: Node) -> Iterator[Node]:
    """Every node, each after those inside it."""
    for child in children(node):
        yield from walk(child)
    yield node


def symbol_names(node: Node) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Symbol)))


def requirements(node: Node) -> list[Comparison]:
    """What must hold for every term to be defined, innermost first."""
    return list(
        dict.fromkeys(
            Comparison(part.requirement, part.base, Number(Fraction(0)), (part.base_text, "0"))
            for part in walk(node)
            if isinstance(part, Power) and part.requirement
        )
    )


def negation(statement: Statement) -> Statement:
    if isinstance(statement, Comparison):
        return Comparison(_OPPOSITES[statement.relation], statement.left, statement.right, statement.text)
    return Connective("or" if statement.name == "and" else "and", tuple(map(negation, statement.parts)))
