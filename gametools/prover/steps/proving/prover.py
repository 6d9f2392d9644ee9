"""Prove a step from its givens. The givens' consistency is not looked at here."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from gametools.latex.printing import slot_text
from gametools.latex.problem import Problem
from gametools.latex.tree import RELATIONS, Node, Symbol
from gametools.prover.steps.proving import squares, sums
from gametools.prover.steps.proving.algebra import ZERO, Poly, Unsupported, added, term
from gametools.prover.steps.proving.certificate import is_mix
from gametools.prover.steps.proving.elementary import elementary_facts
from gametools.prover.steps.proving.encoding import Fact, Query, connected, is_sum_of_nonnegatives, reach
from gametools.prover.steps.proving.evidence import Evidence
from gametools.prover.steps.proving.hypotheses import given_facts, relations_of
from gametools.prover.steps.proving.induction import inductions
from gametools.prover.steps.proving.normal import Normaliser, Place, Seen, Undefined
from gametools.prover.steps.proving.scope import Scope

QUICK, THOROUGH = 2, 3
"""Efforts: how many stages of facts are tried."""
_MAX_VARIABLES = 16


class Prover:
    """Raises `Undefined` or `Unsupported` if the step of ``problem`` cannot be put in normal form."""

    def __init__(self, problem: Problem) -> None:
        sums.forget()
        self.problem = problem
        self.givens: dict[Fact, None] = {}
        self._answers: dict[Fact, tuple[bool, int]] = {}
        self._is_busy = True  # while it is, a question about moments gets no search of its own
        self.scope = Scope(problem, self.holds)
        self.normal = Normaliser(self.scope, self.holds, self.assume)
        relations = relations_of(problem.givens)
        self._read_counts(relations)
        self._read_givens(relations)
        self.goals = list(self._read_step()) if problem.step else []

    def assume(self, fact: Fact) -> None:
        self.givens[fact] = None

    def _read_counts(self, relations: list[Node]) -> None:
        """Show first that no range is empty: all that is said of a generic index rests on it."""
        for size in self.problem.dimensions:
            self.assume(Fact(self.scope.slot(((size, 1), ("", -1)), {})))
        for relation in relations:
            if not self.problem.free_indices(relation) and all(node.op != "sum" for node in relation.walk()):
                uses = {symbol.stem for symbol in relation.symbols()}
                if not any(each.args[0].value.stem in uses for each in self.problem.definitions):
                    self.givens |= dict.fromkeys(given_facts(relation, {}, self.normal))
        for first, last in (limits for ranges in self.problem.ranges.values() for limits in ranges):
            if not self.holds(Fact(sums.length(self.scope.span((first, last))) - 1)):
                raise Undefined(rf"{slot_text(last)} \ge {slot_text(first)}")

    def _read_givens(self, relations: list[Node]) -> None:
        problem = self.problem
        slots = {slot for node in problem.nodes if isinstance(node.value, Symbol) for slot in node.value.slots}
        fixed = [slot for slot in sorted(slots) if not problem.ranges.keys() & dict(slot)]
        particular = [self.scope.slot(slot, {}) + shift for slot in fixed for shift in (0, -1)]
        particular = [*(value for values in self._step_values() for value in values.values()), *particular]
        for _ in range(2):  # the second reading has every sign and every equation to hand
            self.normal.seen = Seen()
            facts: dict[Fact, None] = {}
            for relation in relations:
                for values in self.scope.assignments(problem.free_indices(relation), list(dict.fromkeys(particular))):
                    for fact in given_facts(relation, values, self.normal):
                        facts[fact] = None
                        if fact.relation == "=":
                            self.normal.moments.learn(fact.poly)
                    self.givens |= facts

    def _step_values(self) -> list[dict[str, Poly]]:
        letters = self.problem.free_indices(self.problem.step) if self.problem.step else []
        options = ([Poly.of(sums.index("f" + letter, span)) for span in self.scope.spans(letter)] for letter in letters)
        return [dict(zip(letters, choice, strict=True)) for choice in product(*options)]

    def _read_step(self) -> Iterator[tuple[Fact, Poly, Poly]]:
        step = self.problem.step
        assert step
        from_givens, self.normal.seen = self.normal.seen, Seen()
        self._is_busy = False
        for values in self._step_values():
            small, large = (self.normal.value(side, Place(values)) for side in step.ordered())
            if self.problem.declared_fixed and not self.problem.is_random(step):  # x_0 has the atom of its family
                small, large = (self.normal.moments.expect(side) for side in (small, large))
            gap = large - small
            for a, b in step.value:
                gap *= -sums.delta(values[a], values[b]) + 1
            if sums.coordinates(gap):
                gap, small, large = sums.inner(gap, gap) * (-1 if step.op == "=" else 1), ZERO, ZERO
                yield Fact(gap, ">=" if step.op == "=" else ">"), small, large
            else:
                yield Fact(gap, RELATIONS[step.op]), small, large
        self.normal.seen.absorb(from_givens)

    def holds(self, fact: Fact) -> bool:
        """Whether ``fact`` follows with little effort."""
        answer, known = self._answers.get(fact, (False, -1))
        if not answer and known != 2 * len(self.givens) + self._is_busy:
            answer = self._is_plain(fact) or self._follows(fact, self._about_numbers(fact), 0.5)
            if not answer and not fact.poly.is_parameter and not self._is_busy:
                answer = self._search(fact, 1, depth=0)
            self._answers[fact] = answer, 2 * len(self.givens) + self._is_busy
        return answer

    def _is_plain(self, fact: Fact) -> bool:
        if (value := fact.poly.constant) is not None:
            return {">=": value >= 0, ">": value > 0, "=": value == 0, "distinct": value != 0}[fact.relation]
        return fact in self.givens or (fact.relation == ">=" and is_sum_of_nonnegatives(fact.poly))

    def _about_numbers(self, goal: Fact) -> list[Fact]:
        own = reach(goal.poly.atoms)
        return [fact for fact in self.givens if all(each.is_parameter or each in own for each in fact.poly.atoms)]

    def _follows(self, goal: Fact, facts: list[Fact], effort: float) -> bool:
        if goal.poly.constant is not None:
            return False
        query = Query(self.scope.integers)
        query.assume(connected(facts, goal.poly.atoms))
        return query.entails(goal, effort)

    def proves(self, effort: int) -> bool:
        """Whether the step is proved with this ``effort``."""
        return all(self._search(goal, effort, 2, sides) for goal, *sides in self.goals)

    def finds_contradiction(self) -> bool:
        query = Query(self.scope.integers)
        query.assume(Evidence(ZERO, list(self.givens), self.normal).stated())
        return query.solve(effort=3)[0] == "unsat"

    def _search(self, goal: Fact, effort: int, depth: int, sides: list[Poly] | None = None) -> bool:
        if self._is_plain(goal):
            return True
        was_busy, self._is_busy = self._is_busy, True
        try:
            return any(self._attempts(goal, effort, depth, sides or []))
        except Unsupported:
            return False
        finally:
            self._is_busy = was_busy

    def _attempts(self, goal: Fact, effort: int, depth: int, sides: list[Poly]) -> Iterator[bool]:
        poly, relation = goal
        about_numbers = self._about_numbers(goal)
        yield self._follows(goal, about_numbers, effort)
        if poly.is_parameter and (elementary := [f for f in elementary_facts(self.normal) if f.poly.is_parameter]):
            simple = [fact for fact in elementary if all(sum(abs(e) for _, e in m) <= 2 for m in fact.poly.terms)]
            yield any(self._follows(goal, about_numbers + facts, effort) for facts in (simple, elementary))
        if relation in ("=", "distinct"):
            halves = (
                self._search(Fact(poly * s, ">=" if relation == "=" else ">"), effort, depth, sides[::s])
                for s in (1, -1)
            )
            yield all(halves) if relation == "=" else any(halves)
            return
        facts: list[Fact] = []
        for stage, facts in zip(range(effort), Evidence(poly, list(self.givens), self.normal).stages(), strict=False):
            yield is_mix(goal, facts, [fact for fact in facts if fact.poly.is_parameter], self.scope.integers)
            if stage == min(effort, 2) - 1 and depth:
                for subgoals in self._reductions(goal, sides):
                    yield all(self._search(each, min(effort, 2), depth - 1) for each in subgoals)
        if effort == THOROUGH or len(reach(poly.atoms)) <= 6:
            yield any(self._follows(goal, chosen, effort) for chosen in _neighbourhoods(poly, facts))

    def _reductions(self, goal: Fact, sides: list[Poly]) -> Iterator[list[Fact]]:
        """Lists of goals, each of which implies ``goal``."""
        poly, relation = goal
        rooted = {row: c for row, c in poly.rows.items() if any(each.kind in ("root", "abs") for each, _ in row)}
        if rooted:
            signs = {row: self.normal.scalars.sign(coefficient) for row, coefficient in rooted.items()}
            above, below = (added(c * term(row) for row, c in rooted.items() if signs[row] == s) for s in (1, -1))
            typed = [sides[1]] if sides and sides[1] - sides[0] == poly else []
            for large in dict.fromkeys([*([poly - below] if below else []), *([above] if above else []), *typed]):
                small = large - poly
                yield [Fact(large), Fact(large * large - small * small, relation)]
        if inside := squares.integrand(poly):
            yield [Fact(inside, relation)]
        for span in squares.spans_in(poly):
            if found := squares.summand(poly, span, self.normal):
                yield [Fact(found[1], relation)]


def proves_by_induction(problem: Problem) -> bool:
    """Whether induction on a sum's limit proves the step of ``problem``, which a `Prover` has accepted."""
    for cases in inductions(problem):
        with suppress(Undefined, Unsupported):
            if all(Prover(case).proves(QUICK) for case in cases):
                return True
    return False


def _neighbourhoods(goal: Poly, facts: list[Fact]) -> Iterator[list[Fact]]:
    """The facts about the goal's own moments; then also those that bring in one or two more."""
    known = {each for each in reach(goal.atoms) if not each.is_parameter}
    moments = {fact: {each for each in reach(fact.poly.atoms) if not each.is_parameter} for fact in facts}
    for _ in range(2):
        chosen = [fact for fact in facts if moments[fact] <= known]
        if len(known) > _MAX_VARIABLES:
            return
        yield [fact for fact in chosen if len(fact.poly.terms) <= 3]
        yield chosen
        more = known.union(*(own for own in moments.values() if own & known and len(own - known) == 1))
        if more == known:
            return
        known = more
