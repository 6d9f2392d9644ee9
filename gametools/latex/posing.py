"""Pose a step: settle its indices and shapes, pick the givens that it depends on, and list its other readings.

A given is *connected* to the step if a chain of givens, each sharing a name with the next, leads to it. Only those
can prove or refute the step. The others need only have an instance, as contradictory givens must decide nothing.

A relation may hold just for *distinct* indices, as with "for j ≠ i". If a given says that and does not mention i
itself, it is about the clients other than one *focal* client i, who is then the same throughout the problem.
"""

from contextlib import suppress
from dataclasses import replace

from gametools.formulas.printing import latex
from gametools.formulas.tree import RELATIONS, SCALAR, Node, named, number, slot_node
from gametools.latex.chains import Condition
from gametools.latex.doubts import Alternative, DoubtStage, Posed, alternatives, refuse_doubtful
from gametools.latex.indices import Indices, differing, require_fixed_indices, require_whole_ranges
from gametools.latex.instantiation import restated
from gametools.latex.problem import (
    CLIENT_LETTERS,
    DECLARATIONS,
    INDEX_LETTERS,
    Given,
    OtherReading,
    StepProblem,
    is_field,
    stating,
)
from gametools.latex.shapes import Shapes
from gametools.latex.tokens import Unreadable

BESIDE = "the remark"
"""The source of a given that stands beside its step."""
Conditions = dict[Condition, tuple[Given, ...] | None]
IMPLIED = "implied"
"""The source of a given that the notation implies."""


def interpret(step: Node, givens: list[Given], nearby: list[Node], conditions: Conditions) -> list[StepProblem]:
    """The problems of ``step`` under ``givens``; see `pose`.

    ``nearby`` are the sums in its chain. ``conditions`` has those of its display, each with its givens if it has any.
    """
    certain = {each: own for each, own in conditions.items() if each.is_certain and own}
    with suppress(Unreadable):
        if certain:
            rest = {each: own for each, own in conditions.items() if each not in certain}
            step_there, more = _under(step, [given for own in certain.values() for given in own])
            problems = _with_other_readings(step_there, [*givens, *more], nearby, rest)
            # As a given, "if a_i > 0" would be said of every i at once, and "if X > 0" of every outcome.
            problem = problems[0]
            own = [given for given in problem.givens if given.source == BESIDE and given.kind != "shape"]
            members = (
                {*problem.free_indices(given)} & {*symbol.letters} for given in own for symbol in given.symbols()
            )
            if not any(members) and not any(problem.is_random(term) for given in own for term in given.terms):
                return problems
    return _with_other_readings(step, givens, nearby, conditions)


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
    for given in givens:
        if points := dict(given.quantified).keys() - {*INDEX_LETTERS}:
            superseded.append(given)
            is_whole = any(each.given is given and each.copy.kind == "combination" for each in said)
            if not is_whole and stems & {symbol.stem for symbol in given.symbols()} - points:
                found.append(Alternative(f"that instance meets {given.source} only at the step's own points"))
    return [*(given for given in givens if given not in superseded), *(each.copy for each in said)], found


def _with_other_readings(
    step: Node, givens: list[Given], nearby: list[Node], conditions: Conditions
) -> list[StepProblem]:
    """The alternatives that add givens are taken all at once, as that is the hardest reading to refute."""
    givens, found = _restated(step, givens, nearby)
    posed, others = pose(step, givens, nearby)
    for condition, own in conditions.items():
        cause = f"`{condition.text}` may be a condition on it" if condition.text else "it may be a premise, not a claim"
        found.append(Alternative(f"{cause}. State a premise in a `% given:` comment", None if own is None else [*own]))
    found += alternatives(DoubtStage.MAY_REFUTE, posed)
    readings = [OtherReading(advice) for advice, reading in found if reading is None]
    more = [given for _, reading in found if isinstance(reading, list) for given in reading]

    def with_more(step: Node) -> Posed:
        step, relations = _under(step, more)
        return pose(step, [*givens, *relations], nearby)[0]

    if more and not readings:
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


def pose(parsed: Node, givens: list[Given], nearby: list[Node]) -> tuple[Posed, list[StepProblem]]:
    """The ``parsed`` step under the givens that are connected to it, and a problem for each group of the others."""
    indices = Indices(parsed, givens, nearby)
    distinct = tuple(pair for given in givens for term in given.terms if (pair := differing(term)))
    givens = [indices.given(given) for given in givens if not any(map(differing, given.terms))]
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
    has_exponential = any(
        node.op in ("exp", "log") or (node.op == "power" and node.args[0] == named("e")) for node in step.walk()
    )
    shapes = Shapes(givens, has_exponential)
    step = _with_distinct(shapes.typed(step), distinct, indices, indices.focal)
    typed = []
    for given in givens:
        try:
            terms = tuple(_with_distinct(shapes.typed(term), distinct, indices) for term in given.terms)
        except Unreadable as error:
            raise Unreadable(f"in {given.source}, {error}") from None
        typed.append(replace(given, terms=terms))
    problem, *others = (_problem(own, group, indices) for own, group in _groups(step, typed, indices))
    posed = Posed(parsed, step, problem, indices, _problem(step, typed, indices).random_names)
    require_fixed_indices(problem.nodes, posed.random)
    for given in problem.givens:
        require_whole_ranges(given, problem.ranges)
    refuse_doubtful(DoubtStage.MAY_PROVE, posed)
    _require_plain_functions(problem)
    return posed, others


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
    for first, last in dict.fromkeys(ends for _, limits in ranges for ends in limits):
        names = {name for name, _ in (*first, *last)} - {""}
        is_clients = (first, last) == indices.usual[""]
        if names and not names & indices.ranges.keys() and (is_clients or not any(each <= names for each in bounded)):
            implied.append(stating(slot_node(last), ">=", slot_node(first), IMPLIED))
    return StepProblem(step, (*givens, *implied), ranges, indices.focal if indices.focal in letters else "")
