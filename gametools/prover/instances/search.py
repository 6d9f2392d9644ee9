"""Look for an instance of the givens at which the step fails. Whatever is found is evaluated afresh, exactly.

Claim: a counterexample meets every given, and the step is defined and false at it. How it was found plays no part.
"""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice, product
from random import Random
from typing import Any

import numpy as np

from gametools.formulas.arithmetic import Exact, Symbolic
from gametools.formulas.evaluation import IndexValues, enclose
from gametools.formulas.intervals import NoValue, ends
from gametools.formulas.tree import SCALAR, Node, apply, named
from gametools.latex.problem import CLIENT_LETTERS, Given, StepProblem
from gametools.prover.instances.instance import FAIR, Instance, Key, Plan, Rejected, World, coins_of, each
from gametools.prover.instances.requirements import enforce, enforce_independence, require_one_meaning
from gametools.prover.reals.encoding import Encoding, Exponential
from gametools.prover.reals.exponentials import around, linear, tangents

_PLAIN = [Fraction(halves, 2) for halves in (0, 0, 2, 2, 2, -2, -2, 4, 4, -4, 1, 6)]
_VARIED = _PLAIN + [Fraction(k, 100) for k in (-50, 25, 25, 75, 150, 10, 90, 1, 400, 500, -300, 1000, -1000, 10000)]
_REDRAWS, _MAX_TERMS = 12, 15_000
_SKEWED, _THREE_SIDED = (Fraction(1, 5), Fraction(4, 5)), (Fraction(1, 3),) * 3
_LARGEST_COUNT = 1_000
_QUICK_WORK = 2_500  # terms that are evaluated for each plan, in a search that is not thorough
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


class Refuter:
    """``example`` is an instance of the givens of ``problem``, once one is met."""

    def __init__(self, problem: StepProblem) -> None:
        self.problem, self.random = problem, Random(0)
        self.example: Instance | None = None
        self.has_irrational_example = False
        self.givens = sorted(problem.givens, key=lambda given: (not _is_bound(given), len(given.nodes())))
        self.integers = {name.stem for given in problem.of_kind("integer") for name in given.subjects}
        self.may_refute = problem.step is not None and not has_open_field(problem)

    def givens_can_hold(self) -> bool:
        for plan in plans(self.problem, thorough=True) if self.example is None else ():
            for instance in self._candidates(plan, 6, [0.0, 0.4, 0.7], against_step=False):
                self._verified(instance)
                if self.example is not None or self.has_irrational_example:
                    return True
        return self.example is not None

    def counterexample(self, thorough: bool) -> tuple[World, IndexValues] | None:
        """An instance at which the step fails, and the indices at which it does."""
        rounds = [(12, [0.0]), (60, [0.5, 0.75])] if thorough else [(10, [])]
        for draws, fixed in rounds if self.may_refute else ():
            for plan in plans(self.problem, thorough):
                spent = 0
                for world in filter(None, map(self._verified, self._candidates(plan, draws, fixed, against_step=True))):
                    if (at := self._failure(world)) is not None:
                        return world, at
                    if not thorough and (spent := spent + world.work) > _QUICK_WORK:
                        break
        return None

    def _candidates(self, plan: Plan, draws: int, fixed: list[float], against_step: bool) -> Iterator[Instance]:
        """Instances drawn at random; then ones that Z3 completes, with each share ``fixed`` of their numbers drawn."""
        spent = 0
        for number in range(draws):
            world = World(
                self.problem, Instance(plan, self._drawer(_VARIED if number % 2 or draws > 20 else _PLAIN)), Exact()
            )
            with suppress(NoValue, RecursionError):
                self._draw(world)
                yield world.instance
            if (spent := spent + world.work) > 400 * draws:
                break
        for share in fixed:
            with suppress(NoValue, RecursionError):
                yield from self._solved(plan, share, against_step)

    def _drawer(self, numbers: list[Fraction]) -> Any:
        def draw(key: Key) -> Fraction:
            value = self.random.choice(numbers)
            return Fraction(round(value)) if key[0].stem in self.integers else value

        return draw

    def _draw(self, world: World) -> None:
        """Meet the givens one by one, drawing again only the values that the latest brought in."""
        values = world.instance.values
        for given in self.givens:
            for at in world.assignments(given):
                earlier = len(values)
                for attempt in range(_REDRAWS):
                    with suppress(NoValue):
                        if attempt % 2 or self.random.random() < 0.3:
                            _make_tight(given, at, world, earlier)
                        enforce(given, at, world)
                        break
                    if len(values) == earlier:
                        raise Rejected
                    while len(values) > earlier:
                        values.popitem()
                else:
                    raise Rejected

    def _solved(self, plan: Plan, share: float, against_step: bool) -> Iterator[Instance]:
        """Evaluate the givens on unknowns, and ask Z3 for values at which they hold."""
        system, drawn, unknowns = Symbolic(), self._drawer(_PLAIN[2:]), list[Node]()
        bounded = {s.stem for g in self.problem.of_kind("relation") if len(g.symbols()) <= 2 for s in g.symbols()}

        def draw(key: Key) -> Any:
            is_drawn = self.random.random() < share and key[0].stem not in bounded and key[1] in ("", "c")
            if is_drawn or key[0].stem in self.integers:
                return drawn(key)
            unknowns.append(named(f"unknown {len(unknowns)}"))
            return unknowns[-1]

        world = World(self.problem, Instance(plan, draw), system, is_final=True)
        self._enforce_all(world)
        if against_step and (step := self.problem.step):
            system.require(system.opposite(system.every([world.value(step, at) for at in world.assignments(step)])))
        encoding = Encoding(system.required)
        if len(encoding) > _MAX_TERMS:
            return
        encoding.add(*_roughly(encoding.exponentials))
        for unknown in [*self.random.sample(unknowns, min(3, len(unknowns))), None]:
            answer = encoding.solve(effort=1.5)
            if answer.status != "sat":
                return
            self.has_irrational_example |= encoding.is_exact
            model = answer.rounded()
            point = {each: model.get(each.symbol.stem, Fraction(0)) for each in unknowns}
            values = world.instance.values.items()
            yield Instance(plan, drawn, {key: each(point.get, array, array) for key, array in values})
            # Z3 may have picked an irrational point. Move off it, and ask again.
            odd = [each for each in unknowns if point[each].denominator > 10**9]
            if moved := (odd[0] if odd else unknown):
                encoding.add(apply("=", moved, point[moved].limit_denominator(4) + (not odd)))

    def _enforce_all(self, world: World) -> None:
        for given in self.givens:
            for at in world.assignments(given):
                enforce(given, at, world)
        enforce_independence(world)

    def _verified(self, instance: Instance) -> World | None:
        with suppress(NoValue, RecursionError):
            world = World(self.problem, instance, Exact(), is_final=True)
            self._enforce_all(world)
            self.example = self.example or instance
            return world
        return None

    def _failure(self, world: World) -> IndexValues | None:
        step = self.problem.step
        assert step
        with suppress(NoValue, RecursionError):
            truths = [(at, world.value(step, at)) for at in world.assignments(step)]
            require_one_meaning(world)
            return next((at for at, truth in truths if truth is False), None)
        return None


def _roughly(exponentials: list[Exponential]) -> Iterator[Node]:
    """Enough about each exp and log for a guess."""
    for u, y, source in exponentials:
        facts = [*linear([(u, y)]), *tangents([(u, y)])]
        with suppress(NoValue):
            if source and not source.symbols():
                facts += around(round(Fraction(ends(enclose(source, 20))[0]), 9), 9, u, y)
        yield from (fact.statement() for fact in facts)


def has_open_field(problem: StepProblem) -> bool:
    """Whether an expectation is conditioned on a σ-field that the givens do not pin down."""
    fields = {node for node in problem.nodes if node.op == "field"}
    if len(fields) != 1:
        return bool(fields)
    (field,) = fields
    held = [name for given in problem.measurable(field) for name in given.subjects]
    if held:  # a filtration would also hold x_{t−1}
        settled = [*held, *(equation.args[0].symbol for equation in problem.equations)]
        family = (name for name in problem.declared_random if name.stem in {each.stem for each in held})
        is_open = any(not any(problem.overlap(name, each) for each in settled) for name in family)
    else:  # the field may be trivial, but E_t is usually taken to know x_t
        is_said = any(field in term.walk() for given in problem.givens for term in given.terms)
        names = problem.declared_random
        is_open = len(names) != 1 or (bool({*names[0].letters} & {*field.symbol.letters}) and not is_said)
    return is_open or bool(problem.free_indices(field))


def _is_bound(given: Given) -> bool:
    """Whether it bounds one name by numbers. Met first, it rejects no draw of other names."""
    return (
        given.kind == "relation"
        and {node.op for node in given.nodes() if node.symbol} == {"name"}
        and not given.symbols()[1:]
    )


def _make_tight(given: Given, at: IndexValues, world: World, earlier: int) -> None:
    """If one side of a relation is a new name, or its mean, move that name so that the sides are equal.

    A function's curvature is brought within its bound.
    """
    if given.kind in ("smooth", "convex") and given.subjects[0].stem not in world.problem.combinations:
        function = world.concrete(given.subjects[0], at)
        curvature = world.part(function, "h", world.problem.domains.get(function.stem, SCALAR))
        bound = world.value(given.terms[0], at) if given.terms else abs(curvature)
        if all(isinstance(x, Fraction) for x in bound.flat):
            world.instance.values[function, "h"] = np.clip(curvature, -bound, bound) if given.terms else bound
    if given.kind != "relation" or given.terms[0] in world.problem.definitions:
        return
    left, right = given.terms[0].args
    gap = world.value(right, at) - world.value(left, at)
    values = world.instance.values
    for side, sign in (left, 1), (right, -1):
        name = side.args[0] if side.op == "expect" else side
        if name.op in ("name", "gradient") and all(isinstance(x, Fraction) for x in gap.flat):
            key = world.concrete(name.symbol, at), "b" if name.op == "gradient" else ""
            if key in list(values)[earlier:] and (coins_of(values[key]) or not coins_of(gap)):  # what is fixed stays so
                values[key] = values[key] + gap * sign
                return


def plans(problem: StepProblem, thorough: bool) -> list[Plan]:
    """The plans that differ for ``problem``; the simplest alone unless ``thorough``."""
    has_functions = any(node.op in ("call", "gradient") for node in problem.nodes)
    found: list[Plan] = []
    for dimension, count, coupling, chances, bent in _SIMPLEST + _OTHERS * thorough:
        coins = (coupling, chances) if problem.random_names else ("none", FAIR)
        sizes = _sizes(problem, dimension, count)
        if sizes is not None and (plan := Plan(sizes, *coins, bent and has_functions)) not in found:
            found.append(plan)
    return found


def _sizes(problem: StepProblem, dimension: int, count: int) -> dict[str, int] | None:
    """Values of the whole numbers, near those asked for, that meet the givens that are about them alone."""
    declared = {name.stem for given in problem.of_kind("integer") for name in given.subjects if not name.slots}
    names = sorted({*problem.counts, *declared} - problem.ranges.keys())
    about = [g.terms[0] for g in problem.of_kind("relation") if {s.stem for s in g.symbols()} <= {*names}]
    written = {int(n.number) + k for each in about for n in each.walk() if n.op == "number" for k in (0, 1)}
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
        world = World(problem, Instance(Plan(sizes), lambda _: Fraction(0)), Exact())
        with suppress(NoValue):
            if all(world.value(relation, {}) for relation in about):
                return sizes
    return None


def _members_named(problem: StepProblem, count: str) -> list[int]:
    """If x_2 stands beside x_i, there are at least two clients."""
    symbols = {symbol for node in problem.nodes for symbol in node.symbols()} if count in problem.counts else set()
    clients = [k for k in CLIENT_LETTERS if any(last == ((count, 1),) for _, last in problem.ranges.get(k, ()))]
    families = {
        (s.stem, place) for s in symbols for place, slot in enumerate(s.slots) if dict(slot).keys() & {*clients}
    }
    slots = (dict(slot) for s in symbols for place, slot in enumerate(s.slots) if (s.stem, place) in families)
    return [slot[""] for slot in slots if slot.keys() == {""}]
