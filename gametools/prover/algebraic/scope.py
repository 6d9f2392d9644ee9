"""The names and indices of one problem, as atoms.

A *span* is the range of an index: its kind, its first value and its last. An index is labelled by its role: f for one
that is free in the step, and so has one value throughout; g for a *generic* one, which stands for every value; b and n
for one that a sum binds; and r, c and m for a coordinate. A given is used at an index only once that index is shown
to lie in the given's span.
"""

from collections.abc import Callable, Iterator
from itertools import product

from gametools.formulas.printing import latex
from gametools.formulas.tree import Node, Shape, Slot, Symbol
from gametools.latex.problem import Range, StepProblem
from gametools.prover.algebraic.facts import Fact
from gametools.prover.algebraic.polynomials import ONE, Atom, Poly, Unsupported, added, atom, multiplied
from gametools.prover.algebraic.sums import Span, delta, index, unused


def _number(name: str) -> Poly:
    return Poly.of(int(name) if name.isdigit() else atom("entry", atom("fixed", name, ()), ()))


def axis(label: str, size: str) -> Atom:
    """The index of a row (label "r") or a column ("c") in dimension ``size``."""
    return index(label, ("coordinate", ONE, _number(size)))


class Scope:
    """``holds`` decides a fact about fixed numbers from the givens."""

    def __init__(self, problem: StepProblem, holds: Callable[[Fact], bool]) -> None:
        self.problem, self.holds = problem, holds
        # A name that is independent of others, or conditioned on, stays a name: its definition is only an equation.
        kept = problem.conditioned + [name for given in problem.of_kind("independent") for name in given.subjects]
        self.definitions = [
            d for d in problem.definitions if not any(problem.overlap(d.args[0].symbol, k) for k in kept)
        ]
        letter = problem.focal
        self.focal = {letter: Poly.of(index("f" + letter, self.spans(letter)[0]))} if letter else {}
        """The index that has one value throughout, as the step's atom for it."""
        declared = [Node("name", symbol=name) for given in problem.of_kind("integer") for name in given.subjects]
        plain = [node.symbol for node in declared if not problem.free_indices(node)]
        self.integers = {self.entry(self.name(each, {}), ("1", "1")).atoms[0] for each in plain}
        self.integers |= {_number(name).atoms[0] for name in problem.counts}

    def slot(self, slot: Slot, values: dict[str, Poly]) -> Poly:
        return added((values[name] if name in values else _number(name or "1")) * count for name, count in slot)

    def span(self, limits: Range) -> Span:
        if any(name in self.problem.ranges for end in limits for name, _ in end):
            raise Unsupported("a sum's limit depends on an index")
        return "index", self.slot(limits[0], {}), self.slot(limits[1], {})

    def spans(self, letter: str) -> list[Span]:
        return [self.span(limits) for limits in self.problem.ranges[letter]]

    def name(self, symbol: Symbol, values: dict[str, Poly]) -> Atom:
        """A member of a random family is random even if declared fixed: sums over the family come to it too."""
        kind = "random" if any(self.problem.overlap(symbol, name) for name in self.problem.random_names) else "fixed"
        return atom(kind, symbol.stem, tuple(self.slot(slot, values) for slot in symbol.slots))

    def entry(self, name: Atom, shape: Shape) -> Poly:
        at = tuple(axis(label, size) for label, size in zip("rc", shape, strict=True) if size != "1")
        symmetric = (self.match(given.subjects[0], name) is not None for given in self.problem.of_kind("symmetric"))
        if len(at) == 2 and shape[0] == shape[1] and any(symmetric):
            return Poly.of(atom("entry", name, tuple(sorted(at)), "symmetric"))
        return Poly.of(atom("entry", name, at))

    def is_integer(self, poly: Poly) -> bool:
        whole = all(each in self.integers or each.kind == "index" for each in poly.atoms)
        return whole and all(c.denominator == 1 and all(e > 0 for _, e in m) for m, c in poly.terms.items())

    def is_within(self, value: Poly, span: Span) -> bool:
        if value.lone is not None and value.lone.kind == "index" and value.lone.span == span:
            return True
        return self.is_integer(value) and self.holds(Fact(value - span[1])) and self.holds(Fact(span[2] - value))

    def match(self, pattern: Symbol, name: Atom) -> dict[str, Poly] | None:
        """Values of the indices in ``pattern``, within their ranges, at which it is ``name``."""
        if pattern.stem != name.parts[0]:
            return None
        values: dict[str, Poly] = {}
        for slot, actual in zip(pattern.slots, name.parts[1], strict=True):
            letters = [(letter, count) for letter, count in slot if letter in self.problem.ranges]
            if letters and letters[0][0] not in values:
                if letters != [(letters[0][0], 1)]:
                    return None
                value = actual - self.slot(tuple(each for each in slot if each not in letters), {})
                if not any(self.is_within(value, span) for span in self.spans(letters[0][0])):
                    return None
                values[letters[0][0]] = value
            if any(letter not in values for letter, _ in letters) or self.slot(slot, values) != actual:
                return None
        return values

    def share(self, definition: Node, values: dict[str, Poly]) -> Poly:
        """1 if ``definition`` speaks of its name at these ``values`` of the name's indices, and otherwise 0."""
        at = self.focal | values
        own = (delta(value, values[letter]) for letter, value in self.focal.items() if letter in values)
        return multiplied([*own, *(ONE - delta(at[first], at[second]) for first, second in definition.distinct)])

    def assignments(self, letters: list[str], particular: list[Poly]) -> Iterator[dict[str, Poly]]:
        """The ``letters`` as generic indices over each of their ranges, and at the ``particular`` values in them."""
        options = []
        for number, letter in enumerate(letters):
            spans = self.spans(letter)
            earlier = [span for other in letters[:number] for span in self.spans(other)]
            generic = [index(f"g{earlier.count(span)}", span) for span in spans]
            generic += [unused("g", generic[0].span, generic)] * (len(letters) == 1)
            inside = [value for value in particular if any(self.is_within(value, span) for span in spans)]
            options.append([self.focal[letter]] if letter in self.focal else [*map(Poly.of, generic), *inside])
        return (dict(zip(letters, choice, strict=True)) for choice in product(*options))

    def independent_groups(self) -> list[tuple[Symbol, ...]]:
        """A list such as x_i, x_j would call a member independent of itself, so it is not used."""
        groups = [given.subjects for given in self.problem.of_kind("independent")]
        return [
            group
            for group in groups
            if not any(self.problem.overlap(a, b) for k, a in enumerate(group) for b in group[:k])
        ]

    def conditions(self, nodes: tuple[Node, ...], values: dict[str, Poly]) -> frozenset[Atom]:
        """The random names that an expectation is conditioned on. A σ-field is one."""
        names = []
        for node in nodes:
            if node.op == "field":
                names.append(atom("random", node.symbol.stem, tuple(self.slot(s, values) for s in node.symbol.slots)))
            elif node.op == "name":
                names.append(self.name(node.symbol, values))
            else:
                raise Unsupported(f"it conditions on {latex(node)}, which is not a plain name")
        return frozenset(name for name in names if name.kind == "random")

    def is_known(self, name: Atom, conditions: frozenset[Atom]) -> bool:
        """Whether the random ``name`` is one of the ``conditions``, or measurable for a σ-field among them."""
        if name in conditions:
            return True
        for given, field in product(self.problem.of_kind("measurable"), conditions):
            if (at := self.match(given.terms[0].symbol, field)) is None:
                continue
            matches = (self.match(subject, name) for subject in given.subjects)
            if any(own is not None and at | own == own | at for own in matches):
                return True
        return False
