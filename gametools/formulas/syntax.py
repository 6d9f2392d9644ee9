"""A parsed claim: terms over the reals, and statements about them.

Subtraction is a product with -1, and division and roots are powers, so only a power or a
logarithm can be undefined.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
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
    name: str  # "+", "*", "abs", "min", "max", "exp" or "log"; in a game also "sum" or "sum_others"
    parts: tuple["Term", ...]
    texts: tuple[str, ...] = field(default=(), compare=False)  # as typed: a sum's parts, or a call's first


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
ZERO, MINUS_ONE = Number(Fraction(0)), Number(Fraction(-1))


def difference(left: Term, right: Term) -> Term:
    return Operation("+", (left, Operation("*", (MINUS_ONE, right))))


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
    return list(dict.fromkeys(need for part in walk(node) if (need := requirement(part))))


def requirement(node: Node) -> Comparison | None:
    """What must hold for this node to be defined, once those inside it are."""
    if isinstance(node, Power) and node.requirement:
        return Comparison(node.requirement, node.base, ZERO, (node.base_text, "0"))
    if isinstance(node, Operation) and node.name == "log":
        return Comparison(">", node.parts[0], ZERO, ("".join(node.texts), "0"))
    return None


def is_transcendental(node: Node) -> bool:
    return any(isinstance(part, Operation) and part.name in ("exp", "log") for part in walk(node))


def conjuncts(statement: Statement) -> list[Statement]:
    if isinstance(statement, Connective) and statement.name == "and":
        return [each for part in statement.parts for each in conjuncts(part)]
    return [statement]


def substituted(node: Any, values: Mapping[str, Term]) -> Any:
    """The node with these terms in place of their symbols."""
    match node:
        case Symbol(name):
            return values.get(name, node)
        case Operation() | Connective():
            return replace(node, parts=tuple(substituted(part, values) for part in node.parts))  # type: ignore[arg-type]
        case Power():
            return replace(node, base=substituted(node.base, values))
        case Comparison():
            return replace(node, left=substituted(node.left, values), right=substituted(node.right, values))
    return node


def negation(statement: Statement) -> Statement:
    if isinstance(statement, Comparison):
        return Comparison(_OPPOSITES[statement.relation], statement.left, statement.right, statement.text)
    return Connective("or" if statement.name == "and" else "and", tuple(map(negation, statement.parts)))
