"""Pose a step: settle its indices and shapes, and find the givens that bear on it."""

from dataclasses import replace

from gametools.latex.ambiguities import require_fixed_on_purpose, require_one_reading
from gametools.latex.indices import Indices, differing
from gametools.latex.printing import symbol_text
from gametools.latex.problem import Problem
from gametools.latex.ranges import require_fixed_indices, require_whole_ranges
from gametools.latex.shapes import Shapes
from gametools.latex.tokens import Unreadable
from gametools.latex.tree import (
    CLIENT_LETTERS,
    DECLARATIONS,
    RELATIONS,
    Given,
    Node,
    is_field,
    named,
    number,
    slot_node,
    stating,
)

IMPLIED = "implied"
"""The source of a given that the notation implies."""


def pose(step: Node, givens: list[Given], indices: Indices) -> list[Problem]:
    """The problem of ``step`` under ``givens``, then one for each group of givens that has no bearing on it."""
    apart = tuple(pair for given in givens for term in given.terms if (pair := differing(term)))
    givens = [indices.given(given) for given in givens if not any(map(differing, given.terms))]
    step = indices.resolved(step)
    for pair in apart:
        counts = [len(part.free_letters().intersection(pair)) for part in givens if part.kind == "relation"]
        if max(counts, default=0) == 1 and not step.free_letters().issuperset(pair):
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
    step = _with_apart(shapes.typed(step), apart, indices, indices.singled_out)
    typed = []
    for given in givens:
        try:
            terms = tuple(_with_apart(shapes.typed(term), apart, indices) for term in given.terms)
        except Unreadable as error:
            raise Unreadable(f"in {given.source}, {error}") from None
        typed.append(replace(given, terms=terms))
    problems = [_problem(own, group, indices) for own, group in _groups(step, typed, indices)]
    random = _problem(step, typed, indices).random_names
    require_fixed_indices(problems[0].nodes, random)
    for given in problems[0].givens:
        require_whole_ranges(given, problems[0].ranges)
    require_one_reading(problems[0])
    require_fixed_on_purpose(problems[0], random)
    return problems


def _with_apart(term: Node, apart: tuple[tuple[str, ...], ...], indices: Indices, *others: str) -> Node:
    """``term``, for the pairs ``apart`` that are among its indices and the ``others``."""
    if term.op not in RELATIONS:
        return term
    pairs = dict.fromkeys(pair for pair in (*term.value, *apart) if {*pair} <= {*term.free_letters(), *others})
    if loose := {letter for pair in pairs for letter in pair} - indices.ranges.keys():
        raise Unreadable(f"{min(loose)} is said to differ from another index, but it is also used as a number")
    return replace(term, value=tuple(pairs))


def _spelled_out(given: Given, givens: list[Given]) -> list[Given]:
    """Lists become single declarations, constants positive, and x ∈ Θ the equation Π_Θ(x) = x."""
    if given.kind in ("shape", "random", "integer", "fixed"):
        return [replace(given, subjects=(subject,)) for subject in given.subjects]
    if given.kind in ("independent", "measurable"):  # said of a constant, either would be idle
        declared = [subject for each in givens if each.kind == "random" for subject in each.subjects]
        names = tuple(subject for subject in given.subjects if not is_field(subject))
        held = (each for each in givens if each.kind == "measurable" and each.terms[0].value in given.subjects)
        within = [replace(given, subjects=(*names, name)) for each in held for name in each.subjects]
        return [given, *within, *(Given("random", (s,), source=given.source) for s in names if s not in declared)]
    if given.kind == "member":
        inside = f"_{{{symbol_text(given.subjects[-1])}}}"
        onto = [s for each in givens if each.kind == "projection" for s in each.subjects]
        onto = [s for s in onto if inside in symbol_text(s)] or [s for s in onto if "_" not in s.stem]
        sets = {each.subjects[-1] for each in givens if each.kind == "member"}
        if onto and "_" not in onto[0].stem and (len(sets) > 1 or len({*onto}) > 1):
            raise Unreadable(f"it is not clear what {onto[0].stem} projects onto. Write {onto[0].stem}{inside}")
        return [stating(Node("projection", given.terms, s), "=", given.terms[0], given.source) for s in onto[:1]]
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
        letters = given.free_letters() | {n.value for n in given.nodes() if n.op == "sum"}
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


def _problem(step: Node | None, givens: list[Given], indices: Indices) -> Problem:
    draft = Problem(step, tuple(givens), ())
    letters = {node.value for node in draft.nodes if node.op == "sum"}
    letters |= {"∑", *step.free_letters()} if step else set()
    letters |= {
        letter for given in givens if given.kind not in ("shape", "function") for letter in given.free_letters()
    }
    ranges = tuple((letter, limits) for letter, limits in sorted(indices.ranges.items()) if letter in letters)
    bounded = [names for given in draft.of_kind("relation") if (names := {s.stem for s in given.symbols()})]
    implied = []
    for first, last in dict.fromkeys(ends for _, limits in ranges for ends in limits):
        names = {name for name, _ in (*first, *last)} - {""}
        is_clients = (first, last) == indices.usual[""]
        if names and not names & indices.ranges.keys() and (is_clients or not any(each <= names for each in bounded)):
            implied.append(stating(slot_node(last), r"\ge", slot_node(first), IMPLIED))
    return Problem(step, (*givens, *implied), ranges, indices.singled_out if indices.singled_out in letters else "")
