"""State a given again at the other indices and points that a step uses.

A copy is a premise only where a "for all" says so. Any other is what the author may have meant, and only stands in the
way of a refutation.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from gametools.formulas.operators import rational, requirements
from gametools.formulas.tree import CALLS, MEANS, Node, Slot, Symbol, named, node_at, replaced, slot_of, symbol_at
from gametools.latex.givens import as_combination
from gametools.latex.indices import Indices
from gametools.latex.problem import CLIENT_LETTERS, INDEX_LETTERS, Given, range_of
from gametools.latex.tokens import Unreadable

_MAX_COPIES = 16


class Restated(NamedTuple):
    """``copy`` is the ``given`` with something else for its index or point ``variable``."""

    given: Given
    variable: str
    copy: Given
    is_said: bool
    """Whether a "for all" says so. If not, the author may only have meant it."""


def restated(step: Node, givens: list[Given], indices: Indices) -> Iterator[Restated]:
    """The ``givens`` at each index and point of ``step`` that they do not reach as they stand."""
    relations = [given for given in givens if given.kind == "relation"]
    mentioned = {symbol for given in relations for symbol in given.symbols()}
    unmentioned = [symbol for symbol in dict.fromkeys(step.symbols()) if symbol not in mentioned]
    bounded = {side for given in relations if not given.defines for side in given.terms[0].args}
    in_use = dict.fromkeys([*step.walk(), *(node for given in relations if given.defines for node in given.nodes())])
    for given in (given for given in givens if given.kind not in ("shape", "function", "fixed")):
        is_relation, quantified = given.kind == "relation", dict(given.quantified)
        letters = given.free_letters & ({*INDEX_LETTERS, *quantified} - given.points)
        if is_relation:
            yield from islice(_at_points(given, in_use), _MAX_COPIES)
        for letter in () if is_relation and given.terms[0].distinct else sorted(letters):
            for other in _other_letters(given, letter, step, givens, indices):
                renamed = tuple((other if each == letter else each, last) for each, last in given.quantified)
                copy = replace(_at(given, letter, ((other, 1),)), quantified=renamed)
                yield Restated(given, letter, copy, letter in quantified)
            if is_relation and letter not in indices.ranges:
                is_said = quantified.get(letter) == "" and letter not in ("i", "j") and named(letter) not in bounded
                slots = _rounds(given, letter, unmentioned, indices)
                for slot in (_without_gaps(slots, letter) if is_said else slots)[:_MAX_COPIES]:
                    yield Restated(given, letter, _at(given, letter, slot), is_said)


def leaves_rounds_out(given: Given, copies: list[Given], step: Node, givens: list[Given], indices: Indices) -> bool:
    """Whether an instance could meet the ``copies`` of a ``given``, and still break its "for all" at another index."""
    letters = dict(given.quantified).keys() - given.points - indices.ranges.keys()
    if given.kind != "relation" or not any(copy.free_letters.isdisjoint(letters) for copy in copies):
        return False
    own = {symbol for symbol in given.symbols() if letters.intersection(symbol.letters)}
    others = (symbol for each in givens if each.kind == "relation" and each is not given for symbol in each.symbols())
    members = {symbol for symbol in (*step.symbols(), *others) if symbol.stem in {each.stem for each in own}}
    is_recurrence = len({symbol.slots for symbol in own}) > 1
    has_two_rounds = len({frozenset(symbol.letters) for symbol in members}) > 1  # as x_0 and x_t are
    met = {symbol for each in (given, *copies) for symbol in each.symbols()}
    unmet = [symbol for symbol in members - met if not indices.ranges.keys() & symbol.letters]
    return bool(unmet) or (is_recurrence and (has_two_rounds or len(copies) >= _MAX_COPIES))


def _without_gaps(slots: list[Slot], letter: str) -> list[Slot]:
    """The ``slots``, and the whole numbers between those that have the same letters, ``letter`` itself among them."""
    runs: dict[Slot, list[int]] = {((letter, 1),): [0]}
    for slot in slots:
        runs.setdefault(slot_of(dict(slot) | {"": 0}), []).append(dict(slot).get("", 0))
    between = (
        slot_of({**dict(start), "": shift})
        for start, shifts in runs.items()
        for shift in range(min(shifts), max(shifts))[:_MAX_COPIES]
    )
    return [slot for slot in dict.fromkeys([*slots, *between]) if slot != ((letter, 1),)]


def _other_letters(given: Given, letter: str, step: Node, givens: list[Given], indices: Indices) -> list[str]:
    taken = given.free_letters | _bound(given)
    if letter == indices.focal and given.terms:
        return [] if _is_own(given, letter, givens) else sorted({*CLIENT_LETTERS} - taken)[:1]
    return sorted(_summed_by(given, letter, step, indices) - taken)


def _bound(given: Given) -> set[str]:
    return {node.index for node in given.nodes() if node.index}


def _at(given: Given, letter: str, slot: Slot) -> Given:
    subjects = tuple(symbol_at(subject, letter, slot) for subject in given.subjects)
    terms = tuple(node_at(term, letter, slot) for term in given.terms)
    return replace(given, subjects=subjects, terms=terms)


def _is_own(given: Given, letter: str, givens: list[Given]) -> bool:
    """Whether ``given`` is about names that are set for the other clients, and so about this one alone."""
    defined = {each.defines.stem for each in givens if each.defines and each.terms[0].distinct}
    subjects = [given.defines] if given.defines else given.symbols()
    return all(s.stem in defined for s in subjects if letter in s.letters) and letter not in dict(given.quantified)


def _summed_by(given: Given, letter: str, step: Node, indices: Indices) -> set[str]:
    """The letters with which ``step`` sums over a family of ``given``, beyond the values of its ``letter``."""
    places = {(s.stem, k) for s in given.symbols() for k, slot in enumerate(s.slots) if letter in dict(slot)}
    return {
        total.index
        for total in step.walk()
        if total.index and range_of(indices.with_limits(total)) not in indices.ranges.get(letter, ())
        for symbol in total.args[0].symbols()
        for k, slot in enumerate(symbol.slots)
        if total.index in dict(slot) and ((symbol.stem, k) in places if places else given.quantified)  # or its bounds
    }


def _rounds(given: Given, letter: str, names: list[Symbol], indices: Indices) -> list[Slot]:
    """The other values of ``letter`` at which ``given`` speaks of one of the ``names``."""
    found = []
    for wanted, own in product(names, given.symbols()):
        for target, slot in zip(wanted.slots, own.slots, strict=True) if wanted.stem == own.stem else ():
            if dict(slot).get(letter) == 1 and not indices.ranges.keys() & dict(target):
                value, offset = dict(target), dict(slot) | {letter: 0}
                found.append(slot_of({name: value.get(name, 0) - offset.get(name, 0) for name in value | offset}))
    return [slot for slot in dict.fromkeys(found) if slot != ((letter, 1),)]


def _at_points(given: Given, in_use: Collection[Node]) -> Iterator[Restated]:
    """A relation in F(x), with each point of F among the nodes ``in_use`` in place of x."""
    calls = [node for node in given.nodes() if node.op in CALLS]
    own = [point for point in dict.fromkeys(call.args[0] for call in calls) if point.op == "name"]
    if not own or any(node.op in MEANS for node in given.nodes()):
        return
    said = [point for point in own if point.symbol.stem in dict(given.quantified)]
    variables = said or [point for point in own if not {"_", "^"} & {*point.symbol.stem} and point not in in_use]
    if not variables:
        return
    name, functions = variables[0].symbol.stem, frozenset(call.symbol.stem for call in calls)
    if given.terms[0].op == "=" and all(call.op == "call" and call.args == (variables[0],) for call in calls):
        with suppress(Unreadable):
            bare = replaced(given.terms[0], {call: Node("name", symbol=call.symbol) for call in calls})
            if variables[0] not in bare.walk():
                yield Restated(given, name, as_combination(replace(given, terms=(bare,)), functions), bool(said))
                return
    points = dict.fromkeys(node.args[0] for node in in_use if node.op in CALLS and node.symbol.stem in functions)
    usable = [point for point in points if not point.free_letters & _bound(given) and _is_always_defined(point)]
    indexed = tuple(each for each in given.quantified if each[0] not in given.points)
    for choice in product(usable, repeat=len(variables)):
        term = replaced(given.terms[0], dict(zip(variables, choice, strict=True)))
        yield Restated(given, name, replace(given, terms=(term,), quantified=indexed), bool(said))


def _is_always_defined(point: Node) -> bool:
    """A given says that its terms are defined, which a copy must not say of the step's."""
    return all(need.op == "!=" and rational(need.args[0]) for need in requirements(point))
