"""Pose a step: settle its indices and shapes, pick the givens that it depends on, and list its other readings.

A given is *connected* to the step if a chain of givens, each sharing a name with the next, leads to it. Only those
can prove or refute the step. The others need only have an instance, as contradictory givens must decide nothing.

A relation may hold just for *distinct* indices, as with "for j ≠ i". If a given says that and does not mention i
itself, it is about the clients other than one *focal* client i, who is then the same throughout the problem.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gametools.formulas.printing import latex
from gametools.formulas.tree import ARGMIN, CALLS, MEANS, RELATIONS, SCALAR, Node, Symbol, number, slot_node
from gametools.latex.chains import SideCondition
from gametools.latex.doubts import Alternative, DoubtStage, ParsedStep, alternatives, refuse_doubtful
from gametools.latex.indices import Indices, differing, require_fixed_indices, require_whole_ranges
from gametools.latex.instantiation import leaves_rounds_out, restated
from gametools.latex.limits import facts_of_indicator, is_indicator, is_size, marked_count
from gametools.latex.parser import GUESSED, ITERATE, MARKED_NORM
from gametools.latex.problem import (
    CLIENT_LETTERS,
    DECLARATIONS,
    FUNCTION_KINDS,
    INDEX_LETTERS,
    Given,
    IndexAsDimension,
    OtherReading,
    StepProblem,
    is_field,
    stating,
)
from gametools.latex.randomness import INFERRED, drawn_member, inferred_givens, with_random_indices
from gametools.latex.shapes import SECOND_DIMENSION, Shapes, taken_as
from gametools.latex.tokens import Unreadable

BESIDE = "the remark"
"""The source of a given that stands beside its step."""
Conditions = dict[SideCondition, tuple[Given, ...] | None]
IMPLIED = "implied"
"""The source of a given that the notation implies."""
_CHOSEN_MEMBER = re.compile(r"([^_^]+)_\{\{# [_^(].*\}\}")


class Surroundings(NamedTuple):
    """``sums`` are those in a step's chain, and ``uses`` are other formulas that may show the shapes of its names."""

    sums: list[Node]
    uses: tuple[Node, ...]
    is_among_prose: bool
    generalises: bool = True
    """Whether a name that could be a number or an array is read as an array."""


def interpret(
    step: Node,
    givens: list[Given],
    nearby: list[Node],
    conditions: Conditions,
    *,
    is_among_prose: bool = False,
    uses: Iterable[Node] = (),
) -> list[StepProblem]:
    """The problems of ``step`` under ``givens``; see `pose`. Raises `UnusableGiven` if one of those is at fault.

    ``nearby`` are the sums in its chain. ``conditions`` has those of its display, each with its givens if it has any.
    Among prose, more is inferred of a name that no given describes, also from the other ``uses``.
    """
    around = Surroundings(nearby, tuple(uses), is_among_prose)
    certain = {each: own for each, own in conditions.items() if each.is_certain and own}
    with suppress(Unreadable):
        if certain:
            rest = {each: own for each, own in conditions.items() if each not in certain}
            step_there, more = _under(step, [given for own in certain.values() for given in own])
            problems = _with_other_readings(step_there, [*givens, *more], around, rest)
            # As a given, "if a_i > 0" would be said of every i at once, and "if X > 0" of every outcome.
            problem = problems[0]
            own = [given for given in problem.givens if given.source == BESIDE and given.kind != "shape"]
            members = (
                {*problem.free_indices(given)} & {*symbol.letters} for given in own for symbol in given.symbols()
            )
            if not any(members) and not any(problem.is_random(term) for given in own for term in given.terms):
                return problems
    return _with_other_readings(step, givens, around, conditions)


def _under(step: Node, conditions: list[Given]) -> tuple[Node, list[Given]]:
    """``step`` for the indices that the ``conditions`` say differ, and the other conditions."""
    pairs = tuple(pair for given in conditions for term in given.terms if (pair := differing(term)))
    if any(node.index and node.index in pair for node in step.walk() for pair in pairs):
        raise Unreadable("a condition is on a summed index")
    others = [given for given in conditions if not any(map(differing, given.terms))]
    return replace(step, distinct=step.distinct + pairs), others


def _restated(step: Node, givens: list[Given], nearby: list[Node]) -> tuple[list[Given], list[Alternative]]:
    """The ``givens``, also wherever a "for all" says that they hold; and where else they may be meant to."""
    indices = Indices(step, givens, nearby)
    copies = list(restated(step, givens, indices))
    said = [each for each in copies if each.is_said]
    found = [
        Alternative(f"{given.source} may be meant for every {variable}. If so, add `for all {variable}`", [copy])
        for given, variable, copy, is_said in copies
        if not is_said
    ]
    plain = [given for given in givens if given.kind == "relation" and not given.quantified]
    used = step.free_letters.union(indices.ranges, *(given.free_letters for given in plain))
    stems = {symbol.stem for given in plain for symbol in given.symbols()} | {symbol.stem for symbol in step.symbols()}
    superseded = [each.given for each in said if each.variable not in used]
    for given in dict.fromkeys(each.given for each in said):
        if leaves_rounds_out(given, [each.copy for each in said if each.given is given], step, givens, indices):
            found.append(Alternative(f"that instance meets {given.source} only at the step's own indices"))
    for given in givens:
        if points := given.points:
            superseded.append(given)
            is_whole = any(each.given is given and each.copy.kind == "combination" for each in said)
            if not is_whole and stems & {symbol.stem for symbol in given.symbols()} - points:
                found.append(Alternative(f"that instance meets {given.source} only at the step's own points"))
    return [*(given for given in givens if given not in superseded), *(each.copy for each in said)], found


def _with_other_readings(
    step: Node, givens: list[Given], around: Surroundings, conditions: Conditions
) -> list[StepProblem]:
    """The alternatives that add givens are taken all at once, as that is the hardest reading to refute."""
    stated = givens
    givens, found = _restated(step, stated, around.sums)
    posed, others = pose(step, givens, around)
    for condition, own in conditions.items():
        cause = f"`{condition.text}` may be a condition on it" if condition.text else "it may be a premise, not a claim"
        found.append(Alternative(f"{cause}. State a premise in a `% given:` comment", None if own is None else [*own]))
    found += alternatives(DoubtStage.MAY_REFUTE, posed)
    readings = [OtherReading(advice) for advice, reading in found if reading is None]
    readings += _without_guesses(posed, step, stated, around, conditions)
    more = [given for _, reading in found if isinstance(reading, list) for given in reading]

    def with_more(step: Node) -> ParsedStep:
        step, relations = _under(step, more)
        return pose(step, [*givens, *relations], around)[0]

    if more and all(reading.problem for reading in readings):
        advice = "; or ".join(dict.fromkeys(advice for advice, reading in found if isinstance(reading, list)))
        try:
            readings += [OtherReading(advice, other)] if (other := with_more(step).problem) != posed.problem else []
        except Unreadable:
            readings.append(OtherReading(advice))
    for advice, reading in found:
        with suppress(Unreadable):  # then it is no reading
            # Nor is A = A one, as no one writes that.
            if isinstance(reading, Node) and len({*(reposed := with_more(reading)).step.args}) > 1:
                readings.append(OtherReading(advice, reposed.problem))
    return [replace(posed.problem, other_readings=tuple(readings)), *others]


def _without_guesses(
    posed: ParsedStep, step: Node, givens: list[Given], around: Surroundings, conditions: Conditions
) -> list[OtherReading]:
    """A counterexample counts only if there is one that rests on nothing unread, and on no guess but a forced shape."""
    problem = posed.problem
    for node in problem.unread:
        return [OtherReading(f"{node.text} is not read. Name it, and state what is known of it")]
    for guess in _guesses(problem, posed.indices):
        return [OtherReading(f"{guess}, which no given says. Declare it")]
    if not problem.guesses:
        return []
    advice = f"{problem.guesses[0]}, which no given says. Declare it"
    if SECOND_DIMENSION in problem.dimensions:  # it may well be the first
        return [OtherReading(advice)]
    try:
        if not around.generalises:
            return []
        literal = _with_other_readings(step, givens, around._replace(generalises=False), conditions)[0]
    except Unreadable:
        return [OtherReading(advice)]
    return [OtherReading(advice, literal)] * (literal.nodes != problem.nodes)


def pose(parsed: Node, givens: list[Given], around: Surroundings) -> tuple[ParsedStep, list[StepProblem]]:
    """The ``parsed`` step under the givens that are connected to it, and a problem for each group of the others."""
    givens = [*givens, *_implied(parsed, givens)]
    givens = [given.mapped(_undescribed) for given in givens]
    parsed, givens = _with_drawn_members(_undescribed(parsed), givens)
    indices = Indices(parsed, givens, around.sums)
    distinct = tuple(pair for given in givens for term in given.terms if (pair := differing(term)))
    givens = [given.mapped(indices.resolved) for given in givens if not any(map(differing, given.terms))]
    step = indices.resolved(parsed)
    for pair in distinct:
        counts = [len(part.free_letters.intersection(pair)) for part in givens if part.kind == "relation"]
        if max(counts, default=0) == 1 and not step.free_letters.issuperset(pair):
            raise Unreadable(
                rf"it is not clear what {pair[0]} \ne {pair[1]} limits. Put it after that given, with `for`"
            )
    for given in (given for given in givens if given.kind == "member"):  # the next line drops some
        require_whole_ranges(given, indices.ranges)
    givens = list(dict.fromkeys(each for given in givens for each in _spelled_out(given, givens)))
    step, givens = _with_general_norms(step, givens, around.uses)
    shapes = Shapes(step, givens)
    shapes.infer(around.uses, around.is_among_prose, around.generalises)
    step = _with_distinct(shapes.typed(step), distinct, indices, indices.focal)
    typed = [
        replace(given, terms=tuple(_with_distinct(term, distinct, indices) for term in given.terms))
        for given in map(shapes.typed_given, givens)
    ]
    typed += _of_indicators([step, *(term for given in typed for term in given.terms)])
    infers_names = around.is_among_prose or not any(given.kind == "random" for given in typed)
    problem, *others = (_problem(own, group, indices) for own, group in _groups(step, typed, indices))
    problem, *others = (
        replace(each, givens=(*each.givens, *inferred_givens(each, infers_names))) for each in (problem, *others)
    )
    if both := [name for each in (problem, *others) for name in each.dimensions if name in each.ranges]:
        raise IndexAsDimension(f"{both[0]} is both a dimension and an index. Rename one")
    problem = replace(problem, guesses=(*shapes.guesses(problem.nodes), *_guesses(problem, indices)))
    posed = ParsedStep(
        parsed, step, problem, indices, [*problem.random_names, *_problem(step, typed, indices).random_names]
    )
    require_fixed_indices(problem.nodes, posed.random)
    for given in problem.givens:
        require_whole_ranges(given, problem.ranges)
    refuse_doubtful(DoubtStage.MAY_PROVE, posed)
    _require_plain_functions(problem)
    return posed, others


def _implied(step: Node, givens: list[Given]) -> Iterator[Given]:
    """What the notation says: inf f is f's value at a minimizer, |S| counts, and the t_0 of a limit is the name t_0.

    Also, f_{i_t} has the properties that every f_i has.
    """
    nodes = dict.fromkeys([*step.walk(), *(node for given in givens for node in given.nodes())])
    for node in nodes:
        if node.op == "call" and node.body.symbol.stem.startswith(ARGMIN):
            yield Given("minimizer", (node.symbol,), node.args, source=INFERRED)
        elif node.op == "name" and (name := marked_count(node.symbol.stem)) in nodes and name:
            yield stating(name, "=", node, INFERRED)
        elif node.op == "described":
            yield stating(node.args[0], "=", node.args[1], INFERRED)
        elif node.op in CALLS and (chosen := _CHOSEN_MEMBER.fullmatch(node.symbol.stem)):
            if node.symbol.letters[0] not in (*CLIENT_LETTERS, r"\pi"):
                continue
            for given in (given for given in givens if given.kind in FUNCTION_KINDS[:-1]):
                is_of_all = given.subjects[0] in (Symbol(chosen[1] + "_{#}", (((k, 1),),)) for k in "ij")
                if is_of_all and not any(symbol.letters for term in given.terms for symbol in term.symbols()):
                    yield replace(given, subjects=(node.symbol,), quantified=())


def _undescribed(tree: Node) -> Node:
    return Node("name", symbol=tree.symbol) if tree.op == "described" else tree.over(*map(_undescribed, tree.args))


def _with_drawn_members(step: Node, givens: list[Given]) -> tuple[Node, list[Given]]:
    """An index is random if a given says so, or if an expectation is over it."""
    nodes = [*step.walk(), *(node for given in givens for node in given.nodes())]
    random = [name for given in givens if given.kind in ("random", "independent") for name in given.subjects]
    random += [name.symbol for node in nodes if node.op == "field" for name in node.args]
    if not (letters := {name.stem for name in random}.intersection(k for node in nodes for k in node.symbol.letters)):
        return step, givens

    def moved(given: Given) -> Given:
        own = letters if given.kind in FUNCTION_KINDS else letters & {*INDEX_LETTERS}
        terms = tuple(with_random_indices(term, letters) for term in given.terms)
        return replace(given, subjects=tuple(drawn_member(each, own) for each in given.subjects), terms=terms)

    return with_random_indices(step, letters), list(map(moved, givens))


def _with_general_norms(step: Node, givens: list[Given], uses: Iterable[Node]) -> tuple[Node, list[Given]]:
    """Beside a dual norm ‖·‖_*, a norm with no subscript need not be Euclidean."""

    def general(node: Node) -> Node:
        node = node.over(*map(general, node.args))
        is_unmarked = node.op == "norm" and node.notation != MARKED_NORM
        return replace(node, op="other norm", symbol=Symbol("{}")) if is_unmarked else node

    trees = [step, *uses, *(term for given in givens for term in given.terms)]
    if not any(node.op == "other norm" and node.symbol.stem == "_{*}" for tree in trees for node in tree.walk()):
        return step, givens
    return general(step), [given.mapped(general) for given in givens]


def _of_indicators(trees: list[Node]) -> Iterator[Given]:
    """A weight that says who is in a set is 0 or 1. A set whose size is written is taken not to be empty."""
    for count in dict.fromkeys(filter(is_size, trees[0].walk())):
        yield stating(count, ">=", number(1), IMPLIED)
    for weight in dict.fromkeys(node for tree in trees for node in tree.walk() if is_indicator(node)):
        yield from facts_of_indicator(weight, INFERRED)


def _guesses(problem: StepProblem, indices: Indices) -> Iterator[str]:
    """What was inferred from use, apart from shapes."""
    nodes = [node for node in problem.nodes if node.op != "opaque"]

    def listed(chosen: Iterable[Node]) -> list[str]:
        return list(dict.fromkeys(str(node.symbol).removesuffix("{}") for node in chosen))

    iterates = (node for node in nodes if node.notation == ITERATE and node.symbol.stem not in indices.declared)
    iterates = (node for node in iterates if node.shape == SCALAR)  # a vector has no powers
    yield from taken_as(listed(iterates), "an iterate", "iterates")
    yield from taken_as(listed(node for node in nodes if node.op == "map"), "any function", "any functions")
    nested = [node for node in nodes if node.op in ("name", *CALLS) and node.symbol.is_compound]
    yield from taken_as(
        listed(node for node in nested if not is_indicator(node)), "a name by itself", "names by themselves"
    )
    yield from ["a set that is summed over is taken as any set"] * any(map(is_indicator, nested))
    for node in dict.fromkeys(
        node for node in nodes if node.notation == GUESSED or node.op in ("other norm", "matrix power")
    ):
        kind = {"name": "a name", "other norm": "any length", "matrix power": "any matrix"}.get(
            node.op, "unconstrained"
        )
        yield f"{latex(node)} is taken as {kind}"
    inferred = [given for given in problem.of_kind("random", "fixed", "measurable") if given.source == INFERRED]
    averaged = [node for mean in nodes if mean.op in MEANS for node in mean.body.walk() if node.op == "name"]
    counts = {*map(Symbol, (*problem.counts, *problem.ranges)), *problem.declared_fixed}
    fixed = (node for node in averaged if not problem.is_random(node) and node.symbol not in counts)
    yield from taken_as(listed(fixed) if inferred else [], "fixed", "fixed")
    for kind, word in ("random", "random"), ("fixed", "fixed"), ("measurable", "known under the expectation"):
        own = (name for given in inferred if given.kind == kind for name in given.subjects)
        yield from taken_as(
            [str(name) for name in own if any(name == n.symbol for n in nodes if n.op == "name")], word, word
        )


def _require_plain_functions(problem: StepProblem) -> None:
    for term in problem.function_constants:
        if term.shape != SCALAR or problem.is_random(term):
            raise Unreadable(f"the constant {latex(term)} of a function must be a fixed number")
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


def _with_distinct(term: Node, distinct: tuple[tuple[str, ...], ...], indices: Indices, *others: str) -> Node:
    """``term``, for the pairs ``distinct`` that are among its indices and the ``others``."""
    if term.op not in RELATIONS:
        return term
    pairs = dict.fromkeys(pair for pair in (*term.distinct, *distinct) if {*pair} <= {*term.free_letters, *others})
    if loose := {letter for pair in pairs for letter in pair} - indices.ranges.keys():
        raise Unreadable(f"{min(loose)} is said to differ from another index, but it is also used as a number")
    return replace(term, distinct=tuple(pairs))


def _spelled_out(given: Given, givens: list[Given]) -> list[Given]:
    """Lists become single declarations, constants positive, and x ∈ Θ the equation Π_Θ(x) = x."""
    if given.kind in ("shape", "random", "integer", "fixed"):
        return [replace(given, subjects=(subject,)) for subject in given.subjects]
    if given.kind in ("independent", "measurable"):  # said of a constant, either would be idle
        declared = [subject for each in givens if each.kind == "random" for subject in each.subjects]
        names = tuple(subject for subject in given.subjects if not is_field(subject))
        held = (each for each in givens if each.kind == "measurable" and each.terms[0].symbol in given.subjects)
        within = [replace(given, subjects=(*names, name)) for each in held for name in each.subjects]
        return [given, *within, *(Given("random", (s,), source=given.source) for s in names if s not in declared)]
    if given.kind == "member":
        inside = f"_{{{given.subjects[-1]}}}"
        onto = [s for each in givens if each.kind == "projection" for s in each.subjects]
        onto = [s for s in onto if inside in str(s)] or [s for s in onto if "_" not in s.stem]
        sets = {each.subjects[-1] for each in givens if each.kind == "member"}
        if onto and "_" not in onto[0].stem and (len(sets) > 1 or len({*onto}) > 1):
            raise Unreadable(f"it is not clear what {onto[0].stem} projects onto. Write {onto[0].stem}{inside}")
        return [stating(Node("projection", given.terms, symbol=s), "=", given.terms[0], given.source) for s in onto[:1]]
    if given.kind in ("smooth", "strongly convex", "Lipschitz"):
        return [given, stating(given.terms[0], ">", number(0), given.source)]
    return [given]


def _groups(step: Node, givens: list[Given], indices: Indices) -> list[tuple[Node | None, list[Given]]]:
    """Split the givens into groups that share no name. The step's comes first."""
    clients = indices.ranges.keys() & CLIENT_LETTERS

    def keys(given: Given) -> set[str]:
        found = {symbol.stem for symbol in given.symbols()}
        if given.kind in DECLARATIONS:
            return found
        letters = given.free_letters | {n.index for n in given.nodes() if n.index}
        limits = {name for letter in letters for ends in indices.ranges.get(letter, ()) for e in ends for name, _ in e}
        sizes = {size for node in given.nodes() for size in node.shape}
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
    return [(own, group) for own, group in groups if own or any(each.kind not in DECLARATIONS for each in group)]


def _problem(step: Node | None, givens: list[Given], indices: Indices) -> StepProblem:
    draft = StepProblem(step, tuple(givens), ())
    letters = {node.index for node in draft.nodes if node.index}
    letters |= {"∑", *step.free_letters} if step else set()
    letters |= {letter for given in givens if given.kind not in ("shape", "function") for letter in given.free_letters}
    ranges = tuple((letter, limits) for letter, limits in sorted(indices.ranges.items()) if letter in letters)
    bounded = [names for given in draft.of_kind("relation") if (names := {s.stem for s in given.symbols()})]
    implied = []
    widest = replace(draft, indices=ranges).widest
    for first, last in dict.fromkeys(widest(ends) for _, limits in ranges for ends in limits):
        names = {name for name, _ in (*first, *last)} - {""}
        is_clients = (first, last) == indices.usual[""]
        if names and not names & indices.ranges.keys() and (is_clients or not any(each <= names for each in bounded)):
            implied.append(stating(slot_node(last), ">=", slot_node(first), IMPLIED))
    for node in dict.fromkeys(node for node in draft.nodes if node.skipped and node.op != "sum"):
        implied.append(stating(node.last, ">", node.first, IMPLIED))
    return StepProblem(step, (*givens, *implied), ranges, indices.focal if indices.focal in letters else "")
