"""Guess the vectors whose squared lengths a proof needs. Any guess is sound, since no square is negative."""

from collections.abc import Iterator

from gametools.prover.steps.proving.algebra import ZERO, Atom, Monomial, Poly, added, term
from gametools.prover.steps.proving.factoring import common_term
from gametools.prover.steps.proving.moments import is_generic
from gametools.prover.steps.proving.normal import Normaliser
from gametools.prover.steps.proving.sums import Span, coordinates, index, length, opened, substitute, total, unused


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
