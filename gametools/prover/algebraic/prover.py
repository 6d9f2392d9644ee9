"""Prove a step from its givens.

Claim: where `proves` is true, the step is defined and holds wherever the givens do. Whether they can hold is not
looked at here.

The givens become facts, and the step a *goal*: its larger side less its smaller, as a polynomial. A goal is put to Z3
with the facts about its own atoms, then sought as a mix of ever more `lemmas`, then reduced to other goals by
squaring it or taking it term by term. Last comes induction on a sum's limit.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

from gametools.formulas.arithmetic import COMPARISONS
from gametools.formulas.tree import RELATIONS, SCALAR, Node, apply, slot_text
from gametools.latex.problem import Given, StepProblem
from gametools.prover.algebraic import sums
from gametools.prover.algebraic.certificate import is_mix
from gametools.prover.algebraic.elementary import elementary_facts
from gametools.prover.algebraic.facts import Fact, Query, connected, is_sum_of_nonnegatives, reach
from gametools.prover.algebraic.induction import inductions, unrolled
from gametools.prover.algebraic.lemmas import Lemmas, integrand, spans_in, summand
from gametools.prover.algebraic.normal_form import MaybeUndefined, Normaliser, Place, Seen
from gametools.prover.algebraic.polynomials import ONE, ZERO, Poly, Unsupported, added, multiplied, term
from gametools.prover.algebraic.scope import Scope
from gametools.prover.algebraic.sums import coordinates, delta, inner
from gametools.prover.algebraic.triangles import rectangular

QUICK, THOROUGH = 2, 3
"""Efforts: how many stages of lemmas are tried."""
_MAX_VARIABLES = 16


class Prover:
    """Raises `MaybeUndefined` or `Unsupported` if the step of ``problem`` cannot be put in normal form."""

    def __init__(self, problem: StepProblem) -> None:
        sums.forget()
        self.problem = problem = rectangular(problem)
        self.givens: dict[Fact, None] = {}
        self._answers: dict[Fact, tuple[bool, int]] = {}
        self._is_busy = True  # while it is, a question about moments gets no search of its own
        self.scope = Scope(problem, self.holds)
        self.normal = Normaliser(self.scope, self.holds, self.assume)
        relations = [*_relations_of(problem.givens), *unrolled(problem)]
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
            if not self.problem.free_indices(relation) and all(not node.index for node in relation.walk()):
                uses = {symbol.stem for symbol in relation.symbols()}
                if not any(each.args[0].symbol.stem in uses for each in self.problem.definitions):
                    self.givens |= dict.fromkeys(_given_facts(relation, {}, self.normal))
        for first, last in (limits for ranges in self.problem.ranges.values() for limits in ranges):
            if not self.holds(Fact(sums.length(self.scope.span((first, last))) - 1)):
                raise MaybeUndefined(rf"{slot_text(last)} \ge {slot_text(first)}")

    def _read_givens(self, relations: list[Node]) -> None:
        problem = self.problem
        slots = {slot for node in problem.nodes if node.symbol for slot in node.symbol.slots}
        fixed = [slot for slot in sorted(slots) if not problem.ranges.keys() & dict(slot)]
        particular = [self.scope.slot(slot, {}) + shift for slot in fixed for shift in (0, -1)]
        particular = [*(value for values in self._step_values() for value in values.values()), *particular]
        for _ in range(2):  # the second reading has every sign and every equation to hand
            self.normal.seen = Seen()
            facts: dict[Fact, None] = {}
            for relation in relations:
                for values in self.scope.assignments(problem.free_indices(relation), list(dict.fromkeys(particular))):
                    for fact in _given_facts(relation, values, self.normal):
                        facts[fact] = None
                        if fact.relation == "=":
                            self.normal.expectations.learn(fact.poly)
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
                small, large = (self.normal.expectations.expect(side) for side in (small, large))
            gap = large - small
            for a, b in step.distinct:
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
            has_exp = any(each.kind in ("exp", "log", "power") for each in reach(fact.poly.atoms))
            if not answer and (has_exp or not fact.poly.is_parameter) and not self._is_busy:
                answer = self._search(fact, 1, depth=0)
            self._answers[fact] = answer, 2 * len(self.givens) + self._is_busy
        return answer

    def _is_plain(self, fact: Fact) -> bool:
        if (value := fact.poly.constant) is not None:
            return COMPARISONS[fact.relation](value, 0)
        return fact in self.givens or (fact.relation == ">=" and is_sum_of_nonnegatives(fact.poly))

    def _about_numbers(self, goal: Fact) -> list[Fact]:
        own = reach(goal.poly.atoms)
        return [fact for fact in self.givens if all(each.is_parameter or each in own for each in fact.poly.atoms)]

    def _follows(self, goal: Fact, facts: list[Fact], effort: float, knows_exp: bool = False) -> bool:
        if goal.poly.constant is not None:
            return False
        relevant = connected(facts, goal.poly.atoms, ("exp", "log") if knows_exp else ())
        return Query(relevant, self.scope.integers, knows_exp).entails(goal, effort)

    def proves(self, effort: int) -> bool:
        """Whether the step is proved with this ``effort``."""
        return all(self._search(goal, effort, 2, sides) for goal, *sides in self.goals)

    def finds_contradiction(self) -> bool:
        stated = Lemmas(ZERO, list(self.givens), self.normal).stated()
        return Query(stated, self.scope.integers).solve(effort=3).status == "unsat"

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
            if any(each.kind in ("exp", "log") for each in self.normal.scalars.made):
                yield self._follows(goal, about_numbers, effort, knows_exp=True)
        if relation in ("=", "!="):
            halves = (
                self._search(Fact(poly * s, ">=" if relation == "=" else ">"), effort, depth, sides[::s])
                for s in (1, -1)
            )
            yield all(halves) if relation == "=" else any(halves)
            return
        facts: list[Fact] = []
        for stage, facts in enumerate(islice(Lemmas(poly, list(self.givens), self.normal).stages(), effort + 1)):
            if stage or not (poly.is_parameter or poly.rows.keys() - {()} - {r for f in facts for r in f.poly.rows}):
                yield is_mix(goal, facts, [fact for fact in facts if fact.poly.is_parameter], self.scope.integers)
            if stage == min(effort, 2) and depth:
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
        if inside := integrand(poly):
            yield [Fact(inside, relation)]
        for span in spans_in(poly):
            if found := summand(poly, span, self.normal):
                yield [Fact(found[1], relation)]


def proves(problem: StepProblem, effort: int) -> bool:
    """Whether the step of ``problem`` is proved with this ``effort``."""
    with suppress(MaybeUndefined, Unsupported):
        return Prover(problem).proves(effort)
    return False


def proves_by_induction(problem: StepProblem) -> bool:
    """Whether induction on a sum's limit proves the step of ``problem``, which a `Prover` has accepted."""
    return any(all(proves(case, QUICK) for case in cases) for cases in inductions(problem))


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


def _relations_of(givens: tuple[Given, ...]) -> list[Node]:
    """The relations among ``givens``, with ∇F = 0 for each minimiser; the simplest first."""
    found = [given.terms[0] for given in givens if given.kind == "relation"]
    for given in (given for given in givens if given.kind == "minimizer"):
        found.append(apply("=", Node("gradient", given.terms, symbol=given.subjects[0], shape=given.terms[0].shape), 0))
    return sorted(found, key=lambda relation: sum(1 for _ in relation.walk()))


def _given_facts(relation: Node, values: dict[str, Poly], normal: Normaliser) -> list[Fact]:
    """What ``relation`` says at these ``values`` of its indices. Nothing, if the prover cannot use it."""
    with suppress(MaybeUndefined, Unsupported):
        place = Place(values, is_given=not relation.distinct)
        nodes, kind = relation.ordered(), RELATIONS[relation.op]
        small, large = (normal.value(side, place) for side in nodes)
        gap = large - small
        if relation.distinct:
            scale = multiplied(ONE - delta(values[a], values[b]) for a, b in relation.distinct)
            return [Fact(gap * scale, "=" if kind == "=" else ">=")] * (kind != "!=")
        if kind == "!=":
            return [Fact(inner(gap, gap), ">") if coordinates(gap) else Fact(gap, kind)]
        if kind == ">" and normal.scope.is_integer(gap):
            return [Fact(gap - 1)]
        facts = [Fact(gap, kind)]
        if nodes[0].shape == SCALAR and not gap.is_parameter:
            for low, high in [(0, 1), (1, 0)][: 1 + (kind == "=")]:
                if normal.is_nonnegative(nodes[low], place):
                    facts += _monotone((small, large)[low], (small, large)[high], kind, normal)
        return facts
    return []


def _monotone(small: Poly, large: Poly, kind: str, normal: Normaliser) -> list[Fact]:
    """What else 0 ≤ ``small`` ≤ ``large`` says: the same of their squares, or of their roots."""
    facts = [Fact(large, ">" if kind == ">" else ">=")]
    normal.assume(facts[0])
    if any(each.kind in ("root", "abs") and not each.is_parameter for each in small.atoms):
        facts.append(Fact(large * large - small * small, kind))
    elif normal.has_roots and small:
        normal.assume(Fact(small))
        facts.append(Fact(normal.scalars.root(large) - normal.scalars.root(small), kind))
    return facts
