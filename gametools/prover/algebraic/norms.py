"""Facts about lengths in the 1-, 2- and max-norms, about signs, and about the largest of several terms.

Claim: each holds for all vectors in every dimension d.

- In each norm, ‖Σ c_k u_k‖ ≤ Σ |c_k| ‖u_k‖.
- ‖v‖_∞ ≤ ‖v‖₂ ≤ ‖v‖₁ ≤ √d ‖v‖₂ ≤ d ‖v‖_∞, and |⟨u, v⟩| ≤ ‖u‖₁ ‖v‖_∞.
- |⟨u, v⟩| ≤ ‖u‖ ‖v‖_*, and ‖A v‖₂ ≤ ‖A‖ ‖v‖₂ for the spectral and the Frobenius norm.
- A sign s of v has s v = |v| and |s| ≤ 1 in each coordinate.
- The largest of some terms is at least each of them, and is one of them.
"""

from collections.abc import Iterator
from itertools import combinations, product

from gametools.formulas.tree import Symbol
from gametools.prover.algebraic.facts import Fact
from gametools.prover.algebraic.normal_form import Normaliser, subscript_of
from gametools.prover.algebraic.polynomials import ONE, ZERO, Atom, Monomial, Poly, added
from gametools.prover.algebraic.sums import coordinates, index, inner, length, substitute, total, unused

_MAX_VECTORS = 12


def norm_facts(normal: Normaliser) -> Iterator[Fact]:
    """How the norms of the vectors that occur compare, and what a sign does to them."""
    norm, seen = normal.scalars.norm, normal.seen
    signs = [Poly.of(each) for each in normal.scalars.made if each.kind == "sign"][:_MAX_VECTORS]
    for sign in signs:
        vector = sign.atoms[0].parts[0]
        size = _dimension(sign)
        yield from (Fact(inner(sign, vector) - norm(vector, "1-norm"), "="), Fact(size - inner(sign, sign)))
        if coordinates(sign):
            seen.other_lengths |= dict.fromkeys([("1-norm", vector), ("max-norm", sign)])
            yield Fact(ONE - norm(sign, "max-norm"))
        else:
            yield from (Fact(ONE - sign), Fact(ONE + sign))
    yield from _named_norm_facts(normal)
    lengths = [(kind, vector) for kind, vector in seen.other_lengths if isinstance(kind, str) and coordinates(vector)]
    del lengths[2 * _MAX_VECTORS :]
    for vector in dict.fromkeys(vector for _, vector in lengths):
        one, two, top = (norm(vector, kind) for kind in ("1-norm", "norm", "max-norm"))
        size = _dimension(vector)
        root = normal.scalars.root(size)
        for small, large in (top, two), (two, one), (one, root * two), (two, root * top):
            yield from (Fact(large - small), Fact(large * large - small * small))
        yield Fact(one * top - two * two)
    for (first, u), (second, v) in product(lengths, repeat=2):
        if (first, second) == ("1-norm", "max-norm") and coordinates(u) == coordinates(v):
            bound = norm(u, first) * (ONE if v in signs else norm(v, second))
            yield from (Fact(bound - inner(u, v)), Fact(bound + inner(u, v)))


def _named_norm_facts(normal: Normaliser) -> Iterator[Fact]:
    """Hölder's inequality for a norm and its dual, and the bound that a matrix's norm puts on its products."""
    norm = normal.scalars.norm
    named = [(kind, vector) for kind, vector in normal.seen.other_lengths if isinstance(kind, Atom)][:_MAX_VECTORS]
    lengths = [(_subscript(kind), vector, norm(vector, kind)) for kind, vector in named]
    for (first, u, primal), (second, v, dual) in product(lengths, repeat=2):
        if (first, second) == ("", "*") and coordinates(u) == coordinates(v) and len(coordinates(u)) == 1:
            yield from (Fact(primal * dual - inner(u, v) * sign) for sign in (1, -1))
    is_euclidean = all(below != "*" for below, _, _ in lengths)
    vectors = list(dict.fromkeys([*normal.seen.vectors, *normal.seen.lengths]))[:_MAX_VECTORS]
    for (below, matrix, size), vector in product(lengths if is_euclidean else (), vectors):
        axes = {each.parts[0]: each for each in coordinates(matrix)}
        if below in ("", "2", "F", "op") and len(axes) == 2 and coordinates(vector) == [index("r", axes["c"].span)]:
            image = total([axes["c"]], matrix * substitute(vector, {coordinates(vector)[0]: axes["c"]}))
            yield Fact(size * norm(vector) - norm(image))
            yield Fact(size * size * inner(vector, vector) - inner(image, image))
            if coordinates(image) == coordinates(vector):
                yield from (Fact(size * inner(vector, vector) - inner(vector, image) * sign) for sign in (1, -1))


def _subscript(name: Atom) -> str:
    """That of the norm with this ``name``, or "?" for a slot that is no plain letter."""
    letters = (
        slot.lone.parts[0].parts[0] if slot.lone and slot.lone.kind == "entry" else "?" for slot in name.parts[1]
    )
    return subscript_of(Symbol(name.parts[0], tuple(((letter, 1),) for letter in letters)))


def _dimension(vector: Poly) -> Poly:
    return next((length(row.span) for row in coordinates(vector)), ONE)


def triangle_facts(normal: Normaliser, equations: list[Poly]) -> Iterator[Fact]:
    """For each vector whose length is taken, and that is a combination of the others, given these ``equations``."""
    lengths = [*(("norm", vector) for vector in normal.seen.lengths), *normal.seen.other_lengths]
    for kind in dict.fromkeys(kind for kind, _ in lengths):
        vectors = [vector for each, vector in lengths if each == kind and vector][:_MAX_VECTORS]
        for vector in vectors:
            others = [each for each in vectors if each is not vector]
            for u, v in combinations(others, 2) if kind != "norm" else ():
                if {vector, -vector} & {u + v, u - v}:
                    yield Fact(added(normal.scalars.norm(w, kind) * s for w, s in ((u, 1), (v, 1), (vector, -1))))
            for order in others, others[::-1]:
                if weights := _combination(vector, [*equations, *order]):
                    parts = (
                        normal.scalars.norm(each * c, kind) for each, c in weights.items() if each not in equations
                    )
                    yield Fact(added(parts) - normal.scalars.norm(vector, kind))


def _combination(target: Poly, vectors: list[Poly]) -> dict[Poly, Poly] | None:
    """Weights, made of parameters, with which the ``vectors`` add up to ``target``. The first are preferred."""
    basis: list[tuple[Monomial, Poly, dict[Poly, Poly]]] = []  # a row, a sum with 1 in that row, and its weights

    def reduced(rest: Poly, weights: dict[Poly, Poly]) -> tuple[Poly, dict[Poly, Poly]]:
        for row, pivot, own in basis:
            if times := rest.rows.get(row):
                rest -= pivot * times
                weights = {each: weights.get(each, ZERO) - own.get(each, ZERO) * times for each in weights | own}
        return rest, weights

    for vector in (each for each in vectors if coordinates(each) == coordinates(target)):
        rest, weights = reduced(vector, {vector: ONE})
        for row, scale in ((row, 1 / c.constant) for row, c in rest.rows.items() if c.constant):
            basis.append((row, rest * scale, {each: weight * scale for each, weight in weights.items()}))
            break
    rest, weights = reduced(target, {})
    return None if rest else {each: -weight for each, weight in weights.items() if weight}


def peak_facts(normal: Normaliser) -> tuple[list[Fact], list[Atom]]:
    """The facts about each largest term, and the indices at which those are reached."""
    facts, places = [], []
    for each in (
        each for each in list(normal.scalars.made) if each.kind == "peak" and each.parts[0][0].kind == "index"
    ):
        (over,), body = each.parts
        facts.append(Fact(Poly.of(each) - substitute(body, {over: unused("g", over.span, each.free)})))
        # That index is one fixed number only if the term is not random, and has no other index that varies.
        if not each.sources and all(other.parts[0][0] == "f" for other in each.free):
            places.append(index(f"f at {int(each)}", over.span))
            facts.append(Fact(Poly.of(each) - substitute(body, {over: places[-1]}), "="))
    return facts, places
