"""A response worked out again with less rounding: on request, or because its verdict hangs on the rounding."""

import dataclasses
from contextlib import suppress

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.checking.response import NO_CHANGE, Response, is_within, revised
from gametools.engines.exact.arithmetic import balls
from gametools.engines.exact.engine import ExactEngine, adds_noise
from gametools.engines.interface import Engine
from gametools.engines.select import choose_engine
from gametools.game.game import Game
from gametools.game.strategy import Strategy
from gametools.proofs.problem import BestResponseProblem
from gametools.proofs.verifier import rigorous_bound, rigorous_gain

_MOST_BALL_PRODUCTS = 50_000_000
"""Rounds × the state's size³, where a gain takes about two minutes in balls."""


def in_balls(game: Game, response: Response, profile: Array | None) -> Response:
    """Keep only what ball arithmetic confirms: an exact gain rounded down, and the bound rounded up."""
    members, witness, proved = response.members, response.witness, response.proved
    if response.gain_interval is not None:
        comparison = response.without_tolerance()
    elif not (comparison := rigorous_gain(game, response.client, witness, profile, response)).gain >= 0:
        rows = game.played(profile)[list(members)]
        witness, comparison = Strategy.joint(members, [Strategy.of(row) for row in rows]), NO_CHANGE
    proved = proved and rigorous_bound(proved.proof, BestResponseProblem(game, members, profile), proved.value)
    return revised(game, response, witness, comparison, proved)


def settled(engine: Engine, response: Response) -> Response:
    """The response, with its exact gain worked out more precisely if rounding leaves its side of ε open.

    Where nothing is random, one run of the simulator is exact, and rounds far less under a wild lie because it
    squares no state. Ball arithmetic settles the rest, if it is installed and the game is not too large for it.
    """
    game, client, witness = engine.game, response.client, response.witness
    if not isinstance(engine, ExactEngine) or not _hangs_on_rounding(response, game.epsilon):
        return response
    if not engine.is_random and not adds_noise(witness):
        with suppress(InputError):  # the simulator has limits of its own
            run = choose_engine(game, "simulation").compare(client, witness)
            if not run.diverged and run.tolerance < response.tolerance:
                exact = dataclasses.replace(run, gain_interval=None)
                response = revised(game, response, witness, exact, response.proved)
    products = engine.entries_per_client * engine.mechanism.states * len(response.members) ** 3
    if _hangs_on_rounding(response, game.epsilon) and products <= _MOST_BALL_PRODUCTS:
        with suppress(InputError):  # python-flint is not installed
            balls()
            if np.isfinite((enclosed := rigorous_gain(game, client, witness, None, response)).gain):
                response = revised(game, response, witness, enclosed, response.proved)
    return response


def _hangs_on_rounding(response: Response, epsilon: float) -> bool:
    is_near = response.gain > 0 and abs(response.gain - epsilon) <= response.tolerance
    is_safe = response.upper_bound is not None and is_within(response.upper_bound, response, response.proved, epsilon)
    return is_near and response.gain_interval is None and not is_safe
