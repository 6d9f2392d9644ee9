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


def charged(scenario, constants):
    return scenario.replace({"payment.constant": constants})
