"""Look for an instance of the givens at which the step fails. Whatever is found is evaluated afresh, exactly."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from random import Random
from typing import Any

from gametools.latex.problem import Problem
from gametools.latex.tree import Given
from gametools.prover.steps.exact import Exact, Rejected
from gametools.prover.steps.refuting.evaluation import Evaluator, Indices
from gametools.prover.steps.refuting.instance import Instance, Key, Plan, coins_of, each
from gametools.prover.steps.refuting.plans import plans
from gametools.prover.steps.refuting.requirements import enforce, enforce_independence, require_one_meaning
from gametools.prover.steps.refuting.unknowns import Equations, Unknown

_PLAIN = [Fraction(halves, 2) for halves in (0, 0, 2, 2, 2, -2, -2, 4, 4, -4, 1, 6)]
_VARIED = _PLAIN + [Fraction(k, 100) for k in (-50, 25, 25, 75, 150, 10, 90, 1, 400, 500, -300, 1000, -1000, 10000)]
_REDRAWS = 12


class Refuter:
    """``example`` is an instance of the givens of ``problem``, once one is met."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.random = problem, Random(0)
        self.example: Instance | None = None
        self.has_irrational_example = False
        self.givens = sorted(problem.givens, key=lambda given: len(given.nodes()))
        self.integers = {name.stem for given in problem.of_kind("integer") for name in given.subjects}
        self.may_refute = problem.step is not None and not has_open_field(problem)

    def givens_can_hold(self) -> bool:
        for plan in plans(self.problem, thorough=True) if self.example is None else ():
            for instance in self._candidates(plan, 6, [0.0, 0.4, 0.7], against_step=False):
                self._verified(instance)
                if self.example is not None or self.has_irrational_example:
                    return True
        return self.example is not None

    def counterexample(self, thorough: bool) -> tuple[Evaluator, Indices] | None:
        """An instance at which the step fails, and the indices at which it does."""
        rounds = [(12, [0.0]), (60, [0.5, 0.75])] if thorough else [(10, [])]
        for draws, fixed in rounds if self.may_refute else ():
            for plan in plans(self.problem, thorough):
                for instance in self._candidates(plan, draws, fixed, against_step=True):
                    if (world := self._verified(instance)) and (at := self._failure(world)) is not None:
                        return world, at
        return None

    def _candidates(self, plan: Plan, draws: int, fixed: list[float], against_step: bool) -> Iterator[Instance]:
        """Instances drawn at random; then ones that Z3 completes, with each share ``fixed`` of their numbers drawn."""
        spent = 0
        for number in range(draws):
            world = Evaluator(
                self.problem, Instance(plan, self._drawer(_VARIED if number % 2 or draws > 20 else _PLAIN)), Exact()
            )
            with suppress(Rejected, RecursionError):
                self._draw(world)
                yield world.instance
            if (spent := spent + world.work) > 400 * draws:
                break
        for share in fixed:
            with suppress(Rejected, RecursionError):
                yield from self._solved(plan, share, against_step)

    def _drawer(self, numbers: list[Fraction]) -> Any:
        def draw(key: Key) -> Fraction:
            value = self.random.choice(numbers)
            return Fraction(round(value)) if key[0].stem in self.integers else value

        return draw

    def _draw(self, world: Evaluator) -> None:
        """Meet the givens one by one, drawing again only the values that the latest brought in."""
        values = world.instance.values
        for given in self.givens:
            for at in world.assignments(given):
                earlier = len(values)
                for attempt in range(_REDRAWS):
                    with suppress(Rejected):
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
        system, number = Equations(), self._drawer(_PLAIN[2:])
        bounded = {s.stem for g in self.problem.of_kind("relation") if len(g.symbols()) <= 2 for s in g.symbols()}

        def draw(key: Key) -> Any:
            is_drawn = self.random.random() < share and key[0].stem not in bounded and key[1] in ("", "c")
            return number(key) if is_drawn or key[0].stem in self.integers else system.variable()

        world = Evaluator(self.problem, Instance(plan, draw), system)
        self._enforce_all(world)
        if against_step and (step := self.problem.step):
            system.require(system.negate(system.every([world.truth(step, at) for at in world.assignments(step)])))
        for name in [*self.random.sample(system.variables, min(3, len(system.variables))), ""]:
            status, point = system.solve(effort=1.5)
            if status != "sat":
                return
            self.has_irrational_example |= not system.is_approximate

            def solved(value: Any, point: dict[str, Fraction] = point) -> Fraction:
                return point[value.name] if isinstance(value, Unknown) else value

            yield Instance(plan, number, {key: each(solved, array) for key, array in world.instance.values.items()})
            # Z3 may have picked an irrational point. Move off it, and ask again.
            odd = [v for v in system.variables if point[v].denominator > 10**9]
            if name := (odd[0] if odd else name):
                system.pin(name, point[name].limit_denominator(4) + (not odd))

    def _enforce_all(self, world: Evaluator) -> None:
        for given in self.givens:
            for at in world.assignments(given):
                enforce(given, at, world)
        enforce_independence(world)

    def _verified(self, instance: Instance) -> Evaluator | None:
        with suppress(Rejected, RecursionError):
            world = Evaluator(self.problem, instance, Exact())
            self._enforce_all(world)
            self.example = self.example or instance
            return world
        return None

    def _failure(self, world: Evaluator) -> Indices | None:
        step = self.problem.step
        assert step
        with suppress(Rejected, RecursionError):
            truths = [(at, world.truth(step, at)) for at in world.assignments(step)]
            require_one_meaning(world)
            return next((at for at, truth in truths if truth is False), None)
        return None


def has_open_field(problem: Problem) -> bool:
    """Whether an expectation is conditioned on a σ-field that the givens do not pin down."""
    fields = {node for node in problem.nodes if node.op == "field"}
    if len(fields) != 1:
        return bool(fields)
    (field,) = fields
    held = [name for given in problem.measurable(field) for name in given.subjects]
    if held:  # a filtration would also hold x_{t−1}
        settled = [*held, *(equation.args[0].value for equation in problem.equations)]
        family = (name for name in problem.declared_random if name.stem in {each.stem for each in held})
        is_open = any(not any(problem.overlap(name, each) for each in settled) for name in family)
    else:  # the field may be trivial, but E_t is usually taken to know x_t
        is_said = any(field in term.walk() for given in problem.givens for term in given.terms)
        names = problem.declared_random
        is_open = len(names) != 1 or (bool({*names[0].letters} & {*field.value.letters}) and not is_said)
    return is_open or bool(problem.free_indices(field))


def _make_tight(given: Given, at: Indices, world: Evaluator, earlier: int) -> None:
    """If one side of a relation is a new name, or its mean, move that name so that the sides are equal."""
    if given.kind != "relation" or given.terms[0] in world.problem.definitions:
        return
    left, right = given.terms[0].args
    gap = world.value(right, at) - world.value(left, at)
    values = world.instance.values
    for side, sign in (left, 1), (right, -1):
        name = side.args[0] if side.op == "expect" else side
        if name.op in ("name", "gradient") and all(isinstance(x, Fraction) for x in gap.flat):
            key = world.concrete(name.value, at), "b" if name.op == "gradient" else ""
            if key in list(values)[earlier:] and (coins_of(values[key]) or not coins_of(gap)):  # what is fixed stays so
                values[key] = values[key] + gap * sign
                return
