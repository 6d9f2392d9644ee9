"""The bracket over one scaling for all rounds."""

import itertools
import math

import numpy as np

from gametools.base.arrays import Array
from gametools.checking.exact.bracket import Bracket, sure_gains
from gametools.checking.exact.relaxations import own_prices
from gametools.checking.exact.restarts import overshoot
from gametools.proofs.polynomial import Polynomial, beyond, bound_on_piece, pieces
from gametools.proofs.problem import Refusal
from gametools.proofs.relaxation import PricedScalings
from gametools.proofs.unbounded import LeadingTerm

_ZOOMS, _POINTS_PER_ZOOM, _PEAKS = 7, 17, 3
_MOST_PIECES = 64
_PASSES_OVER_MEMBERS = 4


def _with_constants(bracket: Bracket, place: int | None, constants: Array) -> Array:
    """The witness with each of these as one member's scaling, or as everyone's."""
    count = len(bracket.problem.members)
    changed = (
        np.full(len(bracket.scalings), True) if place is None else np.arange(len(bracket.scalings)) % count == place
    )
    return np.where(changed[:, None], constants, bracket.scalings[:, None])


def _sure_gains(bracket: Bracket, place: int | None, constants: Array) -> Array:
    return sure_gains(bracket.problem.baseline, _with_constants(bracket, place, constants))


def _refine_peaks(bracket: Bracket, place: int | None, grid: Array) -> None:
    values = np.pad(_sure_gains(bracket, place, grid), 1, constant_values=-np.inf)
    peaks = np.flatnonzero((values[1:-1] >= values[:-2]) & (values[1:-1] > values[2:]))
    peaks = peaks[np.argsort(-values[1:-1][peaks])[:_PEAKS]]
    if not len(peaks):
        return
    rows, winners = np.arange(len(peaks)), [grid[peaks]]
    low, high = grid[np.maximum(peaks - 1, 0)], grid[np.minimum(peaks + 1, len(grid) - 1)]
    for _ in range(_ZOOMS):
        points = bracket.problem.game.actions.nearest(np.linspace(low, high, _POINTS_PER_ZOOM, axis=1))
        best = _sure_gains(bracket, place, points.ravel()).reshape(points.shape).argmax(axis=1)
        low, high = (points[rows, np.maximum(best - 1, 0)], points[rows, np.minimum(best + 1, _POINTS_PER_ZOOM - 1)])
        winners.append(points[rows, best])
    finalists = np.concatenate(winners)
    bracket.offer_scalings(
        _with_constants(bracket, place, finalists[_sure_gains(bracket, place, finalists).argmax()])[:, 0]
    )


def search_constants(bracket: Bracket) -> None:
    """A coalition first scales alike, and then one member at a time."""
    game, count = bracket.problem.game, len(bracket.problem.members)
    if bracket.offer_runaway(LeadingTerm()):
        grid = np.unique(game.actions.nearest(np.outer([-1, 1], 2.0 ** np.arange(0, 100, 0.5))))
        grid = grid[np.argsort(np.abs(grid), kind="stable")]
        if (enough := _sure_gains(bracket, None, grid) > 10 * game.epsilon).any():
            bracket.offer_scalings(np.full(game.rounds, grid[enough.argmax()]))
            return
        bracket.proved = None  # no finite lie shows it within float64
    far, base = float(overshoot(bracket.problem.baseline).mean()), bracket.scalings[0]
    offsets = np.concatenate([[0], np.geomspace(1e-3, 100 * far + 10, 36), np.linspace(0, 3 * far, 13)])
    grid = np.unique(game.actions.nearest(np.concatenate([base + offsets, base - offsets, [-1, 1]])))
    for place in [None, *list(range(count)) * _PASSES_OVER_MEMBERS * (count > 1)]:
        _refine_peaks(bracket, place, grid)


def _tail(bracket: Bracket) -> tuple[float, PricedScalings] | None:
    """A size beyond which no scaling beats the witness, with its proof."""
    problem, truth = bracket.problem, np.ones(bracket.problem.game.rounds)
    for reach in (2.0 ** np.arange(1, 24)).tolist():
        limits = beyond(reach, len(truth))
        proof = PricedScalings(
            truth, own_prices(problem) / 2 / limits.inequality(truth[:, None], problem.numbers)[2][:, 0]
        )
        try:
            if proof.bound(problem, limits).value <= bracket.gain:
                return reach, proof
        except Refusal:
            continue
    return None


def bound_constants(bracket: Bracket) -> None:
    """For one client. Halve the pieces whose bound is too high, and search where one is."""
    actions, baseline = bracket.problem.game.actions, bracket.problem.baseline
    tail = None if actions.is_bounded else _tail(bracket)
    if not (tail or actions.is_bounded):
        return
    cuts = [float(baseline.form.base[0, 0, 0])]
    waiting = pieces(actions.capped(tail[0] if tail else math.inf), np.array(cuts))
    for tried in itertools.count(1):
        if not waiting:
            break
        low, high = waiting.pop(0)
        value = bound_on_piece(baseline, low, high)
        if value > bracket.target:
            _refine_peaks(bracket, None, actions.nearest(np.linspace(low, high, _POINTS_PER_ZOOM)))
        is_wide = value > bracket.gain + (bracket.target - bracket.gain) / 20 and high - low > 1e-2 * abs(high)
        if is_wide and tried + len(waiting) + 2 <= _MOST_PIECES:
            cuts.append((low + high) / 2)
            waiting += [(low, cuts[-1]), (cuts[-1], high)]
    bracket.offer_proof(Polynomial(np.array(cuts), *(tail or ())))
