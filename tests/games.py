"""Games that tests of several layers play."""

import numpy as np

import gametools as gt


def mean_game(means, constant=0, scalings="a>=1", noise=1, epsilon=0.01, **clients):
    return gt.Scenario(
        {"model": "mean", "optima": means, "noise_std": noise, **clients},
        payment={"constant": constant},
        deviation={"scalings": scalings},
        epsilon=epsilon,
    )


SCALINGS = {"scalings": "|a|>=1"}
ACTION_SETS = ["a>=1", "|a|>=1", "a>=0", "any", [1, 3], [-2, 2.5]]
FORMULAS = [
    "2*norm2(m) - dot(m, others)",
    "norm2(m - previous)",
    "norm2(m - 0.5*mean) + dot(previous, others)/N + 3",
    "norm2(m) + 0.25*norm2(others - previous)",
]
BATCH_ROWS = {"c": list("AABBCC"), "x": [1, 1, 0, 2, 1, 1], "y": [1, 3, 0, 0, 0, -2]}
RAW_RIDGE = {"model": "ridge", "target": "y", "client_column": "c", "intercept": False, "standardize": False}


def base_game(changes=None, *, batch=False):
    """Three clients and two rounds under Rule (1), whose gains are known as fractions."""
    given = {"optima": [2, 0, -1], "curvature": [1, 2, 1], "noise_std": 1}
    clients = {**RAW_RIDGE, "data": BATCH_ROWS, "batch_size": 1} if batch else given
    scenario = gt.Scenario(clients, {"rounds": 2, "step_size": 0.5, "start": 1}, {"constant": 0.25}, SCALINGS)
    return scenario.replace(changes or {})


def _mixed_clients(rng, count, dimension, local_steps):
    def sometimes(chance):
        return rng.random() < chance

    clients = {"noise_std": rng.choice([0, 0.3, 1]) * rng.integers(0, 3, count)}
    if sometimes(0.2):
        clients["reward_weights"] = np.eye(count) + rng.normal(0, 0.3, (count, count))
    if dimension <= 2 and count <= 3 and sometimes(0.3):
        held_out = sometimes(0.3)
        rows = count * (2 + held_out)
        data = {f"x{index}": rng.uniform(-1, 1, rows) for index in range(dimension)}
        data |= {"c": np.arange(rows) % count, "y": rng.normal(size=rows)}
        clients |= {**RAW_RIDGE, "data": data, "holdout": held_out / 3, "l2": rng.choice([0, 0.1])}
        return clients | ({"batch_size": 1 + (local_steps == 1 and sometimes(0.2))} if sometimes(0.7) else {})
    roots = rng.normal(size=(count, dimension, dimension)) * (rng.random((count, 1, dimension)) < 0.9)
    curvature = roots @ roots.mT / max(np.linalg.eigvalsh(roots @ roots.mT).max(), 0.5)
    if dimension > 8:
        curvature = rng.uniform(0.1, 1, (count, dimension))
    return clients | {"optima": rng.normal(size=(count, dimension)), "curvature": curvature}


def mixed_game(seed, changes=None, *, rounds=None, dimension=None):
    """A random mix of all that the exact engine compiles. A dimension above 8 is separable."""
    rng = np.random.default_rng(seed)

    def sometimes(chance):
        return rng.random() < chance

    rule = rng.choice(["squared-norm", "distance", "formula", "score", "audited-groves"], p=[0.3, 0.1, 0.3, 0.2, 0.1])
    count, rounds = rng.integers(2 + (rule == "score"), 5), rounds or rng.integers(1, 5)
    dimension = dimension or rng.choice([1, 2, 9], p=[0.5, 0.4, 0.1] if rule != "score" else [0.5, 0.5, 0])
    protocol = {"rounds": rounds, "step_size": rng.uniform(0.1, 0.45 if rule == "score" else 0.9, rounds)}
    protocol |= {"start": rng.normal(size=dimension), "message": "delta" if sometimes(0.3) else "gradient"}
    payment = {"rule": str(rule)}
    if rule == "score":
        payment |= {"tau": rng.choice([0, 0.5, 1, 1]), "floor": rng.choice([0, 0.05])}
        payment |= {"public_curvature": rng.uniform(0.2, 1, count)} if sometimes(0.4) else {}
    else:
        extras = {"weights": rng.integers(1, 4, count), "momentum": rng.uniform(0, 0.7), "local_steps": 2}
        extras["participation"] = rng.integers(2, max(count, 3))
        protocol |= {key: value for key, value in extras.items() if sometimes(0.35)}
    if rule == "formula":
        payment = {"formula": str(rng.choice(FORMULAS)), "balance": sometimes(0.6)}
    if rule not in ("score", "audited-groves"):
        payment["constant"] = sometimes(0.85) * 10 ** rng.uniform(-2, 0) * rng.uniform(0.3, 2, rounds)
    clients = _mixed_clients(rng, count, dimension, protocol.get("local_steps", 1))
    deviation = {"scalings": ACTION_SETS[rng.integers(len(ACTION_SETS))]}
    scenario = gt.Scenario(clients, protocol, payment, deviation, prior={"optima_std": 0.7 * sometimes(0.25)})
    return scenario.replace(changes) if changes else scenario


class Location:
    """A user's own model, which declares no curvature."""

    def dimension(self, features):
        return 1

    def loss(self, theta, features, target):
        return np.mean((theta - target) ** 2, axis=-1) / 2

    def gradient(self, theta, features, target):
        return theta - target.mean(axis=-1, keepdims=True)


def rivals(constant=0.005, **deviation):
    """Each of three clients wants the others' losses high, and may add noise of norm up to 3."""
    clients = {"optima": [0, 0, 0], "noise_std": 1, "reward_weights": (np.eye(3) - 1) / 2}
    protocol, payment = {"rounds": 10, "step_size": 0.2, "start": 1}, {"rule": "distance", "constant": constant}
    return gt.Scenario(clients, protocol, payment, {"scalings": [1, 1], "max_noise": 3} | deviation, epsilon=0.001)
