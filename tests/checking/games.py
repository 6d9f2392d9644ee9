"""Small games with answers in closed form."""

import numpy as np

import gametools as gt


def mean_game_gain(means, noise, constant, low):
    """The largest gain of any client on a ≥ ``low``, from the cost's formula."""
    means, count = np.array(means, dtype=float), len(means)
    squares = means**2 + noise**2
    pull = means * (count * means - (means.sum() - means)) / count**2
    stiffness = squares * (1 / count**2 + constant)
    best = np.maximum(pull / stiffness, low)
    return float(np.max(2 * pull * (best - 1) - stiffness * (best**2 - 1)))


def short_game(**changes):
    """Game A cut to a few rounds. Keywords are dotted keys, with two underscores for the dot."""
    keys = {name.replace("__", "."): value for name, value in changes.items()}
    return gt.load("game-a").replace({"protocol.rounds": 4, "protocol.step_size": 0.4, **keys})


def base_game(**changes):
    """Three noisy clients and two rounds, under Rule (1) at C = 1/4. Keywords are as for ``short_game``."""
    tables = {
        "clients": {"optima": [2, 0, -1], "curvature": [1, 2, 1], "noise_std": 1},
        "protocol": {"rounds": 2, "step_size": 0.5, "start": 1},
        "payment": {"constant": 0.25},
        "deviation": {"scalings": "a>=1"},
    }
    return gt.load(tables, overrides={name.replace("__", "."): value for name, value in changes.items()})


def small_logistic_game(**changes):
    """Three clients of eight rows each, for two rounds, with nothing paid."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(24, 1))
    owners = np.repeat([0, 1, 2], 8)
    target = (features[:, 0] + rng.normal(size=24) > owners - 1).astype(int)
    clients = gt.Clients(model="logistic", data=features, target=target, client_column=owners, l2=0.2)
    scenario = gt.Scenario(clients, {"rounds": 2, "step_size": 0.5}, deviation={"scalings": "a>=1"}, epsilon=0.001)
    return scenario.replace({name.replace("__", "."): value for name, value in changes.items()})


def charged(scenario, constants):
    return scenario.replace({"payment.constant": constants})
