"""The givens of a problem as facts."""

from contextlib import suppress

from gametools.latex.tree import RELATIONS, SCALAR, Given, Node, number
from gametools.prover.steps.proving.algebra import ONE, Poly, Unsupported, multiplied
from gametools.prover.steps.proving.encoding import Fact
from gametools.prover.steps.proving.normal import Normaliser, Place, Undefined
from gametools.prover.steps.proving.sums import coordinates, delta, inner


def relations_of(givens: tuple[Given, ...]) -> list[Node]:
    """The relations among ``givens``, with ∇F = 0 for each minimiser; the simplest first."""
    found = [given.terms[0] for given in givens if given.kind == "relation"]
    for given in (given for given in givens if given.kind == "minimizer"):
        found.append(Node("=", (Node("gradient", given.terms, given.subjects[0], given.terms[0].shape), number(0)), ()))
    return sorted(found, key=lambda relation: sum(1 for _ in relation.walk()))


def given_facts(relation: Node, values: dict[str, Poly], normal: Normaliser) -> list[Fact]:
    """What ``relation`` says at these ``values`` of its indices. Nothing, if the prover cannot use it."""
    with suppress(Undefined, Unsupported):
        place = Place(values, is_given=not relation.value)
        nodes, kind = relation.ordered(), RELATIONS[relation.op]
        small, large = (normal.value(side, place) for side in nodes)
        gap = large - small
        if relation.value:
            scale = multiplied(ONE - delta(values[a], values[b]) for a, b in relation.value)
            return [Fact(gap * scale, "=" if kind == "=" else ">=")] * (kind != "distinct")
        if kind == "distinct":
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
