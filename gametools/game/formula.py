"""A client's charge as the user writes it, such as ``2*norm2(m) - dot(m, others)``. It is parsed, never run."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from gametools.base.errors import InputError, suggest
from gametools.base.text import printable
from gametools.formulas.infix import Grammar, Misread, parse_term
from gametools.formulas.operators import shape_of
from gametools.formulas.tree import SCALAR, Node

VECTORS = ("m", "mean", "others", "previous")
FUNCTIONS = ("norm2", "norm", "dot")
MAX_LENGTH, MAX_DEPTH = 1000, 60

_GRAMMAR = Grammar(lambda operator: operator.name in FUNCTIONS, is_for_proofs=False, max_nesting=MAX_DEPTH)
_SIGNS = {"add": "+", "multiply": "*", "divide": "/", "power": "^"}
_MISFITS = {
    "add": "it mixes a vector and a number. Put the vector in norm2(…), norm(…) or dot(…, …).",
    "multiply": "it multiplies two vectors. Write dot(…, …).",
    "divide": "it divides by a vector. Divide by its norm(…).",
    "power": "it has a vector in a power. Write norm2(…) for its square.",
}


@dataclass(frozen=True)
class Term:
    """A charge as the engines walk it, two operands at a time.

    ``kind`` is ``number``, ``N``, a vector's name, a function's name, or one of ``+ - * / ^``.
    """

    kind: str
    operands: tuple["Term", ...] = ()
    value: Fraction = Fraction(0)
    is_vector: bool = False

    def mentions(self, name: str) -> bool:
        return self.kind == name or any(operand.mentions(name) for operand in self.operands)

    @property
    def depth(self) -> int:
        return 1 + max((operand.depth for operand in self.operands), default=0)


def parse_formula(text: str) -> Term:
    return _term(read_charge(text))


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
    node = node.over(*(_typed(operand, text) for operand in node.args))
    if shape := shape_of(node):
        return replace(node, shape=shape)
    if node.op in FUNCTIONS:
        scalar = next(operand for operand in node.args if operand.shape == SCALAR)
        raise Misread(text, scalar.start, f"{node.op} is given a number, but it takes a vector.")
    misfit = next(each for k, each in enumerate(node.args[1:], 2) if not shape_of(node.over(*node.args[:k])))
    raise Misread(text, len(text[: misfit.start].rstrip()) - 1, _MISFITS[node.op])


def _term(node: Node) -> Term:
    is_vector = node.shape != SCALAR
    if node.op == "negate":
        return Term("*", (Term("number", value=Fraction(-1)), _term(node.body)), is_vector=is_vector)
    if node.op not in _SIGNS:
        return Term(node.symbol.stem or node.op, tuple(map(_term, node.args)), node.number, is_vector)
    term = _term(node.args[0])
    for operand in node.args[1:]:
        sign, other = ("-", operand.body) if (node.op, operand.op) == ("add", "negate") else (_SIGNS[node.op], operand)
        term = Term(sign, (term, _term(other)), is_vector=term.is_vector or other.shape != SCALAR)
        if term.depth > MAX_DEPTH:
            raise InputError(f"payment.formula chains more than {MAX_DEPTH} operations. Simplify it.")
    return term
