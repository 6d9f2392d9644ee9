"""Games with rare rows, and client 0's true gains in them, by enumeration. No code is shared with an engine.

θ is a number. A client has a few kinds of row, each (count, x, y), so every minibatch can be listed with its
chance. Under ridge a round is affine in θ and utility is quadratic, so two points with θ's mean and variance
stand for its whole distribution, and a run may be long.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special, stats

import gametools as gt

LARGEST_SCALING = 10


class PseudoHuber:
    """A plug-in model with the loss √(1 + (θ·x − y)²)."""

    def dimension(self, features):
        return features.shape[-1]

    def loss(self, theta, features, target):
        return np.hypot(1, np.vecdot(features, theta[..., None, :]) - target).mean(axis=-1)

    def gradient(self, theta, features, target):
        errors = np.vecdot(features, theta[..., None, :]) - target
        return np.mean((errors / np.hypot(1, errors))[..., None] * features, axis=-2)


@dataclass(frozen=True)
class RareGame:
    clients: tuple
    model: str = "ridge"
    rounds: int = 1
    step: float = 0.5
    constant: float | tuple = 0.02
    batch: int = 1
    local_steps: int = 1
    start: float = 0.0

    def scenario(self, **overrides):
        rows = np.array(
            [(owner, x, y) for owner, kinds in enumerate(self.clients) for count, x, y in kinds for _ in range(count)]
        )
        clients = gt.Clients(
            model=PseudoHuber() if self.model == "own" else self.model,
            data=rows[:, 1:2],
            target=rows[:, 2],
            client_column=rows[:, 0].astype(int),
            intercept=False,
            standardize=False,
            batch_size=self.batch,
        )
        protocol = gt.Protocol(rounds=self.rounds, step_size=self.step, local_steps=self.local_steps, start=self.start)
        scenario = gt.Scenario(clients, protocol, {"constant": self.constant}, deviation={"scalings": "a>=1"})
        return scenario.replace({key.replace("__", "."): value for key, value in overrides.items()})

    def _losses_and_slopes(self, theta, kinds):
        _, x, y = np.transpose(kinds)
        scores = theta[:, None] * x
        if self.model == "ridge":
            return (scores - y) ** 2 / 2, (scores - y) * x
        if self.model == "own":
            return np.hypot(1, scores - y), np.sin(np.arctan(scores - y)) * x
        return np.logaddexp(0, scores) - y * scores, (special.expit(scores) - y) * x

    @cached_property
    def _batches(self):
        """For each client, every minibatch as the share of each kind in it, with its chance."""
        listed = []
        for kinds in self.clients:
            counts = np.array(kinds)[:, 0]
            every = itertools.combinations_with_replacement(range(len(kinds)), self.batch)
            batches = np.array([np.bincount(batch, minlength=len(kinds)) for batch in every])
            chances = stats.multinomial.pmf(batches, self.batch, counts / counts.sum())
            listed.append(list(zip(batches / self.batch, chances, strict=True)))
        return listed

    def _messages(self, theta, client):
        for steps in itertools.product(self._batches[client], repeat=self.local_steps):
            total = 0 * theta
            for shares, _ in steps:
                total = total + self._losses_and_slopes(theta - self.step * total, self.clients[client])[1] @ shares
            yield total, np.prod([chance for _, chance in steps])

    def utility(self, scalings):
        theta, chances, paid = np.array([self.start]), np.ones(1), 0.0
        for scaling, constant in zip(scalings, np.broadcast_to(self.constant, self.rounds), strict=True):
            branches = []
            for drawn in itertools.product(*(self._messages(theta, client) for client in range(len(self.clients)))):
                messages = np.array([message for message, _ in drawn])
                messages[0] *= scaling
                joint = chances * np.prod([chance for _, chance in drawn])
                paid += constant * joint @ (messages[0] ** 2 - np.mean(messages[1:] ** 2, axis=0))
                branches.append((theta - self.step * messages.mean(axis=0), joint))
            theta, chances = np.concatenate(branches, axis=1)
            if self.model == "ridge":
                mean = chances @ theta
                theta, chances = mean + np.sqrt(chances @ (theta - mean) ** 2) * np.array([-1, 1]), np.full(2, 0.5)
        losses = self._losses_and_slopes(theta, self.clients[0])[0]
        return -chances @ np.average(losses, axis=1, weights=np.array(self.clients[0])[:, 0]) - paid

    def gain(self, scalings):
        return self.utility(scalings) - self.utility(np.ones(self.rounds))

    @cached_property
    def best(self):
        """The best scalings that climbs from three starts reach."""
        climbs = [
            optimize.minimize(
                lambda scalings: -self.utility(scalings),
                np.full(self.rounds, start),
                bounds=[(1, LARGEST_SCALING)] * self.rounds,
                tol=1e-13,
            )
            for start in (1.0, 2.0, 4.0)
        ]
        return min(climbs, key=lambda climb: climb.fun).x


_RIVAL = ((1, 1, -1),)
_RARE_TARGET = ((1000, 1, 1), (1, 1, 20))
_MISLABELLED = (((300, 1, 1), (1, 15, 0)), ((1, 1, 0),))
GAMES = {
    "A rare target": RareGame((_RARE_TARGET, _RIVAL)),
    "One row in 5,000, batches of 4": RareGame((((5000, 1, 1), (1, 1, 100)), _RIVAL), batch=4),
    "Three tiers of rarity, 3 rounds": RareGame((((3000, 1, 1), (30, 1, 3), (1, 1, -40)), _RIVAL), rounds=3),
    "12 rounds, a lie in the last few": RareGame((_RARE_TARGET, _RIVAL), rounds=12),
    "A rare feature, 4 rounds": RareGame((((500, 1, 1), (1, 6, 0)), _RIVAL), rounds=4),
    "Overshoots that multiply, 6 rounds": RareGame((((14, 1, 1), (1, 3, 3)), _RIVAL), rounds=6, constant=0.002),
    "Another client's rare row, 2 rounds": RareGame((((1, 1, 1),), ((1000, 1, -1), (1, 1, 200))), rounds=2),
    "Both have rare rows, 2 local steps": RareGame(
        (((800, 1, 1), (1, 4, -5)), ((600, 1, -1), (1, 1, 50))), rounds=2, local_steps=2, batch=2, step=0.3
    ),
    "Logistic, a mislabelled outlier, 2 rounds": RareGame(_MISLABELLED, "logistic", rounds=2),
    "A plug-in model, 2 local steps": RareGame((((300, 1, 1), (1, 8, -5)), _RIVAL), "own", local_steps=2),
}
