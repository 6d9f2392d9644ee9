"""Direct evaluation of the steps in `steps_cases`, in floats. It shares no code with the reader, prover or refuter.

A value is an array with a row for each outcome. Its worlds are wider than the refuter's: dimension and counts up to 4,
three-sided coins with unequal chances, rotated functions that are not quadratic, and projections onto balls.
"""

import ast
import itertools
import operator
import re
from fractions import Fraction

import numpy as np

VECTORS = {"x", "y", "z", "u", "v", "g", "best"}
TOLERANCE = 1e-7
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_SUMS = {"S": ("i", "N"), "Sj": ("j", "N"), "Others": ("j", "N"), "St": ("t", "T")}


def tree(text):
    return ast.parse(text, mode="eval").body


def free_indices(node):
    if isinstance(node, ast.Name):
        return {node.id} & {"i", "j", "t"}
    inner = set().union(*map(free_indices, ast.iter_child_nodes(node)))
    name = node.func.id if isinstance(node, ast.Call) else ""
    return (inner - set(_SUMS.get(name, "")[:1])) | ({"i"} if name == "Others" else set())


class World:
    """``values`` maps (name, index or None) to an array, and ``draw`` makes those that it lacks."""

    def __init__(self, sizes, chances, draw):
        self.sizes, self.chances, self.draw, self.values = sizes, chances, draw, {}
        self.F = self.dF = self.P = self.A = None

    def key(self, node, at):
        return (node.id, None) if isinstance(node, ast.Name) else (node.value.id, int(self.value(node.slice, at)[0, 0]))

    def mean(self, array, given=None):
        array = np.broadcast_to(array, (len(self.chances), array.shape[1]))
        if given is None or len(given) == 1:
            return (self.chances @ array)[None]
        weights = np.isclose(given[:, None], given[None], rtol=0, atol=1e-12).all(axis=2) * self.chances
        return weights @ array / weights.sum(axis=1, keepdims=True)

    def value(self, node, at):
        if isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id in self.sizes | at):
            return np.array([[node.value if isinstance(node, ast.Constant) else (self.sizes | at)[node.id]]], float)
        if isinstance(node, ast.Name | ast.Subscript):
            key = self.key(node, at)
            return self.values[key] if key in self.values else self.values.setdefault(key, self.draw(key))
        if isinstance(node, ast.UnaryOp):
            return -self.value(node.operand, at)
        if isinstance(node, ast.BinOp):
            return _OPERATORS.get(type(node.op), operator.pow)(self.value(node.left, at), self.value(node.right, at))
        if (name := node.func.id) in _SUMS:
            letter, count = _SUMS[name]
            terms = [self.value(node.args[0], at | {letter: k}) for k in range(1, self.sizes[count] + 1)]
            return sum(term * (name != "Others" or k != at["i"]) for k, term in enumerate(terms, 1))
        first, *rest = (self.value(argument, at) for argument in node.args)
        if name in ("n2", "norm", "dot"):
            return (first * (rest or [first])[0]).sum(axis=1, keepdims=True) ** (0.5 if name == "norm" else 1)
        if name == "Var":
            return self.mean(((first - self.mean(first)) ** 2).sum(axis=1, keepdims=True))
        if name in ("E", "Given"):
            return self.mean(first, *rest)
        return getattr(self if name in ("F", "dF", "P", "A") else np, name)(first)

    def assignments(self, node):
        letters = sorted(free_indices(node))
        ranges = (range(1, self.sizes["T" if letter == "t" else "N"] + 1) for letter in letters)
        return [dict(zip(letters, values, strict=True)) for values in itertools.product(*ranges)]

    def violation(self, relation):
        """By how much ``relation`` fails, relative to its sides; NaN where a term is undefined."""
        worst = []
        for at in self.assignments(relation):
            left, right = (self.value(side, at) for side in (relation.left, relation.comparators[0]))
            excess = {ast.LtE: left - right, ast.GtE: right - left, ast.Eq: abs(left - right)}[type(relation.ops[0])]
            worst.append((excess / (1 + abs(left) + abs(right))).max())
        return np.max(worst)


def is_relation(given):
    return "=" in given


def random_world(givens, rng):
    """A world in which the ``givens`` are meant to hold; `meets` checks that they do."""
    sizes = {name: int(rng.integers(1, 5)) for name in ("d", "N", "T")}
    random = [given.split()[1].split("[")[0] for given in givens if given.startswith("random")]
    own = [word for given in givens if given.startswith("independent") for word in given.split()[1:]]
    own += ["v"] * any("Given" in given for given in givens)
    coins = (sizes["N"] if "u[i]" in own else 2) if random else 0
    outcomes = np.array(list(itertools.product(range(3), repeat=coins)), int).reshape(3**coins, coins)
    chances = rng.dirichlet(np.ones(3))[outcomes].prod(axis=1)

    def numbers(*shape):
        return rng.normal(size=shape) * rng.choice([0.2, 1, 1, 4]) + rng.choice([0, 0, 1])

    def draw(key):
        name, member = key
        width = sizes["d"] if name in VECTORS else 1
        if name not in random or (member is None) == (f"random {name}[i]" in givens):
            return numbers(1, width)
        if f"{name}[i]" in own or name in own:
            return numbers(3, width)[outcomes[:, member - 1 if member else own.index(name)]]
        return numbers(len(chances), width)

    world = World(sizes, chances, draw)
    _add_functions(world, givens, rng, numbers)
    for relation in (tree(given) for given in givens if is_relation(given)):
        for at in world.assignments(relation):
            left, right = world.value(relation.left, at), world.value(relation.comparators[0], at)
            key = world.key(relation.left.args[0] if isinstance(relation.left, ast.Call) else relation.left, at)
            if isinstance(relation.ops[0], ast.Eq):
                world.values[key] = world.values[key] + right - left
            elif isinstance(relation.ops[0], ast.GtE):
                world.values[key] = np.maximum(left if rng.random() < 0.5 else abs(left), right.max())
            else:
                world.values[key] = np.minimum(
                    left, right.min() * rng.choice([1, 1 if right.min() < 0 else rng.random()])
                )
    return world


def _add_functions(world, givens, rng, numbers):
    d = world.sizes["d"]
    m, L = np.sort(rng.uniform(0.1, 3, 2))
    for name, value, stated in (("m", m, {"strong"}), ("L", L, {"smooth", "lipschitz"})):
        if stated & {*givens}:
            world.values[name, None] = np.array([[value]])
    high = L if "smooth" in givens else 8
    low = m if "strong" in givens else 0 if "minimum" in givens else -high
    ends = np.where(rng.random((2, d)) < 0.7, rng.choice([low, high], (2, d)), rng.uniform(low, high, (2, d)))
    far, bump, centre, tilt = ends[0], ends[1] - ends[0], numbers(d), numbers(d)
    turn = np.linalg.qr(rng.normal(size=(d, d)))[0]
    if "lipschitz" in givens:
        scale = L / np.linalg.norm(abs(bump) + abs(tilt))
        far, bump, tilt = 0 * far, bump * scale, tilt * scale
    if "minimum" in givens:
        best = (world.value(tree("best"), {}) @ turn)[0]
        tilt = -far * best - bump * np.tanh(best - centre)

    def value(s):
        return far * s**2 / 2 + bump * np.logaddexp(s - centre, centre - s) + tilt * s

    world.F = lambda x: value(x @ turn).sum(axis=1, keepdims=True)
    world.dF = lambda x: (far * (x @ turn) + bump * np.tanh(x @ turn - centre) + tilt) @ turn.T
    radius, matrix = rng.uniform(0.1, 3), numbers(d, d)
    world.P = lambda x: (
        centre + (x - centre) / np.maximum(np.linalg.norm(x - centre, axis=1, keepdims=True) / radius, 1)
    )
    world.A = lambda x: x @ (matrix + matrix.T * ("symmetric" in givens))


def reported_world(counterexample):
    """The world that a refuted step's ``counterexample`` describes, read from its text."""
    sizes = {name: int(counterexample.get(name, "1")) for name in "dNT" if "/" not in counterexample.get(name, "")}
    coins = counterexample.get("coins", "0, with chances 1")
    each = [float(Fraction(text)) for text in coins.split("chances ")[1].split(", ")]
    count = int(re.match(r"\d+", coins)[0])
    outcomes = np.array(list(itertools.product(range(len(each)), repeat=count)), int).reshape(len(each) ** count, count)

    def numbers(text):
        return [float(Fraction(word)) for word in re.findall(r"-?\d+(?:/\d+)?", text)]

    def draw(key):
        name = {"best": "x^{*}"}.get(key[0], key[0]) + ("" if key[1] is None else f"_{{{key[1]}}}")
        if name not in counterexample:  # nothing that was evaluated depends on it
            return np.zeros((1, sizes["d"] if key[0] in VECTORS else 1))
        listed, _, used = counterexample[name].partition(" (by coin")
        rows = np.array([numbers(option) for option in listed.split(" or ")])
        places = [outcomes[:, int(coin) - 1] for coin in numbers(used)]
        return rows[np.ravel_multi_index(places, [len(each)] * len(places))] if places else rows

    world = World(sizes, np.array(each)[outcomes].prod(axis=1), draw)
    formula = counterexample.get("F(x)", "0").replace("^", "**").replace("max", "maximum")
    formula = re.sub(r"(?<=\d) (?=[xm])", " * ", formula)
    formula = re.sub(r"x(?:_(\d))?\b(?<!max)", lambda match: f"x[:, {int(match[1] or 1) - 1}]", formula)
    world.F = lambda x: (eval(formula, {"x": x, "maximum": np.maximum}) + np.zeros(len(x)))[:, None]
    steps = 1e-6 * np.eye(sizes["d"])
    world.dF = lambda x: np.hstack([world.F(x + step) - world.F(x - step) for step in steps]) / 2e-6
    box = np.reshape(numbers(counterexample.get(r"\Pi", "0 0")), (-1, 2))
    world.P = lambda x: np.clip(x, *box.T)
    world.A = lambda x: x @ np.reshape(numbers(counterexample["A"]), (sizes["d"],) * 2).T
    return world


def meets(world, givens, tolerance):
    """Whether the ``givens`` hold in ``world``; those on F and A are tried at a few hundred pairs of points."""
    if not all(world.violation(tree(given)) <= tolerance for given in givens if is_relation(given)):
        return False
    for names in (given.split()[1:] for given in givens if given.startswith("independent")):
        arrays = [world.value(tree(name), at) for name in names for at in world.assignments(tree(name))]
        events = [np.isclose(array, array[0]).all(axis=1) * np.ones(len(world.chances)) for array in arrays]
        if not np.isclose(world.chances @ np.prod(events, axis=0), np.prod([world.chances @ e for e in events])):
            return False
    tests = {
        "smooth": "norm(dF(x) - dF(y)) <= L * norm(x - y)",
        "strong": "dot(dF(x) - dF(y), x - y) >= m * n2(x - y)",
        "minimum": "F(x) >= F(best)",
        "lipschitz": "abs(F(x) - F(y)) <= L * norm(x - y)",
        "symmetric": "dot(x, A(y)) == dot(y, A(x))",
    }
    kept = dict(world.values)
    world.values["x", None], world.values["y", None] = np.random.default_rng(0).normal(0, 3, (2, 300, world.sizes["d"]))
    holds = all(world.violation(tree(test)) <= max(tolerance, 1e-9) for word, test in tests.items() if word in givens)
    world.values = kept
    return holds
