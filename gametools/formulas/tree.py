"""The one tree of every formula, whether it was typed in LaTeX or as ``x^2 + 1 >= 2*x``.

A tree keeps a formula as it was written, with nothing simplified. `operators` says what each node means.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from operator import is_
from typing import Any, NamedTuple

Slot = tuple[tuple[str, int], ...]
"""A subscript or superscript such as t + 1: each letter with its coefficient, and "" for the constant."""
Shape = tuple[str, str]
"""Rows and columns, each a dimension's name or a number."""
SCALAR: Shape = ("1", "1")
MEANS = ("expect", "variance", "covariance")
CALLS = ("call", "gradient", "projection")
UNINTERPRETED = ("map", "opaque", "matrix power")
"""The operators of which nothing is known but that equal operands give equal values."""
INDICATOR = r"\mathbf{1}_"
"""How the stem starts of the weight that is 1 for the members of a set, and otherwise 0."""
ARGMIN = r"\arg\min"
"""How the stem starts of a point at which a function is least."""
OPPOSITES = {"<": ">=", "<=": ">", "=": "!=", "!=": "=", ">=": "<", ">": "<="}
RELATIONS = {"=": "=", "!=": "!=", "<": ">", ">": ">", "<=": ">=", ">=": ">="}
"""Each relation, with how its larger side less its smaller stands to zero."""


class Symbol(NamedTuple):
    """A name. Read from LaTeX, its ``stem`` is that LaTeX with # for each slot, so a family's members share it."""

    stem: str
    slots: tuple[Slot, ...] = ()

    @property
    def letters(self) -> list[str]:
        return [letter for slot in self.slots for letter, _ in slot if letter]

    @property
    def is_compound(self) -> bool:
        """Whether a script is more than an index or a word, as that of x_{i_t} is. It has braces of its own."""
        return bool(re.search(r"[{,(\[]\{", self.stem))

    def __bool__(self) -> bool:
        return bool(self.stem)

    def __str__(self) -> str:
        text = self.stem
        for slot in self.slots:
            text = text.replace("#", slot_text(slot), 1)
        return text


NO_SYMBOL = Symbol("")


@dataclass(frozen=True)
class Node:
    """The operator ``op`` on its ``args``. Python's + − * / and ** build new nodes.

    Attributes
    ----------
    number
        The value of a number.
    symbol
        A name, or the function that is applied, or a σ-field.
    index
        The letter that a sum binds. Its ``args`` are then `body`, `first`, `last` and `skipped`.
    distinct
        The pairs of indices that must differ for a relation to be asserted.
    shape
        That of its value.
    notation, text, start
        How it was written, which is no part of its meaning: a mark that the LaTeX reader leaves for `latex.doubts`,
        and the characters that the infix reader saw, with their place. An opaque term has its LaTeX and its line.
    """

    op: str
    args: tuple["Node", ...] = ()
    _: KW_ONLY
    number: Fraction = Fraction(0)
    symbol: Symbol = NO_SYMBOL
    index: str = ""
    distinct: tuple[tuple[str, ...], ...] = ()
    shape: Shape = SCALAR
    notation: str = field(default="", compare=False)
    text: str = field(default="", compare=False)
    start: int = field(default=0, compare=False)

    @property
    def body(self) -> "Node":
        """What a sum adds up, or an expectation averages."""
        return self.args[0]

    @property
    def first(self) -> "Node":
        return self.args[1]

    @property
    def last(self) -> "Node":
        return self.args[2]

    @property
    def skipped(self) -> tuple["Node", ...]:
        """The value of its index that a sum leaves out, if any."""
        return self.args[3:] if self.index else ()

    @property
    def conditions(self) -> tuple["Node", ...]:
        """What an expectation or a variance is conditioned on."""
        return self.args[1:] if self.op in ("expect", "variance") else ()

    @property
    def operands(self) -> tuple["Node", ...]:
        """The ``args`` without limits and conditions."""
        return self.args[:1] if self.index or self.conditions else self.args

    @property
    def is_statement(self) -> bool:
        return self.op in RELATIONS or self.op in ("and", "or")

    def ordered(self) -> tuple["Node", "Node"]:
        """A relation's smaller side, then its larger."""
        left, right = self.args
        return (right, left) if self.op in (">", ">=") else (left, right)

    def over(self, *args: "Node") -> "Node":
        """The same operator on other ``args``."""
        if len(args) == len(self.args) and all(map(is_, args, self.args)):
            return self  # with what it has cached
        return replace(self, args=args)

    def walk(self) -> Iterator["Node"]:
        """Every node, each before those inside it."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.args)

    def symbols(self) -> list[Symbol]:
        return [node.symbol for node in self.walk() if node.symbol]

    def stems(self) -> list[str]:
        """Those of its symbols, each once."""
        return list(dict.fromkeys(symbol.stem for symbol in self.symbols()))

    @cached_property
    def free_letters(self) -> frozenset[str]:
        """The letters, in slots or as numbers, that no sum inside binds."""
        inner: list[Iterable[str]] = [child.free_letters for child in self.args]
        if self.index:
            inner[0] = self.body.free_letters - {self.index}
        own = [self.symbol.stem] if self.op == "name" else []
        return frozenset().union(*inner, *self.distinct, self.symbol.letters, own)

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args, self.number.as_integer_ratio(), self.symbol, self.index))

    def __hash__(self) -> int:
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        """Without the hash, which differs from one process to the next."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __add__(self, other: Any) -> "Node":
        return Node("add", (*(self.args if self.op == "add" else [self]), as_node(other)))

    def __sub__(self, other: Any) -> "Node":
        return self + -as_node(other)

    def __mul__(self, other: Any) -> "Node":
        return Node("multiply", (self, as_node(other)))

    def __truediv__(self, other: Any) -> "Node":
        return Node("divide", (self, as_node(other)))

    def __pow__(self, other: Any) -> "Node":
        return Node("power", (self, as_node(other)))

    def __neg__(self) -> "Node":
        return Node("negate", (self,))

    def __radd__(self, other: Any) -> "Node":
        return as_node(other) + self

    def __rsub__(self, other: Any) -> "Node":
        return as_node(other) - self

    def __rmul__(self, other: Any) -> "Node":
        return as_node(other) * self

    def __rtruediv__(self, other: Any) -> "Node":
        return as_node(other) / self


USUAL = Node("usual")
"""A sum's limit that is not written: the index's usual one."""


def number(value: int | Fraction) -> Node:
    return Node("number", number=Fraction(value))


def named(stem: str) -> Node:
    """The name ``stem`` with no slots, or the number that it spells."""
    return number(int(stem)) if stem.isdigit() else Node("name", symbol=Symbol(stem))


def as_node(value: Node | int | Fraction) -> Node:
    return value if isinstance(value, Node) else number(value)


def apply(op: str, *operands: Node | int | Fraction) -> Node:
    """The operator or relation ``op`` on the ``operands``, as in ``apply(">", x, 0)``."""
    return Node(op, tuple(map(as_node, operands)))


def is_zero(node: Node) -> bool:
    return node.op == "number" and node.number == 0


def replaced(node: Node, values: Mapping[Node, Node]) -> Node:
    """``node`` with each part that is a key of ``values`` replaced."""
    return values.get(node) or (node.over(*(replaced(child, values) for child in node.args)) if node.args else node)


def conjuncts(statement: Node) -> list[Node]:
    return [each for part in statement.args for each in conjuncts(part)] if statement.op == "and" else [statement]


def negation(statement: Node) -> Node:
    """It holds where ``statement`` is defined and false."""
    if statement.op in RELATIONS:
        return replace(statement, op=OPPOSITES[statement.op])
    return Node("or" if statement.op == "and" else "and", tuple(map(negation, statement.args)))


def slot_text(slot: Slot) -> str:
    terms = (f"{c:+}" if not letter else {1: "+", -1: "-"}.get(c, f"{c:+}") + letter for letter, c in slot)
    return "".join(terms).removeprefix("+") or "0"


def slot_of(coefficients: Mapping[str, int]) -> Slot:
    """The slot with these ``coefficients``: letters first, and the constant last."""
    return tuple(sorted(((k, c) for k, c in coefficients.items() if c), key=lambda term: (not term[0], term)))


def as_slot(node: Node) -> Slot | None:
    """``node`` as a slot, if it is a whole-number combination of plain names."""
    if node.op == "number":
        return slot_of({"": int(node.number)}) if node.number.denominator == 1 else None
    if node.op == "name":
        return None if node.symbol.slots else ((node.symbol.stem, 1),)
    parts = [as_slot(child) for child in node.args]
    slots = [part for part in parts if part is not None]
    if len(slots) < len(parts):
        return None
    if node.op == "negate":
        return tuple((letter, -c) for letter, c in slots[0])
    if node.op == "multiply" and len(slots) == 2 and node.args[0].op == "number":
        return slot_of({letter: int(node.args[0].number) * c for letter, c in slots[1]})
    if node.op == "add":
        terms = [term for slot in slots for term in slot]
        return slot_of({letter: sum(c for other, c in terms if other == letter) for letter, _ in terms})
    return None


def slot_node(slot: Slot) -> Node:
    """``slot`` as a formula."""
    terms = []
    for letter, count in slot or (("", 0),):
        size = number(abs(count))
        term = size if not letter else named(letter) if abs(count) == 1 else size * named(letter)
        terms.append(-term if count < 0 else term)
    return terms[0] if len(terms) == 1 else Node("add", tuple(terms))


def slot_at(slot: Slot, letter: str, value: Slot) -> Slot:
    """``slot`` with ``value`` for ``letter``."""
    own, new = dict(slot), dict(value)
    times = own.pop(letter, 0)
    return slot_of({name: own.get(name, 0) + times * new.get(name, 0) for name in {*own, *new}})


def symbol_at(symbol: Symbol, letter: str, value: Slot) -> Symbol:
    """``symbol`` with ``value`` for ``letter`` in its slots."""
    return Symbol(symbol.stem, tuple(slot_at(slot, letter, value) for slot in symbol.slots))


def node_at(node: Node, letter: str, value: Slot) -> Node:
    """``node`` with ``value`` wherever ``letter`` is free. No sum in it may bind a letter of ``value``."""
    if node == named(letter):
        return slot_node(value)
    bound = int(node.index == letter)
    args = (*node.args[:bound], *(node_at(child, letter, value) for child in node.args[bound:]))
    return replace(node, args=args, symbol=symbol_at(node.symbol, letter, value))
