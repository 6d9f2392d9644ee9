"""Turn a typed tree into a polynomial, showing on the way that each of its terms is defined.

Claim: wherever the givens hold, the term is defined and equals its polynomial. Terms are taken innermost first,
and a term's condition is settled before any atom is made for it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gametools.formulas.operators import OPERATORS, domain, expansion, shape_of
from gametools.formulas.printing import latex
from gametools.formulas.tree import RELATIONS, SCALAR, Node, Symbol, apply, as_slot, is_zero, number
from gametools.latex.limits import is_indicator
from gametools.latex.problem import range_of
from gametools.prover.algebraic.expectations import Expectations
from gametools.prover.algebraic.facts import Fact
from gametools.prover.algebraic.polynomials import ONE, ZERO, Atom, Poly, Unsupported, added, atom, multiplied
from gametools.prover.algebraic.scalars import Scalars
from gametools.prover.algebraic.scope import Scope, axis
from gametools.prover.algebraic.sums import delta, inner, length, peak, substitute, total, unused

MAX_EXPONENT = 64
_OF_A_NORM = re.compile(r"|\*|[1-9]|\\infty|op|(\\Sigma|[A-Z])(_\w|\^-1)*")


class MaybeUndefined(Exception):
    """A term is not known to be defined. The message is the condition that it needs, in LaTeX."""


@dataclass(frozen=True)
class Place:
    """The values of the indices, and whether the formula is a given, which holds only where it is defined."""

    values: dict[str, Poly]
    is_given: bool = False
    applied: tuple[str, Poly] = ("", ZERO)
    """In a function's definition: whether its value or its gradient is wanted, and at what point."""


@dataclass
class Seen:
    """What occurs in the formulas read so far. Facts are stated about these."""

    vectors: dict[Poly, None] = field(default_factory=dict)
    """Vectors and numbers that are squared, or are factors of a product, or terms of those."""
    lengths: dict[Poly, None] = field(default_factory=dict)
    """Those whose length is taken and not squared."""
    other_lengths: dict[tuple[str | Atom, Poly], None] = field(default_factory=dict)
    """Those of which another norm is taken, each after the kind that `Scalars.norm` takes."""
    products: dict[tuple[Poly, Poly], None] = field(default_factory=dict)
    points: dict[Atom, dict[Poly, None]] = field(default_factory=dict)
    conditions: dict[frozenset[Atom], None] = field(default_factory=dict)
    selections: dict[tuple[Atom, Poly, Poly], None] = field(default_factory=dict)
    """Of each sum over a part of its range: the index, the weight that is 0 or 1, and what that multiplies."""
    members: dict[Poly, None] = field(default_factory=dict)
    """The slots with no index in them, such as the 1 of x_1."""

    def absorb(self, other: "Seen") -> None:
        self.vectors |= other.vectors
        self.lengths |= other.lengths
        self.other_lengths |= other.other_lengths
        self.products |= other.products
        self.selections |= other.selections
        self.conditions |= other.conditions
        for function, points in other.points.items():
            self.points[function] = self.points.get(function, {}) | points


class Normaliser:
    """``holds`` decides a fact from the givens so far, and ``assume`` adds to them."""

    def __init__(self, scope: Scope, holds: Callable[[Fact], bool], assume: Callable[[Fact], None]) -> None:
        self.scope, self.holds, self.assume = scope, holds, assume
        self.scalars, self.seen = Scalars(holds), Seen()
        self.expectations = Expectations(scope)
        self.has_roots = scope.problem.step is not None and _has_root(scope.problem.step)

    def value(self, node: Node, place: Place) -> Poly:
        if node.op in ("sum", "name", "power", "expect", "variance"):
            return getattr(self, "_" + node.op)(node, place)
        if node.op == "number":
            return Poly.of(node.number)
        if node.op in ("least", "greatest"):
            return self._extreme(node, place)
        if node.index:
            raise Unsupported(f"it has no rule for {latex(node)}")
        if OPERATORS[node.op].closed_form:  # its body has no value by itself
            return self._by_its_record(node, [], place)
        args = [self.value(child, place) for child in node.args]
        match node.op:
            case "add":
                self._see(*args if node.shape != SCALAR else ())
                return added(args)
            case "negate":
                return -args[0]
            case "multiply":
                return self._product(node, *args) if len(args) == 2 else self.value(_in_pairs(node), place)
            case "transpose":
                rows, columns = node.args[0].shape
                return substitute(args[0], {axis("r", rows): axis("c", rows), axis("c", columns): axis("r", columns)})
            case "dot" | "covariance":
                first, second = (self.centred(each) for each in args) if node.op == "covariance" else args
                self._see_product(first, second)
                return (
                    self.expectations.expect(inner(first, second)) if node.op == "covariance" else inner(first, second)
                )
            case "norm" | "abs":
                self._see(args[0])
                self.seen.lengths[args[0]] = None
                return self.scalars.norm(args[0])
            case "1-norm" | "max-norm":
                self.seen.other_lengths[node.op, args[0]] = None
                return self.scalars.norm(args[0], node.op)
            case "other norm" if self._is_norm(node, place):
                name = self.scope.name(node.symbol, place.values)
                self.seen.other_lengths[name, args[0]] = None
                return self.scalars.norm(args[0], name)
            case "sign":
                return self.scalars.make("sign", args[0])
            case "identity":
                return delta(*(Poly.of(axis(label, node.shape[0])) for label in "rc"))
            case "divide":
                for divisor, written in zip(args[1:], node.args[1:], strict=True):
                    self._require(divisor, "!=", written, place)
                return multiplied([args[0], *map(self.scalars.reciprocal, args[1:])])
            case "sqrt":
                self._require(args[0], ">=", node.args[0], place)
                return self.scalars.root(args[0])
            case "exp":
                return self.scalars.make("exp", args[0]) if args[0] else ONE
            case "log":
                self._require(args[0], ">", node.args[0], place)
                if args[0] == ONE:
                    return ZERO
                log = self.scalars.make("log", args[0])
                if args[0].constant is not None:  # so that it may be a denominator
                    self.assume(Fact(log * (args[0] - 1), ">"))
                return log
            case "max":
                return self.scalars.make("max", *sorted(args, key=hash))
            case "min":
                return -self.scalars.make("max", *sorted((-each for each in args), key=hash))
            case "call" | "gradient" | "projection" | "function":
                function = self.scope.name(node.symbol, place.values)
                kind, point = place.applied if node.op == "function" else (node.op, args[0])
                self.seen.points.setdefault(function, {})[point] = None
                return self.applied(kind, function, point)
        return self._by_its_record(node, args, place)

    def _is_norm(self, node: Node, place: Place) -> bool:
        """Whether its subscript makes it a norm. A p-norm is one only for p ≥ 1."""
        below = subscript_of(node.symbol)
        if node.symbol.stem == "_{#}" and below.islower():
            return self.holds(Fact(self.scope.slot(node.symbol.slots[0], place.values) - 1))
        return bool(_OF_A_NORM.fullmatch(below))

    def _by_its_record(self, node: Node, args: list[Poly], place: Place) -> Poly:
        """An operator that has no rule here: its expansion, or else an atom of which only its facts are known."""
        for need in domain(node):
            small, large = need.ordered()
            gap = large if is_zero(small) else large - small
            self._require(self.value(gap, place), RELATIONS[need.op], gap, place)
        if expanded := expansion(node):
            return self.value(expanded, place)
        at = tuple(axis(label, size) for label, size in zip("rc", node.shape, strict=True) if size != "1")
        points = (x if x.is_parameter else atom("point", x) for x in args)
        new = atom("opaque", node.op, self.scope.name(node.symbol, place.values), *points, at)
        if new not in self.scalars.made:
            self.scalars.made[new] = None
            for fact in OPERATORS[node.op].facts(node):
                low, high = (self.value(side, place) for side in fact.ordered())
                self.assume(Fact(high - low, RELATIONS[fact.op]))
        return Poly.of(new)

    def applied(self, kind: str, function: Atom, point: Poly) -> Poly:
        """The value, gradient or projection at ``point``."""
        if body := self.scope.problem.combinations.get(function.parts[0]):
            return self.value(body, Place({}, is_given=True, applied=(kind, point)))
        size = self.scope.problem.domains.get(function.parts[0], SCALAR)[0]
        at = (axis("r", size),) if kind != "call" and size != "1" else ()
        return self.expectations.known(atom(kind, function, atom("point", point), at))

    def centred(self, poly: Poly, given: frozenset[Atom] = frozenset()) -> Poly:
        return poly - self.expectations.expect(poly, given)

    def _see(self, *vectors: Poly) -> None:
        self.seen.vectors |= dict.fromkeys(each for each in vectors if not each.is_parameter or each.free)

    def _see_product(self, first: Poly, second: Poly) -> None:
        if all(not each.is_parameter or each.free for each in (first, second)):
            self._see(first, second)
            self.seen.products[first, second] = None

    def _require(self, poly: Poly, relation: str, node: Node, place: Place) -> None:
        fact = Fact(poly, relation)
        if place.is_given or (relation == ">=" and self.is_nonnegative(node, place)) or self.holds(fact):
            self.assume(fact)
        else:
            raise MaybeUndefined(latex(apply(relation, node, 0)))

    def is_nonnegative(self, node: Node, place: Place) -> bool:
        """Whether the form of ``node``, whose terms are defined, shows that it is never negative."""
        if node.op in ("norm", "abs", "sqrt", "exp", "variance", "1-norm", "max-norm", "other norm"):
            return True
        if node.op == "power" and node.args[1].op == "number" and node.args[1].number % 2 == 0:
            return True
        if node.op in ("expect", "sum", "add", "multiply", "divide") and node.args[0].shape == SCALAR:
            inside = self._bind(node, place)[1] if node.index else place
            operands = node.args[:1] if node.op in ("expect", "sum") else node.args
            if all(self.is_nonnegative(each, inside) for each in operands):
                return True
        poly = self.value(node, place)
        return poly.is_parameter and self.holds(Fact(poly))

    def _name(self, node: Node, place: Place) -> Poly:
        if node.symbol.stem in place.values and not node.symbol.slots:
            return place.values[node.symbol.stem]
        name = self.scope.name(node.symbol, place.values)
        self.seen.members |= dict.fromkeys(slot for slot in name.parts[1] if not slot.free)
        result, rest = ZERO, ONE
        for definition in self.scope.definitions:
            values = self.scope.match(definition.args[0].symbol, name) if rest else None
            if values is not None and (share := self.scope.share(definition, values)):
                inside = Place(values | self.scope.focal, is_given=not definition.distinct)
                result, rest = result + share * self.value(definition.args[1], inside), rest - share
        return result + rest * self.scope.entry(name, node.shape)

    def _product(self, node: Node, left: Poly, right: Poly) -> Poly:
        (rows, shared), (_, columns) = shapes = [child.shape for child in node.args]
        if SCALAR in shapes or shared == "1":
            if node.shape == SCALAR:
                self._see_product(left, right)
            return left * right
        middle, row, column = axis("m", shared), axis("r", shared), axis("c", shared)
        if rows == columns == "1":
            self._see_product(substitute(left, {column: row}), right)
        return total([middle], substitute(left, {column: middle}) * substitute(right, {row: middle}))

    def _power(self, node: Node, place: Place) -> Poly:
        exponent, inside = self.value(node.args[1], place), node.args[0]
        fixed = exponent.constant
        if inside.op == "norm" and fixed and 0 < fixed <= MAX_EXPONENT and fixed % 2 == 0:
            self._see(vector := self.value(inside.args[0], place))
            return inner(vector, vector) ** (int(fixed) // 2)
        base = self.value(inside, place)
        if fixed is not None and fixed.denominator <= 2 and abs(fixed) <= MAX_EXPONENT:
            if fixed < 0:
                self._require(base, "!=", inside, place)
            if fixed.denominator == 2:
                self._require(base, ">=", inside, place)
            self._see(base)
            return self.scalars.power(self.scalars.root(base) if fixed.denominator == 2 else base, fixed.numerator)
        if self.scope.is_integer(exponent):
            defined = self.holds(Fact(exponent)) or self.holds(Fact(base, "!="))
        else:
            defined = self.holds(Fact(base, ">")) or (self.holds(Fact(base)) and self.holds(Fact(exponent, ">")))
        if not defined:
            raise MaybeUndefined(f"{latex(inside)} > 0")
        lone = base.lone
        if lone is not None and lone.kind == "power" and self.holds(Fact(lone.parts[0], ">")):
            base, exponent = lone.parts[0], lone.parts[1] * exponent
        return base if exponent == ONE else self.scalars.make("power", base, exponent)

    def _bind(self, node: Node, place: Place) -> tuple[Atom, Place]:
        taken = [each for letter in node.free_letters for each in place.values.get(letter, ZERO).free]
        index = unused("g", self.scope.span(range_of(node)), [*taken, *place.applied[1].free])
        # A given says nothing of the terms that its sum leaves out, so there each condition is proved.
        is_whole = not node.skipped and not any(map(is_indicator, node.body.args[:1]))
        values = {**place.values, node.index: Poly.of(index)}
        return index, Place(values, place.is_given and is_whole, place.applied)

    def _sum(self, node: Node, place: Place) -> Poly:
        index, inside = self._bind(node, place)
        body, count = self.value(node.args[0], inside), length(index.span)
        result = self.expectations.total([index], body)
        if node.body.op == "multiply" and is_indicator(node.body.body):
            weight, rest = (self.value(factor, inside) for factor in node.body.args)
            self.seen.selections[index, weight, rest] = None
            if node.shape == SCALAR and self.is_nonnegative(node.body.args[1], inside):
                self.assume(Fact(body))
                self.assume(Fact(rest - body))
        if node.skipped:
            skipped = self.scope.slot(as_slot(node.skipped[0]) or (), place.values)
            if not self.scope.is_within(skipped, index.span):
                raise Unsupported(f"the term that {latex(node)} skips may not be among its terms")
            result -= self.value(node.args[0], replace(inside, values={**place.values, node.index: skipped}))
            count -= 1
        self._see(body * count - result, *[body] * (node.shape != SCALAR))
        return result

    def _extreme(self, node: Node, place: Place) -> Poly:
        index, inside = self._bind(node, place)
        sign = 1 if node.op == "greatest" else -1
        body = self.value(node.body, inside) * sign
        for skipped in (self.scope.slot(as_slot(each) or (), place.values) for each in node.skipped):
            if not self.holds(Fact(length(index.span) - 2)):
                raise MaybeUndefined(latex(apply(">", node.last, node.first)))
            self.scalars.made |= dict.fromkeys(each for each in peak(index, -body).atoms if each.kind == "peak")
            body -= delta(Poly.of(index), skipped) * (body + peak(index, -body))  # the least term stands in for it
        value = peak(index, body)
        self.scalars.made |= dict.fromkeys(each for each in value.atoms if each.kind == "peak")
        return value * sign

    def _conditions(self, node: Node, place: Place) -> frozenset[Atom]:
        given = self.scope.conditions(node.conditions, place.values)
        self.seen.conditions |= {given: None} if given else {}
        return given

    def _expect(self, node: Node, place: Place) -> Poly:
        body = self.value(node.args[0], place)
        mean = self.expectations.expect(body, self._conditions(node, place))
        self._see(body - mean)
        return mean

    def _variance(self, node: Node, place: Place) -> Poly:
        given = self._conditions(node, place)
        self._see(centred := self.centred(self.value(node.args[0], place), given))
        return self.expectations.expect(inner(centred, centred), given)


def subscript_of(norm: Symbol) -> str:
    """With no braces and no font."""
    return re.sub(r"^_|[\s{}]|\\(math[a-z]+|text|boldsymbol)", "", str(norm))


def _in_pairs(product: Node) -> Node:
    """A product of three or more factors, as one of two."""
    front = product.over(*product.args[:-1])
    return product.over(replace(front, shape=shape_of(front) or SCALAR), product.args[-1])


def _has_root(node: Node) -> bool:
    if node.op == "power" and node.args[0].op == "norm" and node.args[1] == number(2):
        return _has_root(node.args[0].args[0])
    return node.op in ("norm", "abs", "sqrt") or any(map(_has_root, node.args))
