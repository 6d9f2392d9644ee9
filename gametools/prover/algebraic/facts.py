"""Facts about atoms, and questions about them to the prover of real numbers.

Each atom becomes a real number. A root, a reciprocal, an absolute value and a maximum keep their meaning. Of any
other only its sign, its range or its being whole is kept, so whatever follows there follows for the atoms too.
"""

from collections.abc import Iterable, Iterator, Set
from itertools import islice, takewhile
from typing import NamedTuple

from gametools.formulas.tree import Node, apply, named, negation
from gametools.prover.algebraic.polynomials import Atom, Poly
from gametools.prover.reals.encoding import Answer, Encoding
from gametools.prover.reals.search import refinements

_REFINEMENTS_FOR_AN_EFFORT = 5


class Fact(NamedTuple):
    """``poly`` stands in ``relation`` to zero, for all values of its free indices, and almost surely."""

    poly: Poly
    relation: str = ">="
    """One of >=, >, = and !=."""


def is_evidently_nonnegative(each: Atom, exponent: int = 1) -> bool:
    if exponent % 2 == 0 or each.kind in ("root", "abs", "exp", "delta", "length"):
        return True
    if each.kind in ("total", "peak", "expect", "conditional", "inverse"):
        return is_sum_of_nonnegatives(each.parts[each.kind in ("total", "peak")])
    return False


def is_sum_of_nonnegatives(poly: Poly) -> bool:
    return all(c > 0 and all(is_evidently_nonnegative(*factor) for factor in m) for m, c in poly.terms.items())


def reach(atoms: Iterable[Atom], also: tuple[str, ...] = ()) -> set[Atom]:
    """The ``atoms``, and those that Z3 is told they are made of. It is told that of the kinds ``also`` too."""
    found, waiting = set(), list(atoms)
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            if each.kind in ("root", "abs", "inverse", "max", "index", *also):
                waiting += [inner for part in each.parts if isinstance(part, Poly) for inner in part.atoms]
    return found


class Query:
    """One question, with the ``facts`` that it assumes. With ``knows_exp``, exp and log keep their meaning too."""

    def __init__(self, facts: Iterable[Fact], integers: Set[Atom], knows_exp: bool = False) -> None:
        self.integers, self.knows_exp = integers, knows_exp
        self.trees: dict[Atom, Node] = {}
        self.statements: list[Node] = []
        self._encoding, self._encoded = Encoding(), 0
        for fact in facts:
            self.assume(self.statement(fact))

    def assume(self, *statements: Node) -> None:
        self.statements += statements

    def tree(self, poly: Poly) -> Node:
        terms = (
            apply("multiply", c, *(self._atom(a) if e == 1 else self._atom(a) ** e for a, e in monomial))
            for monomial, c in poly.terms.items()
        )
        return apply("add", 0, *terms)

    def statement(self, fact: Fact) -> Node:
        return apply(fact.relation, self.tree(fact.poly), 0)

    def _atom(self, each: Atom) -> Node:
        if each not in self.trees:
            self.trees[each] = name = named(f"atom {len(self.trees)}")
            if each.kind in ("exp", "log") and self.knows_exp:
                self.trees[each] = apply(each.kind, self.tree(each.parts[0]))
            else:
                self.assume(*self._meaning(each, name))
        return self.trees[each]

    def _meaning(self, each: Atom, name: Node) -> Iterator[Node]:
        if is_evidently_nonnegative(each):
            yield apply(">=", name, 0)
        if each in self.integers:
            yield from (apply("or", apply("<=", name, k), apply(">=", name, k + 1)) for k in range(3))
        match each.kind:
            case "delta":
                yield apply("or", apply("=", name, 0), apply("=", name, 1))
            case "index":
                yield from (apply("<=", self.tree(each.parts[1]), name), apply("<=", name, self.tree(each.parts[2])))
            case "inverse":
                yield apply("=", name * self.tree(each.parts[0]), 1)
            case "root":
                yield apply("=", name * name, self.tree(each.parts[0]))
            case "abs" | "max":
                yield apply("=", name, apply(each.kind, *map(self.tree, each.parts)))

    def solve(self, *extra: Node, effort: float = 1) -> Answer:
        self._encoding.add(*self.statements[self._encoded :])
        self._encoded = len(self.statements)
        return self._encoding.solve(*extra, effort=effort)

    def entails(self, goal: Fact, effort: float = 1) -> bool:
        self.assume(negation(self.statement(goal)))
        if not self.knows_exp:
            return self.solve(effort=effort).status == "unsat"
        answers = takewhile(lambda answer: answer.status != "unknown", refinements(apply("and", *self.statements)))
        return any(answer.status == "unsat" for answer in islice(answers, int(effort * _REFINEMENTS_FOR_AN_EFFORT)))


def connected(facts: Iterable[Fact], atoms: Iterable[Atom], also: tuple[str, ...] = ()) -> list[Fact]:
    """The ``facts`` that a chain of shared atoms links to ``atoms``, and those with no atom."""
    waiting = {fact: reach(fact.poly.atoms, also) for fact in facts}
    known, chosen = reach(atoms, also), []
    while linked := [fact for fact, own in waiting.items() if not own or own & known]:
        chosen += linked
        known = known.union(*map(waiting.pop, linked))
    return chosen
