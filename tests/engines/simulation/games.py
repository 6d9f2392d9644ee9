"""Small games that between them use every part of the simulator."""

import numpy as np

import gametools as gt


def table(kind, rows=(9, 14, 20, 11), features=3):
    """The ``[clients]`` keys of four clients of unequal sizes whose rows differ."""
    generator = np.random.default_rng(3)
    owners = np.repeat(np.arange(len(rows)), rows)
    data = generator.standard_normal((len(owners), features)) + 0.5 * owners[:, None]
    signal = data @ generator.standard_normal(features) + generator.standard_normal(len(owners)) + owners
    cuts = {"logistic": [0.5], "softmax": [0.3, 0.7]}.get(kind)
    target = signal if cuts is None else np.digitize(signal, np.quantile(signal, cuts))
    return {"model": kind, "data": data, "target": target, "client_column": owners}


def dense_quadratics(seed=0, clients=4, dimension=3):
    generator = np.random.default_rng(seed)
    factors = generator.standard_normal((clients, dimension, dimension))
    return {
        "optima": 2 * generator.standard_normal((clients, dimension)),
        "curvature": factors @ factors.mT / (2 * dimension) + 0.3 * np.eye(dimension),
        "noise_std": generator.uniform(0.1, 1, clients),
    }


def scenario(clients, *, epsilon=0.01, **changes):
    """Keys of the other tables are given as ``section__key``."""
    tables = {
        "clients": clients,
        "payment": {"constant": 0.02},
        "deviation": {"scalings": "|a|>=1"},
        "epsilon": epsilon,
    }
    if clients.get("model") != "mean":
        tables["protocol"] = {"rounds": 4, "step_size": 0.2}
    return gt.load(tables, overrides={key.replace("__", "."): value for key, value in changes.items()})


class OwnLogistic:
    def dimension(self, features):
        return features.shape[-1]

    def loss(self, theta, features, target):
        scores = np.einsum("...np,...p->...n", features, theta)
        return np.mean(np.logaddexp(0, scores) - target * scores, axis=-1)

    def gradient(self, theta, features, target):
        errors = 1 / (1 + np.exp(-np.einsum("...np,...p->...n", features, theta))) - target
        return np.mean(errors[..., None] * features, axis=-2)


def own_squared_norm(messages):
    norms = np.sum(messages**2, axis=-1)
    return norms - (norms.sum(axis=-1, keepdims=True) - norms) / (norms.shape[-1] - 1)


def anchored_rule(messages, theta, *, round):
    return own_squared_norm(messages - np.sin(theta)[..., None, :]) / round


def _anchored_rule_adjoint(messages, weights, round, theta):
    others = (weights.sum(axis=-1, keepdims=True) - weights) / (weights.shape[-1] - 1)
    return 2 * (messages - np.sin(theta)[..., None, :]) * (weights - others)[..., None] / round


def smoothed(messages, step_size, previous=None):
    return step_size * np.tanh(previous) + messages.mean(axis=-2)


anchored_rule.adjoint = _anchored_rule_adjoint
smoothed.adjoint = lambda messages, weights: np.ones_like(messages) * weights[..., None, :] / messages.shape[-2]

QUADRATIC = "2*norm2(m - previous/2) - dot(m, others) + 1"
CURVED = "norm(m - mean)^1.5 / (N + norm(previous)) - dot(norm(others) * m / (1 + norm2(m)), mean) + 2^norm(mean)"
_DELTAS = {"protocol__message": "delta", "protocol__step_size": [0.3, 0.1, 0.2, 0.25]}
_AUDITED = {"payment__rule": "audited-groves", "payment__constant": None}
_SCORE = {"payment__rule": "score", "payment__constant": None, "payment__tau": 0.4, "payment__floor": 0.05}
_RIVALS = np.array([[1, -0.3, 0, 0.2], [0, 1, 0.5, 0], [0.1, 0, 1, 0], [0, 0, 0, 1]])
_VARIANTS = {
    "dense": (dense_quadratics(), {"protocol__step_size": [0.3, 0.1, 0.2, 0.25], "protocol__start": 1}),
    "diagonal, box": (
        {"optima": [[2, 1], [0, -1], [1, 3]], "curvature": [[1, 2], [2, 1], [1, 1]], "noise_std": 1},
        {"protocol__domain": {"low": -0.1, "high": 0.6}, "simulation__noise": "gaussian"},
    ),
    "ball, distance": (dense_quadratics(1), {"protocol__domain": {"radius": 0.3}, "payment__rule": "distance"}),
    "median": (dense_quadratics(2, clients=5), {"protocol__aggregator": "median"}),
    "even median, FedAvg": (dense_quadratics(3), {"protocol__aggregator": "median", "protocol__local_steps": 3}),
    "trimmed, many": (
        dense_quadratics(4, clients=12),
        {"protocol__aggregator": "trimmed-mean", "protocol__trim": 0.25},
    ),
    "rivals": ({**dense_quadratics(5), "reward_weights": _RIVALS}, {"payment__constant": [0, 0.1, 0, 0.3]}),
    "mean": ({"model": "mean", "optima": [3, 0, 1], "noise_std": 1}, {}),
    "ridge, held out": ({**table("ridge"), "l2": 0.1, "holdout": 0.3, "noise_std": 0.2}, {}),
    "ridge, minibatch": ({**table("ridge"), "batch_size": 3}, {"protocol__local_steps": 2}),
    "logistic, full": ({**table("logistic"), "l2": 0.05, "noise_std": 0.1}, {"protocol__local_steps": 2}),
    "softmax, full": (table("softmax"), {}),
    "softmax, minibatch": ({**table("softmax"), "batch_size": 4, "l2": 0.1, "holdout": 0.25}, {}),
    "softmax, FedAvg": (
        {**table("softmax"), "batch_size": 2, "reward_weights": _RIVALS},
        {"protocol__local_steps": 3, "protocol__aggregator": "trimmed-mean"},
    ),
    "own model": (
        {**table("logistic"), "model": OwnLogistic(), "batch_size": 4, "l2": 0.1},
        {"protocol__local_steps": 2},
    ),
    "weights, momentum": (dense_quadratics(6), {"protocol__weights": [2, 1, 0, 3], "protocol__momentum": 0.6}),
    "some present, deltas": (
        {**table("ridge"), "batch_size": 3},
        {**_DELTAS, "protocol__participation": 2, "protocol__weights": "rows", "protocol__local_steps": 2},
    ),
    "lower median of some": (
        dense_quadratics(7, clients=6),
        {"protocol__aggregator": "lower-median", "protocol__participation": 4, "payment__rule": "distance"},
    ),
    "Krum": (dense_quadratics(20, clients=7), {"protocol__aggregator": "krum", "protocol__byzantine": 2}),
    "geometric median": (dense_quadratics(21, clients=5, dimension=6), {"protocol__aggregator": "geometric-median"}),
    "clipped deltas": (
        dense_quadratics(22),
        {**_DELTAS, "protocol__aggregator": "clipped-mean", "protocol__clip": 0.5, "protocol__participation": 3},
    ),
    "FedProx, server step": (
        {**table("logistic"), "batch_size": 3},
        {
            "protocol__local_steps": 3,
            "protocol__proximal": 0.8,
            "protocol__server_step": 1.7,
            "protocol__momentum": 0.3,
        },
    ),
    "prior": ({**dense_quadratics(8), "reward_weights": _RIVALS}, {"prior__optima_std": 0.7}),
    "prior, ridge, audited": (
        {**table("ridge"), "batch_size": 3, "l2": 0.1, "holdout": 0.3},
        {**_AUDITED, "prior__optima_std": 0.5, "protocol__local_steps": 2},
    ),
    "audited": ({**table("logistic"), "batch_size": 2, "reward_weights": _RIVALS}, _AUDITED),
    "formula": (
        dense_quadratics(9),
        {**_DELTAS, "payment__formula": CURVED, "protocol__momentum": 0.3, "protocol__participation": 3},
    ),
    "unbalanced": (
        dense_quadratics(10),
        {"payment__formula": QUADRATIC, "payment__balance": False, "protocol__domain": {"radius": 0.4}},
    ),
    "score": (
        dense_quadratics(11),
        {**_DELTAS, **_SCORE, "protocol__start": 1, "payment__public_curvature": dense_quadratics(12)["curvature"]},
    ),
    "score, mean": ({"model": "mean", "optima": [3, 0, 1], "noise_std": 1}, _SCORE),
    "plug-ins in context": (
        dense_quadratics(13),
        {**_DELTAS, "payment__rule": anchored_rule, "protocol__aggregator": smoothed, "protocol__participation": 3},
    ),
    "own model, full": ({**table("logistic"), "model": OwnLogistic(), "holdout": 0.3}, {}),
}
VARIANTS = tuple(_VARIANTS)


def variant(name, **changes):
    clients, own = _VARIANTS[name]
    return scenario(clients, **{"simulation__replicates": 6, **own, **changes})


def random_quadratic_game(seed, **changes):
    """From a wide family: weak and strong payments, little and much noise, and every kind of action set."""
    generator = np.random.default_rng([7, seed])
    clients, dimension = generator.integers(2, 7), generator.integers(1, 5)
    keys = dense_quadratics(seed, clients, dimension)
    keys["noise_std"] = keys["noise_std"] * generator.choice([0, 0.1, 1, 3])
    step = generator.uniform(0.1, 1) / np.linalg.eigvalsh(keys["curvature"]).max()
    drawn = {
        "protocol__rounds": int(generator.choice([1, 2, 3, 5, 10, 20, 40])),
        "protocol__step_size": step,
        "protocol__start": generator.normal(0, 2, dimension),
        "payment__constant": step / clients * 10 ** generator.uniform(-3, 0.5),
        "deviation__scalings": ["a>=1", "|a|>=1", "a>=0", "any", [1, 3], [-2, 4]][generator.integers(6)],
    }
    return scenario(keys, **{**drawn, **changes})
