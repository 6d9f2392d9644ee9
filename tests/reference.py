"""The game played from its definition, with none of the engines' code, in floats or in fractions.

Each round lists every set of clients present and every minibatch. Within one such draw all is linear in the state
and the additive noise, so a vector is held as its coefficients on those, (candidates, minibatches, d, variables), and
a product is averaged with their second moments.
"""

import itertools
import re
from fractions import Fraction

import numpy as np

FORMULAS = {"squared-norm": "norm2(m)", "distance": "norm2(m - mean)"}


def _joined(parts):
    leading = np.broadcast_shapes(*(part.shape[:-2] for part in parts))
    return np.concatenate([np.broadcast_to(part, leading + part.shape[-2:]) for part in parts], axis=-2)


def _inverse(matrix):
    size = len(matrix)
    rows = np.hstack([matrix, np.eye(size, dtype=int)])
    for index in range(size):
        pivot = rows[index] / rows[index, index]
        rows = rows - np.outer(rows[:, index], pivot)
        rows[index] = pivot
    return rows[:, size:]


class Reference:
    def __init__(self, scenario, members=(0,), number=float):
        self.game, self.payment, self.members, self.number = scenario.game, scenario.payment, tuple(members), number
        game, population, exactly = self.game, self.game.population, self.exactly
        self.count, self.size, self.steps = game.clients, game.dimension, exactly(game.step_sizes)
        self.identity, self.learners = exactly(np.eye(self.size)), population.learners
        self.draws = [[None] * game.local_steps] * self.count
        if self.learners is None:
            self.curvature = exactly(population.given.dense_curvature())
        else:
            rows = [exactly(own.features) for own in self.learners.rows.training]
            self.curvature = [x.T @ x / len(x) + number(self.learners.l2) * self.identity for x in rows]
            if batch := self.learners.batch_size:
                picks = itertools.product(*(range(len(x)) for x in rows for _ in range(game.local_steps * batch)))
                self.draws = np.reshape(list(picks), (-1, self.count, game.local_steps, batch)).transpose(1, 2, 0, 3)
        if game.rule.name == "score":
            given = self.payment.public_curvature
            self.believed = self.curvature if given is None else exactly(game.rule.curvature)
            carried, self.influence = self.identity, []
            for step in self.steps[::-1]:
                self.influence.insert(0, step * carried / self.count)
                carried = carried @ (self.identity - step * sum(self.believed) / self.count)

    def exactly(self, values):
        values = np.asarray(values, dtype=float)
        return values if self.number is float else np.vectorize(Fraction, otypes=[object])(values)

    def dot(self, left, right):
        terms = ((left @ self.moment) * right).sum(axis=(-2, -1))
        return terms.sum(axis=-1) / terms.shape[-1]

    def constant(self, vector):
        return self.exactly(vector)[..., None] * self.one

    def gradient(self, client, theta, picks):
        theta = theta - self.state["shifts"][client]
        if self.learners is None:
            return self.curvature[client] @ (theta - self.constant(self.game.population.given.anchors[client]))
        rows = self.learners.rows.training[client]
        x, y = (part if picks is None else part[picks] for part in (rows.features, rows.target))
        x = self.exactly(x)
        return x.mT @ (x @ theta - self.constant(y)) / x.shape[-2] + self.number(self.learners.l2) * theta

    def loss(self, client, theta):
        theta, population = theta - self.state["shifts"][client], self.game.population
        if self.learners is None:
            away = theta - self.constant(population.given.anchors[client])
            return self.dot(away, self.curvature[client] @ away) * self.number(population.loss_scale) / 2
        rows = (self.learners.rows.held_out or self.learners.rows.training)[client]
        errors = self.exactly(rows.features) @ theta - self.constant(rows.target)
        return (
            self.dot(errors, errors) / len(rows.target) + self.number(self.learners.l2) * self.dot(theta, theta)
        ) / 2

    def lay_out(self, feedback):
        """Name the variables: 1, the state's vectors, a feedback's memory, and the round's additive noise."""
        game, count, size = self.game, self.count, self.size
        scored, shifted = count * (game.rule.name == "score"), count * (game.prior_std > 0)
        shapes = {"one": (1, 1), "theta": (1, size), "velocity": (1, size), "previous": (1, size)}
        shapes |= {"totals": (scored, size), "sums": (scored, size), "shifts": (shifted, size)}
        shapes["memory"] = np.shape(feedback.update)[1:3] if feedback and feedback.update else (0, 0)
        shapes["noise"] = (count * game.local_steps, size)
        lengths = [int(np.prod(shape)) for shape in shapes.values()]
        basis = np.eye(sum(lengths), dtype=int).astype(self.steps.dtype)
        parts = zip(shapes.items(), np.split(basis, np.cumsum(lengths)[:-1]), strict=True)
        self.state = {name: list(part.reshape(*shape, len(basis))) for (name, shape), part in parts}
        self.one, noise, self.kept = self.state["one"][0], np.vstack(self.state["noise"]), list(shapes)[:-1]
        start = (self.one + self.exactly(game.start) @ self.state["theta"][0])[0]
        self.moment = np.outer(start, start)
        for client, shift in enumerate(self.state["shifts"]):
            self.moment = self.moment + shift.T @ shift * self.number(game.prior_std) ** 2 * (
                client not in self.members
            )
        if not shifted:
            self.kept.remove("shifts")
            self.state["shifts"] = [0] * count
        self.fresh = noise.T @ noise
        self.moment = (self.moment + self.fresh)[None, None]

    def truth(self, client, t):
        theta, total, noises = self.state["theta"][0], 0, self.state["noise"][client :: self.count]
        for picks, noise in zip(self.draws[client], noises, strict=True):
            gradient = self.gradient(client, theta - self.steps[t] * total, picks)
            gradient = gradient - self.number(self.game.proximal) * self.steps[t] * total
            total = total + gradient + self.number(self.game.population.noise_std[client]) * noise
        return total * self.unit(t)

    def unit(self, t):
        return self.steps[t] if self.game.message == "delta" else 1

    def react(self, feedback, t, truths, present):
        """The members' messages, and each block's x."""
        on_state, on_gradient = self.exactly(feedback.on_state[t]), self.exactly(feedback.on_gradient[t])
        width, sizes = self.size // len(on_state), range(1, len(self.members) + 1)
        cases = [case for size in sizes for case in itertools.combinations(self.members, size)]
        cases = cases if feedback.by_presence else [self.members]
        slots = [(case, member) for case in cases for member in case]
        case = tuple(each for each in self.members if each in present or not feedback.by_presence)
        seen, sent = [], {member: [] for member in case}
        for block in range(len(on_state)):
            own = np.s_[..., block * width : (block + 1) * width, :]
            read = [vector[own] for name in feedback.reads for vector in self.state[name]]
            seen.append(_joined([*read, *self.state["memory"][block : block + 1], self.one]))
            listed = on_state[block] @ seen[-1] + on_gradient[block] @ _joined([truths[j][own] for _, j in slots])
            for member in case:
                first = slots.index((case, member)) * width
                sent[member].append(listed[..., first : first + width, :])
        return {member: _joined(parts) for member, parts in sent.items()}, seen

    def charges(self, messages):
        text = self.payment.formula or FORMULAS.get(self.payment.rule, "0")
        text, total, count = re.sub(r"\b\d+\.?\d*", r"number('\g<0>')", text), sum(messages.values()), len(messages)
        names = {"dot": self.dot, "norm2": lambda vector: self.dot(vector, vector), "number": self.number}
        names |= {"N": self.number(count), "mean": total / count, "previous": self.state["previous"][0]}
        owed = {j: eval(text, names | {"m": m, "others": (total - m) / (count - 1)}) for j, m in messages.items()}
        return self.balanced(owed) if self.payment.balance else owed

    @staticmethod
    def balanced(owed):
        return {i: own - sum(q for j, q in owed.items() if j != i) / (len(owed) - 1) for i, own in owed.items()}

    def score(self, t, messages, following):
        """This round's part of the balanced S(r)/2."""
        owed, moved = {}, self.state["theta"][0] - self.constant(self.game.start)
        following["totals"], following["sums"] = [], []
        weight = self.number(self.payment.tau) * self.influence[t] + self.number(self.payment.floor) * self.identity
        for j, message in messages.items():
            report = message / self.unit(t) - self.believed[j] @ moved
            following["totals"].append(self.state["totals"][j] + self.influence[t] @ report)
            following["sums"].append(self.state["sums"][j] + report)
            owed[j] = self.dot(report, weight @ report) * self.number(self.game.population.loss_scale) / 2
        return self.balanced(owed)

    def last_payments(self, losses):
        everyone, y, sums = range(self.count), self.state["totals"], self.state["sums"]
        if self.payment.rule == "audited-groves":
            changes = [losses[j] - self.loss(j, self.constant(self.game.start)) for j in everyone]
            return [sum(changes) / self.count - own for own in changes]
        if self.game.rule.name != "score":
            return [0] * self.count
        pooled = (1 - self.number(self.payment.tau)) * _inverse(sum(self.influence))
        c = [[-self.dot(y[j], self.believed[j] @ y[k]) for k in everyone] for j in everyone]
        floor = self.number(self.payment.floor) / len(self.steps)
        owed = {j: (self.dot(y[j], pooled @ y[j]) - floor * self.dot(sums[j], sums[j]) + c[j][j]) / 2 for j in everyone}
        paid, pairs = self.balanced(owed), list(itertools.permutations(everyone, 2))
        for i, (j, k) in itertools.product(everyone, pairs):
            paid[i] = paid[i] + (c[j][k] if i == j else 0 if i == k else -c[j][k] / (self.count - 2))
        return [paid[i] * self.number(self.game.population.loss_scale) for i in everyone]

    def play_round(self, t, messages, seen, feedback):
        """The next state, and what those present pay."""
        game, following = self.game, dict(self.state)
        weights = self.exactly(np.ones(self.count) if game.weights is None else game.weights)
        aggregate = sum(weights[j] * m for j, m in messages.items()) / sum(weights[j] for j in messages)
        last_update = self.state["velocity"][0] * self.unit(max(t - 1, 0))  # momentum is kept on the messages
        velocity = (self.number(game.momentum) * last_update + aggregate) / self.unit(t)
        theta = self.state["theta"][0] - self.number(game.server_step) * self.steps[t] * velocity
        following |= {"theta": [theta], "velocity": [velocity], "previous": [aggregate]}
        if feedback and feedback.update:
            news = [np.split(each, len(seen), axis=-2) for each in (*(messages[j] for j in self.members), theta)]
            blocks = zip(self.exactly(feedback.update[t]), zip(seen, *news, strict=True), strict=True)
            following["memory"] = [update @ _joined(parts) for update, parts in blocks]
        paid = self.score(t, messages, following) if game.rule.name == "score" else {}
        if game.constants[t]:
            paid = {j: self.number(game.constants[t]) * q for j, q in self.charges(messages).items()}
        rows = [vector for name in self.kept for vector in following[name]]
        return _joined([*rows, 0 * np.vstack(self.state["noise"])]), paid

    def outcome(self, scalings, biases=None, feedback=None):
        """Utilities, losses and payments (candidates, N), for scalings (candidates, N, T) and biases (…, N, T, d)."""
        game, everyone, scalings = self.game, range(self.count), self.exactly(scalings)
        self.lay_out(feedback)
        payments, sets = 0 * scalings[..., 0], list(itertools.combinations(everyone, game.present))
        for t in range(game.rounds):
            truths, moment = [self.truth(j, t) for j in everyone], 0
            sent = [scalings[:, j, t, None, None, None] * truths[j] for j in everyone]
            if biases is not None:
                sent = [sent[j] + self.constant(biases[:, None, j, t]) for j in everyone]
            for present in sets:
                lies, seen = self.react(feedback, t, truths, present) if feedback else ({}, None)
                step, paid = self.play_round(t, {j: lies.get(j, sent[j]) for j in present}, seen, feedback)
                moments = step @ self.moment @ step.mT
                moment = moment + moments.sum(axis=1, keepdims=True) / (moments.shape[1] * len(sets))
                for j, amount in paid.items():
                    payments[:, j] += amount / len(sets)
            self.moment = moment + self.fresh
        losses = [self.loss(j, self.state["theta"][0]) for j in everyone]
        for j, amount in enumerate(self.last_payments(losses)):
            payments[:, j] += amount
        losses = np.transpose(losses)
        rewards = -losses if game.reward_weights is None else -losses @ self.exactly(game.reward_weights).T
        return rewards - payments, losses, payments

    def profile(self, profile=None, candidates=1):
        return np.broadcast_to(1.0 if profile is None else profile, (candidates, self.count, self.game.rounds)).copy()

    def outcome_of(self, witness, profile=None):
        scalings, biases = self.profile(profile), np.zeros((1, self.count, self.game.rounds, self.size))
        for member, part in zip(self.members, witness.parts, strict=True):
            scalings[0, member], biases[0, member] = part.scalings, part.bias or 0
        return [part[0] for part in self.outcome(scalings, biases, witness.feedback)]

    def of_noise(self, scalings):
        """What noise of norm 1 adds to the outcome, (members, T, 3, N), under everyone's ``scalings`` (N, T).

        The outcome is quadratic, so noise acts as a bias of ±1/√d does, in one coordinate after another.
        """
        shape = len(self.members), self.game.rounds, self.size
        units = np.eye(np.prod(shape)).reshape(-1, *shape)
        biases = np.zeros((2 * len(units) + 1, self.count, *shape[1:]))
        biases[1:, list(self.members)] = np.concatenate([units, -units])
        outcomes = np.stack(self.outcome(self.profile(scalings, len(biases)), biases), axis=1)
        return (outcomes[1:] - outcomes[0]).reshape(2, *shape, 3, self.count).mean(axis=(0, 3))

    def gain(self, witness, profile=None):
        """Over the members' own rows of the profile."""
        change = self.outcome_of(witness, profile)[0] - self.outcome(self.profile(profile))[0][0]
        return change[list(self.members)].sum()

    def gains(self, own, profile=None, biases=None):
        """For the members' scalings (candidates, members, T), and their biases (candidates, members, T, d)."""
        scalings, members = self.profile(profile, len(own) + 1), list(self.members)
        scalings[1:, members], added = own, None
        if biases is not None:
            added = np.zeros((*scalings.shape, self.size))
            added[1:, members] = biases
        totals = self.outcome(scalings, added)[0][:, members].sum(axis=1)
        return totals[1:] - totals[0]
