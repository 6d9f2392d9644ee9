"""Small random games on which an inequality can be tested with no sampling error.

    g_i(θ) = H_i (θ − μ_i) ± (v_i + J_i θ),   Θ = a ball,   client 0 deviates

Each sign is a fair coin, and every sequence of coins is played, so means are exact. Unlike the
engines, this couples two paths on the same coins and lets the noise depend on θ (D > 0). L, σ, ζ
and ρ are measured on the points visited, which is all that the proofs use and the hardest test.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from gametools.base.arrays import Array
from gametools.game.domains import Ball
from gametools.game.losses import Quadratics
from gametools.paper.mean_game import rule_one
from gametools.paper.setting import Setting


def power(vectors: Array) -> Array:
    return np.sum(vectors**2, axis=-1)


def random_quadratics(generator: np.random.Generator, clients: int, dimension: int) -> Quadratics:
    rotations = np.linalg.qr(generator.normal(size=(clients, dimension, dimension))).Q
    eigenvalues = 1 + generator.choice([0, 0.3, 3]) * generator.random((clients, 1, dimension))
    optima = generator.normal(size=dimension) + generator.choice([0.1, 2]) * generator.normal(size=(clients, dimension))
    return Quadratics.around(optima, (rotations * eigenvalues) @ rotations.mT)


@dataclass(frozen=True, eq=False)
class Run:
    models: Array
    """(T + 1, coin sequences, d)."""
    gradient_powers: Array
    """E‖g_i‖², (T, N); so are the next two."""
    distortions: Array
    charges: Array
    """Rule (1)'s expected payments at C = 1."""
    loss: Array
    """Client 0's, for each coin sequence."""


class Trial:
    def __init__(self, generator: np.random.Generator, dimension: int) -> None:
        self.generator = generator
        self.clients, self.rounds = int(generator.integers(2, 4)), int(generator.integers(1, 4))
        self.losses = random_quadratics(generator, self.clients, dimension)
        self.domain = Ball(generator.choice([0.3, 3, 10]))
        self.start = self.domain.project(generator.normal(size=dimension))
        self.steps = generator.uniform(0.02, 1.2, self.rounds) / self.losses.eigenvalues.max()
        self.offsets = generator.choice([0, 0.3, 2]) * generator.normal(size=(self.clients, dimension))
        self.slopes = generator.choice([0, 0.5]) * generator.normal(size=(self.clients, dimension, dimension))
        coins = np.array(list(itertools.product((-1.0, 1.0), repeat=self.rounds * self.clients)))
        self.coins = coins.reshape(-1, self.rounds, self.clients, 1).swapaxes(0, 1)

    def truthful(self) -> Array:
        return np.ones((self.rounds, self.clients))

    def lies(self, liars: int = 1, flips: bool = False) -> Array:
        """Scalings (T, N): at least 1 in size for the first ``liars``, and 1 for the rest."""
        generator, profile, shape = self.generator, self.truthful(), (self.rounds, liars)
        sizes = 10 ** generator.uniform(-2, 1) * generator.random(shape) * (generator.random(shape) < 0.8)
        profile[:, :liars] = (1 + sizes) * (generator.choice([-1, 1, 1], shape) if flips else 1)
        return profile

    def noise(self, models: Array) -> Array:
        return self.offsets + np.einsum("nij,...j->...ni", self.slopes, models)

    def run(self, profile: Array) -> Run:
        models, drawn = [np.tile(self.start, (self.coins.shape[1], 1))], []
        for size, scalings, coins in zip(self.steps, profile, self.coins, strict=True):
            drawn.append(self.losses.gradients(models[-1]) + coins * self.noise(models[-1]))
            models.append(self.domain.project(models[-1] - size * scalings @ drawn[-1] / self.clients))
        powers = power(np.array(drawn)).mean(axis=1)
        sent = profile**2 * powers
        charges = rule_one(1, sent, sent.sum(axis=1, keepdims=True) - sent, self.clients)
        distortions = np.abs(profile - 1) * np.sqrt(powers)
        return Run(np.array(models), powers, distortions, charges, self.losses.losses(models[-1])[:, 0])

    def setting(self, *runs: Run, epsilon: float = 1.0) -> Setting:
        """The least constants that are valid on the points that these runs visit."""
        visited = np.concatenate([run.models for run in runs])
        gradients, variances = self.losses.gradients(visited), power(self.noise(visited))
        gaps = power(gradients) - power(gradients.mean(axis=-2, keepdims=True))
        return Setting(
            clients=self.clients,
            rounds=self.rounds,
            epsilon=epsilon,
            step_size=self.steps,
            convexity=self.losses.eigenvalues.min(),
            smoothness=self.losses.eigenvalues.max(),
            lipschitz=np.sqrt(power(gradients).max()),
            diameter=self.domain.diameter,
            noise=np.sqrt(variances.max()),
            noise_lipschitz=np.linalg.norm(self.slopes, 2, axis=(1, 2)).max(),
            gradient_gap=np.sqrt(np.abs(gaps).max()),
            variance_gap=np.sqrt(np.ptp(variances, axis=-1).max()),
        )

    def one_lie(self, flips: bool = False) -> tuple[Run, Run, Setting]:
        """Truthful play, a random lie by client 0, and the constants of both."""
        truth, lie = self.run(self.truthful()), self.run(self.lies(flips=flips))
        return truth, lie, self.setting(truth, lie)
