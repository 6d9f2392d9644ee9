"""Evaluate a tree on an instance, as it was written."""

from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from gametools.latex.indices import Range, range_of
from gametools.latex.problem import Problem
from gametools.latex.tree import RELATIONS, SCALAR, Given, Node, Shape, Symbol, as_slot, slot_of
from gametools.prover.steps.exact import Exact, Rejected
from gametools.prover.steps.refuting.instance import COINS, Array, Instance, coins_of, each, scalar

Indices = dict[str, int]
_HALF = Fraction(1, 2)
_MAX_NODES = 300_000


def dot(first: Array, second: Array) -> Array:
    return (first * second).sum(axis=(-2, -1), keepdims=True)


class Evaluator:
    def __init__(self, problem: Problem, instance: Instance, arithmetic: Exact) -> None:
        self.problem, self.instance, self.arithmetic = problem, instance, arithmetic
        self.work = 0
        self._members: dict[int, dict[Symbol, Indices]] = {}  # of each equation of the problem
        self._wanted = "c", SCALAR  # the part that is being summed in a function's definition

    def concrete(self, symbol: Symbol, at: Indices) -> Symbol:
        """``symbol`` with numbers for its indices and counts."""
        if not symbol.slots:
            return symbol
        known = {**self.instance.plan.sizes, **at, "": 1}
        slots = (
            slot_of({**{n: c for n, c in slot if n not in known}, "": sum(known.get(n, 0) * c for n, c in slot)})
            for slot in symbol.slots
        )
        return Symbol(symbol.stem, tuple(slots))

    def whole(self, slot: Any, at: Indices) -> int:
        known = {**self.instance.plan.sizes, **at, "": 1}
        if not dict(slot).keys() <= known.keys():
            raise Rejected
        return sum(known[name] * count for name, count in slot)

    def values_of(self, limits: Range, at: Indices) -> range:
        return range(self.whole(limits[0], at), self.whole(limits[1], at) + 1)

    def assignments(self, part: Node | Given, at: Indices | None = None) -> Iterator[Indices]:
        """Every value of the free indices of ``part``, and of those that their limits name.

        A relation skips those that it says differ, and takes the index that is singled out at its first value alone.
        """
        relation = part.terms[0] if isinstance(part, Given) and part.kind == "relation" else part
        apart = relation.value if isinstance(relation, Node) else ()
        at, letters = at or {}, self.problem.free_indices(part)
        ranges = self.problem.ranges
        for letter in letters:
            letters += [
                n for ends in ranges[letter] for end in ends for n, _ in end if n in ranges and n not in letters
            ]
        waiting = [letter for letter in letters if letter not in at]
        if not waiting:
            yield from [at] * all(at[first] != at[second] for first, second in apart)
            return
        ready = (k for k in waiting if not any(n in waiting for ends in ranges[k] for end in ends for n, _ in end))
        letter = next(ready, waiting[0])
        values = sorted({value for limits in ranges[letter] for value in self.values_of(limits, at)})
        for value in values[:1] if letter == self.problem.singled_out and isinstance(relation, Node) else values:
            yield from self.assignments(part, {**at, letter: value})

    def matching(self, equation: Node, symbol: Symbol) -> Indices | None:
        """The indices at which the name on the left of ``equation`` is the concrete ``symbol``."""
        stated = equation.args[0].value
        if stated.stem != symbol.stem:
            return None
        if id(equation) not in self._members:
            places = list(self.assignments(equation))
            self._members[id(equation)] = {self.concrete(stated, at): at for at in reversed(places)}
        return self._members[id(equation)].get(symbol)

    def truth(self, relation: Node, at: Indices) -> Any:
        """Whether ``relation`` holds at every outcome."""
        small, large = (self.value(side, at) for side in relation.ordered())
        gap, kind = large - small, RELATIONS[relation.op]
        outcomes = gap.reshape(-1, gap.shape[-2] * gap.shape[-1])
        join = self.arithmetic.some if kind == "distinct" else self.arithmetic.every
        return self.arithmetic.every([join([self.arithmetic.compare(x, kind) for x in row]) for row in outcomes])

    def value(self, node: Node, at: Indices) -> Array:
        self.work += 1
        if self.work > _MAX_NODES:
            raise Rejected
        if node.op in ("name", "sum", "expect", "variance", "power"):
            return getattr(self, "_" + node.op)(node, at)
        if node.op == "number":
            return self._zero(node.shape) + node.value
        arithmetic, args = self.arithmetic, [self.value(child, at) for child in node.args]
        match node.op:
            case "function":
                return self.part(self.concrete(node.value, at), *self._wanted)
            case "add":
                return reduce(np.add, args)
            case "negate":
                return -args[0]
            case "multiply" if SCALAR in (node.args[0].shape, node.args[1].shape):
                return args[0] * args[1]
            case "multiply":
                return (args[0][..., :, :, None] * args[1][..., None, :, :]).sum(axis=-2)
            case "divide":
                return args[0] * each(arithmetic.reciprocal, args[1])
            case "transpose":
                return args[0].swapaxes(-1, -2)
            case "dot":
                return dot(*args)
            case "covariance":
                return self.instance.mean(dot(*(array - self.instance.mean(array) for array in args)))
            case "norm" | "abs" if args[0].shape[-2] == 1:
                return each(arithmetic.maximum, args[0], -args[0])
            case "norm":
                return each(arithmetic.root, dot(args[0], args[0]))
            case "sqrt" | "exp" | "log":
                return each(getattr(arithmetic, "root" if node.op == "sqrt" else node.op), args[0])
            case "max" | "min":
                sign = 1 if node.op == "max" else -1
                return reduce(lambda a, b: each(arithmetic.maximum, a, b), [array * sign for array in args]) * sign
        return self.applied(node.op, self.concrete(node.value, at), args[0], node.args[0].shape)

    def part(self, function: Symbol, name: str, shape: Shape) -> Array:
        """A function is c + Σ (b x + h x²/2), and a bent one has curvature h + k between two knots. Θ is a box."""
        if name in ("k", "low", "high") and not self.instance.plan.bent:
            return scalar(Fraction(0))
        if body := self.problem.combinations.get(function.stem):
            if self.instance.plan.bent:
                raise Rejected
            self._wanted = name, shape
            return self.value(body, {})
        return self.instance.get((function, name), SCALAR if name == "c" else shape)

    def applied(self, op: str, function: Symbol, x: Array, shape: Shape) -> Array:
        def past(knot: Array) -> Array:
            return each(self.arithmetic.maximum, x - knot, scalar(Fraction(0)))

        if op == "projection":
            low, high = (self.part(function, name, shape) for name in ("from", "to"))
            self.require(high - low, ">=")
            return low + past(low) - past(high)
        h, b = self.part(function, "h", shape), self.part(function, "b", shape)
        value, slope = x * (b + h * x * _HALF) if op == "call" else x, b + h * x
        if self.instance.plan.bent:
            k, low, high = (self.part(function, name, shape) for name in ("k", "low", "high"))
            self.require(high - low, ">=")
            value = value + k * (past(low) * past(low) - past(high) * past(high)) * _HALF
            slope = slope + k * (past(low) - past(high))
        return slope if op == "gradient" else value.sum(axis=-2, keepdims=True) + self.part(function, "c", shape)

    def require(self, array: Array, relation: str) -> None:
        self.arithmetic.require(self.arithmetic.every([self.arithmetic.compare(x, relation) for x in array.flat]))

    def member(self, symbol: Symbol, at: Indices) -> Array:
        """The value of the name ``symbol``, in the shape of its family."""
        family = [node for node in self.problem.nodes if node.op == "name" and node.value.stem == symbol.stem]
        shape = min(family, key=lambda node: node.value != symbol).shape if family else SCALAR
        return self.value(Node("name", value=symbol, shape=shape), at)

    def _name(self, node: Node, at: Indices) -> Array:
        known = {**self.instance.plan.sizes, **at}
        if node.value.stem in known and not node.value.slots and node.shape == SCALAR:
            return scalar(Fraction(known[node.value.stem]))
        symbol = self.concrete(node.value, at)
        if (symbol, "") in self.instance.values:
            return self.instance.values[symbol, ""]
        for definition in self.problem.definitions:
            if (own := self.matching(definition, symbol)) is not None:
                return self.value(definition.args[1], own)
        random = any(self._covers(name, symbol) for name in self.problem.declared_random)
        random = random or any(
            self.problem.is_random(each.args[1]) and self.matching(each, symbol) is not None
            for each in self.problem.equations
        )
        random &= all(self.concrete(name, {}) != symbol for name in self.problem.declared_fixed)
        apart = random and any(self.problem.overlap(name, node.value) for name in self.problem.kept_apart)
        groups = [{name.stem for name in given.subjects} for given in self.problem.of_kind("independent")]
        listed = [group for group in groups if symbol.stem in group] or groups
        return self.instance.get((symbol, ""), node.shape, random, set().union(*listed) if apart else None)

    def _zero(self, shape: Shape) -> Array:
        return np.full((1,) * COINS + tuple(map(self.instance.size, shape)), Fraction(0), dtype=object)

    def _covers(self, stated: Symbol, symbol: Symbol) -> bool:
        return self.problem.overlap(self.concrete(stated, {}), symbol)

    def _power(self, node: Node, at: Indices) -> Array:
        base, exponent = node.args
        if base.op == "norm" and exponent.op == "number" and exponent.value % 2 == 0:
            vector = self.value(base.args[0], at)
            square = dot(vector, vector)
            return square if exponent.value == 2 else each(self.arithmetic.power, square, scalar(exponent.value / 2))
        return each(self.arithmetic.power, self.value(base, at), self.value(exponent, at))

    def _sum(self, node: Node, at: Indices) -> Array:
        skipped = [self.whole(as_slot(index), at) for index in node.args[3:]]
        terms = [
            self.value(node.args[0], {**at, node.value: k})
            for k in self.values_of(range_of(node), at)
            if k not in skipped
        ]
        return reduce(np.add, terms) if terms else self._zero(node.shape)

    def _known_coins(self, conditions: tuple[Node, ...], at: Indices) -> set[int]:
        """To condition on a value is to condition on its coins, if it differs at each of their outcomes."""
        arrays = [self.value(node, at) for node in conditions if node.op != "field"]
        for given in (given for node in conditions for given in self.problem.measurable(node)):
            arrays += [self.member(name, own) for own in self.assignments(given) for name in given.subjects]
        coins: set[int] = set()
        for array in arrays:
            coins |= coins_of(array)
            for first, second in combinations(array.reshape(-1, array.shape[-2] * array.shape[-1]), 2):
                self.arithmetic.require(
                    self.arithmetic.some([self.arithmetic.compare(x, "distinct") for x in first - second])
                )
        return coins

    def _expect(self, node: Node, at: Indices) -> Array:
        coins = self._known_coins(node.args[1:], at)
        return self.instance.mean(self.value(node.args[0], at), coins)

    def _variance(self, node: Node, at: Indices) -> Array:
        coins = self._known_coins(node.args[1:], at)
        array = self.value(node.args[0], at)
        centred = array - self.instance.mean(array, coins)
        return self.instance.mean(dot(centred, centred), coins)
