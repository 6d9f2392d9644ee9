"""Formulas and givens as trees."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

Slot = tuple[tuple[str, int], ...]
"""A subscript or superscript such as t + 1: each letter with its coefficient, and "" for the constant."""
Shape = tuple[str, str]
"""Rows and columns, each a dimension's name or a number."""
SCALAR: Shape = ("1", "1")
CLIENT_LETTERS = ("i", "j", "k")
INDEX_LETTERS = (*CLIENT_LETTERS, "t")
DECLARATIONS = ("shape", "random", "function")
"""The kinds of given that every value meets."""
MEANS = ("expect", "variance", "covariance")
CALLS = ("call", "gradient", "projection")
RELATIONS = {"=": "=", r"\ne": "distinct", "<": ">", ">": ">", r"\le": ">=", r"\ge": ">="}
"""Each relation, with how its larger side less its smaller stands to zero."""


class Symbol(NamedTuple):
    """A name. ``stem`` is its LaTeX with # for each slot, so the members of a family share it."""

    stem: str
    slots: tuple[Slot, ...] = ()

    @property
    def letters(self) -> list[str]:
        return [letter for slot in self.slots for letter, _ in slot if letter]


@dataclass(frozen=True)
class Node:
    """One operation.

    ===================================  ====================================  ==========================
    ``op``                               ``args``                              ``value``
    ===================================  ====================================  ==========================
    number                                                                     a Fraction
    name, function                                                             a Symbol
    field                                the name averaged over, if any        a Symbol
    call, gradient, projection           the point                             the function's Symbol
    sum                                  body, first, last, any index skipped  the index's letter
    expect, variance                     body, then what it is conditioned on  whether its end is unmarked
    multiply                             the operands                          its sign, or "(" before one
    covariance, dot, add, divide,
    power, max, min                      the operands
    negate, transpose, norm, abs, sqrt,
    exp, log                             the operand
    a relation, such as ``=``            its two sides                         the indices that differ
    ===================================  ====================================  ==========================
    """

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None
    shape: Shape = SCALAR

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.args:
            yield from child.walk()

    def symbols(self) -> Iterator[Symbol]:
        return (node.value for node in self.walk() if isinstance(node.value, Symbol))

    def free_letters(self) -> frozenset[str]:
        """The letters, in slots or as numbers, that no sum inside binds."""
        return self._free_letters

    @cached_property
    def _free_letters(self) -> frozenset[str]:
        inner: list[Iterable[str]] = [child.free_letters() for child in self.args]
        if self.op == "sum":
            inner[0] = self.args[0].free_letters() - {self.value}
        if isinstance(self.value, Symbol):
            inner.append({*self.value.letters, *([self.value.stem] if self.op == "name" else [])})
        if self.op in RELATIONS:
            inner += self.value
        return frozenset().union(*inner)

    def over(self, *args: "Node") -> "Node":
        return replace(self, args=args)

    def averaged_and_given(self) -> tuple[tuple["Node", ...], tuple["Node", ...]]:
        """Of one of the `MEANS`: what it averages, and what it is conditioned on."""
        count = 2 if self.op == "covariance" else 1
        return self.args[:count], self.args[count:]

    def ordered(self) -> tuple["Node", "Node"]:
        """A relation's smaller side, then its larger."""
        left, right = self.args
        return (right, left) if self.op in (">", r"\ge") else (left, right)


USUAL = Node("usual")
"""A sum's limit that is not written: the index's usual one."""


@dataclass(frozen=True)
class Given:
    """One statement.

    ``kind`` is "relation" (``terms`` holds it), "shape", "integer", "random", "independent", "fixed", "symmetric",
    "function", "projection", "convex", "smooth", "strongly convex" or "Lipschitz" (``terms`` holds the constant),
    "minimizer" (the point), "measurable" (the σ-field), "member" (of the set that is its last subject), or
    "combination" (the weighted sum of functions that its subject is).
    """

    kind: str
    subjects: tuple[Symbol, ...] = ()
    terms: tuple[Node, ...] = ()
    shape: Shape = SCALAR
    source: str = ""
    quantified: tuple[tuple[str, str], ...] = ()
    """The indices and points for all of whose values it is said to hold, each with the n of any "∈ [n]"."""

    def symbols(self) -> list[Symbol]:
        return [*self.subjects, *(symbol for term in self.terms for symbol in term.symbols())]

    @property
    def defines(self) -> Symbol | None:
        """The name that stands alone on the left, if this is such an equation."""
        is_equation = self.kind == "relation" and self.terms[0].op == "=" and self.terms[0].args[0].op == "name"
        return self.terms[0].args[0].value if is_equation else None

    def nodes(self) -> list[Node]:
        return [node for term in self.terms for node in term.walk()]

    def free_letters(self) -> set[str]:
        in_terms = (letter for term in self.terms for letter in term.free_letters())
        return {*in_terms, *(letter for subject in self.subjects for letter in subject.letters)}


def number(value: int | Fraction) -> Node:
    return Node("number", value=Fraction(value))


def named(stem: str) -> Node:
    """The name ``stem`` with no slots, or the number that it spells."""
    return number(int(stem)) if stem.isdigit() else Node("name", value=Symbol(stem))


def is_field(symbol: Symbol) -> bool:
    """Whether ``symbol`` is written as σ-fields are."""
    return symbol.stem.startswith((r"\mathcal", r"\mathscr"))


def stating(left: Node, op: str, right: Node, source: str = "") -> Given:
    """The given that ``left`` stands in the relation ``op`` to ``right``. ``source`` names it in messages."""
    return Given("relation", (), (Node(op, (left, right), ()),), source=source)


def slot_of(coefficients: Mapping[str, int]) -> Slot:
    """The slot with these ``coefficients``: letters first, and the constant last."""
    return tuple(sorted(((k, c) for k, c in coefficients.items() if c), key=lambda term: (not term[0], term)))


def as_slot(node: Node) -> Slot | None:
    """``node`` as a slot, if it is a whole-number combination of plain names."""
    if node.op == "number":
        return slot_of({"": int(node.value)}) if node.value.denominator == 1 else None
    if node.op == "name":
        return None if node.value.slots else ((node.value.stem, 1),)
    parts = [as_slot(child) for child in node.args]
    slots = [part for part in parts if part is not None]
    if len(slots) < len(parts):
        return None
    if node.op == "negate":
        return tuple((letter, -c) for letter, c in slots[0])
    if node.op == "multiply" and node.args[0].op == "number":
        return slot_of({letter: int(node.args[0].value) * c for letter, c in slots[1]})
    if node.op == "add":
        terms = [term for slot in slots for term in slot]
        return slot_of({letter: sum(c for other, c in terms if other == letter) for letter, _ in terms})
    return None


def slot_node(slot: Slot) -> Node:
    """``slot`` as a formula."""
    terms = []
    for letter, count in slot or (("", 0),):
        size = number(abs(count))
        term = size if not letter else named(letter) if abs(count) == 1 else Node("multiply", (size, named(letter)))
        terms.append(Node("negate", (term,)) if count < 0 else term)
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
    if isinstance(node.value, Symbol):
        node = replace(node, value=symbol_at(node.value, letter, value))
    bound = int(node.op == "sum" and node.value == letter)
    return node.over(*node.args[:bound], *(node_at(child, letter, value) for child in node.args[bound:]))
