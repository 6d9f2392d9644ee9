"""An instance of a problem, with its sizes, numbers, coins and functions, and the values of formulas on it.

Every value is an array with one axis for each coin, then rows and columns. A value does not depend on the coins
along which it has length 1, so values with no coin in common are independent.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial, reduce
from itertools import combinations
from math import ceil, floor
from typing import Any

import numpy as np

from gametools.formulas.arithmetic import NumberSystem
from gametools.formulas.evaluation import NO_INDICES, Evaluator, IndexValues
from gametools.formulas.intervals import NoValue, ends
from gametools.formulas.operators import domain, expansion
from gametools.formulas.printing import latex
from gametools.formulas.tree import RELATIONS, SCALAR, UNINTERPRETED, Node, Shape, Symbol, as_slot, slot_of
from gametools.latex.problem import Given, Range, StepProblem, range_of

COINS = 8
FAIR = (Fraction(1, 2), Fraction(1, 2))
Array = np.ndarray[Any, Any]
Key = tuple[Symbol, str]
"""A name, and "" for its value or the part of a function that is meant."""
TERM = "the term "
"""How the part starts that is one value of an uninterpreted function."""
_HALF = Fraction(1, 2)
_MAX_NODES, _MAX_EXPONENT = 300_000, 500


class Rejected(NoValue):
    """This instance will not do."""


@dataclass(frozen=True)
class Plan:
    """``coupling`` says which coins the random names get that need not be independent.

    It is "none" (nothing is random), "own" (one each), "shared" (the first), or "tied" (the first two; and the
    others share coins where they may). A ``bent`` function has a second curvature on an interval.
    """

    sizes: dict[str, int]
    coupling: str = "none"
    chances: tuple[Fraction, ...] = FAIR
    bent: bool = False


def scalar(value: Any) -> Array:
    return np.full((1,) * (COINS + 2), value, dtype=object)


def coins_of(array: Array) -> set[int]:
    return {axis for axis in range(COINS) if array.shape[axis] > 1}


def each(function: Callable[..., Any], *arrays: Array) -> Array:
    with np.errstate(all="ignore"):  # no entry is a float, but libraries underneath leave the flags set
        return np.frompyfunc(function, len(arrays), 1)(*arrays)


@dataclass
class Instance:
    """Values are made by ``draw`` when first asked for."""

    plan: Plan
    draw: Callable[[Key], Any]
    values: dict[Key, Array] = field(default_factory=dict)

    def size(self, name: str) -> int:
        return int(name) if name.isdigit() else self.plan.sizes[name]

    def get(self, key: Key, shape: Shape = SCALAR, random: bool = False, avoided: set[str] | None = None) -> Array:
        """The value at ``key``. If ``random`` and with ``avoided``, it gets a coin that names of those stems lack."""
        if key not in self.values:
            coins = self._coins(avoided) if random and self.plan.coupling != "none" else set()
            lengths = [len(self.plan.chances) if axis in coins else 1 for axis in range(COINS)]
            self.values[key] = each(
                lambda _: self.draw(key), np.empty((*lengths, *map(self.size, shape)), dtype=object)
            )
        return self.values[key]

    def _coins(self, avoided: set[str] | None) -> set[int]:
        if avoided is None and self.plan.coupling != "own":
            return {0} if self.plan.coupling == "shared" else {0, 1}
        others = (a for key, a in self.values.items() if self.plan.coupling != "tied" or key[0].stem in (avoided or ()))
        taken = {coin for array in others if len(coins := coins_of(array)) == 1 for coin in coins}
        coin = min({*range(1, COINS + 1)} - taken)
        if coin >= COINS or len(self.plan.chances) ** coin > 128:
            raise Rejected
        return {coin}

    def mean(self, array: Array, kept: set[int] | None = None) -> Array:
        """The expectation, given the coins ``kept``."""
        for axis in coins_of(array) - (kept or set()):
            weights = np.array(self.plan.chances, dtype=object).reshape(
                [-1 if k == axis else 1 for k in range(COINS + 2)]
            )
            array = (array * weights).sum(axis=axis, keepdims=True)
        return array


def dot(first: Array, second: Array) -> Array:
    return (first * second).sum(axis=(-2, -1), keepdims=True)


class _Arrays(NumberSystem):
    """Arrays whose entries are in the arithmetic ``entries``."""

    def __init__(self, entries: NumberSystem) -> None:
        self.entries = entries

    def number(self, value: Fraction) -> Array:
        return scalar(value)

    def multiply(self, *factors: Array) -> Array:
        return reduce(_times, factors)

    def negate(self, value: Array) -> Array:
        return -value

    def reciprocal(self, value: Array) -> Array:
        return each(self.entries.reciprocal, value)

    def power(self, base: Array, exponent: Array) -> Array:
        return each(self.entries.power, base, _moderate(exponent))

    def root(self, value: Array, order: int) -> Array:
        return each(lambda entry: self.entries.root(entry, order), value)

    def exp(self, value: Array) -> Array:
        return each(self.entries.exp, _moderate(value))

    def log(self, value: Array) -> Array:
        return each(self.entries.log, value)

    def maximum(self, *values: Array) -> Array:
        return each(self.entries.maximum, *values)

    def dot(self, first: Array, second: Array) -> Array:
        return dot(first, second)

    def coordinates(self, vector: Array) -> list[Any]:
        return np.split(vector, vector.shape[-2], axis=-2)

    def length(self, vector: Array) -> Array:
        return self.absolute(vector) if vector.shape[-2] == 1 else super().length(vector)

    def transpose(self, matrix: Array) -> Array:
        return matrix.swapaxes(-1, -2)

    def compare(self, value: Array, relation: str) -> Any:
        """At every outcome. A vector is not 0 if some coordinate is not."""
        join = self.entries.some if relation == "!=" else self.entries.every
        outcomes = value.reshape(-1, value.shape[-2] * value.shape[-1])
        return self.entries.every([join([self.entries.compare(x, relation) for x in row]) for row in outcomes])

    def require(self, truth: Any) -> None:
        self.entries.require(truth)


def _times(left: Array, right: Array) -> Array:
    if (1, 1) in (left.shape[-2:], right.shape[-2:]):
        return left * right
    return (left[..., :, :, None] * right[..., None, :, :]).sum(axis=-2)


def _rounded(rounding: Callable[[Fraction], int], value: Any) -> Fraction:
    whole = set() if isinstance(value, Node) else {rounding(Fraction(end)) for end in ends(value)}
    if len(whole) != 1:
        raise Rejected
    return Fraction(*whole)


def _moderate(exponents: Array) -> Array:
    """A counterexample should have numbers that a reader can check."""
    if any(not isinstance(x, Node) and not -_MAX_EXPONENT <= ends(x)[0] <= _MAX_EXPONENT for x in exponents.flat):
        raise Rejected
    return exponents


class World(Evaluator):
    """The formulas of ``problem`` on an ``instance``, whose entries are in the arithmetic ``entries``.

    If it ``is_final``, no value of the instance changes any more, so each term is evaluated once.
    """

    def __init__(self, problem: StepProblem, instance: Instance, entries: NumberSystem, is_final: bool = False) -> None:
        super().__init__(_Arrays(entries))
        self._memory: dict[object, Array] | None = {} if is_final else None
        self.problem, self.instance, self.entries = problem, instance, entries
        self.work = 0
        self._members: dict[int, dict[Symbol, IndexValues]] = {}  # of each equation of the problem
        self._tables: dict[object, Key] = {}  # where each value of an uninterpreted function is kept
        self._wanted = "c", SCALAR  # the part that is being summed in a function's definition

    def concrete(self, symbol: Symbol, at: IndexValues) -> Symbol:
        """``symbol`` with numbers for its indices and counts."""
        if not symbol.slots:
            return symbol
        known = {**self.instance.plan.sizes, **at, "": 1}
        slots = (
            slot_of({**{n: c for n, c in slot if n not in known}, "": sum(known.get(n, 0) * c for n, c in slot)})
            for slot in symbol.slots
        )
        return Symbol(symbol.stem, tuple(slots))

    def whole(self, slot: Any, at: IndexValues) -> int:
        known = {**self.instance.plan.sizes, **at, "": 1}
        if not dict(slot).keys() <= known.keys():
            raise Rejected
        return sum(known[name] * count for name, count in slot)

    def values_of(self, limits: Range, at: IndexValues) -> range:
        return range(self.whole(limits[0], at), self.whole(limits[1], at) + 1)

    def assignments(self, part: Node | Given, at: IndexValues | None = None) -> Iterator[IndexValues]:
        """Every value of the free indices of ``part``, and of those that their limits name.

        A relation skips those that it says differ, and takes the focal client at its first value alone.
        """
        relation = part.terms[0] if isinstance(part, Given) and part.kind == "relation" else part
        distinct = relation.distinct if isinstance(relation, Node) else ()
        at, letters = at or {}, self.problem.free_indices(part)
        ranges = self.problem.ranges
        for letter in letters:
            letters += [
                n for ends in ranges[letter] for end in ends for n, _ in end if n in ranges and n not in letters
            ]
        waiting = [letter for letter in letters if letter not in at]
        if not waiting:
            yield from [at] * all(at[first] != at[second] for first, second in distinct)
            return
        ready = (k for k in waiting if not any(n in waiting for ends in ranges[k] for end in ends for n, _ in end))
        letter = next(ready, waiting[0])
        values = sorted({value for limits in ranges[letter] for value in self.values_of(limits, at)})
        for value in values[:1] if letter == self.problem.focal and isinstance(relation, Node) else values:
            yield from self.assignments(part, {**at, letter: value})

    def matching(self, equation: Node, symbol: Symbol) -> IndexValues | None:
        """The indices at which the name on the left of ``equation`` is the concrete ``symbol``."""
        stated = equation.args[0].symbol
        if stated.stem != symbol.stem:
            return None
        if id(equation) not in self._members:
            places = list(self.assignments(equation))
            self._members[id(equation)] = {self.concrete(stated, at): at for at in reversed(places)}
        return self._members[id(equation)].get(symbol)

    def value(self, node: Node, at: IndexValues = NO_INDICES) -> Any:
        """An array; for a relation, whether it holds at every outcome."""
        if self._memory is None or node.op in ("add", "multiply", "negate", "number", *RELATIONS):
            return self._value(node, at)
        key = node, self._wanted, *(each for each in at.items() if each[0] in node.free_letters)
        if key not in self._memory:
            self._memory[key] = self._value(node, at)
        return self._memory[key]

    def _value(self, node: Node, at: IndexValues) -> Any:
        self.work += 1
        if self.work > _MAX_NODES:
            raise Rejected
        if node.op == "power" and node.body.op == "norm" and (exponent := node.args[1].number) and exponent % 2 == 0:
            vector = self.value(node.body.body, at)  # with no root, it stays a fraction
            return self.arithmetic.power(dot(vector, vector), scalar(exponent / 2))
        value = super().value(node, at)
        return value + self._zero(node.shape) if node.index else value  # an empty sum has its shape too

    def members(self, node: Node, at: IndexValues) -> list[int]:
        skipped = [self.whole(as_slot(index), at) for index in node.skipped]
        return [member for member in self.values_of(range_of(node), at) if member not in skipped]

    def meaning(self, node: Node, at: IndexValues) -> Array:
        match node.op:
            case "number":
                return self._zero(node.shape) + node.number
            case "name":
                return self._name(node, at)
            case "function":
                return self.part(self.concrete(node.symbol, at), *self._wanted)
            case "call" | "gradient" | "projection":
                (point,) = node.args
                return self.applied(node.op, self.concrete(node.symbol, at), self.value(point, at), point.shape)
            case "expect" | "variance" | "covariance":
                coins = self._known_coins(node.conditions, at)
                arrays = [self.value(operand, at) for operand in node.operands]
                if node.op == "expect":
                    return self.instance.mean(arrays[0], coins)
                centred = [array - self.instance.mean(array, coins) for array in arrays]
                return self.instance.mean(dot(centred[0], centred[-1]), coins)
            case "identity":
                return self._zero(node.shape) + np.eye(self.instance.size(node.shape[0]), dtype=int).astype(object)
            case "sign":  # it is left undefined at 0, where authors differ
                x = self.value(node.body, at)
                return x * self.arithmetic.reciprocal(self.arithmetic.absolute(x))
            case "floor" | "ceiling":
                return each(partial(_rounded, floor if node.op == "floor" else ceil), self.value(node.body, at))
            case "other norm":  # any one norm will do, so long as it has all that the prover knows of norms
                x = self.value(node.body, at)
                return self.arithmetic.absolute(x) if x.shape[-2:] == (1, 1) else self.arithmetic.root(dot(x, x), 2)
        if node.op in UNINTERPRETED:
            return self._uninterpreted(node, at)
        if (expanded := expansion(node)) is None:
            raise Rejected
        for need in domain(node):
            self.entries.require(self.value(need, at))
        return self.value(expanded, at)

    def _uninterpreted(self, node: Node, at: IndexValues) -> Array:
        """A value of its own for each term at each outcome, but one value wherever the operands are the same."""
        points = [self.value(operand, at) for operand in node.args]
        outcomes = np.broadcast_shapes((1,) * COINS, *(point.shape[:COINS] for point in points))
        points = [np.broadcast_to(point, outcomes + point.shape[COINS:]) for point in points]
        function, total = self.concrete(node.symbol, at), self._zero(node.shape)
        is_random = any(self.problem.overlap(node.symbol, name) for name in self.problem.declared_random)
        places = [f"{letter} = {at[letter]}" for letter in sorted(node.free_letters & at.keys())]
        for count, outcome in enumerate(np.ndindex(outcomes), 1):
            label = ", ".join([f"{TERM}{latex(node)}", *places, *[f"outcome {count}"] * (max(outcomes) > 1)])
            operands = tuple((point.shape[COINS:], *point[outcome].flat) for point in points)
            key = self._tables.setdefault((node.op, function, node.shape, operands), (function, label))
            here = np.full((*outcomes, 1, 1), Fraction(0), dtype=object)
            here[outcome] = Fraction(1)
            total = total + here * self.instance.get(key, node.shape, is_random)
        return total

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
            return self.arithmetic.maximum(x - knot, scalar(Fraction(0)))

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
        self.entries.require(self.arithmetic.compare(array, relation))

    def member(self, symbol: Symbol, at: IndexValues) -> Array:
        """The value of the name ``symbol``, in the shape of its family."""
        family = [node for node in self.problem.nodes if node.op == "name" and node.symbol.stem == symbol.stem]
        shape = min(family, key=lambda node: node.symbol != symbol).shape if family else SCALAR
        return self.value(Node("name", symbol=symbol, shape=shape), at)

    def _name(self, node: Node, at: IndexValues) -> Array:
        known = {**self.instance.plan.sizes, **at}
        if node.symbol.stem in known and not node.symbol.slots and node.shape == SCALAR:
            return scalar(Fraction(known[node.symbol.stem]))
        symbol = self.concrete(node.symbol, at)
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
        is_separate = random and any(self.problem.overlap(name, node.symbol) for name in self.problem.separately_drawn)
        groups = [{name.stem for name in given.subjects} for given in self.problem.of_kind("independent")]
        listed = [group for group in groups if symbol.stem in group] or groups
        return self.instance.get((symbol, ""), node.shape, random, set().union(*listed) if is_separate else None)

    def _zero(self, shape: Shape) -> Array:
        return np.full((1,) * COINS + tuple(map(self.instance.size, shape)), Fraction(0), dtype=object)

    def _covers(self, stated: Symbol, symbol: Symbol) -> bool:
        return self.problem.overlap(self.concrete(stated, {}), symbol)

    def _known_coins(self, conditions: tuple[Node, ...], at: IndexValues) -> set[int]:
        """To condition on a value is to condition on its coins, if it differs at each of their outcomes."""
        arrays = [self.value(node, at) for node in conditions if node.op != "field"]
        for given in (given for node in conditions for given in self.problem.measurable(node)):
            arrays += [self.member(name, own) for own in self.assignments(given) for name in given.subjects]
        coins: set[int] = set()
        for array in arrays:
            coins |= coins_of(array)
            for first, second in combinations(array.reshape(-1, array.shape[-2] * array.shape[-1]), 2):
                self.require((first - second)[:, None], "!=")
        return coins
