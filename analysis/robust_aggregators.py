"""How much of an independent search's gain `check` finds under aggregators that jump.

    python -m analysis.robust_aggregators one-round [games] [first seed]     against a grid
    python -m analysis.robust_aggregators ten-rounds [games] [first seed]    against CMA-ES with restarts

The independent side shares no code with gametools: it has its own aggregators, training loop and random numbers.
The search was tuned on seeds below `FIRST_SEED`.
"""

import sys
import time
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

import gametools as gt

FIRST_SEED = 2000
GRID_POINTS, NOTHING = 161, 1e-6
CHILDREN, JUDGING_REPLICATES, MOST_SCALING = 64, 10_000, 5
DEVIATIONS = {
    "any": {"messages": "any"},
    "biased": {"messages": "biased"},
    "scalings": {"scalings": [-MOST_SCALING, MOST_SCALING]},
}


def krum(messages):
    """With one tolerated liar. The clients are on the first axis, and the coordinates on the second."""
    scores = farthest = second = 0
    for other in messages:  # all but the two farthest count
        squares = np.sum((messages - other) ** 2, axis=1)
        scores = scores + np.minimum(second, squares)
        farthest, second = np.maximum(farthest, squares), np.maximum(second, np.minimum(farthest, squares))
    best = scores.argmin(axis=0)
    return np.take_along_axis(messages, best[None, None], axis=0)[0]


def weiszfeld(messages, steps=400):
    median = messages.mean(axis=0)
    for _ in range(steps):
        weights = 1 / np.sqrt(np.sum((messages - median) ** 2, axis=1, keepdims=True) + 1e-30)
        median = np.sum(weights * messages, axis=0) / weights.sum(axis=0)
    return median


AGGREGATORS = {"krum": krum, "geometric-median": weiszfeld}


@dataclass(frozen=True)
class Game:
    """Client 0 lies. Client i's loss is ½ Σ_k curvature_ik (θ_k − optimum_ik)², and training starts at 0."""

    aggregator: str
    optima: np.ndarray
    curvature: np.ndarray
    rounds: int = 1
    step: float = 1.0
    noise: float = 0.0
    constant: float = 0.0
    """Client 0 pays so much for its message's squared norm, less the mean of the others'."""
    lies: str = "any"

    def scenario(self, **simulation):
        clients = {"optima": self.optima, "curvature": self.curvature, "noise_std": self.noise}
        protocol = {"rounds": self.rounds, "step_size": self.step, "aggregator": self.aggregator}
        return gt.Scenario(clients, protocol, {"constant": self.constant}, DEVIATIONS[self.lies], simulation=simulation)

    def costs(self, lies, noises):
        """(K, R), for ``noises`` (T, N, d, 1, R), and in their precision.

        In ``lies`` (T, 2 + d, K), client 0 sends a multiple of its noise, one of its exact gradient, and a vector.
        """
        optima, curvature, lies = (each[..., None].astype(noises.dtype) for each in (self.optima, self.curvature, lies))
        optima, curvature, paid = optima[..., None], curvature[..., None], 0
        theta = np.zeros((optima.shape[1], lies.shape[-2], noises.shape[-1]), noises.dtype)
        for lie, noise in zip(lies, self.noise * noises, strict=True):
            gradients = curvature * (theta - optima)
            messages = gradients + noise
            messages[0] = lie[0] * noise[0] + lie[1] * gradients[0] + lie[2:]
            if self.constant:
                squares = np.sum(messages**2, axis=1)
                paid += self.constant * (squares[0] - squares[1:].mean(axis=0))
            theta = theta - self.step * AGGREGATORS[self.aggregator](messages)
        return np.sum(curvature[0] * (theta - optima[0]) ** 2, axis=0) / 2 + paid

    def gains(self, lies, noises):
        truth = np.zeros_like(lies[..., :1])
        truth[:, :2] = 1
        return self.costs(truth, noises) - self.costs(lies, noises)

    def noises(self, seed, replicates, precision=float):
        shape = self.rounds, *self.optima.shape, 1, replicates
        return np.random.default_rng(seed).standard_normal(shape, precision)


def one_round_game(aggregator, seed):
    generator = np.random.default_rng([seed, 1])
    optima = generator.uniform(
        -5, 5, (generator.integers(5, 8) if aggregator == "krum" else generator.integers(3, 7), 2)
    )
    return Game(aggregator, optima, np.ones_like(optima))


def grid_gain(game, points=GRID_POINTS):
    """The best report of an optimum in [−8, 8]²."""
    axis = np.linspace(-8, 8, points)
    reports = np.reshape(np.meshgrid(axis, axis), (2, -1))
    lies = np.concatenate([np.zeros_like(reports), -reports])[None]
    return game.gains(lies, game.noises(0, 1)).max()


def noisy_game(seed):
    """Under Krum. Half have unequal curvatures, and a third have payments."""
    generator = np.random.default_rng([seed, 10])
    optima = generator.normal(0, 3, (generator.integers(5, 9), generator.choice([2, 2, 3, 5])))
    curvature = generator.uniform(0.5, 1.5, optima.shape) if seed % 2 else np.ones_like(optima)
    noise, constant = (float(generator.choice(values)) for values in ([0.03, 0.1, 0.3, 1], [0, 0, 0.003]))
    return Game("krum", optima, curvature, 10, generator.uniform(0.1, 0.6), noise, constant, [*DEVIATIONS][seed % 3])


def cma(fitness, mean, spreads, generations, generator):
    """CMA-ES with the rank-μ update. It returns the average of its last means, as the ``fitness`` is noisy."""
    size, parents = len(mean), CHILDREN // 4
    weights = np.log(parents + 0.5) - np.log(np.arange(1, parents + 1))
    weights /= weights.sum()
    mass = 1 / (weights @ weights)
    path_rate, shape_rate = (mass + 2) / (size + mass + 5), min(4 * mass / ((size + 2) ** 2 + mass) + 0.02, 0.3)
    covariance, path, scale, means = np.diag(spreads**2), np.zeros(size), 1.0, []
    for _ in range(generations):
        draws = generator.standard_normal((CHILDREN, size))
        steps = draws @ np.linalg.cholesky(covariance).T
        best = np.argsort(-fitness(mean + scale * steps))[:parents]
        means.append(mean := mean + scale * weights @ steps[best])
        covariance += shape_rate * (steps[best].T * weights @ steps[best] - covariance)
        path = (1 - path_rate) * path + (path_rate * (2 - path_rate) * mass) ** 0.5 * weights @ draws[best]
        scale = min(scale * np.exp(path_rate / 2 * (np.linalg.norm(path) / size**0.5 - 1)), 3)
    return np.mean(means[-generations // 8 :], axis=0)


def evolved_lie(game):
    """Screen 3,000 simple lies, evolve from six starts, and polish the best: 2.4 million runs in all."""
    generator, dimension = np.random.default_rng(1), game.optima.shape[1]
    truth = np.array([1.0, 1.0] + [0.0] * dimension)
    free = {"any": slice(None), "biased": slice(2, None), "scalings": slice(1)}[game.lies]

    def lies_of(variables):
        lies = np.tile(truth, (len(variables), game.rounds, 1))
        lies[..., free] = variables.reshape(len(variables), game.rounds, -1)
        if game.lies == "scalings":
            lies[..., :2] = lies[..., :1].clip(-MOST_SCALING, MOST_SCALING)
        return np.moveaxis(lies, 0, -1)

    def fitness(replicates):
        return lambda variables: game.gains(lies_of(variables), game.noises(generator, replicates, np.float32)).mean(1)

    def ranked(variables, replicates):
        return np.array(variables)[np.argsort(-fitness(replicates)(np.array(variables)))]

    multiples = (
        generator.normal(0.7, 1.2, (3000, 2)) if game.lies == "scalings" else generator.integers(2, size=(3000, 2))
    )
    simple = np.hstack([multiples, generator.normal(0, generator.uniform(0, 5, (3000, 1)), (3000, dimension))])
    is_lying = np.arange(game.rounds) >= generator.choice([0, 0, 5, 8, 9], (3000, 1))
    screened = ranked(np.where(is_lying[..., None], simple[:, None], truth)[..., free].reshape(3000, -1), 16)
    spreads = np.tile(np.where(truth == 0, 1, 0.4 if game.lies == "scalings" else 0.2)[free], game.rounds)
    starts = zip(
        [*screened[[0, 0, 3, 20, 100]], np.tile(truth[free], game.rounds)], [0.3, 1, 0.5, 1, 0.6, 1.5], strict=True
    )
    summits = [cma(fitness(24), start, size * spreads, 120, generator) for start, size in starts]
    best = ranked([screened[0], *summits], 4096)[0]
    return lies_of(ranked([best, cma(fitness(128), best, 0.15 * spreads, 150, generator)], 4096)[:1])


def timed_check(game):
    start = time.process_time()
    return gt.check(game.scenario(), 0).clients[0], time.process_time() - start


def one_round_study(games=100, first=FIRST_SEED):
    """Games in which the grid gains nothing are passed over."""
    for aggregator in AGGREGATORS:
        drawn = (one_round_game(aggregator, seed) for seed in count(first))
        shares, seconds = [], []
        for game, best in islice(((game, best) for game in drawn if (best := grid_gain(game)) > NOTHING), games):
            found, spent = timed_check(game)
            shares.append(found.gain / best)
            seconds.append(spent)
        print(
            f"{aggregator}: check reaches 90% of the grid's gain in {np.sum(np.greater_equal(shares, 0.9))} of {games} "
            f"games, and {min(shares):.1%} at worst, in {np.mean(seconds):.2f} CPU seconds on average."
        )


def ten_round_study(games=20, first=FIRST_SEED):
    """Both lies are judged on fresh replicates. Ours is worse if it is lower by two standard errors of the gap."""
    worse = 0
    for seed in range(first, first + games):
        game = noisy_game(seed)
        theirs = game.gains(evolved_lie(game), game.noises(3, JUDGING_REPLICATES))
        found, spent = timed_check(game)
        ours = gt.evaluate(game.scenario(replicates=JUDGING_REPLICATES, seed=1), 0, witness=found.witness).gain
        is_worse = bool(ours < theirs.mean() - 2 * theirs.std() * (2 / JUDGING_REPLICATES) ** 0.5)
        worse += is_worse
        print(
            f"{seed} {game.lies:8} noise {game.noise:<4}: {ours:.4f} in {spent:.1f} s, against {theirs.mean():.4f}",
            "worse" * is_worse,
            flush=True,
        )
    print(f"check is worse in {worse} of {games} games.")


if __name__ == "__main__":
    {"one-round": one_round_study, "ten-rounds": ten_round_study}[sys.argv[1]](*map(int, sys.argv[2:]))
