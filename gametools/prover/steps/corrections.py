"""Find the small edit that mends a failing step.

An edit changes one coefficient, sign, exponent, index, name, factor, term, expectation or relation. The instances at
which earlier edits failed reject most at once. A proved edit counts only if it is *tight*, and *erases nothing*:
any false inequality is mended by making its larger side larger.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from gametools.formulas.arithmetic import Exact
from gametools.formulas.intervals import NoValue
from gametools.formulas.operators import OPERATORS, shape_of
from gametools.formulas.tree import SCALAR, Node, Symbol, is_zero, number, slot_of
from gametools.latex.problem import StepProblem, stating
from gametools.prover.algebraic.prover import QUICK, proves
from gametools.prover.instances.instance import Instance, World
from gametools.prover.instances.search import Refuter

_MAX_EDITS, _MAX_SURVIVORS = 1_500, 14
_FACTORS = [Fraction(2), Fraction(1, 2), Fraction(4), Fraction(1, 4), Fraction(3), Fraction(1, 3)]


def correction(problem: StepProblem, failure: Instance) -> Node | None:
    """A proved edit of the step of ``problem``, which fails at the instance ``failure``."""
    step, failures, survivors = problem.step, [failure], 0
    assert step
    for edit in list(dict.fromkeys(_edits(step, problem)))[:_MAX_EDITS]:
        if survivors > _MAX_SURVIVORS:
            break
        edited = replace(problem, step=edit, other_readings=())
        if _erases(step, edit) or not all(_holds(edited, instance) for instance in failures):
            continue
        survivors += 1
        if found := Refuter(edited).counterexample(thorough=False):
            failures.insert(0, found[0].instance)
        elif proves(edited, QUICK) and _is_tight(edited):
            return edit
    return None


def _holds(problem: StepProblem, instance: Instance) -> bool:
    world, step = World(problem, replace(instance, values=dict(instance.values)), Exact()), problem.step
    assert step
    with suppress(NoValue):
        return all(world.value(step, at) is not False for at in world.assignments(step))
    return False


def _is_tight(problem: StepProblem) -> bool:
    """Whether the sides are equal at some instance, and not just because all is 0 there."""
    assert problem.step
    left, right = problem.step.args
    side = right if is_zero(left) else left
    if problem.step.op == "=":
        return True
    if not Refuter(replace(problem, step=replace(problem.step, op="="))).counterexample(thorough=False):
        return False  # the sides have become the same
    largest = next((term for term in side.args if side.op == "add"), side)
    givens = (*problem.givens, stating(left, "=", right), stating(largest, "!=", replace(number(0), shape=side.shape)))
    return Refuter(replace(problem, givens=givens)).givens_can_hold()


def _terms(side: Node, sign: int = 1) -> Iterator[tuple[Node, int]]:
    if side.op in ("add", "negate"):
        for part in side.args:
            yield from _terms(part, -sign if side.op == "negate" else sign)
    else:
        yield side, sign


def _idle_parts(step: Node) -> int:
    """How many terms cancel or stand on both sides, and how many sums do not use their index."""
    count = 0
    for node in (step.args[0] - step.args[1], *(each for each in step.walk() if each.op == "add")):
        terms = Counter(_terms(node))
        count += sum(min(times, terms[term, -sign]) for (term, sign), times in terms.items())
    count += sum(node.op == "divide" and node.args[0] == node.args[1] for node in step.walk())
    return count + sum(bool(node.index) and node.index not in node.body.free_letters for node in step.walk())


def _erases(step: Node, edit: Node) -> bool:
    if edit == step or edit.args[0] == edit.args[1] or _idle_parts(edit) > _idle_parts(step):
        return True
    return step.op != "=" and not {*step.symbols()} <= {*edit.symbols()}


def _edits(step: Node, problem: StepProblem) -> Iterator[Node]:
    """Those of the right side come first, as a chain inherits its left side; and of those, the likelier kinds."""
    names = list(dict.fromkeys(node for node in (*step.walk(), *problem.nodes) if node.op == "name"))
    own = [name for name in names if name in {*step.walk()}]
    constants = [name for name in own if name.shape == SCALAR]
    whole = [term for side in step.args for term, _ in _terms(side)]
    kinds: list[Callable[[Node], Iterator[Node]]] = [
        _with_another_number,
        _with_another_sign,
        _with_another_index,
        _with_another_exponent,
        lambda node: (each for each in names[:12] if node.op == "name" and each.shape == node.shape),
        _without_a_part,
        lambda node: (node * name if up else node / name for name in constants for up in (0, 1) if node.op != "add"),
    ]
    kinds.insert(4, lambda node: (_scaled(node, factor) for factor in _FACTORS if _is_term(node, step, whole)))
    for side in 1, 0:
        for kind in kinds:
            yield from _anywhere(step, kind, [side])
    for side, other in ((0, 1), (1, 0)):  # a term of one side that the other lacks
        for name in constants:
            if any(node.op == "add" and {name, -name} & {*node.args} for node in step.args[other].walk()):
                for term in name, -name:
                    yield _typed(step, *[step.args[side] + term, step.args[other]][:: 1 - 2 * side])
    if step.op in ("<=", ">=", "<", ">") and step.args[0].shape == SCALAR:
        yield replace(step, op={"<": "<=", ">": ">=", "<=": ">=", ">=": "<="}[step.op])


def _is_term(node: Node, step: Node, whole: list[Node]) -> bool:
    is_summand = any(each.op == "add" and node in dict(_terms(each)) for each in step.walk())
    return node.op != "number" and (node in whole or is_summand or node in step.args)


def _scaled(node: Node, factor: Fraction) -> Node:
    return number(factor) * node if factor > 1 else node / number(1 / factor)


def _typed(node: Node, *args: Node) -> Node:
    """``node`` over ``args``, of which each has the shape of the operand that it replaces."""

    def shaped(part: Node) -> Node:
        if part.op not in ("add", "negate", "multiply", "divide"):
            return part
        part = part.over(*map(shaped, part.args))
        return replace(part, shape=shape_of(part) or part.shape)

    return node.over(*(new if new is old else shaped(new) for new, old in zip(args, node.args, strict=True)))


def _anywhere(node: Node, change: Callable[[Node], Iterator[Node]], among: Iterable[int]) -> Iterator[Node]:
    """``node`` with each result of ``change`` in place of one of its parts. Limits and conditions stay."""
    for position in among if not OPERATORS[node.op].closed_form else ():
        child = node.args[position]
        is_exponent = node.op == "power" and position == 1
        for edited in (*change(child), *_anywhere(child, change, reversed(range(len(child.operands))))):
            whole = _typed(node, *node.args[:position], edited, *node.args[position + 1 :])
            is_modest = not is_exponent or (edited.op in (child.op, "add") and edited != number(1))
            if whole.args[position].shape == child.shape and is_modest:
                yield whole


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
