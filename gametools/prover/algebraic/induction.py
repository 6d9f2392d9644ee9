"""Induction on the last value of a step's sums.

The step's T becomes a new count s. The givens keep their T, so they hold at every index up to it. If the step holds at
the least s, and passes from each s below T to s + 1, it holds at T.
"""

from collections.abc import Iterator
from dataclasses import replace

from gametools.formulas.tree import Node, Slot, named, node_at, slot_at, slot_node, slot_of
from gametools.latex.problem import Given, StepProblem, range_of, stating

_NEW = "s (the induction's)"
_MAX_TERMS_WRITTEN = 3


def inductions(problem: StepProblem) -> Iterator[list[StepProblem]]:
    """For each count that the step of ``problem`` sums up to, its base case and its inductive step.

    The caller has shown that no range of ``problem`` is empty.
    """
    step = problem.step
    assert step
    sums = [node for node in step.walk() if node.index]
    for count in problem.counts:
        own = [node for node in sums if count in dict(range_of(node)[0] + range_of(node)[1])]
        ends = [(dict(first), dict(last)) for first, last in map(range_of, own)]
        is_plain = all(
            first.keys() <= {""} and last.keys() <= {"", count} and last.get(count) == 1 for first, last in ends
        )
        # A name that is random at some places alone would not stay so as s moves.
        is_local = any(dict(slot).keys() <= {"", count} for name in problem.random_names for slot in name.slots)
        is_indexed = problem.free_indices(step) or problem.focal
        is_plain &= all(problem.widest(range_of(node)) == range_of(node) for node in sums)
        if not own or not is_plain or is_local or any(node.skipped or node.op != "sum" for node in own) or is_indexed:
            continue
        starts = [first.get("", 0) - last.get("", 0) for first, last in ends]
        if max(starts) - min(starts) >= _MAX_TERMS_WRITTEN:
            continue
        least, here = slot_of({"": max(starts)}), ((_NEW, 1),)
        facts = [
            Given("relation", (), (node_at(step, count, here),)),
            stating(named(_NEW), ">=", slot_node(least)),
            stating(named(count), ">=", slot_node((*here, ("", 1)))),
        ]
        ranges = dict(problem.ranges)
        for node in own:
            first, last = range_of(node)
            ranges[node.index] = tuple(dict.fromkeys((*ranges[node.index], (first, slot_at(last, count, here)))))
        wider = replace(problem, givens=(*problem.givens, *facts), indices=tuple(ranges.items()))
        yield [
            replace(problem, step=_moved(step, count, least, _MAX_TERMS_WRITTEN)),
            replace(wider, step=_moved(step, count, (*here, ("", 1)), 1)),
        ]


def unrolled(problem: StepProblem) -> Iterator[Node]:
    """Each update x_{t+1} = x_t + u_t, added up over a range of t whose last iterate the step has."""
    wanted = problem.step.symbols() if problem.step else []
    for equation in (each for each in problem.equations if each.args[1].op == "add" and not each.distinct):
        new, terms = equation.args[0], equation.args[1].args
        for letter in sorted(problem.varying_indices(equation) & new.free_letters):
            if (old := node_at(new, letter, ((letter, 1), ("", -1)))) not in terms:
                continue
            update = equation.args[1].over(*terms[: terms.index(old)], *terms[terms.index(old) + 1 :])
            for first, last in problem.ranges[letter]:
                bound = {node.index for node in equation.walk()}
                if (end := node_at(new, letter, last)).symbol in wanted and bound.isdisjoint(
                    dict(first + last).keys() - {""}
                ):
                    total = Node("sum", (update, slot_node(first), slot_node(last)), index=letter, shape=new.shape)
                    yield equation.over(end, equation.args[1].over(node_at(old, letter, first), total))


def _moved(node: Node, letter: str, value: Slot, written: int) -> Node:
    """``node`` with ``value`` for ``letter``. The last ``written`` terms of each sum up to it are written out."""
    if node.index == letter:
        return node
    moved = node_at(node.over(), letter, value)
    moved = moved.over(*(_moved(child, letter, value, written) for child in node.args)) if node.args else moved
    if not node.index or letter not in dict(range_of(node)[1]):
        return moved
    first, last = range_of(node)[0], dict(slot_at(range_of(node)[1], letter, value))
    terms: list[Node] = []
    for _ in range(written):
        terms.append(node_at(moved.args[0], node.index, slot_of(last)))
        if slot_of(last) == first:
            return Node("add", tuple(terms), shape=node.shape)
        last[""] = last.get("", 0) - 1
    return Node("add", (moved.over(moved.args[0], node.first, slot_node(slot_of(last))), *terms), shape=node.shape)
