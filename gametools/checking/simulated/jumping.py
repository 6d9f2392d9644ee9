"""Moves that no gradient sees: flipping a sign, switching noise on, or leaping over a valley or a plateau."""

from itertools import product

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.checking.simulated.landscape import Landscape
from gametools.engines.simulation.draws import Sample
from gametools.engines.simulation.plays import NOISE, SCALING

MOVES_PER_BLOCK = 8


def _moved(landscape: Landscape, plan: Array, stride: float) -> Array:
    """Each move, made in every round at once."""
    if landscape.is_biased:
        shares = np.array([1 + stride, 1 / (1 + stride), 0, -1]).reshape(-1, 1, 1, 1)
        return landscape.legal(landscape.home + shares * (plan - landscape.home))
    scalings, noise = plan[:, SCALING], plan[:, NOISE]
    actions, most_noise = landscape.actions, landscape.game.max_noise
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
