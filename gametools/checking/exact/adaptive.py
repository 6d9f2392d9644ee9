"""Witnesses that choose each scaling after seeing the model and their own gradient.

One plays greedily against an estimate of what the rest of the game is worth: either its worth under the best fixed
scalings, which can only improve on those, or the relaxation's. It is measured by simulation.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from gametools.base.arrays import Array, nested
from gametools.base.progress import announce
from gametools.checking.exact.bracket import Bracket
from gametools.engines.exact.play import Play, Stakes
from gametools.engines.interface import Comparison
from gametools.game.game import Game
from gametools.game.strategy import Policy, Strategy
from gametools.proofs.relaxation import PricedScalings


def _greedy_policy(bracket: Bracket, play: Play, values: Array) -> Strategy | None:
    """Maximise 2 m′K z − m′R m over m = a g. What the state holds beside θ is taken at its mean."""
    mechanism = (
        bracket.problem if play.baseline is bracket.problem.baseline else bracket.problem.coupled
    ).engine.mechanism
    stakes, theta, scale = Stakes.of(play.form, values), slice(1, 1 + mechanism.width), mechanism.message_scale
    mean, on_model = play.moments.mean[:-1], stakes.coupling[..., theta]
    offset = stakes.coupling @ mean - on_model @ (mean[..., theta, :] + mechanism.frame.column(mechanism.frame.centre))
    shape = (len(mean), *[mechanism.game.dimension] * (1 if mechanism.blocks > 1 else 2))
    parts = {
        "on_model": on_model.reshape(shape),
        "offset": offset.reshape(shape[:2]),
        "weight": scale * stakes.stiffness.reshape(shape),
    }
    if not all(np.isfinite(part).all() for part in parts.values()):
        return None
    return Strategy.of(bracket.scalings, policy=Policy(**{name: nested(part) for name, part in parts.items()}))


def _policies(bracket: Bracket) -> Iterator[Strategy | None]:
    play = bracket.problem.baseline.play(bracket.scalings[:, None])
    yield _greedy_policy(bracket, play, play.values)
    if bracket.proved is not None and isinstance(bracket.proved.proof, PricedScalings):
        play, _, solution = bracket.proved.proof.solved(bracket.problem)
        yield _greedy_policy(bracket, play, play.values + solution.cost_to_go)


def measure_policies(
    brackets: Sequence[Bracket], game: Game, statements: int
) -> dict[Bracket, tuple[Strategy, Comparison]]:
    """The policies that beat fixed scalings. Each is chosen on one set of seeds, and measured on another."""
    from gametools.engines.simulation.engine import Simulator

    settings = game.simulation.model_copy(update={"seed": game.simulation.seed ^ 0x5EED_5EED_5EED})
    choosing, measuring = Simulator(dataclasses.replace(game, simulation=settings)), Simulator(game)
    policies = {}
    for done, bracket in enumerate(brackets):
        announce("Trying adaptive strategies", done, len(brackets))
        (client,), profile = bracket.problem.members, bracket.problem.profile
        best, score = None, bracket.gain
        for policy in filter(None, _policies(bracket)):
            if (lower := _sure_gain(choosing.compare(client, policy, profile).without_tolerance())) > score:
                best, score = policy, lower
        if best is not None:
            measured = measuring.compare(client, best, profile, statements=statements).without_tolerance()
            if _keeps_a_violation(measured, bracket):
                policies[bracket] = best, measured
    return policies


def is_better(measured: Comparison, bracket: Bracket) -> bool:
    """Whether a policy should replace a witness that it was not chosen against."""
    return measured.gain > bracket.gain and _keeps_a_violation(measured, bracket)


def _keeps_a_violation(measured: Comparison, bracket: Bracket) -> bool:
    """An exact violation is never given up for a sampled one that is in doubt."""
    return not bracket.sure_gain > bracket.problem.game.epsilon >= _sure_gain(measured)


def _sure_gain(measured: Comparison) -> float:
    return -math.inf if measured.diverged or measured.gain_interval is None else measured.gain_interval[0]
