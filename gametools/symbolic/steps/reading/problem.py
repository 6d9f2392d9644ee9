"""A step with the givens that bear on it, typed and ready for the prover or the refuter."""

from dataclasses import dataclass, replace
from functools import cached_property

from gametools.symbolic.steps.reading.indices import Indices, Range, differing, slot_node
from gametools.symbolic.steps.reading.parser import refuse_both
from gametools.symbolic.steps.reading.printing import latex, symbol_text
from gametools.symbolic.steps.reading.ranges import require_fixed_indices, require_whole_ranges
from gametools.symbolic.steps.reading.shapes import Shapes
from gametools.symbolic.steps.reading.tokens import Unreadable
from gametools.symbolic.steps.reading.tree import CLIENT_LETTERS, SCALAR, Given, Node, Shape, Symbol, named, number

IMPLIED = "implied"
"""The source of a given that the notation implies."""
_DECLARATIONS = ("shape", "random", "function")


@dataclass(frozen=True)
class Problem:
    """``step`` is None for givens that share no name with the step: all they need is an instance."""

    step: Node | None
    givens: tuple[Given, ...]
    indices: tuple[tuple[str, tuple[Range, ...]], ...]

    @cached_property
    def ranges(self) -> dict[str, tuple[Range, ...]]:
        return dict(self.indices)

    @cached_property
    def nodes(self) -> list[Node]:
        trees = [*([self.step] if self.step else []), *(term for given in self.givens for term in given.terms)]
        return [node for tree in trees for node in tree.walk()]

    def of_kind(self, *kinds: str) -> list[Given]:
        return [given for given in self.givens if given.kind in kinds]

    def free_indices(self, part: Node | Given) -> list[str]:
        return sorted(part.free_letters() & self.ranges.keys())

    @cached_property
    def dimensions(self) -> list[str]:
        return sorted({size for node in self.nodes for size in node.shape if not size.isdigit()})

    @cached_property
    def counts(self) -> list[str]:
        """The names in limits and shapes, which are whole numbers."""
        limits = {name for _, ranges in self.indices for ends in ranges for end in ends for name, _ in end}
        return sorted({*limits, *self.dimensions} - {"", *self.ranges})

    @cached_property
    def combinations(self) -> dict[str, Node]:
        return {given.subjects[0].stem: given.terms[0] for given in self.of_kind("combination")}

    @cached_property
    def domains(self) -> dict[str, Shape]:
        """The shape of each function's points, by its stem."""
        found = {given.subjects[0].stem: given.terms[0].shape for given in self.of_kind("minimizer")}
        found |= {n.value.stem: n.args[0].shape for n in self.nodes if n.op in ("call", "gradient", "projection")}
        for stem, body in list(self.combinations.items()) * len(self.combinations):
            stems = [stem, *(node.value.stem for node in body.walk() if node.op == "function")]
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
        relations = (given.terms[0] for given in self.of_kind("relation"))
        return [each for each in relations if each.op == "=" and each.args[0].op == "name" and not each.value]

    @cached_property
    def definitions(self) -> list[Node]:
        """The givens "name = formula" that can be substituted without end or conflict."""
        chosen: list[Node] = []
        integers = {subject for given in self.of_kind("integer") for subject in given.subjects}
        for equation in self.equations:
            name, body = equation.args
            indexed = [slot for slot in name.value.slots if self.ranges.keys() & dict(slot)]
            is_plain = all(len(slot) == 1 and slot[0][1] == 1 for slot in indexed) and len({*indexed}) == len(indexed)
            is_whole = name.value.stem in (*self.counts, *self.ranges) or name.value in integers
            used = list(body.symbols())
            for _ in chosen:
                reached = [d for d in chosen if any(self.overlap(d.args[0].value, symbol) for symbol in used)]
                used = list({*used, *(symbol for d in reached for symbol in d.args[1].symbols())})
            clashes = any(self.overlap(name.value, other) for other in (*used, *(d.args[0].value for d in chosen)))
            if is_plain and not (is_whole or clashes) and {*self.free_indices(body)} <= {*self.free_indices(name)}:
                chosen.append(equation)
        return chosen

    @cached_property
    def declared_random(self) -> list[Symbol]:
        return list(dict.fromkeys(subject for given in self.of_kind("random") for subject in given.subjects))

    @cached_property
    def random_names(self) -> list[Symbol]:
        """Those declared random, and those set equal to something random."""
        found = list(self.declared_random)
        for _ in self.equations:
            found += [
                name.value
                for name, body in (equation.args for equation in self.equations)
                if name.value not in found and self._varies(body, found)
            ]
        return found

    @cached_property
    def conditioned(self) -> list[Symbol]:
        """The names that an expectation is conditioned on, or that a σ-field holds."""
        conditions = (each for node in self.nodes if node.op in ("expect", "variance") for each in node.args[1:])
        known = (subject for given in self.of_kind("measurable") for subject in given.subjects)
        return [*known, *(symbol for condition in conditions for symbol in condition.symbols())]

    @cached_property
    def kept_apart(self) -> list[Symbol]:
        """The names that are independent of others or conditioned on, with those that they are defined by."""
        found = self.conditioned + [subject for given in self.of_kind("independent") for subject in given.subjects]
        for _ in self.definitions:
            reached = [d for d in self.definitions if any(self.overlap(d.args[0].value, name) for name in found)]
            found = list({*found, *(symbol for definition in reached for symbol in definition.args[1].symbols())})
        return found

    def is_random(self, node: Node) -> bool:
        return self._varies(node, self.random_names)

    def _varies(self, node: Node, random: list[Symbol]) -> bool:
        if node.op == "name":
            return any(self.overlap(node.value, other) for other in random)
        if node.op in ("expect", "variance", "covariance"):
            conditions = node.args[1:] if node.op != "covariance" else ()
            return self._varies(node.args[0], random) and any(self._varies(each, random) for each in conditions)
        return node.op == "field" or any(self._varies(child, random) for child in node.args)

    def measurable(self, field: Node) -> list[Symbol]:
        """The names that the givens put in this σ-field."""
        return [
            subject for given in self.of_kind("measurable") if given.terms == (field,) for subject in given.subjects
        ]


def pose(step: Node, givens: list[Given], nearby: list[Node]) -> list[Problem]:
    """The problem of ``step`` under ``givens``, then one for each group of givens that has no bearing on it.

    ``nearby`` are the sums in the step's chain.
    """
    indices = Indices(step, givens, nearby)
    apart = tuple(pair for given in givens for term in given.terms if (pair := differing(term)))
    givens = [indices.given(given) for given in givens if not any(map(differing, given.terms))]
    step = indices.resolved(step)
    for given in (given for given in givens if given.kind == "member"):  # the next line drops some
        require_whole_ranges(given, indices.ranges)
    givens = list(dict.fromkeys(each for given in givens for each in _spelled_out(given, givens)))
    has_exponential = any(
        node.op in ("exp", "log") or (node.op == "power" and node.args[0] == named("e")) for node in step.walk()
    )
    shapes = Shapes(givens, has_exponential)
    step = _with_apart(shapes.typed(step), apart)
    typed = []
    for given in givens:
        try:
            terms = tuple(_with_apart(shapes.typed(term), apart) for term in given.terms)
        except Unreadable as error:
            raise Unreadable(f"in {given.source}, {error}") from None
        typed.append(replace(given, terms=terms))
    problems = [_problem(own, group, indices) for own, group in _groups(step, typed, indices)]
    whole = _problem(step, typed, indices)
    require_fixed_indices(problems[0].nodes, whole.random_names)
    for given in problems[0].givens:
        require_whole_ranges(given, problems[0].ranges)
    _require_one_reading(problems[0])
    return problems


def _with_apart(term: Node, apart: tuple[tuple[str, ...], ...]) -> Node:
    if not isinstance(term.value, tuple) or isinstance(term.value, Symbol):
        return term
    return replace(term, value=tuple(pair for pair in (*term.value, *apart) if {*pair} <= term.free_letters()))


def _spelled_out(given: Given, givens: list[Given]) -> list[Given]:
    """Lists become single declarations, constants positive, and x ∈ Θ the equation Π_Θ(x) = x."""
    if given.kind in ("shape", "random", "integer"):
        return [replace(given, subjects=(subject,)) for subject in given.subjects]
    if given.kind in ("independent", "measurable"):  # said of a constant, either would be idle
        declared = [subject for each in givens if each.kind == "random" for subject in each.subjects]
        new = (s for s in given.subjects if s not in declared and not s.stem.startswith((r"\mathcal", r"\mathscr")))
        return [given, *(Given("random", (subject,), source=given.source) for subject in new)]
    if given.kind == "member":
        inside = f"_{{{symbol_text(given.subjects[-1])}}}"
        onto = [s for each in givens if each.kind == "projection" for s in each.subjects]
        onto = [s for s in onto if inside in symbol_text(s)] or [s for s in onto if "_" not in s.stem]
        sets = {each.subjects[-1] for each in givens if each.kind == "member"}
        if onto and "_" not in onto[0].stem and (len(sets) > 1 or len({*onto}) > 1):
            raise Unreadable(f"it is not clear what {onto[0].stem} projects onto. Write {onto[0].stem}{inside}")
        equations = (Node("=", (Node("projection", given.terms, s), given.terms[0]), ()) for s in onto[:1])
        return [Given("relation", (), (equation,), source=given.source) for equation in equations]
    if given.kind in ("smooth", "strongly convex", "Lipschitz"):
        return [given, Given("relation", (), (Node(">", (given.terms[0], number(0)), ()),), source=given.source)]
    return [given]


def _groups(step: Node, givens: list[Given], indices: Indices) -> list[tuple[Node | None, list[Given]]]:
    """Split the givens into groups that share no name. The step's comes first."""
    clients = indices.ranges.keys() & CLIENT_LETTERS

    def keys(given: Given) -> set[str]:
        found = {symbol.stem for symbol in given.symbols()}
        if given.kind in _DECLARATIONS:
            return found
        letters = given.free_letters() | {n.value for term in given.terms for n in term.walk() if n.op == "sum"}
        limits = {name for letter in letters for ends in indices.ranges.get(letter, ()) for e in ends for name, _ in e}
        sizes = {size for term in given.terms for node in term.walk() for size in node.shape}
        return (found | limits | ((letters | sizes) & indices.stems)) - {"", *clients} | (found & letters)

    keyed = [(given, keys(given)) for given in givens]
    groups: list[tuple[Node | None, list[Given]]] = []
    while not groups or keyed:
        reach = set(keyed[0][1]) if groups else keys(Given("relation", (), (step,)))
        first = keyed[0][0] if groups else None
        while more := {key for _, own in keyed if own & reach for key in own} - reach:
            reach |= more
        groups.append((None if groups else step, [given for given, own in keyed if own & reach or given is first]))
        keyed = [(given, own) for given, own in keyed if not own & reach and given is not first]
    return [(own, group) for own, group in groups if own or any(each.kind not in _DECLARATIONS for each in group)]


def _problem(step: Node | None, givens: list[Given], indices: Indices) -> Problem:
    draft = Problem(step, tuple(givens), ())
    letters = {node.value for node in draft.nodes if node.op == "sum"} | (
        {"∑", *step.free_letters()} if step else set()
    )
    letters |= {letter for given in givens if given.kind not in _DECLARATIONS for letter in given.free_letters()}
    letters |= {letter for given in draft.of_kind("random") for letter in given.free_letters()}
    ranges = tuple((letter, limits) for letter, limits in sorted(indices.ranges.items()) if letter in letters)
    bounded = [names for given in draft.of_kind("relation") if (names := {s.stem for s in given.symbols()})]
    for first, last in dict.fromkeys(ends for _, limits in ranges for ends in limits):
        names = {name for name, _ in (*first, *last)} - {""}
        is_clients = (first, last) == indices.usual[""]
        if names and not names & indices.ranges.keys() and (is_clients or not any(each <= names for each in bounded)):
            givens.append(
                Given("relation", (), (Node(r"\ge", (slot_node(last), slot_node(first)), ()),), source=IMPLIED)
            )
    return Problem(step, tuple(givens), ranges)


def _require_one_reading(problem: Problem) -> None:
    assert problem.step
    for node in problem.nodes:
        if node.op in ("multiply", "divide"):
            left, right = node.args
            last = left.args[1] if left.op == "multiply" else left
            is_bare = last.value is True and (last.op == "log" or problem.is_random(right))
            if is_bare and not (right.value is True and right.op == last.op):
                refuse_both(node.over(last, right), last.over(node.over(last.args[0], right), *last.args[1:]))
        if node.op in ("expect", "variance") and node.args[1:] and not problem.is_random(node.args[0]):
            raise Unreadable(f"nothing in {latex(node)} is declared random. Say what is, as in `% given: X random`")
    constants = [term for given in problem.of_kind("smooth", "strongly convex", "Lipschitz") for term in given.terms]
    if wrong := next((term for term in constants if term.shape != SCALAR or problem.is_random(term)), None):
        raise Unreadable(f"the constant {latex(wrong)} of a function must be a fixed number")
    for given in problem.of_kind("combination"):
        (body,), stem = given.terms, given.subjects[0].stem
        is_nested = any(symbol.stem in problem.combinations for symbol in body.symbols())
        is_loose = problem.free_indices(given) or problem.is_random(body) or body.shape != SCALAR
        if is_nested or is_loose or problem.combinations[stem] != body:
            raise Unreadable(f"{stem} must be defined once, by fixed weights on functions that have no definition")
    domains = problem.domains
    for given in problem.of_kind("minimizer"):
        if domains[given.subjects[0].stem] != given.terms[0].shape:
            raise Unreadable(f"the minimizer {latex(given.terms[0])} needs the shape of its function's other points")
    for tree in (problem.step, *constants):
        for letter in problem.free_indices(tree):
            if len(problem.ranges[letter]) > 1 and tree is problem.step and letter not in CLIENT_LETTERS:
                raise Unreadable(f"{letter} stands outside the sums over it, and those have different limits")
            if letter not in CLIENT_LETTERS and _counts_with(tree, letter):
                raise Unreadable(f"{letter} is both the index of a sum and a number outside it. Rename one")


def _counts_with(node: Node, letter: str) -> bool:
    children = node.args[1:3] if node.op == "sum" and node.value == letter else node.args
    return node == named(letter) or any(_counts_with(child, letter) for child in children)
