"""A step with the givens that it depends on, typed and ready for the prover."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from gametools.formulas.tree import CALLS, MEANS, SCALAR, Node, Shape, Slot, Symbol, as_slot, slot_at, symbol_at
from gametools.latex.tokens import Unreadable

CLIENT_LETTERS = ("i", "j", "k")
INDEX_LETTERS = (*CLIENT_LETTERS, "t")
DECLARATIONS = ("shape", "random", "function")
"""The kinds of given that every value meets."""
FUNCTION_KINDS = ("function", "convex", "smooth", "strongly convex", "Lipschitz", "minimizer")
Range = tuple[Slot, Slot]
"""The first and the last value of an index."""


@dataclass(frozen=True)
class Given:
    """One premise. ``source`` says where it was stated.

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

    def mapped(self, change: Callable[[Node], Node]) -> "Given":
        return replace(self, terms=tuple(map(change, self.terms)))

    def symbols(self) -> list[Symbol]:
        return [*self.subjects, *(symbol for term in self.terms for symbol in term.symbols())]

    @property
    def defines(self) -> Symbol | None:
        """The name that stands alone on the left, if this is such an equation."""
        is_equation = self.kind == "relation" and self.terms[0].op == "=" and self.terms[0].args[0].op == "name"
        return self.terms[0].args[0].symbol if is_equation else None

    @property
    def points(self) -> set[str]:
        """The names for all of whose values it is said to hold, apart from indices."""
        points = {node.body.symbol.stem for node in self.nodes() if node.op in CALLS}
        return points.intersection(dict(self.quantified)) - {*INDEX_LETTERS}

    def nodes(self) -> list[Node]:
        return [node for term in self.terms for node in term.walk()]

    @property
    def free_letters(self) -> set[str]:
        in_terms = (letter for term in self.terms for letter in term.free_letters)
        return {*in_terms, *(letter for subject in self.subjects for letter in subject.letters)}


class IndexAsDimension(Unreadable):
    """As k is in v_k, where v ∈ ℝ^k."""


class UnusableGiven(Unreadable):
    """The step cannot be posed with this ``given``, though it may be without."""

    def __init__(self, given: Given, cause: object) -> None:
        super().__init__(f"in {given.source}, {cause}")
        self.given = given


def is_field(symbol: Symbol) -> bool:
    """Whether ``symbol`` is written as σ-fields are."""
    return symbol.stem.startswith((r"\mathcal", r"\mathscr"))


def stating(left: Node, op: str, right: Node, source: str = "") -> Given:
    """The given that ``left`` stands in the relation ``op`` to ``right``. ``source`` names it in messages."""
    return Given("relation", (), (Node(op, (left, right)),), source=source)


def range_of(total: Node) -> Range:
    first, last = as_slot(total.first), as_slot(total.last)
    assert first is not None
    assert last is not None
    return first, last


class OtherReading(NamedTuple):
    """Another reading that the author may have meant. ``problem`` is None if it cannot be posed."""

    reason: str
    problem: "StepProblem | None" = None


@dataclass(frozen=True)
class StepProblem:
    """``step`` is None for givens that are not connected to the step: all they need is an instance."""

    step: Node | None
    givens: tuple[Given, ...]
    indices: tuple[tuple[str, tuple[Range, ...]], ...]
    focal: str = ""
    """The client i whom a given for "j ≠ i" leaves out. It has one value, in the step and in every relation."""
    other_readings: tuple[OtherReading, ...] = ()
    """A step is refuted only if it also fails under each of these."""
    guesses: tuple[str, ...] = ()
    """What was inferred from use, as no given says it. Each is a clause."""

    @cached_property
    def unread(self) -> list[Node]:
        """The opaque terms. Each has its LaTeX as ``text``, and its line as ``start``."""
        return list(dict.fromkeys(node for node in self.nodes if node.op == "opaque"))

    @cached_property
    def ranges(self) -> dict[str, tuple[Range, ...]]:
        return dict(self.indices)

    @cached_property
    def nodes(self) -> list[Node]:
        trees = [*([self.step] if self.step else []), *(term for given in self.givens for term in given.terms)]
        return [node for tree in trees for node in tree.walk()]

    def widest(self, limits: Range) -> Range:
        """The least first and the greatest last value of ``limits``, over all values of the indices in them."""
        ends = list(limits)
        for _, side in product(self.ranges, (0, 1)):
            for letter, count in ends[side]:
                if (extreme := self._extreme(letter, is_last=side == (count > 0))) is not None:
                    ends[side] = slot_at(ends[side], letter, extreme)
                    break
        return ends[0], ends[1]

    def _extreme(self, letter: str, is_last: bool) -> Slot | None:
        """The greatest or the least value of an index, if the ends of its ranges differ by numbers alone."""
        ends = [limits[is_last] for limits in self.ranges.get(letter, ())]
        if len({tuple(term for term in end if term[0]) for end in ends}) != 1:
            return None
        return (max if is_last else min)(ends, key=lambda end: dict(end).get("", 0))

    def mapped(self, change: Callable[[Node], Node]) -> "StepProblem":
        """The problem with its step and each term of its givens changed."""
        givens = (given.mapped(change) for given in self.givens)
        return replace(self, step=self.step and change(self.step), givens=tuple(givens))

    def of_kind(self, *kinds: str) -> list[Given]:
        return [given for given in self.givens if given.kind in kinds]

    def free_indices(self, part: Node | Given) -> list[str]:
        return sorted(part.free_letters & self.ranges.keys())

    def varying_indices(self, relation: Node) -> set[str]:
        """The indices for all of whose values ``relation`` holds."""
        return {*self.free_indices(relation)} - {self.focal}

    @cached_property
    def dimensions(self) -> list[str]:
        return sorted({size for node in self.nodes for size in node.shape if not size.isdigit()})

    @cached_property
    def counts(self) -> list[str]:
        """The names in limits and shapes, which are whole numbers."""
        limits = {name for _, ranges in self.indices for ends in ranges for end in ends for name, _ in end}
        return sorted({*limits, *self.dimensions} - {"", *self.ranges})

    @property
    def function_constants(self) -> list[Node]:
        return [given.terms[0] for given in self.of_kind("smooth", "strongly convex", "Lipschitz")]

    @cached_property
    def combinations(self) -> dict[str, Node]:
        return {given.subjects[0].stem: given.terms[0] for given in self.of_kind("combination")}

    @cached_property
    def domains(self) -> dict[str, Shape]:
        """The shape of each function's points, by its stem."""
        found = {given.subjects[0].stem: given.terms[0].shape for given in self.of_kind("minimizer")}
        found |= {n.symbol.stem: n.args[0].shape for n in self.nodes if n.op in CALLS}
        for stem, body in list(self.combinations.items()) * len(self.combinations):
            stems = [stem, *(node.symbol.stem for node in body.walk() if node.op == "function")]
            shapes = {found[each] for each in stems if each in found}
            if len(shapes) > 1:
                raise Unreadable(f"{stem} and the functions that define it take points of different shapes")
            found |= dict.fromkeys(stems, *shapes) if shapes else {}
        return found

    def overlap(self, first: Symbol, second: Symbol) -> bool:
        """Whether the two are one name at some values of their indices."""
        slots = zip(first.slots, second.slots, strict=False)
        return first.stem == second.stem and all(a == b or self.ranges.keys() & dict((*a, *b)) for a, b in slots)

    @cached_property
    def equations(self) -> list[Node]:
        """The givens "name = formula"."""
        return [given.terms[0] for given in self.givens if given.defines]

    @cached_property
    def definitions(self) -> list[Node]:
        """The givens "name = formula" that can be substituted without end or conflict."""
        chosen: list[Node] = []
        integers = {subject for given in self.of_kind("integer") for subject in given.subjects}
        for equation in self.equations:
            name, body = equation.args
            indexed = [slot for slot in name.symbol.slots if self.ranges.keys() & dict(slot)]
            is_plain = all(len(slot) == 1 and slot[0][1] == 1 for slot in indexed) and len({*indexed}) == len(indexed)
            is_whole = name.symbol.stem in (*self.counts, *self.ranges) or name.symbol in integers
            used = self.with_parts(body.symbols(), chosen)
            others = (d.args[0].symbol for d in chosen if not self._are_complementary(d, equation))
            clashes = any(self.overlap(name.symbol, other) for other in (*used, *others))
            is_closed = self.varying_indices(equation) <= {*self.free_indices(name)}
            is_plain &= all(self.focal in pair for pair in equation.distinct)
            if is_plain and is_closed and not (is_whole or clashes):
                chosen.append(equation)
        return chosen

    def with_parts(self, names: Iterable[Symbol], definitions: list[Node]) -> list[Symbol]:
        """The ``names``, and those that the ``definitions`` make them of."""
        found = list(dict.fromkeys(names))
        for name in found:  # it grows
            for definition in (each for each in definitions if self.overlap(each.args[0].symbol, name)):
                found += [part for part in dict.fromkeys(definition.args[1].symbols()) if part not in found]
        return found

    def _are_complementary(self, first: Node, second: Node) -> bool:
        """Whether one equation is for a_i, and the other for a_j with j ≠ i."""
        own, others = sorted((first, second), key=lambda equation: len(equation.distinct))
        if own.distinct or len(others.distinct) != 1 or self.focal not in own.args[0].symbol.letters:
            return False
        (letter,) = {*others.distinct[0]} - {self.focal}
        return symbol_at(others.args[0].symbol, letter, ((self.focal, 1),)) == own.args[0].symbol

    @cached_property
    def declared_random(self) -> list[Symbol]:
        return list(dict.fromkeys(subject for given in self.of_kind("random") for subject in given.subjects))

    @cached_property
    def declared_fixed(self) -> list[Symbol]:
        return [subject for given in self.of_kind("fixed") for subject in given.subjects]

    @cached_property
    def random_names(self) -> list[Symbol]:
        """Those declared random, and those set equal to something random."""
        found = list(self.declared_random)
        pairs = [(equation.args[0].symbol, equation.args[1]) for equation in self.equations]
        while more := [name for name, body in pairs if name not in found and self._varies(body, found)]:
            found += more
        return found

    @cached_property
    def conditioned(self) -> list[Symbol]:
        """The names that an expectation is conditioned on, or that a σ-field holds."""
        conditions = (each for node in self.nodes for each in node.conditions)
        known = (subject for given in self.of_kind("measurable") for subject in given.subjects)
        return [*known, *(symbol for condition in conditions for symbol in condition.symbols())]

    @cached_property
    def separately_drawn(self) -> list[Symbol]:
        """The names that are independent of others or conditioned on, with those that they are defined by."""
        listed = (subject for given in self.of_kind("independent") for subject in given.subjects)
        return self.with_parts([*self.conditioned, *listed], self.definitions)

    def is_random(self, node: Node) -> bool:
        return self._varies(node, self.random_names)

    def _varies(self, node: Node, random: list[Symbol]) -> bool:
        is_named = node.symbol and node.symbol not in self.declared_fixed
        if is_named and any(self.overlap(node.symbol, other) for other in random):
            return True
        if node.op in MEANS:
            return self._varies(node.body, random) and any(self._varies(each, random) for each in node.conditions)
        return node.op == "field" or any(self._varies(child, random) for child in node.args)

    def measurable(self, field: Node) -> list[Given]:
        """The givens that put names in this σ-field."""
        return [given for given in self.of_kind("measurable") if given.terms == (field,)]
