"""Scalings, profiles and strategies as a user or a file gives them, checked against the game that they are for."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gametools.base.arrays import Array, one_each
from gametools.base.errors import InputError
from gametools.game.fields import numbers
from gametools.game.game import Game
from gametools.game.strategy import Feedback, Strategy, cases_of


def checked_numbers(values: Any, depth: int, name: str, least: float = -math.inf) -> Array:
    """The argument ``name`` as finite floats, with at most ``depth`` axes."""
    try:
        return numbers(values, depth, least=least, largest=1e300)
    except ValueError as error:
        raise InputError(f"{name} {error}.") from None


def as_profile(game: Game, scalings: ArrayLike, name: str) -> Array:
    """(N, T) scalings from one number, one per client, or one per client and round."""
    values = checked_numbers(scalings, 2, name)
    table = values if values.ndim == 2 else values.reshape(-1, 1)
    if (values.ndim and len(table) != game.clients) or table.shape[1] not in (1, game.rounds):
        raise InputError(
            f"{name} has shape {values.shape}. Give one scaling, one per client ({game.clients}), or one per "
            f"client and round ({game.clients} × {game.rounds})."
        )
    return np.broadcast_to(table, (game.clients, game.rounds)).copy()


def checked_strategy(game: Game, given: ArrayLike | Strategy) -> Strategy:
    """With a number for every round, and refused if it was made for another game."""
    if not isinstance(given, Strategy):
        return Strategy.of(_per_round(game, given, "scalings"))
    members = given.members or (0,)
    if (
        len(set(members)) != len(members)
        or len(members) != len(given.parts)
        or not set(members) <= set(range(game.clients))
    ):
        raise InputError(
            "The witness's members are not distinct clients of this game, with a strategy each. Check again."
        )
    if given.policy is not None and not given.policy.fits(game.rounds, game.dimension):
        raise InputError("The witness's policy was made for other rounds or another dimension. Check again.")
    if given.feedback is not None and not _fits(given.feedback, game, len(members)):
        raise InputError("The witness's feedback was made for other rounds, dimensions or rules. Check again.")
    if any(part.policy or part.feedback or part.members for part in given.parts[1:]):
        raise InputError("A coalition's partners can have only scalings, a bias and noise. Check again.")
    return Strategy.joint(members, [_checked_part(game, part) for part in given.parts])


def _per_round(game: Game, values: Any, name: str) -> Array:
    array = checked_numbers(values, 1, name)
    return one_each(array.reshape(()) if array.size == 1 else array, game.rounds, name, "round")


def _checked_part(game: Game, part: Strategy) -> Strategy:
    noise = None if part.noise is None else _per_round(game, part.noise, "noise")
    bias = None if part.bias is None else checked_numbers(part.bias, 2, "bias")
    if bias is not None and bias.shape != (game.rounds, game.dimension):
        raise InputError(f"bias has shape {bias.shape}. Give {game.rounds} vectors of length {game.dimension}.")
    return Strategy.of(
        _per_round(game, part.scalings, "scalings"), noise, part.policy, bias=bias, feedback=part.feedback
    )


def _fits(feedback: Feedback, game: Game, members: int) -> bool:
    held = game.readings
    try:
        on_state, on_gradient, update = feedback.arrays
        rounds, blocks, _, _ = on_state.shape
    except ValueError:
        return False
    if blocks not in (1, game.dimension) or not set(feedback.reads) <= set(held) or members > 20:
        return False
    width, memory = game.dimension // blocks, 0 if update is None else update.shape[-2]
    seen = width * sum(held[name] for name in feedback.reads) + memory + 1
    cases = cases_of(members, width, feedback.by_presence)
    sent = len(cases)
    shapes = (sent, seen), (sent, sent), (memory, seen + sent + width)
    is_shaped = all(
        part is None or (part.shape == (rounds, blocks, *shape) and np.isfinite(part).all())
        for part, shape in zip(feedback.arrays, shapes, strict=True)
    )
    sees_only_those_present = is_shaped and not on_gradient[..., cases[:, None] != cases].any()
    return (
        sees_only_those_present
        and rounds == game.rounds
        and bool(feedback.reads)
        and (update is None or game.participation is None)
    )
