"""What each given demands of an instance.

Claim: an instance that passes meets the givens in full, and not only at the points that occur. For a function that
can be checked, since its curvature in each coordinate is h or h + k; see `World.part`.
"""

from fractions import Fraction
from itertools import combinations

from gametools.formulas.evaluation import IndexValues
from gametools.formulas.tree import SCALAR, Node, Slot, Symbol
from gametools.latex.problem import Given
from gametools.prover.instances.instance import Array, Key, Rejected, World, coins_of, dot, scalar


def enforce(given: Given, at: IndexValues, world: World) -> None:
    """Require that ``given`` holds in ``world`` at the indices ``at``."""
    if given.kind == "relation":
        relation = given.terms[0]
        is_defined = relation in world.problem.definitions and _is_only_definition(relation, at, world)
        if is_defined:  # it holds by construction, even where intervals could not show it
            world.value(relation.args[1], at)
        else:
            world.entries.require(world.value(relation, at))
    elif given.kind == "combination":  # its weights must be defined
        world.part(given.subjects[0], "c", SCALAR)
    elif given.kind == "integer":
        if not all(isinstance(x, Fraction) and x.denominator == 1 for x in world.member(given.subjects[0], at).flat):
            raise Rejected
    elif given.kind == "fixed":
        if coins_of(world.member(given.subjects[0], at)):
            raise Rejected
    elif given.kind == "symmetric":
        matrix = world.member(given.subjects[0], at)
        if matrix.shape[-1] != matrix.shape[-2]:
            raise Rejected
        world.require(matrix - matrix.swapaxes(-1, -2), "=")
    elif given.kind in ("smooth", "convex", "strongly convex", "Lipschitz", "minimizer"):
        _of_function(given, at, world)


def _is_only_definition(definition: Node, at: IndexValues, world: World) -> bool:
    """Two definitions can meet at one name, as those of x_1 and x_T do at T = 1."""
    symbol = world.concrete(definition.args[0].symbol, at)
    matches = (world.matching(other, symbol) for other in world.problem.definitions)
    return sum(match is not None for match in matches) == 1 and (symbol, "") not in world.instance.values


def _of_function(given: Given, at: IndexValues, world: World) -> None:
    function, shape = world.concrete(given.subjects[0], at), world.problem.domains.get(given.subjects[0].stem, SCALAR)
    h, k = world.part(function, "h", shape), world.part(function, "k", shape)
    term = world.value(given.terms[0], at) if given.terms else h * 0
    if given.kind == "Lipschitz":  # the slope runs from b to b + k (high − low)
        b, low, high = (world.part(function, name, shape) for name in ("b", "low", "high"))
        end = b + k * (high - low)
        steepest = world.arithmetic.maximum(b * b, end * end) if world.instance.plan.bent else b * b
        world.require(h, "=")
        world.require(term * term - dot(steepest, steepest * 0 + 1), ">=")
        return
    for curvature in (h, h + k):
        if given.kind == "smooth":
            world.require(term - curvature, ">=")
            world.require(term + curvature, ">=")
        else:
            world.require(curvature - (term if given.kind == "strongly convex" else 0), ">=")
    if given.kind == "minimizer":  # a convex function is least where it is flat
        world.require(world.applied("gradient", function, term, shape), "=")


def require_one_meaning(world: World) -> None:
    """Reject an instance that works only because members of a family are read as unrelated names."""
    problem, values = world.problem, world.instance.values
    members: dict[tuple[object, ...], Array] = {}
    defined = (each.args[0] for each in problem.definitions if not problem.free_indices(each))
    named = {(world.concrete(name.symbol, {}), ""): world.value(name, {}) for name in defined} | values
    for (symbol, part), value in named.items():  # x_s is x_t wherever s = t
        place = (symbol.stem, part, *(_number(slot, named) for slot in symbol.slots))
        other = members.setdefault(place, value)
        if other is not value and (other.shape != value.shape or not (other == value).all()):
            raise Rejected
    for given in problem.givens:
        letters = {letter for letter, last in given.quantified if not last or letter not in problem.ranges}
        if given.kind == "independent" and len(given.subjects) == 1 and not problem.free_indices(given):
            letters |= given.free_letters
        if given.kind not in ("shape", "function"):  # what is said of every t must have been checked at each
            stated = [symbol for symbol in given.symbols() if letters.intersection(symbol.letters)]
            checked = {world.concrete(s, at) for at in world.assignments(given) for s in stated}
            for symbol, _ in list(values):
                if symbol.stem in {each.stem for each in stated} and symbol not in checked:
                    raise Rejected


def _number(slot: Slot, named: dict[Key, Array]) -> object:
    """The value of ``slot``, if each of its letters is ``named`` with one; else the slot itself."""
    arrays = [named.get((Symbol(name), "")) if name else scalar(1) for name, _ in slot]
    numbers = [array.item() for array in arrays if array is not None and array.size == 1]
    if len(numbers) < len(slot) or not all(isinstance(number, Fraction | int) for number in numbers):
        return slot
    return sum(number * count for number, (_, count) in zip(numbers, slot, strict=True))


def enforce_independence(world: World) -> None:
    """Require that no two of the names in a list, nor two members of a listed family, share a coin."""
    for given in world.problem.of_kind("independent"):
        members = {
            world.concrete(subject, at): coins_of(world.member(subject, at))
            for at in world.assignments(given)
            for subject in given.subjects
        }
        if any(first & second for first, second in combinations(members.values(), 2)):
            raise Rejected
