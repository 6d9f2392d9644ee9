"""A game of three clients and two rounds under each mechanism, with gains that were worked out exactly."""

import itertools
from typing import NamedTuple

import numpy as np

import gametools as gt
from gametools.engines.simulation.clients import Draw
from gametools.engines.simulation.contrast import contrast_of
from gametools.engines.simulation.draws import RoundDraws
from gametools.engines.simulation.plays import Plays


class Row(NamedTuple):
    changes: dict
    scaled: float
    """Client 0's gain by the scalings (2, 3/2)."""
    biased: float
    free: float
    """Its best gain by any message."""
    pair: float | None = None
    """The same together with client 1."""


_QUADRATICS = {"optima": [2, 0, -1], "curvature": [1, 2, 1], "noise_std": 1}
_ROWS = {
    **{"model": "ridge", "batch_size": 1, "intercept": False, "standardize": False},
    **{"data": np.array([[1.0], [1], [0], [2], [1], [1]]), "target": np.array([1.0, 3, 0, 0, 0, -2])},
    "client_column": np.repeat(range(3), 2),
}
_SCORE = {"payment.rule": "score", "payment.constant": None}
REFERENCE = {
    "plain": Row({}, -3217 / 1728, 0.254860, 0.770272, 4087 / 2016),
    "distance": Row({"payment.rule": "distance"}, -1873 / 1728, 0.657087, 0.840784),
    "formula": Row({"payment.formula": "2*norm2(m) - dot(m, others)"}, -959 / 216, 1.340738, 2.352558, 4.677221),
    "previous": Row({"payment.formula": "norm2(m - previous)"}, -2929 / 1728, 0.934190, 1.535128, 1543 / 480),
    "weights": Row({"protocol.weights": [2, 1, 1]}, -5887 / 4096, 0.075089, 0.591881, 1.898464),
    "momentum": Row({"protocol.momentum": 0.5}, -2929 / 1728, 0.175769, 0.695750, 1157 / 480),
    "local steps": Row(
        {"protocol.local_steps": 2, "clients.noise_std": 0}, -25529 / 13824, 0.963321, 0.963321, 2.293342
    ),
    "batch": Row({}, -18271 / 10368, 0.229800, 0.748461, 2579 / 1008),
    "two present": Row({"protocol.participation": 2}, -2833 / 2304, 0.100219, 0.465082, 16777 / 9240),
    "prior": Row({"prior.optima_std": 1}, -19597 / 10368, 0.254860, 0.779380),
    "score": Row(_SCORE, -221 / 864, 0, 1 / 9, 1.034707),
    "pooled score": Row({**_SCORE, "payment.tau": 0}, -173 / 1152, 0, 5 / 72, 0.994620),
}


def reference_scenario(name, **changes):
    tables = {
        "clients": _ROWS if name == "batch" else _QUADRATICS,
        "protocol": {"rounds": 2, "step_size": 0.5, "start": 1},
        "payment": {"constant": 0.25},
    }
    own = {key.replace("__", "."): value for key, value in changes.items()}
    return gt.load(tables, overrides={**REFERENCE[name].changes, **own})


class EveryPath:
    """Each outcome of two rounds, with two-point draws. Gains that are quadratic in the draws cannot tell."""

    caution = 1.0
    is_reported = True

    def __init__(self, game, members):
        coins = list(itertools.product((0, 1), repeat=3))
        subsets = list(itertools.combinations(range(3), game.present))
        paths = itertools.product(coins, coins, subsets, subsets, coins if game.prior_std else coins[:1])
        *self._coins, first, second, prior = map(np.array, zip(*paths, strict=True))
        self._game, self._present = game, (first, second) if game.participation else (None, None)
        shifts = (2 * prior - 1) * game.prior_std * np.isin(range(3), members, invert=True)
        self._shifts = shifts[..., None] if game.prior_std else None
        self.count, self.weights = len(prior), np.ones(len(prior))

    def __iter__(self):
        for coins, present in zip(self._coins, self._present, strict=True):
            draw = Draw(((2 * coins - 1) * self._game.population.noise_std)[..., None], coins[..., None])
            yield RoundDraws((draw,) * self._game.local_steps, None, present, self._shifts)


def enumerated_gain(simulator, strategy):
    game = simulator.game
    plays = Plays.of_strategy(game.truthful_profile(), 0, strategy, after_profile=True)
    contrast = contrast_of(simulator.training, plays, EveryPath(game, plays.members))
    return np.mean(contrast.reward_gains[1] - contrast.payment_changes[1])
