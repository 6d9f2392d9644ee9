"""Random games, each with a twin in plain Python that shares nothing with gametools.

A term is its text and a function of the world, i and j. The world maps (name, player) to a fraction.
"""

import itertools
import math
import operator
import random
import statistics
from fractions import Fraction

RELATIONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, "!=": operator.ne, ">": operator.gt}
OVER_PLAYERS = {"sum": sum, "product": math.prod, "max": max, "min": min, "median": statistics.median}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class Terms:
    def __init__(self, rng, players, names, is_anonymous, operations):
        self.rng, self.players, self.names = rng, players, names
        self.is_anonymous, self.operations = is_anonymous, operations

    def leaf(self, in_sum):
        name, kind = self.rng.choice(self.names), self.rng.random()
        if kind < 0.15:
            value = Fraction(self.rng.randint(-3, 6), self.rng.choice([1, 1, 2, 3]))
            return f"({value})", lambda w, i, j: value
        if kind < 0.25 and not self.is_anonymous:
            player = self.rng.randrange(self.players)
            return f"{name}_{player}", lambda w, i, j: w[name, player]
        if kind < 0.33 and not self.is_anonymous:
            return ("j", lambda w, i, j: Fraction(j)) if in_sum else ("i", lambda w, i, j: Fraction(i))
        if in_sum and kind < 0.8:
            return f"{name}_j", lambda w, i, j: w[name, j]
        return f"{name}_i", lambda w, i, j: w[name, i]

    def condition(self, depth, in_sum):
        (left, f), (right, g) = self.term(depth, in_sum), self.leaf(in_sum)
        sign = self.rng.choice([*RELATIONS])
        return f"{left} {sign} {right}", lambda *at: RELATIONS[sign](f(*at), g(*at))

    def term(self, depth, in_sum=False):
        if depth <= 0:
            return self.leaf(in_sum)
        kind = self.rng.choice(self.operations)
        if kind in ("count", *OVER_PLAYERS):
            body, f = self.condition(depth - 2, True) if kind == "count" else self.term(depth - 1, True)
            skips = self.players > 1 and self.rng.random() < 0.5
            combine = OVER_PLAYERS.get(kind, lambda truths: Fraction(sum(truths)))

            def over(w, i, j):
                return combine([f(w, i, k) for k in range(self.players) if not (skips and k == i)])

            return f"{kind}{'_others' * skips}({body})", over
        (first, f), (second, g) = self.term(depth - 1, in_sum), self.term(depth - self.rng.randint(1, 2), in_sum)
        if kind == "if":
            test, holds = self.condition(depth - 2, in_sum)
            return f"if({test}, {first}, {second})", lambda *at: f(*at) if holds(*at) else g(*at)
        if kind == "abs":
            return f"abs({first} - {second})", lambda *at: abs(f(*at) - g(*at))
        return f"({first} {kind} {second})", lambda *at: ARITHMETIC[kind](f(*at), g(*at))


def distribution(rng, size):
    weights = [rng.choice([0, 1, 2, 5]) for _ in range(size)]
    weights[rng.randrange(size)] += 1
    return [Fraction(weight, sum(weights)) for weight in weights]


class RandomGame:
    """The type t and the action a are "finite", or both run over "intervals" from 0 to 1.

    In a "mixed" game the types are finite, and the actions lie in an interval that may be open. c is a parameter.
    """

    def __init__(self, seed, kind="finite"):
        rng, self.kind = random.Random(seed), kind
        self.everyone = range(players := rng.choice([1, 2, 2, 3, 3, 4] if kind == "finite" else [2, 2, 3]))
        is_anonymous = rng.random() < 0.5
        operations = ["+", "-", "*", "if", "if", "abs", "sum", "max", "min", "median", "count"]
        operations += [] if kind == "intervals" else ["product", "/", "*"]
        terms = Terms(rng, players, ["t", "t", "a", "a", "a", "a", "c"], is_anonymous, operations)
        (worth, self._worth), (paid, self.payment) = terms.term(3 if kind == "finite" else 2), terms.term(2)
        self.costs = [Fraction(rng.choice([1, 1, 3]), 2) for _ in self.everyone]
        self.scale = Fraction(rng.randint(-2, 2), 2)
        self.sign, self.has_noise = rng.choice([1, -1]), rng.random() < 0.25
        self.epsilon = Fraction(rng.choice([0, 0, 1, 6]), 4)
        noise = " + (a_i*x_i - sum_others(x_j))^2" * self.has_noise
        self.tables = {
            "players": players,
            "utility" if self.sign > 0 else "cost": f"{worth}{noise} {'-' if self.sign > 0 else '+'} p_i",
            "payment": "p_i",
            "outside": f"({self.scale})*t_i",
            "epsilon": str(self.epsilon),
            "parameters": {"c_i": list(map(str, self.costs))},
            "random": {"x_i": {"mean": "t_i", "variance": 4}} if self.has_noise else {},
            "define": {"p_i": paid},
            "actions": {"a_i": {"truthful": "t_i"}},
            "types": {"t_i": {"low": 0, "high": 1}},
        }
        self.shifts = None
        if kind != "intervals":
            self._choose_finite_ranges(rng, is_anonymous)
        if kind == "mixed":
            low, high = rng.choice([(-1, 2), (0, 1), (0, None), (None, 1), (None, None)])
            ends = {key: f"t_i + ({end})" for key, end in (("low", low), ("high", high)) if end is not None}
            self.tables["actions"]["a_i"] = {"truthful": "1*t_i", **ends}
            shifts = map(Fraction, ("-40", "-1", "-1/2", "0", "1/7", "1/2", "1", "2", "40"))
            self.shifts = [x for x in shifts if (low is None or x >= low) and (high is None or x <= high)]
            self.shifts = self.shifts if players == 2 else [0, *rng.sample(self.shifts, 2)]

    def _choose_finite_ranges(self, rng, is_anonymous):
        pool = [Fraction(each, 2) for each in range(-2, 7)]
        self.values = [rng.sample(pool, rng.randint(1, 2 if len(self.everyone) > 3 else 3)) for _ in self.everyone]
        chances = [distribution(rng, len(own)) for own in self.values]
        if is_anonymous:
            self.values, chances = [self.values[0]] * len(chances), [chances[0]] * len(chances)
        types = [{"values": list(map(str, own))} for own in self.values]
        profiles = list(itertools.product(*self.values))
        self.is_joint = rng.random() < 0.3
        if self.is_joint:
            self.prior = dict(zip(profiles, distribution(rng, len(profiles)), strict=True))
            self.tables["joint"] = [{"t": list(map(str, x)), "probability": str(p)} for x, p in self.prior.items() if p]
        else:
            self.chances = [dict(zip(*pair, strict=True)) for pair in zip(self.values, chances, strict=True)]
            types = [own | {"probabilities": list(map(str, x))} for own, x in zip(types, chances, strict=True)]
        self.tables["types"] = {"t_i": types}
        if rng.random() < 0.3:
            self.shifts = [0, rng.choice([-1, 1, 2])]
            self.tables["actions"]["a_i"]["values"] = [f"t_i + ({shift})" for shift in self.shifts]

    def world(self, types, actions):
        return {
            (name, k): x
            for name, own in zip("tac", (types, actions, self.costs), strict=True)
            for k, x in enumerate(own)
        }

    def utility(self, i, types, actions):
        world, noise = self.world(types, actions), 0
        if self.has_noise:  # each draw is its mean plus or minus 2
            draws = list(itertools.product(*((t - 2, t + 2) for t in types)))
            noise = sum((actions[i] * x[i] - (sum(x) - x[i])) ** 2 for x in draws) / len(draws)
        return self.sign * (self._worth(world, i, None) + noise) - self.payment(world, i, None)

    def actions(self, i, own_type):
        return self.values[i] if self.shifts is None else [own_type + shift for shift in self.shifts]

    def beliefs(self, i, own_type):
        """The profiles of types that i finds possible, with their probabilities."""
        profiles = [each for each in itertools.product(*self.values) if each[i] == own_type]
        if self.is_joint:
            weights = [self.prior[each] for each in profiles]
        else:
            weights = [math.prod(self.chances[k][x[k]] for k in self.everyone if k != i) for x in profiles]
        return [(each, Fraction(w) / sum(weights)) for each, w in zip(profiles, weights, strict=True) if w]

    def lie(self, i, types, actions, action):
        """What i gains by that action in place of its type."""
        with_own = [[*actions[:i], own, *actions[i + 1 :]] for own in (action, types[i])]
        return self.utility(i, types, with_own[0]) - self.utility(i, types, with_own[1])

    def staying_out(self, i, types):
        return self.sign * self.scale * types[i] - self.utility(i, types, types)

    def receipts(self, types):
        return -sum(self.payment(self.world(types, types), i, None) for i in self.everyone)

    def gains(self):
        """For each claim, every point's gain, or None where it is undefined."""
        found = {"bic": [], "dsic": [], "ir": [], "budget": []}

        def record(claim, weighted, gain):
            try:
                found[claim].append(sum(weight * gain(*arguments) for arguments, weight in weighted))
            except ZeroDivisionError:
                found[claim].append(None)

        for types in itertools.product(*self.values):
            record("budget", [((types,), 1)], self.receipts)
            for actions in itertools.product(*(self.actions(k, types[k]) for k in self.everyone)):
                for i in self.everyone:
                    record("dsic", [((i, types, actions, actions[i]), 1)], self.lie)
        for i in self.everyone:
            for own in self.values[i]:
                beliefs = self.beliefs(i, own)
                record("ir", [((i, types), weight) for types, weight in beliefs], self.staying_out)
                for action in self.actions(i, own):
                    record("bic", [((i, types, types, action), weight) for types, weight in beliefs], self.lie)
        return found


def faults(game, result, samples=1_000):
    """Of the result of check."""
    if game.kind == "intervals":
        return list(_beaten_bounds(game, result, samples))
    return list(_disagreements(game, result) if game.kind == "finite" else _beaten_by_a_grid(game, result))


def _witness_point(game, witness):
    types = [witness.types_exact.get(f"t_{k}", 0) for k in game.everyone]
    return witness.player, types, [witness.actions_exact.get(f"a_{k}", 0) for k in game.everyone]


def _beaten_by_a_grid(game, result):
    for name, gains in game.gains().items():
        claim, gain = result.claims[name], max([0, *filter(None, gains)])
        if claim.upper_bound is not None and float(gain) > claim.upper_bound:
            yield f"{name}: {gain} passes {claim.upper_bound}"
        if None in gains and claim.verdict == "certified":
            yield f"{name}: it is certified, but undefined somewhere"
        if name in ("bic", "dsic") and claim.witness:
            i, types, actions = _witness_point(game, claim.witness)
            faced = [(x, x, w) for x, w in game.beliefs(i, types[i])] if name == "bic" else [(types, actions, 1)]
            if float(sum(w * game.lie(i, x, played, actions[i]) for x, played, w in faced)) != claim.gain:
                yield f"{name}: {claim.witness} does not gain {claim.gain}"


def _disagreements(game, result):
    for name, gains in game.gains().items():
        gain = max([0, *filter(None, gains)])
        verdict = "violated" if gain > game.epsilon else "inconclusive" if None in gains else "certified"
        claim = result.claims[name]
        if (claim.verdict, claim.gain_exact, claim.upper_bound_exact) != (verdict, gain, gain):
            yield f"{name}: {claim.verdict} at {claim.gain_exact}, and not {verdict} at {gain}"


def _beaten_bounds(game, result, samples):
    """The claims of a game with intervals whose bound some sampled point passes, or whose witness does not replay."""
    rng, players = random.Random(0), len(game.everyone)

    def point():
        """Ties and the ends of the ranges are common."""
        return [Fraction(rng.randint(0, n := rng.choice([1, 2, 6, 1009])), n) for _ in game.everyone]

    def mean(i, own, gain):
        """By the midpoint rule, on grids that are offset so that they meet no tie."""
        steps = 96 if players == 2 else 16
        axes = [[(s + 0.5 + (k + 1) * 1e-7) / steps for s in range(steps)] for k in game.everyone]
        axes[i] = [float(own)]
        return statistics.fmean(gain(types) for types in itertools.product(*axes))

    def value(name, i, types, actions):
        if name in ("dsic", "budget"):
            return game.lie(i, types, actions, actions[i]) if name == "dsic" else game.receipts(types)
        if name == "ir":
            return mean(i, types[i], lambda x: game.staying_out(i, x))
        return mean(i, types[i], lambda x: game.lie(i, x, x, float(actions[i])))

    for name, claim in result.claims.items():
        is_mean = name in ("bic", "ir")
        slack = (0.05 if players == 2 else 0.3) * is_mean  # the midpoint rule's error at a jump
        for _ in range(samples // 40 if is_mean else samples):
            at = rng.randrange(players), point(), point()
            if claim.upper_bound is not None and float(value(name, *at)) > claim.upper_bound + slack:
                yield f"{name}: {at} passes {claim.upper_bound}"
                break
        if claim.witness and abs(float(value(name, *_witness_point(game, claim.witness))) - claim.gain) > slack:
            yield f"{name}: {claim.witness} does not gain {claim.gain}"
