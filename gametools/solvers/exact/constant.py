"""The bracket over one scaling a for all rounds, whose gain is a polynomial in a of degree at most 2T.

On an interval, 2T + 1 values fix the polynomial, and its Chebyshev coefficients bound it between samples. Beyond
some |a| the payments outweigh anything that lying can bring, which the multiplier bound shows.
"""

import itertools
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gametools.base.arrays import Array
from gametools.engines.exact.baseline import Baseline, Play
from gametools.engines.exact.batches import batches
from gametools.game.rules import Game
from gametools.solvers.exact.bracket import TIGHT_SHARE, Bracket, Setting, repeated
from gametools.solvers.exact.multipliers import Limits, even_prices, riccati_bound
from gametools.solvers.exact.relaxation import relax
from gametools.solvers.exact.unbounded import constant_gain_is_unbounded

_ZOOMS, _POINTS_PER_ZOOM, _PEAKS = 7, 17, 3
_OVERSAMPLING = 64
_MOST_PIECES = 64
_LEBESGUE = 10
"""How much interpolation can magnify errors in the samples, at any degree that the limits allow."""


@dataclass(frozen=True)
class PolynomialBound:
    name: ClassVar[str] = "polynomial bound"
    value: float

    def bound(self, setting: Setting) -> float:
        return self.value if setting.numbers.unit else math.inf


def _gains(baseline: Baseline, scalings: Array) -> tuple[Array, Array]:
    """Each constant's gain and its tolerance."""
    gains, tolerances = np.empty((2, len(scalings)))
    for batch in batches(len(scalings), baseline.of_reward.curvature.size):
        copies = repeated(baseline, len(batch))
        play = Play(copies.view, np.tile(scalings[batch], (copies.view.rounds, 1)))
        gains[batch], tolerances[batch] = copies.gains(play), copies.tolerances(play)
    return gains, tolerances


def _sure_gains(baseline: Baseline, scalings: Array) -> Array:
    gains, tolerances = _gains(baseline, scalings)
    return np.where(np.isfinite(gains - tolerances), gains - 2 * tolerances, -np.inf)


def _offer(bracket: Bracket, baseline: Baseline, scaling: float) -> None:
    bracket.offer_scalings(np.full(baseline.view.rounds, scaling), baseline)


def _refine_peaks(bracket: Bracket, baseline: Baseline, game: Game, grid: Array) -> None:
    values = np.pad(_sure_gains(baseline, grid), 1, constant_values=-np.inf)
    peaks = np.flatnonzero((values[1:-1] >= values[:-2]) & (values[1:-1] > values[2:]))
    peaks = peaks[np.argsort(-values[1:-1][peaks])[:_PEAKS]]
    if not len(peaks):
        return
    rows, low, high = (
        np.arange(len(peaks)),
        grid[np.maximum(peaks - 1, 0)],
        grid[np.minimum(peaks + 1, len(grid) - 1)],
    )
    winners = [grid[peaks]]
    for _ in range(_ZOOMS):
        points = game.actions.nearest(np.linspace(low, high, _POINTS_PER_ZOOM, axis=1))
        best = _sure_gains(baseline, points.ravel()).reshape(points.shape).argmax(axis=1)
        low, high = (points[rows, np.maximum(best - 1, 0)], points[rows, np.minimum(best + 1, _POINTS_PER_ZOOM - 1)])
        winners.append(points[rows, best])
    finalists = np.concatenate(winners)
    _offer(bracket, baseline, finalists[_sure_gains(baseline, finalists).argmax()])


def search_constants(bracket: Bracket, baseline: Baseline, game: Game) -> None:
    base = Play(baseline.view, baseline.view.base)
    if constant_gain_is_unbounded(base, game.actions, base.doubts(baseline.sizes)):
        grid = np.unique(game.actions.nearest(np.outer([-1, 1], 2.0 ** np.arange(0, 100, 0.5))))
        grid = grid[np.argsort(np.abs(grid), kind="stable")]
        enough = _sure_gains(baseline, grid) > 10 * game.epsilon
        if enough.any():
            _offer(bracket, baseline, grid[enough.argmax()])
            bracket.unbounded = True
            return
    overshoot = min(1 / (baseline.view.rates.mean() * baseline.sizes.curvature[0, 0] + 1e-300), 1e50)
    offsets = np.concatenate([[0], np.geomspace(1e-3, 100 * overshoot + 10, 36), np.linspace(0, 3 * overshoot, 13)])
    around = np.concatenate([base.scalings[0, 0] + offsets, base.scalings[0, 0] - offsets, [-1, 1]])
    _refine_peaks(bracket, baseline, game, np.unique(game.actions.nearest(around)))


def _tail(baseline: Baseline, game: Game, target: float) -> float:
    """A size beyond which no scaling gains more than ``target``, or infinity."""
    base = Play(baseline.view, baseline.view.base)
    relaxation = relax(base, base.doubts(baseline.sizes), "adaptive")
    for size in 2.0 ** np.arange(1, 24):
        limits = Limits(*(np.full(game.rounds, value) for value in (-size, size, True)))
        coefficients = limits.coefficients(base.scalings[:, 0])
        prices = even_prices(relaxation, game.constants / 2 / coefficients[:, 2])
        if riccati_bound(relaxation, coefficients, prices)[0] <= target:
            return float(size)
    return math.inf


def _maximum(samples: Array, errors: Array, misplacement: float) -> float:
    """At least the greatest value of the polynomial with these values at the Chebyshev points.

    The points may be off by ``misplacement`` of the interval; Markov's inequality bounds what that does.
    """
    from scipy.fft import dct

    count = len(samples)
    coefficients = dct(samples) / (2 * count)
    fine = dct(np.pad(coefficients, (0, (_OVERSAMPLING - 1) * count + 1)), type=1)
    bend = 2 * np.sum(np.arange(count) ** 2 * np.abs(coefficients))
    between = bend * (np.pi / (_OVERSAMPLING * count)) ** 2 / 8
    doubt = 4 * _LEBESGUE * count**2 * misplacement
    bound = fine.max() + between + _LEBESGUE * errors.max() + doubt * _LEBESGUE * np.abs(samples).max()
    return float(bound) if np.isfinite(bound) and doubt < 0.5 else math.inf


def _bound_piece(bracket: Bracket, baseline: Baseline, game: Game, low: float, high: float) -> float:
    count, base = 2 * game.rounds + 1, baseline.view.base[:, 0]
    points = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(count) + 0.5) / count)
    gains, tolerances = _gains(baseline, points)
    if np.any(gains - 2 * tolerances > bracket.gain):
        _refine_peaks(bracket, baseline, game, np.concatenate([[low], points[::-1], [high]]))
    # The gain vanishes at the base, so its quotient is a polynomial too, and that one's sign can be proved.
    distance, misplacement = np.abs(points - base[0]), 4e-16 * (abs(low) + abs(high)) / (high - low)
    if (
        np.all(base == base[0])
        and not low < base[0] < high
        and _maximum(gains / distance, tolerances / distance, misplacement) <= 0
    ):
        return 0.0
    return _maximum(gains, tolerances, misplacement)


def bound_constants(bracket: Bracket, baseline: Baseline, game: Game) -> None:
    def target() -> float:
        close = bracket.gain + TIGHT_SHARE / 2 * max(bracket.gain, game.epsilon)
        return min(close, game.epsilon) if bracket.gain <= game.epsilon else close

    actions, bound = game.actions, 0.0
    if not actions.is_bounded:
        actions, bound = actions.capped(_tail(baseline, game, bracket.gain)), bracket.gain
        if not actions.is_bounded:
            return
    ends = np.unique(actions.nearest([actions.low, -1, 1, baseline.view.base[0, 0], actions.high]))
    pieces = [(low, high) for low, high in itertools.pairwise(ends) if actions.contains((low + high) / 2)]
    tried = 0
    while pieces:
        low, high = pieces.pop(0)
        value = _bound_piece(bracket, baseline, game, low, high)
        tried += 1
        if value > target() and tried + len(pieces) + 2 <= _MOST_PIECES and high - low > 1e-2 * abs(high):
            pieces += [(low, (low + high) / 2), ((low + high) / 2, high)]
        else:
            bound = max(bound, value)
    bracket.offer_bound(bound, PolynomialBound(bound))
