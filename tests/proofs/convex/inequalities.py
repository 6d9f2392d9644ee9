"""Each inequality of the proof, tried at many points. A function returns its largest excess, which must be ≤ 0.

A search for lies seldom notices a dropped term, as other steps leave slack. These notice.
"""

from functools import cached_property

import numpy as np

from gametools.proofs.convex.bound import stages
from gametools.proofs.convex.conditions import held_out_losses, training_losses
from gametools.proofs.convex.outward import IntervalArray
from gametools.proofs.convex.reach import budget_within, drift_and_leverage, reach_of
from gametools.proofs.convex.recursion import BackwardStep, Reward
from gametools.proofs.convex.truthful import truthful_path
from tests.proofs.convex.games import losses, play, play_round, reward

HUGE = 1e4
REFERENCE_ERROR = 1e-9
"""The plain simulator rounds too, and its Hessians are differences."""


def excess(left, right, size=0):
    return float(np.max((left - right) / (1 + np.abs(right) + size), initial=-np.inf)) - REFERENCE_ERROR


def length(vectors):
    return np.linalg.norm(vectors, axis=-1)


def directions(rng, *shape):
    """Unit vectors, a hair short so that rounding never takes a multiple out of its ball."""
    vectors = rng.normal(size=shape)
    return vectors / length(vectors)[..., None] * (1 - 1e-11)


def random_scalings(rng, actions, *shape):
    """Truth, flips, and small to huge changes either way."""
    changes = rng.choice([0, 1, 1, -1], shape) * 10 ** (rng.uniform(-3, 1, shape) + rng.choice([0, 0, 3], shape))
    return actions.capped(HUGE).nearest(rng.choice([1, 1, 1, -1], shape) * (1 + changes))


class GainProof:
    def __init__(self, game, client, seed=0, points=300):
        self.game, self.client, self.rng, self.points = game, client, np.random.default_rng(seed), points
        self.losses = training_losses(game)
        self.path = truthful_path(self.losses, game.start, game.step_sizes, game.domain)
        self.reward = Reward.of(game, client, held_out_losses(game) or self.losses, self.path.final)
        self.truthful, self.models, self.stepped = (
            part[..., 0, :] if part.ndim > 1 else part[0] for part in self.run()
        )

    def run(self, scalings=None):
        return play(self.game, self.client, np.ones((1, self.game.rounds)) if scalings is None else scalings)

    @cached_property
    def reach(self):
        return reach_of(self.game, self.client, self.path, self.reward)

    @cached_property
    def stages(self):
        return list(stages(self.game, self.client))[::-1]

    @property
    def bound(self):
        return max(self.stages[0].cost_to_go.values[0], 0)

    def changes(self, number):
        """A round, distances r at and inside the balls' edges, δ of those lengths, Δd (points, N, d) and E."""
        played, edges = self.path.rounds[number], self.path.rounds[number].expansion.radii[:-1]
        distances = np.sort([*np.repeat(edges, 8), *10 ** self.rng.uniform(-2, 2, self.points)])
        delta = distances[:, None] * directions(self.rng, len(distances), self.game.dimension)
        return played, distances, delta, *self.gradient_changes(number, delta)

    def gradient_changes(self, number, delta):
        theta = self.models[number]
        change = (
            losses(self.game, theta + delta)[1] - losses(self.game, theta)[1] - self.losses.convexity * delta[:, None]
        )
        return change, np.sum(change * delta[:, None], axis=-1)

    def linear_changes(self, number, delta):
        """∇²f_j δ, by a central difference of fourth order."""
        step = 1e-3 / length(delta)[:, None]
        at = [self.gradient_changes(number, times * step * delta)[0] for times in (2, 1, -1, -2)]
        return (8 * (at[1] - at[2]) - (at[0] - at[3])) / (12 * step[..., None])

    def curvature_excess(self, number):
        """‖Δd_j‖² ≤ H_j E_j on each ball and everywhere, the same for the mean, and ‖∇f_j‖ ≤ L."""
        played, distances, delta, change, energy = self.changes(number)
        expansion, ball = played.expansion, played.expansion.ball_of(distances)
        each, mean = length(change) ** 2, length(change.mean(1)) ** 2
        theta = self.models[number] + delta
        slopes = length(losses(self.game, theta)[1] - self.losses.convexity * theta[:, None])
        return max(
            excess(each, expansion.curvatures.T[ball] * energy),
            excess(each, self.losses.smoothness * energy),
            excess(mean, expansion.mean_curvature[ball] * energy.mean(1)),
            excess(mean, self.losses.mean_smoothness * energy.mean(1)),
            excess(slopes, self.losses.gradient_bound or slopes),
        )

    def remainder_excess(self, number):
        """K, for any vectors and weights."""
        played, distances, delta, change, energy = self.changes(number)
        vectors = self.rng.normal(size=change.shape[1:])
        weights = self.rng.normal(size=(8, len(played.expansion.radii), self.game.clients)) * 0.3
        weights = np.concatenate([weights, -np.abs(weights), -30 * np.abs(weights), 0 * weights[:1]])
        ball = played.expansion.ball_of(distances)
        beyond_linear = np.sum((change - self.linear_changes(number, delta)) * vectors, axis=(1, 2))
        bound = played.expansion.remainder(IntervalArray.of(vectors), weights[:, : ball[-1] + 1], distances)
        return excess(beyond_linear + np.sum(weights[:, ball] * energy, axis=-1), bound, 100 * distances)

    def contraction_excess(self, number):
        """A truthful step leaves at most y, and the round's gain less λ·δ is at most −Cn₀² + K + νcE."""
        played, distances, delta, change, energy = self.changes(number)
        game, ones = self.game, np.ones(len(delta))
        step = BackwardStep(played, self.client, game.constants[number], self.rng.normal(size=game.dimension))
        received, stepped, _ = play_round(game, self.client, number, self.models[number] + delta, ones)
        received -= play_round(game, self.client, number, self.models[number], ones[0])[0]
        moved = stepped - self.stepped[number]
        taken = step.contraction_rates[played.expansion.ball_of(distances)] * energy.mean(1)
        prices = np.append(0, np.geomspace(0.01, 100, 5))
        gained = received + moved @ step.following_costate - delta @ step.costate.middle
        bound = step.remainder(prices, distances) + prices[:, None] * taken + step.costate.error * distances
        return max(
            excess(length(moved) ** 2 + taken, (played.contraction.high * distances) ** 2),
            excess(gained + game.constants[number] * length(change[:, self.client]) ** 2, bound, distances**2),
        )

    def reward_excess(self):
        distances = 10 ** self.rng.uniform(-2, 2, self.points)
        delta = distances[:, None] * directions(self.rng, self.points, self.game.dimension)
        final = self.models[-1]
        change = reward(self.game, self.client, final + delta) - reward(self.game, self.client, final)
        return max(
            excess(change - delta @ self.reward.gradient.middle, self.reward.remainder(distances)),
            excess(change, self.reward.change(distances)),
        )

    def last_stage_excess(self):
        final, (costate, value) = self.models[-1], self.stages[-1]
        delta = value.nodes[:, None] * directions(self.rng, len(value.nodes), self.game.dimension)
        change = reward(self.game, self.client, final + delta) - reward(self.game, self.client, final)
        return excess(change - delta @ costate, value.values)

    def round_excess(self, number):
        """The recursion's own inequality, at random states and lies within reach."""
        game, (now, later) = self.game, self.stages[number : number + 2]
        distances = self.rng.choice(now.cost_to_go.nodes, self.points)
        delta = distances[:, None] * directions(self.rng, self.points, game.dimension)
        scalings = random_scalings(self.rng, game.actions, 40, self.points)
        received, stepped, after = play_round(game, self.client, number, self.models[number] + delta, scalings)
        received -= play_round(game, self.client, number, self.models[number], np.float64(1))[0]
        after = after - self.models[number + 1]
        left = received + after @ later.costate + later.cost_to_go(length(after)) - delta @ now.costate
        within = length(stepped - self.stepped[number]) <= self.reach.stepped[number]
        return excess(np.where(within, left, -np.inf), now.cost_to_go(distances))

    def budget_excess(self):
        """The two inequalities behind the reach, which hold for every strategy, gaining or not."""
        game, client = self.game, self.client
        if not game.constants.all():
            return -np.inf
        scalings = random_scalings(self.rng, game.actions, self.points, game.rounds)
        scalings[::2] = scalings[::2, :1]
        utilities, models, stepped = self.run(scalings)
        sizes = length(losses(game, models[:-1])[1][:, :, client]).T
        cost = (np.maximum(np.abs(scalings) - 1, 0) * sizes) ** 2 @ game.constants
        budget = budget_within(game, client, self.path, self.reward, length(models - self.models[:, None]).max(axis=0))
        drift, leverage = drift_and_leverage(game, client, self.path)
        return max(
            excess(utilities - self.truthful + cost, budget, cost),
            excess(length(stepped - self.stepped[:, None]).max(axis=0), drift + np.sqrt(leverage * cost)),
        )

    def search(self, generations=12, population=60):
        """The best gain found, and the excess of any gaining strategy over the reach.

        It starts from single, late, lasting and random lies of all sizes, and keeps mutating the best.
        """
        rng, rounds, actions = self.rng, self.game.rounds, self.game.actions.capped(HUGE)
        when = np.arange(rounds) - rng.integers(rounds, size=(population, 1))
        last = np.broadcast_to(np.arange(rounds) == rounds - 1, when.shape)
        sizes = random_scalings(rng, actions, population, 1)
        shaped = [np.where(shape, sizes, 1.0) for shape in (when == 0, last, when >= 0, when <= 0)]
        scalings = np.vstack([np.ones((1, rounds)), *shaped, random_scalings(rng, actions, population, rounds)])
        best, beyond = 0.0, -np.inf
        for _ in range(generations):
            with np.errstate(all="ignore"):
                utilities, models, stepped = self.run(scalings)
            gains = np.where(np.isfinite(utilities), utilities - self.truthful, -np.inf)
            best, gaining = max(best, gains.max()), gains > REFERENCE_ERROR
            beyond = max(
                beyond,
                excess(length(models[:, gaining] - self.models[:, None]), self.reach.models[:, None]),
                excess(length(stepped[:, gaining] - self.stepped[:, None]), self.reach.stepped[:, None]),
            )
            parents = scalings[np.argsort(-gains)[:6]]
            children = np.repeat(parents, population, axis=0)
            spread = 10 ** rng.uniform(-3, 0.3, (len(children), 1)) * (rng.random(children.shape) < 0.5)
            children = children + spread * np.maximum(np.abs(children), 0.1) * rng.normal(size=children.shape)
            children = np.where(rng.random(children.shape) < 0.03, -children, children)
            scalings = np.vstack([parents, actions.nearest(children)])
        return best, beyond
