"""Name a hypothesis that a step lacks: one with which it is proved, and that the givens leave room for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from gametools.formulas.printing import latex
from gametools.formulas.tree import SCALAR, Node, is_zero, named, number
from gametools.latex.problem import Given, StepProblem, stating
from gametools.prover.algebraic.prover import QUICK, proves
from gametools.prover.instances.search import Refuter

_MAX_CANDIDATES = 30


def missing_hypothesis(problem: StepProblem) -> str | None:
    """A given, as the author would type it, with which the step of ``problem`` is proved."""
    for given in list(dict.fromkeys(_candidates(problem)))[:_MAX_CANDIDATES]:
        wider = replace(problem, givens=(*problem.givens, given))
        if Refuter(wider).counterexample(False) is None and proves(wider, QUICK) and _leaves_room(wider):
            return given.source
    return None


def _leaves_room(problem: StepProblem) -> bool:
    """A hypothesis is no help if it forces both sides to be zero, or every sum to have one term."""
    assert problem.step
    counts = [_relation(named(name), ">=", number(2)) for name in problem.counts if name not in problem.dimensions]
    nonzero = ((*problem.givens, *counts, _relation(side, "!=", number(0))) for side in problem.step.args)
    is_against_zero = any(map(is_zero, problem.step.args)) and problem.step.op == "="
    options = [(*problem.givens, *counts)] if is_against_zero else nonzero
    return any(Refuter(replace(problem, givens=givens)).givens_can_hold() for givens in options)


def _relation(left: Node, op: str, right: Node) -> Given:
    given = stating(left, op, replace(right, shape=left.shape))
    return replace(given, source=latex(given.terms[0]))


def _candidates(problem: StepProblem) -> Iterator[Given]:
    assert problem.step
    nodes = problem.nodes
    defined = [definition.args[0].symbol for definition in problem.definitions]
    every = {
        node.symbol.stem + str(node.symbol.slots * (not problem.free_indices(node))): node
        for node in reversed(nodes)
        if node.op == "name"
    }
    names = [
        n
        for n in reversed(every.values())
        if n.symbol.stem not in problem.ranges and not any(problem.overlap(n.symbol, d) for d in defined)
    ]
    random = [name for name in names if problem.is_random(name)]
    for group in [*((name,) for name in random if problem.free_indices(name)), *combinations(random, 2)]:
        subjects = tuple(name.symbol for name in group)
        yield Given("independent", subjects, source=", ".join(map(str, subjects)) + " independent")
    yield from (_relation(Node("expect", (name,), shape=name.shape), "=", number(0)) for name in random)
    for function in dict.fromkeys(node.symbol for node in nodes if node.op in ("call", "gradient")):
        yield Given("convex", (function,), source=f"{function} is convex")
    for name in names:
        if name.shape[0] == name.shape[1] != "1":
            yield Given("symmetric", (name.symbol,), source=f"{name.symbol} is symmetric")
        for onto in dict.fromkeys(n.symbol for n in nodes if n.op == "projection" and n.shape == name.shape):
            yield _relation(Node("projection", (name,), symbol=onto, shape=name.shape), "=", name)
    numbers = [name for name in names if name.shape == SCALAR and name.symbol.stem not in problem.counts]
    for op, bound in ((">=", 0), (">", 0), (">=", 1), ("<=", 1)):
        yield from (_relation(name, op, number(bound)) for name in numbers)
        for constant in (given.terms[0] for given in problem.of_kind("smooth") if (op, bound) == (">", 0)):
            inverse = 1 / constant
            yield from (_relation(name, "<=", inverse) for name in numbers if name != constant)
