"""A scenario's finite game, in which each client picks one scaling from a grid for all the rounds."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError, require_at_most
from gametools.base.progress import announce
from gametools.engines.interface import Engine
from gametools.equilibria.finite.game import MAX_ACTIONS, FiniteGame, parse_number, require_size
from gametools.game.game import Game

_NUMBERS_PER_CHUNK = 2**20
_FEWEST_CHUNKS, _PROFILES_WORTH_A_CHUNK = 20, 64
_ROUNDING_PER_ROUND = 1e-15
_FORMS = "Write it like 1,2,3, or as LOW:HIGH:COUNT for evenly spaced scalings."


def grid_scalings(grid: Any, game: Game) -> Array:
    """The grid's scalings, once they are known to be allowed and to give a table within the limits."""
    if isinstance(grid, str):
        grid = grid.split(",")
    if not isinstance(grid, Iterable) or getattr(grid, "ndim", 1) != 1:
        raise InputError(f"The grid must be a list of scalings. {_FORMS}")
    scalings: dict[float, None] = {}
    for scaling in (float(value) + 0.0 for item in grid for value in _expanded(item)):
        if not game.actions.contains(scaling):
            raise InputError(
                f"The grid has {_label(scaling)}, but deviation.scalings allows only {game.actions}. "
                "Change the grid, or widen deviation.scalings."
            )
        if scaling in scalings:
            raise InputError(f"The grid has {_label(scaling)} twice. Give each scaling once.")
        if len(scalings) == MAX_ACTIONS:
            raise InputError(f"The grid is past the limit of {MAX_ACTIONS:,} scalings. Use a coarser one.")
        scalings[scaling] = None
    if not scalings:
        raise InputError(f"The grid is empty. {_FORMS}")
    require_size([len(scalings)] * game.clients, "Use a coarser grid, or fewer clients.")
    return np.array(list(scalings))


def grid_game(engine: Engine, scalings: Array) -> FiniteGame:
    """The table of every client's expected utility at every profile of constant scalings."""
    game = engine.game
    shape = (len(scalings),) * game.clients
    total = math.prod(shape)
    chunk = min(
        max(1, _NUMBERS_PER_CHUNK // (game.clients * game.rounds)),
        max(_PROFILES_WORTH_A_CHUNK, total // _FEWEST_CHUNKS),
    )
    utilities = np.empty((total, game.clients))
    for first in range(0, total, chunk):
        announce("Utilities on the grid", first, total)
        profiles = scalings[np.column_stack(np.unravel_index(range(first, min(first + chunk, total)), shape))]
        found = engine.utilities(np.repeat(profiles[:, :, None], game.rounds, axis=2))
        _require_finite(found, profiles)
        utilities[first : first + chunk] = found
    truthful = engine.outcome()
    sizes = np.abs(game.rewards(truthful.losses)) + np.abs(truthful.payments)
    rounding = _ROUNDING_PER_ROUND * (10 + game.rounds)
    tables = [_with_ties(own.reshape(shape), client, sizes[client], rounding) for client, own in enumerate(utilities.T)]
    return FiniteGame(
        np.array(tables),
        players=[f"client {name}" for name in game.population.names],
        actions=[list(map(_label, scalings))] * game.clients,
        title=f"Expected utilities of constant scalings ({engine.name} engine)",
    )


def _with_ties(utilities: Array, client: int, size: float, rounding: float) -> Array:
    """One client's table, in which its own actions tie exactly wherever only rounding separates them.

    Equilibria are found in exact arithmetic, so a tie that rounding broke would lose or invent some. A utility can be a
    small difference of a reward and a payment, whose usual ``size`` therefore counts too.
    """
    by_action = np.moveaxis(utilities, client, 0)
    order = np.argsort(by_action, axis=0)
    ranked = np.take_along_axis(by_action, order, axis=0)
    for rank in range(1, len(ranked)):
        is_tied = ranked[rank] - ranked[rank - 1] <= rounding * (size + np.abs(ranked[rank]))
        ranked[rank] = np.where(is_tied, ranked[rank - 1], ranked[rank])
    return np.moveaxis(np.take_along_axis(ranked, np.argsort(order, axis=0), axis=0), 0, client)


def _expanded(item: object) -> list[Fraction]:
    """One scaling, or the evenly spaced ones of LOW:HIGH:COUNT."""
    try:
        if isinstance(item, np.floating):
            item = float(item)
        parts = [parse_number(part.strip()) for part in str(item).split(":", 3)]
    except InputError as error:
        raise InputError(f"In the grid, {error}") from None
    if len(parts) == 1:
        return parts
    if len(parts) != 3 or parts[2].denominator != 1 or parts[2] < 2:
        raise InputError(f"The grid's range {item!r:.60} must be LOW:HIGH:COUNT, with a whole COUNT from 2.")
    low, high, count = parts[0], parts[1], int(parts[2])
    require_at_most(count, MAX_ACTIONS, "The number of scalings in the grid", "Use a coarser one.")
    return [low + (high - low) * step / (count - 1) for step in range(count)]


def _require_finite(utilities: Array, profiles: Array) -> None:
    overflowed = ~np.isfinite(utilities).all(axis=1)
    if overflowed.any():
        profile = ", ".join(map(_label, profiles[overflowed][0]))
        raise InputError(
            f"Training overflows when the clients scale by ({profile}), so that profile has no utilities. "
            "Narrow the grid, lower protocol.step_size, or set protocol.domain."
        )


def _label(scaling: float) -> str:
    """The shortest text that reads back as this float."""
    return repr(float(scaling)).removesuffix(".0")
