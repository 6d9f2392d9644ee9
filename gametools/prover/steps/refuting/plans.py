"""The sizes and kinds of instance to try, smallest first."""

from contextlib import suppress
from fractions import Fraction
from itertools import islice, product

from gametools.latex.problem import Problem
from gametools.latex.tree import CLIENT_LETTERS
from gametools.prover.steps.exact import Exact, Rejected
from gametools.prover.steps.refuting.evaluation import Evaluator
from gametools.prover.steps.refuting.instance import FAIR, Instance, Plan

_SKEWED, _THREE_SIDED = (Fraction(1, 5), Fraction(4, 5)), (Fraction(1, 3),) * 3
_LARGEST_COUNT = 1_000
# Dimension, count, coupling, chances, and whether functions bend.
_SIMPLEST = [(1, 1, "none", FAIR, False), (1, 2, "shared", FAIR, False), (2, 2, "shared", FAIR, False)]
_OTHERS = [
    (1, 1, "shared", FAIR, False),
    (1, 3, "shared", FAIR, False),
    (1, 2, "own", FAIR, False),
    (1, 2, "tied", FAIR, False),
    (1, 2, "shared", _SKEWED, False),
    (1, 2, "shared", FAIR, True),
    (1, 2, "shared", _THREE_SIDED, False),
    (1, 0, "none", FAIR, False),
    (1, 5, "none", FAIR, False),
    (3, 3, "none", FAIR, False),
    (1, 12, "none", FAIR, False),
]


def plans(problem: Problem, thorough: bool) -> list[Plan]:
    """The plans that differ for ``problem``; the simplest alone unless ``thorough``."""
    has_functions = any(node.op in ("call", "gradient") for node in problem.nodes)
    found: list[Plan] = []
    for dimension, count, coupling, chances, bent in _SIMPLEST + _OTHERS * thorough:
        coins = (coupling, chances) if problem.random_names else ("none", FAIR)
        sizes = _sizes(problem, dimension, count)
        if sizes is not None and (plan := Plan(sizes, *coins, bent and has_functions)) not in found:
            found.append(plan)
    return found


def _sizes(problem: Problem, dimension: int, count: int) -> dict[str, int] | None:
    """Values of the whole numbers, near those asked for, that meet the givens that are about them alone."""
    declared = {name.stem for given in problem.of_kind("integer") for name in given.subjects if not name.slots}
    names = sorted({*problem.counts, *declared} - problem.ranges.keys())
    about = [g.terms[0] for g in problem.of_kind("relation") if {s.stem for s in g.symbols()} <= {*names}]
    written = {int(n.value) + k for each in about for n in each.walk() if n.op == "number" for k in (0, 1)}
    written = {value for value in written if value <= _LARGEST_COUNT}
    options = []
    for name in names:
        start = dimension if name in problem.dimensions else count
        near = sorted({*range(-2, start + 7), *written})
        values = [*near[near.index(start) :], *reversed(near[: near.index(start)])]
        least = max([1 if name in problem.dimensions else -2, *_members_named(problem, name)])
        options.append([value for value in values if value >= least])
    for choice in islice(product(*options), 3_000):
        sizes = dict(zip(names, choice, strict=True))
        world = Evaluator(problem, Instance(Plan(sizes), lambda _: Fraction(0)), Exact())
        with suppress(Rejected):
            if all(world.truth(relation, {}) for relation in about):
                return sizes
    return None


def _members_named(problem: Problem, count: str) -> list[int]:
    """If x_2 stands beside x_i, there are at least two clients."""
    symbols = {symbol for node in problem.nodes for symbol in node.symbols()} if count in problem.counts else set()
    clients = [k for k in CLIENT_LETTERS if any(last == ((count, 1),) for _, last in problem.ranges.get(k, ()))]
    families = {
        (s.stem, place) for s in symbols for place, slot in enumerate(s.slots) if dict(slot).keys() & {*clients}
    }
    slots = (dict(slot) for s in symbols for place, slot in enumerate(s.slots) if (s.stem, place) in families)
    return [slot[""] for slot in slots if slot.keys() == {""}]
