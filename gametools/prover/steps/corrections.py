"""Find the small edit that mends a failing step.

An edit changes one coefficient, sign, exponent, index, name, factor, term, expectation or relation. The instances at
which earlier edits failed reject most at once. A proved edit counts only if it is *tight*, and *erases nothing*:
any false inequality is mended by making its larger side larger.

Where some of the text is unread, an edit must also be one that no premise could stand for. A term that goes, or a point
that turns into another, is what a premise such as E ξ = 0 or f(x) = f(y) does to a correct step.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice, permutations
from typing import Any

from gametools.formulas.arithmetic import Exact
from gametools.formulas.evaluation import NO_INDICES, IndexValues
from gametools.formulas.intervals import NoValue
from gametools.formulas.operators import OPERATORS, shape_of
from gametools.formulas.tree import CALLS, MEANS, SCALAR, Node, Symbol, is_zero, named, number, replaced, slot_of
from gametools.latex.names import letter_of
from gametools.latex.problem import StepProblem, stating
from gametools.latex.tokens import GREEK
from gametools.prover.algebraic.prover import QUICK, proves
from gametools.prover.instances.instance import Instance, World
from gametools.prover.instances.search import Refuter
from gametools.prover.worker import interrupted_after

_MAX_EDITS, _MAX_SURVIVORS, _MAX_LOOSE = 1_500, 14, 2
_FACTORS = [Fraction(2), Fraction(1, 2), Fraction(4), Fraction(1, 4), Fraction(3), Fraction(1, 3)]


def correction(
    problem: StepProblem, failure: Instance, bare: StepProblem | None, seconds: float, *, is_all_read: bool
) -> Node | None:
    """A proved edit of the step of ``problem``, which fails at the instance ``failure``.

    ``bare`` is the same step under few of those premises, where a proof is found sooner. Each edit has ``seconds``.
    """
    step, failures, survivors = problem.step, [_Failure(problem, failure)], 0
    assert step
    edits = (edit for edit in _edits(step, problem) if is_all_read or not _may_be_a_premise(step, edit))
    for edit in islice(edits, _MAX_EDITS) if len(_loose(problem)) <= _MAX_LOOSE else ():
        if survivors > _MAX_SURVIVORS:
            break
        if not all(each.allows(edit) for each in failures) or _erases(step, edit, problem):
            continue
        survivors += 1
        edited = replace(problem, step=edit, other_readings=())
        if found := next(filter(None, (Refuter(each).counterexample(thorough=False) for each in _sized(edited))), None):
            failures.insert(0, _Failure(problem, found[0].instance))
            continue
        quick = [replace(bare, step=edit, other_readings=())] if bare else []
        quick = [each for each in quick if not Refuter(each).counterexample(thorough=False)]
        with interrupted_after(seconds):
            if any(proves(each, QUICK) and _is_tight(each, step) for each in quick or [edited]):
                return edit
    return None


def _sized(problem: StepProblem) -> Iterator[StepProblem]:
    """``problem``, and then with longer sums, as a constant can stand in for a small count."""
    yield problem
    if counts := [name for name in problem.counts if name not in problem.dimensions]:
        least = number(5 if len(counts) == 1 else 3)
        yield replace(problem, givens=(*problem.givens, *(stating(named(name), ">=", least) for name in counts)))


class _Failure(World):
    """An instance that tries edits. It keeps each value, as an edit shares most of its parts with the step."""

    def __init__(self, problem: StepProblem, instance: Instance) -> None:
        super().__init__(problem, replace(instance, values=dict(instance.values)), Exact())
        self.known: dict[tuple[object, ...], Any] = {}

    def value(self, node: Node, at: IndexValues = NO_INDICES) -> Any:
        if (key := (node, self._wanted, *at.items())) not in self.known:
            self.known[key] = super().value(node, at)
        return self.known[key]

    def allows(self, edit: Node) -> bool:
        self.work = 0
        with suppress(NoValue):
            return all(self.value(edit, at) is not False for at in self.assignments(edit))
        return False


def _loose(problem: StepProblem) -> set[str]:
    """The names that only one side has, and that no premise ties to another. One edit cannot account for many."""
    assert problem.step
    left, right = ({*side.stems()} for side in problem.step.args)
    groups = ({symbol.stem for symbol in given.symbols()} for given in problem.givens if given.kind != "shape")
    return (left ^ right).difference(*(group for group in groups if len(group) > 1), problem.counts)


def _is_tight(problem: StepProblem, written: Node) -> bool:
    """Whether the sides are equal at some instance where the edit of the ``written`` step makes a difference."""
    assert problem.step
    left, right = problem.step.args
    side = right if is_zero(left) else left
    if problem.step.op == "=":
        return True
    if not Refuter(replace(problem, step=replace(problem.step, op="="))).counterexample(thorough=False):
        return False  # the sides have become the same
    largest = next((term for term in side.args if side.op == "add"), side)
    apart = (largest, replace(number(0), shape=side.shape)) if written.args == (left, right) else written.args
    givens = (*problem.givens, stating(left, "=", right), stating(apart[0], "!=", apart[1]))
    return Refuter(replace(problem, givens=givens)).givens_can_hold()


def _terms(side: Node, sign: int = 1) -> Iterator[tuple[Node, int]]:
    if side.op in ("add", "negate"):
        for part in side.args:
            yield from _terms(part, -sign if side.op == "negate" else sign)
    else:
        yield side, sign


def _factors(term: Node) -> list[Node]:
    if term.op == "divide" and term.args[1].number:
        return [*_factors(term.body), number(1 / term.args[1].number)]
    if term.op == "multiply":
        return [factor for part in term.args for factor in _factors(part)]
    return [term] * (term != number(1))


def _unordered(node: Node) -> Hashable:
    """The same for any order of terms and factors."""
    if node.op == "add":
        return node.op, frozenset(Counter((_unordered(term), sign) for term, sign in _terms(node)).items())
    if len(factors := _factors(node)) != 1:
        return "multiply", frozenset(Counter(map(_unordered, factors)).items())
    return (replace(node, args=()), *map(_unordered, node.args)) if factors[0] is node else _unordered(factors[0])


def _idle_parts(step: Node) -> int:
    """How many terms cancel or stand on both sides, and how many sums do not use their index."""
    count = 0
    for node in (step.args[0] - step.args[1], *(each for each in step.walk() if each.op == "add")):
        terms = Counter((_unordered(term), sign) for term, sign in _terms(node))
        count += sum(min(times, terms[term, -sign]) for (term, sign), times in terms.items())
    count += sum(node.op == "divide" and node.args[0] == node.args[1] for node in step.walk())
    return count + sum(bool(node.index) and node.index not in node.body.free_letters for node in step.walk())


def _erases(step: Node, edit: Node, problem: StepProblem) -> bool:
    def idle_means(tree: Node) -> int:
        return sum(node.op in MEANS and not problem.is_random(node.body) for node in tree.walk())

    more_idle = _idle_parts(edit) - _idle_parts(step)
    if edit.args[0] == edit.args[1] or more_idle > 0 or idle_means(edit) > idle_means(step):
        return True
    is_loosened = more_idle < 0  # a term that stood on both sides was carried over rightly
    return step.op != "=" and (is_loosened or not {*step.symbols()} <= {*edit.symbols()})


def _may_be_a_premise(step: Node, edit: Node) -> bool:
    """Whether ``edit`` takes away a term or a mean, changes the variables, or leaves only a reordering to prove."""

    def parts(tree: Node) -> int:
        return sum(len(node.args) if node.op == "add" else node.op in MEANS for node in tree.walk())

    is_reordering = _unordered(edit.args[0]) == _unordered(edit.args[1])
    return is_reordering or parts(edit) < parts(step) or _changes_a_variable(step, edit)


def _changes_a_variable(step: Node, edit: Node) -> bool:
    """A constant of the step, such as L or η_t, may come and go. Any other name may only change its index or case."""

    def is_constant(name: Symbol) -> bool:
        return name in numbers and (not name.slots or bool(name.letters and letter_of(name.stem) in GREEK))

    def is_mistyped(old: Symbol, new: Symbol) -> bool:
        is_shifted = old.stem == new.stem and bool(old.letters or new not in before)
        return is_shifted or (old.stem.lower(), old.slots) == (new.stem.lower(), new.slots)

    before, after = (Counter(node.symbol for node in tree.walk() if node.symbol) for tree in (step, edit))
    points = {symbol for node in step.walk() if node.op in (*CALLS, "map") for symbol in node.symbols()}
    numbers = {node.symbol for node in step.walk() if node.op == "name" and node.shape == SCALAR} - points
    lost, gained = list(before - after), list(after - before)
    is_a_typo = len(lost) == len(gained) == 1 and is_mistyped(*lost, *gained)
    return not is_a_typo and not all(map(is_constant, lost + gained))


def _edits(step: Node, problem: StepProblem) -> Iterator[Node]:
    """Those of the right side come first, as a chain inherits its left side; and of those, the likelier kinds."""
    names = list(dict.fromkeys(node for node in (*step.walk(), *problem.nodes) if node.op == "name"))
    own = [name for name in names if name in {*step.walk()}]
    constants = [name for name in own if name.shape == SCALAR]
    kinds: list[Callable[[Node], Iterator[Node]]] = [
        _with_another_number,
        _with_another_sign,
        _with_another_index,
        _with_another_exponent,
        lambda node: (each for each in names[:12] if node.op == "name" and each.shape == node.shape),
        lambda node: _without_a_part(node) if step.op == "=" or node.op != "add" else iter(()),
    ]
    terms = {term for node in step.walk() if node.op == "add" or node in step.args for term, _ in _terms(node)}
    terms = {term for term in (*terms, *step.args) if term.op != "number"}
    kinds.insert(4, lambda node: (_scaled(node, factor) for factor in _FACTORS if node in terms))
    for kind in kinds:
        yield from _anywhere(step, kind, [1])
    for old, new in permutations(own, 2):  # one name in place of another, throughout the right side
        if (
            old.shape == new.shape
            and old.symbol.stem not in (*problem.counts, *problem.ranges)
            and sum(node == old for node in step.args[1].walk()) > 1
        ):
            yield step.over(step.args[0], replaced(step.args[1], {old: new}))
    for side, other in ((0, 1), (1, 0)) if step.args[0].shape == SCALAR else ():  # a term that only one side has
        for name in constants:
            if any(node.op == "add" and {name, -name} & {*node.args} for node in step.args[other].walk()):
                for term in name, -name:
                    yield step.over(*[step.args[side] + term, step.args[other]][:: 1 - 2 * side])
    for kind in kinds:
        yield from _anywhere(step, kind, [0])
    factors = {part for node in step.walk() if node.op == "divide" for part in node.args} | terms

    def with_a_factor(node: Node) -> Iterator[Node]:
        return (each for name in constants if node in factors for each in (node / name, node * name))

    yield from _anywhere(step, with_a_factor, [1, 0])
    if step.op in ("<=", ">=", "<", ">") and step.args[0].shape == SCALAR:
        yield replace(step, op={"<": "<=", ">": ">=", "<=": ">=", ">=": "<="}[step.op])


def _scaled(node: Node, factor: Fraction) -> Node:
    return number(factor) * node if factor > 1 else node / number(1 / factor)


def _shaped(node: Node, depth: int = 2) -> Node:
    """``node`` with the shapes of the arithmetic that an edit has just put at its top."""
    if node.op not in ("add", "negate", "multiply", "divide") or not depth:
        return node
    parts = tuple(_shaped(part, depth - 1) for part in node.args)
    node = node if parts == node.args else node.over(*parts)
    return node if (shape := shape_of(node) or node.shape) == node.shape else replace(node, shape=shape)


def _anywhere(node: Node, change: Callable[[Node], Iterator[Node]], among: Iterable[int]) -> Iterator[Node]:
    """``node`` with each result of ``change`` in place of one of its parts. Limits and conditions stay."""
    for position in among if not OPERATORS[node.op].closed_form else ():
        child = node.args[position]
        is_exponent = node.op == "power" and position == 1
        inner = _anywhere(child, change, reversed(range(len(child.operands))))
        for edited in chain(map(_shaped, change(child)), inner):
            is_modest = not is_exponent or (
                edited.op in (child.op, "add") and child != number(2) and edited != number(1)
            )
            is_modest &= not (node.op == edited.op == "power" != child.op)
            if edited.shape == child.shape and edited != child and is_modest:
                parts = (*node.args[:position], edited, *node.args[position + 1 :])
                is_unit = node.op == "multiply" and len(parts) == 2 and edited == number(1)
                yield parts[1 - position] if is_unit else node.over(*parts)


def _with_another_number(node: Node) -> Iterator[Node]:
    if node.op == "number" and node.number > 0:
        values = [node.number + 1, node.number - 1, *(node.number * factor for factor in _FACTORS)]
        yield from (number(value) for value in values if value > 0 and value.denominator <= node.number.denominator)


def _with_another_sign(node: Node) -> Iterator[Node]:
    if node.op == "add":
        flipped = [term.body if term.op == "negate" else -term for term in node.args]
        yield from (node.over(*node.args[:k], flipped[k], *node.args[k + 1 :]) for k in range(len(flipped)))
        yield node.over(*flipped)
    elif node.op == "negate":
        yield node.body


def _with_another_index(node: Node) -> Iterator[Node]:
    stem, slots = node.symbol
    for position, slot in enumerate(slots) if node.op == "name" else ():
        for shift in (1, -1):
            moved = slot_of(dict(slot) | {"": dict(slot).get("", 0) + shift})
            yield replace(node, symbol=Symbol(stem, (*slots[:position], moved, *slots[position + 1 :])))


def _with_another_exponent(node: Node) -> Iterator[Node]:
    def is_square(part: Node) -> bool:
        return part.op == "power" and part.args[1] == number(2)

    if is_square(node) or node.op == "sqrt":
        yield node.body
    elif node.op in ("name", "norm", "abs") and node.shape == SCALAR:
        yield node ** number(2)
    elif node.op == "multiply" and all(map(is_square, node.args)):
        yield node.over(*(part.body for part in node.args))


def _without_a_part(node: Node) -> Iterator[Node]:
    if node.op == "multiply":
        yield from node.args
    elif node.op in ("divide", "expect"):
        yield node.body
    elif node.op == "add":
        for position in range(len(node.args)):
            rest = (*node.args[:position], *node.args[position + 1 :])
            yield node.over(*rest) if rest[1:] else rest[0]
