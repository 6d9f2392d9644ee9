"""A game's expected cost by brute force, sharing nothing with `derive`.

Each draw is its mean plus or minus its standard deviation, and Python evaluates the formulas at every outcome.
"""

import itertools
import re

import numpy as np

FUNCTIONS = {"sqrt": np.sqrt, "exp": np.exp, "log": np.log, "abs": abs, "max": max, "min": min}


def number(text, values):
    return float(eval(text.replace("^", "**"), {**FUNCTIONS, **values}))


class Enumeration:
    """``values`` has a number for each shared symbol, and an array for each per-player one."""

    def __init__(self, game, players, values):
        self.game, self.players, self.values = game, players, {"N": players, **values}
        self.draws = [(name, k) for name in game.get("random", {}) for k in range(players if name[-2:] == "_i" else 1)]
        self.signs = np.array(list(itertools.product([-1, 1], repeat=len(self.draws)))).T

    def cost(self, own, others=None):
        self.known = {}
        self.actions = [own, *(self.truthful(k) if others is None else others for k in range(1, self.players))]
        return float(np.mean(self.evaluate(self.game["cost"], 0)))

    def truthful(self, player=0):
        return self.evaluate(self.game["truthful"], player)

    def evaluate(self, text, i):
        code = re.sub(r"\b(sum|sum_others)\(", r"\1(lambda j: ", text.replace("^", "**"))
        code = re.sub(r"\b(\w+)_([ij])\b", r"get('\1_i', \2)", code)
        shared = {name: self.get(name, 0) for name in re.findall(r"\b\w+\b", code) if self.is_shared(name)}
        sums = {
            "sum": lambda term: sum(map(term, range(self.players))),
            "sum_others": lambda term: sum(term(j) for j in range(self.players) if j != i),
        }
        return eval(code, {**FUNCTIONS, **shared, **sums, "get": self.get, "i": i})

    def is_shared(self, name):
        return name[-2:] != "_i" and name in (*self.values, *self.game.get("random", {}), *self.game.get("define", {}))

    def get(self, name, k):
        if name in self.values:
            return self.values[name][k] if name[-2:] == "_i" else self.values[name]
        if name == self.game["action"]:
            return self.actions[k]
        if (name, k) not in self.known:
            if (name, k) in self.draws:
                mean, variance = (self.evaluate(self.game["random"][name][key], k) for key in ("mean", "variance"))
                self.known[name, k] = mean + np.sqrt(variance) * self.signs[self.draws.index((name, k))]
            else:
                self.known[name, k] = self.evaluate(self.game["define"][name], k)
        return self.known[name, k]

    def symbols(self, derivation, action):
        """The values of the symbols that results are written in."""
        point = {self.game["action"][:-1] + label: action for label in "i0"}
        for name, value in self.values.items():
            if name[-2:] == "_i":
                labels = {"i": value[0], "bar": value.mean(), "var": value.var(), **dict(enumerate(value))}
                point |= {f"{name[:-1]}{label}": each for label, each in labels.items()}
            else:
                point[name] = value
        for step in derivation.steps:
            if named := re.match(r"(others_\d+) stands for", step.explanation):
                others = [
                    {name[:-1] + "j": value[k] for name, value in self.values.items() if name[-2:] == "_i"}
                    for k in range(1, self.players)
                ]
                point[named[1]] = sum(number(step.text, point | other) for other in others)
        return point


def assert_agrees(game, derivation, seed):
    """Check every result at a random point where all symbols are between 0.2 and 1."""
    generator = np.random.default_rng(seed)
    players = game["players"] if isinstance(game["players"], int) else 3 + seed % 2
    values = {name: generator.uniform(0.2, 1, players if name[-2:] == "_i" else None) for name in game["symbols"]}
    brute, action = Enumeration(game, players, values), generator.uniform(0.5, 2)
    results = {name: number(text, brute.symbols(derivation, action)) for name, text in derivation.results.items()}

    def slope(brute, at, others=None):
        return (brute.cost(at + 1e-5, others) - brute.cost(at - 1e-5, others)) / 2e-5

    def assert_least(at, others=None):
        assert abs(slope(brute, at, others)) < 1e-6 * (1 + abs(brute.cost(at, others)))
        assert all(brute.cost(at + shift, others) > brute.cost(at, others) for shift in (-3, -0.1, 0.1, 3))

    assert np.isclose(results["expected_cost"], brute.cost(action))
    truth = brute.truthful()
    if "best_response" in results:
        assert_least(results["best_response"])
        assert np.isclose(results["gain"], brute.cost(truth) - brute.cost(results["best_response"]))
    if "threshold" in results:
        at_least = Enumeration(game, players, values | {game["constant"]: results["threshold"]})
        assert slope(at_least, truth) > -1e-6
        assert results["threshold"] == 0 or slope(at_least, truth) < 1e-6
    if "equilibrium" in results:
        assert_least(results["equilibrium"], results["equilibrium"])
