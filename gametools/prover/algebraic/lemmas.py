"""Gather the facts from which one goal may be mixed, cheapest first.

Claim: every fact listed is true. A fact that holds at each index and outcome stays true when it is multiplied by a
term that is not negative, summed over an index, or put under an expectation. No squared length is negative, so any
guess of which vectors to square is sound; good guesses give Young's, Jensen's and the Cauchy–Schwarz inequality.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations, combinations_with_replacement, islice

from gametools.prover.algebraic.elementary import elementary_facts
from gametools.prover.algebraic.expectations import is_generic
from gametools.prover.algebraic.facts import Fact, is_evidently_nonnegative, reach
from gametools.prover.algebraic.functions import function_facts
from gametools.prover.algebraic.normal_form import Normaliser
from gametools.prover.algebraic.norms import norm_facts, peak_facts, triangle_facts
from gametools.prover.algebraic.polynomials import ZERO, Atom, Monomial, Poly, Unsupported, added, term
from gametools.prover.algebraic.scalars import common_term
from gametools.prover.algebraic.series import series_facts
from gametools.prover.algebraic.sums import Span, coordinates, index, inner, length, opened, substitute, total, unused

_MAX_VECTORS, _MAX_PAIRS, _MAX_WEIGHTS, _MAX_PIVOTS = 60, 120, 5, 24
_MAX_TERMS_SQUARED = 40


class Lemmas:
    """The facts that bear on ``goal``, from the ``givens`` and from what the ``normal`` form has seen."""

    def __init__(self, goal: Poly, givens: list[Fact], normal: Normaliser) -> None:
        self.goal, self.givens, self.normal = goal, givens, normal
        self.facts: dict[Fact, None] = {}
        self.hypotheses: list[Fact] = []
        self._done: set[Fact] = set()
        self._derived: set[Fact] = set()
        self.factors = self._factors()
        self.weights = [each for each in self.factors if normal.holds(Fact(each))][:_MAX_WEIGHTS]
        self.vectors: list[Poly] = []
        self.about_peaks, self.places = peak_facts(normal)
        self.has_ends = bool(series_facts(goal.atoms, normal))
        problem = normal.scope.problem
        slots = (dict(slot) for node in problem.nodes for slot in node.symbol.slots)
        self.may_telescope = any("" in slot and slot.keys() & problem.ranges.keys() for slot in slots)

    def stated(self) -> list[Fact]:
        """What the givens say, with no guesses."""
        self._add(fact for fact in [*self.givens, *function_facts(self.normal, False)] if not coordinates(fact.poly))
        return list(self.facts)

    def stages(self) -> Iterator[list[Fact]]:
        """Ever longer lists of facts."""
        normal, goal = self.normal, self.goal
        about_norms = list(norm_facts(normal))
        pointwise = [*self.givens, *function_facts(normal, bool(normal.seen.lengths or about_norms)), *self.about_peaks]
        plain = [fact for fact in pointwise if fact in self.givens or len(fact.poly.terms) <= 2]
        self._add(fact for fact in plain if not coordinates(fact.poly))
        self.hypotheses = list(self.facts)
        self._add(self._jensen_over_subsets())
        yield self._gathered()  # most steps of a long proof only put earlier ones together
        leaves = [Poly.of(leaf) for leaf in gradients(goal)]
        points = [term(row) for own in normal.seen.points.values() for point in own for row in point.rows]
        self._add(fact for fact in pointwise + elementary_facts(normal) if not coordinates(fact.poly))
        self._add(self._components([fact for fact in pointwise if coordinates(fact.poly)], leaves + points))
        self.hypotheses = [fact for fact in self.facts if fact not in self._derived]
        self.vectors = list(dict.fromkeys(map(direction, [*normal.seen.vectors, *leaves])))[:_MAX_VECTORS]
        self._square([*self.vectors, *completing(goal), *self._deviations(self.vectors)])
        self._add(self._lengths() if normal.seen.lengths else ())
        equations = [fact.poly for fact in self.givens if fact.relation == "=" and coordinates(fact.poly)]
        self._add([*about_norms, *triangle_facts(normal, equations[:_MAX_PIVOTS])])
        yield self._gathered()
        self._complete(goal)
        pivots = [(fact.poly, row) for fact in self.hypotheses for row in fact.poly.rows if row and row in goal.rows]
        pivots.sort(key=lambda pivot: (len(pivot[0].rows.keys() - goal.rows.keys()), len(pivot[0].terms)))
        for other, row in pivots[:_MAX_PIVOTS]:
            self._square(completing(eliminate(goal, other, row)))
        self._add(self._cauchy_schwarz())
        self._add(self._products())
        yield self._gathered()
        pairs = [pair for pair in combinations(self.vectors, 2) if same_space(*pair)]
        pairs.sort(key=lambda pair: len(pair[0].terms) + len(pair[1].terms))
        pairs.sort(key=lambda pair: not {*pair[0].atoms} & {*pair[1].atoms})
        self._square(u + v * sign for u, v in islice(pairs, _MAX_PAIRS) for sign in (1, -1))
        self._square(vector for fact in self.hypotheses[:_MAX_PIVOTS] for vector in completing(fact.poly))
        roots = [
            Poly.of(each) for each in normal.scalars.made if each.kind in ("root", "abs") and not each.is_parameter
        ]
        bounds = [fact for fact in pointwise if any(root.lone in fact.poly.atoms for root in roots)]
        self._add(
            Fact(fact.poly * root) for fact in bounds[:_MAX_PIVOTS] for root in roots[:6] if fact.relation != "!="
        )
        yield self._gathered()

    def _gathered(self) -> list[Fact]:
        atoms = {each for poly in (self.goal, *(fact.poly for fact in self.hypotheses)) for each in poly.atoms}
        known = len(self.normal.scalars.made)
        series = dict.fromkeys(series_facts(reach(atoms), self.normal))
        self._derived |= series.keys() - self.facts.keys()
        self.facts |= series
        if len(self.normal.scalars.made) > known:
            self._add(elementary_facts(self.normal))
        rows = {row for poly in (self.goal, *(fact.poly for fact in self.facts)) for row in poly.rows}
        evident = (Fact(term(row)) for row in sorted(rows) if row and all(is_evidently_nonnegative(*f) for f in row))
        return list(self.facts | dict.fromkeys(evident))

    def _add(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            if fact not in self._done and (fact.poly or fact.relation == ">"):
                self._done.add(fact)
                try:
                    self.facts |= dict.fromkeys(
                        each for each in self._spread(fact) if each.poly or each.relation == ">"
                    )
                except Unsupported:
                    continue  # one fact fewer

    def _spread(self, fact: Fact) -> Iterator[Fact]:
        if fact.relation == "!=":
            yield fact
            return
        weak = fact.relation.replace(">=", ">").replace(">", ">=")
        weights = self.factors[: 2 * _MAX_WEIGHTS] if fact.relation == "=" else self.weights
        fitting = (w for w in weights if w.free & fact.poly.free or (w.is_random and fact.poly.is_random))
        variants = [fact, *(Fact(fact.poly * weight, weak) for weight in fitting)]
        for poly, relation in variants:
            levels = [poly]
            if poly.is_random:
                conditions = [frozenset(), *self.normal.seen.conditions]
                levels = [self.normal.expectations.expect(poly, given) for given in conditions]
                levels += [poly] * self.goal.is_random
            for level in levels:
                yield from self._summed(Fact(level, relation), weak)

    def _summed(self, fact: Fact, weak: str) -> Iterator[Fact]:
        """``fact`` with each generic index summed over, or set to one of the goal's."""
        waiting = [(fact, generic_indices(fact.poly))]
        while waiting:
            (poly, relation), indices = waiting.pop()
            if not indices:
                yield Fact(poly, relation)
                continue
            *rest, last = indices
            whole = self.normal.expectations.total([last], poly)
            waiting.append((Fact(whole, relation), rest))
            others = [
                Poly.of(each) for each in sorted({*self.goal.free, *rest, *self.places}) if each.span == last.span
            ]
            others += [value for value in self.normal.seen.members if self.normal.scope.is_within(value, last.span)]
            has_ends = self.has_ends or (self.may_telescope and len(poly.terms) <= 2)
            for other in dict.fromkeys([*others, *last.span[1:] * has_ends]):
                one = substitute(poly, {last: other})
                waiting += [(Fact(one, relation), rest), (Fact(whole - one, weak), rest)]

    def _factors(self) -> list[Poly]:
        """The numbers that multiply terms under the goal's sums or expectations."""
        found: dict[Poly, None] = {}
        for whole in self.goal.atoms:
            indices, body = opened(((whole, 1),), lambda _: True, self.goal.free)
            for monomial in body.terms:
                for old in (each for each in indices if each.kind == "index"):
                    own = term(f for f in monomial if f[0].is_parameter and f[0].free == {old} and f[0].kind != "delta")
                    own = substitute(own, {old: unused("g", old.span, ())})
                    found |= dict.fromkeys([own, *map(Poly.of, own.atoms)] if own.atoms else [])
                inside = (f for mean, _ in monomial if mean.kind == "expect" for m in mean.parts[0].terms for f in m)
                found |= dict.fromkeys(term([(a, e // abs(e))]) for a, e in inside if a.kind == "entry" and not a.free)
        return list(found)

    def _products(self) -> Iterator[Fact]:
        """Products of two simple bounds on random or indexed numbers, at the same index and at different ones."""
        bounds = [*(fact.poly for fact in self.givens if fact.relation in (">=", ">")), *self.weights]
        simple = [p for p in dict.fromkeys(bounds) if len(p.terms) <= 2 and (p.is_random or generic_indices(p))]
        for first, second in combinations_with_replacement(simple[:8], 2):
            yield Fact(first * second)
            for old in generic_indices(second)[:1]:
                yield Fact(first * substitute(second, {old: unused("g", old.span, first.free | second.free)}))

    def _components(self, equations: list[Fact], leaves: list[Poly]) -> Iterator[Fact]:
        """An equation between vectors, along each vector in sight."""
        for zero in (fact.poly for fact in equations if fact.relation == "="):
            own = [term(row) for row in zero.rows]
            for vector in dict.fromkeys([*leaves, *own]):
                if same_space(zero, vector):
                    yield Fact(inner(zero, vector), "=")
                    for old in {*generic_indices(zero)} & vector.free:
                        yield Fact(
                            inner(zero, substitute(vector, {old: unused("g", old.span, zero.free | vector.free)})), "="
                        )

    def _square(self, vectors: Iterable[Poly]) -> None:
        for vector in map(direction, vectors):
            if vector and len(vector.terms) <= _MAX_TERMS_SQUARED and len(coordinates(vector)) <= 1:
                try:
                    self._add([Fact(inner(vector, vector))])
                except Unsupported:
                    continue

    def _complete(self, poly: Poly) -> None:
        """Complete the square in one variable after another."""
        for _ in range(8):
            slopes = [(leaf, slope) for leaf, slope in gradients(poly).items() if leaf in slope.atoms]
            if not slopes or len(poly.terms) > 10 * _MAX_TERMS_SQUARED:
                return
            leaf, slope = min(slopes, key=lambda pair: len(pair[1].terms))
            self._square(each for _, each in slopes)
            square, diagonal = (self._closed(inner(vector, vector)) for vector in (slope, Poly.of(leaf)))
            if not (rows := [row for row in diagonal.rows if row in poly.rows and row in square.rows]):
                return
            poly = eliminate(poly, square, rows[0])

    def _closed(self, poly: Poly) -> Poly:
        """``poly`` summed over its generic indices, and under E unless the goal is random."""
        mean = poly if self.goal.is_random else self.normal.expectations.expect(poly)
        return self.normal.expectations.total([i for i in generic_indices(poly) if i not in self.goal.free], mean)

    def _averaged(self, vector: Poly) -> Iterator[tuple[list[Atom], Poly]]:
        """The ways in which ``vector`` is a sum over an index or, with no index, an expectation."""
        for span in spans_in(vector):
            if found := summand(vector, span, self.normal):
                yield [found[0]], found[1]
        if inside := integrand(vector):
            yield [], inside

    def _deviations(self, vectors: list[Poly]) -> Iterator[Poly]:
        """Differences from means, whose squares give Jensen's inequality."""
        for vector in (each for each in vectors if len(each.terms) <= 12):
            if vector.is_random:
                yield from (self.normal.centred(vector, given) for given in (frozenset(), *self.normal.seen.conditions))
            for indices, inside in self._averaged(vector) if coordinates(vector) or self._is_squared(vector) else ():
                yield inside * length(indices[0].span) - vector if indices else inside - vector
            for last in generic_indices(vector)[-1:]:
                yield vector * length(last.span) - self.normal.expectations.total([last], vector)

    def _jensen_over_subsets(self) -> Iterator[Fact]:
        """‖Σ w v‖² ≤ (Σ w)(Σ w ‖v‖²), for a weight w that is 0 or 1."""
        seen, summed = self.normal.seen, self.normal.expectations.total
        for over, weight, rest in list(seen.selections)[:_MAX_WEIGHTS]:
            for vector in (each for each in seen.vectors if over in each.free and len(coordinates(each)) <= 1):
                if len(vector.terms) <= 12 and inner(vector, vector) == rest:
                    whole = summed([over], weight * vector)
                    yield Fact(summed([over], weight) * summed([over], weight * rest) - inner(whole, whole))

    def _is_squared(self, number: Poly) -> bool:
        return bool((number * number).rows.keys() & self.goal.rows.keys() - {()})

    def _lengths(self) -> Iterator[Fact]:
        """The triangle and Cauchy–Schwarz inequalities, for the lengths that occur."""
        norm, expectations = self.normal.scalars.norm, self.normal.expectations
        lengths = list(dict.fromkeys(filter(None, map(direction, self.normal.seen.lengths))))[:12]
        for vector in lengths:
            for indices, inside in self._averaged(vector):
                yield Fact(
                    (expectations.total(indices, norm(inside)) if indices else expectations.expect(norm(inside)))
                    - norm(vector)
                )
        for u, v in combinations(lengths, 2):
            if same_space(u, v):
                yield from (Fact(norm(u) * norm(v) + inner(u, v) * sign) for sign in (1, -1))
                for w in (w for w in (u + v, u - v) if direction(w) in lengths):
                    yield from (Fact(norm(u) + norm(v) + norm(w) - norm(each) * 2) for each in (u, v, w))
            yield Fact((norm(u) - norm(v)) ** 2)

    def _cauchy_schwarz(self) -> Iterator[Fact]:
        """Under the goal's sums and expectations, squared and with roots."""
        has_root = any(each.kind in ("root", "abs") and not each.is_parameter for each in self.goal.atoms)
        if not has_root and all(sum(exponent for _, exponent in row) < 2 for row in self.goal.rows):
            return
        few = [vector for vector in self.vectors if len(vector.terms) <= 6][:8]
        lengths = [self.normal.scalars.norm(each) for each in list(self.normal.seen.lengths)[:4]]
        pairs = [*self.normal.seen.products, *combinations(few, 2), *combinations([*lengths, Poly.of(1)], 2)]
        pairs += [(vector, Poly.of(1)) for vector in few]
        for u, v in islice((pair for pair in pairs if same_space(*pair)), _MAX_PAIRS):
            generic = [i for i in generic_indices(u * v) if i not in self.goal.free]
            mean = (lambda poly: poly) if self.goal.is_random else self.normal.expectations.expect
            uu, vv, uv = (
                self.normal.expectations.total(generic, mean(inner(a, b))) for a, b in ((u, u), (v, v), (u, v))
            )
            if max(len(each.terms) for each in (uu, vv, uv)) <= _MAX_TERMS_SQUARED:
                yield Fact(uu * vv - uv * uv)
                if has_root:
                    bound = self.normal.scalars.root(uu) * self.normal.scalars.root(vv)
                    yield from (Fact(bound - uv), Fact(bound + uv))


def direction(vector: Poly) -> Poly:
    """``vector`` without the parameters that multiply all its terms."""
    return common_term(vector, wanted=True)[1] if vector else ZERO


def _without(monomial: Monomial, each: Atom) -> Poly:
    """The derivative of ``monomial`` in the atom."""
    return term((a, e - (a is each)) for a, e in monomial if (a, e) != (each, 1)) * dict(monomial)[each]


def gradients(poly: Poly) -> dict[Atom, Poly]:
    """The derivative of ``poly`` in each vector or number that it depends on, through its sums and expectations.

    Completing the square in a variable squares this derivative. Under Σ or E, that is Jensen's inequality.
    """
    found: dict[Atom, list[Poly]] = {}
    for monomial, coefficient in poly.terms.items():
        for outer, _ in (factor for factor in monomial if factor[1] > 0 and not factor[0].is_parameter):
            indices, body = opened(((outer, 1),), lambda _: True, poly.free)
            for leaf, partial in _leaves(body):
                own = [each for each in indices if each in leaf.free]
                if sum(each.kind == "coordinate" for each in own) > 1:
                    continue
                names: dict[Atom, Atom] = {}
                for each in own:
                    taken = [*poly.free, *names.values()]
                    names[each] = index("r", each.span) if each.kind == "coordinate" else unused("g", each.span, taken)
                key = substitute(Poly.of(leaf), names).lone
                rest = substitute(total({*indices} - {*own}, partial), names)
                if key is not None:
                    found.setdefault(key, []).append(rest * _without(monomial, outer) * coefficient)
    return {leaf: added(parts) for leaf, parts in found.items()}


def _leaves(body: Poly) -> Iterator[tuple[Atom, Poly]]:
    for monomial in body.terms:
        for each, _ in (factor for factor in monomial if factor[1] > 0):
            if each.kind in ("expect", "conditional"):
                yield from ((leaf, partial * _without(monomial, each)) for leaf, partial in _leaves(each.parts[0]))
            elif each.kind != "delta":
                yield each, _without(monomial, each)


def completing(poly: Poly) -> list[Poly]:
    """The derivatives of ``poly`` in the variables in which it may be quadratic."""
    return [slope for leaf, slope in gradients(poly).items() if leaf in slope.atoms and slope.lone is None]


def eliminate(poly: Poly, other: Poly, row: Monomial) -> Poly:
    """A combination of the two in which ``row`` cancels."""
    return direction(poly * other.rows[row] - other * poly.rows[row])


def summand(poly: Poly, span: Span, normal: Normaliser) -> tuple[Atom, Poly] | None:
    """An index over ``span``, and a term whose sum over it is ``poly``, if ``poly`` has such a sum."""
    new, parts = unused("g", span, poly.free), []
    share = normal.scalars.reciprocal(length(span))
    for monomial, coefficient in poly.terms.items():
        sums = [a for a, e in monomial if a.kind == "total" and e == 1 and any(i.span == span for i in a.parts[0])]
        indices, body = opened(monomial, lambda each: each in sums[:1], [new])  # noqa: B023
        if old := next((each for each in indices if each.span == span), None):
            parts.append(substitute(total({*indices} - {old}, body), {old: new}) * coefficient)
        else:
            parts.append(body * share * coefficient)
    result = added(parts)
    return (new, result) if new in result.free else None


def integrand(poly: Poly) -> Poly | None:
    """A random term whose expectation is ``poly``, if ``poly`` is fixed and has an expectation in it."""
    parts = []
    for monomial, coefficient in poly.terms.items():
        indices, body = opened(monomial, lambda _: True, poly.free)
        for factors, scale in body.terms.items():
            means = [each for each, exponent in factors if each.kind == "expect" and exponent == 1]
            inside = _without(factors, means[0]) * means[0].parts[0] if len(means) == 1 else term(factors)
            parts.append(total(indices, inside) * (scale * coefficient))
    result = added(parts)
    return result if result.is_random and not poly.is_random else None


def spans_in(poly: Poly) -> list[Span]:
    """The ranges of the sums in ``poly``, apart from those over coordinates."""
    bound = (each for whole in poly.atoms if whole.kind == "total" for each in whole.parts[0])
    return list(dict.fromkeys(each.span for each in bound if each.kind == "index"))


def generic_indices(poly: Poly) -> list[Atom]:
    return sorted((each for each in poly.free if each.kind == "index" and is_generic(each)), key=lambda i: i.parts[0])


def same_space(first: Poly, second: Poly) -> bool:
    return coordinates(first) == coordinates(second)
