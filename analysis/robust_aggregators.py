"""How much of an independent search's gain `check` finds under aggregators that jump.

    python -m analysis.robust_aggregators one-round [games]     against a grid
    python -m analysis.robust_aggregators ten-rounds [games]    against differential evolution

The independent side shares no code with gametools: it has its own aggregators, training loop and random numbers.
"""

import sys
import time
from dataclasses import dataclass

import numpy as np
from scipy.optimize import differential_evolution

import gametools as gt

GRID_POINTS, NOTHING = 161, 1e-6
FITTED_REPLICATES, JUDGING_REPLICATES, GENERATIONS = 96, 20_000, 200


def krum(messages):
    """With one tolerated liar. The clients are on the first axis, and the coordinates on the second."""
    squares = np.sort([np.sum((messages - own) ** 2, axis=1) for own in messages], axis=1)
    best = squares[:, : len(messages) - 2].sum(axis=1).argmin(axis=0)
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

    def scenario(self, messages="any"):
        clients = {"optima": self.optima, "curvature": self.curvature, "noise_std": self.noise}
        protocol = {"rounds": self.rounds, "step_size": self.step, "aggregator": self.aggregator}
        return gt.Scenario(clients, protocol, deviation={"messages": messages})

    def losses(self, lies, noises):
        """(K, R), for ``noises`` (T, N, d, 1, R).

        In ``lies`` (T, 2 + d, K), client 0 sends a multiple of its noise, one of its exact gradient, and a vector.
        """
        optima, curvature = self.optima[..., None, None], self.curvature[..., None, None]
        theta = np.zeros((optima.shape[1], lies.shape[-1], noises.shape[-1]))
        for lie, noise in zip(lies[..., None], self.noise * noises, strict=True):
            gradients = curvature * (theta - optima)
            messages = gradients + noise
            messages[0] = lie[0] * noise[0] + lie[1] * gradients[0] + lie[2:]
            theta = theta - self.step * AGGREGATORS[self.aggregator](messages)
        return np.sum(curvature[0] * (theta - optima[0]) ** 2, axis=0) / 2

    def gains(self, lies, noises):
        truth = np.zeros_like(lies[..., :1])
        truth[:, :2] = 1
        return self.losses(truth, noises) - self.losses(lies, noises)

    def noises(self, seed, replicates):
        return np.random.default_rng(seed).standard_normal((self.rounds, *self.optima.shape, 1, replicates))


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
    """Half have unequal curvatures."""
    generator = np.random.default_rng([seed, 10])
    optima = generator.uniform(-5, 5, (generator.integers(5, 7), 2))
    curvature = generator.uniform(0.5, 1.5, optima.shape) if seed % 2 else np.ones_like(optima)
    return Game("krum", optima, curvature, 10, generator.uniform(0.15, 0.5), generator.choice([0.1, 0.3, 1.0]))


def evolved_lie(game, messages):
    """Differential evolution over a vector for each round, and under "any" the two multiples too."""
    noises, is_free = game.noises(1, FITTED_REPLICATES), messages == "any"

    def lies_of(variables):
        lies = variables.reshape(game.rounds, -1, variables.shape[-1])
        return lies if is_free else np.concatenate([np.ones_like(lies), lies], axis=1)

    bounds = ([(0, 1.5)] * 2 * is_free + [(-12, 12)] * 2) * game.rounds
    # It starts from lies that are alike in every round, as few others are ever chosen.
    generator = np.random.default_rng(2)
    alike = np.tile(
        generator.uniform(*np.transpose(bounds[: len(bounds) // game.rounds]), (2000, len(bounds) // game.rounds)),
        game.rounds,
    )
    best = alike[np.argsort(-game.gains(lies_of(alike.T), noises).mean(axis=1))[:100]]
    found = differential_evolution(
        lambda variables: -game.gains(lies_of(variables), noises).mean(axis=1),
        bounds,
        init=best + 0.05 * generator.standard_normal(best.shape),
        maxiter=GENERATIONS,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        seed=generator,
    )
    return lies_of(found.x[:, None])


def timed_check(scenario):
    start = time.process_time()
    return gt.check(scenario, 0).clients[0], time.process_time() - start


def one_round_study(games=100):
    for aggregator in AGGREGATORS:
        shares, seconds = [], []
        for seed in range(games):
            game = one_round_game(aggregator, seed)
            (found, spent), best = timed_check(game.scenario()), grid_gain(game)
            shares.append(found.gain / best if best > NOTHING else np.nan)
            seconds.append(spent)
        print(
            f"{aggregator}: the grid gains in {np.isfinite(shares).sum()} of {games} games; check reaches under 90% of "
            f"that in {np.sum(np.less(shares, 0.9))}, and {np.nanmin(shares):.1%} at worst, "
            f"in {np.mean(seconds):.2f} CPU seconds on average."
        )


def ten_round_study(games=20):
    """Both lies are judged on fresh replicates. Ours is worse if it is lower by two standard errors of the gap."""
    worse = 0
    for seed in range(games):
        game, messages = noisy_game(seed), "any" if seed % 4 < 2 else "biased"
        theirs = game.gains(evolved_lie(game, messages), game.noises(3, JUDGING_REPLICATES))
        found, spent = timed_check(game.scenario(messages))
        judged = game.scenario(messages).replace({"simulation.replicates": JUDGING_REPLICATES, "simulation.seed": 1})
        ours = gt.evaluate(judged, 0, witness=found.witness).gain
        worse += ours < theirs.mean() - 2 * theirs.std() * (2 / JUDGING_REPLICATES) ** 0.5
        print(f"{seed:3} {messages:7} noise {game.noise}: {ours:.4f} in {spent:.1f} s, against {theirs.mean():.4f}")
    print(f"check is worse in {worse} of {games} games.")


if __name__ == "__main__":
    {"one-round": one_round_study, "ten-rounds": ten_round_study}[sys.argv[1]](*map(int, sys.argv[2:]))
