"""The plans that the search tries without a gradient.

It first screens simple ones: one scaling, added noise or a bias, over one window of rounds. Later it jumps from a
summit by moves that no gradient sees: flipping a sign, switching noise on, or leaping over a valley or a plateau.
"""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.checking.simulated.landscape import Landscape
from gametools.engines.simulation.draws import Sample
from gametools.engines.simulation.plays import BIAS, NOISE, SCALING

_LEVELS = (0.0, 0.5, 0.8, 1.0, 1.2, 1.6, 2.5, 5.0, -1.0, -2.5, -5.0)
_BIAS_SHARES = (0.03, 0.3, -0.03, -0.3)
_CONSTANT_LEVELS = 12
_LARGEST_FIXED_LEVEL = 5.0
MOVES_PER_BLOCK = 8


def block_edges(rounds: int, blocks: int) -> Indices:
    """Cuts the rounds into at most so many blocks, shortest at the two ends, where lies differ most."""
    if rounds <= blocks:
        return np.arange(rounds + 1)
    if blocks < 4:
        return np.linspace(0, rounds, blocks + 1).astype(np.intp)
    early, late = (np.geomspace(1, rounds / 2, count) for count in (blocks // 3, blocks - blocks // 3))
    return np.unique(np.concatenate([[0, rounds], early, rounds - late[:-1]]).round().astype(np.intp))


def levels_of(landscape: Landscape) -> Array:
    """A few scalings that span those searched, with both ends and the sign flip."""
    actions = landscape.actions
    reach = max(actions.high, -actions.low, _LARGEST_FIXED_LEVEL)
    far = np.geomspace(_LARGEST_FIXED_LEVEL, reach, min(int(np.log(reach / _LARGEST_FIXED_LEVEL)), 8) + 2)
    return np.unique(actions.nearest(np.concatenate([_LEVELS, far, -far])))


def families(landscape: Landscape, most: int) -> dict[str, Array]:
    """Plans without a bias, by the kind of their window; about ``most`` in all."""
    game, levels = landscape.game, levels_of(landscape)
    fine = levels
    if game.lies.is_constant or game.rounds == 1:
        between = [np.linspace(*ends, _CONSTANT_LEVELS) for ends in pairwise(levels)]
        fine = np.unique(landscape.actions.nearest(np.concatenate([levels, *between])))
    found = {"constant": _plans(landscape, [slice(None)], fine)}
    if not game.lies.is_constant and game.rounds > 1:
        windows = max(most // len(list(_choices(landscape, levels))) // len(landscape.movers), 9)
        lengths = np.unique(np.geomspace(1, game.rounds, min(windows // 3, 8) + 2)[1:-1].round().astype(int))
        lengths = lengths[(lengths > 1) & (lengths < game.rounds)]
        singles = np.append(block_edges(game.rounds, windows - 2 * len(lengths))[:-1], game.rounds - 1)
        found["late"] = _plans(landscape, [slice(-length, None) for length in lengths], levels)
        found["early"] = _plans(landscape, [slice(length) for length in lengths], levels)
        found["single"] = _plans(landscape, [slice(at, at + 1) for at in np.unique(singles)], levels)
    return {name: plans for name, plans in found.items() if len(plans)}


def simple_biases(landscape: Landscape) -> Array:
    """The same number added to every coordinate, in all the rounds or in the last."""
    assert landscape.bias_limit is not None
    plans = []
    for share, first in product(_BIAS_SHARES, {0, landscape.game.rounds - 1}):
        plans.append(landscape.home.copy())
        plans[-1][:, BIAS, first:] = share * landscape.bias_limit[first:] / landscape.game.dimension**0.5
    return np.array(plans)


def _choices(landscape: Landscape, levels: Array) -> Iterator[tuple[float, float]]:
    """Pairs of a scaling and a norm of noise."""
    yield from ((level, 0.0) for level in levels)
    if most := landscape.game.lies.max_noise:
        yield from ((1.0, most * share) for share in (0.1, 0.4))
        yield from ((level, most) for level in np.unique(landscape.actions.nearest([-1.0, 0.0, 1.0, 2.0])))


def _plans(landscape: Landscape, windows: list[slice], levels: Array) -> Array:
    plans = []
    for movers, window, choice in product(landscape.movers, windows, _choices(landscape, levels)):
        plan = landscape.home.copy()
        plan[movers, :, window] = np.array(choice)[:, None]
        if not np.array_equal(plan, landscape.incumbent):
            plans.append(plan)
    return np.array(plans)


def _moved(landscape: Landscape, plan: Array, stride: float) -> Array:
    """Each move, made in every round at once."""
    if landscape.is_biased:
        shares = np.array([1 + stride, 1 / (1 + stride), 0, -1]).reshape(-1, 1, 1, 1)
        return landscape.legal(landscape.home + shares * (plan - landscape.home))
    scalings, noise = plan[:, SCALING], plan[:, NOISE]
    actions, most_noise = landscape.actions, landscape.game.lies.max_noise
    step = stride * np.maximum(np.abs(scalings), 1)
    targets = scalings + step, scalings - step / (1 + stride), -scalings, 1.0, -1.0, actions.low, actions.high
    moves = [np.broadcast_arrays(target, noise) for target in targets]
    if most_noise:
        moves += [(scalings, noise + sign * stride * most_noise) for sign in (-1, 1)]
    return landscape.legal(np.array(moves).swapaxes(1, 2))


def jump(landscape: Landscape, plan: Array, edges: Indices, sample: Sample, stride: float) -> Array | None:
    """A better plan, or ``None``. Each block tries each move; the best moves are then tried together."""
    moves = _moved(landscape, plan, stride)
    trials, places = [], []
    for movers, window in product(landscape.movers, map(slice, edges[:-1], edges[1:])):
        place = movers, slice(None), window
        for values in {move[place].tobytes(): move[place] for move in moves}.values():
            if not np.array_equal(values, plan[place]):
                trials.append(plan.copy())
                trials[-1][place] = values
                places.append(place)
    if not trials:
        return None
    gains = landscape.gains(np.array(trials), sample, over=plan)
    combined, changed = [plan], set()
    for index in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
        place = places[index]
        if place[-1].start not in changed:
            changed.add(place[-1].start)
            combined.append(combined[-1].copy())
            combined[-1][place] = trials[index][place]
    if len(combined) <= 2:
        return combined[1] if changed else None
    counts = np.unique(np.geomspace(1, len(changed), 8).round().astype(int))
    together = np.array([combined[count] for count in counts])
    return together[landscape.gains(together, sample, over=plan).argmax()]
