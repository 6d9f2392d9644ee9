"""Expectations in normal form.

Claim: each rewriting is an identity, for any joint law that the givens allow and under which the means are finite.
An atom's *sources* are the random names that it is a function of, and ``given`` is a set of such names, a σ-field
counting as one. The rules are these.

- E is linear, passes under sums, and lets out the factors whose sources are all given.
- E[E[X | G] Y] = E[X Y] where Y is known given G.
- E[X Y] = E[X] E[Y] where the sources of X and of Y lie in different *blocks* of one list of independent names. For two
  members x_i, x_j of an independent family, the cases i = j and i ≠ j are told apart by δ(i, j).
- An equation among the givens, such as E[ξ] = 0, replaces one of its atoms from then on.
"""

from collections.abc import Iterator
from itertools import combinations, product

from gametools.formulas.tree import Symbol
from gametools.prover.algebraic.polynomials import ONE, Atom, Monomial, Poly, added, atom, multiplied, term, unlinked
from gametools.prover.algebraic.scope import Scope
from gametools.prover.algebraic.sums import delta, is_bound, opened, substitute, total

Members = frozenset[frozenset[Atom]]
_PREFERRED = ("total", "projection", "call", "gradient", "expect", "conditional")


def is_generic(index: Atom) -> bool:
    """Whether ``index`` stands for every value, and not for the one at which the step is read."""
    return index.parts[0][0] != "f"


class Expectations:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.groups = scope, scope.independent_groups()
        self.rules: dict[Atom, Poly] = {}
        self._memory: dict[tuple[Monomial, frozenset[Atom]], Poly] = {}

    def learn(self, zero: Poly) -> None:
        """Use the equation ``zero`` = 0 to replace one of its atoms from now on, if it can be solved for one."""
        options = []
        for each in zero.atoms:
            coefficient = zero.terms.get(((each, 1),))
            if coefficient and each.kind in _PREFERRED and each.free == zero.free and each not in self.rules:
                rest = Poly.of(each) - zero * (1 / coefficient)
                if each.kind == "total" and (not rest.is_parameter or any(i.kind != "index" for i in each.parts[0])):
                    continue
                if each not in rest.atoms and (each.sources or not rest.is_random):
                    options.append((_PREFERRED.index(each.kind), len(repr(each)), each, rest))
        if options:
            *_, each, self.rules[each] = max(options)
            self._memory.clear()

    def _rules(self, kind: str, free: frozenset[Atom]) -> Iterator[tuple[Atom | None, Poly]]:
        for pattern, value in self.rules.items():
            if pattern.kind == kind:
                variables = sorted(filter(is_generic, pattern.free))
                for choice in product(*([each for each in sorted(free) if each.span == v.span] for v in variables)):
                    renaming = dict(zip(variables, choice, strict=True))
                    yield substitute(Poly.of(pattern), renaming).lone, substitute(value, renaming)

    def known(self, each: Atom) -> Poly:
        """What the equations say that the atom is; otherwise the atom."""
        return next((value for pattern, value in self._rules(each.kind, each.free) if pattern is each), Poly.of(each))

    def total(self, indices: list[Atom], poly: Poly) -> Poly:
        summed = total(indices, poly)
        if not any(each.kind == "total" for each in self.rules):
            return summed
        return added(
            multiplied(self.known(a) ** e if a.kind == "total" and e > 0 else term([(a, e)]) for a, e in monomial) * c
            for monomial, c in summed.terms.items()
        )

    def expect(self, poly: Poly, given: frozenset[Atom] = frozenset()) -> Poly:
        """The expectation of ``poly``, conditioned on the random names ``given``."""
        return poly.linear(lambda each: bool(each.sources), lambda random: self._of_monomial(random, given))

    def _of_monomial(self, monomial: Monomial, given: frozenset[Atom]) -> Poly:
        known, rest = self._split(monomial, given)
        if not rest:
            return known
        if (rest, given) not in self._memory:
            indices, body = opened(rest, lambda _: True, [index for name in given for index in name.free])
            if indices:
                self._memory[rest, given] = self.total(indices, self.expect(body, given))
            else:
                self._memory[rest, given] = self._conditional(rest, given) if given else self._plain(rest)
        return known * self._memory[rest, given]

    def _conditional(self, monomial: Monomial, given: frozenset[Atom]) -> Poly:
        lone = term(monomial).lone
        if lone is not None and lone.kind == "conditional" and all(self.scope.is_known(n, lone.sources) for n in given):
            return self.expect(lone.parts[0], given)
        sources = frozenset().union(*(each.sources for each, _ in monomial))
        for group in self.groups:
            blocks = self._blocks(group, sources | given)
            if blocks and not {blocks[name] for name in sources} & {blocks[name] for name in given}:
                return self.expect(term(monomial))
        return self.known(atom("conditional", term(monomial), tuple(sorted(given))))

    def _plain(self, monomial: Monomial) -> Poly:
        conditionals = [factor for factor in monomial if factor[0].kind == "conditional"]
        for each, exponent in conditionals:
            known, rest = self._split(monomial, each.sources)
            others = term(factor for factor in monomial if factor[0] is not each)
            if len(conditionals) == 1 and exponent == 1 and not rest:
                return self.expect(others * each.parts[0])
            if len(conditionals) == 1 and rest:
                return self.expect(known * self.expect(term(rest), each.sources))
        for pattern, value in self._rules("conditional", term(monomial).free):
            known, rest = self._split(monomial, pattern.sources if pattern else frozenset())
            if pattern is not None and term(rest) == pattern.parts[0]:
                return self.expect(known * value)
        return self._factored(monomial, frozenset())

    def _factored(self, monomial: Monomial, differing: Members) -> Poly:
        sources = frozenset().union(*(each.sources for each, _ in monomial))
        for group in self.groups:
            blocks = self._blocks(group, sources)
            if blocks and len(parts := _unconnected(monomial, blocks)) > 1:
                return multiplied(self.expect(term(part)) for part in parts)
            if len(group) > 1 or not all(self._binding(group[0], name) for name in sources):
                continue
            if len(parts := _unconnected(monomial, {name: name for name in sources})) == 1:
                continue
            for first, second in combinations(sorted(sources), 2):
                same = multiplied(map(delta, first.parts[1], second.parts[1]))
                if same and frozenset((first, second)) not in differing:
                    if (merging := _merging(first, second)) is None:
                        break
                    distinct = self._factored(monomial, differing | {frozenset((first, second))})
                    return same * self.expect(substitute(term(monomial), merging)) + (ONE - same) * distinct
            else:
                return multiplied(self.expect(term(part)) for part in parts)
        return self.known(atom("expect", term(monomial), ()))

    def _binding(self, pattern: Symbol, name: Atom) -> dict[str, Poly] | None:
        return None if any(map(is_bound, name.free)) else self.scope.match(pattern, name)

    def _blocks(self, group: tuple[Symbol, ...], sources: frozenset[Atom]) -> dict[Atom, int] | None:
        """Each source's place in a list of independent names, if one choice of the list's indices covers them all."""
        blocks: dict[Atom, int] = {}
        chosen: dict[str, Poly] = {}
        for name in sorted(sources):
            places = [(k, b) for k, pattern in enumerate(group) if (b := self._binding(pattern, name)) is not None]
            if len(places) != 1 or any(chosen.setdefault(letter, v) != v for letter, v in places[0][1].items()):
                return None
            blocks[name] = places[0][0]
        return blocks

    def _split(self, monomial: Monomial, given: frozenset[Atom]) -> tuple[Poly, Monomial]:
        """The factors that are functions of what is ``given``, and the others."""
        known = [factor for factor in monomial if all(self.scope.is_known(name, given) for name in factor[0].sources)]
        return term(known), tuple(factor for factor in monomial if factor not in known)


def _unconnected(monomial: Monomial, blocks: dict[Atom, int]) -> list[Monomial]:
    """The factors, in groups that share no block of sources."""
    return unlinked(monomial, lambda each: {blocks[name] for name in each.sources})


def _merging(first: Atom, second: Atom) -> dict[Atom, Poly] | None:
    """Values for indices that hold whenever the two members of a family are the same one."""
    values: dict[Atom, Poly] = {}
    for one, other in zip(first.parts[1], second.parts[1], strict=True):
        if one != other:
            old, new = (one.lone, other) if one.lone is not None and one.lone.kind == "index" else (other.lone, one)
            if old is None or old.kind != "index" or old in values or old in new.free:
                return None
            values[old] = new
    return None if any(new.free & values.keys() for new in values.values()) else values
