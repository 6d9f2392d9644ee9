"""Facts, and their form for Z3: each atom is a real variable, tied to its parts where a polynomial can say how."""

from collections.abc import Iterable
from typing import NamedTuple

from gametools.prover.steps import smt
from gametools.prover.steps.proving.algebra import Atom, Poly


class Fact(NamedTuple):
    """``poly`` stands in ``relation`` to zero, for all values of its free indices, and almost surely."""

    poly: Poly
    relation: str = ">="
    """One of >=, >, = and distinct."""


def is_evidently_nonnegative(each: Atom, exponent: int = 1) -> bool:
    if exponent % 2 == 0 or each.kind in ("root", "abs", "exp", "delta"):
        return True
    if each.kind in ("total", "expect", "conditional", "inverse"):
        return is_sum_of_nonnegatives(each.parts[each.kind == "total"])
    return False


def is_sum_of_nonnegatives(poly: Poly) -> bool:
    return all(c > 0 and all(is_evidently_nonnegative(*factor) for factor in m) for m, c in poly.terms.items())


def reach(atoms: Iterable[Atom]) -> set[Atom]:
    """The ``atoms``, and those that Z3 is told they are made of."""
    found, waiting = set(), list(atoms)
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            if each.kind in ("root", "abs", "inverse", "max", "index"):
                waiting += [inner for part in each.parts if isinstance(part, Poly) for inner in part.atoms]
    return found


class Query:
    """One question. No division is written: Z3 would give x/0 a value."""

    def __init__(self, integers: Iterable[Atom] = ()) -> None:
        self.names: dict[tuple[Atom, bool], str] = {}
        self.formulas: list[str] = []
        self.integers = set(integers)

    def variable(self, each: Atom, inverted: bool = False) -> str:
        if (each, inverted) not in self.names:
            name = self.names[each, inverted] = f"v{len(self.names)}"
            self.formulas += [f"(= (* {name} {self.variable(each)}) 1.0)"] if inverted else self._meaning(each, name)
        return self.names[each, inverted]

    def _meaning(self, each: Atom, name: str) -> list[str]:
        found = [f"(>= {name} 0.0)"] * is_evidently_nonnegative(each)
        if each in self.integers:
            found += [f"(or (<= {name} {k}.0) (>= {name} {k + 1}.0))" for k in range(3)]
        if each.kind == "delta":
            found.append(f"(or (= {name} 0.0) (= {name} 1.0))")
        elif each.kind == "index":
            found.append(f"(<= {self.term(each.parts[1])} {name} {self.term(each.parts[2])})")
        elif each.kind == "root":
            found.append(f"(= (* {name} {name}) {self.term(each.parts[0])})")
        elif each.kind == "inverse":
            found.append(f"(= (* {name} {self.term(each.parts[0])}) 1.0)")
        elif each.kind in ("abs", "max"):
            options = [self.term(part) for part in (*each.parts, *([-each.parts[0]] if each.kind == "abs" else []))]
            found += [f"(>= {name} {option})" for option in options]
            found.append(smt.combined("or", (f"(= {name} {option})" for option in options), "true"))
        return found

    def term(self, poly: Poly) -> str:
        products = (
            smt.combined("*", [smt.literal(c), *(self.variable(a, e < 0) for a, e in m for _ in range(abs(e)))], "")
            for m, c in poly.terms.items()
        )
        return smt.combined("+", products, "0.0")

    def formula(self, fact: Fact) -> str:
        return f"({fact.relation} {self.term(fact.poly)} 0.0)"

    def assume(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            formula = self.formula(fact)
            self.formulas.append(formula)

    def solve(self, *extra: str, effort: float = 1) -> smt.Answer:
        return smt.solve(self.names.values(), [*self.formulas, *extra], effort)

    def entails(self, goal: Fact, effort: float = 1) -> bool:
        return self.solve(f"(not {self.formula(goal)})", effort=effort)[0] == "unsat"


def connected(facts: Iterable[Fact], atoms: Iterable[Atom]) -> list[Fact]:
    """The ``facts`` that a chain of shared atoms links to ``atoms``, and those with no atom."""
    waiting = {fact: reach(fact.poly.atoms) for fact in facts}
    known, chosen = reach(atoms), []
    while linked := [fact for fact, own in waiting.items() if not own or own & known]:
        chosen += linked
        known = known.union(*map(waiting.pop, linked))
    return chosen
