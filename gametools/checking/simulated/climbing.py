"""Climbing to a local maximum of the sampled gain, by L-BFGS-B.

With an adjoint each round is a block; without one, all the blocks' finite differences are simulated side by side.
"""

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.checking.simulated.chart import Chart
from gametools.checking.simulated.landscape import Landscape
from gametools.engines.simulation.draws import Sample, is_random

_DIFFERENCE_STEP = 1e-4


class _Climb:
    def __init__(self, landscape: Landscape, start: Array, edges: Indices, sample: Sample) -> None:
        self._landscape, self._sample = landscape, sample
        self.origin = landscape.slopes(start, sample, landscape.sampler.has_adjoint)
        self.chart = Chart(landscape, start, edges, self.origin)
        self.best_plan, self._best_gain = start, 0.0

    def gain_and_slope(self, offsets: Array) -> tuple[float, Array]:
        landscape, plan = self._landscape, self.chart.plan(offsets)
        here = landscape.slopes(plan, self._sample, landscape.sampler.has_adjoint) if offsets.any() else self.origin
        gain = (here.reward - self.origin.reward) - float(np.sum(here.payments - self.origin.payments))
        if not np.isfinite(gain):
            return -np.inf, np.zeros_like(offsets)
        if gain > self._best_gain:
            self.best_plan, self._best_gain = plan, gain
        slope = self.chart.slope(here.in_plan) if landscape.sampler.has_adjoint else self._differences(offsets, plan)
        return gain, np.nan_to_num(slope, nan=0, posinf=0, neginf=0)

    def _differences(self, offsets: Array, plan: Array) -> Array:
        steps = _DIFFERENCE_STEP * self.chart.sizes
        steps = np.where(offsets + steps > self.chart.most, -steps, steps)
        free = np.flatnonzero(steps)
        nudged = np.repeat(offsets.reshape(1, -1), len(free), axis=0)
        nudged[np.arange(len(free)), free] += steps.flat[free]
        plans = self.chart.plan(nudged.reshape(-1, *offsets.shape))
        slope = np.zeros_like(offsets)
        slope.flat[free] = self._landscape.gains(plans, self._sample, over=plan) / steps.flat[free]
        return slope


def climb(landscape: Landscape, start: Array, edges: Indices, sample: Sample, iterations: int) -> Array:
    """The best plan met on the way up from ``start``. Scalings keep their sign where (−1, 1) is forbidden."""
    from scipy.optimize import Bounds, minimize

    state = _Climb(landscape, start, edges, sample)
    least, most, curvatures = state.chart.least, state.chart.most, state.chart.curvatures()
    first = state.gain_and_slope(np.zeros_like(least))
    promised = float(np.sum(first[1] * np.clip(first[1] / curvatures, least, most)))
    units = np.sqrt(promised / curvatures)
    if not (np.isfinite(units).all() and units.all()):
        return start

    def objective(variables: Array) -> tuple[float, Array]:
        gain, slope = state.gain_and_slope(variables.reshape(units.shape) * units) if variables.any() else first
        # A diverged run reads as no better than the start, so that the line search backs away from it.
        return (-gain / promised if np.isfinite(gain) else 1.0), -(slope * units).ravel() / promised

    tolerance = 1e-6 if is_random(landscape.game, len(start)) else 1e-12
    minimize(
        objective,
        np.zeros(units.size),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds((least / units).ravel(), (most / units).ravel()),
        options={"maxfun": iterations, "maxls": 8, "ftol": tolerance, "gtol": 1e-9},
    )
    return state.best_plan
