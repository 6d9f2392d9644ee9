"""Climbing to a local maximum of the sampled gain, by L-BFGS-B.

The variables are offsets from the starting plan, one per block of rounds. With an adjoint each round is a
block; without one, all the blocks' finite differences are simulated side by side. Each variable is scaled by
the curvature that Rule (1) and one step would give it, E‖g_t‖² (2 C_t + (γ_t/N)² H), which may span many
orders of magnitude over the rounds.
"""

import numpy as np

from gametools.base.arrays import Array, Indices
from gametools.engines.simulation.adjoint import Slopes
from gametools.engines.simulation.draws import Sample, is_random
from gametools.solvers.simulated.landscape import Landscape

_DIFFERENCE_STEP = 1e-4
_LEAST_ENERGY_SHARE = 1e-8


class _Climb:
    def __init__(self, landscape: Landscape, start: Array, edges: Indices, sample: Sample) -> None:
        self._landscape, self._start, self._sample = landscape, start, sample
        self._firsts, self._lengths = edges[:-1], np.diff(edges)
        game = landscape.game
        low, high = landscape.actions.branch(start[0])
        self._low = np.stack([low, np.zeros_like(low)])
        self._high = np.stack([high, np.full_like(high, game.max_noise)])
        self.least = np.minimum.reduceat(self._low - start, self._firsts, axis=1)
        self.most = np.maximum.reduceat(self._high - start, self._firsts, axis=1)
        self.origin = landscape.slopes(start, sample, landscape.sampler.has_adjoint)
        self.best_plan, self._best_gain = start, 0.0

    def _plan(self, offsets: Array) -> Array:
        """Offsets within rounding of a bound land on it."""
        slack = 1e-12 * (self.most - self.least)
        offsets = np.where(offsets <= self.least + slack, -np.inf, offsets)
        offsets = np.where(offsets >= self.most - slack, np.inf, offsets)
        return (self._start + np.repeat(offsets, self._lengths, axis=-1)).clip(self._low, self._high)

    def gain_and_slope(self, offsets: Array) -> tuple[float, Array]:
        landscape, plan = self._landscape, self._plan(offsets)
        here = landscape.slopes(plan, self._sample, landscape.sampler.has_adjoint) if offsets.any() else self.origin
        gain = (here.reward - self.origin.reward) - float(np.sum(here.payments - self.origin.payments))
        if not np.isfinite(gain):
            return -np.inf, np.zeros_like(offsets)
        if gain > self._best_gain:
            self.best_plan, self._best_gain = plan, gain
        slope = self._adjoint(here) if landscape.sampler.has_adjoint else self._differences(offsets, plan)
        return gain, np.nan_to_num(slope, nan=0, posinf=0, neginf=0)

    def _adjoint(self, here: Slopes) -> Array:
        return np.add.reduceat(here.in_plan[0], self._firsts, axis=1)

    def _differences(self, offsets: Array, plan: Array) -> Array:
        room = self.most - self.least
        steps = _DIFFERENCE_STEP * np.minimum(room, np.array([[1.0], [np.inf]]))
        steps = np.where(offsets + steps > self.most, -steps, steps)
        free = np.flatnonzero(room)
        nudged = np.repeat(offsets.reshape(1, -1), len(free), axis=0)
        nudged[np.arange(len(free)), free] += steps.flat[free]
        plans = self._plan(nudged.reshape(-1, *offsets.shape))
        slope = np.zeros_like(offsets)
        slope.flat[free] = self._landscape.gains(plans, self._sample, over=plan) / steps.flat[free]
        return slope

    def curvatures(self) -> Array:
        game, energies = self._landscape.game, self.origin.energies[0, 0]
        training = self._landscape.sampler.training
        weight = np.abs(training.loss_weights((self._landscape.client,))).sum() or 1.0
        stiffness = game.population.loss_scale * weight * (training.stiffness or 1 / game.step_sizes.max())
        per_energy = 2 * game.constants + (game.step_sizes / game.clients) ** 2 * stiffness
        floored = np.maximum(energies, _LEAST_ENERGY_SHARE * energies.max() or 1.0)
        return np.add.reduceat(np.stack([per_energy * floored, per_energy]), self._firsts, axis=1)


def climb(landscape: Landscape, start: Array, edges: Indices, sample: Sample, iterations: int) -> Array:
    """The best plan met on the way up from ``start``. Scalings keep their sign where (−1, 1) is forbidden."""
    from scipy.optimize import Bounds, minimize

    state = _Climb(landscape, start, edges, sample)
    first = state.gain_and_slope(np.zeros_like(state.least))
    curvatures = state.curvatures()
    promised = float(np.sum(first[1] * np.clip(first[1] / curvatures, state.least, state.most)))
    units = np.sqrt(promised / curvatures)
    if not (np.isfinite(units).all() and units.all()):
        return start

    def objective(variables: Array) -> tuple[float, Array]:
        gain, slope = state.gain_and_slope(variables.reshape(units.shape) * units) if variables.any() else first
        # A diverged run reads as no better than the start, so that the line search backs away from it.
        return (-gain / promised if np.isfinite(gain) else 1.0), -(slope * units).ravel() / promised

    minimize(
        objective,
        np.zeros(units.size),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds((state.least / units).ravel(), (state.most / units).ravel()),
        options={"maxfun": iterations, "maxls": 8, "ftol": 1e-6 if is_random(landscape.game) else 1e-12, "gtol": 1e-9},
    )
    return state.best_plan
