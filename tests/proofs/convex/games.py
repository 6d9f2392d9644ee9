"""Small random games of every kind that the proof covers, and a plain simulator that shares no code with it."""

import functools

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax

import gametools as gt
from gametools.game.regularity import curvature_of

MODELS = ["logistic", "softmax", "ridge", "quadratic", "declared"]
SCALINGS = ["a>=1", [1, 2], "|a|>=1", [1, 10], "a>=1", [0.5, 1.5], "any"]
DOMAINS = [None, "ball", "box"]


class LogCosh:
    """A robust regression. For log cosh the first three derivatives are at most 1, 1 and 4/√27."""

    def __init__(self, **factors):
        self.factors = factors

    def dimension(self, features):
        return features.shape[-1]

    def errors(self, theta, features, target):
        return np.einsum("...np,...p->...n", features, theta) - target

    def loss(self, theta, features, target):
        errors = self.errors(theta, features, target)
        return np.mean(np.logaddexp(errors, -errors), axis=-1)

    def gradient(self, theta, features, target):
        slopes = np.tanh(self.errors(theta, features, target))
        return np.einsum("...n,...np->...p", slopes, features) / target.shape[-1]

    def convex_constants(self, features, target):
        lengths, spread = np.linalg.norm(features, axis=1), np.linalg.norm(features, 2) ** 2 / len(target)
        honest = {
            "smoothness": spread,
            "hessian_lipschitz": 4 / 27**0.5 * spread * lengths.max(),
            "gradient_bound": lengths.mean(),
        }
        return {key: value * self.factors.get(key, 1) for key, value in honest.items()}


def random_clients(rng, model):
    count, width = int(rng.integers(2, 6)), int(rng.integers(1, 4))
    if model == "quadratic":
        turns = np.linalg.qr(rng.normal(size=(count, width, width))).Q * rng.integers(2) + 0.0
        turns = turns if turns.any() else np.tile(np.eye(width), (count, 1, 1))
        curvature = turns * 10 ** rng.uniform(-1, 0.3, (count, 1, width)) @ turns.mT
        return {"optima": rng.normal(size=(count, width)), "curvature": list((curvature + curvature.mT) / 2)}
    holdout = rng.choice([0, 0, 0.3])
    owner = np.repeat(np.arange(count), rng.integers(4 if holdout else 2, 9, count))
    features = (rng.normal(size=(len(owner), width)) + rng.normal(size=(count, width))[owner]) * 3 ** rng.uniform(-1, 1)
    classes = {"logistic": 2, "softmax": 3}.get(model)
    target = rng.permutation(len(owner)) % classes if classes else rng.normal(size=len(owner)) + owner / 2
    frame = pd.DataFrame(features).add_prefix("x").assign(target=target, owner=owner)
    return {
        "model": LogCosh() if model == "declared" else model,
        "data": frame,
        "client_column": "owner",
        "l2": 10 ** rng.uniform(-2.5, 0) * (rng.random() < 0.9),
        "holdout": holdout,
        "standardize": False,
        "intercept": bool(rng.integers(2)),
    }


def random_game(seed, most_rounds=12):
    return random_scenario(seed, most_rounds).game


@functools.cache
def random_scenario(seed, most_rounds):
    """Any 105 seeds in a row cross every model with every kind of scalings and domain."""
    rng = np.random.default_rng(seed)
    model, scalings, shape = (choices[seed % len(choices)] for choices in (MODELS, SCALINGS, DOMAINS))
    clients = random_clients(rng, model)
    plain = gt.Scenario(
        {**clients, "model": "ridge"} if model == "declared" else clients, {"rounds": 1, "step_size": 1}
    )
    count, dimension, curvature = plain.game.clients, plain.game.dimension, curvature_of(plain.game.population)
    if rng.random() < 0.3:
        clients["reward_weights"] = np.eye(count) + rng.uniform(-0.7, 0.7, (count, count))

    rounds, size = int(rng.integers(1, most_rounds + 1)), 10 ** rng.uniform(-1, 0.5)
    varied = rng.uniform(0.5, 1, (2, rounds)) if rng.integers(2) else np.ones((2, rounds))
    steps = 2 / (curvature.smoothness + curvature.convexity) * rng.uniform(0.05, 0.999) * varied[0]
    protocol = {"rounds": rounds, "step_size": steps, "start": rng.uniform(-1, 1, dimension)}
    if shape:
        protocol["start"] *= size / dimension**0.5
        protocol["domain"] = {"radius": size} if shape == "ball" else {"low": -size, "high": size}
    constants = steps / count * 10 ** rng.uniform(-2.5, 1.5) * varied[1]
    if isinstance(scalings, list) and rng.random() < 0.3:
        constants[rng.integers(rounds)] = 0
    return gt.Scenario(clients, protocol, {"constant": constants}, {"scalings": scalings})


def losses(game, theta, scored=False):
    """F (..., N) and ∇F (..., N, d) at the models (..., d)."""
    learners = game.population.learners
    if learners is None:
        given = game.population.given
        return given.losses(theta), given.gradients(theta)
    clients = (learners.rows.held_out if scored else None) or learners.rows.training
    values, gradients = zip(*(_fit(learners.model, theta, rows) for rows in clients), strict=True)
    penalty = learners.l2 / 2 * np.sum(theta**2, axis=-1, keepdims=True)
    return np.stack(values, -1) + penalty, np.stack(gradients, -2) + learners.l2 * theta[..., None, :]


def _fit(model, theta, rows):
    scores = theta.reshape(*theta.shape[:-1], -1, rows.features.shape[1]) @ rows.features.T
    kind = type(model).__name__
    if kind == "Softmax":
        chosen = rows.target == np.arange(scores.shape[-2])[:, None]
        values, slopes = (
            logsumexp(scores, -2, keepdims=True) / len(chosen) - scores * chosen,
            softmax(scores, -2) - chosen,
        )
        values = np.broadcast_to(values, scores.shape)
    elif kind == "Logistic":
        values, slopes = np.logaddexp(0, scores) - rows.target * scores, expit(scores) - rows.target
    elif kind == "Ridge":
        values, slopes = (scores - rows.target) ** 2 / 2, scores - rows.target
    else:
        values, slopes = np.logaddexp(scores - rows.target, rows.target - scores), np.tanh(scores - rows.target)
    return values.mean(-1).sum(-1), (slopes @ rows.features).reshape(theta.shape) / len(rows.target)


def reward(game, client, theta):
    return game.rewards(losses(game, theta, scored=True)[0])[..., client] * game.population.loss_scale


def play_round(game, client, number, theta, scalings):
    """What the client receives, and the next model before and after projection. Leading axes are separate runs."""
    gradients = losses(game, theta)[1]
    own, others = scalings[..., None] * gradients[..., client, :], np.delete(gradients, client, axis=-2)
    received = game.constants[number] * (np.sum(others**2, axis=-1).mean(-1) - np.sum(own**2, axis=-1))
    stepped = theta - game.step_sizes[number] * (own + others.sum(-2)) / game.clients
    return received, stepped, stepped if game.domain is None else game.domain.project(stepped)


def play(game, client, scalings):
    """Utilities (K,), models (T + 1, K, d) and the models before projection (T, K, d), for scalings (K, T)."""
    models, stepped, utility = [np.tile(game.start, (len(scalings), 1))], [], 0
    for number in range(game.rounds):
        received, before, after = play_round(game, client, number, models[-1], scalings[:, number])
        utility += received
        stepped.append(before)
        models.append(after)
    return utility + reward(game, client, models[-1]), np.array(models), np.array(stepped)
